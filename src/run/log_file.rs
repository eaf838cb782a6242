//! Amplifier's `hooks-logging` module: a file with a session's records, one JSON object a line.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::json;

use super::session_plan::SessionPlan;
use crate::definition::{HookModule, Module};
use crate::disk;
use crate::protocol::Event;

pub struct LogFile {
    /// Whether there is a file, and where, is looked up each time, since trust can change it.
    plan: Arc<SessionPlan>,
    run_id: String,
    run_folder: PathBuf,
}

impl LogFile {
    pub fn new(plan: Arc<SessionPlan>, run_id: &str, run_folder: &Path) -> Self {
        Self {
            plan,
            run_id: run_id.to_owned(),
            run_folder: run_folder.to_owned(),
        }
    }

    /// Appends an event's record if the agent has the module. Fails with a warning for the user.
    pub fn append(&self, event: &Event) -> Result<(), String> {
        let plan = self.plan.get();
        if plan.python_module(HookModule::Logging.name()).is_some() {
            return Ok(());
        }
        let Some(module) = plan.hook_module(HookModule::Logging) else {
            return Ok(());
        };
        let Some(record) = event.record() else {
            return Ok(());
        };
        let mut line = json!(record);
        line["at"] = json!(event.at);
        line["session"] = event.session.into();
        line["agent"] = plan.name().into();
        let path = self.path(module);
        append_line(&path, &line.to_string())
            .map_err(|error| format!("hooks-logging cannot write {}: {error}", path.display()))
    }

    fn path(&self, module: &Module) -> PathBuf {
        let Some(template) = module.text("path").or(module.text("session_log_template")) else {
            return self.run_folder.join("events.jsonl");
        };
        let catalog = self.plan.catalog();
        let env = catalog.env();
        let path = template
            .replace("{session_id}", &self.run_id)
            .replace("{project}", &env.project_key());
        env.absolute_path(&path, env.workspace())
    }
}

fn append_line(path: &Path, line: &str) -> io::Result<()> {
    if let Some(folder) = path.parent() {
        disk::create_private_folder(folder)?;
    }
    let mut file = File::options().append(true).create(true).open(path)?;
    file.write_all(format!("{line}\n").as_bytes())
}
