//! Confines a child's writing to given folders, with Landlock. Other systems have no sandbox.

use std::io;
use std::os::fd::OwnedFd;
use std::path::PathBuf;

/// A ruleset, made once and entered by each child.
#[derive(Debug)]
pub struct Jail(#[cfg_attr(not(target_os = "linux"), expect(dead_code))] OwnedFd);

impl Jail {
    pub fn is_available() -> bool {
        static AVAILABLE: std::sync::LazyLock<bool> =
            std::sync::LazyLock::new(|| matches!(Jail::new(&[]), Ok(Some(_))));
        *AVAILABLE
    }
}

#[cfg(target_os = "linux")]
impl Jail {
    /// `None` where the kernel has no Landlock. Paths that do not exist are passed over.
    pub fn new(writable: &[PathBuf]) -> io::Result<Option<Self>> {
        use landlock::{
            ABI, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, path_beneath_rules,
        };

        let writing = AccessFs::from_write(ABI::V3);
        let ruleset = Ruleset::default()
            .handle_access(writing)
            .and_then(Ruleset::create);
        let ruleset = ruleset
            .and_then(|ruleset| ruleset.add_rules(path_beneath_rules(writable, writing)))
            .map_err(io::Error::other)?;
        Ok(Option::<OwnedFd>::from(ruleset).map(Self))
    }

    /// Called by the child, before it executes.
    pub(super) fn enter(&self) -> io::Result<()> {
        use std::os::fd::AsRawFd;

        // SAFETY: both calls take plain numbers, and the descriptor is open for as long as `self` lives.
        let failed = unsafe {
            libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0
                || libc::syscall(libc::SYS_landlock_restrict_self, self.0.as_raw_fd(), 0) != 0
        };
        if failed {
            Err(io::Error::last_os_error())
        } else {
            Ok(())
        }
    }
}

#[cfg(not(target_os = "linux"))]
impl Jail {
    pub fn new(_: &[PathBuf]) -> io::Result<Option<Self>> {
        Ok(None)
    }

    pub(super) fn enter(&self) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
