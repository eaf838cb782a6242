//! The `web_search` tool, which queries the search engine in the user's settings: SearXNG or Brave.

use reqwest::{RequestBuilder, Response, Url};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::Work;
use super::web_fetch::{MAX_BODY_BYTES, with_timeout};
use crate::protocol::ToolResult;
use crate::provider::http;
use crate::settings::WebSearch;
use crate::text::pluralize;

const BRAVE_ENDPOINT: &str = "https://api.search.brave.com/res/v1/web/search";
const MAX_RESULTS: usize = 10;

#[derive(Deserialize, JsonSchema)]
pub struct SearchArguments {
    query: String,
}

pub fn search(arguments: SearchArguments, engine: WebSearch) -> Work {
    with_timeout(async move {
        let results = query_engine(&engine, &arguments.query)
            .await
            .map_err(ToolResult::error)?;
        let summary = pluralize(results.len(), "result");
        Ok(ToolResult::new(results.join("\n\n")).with_summary(summary))
    })
}

/// Returns the text of each of the top results.
async fn query_engine(engine: &WebSearch, query: &str) -> Result<Vec<String>, String> {
    let response = build_request(engine, query)?
        .send()
        .await
        .and_then(Response::error_for_status)
        .map_err(|error| format!("the search failed: {}", http::describe(&error)))?;
    let body = http::read_body(response, MAX_BODY_BYTES).await?;
    let json: Value = serde_json::from_slice(&body.bytes).map_err(|error| error.to_string())?;

    // SearXNG has the results at the top, and Brave has them under `web`.
    let results = json["results"]
        .as_array()
        .or(json["web"]["results"].as_array());
    let top_results = results.into_iter().flatten().take(MAX_RESULTS);
    Ok(top_results.map(format_result).collect())
}

fn build_request(engine: &WebSearch, query: &str) -> Result<RequestBuilder, String> {
    let endpoint = match engine {
        WebSearch::Searxng(base) => format!("{}/search?format=json", base.trim_end_matches('/')),
        WebSearch::Brave(_) => BRAVE_ENDPOINT.to_owned(),
    };
    let url =
        Url::parse_with_params(&endpoint, [("q", query)]).map_err(|error| error.to_string())?;
    let mut request = http::client(&endpoint)?
        .get(url)
        .header("accept", "application/json");
    if let WebSearch::Brave(key) = engine {
        request = request.header("x-subscription-token", &key.0);
    }
    Ok(request)
}

/// Formats a result as its title, URL and excerpt, one to a line.
fn format_result(result: &Value) -> String {
    // The excerpt is `content` from SearXNG, and `description` from Brave.
    let lines: Vec<&str> = ["title", "url", "content", "description"]
        .iter()
        .filter_map(|key| result[key].as_str())
        .collect();
    lines.join("\n")
}
