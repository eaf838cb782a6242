//! Models and providers: how they are named, and a dated table of what is known about them.
//!
//! A definition asks for a model with a selector, which may be vague (`sonnet`, a role). `plan`
//! resolves that to a [`ModelId`] at a [`Provider`], using the table and the defaults here.

use std::fmt;

use super::named::named;
use crate::text::matches_wildcard;

/// When the table was last compared with the vendors' documentation.
pub const TABLE_DATE: &str = "2026-12";

/// The full name of a model, written `provider/id`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ModelId {
    pub provider: String,
    pub id: String,
}

/// One way in which a definition asks for a model.
#[derive(Debug, Clone, PartialEq)]
pub enum ModelSelector {
    /// An id, an alias, a display name or a glob.
    Name(String),
    /// A purpose, such as `fast` or `reasoning`.
    Role(String),
    /// A provider and one of its models. Without a model, the provider's default is meant.
    Preference {
        provider: String,
        model: Option<String>,
    },
}

named! {
    /// The API that a provider speaks: Anthropic's Messages, or OpenAI's Responses or Chat
    /// Completions.
    Protocol { Messages = "messages", Responses = "responses", Chat = "chat" }
}

/// A service that serves models.
#[derive(Debug, Clone, PartialEq)]
pub struct Provider {
    pub name: String,
    pub protocol: Protocol,
    pub base_url: String,
    /// The environment variable that the key is read from.
    pub key_variable: Option<String>,
    pub key: Option<Secret>,
    pub needs_key: bool,
    /// Whether the user gave the provider's address, or named the provider in settings.
    pub configured: bool,
    pub quirks: Quirks,
}

/// How a Chat Completions server differs from OpenAI's.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Quirks {
    /// Whether the server reads `max_tokens` instead of `max_completion_tokens`.
    pub old_max_tokens: bool,
    /// Whether the server refuses `stream_options`.
    pub no_stream_options: bool,
}

/// An API key. It has no `Display`, and its `Debug` hides the key.
#[derive(Clone, PartialEq)]
pub struct Secret(pub String);

/// What is known about a model. `None` means unknown.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct ModelInfo {
    /// The size of the context window, in tokens.
    pub window: Option<u64>,
    /// The most tokens in one reply.
    pub max_output: Option<u64>,
    pub price: Option<Price>,
    /// Whether the model decides itself how long to think, and so refuses `temperature` and a
    /// thinking budget.
    pub adaptive: bool,
}

/// The price of a million tokens, in dollars.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Price {
    pub input: f64,
    pub output: f64,
}

/// Returns a Claude model's row of the table. `price` is that of input, then of output.
const fn claude(
    window: u64,
    max_output: u64,
    price: Option<(f64, f64)>,
    adaptive: bool,
) -> ModelInfo {
    let price = match price {
        Some((input, output)) => Some(Price { input, output }),
        None => None,
    };
    ModelInfo {
        window: Some(window),
        max_output: Some(max_output),
        price,
        adaptive,
    }
}

const GPT: ModelInfo = ModelInfo {
    window: None,
    max_output: None,
    price: None,
    adaptive: true,
};

/// The known models, as provider, id and information. Within a family, the newest comes first.
pub const TABLE: &[(&str, &str, ModelInfo)] = &[
    (
        "anthropic",
        "claude-sonnet-5-5",
        claude(1_000_000, 128_000, Some((2.0, 10.0)), true),
    ),
    (
        "anthropic",
        "claude-sonnet-5",
        claude(1_000_000, 128_000, Some((2.0, 10.0)), true),
    ),
    (
        "anthropic",
        "claude-opus-5-5",
        claude(1_000_000, 128_000, Some((4.0, 20.0)), true),
    ),
    (
        "anthropic",
        "claude-opus-5",
        claude(1_000_000, 128_000, Some((5.0, 25.0)), true),
    ),
    (
        "anthropic",
        "claude-fable-5-2",
        claude(1_000_000, 128_000, None, true),
    ),
    (
        "anthropic",
        "claude-fable-5-1",
        claude(1_000_000, 128_000, Some((10.0, 50.0)), true),
    ),
    (
        "anthropic",
        "claude-haiku-5-5",
        claude(1_000_000, 128_000, None, true),
    ),
    (
        "anthropic",
        "claude-haiku-4-5",
        claude(200_000, 64_000, Some((1.0, 5.0)), false),
    ),
    ("openai", "gpt-5.6-terra", GPT),
    ("openai", "gpt-5.6-sol", GPT),
    ("openai", "gpt-5.6-luna", GPT),
];

/// The output limits of models for which [`TABLE`] has none, by the start of the id. The first
/// match counts. The limit of a whole family is that of its largest member.
const OUTPUT_LIMITS: &[(&str, u64)] = &[
    ("claude-3-5-", 8_192),
    ("claude-opus-4-0", 32_000),
    ("claude-opus-4-1", 32_000),
    ("claude-opus-4-2025", 32_000),
    ("claude-opus-4-5", 64_000),
    ("claude-sonnet-4-0", 64_000),
    ("claude-sonnet-4-2025", 64_000),
    ("claude-sonnet-4-5", 64_000),
    ("claude-", 128_000),
    ("gpt-4o", 16_384),
    ("gpt-4.1", 32_768),
    ("gpt-5-pro", 272_000),
    ("gpt-5", 128_000),
    ("o3", 100_000),
    ("o4-mini", 100_000),
];

/// Returns the model that a provider uses for a role, unless settings name another.
pub fn default_for(provider: &str, role: &str) -> Option<&'static str> {
    let [general, fast, deep] = match provider {
        "anthropic" => ["claude-sonnet-5-5", "claude-haiku-5-5", "claude-opus-5-5"],
        "openai" => ["gpt-5.6-terra", "gpt-5.6-luna", "gpt-5.6-sol"],
        "gemini" => [
            "gemini-flash-latest",
            "gemini-flash-lite-latest",
            "gemini-pro-latest",
        ],
        "openrouter" => ["openrouter/auto"; 3],
        _ => return None,
    };
    match role {
        "general" | "coding" => Some(general),
        "fast" => Some(fast),
        "reasoning" | "critique" => Some(deep),
        _ => None,
    }
}

/// Returns the hosted model that an id, alias, display name or glob refers to.
pub fn identify(name: &str) -> Option<ModelId> {
    const ID_PREFIXES: &[(&str, &str)] = &[
        ("claude-", "anthropic"),
        ("gpt-", "openai"),
        ("o3", "openai"),
        ("o4", "openai"),
        ("gemini-", "gemini"),
    ];

    let name = normalize_name(name);
    let alias = name.trim_start_matches("claude-");
    for (provider, id, _) in TABLE {
        if matches_wildcard(&name, id) || claude_family(id) == Some(alias) {
            return Some(ModelId::new(provider, id));
        }
    }
    if name.contains('*') {
        return None;
    }
    // A model that is not in the table is still recognised by the start of its id.
    let (_, provider) = ID_PREFIXES
        .iter()
        .find(|(prefix, _)| name.starts_with(prefix))?;
    Some(ModelId::new(provider, &name))
}

/// Returns what the tables say about a model, whichever provider serves it.
pub fn model_info(id: &str) -> ModelInfo {
    // An id may end in its release date, as in `-20251001`.
    let undated = match id.rsplit_once('-') {
        Some((undated, date)) if date.len() == 8 => undated,
        _ => id,
    };
    let mut info = match TABLE.iter().find(|(_, known_id, _)| *known_id == undated) {
        Some((_, _, info)) => *info,
        None => ModelInfo::default(),
    };
    if info.max_output.is_none() {
        let mut limits = OUTPUT_LIMITS.iter();
        let family = limits.find(|(prefix, _)| id.starts_with(prefix));
        info.max_output = family.map(|(_, limit)| *limit);
    }
    info
}

/// Turns a display name into the form of an id: `Claude Sonnet 4.5 (copilot)` becomes
/// `claude-sonnet-4-5`.
fn normalize_name(name: &str) -> String {
    let without_remark = name.split(['(', '[']).next().unwrap_or(name);
    let id = without_remark.trim().to_lowercase().replace(' ', "-");
    if id.contains("claude") {
        id.replace('.', "-")
    } else {
        id
    }
}

/// Returns the family in a Claude model's id, such as `sonnet`.
fn claude_family(id: &str) -> Option<&str> {
    id.strip_prefix("claude-")?.split('-').next()
}

impl ModelId {
    pub fn new(provider: &str, id: &str) -> Self {
        Self {
            provider: provider.to_owned(),
            id: id.to_owned(),
        }
    }

    /// Parses `provider/id`. A provider alone gets an empty id.
    pub fn parse(text: &str) -> Self {
        let (provider, id) = text.trim().split_once('/').unwrap_or((text.trim(), ""));
        Self::new(provider, id)
    }

    pub fn is_scripted(&self) -> bool {
        self.provider == "script"
    }

    /// Returns whether using the model runs a program or plays a script on this machine.
    pub fn runs_locally(&self) -> bool {
        self.is_scripted() || self.provider == "local"
    }
}

impl Provider {
    /// Returns whether the provider has a key, or needs none.
    pub fn is_usable(&self) -> bool {
        self.key.is_some() || !self.needs_key
    }
}

impl fmt::Display for ModelId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.id.as_str() {
            "" => f.write_str(&self.provider),
            id => write!(f, "{}/{id}", self.provider),
        }
    }
}

impl fmt::Display for ModelSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name)
            | Self::Preference {
                provider: name,
                model: None,
            } => f.write_str(name),
            Self::Role(role) => write!(f, "role {role}"),
            Self::Preference {
                provider,
                model: Some(model),
            } => write!(f, "{provider}/{model}"),
        }
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn aliases_display_names_and_globs_mean_a_model() {
        let cases = [
            ("sonnet", "anthropic/claude-sonnet-5-5"),
            ("Claude Sonnet 4.5 (copilot)", "anthropic/claude-sonnet-4-5"),
            ("claude-haiku-*", "anthropic/claude-haiku-5-5"),
            ("opus[1m]", "anthropic/claude-opus-5-5"),
            ("GPT-5.6 Luna", "openai/gpt-5.6-luna"),
        ];
        for (name, id) in cases {
            assert_eq!(identify(name), Some(ModelId::parse(id)), "{name}");
        }
        assert_eq!(identify("teleporter"), None);
    }
}
