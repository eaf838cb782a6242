//! One attempt at a request: sending it, and feeding the events of the answer to an adapter.

use std::time::Duration;

use eventsource_stream::{EventStreamError, Eventsource};
use futures_util::{Stream, StreamExt, stream};
use reqwest::RequestBuilder;
use serde_json::Value;

use super::retry::{Failure, Fit};
use super::{Adapter, Reply, Request, Said, Sink, Stop, Wire, adapter, http};
use crate::definition::model::{Protocol, Provider};
use crate::timer::{Stopwatch, timeout};

/// No reply is as long. A stream that is has lost its way.
const LONGEST_STREAM: usize = 64 << 20;
/// A server that sends nothing but signs of life is given so many times the usual patience.
const PINGING_PATIENCE: u32 = 10;

pub async fn attempt(
    request: &Request<'_>,
    fit: &Fit,
    base_url: &str,
    sink: Sink<'_>,
) -> (Reply, Option<Failure>) {
    let provider = &request.choice.provider;
    let mut adapter = adapter(provider.protocol);
    let (url, body) = (
        address(provider, base_url, adapter.path()),
        adapter.body(request, fit).to_string(),
    );
    let ended = async {
        let post = authorise(
            http::client(&url).map_err(Failure::lasting)?.post(&url),
            provider,
        )
        .header("content-type", "application/json")
        .body(body);
        let response = timeout(request.patience, post.send())
            .await
            .map_err(|_| silence(request.patience))?;
        let response = response.map_err(|error| Failure {
            is_passing: !error.is_builder(),
            ..Failure::lasting(format!(
                "cannot reach {base_url}: {}",
                http::describe(&error)
            ))
        })?;
        let is_document = response.headers().get("content-type").is_some_and(|kind| {
            [&b"application/json"[..], b"text/html"]
                .iter()
                .any(|start| kind.as_bytes().starts_with(start))
        });
        if !response.status().is_success() || is_document {
            return Err(Failure::of_response(response).await);
        }
        read(
            response
                .bytes_stream()
                .map(|chunk| chunk.map_err(|error| http::describe(&error))),
            &mut *adapter,
            request.patience,
            sink,
        )
        .await
    };
    let ended = ended.await;
    (
        reply(
            &mut *adapter,
            ended
                .clone()
                .unwrap_or_else(|failure| Stop::Failed(failure.message)),
            provider,
        ),
        ended.err(),
    )
}

pub fn address(provider: &Provider, base_url: &str, path: &str) -> String {
    let lacks_version = provider.protocol == Protocol::Messages && !base_url.ends_with("/v1");
    format!(
        "{base_url}{}/{path}",
        if lacks_version { "/v1" } else { "" }
    )
}

pub fn authorise(request: RequestBuilder, provider: &Provider) -> RequestBuilder {
    match (provider.protocol, &provider.key) {
        (Protocol::Messages, key) => key.iter().fold(
            request.header("anthropic-version", "2023-06-01"),
            |request, key| request.header("x-api-key", &key.0),
        ),
        (_, Some(key)) => request.bearer_auth(&key.0),
        (_, None) => request,
    }
}

pub async fn read<B: AsRef<[u8]> + Send + 'static>(
    chunks: impl Stream<Item = Result<B, String>> + Send + Unpin + 'static,
    adapter: &mut dyn Adapter,
    patience: Duration,
    sink: Sink<'_>,
) -> Result<Stop, Failure> {
    let watched = stream::unfold((chunks, 0), move |(mut chunks, total)| async move {
        let chunk = match timeout(patience, chunks.next()).await {
            Err(_) => Err(silence(patience)),
            Ok(_) if total > LONGEST_STREAM => {
                Err(Failure::lasting("the reply is longer than 64 MiB"))
            }
            Ok(chunk) => {
                chunk?.map_err(|cause| Failure::passing(format!("the stream broke: {cause}")))
            }
        };
        let total = total + chunk.as_ref().map_or(0, |chunk| chunk.as_ref().len());
        Some((chunk, (chunks, total)))
    });
    // The parser panics on a byte-order mark in its first chunk, so that is one of our own. A last event may lack its blank line.
    let blank = || stream::iter([Ok(b"\n\n".to_vec())]);
    let mut events = Box::pin(
        blank()
            .chain(watched.map(without_mark()))
            .chain(blank())
            .eventsource(),
    );
    let mut since_content = Stopwatch::start();
    let longest_wait = patience.saturating_mul(PINGING_PATIENCE);
    let stop = loop {
        let next = tokio::select! {
            biased;
            next = events.next() => next,
            () = since_content.until(longest_wait) => return Err(silence(longest_wait)),
        };
        let event = match next {
            Some(Ok(event)) if event.data.trim() != "[DONE]" => event,
            Some(Err(EventStreamError::Transport(failure))) => return Err(failure),
            Some(Err(_)) => return Err(Failure::lasting("the reply is not a stream of events")),
            end => {
                break adapter
                    .closed(end.is_some())
                    .ok_or_else(|| Failure::passing("the stream ended before the reply did"))?;
            }
        };
        let data = serde_json::from_str::<Value>(&event.data);
        match &data {
            Ok(data)
                if event.event == "error"
                    || data["type"] == "error"
                    || !data["error"].is_null() =>
            {
                return Err(Failure::of_event(data));
            }
            Ok(data) if !data["response"]["error"].is_null() => {
                return Err(Failure::of_event(&data["response"]));
            }
            Err(_) if event.event == "error" => return Err(Failure::of_event(&event.data.into())),
            Ok(data) if data["type"] == "ping" => {}
            Ok(data) => {
                since_content = Stopwatch::start();
                if let Some(stop) = adapter.event(data, sink) {
                    break stop;
                }
            }
            // A piece of a call may be in what cannot be read.
            Err(_) if event.data.trim_start().starts_with('{') => {
                return Err(Failure::passing(
                    "the stream holds an event that is not JSON",
                ));
            }
            Err(_) => {}
        }
    };
    // A connection is used again only if its body was read to the end.
    tokio::spawn(timeout(Duration::from_secs(1), async move {
        while let Some(Ok(_)) = events.next().await {}
    }));
    Ok(stop)
}

/// Drops a byte-order mark from the start of a stream, however it is split.
fn without_mark<B: AsRef<[u8]>>() -> impl FnMut(Result<B, Failure>) -> Result<Vec<u8>, Failure> {
    let mut mark = "\u{feff}".as_bytes();
    move |chunk| {
        let chunk = chunk?;
        let marked = mark
            .iter()
            .zip(chunk.as_ref())
            .take_while(|(one, other)| one == other)
            .count();
        let rest = &chunk.as_ref()[marked..];
        mark = if rest.is_empty() {
            &mark[marked..]
        } else {
            &[]
        };
        Ok(rest.to_vec())
    }
}

pub fn reply(adapter: &mut dyn Adapter, stop: Stop, provider: &Provider) -> Reply {
    let (said, blocks, tokens) = adapter.finish();
    let said = match stop {
        Stop::Done => Said {
            wire: (!blocks.is_empty()).then(|| Wire {
                provider: provider.name.clone(),
                protocol: provider.protocol,
                blocks,
            }),
            ..said
        },
        _ => Said {
            calls: Vec::new(),
            ..said
        },
    };
    Reply { said, stop, tokens }
}

fn silence(patience: Duration) -> Failure {
    Failure::lasting(format!(
        "the server said nothing for {} s (`limits.stream_timeout`)",
        patience.as_secs_f32().ceil()
    ))
}
