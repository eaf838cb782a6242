//! Starts `llama-server` for a model on this machine. It ends when greenroom does.

use std::collections::HashMap;
use std::time::Duration;

use tokio::io::{AsyncReadExt, sink as nowhere};
use tokio::sync::Mutex;

use super::{Progress, Sink, http};
use crate::error::{Error, Result};
use crate::process::{Job, Running};
use crate::settings::Environment;
use crate::text::one_line;
use crate::timer::Stopwatch;

/// Small, and trained to call tools.
const DEFAULT_MODEL: &str = "ggml-org/Qwen3-1.7B-GGUF";
/// A download says something all the time, so a server that is silent this long is stuck.
const PATIENCE: Duration = Duration::from_secs(600);

#[derive(Default)]
pub struct Servers(Mutex<HashMap<String, (String, Running)>>);

impl Servers {
    /// `model` is a `.gguf` file or a Hugging Face repository.
    pub async fn address(&self, model: &str, env: &Environment, sink: Sink<'_>) -> Result<String> {
        let mut servers = self.0.lock().await;
        servers.retain(|_, (_, running)| matches!(running.child.try_wait(), Ok(None)));
        if let Some((address, _)) = servers.get(model) {
            return Ok(address.clone());
        }
        let started = start(
            if model.is_empty() {
                DEFAULT_MODEL
            } else {
                model
            },
            env,
            sink,
        )
        .await?;
        Ok(servers.entry(model.to_owned()).or_insert(started).0.clone())
    }
}

async fn start(model: &str, env: &Environment, sink: Sink<'_>) -> Result<(String, Running)> {
    let port = std::net::TcpListener::bind("127.0.0.1:0")
        .and_then(|listener| listener.local_addr())
        .map_err(Error::new)?
        .port()
        .to_string();
    let source = match env.path(model, &env.cwd) {
        file if model.ends_with(".gguf") && !file.is_file() => {
            return Err(Error::new(format!("there is no file {}", file.display())));
        }
        file if model.ends_with(".gguf") => ["--model".to_owned(), file.display().to_string()],
        _ => ["--hf-repo".to_owned(), model.to_owned()],
    };
    let words = [
        "llama-server",
        "--jinja",
        "--host",
        "127.0.0.1",
        "--port",
        &port,
        &source[0],
        &source[1],
    ];
    let mut running = Job::new(words, &env.cwd, env.variables.clone())
        .start()
        .map_err(|error| {
            Error::new(error).hint("install llama.cpp, so that llama-server is on PATH")
        })?;
    let (Some(mut stdout), Some(mut stderr)) =
        (running.child.stdout.take(), running.child.stderr.take())
    else {
        return Err(Error::new("llama-server has no output"));
    };
    let health = format!("http://127.0.0.1:{port}/health");
    let client = http::client(&health).map_err(Error::new)?;
    let (mut out, mut err, mut log, mut last_word) =
        (Vec::new(), Vec::new(), String::new(), Stopwatch::start());
    let mut ticks = tokio::time::interval(Duration::from_millis(200));
    loop {
        tokio::select! {
            Ok(1..) = stdout.read_buf(&mut out) => {}
            Ok(1..) = stderr.read_buf(&mut err) => {}
            _ = ticks.tick() => {
                if !out.is_empty() || !err.is_empty() {
                    (log, last_word) = (String::from_utf8_lossy(&[std::mem::take(&mut out), std::mem::take(&mut err)].concat()).into_owned(), Stopwatch::start());
                    let line = log.rsplit(['\r', '\n']).find(|line| !line.trim().is_empty()).unwrap_or_default();
                    sink(Progress::Waiting(format!("starting llama-server: {}", one_line(line, 100)), None));
                }
                if client.get(&health).timeout(Duration::from_secs(2)).send().await.is_ok_and(|answer| answer.status().is_success()) {
                    break;
                }
                if !matches!(running.child.try_wait(), Ok(None)) || last_word.elapsed() > PATIENCE {
                    _ = tokio::time::timeout(Duration::from_millis(200), stderr.read_to_string(&mut log)).await;
                    return Err(Error::new(format!("llama-server did not start: {}", log[log.ceil_char_boundary(log.len().saturating_sub(600))..].trim())));
                }
            }
        }
    }
    tokio::spawn(async move { tokio::io::copy(&mut stdout, &mut nowhere()).await });
    tokio::spawn(async move { tokio::io::copy(&mut stderr, &mut nowhere()).await });
    Ok((format!("http://127.0.0.1:{port}/v1"), running))
}
