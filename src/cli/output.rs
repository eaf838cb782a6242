//! Printing. A closed pipe is no error, and text from files and models is never obeyed by the terminal.

use std::fmt::Display;
use std::io::{IsTerminal, Write};

use unicode_width::UnicodeWidthStr;

use super::Exit;
use crate::error::{Error, Result};
use crate::text::{one_line, visible};

const BOLD: &str = "\x1b[1m";
const RED: &str = "\x1b[1;31m";
const CYAN: &str = "\x1b[1;36m";
const RESET: &str = "\x1b[0m";

pub fn line(text: impl Display) {
    raw(format!("{}\n", visible(&text.to_string())).as_bytes());
}

/// Text that greenroom has styled itself.
pub fn styled(text: &str) {
    _ = anstream::stdout().write_all(text.as_bytes());
}

pub fn heading(text: &str) {
    styled(&format!("{BOLD}{}{RESET}\n", visible(text)));
}

/// Text as it is for a file or a pipe, and made safe for a terminal.
pub fn content(text: &str) {
    raw(if is_terminal() {
        visible(text)
    } else {
        text.into()
    }
    .as_bytes());
}

pub fn raw(bytes: &[u8]) {
    let mut stdout = std::io::stdout().lock();
    if let Err(error) = stdout.write_all(bytes).and_then(|()| stdout.flush())
        && error.kind() != std::io::ErrorKind::BrokenPipe
    {
        self::error(&Error::new(format!("cannot write the output: {error}")));
        std::process::exit(Exit::Failure as i32);
    }
}

pub fn json(value: &impl serde::Serialize) -> Result<Exit> {
    content(&(serde_json::to_string_pretty(value).map_err(Error::new)? + "\n"));
    Ok(Exit::Success)
}

pub fn note(text: impl Display) {
    _ = writeln!(std::io::stderr(), "{}", visible(&text.to_string()));
}

pub fn error(error: &Error) {
    let hint = error
        .hint
        .as_ref()
        .map(|hint| format!("{CYAN}hint:{RESET} {}\n", visible(hint)))
        .unwrap_or_default();
    _ = write!(
        anstream::stderr(),
        "{RED}error:{RESET} {}\n{hint}",
        visible(&error.message)
    );
}

pub fn is_terminal() -> bool {
    std::io::stdout().is_terminal()
}

/// Columns as wide as their contents. On a terminal, the last is cut to fit.
pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) {
    let rows: Vec<_> = rows
        .into_iter()
        .map(|row| row.map(|cell| visible(&one_line(&cell, 2_000)).into_owned()))
        .collect();
    let widths: [usize; N] = std::array::from_fn(|at| {
        rows.iter()
            .map(|row| row[at].width())
            .fold(header[at].len(), usize::max)
            .min(60)
    });
    let columns = crossterm::terminal::size()
        .ok()
        .filter(|_| is_terminal())
        .map_or(usize::MAX, |(columns, _)| usize::from(columns));
    let room = columns
        .saturating_sub(widths[..N - 1].iter().map(|width| width + 2).sum())
        .max(20);
    let format = |row: &[String; N]| {
        let padded = row[..N - 1].iter().zip(widths).map(|(cell, width)| {
            format!(
                "{cell}{}",
                " ".repeat(width.saturating_sub(cell.width()) + 2)
            )
        });
        format!(
            "{}{}",
            padded.collect::<String>(),
            one_line(&row[N - 1], room)
        )
        .trim_end()
        .to_owned()
    };
    heading(&format(&header.map(str::to_owned)));
    raw(rows
        .iter()
        .map(|row| format(row) + "\n")
        .collect::<String>()
        .as_bytes());
}

/// A spinner on stderr, which shows only on a terminal.
pub fn spinner(message: String) -> indicatif::ProgressBar {
    let spinner = indicatif::ProgressBar::new_spinner()
        .with_message(visible(&message).into_owned())
        .with_finish(indicatif::ProgressFinish::AndClear);
    if !spinner.is_hidden() {
        spinner.enable_steady_tick(std::time::Duration::from_millis(100));
    }
    spinner
}
