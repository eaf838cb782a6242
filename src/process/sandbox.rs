//! Limits where a child process can write, using Linux's Landlock.
//!
//! Reading and network access are not limited. Other systems have no sandbox.

use std::io;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::LazyLock;

/// A set of writable paths. It is built once, and any number of children can enter it.
#[derive(Debug)]
pub struct Sandbox {
    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    ruleset: OwnedFd,
}

impl Sandbox {
    /// Returns whether this system supports the sandbox.
    pub fn is_available() -> bool {
        static AVAILABLE: LazyLock<bool> =
            LazyLock::new(|| matches!(Sandbox::new(&[]), Ok(Some(_))));
        *AVAILABLE
    }
}

#[cfg(target_os = "linux")]
impl Sandbox {
    /// Creates a sandbox that allows writing only under `writable`. Paths that do not exist are
    /// skipped. Returns `None` if the kernel has no Landlock.
    pub fn new(writable: &[PathBuf]) -> io::Result<Option<Self>> {
        use landlock::{
            ABI, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, path_beneath_rules,
        };

        let write_access = AccessFs::from_write(ABI::V3);
        let ruleset = Ruleset::default()
            .handle_access(write_access)
            .and_then(Ruleset::create)
            .and_then(|ruleset| ruleset.add_rules(path_beneath_rules(writable, write_access)))
            .map_err(io::Error::other)?;
        let descriptor: Option<OwnedFd> = ruleset.into();
        Ok(descriptor.map(|ruleset| Self { ruleset }))
    }

    /// Confines the calling process and its future descendants.
    ///
    /// A child calls this between `fork` and `exec`, so it must not allocate or take a lock.
    pub(super) fn enter(&self) -> io::Result<()> {
        use std::os::fd::AsRawFd;

        let ruleset = self.ruleset.as_raw_fd();
        // SAFETY: both calls take plain numbers, and the descriptor is open while `self` lives.
        let succeeded = unsafe {
            libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0
                && libc::syscall(libc::SYS_landlock_restrict_self, ruleset, 0) == 0
        };
        if succeeded {
            Ok(())
        } else {
            Err(io::Error::last_os_error())
        }
    }
}

#[cfg(not(target_os = "linux"))]
impl Sandbox {
    /// Returns `None`, because this system has no sandbox.
    pub fn new(_writable: &[PathBuf]) -> io::Result<Option<Self>> {
        Ok(None)
    }

    pub(super) fn enter(&self) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
