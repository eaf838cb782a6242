//! The HTTP client under rmcp's transport. It ties a refusal to the request that was refused.

use std::collections::HashMap;
use std::sync::Arc;

use reqwest::header::{HeaderName, HeaderValue};
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage};
use rmcp::transport::common::client_side_sse::BoxedSseResponse;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse,
};

type Headers = HashMap<HeaderName, HeaderValue>;
type Outcome<T> = Result<T, StreamableHttpError<reqwest::Error>>;

#[derive(Clone)]
pub struct Posting(pub reqwest::Client);

impl StreamableHttpClient for Posting {
    type Error = reqwest::Error;

    /// rmcp drops an error without an id, and its call would wait until its time is up.
    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        key: Option<String>,
        headers: Headers,
    ) -> Outcome<StreamableHttpPostResponse> {
        let request = if let JsonRpcMessage::Request(request) = &message {
            Some(request.id.clone())
        } else {
            None
        };
        let has_session = session.is_some();
        let mut response = self
            .0
            .post_message(uri, message, session, key, headers)
            .await?;
        if let StreamableHttpPostResponse::Json(JsonRpcMessage::Error(refusal), _) = &mut response
            && refusal.id.is_none()
        {
            // Many servers say this with 400 after a restart, where the protocol has 404. The request was not read,
            // so rmcp may make it again in a new session.
            if has_session && refusal.error.message.to_lowercase().contains("session") {
                return Err(StreamableHttpError::SessionExpired);
            }
            refusal.id = request;
        }
        Ok(response)
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        key: Option<String>,
        headers: Headers,
    ) -> Outcome<()> {
        self.0.delete_session(uri, session, key, headers).await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        key: Option<String>,
        headers: Headers,
    ) -> Outcome<BoxedSseResponse> {
        self.0
            .get_stream(uri, session, last_event, key, headers)
            .await
    }
}
