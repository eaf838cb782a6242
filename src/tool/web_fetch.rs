//! The `web_fetch` tool, which downloads a page and converts HTML to Markdown.
//!
//! The session has permitted only the first URL. Redirects are therefore followed here one at a
//! time, and each is checked against the permission rules. A host with a private address, such as
//! one on the local network, is fetched only if a rule names it.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::thread;
use std::time::Duration;

use encoding_rs::{Encoding, UTF_8};
use htmd::HtmlToMarkdown;
use reqwest::{Response, Url};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::net::lookup_host;
use tokio::sync::oneshot;
use tracing::debug;

use super::{Context, UrlAccess, Work};
use crate::definition::Action;
use crate::protocol::ToolResult;
use crate::provider::http;
use crate::timer;

pub const MAX_BODY_BYTES: usize = 5 << 20;
const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_REDIRECTS: usize = 8;
/// The HTML converter recurses once for each level of nesting, so it needs a very large stack.
const CONVERTER_STACK_BYTES: usize = 1 << 30;

#[derive(Deserialize, JsonSchema)]
pub struct FetchArguments {
    url: String,
}

pub fn fetch(arguments: FetchArguments, context: Context) -> Result<Work, ToolResult> {
    let url = Url::parse(&arguments.url).map_err(|error| {
        ToolResult::error(format!("`{}` is not a valid URL: {error}", arguments.url))
    })?;
    Ok(with_timeout(async move {
        let response = follow_redirects(&url, &context).await?;
        read_page(response).await
    }))
}

/// Limits the work of a web tool to [`TIMEOUT`].
pub fn with_timeout(
    work: impl Future<Output = Result<ToolResult, ToolResult>> + Send + 'static,
) -> Work {
    Work::run(async {
        timer::timeout(TIMEOUT, work)
            .await
            .map_err(|_| ToolResult::error(format!("timed out after {} s", TIMEOUT.as_secs())))?
    })
}

/// Requests `original`, and returns the first response that is not a redirect.
async fn follow_redirects(original: &Url, context: &Context) -> Result<Response, ToolResult> {
    let mut url = original.clone();
    for _ in 0..=MAX_REDIRECTS {
        let access = (context.url_access)(&url);
        let is_permitted = match access.action {
            Action::Allow => true,
            // The user's approval of the original URL covers its host, and no other.
            Action::Ask => url.host() == original.host(),
            Action::Deny => url == *original,
        };
        if !is_permitted {
            return Err(ToolResult::error(format!("it redirects to {url}"))
                .with_recovery_hint("fetch that URL, if it is permitted"));
        }
        let response = get(&url, access)
            .await
            .map_err(|cause| ToolResult::error(format!("cannot fetch {url}: {cause}")))?;
        debug!(host = url.host_str(), status = %response.status(), "fetched a page");
        let location = http::header(&response, "location").unwrap_or_default();
        match url.join(location) {
            Ok(target) if response.status().is_redirection() => url = target,
            _ => return Ok(response),
        }
    }
    Err(ToolResult::error(format!(
        "more than {MAX_REDIRECTS} redirects"
    )))
}

/// Makes one request, after checking the addresses of the URL's host.
async fn get(url: &Url, access: UrlAccess) -> Result<Response, String> {
    let ("http" | "https", Some(host)) = (url.scheme(), url.host_str()) else {
        return Err("only http and https URLs can be fetched".to_owned());
    };
    let port = url.port_or_known_default().unwrap_or(443);
    let addresses: Vec<SocketAddr> = lookup_host((host.trim_matches(['[', ']']), port))
        .await
        .map_err(|error| error.to_string())?
        .collect();
    if !access.is_host_named
        && let Some(private) = addresses.iter().find(|address| !is_public(address.ip()))
    {
        let ip = private.ip();
        return Err(format!(
            "{ip} is not a public address, and no rule names this host"
        ));
    }

    // The client is pinned to the checked addresses, since a second lookup could return others.
    let client = http::builder(url.as_str())
        .resolve_to_addrs(host, &addresses)
        .build()
        .map_err(|error| http::describe(&error))?;
    client
        .get(url.clone())
        .header("accept", "text/markdown, text/html;q=0.9, */*;q=0.5")
        .send()
        .await
        .map_err(|error| http::describe(&error))
}

async fn read_page(response: Response) -> Result<ToolResult, ToolResult> {
    let status = response.status();
    let content_type = http::header(&response, "content-type")
        .unwrap_or_default()
        .to_owned();
    let body = http::read_body(response, MAX_BODY_BYTES)
        .await
        .map_err(ToolResult::error)?;

    let mut text = decode(&body.bytes, &content_type);
    if text.contains('\0') {
        text = format!("This is {content_type}, not text.");
    } else if content_type.contains("html") {
        text = html_to_markdown(text).await?;
    }
    let mut summary = format!("HTTP {}", status.as_u16());
    if body.is_truncated {
        summary.push_str(", cut at 5 MiB");
    }
    let mut result = ToolResult::new(text).with_summary(summary);
    result.is_error = !status.is_success();
    Ok(result)
}

/// Decodes a body in the charset that its content type names, or else as UTF-8.
fn decode(body: &[u8], content_type: &str) -> String {
    let (_, charset) = content_type.split_once("charset=").unwrap_or_default();
    let encoding = Encoding::for_label(charset.trim_matches('"').as_bytes()).unwrap_or(UTF_8);
    let (text, ..) = encoding.decode(body);
    text.into_owned()
}

async fn html_to_markdown(html: String) -> Result<String, ToolResult> {
    let (sender, receiver) = oneshot::channel();
    let convert = move || {
        let converter = HtmlToMarkdown::builder()
            .skip_tags(vec!["script", "style", "noscript", "svg", "head"])
            .build();
        _ = sender.send(converter.convert(&html));
    };
    thread::Builder::new()
        .stack_size(CONVERTER_STACK_BYTES)
        .spawn(convert)
        .map_err(ToolResult::error)?;
    let converted = receiver.await.map_err(ToolResult::error)?;
    converted.map_err(ToolResult::error)
}

/// Returns whether an address belongs to the public internet.
fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => match address.segments() {
            // NAT64 and 6to4 addresses contain an IPv4 address.
            [0x64, 0xff9b, .., high, low] | [0x2002, high, low, ..] => {
                is_public_v4(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)))
            }
            // Global unicast is 2000::/3.
            [first, ..] => (0x2000..0x4000).contains(&first),
        },
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    match address.octets() {
        [0, ..] => false,             // "this network"
        [100, 64..=127, ..] => false, // carrier-grade NAT
        [192, 0, 0, _] => false,      // protocol assignments
        [198, 18 | 19, ..] => false,  // benchmarking
        [224..=255, ..] => false,     // multicast and reserved
        _ => !(address.is_private() || address.is_loopback() || address.is_link_local()),
    }
}

#[cfg(test)]
mod tests {
    use super::is_public;

    #[test]
    fn local_and_reserved_addresses_are_not_public() {
        for address in [
            "127.0.0.1",
            "10.1.2.3",
            "172.16.0.1",
            "192.168.1.1",
            "169.254.1.1",
            "100.64.0.1",
            "0.0.0.0",
            "::1",
            "::",
            "fe80::1",
            "fd00::1",
            "::ffff:10.0.0.1",
            "64:ff9b::a00:1",
            "2002:7f00:1::",
        ] {
            assert!(!is_public(address.parse().unwrap()), "{address}");
        }
    }

    #[test]
    fn internet_addresses_are_public() {
        for address in ["93.184.216.34", "172.32.0.1", "2606:2800:220:1::1"] {
            assert!(is_public(address.parse().unwrap()), "{address}");
        }
    }
}
