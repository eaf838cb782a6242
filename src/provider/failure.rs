//! A failed attempt at a model request, and what can be done about it.
//!
//! A [`Failure`] is built from an HTTP error, an error event in the stream, or a network problem.
//! It answers the gateway's questions: whether and when to retry, whether the history is too long,
//! and what to tell the user.

use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::Response;
use serde_json::Value;

use super::http;
use crate::plan::ModelChoice;
use crate::text::one_line;

/// A request is not retried if the server asks for a longer delay than this.
const MAX_RETRY_DELAY: Duration = Duration::from_secs(60);
const ERROR_BODY_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_ERROR_BODY_BYTES: usize = 64 << 10;
const MAX_MESSAGE_CHARS: usize = 2_000;

/// The ways in which providers say that a prompt is too long. They share no error code for it.
const OVERFLOW_PHRASES: &[&str] = &[
    "prompt is too long",
    "context length",
    "context_length",
    "context window",
    "context size",
    "input token count",
    "too many tokens",
    "input is too long",
    "maximum prompt length",
    "reduce the length",
    "exceed context limit",
];

/// Pairs of phrases that together mean that signed or encrypted reasoning was rejected.
const SIGNATURE_PHRASES: &[(&str, &str)] = &[
    ("signature", "thinking"),
    ("signature", "thought"),
    ("encrypted content", "could not be"),
];

/// The kinds of error event that are worth a retry.
const RETRYABLE_EVENTS: &[&str] = &["overloaded", "rate_limit", "server_error", "api_error"];

/// The reason why one attempt failed.
#[derive(Debug, Clone, PartialEq)]
pub struct Failure {
    message: String,
    /// The HTTP status, if the failure came as an HTTP response.
    status: Option<u16>,
    is_retryable: bool,
    /// The delay that the server asked for.
    retry_after: Option<Duration>,
}

impl Failure {
    /// Creates a failure that another attempt would only repeat.
    pub fn permanent(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            status: None,
            is_retryable: false,
            retry_after: None,
        }
    }

    /// Creates a failure that another attempt may get past.
    pub fn retryable(message: impl Into<String>) -> Self {
        Self {
            is_retryable: true,
            ..Self::permanent(message)
        }
    }

    /// Reads the failure from a response that is an HTTP error, or is not an event stream.
    pub async fn from_response(response: Response) -> Self {
        let status = response.status().as_u16();
        let delay_in_headers = retry_delay_in_headers(&response);
        let should_retry = match http::header(&response, "x-should-retry") {
            Some(value) => value.trim() == "true",
            None => matches!(status, 408 | 409 | 429 | 500..),
        };

        let text = read_error_body(response).await;
        // An account without credit also gets 429, and waiting does not help it.
        let is_retryable = should_retry && !text.contains("insufficient_quota");
        let body = serde_json::from_str(&text).unwrap_or(Value::String(text));
        let message = match status {
            200 => format!("the response is not a stream: {}", error_message(&body)),
            _ => format!("HTTP {status}: {}", error_message(&body)),
        };
        Self {
            message,
            status: Some(status),
            is_retryable,
            retry_after: delay_in_headers.or_else(|| retry_delay_in_body(&body)),
        }
    }

    /// Reads the failure from an error event, which arrives in the stream after HTTP 200.
    pub fn from_event(data: &Value) -> Self {
        let text = data.to_string();
        let has_retryable_kind = RETRYABLE_EVENTS.iter().any(|kind| text.contains(kind));
        let has_retryable_code = matches!(data["error"]["code"].as_u64(), Some(429..));
        Self {
            is_retryable: has_retryable_kind || has_retryable_code,
            ..Self::permanent(error_message(data))
        }
    }

    pub fn message(&self) -> &str {
        &self.message
    }

    /// Returns whether the server objected to the contents of the request.
    pub fn is_invalid_request(&self) -> bool {
        matches!(self.status, Some(400 | 422))
    }

    /// Returns whether the request does not fit the model's context window.
    pub fn is_overflow(&self) -> bool {
        match self.status {
            Some(413) => true,
            // A rate limit can also speak of too many tokens.
            Some(429) => false,
            _ => {
                let message = self.message.to_lowercase();
                OVERFLOW_PHRASES
                    .iter()
                    .any(|phrase| message.contains(phrase))
            }
        }
    }

    /// Returns whether the server rejected reasoning that was signed or encrypted earlier, as
    /// happens after a change of account or address.
    pub fn is_signature_error(&self) -> bool {
        let message = self.message.to_lowercase();
        self.status == Some(400)
            && SIGNATURE_PHRASES
                .iter()
                .any(|(first, second)| message.contains(first) && message.contains(second))
    }

    /// Returns how long to wait after attempt number `attempt`, or `None` to give up.
    pub fn retry_delay(&self, attempt: u32) -> Option<Duration> {
        if !self.is_retryable || self.is_overflow() {
            return None;
        }
        let delay = self.retry_after.unwrap_or_else(|| backoff(attempt));
        (delay <= MAX_RETRY_DELAY).then_some(delay)
    }

    /// Returns the text to append to the message when giving up. It may be empty.
    pub fn advice(&self, choice: &ModelChoice, attempts: u32) -> String {
        if let Some(401 | 403) = self.status
            && let Some(variable) = &choice.provider.key_variable
        {
            return format!("; check {variable}");
        }
        if self.status == Some(404) {
            let model = &choice.display_name;
            return format!("; check the model's id, {model}, and the provider's address");
        }
        if let Some(delay) = self.retry_after
            && delay > MAX_RETRY_DELAY
        {
            return format!("; the server asks to wait {} s", delay.as_secs());
        }
        if attempts > 1 {
            return format!(" (after {attempts} attempts)");
        }
        String::new()
    }
}

/// Returns a delay that doubles with each attempt, less up to a quarter of jitter.
fn backoff(attempt: u32) -> Duration {
    let jitter = 0.75 + f64::from(Timestamp::now().subsec_microsecond() % 250) / 1000.0;
    Duration::from_millis(250 << attempt.min(5)).mul_f64(jitter)
}

/// Returns the body of an error response, or an empty string if it cannot be read in time.
async fn read_error_body(response: Response) -> String {
    let reading = http::read_body(response, MAX_ERROR_BODY_BYTES);
    match tokio::time::timeout(ERROR_BODY_TIMEOUT, reading).await {
        Ok(Ok(body)) => String::from_utf8_lossy(&body.bytes).into_owned(),
        _ => String::new(),
    }
}

/// Reads `retry-after-ms`, or else `retry-after`, which holds seconds or a date.
fn retry_delay_in_headers(response: &Response) -> Option<Duration> {
    if let Some(milliseconds) = http::header(response, "retry-after-ms")
        && let Some(delay) = parse_duration(milliseconds.trim(), 0.001)
    {
        return Some(delay);
    }
    let value = http::header(response, "retry-after")?.trim();
    if let Some(delay) = parse_duration(value, 1.0) {
        return Some(delay);
    }
    let date = DateTimeParser::new().parse_timestamp(value).ok()?;
    let remaining = date.duration_since(Timestamp::now());
    Some(remaining.try_into().unwrap_or(Duration::ZERO))
}

/// Reads the delay that Google puts in the body, such as `"retryDelay": "7s"`.
fn retry_delay_in_body(body: &Value) -> Option<Duration> {
    let details = error_object(body)["details"].as_array()?;
    details.iter().find_map(|detail| {
        let seconds = detail["retryDelay"].as_str()?.strip_suffix('s')?;
        parse_duration(seconds, 1.0)
    })
}

fn parse_duration(number: &str, seconds_per_unit: f64) -> Option<Duration> {
    let units: f64 = number.parse().ok()?;
    Duration::try_from_secs_f64(units * seconds_per_unit).ok()
}

/// Finds the error in a body of the form `{"error": …}` or `[{"error": …}]`, else the body itself.
fn error_object(body: &Value) -> &Value {
    [&body["error"], &body[0]["error"]]
        .into_iter()
        .find(|error| !error.is_null())
        .unwrap_or(body)
}

fn error_message(body: &Value) -> String {
    let error = error_object(body);
    let mut message = match error["message"].as_str().or(error.as_str()) {
        Some(message) => message.to_owned(),
        None => error.to_string(),
    };
    // OpenRouter says only "Provider returned error", and puts the provider's message beside that.
    if let Some(upstream) = error["metadata"]["raw"].as_str() {
        message = format!("{message}: {upstream}");
    }
    one_line(&message, MAX_MESSAGE_CHARS)
}
