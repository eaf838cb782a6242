//! The event loop. It takes all the input there is, carries out the tasks that follow from it,
//! draws once, and sleeps until there is more.
//!
//! Every source of input sends to one channel: the terminal, signals, the file watcher and jobs.
//! `App` lives on the main thread. Jobs run on the async runtime, on its blocking pool, or on one
//! more thread that works through a queue in order.

use std::io::{self, IsTerminal};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crossterm::event::Event;
use rustix::process::{Signal, kill_current_process_group};
use tokio::runtime::Runtime;
use tokio::signal::unix::{SignalKind, signal};

use super::app::{App, Input, Message, Task};
use super::job::Work;
use super::opening::Opening;
use super::request::Io;
use super::terminal::{self, Screen};
use crate::catalog::{Library, Watcher};
use crate::environment::Environment;
use crate::error::{Error, Result};
use crate::process;

/// The least time between two frames while text streams in. A key is answered at once.
const FRAME_INTERVAL: Duration = Duration::from_millis(25);
/// The most inputs that are handled between two frames.
const MAX_INPUTS_PER_FRAME: usize = 1_000;
/// How long runs get to end their processes and hooks once the screen is gone.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(10);
/// The runtime's threads do work that the other commands do on the main thread, so they get no less
/// stack than that. Only the pages that are used take memory.
const STACK_BYTES: usize = 16 << 20;

/// Runs the workbench until the user quits.
pub fn run(env: Environment, opening: Opening) -> Result<()> {
    if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        return Err(Error::new("the workbench needs a terminal")
            .hint("`greenroom run AGENT GOAL` works without one"));
    }
    let runtime = build_runtime().map_err(Error::new)?;
    let runtime_guard = runtime.enter();
    let (sender, inputs) = mpsc::channel();
    let sender = InputSender(sender);
    forward_signals(&sender).map_err(Error::new)?;
    let terminal_sender = sender.clone();
    let on_event = move |event: Option<Event>| {
        terminal_sender.send(event.map_or(Input::Quit, Input::Terminal));
    };
    let mut screen = Screen::open(on_event).map_err(terminal_error)?;
    let mut app = App::open(Library::open(env), opening, Instant::now())?;

    let mut driver = Driver {
        runtime: &runtime,
        queue: WorkQueue::start(sender.clone()),
        sender,
        watcher: None,
    };
    let result = driver.event_loop(&mut app, &mut screen, &inputs);
    drop(screen);

    let shutdown = app.shut_down();
    driver.finish_writes(app.take_tasks());
    // Whatever has not ended by then goes down with the runtime.
    let _ = runtime.block_on(tokio::time::timeout(SHUTDOWN_TIMEOUT, shutdown));
    drop(app);
    drop(runtime_guard);
    runtime.shutdown_timeout(Duration::from_millis(200));
    result.map_err(terminal_error)
}

struct Driver<'a> {
    runtime: &'a Runtime,
    sender: InputSender,
    queue: WorkQueue,
    /// Started when something is first to be watched.
    watcher: Option<Watcher>,
}

/// Sends input to the event loop, from any thread.
#[derive(Clone)]
struct InputSender(Sender<Wakeup>);

/// What ends the event loop's sleep.
enum Wakeup {
    Input(Input),
    Resized,
    /// The user pressed ctrl+z, or another process sent `SIGTSTP`.
    StopRequested,
    /// The process runs again after it was stopped.
    Continued,
}

/// A thread that does work in order.
struct WorkQueue {
    sender: Sender<Work<Message>>,
    thread: JoinHandle<()>,
}

impl Driver<'_> {
    fn event_loop(
        &mut self,
        app: &mut App,
        screen: &mut Screen,
        inputs: &Receiver<Wakeup>,
    ) -> io::Result<()> {
        let mut last_frame = Instant::now();
        let mut next_frame = Some(last_frame);
        app.update(terminal_size()?, last_frame);
        loop {
            let is_frame_due = next_frame.is_some_and(|time| time <= Instant::now());
            if is_frame_due {
                app.prepare_frame(Instant::now());
            }
            for task in app.take_tasks() {
                self.start(task, app, screen)?;
            }
            if app.has_quit() {
                return Ok(());
            }
            if is_frame_due {
                screen.draw(|frame| app.draw(frame))?;
                next_frame = app.next_wake();
                last_frame = Instant::now();
            }

            for wakeup in receive(inputs, next_frame) {
                let input = self.input_for(wakeup, screen)?;
                let mut wanted = last_frame;
                if matches!(input, Input::Message(_)) && app.is_streaming() {
                    wanted += FRAME_INTERVAL;
                }
                next_frame = Some(next_frame.map_or(wanted, |time| time.min(wanted)));
                app.update(input, Instant::now());
            }
        }
    }

    /// Deals with the terminal's side of a wakeup, and returns what `App` needs to know of it.
    fn input_for(&self, wakeup: Wakeup, screen: &mut Screen) -> io::Result<Input> {
        match wakeup {
            Wakeup::Input(input) => return Ok(input),
            Wakeup::Resized => {}
            Wakeup::StopRequested => {
                screen.suspend_while(|| kill_current_process_group(Signal::TSTP))??;
                self.sender.message(Message::Resumed);
            }
            Wakeup::Continued => {
                screen.reset()?;
                self.sender.message(Message::Resumed);
            }
        }
        // Only the process in the foreground is told of a resize, so a stopped one may miss it.
        screen.clear()?;
        terminal_size()
    }

    fn start(&mut self, task: Task, app: &App, screen: &mut Screen) -> io::Result<()> {
        let sender = self.sender.clone();
        match task {
            Task::Blocking(work) => {
                self.runtime.spawn_blocking(move || sender.run(work));
            }
            Task::Async(future) => {
                self.runtime
                    .spawn(async move { sender.message(future.await) });
            }
            Task::Queued(work) => self.queue.push(work),
            Task::Io(io) => self.perform(io, app, screen)?,
        }
        Ok(())
    }

    fn perform(&mut self, io: Io, app: &App, screen: &mut Screen) -> io::Result<()> {
        match io {
            Io::Command(run, command) => run.send(command),
            Io::Watch(paths) => {
                let sender = self.sender.clone();
                let on_change = move |event| sender.message(Message::Watcher(event));
                let start = || Watcher::start(app.library(), on_change);
                self.watcher.get_or_insert_with(start).follow(paths);
            }
            Io::Copy(text) => screen.copy(&text)?,
            Io::Bell => screen.send("\x07")?,
            Io::SetTitle(title) => screen.set_title(&title)?,
            Io::ExternalEditor { command, path } => {
                let status = screen.suspend_while(|| process::open_in_editor(&command, &path))?;
                let exited = Message::ExternalEditorExited { command, status };
                self.sender.wake(Wakeup::Resized);
                self.sender.message(exited);
            }
            Io::Suspend => self.sender.wake(Wakeup::StopRequested),
        }
        Ok(())
    }

    /// Waits for all queued work, including that among `last_tasks`. The other tasks are dropped.
    fn finish_writes(self, last_tasks: Vec<Task>) {
        for task in last_tasks {
            if let Task::Queued(work) = task {
                self.queue.push(work);
            }
        }
        drop(self.watcher);
        self.queue.finish();
    }
}

impl InputSender {
    fn wake(&self, wakeup: Wakeup) {
        // This fails only once the event loop has ended, and then nobody wants the input.
        let _ = self.0.send(wakeup);
    }

    fn send(&self, input: Input) {
        self.wake(Wakeup::Input(input));
    }

    fn message(&self, message: Message) {
        self.send(Input::Message(message));
    }

    /// Does work on this thread, and sends its message, or says that it panicked.
    fn run(&self, work: Work<Message>) {
        self.message(catch_unwind(AssertUnwindSafe(work)).unwrap_or(Message::JobPanicked));
    }
}

impl WorkQueue {
    fn start(results: InputSender) -> Self {
        let (sender, queue) = mpsc::channel();
        let thread = std::thread::spawn(move || {
            for work in queue {
                results.run(work);
            }
        });
        Self { sender, thread }
    }

    fn push(&self, work: Work<Message>) {
        // The thread catches panics, so it receives for as long as the sender exists.
        let _ = self.sender.send(work);
    }

    fn finish(self) {
        drop(self.sender);
        let _ = self.thread.join();
    }
}

fn build_runtime() -> io::Result<Runtime> {
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .thread_stack_size(STACK_BYTES)
        // Spare threads are kept, since one that timed out would wake the idle process.
        .thread_keep_alive(Duration::from_secs(1 << 24))
        .enable_all()
        .build()
}

/// Waits for an input until `deadline`, and returns it with the others that are ready.
fn receive(inputs: &Receiver<Wakeup>, deadline: Option<Instant>) -> impl Iterator<Item = Wakeup> {
    let first = match deadline {
        Some(deadline) => {
            let timeout = deadline.saturating_duration_since(Instant::now());
            inputs.recv_timeout(timeout).ok()
        }
        None => inputs.recv().ok(),
    };
    let ready = inputs.try_iter().take(MAX_INPUTS_PER_FRAME);
    first.into_iter().chain(ready)
}

/// Passes signals to the event loop. SIGTERM, SIGHUP and SIGINT quit the workbench in good order.
fn forward_signals(sender: &InputSender) -> io::Result<()> {
    let quit = || Some(Wakeup::Input(Input::Quit));
    // While an external editor runs, ctrl+c is meant for that.
    let interrupt = move || {
        if terminal::is_suspended() {
            None
        } else {
            quit()
        }
    };
    forward_signal(Signal::TERM, quit, sender)?;
    forward_signal(Signal::HUP, quit, sender)?;
    forward_signal(Signal::INT, interrupt, sender)?;
    forward_signal(Signal::WINCH, || Some(Wakeup::Resized), sender)?;
    forward_signal(Signal::TSTP, || Some(Wakeup::StopRequested), sender)?;
    forward_signal(Signal::CONT, || Some(Wakeup::Continued), sender)
}

fn forward_signal(
    kind: Signal,
    wakeup: impl Fn() -> Option<Wakeup> + Send + 'static,
    sender: &InputSender,
) -> io::Result<()> {
    let mut signals = signal(SignalKind::from_raw(kind.as_raw()))?;
    let sender = sender.clone();
    tokio::spawn(async move {
        while signals.recv().await.is_some() {
            if let Some(wakeup) = wakeup() {
                sender.wake(wakeup);
            }
        }
    });
    Ok(())
}

fn terminal_size() -> io::Result<Input> {
    let (columns, rows) = crossterm::terminal::size()?;
    Ok(Input::Terminal(Event::Resize(columns, rows)))
}

fn terminal_error(error: io::Error) -> Error {
    Error::new(format!("the terminal cannot be used: {error}"))
}
