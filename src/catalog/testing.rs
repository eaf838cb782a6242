//! A project in a temporary folder, for unit tests that need a catalog.

use std::collections::BTreeMap;
use std::fs;
use std::sync::Arc;

use tempfile::TempDir;

use super::Library;
use crate::environment::{Environment, Flags};

/// An empty project with its own home folder and no environment variables.
pub struct TestProject {
    pub env: Environment,
    _root: TempDir,
}

impl TestProject {
    pub fn new() -> Self {
        let root = TempDir::new().unwrap();
        let path = root.path().canonicalize().unwrap();
        let project = path.join("project");
        fs::create_dir(&project).unwrap();
        let env = Environment {
            variables: BTreeMap::new(),
            home: path.join("home"),
            cwd: project.clone(),
            project,
            config_home: path.join("home/.config"),
            data_dir: path.join("data"),
            cache_dir: path.join("cache"),
            temp_dir: path.join("temp"),
            flags: Flags::default(),
            scenario: None,
        };
        Self { env, _root: root }
    }

    /// Writes a file, whose path is relative to the project.
    pub fn write(&self, path: &str, text: &str) {
        let path = self.env.project.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// Writes an agent in greenroom's dialect, with `keys` added to its frontmatter.
    pub fn agent(&self, name: &str, keys: &str) {
        let text = format!("---\nname: {name}\ndescription: Helps\n{keys}\n---\nYou are {name}.\n");
        self.write(&format!(".greenroom/agents/{name}.md"), &text);
    }

    pub fn library(&self) -> Arc<Library> {
        Library::open(self.env.clone())
    }
}
