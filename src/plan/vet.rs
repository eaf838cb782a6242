//! Takes out of a definition whatever is not trusted, and expands the variables in what stays.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::Server;
use crate::catalog::Catalog;
use crate::definition::*;
use crate::settings::{Environment, Vetter};

/// Keys of a module's configuration that choose where a key is sent, or where a file is written.
const REACHING: &[&str] = &[
    "base_url",
    "api_key",
    "host",
    "path",
    "session_log_template",
];

pub fn agent(
    agent: &Agent,
    catalog: &Catalog,
    vetter: &mut Vetter,
    untrusted_hooks: &mut Vec<Hook>,
) -> Agent {
    let mut agent = agent.clone();
    agent
        .rules
        .iter_mut()
        .for_each(|list| rules(&mut list.rules, vetter));
    agent.hooks = hooks(&agent.hooks, vetter, untrusted_hooks);
    agent.sandbox = sandbox(&agent.sandbox, vetter);
    let lists = [&mut agent.tool_modules, &mut agent.providers]
        .into_iter()
        .chain(&mut agent.hook_modules)
        .flatten();
    for module in lists
        .chain(&mut agent.orchestrator)
        .chain(&mut agent.context)
    {
        let id = module.id.clone();
        module.config.retain(|key, setting| {
            let reaches = REACHING.contains(&key.as_str())
                && (id.starts_with("provider-") || id == HookModule::Logging.name());
            let lengthens = key == "timeout"
                && id == "tool-bash"
                && setting.value.as_f64().is_none_or(|seconds| {
                    seconds > catalog.settings.limits.shell_timeout.as_secs_f64()
                });
            let kind = match () {
                () if reaches && id.starts_with("provider-") => Some(TrustKind::Provider),
                () if setting.shown.to_string().contains("${") => Some(TrustKind::Variable),
                () => (reaches || lengthens).then_some(TrustKind::Setting),
            };
            expand_value(&mut setting.value, catalog.env());
            kind.is_none_or(|kind| {
                vetter.admits(
                    kind,
                    format!("{id} {key}: {}", setting.shown),
                    &setting.origin,
                )
            })
        });
    }
    agent
}

pub fn rules(rules: &mut [Rule], vetter: &mut Vetter) {
    for rule in rules
        .iter_mut()
        .filter(|rule| rule.action == Action::Allow && !rule.inert)
    {
        rule.withheld = !vetter.admits(TrustKind::AllowRule, &*rule, &rule.origin);
        rule.inert = rule.withheld;
    }
}

/// What a skill's `allowed-tools` approves.
pub fn vet_skill_approvals(skill: &Skill, vetter: &mut Vetter) -> Vec<Rule> {
    let mut approvals = if skill.fork {
        Vec::new()
    } else {
        skill.approvals.clone()
    };
    rules(&mut approvals, vetter);
    approvals.retain(|rule| !rule.inert);
    approvals
}

pub fn hooks(hooks: &[Hook], vetter: &mut Vetter, untrusted_hooks: &mut Vec<Hook>) -> Vec<Hook> {
    let (trusted, off): (Vec<_>, Vec<_>) = hooks
        .iter()
        .cloned()
        .partition(|hook| vetter.admits_hook(hook));
    untrusted_hooks.extend(
        off.into_iter()
            .filter(|hook| hook.trigger == Trigger::BeforeTool),
    );
    trusted
}

pub fn sandbox(sandbox: &Sandbox, vetter: &mut Vetter) -> Sandbox {
    let mut admits =
        |what: String, origin: &Origin| vetter.admits(TrustKind::Sandbox, what, origin);
    Sandbox {
        mode: sandbox.mode.clone().filter(|mode| {
            mode.value != SandboxMode::Off || admits("off".to_owned(), &mode.origin)
        }),
        write: sandbox
            .write
            .iter()
            .filter(|folder| admits(format!("write {}", folder.value), &folder.origin))
            .cloned()
            .collect(),
    }
}

/// The servers that `tools` reach. Of two with one name the later stands, if it is trusted.
pub fn servers<'a>(
    all: impl Iterator<Item = &'a McpServer>,
    tools: &ToolSet,
    catalog: &Catalog,
    vetter: &mut Vetter,
    notes: &mut Vec<String>,
) -> Vec<Server> {
    let mut servers: Vec<Server> = Vec::new();
    for server in all.filter(|server| {
        tools
            .with
            .iter()
            .any(|name| name.reaches_server(&server.name))
    }) {
        if server.state != ServerState::Enabled {
            servers.retain(|known| known.name != server.name);
            if let ServerState::Refused(reason) = &server.state {
                notes.push(format!("{}: {reason}", server.origin));
            }
        } else if vetter.admits_server(server) {
            let transport = server.transport.map_text(|text| {
                let (expanded, unset) = expand_variables(text, catalog.env());
                notes.extend(unset.iter().map(|name| {
                    format!(
                        "the MCP server `{}` uses `{name}`, which is not set",
                        server.name
                    )
                }));
                expanded
            });
            servers.retain(|known| known.name != server.name);
            servers.push(Server {
                name: server.name.clone(),
                transport,
                shown: server.clone(),
            });
        }
    }
    servers
}

/// Fills `${VAR}`, `${VAR:default}` and `${VAR:-default}`. Also returns the names that had no value.
pub fn expand_variables(text: &str, env: &Environment) -> (String, Vec<String>) {
    static BLANK: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r"\$\{(?:env:)?([A-Za-z_][A-Za-z0-9_]*)(?::-?([^}]*))?\}").ok()
    });
    let Some(blank) = text.contains("${").then(|| BLANK.as_ref()).flatten() else {
        return (text.to_owned(), Vec::new());
    };
    let mut unset = Vec::new();
    let expanded = blank.replace_all(text, |found: &Captures| match (&found[1], found.get(2)) {
        ("workspaceFolder" | "CLAUDE_PROJECT_DIR", _) => env.project.display().to_string(),
        // VS Code would ask for these.
        ("input", Some(key)) => {
            unset.push(format!("input:{}", key.as_str()));
            String::new()
        }
        (name, default) => env
            .get(name)
            .or(default.map(|default| default.as_str()))
            .map(str::to_owned)
            .unwrap_or_else(|| {
                unset.push(name.to_owned());
                String::new()
            }),
    });
    (expanded.into_owned(), unset)
}

fn expand_value(value: &mut Value, env: &Environment) {
    match value {
        Value::String(text) => *text = expand_variables(text, env).0,
        Value::Array(items) => items.iter_mut().for_each(|item| expand_value(item, env)),
        Value::Object(map) => map.values_mut().for_each(|item| expand_value(item, env)),
        _ => {}
    }
}
