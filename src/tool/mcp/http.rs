//! The streamable HTTP transport, for an MCP server that is reached by URL.
//!
//! rmcp implements the transport. [`HttpClient`] sits under it, to cope with servers that send an
//! error without the id of the request that caused it. rmcp drops such an error, and the call would
//! wait until it timed out.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use reqwest::header::{HeaderName, HeaderValue};
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::common::client_side_sse::BoxedSseResponse;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpClientTransportConfig, StreamableHttpError,
    StreamableHttpPostResponse,
};

use crate::provider::http;

type Headers = HashMap<HeaderName, HeaderValue>;
type HttpResult<T> = Result<T, StreamableHttpError<reqwest::Error>>;

/// Creates a transport that sends `headers` with every request to `url`.
pub fn transport(
    url: &str,
    headers: &BTreeMap<String, String>,
) -> Result<StreamableHttpClientTransport<HttpClient>, String> {
    let headers =
        parse_headers(headers).ok_or("a header has characters that HTTP does not allow")?;
    let config = StreamableHttpClientTransportConfig::with_uri(url).custom_headers(headers);
    let client = HttpClient(http::client(url)?);
    Ok(StreamableHttpClientTransport::with_client(client, config))
}

fn parse_headers(headers: &BTreeMap<String, String>) -> Option<Headers> {
    let mut parsed = Headers::new();
    for (name, value) in headers {
        parsed.insert(name.try_into().ok()?, value.try_into().ok()?);
    }
    Some(parsed)
}

/// An HTTP client that gives each error response the id of its request.
#[derive(Clone)]
pub struct HttpClient(reqwest::Client);

impl StreamableHttpClient for HttpClient {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session_id: Option<Arc<str>>,
        auth_token: Option<String>,
        headers: Headers,
    ) -> HttpResult<StreamableHttpPostResponse> {
        let request_id = match &message {
            JsonRpcMessage::Request(request) => Some(request.id.clone()),
            _ => None,
        };
        let has_session = session_id.is_some();
        let mut response = self
            .0
            .post_message(uri, message, session_id, auth_token, headers)
            .await?;
        if let StreamableHttpPostResponse::Json(JsonRpcMessage::Error(reply), _) = &mut response
            && reply.id.is_none()
        {
            // After a restart, many servers report an unknown session with 400 where the protocol
            // says 404. They have not read the request, so rmcp may repeat it in a new session.
            if has_session && reply.error.message.to_lowercase().contains("session") {
                return Err(StreamableHttpError::SessionExpired);
            }
            reply.id = request_id;
        }
        Ok(response)
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session_id: Arc<str>,
        auth_token: Option<String>,
        headers: Headers,
    ) -> HttpResult<()> {
        self.0
            .delete_session(uri, session_id, auth_token, headers)
            .await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session_id: Option<Arc<str>>,
        last_event_id: Option<String>,
        auth_token: Option<String>,
        headers: Headers,
    ) -> HttpResult<BoxedSseResponse> {
        self.0
            .get_stream(uri, session_id, last_event_id, auth_token, headers)
            .await
    }
}
