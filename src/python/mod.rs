//! Runs Python extensions in a process of their own.
//!
//! `installer` finds or builds an environment that has what the code needs. `connection` starts
//! `host.py` in it, and speaks JSON-RPC with that in both directions. `messages` has what the two
//! say to each other. Nothing here knows about sessions or trust: `run::PythonModules` does.

mod connection;
mod installer;
pub mod messages;

use std::io;
use std::path::PathBuf;

pub use connection::{Connection, Failure, Responder};
pub use installer::{Installer, Interpreter, describe_interpreter};

use crate::environment::Environment;
use crate::{disk, text};

const HOST_SCRIPT: &str = include_str!("host.py");

/// Returns the folder in the cache that holds all that belongs to Python.
pub fn cache_dir(env: &Environment) -> PathBuf {
    env.cache_dir.join("python")
}

/// Writes the host script to the cache unless it is there, and returns its path.
pub fn host_script(env: &Environment) -> io::Result<PathBuf> {
    let name = format!("host-{}.py", text::short_digest(HOST_SCRIPT));
    let path = cache_dir(env).join("scripts").join(name);
    if !path.exists() {
        disk::write(&path, HOST_SCRIPT)?;
    }
    Ok(path)
}
