//! The recipes in Amplifier's and AgentForge's guides do what those guides say.

mod agentforge;
mod agents;
mod delegation;
mod skills;
mod sources;

use std::path::PathBuf;

use crate::support::Lab;

/// Writes an Amplifier agent whose instructions are `<<name>>`.
fn amplifier_agent(lab: &Lab, name: &str, keys: &str) -> PathBuf {
    let meta = format!("meta: {{name: {name}, description: About {name}}}");
    lab.write(
        format!(".amplifier/agents/{name}.md"),
        format!("---\n{meta}\n{keys}\n---\n<<{name}>>\n"),
    )
}

/// Writes an Amplifier profile whose instructions are `<<name>>`.
fn profile(lab: &Lab, name: &str, keys: &str) {
    lab.write(
        format!(".amplifier/profiles/{name}.md"),
        format!("---\nprofile: {{name: {name}}}\n{keys}\n---\n<<{name}>>\n"),
    );
}

/// Returns whether the latest session of an agent or a profile was offered `tool`.
fn has_tool(lab: &Lab, name: &str, tool: &str) -> bool {
    let request = lab.model.last_request(&format!("<<{name}>>"));
    request.tools.iter().any(|offered| offered == tool)
}
