//! Finds the keys and tool names that count in greenroom, and not in the host that loads the file.
//!
//! Where the host drops a restriction, that is `host-widens`. Anything else is `host-ignores`.

use serde_json::Value;

use super::linter::Linter;
use crate::catalog::{Judge, Listing};
use crate::definition::{Builtin, Code, Kind, ToolName};
use crate::dialect::host::{Fault, Host, Loaded, origin_of_key};
use crate::dialect::{self, DialectSpec, KeyEffect, key_effect, same_key, tool_names};

/// The checks of one file that its host has loaded.
struct Checker<'a, 'c> {
    linter: &'a mut Linter<'c>,
    judge: Judge<'a>,
    listing: &'a Listing,
    text: &'a str,
}

pub fn check(linter: &mut Linter, judge: Judge, listing: &Listing, loaded: &Loaded, text: &str) {
    let mut checker = Checker {
        linter,
        judge,
        listing,
        text,
    };
    if let Some(fault) = &loaded.ignored_header {
        checker.check_ignored_header(fault);
    }
    for (key, value) in &loaded.keys {
        if judge.format.knows(key) {
            checker.check_known_key(key, value);
        } else {
            checker.check_unknown_key(key, value);
        }
    }
    checker.drop_needless_note(loaded);
}

impl Checker<'_, '_> {
    /// Removes the note on unknown keys if each has a finding of its own or is meant for another host.
    fn drop_needless_note(&mut self, loaded: &Loaded) {
        let kind = self.listing.kind;
        let mut lines = Vec::new();
        for (key, value) in &loaded.keys {
            if self.judge.format.knows(key) {
                continue;
            }
            let mut formats = Host::all().filter_map(|host| host.format(kind, false));
            if key_effect(kind, key, value).is_none() && !formats.any(|format| format.knows(key)) {
                return;
            }
            lines.push(origin_of_key(key, self.text, &self.listing.origin).line);
        }
        self.linter
            .retain(|note| note.code != Code::UnknownKey || !lines.contains(&note.line));
    }

    /// Reports frontmatter that greenroom reads, and the host does not.
    fn check_ignored_header(&mut self, fault: &Fault) {
        let kind = self.listing.kind;
        let keys = dialect::recovered_keys(self.text, &self.listing.origin);
        if keys.is_empty() {
            return;
        }
        let restricts = |(key, value): &(&String, &Value)| {
            key_effect(kind, key, value) == Some(KeyEffect::Restricts)
        };
        let title = self.judge.host.title;
        let is_broken = self.listing.ensure_valid().is_err();
        match keys.iter().find(restricts) {
            Some((key, _)) => {
                let verdict = format!("{title} loads this without `{key}` or any other key");
                self.report(Code::HostWidens, &verdict, fault);
            }
            None => {
                let code = if is_broken {
                    Code::HostWidens
                } else {
                    Code::HostIgnores
                };
                self.report(
                    code,
                    &format!("{title} loads this without any of its keys"),
                    fault,
                );
            }
        }
    }

    fn check_known_key(&mut self, key: &str, value: &Value) {
        if self.listing.kind != Kind::Agent {
            return;
        }
        let host = self.judge.host;
        for loose in host.loose_values {
            if loose.key == key && value == loose.value {
                let verdict = format!("{} does not enforce `{key} = {value}`", host.title);
                let fault = Fault::at_key(key, loose.reason, loose.hint);
                self.report(Code::HostWidens, &verdict, &fault);
            }
        }
        if key == "tools" && host.tools.ignores_patterns {
            self.check_patterns(value);
        }
        if matches!(key, "tools" | "disallowedTools") && host.tools.drops_other_names {
            self.check_tool_names(key, value);
        }
    }

    fn check_unknown_key(&mut self, key: &str, value: &Value) {
        let kind = self.listing.kind;
        let Some(effect) = key_effect(kind, key, value) else {
            return;
        };
        if self.is_kept_manual_another_way(key) {
            return;
        }
        let Judge { host, format, .. } = self.judge;
        let mut known_keys = format.known_keys();
        let hint = match known_keys.find(|known| same_key(known, key)) {
            Some(spelling) => format!("write it `{spelling}`"),
            None => self.advice(key, effect),
        };
        let is_in_plugin = kind == Kind::Agent && host.agents.knows(key);
        let place = if is_in_plugin {
            "a plugin's agent"
        } else {
            "this file"
        };
        let verdict = format!("{} ignores `{key}` in {place}", host.title);
        let (code, reason) = match effect {
            KeyEffect::Restricts => (Code::HostWidens, "it restricts nothing there"),
            KeyEffect::Configures => (Code::HostIgnores, "it has an effect only in greenroom"),
        };
        self.report(code, &verdict, &Fault::at_key(key, reason, hint));
    }

    fn advice(&self, key: &str, effect: KeyEffect) -> String {
        let mut advice = self.judge.format.advice.iter();
        if let Some((_, advice)) =
            advice.find(|(keys, _)| keys.iter().any(|known| same_key(known, key)))
        {
            return (*advice).to_owned();
        }
        match effect {
            KeyEffect::Restricts => format!("say it in a way that {} keeps", self.judge.host.title),
            KeyEffect::Configures => {
                "remove it, unless another tool reads this file too".to_owned()
            }
        }
    }

    /// Returns whether this is `disable-model-invocation`, and the host's own file says the same.
    fn is_kept_manual_another_way(&self, key: &str) -> bool {
        same_key(key, "disable-model-invocation") && self.judge.is_withheld_by_policy()
    }

    /// Reports each tool that is listed only with a pattern, such as `Bash(git log:*)`.
    fn check_patterns(&mut self, list: &Value) {
        let words = dialect::written_tools(list);
        let mut reported = Vec::new();
        for word in &words {
            let Some((name, _)) = word.split_once('(') else {
                continue;
            };
            let is_delegation = tool_names(name) == [ToolName::Builtin(Builtin::Task)];
            if is_delegation || words.contains(&name) || reported.contains(&name) {
                continue;
            }
            reported.push(name);
            let verdict = format!("{} gives this agent all of {name}", self.judge.host.title);
            let reason = format!("it ignores the pattern in `{word}`");
            let hint = "limit the calls with a PreToolUse hook, or with rules in its settings";
            self.report(
                Code::HostWidens,
                &verdict,
                &Fault::at_key("tools", reason, hint),
            );
        }
    }

    /// Reports the names of other programs' tools, unless the list also has the host's own name.
    fn check_tool_names(&mut self, key: &str, list: &Value) {
        let host = self.judge.host;
        let words = dialect::written_tools(list);
        let names = words
            .iter()
            .map(|word| word.split('(').next().unwrap_or(word));
        let (kept, dropped): (Vec<_>, Vec<_>) = names.partition(|name| (host.tools.has)(name));
        let kept: Vec<_> = kept.into_iter().flat_map(tool_names).collect();

        let mut lost = Vec::new();
        let mut replacements = Vec::new();
        for name in dropped {
            for tool in tool_names(name) {
                let ToolName::Builtin(builtin) = tool else {
                    continue;
                };
                let own_name = DialectSpec::of(host.dialect).tool_name(builtin);
                let is_covered = kept.iter().any(|kept| kept.matches(builtin.name()));
                if is_covered || !(host.tools.has)(own_name) {
                    continue;
                }
                if !lost.contains(&name) {
                    lost.push(name);
                }
                if !replacements.contains(&own_name) {
                    replacements.push(own_name);
                }
            }
        }
        if lost.is_empty() {
            return;
        }
        let code = if key == "tools" {
            Code::HostIgnores
        } else {
            Code::HostWidens
        };
        let verdict = format!("{} drops `{}` from `{key}`", host.title, lost.join("`, `"));
        let hint = format!("write {}", replacements.join(", "));
        self.report(
            code,
            &verdict,
            &Fault::at_key(key, "it has no tool of that name", hint),
        );
    }

    fn report(&mut self, code: Code, verdict: &str, fault: &Fault) {
        let diagnostic = fault.diagnostic(code, verdict, self.text, &self.listing.origin);
        self.linter.push(diagnostic);
    }
}
