//! Reads the settings files into one [`Settings`] value.
//!
//! Settings come in layers, and a later layer overrides or adds to the earlier ones:
//!
//! 1. the defaults;
//! 2. the settings of other tools, such as Claude Code (`foreign`);
//! 3. greenroom's own files (`layer`): the user's, those of a monorepo's enclosing folders
//!    (`enclosing`), the project's, and the project's local one;
//! 4. environment variables and flags.
//!
//! Reading never fails. Problems become diagnostics, so that the user can still browse
//! definitions, and [`Settings::ensure_valid`] keeps a run from starting without its restrictions.
//!
//! `files` finds and parses the files, and `keys` reports unknown keys. `models`, `providers` and
//! `limits` apply the keys of those names. [`set_key`] changes a settings file.

mod edit;
mod enclosing;
mod files;
mod foreign;
mod keys;
mod layer;
mod limits;
mod models;
mod providers;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use crate::environment::{Environment, looks_secret};
use crate::trust::{Trust, TrustCheck, TrustChecker};
pub use edit::set_key;
use enclosing::EnclosingFolder;
pub use foreign::ForeignSettings;
pub use models::Models;

use crate::definition::limits::Limits;
use crate::definition::model::{ModelId, Secret};
use crate::definition::{
    Code, Diagnostic, Dialect, Hook, Located, McpServer, Origin, Owner, RuleList, Sandbox,
};
use crate::dialect;
use crate::error::Result;

const DEFAULT_VISIBLE_SKILLS: usize = 50;

/// The merged settings of all layers.
///
/// `rules`, `hooks`, `mcp` and `sandboxes` are as written, trusted or not: `plan` checks them
/// together with an agent's own. The other settings that need trust have been checked.
#[derive(Debug, Clone, PartialEq)]
pub struct Settings {
    pub env: Arc<Environment>,
    /// What the user has trusted and granted in this project.
    pub trust: Trust,
    pub models: Models,
    /// The name of the active profile.
    pub profile: Option<Located<String>>,
    /// The paths and git sources of the added bundles, those of later layers first.
    pub bundles: Vec<Located<String>>,
    /// Extra folders of agents, those of later layers first.
    pub agent_dirs: Vec<Located<String>>,
    /// Extra folders of skills, those of later layers first.
    pub skill_dirs: Vec<Located<String>>,
    /// The skill folders that AgentForge's settings add, those of later layers first.
    pub skill_roots: Vec<Located<String>>,
    /// The most skills that the system prompt lists.
    pub max_visible_skills: usize,
    /// Whether the system prompt lists skills at all.
    pub show_skills: bool,
    /// Whether a skill that clearly matches a request is loaded without the model asking for it.
    pub auto_match: bool,
    pub rules: Vec<RuleList>,
    pub hooks: Vec<Hook>,
    pub mcp: Vec<McpServer>,
    /// The `sandbox` of each layer that has one.
    pub sandboxes: Vec<Sandbox>,
    /// The variables that commands inherit although they look secret.
    pub passed_variables: Vec<String>,
    pub limits: Limits,
    /// Whether subagents may delegate too.
    pub nested_delegation: bool,
    /// The source to use for a module, by the module's name.
    pub module_sources: BTreeMap<String, Located<String>>,
    /// The interpreter for Python modules, if the user has one with all that they need.
    pub python: Option<PathBuf>,
    /// Whether an Amplifier agent's tools are added to its profile's, instead of replacing them.
    pub amplifier_adds_tools: bool,
    /// The lint codes that are silenced.
    pub ignored_codes: Vec<Code>,
    pub web_search: Option<WebSearch>,
    pub theme: Option<String>,
    /// The user's key bindings: the name of an action, and its keys.
    pub key_bindings: Vec<(Located<String>, Vec<String>)>,
    /// What other tools' settings add to the agents of their dialects.
    pub foreign: BTreeMap<Dialect, ForeignSettings>,
    /// Every file that was looked for, whether or not it exists.
    pub files: Vec<PathBuf>,
    pub diagnostics: Vec<Diagnostic>,
    /// The result of every trust check that was made while reading.
    pub trust_checks: Vec<TrustCheck>,
    /// The first error in a file that may hold restrictions. No run starts while there is one.
    fatal_error: Option<Diagnostic>,
}

/// The service behind the `web_search` tool.
#[derive(Debug, Clone, PartialEq)]
pub enum WebSearch {
    /// A SearXNG server, with its address.
    Searxng(String),
    /// Brave Search, with the API key.
    Brave(Secret),
}

impl Settings {
    /// Reads every layer of settings.
    pub fn read(env: Arc<Environment>) -> Self {
        let mut settings = Self::defaults(env.clone());
        settings.read_trust();

        let trust = settings.trust.clone();
        let mut checker = TrustChecker::new(&env, &trust);
        let enclosing = EnclosingFolder::find_all(&env);
        foreign::read_all(&mut settings, &enclosing, &mut checker);
        layer::read_all(&mut settings, &enclosing, &mut checker);
        settings.trust_checks = checker.checks;

        let refusals = dialect::refusals(&settings.mcp);
        settings.diagnostics.extend(refusals);
        settings.apply_overrides();
        settings
    }

    /// Fails if a file that may hold restrictions could not be read.
    pub fn ensure_valid(&self) -> Result<()> {
        match &self.fatal_error {
            Some(diagnostic) => Err(diagnostic.into()),
            None => Ok(()),
        }
    }

    /// Returns a new trust checker for this project.
    pub fn trust_checker(&self) -> TrustChecker<'_> {
        TrustChecker::new(&self.env, &self.trust)
    }

    /// Makes a path from a setting or a definition absolute. In a project's file it is relative to
    /// the project, and in any other file to that file's folder.
    pub fn absolute_path(&self, path: &Located<String>) -> PathBuf {
        let project = &self.env.project;
        let file = &path.origin;
        let is_project_file =
            file.owner == Owner::Project || file.path.starts_with(project.join(".greenroom"));
        let base = if is_project_file { project } else { file.dir() };
        self.env.absolute_path(&path.value, base)
    }

    /// Returns the API keys, which must never be shown or stored.
    pub fn secrets(&self) -> Vec<Secret> {
        let providers = self.models.providers.iter();
        let mut secrets: Vec<_> = providers
            .filter_map(|provider| provider.key.clone())
            .collect();
        if let Some(WebSearch::Brave(key)) = &self.web_search {
            secrets.push(key.clone());
        }
        secrets
    }

    /// Returns the environment variables for a child process. Secrets are left out, unless
    /// `sandbox.env` names them.
    pub fn child_env(&self) -> BTreeMap<String, String> {
        let secrets = self.secrets();
        let mut variables = self.env.variables.clone();
        variables.retain(|name, value| {
            let is_api_key = secrets.iter().any(|secret| secret.0 == *value);
            self.passed_variables.contains(name) || !(is_api_key || looks_secret(name, value))
        });
        variables
    }

    fn defaults(env: Arc<Environment>) -> Self {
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
            max_visible_skills: DEFAULT_VISIBLE_SKILLS,
            show_skills: true,
            auto_match: !env.flags.isolated || env.flags.auto_match,
            rules: Vec::new(),
            hooks: Vec::new(),
            mcp: Vec::new(),
            sandboxes: Vec::new(),
            passed_variables: Vec::new(),
            limits: Limits::default(),
            nested_delegation: false,
            module_sources: BTreeMap::new(),
            python: None,
            amplifier_adds_tools: false,
            ignored_codes: Vec::new(),
            web_search: WebSearch::from_env(&env),
            theme: None,
            key_bindings: Vec::new(),
            foreign: BTreeMap::new(),
            files: Vec::new(),
            diagnostics: Vec::new(),
            trust_checks: Vec::new(),
            fatal_error: None,
            env,
        }
    }

    fn read_trust(&mut self) {
        self.files.extend(Trust::files(&self.env));
        match Trust::read(&self.env) {
            Ok(trust) => self.trust = trust,
            Err(error) => {
                let origin = Origin::new(self.env.data_dir.join("trust"), Owner::User);
                let hint = error.hint.unwrap_or_default();
                let diagnostic = Diagnostic::new(Code::Unreadable, &origin, error.message, hint);
                self.diagnostics.push(diagnostic.clone());
                self.fatal_error = Some(diagnostic);
            }
        }
    }

    /// Applies the variables and flags that override every file.
    fn apply_overrides(&mut self) {
        let env = &self.env;
        if let Some(model) = env.var("GREENROOM_MODEL") {
            let origin = Origin::new("GREENROOM_MODEL", Owner::User);
            self.models.default = Some(origin.locate(ModelId::parse(model)));
        }
        if let Some(profile) = &env.flags.profile {
            self.profile = Some(env.flag_value("--profile", profile));
        }
        if let Some(theme) = &env.flags.theme {
            self.theme = Some(theme.clone());
        }
    }
}

impl WebSearch {
    fn from_env(env: &Environment) -> Option<Self> {
        if let Some(address) = env.var("SEARXNG_URL") {
            return Some(Self::Searxng(address.to_owned()));
        }
        Self::brave("BRAVE_API_KEY", env)
    }

    /// Returns Brave Search with the key in `key_variable`, if that is set.
    fn brave(key_variable: &str, env: &Environment) -> Option<Self> {
        let key = env.var(key_variable)?;
        Some(Self::Brave(Secret(key.to_owned())))
    }
}
