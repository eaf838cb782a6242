//! Tracks which request parameters a model accepts.
//!
//! Servers disagree on parameters such as `temperature` and `max_tokens`, and refuse the whole
//! request over one of them. [`Capabilities`] start from the table of known models. When a server
//! refuses a request, its error message is searched for the parameter at fault, and later requests
//! lower, rename or omit that parameter.

use super::failure::Failure;
use crate::plan::ModelChoice;

/// A number below this in an error message is not taken for a limit on output tokens.
const MIN_OUTPUT_LIMIT: u64 = 1024;
const NO_TEMPERATURE: &str = "does not accept `temperature`";

/// The parameters that one model accepts.
#[derive(Debug, Clone)]
pub struct Capabilities {
    max_output_tokens: Option<u64>,
    accepts_temperature: bool,
    accepts_thinking: bool,
    accepts_stream_options: bool,
    /// Whether Chat Completions takes `max_tokens` in place of `max_completion_tokens`.
    uses_legacy_max_tokens: bool,
    /// Whether the user has been told that requests differ from what they configured.
    has_warned: bool,
}

impl Capabilities {
    /// Returns what is known about a model before any request has been made.
    pub fn initial(choice: &ModelChoice) -> Self {
        let quirks = choice.provider.quirks;
        Self {
            max_output_tokens: choice.info.max_output,
            accepts_temperature: !choice.info.adaptive,
            accepts_thinking: true,
            accepts_stream_options: !quirks.no_stream_options,
            uses_legacy_max_tokens: quirks.old_max_tokens,
            has_warned: false,
        }
    }

    pub fn accepts_thinking(&self) -> bool {
        self.accepts_thinking
    }

    pub fn accepts_stream_options(&self) -> bool {
        self.accepts_stream_options
    }

    /// Returns the name of the Chat Completions field that limits output tokens.
    pub fn max_tokens_field(&self) -> &'static str {
        if self.uses_legacy_max_tokens {
            "max_tokens"
        } else {
            "max_completion_tokens"
        }
    }

    /// Lowers `tokens` to the model's output limit.
    pub fn clamp_output(&self, tokens: u64) -> u64 {
        tokens.min(self.max_output_tokens.unwrap_or(u64::MAX))
    }

    /// Returns the limit on output tokens to send, if one is configured.
    pub fn max_tokens(&self, choice: &ModelChoice) -> Option<u64> {
        let configured = choice.parameters.max_tokens?;
        Some(self.clamp_output(configured))
    }

    /// Returns the temperature to send, if one is configured and the model accepts it.
    pub fn temperature(&self, choice: &ModelChoice) -> Option<f64> {
        if self.accepts_temperature {
            choice.parameters.temperature
        } else {
            None
        }
    }

    /// Returns the reasoning effort to send, if one is configured and the model accepts it.
    pub fn effort<'c>(&self, choice: &'c ModelChoice) -> Option<&'c str> {
        if self.accepts_thinking {
            choice.parameters.effort.as_deref()
        } else {
            None
        }
    }

    /// Describes how requests differ from what `choice` asks for, the first time that they do.
    /// The description reads on from the model's name.
    pub fn take_warning(&mut self, choice: &ModelChoice) -> Option<String> {
        if self.has_warned {
            return None;
        }
        let mut changes = Vec::new();
        if let Some(sent) = self.max_tokens(choice)
            && Some(sent) != choice.parameters.max_tokens
        {
            changes.push(describe_output_limit(sent));
        }
        if choice.parameters.temperature.is_some() && !self.accepts_temperature {
            changes.push(NO_TEMPERATURE.to_owned());
        }
        if changes.is_empty() {
            return None;
        }
        self.has_warned = true;
        Some(changes.join(", and "))
    }

    /// Returns capabilities that avoid `failure`, with a description of the change that reads on
    /// from the model's name. Returns `None` if no change of parameters would help.
    pub fn after_refusal(&self, failure: &Failure, choice: &ModelChoice) -> Option<(Self, String)> {
        let message = failure.message().to_lowercase();
        let is_about_parameter = failure.is_invalid_request() && !failure.is_overflow();
        let blames = |word: &str| is_about_parameter && message.contains(word);

        let mut output_limit = None;
        if blames("max_") && blames("tokens") {
            output_limit = self.lower_output_limit_in(&message);
        }
        let output_limit = output_limit.or(self.output_limit_for_window_in(&message, choice));
        let has_renamed_field =
            self.uses_legacy_max_tokens != choice.provider.quirks.old_max_tokens;
        let asks_for_thinking = choice.info.adaptive
            || choice.parameters.thinking
            || choice.parameters.effort.is_some();
        let blames_thinking = blames("encrypted")
            || (asks_for_thinking && ["thinking", "effort", "reasoning"].into_iter().any(blames));

        let mut adjusted = self.clone();
        adjusted.has_warned = true;
        let change = if let Some(limit) = output_limit {
            adjusted.max_output_tokens = Some(limit);
            describe_output_limit(limit)
        } else if blames("max_completion_tokens") && !has_renamed_field {
            adjusted.uses_legacy_max_tokens = !self.uses_legacy_max_tokens;
            format!(
                "expects its output limit in `{}`",
                adjusted.max_tokens_field()
            )
        } else if blames("temperature") && self.temperature(choice).is_some() {
            adjusted.accepts_temperature = false;
            NO_TEMPERATURE.to_owned()
        } else if blames("stream_options") && self.accepts_stream_options {
            adjusted.accepts_stream_options = false;
            "does not accept `stream_options`, so tokens may not be counted".to_owned()
        } else if blames_thinking && !failure.is_signature_error() && self.accepts_thinking {
            adjusted.accepts_thinking = false;
            "does not accept settings for thinking".to_owned()
        } else {
            return None;
        };
        Some((adjusted, change))
    }

    /// Returns the output limit that an error message states, if it is below the known one.
    fn lower_output_limit_in(&self, message: &str) -> Option<u64> {
        // Only whole words count, so that the date in a model's id is not taken for a limit.
        let limit = message
            .split(|c: char| !c.is_alphanumeric() && !matches!(c, '-' | '_'))
            .filter_map(|word| word.parse::<u64>().ok())
            .filter(|number| *number >= MIN_OUTPUT_LIMIT)
            .min()?;
        match self.max_output_tokens {
            Some(known) if known <= limit => None,
            _ => Some(limit),
        }
    }

    /// Returns an output limit that suits the context window stated in an error message, if the
    /// limit that was sent takes more than half of that window.
    ///
    /// Some servers count the output limit against the window. Compacting the history cannot make
    /// room for a limit that fills it.
    fn output_limit_for_window_in(&self, message: &str, choice: &ModelChoice) -> Option<u64> {
        let (_, rest) = message.split_once("maximum context length is ")?;
        let window: u64 = rest.split(' ').next()?.parse().ok()?;
        let sent = self.max_tokens(choice)?;
        (sent > window / 2).then_some(window / 4)
    }
}

fn describe_output_limit(limit: u64) -> String {
    format!("writes at most {limit} tokens, so `max_tokens` is lowered")
}
