//! Claude Code's settings files.

use super::enclosing::Enclosing;
use super::{Foreign, Settings, Vetter, layers};
use crate::definition::{Code, Diagnostic, Dialect, Origin, ServerState, Trigger, TrustKind};
use crate::dialect::{self, Node, Read};
use crate::text::nearest;

const READ_KEYS: &[&str] = &[
    "permissions",
    "hooks",
    "disableAllHooks",
    "disabledMcpjsonServers",
];

impl Settings {
    pub(super) fn read_claude(&mut self, enclosing: &[Enclosing], vetter: &mut Vetter) {
        let env = self.env.clone();
        let files = layers(&env, enclosing, env.home.join(".claude"), ".claude", "json");
        let mut hooks_disabled_at = None;
        for (origin, folder) in files {
            self.read_for(Dialect::Claude, &origin, |settings, root, foreign| {
                if let Some(node) = root.get("disableAllHooks") {
                    hooks_disabled_at = node.flag()?.then(|| node.origin());
                }
                settings.apply_claude(root, folder, foreign)
            });
        }
        if let Some(origin) = hooks_disabled_at {
            self.disable_claude_hooks(&origin, vetter);
        }
    }

    fn apply_claude(
        &mut self,
        root: &Node,
        enclosing: Option<&Enclosing>,
        foreign: &mut Foreign,
    ) -> Read<()> {
        if let Some(node) = root.get("permissions") {
            match enclosing {
                Some(folder) => foreign.enclosing_rules.extend(folder.rules(&node)?),
                None => foreign.rules.extend(dialect::rule_lists(&node)?),
            }
        }
        if let Some(list) = root.maybe("hooks", dialect::hooks)? {
            foreign.hooks.extend(match enclosing {
                Some(folder) => folder.guards(list.commands),
                None => list.commands,
            });
            self.diagnostics.extend(list.notes);
        }
        let disabled = root.maybe("disabledMcpjsonServers", Node::texts)?;
        for name in disabled.unwrap_or_default() {
            for server in &mut self.mcp {
                if server.name == name && server.origin.path.ends_with(".mcp.json") {
                    server.state = ServerState::Disabled;
                }
            }
        }
        self.diagnostics.extend(unsupported_restrictions(root)?);
        Ok(())
    }

    /// A project needs trust for this, since it also turns off the user's own guards.
    fn disable_claude_hooks(&mut self, origin: &Origin, vetter: &mut Vetter) {
        let Some(claude) = self.foreign.get_mut(&Dialect::Claude) else {
            return;
        };
        if claude.hooks.is_empty()
            || !vetter.admits(TrustKind::Setting, "disableAllHooks: true", origin)
        {
            return;
        }
        let hooks = std::mem::take(&mut claude.hooks);
        if let Some(guard) = hooks
            .iter()
            .find(|hook| hook.trigger == Trigger::BeforeTool)
        {
            let message = format!(
                "`disableAllHooks` turns off the hook at {}, which checks tool calls",
                guard.origin
            );
            let hint = "remove the key if that is not meant";
            self.diagnostics
                .push(Diagnostic::new(Code::DisabledGuard, origin, message, hint));
        }
    }
}

/// The keys that restrict in Claude Code, or were meant to, and have no effect here.
fn unsupported_restrictions(root: &Node) -> Read<Vec<Diagnostic>> {
    let mut found = Vec::new();
    for entry in root.entries()? {
        if let Some(meant) = nearest(entry.key, READ_KEYS.iter().copied())
            && root.entry(meant).is_none_or(|known| known.key != entry.key)
            && entry.key != "enabledMcpjsonServers"
        {
            let message = format!("unknown key `{}` has no effect", entry.key);
            let flaw = entry.flaw(message, format!("did you mean `{meant}`?"));
            found.push(flaw.diagnostic(Code::MisspeltKey));
        }
    }
    let permission = |key| root.get("permissions")?.get(key);
    let ignored = [
        root.get("allowedMcpServers"),
        root.get("deniedMcpServers"),
        permission("disableBypassPermissionsMode"),
        permission("defaultMode").filter(|mode| mode.value == "plan" || mode.value == "dontAsk"),
    ];
    for node in ignored.into_iter().flatten() {
        let message = format!("`{}` is not supported, so it restricts nothing", node.key);
        let flaw = node.flaw(message, "use deny rules, or the agent's `permissionMode`");
        found.push(flaw.diagnostic(Code::Unsupported));
    }
    Ok(found)
}
