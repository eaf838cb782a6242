//! Starts suites and tunings, one at a time, and follows them to their end.

use super::live::LiveResult;
use super::planning::{Estimate, Mode, Planned, RunRequest, tuning_lines};
use super::scope::{Owner, Scope};
use super::tuning::TuningPage;
use super::worker::{self, Update, Worker};
use crate::definition::TrustItem;
use crate::error::{Error, Result};
use crate::eval::{Kind, Progress, Suite, Tuned, Tuning, write_description};
use crate::text::pluralize;
use crate::trust::Trust;
use crate::tui::actions::Action;
use crate::tui::dialog::Dialog;
use crate::tui::focus::Focus;
use crate::tui::outbox::Outbox;
use crate::tui::request::Request;
use crate::tui::rich::paint::{ERROR, GOOD, PLAIN, WARNING};
use crate::tui::rich::{Line, Span, line, span};
use crate::tui::shared::Shared;
use crate::tui::trust_dialog::trust_dialog;

const TRUST_REASON: &str = "A trial runs the skill's scripts and the project's commands, rules \
                            and hooks. These are not trusted yet:";
const ABOUT_SCRIPTED: &str = "The scripted model needs no key. It loads the skill that the \
                              matcher ranks first, and plays a case's script.yaml if there is \
                              one. That shows how the tab works, and nothing about a real model.";

#[derive(Default)]
pub struct Runner {
    worker: Worker,
    is_busy: bool,
    /// The suite that is running, or that has ended and whose stored result is not read yet.
    live: Option<LiveResult>,
    /// The tuning that is running, or whose outcome the user has not dealt with yet.
    tuning: Option<TuningPage>,
    /// What the user has agreed to run.
    agreed: Vec<Estimate>,
    /// Why the running suite's result could not be stored, if it could not.
    store_error: Option<Error>,
}

pub enum Message {
    Planned(RunRequest, Planned),
    /// The user chose to trust these items, in order to run something.
    Trust(Vec<TrustItem>, RunRequest),
    Trusted(RunRequest),
    StartSuite(Owner, Box<Suite>),
    StartTuning(Owner, Box<Tuning>),
    Worker(worker::Message),
    DescriptionWritten,
}

impl Runner {
    pub fn is_busy(&self) -> bool {
        self.is_busy
    }

    pub fn live(&self) -> Option<&LiveResult> {
        self.live.as_ref()
    }

    /// Returns the tuning that takes the place of a table, if one does.
    pub fn tuning(&self, scope: &Scope) -> Option<&TuningPage> {
        self.tuning.as_ref().filter(|page| page.scope() == scope)
    }

    pub fn tuning_mut(&mut self, scope: &Scope) -> Option<&mut TuningPage> {
        self.tuning.as_mut().filter(|page| page.scope() == scope)
    }

    pub fn quit_warning(&self) -> Option<&'static str> {
        match &self.tuning {
            Some(page) if page.is_running() => Some("A tuning is still running."),
            _ if self.is_busy => Some("Evals are still running. The finished trials are kept."),
            Some(page) if page.proposal().is_some() => Some("A tuned description is not accepted."),
            _ => None,
        }
    }

    /// Plans what the user asked for, unless something is running already.
    pub fn request(&self, request: RunRequest, shared: &Shared, out: &mut Outbox<Message>) {
        if self.is_busy {
            let key = shared.keys.key_name(Action::Interrupt);
            return out.show_status(format!("trials are still running; {key} cancels them"));
        }
        let library = shared.library();
        out.wait_for(move || {
            let planned = request.plan(&library.current())?;
            Ok(Message::Planned(request, planned))
        });
    }

    /// Cancels what is running, and returns whether anything was.
    pub fn cancel(&self) -> bool {
        self.worker.cancel();
        self.is_busy
    }

    /// Writes the tuned description, if it did better.
    pub fn accept_tuning(&self, out: &mut Outbox<Message>) {
        if let Some(tuned) = self.tuning.as_ref().and_then(TuningPage::proposal).cloned() {
            out.change_files(move |_| {
                let Tuned { before, after, .. } = &tuned;
                write_description(&tuned.file, &before.description, &after.description)?;
                Ok(Message::DescriptionWritten)
            });
        }
    }

    pub fn discard_tuning(&mut self) {
        self.tuning = None;
    }

    /// Lets go of a suite that has ended, now that the store has been read since. One that could
    /// not be stored stays on screen.
    pub fn on_store_read(&mut self) {
        if self.store_error.is_none() {
            self.live.take_if(|live| live.has_ended());
        }
    }

    pub fn shut_down(&self) -> impl Future<Output = ()> + use<> {
        self.worker.shut_down()
    }

    pub fn update(&mut self, message: Message, shared: &Shared, out: &mut Outbox<Message>) {
        match message {
            Message::Planned(request, planned) => self.confirm(request, planned, shared, out),
            Message::Trust(items, request) => out.change_files(move |catalog| {
                Trust::store_items(catalog.env(), &items)?;
                Ok(Message::Trusted(request))
            }),
            Message::Trusted(request) => self.request(request, shared, out),
            Message::StartSuite(owner, suite) => self.start_suite(owner, suite, shared, out),
            Message::StartTuning(owner, tuning) => {
                let kind = Kind::Trigger;
                self.tuning = Some(TuningPage::new(Scope { owner, kind }, &tuning));
                self.is_busy = true;
                out.request(Request::Focus(Focus::Main));
                out.forward(Message::Worker, |out| {
                    self.worker.run_tuning(tuning, shared, out);
                });
            }
            Message::Worker(worker::Message::Updates(updates, receiver)) => {
                for update in updates {
                    self.apply(update, out);
                }
                out.forward(Message::Worker, |out| worker::listen(receiver, out));
            }
            Message::Worker(worker::Message::Closed) => {
                // If the work panicked, no update has said that it ended.
                self.is_busy = false;
                self.tuning.take_if(|page| page.is_running());
                if let Some(live) = &mut self.live {
                    live.end();
                }
                out.request(Request::Invalidate);
                out.request(Request::RefreshLibrary);
            }
            Message::Worker(worker::Message::Done) => {}
            Message::DescriptionWritten => {
                self.tuning = None;
                let key = shared.keys.key_name(Action::Test);
                out.show_status(format!(
                    "the description is written; {key} runs all queries"
                ));
            }
        }
    }

    /// Says what a plan takes, and starts it if the user agrees or already has.
    fn confirm(
        &mut self,
        request: RunRequest,
        planned: Planned,
        shared: &Shared,
        out: &mut Outbox<Message>,
    ) {
        let owner = request.owner.clone();
        let (suite, no_model) = match planned {
            Planned::Suite(suite) => (suite, None),
            Planned::WithoutModel(suite, error) => (suite, Some(error)),
            Planned::Untrusted(items) => {
                let env = shared.catalog.env();
                let on_trust = |items| Message::Trust(items, request);
                return out.open_dialog(trust_dialog(TRUST_REASON, items, env, on_trust));
            }
            Planned::Tuning(tuning) => {
                let label = format!("Run up to {} trials", tuning.max_trials());
                let mut dialog = Dialog::menu("Tune the description?", tuning_lines(&tuning));
                dialog.add_choice(&label, "", Message::StartTuning(owner, tuning));
                dialog.add_cancel("Not now");
                return out.open_dialog(dialog);
            }
        };
        let estimate = Estimate::of(&owner, &suite);
        if request.mode == Mode::Tour || self.agreed.contains(&estimate) {
            return self.start_suite(owner, suite, shared, out);
        }
        let mut body = estimate.lines();
        let mut label = "Run them";
        if let Some(error) = no_model {
            label = "Run them with the scripted model";
            body.push(Line::default());
            body.push(line(error.message_with_hint(), WARNING));
            body.push(line(ABOUT_SCRIPTED, PLAIN));
        }
        let key = shared.keys.key_name(Action::Test);
        let note = format!("{key} then repeats this without asking");
        let mut dialog = Dialog::menu(format!("Run {}?", estimate.trials()), body);
        dialog.add_choice(label, &note, Message::StartSuite(owner, suite));
        dialog.add_cancel("Not now");
        out.open_dialog(dialog);
    }

    fn start_suite(
        &mut self,
        owner: Owner,
        suite: Box<Suite>,
        shared: &Shared,
        out: &mut Outbox<Message>,
    ) {
        let estimate = Estimate::of(&owner, &suite);
        out.show_status(format!("running {}…", estimate.trials()));
        if !self.agreed.contains(&estimate) {
            self.agreed.push(estimate);
        }
        self.live = Some(LiveResult::new(suite.planned().clone()));
        self.is_busy = true;
        self.store_error = None;
        out.request(Request::RefreshLibrary);
        out.forward(Message::Worker, |out| {
            self.worker.run_suite(suite, shared, out);
        });
    }

    fn apply(&mut self, update: Update, out: &mut Outbox<Message>) {
        match (update, &mut self.live, &mut self.tuning) {
            (Update::Trial(Progress::Started(slot)), Some(live), _) => live.on_started(slot),
            (
                Update::Trial(Progress::Finished {
                    slot,
                    trial,
                    loaded_skill,
                }),
                Some(live),
                _,
            ) => live.on_finished(slot, *trial, loaded_skill),
            (Update::Trial(Progress::NotStored(error)), ..) => self.store_error = Some(error),
            (Update::SuiteEnded(result), ..) => self.report_suite(result, out),
            (Update::Tuning(progress), _, Some(page)) => page.record(progress),
            (Update::TuningEnded(Ok(tuned)), _, Some(page)) => {
                page.finish(*tuned);
                out.show_status("the tuning has ended");
            }
            (Update::TuningEnded(Err(_)), ..) if self.worker.is_cancelled() => {
                out.show_status("the tuning is cancelled");
            }
            (Update::TuningEnded(Err(error)), ..) => out.show_error(&error),
            _ => {}
        }
    }

    fn report_suite(&self, result: Result<()>, out: &mut Outbox<Message>) {
        if let Some(error) = result.as_ref().err().or(self.store_error.as_ref()) {
            out.show_error(error);
        } else if let Some(live) = &self.live {
            out.request(Request::ShowStatus(outcome(live)));
        }
    }
}

/// Sums up a suite that has ended.
fn outcome(live: &LiveResult) -> Span {
    let result = live.result();
    let (ended, planned) = live.counts();
    let trials = pluralize(planned, "trial");
    let errors: usize = result.rows().map(|(_, row)| row.errors()).sum();
    let scored: usize = result.rows().map(|(_, row)| row.tally().total()).sum();
    let model = if result.scripted { ", scripted" } else { "" };
    if ended < planned {
        span(format!("cancelled after {ended} of {trials}"), PLAIN)
    } else if errors > 0 {
        span(format!("! {errors} of {trials} could not be run"), WARNING)
    } else if scored == 0 {
        span("nothing was scored: these need a real model", WARNING)
    } else if result.has_failures() {
        span(format!("✗ {trials} ended, with failures{model}"), ERROR)
    } else {
        span(format!("✓ {trials} ended{model}"), GOOD)
    }
}
