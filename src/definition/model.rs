//! Models and providers by name, and a dated table of what is known about them.

use std::fmt;

use super::origin::named;
use crate::text::wildcard;

/// When the table was last compared with the vendors' documentation.
pub const TABLE_DATE: &str = "2026-12";
/// `provider/id`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ModelId {
    pub provider: String,
    pub id: String,
}

/// One way in which a definition asks for a model.
#[derive(Debug, Clone, PartialEq)]
pub enum Wish {
    /// An id, an alias, a display name or a glob.
    Name(String),
    Role(String),
    /// With no model, the provider's usual one.
    Preference {
        provider: String,
        model: Option<String>,
    },
}

named! {
    Protocol { Messages = "messages", Responses = "responses", Chat = "chat" }
}

/// A service, as data.
#[derive(Debug, Clone, PartialEq)]
pub struct Provider {
    pub name: String,
    pub protocol: Protocol,
    pub base_url: String,
    pub key_variable: Option<String>,
    pub key: Option<Secret>,
    pub needs_key: bool,
    /// A person gave its address or named it in settings.
    pub configured: bool,
    pub quirks: Quirks,
}

/// How a Chat Completions server differs from OpenAI's.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Quirks {
    /// It reads `max_tokens`, not `max_completion_tokens`.
    pub old_max_tokens: bool,
    /// It refuses `stream_options`.
    pub no_stream_options: bool,
}

/// An API key. It has no `Display`, and its `Debug` says nothing.
#[derive(Clone, PartialEq)]
pub struct Secret(pub String);

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Facts {
    pub window: Option<u64>,
    pub max_output: Option<u64>,
    pub price: Option<Price>,
    /// It refuses `temperature` and a thinking budget, and decides itself how long to think.
    pub adaptive: bool,
}

/// Dollars for a million tokens.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Price {
    pub input: f64,
    pub output: f64,
}

const fn claude(window: u64, max_output: u64, price: Option<(f64, f64)>, adaptive: bool) -> Facts {
    let price = match price {
        Some((input, output)) => Some(Price { input, output }),
        None => None,
    };
    Facts {
        window: Some(window),
        max_output: Some(max_output),
        price,
        adaptive,
    }
}

const GPT: Facts = Facts {
    window: None,
    max_output: None,
    price: None,
    adaptive: true,
};

/// Within a family, the newest comes first.
pub const TABLE: &[(&str, &str, Facts)] = &[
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

/// The model that serves a role at a provider unless settings name another.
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

/// The hosted model that an id, alias, display name or glob means.
pub fn identify(name: &str) -> Option<ModelId> {
    let plain = name
        .split(['(', '['])
        .next()
        .unwrap_or(name)
        .trim()
        .to_lowercase()
        .replace(' ', "-");
    let plain = if plain.contains("claude") {
        plain.replace('.', "-")
    } else {
        plain
    };
    let is_alias = |id: &str| {
        id.strip_prefix("claude-")
            .and_then(|rest| rest.split('-').next())
            == Some(plain.trim_start_matches("claude-"))
    };
    if let Some((provider, id, _)) = TABLE
        .iter()
        .find(|(_, id, _)| wildcard(&plain, id) || is_alias(id))
    {
        return Some(ModelId::new(provider, id));
    }
    let families = [
        ("claude-", "anthropic"),
        ("gpt-", "openai"),
        ("o3", "openai"),
        ("o4", "openai"),
        ("gemini-", "gemini"),
    ];
    let (_, provider) = families
        .iter()
        .find(|(start, _)| plain.starts_with(start) && !plain.contains('*'))?;
    Some(ModelId::new(provider, &plain))
}

/// What the table says of a model, whoever serves it. A date after the id does not count.
pub fn facts(id: &str) -> Facts {
    let undated = id
        .rsplit_once('-')
        .filter(|(_, date)| date.len() == 8)
        .map_or(id, |(start, _)| start);
    let known = TABLE
        .iter()
        .find(|(_, known, _)| *known == undated)
        .map(|(.., facts)| *facts);
    known.unwrap_or_default()
}

impl ModelId {
    pub fn new(provider: &str, id: &str) -> Self {
        Self {
            provider: provider.to_owned(),
            id: id.to_owned(),
        }
    }

    /// A bare provider gets an empty id.
    pub fn parse(text: &str) -> Self {
        let (provider, id) = text.trim().split_once('/').unwrap_or((text.trim(), ""));
        Self::new(provider, id)
    }

    pub fn is_scripted(&self) -> bool {
        self.provider == "script"
    }

    /// Whether using it runs a program or plays a file on this machine.
    pub fn is_on_this_machine(&self) -> bool {
        self.is_scripted() || self.provider == "local"
    }
}

impl Provider {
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

impl fmt::Display for Wish {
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
