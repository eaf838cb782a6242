//! Builds the URLs and the authentication headers of a provider's API.

use reqwest::RequestBuilder;

use crate::definition::model::{Protocol, Provider};

/// Returns the URL of `path` under `base_url`. By Anthropic's convention a base URL has no `/v1`,
/// so that is added where it is missing.
pub fn url(protocol: Protocol, base_url: &str, path: &str) -> String {
    if protocol == Protocol::Messages && !base_url.ends_with("/v1") {
        format!("{base_url}/v1/{path}")
    } else {
        format!("{base_url}/{path}")
    }
}

/// Adds the provider's API key, if it has one, and the headers that its protocol requires.
pub fn authorize(mut request: RequestBuilder, provider: &Provider) -> RequestBuilder {
    if provider.protocol == Protocol::Messages {
        request = request.header("anthropic-version", "2023-06-01");
    }
    let Some(key) = &provider.key else {
        return request;
    };
    match provider.protocol {
        Protocol::Messages => request.header("x-api-key", &key.0),
        Protocol::Responses | Protocol::Chat => request.bearer_auth(&key.0),
    }
}
