//! Ends all that a child started: when the child ends, and when greenroom does, even by `kill -9`.

use std::io::{PipeWriter, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

pub const MARK: &str = "GREENROOM_JOB";

/// Keeps a list of sessions, and ends them when its input closes, as it does however greenroom ends.
const WATCHER: &str = r#"
trap '' INT TERM HUP
open=' '
while read -r sign id; do
  case $sign$open in
    +*) open="$open$id " ;;
    -*" $id "*) open="${open%% $id *} ${open#* $id }" ;;
  esac
done
for id in $open; do kill -s KILL -- "-$id"; pkill -KILL -s "$id"; done
[ "$open" = ' ' ] || for file in $(grep -lz "^GREENROOM_JOB=$1\." /proc/[0-9]*/environ); do
  file=${file#/proc/}; kill -s KILL "${file%/environ}"
done
exit 0
"#;

/// A child and its descendants.
pub struct Family {
    leader: Option<Pid>,
    mark: Option<String>,
}

pub fn fresh_mark() -> String {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    format!(
        "{}.{}",
        std::process::id(),
        COUNT.fetch_add(1, Ordering::Relaxed)
    )
}

/// The watcher's input. It is started with the first child.
pub fn watcher() -> Option<&'static PipeWriter> {
    static INPUT: OnceLock<Option<PipeWriter>> = OnceLock::new();
    let start = || {
        let (reader, writer) = std::io::pipe().ok()?;
        let mut command = Command::new("/bin/sh");
        command
            .args([
                "-c",
                WATCHER,
                "greenroom-reaper",
                &std::process::id().to_string(),
            ])
            .env_clear()
            .env("PATH", "/usr/bin:/bin");
        command
            .current_dir("/")
            .process_group(0)
            .stdin(reader)
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        command.spawn().ok().map(|_| writer)
    };
    INPUT.get_or_init(start).as_ref()
}

/// Called by the child itself before it executes anything, so that there is no moment at which it is not known.
pub fn announce(watcher: Option<&PipeWriter>) {
    tell(watcher, '+', rustix::process::getpid());
}

/// Its number may soon be another process's.
pub fn withdraw(session: Pid) {
    tell(watcher(), '-', session);
}

fn tell(watcher: Option<&PipeWriter>, sign: char, session: Pid) {
    let mut line = std::io::Cursor::new([0; 16]);
    _ = writeln!(line, "{sign} {}", session.as_raw_nonzero());
    if let Some(mut watcher) = watcher {
        _ = watcher.write(&line.get_ref()[..line.position() as usize]);
    }
}

impl Family {
    pub fn new(leader: Pid, mark: Option<String>) -> Self {
        Self {
            leader: Some(leader),
            mark,
        }
    }

    pub fn ask_to_end(&self) {
        self.leader
            .iter()
            .for_each(|leader| _ = kill_process_group(*leader, Signal::TERM));
    }

    pub fn end(&mut self) {
        let Some(leader) = self.leader.take() else {
            return;
        };
        _ = kill_process_group(leader, Signal::KILL);
        for other in started_since(leader) {
            // rustix's own call panics on the session 0 of a kernel thread, or of a process from outside a container.
            // SAFETY: it takes a number and returns one.
            let session =
                Pid::from_raw(unsafe { libc::getsid(other.as_raw_nonzero().get()) }.max(0));
            if session == Some(leader) || (session.is_some() && self.marks(other)) {
                _ = kill_process(other, Signal::KILL);
            }
        }
        withdraw(leader);
    }

    fn marks(&self, process: Pid) -> bool {
        let Some(mark) = &self.mark else { return false };
        let variables = std::fs::read(format!("/proc/{}/environ", process.as_raw_nonzero()))
            .unwrap_or_default();
        let wanted = format!("{MARK}={mark}");
        variables
            .split(|byte| *byte == 0)
            .any(|variable| variable == wanted.as_bytes())
    }
}

impl Drop for Family {
    fn drop(&mut self) {
        self.end();
    }
}

/// The processes that may be younger than `leader`. After a short command there are few, and listing all would cost more than it did.
fn started_since(leader: Pid) -> Vec<Pid> {
    let first = leader.as_raw_nonzero().get();
    let latest = std::fs::read_to_string("/proc/loadavg")
        .ok()
        .and_then(|load| load.split_whitespace().last()?.parse::<i32>().ok());
    match latest.filter(|latest| (first..first + 64).contains(latest)) {
        Some(latest) => (first + 1..=latest).filter_map(Pid::from_raw).collect(),
        None => {
            let all = std::fs::read_dir("/proc").into_iter().flatten().flatten();
            all.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?))
                .collect()
        }
    }
}
