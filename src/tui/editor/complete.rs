//! Completion in the editor: keys, tools, agents and skills in the frontmatter, and mentions below it.

use crate::definition::{Action, Builtin};
use crate::dialect::{known_tool_names, offered_keys};
use crate::tui::app::App;
use crate::tui::widget::Suggestions;

impl App {
    /// Unless it is asked for, nothing is offered before the first letter of a word.
    pub fn suggest_in_editor(&mut self, is_asked: bool) {
        let Some(before) = self
            .editor
            .as_ref()
            .map(|editor| editor.field.before_cursor())
        else {
            return;
        };
        let word = before
            .rsplit([' ', '\t', '[', ',', '{', '"', '\'', '('])
            .next()
            .unwrap_or_default();
        if word.starts_with('@') {
            self.want_files();
        }
        let (Some(editor), catalog) = (&mut self.editor, &self.catalog) else {
            return;
        };
        let above = &editor.field.area.lines()[..=editor.field.area.cursor().0];
        let is_in_head = above.iter().filter(|line| line.trim_end() == "---").count() == 1
            && above[0].starts_with("---");
        let top_key = above
            .iter()
            .rev()
            .find(|line| line.starts_with(char::is_alphabetic))
            .and_then(|line| Some(line.split_once(':')?.0));
        let near_key = before
            .strip_suffix(word)
            .and_then(|rest| rest.trim_end().strip_suffix(':')?.rsplit([' ', '{']).next());

        let agents = || {
            catalog
                .agents
                .usable()
                .map(|agent| (agent.name.clone(), agent.description.as_str()))
                .collect()
        };
        let candidates = match (near_key, top_key) {
            _ if word.is_empty() && !is_asked => Vec::new(),
            _ if word.starts_with('@') => self
                .survey
                .files
                .iter()
                .map(|file| (format!("@{file}"), ""))
                .collect(),
            _ if !is_in_head => Vec::new(),
            _ if word == before => {
                let keys = catalog
                    .listing_at(&editor.path)
                    .map_or(&[][..], |listing| offered_keys(listing.kind));
                keys.iter().map(|key| (format!("{key}: "), "")).collect()
            }
            (Some("action"), _) => Action::ALL
                .iter()
                .map(|action| (action.to_string(), ""))
                .collect(),
            (Some("tool"), _) | (_, Some("tools" | "allowed-tools" | "disallowedTools")) => {
                let own = Builtin::ALL
                    .iter()
                    .map(|tool| tool.name())
                    .chain(catalog.tools.iter().map(|tool| tool.name.as_str()));
                let foreign = Builtin::ALL
                    .iter()
                    .map(|tool| tool.claude_name())
                    .chain(known_tool_names());
                let mut names: Vec<_> = own
                    .map(str::to_owned)
                    .chain(foreign.map(str::to_owned))
                    .map(|name| (name, ""))
                    .collect();
                let mut seen = std::collections::HashSet::new();
                names.retain(|(name, _)| seen.insert(name.clone()));
                names
            }
            (Some("agent"), _) | (_, Some("agents")) => agents(),
            (_, Some("skills")) => catalog
                .skills
                .usable()
                .map(|skill| (skill.name.clone(), skill.description.as_str()))
                .collect(),
            _ => Vec::new(),
        };
        editor.suggestions = Suggestions::new(word, &candidates);
    }
}
