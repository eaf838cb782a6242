//! Decides whether a host may be started in a project.
//!
//! A driven host asks for no trust itself, and cannot switch off one item and keep the rest. So it
//! starts only once all that it would act on is trusted.

use std::collections::HashSet;
use std::sync::Arc;

use super::driver::Driver;
use crate::catalog::Catalog;
use crate::definition::TrustItem;
use crate::environment::Environment;
use crate::error::{Error, Result};
use crate::text::one_line;

/// How many untrusted items an error lists.
const LISTED_ITEMS: usize = 8;

/// What the stored trust and `--trust` say of a project, for one host.
pub struct ProjectTrust {
    title: &'static str,
    env: Arc<Environment>,
    untrusted: Vec<TrustItem>,
    /// Whether the user has trusted anything at all.
    is_given: bool,
}

impl ProjectTrust {
    /// Reads the project's files. This blocks.
    pub fn of(driver: &dyn Driver, catalog: &Catalog) -> Self {
        Self::of_items(driver, catalog, |_| true)
    }

    /// Like [`Self::of`], for a start whose one request is never answered.
    ///
    /// No skill or command is loaded then, so what its own file would run or allow needs no trust.
    /// That holds only for the host's default agent: another can load a skill as it starts.
    pub fn for_xray(driver: &dyn Driver, catalog: &Catalog, agent: Option<&str>) -> Self {
        let listings = catalog.skills.listings().chain(catalog.prompts.listings());
        let mut unloaded: HashSet<_> = listings.map(|listing| &listing.origin.path).collect();
        for listing in catalog.agents.listings() {
            unloaded.remove(&listing.origin.path);
        }
        Self::of_items(driver, catalog, |item| {
            agent.is_some() || !unloaded.contains(&item.origin.path)
        })
    }

    fn of_items(
        driver: &dyn Driver,
        catalog: &Catalog,
        counts: impl Fn(&TrustItem) -> bool,
    ) -> Self {
        let env = catalog.env();
        let stored = &catalog.settings.trust;
        let mut untrusted = Vec::new();
        if !env.flags.trust {
            untrusted = driver.trust_items(catalog);
            untrusted.retain(counts);
        }
        let has_items = !untrusted.is_empty();
        untrusted.retain(|item| !stored.covers(item, env));
        Self {
            title: driver.facts().title(),
            env: catalog.settings.env.clone(),
            untrusted,
            is_given: env.flags.trust || stored.project.trusted || has_items,
        }
    }

    pub fn untrusted(&self) -> &[TrustItem] {
        &self.untrusted
    }

    /// Returns the value for `Launch::is_trusted`, or fails if an item is not trusted.
    pub fn check(&self) -> Result<bool> {
        if self.untrusted.is_empty() {
            return Ok(self.is_given);
        }
        let mut message = format!(
            "{} would act on these without asking, and they need your trust:",
            self.title
        );
        for item in self.untrusted.iter().take(LISTED_ITEMS) {
            let text = one_line(&item.text, 100);
            let path = self.env.display_path(&item.origin.path);
            message.push_str(&format!("\n  {path}:{}: {text}", item.origin.line));
        }
        if self.untrusted.len() > LISTED_ITEMS {
            let rest = self.untrusted.len() - LISTED_ITEMS;
            message.push_str(&format!("\n  and {rest} more"));
        }
        let hint =
            "read them with `greenroom trust --list`, then run `greenroom trust` or pass --trust";
        Err(Error::new(message).hint(hint))
    }
}
