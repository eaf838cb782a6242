//! Tells the person what a run's files ask for and do not get. They may never run `check`.

use super::Session;
use crate::definition::{Action, Code, Condition, Diagnostic, Dialect, Rule};
use crate::lint::never_matches;

impl Session {
    /// Warns of the dropped keys in the settings, the profile and the agent of this session.
    pub(super) fn warn_of_dropped_keys(&self) {
        let plan = self.plan();
        let catalog = self.catalog();
        let is_for_another_tool = |found: &Diagnostic| {
            let claude = catalog.settings.foreign.get(&Dialect::Claude);
            plan.agent.dialect != Dialect::Claude
                && claude
                    .is_some_and(|claude| claude.files.iter().any(|file| **file == *found.path))
        };
        for found in &catalog.problems {
            let name = found.path.file_name().unwrap_or_default().to_string_lossy();
            let drops_tools =
                found.is_error() && (name == "tool.yaml" || name.ends_with("mcp.json"));
            if drops_tools || found.code.warns_in_runs() && !is_for_another_tool(found) {
                self.warn_of(found);
            }
        }
        let layers = catalog.layers.iter().flatten();
        let mut origins: Vec<_> = layers.map(|layer| &layer.agent.origin).collect();
        origins.push(&plan.agent.origin);
        for listing in catalog.listings() {
            if origins.contains(&&listing.origin) {
                self.warn_of_findings(&listing.diagnostics);
            }
        }
        for rule in plan.policy.lists.iter().flat_map(|each| &each.list.rules) {
            if restricts_by_argument(rule)
                && let Some((message, hint)) = never_matches(rule, &catalog)
            {
                self.warn_of(&Diagnostic::new(
                    Code::DeadRule,
                    &rule.origin,
                    message,
                    hint,
                ));
            }
        }
    }

    /// Warns of those findings in a definition that change what it does.
    pub(super) fn warn_of_findings(&self, findings: &[Diagnostic]) {
        for found in findings.iter().filter(|found| found.code.warns_in_runs()) {
            self.warn_of(found);
        }
    }

    fn warn_of(&self, found: &Diagnostic) {
        let file = self.run.engine.library.env.show(&found.path);
        let Diagnostic {
            line,
            message,
            hint,
            ..
        } = found;
        self.warn_once(format!("{file}:{line}: {message} ({hint})"));
    }
}

fn restricts_by_argument(rule: &Rule) -> bool {
    let is_argument = |condition: &Condition| matches!(condition, Condition::Argument(..));
    rule.action != Action::Allow && rule.conditions.iter().any(is_argument)
}
