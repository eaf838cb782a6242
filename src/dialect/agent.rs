//! Agents in Markdown. One reader knows every dialect's keys; the dialect decides only where meanings differ.

use super::hooks::hooks;
use super::mcp::{refusals, servers};
use super::modules::{module, module_list, unsupported_keys};
use super::reader::{Document, Reader};
use super::rules::{rule_lists, selector};
use super::sheet::{Node, Read};
use super::tools::tool_list;
use super::{Parsed, stem};
use crate::definition::{
    Action, Agent, Code, ContextModule, Dialect, Handoff, Located, Order, Origin, Roster, Rule,
    RuleList, Sandbox, SandboxMode, Setting, ToolSelector, limits, name_key,
};

/// `place` is the dialect that the file's path gives, if it gives one.
pub fn markdown_agent(text: &str, origin: &Origin, place: Option<Dialect>) -> Parsed<Agent> {
    let document = Document::new(text, origin);
    let mut reader = document.reader(&["meta"]);
    let has_meta = reader.root.get("meta").is_some();
    let dialect = place.unwrap_or_else(|| dialect_by_content(&reader.root));
    let mut agent = read_agent(&mut reader, dialect, document.body());
    agent.description = reader.description(document.has_head);
    agent.roster = reader
        .entry("agents")
        .and_then(|node| reader.settle("agents", roster(&node)))
        .unwrap_or(agent.roster);

    let (stem, declared, at) = (
        stem(&origin.path),
        reader.text("name"),
        reader.origin_of("name"),
    );
    let named_by_stem = matches!(place, Some(Dialect::Greenroom | Dialect::Amplifier))
        || (place.is_none() && has_meta);
    match &declared {
        Some(name) if named_by_stem && name_key(name) != name_key(&stem) => {
            let message = format!("the agent is named `{stem}`, after its file, not `{name}`");
            reader.report(
                Code::NameMismatch,
                &at,
                message,
                "rename the file, or change `name` to match",
            );
        }
        Some(name)
            if place == Some(Dialect::Gemini)
                && name.contains(|c: char| c.is_uppercase() || c == ' ') =>
        {
            let hint = "use lower-case letters, digits, `-` and `_`";
            reader.report(
                Code::HostRefuses,
                &at,
                format!("Gemini CLI refuses the name `{name}`"),
                hint,
            );
        }
        None if document.has_head
            && matches!(
                place,
                Some(Dialect::Amplifier | Dialect::Claude | Dialect::Gemini)
            ) =>
        {
            reader.report(
                Code::MissingName,
                &at,
                format!("there is no `name`, which {dialect} requires"),
                format!("add `name: {stem}`"),
            );
        }
        _ => {}
    }
    if place == Some(Dialect::OpenCode) {
        let tools = reader
            .root
            .get("tools")
            .filter(|tools| !tools.value.is_object());
        let mode = reader.root.get("mode").filter(|mode| {
            ["primary", "subagent", "all"]
                .iter()
                .all(|known| mode.value != known)
        });
        for (node, wanted) in [
            (tools, "a map of names to true or false"),
            (mode, "primary, subagent or all"),
        ] {
            let Some(node) = node else { continue };
            let message = format!("OpenCode refuses this `{}`", node.key);
            reader.report(
                Code::HostRefuses,
                &node.origin(),
                message,
                format!("it must be {wanted}"),
            );
        }
    }
    // Gemini's other kind is an agent on another machine.
    if reader.root.value["kind"] == "local" {
        reader.pass(&["kind"]);
    }
    agent.name = declared.clone().filter(|_| !named_by_stem).unwrap_or(stem);
    agent.declared_name = declared;
    reader.finish(agent)
}

/// The keys that agents, profiles and prompt files share: all but name, description and `agents`.
pub fn read_agent(reader: &mut Reader, dialect: Dialect, body: Located<String>) -> Agent {
    let mut agent = Agent {
        dialect,
        origin: reader.origin.clone(),
        instruction: body,
        ..Agent::default()
    };
    let system = reader.take("system", |node| {
        node.get("instruction")
            .unwrap_or(node.clone())
            .located_text()
    });
    if let Some(system) = system.filter(|_| agent.instruction.value.is_empty()) {
        agent.instruction = system;
    }
    read_tools(reader, &mut agent);
    read_rules(reader, &mut agent);
    if let Some(list) = reader.take("hooks", hooks) {
        (agent.hooks, agent.hook_modules) = (list.commands, list.modules);
        reader.found.extend(list.notes);
    }
    agent.providers = reader.take("providers", module_list).unwrap_or_default();
    (agent.orchestrator, agent.context, agent.max_turns) =
        reader.take("session", session).unwrap_or_default();
    for key in ["mcp", "mcpServers"] {
        agent
            .mcp
            .extend(reader.take(key, servers).unwrap_or_default());
    }
    reader.found.extend(refusals(&agent.mcp));
    agent.models = reader.wishes();
    agent.parameters.temperature = reader.take("temperature", Node::number);
    agent.parameters.effort = reader.text("effort").or(reader.text("reasoningEffort"));
    agent.skills = reader.take("skills", Node::names).unwrap_or_default();
    agent.handoffs = reader
        .take("handoffs", |node| {
            node.items().iter().map(handoff).collect()
        })
        .unwrap_or_default();
    let turns = ["max_turns", "steps", "maxSteps"].map(|key| reader.take(key, Node::count));
    agent.max_turns = turns
        .into_iter()
        .chain([agent.max_turns])
        .flatten()
        .filter(|turns| *turns > 0)
        .min();
    let minutes = reader
        .take("timeout_mins", Node::number)
        .and_then(|minutes| limits::seconds(minutes * 60.0));
    agent.timeout = reader.take("timeout", Node::seconds).or(minutes);
    agent.argument_hint = reader.text("argument-hint");
    let invocable = [
        reader.flag("user-invocable"),
        reader.flag("user-invokable"),
        reader.flag("hidden").map(|hidden| !hidden),
    ];
    agent.hidden = invocable.contains(&Some(false));
    agent.manual_only = [
        reader.flag("disable-model-invocation"),
        reader.flag("infer").map(|infer| !infer),
    ]
    .contains(&Some(true));
    if dialect == Dialect::OpenCode {
        agent.manual_only |= reader.text("mode").is_some_and(|mode| mode == "primary");
    }
    agent.disabled = reader.flag("disable").unwrap_or(false);
    reader.pass(&["color"]);
    agent
}

pub fn roster(node: &Node) -> Read<Roster> {
    let node = &node.get_any(&["include", "active"]).unwrap_or(node.clone());
    let names = node.names()?;
    Ok(match &names[..] {
        _ if names
            .iter()
            .any(|name| ["*", "all"].contains(&name.value.as_str())) =>
        {
            Roster::All
        }
        [only] if only.value == "none" => Roster::Only(Vec::new()),
        _ => Roster::Only(names),
    })
}

/// A mode alone, or `{mode, write}`.
pub fn sandbox(node: &Node) -> Read<Sandbox> {
    let mode = |node: &Node| {
        Ok(node.holding(match node.text()?.as_str() {
            "workspace-write" | "true" => SandboxMode::Workspace,
            "danger-full-access" | "false" => SandboxMode::Off,
            _ => node.parse()?,
        }))
    };
    if !node.value.is_object() {
        return Ok(Sandbox {
            mode: Some(mode(node)?),
            write: Vec::new(),
        });
    }
    node.only(&["mode", "write", "env"])?;
    Ok(Sandbox {
        mode: node.maybe("mode", mode)?,
        write: node
            .maybe("write", Node::located_texts)?
            .unwrap_or_default(),
    })
}

pub fn read_tools(reader: &mut Reader, agent: &mut Agent) {
    let given: Vec<_> = ["tools", "allowed-tools"]
        .iter()
        .filter_map(|key| reader.entry(key))
        .filter(|node| node.value != "inherit")
        .collect();
    if let Some(node) = given.first() {
        let list = reader.settle("tools", tool_list(node)).unwrap_or_default();
        for (tool, exceptions) in list.scopes {
            let shown: Vec<_> = exceptions.iter().map(ToString::to_string).collect();
            let message = format!("this agent has {tool} only for {}", shown.join(", "));
            agent.rules.push(RuleList::allowlist(
                &tool,
                exceptions,
                message,
                &node.origin(),
            ));
        }
        if !list.agents.is_empty() {
            agent.roster = Roster::Only(list.agents);
        }
        reader
            .found
            .extend(node.items().iter().flat_map(unsupported_keys));
        let mcp = node
            .items()
            .into_iter()
            .filter(|item| item.value["module"] == "tool-mcp");
        for inline in mcp.filter_map(|item| item.get("config")?.get("servers")) {
            agent
                .mcp
                .extend(reader.settle("mcp", servers(&inline)).unwrap_or_default());
        }
        (agent.tools, agent.tool_modules, agent.removed_tools) =
            (Some(node.holding(list.names)), list.modules, list.removed);
    }
    if let [first, second] = &given[..] {
        let message = format!("both `{}` and `{}` list the tools", first.key, second.key);
        if first.value != second.value {
            reader.report(
                Code::Restriction,
                &second.origin(),
                message,
                "keep `tools` alone",
            );
        }
    }
    if let Some(list) = reader.take("disallowedTools", tool_list) {
        let at = reader.origin_of("disallowedTools");
        let named = list.unscoped.into_iter().flat_map(|tool| {
            if let ToolSelector::Named(names) = tool {
                names
            } else {
                Vec::new()
            }
        });
        agent.removed_tools.extend(
            named.chain(
                list.modules
                    .iter()
                    .flat_map(|module| super::tool_names(&module.id)),
            ),
        );
        let agents = list
            .agents
            .into_iter()
            .map(|name| name.value)
            .collect::<Vec<_>>();
        let tasks = (!agents.is_empty()).then(|| {
            (
                selector("task"),
                vec![crate::definition::Condition::Argument(
                    "agent".into(),
                    agents,
                )],
            )
        });
        let denials = list
            .scopes
            .into_iter()
            .chain(tasks)
            .flat_map(|(tool, conditions)| {
                let rule = Rule {
                    inherit: false,
                    ..Rule::new(tool, Action::Deny, at.clone())
                };
                conditions
                    .into_iter()
                    .map(move |condition| rule.clone().when(condition))
            });
        let denials: Vec<_> = denials.collect();
        agent
            .rules
            .extend((!denials.is_empty()).then(|| RuleList::new(Order::First, denials)));
    }
}

pub fn read_rules(reader: &mut Reader, agent: &mut Agent) {
    for key in ["permissions", "permission"] {
        agent
            .rules
            .extend(reader.take(key, rule_lists).unwrap_or_default());
    }
    for key in ["sandbox", "sandbox_mode"] {
        agent.sandbox = reader
            .take(key, sandbox)
            .unwrap_or(std::mem::take(&mut agent.sandbox));
    }
    reader.take("permissionMode", |node| {
        let allow = |tool| {
            RuleList::new(
                Order::First,
                vec![Rule::new(selector(tool), Action::Allow, node.origin())],
            )
        };
        match node.text()?.to_lowercase().replace(['-', '_'], "").as_str() {
            "default" | "ask" | "auto" | "manual" | "delegate" => {}
            "plan" => agent.sandbox.mode = Some(node.holding(SandboxMode::ReadOnly)),
            "acceptedits" => agent.rules.push(allow("Write")),
            "bypasspermissions" => agent.rules.push(allow("*")),
            "dontask" => agent.never_asks = true,
            _ => return Err(node.wants("default, plan, acceptEdits, dontAsk or bypassPermissions")),
        }
        Ok(())
    });
}

type Session = (
    Option<crate::definition::Module>,
    Option<crate::definition::Module>,
    Option<u32>,
);

fn session(node: &Node) -> Read<Session> {
    node.entries()?;
    let mut context = node.maybe("context", module)?;
    if let Some(limit) = node.get("max_tokens") {
        let setting = Setting {
            value: limit.value.clone(),
            shown: limit.value.clone(),
            origin: limit.origin(),
            overrides: None,
        };
        let module = context.get_or_insert_with(|| {
            crate::definition::Module::new(ContextModule::Simple.name(), limit.origin())
        });
        module
            .config
            .entry("max_tokens".to_owned())
            .or_insert(setting);
    }
    Ok((
        node.maybe("orchestrator", module)?,
        context,
        node.maybe("max_turns", Node::count)?,
    ))
}

fn handoff(item: &Node) -> Read<Handoff> {
    let agent = if item.value.is_object() {
        item.need("agent")?
    } else {
        item.clone()
    }
    .located_text()?;
    Ok(Handoff {
        label: item
            .maybe("label", Node::text)?
            .unwrap_or_else(|| agent.value.clone()),
        prompt: item.maybe("prompt", Node::text)?.unwrap_or_default(),
        send: item.maybe("send", Node::flag)?.unwrap_or(false),
        agent,
    })
}

fn dialect_by_content(root: &Node) -> Dialect {
    let has = |keys: &[&str]| keys.iter().any(|key| root.entry(key).is_some());
    let tools = root.get("tools").map(|node| node.value);
    let first_tool = tools.and_then(|tools| tools.as_str().or(tools[0].as_str()));
    let model = root
        .get("model")
        .and_then(|node| node.value.as_str())
        .unwrap_or_default();
    if has(&["meta", "providers", "session"]) || tools.is_some_and(|tools| tools[0].is_object()) {
        Dialect::Amplifier
    } else if has(&["permission", "mode"]) || tools.is_some_and(|tools| tools.is_object()) {
        Dialect::OpenCode
    } else if has(&["timeout_mins", "kind"])
        || tools.is_some_and(|tools| tools.to_string().contains("run_shell_command"))
    {
        Dialect::Gemini
    } else if has(&["color", "disallowedTools", "permissionMode"])
        || first_tool.is_some_and(|tool| tool.starts_with(char::is_uppercase))
        || ["sonnet", "opus", "haiku", "fable", "inherit"].contains(&model)
    {
        Dialect::Claude
    } else {
        Dialect::Greenroom
    }
}
