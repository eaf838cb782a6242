//! Text in, definition and diagnostics out. Nothing here touches the disk, and past here formats are data.

mod agent;
mod frontmatter;
mod handler;
mod hooks;
mod keys;
mod mcp;
mod mentions;
mod modules;
mod place;
mod profile;
mod prompt;
mod reader;
mod rules;
mod schema;
mod script;
mod sheet;
mod skill;
mod split;
mod syntax;
mod template;
mod toml_agents;
mod tools;

#[cfg(test)]
mod tests;

pub use agent::{markdown_agent, sandbox};
pub use hooks::{agentforge_hooks, hooks};
pub use keys::offered_keys;
pub use mcp::{refusals, servers};
pub use mentions::{Mention, code_ranges, fence_ranges, links, mentions};
pub use modules::{approval_rules, is_builtin_tool_module};
pub use place::{classify, dialect_of_folder, is_documentation, is_skill_file, stem};
pub use profile::{collection_name, profile};
pub use prompt::{instruction, prompt};
pub use reader::body;
pub use rules::{matching, rule_lists, selector};
pub use schema::Schema;
pub use script::{custom_tool, script};
pub use sheet::{Node, Read, Sheet};
pub use skill::skill;
pub use split::split;
pub use template::{Arguments, Piece, fill_inputs, skill_pieces};
pub use toml_agents::toml_agents;
pub use tools::{known_tool_names, tool_names};

use crate::definition::{Diagnostic, Fix};

/// What could be made of a file, and what is wrong with it. With an error among the diagnostics, the value must not run.
#[derive(Debug, Clone, PartialEq)]
pub struct Parsed<T> {
    pub value: T,
    pub diagnostics: Vec<Diagnostic>,
}

/// `text` with the fixes applied. Line ends are kept, and a fix that overlaps an earlier one is left out.
pub fn apply_fixes<'a>(text: &str, fixes: impl IntoIterator<Item = &'a Fix>) -> String {
    let mut fixes: Vec<_> = fixes.into_iter().collect();
    fixes.sort_by_key(|fix| *fix.lines.start());
    let mut fixes = fixes.into_iter().peekable();
    let (mut fixed, mut replaced_until) = (String::new(), 0);
    for (line, number) in text.split_inclusive('\n').zip(1..) {
        while fixes
            .next_if(|fix| *fix.lines.start() <= replaced_until)
            .is_some()
        {}
        if let Some(fix) = fixes.next_if(|fix| *fix.lines.start() == number) {
            let ending = &line[line.trim_end_matches(['\r', '\n']).len()..];
            fixed.push_str(
                &fix.replacement
                    .replace('\n', if ending.is_empty() { "\n" } else { ending }),
            );
            fixed.push_str(ending);
            replaced_until = *fix.lines.end();
        } else if number > replaced_until {
            fixed.push_str(line);
        }
    }
    fixed
}
