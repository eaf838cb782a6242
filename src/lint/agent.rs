//! What an agent says about other things: agents, skills, tools, modules, models and files.

use std::sync::Arc;

use super::Linter;
use crate::catalog::{Collection, Mentions, Mount};
use crate::definition::model::Wish;
use crate::definition::*;
use crate::dialect::known_tool_names;
use crate::plan::{can_be_known, expand_variables, is_builtin_module};
use crate::text::nearest;

impl Linter<'_> {
    /// `is_agent` is false for the part of a profile or prompt file that is like one.
    pub(super) fn agent(&mut self, agent: &Agent, is_agent: bool) {
        let named = if let Roster::Only(names) = &agent.roster {
            &names[..]
        } else {
            &[]
        };
        for name in named {
            let Some(worker) = self.agent_name(name) else {
                continue;
            };
            self.starvation(agent, &worker, &name.origin);
            if is_agent
                && worker.origin != agent.origin
                && self.leads_back(&worker, agent, &mut Vec::new())
            {
                let message = format!("`{}` can delegate back to this agent", name.value);
                self.report(
                    Code::Cycle,
                    &name.origin,
                    message,
                    "only the depth limit ends such a chain; remove one of the names",
                );
            }
        }
        // VS Code also lets a handoff name one of its own modes.
        let is_mode = |name: &str| {
            agent.dialect == Dialect::Copilot
                && ["agent", "ask", "edit", "plan"].contains(&name.to_lowercase().as_str())
        };
        agent
            .handoffs
            .iter()
            .filter(|handoff| !is_mode(&handoff.agent.value))
            .for_each(|handoff| _ = self.agent_name(&handoff.agent));
        for name in agent
            .skills
            .iter()
            .filter(|name| self.catalog.skills.find(&name.value).is_none())
        {
            self.report(
                Code::DanglingSkill,
                &name.origin,
                format!("there is no skill named `{}`", name.value),
                self.catalog.skills.suggestion(&name.value),
            );
        }
        self.mentions(&agent.instruction, agent.dialect);
        self.globs(&agent.instruction);
        self.tools(agent);
        self.modules(agent);
        self.models(&agent.models);
        agent.rules.iter().for_each(|list| self.rules(list));
        agent
            .mcp
            .iter()
            .for_each(|server| self.variables(&server.transport.to_string(), &server.origin));
        if is_agent {
            self.character(agent);
        }
    }

    pub(super) fn agent_name(&mut self, name: &Located<String>) -> Option<Arc<Agent>> {
        let (agents, text) = (&self.catalog.agents, &name.value);
        let candidates = agents.candidates(text);
        let absent = text
            .split_once(':')
            .map(|(collection, _)| collection)
            .filter(|collection| {
                Collection::named(&self.catalog.collections, collection)
                    .is_none_or(|found| !found.answers_to(collection))
            });
        // The agents of a bundle that is not active are in no catalog.
        let own = absent.and_then(|collection| Collection::own(&name.origin, collection));
        let file = own
            .as_ref()
            .zip(text.split_once(':'))
            .map(|(own, (_, bare))| own.folder.join(format!("agents/{bare}.md")));
        if file.is_some_and(|file| crate::disk::is_file(&file)) {
            return None;
        }
        match (
            &candidates[..],
            agents.find(text),
            absent.filter(|_| own.is_none()),
        ) {
            ([], _, Some(collection)) => self.report(
                Code::NotInstalled,
                &name.origin,
                format!("`{text}` needs `{collection}`, which is not installed"),
                "`greenroom bundle add` installs it",
            ),
            ([], ..) => self.report(
                Code::DanglingAgent,
                &name.origin,
                format!("there is no agent named `{text}`"),
                agents.suggestion(text),
            ),
            (several, None, _) => self.report(
                Code::AmbiguousAgent,
                &name.origin,
                format!("`{text}` fits {} agents", several.len()),
                "name one of them",
            ),
            (_, found, _) => return found.map(|entry| entry.parsed().clone()),
        }
        None
    }

    pub(super) fn mentions(&mut self, text: &Located<String>, dialect: Dialect) {
        let mut mentions = Mentions::default();
        mentions.gather(
            text,
            dialect == Dialect::Copilot,
            self.catalog,
            &mut self.catalog.settings.vetter(),
        );
        self.found.extend(mentions.diagnostics);
        // VS Code follows links as it does mentions. Elsewhere they are mostly examples of what to write.
        if dialect == Dialect::Copilot {
            self.links(text);
        }
    }

    pub(super) fn models(&mut self, wishes: &[Located<Wish>]) {
        if let Some(first) = wishes.first().filter(|_| {
            !wishes
                .iter()
                .any(|wish| can_be_known(&wish.value, &self.catalog.settings.models))
        }) {
            self.report(
                Code::UnknownModel,
                &first.origin,
                format!(
                    "no model is known as `{}`, so the parent's is used",
                    first.value
                ),
                "write it as PROVIDER/ID",
            );
        }
    }

    pub(super) fn variables(&mut self, text: &str, at: &Origin) {
        for name in expand_variables(text, self.catalog.env()).1 {
            self.report(
                Code::UnsetVariable,
                at,
                format!("`{name}` is not set"),
                format!("set it, or give a default: ${{{name}:-value}}"),
            );
        }
    }

    /// A body may name a subagent by a glob.
    fn globs(&mut self, body: &Located<String>) {
        for (line, number) in body
            .value
            .lines()
            .zip(body.origin.line..)
            .filter(|(line, _)| line.contains("/**/"))
        {
            let words = line
                .split(|c: char| c.is_whitespace() || "`\"'()[],".contains(c))
                .map(|word| word.trim_end_matches('.'));
            let names_one = |word: &&str| {
                word.ends_with(".agent.md")
                    && word
                        .rsplit_once("/**/")
                        .is_some_and(|(_, name)| !name.contains(['*', '{', '<']))
            };
            words.filter(names_one).for_each(|glob| {
                _ = self.agent_name(&body.origin.at(number).holding(glob.to_owned()))
            });
        }
    }

    fn tools(&mut self, agent: &Agent) {
        let Some(listed) = &agent.tools else { return };
        let settings = &self.catalog.settings;
        let servers: Vec<_> = agent
            .mcp
            .iter()
            .chain(&settings.mcp)
            .chain(settings.foreign.values().flat_map(|foreign| &foreign.mcp))
            .collect();
        let has_counterpart = |name: &ToolName| {
            let mut tools = Builtin::ALL
                .iter()
                .map(|tool| tool.name())
                .chain(self.catalog.tools.iter().map(|tool| tool.name.as_str()));
            tools.any(|tool| name.covers(tool))
                || servers
                    .iter()
                    .any(|server| name.reaches_server(&server.name))
        };
        let is_module = |name: &String| {
            name == "mcp__*" || agent.tool_modules.iter().any(|module| module.id == *name)
        };
        let names = listed.value.iter().chain(&agent.removed_tools);
        let mut unknown = Vec::new();
        for name in names
            .filter(|name| !has_counterpart(name) && !is_module(&name.to_string()))
            .collect::<Vec<_>>()
        {
            if !self.is_misspelt(name, &listed.origin) {
                let name = name.to_string();
                unknown.push(
                    name.strip_prefix("mcp__")
                        .map_or(name.clone(), |rest| rest.replacen("__", "/", 1)),
                );
            }
        }
        if !unknown.is_empty() {
            let message = format!(
                "no counterpart here: {}",
                crate::text::one_line(&unknown.join(", "), 200)
            );
            self.report(
                Code::UnknownTool,
                &listed.origin,
                message,
                "these names grant nothing, unless an MCP server or a custom tool supplies them",
            );
        }
    }

    /// Reports a name that is one letter from a known one. Real tools of other programs are often two away.
    pub(super) fn is_misspelt(&mut self, name: &ToolName, at: &Origin) -> bool {
        let ToolName::Other(name) = name else {
            return false;
        };
        let is_close =
            |known: &&str| strsim::osa_distance(&known.to_lowercase(), &name.to_lowercase()) == 1;
        let is_custom = self.catalog.tools.iter().any(|tool| tool.name == *name);
        let meant = nearest(name, known_tool_names())
            .filter(|known| name.len() > 2 && !is_custom && is_close(known));
        if let Some(known) = meant {
            self.report(
                Code::MisspeltTool,
                at,
                format!("there is no tool `{name}`"),
                format!("did you mean `{known}`?"),
            );
        }
        meant.is_some()
    }

    fn modules(&mut self, agent: &Agent) {
        let (catalog, mut vetter) = (self.catalog, self.catalog.settings.vetter());
        // Another file may give the source of a module that this one only configures.
        let layers = || {
            catalog
                .profiles
                .entries
                .iter()
                .map(|entry| &entry.parsed().agent)
        };
        let has_source = |module: &Module| {
            let mut elsewhere = layers().flat_map(|layer| {
                layer
                    .tool_modules
                    .iter()
                    .chain(&layer.providers)
                    .chain(layer.hook_modules.iter().flatten())
            });
            module.source.is_some()
                || elsewhere.any(|other| other.id == module.id && other.source.is_some())
        };
        let unavailable = |module: &Module| {
            let message = format!(
                "the module `{}` is not available, so the agent runs without it",
                module.id
            );
            Diagnostic::new(
                Code::UnavailableModule,
                &module.origin,
                message,
                "greenroom runs no Python modules",
            )
        };
        for module in &agent.tool_modules {
            if let Mount::Unavailable(why) = catalog.mount(module, &mut vetter) {
                self.found
                    .push(if why.code == Code::UnknownModule && has_source(module) {
                        unavailable(module)
                    } else {
                        why
                    });
            }
        }
        let others = || {
            agent
                .providers
                .iter()
                .chain(agent.hook_modules.iter().flatten())
                .chain(&agent.orchestrator)
                .chain(&agent.context)
        };
        let is_provider = |id: &str| {
            id.strip_prefix("provider-")
                .and_then(|name| catalog.settings.models.provider(name))
                .is_some()
        };
        for module in
            others().filter(|module| !is_builtin_module(&module.id) && !is_provider(&module.id))
        {
            match has_source(module) {
                true => self.found.push(unavailable(module)),
                false => self.report(
                    Code::UnknownModule,
                    &module.origin,
                    format!(
                        "the module `{}` is not built in and has no source",
                        module.id
                    ),
                    "check its spelling; the manual lists the built-in modules",
                ),
            }
        }
        for setting in others()
            .chain(&agent.tool_modules)
            .flat_map(|module| module.config.values())
        {
            self.variables(&setting.shown.to_string(), &setting.origin);
        }
        for module in &agent.providers {
            let id = model::ModelId::new(
                module.id.trim_start_matches("provider-"),
                module
                    .text("model")
                    .or(module.text("default_model"))
                    .unwrap_or_default(),
            );
            let limit = catalog
                .settings
                .models
                .facts(&id)
                .max_output
                .or((id.provider == "anthropic").then_some(128_000));
            let Some((setting, limit)) = module.config.get("max_tokens").zip(limit) else {
                continue;
            };
            if setting.value.as_u64().is_some_and(|asked| asked > limit) {
                let message =
                    format!("`max_tokens` limits the reply, and this model writes at most {limit}");
                self.report(
                    Code::MaxTokens,
                    &setting.origin,
                    message,
                    "lower it; the size of the history is set under `session.context`",
                );
            }
        }
    }

    /// Whether it is what it says it is.
    fn character(&mut self, agent: &Agent) {
        let can_write = agent
            .own_tools()
            .is_none_or(|tools| tools.has(Builtin::WriteFile) || tools.has(Builtin::EditFile));
        let is_bound = agent
            .sandbox
            .mode
            .as_ref()
            .is_some_and(|mode| mode.value == SandboxMode::ReadOnly)
            || agent.rules.iter().flat_map(|list| &list.rules).any(|rule| {
                rule.action == Action::Deny && rule.tool.covers("write_file", ToolKind::Write)
            });
        let at = agent
            .tools
            .as_ref()
            .map_or(&agent.origin, |tools| &tools.origin);
        if can_write && !is_bound && agent.description.to_lowercase().contains("read-only") {
            self.report(
                Code::NotReadOnly,
                at,
                "the description says read-only, and the agent can write",
                "list its tools, or add { tool: Write, action: deny }",
            );
        }
        if agent.manual_only
            && agent.dialect == Dialect::Copilot
            && agent.tools.is_none()
            && agent.roster != Roster::Inherit
        {
            self.report(
                Code::Orchestrator,
                at,
                "this orchestrator has every tool, and may do the work itself",
                "`tools: [agent]` makes it delegate only",
            );
        }
    }

    fn leads_back(&self, from: &Agent, to: &Agent, seen: &mut Vec<Origin>) -> bool {
        let Roster::Only(names) = &from.roster else {
            return false;
        };
        if seen.contains(&from.origin) || seen.len() > 200 {
            return false;
        }
        seen.push(from.origin.clone());
        names
            .iter()
            .filter_map(|name| self.catalog.agents.find(&name.value))
            .any(|next| next.origin == to.origin || self.leads_back(next.parsed(), to, seen))
    }
}
