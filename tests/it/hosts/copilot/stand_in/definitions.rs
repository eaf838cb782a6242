//! The agents, skills and instruction files that the stand-in loads.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{read_json, user_folder};

#[derive(Clone, Default)]
pub struct Definition {
    pub id: String,
    pub name: String,
    /// The name after the `/`, if it is not `name`.
    pub command_name: Option<String>,
    pub path: PathBuf,
    pub keys: Value,
    pub body: String,
}

#[derive(Default)]
pub struct Definitions {
    pub loaded: Vec<Definition>,
    /// A message for each file that was not loaded, which starts with its path.
    pub errors: Vec<String>,
}

impl Definition {
    pub fn to_json(&self) -> Value {
        json!({"id": self.id, "name": self.name, "commandName": self.command_name, "path": self.path, "userInvocable": true})
    }
}

impl Definitions {
    pub fn agents(project: &Path) -> Self {
        let folders = [".github/agents", ".claude/agents"].map(|name| project.join(name));
        let folders = folders.into_iter().chain([user_folder().join("agents")]);
        Self::read(folders.flat_map(|folder| entries(&folder)), project)
    }

    pub fn skills(project: &Path) -> Self {
        let folders = [".github/skills", ".agents/skills", ".claude/skills"];
        let folders = folders.map(|name| project.join(name)).into_iter();
        let folders = folders.chain([user_folder().join("skills")]);
        let skills = folders.flat_map(|folder| entries(&folder));
        Self::read(skills.map(|skill| skill.join("SKILL.md")), project)
    }

    /// Adds a plugin's agents. Each is named after the plugin and its file, whatever it declares.
    pub fn add_plugin_agents(&mut self, plugin: &Path) {
        let files = entries(&plugin.join("agents"));
        for mut agent in Self::read(files.into_iter(), plugin).loaded {
            agent.id = name_in_plugin(plugin, &agent.id);
            agent.name.clone_from(&agent.id);
            self.loaded.push(agent);
        }
    }

    /// Adds a plugin's skills. Only the command of each has the plugin's name.
    pub fn add_plugin_skills(&mut self, plugin: &Path) {
        let folders = entries(&plugin.join("skills")).into_iter();
        for mut skill in Self::read(folders.map(|it| it.join("SKILL.md")), plugin).loaded {
            skill.command_name = Some(name_in_plugin(plugin, &skill.name));
            self.loaded.push(skill);
        }
    }

    pub fn find_command(&self, command: &Value) -> Option<&Definition> {
        let mut all = self.loaded.iter();
        all.find(|found| command == found.command_name.as_ref().unwrap_or(&found.name))
    }

    /// Finds one by its name, or else by its file's.
    pub fn find(&self, name: &Value) -> Option<&Definition> {
        let by_name = self.loaded.iter().find(|found| *name == found.name);
        by_name.or(self.loaded.iter().find(|found| *name == found.id))
    }

    fn read(files: impl Iterator<Item = PathBuf>, project: &Path) -> Self {
        let mut all = Self::default();
        for path in files.filter(|path| path.is_file()) {
            let text = fs::read_to_string(&path).unwrap();
            let parts = text.trim_start_matches("---\n").split_once("\n---\n");
            let (header, body) = parts.unwrap_or_default();
            let keys: Value = serde_yaml::from_str(header).unwrap_or_default();
            if !keys["description"].is_string() {
                let shown = path.strip_prefix(project).unwrap_or(&path).display();
                all.errors.push(format!("{shown}: description: Required"));
                continue;
            }
            let file_name = path.file_name().unwrap().to_str().unwrap();
            let id = file_name.split('.').next().unwrap();
            all.loaded.push(Definition {
                id: id.to_owned(),
                name: keys["name"].as_str().unwrap_or(id).to_owned(),
                command_name: None,
                body: body.to_owned(),
                path: path.clone(),
                keys,
            });
        }
        all
    }
}

fn name_in_plugin(plugin: &Path, name: &str) -> String {
    let manifest = read_json(plugin.join(".claude-plugin/plugin.json"));
    format!("{}:{name}", manifest["name"].as_str().unwrap())
}

/// Returns the instruction files that exist. The project's are relative to it.
pub fn instruction_files(project: &Path) -> Vec<PathBuf> {
    let mut files = vec![
        user_folder().join("copilot-instructions.md"),
        "AGENTS.md".into(),
        ".github/copilot-instructions.md".into(),
    ];
    files.retain(|file| project.join(file).exists());
    files
}

pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}
