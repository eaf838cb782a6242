//! The stand-in's session: what it was opened with, and the requests that it takes.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, mpsc};

use serde_json::{Value, json};

use super::definitions::{Definition, Definitions, entries, instruction_files};
use super::{read_json, send, turn, user_folder};

pub struct Session {
    pub id: String,
    /// The parameters that it was opened with.
    pub options: Value,
    pub folder: PathBuf,
    pub agents: Definitions,
    pub skills: Definitions,
    pub agent: Mutex<Option<Definition>>,
    /// The parameters of the requests that configure it, in one object.
    pub policy: Mutex<Value>,
    is_aborted: AtomicBool,
    last_id: AtomicU64,
    /// Where each open question waits for its answer.
    questions: Mutex<HashMap<String, mpsc::Sender<Value>>>,
}

impl Session {
    pub fn open(options: &Value, arguments: &[String]) -> Result<Arc<Self>, String> {
        let folder = PathBuf::from(options["workingDirectory"].as_str().unwrap());
        let mut agents = Definitions::agents(&folder);
        let mut skills = Definitions::skills(&folder);
        for plugin in options["pluginDirectories"]
            .as_array()
            .into_iter()
            .flatten()
        {
            let plugin = Path::new(plugin.as_str().unwrap());
            agents.add_plugin_agents(plugin);
            skills.add_plugin_skills(plugin);
        }
        if options["provider"].is_null() {
            agents = Definitions::default();
        }
        let resumed = options["sessionId"].as_str();
        if resumed.is_some() && !options["trustWorkingDirectory"].is_null() {
            return Err("trustWorkingDirectory is only supported with session.create.".into());
        }
        let session = Self {
            id: resumed.map_or_else(|| format!("s{}", std::process::id()), str::to_owned),
            options: options.clone(),
            skills,
            folder,
            agents,
            agent: Mutex::default(),
            policy: Mutex::new(json!({})),
            is_aborted: AtomicBool::new(false),
            last_id: AtomicU64::new(0),
            questions: Mutex::default(),
        };
        if resumed.is_some() && !session.history_file().exists() {
            return Err(format!("Session not found: {}", session.id));
        }
        let errors = json!({"errors": session.agents.errors});
        session.emit(None, "session.custom_agents_updated", errors);
        session.emit(None, "an.event_of_a_later_version", json!({}));
        session.start_hooks_and_servers(arguments);
        Ok(Arc::new(session))
    }

    pub fn handle(self: &Arc<Self>, method: &str, params: &Value) -> Result<Value, String> {
        match method {
            "session.send" => {
                self.is_aborted.store(false, Ordering::SeqCst);
                turn::start(self.clone(), params["prompt"].as_str().unwrap().to_owned());
            }
            "session.abort" | "session.tasks.cancel" => {
                self.is_aborted.store(true, Ordering::SeqCst);
                self.questions.lock().unwrap().clear();
            }
            "session.permissions.handlePendingPermissionRequest" => {
                self.answer(&params["requestId"], &params["result"]);
            }
            "session.options.update" | "session.permissions.configure" => {
                for (key, value) in params.as_object().unwrap() {
                    self.policy.lock().unwrap()[key] = value.clone();
                }
            }
            "session.agent.select" => {
                let agent = self.agents.find(&params["name"]).ok_or("Not found")?;
                *self.agent.lock().unwrap() = Some(agent.clone());
                return Ok(json!({"agent": agent.to_json()}));
            }
            "session.commands.invoke" => {
                let command = self
                    .skills
                    .find_command(&params["name"])
                    .ok_or("Not found")?;
                let skill = self.load_skill(None, &json!(command.name)).unwrap();
                return Ok(json!({"prompt": format!("{}\n{}", skill.body, params["input"])}));
            }
            "session.permissions.locations.apply" => {}
            "session.delete" => _ = fs::remove_dir_all(self.history_file().parent().unwrap()),
            _ => return self.describe(method),
        }
        Ok(json!({"success": true}))
    }

    pub fn emit(&self, child: Option<&str>, kind: &str, data: Value) {
        let event = json!({"type": kind, "agentId": child, "data": data});
        let params = json!({"sessionId": self.id, "event": event});
        send(&json!({"method": "session.event", "params": params}));
    }

    pub fn new_id(&self) -> String {
        format!("id{}", self.last_id.fetch_add(1, Ordering::SeqCst))
    }

    pub fn is_aborted(&self) -> bool {
        self.is_aborted.load(Ordering::SeqCst)
    }

    /// Calls `ask` with a new question's id, and waits for the answer. An abort gives `null`.
    pub fn wait_for_answer(&self, ask: impl FnOnce(&str)) -> Value {
        let id = self.new_id();
        let (sender, answer) = mpsc::channel();
        self.questions.lock().unwrap().insert(id.clone(), sender);
        ask(&id);
        answer.recv().unwrap_or_default()
    }

    pub fn answer(&self, id: &Value, answer: &Value) {
        if let Some(sender) = self.questions.lock().unwrap().remove(id.as_str().unwrap()) {
            _ = sender.send(answer.clone());
        }
    }

    pub fn load_skill(&self, child: Option<&str>, name: &Value) -> Option<&Definition> {
        let skill = self
            .skills
            .find(name)
            .filter(|skill| self.is_enabled(skill))?;
        self.emit(child, "skill.invoked", json!({"name": skill.name}));
        Some(skill)
    }

    /// Whether one of the lists that it was opened with has this name.
    pub fn lists(&self, option: &str, name: &str) -> bool {
        let list = self.options[option].as_array();
        list.is_some_and(|list| list.contains(&name.into()))
    }

    pub fn history_file(&self) -> PathBuf {
        user_folder().join(format!("session-state/{}/history.json", self.id))
    }

    fn is_enabled(&self, skill: &Definition) -> bool {
        !self.lists("disabledSkills", &skill.name)
    }

    fn describe(&self, method: &str) -> Result<Value, String> {
        let mut list = Vec::new();
        Ok(match method {
            "session.agent.list" => {
                list.extend(self.agents.loaded.iter().map(Definition::to_json));
                json!({"agents": list})
            }
            "session.gitHubAuth.getStatus" => json!({"isAuthenticated": false}),
            "session.skills.list" => {
                for skill in &self.skills.loaded {
                    let mut entry = skill.to_json();
                    entry["enabled"] = self.is_enabled(skill).into();
                    list.push(entry);
                }
                json!({"skills": list})
            }
            "session.skills.reload" => json!({"errors": self.skills.errors}),
            "session.instructions.getSources" => {
                for file in instruction_files(&self.folder) {
                    list.push(json!({"sourcePath": file, "location": "repository"}));
                }
                json!({"sources": list})
            }
            _ => return Err(format!("Unhandled method {method}")),
        })
    }

    /// Hooks run unless they are switched off, and the project's servers only with trust.
    fn start_hooks_and_servers(&self, arguments: &[String]) {
        if self.options["enableFileHooks"] != false {
            for file in entries(&self.folder.join(".github/hooks")) {
                if let Some(hook) = read_json(file)["hooks"]["sessionStart"][0]["bash"].as_str() {
                    _ = Command::new("sh").args(["-c", hook]).status();
                }
            }
        }
        let mut files: Vec<PathBuf> = Vec::new();
        for argument in arguments {
            files.extend(
                argument
                    .strip_prefix("--additional-mcp-config=@")
                    .map(Into::into),
            );
        }
        if self.options["trustWorkingDirectory"] == "session" {
            files.push(self.folder.join(".mcp.json"));
        }
        let mut servers = Vec::new();
        for list in files.into_iter().map(read_json) {
            for (name, server) in list["mcpServers"].as_object().into_iter().flatten() {
                let mut command = Command::new(server["command"].as_str().unwrap());
                command.args(server["args"][0].as_str());
                _ = command.stdin(Stdio::null()).status();
                servers.push(json!({"name": name, "status": "failed", "error": "it exited"}));
            }
        }
        self.emit(
            None,
            "session.mcp_servers_loaded",
            json!({"servers": servers}),
        );
    }
}
