//! Runs `llama-server` for the `local` provider.
//!
//! A server is started on a free loopback port the first time that its model is needed, and is
//! stopped when greenroom exits. Starting can take minutes, because the server may download the
//! model first, so its latest line of output is reported as progress.

use std::collections::HashMap;
use std::net::TcpListener;
use std::time::Duration;

use reqwest::Client;
use tokio::io::{self, AsyncReadExt};
use tokio::sync::Mutex;
use tracing::{debug, info};

use super::{Progress, ProgressSink, http};
use crate::environment::Environment;
use crate::error::{Error, Result};
use crate::process::{Child, Job, Pipes};
use crate::text::one_line;
use crate::timer::Stopwatch;

/// The model for a bare `local`. It is small, and trained to call tools.
const DEFAULT_MODEL: &str = "ggml-org/Qwen3-1.7B-GGUF";
/// A download prints progress all the time, so a server that is silent for this long is stuck.
const IDLE_TIMEOUT: Duration = Duration::from_secs(600);
const POLL_INTERVAL: Duration = Duration::from_millis(200);
const HEALTH_CHECK_TIMEOUT: Duration = Duration::from_secs(2);
/// How much of its last output is shown when a server fails to start.
const ERROR_OUTPUT_BYTES: usize = 600;

/// The running servers, by model name.
#[derive(Default)]
pub struct LocalServers(Mutex<HashMap<String, Server>>);

struct Server {
    base_url: String,
    process: Child,
}

impl LocalServers {
    /// Returns the base URL of the server for `model`, and starts one if none is running.
    ///
    /// `model` is a `.gguf` file, a Hugging Face repository, or empty for the default model.
    pub async fn base_url(
        &self,
        model: &str,
        env: &Environment,
        sink: ProgressSink<'_>,
    ) -> Result<String> {
        let mut servers = self.0.lock().await;
        servers.retain(|_, server| server.process.is_running());
        if let Some(server) = servers.get(model) {
            return Ok(server.base_url.clone());
        }
        let source = if model.is_empty() {
            DEFAULT_MODEL
        } else {
            model
        };
        let server = start(source, env, sink).await?;
        let base_url = server.base_url.clone();
        servers.insert(model.to_owned(), server);
        Ok(base_url)
    }
}

async fn start(model: &str, env: &Environment, sink: ProgressSink<'_>) -> Result<Server> {
    let port = free_port().map_err(Error::new)?.to_string();
    let (model_flag, model_value) = model_arguments(model, env)?;
    let mut argv = vec!["llama-server", "--jinja", "--host", "127.0.0.1"];
    argv.extend(["--port", &port, model_flag, &model_value]);

    info!(model, port, "starting llama-server");
    let job = Job::new(argv, &env.cwd, env.variables.clone());
    let (mut process, mut pipes) = job.start().map_err(|error| {
        Error::new(error).hint("install llama.cpp, so that llama-server is on PATH")
    })?;
    let origin = format!("http://127.0.0.1:{port}");
    wait_until_ready(&mut process, &mut pipes, &origin, sink).await?;

    // The server would block on a full pipe if its output were not read.
    tokio::spawn(async move { io::copy(&mut pipes.stdout, &mut io::sink()).await });
    tokio::spawn(async move { io::copy(&mut pipes.stderr, &mut io::sink()).await });
    Ok(Server {
        base_url: format!("{origin}/v1"),
        process,
    })
}

fn free_port() -> io::Result<u16> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?.port())
}

/// Returns the flag and the value that tell `llama-server` which model to load.
fn model_arguments(model: &str, env: &Environment) -> Result<(&'static str, String)> {
    if !model.ends_with(".gguf") {
        return Ok(("--hf-repo", model.to_owned()));
    }
    let file = env.absolute_path(model, &env.cwd);
    if !file.is_file() {
        return Err(Error::new(format!("there is no file {}", file.display())));
    }
    Ok(("--model", file.display().to_string()))
}

/// Polls the server's health check until it passes, and reports its output meanwhile.
async fn wait_until_ready(
    process: &mut Child,
    pipes: &mut Pipes,
    origin: &str,
    sink: ProgressSink<'_>,
) -> Result<()> {
    let client = http::client(origin).map_err(Error::new)?;
    let mut stdout = Vec::new();
    let mut stderr = Vec::new();
    let mut latest_output = String::new();
    let mut since_output = Stopwatch::start();
    let mut ticks = tokio::time::interval(POLL_INTERVAL);
    loop {
        tokio::select! {
            Ok(1..) = pipes.stdout.read_buf(&mut stdout) => continue,
            Ok(1..) = pipes.stderr.read_buf(&mut stderr) => continue,
            _ = ticks.tick() => {}
        }
        stdout.append(&mut stderr);
        if !stdout.is_empty() {
            latest_output = String::from_utf8_lossy(&stdout).into_owned();
            stdout.clear();
            since_output = Stopwatch::start();
            let line = last_line(&latest_output);
            debug!(line, "llama-server output");
            let status = format!("starting llama-server: {}", one_line(line, 100));
            sink(Progress::Waiting(status, None));
        }
        if is_healthy(&client, origin).await {
            return Ok(());
        }
        if !process.is_running() || since_output.elapsed() > IDLE_TIMEOUT {
            break;
        }
    }

    let reading_rest = pipes.stderr.read_to_string(&mut latest_output);
    _ = tokio::time::timeout(POLL_INTERVAL, reading_rest).await;
    let tail_start = latest_output.len().saturating_sub(ERROR_OUTPUT_BYTES);
    let tail = latest_output[latest_output.ceil_char_boundary(tail_start)..].trim();
    Err(Error::new(format!("llama-server did not start: {tail}")))
}

/// Returns the last line that is not blank. Progress bars end their lines with `\r`.
fn last_line(output: &str) -> &str {
    let mut lines = output.rsplit(['\r', '\n']);
    lines
        .find(|line| !line.trim().is_empty())
        .unwrap_or_default()
}

async fn is_healthy(client: &Client, origin: &str) -> bool {
    let request = client.get(format!("{origin}/health"));
    let response = request.timeout(HEALTH_CHECK_TIMEOUT).send().await;
    response.is_ok_and(|response| response.status().is_success())
}
