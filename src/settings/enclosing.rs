//! The settings of a monorepo's other folders, between the working folder and the repository's root.
//!
//! Only what restricts is taken from them. It keeps the meaning that it has in its own folder.

use std::path::{Path, PathBuf};

use super::{Environment, Settings};
use crate::definition::{
    Action, Code, Condition, Hook, Origin, Owner, RuleList, Sandbox, SandboxMode, ServerState,
    Trigger,
};
use crate::dialect::{self, Node, Read};

/// A folder on the way up to the repository's root that is not the project.
pub(super) struct Enclosing {
    folder: PathBuf,
    project: PathBuf,
}

impl Enclosing {
    /// The outermost first. Without a repository, the search stops below the home folder.
    pub fn all(env: &Environment) -> Vec<Self> {
        let start = if env.cwd.starts_with(&env.project) {
            &env.cwd
        } else {
            &env.project
        };
        let mut all = Vec::new();
        for folder in start.ancestors() {
            if env.home.starts_with(folder) {
                break;
            }
            if folder != env.project {
                all.push(Self {
                    folder: folder.to_owned(),
                    project: env.project.clone(),
                });
            }
            if env.project.starts_with(folder) && folder.join(".git").exists() {
                break;
            }
        }
        all.reverse();
        all
    }

    pub fn file(&self, name: impl AsRef<Path>) -> Origin {
        Origin::new(self.folder.join(name), Owner::Project)
    }

    /// Rule lists that allow nothing. An `allow` stays as an exception to the denials after it.
    pub fn rules(&self, node: &Node) -> Read<Vec<RuleList>> {
        let mut lists = dialect::rule_lists(node)?;
        for rule in lists.iter_mut().flat_map(|list| &mut list.rules) {
            rule.inert |= rule.action == Action::Allow;
            self.anchor(&mut rule.conditions);
        }
        Ok(lists)
    }

    /// The hooks that can block, set to run in this folder.
    pub fn guards(&self, mut hooks: Vec<Hook>) -> Vec<Hook> {
        hooks.retain(|hook| {
            matches!(
                hook.trigger,
                Trigger::BeforeTool | Trigger::BeforeAgent | Trigger::SubagentStart
            )
        });
        for hook in &mut hooks {
            hook.project = Some(self.folder.clone());
            if let Some(rule) = &mut hook.condition {
                self.anchor(&mut rule.conditions);
            }
        }
        hooks
    }

    fn anchor(&self, conditions: &mut [Condition]) {
        for condition in conditions {
            if let Condition::Path(patterns) = condition {
                for pattern in patterns {
                    pattern.start_at(&self.folder, &self.project);
                }
            }
        }
    }
}

impl Settings {
    /// Applies what restricts in one of greenroom's own settings files.
    pub(super) fn apply_enclosing(&mut self, root: &Node, enclosing: &Enclosing) -> Read<()> {
        for node in self.known(root, super::layer::KEYS)? {
            match node.key {
                "permissions" => self.rules.extend(enclosing.rules(&node)?),
                "hooks" => {
                    let list = dialect::hooks(&node)?;
                    self.hooks.extend(enclosing.guards(list.commands));
                    self.diagnostics.extend(list.notes);
                }
                "sandbox" => {
                    let mode = dialect::sandbox(&node)?.mode;
                    self.sandboxes.push(Sandbox {
                        mode: mode.filter(|mode| mode.value != SandboxMode::Off),
                        write: Vec::new(),
                    });
                }
                "mcp" => {
                    let mut servers = dialect::servers(&node)?;
                    servers.retain(|server| server.state == ServerState::Disabled);
                    self.mcp.extend(servers);
                }
                "delegation" | "limits" => self.apply_limits(&node, None)?,
                "profile" => self.report_enclosing_profile(&node)?,
                _ => {}
            }
        }
        Ok(())
    }

    /// A profile may hold restrictions, but only the project chooses the profile.
    pub(super) fn report_enclosing_profile(&mut self, node: &Node) -> Read<()> {
        let message = format!(
            "the profile `{}` is chosen outside the project, so its restrictions do not apply",
            node.text()?
        );
        let flaw = node.flaw(
            message,
            "start in that folder, or move the rules to settings",
        );
        self.diagnostics.push(flaw.diagnostic(Code::Unsupported));
        Ok(())
    }
}
