//! The Tests pane's scenarios and their last results: running them, running them again on a save, and making one from a run.

use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::app::App;
use super::conversation::Role;
use super::dialog::Dialog;
use super::library::{Pane, Subject};
use super::rich::paint::*;
use super::rich::{Span, line, span};
use crate::catalog::Catalog;
use crate::definition::{BUNDLED_ROOT, Origin, Owner, Source};
use crate::disk;
use crate::error::{Error, Result};
use crate::scenario::{Mode, Scenario, Trial, Verdict, as_scenario, default_name, play};
use crate::settings::Trust;
use crate::text::count;

/// The pause after each scripted word, when a scenario is watched.
const PACE: Duration = Duration::from_millis(15);
const TOUR_PACE: Duration = Duration::from_millis(45);
/// How many run at once in the background.
const JOBS: usize = 4;

/// A scenario with the digest that it had when a person asked for it.
type Seen = (PathBuf, Option<String>);

#[derive(Default)]
pub struct Tests {
    pub all: Vec<Test>,
    /// A file has changed, and those that have been run are to run again.
    pub rerun_due: bool,
    /// Those that a person asked for, and is told of when all are done.
    asked: Vec<PathBuf>,
    stop: CancellationToken,
    playing: TaskTracker,
}

pub struct Test {
    pub path: PathBuf,
    pub name: String,
    pub trial: Option<Trial>,
    scenario: Result<Scenario>,
    is_trusted: bool,
    /// The digest with which a person last ran or saved it. With any other it never runs by itself.
    consent: Option<String>,
    /// For showing, when trust is asked for.
    text: String,
    is_due: bool,
    is_running: bool,
}

pub fn verdict(trial: &Trial) -> (String, Paint) {
    match &trial.verdict {
        Verdict::Passed if trial.stale.is_empty() => {
            ("✓ passed, with a scripted model".to_owned(), GOOD)
        }
        Verdict::Passed => (
            format!(
                "~ passed, but stale: the prompt of {} has changed since its script was saved",
                trial.stale.join(", ")
            ),
            WARNING,
        ),
        Verdict::Failed(faults) => (format!("✗ failed\n{}", faults.join("\n")), ERROR),
        Verdict::Error(cause) => (format!("✗ it could not be played: {cause}"), ERROR),
    }
}

impl Test {
    pub fn read(path: PathBuf, catalog: &Catalog) -> Self {
        let scenario = Scenario::read(&path, catalog.env()).map_err(|error| Error::from(&error));
        let text = disk::read_text(&Origin::new(&path, Owner::User)).unwrap_or_default();
        let is_trusted = scenario
            .as_ref()
            .is_ok_and(|scenario| catalog.settings.vetter().admits_item(scenario.trust_item()));
        let name = path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .split(".scenario.")
            .next()
            .unwrap_or_default()
            .to_owned();
        Self {
            path,
            name,
            scenario,
            is_trusted,
            trial: None,
            consent: None,
            text,
            is_due: false,
            is_running: false,
        }
    }

    pub fn goal(&self) -> &str {
        self.scenario
            .as_ref()
            .map_or_else(|error| &error.message, |scenario| &scenario.goal)
    }

    /// A mark, and a word for it.
    pub fn standing(&self) -> (Span, &'static str) {
        match self
            .trial
            .as_ref()
            .map(|trial| (&trial.verdict, trial.stale.is_empty()))
        {
            _ if self.scenario.is_err() => (span("✗", ERROR), "broken"),
            None if self.is_due || self.is_running => (span("◦", MUTED), "running"),
            None => (span(" ", MUTED), "not run"),
            Some((Verdict::Passed, true)) => (span("✓", GOOD), "passed"),
            Some((Verdict::Passed, false)) => (span("~", WARNING), "stale"),
            Some((Verdict::Failed(_), _)) => (span("✗", ERROR), "failed"),
            Some((Verdict::Error(_), _)) => (span("✗", ERROR), "error"),
        }
    }

    fn concerns(&self, name: &str) -> bool {
        self.scenario
            .as_ref()
            .is_ok_and(|scenario| scenario.concerns(name))
    }

    fn has_passed(&self) -> bool {
        self.trial
            .as_ref()
            .is_some_and(|trial| trial.verdict == Verdict::Passed)
    }

    fn digest(&self) -> Option<String> {
        self.scenario
            .as_ref()
            .ok()
            .map(|scenario| scenario.digest.clone())
    }
}

impl Tests {
    pub fn get(&self, path: &Path) -> Option<&Test> {
        self.all.iter().find(|test| test.path == path)
    }

    /// How the scenarios of an agent or a skill stand, once any has been run.
    pub fn mark_of(&self, name: &str) -> Option<Span> {
        let run = self
            .all
            .iter()
            .filter(|test| test.trial.is_some() && test.concerns(name));
        let (mark, _) = run
            .max_by_key(|test| (!test.has_passed(), test.standing().0.paint == WARNING))?
            .standing();
        Some(span(format!(" {}", mark.text()), mark.paint))
    }

    /// A scenario that a person has run goes on running by itself after their own edits.
    pub fn approve_edit_of(&mut self, path: &Path, text: &str) {
        let saved = Scenario::parse(text, &Origin::new(path, Owner::User));
        if let (Some(consent), Ok(saved)) = (
            self.get_mut(path).and_then(|test| test.consent.as_mut()),
            saved,
        ) {
            *consent = saved.digest;
        }
        self.rerun_due = true;
    }

    /// Cancels those that run, and gives the wait for their end.
    pub fn stop(&self) -> impl Future<Output = ()> + use<> {
        self.stop.cancel();
        self.playing.close();
        let playing = self.playing.clone();
        async move { playing.wait().await }
    }

    fn get_mut(&mut self, path: &Path) -> Option<&mut Test> {
        self.all.iter_mut().find(|test| test.path == path)
    }
}

impl App {
    /// Takes the scenarios as they are on disk now.
    pub fn take_tests(&mut self, mut fresh: Vec<Test>, is_rerun_due: bool) {
        for test in &mut fresh {
            let Some(old) = self.tests.get_mut(&test.path) else {
                continue;
            };
            (test.consent, test.is_running) = (old.consent.clone(), old.is_running);
            let may_run = test.is_trusted && test.consent == test.digest();
            test.is_due = may_run && (old.is_due || is_rerun_due);
            test.trial = old
                .trial
                .clone()
                .filter(|_| may_run || test.digest() == old.digest());
        }
        self.tests.all = fresh;
    }

    pub fn settle_tests(&mut self) {
        let free =
            JOBS.saturating_sub(self.tests.all.iter().filter(|test| test.is_running).count());
        let due = self
            .tests
            .all
            .iter_mut()
            .filter(|test| test.is_due && !test.is_running)
            .take(free);
        let starting: Vec<_> = due
            .filter_map(|test| {
                (test.is_due, test.is_running) = (false, test.scenario.is_ok());
                Some((test.path.clone(), test.scenario.clone().ok()?))
            })
            .collect();
        for (path, scenario) in starting {
            let (engine, stop, runtime) = (
                self.engine.clone(),
                self.tests.stop.clone(),
                tokio::runtime::Handle::current(),
            );
            let digest = scenario.digest.clone();
            let work = self.tests.playing.track_future(async move {
                play(&scenario, &engine, &Mode::default(), &stop).await
            });
            // Setting the stage reads every definition, which must not hold up the runs that stream.
            let work = move || runtime.block_on(work);
            self.work(work, move |app, trial| {
                if let Some(test) = app.tests.get_mut(&path) {
                    test.is_running = false;
                }
                app.take_trial(&path, &digest, trial);
            });
        }
    }

    /// `digest` is that of what was played. The result says nothing about a file that has changed since.
    pub fn take_trial(&mut self, path: &Path, digest: &str, trial: Trial) {
        self.panes.are_fresh = false;
        let Some(test) = self
            .tests
            .get_mut(path)
            .filter(|test| test.digest().as_deref() == Some(digest))
        else {
            return self.tally_tests();
        };
        let (had_passed, name) = (test.has_passed(), test.name.clone());
        test.trial = Some(trial);
        let has_broken = had_passed && !test.has_passed();
        if has_broken {
            self.status = Some(span(format!("✗ the scenario {name} now fails"), ERROR));
        }
        self.tally_tests();
    }

    /// Tells of those that were asked for, once all are done.
    fn tally_tests(&mut self) {
        let asked: Vec<_> = self
            .tests
            .asked
            .iter()
            .filter_map(|path| self.tests.get(path))
            .collect();
        let failed: Vec<_> = asked
            .iter()
            .filter(|test| !test.has_passed())
            .map(|test| test.name.as_str())
            .collect();
        let tally = format!(
            "{} of {} passed, with a scripted model",
            asked.len() - failed.len(),
            count(asked.len(), "scenario")
        );
        if !asked.is_empty() && asked.iter().all(|test| !test.is_due && !test.is_running) {
            self.status = Some(match &failed[..] {
                [] => span(format!("✓ {tally}"), GOOD),
                _ => span(format!("✗ {tally}; not {}", failed.join(", ")), ERROR),
            });
            self.tests.asked.clear();
        }
    }

    pub fn test_selection(&mut self) {
        let name = self
            .listing_at_hand()
            .filter(|_| self.panes.current != Pane::Tests)
            .map(|listing| listing.name.clone());
        let wanted = self
            .tests
            .all
            .iter()
            .filter(|test| name.as_ref().is_none_or(|name| test.concerns(name)));
        let paths: Vec<_> = wanted.map(|test| test.path.clone()).collect();
        if paths.is_empty() {
            return self.tell(format!(
                "{} has no scenario; a run can be saved as one",
                name.as_deref().unwrap_or("this project")
            ));
        }
        self.with_trust_in(paths, Self::run_tests);
    }

    pub fn play_scenario(&mut self, path: PathBuf) {
        let Some(scenario) = self
            .tests
            .get(&path)
            .map(|test| test.scenario.clone())
            .and_then(|read| self.unless_failed(read))
        else {
            return;
        };
        self.with_trust_in(vec![path.clone()], |app, _| {
            if let Some(test) = app.tests.get_mut(&path) {
                test.consent = Some(scenario.digest.clone());
            }
            app.perform_scenario(
                scenario,
                Subject::Scenario(path),
                Role::Scenario,
                Mode {
                    pace: PACE,
                    ..Mode::default()
                },
            );
        });
    }

    /// It plays with the bundled definitions alone, whatever the project has.
    pub fn start_tour(&mut self) {
        let bundled = Path::new(BUNDLED_ROOT);
        let read = Scenario::read(&bundled.join("tour.scenario.yaml"), self.catalog.env())
            .map_err(|error| Error::from(&error));
        let Some(scenario) = self.unless_failed(read) else {
            return;
        };
        let star = scenario
            .agent
            .as_ref()
            .map(|agent| self.catalog.agents.candidates(&agent.value))
            .unwrap_or_default();
        let home = star
            .into_iter()
            .find(|entry| entry.source == Source::Bundled)
            .map(|entry| Subject::of(entry))
            .unwrap_or_default();
        let mode = Mode {
            pace: TOUR_PACE,
            by_person: true,
            definitions: Some(bundled.join("tour")),
            ..Mode::default()
        };
        self.perform_scenario(scenario, home, Role::Tour, mode);
    }

    pub fn save_as_scenario(&mut self) {
        let Some(talk) = self.talk() else { return };
        if talk.is_busy() {
            return self.tell("it is still running; let it end first");
        }
        let (events, folder, offered) = (
            talk.events.clone(),
            talk.folder.clone(),
            default_name(talk.name(), talk.goal()),
        );
        let about = vec![line(
            "The first turn becomes a test in .greenroom/scenarios, named:",
            MUTED,
        )];
        self.dialog = Some(Dialog::question(
            "Save as a scenario",
            about,
            &offered,
            move |app, name| {
                let write = move |catalog: &Catalog| {
                    write_scenario(
                        name.trim(),
                        &as_scenario(&events, &folder, catalog)?,
                        catalog,
                    )
                };
                app.change_files(write, |app, test| {
                    let seen = (test.path.clone(), test.digest());
                    app.tests.all.retain(|known| known.path != test.path);
                    app.tests.all.push(test);
                    app.run_tests(vec![seen]);
                });
            },
        ));
    }

    /// One that has changed since it was seen is left out.
    fn run_tests(&mut self, seen: Vec<Seen>) {
        let mut asked = Vec::new();
        for test in self
            .tests
            .all
            .iter_mut()
            .filter(|test| seen.contains(&(test.path.clone(), test.digest())))
        {
            (test.is_due, test.trial, test.consent) = (test.scenario.is_ok(), None, test.digest());
            asked.push(test.path.clone());
        }
        self.tell(format!("running {}…", count(asked.len(), "scenario")));
        (self.tests.asked, self.panes.are_fresh) = (asked, false);
        self.tally_tests();
    }

    fn with_trust_in(
        &mut self,
        paths: Vec<PathBuf>,
        then: impl FnOnce(&mut Self, Vec<Seen>) + Send + 'static,
    ) {
        let tests: Vec<_> = paths
            .iter()
            .filter_map(|path| self.tests.get(path))
            .collect();
        let seen = tests
            .iter()
            .map(|test| (test.path.clone(), test.digest()))
            .collect();
        let untrusted = tests.iter().filter(|test| !test.is_trusted);
        let mut items: Vec<_> = untrusted
            .filter_map(|test| Some((test.scenario.as_ref().ok()?.trust_item(), test.text.clone())))
            .collect();
        if items.is_empty() {
            return then(self, seen);
        }
        items.extend(
            self.survey
                .untrusted
                .iter()
                .map(|item| (item.clone(), item.text.clone())),
        );
        let why = "A scenario runs the project's own commands, rules and hooks. These are not trusted yet:";
        self.ask_for_trust(why, items, |app| then(app, seen));
    }
}

/// A person who saves a run has seen all that is in it, so it is trusted.
fn write_scenario(name: &str, text: &str, catalog: &Catalog) -> Result<Test> {
    let env = catalog.env();
    let path = env
        .project
        .join(format!(".greenroom/scenarios/{name}.scenario.yaml"));
    if name.is_empty() || name.contains('/') || name.starts_with('.') {
        return Err(Error::new(format!("`{name}` is no name for a file"))
            .hint("use letters, digits and hyphens"));
    } else if path.symlink_metadata().is_ok() {
        return Err(
            Error::new(format!("{} already exists", env.show(&path))).hint("choose another name")
        );
    }
    disk::write(&path, text).map_err(Error::io("write", &path))?;
    let test = Test::read(path, catalog);
    let item = test.scenario.as_ref().map_err(Clone::clone)?.trust_item();
    Trust::give(env, [&item]).map(|()| test)
}
