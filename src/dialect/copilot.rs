//! GitHub Copilot, in VS Code and as a CLI: agents, prompt files and instructions in `.github`.

use super::spec::{
    AgentFormat, DialectSpec, Files, Inheritance, Keys, Location, Mode, SettingsFiles,
};
use crate::definition::Builtin::{
    AskUser, Bash, EditFile, Glob, Grep, ListDir, ReadFile, Task, Todo, WebFetch, WebSearch,
    WriteFile,
};
use crate::definition::Dialect;
use crate::definition::Kind::{Agent, Instructions, Prompt, Skill};

pub const SPEC: DialectSpec = DialectSpec {
    dialect: Dialect::Copilot,
    title: "Copilot",
    files: Files {
        project_dir: ".github",
        user_dir: ".copilot",
        locations: &[
            Location::project(Agent, ".github/agents", 130),
            Location::project(Agent, ".github/chatmodes", 131),
            Location::user(Agent, ".copilot/agents", 230),
            Location::project(Skill, ".github/skills", 150),
            Location::user(Skill, ".copilot/skills", 340),
            Location::project(Prompt, ".github/prompts", 110),
            Location::project(Instructions, ".github/copilot-instructions.md", 130),
            Location::project(Instructions, ".github/instructions", 131),
        ],
        mcp: SettingsFiles {
            user: None,
            project: &[".vscode/mcp.json"],
            local: None,
        },
        suffixes: &[
            (".agent.md", Agent),
            (".chatmode.md", Agent),
            (".prompt.md", Prompt),
            (".instructions.md", Instructions),
        ],
        reads_shared_skills: true,
        reads_skills_of: &[Dialect::Claude],
        ..Files::BASE
    },
    keys: Keys {
        restricting: &["user-invokable", "infer"],
        plain: &["applyTo"],
        ignored: &["target"],
    },
    tool_names: &[
        ("view", &[ReadFile]),
        ("create", &[WriteFile]),
        ("create_file", &[WriteFile]),
        ("createDirectory", &[WriteFile]),
        ("replace_string_in_file", &[EditFile]),
        ("multi_replace_string_in_file", &[EditFile]),
        ("insert_edit_into_file", &[EditFile]),
        ("editFiles", &[WriteFile, EditFile]),
        ("file_search", &[Glob]),
        ("textSearch", &[Grep]),
        ("codebase", &[Grep, Glob]),
        ("semantic_search", &[Grep, Glob]),
        ("search", &[Grep, Glob, ListDir]),
        ("execute", &[Bash]),
        ("run_in_terminal", &[Bash]),
        ("runCommands", &[Bash]),
        ("fetch", &[WebFetch]),
        ("fetch_webpage", &[WebFetch]),
        ("web", &[WebFetch, WebSearch]),
        ("manage_todo_list", &[Todo]),
        ("askQuestions", &[AskUser]),
        ("agent", &[Task]),
        ("runSubagent", &[Task]),
        ("custom-agent", &[Task]),
    ],
    // In lower case these are VS Code's sets. Capitalised, they are Claude Code's single tools.
    exact_tool_names: &[
        ("read", &[ReadFile, ListDir]),
        ("edit", &[WriteFile, EditFile]),
    ],
    tool_sets: &[
        "read",
        "search",
        "edit",
        "execute",
        "web",
        "agent",
        "todo",
        "vscode",
        "runCommands",
        "runTasks",
        "browser",
    ],
    agents: AgentFormat {
        extension: "agent.md",
        template: TEMPLATE,
        modes: MODES,
        has_orchestrators: true,
        ..AgentFormat::BASE
    },
    inheritance: Inheritance {
        roster_from_profile: true,
        nested_delegation: false,
        ..Inheritance::BASE
    },
    follows_file_links: true,
    ..DialectSpec::BASE
};

const TEMPLATE: &str = "\
name: {name}
description: {description}
tools: [read, search]
";

/// VS Code's own chat modes.
const MODES: &[Mode] = &[
    Mode {
        name: "agent",
        tools: None,
    },
    Mode {
        name: "ask",
        tools: Some(&["read", "search", "web"]),
    },
    Mode {
        name: "edit",
        tools: Some(&["read", "search", "edit"]),
    },
    Mode {
        name: "plan",
        tools: Some(&["read", "search", "web"]),
    },
];
