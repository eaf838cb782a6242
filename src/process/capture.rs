//! Keeps the head and the tail of a stream of any length, and the start of it in a file.

use std::collections::VecDeque;
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use crate::definition::limits::OVERFLOW_BYTES;
use crate::{disk, text};

/// Room for the line that says what was left out.
const NOTE_BYTES: usize = 300;

pub struct Capture {
    half: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    total: u64,
    /// Created only when something is left out.
    overflow: Option<PathBuf>,
    file: Option<File>,
}

impl Capture {
    /// The result will be at most `limit` bytes.
    pub fn new(limit: usize, overflow: Option<PathBuf>) -> Self {
        let half = limit.saturating_sub(NOTE_BYTES).max(NOTE_BYTES) / 2;
        Self {
            half,
            head: Vec::new(),
            tail: VecDeque::new(),
            total: 0,
            overflow,
            file: None,
        }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let room = OVERFLOW_BYTES.saturating_sub(self.total) as usize;
        self.total += bytes.len() as u64;
        if self.is_cut() && room > 0 && self.spill(&bytes[..bytes.len().min(room)]).is_err() {
            self.overflow = None;
        }
        let (first, rest) = bytes.split_at(bytes.len().min(self.half - self.head.len()));
        self.head.extend(first);
        self.tail
            .extend(&rest[rest.len().saturating_sub(self.half)..]);
        self.tail.drain(..self.tail.len().saturating_sub(self.half));
    }

    pub fn finish(mut self) -> String {
        if !self.is_cut() {
            self.head.extend(&self.tail);
            return text::abridge(&String::from_utf8_lossy(&self.head), 2 * self.half).into_owned();
        }
        // A byte that is not UTF-8 grows to three.
        let (head, tail) = (
            String::from_utf8_lossy(&self.head),
            String::from_utf8_lossy(self.tail.make_contiguous()),
        );
        let (head, tail) = (
            &head[..head.floor_char_boundary(self.half)],
            &tail[tail.ceil_char_boundary(tail.len().saturating_sub(self.half))..],
        );
        let kept = if self.total > OVERFLOW_BYTES {
            "the first 10 MiB are"
        } else {
            "all of it is"
        };
        let place = self
            .overflow
            .map(|path| format!("; {kept} in {}", path.display()))
            .unwrap_or_default();
        format!(
            "{head}\n[… {} bytes left out{place} …]\n{tail}",
            self.total - 2 * self.half as u64
        )
    }

    fn is_cut(&self) -> bool {
        self.total > 2 * self.half as u64
    }

    fn spill(&mut self, bytes: &[u8]) -> std::io::Result<()> {
        let Some(path) = &self.overflow else {
            return Ok(());
        };
        let file = match &mut self.file {
            Some(file) => file,
            empty => {
                path.parent().map(disk::make_private).transpose()?;
                let file = empty.insert(File::create(path)?);
                file.write_all(&self.head)?;
                file.write_all(self.tail.make_contiguous())?;
                file
            }
        };
        file.write_all(bytes)
    }
}
