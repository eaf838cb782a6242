//! What a definition lets its agent do, as opposed to what it says.
//!
//! [`Rights`] stay the same when prose changes or lines move, so comparing them tells whether an
//! edit needs the user's consent. This is the one list of what counts as a right.

use crate::definition::{Action, Agent, Hook, Module, Rule, Sandbox, SandboxMode, Skill, ToolName};

/// The keys of a module's configuration that only tune a model's replies.
const TUNING_KEYS: &[&str] = &["model", "temperature", "max_tokens"];
/// The key of a context module that names files for the prompt.
const MEMORY_FILES: &str = "memory_files";

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Rights(Vec<Right>);

#[derive(Debug, Clone, PartialEq)]
struct Right {
    effect: Effect,
    /// A line that tells it from every other right, and that the user is shown.
    description: String,
}

/// What a right does, compared with a definition that lacks it.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Effect {
    /// It allows nothing that the rules would not.
    Narrows,
    /// It lets a call go ahead unasked, runs a program, or loosens the sandbox.
    Allows,
    /// It configures a module, and so may choose where a key is sent or a file is written.
    Configures,
}

impl Rights {
    pub fn of_agent(agent: &Agent) -> Self {
        let mut rights = Self::default();
        if let Some(tools) = agent.declared_tools() {
            let mut description = format!("tools: {}", join(&tools.included));
            if !tools.excluded.is_empty() {
                description += &format!(" without {}", join(&tools.excluded));
            }
            rights.add(Effect::Narrows, description);
        }
        for list in &agent.rules {
            rights.add_rules(&list.rules);
        }
        rights.add_hooks(&agent.hooks);
        for server in &agent.mcp {
            rights.add(Effect::Allows, format!("MCP server {server}"));
        }
        rights.add_sandbox(&agent.sandbox);
        rights.add_modules(agent);
        if agent.never_asks {
            rights.add(Effect::Narrows, "never asks".to_owned());
        }
        rights
    }

    pub fn of_skill(skill: &Skill) -> Self {
        let mut rights = Self::default();
        // In a forked skill, `allowed-tools` is the child's list of tools, and approves nothing.
        if !skill.fork {
            rights.add_rules(&skill.approvals);
        }
        rights.add_rules(&skill.denials);
        rights.add_hooks(&skill.hooks);
        rights
    }

    /// Whether these may allow more than `earlier`, which is `None` for a new definition.
    ///
    /// Any change may, since removing or reordering a restriction widens too.
    pub fn widens(&self, earlier: Option<&Self>) -> bool {
        match earlier {
            Some(earlier) => self != earlier,
            None => self.0.iter().any(|right| right.effect != Effect::Narrows),
        }
    }

    /// Whether they let a call go ahead unasked, run a program, or loosen the sandbox.
    pub fn allow_anything(&self) -> bool {
        self.0.iter().any(|right| right.effect == Effect::Allows)
    }

    /// The change from `earlier`, as a unified diff with one right a line.
    pub fn diff_from(&self, earlier: Option<&Self>) -> String {
        let before = earlier.map(Self::lines).unwrap_or_default();
        let after = self.lines();
        similar::TextDiff::from_lines(&before, &after)
            .unified_diff()
            .to_string()
    }

    fn lines(&self) -> String {
        self.0
            .iter()
            .map(|right| format!("{}\n", right.description))
            .collect()
    }

    fn add(&mut self, effect: Effect, description: String) {
        self.0.push(Right {
            effect,
            description,
        });
    }

    fn add_rules(&mut self, rules: &[Rule]) {
        for rule in rules {
            let allows = rule.action == Action::Allow && !rule.inert;
            let effect = if allows {
                Effect::Allows
            } else {
                Effect::Narrows
            };
            let scope = if rule.inherit { "" } else { " (not inherited)" };
            self.add(effect, format!("rule: {rule}{scope}"));
        }
    }

    fn add_hooks(&mut self, hooks: &[Hook]) {
        for hook in hooks {
            self.add(Effect::Allows, format!("hook: {}", hook.with_options()));
        }
    }

    fn add_sandbox(&mut self, sandbox: &Sandbox) {
        if let Some(mode) = &sandbox.mode {
            let effect = match mode.value {
                SandboxMode::Off => Effect::Allows,
                SandboxMode::Workspace | SandboxMode::ReadOnly => Effect::Narrows,
            };
            self.add(effect, format!("sandbox: {}", mode.value));
        }
        for folder in &sandbox.write {
            self.add(Effect::Allows, format!("sandbox writes: {}", folder.value));
        }
    }

    fn add_modules(&mut self, agent: &Agent) {
        if let Some(modules) = &agent.hook_modules {
            let ids: Vec<_> = modules.iter().map(|module| module.id.as_str()).collect();
            self.add(Effect::Narrows, format!("hook modules: {}", ids.join(", ")));
        }
        let hook_modules = agent.hook_modules.iter().flatten();
        for module in agent
            .tool_modules
            .iter()
            .chain(&agent.providers)
            .chain(hook_modules)
        {
            if let Some(source) = &module.source {
                self.add(
                    Effect::Configures,
                    format!("{} from {}", module.id, source.value),
                );
            }
            self.add_settings(module, |key| !TUNING_KEYS.contains(&key));
        }
        if let Some(context) = &agent.context {
            self.add_settings(context, |key| key == MEMORY_FILES);
        }
    }

    fn add_settings(&mut self, module: &Module, is_right: impl Fn(&str) -> bool) {
        for (key, setting) in &module.config {
            if is_right(key) {
                self.add(
                    Effect::Configures,
                    format!("{} {key}: {}", module.id, setting.shown),
                );
            }
        }
    }
}

/// Returns an agent that has `current`'s prose and restrictions, but no right that `earlier` lacks.
///
/// `earlier` is `None` for a new agent, which then gets only what narrows.
pub fn without_wider_rights(current: &Agent, earlier: Option<&Agent>) -> Agent {
    let mut agent = match earlier {
        Some(earlier) => earlier.clone(),
        None => without_any_rights(current),
    };
    agent.instruction = current.instruction.clone();
    agent.description = current.description.clone();
    for list in &current.rules {
        let mut list = list.clone();
        for rule in &mut list.rules {
            rule.inert |= rule.action == Action::Allow;
        }
        agent.rules.push(list);
    }
    if let Some(mode) = &current.sandbox.mode
        && mode.value == SandboxMode::ReadOnly
    {
        agent.sandbox.mode = Some(mode.clone());
    }
    agent
}

fn without_any_rights(agent: &Agent) -> Agent {
    let mut agent = Agent {
        rules: Vec::new(),
        hooks: Vec::new(),
        mcp: Vec::new(),
        sandbox: Sandbox::default(),
        ..agent.clone()
    };
    let hook_modules = agent.hook_modules.iter_mut().flatten();
    for module in agent
        .tool_modules
        .iter_mut()
        .chain(&mut agent.providers)
        .chain(hook_modules)
    {
        module.source = None;
        module
            .config
            .retain(|key, _| TUNING_KEYS.contains(&key.as_str()));
    }
    if let Some(context) = &mut agent.context {
        context.config.remove(MEMORY_FILES);
    }
    agent
}

fn join(names: &[ToolName]) -> String {
    let names: Vec<_> = names.iter().map(ToolName::to_string).collect();
    names.join(", ")
}
