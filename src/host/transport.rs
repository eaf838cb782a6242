//! A host's process, and the JSON messages on its standard streams.

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use regex::{Captures, Regex};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::unix::pipe;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use tracing::debug;

use crate::error::{Error, Result};
use crate::process::{Child, Job, JobStatus};
use crate::sync::Locked;
use crate::text::one_line;
use crate::timer;

/// A message can hold a whole file or a picture.
const MAX_MESSAGE_BYTES: u64 = 64 << 20;
/// How many messages are read ahead.
const QUEUED_MESSAGES: usize = 64;
/// How long a host may take over a request. Its first start can include unpacking itself.
const REPLY_TIMEOUT: Duration = Duration::from_secs(60);
/// How long a host gets to exit by itself.
const EXIT_TIMEOUT: Duration = Duration::from_secs(2);
const TAIL_LINES: usize = 12;
const TAIL_LINE_CHARS: usize = 400;

/// How messages are separated.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Framing {
    /// One message on each line.
    Lines,
    /// A `Content-Length` header and an empty line before each message.
    ContentLength,
}

/// A running host. Dropping it kills the host and all that it started.
pub struct Transport {
    title: &'static str,
    framing: Framing,
    child: Child,
    outgoing: mpsc::UnboundedSender<Vec<u8>>,
    incoming: mpsc::Receiver<io::Result<Value>>,
    /// The messages that came while a reply was awaited.
    held_back: VecDeque<Value>,
    tail: Arc<Tail>,
    /// Cancelled when stderr has been read to its end.
    stderr_ended: CancellationToken,
}

/// The last lines that the host printed, other than messages.
#[derive(Default)]
struct Tail(Mutex<VecDeque<String>>);

impl Transport {
    /// Starts the job. `title` names the host in errors.
    pub fn start(job: &Job, framing: Framing, title: &'static str) -> Result<Self> {
        let (child, pipes) = job.start().map_err(Error::new)?;
        let tail = Arc::new(Tail::default());
        let (outgoing, to_write) = mpsc::unbounded_channel();
        let (read, incoming) = mpsc::channel(QUEUED_MESSAGES);
        let stderr_ended = CancellationToken::new();
        tokio::spawn(write_all(pipes.stdin, to_write));
        tokio::spawn(read_messages(pipes.stdout, framing, read, tail.clone()));
        tokio::spawn(read_stderr(
            pipes.stderr,
            tail.clone(),
            stderr_ended.clone(),
        ));
        Ok(Self {
            title,
            framing,
            child,
            outgoing,
            incoming,
            held_back: VecDeque::new(),
            tail,
            stderr_ended,
        })
    }

    /// Queues a message. It is not logged, as it may hold a key.
    pub fn send(&self, message: &impl Serialize) {
        let Ok(body) = serde_json::to_string(message) else {
            return;
        };
        let frame = match self.framing {
            Framing::Lines => body + "\n",
            Framing::ContentLength => format!("Content-Length: {}\r\n\r\n{body}", body.len()),
        };
        _ = self.outgoing.send(frame.into_bytes());
    }

    /// Waits for the next message. Fails, with the end of stderr, once the host has exited.
    ///
    /// No message is lost if the future is dropped.
    pub async fn receive(&mut self) -> Result<Value> {
        match self.held_back.pop_front() {
            Some(message) => Ok(message),
            None => self.read().await,
        }
    }

    /// Waits a limited time for the message that `is_reply` picks. The others are kept for
    /// [`Self::receive`].
    pub async fn receive_reply(&mut self, is_reply: impl Fn(&Value) -> bool) -> Result<Value> {
        let waiting = async {
            loop {
                let message = self.read().await?;
                if is_reply(&message) {
                    return Ok(message);
                }
                self.held_back.push_back(message);
            }
        };
        match timer::timeout(REPLY_TIMEOUT, waiting).await {
            Ok(reply) => reply,
            Err(timer::TimedOut) => {
                let seconds = REPLY_TIMEOUT.as_secs();
                Err(self.failure(&format!("did not answer within {seconds} seconds")))
            }
        }
    }

    /// The messages that came while a reply was awaited, and that `receive` has yet to return.
    pub fn held_back(&self) -> impl Iterator<Item = &Value> {
        self.held_back.iter()
    }

    /// Returns an error with the host's name, `what` it did, and the last lines that it printed.
    pub fn failure(&self, what: &str) -> Error {
        let mut message = format!("{} {what}", self.title);
        for line in self.tail.0.locked().iter() {
            message.push_str("\n  ");
            message.push_str(line);
        }
        Error::new(message)
    }

    /// Closes the host's input, gives it a moment to exit, and kills what is left.
    pub async fn close(self) {
        let Self {
            mut child,
            outgoing,
            mut incoming,
            ..
        } = self;
        drop(outgoing);
        incoming.close();
        _ = timer::timeout(EXIT_TIMEOUT, child.wait()).await;
    }

    async fn read(&mut self) -> Result<Value> {
        let received = tokio::select! {
            biased;
            received = self.incoming.recv() => received,
            // Something that the host started may hold its output open.
            _ = self.child.wait() => {
                self.child.kill_tree();
                let rest = timer::timeout(EXIT_TIMEOUT, self.incoming.recv());
                rest.await.unwrap_or_default()
            }
        };
        match received {
            Some(Ok(message)) => Ok(message),
            Some(Err(error)) => Err(self.failure(&format!("cannot be understood: {error}"))),
            None => Err(self.exit_error().await),
        }
    }

    async fn exit_error(&mut self) -> Error {
        let status = timer::timeout(EXIT_TIMEOUT, self.child.wait()).await;
        self.child.kill_tree();
        _ = timer::timeout(EXIT_TIMEOUT, self.stderr_ended.cancelled()).await;
        match status {
            Ok(Ok(status)) => self.failure(&format!("stopped ({})", JobStatus::from(status))),
            _ => self.failure("closed its output"),
        }
    }
}

impl Tail {
    fn push(&self, line: &[u8]) {
        let line = one_line(&String::from_utf8_lossy(line), TAIL_LINE_CHARS);
        let line = strip_ansi_escapes::strip_str(line);
        if line.is_empty() {
            return;
        }
        debug!(line, "host output");
        let mut lines = self.0.locked();
        lines.push_back(line);
        if lines.len() > TAIL_LINES {
            lines.pop_front();
        }
    }
}

/// Reads a message as a `T`. One of another shape is logged and ignored.
pub fn parse<T: DeserializeOwned>(message: &Value) -> Option<T> {
    match T::deserialize(message) {
        Ok(parsed) => Some(parsed),
        Err(error) => {
            debug!(%error, "a host's message is ignored");
            None
        }
    }
}

async fn write_all(mut stdin: pipe::Sender, mut frames: mpsc::UnboundedReceiver<Vec<u8>>) {
    while let Some(frame) = frames.recv().await {
        if stdin.write_all(&frame).await.is_err() {
            return;
        }
    }
}

async fn read_stderr(stderr: pipe::Receiver, tail: Arc<Tail>, ended: CancellationToken) {
    let mut stderr = BufReader::new(stderr);
    while let Ok(Some(line)) = read_line(&mut stderr).await {
        tail.push(&line);
    }
    ended.cancel();
}

async fn read_messages(
    stdout: pipe::Receiver,
    framing: Framing,
    messages: mpsc::Sender<io::Result<Value>>,
    tail: Arc<Tail>,
) {
    let mut stdout = BufReader::new(stdout);
    while let Some(message) = read_message(&mut stdout, framing, &tail).await.transpose() {
        let has_failed = message.is_err();
        // A host that is closing must still be able to write.
        _ = messages.send(message).await;
        if has_failed {
            return;
        }
    }
}

/// Returns the next JSON object, or `None` at the end. Anything else goes to `tail`.
async fn read_message(
    input: &mut (impl AsyncBufRead + Unpin),
    framing: Framing,
    tail: &Tail,
) -> io::Result<Option<Value>> {
    loop {
        let frame = match framing {
            Framing::Lines => read_line(input).await?,
            Framing::ContentLength => read_frame(input, tail).await?,
        };
        let Some(frame) = frame else {
            return Ok(None);
        };
        let parsed = serde_json::from_slice(&frame);
        match parsed.or_else(|_| serde_json::from_str(&well_formed(&frame))) {
            Ok(message @ Value::Object(_)) => return Ok(Some(message)),
            _ => tail.push(&frame),
        }
    }
}

/// Replaces what is no character in JSON text. JavaScript writes half of a surrogate pair where it
/// has cut a string, and a host would wait for ever for the reply to a message that was dropped.
fn well_formed(json: &[u8]) -> String {
    // An escaped backslash and a whole pair are matched too, so that no half is found in them.
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?i)\\\\|\\ud[89ab]..\\ud[c-f]..|(?<half>\\ud[89a-f]..)";
        Regex::new(pattern).expect("the pattern is valid")
    });
    let text = String::from_utf8_lossy(json);
    let replace = |escape: &Captures| match escape.name("half") {
        Some(_) => char::REPLACEMENT_CHARACTER.to_string(),
        None => escape[0].to_owned(),
    };
    ESCAPE.replace_all(&text, replace).into_owned()
}

async fn read_line(input: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Option<Vec<u8>>> {
    let mut line = Vec::new();
    let mut limited = input.take(MAX_MESSAGE_BYTES);
    match limited.read_until(b'\n', &mut line).await? as u64 {
        0 => Ok(None),
        MAX_MESSAGE_BYTES => Err(too_long()),
        _ => Ok(Some(line)),
    }
}

async fn read_frame(
    input: &mut (impl AsyncBufRead + Unpin),
    tail: &Tail,
) -> io::Result<Option<Vec<u8>>> {
    let mut length = None;
    while let Some(line) = read_line(input).await? {
        let header = String::from_utf8_lossy(&line).trim().to_lowercase();
        if let Some(value) = header.strip_prefix("content-length:") {
            length = value.trim().parse::<u64>().ok();
        } else if length.is_none() {
            tail.push(&line);
        } else if let Some(length) = length
            && header.is_empty()
        {
            if length > MAX_MESSAGE_BYTES {
                return Err(too_long());
            }
            let mut body = Vec::new();
            input.take(length).read_to_end(&mut body).await?;
            return Ok(Some(body));
        }
    }
    Ok(None)
}

fn too_long() -> io::Error {
    let limit = MAX_MESSAGE_BYTES >> 20;
    io::Error::other(format!("a message is longer than {limit} MiB"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    async fn messages(mut input: &[u8], framing: Framing) -> (Vec<Value>, Vec<String>) {
        let tail = Tail::default();
        let mut messages = Vec::new();
        while let Some(message) = read_message(&mut input, framing, &tail).await.unwrap() {
            messages.push(message);
        }
        (messages, tail.0.locked().iter().cloned().collect())
    }

    #[tokio::test]
    async fn a_line_that_is_no_message_is_skipped_and_kept() {
        let input = b"\x1b[1mWelcome\x1b[0m\n{\"a\":1}\r\n\n7\n{\"b\":2}";

        let (messages, tail) = messages(input, Framing::Lines).await;

        assert_eq!(messages, [json!({"a": 1}), json!({"b": 2})]);
        assert_eq!(tail, ["Welcome", "7"]);
    }

    #[tokio::test]
    async fn what_is_no_character_does_not_lose_its_message() {
        let halves = br#"{"a":"\ud83d \uDE00 \ud83d\ude00 \\ud83d \ud83d"}"#;
        let input = [&halves[..], b"\n{\"b\":\"\xff\"}"].concat();

        let (messages, _) = messages(&input, Framing::Lines).await;

        let text = "\u{fffd} \u{fffd} \u{1f600} \\ud83d \u{fffd}";
        assert_eq!(messages, [json!({"a": text}), json!({"b": "\u{fffd}"})]);
    }

    #[tokio::test]
    async fn frames_are_read_by_their_length_in_bytes() {
        let input = "Welcome\nContent-Length: 10\r\nContent-Type: x\r\n\r\n{\"a\":\"é\"}\
                     content-length: 2\r\n\r\n{}";

        let (messages, tail) = messages(input.as_bytes(), Framing::ContentLength).await;

        assert_eq!(messages, [json!({"a": "é"}), json!({})]);
        assert_eq!(tail, ["Welcome"]);
    }

    #[tokio::test]
    async fn a_frame_past_the_limit_is_refused_unread() {
        let mut input = &b"Content-Length: 99999999999\r\n\r\n"[..];

        let read = read_message(&mut input, Framing::ContentLength, &Tail::default()).await;

        assert!(read.unwrap_err().to_string().contains("longer than"));
    }
}
