//! Checks whether the things that a file asks for are trusted.
//!
//! Each method turns one kind of thing into a trust item and returns whether that is trusted. The
//! checker remembers the items, so that listing them runs the same code as using them.

use std::fmt::Display;
use std::path::Path;

use super::scripts::{hook_scripts, scripts, server_scripts};
use super::store::Trust;
use crate::definition::{
    CustomTool, Hook, McpServer, Origin, Owner, TrustItem, TrustKind, fold_path, secret_marker,
};
use crate::disk;
use crate::environment::Environment;

pub struct TrustChecker<'a> {
    env: &'a Environment,
    trust: &'a Trust,
    /// The items checked so far, apart from the user's own, which need no trust.
    pub checks: Vec<TrustCheck>,
}

/// An item, and the result of checking it.
#[derive(Debug, Clone, PartialEq)]
pub struct TrustCheck {
    pub item: TrustItem,
    pub trusted: bool,
}

impl<'a> TrustChecker<'a> {
    pub fn new(env: &'a Environment, trust: &'a Trust) -> Self {
        Self {
            env,
            trust,
            checks: Vec::new(),
        }
    }

    /// Checks an item that `text` describes in full.
    pub fn is_trusted(&mut self, kind: TrustKind, text: impl Display, origin: &Origin) -> bool {
        origin.owner == Owner::User || self.is_item_trusted(TrustItem::new(kind, text, origin))
    }

    /// Checks an item that runs `command`. The project's scripts that this names are part of it.
    pub fn is_command_trusted(
        &mut self,
        kind: TrustKind,
        text: impl Display,
        command: &str,
        origin: &Origin,
    ) -> bool {
        if origin.owner == Owner::User {
            return true;
        }
        let mut item = TrustItem::new(kind, text, origin);
        item.files = scripts(command, origin, self.env);
        self.is_item_trusted(item)
    }

    /// Checks a hook. A refused hook needs no trust: it runs nothing, and only makes calls ask.
    pub fn is_hook_trusted(&mut self, hook: &Hook) -> bool {
        if hook.origin.owner == Owner::User || hook.refusal.is_some() {
            return true;
        }
        let mut item = TrustItem::new(TrustKind::Hook, hook, &hook.origin);
        item.files = hook_scripts(hook, self.env);
        self.is_item_trusted(item)
    }

    pub fn is_server_trusted(&mut self, server: &McpServer) -> bool {
        if server.origin.owner == Owner::User {
            return true;
        }
        let text = format!("{}: {}", server.name, server.transport);
        let mut item = TrustItem::new(TrustKind::McpServer, text, &server.origin);
        item.files = server_scripts(server, self.env);
        self.is_item_trusted(item)
    }

    pub fn is_tool_trusted(&mut self, tool: &CustomTool) -> bool {
        let text = format!("{} ({}): {}", tool.name, tool.kind, tool.command);
        self.is_command_trusted(TrustKind::CustomTool, text, &tool.command, &tool.origin)
    }

    /// Checks a path that the file at `origin` names.
    ///
    /// No trust is needed for one inside that file's project or git source, unless it is in `.git`
    /// or may hold secrets.
    pub fn is_path_trusted(&mut self, path: &Path, origin: &Origin) -> bool {
        let mut root: &Path = match &origin.owner {
            Owner::User => return true,
            // The file is in a folder of a monorepo above the project.
            Owner::Project if !origin.path.starts_with(&self.env.project) => self.env.repository(),
            Owner::Project => &self.env.project,
            Owner::Remote(remote) => &remote.checkout,
        };
        let resolved = disk::resolve(path);
        if let Some(scenario) = &self.env.scenario
            && resolved.starts_with(&scenario.folder)
        {
            root = &scenario.folder;
        }
        let is_in_git = fold_path(&resolved).starts_with(fold_path(&root.join(".git")));
        let is_inside = resolved.starts_with(root) && !is_in_git;
        let is_secret = secret_marker(path).is_some() || secret_marker(&resolved).is_some();
        if (is_inside && !is_secret) || disk::is_bundled(path) {
            return true;
        }
        self.is_trusted(
            TrustKind::OutsidePath,
            self.env.display_path(&resolved),
            origin,
        )
    }

    pub fn is_item_trusted(&mut self, item: TrustItem) -> bool {
        let trusted = self.trust.covers(&item, self.env);
        if item.origin.owner != Owner::User {
            self.record(TrustCheck { item, trusted });
        }
        trusted
    }

    /// Adds a check to the list, unless its item is there.
    pub fn record(&mut self, check: TrustCheck) {
        if self.checks.iter().all(|earlier| earlier.item != check.item) {
            self.checks.push(check);
        }
    }
}
