//! The stdio transport, for an MCP server that runs as a child process.
//!
//! The protocol reserves the server's stdout for messages, one to a line, but many servers also
//! print banners or logs there. So stdout is filtered: messages go on to rmcp, and other lines go
//! to the [`ServerLog`], as all of stderr does.

use std::collections::BTreeMap;
use std::iter;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream, duplex};
use tokio::net::unix::pipe;
use tokio::time::timeout;

use super::server_log::{ServerLog, Stream};
use crate::process::{Child, Job};
use crate::settings::Settings;

const MAX_MESSAGE_BYTES: usize = 32 << 20;
/// A longer line of stderr is logged in pieces.
const MAX_STDERR_LINE_BYTES: usize = 4_000;
const MESSAGE_BUFFER_BYTES: usize = 64 << 10;
/// How long a server gets to exit, first after its input is closed and then after `SIGTERM`.
const GRACE_PERIOD: Duration = Duration::from_millis(300);

/// The streams that rmcp reads the server's messages from, and writes its own to.
pub type Transport = (DuplexStream, pipe::Sender);

/// Builds the job that runs a server. `cwd` is relative to the project, and defaults to it.
pub fn job(
    command: &String,
    args: &[String],
    env: &BTreeMap<String, String>,
    cwd: Option<&str>,
    settings: &Settings,
) -> Result<Job, String> {
    let cwd = settings
        .env
        .absolute_path(cwd.unwrap_or("."), &settings.env.project);
    if !cwd.is_dir() {
        return Err(format!("its `cwd`, {}, is not a folder", cwd.display()));
    }
    let mut variables = settings.child_env();
    variables.extend(env.clone());
    Ok(Job::new(iter::once(command).chain(args), &cwd, variables))
}

/// Starts a server, and the tasks that read its output until it exits.
pub fn start(job: &Job, log: &Arc<ServerLog>) -> Result<(Child, Transport), String> {
    let (process, pipes) = job.start().map_err(|error| error.to_string())?;
    let (message_writer, message_reader) = duplex(MESSAGE_BUFFER_BYTES);
    tokio::spawn(filter_stdout(pipes.stdout, message_writer, log.clone()));
    tokio::spawn(log_stderr(pipes.stderr, log.clone()));
    Ok((process, (message_reader, pipes.stdin)))
}

/// Gives a server whose input was closed a moment to exit, then terminates it, then kills it.
pub async fn stop(mut process: Child) {
    if timeout(GRACE_PERIOD, process.wait()).await.is_err() {
        process.terminate();
        _ = timeout(GRACE_PERIOD, process.wait()).await;
    }
    process.kill_tree();
}

async fn filter_stdout(stdout: pipe::Receiver, mut messages: DuplexStream, log: Arc<ServerLog>) {
    let mut reader = BufReader::new(stdout);
    while let Some(line) = read_line(&mut reader, MAX_MESSAGE_BYTES).await {
        if line.len() == MAX_MESSAGE_BYTES {
            log.push(Stream::Stderr, "a message is larger than 32 MiB");
            return;
        }
        if !is_message(&line) {
            log_line(&log, Stream::Stdout, &line);
        } else if messages.write_all(&line).await.is_err() {
            return;
        }
    }
}

async fn log_stderr(stderr: pipe::Receiver, log: Arc<ServerLog>) {
    let mut reader = BufReader::new(stderr);
    while let Some(line) = read_line(&mut reader, MAX_STDERR_LINE_BYTES).await {
        log_line(&log, Stream::Stderr, &line);
    }
}

/// Reads a line, or its next `limit` bytes. Returns `None` when the stream ends or fails.
async fn read_line(reader: &mut BufReader<pipe::Receiver>, limit: usize) -> Option<Vec<u8>> {
    let mut line = Vec::new();
    match reader.take(limit as u64).read_until(b'\n', &mut line).await {
        Ok(1..) => Some(line),
        _ => None,
    }
}

/// Returns whether a line looks like JSON-RPC, as opposed to text or a log record in JSON.
fn is_message(line: &[u8]) -> bool {
    const KEY: &[u8] = b"jsonrpc";
    line.trim_ascii_start().starts_with(b"{") && line.windows(KEY.len()).any(|bytes| bytes == KEY)
}

fn log_line(log: &ServerLog, stream: Stream, line: &[u8]) {
    if !line.trim_ascii().is_empty() {
        log.push(stream, &String::from_utf8_lossy(line));
    }
}
