//! [`App`] owns the parts of the workbench, and routes between them.
//!
//! Four things are routed, each by one `match`:
//!
//! - An **action** goes to the top layer. If that ignores it, [`App::perform_global`] passes it to
//!   the part that it is for.
//! - A **message** goes back to the part whose job or dialog made it: [`App::deliver`].
//! - A **request** goes from one part to another: [`App::route_request`].
//! - A **job** or an I/O effect becomes a [`Task`] for the driver: [`App::route_effects`].
//!
//! `App` does no I/O itself, and gets the time from its caller, so tests can drive it directly.

mod availability;
mod event_queue;
mod layers;
mod layout;
mod message;
mod quitting;
mod screen;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossterm::event::{Event, KeyEvent, KeyEventKind};
use ratatui::Frame;
use ratatui::layout::Rect;

use self::availability::Availability;
use self::event_queue::EventQueue;
use self::layers::Layers;
pub use self::message::{Input, Message, Task};
use self::quitting::Quitting;
use self::screen::{Parts, Screen};
use super::actions::Action;
use super::authoring::{self, EditorKind};
use super::cards::Cards;
use super::conversations::Conversation;
use super::editor::{Editor, LoadedFile};
use super::input::{Handled, Mouse, TextInput};
use super::keymap::Keymap;
use super::opening::Opening;
use super::outbox::{Effect, Outbox};
use super::project::ProjectStatus;
use super::request::{Io, Request};
use super::scenarios::Scenarios;
use super::shared::Shared;
use super::shipping;
use super::subject::Pane;
use super::theme_picker::ThemePicker;
use super::widget::Move;
use super::{help, menus, model_picker, view_picker};
use crate::catalog::{Library, WatchEvent};
use crate::error::{Error, Result};
use crate::protocol::Command;
use crate::text::pluralize;

/// How often spinners and clocks move while a run is active.
const TICK: Duration = Duration::from_millis(100);

pub struct App {
    shared: Shared,

    // The parts.
    layers: Layers,
    cards: Cards,
    project: ProjectStatus,
    scenarios: Scenarios,
    themes: ThemePicker,
    screen: Screen,

    events: EventQueue,
    /// The parts' effects that are not routed yet. It is empty between inputs.
    outbox: Outbox<Message>,
    /// What the driver has yet to do.
    tasks: Vec<Task>,
    quitting: Quitting,
}

/// What the driver calls.
impl App {
    /// Opens the workbench. What the command line names must exist. Any other problem is shown.
    pub fn open(library: Arc<Library>, opening: Opening, now: Instant) -> Result<Self> {
        let mut shared = Shared::new(library, now);
        shared.place = opening.place;
        let mut app = Self {
            layers: Layers::default(),
            cards: Cards::default(),
            project: ProjectStatus::new(now),
            scenarios: Scenarios::default(),
            themes: ThemePicker::new(&shared.catalog)?,
            screen: Screen::default(),
            events: EventQueue::default(),
            outbox: Outbox::default(),
            tasks: Vec::new(),
            quitting: Quitting::default(),
            shared,
        };
        app.outbox.forward(Message::Panes, |out| {
            app.layers
                .panes_mut()
                .main_area_mut()
                .open(opening, &app.shared, out)
        })?;
        app.synchronize();
        Ok(app)
    }

    pub fn library(&self) -> Arc<Library> {
        self.shared.library()
    }

    pub fn has_quit(&self) -> bool {
        self.quitting.has_quit()
    }

    /// Returns whether any run is doing more than waiting for the user, or any trial is running.
    pub fn is_streaming(&self) -> bool {
        let panes = self.layers.panes();
        panes.conversations().is_active() || panes.evals().is_running()
    }

    /// Returns when the screen will next change without any input, or `None` while idle.
    pub fn next_wake(&self) -> Option<Instant> {
        let now = self.shared.now;
        let times = [
            self.is_streaming().then_some(now + TICK),
            self.layers.panes().flash_ends_at(),
            self.project.starts_at(),
        ];
        times.into_iter().flatten().filter(|time| *time > now).min()
    }

    pub fn take_tasks(&mut self) -> Vec<Task> {
        std::mem::take(&mut self.tasks)
    }

    /// Handles one input, and then any of the user's input that was held for it.
    pub fn update(&mut self, input: Input, now: Instant) {
        self.shared.now = now;
        match input {
            Input::Terminal(Event::Resize(columns, rows)) => {
                self.shared.screen = Rect::new(0, 0, columns, rows);
            }
            // Ctrl+c must work even if an awaited job hangs.
            Input::Terminal(Event::Key(key))
                if self.events.is_waiting() && self.action_of(key) == Some(Action::Interrupt) =>
            {
                self.events.discard_events();
                self.quitting
                    .interrupt(self.layers.panes(), &self.shared.keys, &mut self.outbox);
            }
            Input::Terminal(event) => self.events.push(event, now),
            Input::Message(message) => self.deliver(message),
            Input::Quit => self.quitting.quit(),
        }
        self.synchronize();

        while !self.quitting.has_quit()
            && let Some((event, arrived_at)) = self.events.pop()
        {
            // The cards' guard must judge a key by when it was pressed.
            self.shared.now = arrived_at;
            self.on_event(event);
            self.synchronize();
        }
        self.shared.now = now;
    }

    /// Lays out the screen, and lets each part start the jobs that the next frame needs.
    pub fn prepare_frame(&mut self, now: Instant) {
        self.shared.now = now;
        self.screen
            .lay_out(&mut self.layers, &self.cards, &self.project, &self.shared);
        let layout = self.screen.layout();

        let Self {
            shared,
            layers,
            outbox,
            ..
        } = self;
        outbox.forward(Message::Panes, |out| {
            let panes = layers.panes_mut();
            panes.prepare_frame(&self.scenarios, shared, out);
        });
        let uncovered_card = (!layers.top().is_modal()).then_some(layout.card);
        self.cards.track_visibility(uncovered_card, now);
        outbox.forward(Message::Cards, |out| {
            self.cards.prepare_frame(layout.card, &shared.keys, out);
        });
        layers.with_editor(outbox, |editor, out| {
            editor.prepare_frame(layout.main, shared, out);
        });
        outbox.forward(Message::Project, |out| self.project.start_jobs(shared, out));
        if self.project.starts_at().is_none() {
            outbox.forward(Message::ThemePicker, |out| {
                self.themes.start_jobs(shared, out);
            });
            outbox.forward(Message::Scenarios, |out| {
                self.scenarios.start_jobs(shared, out);
            });
            outbox.forward(Message::Panes, |out| {
                layers.panes_mut().main_area_mut().start_jobs(shared, out);
            });
        }
        self.route_effects();
    }

    pub fn draw(&self, frame: &mut Frame) {
        let parts = Parts {
            layers: &self.layers,
            cards: &self.cards,
            project: &self.project,
            scenarios: &self.scenarios,
            theme: self.themes.theme(),
            hints: self.availability().hints(),
        };
        self.screen.draw(&parts, &self.shared, frame);
    }

    /// Queues a draft of any unsaved text, and returns a future that ends all runs and servers.
    pub fn shut_down(&mut self) -> impl Future<Output = ()> + use<> {
        self.layers.with_editor(&mut self.outbox, |editor, out| {
            editor.store_draft(&self.shared, out);
        });
        self.route_effects();

        let scenarios = self.scenarios.shut_down();
        let conversations = self.layers.panes().conversations().shut_down();
        let evals = self.layers.panes().evals().shut_down();
        let engine = self.shared.engine.clone();
        async move {
            futures_util::future::join3(conversations, scenarios, evals).await;
            engine.mcp.close().await;
        }
    }

    fn availability(&self) -> Availability<'_> {
        Availability {
            layers: &self.layers,
            cards: &self.cards,
            project: &self.project,
            shared: &self.shared,
        }
    }
}

/// Routing the user's input.
impl App {
    fn action_of(&self, key: KeyEvent) -> Option<Action> {
        self.shared.keys.action(key, self.layers.top().context())
    }

    fn on_event(&mut self, event: Event) {
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => self.on_key(key),
            Event::Paste(text) => self.on_text(&TextInput::Paste(text)),
            Event::Mouse(event) => {
                if let Some(mouse) = Mouse::from_event(event) {
                    self.on_mouse(mouse);
                }
            }
            _ => {}
        }
    }

    fn on_key(&mut self, key: KeyEvent) {
        let context_before = self.layers.top().context();
        let action = self.action_of(key);
        self.screen.footer_mut().clear_status();
        if action != Some(Action::Interrupt) {
            self.quitting.forget_interrupt();
        }
        match action {
            Some(action) => self.perform(action),
            None => match Keymap::layout_hint(key, context_before) {
                Some(hint) => self.outbox.show_status(hint),
                None => self.on_text(&TextInput::Key(key)),
            },
        }
        self.route_effects();
        let context_after = self.layers.top().context();
        self.cards
            .guard_against_typing(key, action, context_before, context_after);
    }

    fn on_text(&mut self, input: &TextInput) {
        let top = self.layers.top_mut();
        top.on_text(input, &self.shared, &mut self.outbox);
    }

    fn on_mouse(&mut self, mouse: Mouse) {
        if let Mouse::Click(position) = mouse
            && let Some(action) = self.screen.click(position)
        {
            self.screen.footer_mut().clear_status();
            self.quitting.forget_interrupt();
            return self.perform(action);
        }
        let top = self.layers.top_mut();
        match mouse {
            Mouse::Wheel(position, by)
                if !top.is_modal() && self.screen.layout().card.contains(position) =>
            {
                self.cards.scroll(by);
            }
            _ => top.on_mouse(mouse, &self.shared, &mut self.outbox),
        }
    }

    fn perform(&mut self, action: Action) {
        if action == Action::Suspend {
            self.outbox.io(Io::Suspend);
        } else if self.availability().can(action) {
            let top = self.layers.top_mut();
            if top.on_action(action, &self.shared, &mut self.outbox) == Handled::No {
                self.perform_global(action);
            }
        }
    }

    /// Passes an action that no layer took to the part that it is for.
    fn perform_global(&mut self, action: Action) {
        let Self { shared, outbox, .. } = self;
        if action.answers_request() {
            outbox.forward(Message::Cards, |out| {
                self.cards.answer(action, shared.now, out);
            });
            return;
        }
        match action {
            Action::CardDown => self.cards.scroll(Move::Pages(1)),
            Action::CardUp => self.cards.scroll(Move::Pages(-1)),
            Action::ViewCard => outbox.forward(Message::Cards, |out| {
                self.cards.open_full_view(&shared.keys, out);
            }),
            Action::Trust => outbox.forward(Message::Project, |out| {
                let for_xray = self.layers.panes().main_area().untrusted();
                self.project.open_trust_dialog(for_xray, shared, out);
            }),
            Action::Model => outbox.forward(Message::ModelPicker, |out| {
                model_picker::open(shared, out);
            }),
            Action::View => outbox.forward(Message::ViewPicker, |out| {
                view_picker::open(shared, out);
            }),
            Action::Theme => outbox.forward(Message::ThemePicker, |out| {
                self.themes.open(shared, out);
            }),
            Action::Servers => match menus::mcp_servers(shared) {
                Some(dialog) => outbox.open_dialog(dialog),
                None => outbox.show_status("no MCP server is defined, in settings or in an agent"),
            },
            Action::Help => outbox.open_dialog(help::dialog(&shared.keys)),
            Action::Palette => self.open_palette(),
            Action::Export => self.start_export(),
            Action::Test => self.run_tests(),
            Action::SaveScenario => self.save_as_scenario(),
            Action::Interrupt => self
                .quitting
                .interrupt(self.layers.panes(), &shared.keys, outbox),
            Action::Quit => self.quitting.ask(&self.layers, outbox),
            _ => self.perform_authoring(action),
        }
    }

    /// Passes an authoring action on, with the selected definition or file.
    fn perform_authoring(&mut self, action: Action) {
        let shared = &self.shared;
        let panes = self.layers.panes();
        let selection = panes.selection();
        let definition = selection.definition(&shared.catalog);
        let file = selection.file(&shared.catalog).map(PathBuf::from);
        self.outbox
            .forward(Message::Authoring, |out| match (action, definition, file) {
                (Action::Edit, _, Some(file)) => {
                    authoring::edit(file, definition, EditorKind::BuiltIn, shared, out);
                }
                (Action::EditOutside, _, Some(file)) => {
                    authoring::edit(file, definition, EditorKind::External, shared, out);
                }
                (Action::Override, Some(listing), _) => authoring::offer_override(listing, out),
                (Action::SkillFiles, Some(skill), Some(file)) => {
                    authoring::manage_skill_files(skill, file, shared, out);
                }
                (Action::Fix, Some(listing), _) => authoring::fix(listing, shared, out),
                (Action::New, ..) => authoring::create(panes.current_pane(), out),
                (Action::Problems, ..) => authoring::list_problems(&self.project, shared, out),
                (Action::Scan, ..) => authoring::scan(shared, out),
                _ => {}
            });
    }

    fn start_export(&mut self) {
        let selection = self.layers.panes().selection();
        if let Some(listing) = selection.definition(&self.shared.catalog) {
            self.outbox.forward(Message::Shipping, |out| {
                shipping::start(listing, &self.shared, out);
            });
        }
    }

    fn open_palette(&mut self) {
        let palette = self.availability().palette();
        self.outbox.open_dialog(palette.map(Message::Perform));
    }

    /// Runs the scenarios of the selected definition or, in the Tests pane, all of them. Of an eval
    /// file, or of a skill that has no scenario, it runs the evals.
    fn run_tests(&mut self) {
        let panes = self.layers.panes_mut();
        let definition = match panes.current_pane() {
            Pane::Tests => None,
            _ => panes.selection().definition(&self.shared.catalog),
        };
        let name = definition.map(|listing| listing.name.as_str());
        if !name.is_some_and(|name| self.scenarios.covers(name))
            && self
                .outbox
                .forward(Message::Panes, |out| panes.run_evals(&self.shared, out))
        {
            return;
        }
        self.outbox.forward(Message::Scenarios, |out| {
            let untrusted = self.project.untrusted();
            self.scenarios.run(name, untrusted, &self.shared, out);
        });
    }

    fn save_as_scenario(&mut self) {
        let Some(conversation) = self.layers.panes().selection().conversation() else {
            return;
        };
        self.outbox
            .forward(Message::Scenarios, |out| match conversation.recording() {
                Some(recording) => self.scenarios.offer_to_save(recording, out),
                None => out.show_status("the run is still going; wait for it to end"),
            });
    }
}

/// Routing between the parts.
impl App {
    /// Routes all effects, and then brings up to date what one part shows of another.
    fn synchronize(&mut self) {
        self.route_effects();
        let panes = self.layers.panes_mut();
        self.outbox.forward(Message::Panes, |out| {
            panes.refresh(&self.project, &self.scenarios, &self.shared, out);
        });
        self.route_effects();

        let conversations = self.layers.panes().conversations().iter();
        let snapshots = conversations.filter_map(Conversation::first_snapshot);
        self.shared.run_catalogs = snapshots.collect();
        self.shared.question_from = self.cards.question_from();
    }

    /// Empties the outbox, in order. The effects that one causes are routed before the next.
    fn route_effects(&mut self) {
        for effect in self.outbox.take() {
            match effect {
                Effect::Request(request) => self.route_request(request),
                Effect::Message(message) => self.deliver(message),
                Effect::OpenDialog(dialog) => self.layers.open_dialog(*dialog),
                Effect::FinishLoading(dialog) => self.layers.finish_loading(*dialog),
                Effect::Io(io) => self.tasks.push(Task::Io(io)),
                Effect::Job(job) => {
                    if job.holds_keys() {
                        self.events.on_job_started();
                    }
                    self.tasks.push(Task::from_job(job, self.shared.library()));
                }
            }
            self.route_effects();
        }
    }

    fn route_request(&mut self, request: Request) {
        let Self { shared, outbox, .. } = self;
        let panes = self.layers.panes_mut();
        match request {
            Request::ShowStatus(status) => self.screen.footer_mut().set_status(status),
            Request::DismissWelcome => self.screen.dismiss_welcome(),

            Request::Focus(focus) => panes.set_focus(focus),
            Request::Select(subject) => panes.select(subject),
            Request::SelectTab(tab) => panes.main_area_mut().select_tab(tab),
            Request::ShowComparison(id) => panes.main_area_mut().show_comparison(id),
            Request::RefreshLibrary => panes.invalidate_library(),
            Request::CloseLinkedFiles => panes.main_area_mut().close_linked_files(),
            Request::ClearTriggersField => panes.main_area_mut().clear_ranking_request(),

            Request::OpenEditor { path, line } => {
                let env = shared.env();
                outbox.wait_for(move || {
                    let file = LoadedFile::read(path, line, &env)?;
                    Ok(Message::FileLoaded(Box::new(file)))
                });
            }
            Request::CloseEditor => {
                self.layers.close_editor();
                self.cards.restart_guard();
                // The editor's last write changes the list of drafts.
                outbox.after_writes(|| Message::Invalidate);
            }
            Request::CloseDialog => self.layers.close_dialog(),

            Request::AddCard(id, request) => self.cards.add(id, *request),
            Request::RemoveCard(id, request) => self.cards.remove(id, request),
            Request::RemoveAllCards(id) => self.cards.remove_all(id),
            Request::RestartCardGuard => self.cards.restart_guard(),
            Request::AnswerQuestion(id) => outbox.forward(Message::Cards, |out| {
                self.cards
                    .open_question(panes.main_area_mut().take_held_back(id), out);
            }),

            Request::Answer(id, request, answer) => {
                if let Some(conversation) = panes.conversations().get(id) {
                    conversation.command(Command::Answer { request, answer }, outbox);
                }
            }
            Request::WatchScenario(path, scenario) => outbox.forward(Message::Panes, |out| {
                panes
                    .main_area_mut()
                    .watch_scenario(path, *scenario, shared, out);
            }),
            Request::OpenTrial(trial) => panes.main_area_mut().open_trial(*trial),

            Request::PlayScenario(path) => outbox.forward(Message::Scenarios, |out| {
                let untrusted = self.project.untrusted();
                self.scenarios.watch(path, untrusted, shared, out);
            }),
            Request::RecordTrial(played) => outbox.forward(Message::Scenarios, |out| {
                self.scenarios.record(*played, shared, out);
            }),
            Request::SetStoredTrials(stored) => self.scenarios.set_stored(stored),

            Request::FileSaved { path, contents } => {
                self.scenarios.on_file_saved(&path, &contents);
                self.refresh_catalog();
            }
            Request::RefreshCatalog => self.refresh_catalog(),
            Request::Invalidate => shared.version += 1,
            Request::SearchProjectFiles(query) => outbox.forward(Message::Project, |out| {
                self.project.search_files(query, shared, out);
            }),
            Request::SetProjectFiles(files) => {
                shared.project_files = files;
                outbox.forward(Message::Panes, |out| {
                    panes.main_area_mut().on_project_files(shared, out)
                });
                self.layers.with_editor(outbox, |editor, out| {
                    editor.suggest_while_typing(shared, out);
                });
            }

            Request::SetPlace(place) => shared.place = Some(place),
            Request::SetInstalledHosts(hosts) => shared.installed_hosts = hosts,
        }
    }

    fn deliver(&mut self, message: Message) {
        let Self {
            shared,
            layers,
            outbox,
            ..
        } = self;
        match message {
            Message::Authoring(message) => outbox.forward(Message::Authoring, |out| {
                authoring::update(message, shared, out);
            }),
            Message::Shipping(message) => outbox.forward(Message::Shipping, |out| {
                shipping::update(message, shared, out);
            }),
            Message::Cards(message) => outbox.forward(Message::Cards, |out| {
                self.cards.update(message, out);
            }),
            Message::Editor(id, message) => {
                if layers.is_editor_open(id) {
                    layers.with_editor(outbox, |editor, out| editor.update(message, shared, out));
                }
            }
            Message::ModelPicker(message) => outbox.forward(Message::ModelPicker, |out| {
                model_picker::update(message, shared, out);
            }),
            Message::ViewPicker(message) => outbox.forward(Message::ViewPicker, |out| {
                view_picker::update(message, shared, out);
            }),
            Message::Panes(message) => outbox.forward(Message::Panes, |out| {
                layers
                    .panes_mut()
                    .main_area_mut()
                    .update(message, shared, out);
            }),
            Message::Project(message) => outbox.forward(Message::Project, |out| {
                let open_file = layers.editor().map(Editor::path);
                self.project.update(message, open_file, shared, out);
            }),
            Message::Scenarios(message) => outbox.forward(Message::Scenarios, |out| {
                self.scenarios.update(message, shared, out);
            }),
            Message::ThemePicker(message) => outbox.forward(Message::ThemePicker, |out| {
                self.themes.update(message, out);
            }),

            Message::Perform(action) => match self.availability().obstacle(action) {
                Some(reason) => self.outbox.show_status(format!("not now: {reason}")),
                None => self.perform(action),
            },
            Message::Quit => self.quitting.quit(),
            Message::FileLoaded(file) => layers.open_editor(*file, shared, outbox),
            Message::Invalidate => shared.version += 1,

            Message::WriteFinished(Ok(())) => {}
            Message::WriteFinished(Err(error)) => outbox.show_error(&error),
            Message::AwaitedFinished(result) => self.finish_awaited(result),
            Message::FilesChanged(result) => {
                self.refresh_catalog();
                self.finish_awaited(result);
            }

            Message::Watcher(WatchEvent::Reloaded(touched)) => self.on_reloaded(&touched),
            Message::Watcher(WatchEvent::Polling(cause)) => {
                outbox.forward(Message::Project, |out| {
                    self.project.on_polling(&cause, out);
                })
            }
            Message::JobPanicked => {
                self.events.stop_waiting();
                let error = Error::new("a background job failed, which is a bug");
                outbox.show_error(&error.hint("quit to see the cause"));
            }
            Message::Resumed => self.cards.on_terminal_restored(),
            Message::ExternalEditorExited { command, status } => {
                self.cards.on_terminal_restored();
                if let Err(error) = authoring::check_editor_exit(&command, status) {
                    outbox.show_error(&error);
                }
            }
        }
    }

    fn finish_awaited(&mut self, result: Result<Box<Message>>) {
        self.events.on_job_finished();
        match result {
            Ok(message) => self.deliver(*message),
            Err(error) => self.outbox.show_error(&error),
        }
    }

    /// Handles a reload by the file watcher. A touched file is named in the footer unless that has
    /// something better to say, such as which definition changed.
    fn on_reloaded(&mut self, touched: &[PathBuf]) {
        let env = self.shared.catalog.env();
        let is_user_file =
            |path: &&PathBuf| !path.starts_with(&env.data_dir) && path.extension().is_some();
        if let Some(file) = touched.iter().find(is_user_file) {
            self.scenarios.on_file_changed();
            if !self.screen.footer().has_status() {
                let file = env.display_path(file);
                self.outbox.show_status(format!("{file} changed"));
            }
        }
        self.refresh_catalog();
    }

    /// Switches to the library's latest snapshot, and tells each part that depends on it.
    fn refresh_catalog(&mut self) {
        let changes = self.shared.refresh_catalog();
        self.project.on_snapshot();
        self.layers.panes_mut().invalidate_library();
        self.layers
            .with_editor(&mut self.outbox, |editor, out| editor.check_disk(out));

        let [first, others @ ..] = &changes[..] else {
            return;
        };
        let mut status = format!("{} {}", first.name, first.kind);
        if !others.is_empty() {
            status += &format!(", and {}", pluralize(others.len(), "other"));
        }
        self.outbox.show_status(status);
        let files = changes.iter().map(|change| change.path.clone()).collect();
        let panes = self.layers.panes_mut();
        panes.on_definitions_changed(files, self.shared.now);
        self.scenarios.on_file_changed();
    }
}

#[cfg(test)]
mod tests;
