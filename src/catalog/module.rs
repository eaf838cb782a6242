//! Where a tool module comes from, and what it mounts.

use std::path::PathBuf;

use super::read::read_custom_tool;
use super::{Catalog, GitSource};
use crate::definition::{Code, CustomTool, Diagnostic, Located, McpServer, Module, Origin, Owner};
use crate::dialect::{self, Sheet};
use crate::disk;
use crate::settings::Vetter;

pub enum Mount {
    Builtin,
    Tool(CustomTool),
    Servers(Vec<McpServer>),
    Unavailable(Diagnostic),
}

impl Catalog {
    pub fn mount(&self, module: &Module, vetter: &mut Vetter) -> Mount {
        let (id, is_builtin) = (&module.id, dialect::is_builtin_tool_module(&module.id));
        let mut problem = None;
        for place in self.places(module, is_builtin) {
            match self.mount_at(&place, vetter) {
                Ok(Some(mount)) => return mount,
                Ok(None) => {}
                Err(error) => problem = problem.or(Some(error)),
            }
        }
        if is_builtin {
            return Mount::Builtin;
        }
        if let Some(tool) = self
            .tools
            .iter()
            .find(|tool| tool.name == *id || id.strip_prefix("tool-") == Some(&tool.name))
        {
            return Mount::Tool(tool.clone());
        }
        Mount::Unavailable(problem.unwrap_or_else(|| {
            match module.source.is_some() || self.settings.sources.contains_key(id) {
                true => {
                    let message =
                        format!("the module `{id}` is not available, so the agent runs without it");
                    Diagnostic::new(
                        Code::UnavailableModule,
                        &module.origin,
                        message,
                        "only a source with a `tool.yaml` or an `mcp.json` can be mounted",
                    )
                }
                false => {
                    let known =
                        dialect::known_tool_names().filter(|name| name.starts_with("tool-"));
                    let hint = crate::text::suggest(
                        id,
                        known,
                        "give it a `source` that holds a `tool.yaml` or an `mcp.json`",
                    );
                    Diagnostic::new(
                        Code::UnknownModule,
                        &module.origin,
                        format!("the module `{id}` is not built in and has no source"),
                        hint,
                    )
                }
            }
        }))
    }

    /// The git sources of the modules that agents and the active profile name.
    pub(super) fn module_sources(&self, vetter: &mut Vetter) -> Vec<GitSource> {
        let layers = self.layers.iter().flatten().map(|layer| &layer.agent);
        let modules = self
            .agents
            .usable()
            .map(|entry| entry.parsed().as_ref())
            .chain(layers)
            .flat_map(|agent| &agent.tool_modules);
        let places = modules
            .flat_map(|module| self.places(module, dialect::is_builtin_tool_module(&module.id)));
        places
            .filter(|place| GitSource::is_meant(&place.value))
            .filter_map(|place| GitSource::vetted(&place, vetter).ok()?)
            .collect()
    }

    /// A built-in module's own `source` names the Python original, and is never looked at.
    fn places(&self, module: &Module, is_builtin: bool) -> Vec<Located<String>> {
        let env = self.env();
        let variable = env.get(&format!(
            "AMPLIFIER_MODULE_{}",
            module.id.to_uppercase().replace('-', "_")
        ));
        let by_variable = variable.map(|path| {
            Origin::new(env.cwd.join("AMPLIFIER_MODULE"), Owner::User).holding(path.to_owned())
        });
        let folder = format!(".amplifier/modules/{}", module.id);
        let in_project = disk::is_folder(&env.project.join(&folder)).then(|| {
            Origin::new(env.project.join("."), env.project_owner())
                .holding(env.project.join(folder).display().to_string())
        });
        let own = module.source.clone().filter(|_| !is_builtin);
        [
            by_variable,
            in_project,
            self.settings.sources.get(&module.id).cloned(),
            own,
        ]
        .into_iter()
        .flatten()
        .collect()
    }

    fn mount_at(
        &self,
        place: &Located<String>,
        vetter: &mut Vetter,
    ) -> Result<Option<Mount>, Diagnostic> {
        let found: Option<(PathBuf, Owner)> = if GitSource::is_meant(&place.value) {
            GitSource::vetted(place, vetter)?.and_then(|source| source.fetched(self.env()))
        } else {
            let spelled = place.value.trim_start_matches("file://");
            let folder = [place.origin.folder(), &self.env().project]
                .into_iter()
                .map(|base| self.env().path(spelled, base))
                .find(|path| disk::is_folder(path));
            folder
                .filter(|folder| vetter.admits_path(folder, &place.origin))
                .map(|folder| (folder, place.origin.owner.clone()))
        };
        let Some((folder, owner)) = found else {
            return Ok(None);
        };
        let [tool, servers] =
            ["tool.yaml", "mcp.json"].map(|name| Origin::new(folder.join(name), owner.clone()));
        if disk::is_file(&tool.path) {
            return Ok(Some(Mount::Tool(read_custom_tool(&tool)?)));
        }
        if !disk::is_file(&servers.path) {
            return Ok(None);
        }
        let text = disk::read_text(&servers)?;
        let listed = dialect::servers(&Sheet::parse(&text, &servers)?.root());
        listed
            .map(|servers| Some(Mount::Servers(servers)))
            .map_err(|flaw| flaw.diagnostic(Code::Syntax))
    }
}
