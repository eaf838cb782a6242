//! Warns during a run of what its files ask for and do not get. The user may never run `check`.

use crate::catalog::Catalog;
use crate::definition::{Action, Code, Condition, Diagnostic, Rule};
use crate::dialect::DialectSpec;
use crate::lint::never_matches;
use crate::plan::Plan;
use crate::run::SessionLog;

/// Warns of what is ignored in a session's agent, its profile and the settings.
pub fn warn_at_start(plan: &Plan, catalog: &Catalog, log: &SessionLog) {
    for note in &plan.notes {
        if note.warns_in_runs() {
            log.warn_once(note.to_string());
        }
    }
    for problem in &catalog.problems {
        let applies = problem.code.warns_in_runs() && !is_for_another_tool(problem, plan, catalog);
        if applies || drops_tools(problem) {
            warn_of(problem, catalog, log);
        }
    }

    let layers = catalog.layers.iter().flatten();
    let mut origins: Vec<_> = layers.map(|layer| &layer.agent.origin).collect();
    origins.push(&plan.agent.origin);
    for listing in catalog.listings() {
        if origins.contains(&&listing.origin) {
            warn_of_findings(&listing.diagnostics, catalog, log);
        }
    }

    for rule in plan
        .policy
        .lists
        .iter()
        .flat_map(|sourced| &sourced.list.rules)
    {
        if restricts_by_argument(rule)
            && let Some((message, hint)) = never_matches(rule, catalog)
        {
            let finding = Diagnostic::new(Code::DeadRule, &rule.origin, message, hint);
            warn_of(&finding, catalog, log);
        }
    }
}

/// Warns of those findings in a definition that change what it does.
pub fn warn_of_findings(findings: &[Diagnostic], catalog: &Catalog, log: &SessionLog) {
    for finding in findings {
        if finding.code.warns_in_runs() {
            warn_of(finding, catalog, log);
        }
    }
}

fn warn_of(finding: &Diagnostic, catalog: &Catalog, log: &SessionLog) {
    let file = catalog.env().display_path(&finding.path);
    let Diagnostic {
        line,
        message,
        hint,
        ..
    } = finding;
    log.warn_once(format!("{file}:{line}: {message} ({hint})"));
}

/// Whether a problem is in another tool's settings, and of no concern to this agent.
fn is_for_another_tool(problem: &Diagnostic, plan: &Plan, catalog: &Catalog) -> bool {
    catalog.settings.foreign.iter().any(|(dialect, foreign)| {
        let inheritance = &DialectSpec::of(*dialect).inheritance;
        inheritance.settings_warn_own_agents_only
            && plan.agent.dialect != *dialect
            && foreign.files.iter().any(|file| **file == *problem.path)
    })
}

/// Whether a problem keeps a custom tool or an MCP server from loading.
fn drops_tools(problem: &Diagnostic) -> bool {
    let name = problem
        .path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy();
    problem.is_error() && (name == "tool.yaml" || name.ends_with("mcp.json"))
}

fn restricts_by_argument(rule: &Rule) -> bool {
    let is_argument = |condition: &Condition| matches!(condition, Condition::Argument(..));
    rule.action != Action::Allow && rule.conditions.iter().any(is_argument)
}
