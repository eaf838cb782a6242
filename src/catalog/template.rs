//! The text of a new agent or skill, before its author edits it.

use crate::dialect::DialectSpec;

const DESCRIPTION: &str = "Say what this agent does, and when to call it";

const INSTRUCTION: &str = "\
You do one job well. Say here what it is.

1. Read what you need before you decide.
2. Do the work.
3. Answer with what you found or changed, and what you could not check.
";

/// Returns a new agent in the format that `spec` describes.
pub fn agent(name: &str, spec: &DialectSpec) -> String {
    let keys = spec.agents.template.replace("{description}", DESCRIPTION);
    let keys = keys.replace("{name}", name);
    match &spec.agents.toml {
        Some(toml) => {
            let key = toml.instruction_key;
            format!("{keys}{key} = \"\"\"\n{INSTRUCTION}\"\"\"\n")
        }
        None => format!("---\n{keys}---\n\n{INSTRUCTION}"),
    }
}

/// Returns a new `SKILL.md`, which has the same format in every tool.
pub fn skill(name: &str) -> String {
    format!(
        "\
---
name: {name}
description: Say what this skill does and when to use it, in the words of those who will ask
---

# {name}

1. Give the steps, in order.
2. Put long reference material in other files of this folder, and link to them.
"
    )
}
