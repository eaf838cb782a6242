//! Starting a child: its session, environment, deadline, output and sandbox. The only place that spawns.

mod capture;
mod child;
mod reaper;
mod sandbox;

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

pub use capture::Capture;
use child::{Child, Launch};
pub use sandbox::Jail;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe;

use crate::timer;

/// Linux refuses a single argument of 128 KiB or more.
const LONGEST_ARGUMENT: usize = 100_000;

#[derive(Clone)]
pub struct Job {
    pub words: Vec<OsString>,
    pub cwd: PathBuf,
    /// All of the child's environment.
    pub variables: BTreeMap<String, String>,
    pub input: Vec<u8>,
    pub timeout: Duration,
    pub jail: Option<Arc<Jail>>,
    /// Whether to add the variable by which a descendant that left the session is still found.
    pub marked: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// After a signal, 128 and its number, as in a shell.
    Exited(i32),
    TimedOut,
}

pub struct Output {
    pub ending: Ending,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

/// A running child. Dropping it ends the child and all that it started.
pub struct Running {
    /// First, so that the child is killed before it is waited for.
    family: reaper::Family,
    pub child: Child,
}

impl Job {
    pub fn new(
        words: impl IntoIterator<Item = impl Into<OsString>>,
        cwd: &Path,
        variables: BTreeMap<String, String>,
    ) -> Self {
        let words = words.into_iter().map(Into::into).collect();
        Self {
            words,
            cwd: cwd.to_owned(),
            variables,
            input: Vec::new(),
            timeout: Duration::from_secs(120),
            jail: None,
            marked: true,
        }
    }

    /// A line for a fresh bash, which reads no start-up file and inherits no functions.
    pub fn shell(line: &str, cwd: &Path, mut variables: BTreeMap<String, String>) -> Self {
        let steers_bash = [
            "BASH_ENV",
            "ENV",
            "CDPATH",
            "SHELLOPTS",
            "BASHOPTS",
            "GLOBIGNORE",
            "OLDPWD",
        ];
        variables.retain(|name, _| {
            !steers_bash.contains(&name.as_str()) && !name.starts_with("BASH_FUNC_")
        });
        variables.insert("PWD".to_owned(), cwd.to_string_lossy().into_owned());
        Self::new(bash_arguments(line), cwd, variables)
    }

    /// Runs to the end, and hands over stdout and stderr as one stream.
    pub async fn stream(&self, mut sink: impl FnMut(&[u8])) -> io::Result<Ending> {
        let mut running = self.spawn(!self.input.is_empty(), false)?;
        let reader = running
            .child
            .stdout
            .take()
            .ok_or(io::ErrorKind::BrokenPipe)?;
        self.supervise(&mut running, drain(reader, &mut sink)).await
    }

    /// Runs to the end, and keeps up to `limit` bytes of stdout.
    pub async fn output(&self, limit: usize) -> io::Result<Output> {
        let (mut stdout, mut stderr) = (Vec::new(), Capture::new(8_000, None));
        let keep = |bytes: &[u8]| {
            stdout.extend_from_slice(&bytes[..bytes.len().min(limit - stdout.len())])
        };
        let ending = self.split(keep, |bytes| stderr.push(bytes)).await?;
        Ok(Output {
            ending,
            stdout,
            stderr: stderr.finish().trim().to_owned(),
        })
    }

    /// Runs to the end, and hands over stdout and stderr apart.
    pub async fn split(
        &self,
        mut out: impl FnMut(&[u8]),
        mut err: impl FnMut(&[u8]),
    ) -> io::Result<Ending> {
        let mut running = self.spawn(!self.input.is_empty(), true)?;
        let (Some(stdout), Some(stderr)) =
            (running.child.stdout.take(), running.child.stderr.take())
        else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        self.supervise(&mut running, async {
            _ = tokio::join!(drain(stdout, &mut out), drain(stderr, &mut err))
        })
        .await
    }

    /// Starts a server with all three streams piped. The timeout does not apply.
    pub fn start(&self) -> io::Result<Running> {
        self.spawn(true, true)
    }

    fn spawn(&self, has_input: bool, has_own_stderr: bool) -> io::Result<Running> {
        let output = || {
            let (ours, theirs) = io::pipe()?;
            io::Result::Ok((
                pipe::Receiver::from_owned_fd(ours.into())?,
                OwnedFd::from(theirs),
            ))
        };
        let (stdin, their_stdin) = match has_input.then(io::pipe).transpose()? {
            Some((theirs, ours)) => (
                Some(pipe::Sender::from_owned_fd(ours.into())?),
                OwnedFd::from(theirs),
            ),
            None => (None, std::fs::File::open("/dev/null")?.into()),
        };
        let (stdout, their_stdout) = output()?;
        let (stderr, their_stderr) = has_own_stderr.then(output).transpose()?.unzip();
        let mark = self.marked.then(reaper::fresh_mark);
        let mut child = Launch::new(
            &self.words,
            &self.cwd,
            &self.variables,
            mark.as_deref(),
            self.jail.as_deref(),
        )
        .and_then(|launch| {
            launch.start([
                &their_stdin,
                &their_stdout,
                their_stderr.as_ref().unwrap_or(&their_stdout),
            ])
        })
        .map_err(|error| {
            let program = self.words.first().cloned().unwrap_or_default();
            io::Error::new(
                error.kind(),
                format!("cannot start {}: {error}", program.display()),
            )
        })?;
        (child.stdin, child.stdout, child.stderr) = (stdin, Some(stdout), stderr);
        Ok(Running {
            family: reaper::Family::new(child.id, mark),
            child,
        })
    }

    async fn supervise(
        &self,
        running: &mut Running,
        reading: impl Future<Output = ()>,
    ) -> io::Result<Ending> {
        let stdin = running.child.stdin.take();
        let feeding = async {
            if let Some(mut stdin) = stdin {
                // A command need not read its input.
                _ = stdin.write_all(&self.input).await;
            }
        };
        let mut talking = std::pin::pin!(futures_util::future::maybe_done(async {
            tokio::join!(feeding, reading)
        }));
        let waiting = async {
            tokio::select! {
                status = running.child.wait() => status,
                () = &mut talking => running.child.wait().await,
            }
        };
        let status = timer::timeout(self.timeout, waiting).await;
        running.family.end();
        // What is still in the pipe. Only a process that could not be ended can hold it open.
        _ = timer::timeout(Duration::from_secs(1), talking).await;
        Ok(match status {
            Ok(status) => status.map(|status| {
                Ending::Exited(
                    status
                        .code()
                        .or(status.signal().map(|signal| 128 + signal))
                        .unwrap_or(1),
                )
            })?,
            Err(_) => Ending::TimedOut,
        })
    }
}

impl Running {
    pub fn ask_to_end(&self) {
        self.family.ask_to_end();
    }
}

impl Ending {
    pub fn is_success(self) -> bool {
        self == Self::Exited(0)
    }
}

impl std::fmt::Display for Ending {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Exited(code) => write!(f, "exit {code}"),
            Self::TimedOut => f.write_str("timed out"),
        }
    }
}

/// The arguments with which bash runs `line`. A line that is too long for one argument is passed
/// in pieces, which bash joins again.
fn bash_arguments(line: &str) -> Vec<String> {
    let mut arguments = ["bash", "--norc", "-c", "--"].map(str::to_owned).to_vec();
    if line.len() <= LONGEST_ARGUMENT {
        arguments.push(line.to_owned());
        return arguments;
    }
    let mut pieces = Vec::new();
    let mut joined = String::new();
    let mut rest = line;
    while !rest.is_empty() {
        let (piece, after) = rest.split_at(rest.floor_char_boundary(LONGEST_ARGUMENT));
        pieces.push(piece.to_owned());
        joined.push_str(&format!("${{{}}}", pieces.len()));
        rest = after;
    }
    // `set --` keeps the line from seeing the pieces as its own `$1` and `$2`.
    arguments.push(format!("eval \"set --; {joined}\""));
    arguments.push("bash".to_owned());
    arguments.extend(pieces);
    arguments
}

/// Waits for a job from code that is not asynchronous, on any thread.
#[cfg(test)]
pub fn block_on<T: Send>(work: impl Future<Output = io::Result<T>> + Send) -> io::Result<T> {
    let run = || {
        tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?
            .block_on(work)
    };
    std::thread::scope(|scope| scope.spawn(run).join())
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Hands the terminal to the person's own editor until it ends. `editor` may hold flags.
pub fn edit(editor: &str, file: &Path) -> io::Result<std::process::ExitStatus> {
    std::process::Command::new("sh")
        .args(["-c", &format!("{editor} \"$1\""), "sh"])
        .arg(file)
        .status()
}

async fn drain(mut from: impl AsyncRead + Unpin, sink: &mut impl FnMut(&[u8])) {
    let mut buffer = Vec::with_capacity(64 << 10);
    while from
        .read_buf(&mut buffer)
        .await
        .is_ok_and(|length| length > 0)
    {
        sink(&buffer);
        buffer.clear();
    }
}
