//! Collects output of any length in bounded memory.
//!
//! Output within the limit is kept whole. Of longer output, only the head and the tail are kept,
//! with a note in place of the middle, and the output is also written to an overflow file.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use crate::definition::limits::OVERFLOW_BYTES;
use crate::{disk, text};

/// The room that is reserved for the note on what was left out.
const NOTE_BYTES: usize = 300;

/// The head and the tail of a stream of bytes.
pub struct Capture {
    /// The most bytes that each of `head` and `tail` holds.
    part_limit: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    total_bytes: u64,
    /// Where to write the first [`OVERFLOW_BYTES`] of the output. It is `None` after a failure.
    overflow_path: Option<PathBuf>,
    /// The file at `overflow_path`, which is created only when the output exceeds the limit.
    overflow_file: Option<File>,
}

impl Capture {
    /// Creates a capture whose result will be at most `limit` bytes.
    pub fn new(limit: usize, overflow_path: Option<PathBuf>) -> Self {
        Self {
            part_limit: limit.saturating_sub(NOTE_BYTES).max(NOTE_BYTES) / 2,
            head: Vec::new(),
            tail: VecDeque::new(),
            total_bytes: 0,
            overflow_path,
            overflow_file: None,
        }
    }

    /// Adds the next bytes of the output.
    pub fn push(&mut self, bytes: &[u8]) {
        let room_in_file = OVERFLOW_BYTES.saturating_sub(self.total_bytes) as usize;
        self.total_bytes += bytes.len() as u64;
        if self.is_truncated() && room_in_file > 0 {
            let for_file = &bytes[..bytes.len().min(room_in_file)];
            if self.write_overflow(for_file).is_err() {
                self.overflow_path = None;
            }
        }

        let room_in_head = self.part_limit - self.head.len();
        let (for_head, rest) = bytes.split_at(bytes.len().min(room_in_head));
        self.head.extend(for_head);
        let for_tail = &rest[rest.len().saturating_sub(self.part_limit)..];
        self.tail.extend(for_tail);
        let excess = self.tail.len().saturating_sub(self.part_limit);
        self.tail.drain(..excess);
    }

    /// Returns the output as text.
    pub fn finish(mut self) -> String {
        // A byte that is not UTF-8 grows to three, so the text is cut again after decoding.
        let limit = self.part_limit;
        if !self.is_truncated() {
            self.head.extend(&self.tail);
            let whole = String::from_utf8_lossy(&self.head);
            return text::truncate_middle(&whole, 2 * limit).into_owned();
        }
        let note = self.truncation_note();
        let head = String::from_utf8_lossy(&self.head);
        let head = &head[..head.floor_char_boundary(limit)];
        let tail = String::from_utf8_lossy(self.tail.make_contiguous());
        let tail = &tail[tail.ceil_char_boundary(tail.len().saturating_sub(limit))..];
        format!("{head}\n[… {note} …]\n{tail}")
    }

    fn is_truncated(&self) -> bool {
        self.total_bytes > 2 * self.part_limit as u64
    }

    fn truncation_note(&self) -> String {
        let omitted = self.total_bytes - 2 * self.part_limit as u64;
        let Some(path) = &self.overflow_path else {
            return format!("{omitted} bytes left out");
        };
        let path = path.display();
        if self.total_bytes > OVERFLOW_BYTES {
            format!("{omitted} bytes left out; the first 10 MiB are in {path}")
        } else {
            format!("{omitted} bytes left out; all of it is in {path}")
        }
    }

    fn write_overflow(&mut self, bytes: &[u8]) -> io::Result<()> {
        let Some(path) = &self.overflow_path else {
            return Ok(());
        };
        if let Some(file) = &mut self.overflow_file {
            return file.write_all(bytes);
        }
        if let Some(folder) = path.parent() {
            disk::create_private_folder(folder)?;
        }
        // Nothing has been dropped yet, so the head and the tail are all the earlier output.
        let file = self.overflow_file.insert(File::create(path)?);
        file.write_all(&self.head)?;
        file.write_all(self.tail.make_contiguous())?;
        file.write_all(bytes)
    }
}
