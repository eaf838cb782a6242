//! Permission rules and grants, as data. `policy` applies them.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::origin::named;
use super::{Origin, PathPattern, ToolKind, ToolName};

named! {
    /// What happens to a call, from the laxest to the strictest.
    #[non_exhaustive]
    Action {
        /// It runs.
        Allow = "allow",
        /// A person decides.
        Ask = "ask",
        /// It does not run.
        Deny = "deny",
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Rule {
    pub tool: ToolSelector,
    pub action: Action,
    /// All must hold.
    pub conditions: Vec<Condition>,
    pub message: Option<String>,
    /// Whether it also binds the agent's descendants.
    pub inherit: bool,
    /// An `allow` that only ends its list: one that is not trusted, or an exception to a `deny` after it.
    pub inert: bool,
    /// Whether it is inert because it is not trusted.
    pub withheld: bool,
    pub origin: Origin,
}

#[derive(Debug, Clone, PartialEq)]
pub enum ToolSelector {
    Any,
    Kind(ToolKind),
    Named(Vec<ToolName>),
}

/// Each holds if any of its patterns matches.
#[derive(Debug, Clone, PartialEq)]
pub enum Condition {
    Path(Vec<PathPattern>),
    Command(Vec<String>),
    Url(Vec<String>),
    Domain(Vec<String>),
    Argument(String, Vec<String>),
    /// The call's arguments hold one of these as a word.
    Word(Vec<String>),
    /// The path is outside the project.
    Outside,
}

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

/// A person's standing answer for one agent. This is also its stored form.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Grant {
    pub agent: String,
    #[serde(flatten)]
    pub scope: GrantScope,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GrantScope {
    /// Commands that start with these words.
    CommandsStarting(String),
    Command(String),
    /// A file or, if it ends in `/`, a folder; relative to the project.
    Writing(String),
    Reading(String),
    Host(String),
    Tool(String),
}

impl Rule {
    pub fn new(tool: ToolSelector, action: Action, origin: Origin) -> Self {
        // A rule about every tool describes the agent itself; handed down, it would leave workers with nothing.
        let inherit = tool != ToolSelector::Any;
        Self {
            tool,
            action,
            conditions: Vec::new(),
            message: None,
            inherit,
            inert: false,
            withheld: false,
            origin,
        }
    }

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

    /// A list that denies `tool` except where one of `exceptions` holds. It allows nothing, and binds one agent.
    pub fn only(
        tool: &ToolSelector,
        exceptions: Vec<Condition>,
        message: String,
        origin: &Origin,
    ) -> Self {
        let rule = |action| Rule {
            inherit: false,
            ..Rule::new(tool.clone(), action, origin.clone())
        };
        let passes = exceptions.into_iter().map(|condition| Rule {
            inert: true,
            ..rule(Action::Allow).when(condition)
        });
        Self::new(
            Order::First,
            passes
                .chain([Rule {
                    message: Some(message),
                    ..rule(Action::Deny)
                }])
                .collect(),
        )
    }

    /// The rules in the order in which they take precedence.
    pub fn by_precedence(&self) -> Vec<&Rule> {
        let mut rules: Vec<_> = self.rules.iter().collect();
        match self.order {
            Order::First => {}
            Order::Last => rules.reverse(),
            Order::Strictest => {
                rules.sort_by_key(|rule| (std::cmp::Reverse(rule.action), rule.inert))
            }
        }
        rules
    }

    /// The unconditional `Write` deny that no other rule about writing outranks, if there is one.
    pub fn denial_of_all_writing(&self) -> Option<&Rule> {
        let writes = |rule: &Rule| {
            ["write_file", "edit_file"]
                .iter()
                .any(|tool| rule.tool.covers(tool, ToolKind::Write))
        };
        let leading_denials = self.by_precedence().into_iter().filter(|rule| writes(rule));
        leading_denials
            .take_while(|rule| rule.action == Action::Deny)
            .find(|rule| {
                rule.tool == ToolSelector::Kind(ToolKind::Write) && rule.conditions.is_empty()
            })
    }
}

impl ToolSelector {
    pub fn covers(&self, tool: &str, kind: ToolKind) -> bool {
        match self {
            Self::Any => true,
            Self::Kind(selected) => *selected == kind,
            Self::Named(names) => names.iter().any(|name| name.covers(tool)),
        }
    }
}

/// `Write ask migrations/**`.
impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.tool, self.action)?;
        self.conditions
            .iter()
            .try_for_each(|condition| write!(f, " {condition}"))
    }
}

impl fmt::Display for ToolSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Any => f.write_str("*"),
            Self::Kind(ToolKind::Read) => f.write_str("Read"),
            Self::Kind(ToolKind::Write) => f.write_str("Write"),
            Self::Kind(kind) => kind.fmt(f),
            Self::Named(names) => f.write_str(
                &names
                    .iter()
                    .map(ToolName::to_string)
                    .collect::<Vec<_>>()
                    .join("|"),
            ),
        }
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(patterns) => f.write_str(
                &patterns
                    .iter()
                    .map(PathPattern::text)
                    .collect::<Vec<_>>()
                    .join(", "),
            ),
            Self::Command(patterns) | Self::Url(patterns) => f.write_str(&patterns.join(", ")),
            Self::Domain(domains) => write!(f, "domain:{}", domains.join(", ")),
            Self::Argument(name, patterns) => write!(f, "{name}={}", patterns.join(", ")),
            Self::Word(words) => write!(f, "containing {}", words.join(", ")),
            Self::Outside => f.write_str("outside the project"),
        }
    }
}

impl fmt::Display for GrantScope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CommandsStarting(words) => write!(f, "{words} *"),
            Self::Command(text) | Self::Host(text) | Self::Tool(text) => f.write_str(text),
            Self::Writing(path) | Self::Reading(path) if path.ends_with('/') => {
                write!(f, "{path}**")
            }
            Self::Writing(path) | Self::Reading(path) => f.write_str(path),
        }
    }
}
