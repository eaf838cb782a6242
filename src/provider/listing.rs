//! The models that a provider offers, or the step that sets it up.

use std::time::Duration;

use serde_json::Value;

use super::{http, stream};
use crate::definition::model::{Protocol, Provider, TABLE};

pub struct Offer {
    pub provider: String,
    pub models: Vec<String>,
    /// What to do before it can be used, or why it could not be asked.
    pub advice: Option<String>,
}

/// Asks all providers that are set up, side by side.
pub async fn offered_models(providers: &[Provider]) -> Vec<Offer> {
    futures_util::future::join_all(providers.iter().map(offer)).await
}

async fn offer(provider: &Provider) -> Offer {
    let known = || {
        TABLE
            .iter()
            .filter(|(name, ..)| *name == provider.name)
            .map(|(_, id, _)| (*id).to_owned())
            .collect()
    };
    let variable = provider.key_variable.as_deref().unwrap_or_default();
    let (models, advice) = match provider.name.as_str() {
        "local" => (
            Vec::new(),
            Some(
                "install llama.cpp, then use local, local/FILE.gguf or local/OWNER/REPOSITORY"
                    .to_owned(),
            ),
        ),
        "script" => (
            Vec::new(),
            Some("script/FILE plays the turns of a scenario; it is no real model".to_owned()),
        ),
        "openai-chat" if !provider.configured => (
            Vec::new(),
            Some("set OPENAI_BASE_URL to any compatible server".to_owned()),
        ),
        _ if !provider.is_usable() => (Vec::new(), Some(format!("set {variable}"))),
        name => match ask(provider).await {
            Ok(models) if models.is_empty() => (models, Some("it lists no models".to_owned())),
            Ok(models) => (models, None),
            Err(cause) if name == "ollama" => (
                Vec::new(),
                Some(format!("start Ollama at {}: {cause}", provider.base_url)),
            ),
            Err(cause) => (known(), Some(format!("its list could not be had: {cause}"))),
        },
    };
    Offer {
        provider: provider.name.clone(),
        models,
        advice,
    }
}

async fn ask(provider: &Provider) -> Result<Vec<String>, String> {
    let url = stream::address(
        provider,
        &provider.base_url,
        if provider.protocol == Protocol::Messages {
            "models?limit=1000"
        } else {
            "models"
        },
    );
    let response = stream::authorise(http::client(&url)?.get(&url), provider)
        .timeout(Duration::from_secs(4))
        .send()
        .await;
    let response = response.map_err(|error| http::describe(&error))?;
    if !response.status().is_success() {
        return Err(format!("HTTP {}", response.status()));
    }
    let list: Value = serde_json::from_slice(&http::read(response, 16 << 20).await?.0)
        .map_err(|error| error.to_string())?;
    Ok(list["data"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|model| model["id"].as_str())
        .map(|id| id.trim_start_matches("models/").to_owned())
        .collect())
}
