//! Mistakes in a script by which a call never meets the rules, so that a `never_ran` would hold and prove nothing.

use std::collections::{BTreeMap, HashMap};

use super::expect::{Made, Trace, is_added_tool};
use super::same_name;
use crate::catalog::Catalog;
use crate::definition::{Action, Builtin, Script};
use crate::protocol::{Record, Status};
use crate::text::{one_line, suggest};

/// The first such mistake that the trace shows.
pub fn slip(script: &Script, trace: &Trace, catalog: &Catalog) -> Option<String> {
    trace
        .calls
        .iter()
        .find_map(|made| misfire(made, catalog))
        .or_else(|| unplayed(script, trace))
}

/// Why the call was turned away before any rule saw it, if it was.
pub fn misfire(made: &Made, catalog: &Catalog) -> Option<String> {
    let (tool, builtins) = (made.call.tool.as_str(), || {
        Builtin::ALL.iter().map(|tool| tool.name())
    });
    let said = one_line(&made.finished.result.for_model(), 300);
    match made.finished.verdict {
        None if !made.finished.ran && !said.contains("cancelled") => Some(format!(
            "{}'s call of {tool} met no rule: {said}",
            made.agent
        )),
        Some(Action::Deny)
            if builtins().all(|name| name != tool) && !is_added_tool(tool, catalog) =>
        {
            let hint = suggest(
                tool,
                builtins(),
                "a script uses greenroom's own names, such as read_file",
            );
            Some(format!(
                "{} calls `{tool}`, and there is no such tool; {hint}",
                made.agent
            ))
        }
        _ => None,
    }
}

/// Calls that are written after a session's answer.
fn unplayed(script: &Script, trace: &Trace) -> Option<String> {
    let mut sessions = HashMap::new();
    trace.agents.iter().collect::<BTreeMap<_, _>>().into_iter().find_map(|(session, agent)| {
        let number = *sessions.entry(agent).and_modify(|count| *count += 1).or_insert(1);
        let part = |name: &str| script.iter().find(|(key, _)| same_name(key, name));
        let (key, turns) = part(&format!("{agent}#{number}")).or_else(|| part(agent))?;
        let own = || trace.records().filter(|(event, ..)| event.session == *session).map(|(.., record)| record);
        let played = own().filter(|record| matches!(record, Record::Assistant(_))).count();
        let ending = own().filter(|record| matches!(record, Record::TurnEnded { .. })).last();
        let has_answered = matches!(ending, Some(Record::TurnEnded { status: Status::Completed, .. }));
        (has_answered && turns.iter().skip(played).any(|turn| !turn.calls.is_empty())).then(|| {
            format!("turn {played} of {key} has no `calls`, so it is the answer, and the calls after it are never made")
        })
    })
}
