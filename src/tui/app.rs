//! All of the workbench's state, and the two ways in which it changes: `update` on input, and `settle` before a frame.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossterm::event::Event;
use ratatui::layout::Rect;

use super::Opening;
use super::actions::Action;
use super::cards::Cards;
use super::conversation::{Conversation, TalkId};
use super::dialog::Dialog;
use super::editor::{Editing, Editor};
use super::effect::{Effect, Then};
use super::focus::Focus;
use super::inspector::Inspector;
use super::keymap::Keymap;
use super::layout::Layout;
use super::library::{Panes, Subject};
use super::rich::paint::{ERROR, PLAIN};
use super::rich::{Span, span};
use super::scenarios::Tests;
use super::survey::Survey;
use super::theme::{self, Theme};
use super::widget::Field;
use crate::catalog::{Catalog, Library};
use crate::error::{Error, Result};
use crate::protocol::UserMessage;
use crate::session::Engine;
use crate::store::journal;

/// How often spinners and clocks move, while anything works.
const TICK: Duration = Duration::from_millis(100);

pub struct App {
    pub engine: Arc<Engine>,
    pub catalog: Arc<Catalog>,
    /// Goes up whenever a page or a survey may be out of date.
    pub version: u64,
    pub survey: Survey,
    pub theme: Theme,
    pub keys: Keymap,
    pub panes: Panes,
    /// What the middle shows. It follows the library's cursor only while the focus is there.
    pub subject: Subject,
    pub inspector: Inspector,
    pub talks: BTreeMap<TalkId, Conversation>,
    pub talks_made: TalkId,
    /// Whether an entry of a transcript is being given its colours.
    pub is_colouring: bool,
    /// What was sent from any composer, the oldest first.
    pub sent: Vec<UserMessage>,
    pub cards: Cards,
    pub tests: Tests,
    pub editor: Option<Editor>,
    pub editing: Editing,
    pub dialog: Option<Dialog>,
    pub focus: Focus,
    pub search: Field,
    pub is_zoomed: bool,
    /// It stays until the next key.
    pub status: Option<Span>,
    pub was_interrupted: bool,
    pub screen: Rect,
    pub layout: Layout,
    pub now: Instant,
    /// How many pieces of work the keys wait for, and those keys with their times.
    pub awaited: usize,
    held: VecDeque<(Event, Instant)>,
    pub effects: Vec<Effect>,
    pub has_quit: bool,
}

pub enum Input {
    Terminal(Event),
    Done(Then),
    /// A signal, or the terminal has gone.
    End,
}

impl App {
    /// What the command line names must exist; whatever else is wrong is shown.
    pub fn open(library: Arc<Library>, opening: Opening) -> Result<Self> {
        let (catalog, env, now) = (library.current(), library.env.clone(), Instant::now());
        let theme = match Theme::load(
            catalog.settings.theme.as_deref().unwrap_or(theme::DEFAULT),
            &env,
        ) {
            Err(error) if env.flags.theme.is_some() => return Err(error),
            theme => theme
                .or_else(|_| Theme::load(theme::DEFAULT, &env))
                .unwrap_or_default(),
        };
        let agent = opening
            .agent
            .map(|name| catalog.agents.get(&name).map(|entry| Subject::of(entry)))
            .transpose()?;
        let stored = opening
            .resume
            .map(|id| journal::Stored::named(&env, &id))
            .transpose()?;
        let mut app = Self {
            engine: Engine::new(library),
            keys: Keymap::new(&catalog.settings.keys),
            version: 0,
            survey: Survey::new(now),
            panes: Panes::default(),
            subject: Subject::default(),
            inspector: Inspector::default(),
            talks: BTreeMap::new(),
            talks_made: 0,
            is_colouring: false,
            sent: Vec::new(),
            cards: Cards::default(),
            tests: Tests::default(),
            editor: None,
            editing: Editing::default(),
            dialog: None,
            focus: Focus::Library,
            search: Field::default(),
            is_zoomed: false,
            status: None,
            was_interrupted: false,
            screen: Rect::ZERO,
            layout: Layout::default(),
            awaited: 0,
            held: VecDeque::new(),
            effects: Vec::new(),
            has_quit: false,
            catalog,
            theme,
            now,
        };
        app.refill_panes();
        let talk = match (stored, agent) {
            (Some(stored), _) => Some(app.reopen(stored)),
            (_, Some(agent)) => Some(app.converse_with(agent)),
            _ => opening
                .goal
                .is_some()
                .then(|| app.converse_with(app.profile_subject())),
        };
        match (talk, opening.goal) {
            _ if opening.tour => app.start_tour(),
            (Some(talk), Some(goal)) => {
                let message = UserMessage::typed(goal);
                app.sent.push(message.clone());
                app.send(talk, message);
                app.focus = Focus::Main;
            }
            (Some(_), None) => app.focus = Focus::Entry,
            (None, _) => {}
        }
        Ok(app)
    }

    pub fn update(&mut self, input: Input, now: Instant) {
        self.now = now;
        match input {
            Input::Terminal(Event::Resize(columns, rows)) => {
                self.screen = Rect::new(0, 0, columns, rows)
            }
            Input::Terminal(Event::Key(key))
                if self.awaited > 0
                    && self.keys.action(key, self.context()) == Some(Action::Interrupt) =>
            {
                self.held.clear();
                self.interrupt();
            }
            Input::Terminal(event) => self.held.push_back((event, now)),
            Input::Done(then) => then(self),
            Input::End => self.has_quit = true,
        }
        self.mend_focus();
        while let Some((event, at)) = self
            .held
            .pop_front_if(|_| self.awaited == 0 && !self.has_quit)
        {
            self.now = at;
            self.take_event(event);
            self.mend_focus();
        }
        self.now = now;
    }

    /// Brings what is derived up to date, and asks for the work that is missing.
    pub fn settle(&mut self, now: Instant) {
        self.now = now;
        self.layout = self.lay_out();
        self.settle_inspector();
        self.settle_panels();
        self.settle_cards();
        self.settle_editor();
        self.settle_survey();
        self.settle_tests();
    }

    /// When the screen will change without any input. `None` while idle.
    pub fn next_wake(&self) -> Option<Instant> {
        let tick = self.is_streaming().then(|| self.now + TICK);
        [tick, self.panes.flash_ends, self.survey.starts]
            .into_iter()
            .flatten()
            .filter(|at| *at > self.now)
            .min()
    }

    pub fn is_streaming(&self) -> bool {
        self.talks.values().any(Conversation::is_working)
    }

    pub fn tell(&mut self, news: impl AsRef<str>) {
        self.status = Some(span(news, PLAIN));
    }

    pub fn complain(&mut self, error: &Error) {
        self.status = Some(span(format!("✗ {}", error.in_full()), ERROR));
    }

    /// The value, or else `None` and the error on the status line.
    pub fn unless_failed<T>(&mut self, result: Result<T>) -> Option<T> {
        result.inspect_err(|error| self.complain(error)).ok()
    }

    /// Its result will never come.
    pub fn survive_panic(&mut self) {
        self.awaited = 0;
        self.complain(
            &Error::new("work in the background failed, which is a bug")
                .hint("quit to see the cause"),
        );
    }

    /// After the terminal was another program's.
    pub fn come_back(&mut self) {
        self.cards.announced = None;
        self.cards.guard_anew();
    }

    /// Keeps unsaved text, and gives the work that ends all runs and servers.
    pub fn close(&mut self) -> impl Future<Output = ()> + use<> {
        self.keep_draft();
        let tests = self.tests.stop();
        let (talks, engine) = (
            self.talks
                .values()
                .map(Conversation::close)
                .collect::<Vec<_>>(),
            self.engine.clone(),
        );
        async move {
            futures_util::future::join(futures_util::future::join_all(talks), tests).await;
            engine.hub.close().await;
        }
    }
}
