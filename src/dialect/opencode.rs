//! OpenCode: Markdown agents and commands in `.opencode`, and more of them, with rules, in
//! `opencode.json`.

use std::sync::LazyLock;

use regex::Regex;

use super::document::{Node, ValueError};
use super::spec::{
    AgentFormat, CommandFormat, DialectSpec, Files, Inheritance, Keys, Location, Mode,
    SettingsFiles, Signature,
};
use super::substitution::{Arguments, Piece};
use crate::definition::Kind::{Agent, Instructions, Prompt, Skill};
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
            Location::project(Agent, "opencode.json", 196),
            Location::project(Agent, "opencode.jsonc", 197),
            Location::user(Agent, ".config/opencode/agents", 250),
            Location::user(Agent, ".config/opencode/opencode.json", 291),
            Location::user(Agent, ".config/opencode/opencode.jsonc", 292),
            Location::project(Skill, ".opencode/skills", 160),
            Location::project(Skill, ".opencode/skill", 161),
            Location::user(Skill, ".config/opencode/skills", 360),
            Location::project(Prompt, ".opencode/commands", 150),
            Location::project(Prompt, ".opencode/command", 151),
            Location::project(Prompt, "opencode.json", 152),
            Location::project(Prompt, "opencode.jsonc", 153),
            Location::user(Prompt, ".config/opencode/commands", 250),
            Location::user(Prompt, ".config/opencode/command", 251),
            Location::user(Prompt, ".config/opencode/opencode.json", 252),
            Location::user(Prompt, ".config/opencode/opencode.jsonc", 253),
            Location::user(Instructions, ".config/opencode/AGENTS.md", 50).for_own_agents(),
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
        plain: &["steps", "maxSteps", "reasoningEffort", "hidden", "subtask"],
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
        modes: MODES,
        builtin_agents: &["build", "plan", "general", "explore"],
        refusals,
        ..AgentFormat::BASE
    },
    commands: Some(CommandFormat {
        extension: "md",
        text_key: "template",
        fill: Some(fill_command),
    }),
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

/// OpenCode's own agents, which a command can name.
const MODES: &[Mode] = &[
    Mode {
        name: "build",
        tools: None,
    },
    Mode {
        name: "general",
        tools: None,
    },
    Mode {
        name: "plan",
        tools: Some(&["read", "search", "web"]),
    },
    Mode {
        name: "explore",
        tools: Some(&["read", "search", "web"]),
    },
];

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"!`(?<command>[^`]+)`|\$ARGUMENTS|\$(?<position>[0-9]+)";
    Regex::new(pattern).expect("the pattern is valid")
});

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

/// Fills `$ARGUMENTS` and `$1`, `$2` and so on, and splits off each ``!`shell command` ``. The
/// highest position takes all the remaining words.
fn fill_command(text: &str, arguments: &Arguments) -> Vec<Piece> {
    let position_in =
        |found: &regex::Captures| found.name("position")?.as_str().parse::<usize>().ok();
    let placeholders: Vec<_> = PLACEHOLDER.captures_iter(text).collect();
    let highest = placeholders.iter().filter_map(position_in).max();

    let mut pieces = Vec::new();
    let mut consumed = 0;
    let mut line = 0;
    for found in &placeholders {
        let whole = found.get_match();
        let before = &text[consumed..whole.start()];
        pieces.push(Piece::Text(before.to_owned()));
        line += before.matches('\n').count() as u32;
        consumed = whole.end();

        if let Some(command) = found.name("command") {
            pieces.push(Piece::Command(command.as_str().to_owned(), line));
            line += command.as_str().matches('\n').count() as u32;
        } else if whole.as_str() == "$ARGUMENTS" {
            pieces.push(Piece::Text(arguments.whole.clone()));
        } else if let Some(position) = position_in(found)
            && position > 0
            && let Some(words) = arguments.words().get(position - 1..)
        {
            let count = if Some(position) == highest {
                words.len()
            } else {
                words.len().min(1)
            };
            pieces.push(Piece::Text(words[..count].join(" ")));
        }
    }
    pieces.push(Piece::Text(text[consumed..].to_owned()));
    if highest.is_none() && !text.contains("$ARGUMENTS") {
        pieces.extend(arguments.as_last_paragraph());
    }
    pieces
}
