//! Opens conversations, starts their runs, sends them commands and takes in their events.

use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::{Conversation, Link, Role, TalkId};
use crate::catalog::Catalog;
use crate::definition::Kind;
use crate::error::{Error, Result};
use crate::protocol::{Command, Event, ROOT, Record, UserMessage};
use crate::scenario::{Mode, Performance, Scenario};
use crate::session::{OnAsk, Options, Run, Target};
use crate::store::journal::{self, Stored};
use crate::tui::actions::Action;
use crate::tui::app::App;
use crate::tui::dialog::Dialog;
use crate::tui::effect::Effect;
use crate::tui::focus::Focus;
use crate::tui::inspector::Tab;
use crate::tui::library::Subject;
use crate::tui::rich::line;
use crate::tui::rich::paint::{ERROR, MUTED, PLAIN};
use crate::tui::widget::Move;

pub(super) fn with_a_person() -> Options {
    Options {
        on_ask: OnAsk::Prompt,
        offers_trust: true,
        ..Options::default()
    }
}

impl App {
    /// What enter does to the selection.
    pub fn run_subject(&mut self) {
        let subject = self.subject.clone();
        let listing = subject
            .listing(&self.catalog)
            .map(|listing| (listing.kind, listing.ensure_valid()));
        match (&subject, listing) {
            (Subject::Scenario(path), _) => self.play_scenario(path.clone()),
            (_, Some((.., Err(error)))) => self.complain(&error),
            (_, Some((Kind::Instructions, ..))) => {
                self.tell("instructions are not run: they join a session when they apply")
            }
            _ if self.talk_about(&subject).is_some() => {
                (self.inspector.tab, self.focus) = (Tab::Conversation, Focus::Entry)
            }
            (Subject::Run(id), _) => {
                let (id, env) = (id.clone(), self.engine.library.env.clone());
                self.work_in_turn(
                    move || Stored::named(&env, &id),
                    |app, stored| _ = app.unless_failed(stored).map(|stored| app.reopen(stored)),
                );
                self.focus = Focus::Main;
            }
            (_, Some(_)) => self.start_afresh(),
            _ => {}
        }
    }

    pub fn start_afresh(&mut self) {
        let home = self
            .talk_about(&self.subject)
            .and_then(|id| self.talks.get(&id))
            .map(|talk| talk.home.clone());
        let id = self.converse_with(home.unwrap_or_else(|| self.subject.clone()));
        let listing = self
            .subject
            .listing(&self.catalog)
            .filter(|listing| matches!(listing.kind, Kind::Skill | Kind::Prompt));
        if let Some((talk, listing)) = self.talks.get_mut(&id).zip(listing) {
            talk.composer.field.set(&format!("/{} ", listing.name));
        }
        self.focus = Focus::Entry;
    }

    pub fn converse_with(&mut self, home: Subject) -> TalkId {
        self.open_talk(home, with_a_person())
    }

    /// A stored run. A message resumes it.
    pub fn reopen(&mut self, stored: Stored) -> TalkId {
        let id = stored.header.run_id;
        let mut talk = Conversation::new(
            Subject::Run(id.clone()),
            &stored.header.agent,
            Options {
                resume: Some(id.clone()),
                ..with_a_person()
            },
        );
        stored
            .events
            .into_iter()
            .for_each(|event| talk.apply(event));
        talk.panels.values_mut().for_each(super::Panel::interrupt);
        talk.panels
            .keys()
            .copied()
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|session| talk.show_in_parent(session));
        (talk.run_id, talk.folder) = (Some(id), stored.folder);
        self.add_talk(talk)
    }

    /// Plays a scenario in the panels.
    pub fn perform_scenario(&mut self, scenario: Scenario, home: Subject, role: Role, mode: Mode) {
        let earlier = self
            .talks
            .iter()
            .find(|(_, talk)| talk.home == home && talk.role == role)
            .map(|(id, _)| *id);
        if let Some(id) = earlier {
            self.drop_talk(id, |_| {});
        }
        let name = scenario
            .agent
            .as_ref()
            .map_or(self.catalog.profile_name(), |agent| &agent.value);
        let mut talk = Conversation {
            role,
            link: Link::Starting(Vec::new()),
            ..Conversation::new(home, name, Options::default())
        };
        if role == Role::Tour {
            let intro = "The tour. Its model is a script; its tools, panels and approvals are real, in a scratch project.";
            talk.note(intro, MUTED);
        }
        let (id, engine) = (self.add_talk(talk), self.engine.clone());
        self.focus = Focus::Main;
        let (limit, runtime) = (scenario.timeout, tokio::runtime::Handle::current());
        // Setting the stage reads every definition, which must not hold up the runs that stream.
        let start = move || runtime.block_on(Performance::start(&scenario, &engine, &mode));
        self.work(start, move |app, started| {
            if let (Ok(stage), Role::Scenario) = (&started, role) {
                app.set_deadline(id, limit, stage.run.clone());
            }
            app.connect(
                id,
                started.map(|stage| Link::Staged(Arc::new(stage))),
                UserMessage::default(),
            );
        });
    }

    pub fn send(&mut self, id: TalkId, message: UserMessage) {
        let Some(talk) = self.talks.get_mut(&id) else {
            return;
        };
        talk.current = talk.addressee();
        let (session, is_running) = (talk.current, talk.panel().is_running());
        talk.panel_mut().transcript.queue(message.text());
        talk.panel_mut().transcript.pager.scroll(Move::End);
        match &mut talk.link {
            Link::Starting(later) => later.push(message),
            Link::Live(_) | Link::Staged(_) => {
                self.command(id, Command::Send { session, message });
                if is_running {
                    self.tell("it gets this before its next model call");
                }
            }
            Link::Idle => {
                talk.link = Link::Starting(Vec::new());
                let (home, options, engine) =
                    (talk.home.clone(), talk.options.clone(), self.engine.clone());
                let first = message.clone();
                let start = move || {
                    let target = target(&home, &engine.library.current())?;
                    engine
                        .start(Options { target, ..options }, &first)
                        .map(|run| Link::Live(Arc::new(run)))
                };
                self.work(start, move |app, link| app.connect(id, link, message));
            }
        }
    }

    pub fn command(&mut self, id: TalkId, command: Command) {
        let run = self.talks.get(&id).and_then(Conversation::run);
        self.effects
            .extend(run.map(|run| Effect::Command(run.clone(), command)));
    }

    pub fn cancel_panel(&mut self) {
        if let Some((id, session)) = self.shown_talk().zip(self.talk().map(|talk| talk.current)) {
            self.command(id, Command::Cancel { session });
        }
    }

    /// Cancels the selection's conversation if that is busy, or else the latest that is. Says whether there was one.
    pub fn cancel_turn(&mut self) -> bool {
        let selected = self.talk_about(&self.subject);
        let busy = self
            .talks
            .iter()
            .filter(|(_, talk)| talk.is_busy() && talk.run().is_some())
            .max_by_key(|(id, _)| Some(**id) == selected);
        let Some((&id, talk)) = busy else {
            return false;
        };
        let running = talk
            .panels
            .iter()
            .filter(|(_, panel)| panel.is_running())
            .map(|(session, _)| *session);
        running
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|session| self.command(id, Command::Cancel { session }));
        true
    }

    pub fn delete_run(&mut self) {
        let (Subject::Run(run), talk) = (self.subject.clone(), self.talk_about(&self.subject))
        else {
            return;
        };
        let is_stored = talk
            .and_then(|id| self.talks.get(&id))
            .is_none_or(Conversation::takes_messages);
        let remove = move |app: &mut App| {
            let delete = move |catalog: &Catalog| journal::delete(catalog.env(), &run);
            if is_stored {
                app.change_files(delete, |app, ()| app.tell("the run is deleted"));
            }
        };
        let warning = line(
            "Its journal goes, and with it the means to resume it or undo its changes.",
            PLAIN,
        );
        self.dialog = Some(
            Dialog::menu("Delete this run?", vec![warning])
                .choice("Keep it", "", |_| {})
                .choice("Delete it", "", move |app| {
                    app.focus = Focus::Library;
                    match talk {
                        Some(id) => app.drop_talk(id, remove),
                        None => remove(app),
                    }
                }),
        );
    }

    pub(super) fn open_talk(&mut self, home: Subject, options: Options) -> TalkId {
        let listing = home
            .listing(&self.catalog)
            .filter(|listing| !matches!(listing.kind, Kind::Skill | Kind::Prompt));
        let name = listing
            .map_or(self.catalog.profile_name(), |listing| &listing.name)
            .to_owned();
        self.add_talk(Conversation::new(home, &name, options))
    }

    fn add_talk(&mut self, talk: Conversation) -> TalkId {
        self.talks_made += 1;
        let home = talk.home.clone();
        self.talks.insert(self.talks_made, talk);
        (self.inspector.tab, self.panes.are_fresh) = (Tab::Conversation, false);
        self.select(home);
        self.talks_made
    }

    fn set_deadline(&mut self, id: TalkId, limit: Duration, run: Arc<Run>) {
        let Some(talk) = self.talks.get_mut(&id) else {
            return;
        };
        let ended = CancellationToken::new();
        talk.deadline = Some(ended.clone().drop_guard());
        let wait = async move {
            ended
                .run_until_cancelled(crate::timer::sleep(limit))
                .await
                .map(|()| run.time_out())
        };
        self.task(wait, |_, _| {});
    }

    fn drop_talk(&mut self, id: TalkId, then: impl FnOnce(&mut Self) + Send + 'static) {
        self.cards.remove(id, None);
        self.panes.are_fresh = false;
        if let Some(talk) = self.talks.remove(&id) {
            self.task(talk.close(), |app, ()| then(app));
        }
    }

    /// If the run did not start, what was written goes back into the composer.
    fn connect(&mut self, id: TalkId, link: Result<Link>, first: UserMessage) {
        let Some(talk) = self.talks.get_mut(&id) else {
            return;
        };
        let later = if let Link::Starting(later) = &mut talk.link {
            std::mem::take(later)
        } else {
            Vec::new()
        };
        talk.link = link.unwrap_or_else(|error| {
            talk.note(format!("✗ {}", error.in_full()), ERROR);
            talk.panel_or_root(ROOT).transcript.forget_queued();
            let draft = talk.composer.draft();
            let mut texts = Vec::new();
            let mut pastes = Vec::new();
            for unsent in [&first].into_iter().chain(&later).chain([&draft]) {
                if !unsent.text().is_empty() {
                    texts.push(unsent.text());
                    pastes.extend_from_slice(unsent.pastes());
                }
            }
            talk.composer
                .set_draft(&UserMessage::new(texts.join("\n"), pastes));
            Link::Idle
        });
        if let Some(run) = talk.run().cloned() {
            (talk.run_id, talk.folder) = (Some(run.id.clone()), run.folder().to_owned());
            for message in later {
                self.command(
                    id,
                    Command::Send {
                        session: ROOT,
                        message,
                    },
                );
            }
            self.listen(id);
        }
    }

    /// Asks for more only once it has taken all, so that a busy screen makes deltas join instead of piling up.
    fn listen(&mut self, id: TalkId) {
        let Some(run) = self.talks.get(&id).and_then(Conversation::run).cloned() else {
            return;
        };
        run.take_events()
            .into_iter()
            .for_each(|event| self.take_news(id, event));
        self.task(async move { run.arrival().await }, move |app, is_open| {
            if is_open {
                app.listen(id);
            }
        });
    }

    fn take_news(&mut self, id: TalkId, event: Event) {
        let Some(talk) = self.talks.get_mut(&id) else {
            return;
        };
        let has_person = talk.role != Role::Scenario;
        match event.record() {
            Some(Record::ApprovalRequested(request)) if has_person => {
                let mut request = request.clone();
                if let Some((asker, panel)) = request
                    .chain
                    .last_mut()
                    .zip(talk.panels.get(&event.session))
                {
                    *asker = panel.label();
                }
                self.cards.add(id, request);
                self.effects.push(Effect::Bell);
            }
            Some(Record::ApprovalResolved { request, .. }) => self.cards.remove(id, Some(*request)),
            _ => {}
        }
        self.panes.are_fresh &= !matches!(
            event.record(),
            Some(
                Record::User { .. }
                    | Record::ApprovalRequested(_)
                    | Record::ApprovalResolved { .. }
                    | Record::TurnEnded { .. }
            )
        );
        let ends_turn = event.ends_turn();
        talk.apply(event);
        if ends_turn {
            self.end_turn(id);
        }
    }

    fn end_turn(&mut self, id: TalkId) {
        self.version += 1;
        let handoffs: Vec<_> = self
            .handoffs_of(id)
            .into_iter()
            .map(|handoff| {
                let lack = if self.catalog.agents.find(&handoff.agent.value).is_none() {
                    ", which does not exist"
                } else {
                    ""
                };
                format!("→ {} ({}{lack})", handoff.label, handoff.agent.value)
            })
            .collect();
        let (is_watched, key) = (self.shown_talk() == Some(id), |action| {
            self.keys.name(action)
        });
        let Some(talk) = self.talks.get_mut(&id) else {
            return;
        };
        talk.deadline = None;
        if !handoffs.is_empty() {
            talk.note(
                format!(
                    "Press {} to hand off:\n{}",
                    key(Action::Handoff),
                    handoffs.join("\n")
                ),
                MUTED,
            );
        }
        if talk.role == Role::Tour {
            let [next, zoom, undo, tab, agents, model] = [
                Action::Next,
                Action::Zoom,
                Action::UndoTurn,
                Action::NextTab,
                Action::Agents,
                Action::Model,
            ]
            .map(key);
            let rest = format!(
                "That was the tour. {next} visits the panels and {zoom} zooms one; {undo} undoes the edit; {tab} turns to what this \
                 agent really gets. {agents} goes to your own agents, and {model} picks a real model."
            );
            talk.note(rest, MUTED);
        }
        if talk.compare() && is_watched && talk.current == ROOT {
            self.inspector.tab = Tab::Compare;
        }
        if let (Role::Scenario, Some(stage), Subject::Scenario(path)) =
            (talk.role, talk.stage().cloned(), talk.home.clone())
        {
            let (events, digest) = (talk.events.clone(), stage.scenario.digest.clone());
            self.task(
                async move { stage.judge(&events).await },
                move |app, trial| {
                    let (text, paint) = crate::tui::scenarios::verdict(&trial);
                    if let Some(talk) = app.talks.get_mut(&id) {
                        talk.note(text, paint);
                    }
                    app.take_trial(&path, &digest, trial);
                },
            );
        }
    }
}

/// What a row runs as, in the snapshot of the moment.
fn target(home: &Subject, catalog: &Catalog) -> Result<Target> {
    let Subject::Definition { kind, name, .. } = home else {
        return Ok(Target::Default);
    };
    let listing = home
        .listing(catalog)
        .ok_or_else(|| Error::new(format!("the {kind} `{name}` is gone")))?;
    listing.ensure_valid()?;
    match (catalog.agents.same_as(listing), kind) {
        (Some(_), _)
            if catalog
                .agents
                .find(&listing.name)
                .is_some_and(|winner| winner.is(listing)) =>
        {
            Ok(Target::Named(listing.name.clone()))
        }
        (Some(entry), _) => Ok(Target::Given(entry.value()?.clone())),
        (_, Kind::Profile | Kind::Bundle) if listing.name != catalog.profile_name() => Err(
            Error::new(format!("`{name}` is not the active profile")).hint(format!(
                "start with --profile {name}, or run `greenroom profile use {name}`"
            )),
        ),
        _ => Ok(Target::Default),
    }
}
