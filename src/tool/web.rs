//! Fetching pages and searching the web.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::Duration;

use reqwest::Url;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Context, ToolResult, Work};
use crate::definition::Action;
use crate::provider::http;
use crate::settings::WebSearch;
use crate::timer;

const DEADLINE: Duration = Duration::from_secs(30);
const LARGEST_PAGE: usize = 5 << 20;
const REDIRECTS: usize = 8;

#[derive(Deserialize, JsonSchema)]
pub struct Fetch {
    url: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct Search {
    query: String,
}

pub fn fetch(arguments: Fetch, context: Context) -> Result<Work, ToolResult> {
    let first: Url = arguments.url.parse().map_err(|error| {
        ToolResult::error(format!("`{}` is no address: {error}", arguments.url))
    })?;
    Ok(with_deadline(async move {
        let mut url = first.clone();
        for _ in 0..=REDIRECTS {
            let reach = (context.reach)(&url);
            // An answer for one address holds for its own site, and for no other.
            if url != first
                && (reach.action == Action::Deny
                    || (reach.action == Action::Ask && url.host() != first.host()))
            {
                return Err(ToolResult::error(format!("it redirects to {url}"))
                    .with_recovery_hint("fetch that address, if you may"));
            }
            let response = get(&url, reach.is_named)
                .await
                .map_err(|cause| ToolResult::error(format!("cannot fetch {url}: {cause}")))?;
            let header = |name: &str| {
                response
                    .headers()
                    .get(name)
                    .and_then(|value| value.to_str().ok())
                    .unwrap_or_default()
                    .to_owned()
            };
            match url.join(&header("location")) {
                Ok(next) if response.status().is_redirection() => url = next,
                _ => return page(header("content-type"), response).await,
            }
        }
        Err(ToolResult::error(format!(
            "more than {REDIRECTS} redirects"
        )))
    }))
}

pub fn search(arguments: Search, engine: WebSearch) -> Work {
    with_deadline(async move {
        let (address, key) = match &engine {
            WebSearch::Searxng(address) => (
                format!("{}/search?format=json", address.trim_end_matches('/')),
                None,
            ),
            WebSearch::Brave(key) => (
                "https://api.search.brave.com/res/v1/web/search".to_owned(),
                Some(&key.0),
            ),
        };
        let url = Url::parse_with_params(&address, [("q", &arguments.query)])
            .map_err(ToolResult::error)?;
        let request = http::client(&address)
            .map_err(ToolResult::error)?
            .get(url)
            .header("accept", "application/json");
        let response = key
            .into_iter()
            .fold(request, |request, key| {
                request.header("x-subscription-token", key)
            })
            .send()
            .await;
        let response = response
            .and_then(reqwest::Response::error_for_status)
            .map_err(|error| {
                ToolResult::error(format!("the search failed: {}", http::describe(&error)))
            })?;
        let answer: Value = serde_json::from_slice(
            &http::read(response, LARGEST_PAGE)
                .await
                .map_err(ToolResult::error)?
                .0,
        )
        .map_err(ToolResult::error)?;
        let results = answer["results"]
            .as_array()
            .or(answer["web"]["results"].as_array())
            .into_iter()
            .flatten()
            .take(10);
        let line = |result: &Value| {
            ["title", "url", "content", "description"]
                .iter()
                .filter_map(|key| result[key].as_str())
                .collect::<Vec<_>>()
                .join("\n")
        };
        let lines: Vec<_> = results.map(line).collect();
        Ok(ToolResult::new(lines.join("\n\n"))
            .with_summary(crate::text::count(lines.len(), "result")))
    })
}

fn with_deadline(
    work: impl Future<Output = Result<ToolResult, ToolResult>> + Send + 'static,
) -> Work {
    Work::run(async {
        timer::timeout(DEADLINE, work)
            .await
            .map_err(|_| ToolResult::error(format!("timed out after {} s", DEADLINE.as_secs())))?
    })
}

/// Connects only to the addresses that were looked at, so that a second lookup cannot give another.
async fn get(url: &Url, may_be_private: bool) -> Result<reqwest::Response, String> {
    let host = url
        .host_str()
        .filter(|_| ["http", "https"].contains(&url.scheme()))
        .ok_or("only http and https are fetched")?;
    let lookup = tokio::net::lookup_host((
        host.trim_matches(['[', ']']),
        url.port_or_known_default().unwrap_or(443),
    ))
    .await;
    let addresses: Vec<SocketAddr> = lookup.map_err(|error| error.to_string())?.collect();
    if let Some(private) = addresses
        .iter()
        .find(|address| !may_be_private && !is_public(address.ip()))
    {
        return Err(format!(
            "{} is not a public address, and no rule names this host",
            private.ip()
        ));
    }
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

async fn page(kind: String, response: reqwest::Response) -> Result<ToolResult, ToolResult> {
    let status = response.status();
    let (body, is_cut) = http::read(response, LARGEST_PAGE)
        .await
        .map_err(ToolResult::error)?;
    let charset = kind.split_once("charset=").and_then(|(_, label)| {
        encoding_rs::Encoding::for_label(label.trim_matches('"').as_bytes())
    });
    let text = charset
        .unwrap_or(encoding_rs::UTF_8)
        .decode(&body)
        .0
        .into_owned();
    let text = match () {
        () if text.contains('\0') => format!("This is {kind}, not text."),
        () if kind.contains("html") => {
            // The converter recurses once for each level of nesting.
            let convert = move || {
                htmd::HtmlToMarkdown::builder()
                    .skip_tags(vec!["script", "style", "noscript", "svg", "head"])
                    .build()
                    .convert(&text)
            };
            let (done, converted) = tokio::sync::oneshot::channel();
            std::thread::Builder::new()
                .stack_size(1 << 30)
                .spawn(move || done.send(convert()))
                .map_err(ToolResult::error)?;
            converted
                .await
                .map_err(ToolResult::error)?
                .map_err(ToolResult::error)?
        }
        () => text,
    };
    let summary = format!(
        "HTTP {}{}",
        status.as_u16(),
        if is_cut { ", cut at 5 MiB" } else { "" }
    );
    Ok(ToolResult {
        is_error: !status.is_success(),
        ..ToolResult::new(text).with_summary(summary)
    })
}

fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(v4) => {
            let is_special = matches!(
                v4.octets(),
                [0, ..]
                    | [100, 64..=127, ..]
                    | [192, 0, 0, _]
                    | [198, 18 | 19, ..]
                    | [224..=255, ..]
            );
            !(is_special || v4.is_private() || v4.is_loopback() || v4.is_link_local())
        }
        IpAddr::V6(v6) => match v6.segments() {
            // These two carry an IPv4 address.
            [0x64, 0xff9b, .., high, low] | [0x2002, high, low, ..] => {
                is_public(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into())
            }
            [first, ..] => (0x2000..0x4000).contains(&first),
        },
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_addresses_of_the_open_internet_are_public() {
        let private = [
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
        ];
        for (addresses, expected) in [
            (&private[..], false),
            (&["93.184.216.34", "172.32.0.1", "2606:2800:220:1::1"], true),
        ] {
            for address in addresses {
                assert_eq!(
                    super::is_public(address.parse().unwrap()),
                    expected,
                    "{address}"
                );
            }
        }
    }
}
