//! The options of a suite, and the places, models, variants and judge that follow from them.

use std::time::Duration;

use crate::catalog::Catalog;
use crate::definition::model::ModelId;
use crate::definition::{Dialect, Origin, Owner};
use crate::environment::Environment;
use crate::error::{Error, Result};
use crate::eval::result::{Column, Row, Variant};
use crate::host;
use crate::plan::{ModelChoice, Plan};
use crate::trial::{Judge, Spend};

/// How to run a suite. The default is live, on the default model, with a baseline.
#[derive(Debug, Clone)]
pub struct SuiteOptions {
    /// Whether the scripted model replies in place of a real one.
    pub scripted: bool,
    /// The pause after each scripted word, for when a user watches.
    pub word_delay: Duration,
    /// The trials of each row. By default 3 for an eval, and 1 for a scenario.
    pub runs: Option<usize>,
    /// The number of trials that run at once.
    pub jobs: usize,
    /// The hosts to run in, where `Greenroom` is the own loop. With none, that is the only place.
    pub places: Vec<Dialect>,
    /// The models to compare in a live run.
    pub models: Vec<String>,
    pub judge: Option<String>,
    /// Whether a task also runs without its skill.
    pub baseline: bool,
    /// A git revision whose definitions run too, for comparison.
    pub against: Option<String>,
    /// The share of a skill's trials, and of its queries, that must pass. A scenario has its own.
    pub min_pass_rate: f64,
    /// Whether a scenario fails if its script is stale.
    pub fail_on_stale: bool,
    pub budget: Budget,
    pub shard: Option<Shard>,
}

/// What may be spent, by the agent and the judge together, before no further trial starts.
#[derive(Debug, Clone, Copy, Default)]
pub struct Budget {
    pub tokens: Option<u64>,
    pub dollars: Option<f64>,
}

/// One of `count` equal parts of a suite. `number` is from 1 to `count`.
#[derive(Debug, Clone, Copy)]
pub struct Shard {
    pub number: usize,
    pub count: usize,
}

impl Default for SuiteOptions {
    fn default() -> Self {
        Self {
            scripted: false,
            word_delay: Duration::ZERO,
            runs: None,
            jobs: 4,
            places: Vec::new(),
            models: Vec::new(),
            judge: None,
            baseline: true,
            against: None,
            min_pass_rate: 1.0,
            fail_on_stale: false,
            budget: Budget::default(),
            shard: None,
        }
    }
}

impl SuiteOptions {
    /// Chooses the judge, which is a host only if the own loop takes no part.
    pub(in crate::eval) fn choose_judge(&self, catalog: &Catalog) -> Result<Judge> {
        let chosen = self.judge.as_deref();
        let hosts = self.hosts();
        let judge = match hosts[0] {
            Some(host) if !hosts.contains(&None) => Judge::choose_or_host(chosen, host, catalog)?,
            _ => Judge::choose(chosen, self.models.first().map(String::as_str), catalog)?,
        };
        self.budget.check_price(judge.name(), judge.has_price())?;
        Ok(judge)
    }

    /// Returns the columns of eval cases. Fails if a model cannot be used.
    pub(super) fn eval_columns(&self, catalog: &Catalog) -> Result<Vec<Column>> {
        self.columns(catalog.env(), || self.eval_models(catalog))
    }

    /// Returns the columns of scenarios, whose agents may choose their own models.
    pub(super) fn scenario_columns(&self, env: &Environment) -> Result<Vec<Column>> {
        let columns = self.columns(env, || Ok(self.given_models()))?;
        if self.fail_on_stale && !self.hosts().contains(&None) {
            let message = "--fail-on-stale compares the prompts of greenroom's own loop";
            return Err(Error::new(message).hint("add `--in greenroom`"));
        }
        Ok(columns)
    }

    /// Returns a row for each column and variant, with `runs` trials planned.
    pub(super) fn rows(&self, columns: &[Column], has_baseline: bool, runs: usize) -> Vec<Row> {
        let mut variants = Vec::from_iter(self.against.clone().map(Variant::Revision));
        variants.push(Variant::With);
        if has_baseline {
            variants.push(Variant::Without);
        }
        let mut rows = Vec::new();
        for column in columns {
            for variant in &variants {
                rows.push(Row::new(variant.clone(), column, runs));
            }
        }
        rows
    }

    /// Returns the items that are in the shard, or all if there is none.
    pub(super) fn in_shard<T>(&self, items: impl IntoIterator<Item = T>) -> Vec<T> {
        let items = items.into_iter();
        match self.shard {
            Some(shard) => items.skip(shard.number - 1).step_by(shard.count).collect(),
            None => items.collect(),
        }
    }

    /// Returns each place once, with `None` for the own loop.
    fn hosts(&self) -> Vec<Option<Dialect>> {
        let mut hosts = Vec::new();
        for place in &self.places {
            let host = Some(*place).filter(|place| *place != Dialect::Greenroom);
            if !hosts.contains(&host) {
                hosts.push(host);
            }
        }
        if hosts.is_empty() {
            hosts.push(None);
        }
        hosts
    }

    /// Returns a column for each place and model. A host gets a model's name as it was given, and
    /// `own_models` names those of the own loop. Fails if a host is not installed.
    fn columns(
        &self,
        env: &Environment,
        own_models: impl Fn() -> Result<Vec<Option<String>>>,
    ) -> Result<Vec<Column>> {
        let mut columns = Vec::new();
        for host in self.hosts() {
            let models = match host {
                Some(host) => {
                    self.check_host(host, env)?;
                    self.given_models()
                }
                None => own_models()?,
            };
            columns.extend(models.into_iter().map(|model| Column { host, model }));
        }
        Ok(columns)
    }

    /// Returns the name of each model that evals run on, or one `None` for the scripted model.
    fn eval_models(&self, catalog: &Catalog) -> Result<Vec<Option<String>>> {
        if self.scripted {
            return Ok(vec![None]);
        }
        let mut choices = Vec::new();
        for name in &self.models {
            let origin = Origin::new("--model", Owner::User);
            choices.push(ModelChoice::resolve(
                &ModelId::parse(name),
                &catalog.settings.models,
                &origin,
            )?);
        }
        if choices.is_empty() {
            choices.push(Plan::profile(catalog)?.model?);
        }
        let mut names = Vec::new();
        for choice in choices {
            self.budget
                .check_price(&choice.display_name, choice.has_cost())?;
            let name = Some(choice.id.to_string());
            if !names.contains(&name) {
                names.push(name);
            }
        }
        Ok(names)
    }

    /// Returns the models that were asked for, or one `None` for the default or the scripted one.
    fn given_models(&self) -> Vec<Option<String>> {
        if self.scripted || self.models.is_empty() {
            return vec![None];
        }
        self.models.iter().cloned().map(Some).collect()
    }

    fn check_host(&self, host: Dialect, env: &Environment) -> Result<()> {
        let facts = host::driver(host)?.facts();
        host::find_program(facts, env)?;
        if self.budget.dollars.is_some() && !self.scripted {
            let title = facts.title();
            let message = format!("--max-cost cannot be kept to: {title} has prices of its own");
            return Err(Error::new(message).hint("use --max-tokens"));
        }
        Ok(())
    }
}

impl Budget {
    pub fn is_spent(&self, spend: Spend) -> bool {
        self.tokens.is_some_and(|limit| spend.tokens >= limit)
            || self
                .dollars
                .is_some_and(|limit| spend.cost.unwrap_or(0.0) >= limit)
    }

    /// Fails if there is a limit in dollars, and it could not be kept to on this model.
    pub(in crate::eval) fn check_price(&self, name: &str, has_price: bool) -> Result<()> {
        if self.dollars.is_some() && !has_price {
            let message = format!("--max-cost cannot be kept to: the price of {name} is not known");
            return Err(Error::new(message).hint("set it under `models`, or use --max-tokens"));
        }
        Ok(())
    }
}
