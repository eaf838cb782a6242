//! One host process, and the JSON-RPC with it: one message a line, on its stdin and stdout.
//!
//! Requests overlap, and the script may make requests of its own while it works on one. Those name
//! the request that they belong to, whose caller serves them. Only the time in which Python itself
//! is at work counts towards a request's limit.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fmt, io};

use futures_util::StreamExt;
use futures_util::future::{BoxFuture, maybe_done};
use futures_util::stream::FuturesUnordered;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::unix::pipe;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio_util::sync::CancellationToken;
use tracing::debug;

use super::messages::{Callback, Notification, Request};
use crate::process::{Child, Job, JobStatus, Pipes};
use crate::sync::Locked;
use crate::text::one_line;
use crate::timer::{self, Stopwatch};

const MAX_MESSAGE_BYTES: u64 = 64 << 20;
const MAX_LOG_LINE_BYTES: u64 = 4_000;
/// How long the script gets to give up a cancelled request, or to exit once its output has ended.
const GRACE_PERIOD: Duration = Duration::from_millis(500);
/// JSON-RPC's code for an error of the application.
const APPLICATION_ERROR: i32 = -32_000;

/// A running host process. Dropping this kills it, and all that it started.
pub struct Connection {
    router: Arc<Router>,
    last_id: AtomicU64,
    kill: CancellationToken,
    /// Cancelled once the process and its descendants are dead.
    ended: CancellationToken,
}

/// Why a request has no result.
#[derive(Debug)]
pub enum Failure {
    /// The Python code raised an exception. The process goes on.
    Raised(String),
    /// The process crashed, or was killed for taking too long.
    Ended(String),
    Cancelled,
}

/// Serves the requests that the script makes.
pub trait Responder: Sync {
    fn respond<'a>(
        &'a self,
        callback: Callback,
        cancel: &'a CancellationToken,
    ) -> BoxFuture<'a, Result<Value, String>>;
}

/// Passes each of the script's messages to whoever waits for it.
struct Router {
    /// The requests that have no answer yet or, once the process has ended, why it did.
    waiting: Mutex<Result<HashMap<u64, UnboundedSender<Incoming>>, String>>,
    outgoing: UnboundedSender<Value>,
    on_notification: Box<dyn Fn(Notification) + Send + Sync>,
}

/// A message that concerns one request.
enum Incoming {
    Answer(Result<Value, String>),
    /// A handler of this module starts, and has the whole time limit.
    Handler(String),
    Callback(u64, Callback),
}

/// The fields by which a message is routed.
#[derive(Deserialize)]
struct Envelope {
    id: Option<u64>,
    method: Option<String>,
}

impl Connection {
    pub fn start(
        job: &Job,
        on_notification: impl Fn(Notification) + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let (mut child, pipes) = job.start()?;
        let (outgoing, queue) = unbounded_channel();
        let connection = Self {
            router: Arc::new(Router {
                waiting: Mutex::new(Ok(HashMap::new())),
                outgoing,
                on_notification: Box::new(on_notification),
            }),
            last_id: AtomicU64::new(0),
            kill: CancellationToken::new(),
            ended: CancellationToken::new(),
        };
        let router = connection.router.clone();
        let kill = connection.kill.clone();
        let ended = connection.ended.clone().drop_guard();
        tokio::spawn(async move {
            let supervising = supervise(&mut child, pipes, queue, &router);
            let cause = kill.run_until_cancelled(supervising).await;
            router.close(cause.unwrap_or_default());
            child.kill_tree();
            _ = timer::timeout(GRACE_PERIOD, child.wait()).await;
            drop(ended);
        });
        Ok(connection)
    }

    pub fn is_running(&self) -> bool {
        self.router.waiting.locked().is_ok()
    }

    /// Kills the process. The requests that still wait fail with `cause`.
    pub async fn kill(&self, cause: &str) {
        self.router.close(cause.to_owned());
        self.kill.cancel();
        self.ended.cancelled().await;
    }

    /// Sends a request and waits for its answer. If `limit` runs out, the process is killed.
    pub async fn request<T: DeserializeOwned>(
        &self,
        request: Request<'_>,
        limit: Duration,
        responder: &dyn Responder,
        cancel: &CancellationToken,
    ) -> Result<T, Failure> {
        let mut message = serde_json::to_value(request).map_err(Failure::raised)?;
        let id = self.last_id.fetch_add(1, Ordering::Relaxed) + 1;
        let mut incoming = self.router.expect_answer(id).map_err(Failure::Ended)?;
        message["id"] = id.into();
        self.router.send(message);

        let abandoned = cancel.child_token();
        let mut callbacks = FuturesUnordered::new();
        let mut stopwatch = Stopwatch::start();
        let mut remaining = limit;
        let mut subject = "it".to_owned();
        let result = loop {
            tokio::select! {
                biased;
                message = incoming.recv() => match message {
                    Some(Incoming::Answer(answer)) => break answer.map_err(Failure::Raised),
                    Some(Incoming::Handler(module)) => {
                        subject = format!("a handler of `{module}`");
                        stopwatch = Stopwatch::start();
                        remaining = limit;
                    }
                    Some(Incoming::Callback(id, callback)) => {
                        if callbacks.is_empty() {
                            remaining = remaining.saturating_sub(stopwatch.elapsed());
                        }
                        let response = responder.respond(callback, &abandoned);
                        callbacks.push(async move { self.router.answer(id, response.await) });
                    }
                    None => break Err(Failure::Ended(self.router.cause_of_end())),
                },
                () = cancel.cancelled() => {
                    self.abandon(id, &mut incoming).await;
                    break Err(Failure::Cancelled);
                }
                Some(()) = callbacks.next() => stopwatch = Stopwatch::start(),
                () = stopwatch.until(remaining), if callbacks.is_empty() => {
                    self.kill("Python was stopped, since another call to it took too long").await;
                    let seconds = limit.as_secs_f64();
                    break Err(Failure::Ended(format!("{subject} timed out after {seconds} s")));
                }
            }
        };
        // A card or a child that is left over must still come to its recorded end.
        abandoned.cancel();
        while callbacks.next().await.is_some() {}
        serde_json::from_value(result?).map_err(Failure::raised)
    }

    /// Asks the script to give up a request. Code that never yields can only be killed.
    async fn abandon(&self, id: u64, incoming: &mut UnboundedReceiver<Incoming>) {
        self.router
            .send(json!({"method": "cancel", "params": {"request": id}}));
        let answered = async { while incoming.recv().await.is_some() {} };
        if timer::timeout(GRACE_PERIOD, answered).await.is_err() {
            self.kill("Python was stopped, since a call to it was cancelled")
                .await;
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.kill.cancel();
    }
}

impl Failure {
    fn raised(error: impl fmt::Display) -> Self {
        Self::Raised(error.to_string())
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Raised(cause) | Self::Ended(cause) => f.write_str(cause),
            Self::Cancelled => f.write_str("cancelled; it may have run in part"),
        }
    }
}

impl Router {
    fn expect_answer(&self, id: u64) -> Result<UnboundedReceiver<Incoming>, String> {
        let (sender, receiver) = unbounded_channel();
        match &mut *self.waiting.locked() {
            Ok(waiting) => waiting.insert(id, sender),
            Err(cause) => return Err(cause.clone()),
        };
        Ok(receiver)
    }

    /// Queues a message. If the process has ended, whoever waits for an answer is told that.
    fn send(&self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        _ = self.outgoing.send(message);
    }

    fn answer(&self, id: u64, response: Result<Value, String>) {
        self.send(match response {
            Ok(result) => json!({"id": id, "result": result}),
            Err(text) => json!({"id": id, "error": {"code": APPLICATION_ERROR, "message": text}}),
        });
    }

    fn receive(&self, line: &[u8]) -> serde_json::Result<()> {
        let mut message: Value = serde_json::from_slice(line)?;
        let Envelope { id, method } = Envelope::deserialize(&message)?;
        let during = message["params"]["during"].as_u64();
        match (id, method.as_deref()) {
            (Some(id), None) => {
                let answer = match message["error"]["message"].as_str() {
                    Some(error) => Err(error.to_owned()),
                    None => Ok(message["result"].take()),
                };
                self.deliver(Some(id), Incoming::Answer(answer));
                if let Ok(waiting) = &mut *self.waiting.locked() {
                    waiting.remove(&id);
                }
            }
            (Some(id), Some(_)) => match Callback::deserialize(&message) {
                Ok(callback) => {
                    if !self.deliver(during, Incoming::Callback(id, callback)) {
                        let error = "that is possible only during a call or an event";
                        self.answer(id, Err(error.to_owned()));
                    }
                }
                Err(error) => self.answer(id, Err(error.to_string())),
            },
            (None, Some("handler")) => {
                let module = String::deserialize(&message["params"]["module"])?;
                self.deliver(during, Incoming::Handler(module));
            }
            (None, _) => (self.on_notification)(Notification::deserialize(&message)?),
        }
        Ok(())
    }

    /// Returns whether the request with this id still waits.
    fn deliver(&self, request: Option<u64>, incoming: Incoming) -> bool {
        let waiting = self.waiting.locked();
        let sender = request.and_then(|id| waiting.as_ref().ok()?.get(&id));
        sender.is_some_and(|sender| sender.send(incoming).is_ok())
    }

    /// Fails every request from now on. The first cause holds.
    fn close(&self, cause: String) {
        let mut waiting = self.waiting.locked();
        if waiting.is_ok() {
            *waiting = Err(cause);
        }
    }

    fn cause_of_end(&self) -> String {
        let waiting = self.waiting.locked();
        waiting.as_ref().err().cloned().unwrap_or_default()
    }
}

/// Moves messages until the process ends, and returns why it did.
async fn supervise(
    child: &mut Child,
    pipes: Pipes,
    queue: UnboundedReceiver<Value>,
    router: &Router,
) -> String {
    let mut last_words = String::new();
    let status = {
        let reading = async {
            tokio::join!(
                read_messages(pipes.stdout, router),
                log_output(pipes.stderr, &mut last_words)
            );
        };
        let mut reading = pin!(maybe_done(reading));
        tokio::select! {
            () = &mut reading => {}
            () = write_messages(pipes.stdin, queue) => {}
            _ = child.wait() => {}
        }
        let status = timer::timeout(GRACE_PERIOD, child.wait()).await;
        child.kill_tree();
        _ = timer::timeout(GRACE_PERIOD, reading).await;
        status
    };
    let mut cause = match status {
        Ok(Ok(status)) => format!("Python crashed ({})", JobStatus::from(status)),
        Ok(Err(_)) | Err(timer::TimedOut) => "Python stopped answering".to_owned(),
    };
    if !last_words.is_empty() {
        cause += &format!("; it last printed: {}", one_line(&last_words, 200));
    }
    cause
}

async fn write_messages(mut stdin: pipe::Sender, mut queue: UnboundedReceiver<Value>) {
    while let Some(message) = queue.recv().await {
        let line = format!("{message}\n");
        if stdin.write_all(line.as_bytes()).await.is_err() {
            return;
        }
    }
}

async fn read_messages(stdout: pipe::Receiver, router: &Router) {
    let mut reader = BufReader::new(stdout);
    while let Some(line) = read_line(&mut reader, MAX_MESSAGE_BYTES).await {
        // A wrapper around the interpreter may print before the script takes the stream over.
        if let Err(error) = router.receive(&line) {
            debug!(%error, "Python sent a line that is not a message");
        }
    }
}

/// Passes what modules print to the debug log, and keeps the last line of it.
async fn log_output(stderr: pipe::Receiver, last_line: &mut String) {
    let mut reader = BufReader::new(stderr);
    while let Some(line) = read_line(&mut reader, MAX_LOG_LINE_BYTES).await {
        if !line.trim_ascii().is_empty() {
            *last_line = String::from_utf8_lossy(line.trim_ascii()).into_owned();
            debug!(line = last_line.as_str(), "Python printed");
        }
    }
}

/// Reads a line, or its next `limit` bytes. Returns `None` when the stream ends or fails.
async fn read_line(reader: &mut BufReader<pipe::Receiver>, limit: u64) -> Option<Vec<u8>> {
    let mut line = Vec::new();
    match reader.take(limit).read_until(b'\n', &mut line).await {
        Ok(1..) => Some(line),
        _ => None,
    }
}
