//! Keeps in the cache what came of mounting Python code, so that it can be shown without Python.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::PythonCode;
use crate::definition::{Module, PythonTool};
use crate::environment::Environment;
use crate::{disk, text};

const MAX_BYTES: u64 = 4 << 20;

/// What happened when a run last mounted a module with this code and configuration.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LastMount {
    Mounted {
        tools: Vec<PythonTool>,
        /// The events that it has handlers for.
        events: Vec<String>,
    },
    Failed(String),
}

impl LastMount {
    pub fn read(module: &Module, code: &PythonCode, env: &Environment) -> Option<Self> {
        let bytes = disk::read_bytes(&file(module, code, env), MAX_BYTES).ok()?;
        serde_json::from_slice(&bytes).ok()
    }

    /// Stores this. If that fails, a placeholder is shown in its place, so the error is dropped.
    pub fn write(&self, module: &Module, code: &PythonCode, env: &Environment) {
        if Self::read(module, code, env).as_ref() != Some(self)
            && let Ok(json) = serde_json::to_string(self)
        {
            _ = disk::write(&file(module, code, env), json);
        }
    }
}

fn file(module: &Module, code: &PythonCode, env: &Environment) -> PathBuf {
    let mut key = format!("{}\n{}\n", module.id, code.path.display());
    for (name, setting) in &module.config {
        key += &format!("{name}: {}\n", setting.shown);
    }
    for digest in code.digests.iter().flat_map(|digests| digests.values()) {
        key += digest;
    }
    let name = format!("{}.json", text::short_digest(key));
    env.cache_dir.join("python/mounts").join(name)
}
