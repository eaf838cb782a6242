//! Other tools' settings files, which are read and never written.

use std::path::{Path, PathBuf};

use super::enclosing::Enclosing;
use super::{Settings, Vetter, layers};
use crate::definition::{
    Diagnostic, Dialect, Hook, McpServer, McpTransport, Origin, Owner, RuleList,
};
use crate::dialect::{self, Node, Read};

/// What one tool's settings add to the agents of its dialect.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Foreign {
    pub files: Vec<PathBuf>,
    pub rules: Vec<RuleList>,
    /// Those of a monorepo's other folders, which no rule of the project or an agent overrides.
    pub enclosing_rules: Vec<RuleList>,
    pub hooks: Vec<Hook>,
    pub mcp: Vec<McpServer>,
    pub unreadable: Option<Diagnostic>,
}

impl Settings {
    pub(super) fn read_foreign(&mut self, enclosing: &[Enclosing], vetter: &mut Vetter) {
        let env = self.env.clone();
        let project = |name: &str| Origin::new(env.project.join(name), env.project_owner());
        let user = |path: PathBuf| (!env.flags.isolated).then(|| Origin::new(path, Owner::User));

        let amplifier = env.home.join(".amplifier");
        for (origin, folder) in layers(&env, enclosing, amplifier, ".amplifier", "yaml") {
            let read = self.read_file(&origin, |settings, root| match folder {
                Some(_) => active_profiles(root)
                    .try_for_each(|node| settings.report_enclosing_profile(&node)),
                None => settings.apply_amplifier(root, vetter),
            });
            if let Err(error) = read {
                self.unreadable.get_or_insert(error);
            }
        }
        // These hold no restrictions, so one that cannot be read stops nothing.
        for origin in user(env.home.join(".amplifier/mcp.json"))
            .into_iter()
            .chain([".vscode/mcp.json", ".mcp.json"].map(project))
        {
            _ = self.read_file(&origin, |settings, root| {
                let listed = root
                    .get_any(&["mcpServers", "servers"])
                    .map_or(Ok(Vec::new()), |node| dialect::servers(&node))?;
                settings
                    .mcp
                    .extend(listed.into_iter().filter(|server| !is_greenroom(server)));
                Ok(())
            });
        }
        self.read_claude(enclosing, vetter);
        for folder in enclosing {
            self.read_enclosing_foreign(folder);
        }
        for origin in ["opencode.json", "opencode.jsonc"].map(project) {
            self.read_for(Dialect::OpenCode, &origin, |_, root, foreign| {
                foreign.rules.extend(
                    root.maybe("permission", dialect::rule_lists)?
                        .unwrap_or_default(),
                );
                Ok(())
            });
        }
        for origin in user(env.config_home.join("agentforge/config.toml"))
            .into_iter()
            .chain([project(".agentforge/config.toml")])
        {
            self.read_for(Dialect::AgentForge, &origin, |settings, root, foreign| {
                settings.skill_roots.splice(
                    ..0,
                    root.maybe("skill_roots", Node::located_texts)?
                        .unwrap_or_default(),
                );
                foreign.hooks.extend(settings.agentforge_hooks(root)?);
                let servers = root
                    .maybe("mcp_servers", dialect::servers)?
                    .unwrap_or_default();
                settings.diagnostics.extend(dialect::refusals(&servers));
                foreign.mcp.extend(servers);
                Ok(())
            });
        }
    }

    fn read_enclosing_foreign(&mut self, folder: &Enclosing) {
        for name in ["opencode.json", "opencode.jsonc"] {
            self.read_for(Dialect::OpenCode, &folder.file(name), |_, root, foreign| {
                let lists = root.maybe("permission", |node| folder.rules(node))?;
                foreign.enclosing_rules.extend(lists.unwrap_or_default());
                Ok(())
            });
        }
        let origin = folder.file(".agentforge/config.toml");
        self.read_for(Dialect::AgentForge, &origin, |settings, root, foreign| {
            foreign
                .hooks
                .extend(folder.guards(settings.agentforge_hooks(root)?));
            Ok(())
        });
    }

    fn agentforge_hooks(&mut self, root: &Node) -> Read<Vec<Hook>> {
        if root.maybe("hooks_enabled", Node::flag)? != Some(true) {
            return Ok(Vec::new());
        }
        let list = root
            .maybe("hooks", dialect::agentforge_hooks)?
            .unwrap_or_default();
        self.diagnostics.extend(list.notes);
        Ok(list.commands)
    }

    pub(super) fn read_for(
        &mut self,
        tool: Dialect,
        origin: &Origin,
        apply: impl FnOnce(&mut Self, &Node, &mut Foreign) -> Read<()>,
    ) {
        let mut foreign = self.foreign.remove(&tool).unwrap_or_default();
        match self.read_file(origin, |settings, root| apply(settings, root, &mut foreign)) {
            Ok(exists) => foreign
                .files
                .extend(exists.then(|| origin.path.to_path_buf())),
            Err(error) => foreign.unreadable = Some(error),
        }
        self.foreign.insert(tool, foreign);
    }

    fn apply_amplifier(&mut self, root: &Node, vetter: &mut Vetter) -> Read<()> {
        if let Some(dirs) = root.get("skills").and_then(|skills| skills.get("dirs")) {
            self.skill_dirs.splice(..0, dirs.located_texts()?);
        }
        root.maybe("sources", |node| self.apply_sources(node))?;
        for active in active_profiles(root) {
            self.apply_profile(&active, vetter)?;
        }
        Ok(())
    }
}

/// The profile and the bundle that Amplifier's settings choose.
fn active_profiles<'a>(root: &Node<'a>) -> impl Iterator<Item = Node<'a>> {
    ["profile", "bundle"]
        .into_iter()
        .filter_map(|key| root.get(key)?.get("active"))
}

/// A project that serves its agents to other hosts lists greenroom among its servers.
fn is_greenroom(server: &McpServer) -> bool {
    matches!(&server.transport, McpTransport::Stdio { command, args, .. }
        if Path::new(command).ends_with("greenroom") && args.iter().any(|arg| arg == "mcp"))
}
