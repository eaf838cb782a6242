//! HTTP clients. None follows redirects, which could take a key, or a request, somewhere that was not judged.

use std::error::Error;
use std::sync::OnceLock;
use std::time::Duration;

use reqwest::{Client, ClientBuilder, Response};

/// A shared client that can reach `url`.
pub fn client(url: &str) -> Result<Client, String> {
    static CLIENTS: [OnceLock<Result<Client, String>>; 3] = [const { OnceLock::new() }; 3];
    let kind = if url.starts_with("https:") {
        0
    } else if is_loopback(url) {
        1
    } else {
        2
    };
    CLIENTS[kind]
        .get_or_init(|| builder(url).build().map_err(|error| describe(&error)))
        .clone()
}

pub fn builder(url: &str) -> ClientBuilder {
    #[expect(
        deprecated,
        reason = "it lacks post-quantum key exchange, but builds much sooner than aws-lc"
    )]
    let cryptography = rustls::crypto::ring::default_provider();
    _ = cryptography.install_default();
    let builder = Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(Duration::from_secs(15));
    let builder = builder.user_agent(concat!("greenroom/", env!("CARGO_PKG_VERSION")));
    match url {
        secure if secure.starts_with("https:") => builder,
        // Reading the system's certificates takes longer than a whole short run.
        local if is_loopback(local) => builder.tls_certs_only([]).no_proxy(),
        _ => builder.tls_certs_only([]),
    }
}

/// The innermost cause, which is the one that says what happened.
pub fn describe(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| (*error).source())
        .last()
        .unwrap_or(error)
        .to_string()
}

/// A body up to `limit` bytes, and whether there was more.
pub async fn read(mut response: Response, limit: usize) -> Result<(Vec<u8>, bool), String> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|error| describe(&error))? {
        body.extend_from_slice(&chunk);
        if body.len() > limit {
            body.truncate(limit);
            return Ok((body, true));
        }
    }
    Ok((body, false))
}

fn is_loopback(url: &str) -> bool {
    reqwest::Url::parse(url)
        .is_ok_and(|url| matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")))
}
