//! Works out the Python code that a session mounts: tool modules, hook modules and tool files.
//!
//! A hook module may be a guard, so a session keeps those of its parent, whatever it lists itself.

use std::sync::Arc;

use super::{Note, Plan};
use crate::catalog::{Catalog, LastMount, Mount, PythonCode, Resolution, SourceError};
use crate::definition::{Builtin, Module, PythonRole, PythonTool, ToolKind, ToolName, ToolSet};
use crate::dialect::tool_names;
use crate::trust::TrustChecker;

/// A module, or a tool file, that is not built in and that is or may be Python code.
#[derive(Debug, Clone, PartialEq)]
pub struct PythonModule {
    pub role: PythonRole,
    /// For a tool file, the id is its path as it is shown, and the origin is the file itself.
    pub module: Module,
    /// The code as it was when the session was planned, or why there is none to mount.
    pub code: Result<Arc<PythonCode>, SourceError>,
}

impl PythonModule {
    /// Returns `None` if the module is something other than Python code, or has no source at all.
    pub(super) fn new(role: PythonRole, module: &Module, resolution: Resolution) -> Option<Self> {
        let code = match resolution.mount {
            Mount::Python(code) => Ok(Arc::new(code)),
            Mount::Unavailable(_) => Err(resolution.skipped?),
            Mount::Builtin | Mount::Tool(_) | Mount::Servers(_) => return None,
        };
        Some(Self {
            role,
            module: module.clone(),
            code,
        })
    }

    pub fn name(&self) -> &str {
        &self.module.id
    }

    /// Whether the user trusts the module, and so counts on its being mounted.
    pub fn is_expected(&self) -> bool {
        self.code
            .as_ref()
            .err()
            .is_none_or(|error| error.is_trusted)
    }

    /// Returns what came of mounting this very code and configuration, if a run has.
    pub fn last_mount(&self, catalog: &Catalog) -> Option<LastMount> {
        LastMount::read(&self.module, self.code.as_ref().ok()?, catalog.env())
    }

    /// Returns whether the module takes the place of the one that has this built-in tool.
    pub fn replaces(&self, tool: Builtin) -> bool {
        let names = tool_names(self.name());
        self.role == PythonRole::Tool && names.contains(&ToolName::Builtin(tool))
    }

    /// Returns the kind under which a session with `tools` offers one of the module's, if it does.
    ///
    /// A tool that is named like a built-in one keeps that kind, so that rules about it still hold.
    pub fn offered_kind(&self, tool: &PythonTool, tools: &ToolSet) -> Option<ToolKind> {
        let builtin = tool.name.parse::<Builtin>().ok();
        let must_be_selected = self.role == PythonRole::ToolFile
            || builtin.is_some_and(|builtin| self.replaces(builtin));
        if tools.excludes(&tool.name) || (must_be_selected && !tools.contains(&tool.name)) {
            return None;
        }
        Some(builtin.map_or(tool.kind, Builtin::kind))
    }

    /// Reads the code and checks its trust again, since either may have changed.
    pub fn current_code(&self, catalog: &Catalog) -> Result<PythonCode, SourceError> {
        let mut checker = catalog.settings.trust_checker();
        if self.role == PythonRole::ToolFile {
            return catalog.tool_file_code(&self.module.origin, &mut checker);
        }
        let resolution = catalog.resolve_module(&self.module, &mut checker);
        match resolution.mount {
            Mount::Python(code) => Ok(code),
            _ => Err(resolution.skipped.unwrap_or_else(SourceError::gone)),
        }
    }
}

/// Adds the tool files and the hook modules to `plan`, which has its tool modules already.
pub fn merge(plan: &mut Plan, parent: &Plan, catalog: &Catalog, checker: &mut TrustChecker) {
    if may_select_tool_file(plan) {
        for file in &catalog.tool_files {
            plan.python.push(PythonModule {
                role: PythonRole::ToolFile,
                module: Module::new(catalog.env().display_path(&file.path), file.clone()),
                code: catalog.tool_file_code(file, checker).map(Arc::new),
            });
        }
    }

    let mut hooks = parent.python.clone();
    hooks.retain(|python| python.role == PythonRole::Hook && python.is_expected());
    for module in plan.hook_modules.clone() {
        let inherited = hooks.iter_mut().find(|hook| hook.name() == module.id);
        let is_unchanged = |hook: &PythonModule| hook.module == module && hook.code.is_ok();
        if inherited.as_deref().is_some_and(is_unchanged) {
            continue;
        }
        let resolution = catalog.resolve_module(&module, checker);
        let mut note = Note::about_module(&module, &resolution);
        let listed = PythonModule::new(PythonRole::Hook, &module, resolution);
        match (inherited, listed) {
            (None, listed) => hooks.extend(listed),
            (Some(inherited), Some(listed)) if may_replace(inherited, &listed, parent) => {
                *inherited = listed;
            }
            (Some(_), _) => {
                note = Some(Note::Unavailable(format!(
                    "the hook module `{}` stays as {} has it: an agent cannot swap it for other \
                     code, or for what is not trusted",
                    module.id,
                    parent.name()
                )));
            }
        }
        plan.notes.extend(note);
    }
    for hook in &hooks {
        if plan
            .hook_modules
            .iter()
            .all(|listed| listed.id != hook.name())
        {
            plan.hook_modules.push(hook.module.clone());
        }
    }
    plan.python.extend(hooks);
}

/// An agent may configure an inherited hook module. Only under a profile may it choose the code.
fn may_replace(inherited: &PythonModule, listed: &PythonModule, parent: &Plan) -> bool {
    let Ok(code) = &listed.code else {
        return inherited.module == listed.module;
    };
    let is_same = |old: &Arc<PythonCode>| old.path == code.path;
    parent.is_profile || inherited.code.as_ref().is_ok_and(is_same)
}

/// Returns whether the plan's tools may include one whose name is known only once its file has run.
fn may_select_tool_file(plan: &Plan) -> bool {
    plan.policy.tools.included.iter().any(|name| match name {
        ToolName::All => true,
        ToolName::Builtin(_) => false,
        ToolName::Other(name) => {
            !name.starts_with("mcp__")
                && plan.tool_module(name).is_none()
                && plan.custom_tools.iter().all(|tool| tool.name != *name)
        }
    })
}
