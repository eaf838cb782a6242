//! OpenCode: Markdown agents and commands in `.opencode`, and more of them, with rules, in
//! `opencode.json`.

mod permission;
mod writer;

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::document::{Node, YamlLeniency};
use super::host::{
    AgentSkills, Duplicates, Fault, Format, Host, InstructionSource, Keys as HostKeys, Naming,
    Parts, Shape, SkillList, Tools, YamlParser,
};
use super::spec::{
    AgentFormat, CommandFormat, DialectSpec, Files, Inheritance, Keys, Location, Mode, Scope,
    SettingsFiles, Signature,
};
use super::substitution::{Arguments, Piece};
use crate::definition::Kind::{Agent, Instructions, Prompt, Skill};
use crate::definition::{Builtin, Dialect};
use crate::text::count_newlines;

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
        signature: Some(Signature {
            rank: 20,
            matches: is_typical,
        }),
        manual_only_mode: Some("primary"),
        modes: MODES,
        builtin_agents: &["build", "plan", "general", "explore"],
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
    host: Some(&HOST),
    writer: writer::WRITER,
    ..DialectSpec::BASE
};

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
        line += count_newlines(before);
        consumed = whole.end();

        if let Some(command) = found.name("command") {
            pieces.push(Piece::Command(command.as_str().to_owned(), line));
            line += count_newlines(command.as_str());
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

const HOST: Host = Host {
    dialect: Dialect::OpenCode,
    title: "OpenCode",
    version: Some("1.19.5"),
    agents: Format {
        folders: &[
            (Scope::Project, ".opencode/agents"),
            (Scope::Project, ".opencode/agent"),
            (Scope::User, ".config/opencode/agents"),
            (Scope::User, ".config/opencode/agent"),
        ],
        split,
        keys: &[
            (Shape::Text, &["description", "model", "variant"]),
            (Shape::Number, &["temperature", "top_p"]),
            (Shape::Count, &["steps", "maxSteps"]),
            (Shape::Flag, &["disable", "hidden"]),
            (Shape::Map, &["options"]),
            (Shape::OneOf(&["primary", "subagent", "all"]), &["mode"]),
            (
                Shape::Matching(is_tool_map, "a map of names to true or false"),
                &["tools"],
            ),
            (
                Shape::Matching(
                    is_permission,
                    "allow, ask or deny, or a map of tools to those",
                ),
                &["permission"],
            ),
            (
                Shape::Matching(
                    is_color,
                    "\"#RRGGBB\", in quotes, or a theme's colour such as accent",
                ),
                &["color"],
            ),
            // The last two go to the provider, like every key that it does not know.
            (Shape::Any, &["name", "reasoningEffort", "textVerbosity"]),
        ],
        wrong_value_is_fatal: true,
        naming: Naming::DeclaredOrPath,
        disabling_key: Some("disable"),
        duplicates: Duplicates::Merged,
        advice: &[(
            &["permissions", "disallowedTools", "allowed-tools", "sandbox"],
            "deny tools under `permission`, as in `bash: deny`",
        )],
        ..Format::AGENTS
    },
    skills: Format {
        folders: &[
            (Scope::Project, ".opencode/skills"),
            (Scope::Project, ".opencode/skill"),
            (Scope::Project, ".agents/skills"),
            (Scope::Project, ".claude/skills"),
            (Scope::User, ".config/opencode/skills"),
            (Scope::User, ".config/opencode/skill"),
            (Scope::User, ".agents/skills"),
            (Scope::User, ".claude/skills"),
        ],
        searches_inside_skills: true,
        split,
        keys: &[(Shape::Text, &["name", "description"])],
        required_keys: &["name"],
        withholds: |keys| !keys.contains_key("description"),
        duplicates: Duplicates::Unordered,
        advice: &[(
            &["disable-model-invocation"],
            "deny the skill under `permission.skill` in opencode.json",
        )],
        ..Format::SKILLS
    },
    tools: Tools {
        has: |name| matches!(name, "lsp" | "codesearch" | "multiedit" | "batch"),
        ..Tools::BASE
    },
    skill_list: SkillList {
        for_agents: AgentSkills::UnlessRemoved,
        ..SkillList::BASE
    },
    instructions: &[
        InstructionSource::new(Scope::User, ".config/opencode/AGENTS.md"),
        InstructionSource::new(Scope::User, ".claude/CLAUDE.md")
            .unless(&[".config/opencode/AGENTS.md"]),
        InstructionSource::new(Scope::Project, "AGENTS.md"),
        InstructionSource::new(Scope::Project, "CLAUDE.md").unless(&["AGENTS.md"]),
    ],
    ..Host::BASE
};

const ACTION: Shape = Shape::OneOf(&["allow", "ask", "deny"]);
/// The permissions that take an action, and no map of patterns.
const PLAIN_PERMISSIONS: &[&str] = &[
    "todowrite",
    "question",
    "webfetch",
    "websearch",
    "doom_loop",
];
const THEME_COLORS: &[&str] = &[
    "primary",
    "secondary",
    "accent",
    "success",
    "warning",
    "error",
    "info",
];

const YAML: YamlParser = YamlParser {
    leniency: YamlLeniency::NONE,
    joins_surrogates: true,
};

/// If the frontmatter is not valid YAML, it makes blocks of the values that hold a colon, and
/// tries again. Where that changes nothing, its parser's cache answers the second attempt with no
/// keys at all, and so the file loads without its restrictions.
fn split(whole_text: &str) -> Parts<'_> {
    let text = whole_text.trim_start_matches('\u{feff}');
    let (first_line, rest) = text.split_once('\n').unwrap_or_default();
    if !matches!(first_line.trim_end(), "---" | "---yaml") {
        return Parts::lenient(Err(Fault::no_frontmatter(text)), text);
    }
    let (yaml, body) = match rest.strip_prefix("---") {
        Some(body) => ("", body),
        None => rest.split_once("\n---").unwrap_or((rest, "")),
    };
    let fault = match parse(yaml) {
        Ok(keys) => return Parts::strict(Ok(keys), body),
        Err(fault) => fault,
    };
    let tries_again = whole_text.lines().next() == Some("---") && yaml.len() < rest.len();
    let yaml = yaml.trim_end_matches('\r');
    let repaired = repair(yaml);
    if tries_again && repaired != yaml {
        return Parts::strict(parse(&repaired).or(Err(fault)), body);
    }
    Parts::lenient(Err(fault), text)
}

/// Its library lets a tab indent a line.
fn parse(yaml: &str) -> Result<HostKeys, Fault> {
    YAML.parse(&yaml.replace("\n\t", "\n "))
}

fn repair(yaml: &str) -> String {
    let mut lines = Vec::new();
    for line in yaml.split('\n').map(|line| line.trim_end_matches('\r')) {
        if let Some((key, value)) = line.split_once(':')
            && key.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && key
                .trim_end()
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || c == '_')
            && value.contains(':')
            && !value.trim().starts_with(['"', '\''])
        {
            lines.push(format!("{key}: |-\n  {}", value.trim()));
        } else {
            lines.push(line.to_owned());
        }
    }
    lines.join("\n")
}

fn is_tool_map(value: &Value) -> bool {
    let map = value.as_object();
    map.is_some_and(|map| map.values().all(Value::is_boolean))
}

fn is_permission(value: &Value) -> bool {
    let Some(tools) = value.as_object() else {
        return ACTION.accepts(value);
    };
    tools.iter().all(|(tool, rule)| match rule.as_object() {
        Some(patterns) if !PLAIN_PERMISSIONS.contains(&tool.as_str()) => {
            patterns.values().all(|action| ACTION.accepts(action))
        }
        _ => ACTION.accepts(rule),
    })
}

fn is_color(value: &Value) -> bool {
    let color = value.as_str().unwrap_or_default();
    match color.strip_prefix('#') {
        Some(digits) => digits.len() == 6 && digits.chars().all(|c| c.is_ascii_hexdigit()),
        None => THEME_COLORS.contains(&color),
    }
}
