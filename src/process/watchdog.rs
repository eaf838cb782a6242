//! Kills the running jobs when greenroom dies, even by `kill -9`.
//!
//! The watchdog is a small shell process that reads from a pipe. Each job is registered on that
//! pipe when it starts, and unregistered when it has been killed. However greenroom exits, the
//! pipe closes, and the watchdog kills the jobs that are still registered.

use std::io::{self, Cursor, PipeWriter, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use rustix::process::getpid;
use tracing::warn;

/// The environment variable that marks a job's processes. Its value is greenroom's pid, a dot and
/// the job's number.
pub const JOB_VARIABLE: &str = "GREENROOM_JOB";

/// The watchdog's program. `$1` is greenroom's pid. Each line of input is `+ JOB SESSION` or
/// `- JOB`, and `$running` holds a `JOB:SESSION` word for each registered job.
const SCRIPT: &str = r#"
trap '' INT TERM HUP
running=' '
while read -r sign job session; do
  case $sign$running in
    +*) running="$running$job:$session " ;;
    -*" $job:"*) after=${running#* $job:}; running="${running%% $job:*} ${after#* }" ;;
  esac
done
for entry in $running; do
  session=${entry#*:}
  kill -s KILL -- "-$session"
  pkill -KILL -s "$session"
done
[ "$running" = ' ' ] || for file in $(grep -lz "^GREENROOM_JOB=$1\." /proc/[0-9]*/environ); do
  file=${file#/proc/}
  kill -s KILL "${file%/environ}"
done
exit 0
"#;

/// The connection to the watchdog process.
pub struct Watchdog {
    /// The watchdog's stdin, or `None` if it could not be started.
    input: Option<PipeWriter>,
}

impl Watchdog {
    /// Returns the watchdog, and starts it on first use.
    pub fn get() -> &'static Self {
        static WATCHDOG: OnceLock<Watchdog> = OnceLock::new();
        WATCHDOG.get_or_init(|| {
            let started = start().inspect_err(|error| warn!(%error, "cannot start the watchdog"));
            Self {
                input: started.ok(),
            }
        })
    }

    /// Registers the calling process as the session leader of `job`.
    ///
    /// A child calls this between `fork` and `exec`, so it must not allocate or take a lock.
    pub fn register_current_process(&self, job: u64) {
        // A watchdog that has died must not take the child with it.
        // SAFETY: the call is async-signal-safe, and installs no handler.
        unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
        self.send(format_args!("+ {job} {}", getpid().as_raw_nonzero()));
    }

    /// Unregisters `job`, whose pid may soon belong to another process.
    pub fn unregister(&self, job: u64) {
        self.send(format_args!("- {job}"));
    }

    /// Sends one line in a single write, so that lines from different processes do not mix.
    fn send(&self, message: std::fmt::Arguments) {
        let Some(mut input) = self.input.as_ref() else {
            return;
        };
        let mut line = Cursor::new([0; 64]);
        _ = writeln!(line, "{message}");
        let length = line.position() as usize;
        _ = input.write_all(&line.get_ref()[..length]);
    }
}

/// Starts the watchdog process, and returns its stdin.
fn start() -> io::Result<PipeWriter> {
    let (reader, writer) = io::pipe()?;
    Command::new("/bin/sh")
        .args(["-c", SCRIPT, "greenroom-reaper"])
        .arg(std::process::id().to_string())
        .env_clear()
        .env("PATH", "/usr/bin:/bin")
        .current_dir("/")
        // In its own process group, it does not get the signals that are sent to ours.
        .process_group(0)
        .stdin(reader)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    Ok(writer)
}
