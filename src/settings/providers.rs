//! The providers that are built in, and those that settings add.

use super::Environment;
use crate::definition::model::{Protocol, Provider, Quirks, Secret};
use crate::dialect::{Node, Read};

/// In the order in which one is taken when no model is set.
pub fn builtin(env: &Environment) -> Vec<Provider> {
    let provider = |name: &str, protocol, key: &str, address: &str, usual: &str| Provider {
        name: name.to_owned(),
        protocol,
        base_url: env
            .get(address)
            .unwrap_or(usual)
            .trim_end_matches('/')
            .to_owned(),
        key_variable: (!key.is_empty()).then(|| key.to_owned()),
        key: env.get(key).map(|key| Secret(key.to_owned())),
        needs_key: !key.is_empty(),
        configured: env.get(address).is_some(),
        quirks: Quirks {
            old_max_tokens: true,
            no_stream_options: false,
        },
    };
    let openai = |name, protocol| {
        provider(
            name,
            protocol,
            "OPENAI_API_KEY",
            "OPENAI_BASE_URL",
            "https://api.openai.com/v1",
        )
    };
    let chat = openai("openai-chat", Protocol::Chat);
    let gemini_key = if env.get("GEMINI_API_KEY").is_none() && env.get("GOOGLE_API_KEY").is_some() {
        "GOOGLE_API_KEY"
    } else {
        "GEMINI_API_KEY"
    };
    let ollama = provider("ollama", Protocol::Chat, "", "OLLAMA_HOST", "127.0.0.1");
    vec![
        provider(
            "anthropic",
            Protocol::Messages,
            "ANTHROPIC_API_KEY",
            "ANTHROPIC_BASE_URL",
            "https://api.anthropic.com",
        ),
        openai("openai", Protocol::Responses),
        Provider {
            needs_key: !chat.configured,
            quirks: Quirks {
                old_max_tokens: chat.configured,
                ..chat.quirks
            },
            ..chat
        },
        provider(
            "openrouter",
            Protocol::Chat,
            "OPENROUTER_API_KEY",
            "OPENROUTER_BASE_URL",
            "https://openrouter.ai/api/v1",
        ),
        provider(
            "gemini",
            Protocol::Chat,
            gemini_key,
            "GEMINI_BASE_URL",
            "https://generativelanguage.googleapis.com/v1beta/openai",
        ),
        Provider {
            base_url: ollama_address(&ollama.base_url),
            ..ollama
        },
        provider("local", Protocol::Chat, "", "", ""),
        provider("script", Protocol::Chat, "", "", ""),
    ]
}

/// One entry of `providers`, over the provider of that name if there is one.
pub fn configure(entry: &Node, known: Option<&Provider>, env: &Environment) -> Read<Provider> {
    entry.only(&[
        "protocol",
        "base_url",
        "api_key_env",
        "max_tokens_field",
        "stream_options",
    ])?;
    let mut provider = match known {
        Some(known) => known.clone(),
        None => Provider {
            name: entry.key.to_owned(),
            protocol: Protocol::Chat,
            base_url: entry.need("base_url")?.text()?,
            key_variable: None,
            key: None,
            needs_key: false,
            configured: true,
            quirks: Quirks {
                old_max_tokens: true,
                no_stream_options: false,
            },
        },
    };
    provider.protocol = entry
        .maybe("protocol", Node::parse)?
        .unwrap_or(provider.protocol);
    if let Some(address) = entry.maybe("base_url", Node::text)? {
        (provider.base_url, provider.configured) = (address.trim_end_matches('/').to_owned(), true);
        provider.needs_key &= provider.name != "openai-chat";
    }
    if let Some(variable) = entry.maybe("api_key_env", Node::text)? {
        provider.key = env.get(&variable).map(|key| Secret(key.to_owned()));
        (provider.key_variable, provider.needs_key) = (Some(variable), true);
    }
    if let Some(field) = entry.maybe("max_tokens_field", Node::text)? {
        provider.quirks.old_max_tokens = field == "max_tokens";
    }
    provider.quirks.no_stream_options = entry.maybe("stream_options", Node::flag)? == Some(false);
    Ok(provider)
}

/// `OLLAMA_HOST` may lack its scheme and its port.
fn ollama_address(host: &str) -> String {
    match host.trim_end_matches("/v1") {
        whole if whole.contains("://") => format!("{whole}/v1"),
        with_port if with_port.contains(':') => format!("http://{with_port}/v1"),
        bare => format!("http://{bare}:11434/v1"),
    }
}
