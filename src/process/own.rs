//! Changes what the system does with greenroom's own process.

use std::mem::MaybeUninit;
use std::{io, ptr};

use rustix::process::{Resource, getrlimit, setrlimit};

/// The most that every version of macOS accepts.
const OPEN_FILES: u64 = 10_240;

/// Raises the limit on open files, as far as that is allowed. macOS starts programs with 256, which
/// parallel commands and servers use up, and it ties the number of watched folders to that limit.
pub fn raise_open_file_limit() {
    let mut limit = getrlimit(Resource::Nofile);
    if limit.current.is_some_and(|current| current < OPEN_FILES) {
        limit.current = Some(limit.maximum.unwrap_or(OPEN_FILES).min(OPEN_FILES));
        _ = setrlimit(Resource::Nofile, limit);
    }
}

/// Has glibc's allocator grow its heaps by a mebibyte at a time. It grows those of other threads
/// page by page, and each step holds up all threads. Pages that are never used take no memory.
pub fn tune_allocator() {
    // SAFETY: the call only sets a number, and no other thread is running yet.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::mallopt(libc::M_TOP_PAD, 1 << 20);
    }
}

/// Runs `task` while `SIGTSTP` stops this process, as it does when it has no handler.
///
/// `SIGSTOP` would need no such change, but it also stops a process that no shell can continue.
pub fn with_default_stop_signal<T>(task: impl FnOnce() -> T) -> io::Result<T> {
    let mut handler = MaybeUninit::uninit();
    // SAFETY: the first call only fills `handler`, and the second installs no handler.
    unsafe {
        if libc::sigaction(libc::SIGTSTP, ptr::null(), handler.as_mut_ptr()) != 0 {
            return Err(io::Error::last_os_error());
        }
        libc::signal(libc::SIGTSTP, libc::SIG_DFL);
    }
    let output = task();
    // SAFETY: this puts back what was there.
    unsafe { libc::sigaction(libc::SIGTSTP, handler.as_ptr(), ptr::null_mut()) };
    Ok(output)
}
