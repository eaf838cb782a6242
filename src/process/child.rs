//! A running child process, in a session of its own.
//!
//! The new session detaches the child from the terminal, and identifies its descendants so that
//! they can all be killed.

use std::mem::MaybeUninit;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;
use std::{io, ptr, thread};

use rustix::process::{Pid, setsid};
use tokio::process::Command;

use super::sandbox::Sandbox;
use super::tree::{JobId, ProcessTree};
use super::watchdog::Watchdog;

/// How often to check whether a child that was dropped and killed has exited.
const REAP_INTERVAL: Duration = Duration::from_millis(10);

/// A child process. Dropping it kills the child and everything that it started.
pub struct Child {
    /// The process, which is taken only on drop.
    process: Option<tokio::process::Child>,
    tree: ProcessTree,
}

impl Child {
    /// Starts `command` in a new session, inside `sandbox` if there is one.
    pub(super) fn spawn(
        mut command: Command,
        job: JobId,
        sandbox: Option<Arc<Sandbox>>,
    ) -> io::Result<Self> {
        let watchdog = Watchdog::get();
        let before_exec = move || {
            setsid()?;
            // The child registers itself, so it never runs without the watchdog knowing of it.
            watchdog.register_current_process(job.number());
            if let Some(sandbox) = &sandbox {
                sandbox.enter()?;
            }
            reset_signals();
            Ok(())
        };
        // SAFETY: the closure only makes system calls. It does not allocate or take a lock.
        unsafe { command.pre_exec(before_exec) };

        let spawned = command.spawn();
        let process = spawned.inspect_err(|_| watchdog.unregister(job.number()))?;
        let pid = process.id().and_then(|id| Pid::from_raw(id.cast_signed()));
        Ok(Self {
            tree: ProcessTree::new(pid.ok_or(io::ErrorKind::NotFound)?, job),
            process: Some(process),
        })
    }

    pub fn pid(&self) -> Pid {
        self.tree.leader()
    }

    pub fn is_running(&mut self) -> bool {
        let status = self.process.as_mut().map(|process| process.try_wait());
        matches!(status, Some(Ok(None)))
    }

    /// Waits for the child itself to exit. Its descendants may still be running.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        let process = self.process.as_mut().ok_or(io::ErrorKind::NotFound)?;
        process.wait().await
    }

    /// Asks the child's process group to exit, with `SIGTERM`.
    pub fn terminate(&self) {
        self.tree.terminate();
    }

    /// Kills the child and all its descendants.
    pub fn kill_tree(&mut self) {
        self.tree.kill();
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.kill_tree();
        // A killed process may take a moment to exit, and stays a zombie until it is waited for.
        // A thread does that, because tokio would do it only while its runtime is still running.
        if self.is_running()
            && let Some(mut process) = self.process.take()
        {
            _ = thread::Builder::new().spawn(move || {
                while let Ok(None) = process.try_wait() {
                    thread::sleep(REAP_INTERVAL);
                }
            });
        }
    }
}

/// Gives every signal its default action, and unblocks them all. Otherwise a signal that is
/// ignored or blocked here, as under `nohup`, would stay so in the child.
fn reset_signals() {
    const STANDARD_SIGNALS: std::ops::Range<libc::c_int> = 1..32;
    let mut empty_set = MaybeUninit::uninit();
    // SAFETY: these calls are async-signal-safe, and `sigemptyset` fills the set before it is read.
    unsafe {
        for number in STANDARD_SIGNALS {
            libc::signal(number, libc::SIG_DFL);
        }
        libc::sigemptyset(empty_set.as_mut_ptr());
        libc::sigprocmask(libc::SIG_SETMASK, empty_set.as_ptr(), ptr::null_mut());
    }
}
