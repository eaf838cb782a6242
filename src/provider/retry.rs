//! What to do about a request that failed: wait and repeat it, change it, or give up.

use std::time::Duration;

use reqwest::Response;
use serde_json::Value;

use super::http;
use crate::plan::Choice;
use crate::text::one_line;

const LONGEST_WAIT: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, PartialEq)]
pub struct Failure {
    pub message: String,
    pub status: Option<u16>,
    pub is_passing: bool,
    pub retry_after: Option<Duration>,
}

/// What a model accepts. It starts from the table, and learns from refusals.
#[derive(Debug, Clone, Default)]
pub struct Fit {
    pub ceiling: Option<u64>,
    pub no_temperature: bool,
    pub no_thinking: bool,
    pub no_stream_options: bool,
    pub old_max_tokens: bool,
    pub has_warned: bool,
}

impl Failure {
    pub fn lasting(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            status: None,
            is_passing: false,
            retry_after: None,
        }
    }

    pub fn passing(message: impl Into<String>) -> Self {
        Self {
            is_passing: true,
            ..Self::lasting(message)
        }
    }

    pub async fn of_response(response: Response) -> Self {
        let header = |name: &str| {
            response
                .headers()
                .get(name)
                .and_then(|value| value.to_str().ok())
                .map(str::trim)
        };
        let seconds = |text: &str, unit: f64| {
            Duration::try_from_secs_f64(text.parse::<f64>().ok()? * unit).ok()
        };
        let until = |text: &str| {
            Some(
                jiff::fmt::rfc2822::DateTimeParser::new()
                    .parse_timestamp(text)
                    .ok()?
                    .duration_since(jiff::Timestamp::now())
                    .try_into()
                    .unwrap_or_default(),
            )
        };
        let retry_after = header("retry-after-ms")
            .and_then(|text| seconds(text, 0.001))
            .or_else(|| {
                header("retry-after").and_then(|text| seconds(text, 1.0).or_else(|| until(text)))
            });
        let status = response.status().as_u16();
        let is_passing = header("x-should-retry")
            .map_or(matches!(status, 408 | 409 | 429 | 500..), |verdict| {
                verdict == "true"
            });
        let body =
            tokio::time::timeout(Duration::from_secs(5), http::read(response, 64 << 10)).await;
        let body = String::from_utf8_lossy(&body.ok().and_then(Result::ok).unwrap_or_default().0)
            .into_owned();
        // A paid account that is spent also gets 429, and waiting does not help it.
        let is_passing = is_passing && !body.contains("insufficient_quota");
        let body = serde_json::from_str(&body).unwrap_or(body.into());
        // Google gives its wait in the body.
        let mut details = error_in(&body)["details"].as_array().into_iter().flatten();
        let retry_after = retry_after.or_else(|| {
            details
                .find_map(|detail| seconds(detail["retryDelay"].as_str()?.strip_suffix('s')?, 1.0))
        });
        let said = message_in(&body);
        let message = if status == 200 {
            format!("the answer is no stream: {said}")
        } else {
            format!("HTTP {status}: {said}")
        };
        Self {
            is_passing,
            message,
            status: Some(status),
            retry_after,
        }
    }

    /// An error that arrives in the stream, after HTTP 200.
    pub fn of_event(data: &Value) -> Self {
        let whole = data.to_string();
        let is_passing = ["overloaded", "rate_limit", "server_error", "api_error"]
            .iter()
            .any(|kind| whole.contains(kind))
            || data["error"]["code"]
                .as_u64()
                .is_some_and(|code| code >= 429);
        Self {
            is_passing,
            ..Self::lasting(message_in(data))
        }
    }

    /// Each vendor words it differently, and none has a code for it that the others share.
    pub fn is_overflow(&self) -> bool {
        const SIGNS: &[&str] = &[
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
        let message = self.message.to_lowercase();
        self.status == Some(413)
            || (self.status != Some(429) && SIGNS.iter().any(|sign| message.contains(sign)))
    }

    /// The server does not accept thinking that was signed or sealed earlier, as under another account or address.
    pub fn is_about_signatures(&self) -> bool {
        const SIGNS: &[[&str; 2]] = &[
            ["signature", "thinking"],
            ["signature", "thought"],
            ["encrypted content", "could not be"],
        ];
        let message = self.message.to_lowercase();
        self.status == Some(400)
            && SIGNS
                .iter()
                .any(|words| words.iter().all(|word| message.contains(word)))
    }

    /// How long to wait after attempt number `attempt`, if another is worth making.
    pub fn wait(&self, attempt: u32) -> Option<Duration> {
        let jitter = 0.75 + f64::from(jiff::Timestamp::now().subsec_microsecond() % 250) / 1000.0;
        let wait = self
            .retry_after
            .unwrap_or_else(|| Duration::from_millis(250 << attempt.min(5)).mul_f64(jitter));
        (self.is_passing && !self.is_overflow() && wait <= LONGEST_WAIT).then_some(wait)
    }

    pub fn advice(&self, choice: &Choice, attempts: u32) -> String {
        match (self.status, &choice.provider.key_variable, self.retry_after) {
            (Some(401 | 403), Some(variable), _) => format!("; check {variable}"),
            (Some(404), ..) => format!(
                "; check the model's id, {}, and the provider's address",
                choice.shown
            ),
            (.., Some(wait)) if wait > LONGEST_WAIT => {
                format!("; the server asks to wait {} s", wait.as_secs())
            }
            _ if attempts > 1 => format!(" (after {attempts} attempts)"),
            _ => String::new(),
        }
    }
}

impl Fit {
    pub fn known(choice: &Choice) -> Self {
        let quirks = choice.provider.quirks;
        Self {
            ceiling: choice.facts.max_output,
            no_temperature: choice.facts.adaptive,
            no_stream_options: quirks.no_stream_options,
            old_max_tokens: quirks.old_max_tokens,
            ..Self::default()
        }
    }

    pub fn max_tokens(&self, wanted: Option<u64>) -> Option<u64> {
        wanted.map(|wanted| wanted.min(self.ceiling.unwrap_or(u64::MAX)))
    }

    pub fn temperature(&self, choice: &Choice) -> Option<f64> {
        choice
            .parameters
            .temperature
            .filter(|_| !self.no_temperature)
    }

    pub fn effort<'c>(&self, choice: &'c Choice) -> Option<&'c str> {
        choice
            .parameters
            .effort
            .as_deref()
            .filter(|_| !self.no_thinking)
    }

    /// How what is sent differs from what was asked for.
    pub fn changes(&self, choice: &Choice) -> Option<String> {
        let wanted = &choice.parameters;
        let clamped = self
            .max_tokens(wanted.max_tokens)
            .filter(|sent| Some(*sent) != wanted.max_tokens)
            .map(|sent| format!("writes at most {sent} tokens, so `max_tokens` is lowered"));
        let dropped = (wanted.temperature.is_some() && self.no_temperature)
            .then(|| "takes no `temperature`".to_owned());
        Some(
            clamped
                .into_iter()
                .chain(dropped)
                .collect::<Vec<_>>()
                .join(", and "),
        )
        .filter(|changes| !changes.is_empty())
    }

    /// The fit that a refusal of a parameter calls for, and a word on it.
    pub fn learn(&self, failure: &Failure, choice: &Choice) -> Option<(Self, String)> {
        let message = failure.message.to_lowercase();
        let names = |word: &str| {
            matches!(failure.status, Some(400 | 422))
                && message.contains(word)
                && !failure.is_overflow()
        };
        // Whole words only: the date in a model's id is no limit.
        let words = message.split(|c: char| !c.is_alphanumeric() && !matches!(c, '-' | '_'));
        let numbers = words.filter_map(|word| word.parse::<u64>().ok());
        let ceiling = numbers
            .filter(|number| *number >= 1024)
            .min()
            .filter(|ceiling| self.ceiling.is_none_or(|known| *ceiling < known));
        let thinks = choice.facts.adaptive
            || choice.parameters.thinking
            || choice.parameters.effort.is_some();
        let mut fit = Self {
            has_warned: true,
            ..self.clone()
        };
        // Some servers count the limit on output against the window. Compacting cannot make room for one that fills it.
        let window = message
            .split_once("maximum context length is ")
            .and_then(|(_, rest)| rest.split(' ').next()?.parse::<u64>().ok())
            .filter(|window| {
                self.max_tokens(choice.parameters.max_tokens)
                    .is_some_and(|sent| sent > window / 2)
            });
        let ceiling = ceiling
            .filter(|_| names("max_") && names("tokens"))
            .or(window.map(|window| window / 4));
        let change = if let Some(ceiling) = ceiling {
            fit.ceiling = Some(ceiling);
            format!("writes at most {ceiling} tokens, so `max_tokens` is lowered")
        } else if names("max_completion_tokens")
            && self.old_max_tokens == choice.provider.quirks.old_max_tokens
        {
            fit.old_max_tokens = !self.old_max_tokens;
            "spells the limit on output the other way".to_owned()
        } else if names("temperature") && self.temperature(choice).is_some() {
            fit.no_temperature = true;
            "takes no `temperature`".to_owned()
        } else if names("stream_options") && !self.no_stream_options {
            fit.no_stream_options = true;
            "takes no `stream_options`, so tokens may not be counted".to_owned()
        } else if (names("encrypted")
            || (thinks && ["thinking", "effort", "reasoning"].into_iter().any(names)))
            && !failure.is_about_signatures()
            && !self.no_thinking
        {
            fit.no_thinking = true;
            "takes no setting for thinking".to_owned()
        } else {
            return None;
        };
        Some((fit, change))
    }
}

fn error_in(body: &Value) -> &Value {
    [&body["error"], &body[0]["error"]]
        .into_iter()
        .find(|each| !each.is_null())
        .unwrap_or(body)
}

fn message_in(body: &Value) -> String {
    let error = error_in(body);
    let message = error["message"]
        .as_str()
        .or(error.as_str())
        .map_or_else(|| error.to_string(), str::to_owned);
    // OpenRouter says only "Provider returned error", and puts the provider's own words beside that.
    let upstream = error["metadata"]["raw"]
        .as_str()
        .map(|raw| format!(": {raw}"))
        .unwrap_or_default();
    one_line(&(message + &upstream), 2_000)
}
