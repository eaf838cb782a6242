//! Talking to models: one interface, an adapter for each wire protocol, retries, and the scripted model.

mod chat;
pub mod http;
mod listing;
mod local;
mod messages;
mod responses;
mod retry;
mod scripted;
mod stream;

#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use listing::{Offer, offered_models};
use retry::Fit;
pub use scripted::{Role, Scripted};
use serde_json::Value;

use crate::definition::limits::MODEL_ATTEMPTS;
use crate::definition::model::{ModelId, Protocol};
use crate::plan::Choice;
pub use crate::protocol::{
    AssistantMessage as Said, Message as Item, TokenUsage as Tokens, ToolCall, ToolSpec,
    WireMessage as Wire,
};
use crate::settings::Environment;
use crate::sync::Locked;

/// What all sessions share: connections, local servers, and what each model has been found to refuse.
pub struct Gateway {
    env: Arc<Environment>,
    local: local::Servers,
    fits: Mutex<HashMap<ModelId, Fit>>,
}

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub choice: &'a Choice,
    pub system: &'a str,
    pub tools: &'a [ToolSpec],
    pub history: &'a [Item],
    /// How long the server may say nothing.
    pub patience: Duration,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Reply {
    /// Unless it stopped with `Done`, only the text and the thinking.
    pub said: Said,
    pub stop: Stop,
    pub tokens: Option<Tokens>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Stop {
    Done,
    /// It was cut at the limit on output.
    Length,
    Refused,
    /// The history does not fit the model's window, or is refused for its signatures. A summary of it may pass.
    Overflow(String),
    Failed(String),
}

pub enum Progress<'a> {
    Text(&'a str),
    Thinking(&'a str),
    Warning(String),
    /// What is being waited for, and for how long if that is known.
    Waiting(String, Option<Duration>),
}

pub type Sink<'a> = &'a mut (dyn FnMut(Progress) + Send);

/// A wire protocol.
trait Adapter: Send {
    fn path(&self) -> &'static str;
    fn body(&self, request: &Request, fit: &Fit) -> Value;
    /// Takes one event of the stream, and returns how the reply ended if it has.
    fn event(&mut self, event: &Value, sink: Sink) -> Option<Stop>;
    /// How a reply ended whose stream closed, with or without `[DONE]`.
    fn closed(&self, _done: bool) -> Option<Stop> {
        None
    }
    /// What was said, with the blocks for its `wire`.
    fn finish(&mut self) -> (Said, Vec<Value>, Option<Tokens>);
}

fn adapter(protocol: Protocol) -> Box<dyn Adapter> {
    match protocol {
        Protocol::Messages => Box::<messages::Messages>::default(),
        Protocol::Responses => Box::<responses::Responses>::default(),
        Protocol::Chat => Box::<chat::Chat>::default(),
    }
}

impl Gateway {
    pub fn new(env: Arc<Environment>) -> Self {
        Self {
            env,
            local: local::Servers::default(),
            fits: Mutex::default(),
        }
    }

    /// Errors are stop reasons. Dropping the future hangs up.
    pub async fn stream(&self, request: Request<'_>, sink: Sink<'_>) -> Reply {
        let choice = request.choice;
        let base_url = match choice.provider.name.as_str() {
            "local" => match self.local.address(&choice.id.id, &self.env, sink).await {
                Ok(address) => address,
                Err(error) => return Reply::failed(error.in_full()),
            },
            _ => choice.provider.base_url.clone(),
        };
        let mut attempt = 1;
        loop {
            let fit = self.fit(choice, sink);
            let (mut reply, failure) = stream::attempt(&request, &fit, &base_url, sink).await;
            let Some(failure) = failure else { return reply };
            let cause = choice.provider.key.iter().fold(
                format!("{}: {}", choice.provider.name, failure.message),
                |text, key| text.replace(&key.0, "[key]"),
            );
            let is_fresh = reply.said.text.is_empty() && attempt < MODEL_ATTEMPTS;
            if let Some((fit, change)) = fit.learn(&failure, choice).filter(|_| is_fresh) {
                sink(Progress::Warning(format!("{} {change}", choice.shown)));
                self.fits.locked().insert(choice.id.clone(), fit);
            } else if let Some(wait) = failure.wait(attempt).filter(|_| is_fresh) {
                sink(Progress::Waiting(
                    format!("{cause}; attempt {} of {MODEL_ATTEMPTS}", attempt + 1),
                    Some(wait),
                ));
                tokio::time::sleep(wait).await;
            } else if failure.is_about_signatures()
                && matches!(request.history, [_, .., Item::User(_)])
            {
                // Only at a new message: a server that refuses its own signatures would have every round compacted.
                sink(Progress::Warning(format!(
                    "{} does not accept the history's signed thinking",
                    choice.shown
                )));
                return Reply {
                    stop: Stop::Overflow(cause),
                    ..reply
                };
            } else {
                reply.stop = if failure.is_overflow() {
                    Stop::Overflow(cause)
                } else {
                    Stop::Failed(format!("{cause}{}", failure.advice(choice, attempt)))
                };
                return reply;
            }
            attempt += 1;
        }
    }

    /// Warns once a model of what it will not be given.
    fn fit(&self, choice: &Choice, sink: Sink) -> Fit {
        let mut fits = self.fits.locked();
        let fit = fits
            .entry(choice.id.clone())
            .or_insert_with(|| Fit::known(choice));
        if let Some(changes) = fit
            .changes(choice)
            .filter(|_| !std::mem::replace(&mut fit.has_warned, true))
        {
            sink(Progress::Warning(format!("{} {changes}", choice.shown)));
        }
        fit.clone()
    }
}

impl Request<'_> {
    /// The body that is sent first.
    pub fn body(&self) -> Value {
        adapter(self.choice.provider.protocol).body(self, &Fit::known(self.choice))
    }

    fn own_blocks<'s>(&self, said: &'s Said) -> Option<&'s [Value]> {
        let provider = &self.choice.provider;
        said.wire
            .as_ref()
            .filter(|wire| wire.provider == provider.name && wire.protocol == provider.protocol)
            .map(|wire| &wire.blocks[..])
    }
}

impl Reply {
    pub fn failed(cause: String) -> Self {
        Self {
            said: Said::default(),
            stop: Stop::Failed(cause),
            tokens: None,
        }
    }
}

fn text_of(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A count from a server, bounded so that sums of them cannot overflow.
fn count_of(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0).min(u32::MAX.into())
}

fn append(object: &mut Value, key: &str, piece: &str) {
    match object
        .as_object_mut()
        .map(|object| object.entry(key).or_insert(Value::Null))
    {
        Some(Value::String(text)) => text.push_str(piece),
        Some(other) => *other = piece.into(),
        None => {}
    }
}
