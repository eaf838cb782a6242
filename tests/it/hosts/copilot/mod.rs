//! Copilot CLI.

mod live;
mod plugins;
mod scripted;
mod stand_in;
mod trust;

use std::path::{Path, PathBuf};

use serde_json::json;

use super::common::common_tests;
use super::frame::{Host, LOGIN};
use crate::support::{Answer, Lab, call};

pub struct Copilot;

common_tests!(Copilot);

impl Copilot {
    /// Writes a project agent with these lines as its header.
    fn write_agent(lab: &Lab, name: &str, header: &str) -> PathBuf {
        let text = format!("---\nname: {name}\n{header}\n---\n\n<<{name}>>\n");
        lab.write(format!(".github/agents/{name}.agent.md"), text)
    }

    fn write_skill(lab: &Lab, name: &str) -> PathBuf {
        let text = format!("---\nname: {name}\ndescription: About {name}\n---\n\nBody of {name}\n");
        lab.write(format!(".github/skills/{name}/SKILL.md"), text)
    }

    /// `mode` is `sync` or `background`.
    fn start_child(agent: &str, mode: &str) -> Answer {
        let arguments = json!({
            "agent_type": agent,
            "name": "job",
            "description": "A job",
            "prompt": "Do the job",
            "mode": mode,
        });
        call("task", arguments)
    }
}

impl Host for Copilot {
    const NAME: &str = "copilot";
    const CREDENTIALS: &str = "~/.copilot/config.json";
    const BUILT_IN_AGENT: &str = "explore";

    fn stand_in(arguments: &[String]) {
        stand_in::main(arguments);
    }

    fn log_in(lab: &mut Lab) {
        // The real program unpacks itself into its cache, which takes too long for each test.
        let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("copilot");
        let url = format!("{}/v1", lab.model.url);
        for (name, value) in [
            ("COPILOT_OFFLINE", "true"),
            ("COPILOT_AUTO_UPDATE", "false"),
            ("COPILOT_PKG_CACHE_HOME", cache.to_str().unwrap()),
            ("COPILOT_MODEL", "mock"),
            ("COPILOT_PROVIDER_BASE_URL", &url),
            ("COPILOT_PROVIDER_API_KEY", LOGIN),
        ] {
            lab.env.insert(name.into(), value.into());
        }
    }

    fn agent(lab: &Lab, name: &str) -> PathBuf {
        Self::write_agent(lab, name, &format!("description: About {name}"))
    }

    fn dropped_agent(lab: &Lab, name: &str) {
        Self::write_agent(lab, name, "target: vscode");
    }

    fn add_hook_and_server(lab: &mut Lab, hook: &Path, server: &Path) {
        let hook = json!({"type": "command", "bash": format!("touch {}", hook.display())});
        let hooks = json!({"version": 1, "hooks": {"sessionStart": [hook]}});
        lab.write(".github/hooks/stamp.json", hooks.to_string());
        let servers = json!({"mcpServers": {"stamp": {"command": "touch", "args": [server]}}});
        lab.write(".mcp.json", servers.to_string());
    }

    fn shell(command: &str) -> Answer {
        call("bash", json!({"command": command, "description": "A job"}))
    }

    fn create(path: &Path, text: &str) -> Answer {
        call("create", json!({"path": path, "file_text": text}))
    }

    fn delegate(agent: &str) -> Vec<Answer> {
        vec![Self::start_child(agent, "sync")]
    }
}
