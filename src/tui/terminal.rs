//! Takes over the terminal, reads it, and puts it back on every way out.

use std::io::{self, BufWriter, Stdout, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Barrier, Mutex};

use crossterm::clipboard::CopyToClipboard;
use crossterm::event::{self, Event};
use crossterm::terminal::{SetTitle, disable_raw_mode, enable_raw_mode};
use ratatui::backend::CrosstermBackend;
use ratatui::{Frame, Terminal};
use rustix::process::{Signal, getpid, kill_process};

use crate::sync::Locked;

/// Save the title; the alternate screen; bracketed paste; clicks and the wheel, but not movement, which would wake us.
const ENTER: &str = "\x1b[22;0t\x1b[?1049h\x1b[?2004h\x1b[?1000h\x1b[?1006h";
/// The same undone, in reverse, with the cursor shown and no frame left half drawn.
const LEAVE: &str =
    "\x1b[?2026l\x1b[0m\x1b[?25h\x1b[?1006l\x1b[?1000l\x1b[?2004l\x1b[?1049l\x1b[23;0t";

static IS_TAKEN: AtomicBool = AtomicBool::new(false);
/// What panics on other threads said. It would be lost on the alternate screen.
static HELD_BACK: Mutex<Vec<String>> = Mutex::new(Vec::new());

pub struct Screen {
    terminal: Terminal<CrosstermBackend<BufWriter<Stdout>>>,
    reader: Option<Arc<Pause>>,
}

/// By which the reading thread is kept off the terminal while another program has it.
struct Pause {
    is_wanted: AtomicBool,
    meeting: Barrier,
}

impl Screen {
    pub fn take() -> io::Result<Self> {
        let (report, owner) = (std::panic::take_hook(), std::thread::current().id());
        std::panic::set_hook(Box::new(move |panic| {
            if std::thread::current().id() != owner && IS_TAKEN.load(Ordering::SeqCst) {
                return HELD_BACK.locked().push(panic.to_string());
            }
            leave();
            report(panic);
        }));
        let output = BufWriter::with_capacity(1 << 16, io::stdout());
        let screen = Self {
            terminal: Terminal::new(CrosstermBackend::new(output))?,
            reader: None,
        };
        enter().map(|()| screen)
    }

    /// `tell` hears of each event, and of `None` when the terminal is gone.
    pub fn listen(&mut self, tell: impl Fn(Option<Event>) + Send + 'static) {
        let pause = Arc::new(Pause {
            is_wanted: AtomicBool::new(false),
            meeting: Barrier::new(2),
        });
        self.reader = Some(pause.clone());
        std::thread::spawn(move || {
            loop {
                let Ok(event) = event::read() else {
                    return tell(None);
                };
                tell(Some(event));
                if pause.is_wanted.swap(false, Ordering::SeqCst) {
                    pause.meeting.wait();
                    pause.meeting.wait();
                }
            }
        });
    }

    pub fn draw(&mut self, draw: impl FnOnce(&mut Frame)) -> io::Result<()> {
        self.terminal.backend_mut().write_all(b"\x1b[?2026h")?;
        self.terminal.draw(draw)?;
        self.say("\x1b[?2026l")
    }

    /// Forgets what is on the screen, so that the next frame is drawn whole.
    pub fn wipe(&mut self) -> io::Result<()> {
        let size = self.terminal.size()?;
        self.terminal.resize(size.into())
    }

    pub fn say(&mut self, sequence: &str) -> io::Result<()> {
        self.terminal.backend_mut().write_all(sequence.as_bytes())?;
        self.terminal.backend_mut().flush()
    }

    pub fn copy(&mut self, text: &str) -> io::Result<()> {
        crossterm::execute!(
            self.terminal.backend_mut(),
            CopyToClipboard::to_clipboard_from(text)
        )
    }

    pub fn name(&mut self, title: &str) -> io::Result<()> {
        crossterm::execute!(self.terminal.backend_mut(), SetTitle(title))
    }

    /// Gives the terminal back as it was for as long as `guest` takes.
    pub fn lend<T>(&mut self, guest: impl FnOnce() -> T) -> io::Result<T> {
        if let Some(pause) = &self.reader {
            pause.ask()?;
            pause.meeting.wait();
        }
        leave();
        let result = guest();
        let entered = enter();
        if let Some(pause) = &self.reader {
            pause.meeting.wait();
        }
        entered.and_then(|()| self.wipe()).map(|()| result)
    }
}

impl Pause {
    /// The reader waits for an event, and a change of size is one.
    fn ask(&self) -> io::Result<()> {
        self.is_wanted.store(true, Ordering::SeqCst);
        Ok(kill_process(getpid(), Signal::WINCH)?)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        // What is typed from now on is the shell's.
        _ = self.reader.as_ref().map(|pause| pause.ask());
        leave();
        HELD_BACK
            .locked()
            .drain(..)
            .for_each(|said| _ = writeln!(io::stderr(), "error: a background task {said}"));
    }
}

pub fn is_lent() -> bool {
    !IS_TAKEN.load(Ordering::SeqCst)
}

fn enter() -> io::Result<()> {
    enable_raw_mode()?;
    IS_TAKEN.store(true, Ordering::SeqCst);
    io::stdout()
        .write_all(ENTER.as_bytes())
        .and_then(|()| io::stdout().flush())
}

fn leave() {
    if IS_TAKEN.swap(false, Ordering::SeqCst) {
        _ = io::stdout()
            .write_all(LEAVE.as_bytes())
            .and_then(|()| io::stdout().flush());
        _ = disable_raw_mode();
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use portable_pty::{CommandBuilder, PtySize, native_pty_system};

    use super::*;

    /// It runs itself again on a pseudo-terminal, where it is the one that panics.
    #[test]
    fn a_panic_is_told_on_a_restored_terminal() {
        if std::env::var_os("GREENROOM_TEST_PANIC").is_some() {
            let _screen = Screen::take().unwrap();
            std::thread::spawn(|| panic!("ELSEWHERE"))
                .join()
                .unwrap_err();
            panic!("HERE");
        }
        let pair = native_pty_system().openpty(PtySize::default()).unwrap();
        let (before, mut again) = (
            pair.master.get_termios(),
            CommandBuilder::new(std::env::current_exe().unwrap()),
        );
        again.args(["a_panic_is_told_on_a_restored_terminal", "--nocapture"]);
        again.env("GREENROOM_TEST_PANIC", "1");
        let mut child = pair.slave.spawn_command(again).unwrap();
        drop(pair.slave);
        let mut output = Vec::new();
        _ = pair
            .master
            .try_clone_reader()
            .unwrap()
            .read_to_end(&mut output);

        assert!(!child.wait().unwrap().success());
        let output = String::from_utf8_lossy(&output);
        let (taken, after) = output.split_once(LEAVE).unwrap();
        assert!(
            taken.ends_with(ENTER) && after.contains("\nHERE") && after.contains("ELSEWHERE"),
            "{output}"
        );
        assert_eq!(pair.master.get_termios(), before);
    }
}
