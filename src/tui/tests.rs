//! What the workbench's unit tests share, and those that span its parts.

use std::time::{Duration, Instant};

use crossterm::event::{
    Event, KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind,
};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use ratatui::backend::TestBackend;
use ratatui::style::Color;

use super::Opening;
use super::actions::{Spec, TABLE};
use super::app::{App, Input};
use super::effect::Effect;
use super::rich::paint::{NAMES, PLAIN, Paint, SELECTED, TEXT};
use super::scenarios::Test;
use super::theme::{self, Theme};
use crate::catalog::Library;
use crate::protocol::{Detail, Request, RequestKind};
use crate::scenario::{Scenario, Trial};
use crate::settings::{Environment, Flags};

pub fn seeded() -> Config {
    Config {
        rng_seed: RngSeed::Fixed(9),
        failure_persistence: None,
        ..Config::default()
    }
}

fn environment(root: &std::path::Path, variables: &[(&str, &str)]) -> Environment {
    let folder = |name: &str| {
        std::fs::create_dir_all(root.join(name)).unwrap();
        root.join(name)
    };
    Environment {
        variables: variables
            .iter()
            .map(|(name, value)| (name.to_string(), value.to_string()))
            .collect(),
        home: folder("home"),
        project: folder("shop"),
        cwd: folder("shop"),
        config_home: folder("config"),
        data: folder("data"),
        cache: folder("cache"),
        temp: folder("tmp"),
        flags: Flags::default(),
        stage: None,
    }
}

/// The workbench with a clock of the test's own. Blocking work is done at once, and nothing asynchronous ever is.
struct Bench {
    app: App,
    now: Instant,
    _root: tempfile::TempDir,
}

impl Bench {
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        let app = App::open(
            Library::open(environment(root.path(), &[])),
            Opening::default(),
        )
        .unwrap();
        let mut bench = Self {
            app,
            now: Instant::now(),
            _root: root,
        };
        bench.take(Event::Resize(120, 40));
        bench
    }

    fn take(&mut self, event: Event) {
        self.app.update(Input::Terminal(event), self.now);
        self.frame();
    }

    fn frame(&mut self) {
        self.app.settle(self.now);
        let mut terminal = ratatui::Terminal::new(TestBackend::new(
            self.app.screen.width,
            self.app.screen.height,
        ))
        .unwrap();
        terminal.draw(|frame| self.app.draw(frame)).unwrap();
        for effect in std::mem::take(&mut self.app.effects) {
            if let Effect::Work(work) | Effect::Store(work) = effect {
                self.app.update(Input::Done(work()), self.now);
            }
        }
    }

    fn ask(&mut self, id: u32) {
        let request = Request {
            id,
            kind: RequestKind::Call,
            chain: vec!["solo".to_owned()],
            title: "wants to run a command".to_owned(),
            detail: Detail::Command("touch 日本\n".repeat(id as usize)),
            reason: "no rule allows it".to_owned(),
            call: None,
            grant: Some("touch *".to_owned()),
            options: Vec::new(),
        };
        self.app.cards.add(1, request);
        self.frame();
    }

    /// How many requests still wait after `y` is pressed so much later.
    fn allow_after(&mut self, milliseconds: u64) -> usize {
        self.now += Duration::from_millis(milliseconds);
        self.take(Event::Key(KeyCode::Char('y').into()));
        self.app.cards.count()
    }
}

#[test]
fn an_answer_counts_only_for_a_card_that_has_been_in_view_for_a_moment() {
    let mut bench = Bench::new();
    bench.ask(1);
    bench.ask(2);
    assert_eq!(
        [
            bench.allow_after(399),
            bench.allow_after(1),
            bench.allow_after(10)
        ],
        [2, 1, 1]
    );

    bench.take(Event::Resize(10, 4));
    assert_eq!(bench.allow_after(1_000), 1, "it is too small to be read");
    bench.take(Event::Resize(80, 24));
    bench.take(Event::Key(KeyCode::Char('?').into()));
    assert_eq!(bench.allow_after(1_000), 1, "help covers it");
    bench.take(Event::Key(KeyCode::Esc.into()));
    assert_eq!([bench.allow_after(100), bench.allow_after(300)], [1, 0]);
}

#[test]
fn words_typed_outside_a_field_never_answer() {
    let mut bench = Bench::new();
    bench.ask(1);
    for key in "/x\rjwany ways".chars().map(|each| {
        if each == '\r' {
            KeyCode::Enter
        } else {
            KeyCode::Char(each)
        }
    }) {
        bench.now += Duration::from_millis(90);
        bench.take(Event::Key(key.into()));
    }
    assert_eq!([bench.allow_after(90), bench.allow_after(400)], [1, 0]);
}

#[test]
fn keys_that_follow_one_that_opens_something_go_to_what_it_opens() {
    let mut bench = Bench::new();
    bench.ask(1);
    bench.now += Duration::from_secs(1);
    for letter in "Tdark".chars() {
        bench.app.update(
            Input::Terminal(Event::Key(KeyCode::Char(letter).into())),
            bench.now,
        );
    }
    bench.frame();
    assert_eq!(
        bench
            .app
            .dialog
            .and_then(|dialog| dialog.field)
            .unwrap()
            .text(),
        "dark"
    );
    assert_eq!(bench.app.cards.count(), 1);
}

#[test]
fn a_result_counts_only_for_the_scenario_that_was_played() {
    let mut bench = Bench::new();
    let path = bench.app.catalog.env().project.join("a.scenario.yaml");
    std::fs::write(&path, "goal: Go\nexpect: [{status: completed}]").unwrap();
    let digest = Scenario::read(&path, bench.app.catalog.env())
        .unwrap()
        .digest;
    bench
        .app
        .tests
        .all
        .push(Test::read(path.clone(), &bench.app.catalog));
    let standings = ["an earlier one", &digest].map(|played| {
        bench
            .app
            .take_trial(&path, played, Trial::error("it broke".to_owned()));
        bench.app.tests.all[0].standing().1
    });
    assert_eq!(standings, ["not run", "error"]);
}

#[test]
fn once_idle_no_timer_is_set_with_or_without_a_card() {
    let mut bench = Bench::new();
    bench.now += Duration::from_secs(1);
    bench.frame();
    assert_eq!(bench.app.next_wake(), None);
    bench.ask(1);
    assert_eq!(bench.app.next_wake(), None);
}

fn any_event() -> impl Strategy<Value = Event> {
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
    let letters = "12345[]]]/ilz.bjkGeeNoTpfCvJ?@y日"
        .chars()
        .map(KeyCode::Char);
    let keys: Vec<_> = special
        .repeat(2)
        .into_iter()
        .chain(letters)
        .map(KeyEvent::from)
        .collect();
    let chords = "pfszrg "
        .chars()
        .map(|letter| KeyEvent::new(KeyCode::Char(letter), KeyModifiers::CONTROL))
        .collect::<Vec<_>>();
    let kinds = vec![
        MouseEventKind::ScrollDown,
        MouseEventKind::ScrollUp,
        MouseEventKind::Down(MouseButton::Left),
    ];
    let mouse = |(kind, column, row)| {
        Event::Mouse(MouseEvent {
            kind,
            column,
            row,
            modifiers: KeyModifiers::NONE,
        })
    };
    prop_oneof![
        10 => prop::sample::select(keys).prop_map(Event::Key),
        2 => prop::sample::select(chords).prop_map(Event::Key),
        2 => (0..14_u16, 0..12_u16).prop_map(|(columns, rows)| Event::Resize(columns, rows)),
        2 => (0..170_u16, 0..50_u16).prop_map(|(columns, rows)| Event::Resize(columns, rows)),
        2 => (prop::sample::select(kinds), 0..130_u16, 0..40_u16).prop_map(mouse),
        1 => "[a\r\n\t\x1b🦀]{0,6}".prop_map(Event::Paste),
    ]
}

proptest! {
    #![proptest_config(Config { cases: Config::default().cases / 16, ..seeded() })]

    #[test]
    fn no_input_at_any_size_panics_or_answers_at_once(events in prop::collection::vec(any_event(), 60)) {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let (_within, mut bench) = (runtime.enter(), Bench::new());
        bench.ask(30);
        events.into_iter().for_each(|event| bench.take(event));
        prop_assert_eq!(bench.app.cards.count(), 1);
    }
}

#[test]
fn every_bundled_theme_loads_and_its_text_is_legible() {
    let root = tempfile::tempdir().unwrap();
    let env = environment(root.path(), &[("COLORTERM", "truecolor")]);
    assert_eq!(
        theme::names(&env),
        ["dark", "high-contrast", "light", "terminal"]
    );
    // The contrast ratio of WCAG 2, for which 4.5 is the least for body text.
    let light = |colour: Option<Color>| {
        let Some(Color::Rgb(red, green, blue)) = colour else {
            panic!("{colour:?}")
        };
        let linear = |channel: u8| ((f64::from(channel) / 255.0 + 0.055) / 1.055).powf(2.4);
        0.2126 * linear(red) + 0.7152 * linear(green) + 0.0722 * linear(blue) + 0.05
    };
    for name in ["dark", "high-contrast", "light"] {
        let theme = Theme::load(name, &env).unwrap();
        for (paint, called) in Paint::all()
            .zip(NAMES)
            .filter(|(_, called)| **called != "border")
        {
            for under in [PLAIN, SELECTED]
                .into_iter()
                .take(if *called == "found" { 1 } else { 2 })
            {
                let style = theme.style(TEXT | under | paint);
                let ratio = light(style.fg) / light(style.bg);
                assert!(ratio.max(1.0 / ratio) >= 4.5, "{called} in {name}: {ratio}");
            }
        }
    }
    let sixteen = Theme::load("terminal", &env).unwrap();
    let colours = Paint::all().flat_map(|paint| [sixteen.style(paint).fg, sixteen.style(paint).bg]);
    assert!(
        colours
            .flatten()
            .all(|colour| !matches!(colour, Color::Rgb(..) | Color::Indexed(_)))
    );
}

#[test]
fn a_users_theme_inherits_and_its_mistakes_are_named() {
    let root = tempfile::tempdir().unwrap();
    let env = environment(root.path(), &[]);
    let load = |text: &str| {
        crate::disk::write(&env.config().join("themes/light.toml"), text).unwrap();
        Theme::load("light", &env)
            .map(|theme| theme.style(TEXT))
            .map_err(|error| error.in_full())
    };
    let own = load("\u{feff}inherits = 'light'\r\n[palette]\r\nink = '#ff0000'").unwrap();
    assert_eq!(
        (own.fg, own.bg),
        (Some(Color::Indexed(196)), Some(Color::Indexed(231)))
    );
    assert!(
        load("[styles]\ntext = 'bluish'")
            .unwrap_err()
            .contains("at `text`: `bluish` is no colour")
    );
    assert!(
        load("[styles]\nacent = 'red'")
            .unwrap_err()
            .contains("`accent`")
    );
    assert!(load("\n[styles").unwrap_err().contains("light.toml:2:"));
}

#[test]
fn the_key_reference_is_current() {
    let group = |specs: &[Spec]| {
        let row = |spec: &Spec| {
            format!(
                "| `{}` | {} | `{}` |\n",
                spec.keys.replace(' ', "` `"),
                spec.meaning,
                spec.name
            )
        };
        format!(
            "\n## {}\n\n| Keys | Does | Name |\n|---|---|---|\n{}",
            specs[0].group,
            specs.iter().map(row).collect::<String>()
        )
    };
    crate::tests::keep_current(
        "keys.md",
        &TABLE
            .chunk_by(|one, other| one.group == other.group)
            .map(group)
            .collect::<String>(),
    );
}
