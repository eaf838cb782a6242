//! HTTP clients and helpers for providers, web tools and MCP servers.
//!
//! No client follows redirects, which could take a request or an API key to a host that the
//! permission rules never saw.

use std::error::Error;
use std::sync::OnceLock;
use std::time::Duration;

use reqwest::redirect::Policy;
use reqwest::{Client, ClientBuilder, Response, Url};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// The body of a response, up to a size limit.
pub struct Body {
    pub bytes: Vec<u8>,
    /// Whether the body went on past the limit.
    pub is_truncated: bool,
}

/// The kinds of URL that need differently configured clients.
enum Route {
    Https,
    /// Plain HTTP to this machine, which bypasses any proxy.
    Loopback,
    PlainHttp,
}

impl Route {
    fn of(url: &str) -> Self {
        if url.starts_with("https:") {
            return Self::Https;
        }
        let url = Url::parse(url).ok();
        match url.as_ref().and_then(Url::host_str) {
            Some("localhost" | "127.0.0.1" | "[::1]") => Self::Loopback,
            _ => Self::PlainHttp,
        }
    }
}

/// Returns a shared client that can reach `url`.
pub fn client(url: &str) -> Result<Client, String> {
    static HTTPS: OnceLock<Result<Client, String>> = OnceLock::new();
    static LOOPBACK: OnceLock<Result<Client, String>> = OnceLock::new();
    static PLAIN_HTTP: OnceLock<Result<Client, String>> = OnceLock::new();

    let shared = match Route::of(url) {
        Route::Https => &HTTPS,
        Route::Loopback => &LOOPBACK,
        Route::PlainHttp => &PLAIN_HTTP,
    };
    let build = || builder(url).build().map_err(|error| describe(&error));
    shared.get_or_init(build).clone()
}

/// Starts to configure a client for `url`, for a caller that cannot use the shared one.
pub fn builder(url: &str) -> ClientBuilder {
    #[expect(
        deprecated,
        reason = "it lacks post-quantum key exchange, but builds much faster than aws-lc"
    )]
    let crypto_provider = rustls::crypto::ring::default_provider();
    // This fails only if a provider is already installed.
    _ = crypto_provider.install_default();

    let builder = Client::builder()
        .redirect(Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .user_agent(concat!("greenroom/", env!("CARGO_PKG_VERSION")));
    // Loading the system's certificates takes longer than a whole short run, so only HTTPS does.
    match Route::of(url) {
        Route::Https => builder,
        Route::Loopback => builder.tls_certs_only([]).no_proxy(),
        Route::PlainHttp => builder.tls_certs_only([]),
    }
}

/// Returns the message of an error's root cause, which is the one that says what happened.
pub fn describe(error: &(dyn Error + 'static)) -> String {
    let mut cause = error;
    while let Some(source) = cause.source() {
        cause = source;
    }
    cause.to_string()
}

/// Returns the value of a response header, if it is present and is text.
pub fn header<'r>(response: &'r Response, name: &str) -> Option<&'r str> {
    response.headers().get(name)?.to_str().ok()
}

/// Reads at most `limit` bytes of a response's body.
pub async fn read_body(mut response: Response, limit: usize) -> Result<Body, String> {
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|error| describe(&error))? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() > limit {
            break;
        }
    }
    let is_truncated = bytes.len() > limit;
    bytes.truncate(limit);
    Ok(Body {
        bytes,
        is_truncated,
    })
}
