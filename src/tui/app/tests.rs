//! Tests that span the parts of the workbench.

use std::time::{Duration, Instant};

use crossterm::event::{
    Event, KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind,
};
use proptest::prelude::*;
use proptest::test_runner::Config;
use ratatui::Terminal;
use ratatui::backend::TestBackend;

use super::{App, Input, Task};
use crate::protocol::RequestId;
use crate::tui::opening::Opening;
use crate::tui::subject::ConversationId;
use crate::tui::testing::{TestProject, command_request, seeded};

/// The workbench with a fake clock. Blocking jobs run at once, and async ones never do.
struct Workbench {
    app: App,
    now: Instant,
    _project: TestProject,
}

impl Workbench {
    fn new() -> Self {
        let project = TestProject::new();
        let now = Instant::now();
        let mut workbench = Self {
            app: App::open(project.library(), Opening::default(), now).unwrap(),
            now,
            _project: project,
        };
        workbench.send(Event::Resize(120, 40));
        workbench
    }

    fn wait(&mut self, milliseconds: u64) {
        self.now += Duration::from_millis(milliseconds);
    }

    fn send(&mut self, event: Event) {
        self.app.update(Input::Terminal(event), self.now);
        self.frame();
    }

    fn press(&mut self, key: KeyCode) {
        self.send(Event::Key(key.into()));
    }

    /// Draws a frame, runs the jobs that are due, and returns the text that was drawn.
    fn frame(&mut self) -> String {
        self.app.prepare_frame(self.now);
        let screen = self.app.shared.screen;
        let mut terminal = Terminal::new(TestBackend::new(screen.width, screen.height)).unwrap();
        terminal.draw(|frame| self.app.draw(frame)).unwrap();
        for task in self.app.take_tasks() {
            if let Task::Blocking(work) | Task::Queued(work) = task {
                self.app.update(Input::Message(work()), self.now);
            }
        }
        let cells = terminal.backend().buffer().content();
        cells.iter().map(|cell| cell.symbol()).collect()
    }

    fn add_card(&mut self, id: RequestId) {
        let conversation = ConversationId::default();
        self.app.cards.add(conversation, command_request(id));
        self.frame();
    }

    /// Waits, presses `y`, and returns how many cards are left.
    fn allow_after(&mut self, milliseconds: u64) -> usize {
        self.wait(milliseconds);
        self.press(KeyCode::Char('y'));
        self.app.cards.count()
    }
}

#[test]
fn an_answer_counts_only_for_a_card_that_has_been_in_view_for_a_moment() {
    let mut workbench = Workbench::new();
    workbench.add_card(1);
    workbench.add_card(2);
    assert_eq!(workbench.allow_after(399), 2);
    assert_eq!(workbench.allow_after(1), 1);
    assert_eq!(workbench.allow_after(10), 1);

    workbench.send(Event::Resize(10, 4));
    assert_eq!(workbench.allow_after(1_000), 1, "it is too small to read");

    workbench.send(Event::Resize(80, 24));
    workbench.press(KeyCode::Char('?'));
    assert_eq!(workbench.allow_after(1_000), 1, "help covers it");

    workbench.press(KeyCode::Esc);
    assert_eq!(workbench.allow_after(100), 1);
    assert_eq!(workbench.allow_after(300), 0);
}

#[test]
fn words_typed_outside_a_field_never_answer() {
    let mut workbench = Workbench::new();
    workbench.add_card(1);

    for character in "/x\rjwany ways".chars() {
        workbench.wait(90);
        workbench.press(match character {
            '\r' => KeyCode::Enter,
            _ => KeyCode::Char(character),
        });
    }

    assert_eq!(workbench.allow_after(90), 1);
    assert_eq!(workbench.allow_after(400), 0);
}

#[test]
fn keys_that_follow_one_that_opens_something_go_to_what_it_opens() {
    let mut workbench = Workbench::new();
    workbench.add_card(1);
    workbench.wait(1_000);

    // `T` opens the list of themes, once a job has read it. Outside it, `a` would answer the card.
    for letter in "Tdark".chars() {
        let key = Event::Key(KeyCode::Char(letter).into());
        workbench.app.update(Input::Terminal(key), workbench.now);
    }
    workbench.frame();

    assert!(workbench.frame().contains("› dark "));
    assert_eq!(workbench.app.cards.count(), 1);
}

#[test]
fn once_idle_no_timer_is_set_with_or_without_a_card() {
    let mut workbench = Workbench::new();
    workbench.wait(1_000);
    workbench.frame();
    assert_eq!(workbench.app.next_wake(), None);

    workbench.add_card(1);
    assert_eq!(workbench.app.next_wake(), None);
}

fn any_key() -> impl Strategy<Value = Event> {
    let special = [
        KeyCode::Enter,
        KeyCode::Esc,
        KeyCode::Tab,
        KeyCode::BackTab,
        KeyCode::Down,
        KeyCode::Up,
        KeyCode::PageDown,
        KeyCode::Backspace,
    ];
    let mut keys = special.repeat(2);
    let letters = "12345[]]]/ilz.bjkGeeNoTpfCvJ?@y日";
    keys.extend(letters.chars().map(KeyCode::Char));
    prop::sample::select(keys).prop_map(|key| Event::Key(key.into()))
}

fn any_control_key() -> impl Strategy<Value = Event> {
    let letters: Vec<_> = "pfszrg ".chars().collect();
    prop::sample::select(letters)
        .prop_map(|letter| Event::Key(KeyEvent::new(KeyCode::Char(letter), KeyModifiers::CONTROL)))
}

fn any_resize(max_columns: u16, max_rows: u16) -> impl Strategy<Value = Event> {
    (0..max_columns, 0..max_rows).prop_map(|(columns, rows)| Event::Resize(columns, rows))
}

fn any_mouse_event() -> impl Strategy<Value = Event> {
    let kinds = vec![
        MouseEventKind::ScrollDown,
        MouseEventKind::ScrollUp,
        MouseEventKind::Down(MouseButton::Left),
    ];
    (prop::sample::select(kinds), 0..130_u16, 0..40_u16).prop_map(|(kind, column, row)| {
        Event::Mouse(MouseEvent {
            kind,
            column,
            row,
            modifiers: KeyModifiers::NONE,
        })
    })
}

fn any_event() -> impl Strategy<Value = Event> {
    prop_oneof![
        10 => any_key(),
        2 => any_control_key(),
        2 => any_resize(14, 12),
        2 => any_resize(170, 50),
        2 => any_mouse_event(),
        1 => "[a\r\n\t\x1b🦀]{0,6}".prop_map(Event::Paste),
    ]
}

proptest! {
    #![proptest_config(Config { cases: Config::default().cases / 16, ..seeded() })]

    #[test]
    fn no_input_at_any_size_panics_or_answers_at_once(
        events in prop::collection::vec(any_event(), 60),
    ) {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let _guard = runtime.enter();
        let mut workbench = Workbench::new();
        workbench.add_card(30);

        for event in events {
            workbench.send(event);
        }

        prop_assert_eq!(workbench.app.cards.count(), 1);
    }
}
