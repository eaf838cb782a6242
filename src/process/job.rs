//! Describes a command, and runs it with its input, output and timeout.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::io::{self, PipeWriter};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::maybe_done;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe;
use tokio::process::Command;
use tracing::{debug, warn};

use super::capture::Capture;
use super::child::Child;
use super::sandbox::Sandbox;
use super::tree::JobId;
use super::watchdog::JOB_VARIABLE;
use crate::timer;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
/// How long to read what is left in the pipes after the processes were killed. Only a process that
/// could not be killed can hold a pipe open for that long.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);
/// Linux refuses a single argument of 128 KiB or more.
const MAX_ARGUMENT_BYTES: usize = 100_000;
const MAX_STDERR_BYTES: usize = 8_000;
const READ_BUFFER_BYTES: usize = 64 << 10;

/// Variables that make bash run other code, or change what a command line means.
const BASH_CONTROL_VARIABLES: &[&str] = &[
    "BASH_ENV",
    "ENV",
    "CDPATH",
    "SHELLOPTS",
    "BASHOPTS",
    "GLOBIGNORE",
    "OLDPWD",
];

/// A command to run.
#[derive(Clone)]
pub struct Job {
    /// The program and its arguments. The program is looked up on the `PATH` in `variables`.
    pub argv: Vec<OsString>,
    pub cwd: PathBuf,
    /// The child's whole environment. Nothing is inherited from this process.
    pub env: BTreeMap<String, String>,
    /// The bytes to write to the child's stdin.
    pub input: Vec<u8>,
    pub timeout: Duration,
    /// The sandbox that limits where the child can write.
    pub sandbox: Option<Arc<Sandbox>>,
    /// Whether to set `GREENROOM_JOB`, by which descendants that leave the session are found.
    pub sets_marker: bool,
}

/// How a job ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum JobStatus {
    /// The exit code. After a signal it is 128 plus the signal's number, as in a shell.
    Exited(i32),
    TimedOut,
}

/// The result of [`Job::output`].
pub struct Output {
    pub status: JobStatus,
    pub stdout: Vec<u8>,
    /// The start and the end of stderr, trimmed.
    pub stderr: String,
}

/// The standard streams of a child that was started with [`Job::start`].
pub struct Pipes {
    pub stdin: pipe::Sender,
    pub stdout: pipe::Receiver,
    pub stderr: pipe::Receiver,
}

impl Job {
    /// Creates a job with no input, no sandbox and the default timeout.
    pub fn new(
        argv: impl IntoIterator<Item = impl Into<OsString>>,
        cwd: &Path,
        variables: BTreeMap<String, String>,
    ) -> Self {
        Self {
            argv: argv.into_iter().map(Into::into).collect(),
            cwd: cwd.to_owned(),
            env: variables,
            input: Vec::new(),
            timeout: DEFAULT_TIMEOUT,
            sandbox: None,
            sets_marker: true,
        }
    }

    /// Creates a job that runs `line` in a bash with no startup file and no inherited functions.
    pub fn shell(line: &str, cwd: &Path, mut variables: BTreeMap<String, String>) -> Self {
        variables.retain(|name, _| {
            !BASH_CONTROL_VARIABLES.contains(&name.as_str()) && !name.starts_with("BASH_FUNC_")
        });
        variables.insert("PWD".to_owned(), cwd.to_string_lossy().into_owned());
        Self::new(bash_argv(line), cwd, variables)
    }

    /// Runs the job, and passes stdout and stderr to `on_output` as one stream.
    pub async fn stream(&self, on_output: impl FnMut(&[u8])) -> io::Result<JobStatus> {
        let (reader, writer) = output_pipe()?;
        let reading = read_all(reader, on_output);
        self.run(writer.try_clone()?, writer, reading).await
    }

    /// Runs the job, and passes stdout and stderr to separate callbacks.
    pub async fn stream_separately(
        &self,
        on_stdout: impl FnMut(&[u8]),
        on_stderr: impl FnMut(&[u8]),
    ) -> io::Result<JobStatus> {
        let (stdout, child_stdout) = output_pipe()?;
        let (stderr, child_stderr) = output_pipe()?;
        let reading = async {
            tokio::join!(read_all(stdout, on_stdout), read_all(stderr, on_stderr));
        };
        self.run(child_stdout, child_stderr, reading).await
    }

    /// Runs the job, and returns its output with the first `limit` bytes of stdout.
    pub async fn output(&self, limit: usize) -> io::Result<Output> {
        let mut stdout = Vec::new();
        let mut stderr = Capture::new(MAX_STDERR_BYTES, None);
        let on_stdout = |bytes: &[u8]| {
            let kept = bytes.len().min(limit - stdout.len());
            stdout.extend_from_slice(&bytes[..kept]);
        };
        let on_stderr = |bytes: &[u8]| stderr.push(bytes);
        let ending = self.stream_separately(on_stdout, on_stderr).await?;
        Ok(Output {
            status: ending,
            stdout,
            stderr: stderr.finish().trim().to_owned(),
        })
    }

    /// Starts the job as a server, which runs until the child is dropped. The job's input and
    /// timeout do not apply.
    pub fn start(&self) -> io::Result<(Child, Pipes)> {
        let (stdin, child_stdin) = input_pipe()?;
        let (stdout, child_stdout) = output_pipe()?;
        let (stderr, child_stderr) = output_pipe()?;
        let child = self.spawn(child_stdin, child_stdout, child_stderr)?;
        // A server's arguments are not logged, because they often hold credentials.
        debug!(pid = %child.pid(), program = ?self.argv[0], "server process started");
        let pipes = Pipes {
            stdin,
            stdout,
            stderr,
        };
        Ok((child, pipes))
    }

    /// Runs the job until it exits or times out. `reading` consumes the other ends of the pipes.
    async fn run(
        &self,
        stdout: PipeWriter,
        stderr: PipeWriter,
        reading: impl Future<Output = ()>,
    ) -> io::Result<JobStatus> {
        let (stdin, child_stdin) = if self.input.is_empty() {
            (None, Stdio::null())
        } else {
            let (stdin, child_stdin) = input_pipe()?;
            (Some(stdin), child_stdin)
        };
        let mut child = self.spawn(child_stdin, stdout, stderr)?;
        let pid = child.pid();
        debug!(%pid, argv = ?self.argv, sandboxed = self.sandbox.is_some(), "command started");

        let writing = async {
            if let Some(mut stdin) = stdin {
                // A command does not have to read its input.
                _ = stdin.write_all(&self.input).await;
            }
        };
        let mut transfer = pin!(maybe_done(async { tokio::join!(writing, reading) }));
        // The job ends when the child exits, even if a background process still holds the pipes.
        let waiting = async {
            tokio::select! {
                status = child.wait() => status,
                () = &mut transfer => child.wait().await,
            }
        };
        let waited = timer::timeout(self.timeout, waiting).await;
        child.kill_tree();
        _ = timer::timeout(DRAIN_TIMEOUT, transfer).await;

        let ending = match waited {
            Ok(status) => JobStatus::from(status?),
            Err(timer::TimedOut) => JobStatus::TimedOut,
        };
        debug!(%pid, status = %ending, "command ended");
        Ok(ending)
    }

    fn spawn(&self, stdin: Stdio, stdout: PipeWriter, stderr: PipeWriter) -> io::Result<Child> {
        let Some((program, arguments)) = self.argv.split_first() else {
            return Err(io::ErrorKind::InvalidInput.into());
        };
        let mut command = Command::new(program);
        command.args(arguments).current_dir(&self.cwd);
        command.env_clear().envs(&self.env);
        command.stdin(stdin).stdout(stdout).stderr(stderr);
        let id = JobId::next();
        if self.sets_marker {
            command.env(JOB_VARIABLE, id.marker());
        }
        Child::spawn(command, id, self.sandbox.clone()).map_err(|error| {
            warn!(?program, %error, "cannot start a process");
            let message = format!("cannot start {}: {error}", program.display());
            io::Error::new(error.kind(), message)
        })
    }
}

impl JobStatus {
    pub fn is_success(self) -> bool {
        self == Self::Exited(0)
    }
}

impl From<ExitStatus> for JobStatus {
    fn from(status: ExitStatus) -> Self {
        let signal_code = status.signal().map(|signal| 128 + signal);
        Self::Exited(status.code().or(signal_code).unwrap_or(1))
    }
}

impl fmt::Display for JobStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(code) => write!(f, "exit {code}"),
            Self::TimedOut => f.write_str("timed out"),
        }
    }
}

/// Returns the arguments with which bash runs `line`. A line that is too long for one argument is
/// passed in pieces, which bash joins again.
fn bash_argv(line: &str) -> Vec<String> {
    let mut argv = ["bash", "--norc", "-c", "--"].map(str::to_owned).to_vec();
    if line.len() <= MAX_ARGUMENT_BYTES {
        argv.push(line.to_owned());
        return argv;
    }
    let mut pieces = Vec::new();
    let mut joined = String::new();
    let mut rest = line;
    while !rest.is_empty() {
        let (piece, after) = rest.split_at(rest.floor_char_boundary(MAX_ARGUMENT_BYTES));
        pieces.push(piece.to_owned());
        joined.push_str(&format!("${{{}}}", pieces.len()));
        rest = after;
    }
    // `set --` keeps the line from seeing the pieces as its own `$1` and `$2`.
    argv.push(format!("eval \"set --; {joined}\""));
    argv.push("bash".to_owned());
    argv.extend(pieces);
    argv
}

/// Creates a pipe for a child's stdin. Returns our end and the child's.
fn input_pipe() -> io::Result<(pipe::Sender, Stdio)> {
    let (reader, writer) = io::pipe()?;
    Ok((pipe::Sender::from_owned_fd(writer.into())?, reader.into()))
}

/// Creates a pipe for a child's stdout or stderr. Returns our end and the child's.
fn output_pipe() -> io::Result<(pipe::Receiver, PipeWriter)> {
    let (reader, writer) = io::pipe()?;
    Ok((pipe::Receiver::from_owned_fd(reader.into())?, writer))
}

async fn read_all(mut reader: pipe::Receiver, mut on_bytes: impl FnMut(&[u8])) {
    let mut buffer = Vec::with_capacity(READ_BUFFER_BYTES);
    while let Ok(1..) = reader.read_buf(&mut buffer).await {
        on_bytes(&buffer);
        buffer.clear();
    }
}
