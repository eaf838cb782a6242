//! `trust`: shows, gives and withdraws trust.

use clap::Args;
use serde_json::json;

use super::arguments::Json;
use super::{Exit, output, sources};
use crate::catalog::{GitSource, Library};
use crate::definition::{Owner, limits};
use crate::error::{Error, Result};
use crate::scenario::Scenario;
use crate::session::trust_items;
use crate::settings::{self, Environment, Flags, Vetted};
use crate::text::count;

#[derive(Args)]
pub struct Trust {
    /// A git source; with none, the project
    source: Option<String>,
    /// Only show what is trusted, and the saved grants
    #[arg(long, conflicts_with = "revoke")]
    list: bool,
    /// Withdraw trust and the saved grants
    #[arg(long)]
    revoke: bool,
    #[command(flatten)]
    format: Json,
}

impl Trust {
    pub(super) fn run(self, library: &Library) -> Result<Exit> {
        // What is stored is shown, whatever `--trust` says for this run.
        let library = Library::open(Environment {
            flags: Flags {
                trust: false,
                ..library.env.flags.clone()
            },
            ..Environment::clone(&library.env)
        });
        let (env, source) = (
            &library.env,
            self.source
                .as_ref()
                .map(|source| GitSource::parse(source, &Owner::User))
                .transpose()?,
        );
        if self.revoke {
            settings::Trust::change(env, |trust| match &source {
                Some(source) => _ = trust.sources.commits.remove(&source.url),
                None => trust.project = Default::default(),
            })?;
            output::note(format!(
                "{} is no longer trusted",
                self.source.unwrap_or_else(|| env.show(&env.project))
            ));
            return Ok(Exit::Success);
        }
        if let Some(source) = source
            .as_ref()
            .filter(|source| !self.list && source.remote(env).is_none())
        {
            super::block_on(|cancel| {
                super::until(cancel, async {
                    sources::fetch(source, &library, &indicatif::MultiProgress::new())
                        .await
                        .map(|()| Exit::Success)
                })
            })?;
        }
        let remote = source
            .as_ref()
            .map(|source| {
                source
                    .remote(env)
                    .ok_or_else(|| Error::new(format!("{source} is not fetched")))
            })
            .transpose()?;
        let items = || {
            let catalog = library.reload();
            let mut vetter = catalog.settings.vetter();
            catalog
                .scenarios()
                .iter()
                .filter_map(|path| Scenario::read(path, env).ok())
                .for_each(|scenario| _ = vetter.admits_item(scenario.trust_item()));
            let is_meant = |each: &Vetted| match (&each.item.origin.owner, &remote) {
                (Owner::Remote(own), Some(remote)) => **own == *remote,
                (owner, remote) => *owner == Owner::Project && remote.is_none(),
            };
            trust_items(&catalog)
                .into_iter()
                .chain(vetter.seen)
                .filter(is_meant)
                .collect::<Vec<_>>()
        };
        let mut found = items();
        // Trusting a folder or an include brings its own items to light.
        for _ in 0..if self.list { 0 } else { limits::DEPTH } {
            settings::Trust::change(env, |trust| {
                found.iter().for_each(|each| trust.add(&each.item, env));
                remote.iter().for_each(|remote| {
                    _ = trust
                        .sources
                        .commits
                        .entry(remote.url.clone())
                        .or_default()
                        .insert(remote.commit.clone())
                });
                trust.project.trusted |= remote.is_none();
            })?;
            found = items();
            if found.iter().all(|each| each.trusted) {
                break;
            }
        }
        let grants = library
            .current()
            .settings
            .trust
            .project
            .grants
            .iter()
            .filter(|_| remote.is_none())
            .cloned()
            .collect::<Vec<_>>();
        if self.format.json {
            let item = |Vetted { item, trusted }: &Vetted| json!({"kind": item.kind, "text": item.text, "path": item.origin.path.to_string_lossy(), "line": item.origin.line, "trusted": trusted});
            let grants: Vec<_> = grants
                .iter()
                .map(|grant| json!({"agent": grant.agent, "allows": grant.scope.to_string()}))
                .collect();
            return output::json(
                &json!({"items": found.iter().map(item).collect::<Vec<_>>(), "grants": grants}),
            );
        }
        for Vetted { item, trusted } in &found {
            output::line(format!(
                "{}  {}:{}  {}: {}",
                if *trusted { "trusted" } else { "off    " },
                env.show(&item.origin.path),
                item.origin.line,
                item.kind,
                item.text
            ));
        }
        grants
            .iter()
            .for_each(|grant| output::line(format!("granted  {}: {}", grant.agent, grant.scope)));
        let subject = remote.map_or_else(
            || env.show(&env.project),
            |remote| {
                format!(
                    "{} at {}",
                    source.map(|source| source.to_string()).unwrap_or_default(),
                    remote.commit
                )
            },
        );
        output::note(format!(
            "{subject}: {} of {} trusted",
            found.iter().filter(|each| each.trusted).count(),
            count(found.len(), "item")
        ));
        Ok(Exit::Success)
    }
}
