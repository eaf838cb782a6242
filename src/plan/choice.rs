//! A model that is ready to be called: its full id, its provider and the request parameters.

use crate::definition::model::{self, ModelId, ModelInfo, Provider};
use crate::definition::{Origin, Parameters};
use crate::error::{Error, Result};
use crate::settings::Models;
use crate::text::{matches_wildcard, suggest};

/// The model that a session uses.
#[derive(Debug, Clone, PartialEq)]
pub struct ModelChoice {
    pub id: ModelId,
    /// The id for display. If it came from a variable, this has `${VAR}` instead of the value.
    pub display_name: String,
    pub provider: Provider,
    pub info: ModelInfo,
    pub parameters: Parameters,
    /// The place that selected the model.
    pub origin: Origin,
}

impl ModelChoice {
    /// Resolves a model as a person names it: `provider/id`, a provider, or an alias like `sonnet`.
    pub fn resolve(name: &ModelId, models: &Models, origin: &Origin) -> Result<Self> {
        let mut id = name.clone();
        // A single word is parsed as a provider. If there is no such provider, it may be a model.
        if name.id.is_empty()
            && models.provider(&name.provider).is_none()
            && let Some(identified) = model::identify(&name.provider)
        {
            id = identified;
        }
        let Some(provider) = models.provider(&id.provider) else {
            let names = models
                .providers
                .iter()
                .map(|provider| provider.name.as_str());
            let fallback = "a model is PROVIDER/ID; see `greenroom models`";
            let hint = suggest(&id.provider, names, fallback);
            return Err(Error::new(format!("there is no provider `{}`", id.provider)).hint(hint));
        };
        Self::at_provider(provider.clone(), &id.id, models, origin)
    }

    /// Resolves a model of one provider. `name` is an id, an alias, a glob, or empty for the
    /// provider's default. Fails if the provider lacks its key.
    pub(super) fn at_provider(
        provider: Provider,
        name: &str,
        models: &Models,
        origin: &Origin,
    ) -> Result<Self> {
        if !provider.is_usable() {
            let variable = provider.key_variable.as_deref().unwrap_or_default();
            let message = format!("{} has no key", provider.name);
            return Err(Error::new(message).hint(format!("set {variable}")));
        }
        let Some(id) = resolve_model_id(&provider.name, name, models) else {
            let message = format!("which model of {}?", provider.name);
            return Err(Error::new(message).hint(format!("write {}/ID", provider.name)));
        };
        Ok(Self {
            display_name: id.to_string(),
            info: models.info(&id),
            id,
            provider,
            parameters: Parameters::default(),
            origin: origin.clone(),
        })
    }
}

/// Returns the id that `name` stands for at a provider, whether or not that has a key.
pub fn resolve_model_id(provider: &str, name: &str, models: &Models) -> Option<ModelId> {
    // The local provider needs no id.
    if name.is_empty() && provider != "local" {
        return Some(ModelId::new(
            provider,
            model::default_for(provider, "general")?,
        ));
    }
    if name.contains('*') {
        return first_match(provider, name, models);
    }
    // A name with a version in it is an exact id, and is sent as it was written.
    if !name.contains(char::is_numeric)
        && let Some(aliased) = model::identify(name)
        && aliased.provider == provider
    {
        return Some(aliased);
    }
    Some(ModelId::new(provider, name))
}

/// Returns the provider's first model that matches `glob`, in the built-in table or in settings.
fn first_match(provider: &str, glob: &str, models: &Models) -> Option<ModelId> {
    let built_in = model::TABLE
        .iter()
        .map(|(provider, id, _)| ModelId::new(provider, id));
    let mut known = built_in.chain(models.info.keys().cloned());
    known.find(|model| model.provider == provider && matches_wildcard(glob, &model.id))
}
