//! Chooses a session's model: the flag, else what the agent asks for and can be had, else the parent's.

use super::Plan;
use crate::catalog::Catalog;
use crate::definition::model::{self, Facts, ModelId, Provider, Secret, Wish};
use crate::definition::{Module, Origin, Owner, Parameters, TrustKind};
use crate::error::{Error, Result};
use crate::settings::{Models, Vetter};
use crate::text::{suggest, wildcard};

#[derive(Debug, Clone, PartialEq)]
pub struct Choice {
    pub id: ModelId,
    /// With what came from a variable masked.
    pub shown: String,
    pub provider: Provider,
    pub facts: Facts,
    pub parameters: Parameters,
    pub origin: Origin,
}

/// The model of a session whose definitions ask for none.
pub fn default(catalog: &Catalog) -> Result<Choice> {
    let models = &catalog.settings.models;
    if let Some(pinned) = &catalog.env().flags.model {
        return Choice::named(
            &ModelId::parse(pinned),
            models,
            &Origin::new("--model", Owner::User),
        );
    }
    if let Some(set) = &models.default {
        return Choice::named(&set.value, models, &set.origin);
    }
    let keyed = models
        .providers
        .iter()
        .filter(|provider| provider.key.is_some());
    let first = keyed
        .filter_map(|provider| {
            Choice::named(
                &ModelId::new(&provider.name, ""),
                models,
                &Origin::default(),
            )
            .ok()
        })
        .next();
    first.ok_or_else(|| {
        Error::new("no model is set up")
            .hint("set ANTHROPIC_API_KEY or OPENAI_API_KEY, or pass --model; `greenroom models` lists the ways")
    })
}

/// Whether a wish could be met on some machine.
pub fn can_be_known(wish: &Wish, models: &Models) -> bool {
    match wish {
        Wish::Name(name) => {
            name.contains('/') || models.provider(name).is_some() || model::identify(name).is_some()
        }
        Wish::Role(_) | Wish::Preference { .. } => true,
    }
}

impl Choice {
    pub fn named(wanted: &ModelId, models: &Models, origin: &Origin) -> Result<Self> {
        let by_name = || model::identify(&wanted.provider).filter(|_| wanted.id.is_empty());
        let wanted = if models.provider(&wanted.provider).is_some() {
            wanted.clone()
        } else {
            by_name().unwrap_or_else(|| wanted.clone())
        };
        let provider = models.provider(&wanted.provider).ok_or_else(|| {
            let names = models
                .providers
                .iter()
                .map(|provider| provider.name.as_str());
            Error::new(format!("there is no provider `{}`", wanted.provider)).hint(suggest(
                &wanted.provider,
                names,
                "a model is PROVIDER/ID; see `greenroom models`",
            ))
        })?;
        Self::at(provider.clone(), &wanted.id, models, origin)
    }

    fn at(provider: Provider, id: &str, models: &Models, origin: &Origin) -> Result<Self> {
        if !provider.is_usable() {
            let variable = provider.key_variable.as_deref().unwrap_or_default();
            return Err(
                Error::new(format!("{} has no key", provider.name)).hint(format!("set {variable}"))
            );
        }
        let listed = model::TABLE
            .iter()
            .map(|(provider, id, _)| (*provider, *id))
            .chain(
                models
                    .facts
                    .keys()
                    .map(|known| (known.provider.as_str(), known.id.as_str())),
            );
        let aliased = model::identify(id)
            .filter(|found| found.provider == provider.name && !id.contains(char::is_numeric));
        let id = match id {
            "" if provider.name == "local" => Some(""),
            "" => model::default_for(&provider.name, "general"),
            glob if glob.contains('*') => listed
                .filter(|(at, id)| *at == provider.name && wildcard(glob, id))
                .map(|(_, id)| id)
                .next(),
            id => Some(aliased.as_ref().map_or(id, |found| &found.id)),
        };
        let unnamed = || {
            Error::new(format!("which model of {}?", provider.name))
                .hint(format!("write {}/ID", provider.name))
        };
        let id = ModelId::new(&provider.name, id.ok_or_else(unnamed)?);
        Ok(Self {
            shown: id.to_string(),
            facts: models.facts(&id),
            id,
            provider,
            parameters: Parameters::default(),
            origin: origin.clone(),
        })
    }
}

impl Plan {
    pub(super) fn choose_model(
        &mut self,
        parent: &Self,
        catalog: &Catalog,
        vetter: &mut Vetter,
    ) -> Result<Choice> {
        let (agent, models) = (self.agent.clone(), &catalog.settings.models);
        let inherited = parent.model.as_ref().ok();
        let mut own: Vec<_> = self.providers.iter().take(agent.providers.len()).collect();
        own.sort_by_key(|module| module.number("priority").unwrap_or(100.0) as i64);
        let wished = agent
            .models
            .iter()
            .filter_map(|wish| self.grant(&wish.value, &wish.origin, inherited, models));
        let mut admitted = |choice: &Choice| {
            !choice.id.is_on_this_machine()
                || vetter.admits(TrustKind::Model, &choice.id, &choice.origin)
        };
        let is_pinned = catalog.env().flags.model.is_some();
        let chosen = wished
            .chain(
                own.iter()
                    .filter_map(|module| Self::of_module(module, inherited, models)),
            )
            .filter(|_| !is_pinned)
            .find(&mut admitted);

        let asked = agent
            .models
            .iter()
            .filter(|wish| !matches!(wish.value, Wish::Role(_)))
            .map(|wish| wish.value.to_string());
        let asked: Vec<_> = asked
            .chain(own.iter().map(|module| module.id.clone()))
            .collect();
        if let Some(used) =
            inherited.filter(|_| chosen.is_none() && !asked.is_empty() && !is_pinned)
        {
            self.notes.push(format!(
                "{} cannot be had, so {} is used",
                asked.join(", "),
                used.shown
            ));
        }
        let mut choice = chosen.map_or_else(|| parent.model.clone(), Ok)?;
        let module = self
            .providers
            .iter()
            .find(|module| module.id.strip_prefix("provider-") == Some(&choice.id.provider));
        let (configured, wanted) = (|key: &str| module?.number(key), &agent.parameters);
        choice.provider = module.map_or(choice.provider.clone(), |module| {
            configure(choice.provider.clone(), module)
        });
        choice.parameters = Parameters {
            temperature: wanted.temperature.or(configured("temperature")),
            max_tokens: configured("max_tokens")
                .map(|tokens| tokens as u64)
                .filter(|tokens| *tokens > 0),
            effort: wanted
                .effort
                .clone()
                .or_else(|| Some(module?.text("reasoning_effort")?.to_owned())),
            thinking: self
                .orchestrator
                .get("extended_thinking")
                .is_some_and(|on| on == true),
        };
        Ok(choice)
    }

    fn grant(
        &self,
        wish: &Wish,
        origin: &Origin,
        inherited: Option<&Choice>,
        models: &Models,
    ) -> Option<Choice> {
        let near = inherited.map(|choice| choice.id.provider.as_str());
        let wanted = match wish {
            Wish::Preference { provider, model } => {
                ModelId::new(provider, model.as_deref().unwrap_or_default())
            }
            Wish::Role(role) => match models.roles.get(role) {
                // The setting was checked for trust when it was read.
                Some(set) => return Choice::named(set, models, &Origin::default()).ok(),
                None => ModelId::new(near?, model::default_for(near?, role)?),
            },
            Wish::Name(name) => match ModelId::parse(name) {
                whole if models.provider(&whole.provider).is_some() => whole,
                _ => model::identify(name.rsplit('/').next()?)?,
            },
        };
        // The key of a compatible server is no key to OpenAI's other protocol.
        let provider = if wanted.provider == "openai"
            && near == Some("openai-chat")
            && !matches!(wish, Wish::Preference { .. })
        {
            None
        } else {
            models.provider(&wanted.provider)
        };
        let module = self
            .providers
            .iter()
            .find(|module| module.id.strip_prefix("provider-") == Some(&wanted.provider));
        Choice::at(
            module.into_iter().fold(provider?.clone(), configure),
            &wanted.id,
            models,
            origin,
        )
        .ok()
    }

    fn of_module(module: &Module, inherited: Option<&Choice>, models: &Models) -> Option<Choice> {
        let provider = configure(
            models
                .provider(module.id.strip_prefix("provider-")?)?
                .clone(),
            module,
        );
        let Some(setting) = ["model", "default_model"]
            .iter()
            .find_map(|key| module.config.get(*key))
        else {
            let same = inherited
                .filter(|choice| choice.id.provider == provider.name)
                .cloned();
            return same.or_else(|| Choice::at(provider, "", models, &module.origin).ok());
        };
        let choice = Choice::at(provider, setting.value.as_str()?, models, &setting.origin).ok()?;
        let masked = setting
            .shown
            .as_str()
            .filter(|shown| shown.contains("${"))
            .map(|shown| format!("{}/{shown}", choice.id.provider));
        Some(Choice {
            shown: masked.unwrap_or(choice.shown.clone()),
            ..choice
        })
    }
}

fn configure(mut provider: Provider, module: &Module) -> Provider {
    if let Some(address) = module.text("base_url") {
        provider.base_url = address.trim_end_matches('/').to_owned();
        provider.needs_key &= provider.name != "openai-chat";
    }
    provider.key = module
        .text("api_key")
        .map(|key| Secret(key.to_owned()))
        .or(provider.key);
    provider
}
