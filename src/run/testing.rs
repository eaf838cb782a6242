//! A project in a temporary home, for the unit tests of a run's parts.

use std::sync::Arc;

use serde_json::json;

use super::approvals::{Grants, OnAsk};
use super::context::{RunContext, RunSetup, Storage};
use super::services::Services;
use super::session_plan::SessionPlan;
use crate::catalog::Library;
use crate::definition::Builtin;
use crate::environment::Environment;
use crate::policy::Call;
use crate::tests::environment_in;

pub struct TestProject {
    env: Environment,
    _home: tempfile::TempDir,
}

impl TestProject {
    /// A trusted project with one agent, `solo`, which has these lines in its frontmatter.
    pub fn with_agent(frontmatter: &str) -> Self {
        let temp = tempfile::tempdir().unwrap();
        let mut env = environment_in(temp.path());
        env.flags.trust = true;
        let agent = format!("---\nname: solo\ndescription: Works alone\n{frontmatter}\n---\nGo.\n");
        crate::disk::write(&env.project.join(".greenroom/agents/solo.md"), agent).unwrap();
        Self { env, _home: temp }
    }

    pub fn library(&self) -> Arc<Library> {
        Library::open(self.env.clone())
    }

    pub fn plan(&self) -> SessionPlan {
        let catalog = self.library().current();
        let agent = catalog.agents.get("solo").unwrap().value().unwrap().clone();
        SessionPlan::root(vec![agent], catalog).unwrap()
    }

    /// The services of a session of `solo`, with no model and no loop behind them.
    pub fn services(&self, on_ask: OnAsk, parent: Option<&Services>) -> Services {
        let library = self.library();
        let setup = RunSetup {
            catalog: library.current(),
            library,
            on_ask,
            grants: Grants::default(),
            offers_trust: false,
        };
        let run = RunContext::new(setup, Storage::Temporary).unwrap();
        Services::new(&run, run.next_session_id(), self.plan(), parent)
    }
}

pub fn bash(command: &str) -> Call {
    Call {
        tool: Builtin::Bash.name().to_owned(),
        kind: Builtin::Bash.kind(),
        arguments: json!({"command": command}),
    }
}
