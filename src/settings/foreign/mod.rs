//! Reads the settings files of other tools. greenroom never writes them.
//!
//! A tool's rules and hooks apply only to the agents of its dialect, and are kept in a [`ForeignSettings`].
//! Amplifier's settings and the shared lists of MCP servers apply to every agent, and go straight
//! into [`Settings`].

mod agentforge;
mod amplifier;
mod claude;
mod mcp;
mod opencode;

use std::path::PathBuf;

use super::Settings;
use super::enclosing::EnclosingFolder;
use super::files::{self, Locations, Outcome, SettingsFile};
use crate::definition::{Diagnostic, Dialect, Hook, McpServer, Origin, RuleList};
use crate::dialect::{self, DialectSpec, Node, Read};
use crate::environment::Environment;
use crate::trust::TrustChecker;

/// What one tool's settings add to the agents of its dialect.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ForeignSettings {
    /// The tool's settings files that were applied.
    pub files: Vec<PathBuf>,
    pub rules: Vec<RuleList>,
    /// The rules of a monorepo's enclosing folders, which no project or agent can override.
    pub enclosing_rules: Vec<RuleList>,
    pub hooks: Vec<Hook>,
    pub mcp: Vec<McpServer>,
    /// The error in one of the tool's files. It keeps the agents of this dialect from running.
    pub error: Option<Diagnostic>,
}

/// Reads and applies the settings of every other tool.
pub fn read_all(
    settings: &mut Settings,
    enclosing: &[EnclosingFolder],
    checker: &mut TrustChecker,
) {
    amplifier::read(settings, enclosing, checker);
    // The servers come before Claude Code's settings, which can disable them.
    mcp::read(settings);
    claude::read(settings, enclosing, checker);
    opencode::read(settings, enclosing);
    agentforge::read(settings, enclosing);
}

impl ForeignSettings {
    /// Reads and adds rules. From an `enclosing` folder, only restrictions are taken.
    fn add_rules(&mut self, node: &Node, enclosing: Option<&EnclosingFolder>) -> Read<()> {
        match enclosing {
            Some(folder) => self.enclosing_rules.extend(folder.restricting_rules(node)?),
            None => self.rules.extend(dialect::rule_lists(node)?),
        }
        Ok(())
    }

    /// Adds hooks. From an `enclosing` folder, only those that can block are taken.
    fn add_hooks(&mut self, hooks: Vec<Hook>, enclosing: Option<&EnclosingFolder>) {
        match enclosing {
            Some(folder) => self.hooks.extend(folder.blocking_hooks(hooks)),
            None => self.hooks.extend(hooks),
        }
    }
}

/// Returns a tool's settings files, in the order in which they apply.
fn settings_files<'a>(
    dialect: Dialect,
    env: &Environment,
    enclosing: &'a [EnclosingFolder],
) -> Vec<SettingsFile<'a>> {
    Locations::of(&DialectSpec::of(dialect).files.settings, env).files(env, enclosing)
}

/// Parses one of a tool's files, and passes its top-level map and the tool's [`ForeignSettings`] to
/// `apply`.
fn read_file(
    settings: &mut Settings,
    dialect: Dialect,
    file: &Origin,
    apply: impl FnOnce(&mut Settings, &mut ForeignSettings, &Node) -> Read<()>,
) {
    // Taken out of `settings` for the moment, so that `apply` can change both.
    let mut foreign = settings.foreign.remove(&dialect).unwrap_or_default();
    let outcome = files::read(settings, file, |settings, root| {
        apply(settings, &mut foreign, root)
    });
    match outcome {
        Outcome::Applied => foreign.files.push(file.path.to_path_buf()),
        Outcome::Failed(diagnostic) => foreign.error = Some(diagnostic),
        Outcome::Skipped => {}
    }
    settings.foreign.insert(dialect, foreign);
}
