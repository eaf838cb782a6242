//! The text of a new agent or skill, before its author edits it.

use crate::definition::Dialect;

const DESCRIPTION: &str = "Say what this agent does, and when to call it";

const INSTRUCTION: &str = "\
You do one job well. Say here what it is.

1. Read what you need before you decide.
2. Do the work.
3. Answer with what you found or changed, and what you could not check.
";

/// Returns a new agent in the format of `dialect`.
pub fn agent(name: &str, dialect: Dialect) -> String {
    let name_key = format!("name: {name}");
    let description = format!("description: {DESCRIPTION}");
    match dialect {
        Dialect::Greenroom => markdown_agent(&[
            &name_key,
            &description,
            "tools: [read_file, list_dir, glob, grep, edit_file, write_file, bash]",
            "permissions:",
            r#"  - { tool: Bash, action: deny, matches: { cmd: "git push *" } }"#,
        ]),
        Dialect::Claude => markdown_agent(&[&name_key, &description, "tools: Read, Grep, Glob"]),
        Dialect::Copilot => markdown_agent(&[&name_key, &description, "tools: [read, search]"]),
        Dialect::Gemini => markdown_agent(&[
            &name_key,
            &description,
            "tools: [read_file, grep_search, glob]",
        ]),
        Dialect::Amplifier => markdown_agent(&[
            "meta:",
            &format!("  {name_key}"),
            &format!("  {description}"),
            "tools:",
            "  - module: tool-filesystem",
            "  - module: tool-search",
        ]),
        Dialect::OpenCode => markdown_agent(&[
            &description,
            "mode: subagent",
            "permission:",
            "  edit: ask",
            "  bash: ask",
        ]),
        Dialect::Codex => toml_agent(name, "developer_instructions"),
        Dialect::AgentForge => toml_agent(name, "goal_prompt"),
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

fn markdown_agent(frontmatter: &[&str]) -> String {
    format!("---\n{}\n---\n\n{INSTRUCTION}", frontmatter.join("\n"))
}

fn toml_agent(name: &str, instruction_key: &str) -> String {
    format!(
        r#"name = "{name}"
description = "{DESCRIPTION}"
{instruction_key} = """
{INSTRUCTION}"""
"#
    )
}
