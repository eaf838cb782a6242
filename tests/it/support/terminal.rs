//! A program on a pseudo-terminal, and the screen that a person would see.

use std::io::{Read, Write};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

pub struct Terminal {
    pub child: Box<dyn Child + Send + Sync>,
    pub pty: Box<dyn MasterPty + Send>,
    keys: Mutex<Box<dyn Write + Send>>,
    shown: Arc<(Mutex<Shown>, Condvar)>,
}

struct Shown {
    parser: vt100::Parser,
    output: Vec<u8>,
}

impl Terminal {
    pub fn start(command: &std::process::Command, cols: u16, rows: u16) -> Self {
        let pair = native_pty_system()
            .openpty(PtySize {
                rows,
                cols,
                ..PtySize::default()
            })
            .unwrap();
        let mut builder = CommandBuilder::new(command.get_program());
        builder.args(command.get_args());
        builder.cwd(command.get_current_dir().unwrap());
        builder.env_clear();
        command
            .get_envs()
            .for_each(|(name, value)| builder.env(name, value.unwrap_or_default()));
        let child = pair.slave.spawn_command(builder).unwrap();
        let shown = Arc::new((
            Mutex::new(Shown {
                parser: vt100::Parser::new(rows.try_into().unwrap(), cols.try_into().unwrap(), 0),
                output: Vec::new(),
            }),
            Condvar::new(),
        ));
        let (mut reader, filled) = (pair.master.try_clone_reader().unwrap(), shown.clone());
        std::thread::spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            while let Ok(length @ 1..) = reader.read(&mut buffer) {
                let mut shown = filled.0.lock().unwrap();
                shown.parser.process(&buffer[..length]);
                shown.output.extend(&buffer[..length]);
                filled.1.notify_all();
            }
        });
        Self {
            child,
            keys: Mutex::new(pair.master.take_writer().unwrap()),
            pty: pair.master,
            shown,
        }
    }

    pub fn screen(&self) -> vt100::Screen {
        self.shown.0.lock().unwrap().parser.screen().clone()
    }

    pub fn text(&self) -> String {
        text(&self.screen())
    }

    /// All that the program has written.
    pub fn output(&self) -> Vec<u8> {
        self.shown.0.lock().unwrap().output.clone()
    }

    /// Waits until all of these are on the screen at once.
    #[track_caller]
    pub fn until(&self, wanted: &[&str]) -> String {
        self.until_that(|text| wanted.iter().all(|part| text.contains(part)))
    }

    /// Gives the whole frame of which it held. The deadline only ends a test that has failed.
    #[track_caller]
    pub fn until_that(&self, holds: impl Fn(&str) -> bool) -> String {
        let waited = self.shown.1.wait_timeout_while(
            self.shown.0.lock().unwrap(),
            Duration::from_secs(60),
            |shown| shown.is_mid_frame() || !holds(&text(shown.parser.screen())),
        );
        let (shown, waited) = waited.unwrap();
        let seen = text(shown.parser.screen());
        drop(shown);
        assert!(
            !waited.timed_out(),
            "waited in vain; the screen is:\n{seen}"
        );
        seen
    }

    /// Sends each string apart from the next, so that a lone escape is not read as alt.
    pub fn press(&self, keys: &[&str]) {
        for key in keys {
            self.send(key);
            std::thread::sleep(Duration::from_millis(if *key == "\x1b" { 300 } else { 20 }));
        }
    }

    pub fn send(&self, keys: &str) {
        self.keys
            .lock()
            .unwrap()
            .write_all(keys.as_bytes())
            .unwrap();
    }

    pub fn resize(&self, cols: u16, rows: u16) {
        self.shown
            .0
            .lock()
            .unwrap()
            .parser
            .screen_mut()
            .set_size(rows.try_into().unwrap(), cols.try_into().unwrap());
        self.pty
            .resize(PtySize {
                rows,
                cols,
                ..PtySize::default()
            })
            .unwrap();
    }
}

impl Shown {
    fn is_mid_frame(&self) -> bool {
        let mut marks = self
            .output
            .windows(8)
            .rev()
            .filter_map(|bytes| bytes.strip_prefix(b"\x1b[?2026"));
        marks.next() == Some(b"h")
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

fn text(screen: &vt100::Screen) -> String {
    screen
        .rows(0, screen.size().1.get())
        .map(|row| row.trim_end().to_owned())
        .collect::<Vec<_>>()
        .join("\n")
}
