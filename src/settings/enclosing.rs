//! The other folders of a monorepo, between the working folder and the repository's root.
//!
//! Starting greenroom in one package must not escape the repository's restrictions. So the settings
//! of these folders are read too, but only what restricts is taken from them. A path in such a
//! restriction keeps the meaning that it has in its own folder.

use std::path::PathBuf;

use crate::definition::{Action, Hook, Origin, Owner, Rule, RuleList, Trigger};
use crate::dialect::{self, Node, Read};
use crate::environment::Environment;

/// A folder on the way up to the repository's root, other than the project.
pub struct EnclosingFolder {
    path: PathBuf,
    project: PathBuf,
}

impl EnclosingFolder {
    /// Returns the enclosing folders, the outermost first. Without a repository, the search stops
    /// below the home folder.
    pub fn find_all(env: &Environment) -> Vec<Self> {
        let start = if env.cwd.starts_with(&env.project) {
            &env.cwd
        } else {
            &env.project
        };
        let mut folders = Vec::new();
        for path in start.ancestors() {
            if env.home.starts_with(path) {
                break;
            }
            if path != env.project {
                folders.push(Self {
                    path: path.to_owned(),
                    project: env.project.clone(),
                });
            }
            let is_repository_root = env.project.starts_with(path) && path.join(".git").exists();
            if is_repository_root {
                break;
            }
        }
        folders.reverse();
        folders
    }

    /// Returns the origin of a file in this folder, which is trusted no more than the project's.
    pub fn file(&self, name: &str) -> Origin {
        Origin::new(self.path.join(name), Owner::Project)
    }

    /// Reads rule lists so that they allow nothing. An `allow` rule stays only as an exception to
    /// the denials after it.
    pub fn restricting_rules(&self, node: &Node) -> Read<Vec<RuleList>> {
        Ok(self.restricting(dialect::rule_lists(node)?))
    }

    /// Like [`Self::restricting_rules`], for lists that have been read.
    pub fn restricting(&self, mut lists: Vec<RuleList>) -> Vec<RuleList> {
        for rule in lists.iter_mut().flat_map(|list| &mut list.rules) {
            if rule.action == Action::Allow {
                rule.inert = true;
            }
            self.anchor_paths(rule);
        }
        lists
    }

    /// Returns those of `hooks` that can block something, set to run in this folder.
    pub fn blocking_hooks(&self, mut hooks: Vec<Hook>) -> Vec<Hook> {
        hooks.retain(|hook| {
            matches!(
                hook.trigger,
                Trigger::BeforeTool
                    | Trigger::BeforeApproval
                    | Trigger::BeforeAgent
                    | Trigger::BeforeCommand
                    | Trigger::SubagentStart
            )
        });
        for hook in &mut hooks {
            hook.project = Some(self.path.clone());
            if let Some(rule) = &mut hook.condition {
                self.anchor_paths(rule);
            }
        }
        hooks
    }

    /// Makes a rule's path patterns relative to this folder instead of the project.
    fn anchor_paths(&self, rule: &mut Rule) {
        for pattern in rule.path_patterns_mut() {
            pattern.start_at(&self.path, &self.project);
        }
    }
}
