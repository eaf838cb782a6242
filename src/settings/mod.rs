//! The environment and the layered settings, read once into one value.

mod claude;
mod edit;
mod enclosing;
mod environment;
mod foreign;
mod layer;
mod providers;
mod trust;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

pub use edit::set_key;
use enclosing::Enclosing;
pub use environment::{Environment, Flags, Stage, looks_secret};
pub use foreign::Foreign;
pub use trust::{Trust, Vetted, Vetter, hook_scripts, scripts};

use crate::definition::limits::Limits;
use crate::definition::model::{self, Facts, ModelId, Provider, Secret};
use crate::definition::{
    Code, Diagnostic, Dialect, Hook, Located, McpServer, Origin, Owner, RuleList, Sandbox,
};
use crate::dialect::{Node, Sheet};
use crate::disk;
use crate::error::Result;

/// Rules, hooks, servers and sandboxes are as written: `plan` checks them for trust, with an agent's own.
#[derive(Debug, Clone, PartialEq)]
pub struct Settings {
    pub env: Arc<Environment>,
    pub trust: Trust,
    pub models: Models,
    pub profile: Option<Located<String>>,
    pub bundles: Vec<Located<String>>,
    /// In these three, the nearest file's come first.
    pub agent_dirs: Vec<Located<String>>,
    pub skill_dirs: Vec<Located<String>>,
    pub skill_roots: Vec<Located<String>>,
    /// How many skills the model is told of.
    pub visible_skills: usize,
    pub show_skills: bool,
    pub auto_match: bool,
    pub rules: Vec<RuleList>,
    pub hooks: Vec<Hook>,
    pub mcp: Vec<McpServer>,
    pub sandboxes: Vec<Sandbox>,
    /// Variables that commands inherit although they look secret.
    pub passed_variables: Vec<String>,
    pub limits: Limits,
    pub nested_delegation: bool,
    pub sources: BTreeMap<String, Located<String>>,
    pub amplifier_adds_tools: bool,
    pub ignored_codes: Vec<Code>,
    pub web_search: Option<WebSearch>,
    pub theme: Option<String>,
    /// Action to keys.
    pub keys: Vec<(Located<String>, Vec<String>)>,
    pub foreign: BTreeMap<Dialect, Foreign>,
    /// Every file that was looked for.
    pub files: Vec<PathBuf>,
    pub diagnostics: Vec<Diagnostic>,
    /// What keeps any run from starting.
    unreadable: Option<Diagnostic>,
    pub vetted: Vec<Vetted>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Models {
    pub default: Option<Located<ModelId>>,
    pub providers: Vec<Provider>,
    pub roles: BTreeMap<String, ModelId>,
    pub facts: BTreeMap<ModelId, Facts>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum WebSearch {
    Searxng(String),
    Brave(Secret),
}

impl Settings {
    pub fn read(env: Arc<Environment>) -> Self {
        let mut settings = Self::defaults(env.clone());
        match Trust::read(&env) {
            Ok(trust) => settings.trust = trust,
            Err(error) => {
                let at = Origin::new(env.data.join("trust"), Owner::User);
                let found = Diagnostic::new(
                    Code::Unreadable,
                    &at,
                    error.message,
                    error.hint.unwrap_or_default(),
                );
                settings
                    .diagnostics
                    .push(settings.unreadable.insert(found).clone());
            }
        }
        settings.files.extend(Trust::files(&env));
        let trust = settings.trust.clone();
        let mut vetter = Vetter::new(&env, &trust);
        let enclosing = Enclosing::all(&env);
        settings.read_foreign(&enclosing, &mut vetter);
        let files = layers(&env, &enclosing, env.config(), ".greenroom", "yaml");
        for (origin, folder) in files {
            let read = settings.read_file(&origin, |settings, root| match folder {
                Some(folder) => settings.apply_enclosing(root, folder),
                None => settings.apply(root, &mut vetter),
            });
            if let Err(error) = read {
                settings.unreadable.get_or_insert(error);
            }
        }
        settings
            .diagnostics
            .extend(crate::dialect::refusals(&settings.mcp));
        if let Some(model) = env.get("GREENROOM_MODEL") {
            settings.models.default =
                Some(Origin::new("GREENROOM_MODEL", Owner::User).holding(ModelId::parse(model)));
        }
        if let Some(profile) = &env.flags.profile {
            settings.profile = Some(env.flag("--profile", profile));
        }
        settings.theme = env.flags.theme.clone().or(settings.theme);
        settings.vetted = vetter.seen;
        settings
    }

    /// Fails if a file that may hold restrictions could not be read.
    pub fn sound(&self) -> Result<()> {
        self.unreadable
            .as_ref()
            .map_or(Ok(()), |error| Err(error.into()))
    }

    pub fn vetter(&self) -> Vetter<'_> {
        Vetter::new(&self.env, &self.trust)
    }

    /// The absolute path that a setting or a definition names: from the project in its files, else from the file's folder.
    pub fn path_of(&self, named: &Located<String>) -> PathBuf {
        let in_project = named.origin.owner == Owner::Project
            || named
                .origin
                .path
                .starts_with(self.env.project.join(".greenroom"));
        self.env.path(
            &named.value,
            if in_project {
                &self.env.project
            } else {
                named.origin.folder()
            },
        )
    }

    /// The values that must never be shown or stored.
    pub fn secrets(&self) -> Vec<Secret> {
        let search = self.web_search.iter().filter_map(|search| {
            if let WebSearch::Brave(key) = search {
                Some(key)
            } else {
                None
            }
        });
        self.models
            .providers
            .iter()
            .filter_map(|provider| provider.key.as_ref())
            .chain(search)
            .cloned()
            .collect()
    }

    /// The variables that a command inherits.
    pub fn child_variables(&self) -> BTreeMap<String, String> {
        let secrets = self.secrets();
        let is_secret = |name: &str, value: &str| {
            looks_secret(name, value) || secrets.iter().any(|secret| secret.0 == value)
        };
        let inherited = self.env.variables.iter().filter(|(name, value)| {
            self.passed_variables.contains(name) || !is_secret(name, value)
        });
        inherited
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect()
    }

    fn defaults(env: Arc<Environment>) -> Self {
        let searxng = env
            .get("SEARXNG_URL")
            .map(|address| WebSearch::Searxng(address.to_owned()));
        Self {
            trust: Trust::default(),
            models: Models {
                providers: providers::builtin(&env),
                ..Models::default()
            },
            profile: None,
            bundles: Vec::new(),
            agent_dirs: Vec::new(),
            skill_dirs: Vec::new(),
            skill_roots: Vec::new(),
            visible_skills: 50,
            show_skills: true,
            auto_match: !env.flags.isolated || env.flags.matches_skills,
            rules: Vec::new(),
            hooks: Vec::new(),
            mcp: Vec::new(),
            sandboxes: Vec::new(),
            passed_variables: Vec::new(),
            limits: Limits::default(),
            nested_delegation: false,
            sources: BTreeMap::new(),
            amplifier_adds_tools: false,
            ignored_codes: Vec::new(),
            web_search: searxng.or_else(|| {
                Some(WebSearch::Brave(Secret(
                    env.get("BRAVE_API_KEY")?.to_owned(),
                )))
            }),
            theme: None,
            keys: Vec::new(),
            foreign: BTreeMap::new(),
            files: Vec::new(),
            diagnostics: Vec::new(),
            unreadable: None,
            vetted: Vec::new(),
            env,
        }
    }

    /// Applies a file if it exists. What is wrong with it is both kept and returned.
    fn read_file(
        &mut self,
        origin: &Origin,
        apply: impl FnOnce(&mut Self, &Node) -> crate::dialect::Read<()>,
    ) -> Result<bool, Diagnostic> {
        if self.files.iter().any(|seen| **seen == *origin.path) {
            return Ok(false);
        }
        self.files.push(origin.path.to_path_buf());
        if origin
            .path
            .symlink_metadata()
            .is_err_and(|error| error.kind() != std::io::ErrorKind::PermissionDenied)
        {
            return Ok(false);
        }
        let applied = disk::read_text(origin).and_then(|text| {
            let sheet = Sheet::parse(&text, origin)?;
            let root = sheet.root();
            root.entries()
                .and_then(|_| apply(self, &root))
                .map_err(|flaw| flaw.diagnostic(Code::Syntax))
        });
        applied
            .map(|()| true)
            .inspect_err(|error| self.diagnostics.push(error.clone()))
    }
}

impl Models {
    pub fn provider(&self, name: &str) -> Option<&Provider> {
        self.providers.iter().find(|provider| provider.name == name)
    }

    pub fn facts(&self, model: &ModelId) -> Facts {
        self.facts
            .get(model)
            .copied()
            .unwrap_or_else(|| model::facts(&model.id))
    }
}

/// A tool's settings files, the farthest first: the user's, those of the enclosing folders (each
/// with its folder), the project's, and the project's local one.
fn layers<'a>(
    env: &Environment,
    enclosing: &'a [Enclosing],
    user_folder: PathBuf,
    tool_folder: &str,
    ending: &str,
) -> Vec<(Origin, Option<&'a Enclosing>)> {
    let mut names = vec![format!("{tool_folder}/settings.{ending}")];
    let mut layers = Vec::new();
    if !env.flags.isolated {
        names.push(format!("{tool_folder}/settings.local.{ending}"));
        let path = user_folder.join(format!("settings.{ending}"));
        layers.push((Origin::new(path, Owner::User), None));
    }
    for folder in enclosing {
        layers.extend(names.iter().map(|name| (folder.file(name), Some(folder))));
    }
    for name in &names {
        layers.push((
            Origin::new(env.project.join(name), env.project_owner()),
            None,
        ));
    }
    layers
}
