//! Starting a program in a session of its own, and waiting for it.
//!
//! The standard library can run code before `exec` only by forking, and copying this process's page tables takes as
//! long as starting bash. So on Linux the child borrows the parent's memory until it executes, as in `posix_spawn`.

use std::collections::BTreeMap;
use std::ffi::{CString, OsString, c_char, c_int};
use std::io::{self, PipeWriter, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;

use rustix::process::{Pid, WaitOptions, waitpid};
use tokio::net::unix::pipe;
use tokio::signal::unix::{SignalKind, signal};

use super::{Jail, reaper};

pub struct Child {
    pub stdin: Option<pipe::Sender>,
    pub stdout: Option<pipe::Receiver>,
    pub stderr: Option<pipe::Receiver>,
    pub(super) id: Pid,
    status: Option<ExitStatus>,
}

/// All that the child needs, made beforehand, since it may neither allocate nor take a lock.
pub struct Launch<'a> {
    /// Where the program may be, in the order of the child's `PATH`.
    candidates: Vec<CString>,
    words: Vec<CString>,
    variables: Vec<CString>,
    cwd: CString,
    jail: Option<&'a Jail>,
    watcher: Option<&'static PipeWriter>,
}

impl<'a> Launch<'a> {
    pub fn new(
        words: &[OsString],
        cwd: &Path,
        variables: &BTreeMap<String, String>,
        mark: Option<&str>,
        jail: Option<&'a Jail>,
    ) -> io::Result<Self> {
        let program = words.first().ok_or(io::ErrorKind::InvalidInput)?;
        let search = variables
            .get("PATH")
            .map_or("/usr/bin:/bin", String::as_str);
        let folders = if program.as_encoded_bytes().contains(&b'/') {
            ""
        } else {
            search
        }
        .split(':');
        let text = |text: OsString| CString::new(text.into_encoded_bytes());
        let inherited = variables
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()));
        let all = inherited.filter(|(name, _)| mark.is_none() || *name != reaper::MARK);
        Ok(Self {
            candidates: folders
                .map(|folder| text(Path::new(folder).join(program).into()))
                .collect::<Result<_, _>>()?,
            words: words.iter().cloned().map(text).collect::<Result<_, _>>()?,
            variables: all
                .chain(mark.map(|mark| (reaper::MARK, mark)))
                .map(|(name, value)| CString::new([name, "=", value].concat()))
                .collect::<Result<_, _>>()?,
            cwd: text(cwd.into())?,
            jail,
            watcher: reaper::watcher(),
        })
    }

    /// `streams` become the child's stdin, stdout and stderr.
    pub fn start(&self, streams: [&OwnedFd; 3]) -> io::Result<Child> {
        let list = |texts: &[CString]| {
            texts
                .iter()
                .map(|text| text.as_ptr())
                .chain([std::ptr::null()])
                .collect()
        };
        let (words, variables): (Vec<_>, Vec<_>) = (list(&self.words), list(&self.variables));
        // Executing closes this pipe. A child that could not execute says why on it.
        let (mut failures, failure) = io::pipe()?;
        let id = without_signals(|| {
            branch(&mut || {
                let error = self.execute(streams, &words, &variables);
                _ = (&failure).write(&error.raw_os_error().unwrap_or(libc::EINVAL).to_ne_bytes());
            })
        })?;
        drop(failure);
        let (child, mut code) = (
            Child {
                stdin: None,
                stdout: None,
                stderr: None,
                id,
                status: None,
            },
            [0; 4],
        );
        if failures.read_exact(&mut code).is_err() {
            return Ok(child);
        }
        reaper::withdraw(id);
        Err(io::Error::from_raw_os_error(c_int::from_ne_bytes(code)))
    }

    /// Runs in the child, makes system calls only, and returns only if one fails.
    fn execute(
        &self,
        streams: [&OwnedFd; 3],
        words: &[*const c_char],
        variables: &[*const c_char],
    ) -> io::Error {
        let prepare = || {
            for (number, stream) in (0..).zip(streams) {
                // SAFETY: it takes two numbers. The stream's own is above 2, since Rust keeps those three open.
                checked(unsafe { libc::dup2(stream.as_raw_fd(), number) })?;
            }
            rustix::process::chdir(self.cwd.as_c_str())?;
            rustix::process::setsid()?;
            reaper::announce(self.watcher);
            self.jail.map_or(Ok(()), Jail::enter)
        };
        if let Err(error) = prepare() {
            return error;
        }
        // SAFETY: the handlers and the mask are the child's own, and `sigemptyset` fills the set before it is read.
        unsafe {
            (1..32).for_each(|number| _ = libc::signal(number, libc::SIG_DFL));
            let mut none = MaybeUninit::uninit();
            libc::sigemptyset(none.as_mut_ptr());
            libc::sigprocmask(libc::SIG_SETMASK, none.as_ptr(), std::ptr::null_mut());
        }
        let mut cause = io::Error::from_raw_os_error(libc::ENOENT);
        for candidate in &self.candidates {
            // SAFETY: both lists end in a null, and point to texts that `self` holds.
            unsafe { libc::execve(candidate.as_ptr(), words.as_ptr(), variables.as_ptr()) };
            let error = io::Error::last_os_error();
            match error.raw_os_error() {
                Some(libc::ENOENT | libc::ENOTDIR | libc::ELOOP | libc::ENAMETOOLONG) => {}
                Some(libc::EACCES) => cause = error,
                _ => return error,
            }
        }
        cause
    }
}

impl Child {
    pub fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        if self.status.is_none() {
            let ended = waitpid(Some(self.id), WaitOptions::NOHANG)?;
            self.status = ended.map(|(_, status)| ExitStatus::from_raw(status.as_raw()));
        }
        Ok(self.status)
    }

    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        let mut endings = signal(SignalKind::child())?;
        loop {
            if let Some(status) = self.try_wait()? {
                return Ok(status);
            }
            endings.recv().await.ok_or(io::ErrorKind::Interrupted)?;
        }
    }
}

impl Drop for Child {
    /// It has been killed by now, but may take a moment to die, and must not stay a zombie.
    fn drop(&mut self) {
        if let (Ok(None), id) = (self.try_wait(), self.id) {
            let reap =
                move || rustix::io::retry_on_intr(|| waitpid(Some(id), WaitOptions::empty()));
            _ = std::thread::Builder::new().spawn(reap);
        }
    }
}

/// A handler of the parent's must not run in the child, which starts with this mask.
fn without_signals<T>(work: impl FnOnce() -> T) -> T {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each set is filled before it is read.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
    }
    let result = work();
    // SAFETY: the call above filled `before`.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut()) };
    result
}

/// Runs `child` in a new process, which ends if it returns.
#[cfg(target_os = "linux")]
fn branch(mut child: &mut dyn FnMut()) -> io::Result<Pid> {
    extern "C" fn enter(child: *mut std::ffi::c_void) -> c_int {
        // SAFETY: it points to `branch`'s argument, and that thread stands still.
        unsafe { (*child.cast::<&mut dyn FnMut()>())() };
        127
    }
    let mut stack = MaybeUninit::<[u128; 4096]>::uninit();
    let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
    // SAFETY: the stack is aligned and grows down from its end. With `CLONE_VFORK` this thread goes on only once the
    // child has executed or ended, so the stack and the closure outlive their use.
    let id = unsafe {
        libc::clone(
            enter,
            stack.as_mut_ptr().add(1).cast(),
            flags,
            (&raw mut child).cast(),
        )
    };
    Pid::from_raw(checked(id)?).ok_or_else(|| io::ErrorKind::Other.into())
}

#[cfg(not(target_os = "linux"))]
fn branch(child: &mut dyn FnMut()) -> io::Result<Pid> {
    // SAFETY: `child` makes system calls only.
    Pid::from_raw(checked(unsafe { libc::fork() })?)
        .map(Ok)
        .unwrap_or_else(|| {
            child();
            // SAFETY: it ends the child without running anything of the parent's.
            unsafe { libc::_exit(127) }
        })
}

fn checked(result: c_int) -> io::Result<c_int> {
    if result < 0 {
        Err(io::Error::last_os_error())
    } else {
        Ok(result)
    }
}
