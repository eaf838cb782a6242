//! Helpers for the workbench's unit tests.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use proptest::test_runner::{Config, RngSeed};

use super::outbox::{Effect, Outbox};
use super::request::Request;
use super::shared::Shared;
use crate::catalog::Library;
use crate::environment::{Environment, Flags};
use crate::protocol::{self, Detail, RequestId, RequestKind};

/// An empty project with its own home and data folders, all in a temporary folder.
pub struct TestProject {
    root: tempfile::TempDir,
}

impl TestProject {
    pub fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        Self { root }
    }

    pub fn environment(&self, variables: &[(&str, &str)]) -> Environment {
        let folder = |name: &str| {
            let path = self.root.path().join(name);
            std::fs::create_dir_all(&path).unwrap();
            path
        };
        Environment {
            variables: variables
                .iter()
                .map(|(name, value)| (name.to_string(), value.to_string()))
                .collect(),
            home: folder("home"),
            project: folder("shop"),
            cwd: folder("shop"),
            config_home: folder("config"),
            data_dir: folder("data"),
            cache_dir: folder("cache"),
            temp_dir: folder("tmp"),
            flags: Flags::default(),
            scenario: None,
        }
    }

    /// Writes a file in the project, and returns its path.
    pub fn write(&self, relative_path: &str, text: &str) -> PathBuf {
        let path = self.environment(&[]).project.join(relative_path);
        crate::disk::write(&path, text).unwrap();
        path
    }

    /// Loads the project as it is now.
    pub fn library(&self) -> Arc<Library> {
        Library::open(self.environment(&[]))
    }

    pub fn shared(&self) -> Shared {
        Shared::new(self.library(), Instant::now())
    }
}

/// Returns the configuration for a property test that always tries the same cases.
pub fn seeded() -> Config {
    Config {
        rng_seed: RngSeed::Fixed(9),
        failure_persistence: None,
        ..Config::default()
    }
}

/// Returns a request to run a command that has as many lines as its id.
pub fn command_request(id: RequestId) -> protocol::ApprovalRequest {
    protocol::ApprovalRequest {
        id,
        kind: RequestKind::Call,
        chain: vec!["solo".to_owned()],
        title: "wants to run a command".to_owned(),
        detail: Detail::Command("touch 日本\n".repeat(id as usize)),
        reason: "no rule allows it".to_owned(),
        call: None,
        grant: Some("touch *".to_owned()),
        options: Vec::new(),
    }
}

/// Empties an outbox, and returns the requests to other parts that were in it.
pub fn requests<M: Send + 'static>(out: &mut Outbox<M>) -> Vec<Request> {
    let mut requests = Vec::new();
    for effect in out.take() {
        if let Effect::Request(request) = effect {
            requests.push(request);
        }
    }
    requests
}
