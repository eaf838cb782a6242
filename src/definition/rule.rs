//! Permission rules, as data. `policy` applies them.
//!
//! A [`Rule`] selects tools, may add conditions on the call, and says whether to allow, ask or
//! deny. Rules come in a [`RuleList`], whose [`Order`] says which of several matching rules
//! decides, since tools differ in that.
//!
//! Stored trust is a digest of a rule's `Display` text, so that text must never change.

use std::cmp::Reverse;
use std::fmt;

use super::named::named;
use super::{Builtin, Origin, PathPattern, ToolKind, ToolName};

named! {
    /// What happens to a call, ordered from the least strict to the strictest.
    #[non_exhaustive]
    Action {
        /// The call runs.
        Allow = "allow",
        /// A person decides.
        Ask = "ask",
        /// The call does not run.
        Deny = "deny",
    }
}

/// One permission rule.
#[derive(Debug, Clone, PartialEq)]
pub struct Rule {
    pub tool: ToolSelector,
    pub action: Action,
    /// The conditions on the call, all of which must hold.
    pub conditions: Vec<Condition>,
    /// The reason that is given when the rule asks or denies.
    pub message: Option<String>,
    /// Whether the rule also applies to the agent's descendants.
    pub inherit: bool,
    /// Whether this is an `allow` that approves nothing, and only keeps the rest of its list from
    /// deciding. That is a rule which is not trusted, or an exception to a later `deny`.
    pub inert: bool,
    /// Whether the rule is inert because it is not trusted.
    pub untrusted: bool,
    /// Whether a rule about reading a path also holds for writing it, as in Claude Code.
    pub covers_writes: bool,
    pub origin: Origin,
}

/// The tools that a rule or a hook applies to.
#[derive(Debug, Clone, PartialEq)]
pub enum ToolSelector {
    Any,
    Kind(ToolKind),
    Named(Vec<ToolName>),
}

/// A test on a call. It holds if any of its patterns matches.
#[derive(Debug, Clone, PartialEq)]
pub enum Condition {
    Path(Vec<PathPattern>),
    Command(Vec<String>),
    Url(Vec<String>),
    Domain(Vec<String>),
    /// The argument with this name matches.
    Argument(String, Vec<String>),
    /// The call's arguments contain one of these as a word.
    Word(Vec<String>),
    /// The path is outside the project.
    Outside,
}

/// Rules that are evaluated together. At most one of them decides a call.
#[derive(Debug, Clone, PartialEq)]
pub struct RuleList {
    pub order: Order,
    pub rules: Vec<Rule>,
    /// The module from whose configuration the rules were made.
    pub module: Option<&'static str>,
}

named! {
    /// Which of the matching rules of a list decides.
    Order { First = "first match", Last = "last match", Strictest = "strictest match" }
}

impl Rule {
    pub fn new(tool: ToolSelector, action: Action, origin: Origin) -> Self {
        // A rule about every tool describes the agent itself. If it were inherited, the agents that
        // this one delegates to could do nothing.
        let inherit = tool != ToolSelector::Any;
        Self {
            tool,
            action,
            conditions: Vec::new(),
            message: None,
            inherit,
            inert: false,
            untrusted: false,
            covers_writes: false,
            origin,
        }
    }

    /// Returns the patterns of the rule's conditions on paths.
    pub fn path_patterns_mut(&mut self) -> impl Iterator<Item = &mut PathPattern> {
        self.conditions
            .iter_mut()
            .flat_map(|condition| match condition {
                Condition::Path(patterns) => &mut patterns[..],
                _ => &mut [],
            })
    }

    /// Adds a condition.
    pub fn when(mut self, condition: Condition) -> Self {
        self.conditions.push(condition);
        self
    }
}

impl RuleList {
    pub fn new(order: Order, rules: Vec<Rule>) -> Self {
        Self {
            order,
            rules,
            module: None,
        }
    }

    /// Returns a list that denies `tool` unless one of `exceptions` holds. The list approves
    /// nothing, and is not inherited.
    pub fn allowlist(
        tool: &ToolSelector,
        exceptions: Vec<Condition>,
        message: String,
        origin: &Origin,
    ) -> Self {
        let mut rules = Vec::new();
        for exception in exceptions {
            rules.push(Rule {
                inherit: false,
                inert: true,
                ..Rule::new(tool.clone(), Action::Allow, origin.clone()).when(exception)
            });
        }
        rules.push(Rule {
            inherit: false,
            message: Some(message),
            ..Rule::new(tool.clone(), Action::Deny, origin.clone())
        });
        Self::new(Order::First, rules)
    }

    /// Returns the rules in the order in which they are tried.
    pub fn by_precedence(&self) -> Vec<&Rule> {
        let mut rules: Vec<_> = self.rules.iter().collect();
        match self.order {
            Order::First => {}
            Order::Last => rules.reverse(),
            Order::Strictest => rules.sort_by_key(|rule| (Reverse(rule.action), rule.inert)),
        }
        rules
    }

    /// Returns whether the list denies every call of `tool`.
    pub fn denies_outright(&self, tool: Builtin) -> bool {
        let mut rules = self.by_precedence().into_iter();
        let decisive = rules.find(|rule| {
            let is_narrow_denial = rule.action == Action::Deny && !rule.conditions.is_empty();
            rule.tool.matches(tool.name(), tool.kind()) && !is_narrow_denial
        });
        decisive.is_some_and(|rule| rule.action == Action::Deny)
    }

    /// Returns the rule that denies all writing, unless an earlier rule may let a write through.
    pub fn deny_all_writes_rule(&self) -> Option<&Rule> {
        for rule in self.by_precedence() {
            let covers = |tool: Builtin| rule.tool.matches(tool.name(), ToolKind::Write);
            if !covers(Builtin::WriteFile) && !covers(Builtin::EditFile) {
                continue;
            }
            if rule.action != Action::Deny {
                return None;
            }
            if rule.tool == ToolSelector::Kind(ToolKind::Write) && rule.conditions.is_empty() {
                return Some(rule);
            }
        }
        None
    }
}

impl ToolSelector {
    /// Returns whether the selector matches a tool of this name and kind.
    pub fn matches(&self, tool: &str, kind: ToolKind) -> bool {
        match self {
            Self::Any => true,
            Self::Kind(selected) => *selected == kind,
            Self::Named(names) => names.iter().any(|name| name.matches(tool)),
        }
    }
}

/// Shows the tools, the action and the conditions, as in `Write ask migrations/**`.
impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.tool, self.action)?;
        for condition in &self.conditions {
            write!(f, " {condition}")?;
        }
        Ok(())
    }
}

impl fmt::Display for ToolSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Any => f.write_str("*"),
            Self::Kind(ToolKind::Read) => f.write_str("Read"),
            Self::Kind(ToolKind::Write) => f.write_str("Write"),
            Self::Kind(kind) => kind.fmt(f),
            Self::Named(names) => {
                let names: Vec<_> = names.iter().map(ToolName::to_string).collect();
                f.write_str(&names.join("|"))
            }
        }
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(patterns) => {
                let patterns: Vec<_> = patterns.iter().map(PathPattern::text).collect();
                f.write_str(&patterns.join(", "))
            }
            Self::Command(patterns) | Self::Url(patterns) => f.write_str(&patterns.join(", ")),
            Self::Domain(domains) => write!(f, "domain:{}", domains.join(", ")),
            Self::Argument(name, patterns) => write!(f, "{name}={}", patterns.join(", ")),
            Self::Word(words) => write!(f, "containing {}", words.join(", ")),
            Self::Outside => f.write_str("outside the project"),
        }
    }
}
