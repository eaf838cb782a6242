//! Turns the configuration of built-in modules into permission rules.
//!
//! Amplifier restricts tools with keys such as `allowed_write_paths` on the tool's module. Making
//! rules of them means that the one policy enforces and explains them like any other restriction.

use super::trusted;
use crate::definition::{
    Action, Code, Condition, Located, Module, Order, PathPattern, Rule, RuleList,
};
use crate::dialect;
use crate::error::{Error, Result};
use crate::trust::TrustChecker;

/// A configuration key whose value is a list that restricts a tool.
struct ListKey {
    module: &'static str,
    key: &'static str,
    /// The tool or kind of tool that is restricted, as a rule would name it.
    tool: &'static str,
    items: Items,
    mode: Mode,
}

#[derive(Clone, Copy, PartialEq)]
enum Items {
    Paths,
    Domains,
    Commands,
}

#[derive(Clone, Copy)]
enum Mode {
    /// Everything that is not listed is denied.
    Allowlist,
    Denylist,
}

const LIST_KEYS: &[ListKey] = &[
    ListKey::files("allowed_write_paths", "Write", Mode::Allowlist),
    ListKey::files("denied_write_paths", "Write", Mode::Denylist),
    ListKey::files("allowed_read_paths", "Read", Mode::Allowlist),
    ListKey::web("allowed_domains", Mode::Allowlist),
    ListKey::web("blocked_domains", Mode::Denylist),
    ListKey::shell("allowed_commands", Mode::Allowlist),
    ListKey::shell("denied_commands", Mode::Denylist),
];

/// Returns the lists of rules that the configuration of `module` amounts to.
pub fn from_config(module: &Module, checker: &mut TrustChecker) -> Result<Vec<RuleList>> {
    let mut lists = Vec::new();
    let approval = dialect::approval_rules(module)
        .map_err(|error| Error::from(&error.diagnostic(Code::Restriction)))?;
    if let Some(mut list) = approval {
        trusted::rules(&mut list.rules, checker);
        lists.push(list);
    }
    for list_key in LIST_KEYS {
        if list_key.module == module.id
            && let Some(items) = module.texts(list_key.key)
            // An empty list of paths is a restriction. An empty list of anything else is unset.
            && (!items.value.is_empty() || list_key.items == Items::Paths)
        {
            lists.push(list_key.rules(items)?);
        }
    }
    Ok(lists)
}

impl ListKey {
    const fn files(key: &'static str, tool: &'static str, mode: Mode) -> Self {
        Self {
            module: "tool-filesystem",
            key,
            tool,
            items: Items::Paths,
            mode,
        }
    }

    const fn web(key: &'static str, mode: Mode) -> Self {
        Self {
            module: "tool-web",
            key,
            tool: "web_fetch",
            items: Items::Domains,
            mode,
        }
    }

    const fn shell(key: &'static str, mode: Mode) -> Self {
        Self {
            module: "tool-bash",
            key,
            tool: "bash",
            items: Items::Commands,
            mode,
        }
    }

    fn rules(&self, items: Located<Vec<String>>) -> Result<RuleList> {
        let origin = items.origin;
        let condition = match self.items {
            Items::Domains => Condition::Domain(items.value),
            Items::Commands => {
                Condition::Command(items.value.into_iter().map(command_pattern).collect())
            }
            Items::Paths => {
                let patterns = items.value.iter().map(|path| path_pattern(path));
                let patterns = patterns.collect::<Result<_, _>>();
                Condition::Path(patterns.map_err(|error| Error::new(format!("{origin}: {error}")))?)
            }
        };

        let tool = dialect::selector(self.tool);
        let setting = format!("`{}` of {}", self.key, self.module);
        let mut list = match self.mode {
            Mode::Allowlist => RuleList::allowlist(
                &tool,
                vec![condition],
                format!("it is not in {setting}"),
                &origin,
            ),
            Mode::Denylist => {
                let mut rule = Rule::new(tool, Action::Deny, origin).when(condition);
                rule.message = Some(format!("it is in {setting}"));
                RuleList::new(Order::First, vec![rule])
            }
        };
        list.module = Some(self.module);
        Ok(list)
    }
}

/// A listed command without a wildcard is a prefix, and matches with any arguments.
fn command_pattern(command: String) -> String {
    if command.contains('*') {
        command
    } else {
        format!("{command} *")
    }
}

/// A listed path such as `src` means the one in the project, and not any folder of that name.
fn path_pattern(path: &str) -> Result<PathPattern, String> {
    if path.starts_with(['.', '/', '~', '*']) {
        PathPattern::new(path)
    } else {
        PathPattern::new(&format!("./{path}"))
    }
}
