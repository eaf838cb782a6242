//! OpenCode: Markdown agents in `.opencode`, and rules in `opencode.json`.

use super::document::{Node, ValueError};
use super::spec::{
    AgentFormat, DialectSpec, Files, Inheritance, Keys, Location, SettingsFiles, Signature,
};
use crate::definition::Kind::{Agent, Skill};
use crate::definition::{Builtin, Dialect};

pub const SPEC: DialectSpec = DialectSpec {
    dialect: Dialect::OpenCode,
    title: "OpenCode",
    files: Files {
        project_dir: ".opencode",
        user_dir: ".config/opencode",
        locations: &[
            Location::project(Agent, ".opencode/agents", 150),
            Location::project(Agent, ".opencode/agent", 151),
            Location::user(Agent, ".config/opencode/agents", 250),
            Location::project(Skill, ".opencode/skills", 160),
            Location::project(Skill, ".opencode/skill", 161),
            Location::user(Skill, ".config/opencode/skills", 360),
        ],
        settings: SettingsFiles {
            user: Some(".config/opencode/opencode.json"),
            project: &[
                "opencode.json",
                "opencode.jsonc",
                ".opencode/opencode.json",
                ".opencode/opencode.jsonc",
            ],
            local: None,
        },
        reads_shared_skills: true,
        reads_skills_of: &[Dialect::Claude],
        ..Files::BASE
    },
    keys: Keys {
        restricting: &["permission", "mode", "disable"],
        plain: &["steps", "maxSteps", "reasoningEffort", "hidden"],
        ignored: &["top_p"],
    },
    tool_names: &[
        ("patch", &[Builtin::EditFile]),
        ("list", &[Builtin::ListDir]),
        ("question", &[Builtin::AskUser]),
    ],
    agents: AgentFormat {
        template: TEMPLATE,
        signature: Some(Signature {
            rank: 20,
            matches: is_typical,
        }),
        manual_only_mode: Some("primary"),
        refusals,
        ..AgentFormat::BASE
    },
    inheritance: Inheritance {
        settings_rules_are_own: true,
        settings_warn_own_agents_only: true,
        ..Inheritance::BASE
    },
    ..DialectSpec::BASE
};

const TEMPLATE: &str = "\
description: {description}
mode: subagent
permission:
  edit: ask
  bash: ask
";

/// The tools that change files. One permission, `edit`, stands for them all.
pub const EDIT_TOOLS: &[&str] = &["edit", "write", "patch", "multiedit", "apply_patch"];

/// The permissions that are about things that greenroom does not have.
pub const IGNORED_PERMISSIONS: &[&str] = &["doom_loop", "lsp", "codesearch"];

fn is_typical(frontmatter: &Node) -> bool {
    frontmatter.has_any(&["permission", "mode"]) || frontmatter.value_of("tools").is_object()
}

fn refusals(frontmatter: &Node) -> Vec<ValueError> {
    let mut errors = Vec::new();
    if let Some(tools) = frontmatter.get("tools")
        && !tools.value.is_object()
    {
        errors.push(refusal(&tools, "a map of names to true or false"));
    }
    if let Some(mode) = frontmatter.get("mode")
        && !matches!(mode.value.as_str(), Some("primary" | "subagent" | "all"))
    {
        errors.push(refusal(&mode, "primary, subagent or all"));
    }
    errors
}

fn refusal(node: &Node, expected: &str) -> ValueError {
    let message = format!("OpenCode refuses this `{}`", node.key);
    node.error(message, format!("it must be {expected}"))
}
