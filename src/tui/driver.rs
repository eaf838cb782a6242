//! The loop: take all the input there is, carry out its effects, draw once, and sleep until there is more.

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use crossterm::event::Event;
use rustix::process::{Signal, kill_current_process_group};
use tokio::runtime::Runtime;
use tokio::signal::unix::{SignalKind, signal};

use super::Opening;
use super::app::{App, Input};
use super::effect::{Effect, Then, Work};
use super::terminal::{self, Screen};
use crate::catalog::{Library, Watcher};
use crate::error::{Error, Result};
use crate::process;
use crate::settings::Environment;

/// The least time between two frames while text streams in. A key is answered at once.
const FRAME: Duration = Duration::from_millis(25);
/// How long runs get to end their processes and hooks once the screen is gone.
const FAREWELL: Duration = Duration::from_secs(10);

struct Driver<'a> {
    runtime: &'a Runtime,
    mail: Sender<Input>,
    store: Sender<Work>,
    watcher: Option<Watcher>,
}

pub fn run(env: Environment, opening: Opening) -> Result<()> {
    if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        return Err(Error::new("the workbench needs a terminal")
            .hint("`greenroom run AGENT GOAL` works without one"));
    }
    let failed = |error: io::Error| Error::new(format!("the terminal cannot be used: {error}"));
    // A spare thread that timed out would be a waking while idle.
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let runtime = runtime
        .worker_threads(1)
        .thread_keep_alive(Duration::from_secs(1 << 24))
        .enable_all()
        .build();
    let runtime = runtime.map_err(Error::new)?;
    let within = runtime.enter();
    let ((mail, inbox), (store, writes)) = (mpsc::channel(), mpsc::channel::<Work>());
    listen_to_signals(&mail).map_err(Error::new)?;
    let mut screen = Screen::take().map_err(failed)?;
    let keys = mail.clone();
    screen.listen(move |event| _ = keys.send(event.map_or(Input::End, Input::Terminal)));
    let mut app = App::open(Library::open(env), opening)?;
    let results = mail.clone();
    let writer = std::thread::spawn(move || {
        writes
            .iter()
            .for_each(|work| _ = results.send(Input::Done(attempt(work))))
    });

    let mut driver = Driver {
        runtime: &runtime,
        mail,
        store,
        watcher: None,
    };
    let ended = driver.turn(&mut app, &mut screen, &inbox);
    drop(screen);
    let farewell = app.close();
    for effect in app.effects.drain(..) {
        if let Effect::Store(work) = effect {
            _ = driver.store.send(work);
        }
    }
    drop(driver);
    _ = writer.join();
    _ = runtime.block_on(tokio::time::timeout(FAREWELL, farewell));
    drop((app, within));
    runtime.shutdown_timeout(Duration::from_millis(200));
    ended.map_err(failed)
}

fn attempt(work: Work) -> Then {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work))
        .unwrap_or_else(|_| Box::new(App::survive_panic))
}

fn listen_to_signals(mail: &Sender<Input>) -> io::Result<()> {
    for kind in [
        SignalKind::terminate(),
        SignalKind::hangup(),
        SignalKind::interrupt(),
    ] {
        let (mut signals, mail) = (signal(kind)?, mail.clone());
        tokio::spawn(async move {
            while signals.recv().await.is_some() {
                // Ctrl+c in an outside editor is meant for that.
                if kind != SignalKind::interrupt() || !terminal::is_lent() {
                    _ = mail.send(Input::End);
                }
            }
        });
    }
    Ok(())
}

impl Driver<'_> {
    fn turn(
        &mut self,
        app: &mut App,
        screen: &mut Screen,
        inbox: &Receiver<Input>,
    ) -> io::Result<()> {
        let (mut due, mut last_frame) = (Some(Instant::now()), Instant::now());
        let (columns, rows) = crossterm::terminal::size()?;
        app.update(
            Input::Terminal(Event::Resize(columns, rows)),
            Instant::now(),
        );
        loop {
            let is_due = due.is_some_and(|due| due <= Instant::now());
            if is_due {
                app.settle(Instant::now());
            }
            for effect in std::mem::take(&mut app.effects) {
                self.carry_out(effect, app, screen)?;
            }
            if app.has_quit {
                return Ok(());
            } else if is_due {
                screen.draw(|frame| app.draw(frame))?;
                (due, last_frame) = (app.next_wake(), Instant::now());
            }
            let first = match due {
                Some(due) => inbox
                    .recv_timeout(due.saturating_duration_since(Instant::now()))
                    .ok(),
                None => inbox.recv().ok(),
            };
            for input in first.into_iter().chain(inbox.try_iter().take(1_000)) {
                if matches!(input, Input::Terminal(Event::Resize(..))) {
                    screen.wipe()?;
                }
                let is_news = matches!(input, Input::Done(_)) && app.is_streaming();
                let soonest = if is_news {
                    last_frame + FRAME
                } else {
                    last_frame
                };
                due = Some(due.map_or(soonest, |due| due.min(soonest)));
                app.update(input, Instant::now());
            }
        }
    }

    fn carry_out(&mut self, effect: Effect, app: &App, screen: &mut Screen) -> io::Result<()> {
        let mail = self.mail.clone();
        let post = move |then| _ = mail.send(Input::Done(then));
        match effect {
            Effect::Work(work) => drop(self.runtime.spawn_blocking(move || post(attempt(work)))),
            Effect::Store(work) => _ = self.store.send(work),
            Effect::Task(task) => drop(self.runtime.spawn(async move { post(task.await) })),
            Effect::Command(run, command) => run.send(command),
            Effect::Follow(paths) => {
                let tell = move |watch| post(Box::new(move |app: &mut App| app.hear(watch)));
                self.watcher
                    .get_or_insert_with(|| Watcher::start(app.engine.library.clone(), tell))
                    .follow(paths);
            }
            Effect::Copy(text) => screen.copy(&text)?,
            Effect::Bell => screen.say("\x07")?,
            Effect::Title(title) => screen.name(&title)?,
            Effect::Edit(editor, path) => {
                let ended = screen.lend(|| process::edit(&editor, &path))?;
                post(Box::new(move |app| app.come_back_from(&editor, ended)));
            }
            Effect::Suspend => {
                screen.lend(|| kill_current_process_group(Signal::TSTP))??;
                post(Box::new(App::come_back));
            }
        }
        Ok(())
    }
}
