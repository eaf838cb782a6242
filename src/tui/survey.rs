//! Keeps up with the disk: takes in each new snapshot, and finds out off the interface's thread what follows from it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::tz::TimeZone;

use super::app::App;
use super::editor::drafts;
use super::effect::{Effect, Lane};
use super::keymap::Keymap;
use super::scenarios::Test;
use super::theme::{self, Theme};
use crate::catalog::{Catalog, GitSource, Health, Watch};
use crate::definition::{Diagnostic, Severity, Source, TrustItem};
use crate::error::Result;
use crate::lint::Report;
use crate::plan::Plan;
use crate::session::trust_items;
use crate::store::journal;
use crate::text::count;

/// Watching and linting read every file again. They wait until the first frames are out.
const HEAD_START: Duration = Duration::from_millis(40);
pub const SCRIPTED: &str = "scripted model";
const FLASH: Duration = Duration::from_millis(700);
/// How many of a project's files completion offers.
const MOST_FILES: usize = 20_000;

#[derive(Default)]
pub struct Survey {
    pub starts: Option<Instant>,
    /// The model of the active profile, once that is known.
    pub model: Option<Result<String>>,
    pub is_welcomed: bool,
    pub is_polling: bool,
    pub runs: Vec<journal::Listed>,
    /// Known once the runs are.
    pub zone: Option<TimeZone>,
    /// The files with unsaved text from an earlier editor.
    pub drafts: Vec<PathBuf>,
    pub findings: Vec<Diagnostic>,
    health: HashMap<Arc<Path>, Health>,
    pub untrusted: Vec<TrustItem>,
    /// Relative to the project.
    pub files: Vec<String>,
    pub picked_theme: Option<String>,
    fetched: Vec<GitSource>,
    /// Goes up with each snapshot.
    snapshots: u64,
    modelling: Lane<u64>,
    listing: Lane<u64>,
    auditing: Lane<u64>,
    walking: Lane<u64>,
}

impl Survey {
    pub fn new(now: Instant) -> Self {
        Self {
            starts: Some(now + HEAD_START),
            ..Self::default()
        }
    }

    pub fn health(&self, path: &Path) -> Health {
        self.health.get(path).copied().unwrap_or(Health::Ok)
    }

    pub fn problems(&self) -> usize {
        self.findings
            .iter()
            .filter(|found| found.severity() > Severity::Note)
            .count()
            + self.drafts.len()
    }
}

impl App {
    pub fn hear(&mut self, watch: Watch) {
        match watch {
            Watch::Polling(cause) => {
                self.survey.is_polling = true;
                self.tell(format!(
                    "files cannot be watched ({cause}), so they are polled"
                ));
            }
            Watch::Reloaded(touched) => {
                let is_news = self.take_snapshot();
                let env = self.catalog.env();
                let file = touched
                    .iter()
                    .find(|path| !path.starts_with(&env.data) && path.extension().is_some());
                if let Some(file) = file.filter(|_| !is_news && self.status.is_none()) {
                    self.tell(format!("{} changed", env.show(file)));
                }
                self.tests.rerun_due |= file.is_some();
            }
        }
    }

    /// Takes the library's latest snapshot, and says whether any definition or setting differs in it.
    pub fn take_snapshot(&mut self) -> bool {
        let catalog = self.engine.library.current();
        let changes = catalog.changes_since(&self.catalog);
        self.keys = Keymap::new(&catalog.settings.keys);
        self.catalog = catalog;
        (self.version, self.survey.snapshots, self.panes.are_fresh) =
            (self.version + 1, self.survey.snapshots + 1, false);
        self.compare_editor_with_disk();
        let Some(first) = changes.first() else {
            return false;
        };
        let others = if changes.len() > 1 {
            format!(", and {}", count(changes.len() - 1, "other"))
        } else {
            String::new()
        };
        self.tell(format!("{} {}{others}", first.name, first.verb));
        self.panes.flashed = changes.iter().map(|change| change.path.clone()).collect();
        self.panes.flash_ends = Some(self.now + FLASH);
        self.talks
            .values_mut()
            .for_each(|talk| talk.outdate(&self.panes.flashed));
        self.tests.rerun_due = true;
        true
    }

    /// Does work that changes files, looks at the disk again, and goes on if the work did not fail.
    pub fn change_files<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&Catalog) -> Result<T> + Send + 'static,
        then: impl FnOnce(&mut Self, T) + Send + 'static,
    ) {
        let library = self.engine.library.clone();
        let work = move || (work(&library.current()), library.reload()).0;
        self.work_in_turn(work, |app, result| {
            app.take_snapshot();
            if let Some(value) = app.unless_failed(result) {
                then(app, value);
            }
        });
    }

    pub fn settle_survey(&mut self) {
        if self.survey.modelling.claim(&self.survey.snapshots) {
            let catalog = self.catalog.clone();
            let work = move || {
                Plan::profile(&catalog)
                    .and_then(|plan| plan.model)
                    .map(|choice| {
                        if choice.id.is_scripted() {
                            SCRIPTED.to_owned()
                        } else {
                            choice.shown
                        }
                    })
            };
            self.work(work, |app, model| {
                app.survey.modelling.release();
                app.survey.model = Some(model);
            });
        }
        if self
            .survey
            .starts
            .take_if(|start| *start <= self.now)
            .is_some()
        {
            self.effects
                .push(Effect::Follow(theme::folders(self.catalog.env()).into()));
        }
        if self.survey.starts.is_none() {
            self.list_what_is_stored();
            self.audit();
            self.fetch_sources();
        }
    }

    /// The files that `@` completes. They are looked for when first wanted, and again after anything has changed.
    pub fn want_files(&mut self) {
        if self.survey.walking.claim(&self.version) {
            let project = self.catalog.env().project.clone();
            let work = move || {
                let found = ignore::WalkBuilder::new(&project)
                    .hidden(false)
                    .filter_entry(|entry| entry.file_name() != ".git")
                    .build();
                let files = found
                    .flatten()
                    .filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()))
                    .take(MOST_FILES);
                files
                    .filter_map(|entry| {
                        Some(
                            entry
                                .path()
                                .strip_prefix(&project)
                                .ok()?
                                .to_str()?
                                .to_owned(),
                        )
                    })
                    .collect()
            };
            self.work(work, |app, files| {
                app.survey.walking.release();
                app.survey.files = files;
                app.suggest_in_composer(true);
                app.suggest_in_editor(false);
            });
        }
    }

    fn list_what_is_stored(&mut self) {
        if !self.survey.listing.claim(&self.version) {
            return;
        }
        let (catalog, picked) = (self.catalog.clone(), self.survey.picked_theme.clone());
        let is_due = std::mem::take(&mut self.tests.rerun_due);
        let work = move || {
            let env = catalog.env();
            let theme = Theme::load(
                picked
                    .as_deref()
                    .or(catalog.settings.theme.as_deref())
                    .unwrap_or(theme::DEFAULT),
                env,
            );
            let tests: Vec<_> = catalog
                .scenarios()
                .into_iter()
                .map(|path| Test::read(path, &catalog))
                .collect();
            (
                theme,
                tests,
                journal::list(env),
                drafts::list(env),
                TimeZone::system(),
            )
        };
        self.work(work, move |app, (theme, tests, runs, drafts, zone)| {
            app.survey.listing.release();
            app.survey.zone = Some(zone);
            app.theme = app
                .unless_failed(theme)
                .unwrap_or_else(|| app.theme.clone());
            app.effects.push(Effect::Follow(
                tests.iter().map(|test| test.path.clone()).collect(),
            ));
            app.take_tests(tests, is_due);
            let is_open = |path: &PathBuf| {
                app.editor
                    .as_ref()
                    .is_some_and(|editor| editor.path == *path)
            };
            let drafts: Vec<_> = drafts.into_iter().filter(|path| !is_open(path)).collect();
            if let Some(new) = drafts.iter().find(|path| !app.survey.drafts.contains(path)) {
                app.tell(format!(
                    "{} has unsaved text, which editing it brings back",
                    app.catalog.env().show(new)
                ));
            }
            (app.survey.runs, app.survey.drafts, app.panes.are_fresh) = (runs, drafts, false);
        });
    }

    fn audit(&mut self) {
        if !self.survey.auditing.claim(&self.survey.snapshots) {
            return;
        }
        let catalog = self.catalog.clone();
        let work = move || {
            let untrusted = trust_items(&catalog)
                .into_iter()
                .filter(|each| !each.trusted)
                .map(|each| each.item)
                .collect();
            (
                Report::of(
                    catalog,
                    |listing| listing.source != Source::Bundled,
                    |_| true,
                )
                .diagnostics,
                untrusted,
            )
        };
        self.work(work, |app, (findings, untrusted)| {
            let survey = &mut app.survey;
            survey.auditing.release();
            (survey.findings, survey.untrusted) = (findings, untrusted);
            survey.findings.extend(app.keys.problems.iter().cloned());
            let by_file = survey
                .findings
                .chunk_by(|one, other| one.path == other.path);
            // One bad agent of a file that holds several does not break the others.
            survey.health = by_file
                .map(|found| {
                    (
                        found[0].path.clone(),
                        Health::of(found).min(Health::Warning),
                    )
                })
                .collect();
            app.panes.are_fresh = false;
        });
    }

    fn fetch_sources(&mut self) {
        let is_tried = |source: &&GitSource| {
            self.survey
                .fetched
                .iter()
                .any(|known| known.is_same_checkout(source))
        };
        let Some(source) = self
            .catalog
            .sources
            .iter()
            .find(|source| !is_tried(source))
            .cloned()
        else {
            return;
        };
        self.survey.fetched.push(source.clone());
        let env = self.engine.library.env.clone();
        self.work(
            move || source.fetched(&env).is_none().then_some((source, env)),
            |app, missing| {
                let Some((source, env)) = missing else { return };
                app.tell(format!("fetching {source}…"));
                app.task(
                    async move { source.fetch(&env, |_| {}).await },
                    |app, fetched| app.change_files(|_| fetched, |_, ()| {}),
                );
            },
        );
    }
}
