//! Reads the settings files of other tools. greenroom never writes them.
//!
//! A tool's rules and hooks apply only to the agents of its dialect, and are kept in a [`ForeignSettings`].
//! Amplifier's settings and the shared lists of MCP servers apply to every agent, and go straight
//! into [`Settings`].

mod agentforge;
mod amplifier;
mod claude;
mod codex;
mod copilot;
mod gemini;
mod mcp;
mod opencode;

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::Settings;
use super::enclosing::EnclosingFolder;
use super::files::{self, Locations, Outcome, SettingsFile};
use crate::definition::{
    Code, Diagnostic, Dialect, Hook, HookForm, Located, McpServer, Origin, PermissionMode, Rule,
    RuleList, ServerLimits, Trigger, TrustKind,
};
use crate::dialect::{self, DialectSpec, Node, Read, SettingsFiles};
use crate::disk;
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
    /// Whether a setting turns off all hooks, which includes those of the tool's plugins.
    pub hooks_disabled: bool,
    pub mcp: Vec<McpServer>,
    pub server_limits: ServerLimits,
    /// The mode of the agents that set none.
    pub default_mode: Option<Located<PermissionMode>>,
    /// The setting that forbids the mode `bypassPermissions`.
    pub bypass_disabled_at: Option<Origin>,
    /// The setting that keeps the commands in skills from running.
    pub skill_commands_disabled_at: Option<Origin>,
    /// The rules that turn whole tools off, and on again. The last that matches decides.
    pub tool_switches: Vec<Rule>,
    /// What the settings say about single agents, by the key of the agent's name.
    pub agents: BTreeMap<String, Self>,
    /// Among those, the setting that disables the agent.
    pub disabled_at: Option<Origin>,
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
    copilot::read(settings, enclosing, checker);
    gemini::read(settings, enclosing, checker);
    codex::read(settings, enclosing, checker);
    agentforge::read(settings, enclosing);
}

impl ForeignSettings {
    /// Reads and adds rules. From an `enclosing` folder, only restrictions are taken.
    fn add_rules(&mut self, node: &Node, enclosing: Option<&EnclosingFolder>) -> Read<()> {
        self.add_lists(dialect::rule_lists(node)?, enclosing);
        Ok(())
    }

    fn add_lists(&mut self, mut lists: Vec<RuleList>, enclosing: Option<&EnclosingFolder>) {
        lists.retain(|list| !list.rules.is_empty());
        match enclosing {
            Some(folder) => self.enclosing_rules.extend(folder.restricting(lists)),
            None => self.rules.extend(lists),
        }
    }

    /// Adds hooks. From an `enclosing` folder, only those that can block are taken. A hook that an
    /// earlier file has too runs once.
    fn add_hooks(&mut self, mut hooks: Vec<Hook>, enclosing: Option<&EnclosingFolder>) {
        if let Some(folder) = enclosing {
            hooks = folder.blocking_hooks(hooks);
        }
        hooks.retain(|hook| !self.hooks.iter().any(|earlier| earlier.is_same_as(hook)));
        self.hooks.extend(hooks);
    }

    /// Reads and adds the map of events under `hooks`, if `root` has one.
    fn read_hooks(
        &mut self,
        root: &Node,
        form: fn(&str) -> HookForm,
        enclosing: Option<&EnclosingFolder>,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Read<()> {
        if let Some(node) = root.get("hooks") {
            let list = dialect::hooks_of(&node, form)?;
            self.add_hooks(list.commands, enclosing);
            diagnostics.extend(list.notes);
        }
        Ok(())
    }

    /// Reads and adds a map of MCP servers. Those restrict nothing, so an error stops no run, and
    /// an `enclosing` folder's are not taken.
    fn read_servers(
        &mut self,
        node: Option<Node>,
        enclosing: Option<&EnclosingFolder>,
        diagnostics: &mut Vec<Diagnostic>,
    ) {
        let (Some(node), None) = (node, enclosing) else {
            return;
        };
        let (mut servers, errors) = dialect::readable_servers(&node);
        servers.retain(|server| !mcp::is_greenroom(server));
        diagnostics.extend(
            errors
                .into_iter()
                .map(|error| error.diagnostic(Code::DroppedKey)),
        );
        diagnostics.extend(dialect::refusals(&servers));
        self.mcp.extend(servers);
    }

    /// Sets the default mode. A restricting mode is lifted only by a file that is trusted to, and
    /// an `enclosing` folder's counts only if it restricts.
    fn set_default_mode(
        &mut self,
        mode: Located<PermissionMode>,
        enclosing: Option<&EnclosingFolder>,
        checker: &mut TrustChecker,
    ) {
        if enclosing.is_some() && !mode.value.restricts() {
            return;
        }
        if let Some(earlier) = &self.default_mode
            && earlier.value.restricts()
        {
            let item = format!("mode: {} in place of {}", mode.value, earlier.value);
            if earlier.value == mode.value
                || !checker.is_trusted(TrustKind::Setting, item, &mode.origin)
            {
                return;
            }
        }
        self.default_mode = Some(mode);
    }

    /// Sets the servers that alone may start. Several lists add up, but a project's adds to the
    /// user's only with trust.
    fn allow_servers(&mut self, node: &Node, checker: &mut TrustChecker) -> Read<()> {
        let patterns = dialect::server_patterns(node)?;
        let Some(allowed) = &mut self.server_limits.allowed else {
            self.server_limits.allowed = Some(node.locate(patterns));
            return Ok(());
        };
        let item = format!("{}: {}", node.key, node.value);
        if checker.is_trusted(TrustKind::Setting, item, &node.origin()) {
            allowed.value.extend(patterns);
        }
        Ok(())
    }

    fn deny_servers(&mut self, node: &Node) -> Read<()> {
        for pattern in dialect::server_patterns(node)? {
            self.server_limits.denied.push(node.locate(pattern));
        }
        Ok(())
    }
}

/// Applies a setting that turns off all of a tool's hooks. A project needs trust
/// for that, since it also turns off the hooks with which the user checks tool calls.
fn disable_hooks(
    settings: &mut Settings,
    dialect: Dialect,
    key: &Located<&str>,
    checker: &mut TrustChecker,
) {
    let Some(foreign) = settings.foreign.get_mut(&dialect) else {
        return;
    };
    let may_have_hooks = !foreign.hooks.is_empty() || dialect == dialect::PLUGINS.dialect;
    if !may_have_hooks || !checker.is_trusted(TrustKind::Setting, key.value, &key.origin) {
        return;
    }
    foreign.hooks_disabled = true;
    let hooks = std::mem::take(&mut foreign.hooks);
    if let Some(guard) = hooks
        .iter()
        .find(|hook| hook.trigger == Trigger::BeforeTool)
    {
        let message = format!(
            "`{}` turns off the hook at {}, which checks tool calls",
            key.value, guard.origin
        );
        let hint = "remove the key if you did not intend that";
        let diagnostic = Diagnostic::new(Code::DisabledGuard, &key.origin, message, hint);
        settings.diagnostics.push(diagnostic);
    }
}

/// Returns the files with `extension` in a tool's `folders`, in the order in which they apply.
fn files_in<'a>(
    settings: &mut Settings,
    folders: &SettingsFiles,
    extension: &str,
    enclosing: &'a [EnclosingFolder],
) -> Vec<SettingsFile<'a>> {
    let mut files = Vec::new();
    for folder in Locations::of(folders, &settings.env).files(&settings.env, enclosing) {
        // Listed, the folder is watched for new files, and guarded against them.
        settings.files.push(folder.origin.path.to_path_buf());
        for entry in disk::list_folder(&folder.origin.path) {
            if entry
                .path
                .extension()
                .is_some_and(|found| found == extension)
            {
                files.push(SettingsFile {
                    origin: Origin::new(entry.path, folder.origin.owner.clone()),
                    enclosing: folder.enclosing,
                });
            }
        }
    }
    files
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
