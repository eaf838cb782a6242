//! What a hook printed, read as its answer.
//!
//! Output that was meant as JSON and cannot be read is a fault, and never counts as "allow".
//! A denial that can still be found in it holds.

use serde_json::{Map, Value};

use crate::definition::{Action, Hook, Trigger};
use crate::dialect::HookProtocol;
use crate::process::{JobStatus, Output};
use crate::text::{nearest, one_line};

/// The keys that can stop a call.
const DECIDING_KEYS: &[&str] = &[
    "decision",
    "permissionDecision",
    "continue",
    "hookSpecificOutput",
];
const DENIALS: &[&str] = &["block", "deny", "reject"];
/// How many opening braces are tried in output that is not one JSON object.
const MOST_FRAGMENTS: usize = 100;

#[derive(Debug, Default, PartialEq)]
pub struct HookAnswer {
    pub decision: Option<Action>,
    pub reason: Option<String>,
    /// Whether the agent is to stop altogether.
    pub stops: bool,
    /// A message for the user.
    pub notice: Option<String>,
    /// The arguments to put over the call's own, which is how Gemini CLI's hooks change a call.
    pub overrides: Option<Map<String, Value>>,
    pub context: Option<String>,
    /// The arguments that the call is to have in place of its own.
    pub arguments: Option<Value>,
    /// The output that the model is to get in place of the tool's.
    pub output: Option<String>,
    /// Why the answer could not be read or followed in full.
    pub fault: Option<String>,
}

impl HookAnswer {
    /// Reads how a hook ended. Also returns the cause if it failed.
    pub fn of_output(output: &Output, hook: &Hook) -> (Self, Option<String>) {
        let mut answer = Self::parse(&output.stdout, hook.trigger);
        let protocol = HookProtocol::of(hook.form);
        let exit_2_blocks =
            !hook.trigger.is_stop() || protocol.is_none_or(|known| known.exit_2_continues);
        let failure = format!("{} {}", output.status, output.stderr)
            .trim_end()
            .to_owned();
        let is_json = serde_json::from_str::<Map<_, _>>(stdout_text(&output.stdout).trim()).is_ok();
        match output.status {
            JobStatus::Exited(0) => {
                let fault = answer.fault.clone();
                return (answer, fault);
            }
            JobStatus::TimedOut => return (Self::default(), Some(failure)),
            JobStatus::Exited(_) => {}
        }
        // After any other status, only JSON counts, or a denial among other text.
        if !is_json && answer.decision != Some(Action::Deny) {
            answer = Self::default();
        }
        if output.status == JobStatus::Exited(2) && exit_2_blocks {
            if answer.decision != Some(Action::Deny) || answer.reason.is_none() {
                answer.reason = Some(output.stderr.clone()).filter(|reason| !reason.is_empty());
            }
            answer.decision = Some(Action::Deny);
            answer.fault = None;
            return (answer, None);
        }
        if answer.decision != Some(Action::Deny)
            && let Some(denial) = Self::of_crash(hook, &failure)
        {
            return (denial, Some(failure));
        }
        let has_printed =
            !stdout_text(&output.stdout).trim().is_empty() || !output.stderr.is_empty();
        if matches!(output.status, JobStatus::Exited(3..))
            && has_printed
            && !is_json
            && hook.trigger == Trigger::BeforeTool
            && protocol.is_some_and(|known| known.exit_above_2_denies)
        {
            return (Self::failed_closed(&failure), Some(failure));
        }
        let has_answered = is_json && answer.fault.is_none() && answer != Self::default();
        (
            answer,
            (hook.fail_closed || !has_answered).then_some(failure),
        )
    }

    /// Returns the denial that a crash stands for, if it does in the hook's tool.
    pub fn of_crash(hook: &Hook, failure: &str) -> Option<Self> {
        let denies =
            hook.trigger == Trigger::BeforeTool && HookProtocol::of(hook.form)?.crash_denies;
        denies.then(|| Self::failed_closed(failure))
    }

    /// Returns the answer of a hook whose failure blocks.
    pub fn failed_closed(failure: &str) -> Self {
        Self {
            decision: Some(Action::Deny),
            reason: Some(format!("it failed ({failure}), and fails closed")),
            ..Self::default()
        }
    }

    fn parse(stdout: &[u8], trigger: Trigger) -> Self {
        let text = stdout_text(stdout);
        let text = text.trim();
        let error = match serde_json::from_str(text) {
            Ok(object) => return Self::from_object(&object),
            Err(error) => error,
        };
        let takes_text = matches!(
            trigger,
            Trigger::SessionStart | Trigger::BeforeAgent | Trigger::BeforeCommand
        );
        if !is_meant_as_json(text, trigger) {
            return Self {
                context: (takes_text && !text.is_empty()).then(|| text.to_owned()),
                ..Self::default()
            };
        }
        Self {
            fault: Some(format!("its output is not JSON: {error}")),
            ..Self::embedded_denial(text).unwrap_or_default()
        }
    }

    fn embedded_denial(text: &str) -> Option<Self> {
        for (start, _) in text.match_indices('{').take(MOST_FRAGMENTS) {
            let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter();
            if let Some(Ok(object)) = values.next() {
                let answer = Self::from_object(&object);
                if answer.decision == Some(Action::Deny) {
                    return Some(answer);
                }
            }
        }
        None
    }

    fn from_object(object: &Map<String, Value>) -> Self {
        let mut answer = Self::default();
        let specific = object.get("hookSpecificOutput").and_then(Value::as_object);
        // The answer to a `PermissionRequest` is one level further down.
        let nested = specific.and_then(|specific| specific.get("decision")?.as_object());
        let nested = nested.filter(|nested| nested.contains_key("behavior"));
        let is_not_nested = |(key, _): &(&String, &Value)| nested.is_none() || *key != "decision";
        let fields = || {
            let specific = specific.into_iter().flatten().filter(is_not_nested);
            nested.into_iter().flatten().chain(specific).chain(object)
        };
        if let Some(Value::Object(overrides)) =
            specific.and_then(|specific| specific.get("tool_input"))
        {
            answer.overrides = Some(overrides.clone());
        }
        for (key, value) in fields() {
            if let Err(fault) = answer.read_field(key, value) {
                answer.fault.get_or_insert(fault);
            }
        }
        let text = |keys: &[&str]| {
            keys.iter().find_map(|wanted| {
                let texts = fields().filter(|(key, _)| key == wanted);
                let mut texts = texts.filter_map(|(_, value)| value.as_str());
                texts.find(|text| !text.is_empty()).map(str::to_owned)
            })
        };
        answer.reason = text(&["permissionDecisionReason", "reason", "stopReason"]);
        if answer.decision.is_some() && answer.reason.is_none() {
            answer.reason = text(&["message"]);
        }
        answer.notice = text(&["systemMessage"]);
        answer.context = text(&["additionalContext", "context"]);
        answer
    }

    /// Of several decisions, the strictest holds.
    fn read_field(&mut self, key: &str, value: &Value) -> Result<(), String> {
        let shown = || one_line(&value.to_string(), 60);
        let word = value.as_str().map(|word| word.trim().to_lowercase());
        let is_denial = word.as_deref().is_some_and(|word| DENIALS.contains(&word));
        let decision = match (key, value) {
            (_, Value::Null) | ("hookSpecificOutput", Value::Object(_)) => None,
            ("decision" | "permissionDecision" | "behavior", _) => match word.as_deref() {
                _ if is_denial => Some(Action::Deny),
                Some("ask") => Some(Action::Ask),
                Some("allow" | "approve" | "") => None,
                _ => {
                    return Err(format!(
                        "its decision {} is not allow, ask or deny",
                        shown()
                    ));
                }
            },
            ("continue", Value::Bool(true)) | ("interrupt", Value::Bool(false)) => None,
            ("continue" | "interrupt", Value::Bool(_)) => {
                self.stops = true;
                Some(Action::Deny)
            }
            (
                "updatedToolOutput"
                | "updatedMCPToolOutput"
                | "modifiedResult"
                | "modifiedResponse",
                _,
            ) => {
                self.output = Some(output_text(value));
                None
            }
            ("updatedInput" | "modifiedArgs", Value::Object(_)) => {
                self.arguments = Some(value.clone());
                None
            }
            ("continue" | "hookSpecificOutput" | "updatedInput" | "modifiedArgs", _) => {
                return Err(format!("its `{key}` cannot be {}", shown()));
            }
            ("reason" | "permissionDecisionReason" | "stopReason" | "prompt", _) => None,
            _ if is_denial || nearest(key, DECIDING_KEYS.iter().copied()).is_some() => {
                let key = one_line(key, 60);
                return Err(format!("its answer has the unknown key `{key}`"));
            }
            _ => None,
        };
        self.decision = self.decision.max(decision);
        Ok(())
    }
}

/// Returns a hook's output without the lines of progress that Copilot's hooks may print.
fn stdout_text(stdout: &[u8]) -> String {
    let is_progress = |line: &&str| {
        line.contains("\"progress\"")
            && serde_json::from_str::<Value>(line).is_ok_and(|value| value["type"] == "progress")
    };
    let (text, ..) = encoding_rs::UTF_8.decode(stdout);
    text.split_inclusive('\n')
        .filter(|line| !is_progress(line))
        .collect()
}

/// Returns the text of a tool's result, in any of the shapes in which a hook gives one.
fn output_text(result: &Value) -> String {
    let keys = ["textResultForLlm", "stdout", "output"];
    match keys
        .iter()
        .find_map(|key| result.get(key))
        .unwrap_or(result)
    {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

fn is_meant_as_json(text: &str, trigger: Trigger) -> bool {
    let has_quoted =
        |word: &&str| text.contains(&format!("\"{word}\"")) || text.contains(&format!("'{word}':"));
    // A guard has no other reason to print an object. Context for the model may well quote one.
    let guards = trigger == Trigger::BeforeTool;
    let has_object = text.contains("{\"") || text.lines().any(|line| line.starts_with('{'));
    // The quotes may be missing, or escaped by one encoding too many.
    let has_decision = text.contains('{') && DECIDING_KEYS.iter().any(|key| text.contains(key));
    text.starts_with('{')
        || DECIDING_KEYS.iter().any(has_quoted)
        || (guards && (has_object || has_decision || DENIALS.contains(&text.trim_matches('"'))))
}

#[cfg(test)]
mod tests {
    use super::*;

    const DENIAL: &str = r#"{"decision": "deny", "reason": "no"}"#;

    fn parse(text: &str) -> HookAnswer {
        HookAnswer::parse(text.as_bytes(), Trigger::BeforeTool)
    }

    #[test]
    fn a_denial_holds_whatever_surrounds_it() {
        for (before, after, is_faulty) in [
            ("", "\r\n", false),
            ("\u{feff}", "", false),
            ("Now using node 22\n", "", true),
            ("", "\nbye", true),
            ("\u{1b}[0m", "", true),
            ("{\"level\": \"info\"}\n", "", true),
            ("[", "]", true),
        ] {
            let answer = parse(&format!("{before}{DENIAL}{after}"));
            assert_eq!(answer.decision, Some(Action::Deny), "{before:?} {after:?}");
            assert_eq!(answer.reason.as_deref(), Some("no"));
            assert_eq!(answer.fault.is_some(), is_faulty, "{before:?} {after:?}");
        }
    }

    #[test]
    fn the_strictest_decision_holds() {
        let both =
            r#"{"decision": "block", "hookSpecificOutput": {"permissionDecision": "allow"}}"#;
        assert_eq!(parse(both).decision, Some(Action::Deny));
    }

    #[test]
    fn an_answer_that_cannot_be_read_is_a_fault() {
        for text in [
            "{\"decision\": \"de",
            "banner\n{\"deci",
            "banner\n{\"decision\": \"allow\"}",
            "{'decision': 'deny'}",
            "hello {decision: block}",
            r#""{\"decision\":\"block\"}""#,
            "\"deny\"",
            r#"{"decision": false}"#,
            r#"{"decision": "denied"}"#,
            r#"{"decision": {"behavior": "deny"}}"#,
            r#"{"continue": "false"}"#,
            r#"{"hookSpecificOutput": "deny"}"#,
            r#"{"permission_decision": "ask"}"#,
            r#"{"action": "block"}"#,
            r#"{"hookSpecificOutput": {"updatedInput": "ls"}}"#,
        ] {
            assert!(parse(text).fault.is_some(), "{text}");
        }
    }

    #[test]
    fn other_output_is_no_answer() {
        for text in [
            "",
            "checked 3 files",
            "[info] fine",
            "{}",
            r#"{"tool_name": "bash"}"#,
        ] {
            assert_eq!(parse(text), HookAnswer::default(), "{text}");
        }
        let notes = "The manifest is:\n{\"name\": \"shop\"}";
        let answer = HookAnswer::parse(notes.as_bytes(), Trigger::SessionStart);
        assert_eq!(answer.context.as_deref(), Some(notes));
    }
}
