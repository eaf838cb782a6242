//! Chooses a session's model.
//!
//! The first of these that is available wins: the `--model` flag, the models that the agent lists,
//! the agent's provider modules by priority, and the parent's model. A model is available if its
//! provider is known and has its key.

use super::{ModelChoice, Note, Plan};
use crate::catalog::Catalog;
use crate::definition::model::{self, ModelId, ModelSelector, Provider, Secret};
use crate::definition::{Located, Module, Origin, Owner, Parameters, TrustKind};
use crate::error::{Error, Result};
use crate::settings::Models;
use crate::trust::TrustChecker;

/// The priority of a provider module that sets none. A lower number comes first.
const DEFAULT_PRIORITY: f64 = 100.0;

/// Returns whether a selector could resolve to a model on a machine that has the right key.
pub fn is_resolvable(selector: &ModelSelector, models: &Models) -> bool {
    match selector {
        ModelSelector::Name(name) => {
            name.contains('/') || models.provider(name).is_some() || model::identify(name).is_some()
        }
        ModelSelector::Role(_) | ModelSelector::Preference { .. } => true,
    }
}

/// Returns the model of a session whose definitions ask for none: that of the flag, or of the
/// settings, or the default of the first provider that has a key.
pub fn default(catalog: &Catalog) -> Result<ModelChoice> {
    let models = &catalog.settings.models;
    if let Some(name) = &catalog.env().flags.model {
        let origin = Origin::new("--model", Owner::User);
        return ModelChoice::resolve(&ModelId::parse(name), models, &origin);
    }
    if let Some(setting) = &models.default {
        return ModelChoice::resolve(&setting.value, models, &setting.origin);
    }
    for provider in models
        .providers
        .iter()
        .filter(|provider| provider.key.is_some())
    {
        let id = ModelId::new(&provider.name, "");
        if let Ok(choice) = ModelChoice::resolve(&id, models, &Origin::default()) {
            return Ok(choice);
        }
    }
    Err(Error::new("no model is set up").hint(
        "set ANTHROPIC_API_KEY or OPENAI_API_KEY, or pass --model; \
         `greenroom models` lists the options",
    ))
}

/// Returns the model of `plan`, and adds a note to the plan if that is not one it asked for.
pub fn choose(
    plan: &mut Plan,
    parent: &Plan,
    catalog: &Catalog,
    checker: &mut TrustChecker,
) -> Result<ModelChoice> {
    let resolver = Resolver {
        plan,
        parent_model: parent.model.as_ref().ok(),
        models: &catalog.settings.models,
    };
    // The flag's model has been the parent's since the base plan.
    let mut choice = if catalog.env().flags.model.is_some() {
        parent.model.clone()?
    } else if let Some(choice) = resolver.first_available(checker) {
        choice
    } else {
        let fallback = parent.model.clone()?;
        let requested = resolver.requested_names().join(", ");
        if !requested.is_empty() {
            let note = format!(
                "{requested} is not available, so {} is used",
                fallback.display_name
            );
            plan.notes.push(Note::Unavailable(note));
        }
        fallback
    };

    let module = provider_module(plan, &choice.id.provider);
    if let Some(module) = module {
        configure(&mut choice.provider, module);
    }
    choice.parameters = parameters(plan, module);
    Ok(choice)
}

/// Resolves the ways in which one agent asks for a model.
struct Resolver<'a> {
    plan: &'a Plan,
    parent_model: Option<&'a ModelChoice>,
    models: &'a Models,
}

impl Resolver<'_> {
    fn first_available(&self, checker: &mut TrustChecker) -> Option<ModelChoice> {
        let selectors = self.plan.agent.models.iter();
        let by_selector = selectors.filter_map(|selector| self.resolve_selector(selector));
        let modules = self.agent_modules().into_iter();
        let by_module = modules.filter_map(|module| self.resolve_module(module));
        // A model on this machine runs a program or plays a file, so naming one needs trust.
        by_selector.chain(by_module).find(|choice| {
            !choice.id.runs_locally()
                || checker.is_trusted(TrustKind::Model, &choice.id, &choice.origin)
        })
    }

    /// Returns the models and providers that the agent names. A role is only a preference, so it
    /// is not among them.
    fn requested_names(&self) -> Vec<String> {
        let mut names = Vec::new();
        for selector in &self.plan.agent.models {
            if !matches!(selector.value, ModelSelector::Role(_)) {
                names.push(selector.value.to_string());
            }
        }
        names.extend(self.agent_modules().iter().map(|module| module.id.clone()));
        names
    }

    /// Returns the provider modules that the agent lists itself, by priority.
    fn agent_modules(&self) -> Vec<&Module> {
        let count = self.plan.agent.providers.len();
        let mut modules: Vec<_> = self.plan.providers.iter().take(count).collect();
        modules.sort_by_key(|module| module.number("priority").unwrap_or(DEFAULT_PRIORITY) as i64);
        modules
    }

    fn resolve_selector(&self, selector: &Located<ModelSelector>) -> Option<ModelChoice> {
        let parent_provider = self.parent_model.map(|choice| choice.id.provider.as_str());
        let id = match &selector.value {
            ModelSelector::Preference { provider, model } => {
                ModelId::new(provider, model.as_deref().unwrap_or_default())
            }
            ModelSelector::Role(role) => {
                if let Some(id) = self.models.roles.get(role) {
                    // The setting passed its trust check when it was read, so it needs no origin.
                    return ModelChoice::resolve(id, self.models, &Origin::default()).ok();
                }
                let provider = parent_provider?;
                ModelId::new(provider, model::default_for(provider, role)?)
            }
            ModelSelector::Name(name) => self.identify(name)?,
        };
        // The key of an OpenAI-compatible server is not valid for OpenAI's own API.
        let names_provider = matches!(selector.value, ModelSelector::Preference { .. });
        if id.provider == "openai" && parent_provider == Some("openai-chat") && !names_provider {
            return None;
        }

        let mut provider = self.models.provider(&id.provider)?.clone();
        if let Some(module) = provider_module(self.plan, &id.provider) {
            configure(&mut provider, module);
        }
        ModelChoice::at_provider(provider, &id.id, self.models, &selector.origin).ok()
    }

    /// Returns the model that `name` refers to. A provider prefix that is not known is ignored.
    fn identify(&self, name: &str) -> Option<ModelId> {
        let id = ModelId::parse(name);
        if self.models.provider(&id.provider).is_some() {
            return Some(id);
        }
        model::identify(name.rsplit('/').next()?)
    }

    fn resolve_module(&self, module: &Module) -> Option<ModelChoice> {
        let mut provider = self.models.provider(provider_name(module)?)?.clone();
        configure(&mut provider, module);
        let Some(setting) = module
            .config
            .get("model")
            .or(module.config.get("default_model"))
        else {
            if let Some(inherited) = self.parent_model
                && inherited.id.provider == provider.name
            {
                return Some(inherited.clone());
            }
            return ModelChoice::at_provider(provider, "", self.models, &module.origin).ok();
        };

        let name = setting.value.as_str()?;
        let mut choice =
            ModelChoice::at_provider(provider, name, self.models, &setting.origin).ok()?;
        if let Some(as_written) = setting.shown.as_str()
            && as_written.contains("${")
        {
            choice.display_name = format!("{}/{as_written}", choice.id.provider);
        }
        Some(choice)
    }
}

fn provider_name(module: &Module) -> Option<&str> {
    module.id.strip_prefix("provider-")
}

fn provider_module<'p>(plan: &'p Plan, provider: &str) -> Option<&'p Module> {
    plan.providers
        .iter()
        .find(|module| provider_name(module) == Some(provider))
}

/// Applies the address and the key that a provider module sets.
fn configure(provider: &mut Provider, module: &Module) {
    if let Some(url) = module.text("base_url") {
        provider.base_url = url.trim_end_matches('/').to_owned();
        // A compatible server at an address of its own often needs no key.
        if provider.name == "openai-chat" {
            provider.needs_key = false;
        }
    }
    if let Some(key) = module.text("api_key") {
        provider.key = Some(Secret(key.to_owned()));
    }
}

/// Returns the request parameters: the agent's own, or else those of the provider's `module`.
fn parameters(plan: &Plan, module: Option<&Module>) -> Parameters {
    let number = |key| module?.number(key);
    let module_effort = module.and_then(|module| module.text("reasoning_effort"));
    let max_tokens = number("max_tokens").map(|tokens| tokens as u64);
    let thinking = plan.orchestrator.get("extended_thinking");
    let requested = &plan.agent.parameters;
    Parameters {
        temperature: requested.temperature.or(number("temperature")),
        max_tokens: max_tokens.filter(|&tokens| tokens > 0),
        effort: requested
            .effort
            .as_deref()
            .or(module_effort)
            .map(str::to_owned),
        thinking: thinking.is_some_and(|value| value.as_bool() == Some(true)),
    }
}
