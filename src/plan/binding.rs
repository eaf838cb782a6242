//! What binds a session: its rules, hooks and sandbox, from the settings, its ancestors and itself.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Heritage, Plan, model, vet};
use crate::catalog::Catalog;
use crate::definition::*;
use crate::dialect::{approval_rules, selector};
use crate::disk;
use crate::error::{Error, Result};
use crate::policy::{FileSystem, Policy, PolicyContext, RuleSource, SourcedRules};
use crate::process::Jail;
use crate::settings::{Vetter, hook_scripts};

/// The real disk, as the policy asks about it.
pub struct Disk;

impl Plan {
    /// What the settings give before any profile or agent.
    pub(super) fn ground(catalog: &Catalog, vetter: &mut Vetter) -> Self {
        let (settings, env, origin) = (&catalog.settings, catalog.env(), Origin::default());
        let mut untrusted_hooks = Vec::new();
        let mut hooks = vet::hooks(&settings.hooks, vetter, &mut untrusted_hooks);
        for skill in catalog
            .skills
            .usable()
            .filter(|skill| skill.parsed().auto_load)
        {
            vetter.admits(TrustKind::AutoLoad, &skill.name, &skill.origin);
            hooks.extend(vet::hooks(
                &skill.parsed().hooks,
                vetter,
                &mut untrusted_hooks,
            ));
        }
        let mut plan = Self {
            agent: Arc::default(),
            is_profile: false,
            chain: Vec::new(),
            tools_origin: origin.clone(),
            tool_modules: Vec::new(),
            custom_tools: Vec::new(),
            servers: Vec::new(),
            providers: Vec::new(),
            hook_modules: Vec::new(),
            orchestrator: Module::new(LoopModule::Streaming.name(), origin.clone()),
            context: Module::new(ContextModule::Simple.name(), origin),
            inherited_hooks: 0,
            hooks,
            policy: Policy {
                tools: ToolSet {
                    with: vec![ToolName::All],
                    without: Vec::new(),
                },
                lists: settings
                    .rules
                    .iter()
                    .map(|list| vetted(list, RuleSource::Settings, vetter))
                    .collect(),
                read_only: None,
                mcp_asks: env.flags.read_only,
                unconfined: false,
                never_asks: false,
                untrusted_hooks,
                anchors: env.anchors(),
                cwd: env.cwd.clone(),
                loaded: catalog.loaded_paths().into(),
            },
            sandbox: SandboxMode::Workspace,
            writable: Vec::new(),
            model: model::default(catalog),
            max_turns: 0,
            shell_timeout: settings.limits.shell_timeout,
            context_files: Vec::new(),
            notes: Vec::new(),
            vetted: catalog.vetted.clone(),
            filters: Vec::new(),
            heritage: Heritage {
                servers: settings.mcp.clone(),
                foreign: Arc::new(settings.foreign.clone()),
                read_only: env.flags.read_only.then(|| "--read-only".to_owned()),
                ..Heritage::default()
            },
        };
        for sandbox in &settings.sandboxes {
            plan.apply_sandbox(&vet::sandbox(sandbox, vetter), catalog);
        }
        plan
    }

    pub(super) fn bind(
        &mut self,
        parent: &Self,
        catalog: &Catalog,
        vetter: &mut Vetter,
    ) -> Result<()> {
        let agent = self.agent.clone();
        let lists = &mut self.policy.lists;
        lists.retain(|binding| binding.source != RuleSource::Own || binding.list.module.is_none());
        for binding in lists
            .iter_mut()
            .filter(|binding| binding.source == RuleSource::Own)
        {
            binding.source = RuleSource::Ancestor(parent.name().to_owned());
        }
        self.hooks.retain(|hook| hook.form != HookForm::AgentForge);
        self.inherited_hooks = if self.chain.len() > 1 {
            self.hooks.len()
        } else {
            0
        };
        let mut own = agent.rules.clone();
        if let Some(foreign) =
            parent.heritage.foreign.get(&agent.dialect).filter(|_| {
                agent.dialect != Dialect::Claude || !parent.heritage.has_claude_settings
            })
        {
            foreign
                .unreadable
                .as_ref()
                .map_or(Ok(()), |error| Err(Error::from(error)))?;
            self.hooks.extend(vet::hooks(
                &foreign.hooks,
                vetter,
                &mut self.policy.untrusted_hooks,
            ));
            self.heritage.has_claude_settings |= agent.dialect == Dialect::Claude;
            for SourcedRules { mut list, source } in foreign
                .rules
                .iter()
                .map(|list| vetted(list, RuleSource::Settings, vetter))
            {
                let is_outside = |list: &RuleList| {
                    list.rules
                        .iter()
                        .any(|rule| rule.conditions.contains(&Condition::Outside))
                };
                match own.iter_mut().find(|own| {
                    own.order == Order::Last
                        && list.order == Order::Last
                        && is_outside(own) == is_outside(&list)
                }) {
                    Some(own) => _ = own.rules.splice(..0, list.rules.drain(..)),
                    None if agent.dialect == Dialect::OpenCode => own.push(list),
                    None => self.policy.lists.push(SourcedRules { list, source }),
                }
            }
            for list in foreign.enclosing_rules.iter().cloned() {
                if agent.dialect == Dialect::OpenCode {
                    own.push(list);
                } else {
                    let source = RuleSource::Settings;
                    self.policy.lists.push(SourcedRules { list, source });
                }
            }
        }
        self.hooks.extend(agent.hooks.iter().cloned());
        own.extend(module_rules(
            self.tool_modules.iter().chain(&self.hook_modules),
            vetter,
        )?);
        // Until it is trusted, a file that changes what its parent's modules restrict adds to that, and replaces nothing.
        for kept in parent
            .policy
            .lists
            .iter()
            .filter(|binding| binding.source == RuleSource::Own && !own.contains(&binding.list))
            .collect::<Vec<_>>()
        {
            let Some(id) = kept.list.module.filter(|id| {
                self.tool_modules
                    .iter()
                    .chain(&self.hook_modules)
                    .any(|module| module.id == *id)
            }) else {
                continue;
            };
            if !vetter.admits(
                TrustKind::Setting,
                format!("replace what {id} restricts"),
                &agent.origin,
            ) {
                own.push(kept.list.clone());
            }
        }
        self.policy
            .lists
            .extend(own.into_iter().map(|list| SourcedRules {
                list,
                source: RuleSource::Own,
            }));
        self.policy.never_asks = agent.never_asks;
        self.protect_hook_scripts(catalog);

        self.sandbox = if parent.sandbox == SandboxMode::ReadOnly {
            SandboxMode::Workspace
        } else {
            parent.sandbox
        };
        self.apply_sandbox(&agent.sandbox, catalog);
        let counting = self
            .policy
            .lists
            .iter()
            .filter(|binding| !matches!(binding.source, RuleSource::Ancestor(_)));
        let denials: Vec<_> = counting
            .filter_map(|binding| binding.list.denial_of_all_writing())
            .map(|rule| (rule.inherit, rule.origin.to_string()))
            .collect();
        self.heritage.read_only = self.heritage.read_only.take().or_else(|| {
            denials
                .iter()
                .find(|(inherit, _)| *inherit)
                .map(|(_, why)| why.clone())
        });
        self.policy.read_only = self
            .heritage
            .read_only
            .clone()
            .or_else(|| denials.first().map(|(_, why)| why.clone()));
        if self.policy.read_only.is_some() {
            self.sandbox = SandboxMode::ReadOnly;
            self.policy.unconfined = !Jail::is_available();
        }
        Ok(())
    }

    /// Hooks run outside the sandbox, so writing to a script that one names is guarded.
    fn protect_hook_scripts(&mut self, catalog: &Catalog) {
        let env = catalog.env();
        let named = self.hooks.iter().flat_map(|hook| hook_scripts(hook, env));
        let paths = named.map(|(script, _)| env.workspace().join(script));
        let fresh: Vec<_> = paths
            .filter(|path| !self.policy.loaded.contains(path))
            .collect();
        if !fresh.is_empty() {
            self.policy.loaded = self.policy.loaded.iter().cloned().chain(fresh).collect();
        }
    }

    /// Keeps what the settings of `earlier` asked and denied, where they have changed since.
    pub fn keep_restrictions(&mut self, earlier: &Self) {
        let restrictions = |list: &RuleList| {
            list.rules
                .iter()
                .filter(|rule| rule.action != Action::Allow)
                .map(Rule::to_string)
                .collect::<Vec<_>>()
        };
        for binding in earlier
            .policy
            .lists
            .iter()
            .filter(|binding| binding.source == RuleSource::Settings)
        {
            let kept = restrictions(&binding.list);
            if !kept.is_empty()
                && self
                    .policy
                    .lists
                    .iter()
                    .all(|now| restrictions(&now.list) != kept)
            {
                self.policy.lists.push(binding.clone());
            }
        }
    }

    fn apply_sandbox(&mut self, sandbox: &Sandbox, catalog: &Catalog) {
        self.writable.extend(
            sandbox
                .write
                .iter()
                .map(|folder| disk::resolve(&catalog.settings.path_of(folder))),
        );
        match &sandbox.mode {
            Some(Located {
                value: SandboxMode::ReadOnly,
                origin,
            }) => {
                _ = self
                    .heritage
                    .read_only
                    .get_or_insert_with(|| origin.to_string())
            }
            Some(mode) => self.sandbox = mode.value,
            None => {}
        }
    }
}

impl Disk {
    /// Those of a session that has loaded nothing yet.
    pub const AT_START: PolicyContext<'static> = PolicyContext {
        file_system: &Self,
        readable: &[],
        temp_dir: None,
        approvals: &[],
        planning: false,
        approved: false,
    };
}

impl FileSystem for Disk {
    fn resolve(&self, path: &Path) -> PathBuf {
        disk::resolve(path)
    }

    fn exists(&self, path: &Path) -> bool {
        path.exists()
    }

    fn expand(&self, glob: &Path) -> Vec<PathBuf> {
        const MOST: usize = 5_000;
        glob.iter().fold(vec![PathBuf::new()], |found, part| {
            let text = part.to_string_lossy();
            let Some(matcher) = text
                .contains(['*', '?', '['])
                .then(|| globset::Glob::new(&text.replace("**", "*")).ok())
                .flatten()
            else {
                return found.iter().map(|path| path.join(part)).collect();
            };
            let matcher = matcher.compile_matcher();
            let fits = |name: &std::ffi::OsStr| {
                matcher.is_match(name)
                    && (text.starts_with('.') || !name.as_encoded_bytes().starts_with(b"."))
            };
            found
                .iter()
                .flat_map(|folder| disk::children(folder))
                .map(|child| child.path)
                .filter(|path| path.file_name().is_some_and(fits))
                .take(MOST)
                .collect()
        })
    }
}

fn vetted(list: &RuleList, source: RuleSource, vetter: &mut Vetter) -> SourcedRules {
    let mut list = list.clone();
    vet::rules(&mut list.rules, vetter);
    SourcedRules { list, source }
}

/// The rules that the configuration of built-in modules amounts to.
fn module_rules<'a>(
    modules: impl Iterator<Item = &'a Module>,
    vetter: &mut Vetter,
) -> Result<Vec<RuleList>> {
    const LISTS: &[(&str, &str, &str)] = &[
        ("tool-filesystem", "allowed_write_paths", "Write"),
        ("tool-filesystem", "denied_write_paths", "Write"),
        ("tool-filesystem", "allowed_read_paths", "Read"),
        ("tool-web", "allowed_domains", "web_fetch"),
        ("tool-web", "blocked_domains", "web_fetch"),
        ("tool-bash", "allowed_commands", "bash"),
        ("tool-bash", "denied_commands", "bash"),
    ];
    let mut lists = Vec::new();
    for module in modules {
        if let Some(mut list) = approval_rules(module)
            .map_err(|flaw| Error::from(&flaw.diagnostic(Code::Restriction)))?
        {
            vet::rules(&mut list.rules, vetter);
            lists.push(list);
        }
        for (id, key, tool) in LISTS.iter().filter(|(id, ..)| *id == module.id) {
            let Some(Located { value, origin }) = module
                .texts(key)
                .filter(|listed| !listed.value.is_empty() || key.ends_with("paths"))
            else {
                continue;
            };
            let condition = match *id {
                "tool-web" => Condition::Domain(value),
                "tool-bash" => Condition::Command(
                    value
                        .iter()
                        .map(|start| {
                            if start.contains('*') {
                                start.clone()
                            } else {
                                format!("{start} *")
                            }
                        })
                        .collect(),
                ),
                _ => {
                    let anchored = |path: &String| {
                        PathPattern::new(&if path.starts_with(['.', '/', '~', '*']) {
                            path.clone()
                        } else {
                            format!("./{path}")
                        })
                    };
                    Condition::Path(
                        value
                            .iter()
                            .map(anchored)
                            .collect::<Result<_, _>>()
                            .map_err(|message| Error::new(format!("{origin}: {message}")))?,
                    )
                }
            };
            let (tool, message) = (selector(tool), format!("`{key}` of {id}"));
            let list = match key.starts_with("allowed") {
                true => RuleList::only(
                    &tool,
                    vec![condition],
                    format!("it is not in {message}"),
                    &origin,
                ),
                false => RuleList::new(
                    Order::First,
                    vec![Rule {
                        message: Some(format!("it is in {message}")),
                        ..Rule::new(tool, Action::Deny, origin).when(condition)
                    }],
                ),
            };
            lists.push(RuleList {
                module: Some(id),
                ..list
            });
        }
    }
    Ok(lists)
}
