//! The text in the editor, and how it relates to the file on disk.

use std::path::{Path, PathBuf};

use super::file;
use crate::environment::Environment;
use crate::error::Result;
use crate::tui::drafts;
use crate::tui::widget::Field;

/// A file that has been read for editing, with its draft if it has one.
pub struct LoadedFile {
    path: PathBuf,
    /// The line on which the cursor starts, counted from 1.
    line: u32,
    on_disk: Option<String>,
    draft: Option<drafts::Draft>,
}

pub struct Document {
    path: PathBuf,
    field: Field,
    /// The file as it was read or last written, with its line endings and byte-order mark. `None`
    /// if there was no file.
    saved: Option<String>,
    is_dirty: bool,
    /// Whether the file has changed on disk while there was unsaved text here.
    has_changed_on_disk: bool,
    /// Whether the file existed, and no longer does.
    is_missing: bool,
    /// Goes up with each edit.
    revision: u64,
}

impl LoadedFile {
    /// Reads a file and its draft. This blocks.
    pub fn read(path: PathBuf, line: u32, env: &Environment) -> Result<Self> {
        let on_disk = file::read(&path)?;
        let text_on_disk = file::for_editing(on_disk.as_deref());
        let draft = drafts::read(env, &path)?.filter(|draft| draft.text != text_on_disk);
        Ok(Self {
            path,
            line,
            on_disk,
            draft,
        })
    }

    pub fn has_draft(&self) -> bool {
        self.draft.is_some()
    }
}

impl Document {
    /// Opens a file. A draft is applied as an edit, so that undo leads back to the saved text.
    pub fn new(loaded: LoadedFile) -> Self {
        let saved = match &loaded.draft {
            Some(draft) => draft.saved.clone(),
            None => loaded.on_disk.clone(),
        };
        let mut document = Self {
            path: loaded.path,
            field: Field::multiline(&file::for_editing(saved.as_deref())),
            has_changed_on_disk: saved != loaded.on_disk,
            saved,
            is_dirty: false,
            is_missing: false,
            revision: 0,
        };
        if let Some(draft) = &loaded.draft {
            document.field.set_text(&draft.text);
        }
        let row = loaded.line.saturating_sub(1) as usize;
        document.field.move_cursor_to(row, 0);
        document.note_edit();
        document
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn field(&self) -> &Field {
        &self.field
    }

    /// Returns the field, for moving its cursor. To change its text, use [`Self::edit`].
    pub fn cursor_mut(&mut self) -> &mut Field {
        &mut self.field
    }

    pub fn text(&self) -> String {
        self.field.text()
    }

    /// Returns the file's contents as they were read or last written.
    pub fn saved(&self) -> Option<&str> {
        self.saved.as_deref()
    }

    pub fn revision(&self) -> u64 {
        self.revision
    }

    pub fn is_dirty(&self) -> bool {
        self.is_dirty
    }

    pub fn has_changed_on_disk(&self) -> bool {
        self.has_changed_on_disk
    }

    pub fn is_missing(&self) -> bool {
        self.is_missing
    }

    /// Changes the text. `change` returns whether it did change anything, and so does this.
    pub fn edit(&mut self, change: impl FnOnce(&mut Field) -> bool) -> bool {
        let has_changed = change(&mut self.field);
        if has_changed {
            self.note_edit();
        }
        has_changed
    }

    /// Replaces the whole text, and keeps the cursor where it was.
    pub fn replace_text(&mut self, text: &str) {
        let cursor = self.field.text_area.cursor();
        self.field.set_text(text);
        self.field.move_cursor_to(cursor.0, cursor.1);
        self.note_edit();
    }

    /// Breaks the line, and indents the new one like the old. A `---` that closes the frontmatter
    /// is not indented.
    pub fn insert_newline(&mut self) {
        let cursor = self.field.text_area.cursor();
        let line = self.field.line(cursor.0);
        let is_before_fence = line.chars().skip(cursor.1).eq("---".chars());
        let mut inserted = String::from("\n");
        if !is_before_fence {
            let before_cursor = self.field.before_cursor();
            inserted.extend(before_cursor.chars().take_while(|c| *c == ' '));
        }
        self.field.insert(&inserted);
        self.note_edit();
    }

    /// Takes `contents` as what the file holds now, without changing the text.
    pub fn set_saved(&mut self, contents: Option<String>) {
        self.saved = contents;
        self.has_changed_on_disk = false;
        self.note_edit();
    }

    /// Takes `contents` as what the file holds now, and as the text.
    pub fn reload(&mut self, contents: String) {
        self.replace_text(&file::for_editing(Some(&contents)));
        self.set_saved(Some(contents));
    }

    /// Compares with what the file holds now. If nothing is unsaved, the text follows the file.
    /// Returns whether it did.
    pub fn compare_with_disk(&mut self, on_disk: Option<String>) -> bool {
        self.is_missing = on_disk.is_none() && self.saved.is_some();
        let Some(on_disk) = on_disk else {
            return false;
        };
        self.has_changed_on_disk = self.saved.as_ref() != Some(&on_disk);
        let should_reload = self.has_changed_on_disk && !self.is_dirty;
        if should_reload {
            self.reload(on_disk);
        }
        should_reload
    }

    fn note_edit(&mut self) {
        self.revision += 1;
        self.is_dirty = self.text() != file::for_editing(self.saved());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn document(contents: &str) -> Document {
        Document::new(LoadedFile {
            path: "a.md".into(),
            line: 1,
            on_disk: Some(contents.to_owned()),
            draft: None,
        })
    }

    #[test]
    fn the_text_follows_the_disk_only_while_nothing_is_unsaved() {
        let mut document = document("one");
        document.compare_with_disk(Some("two".to_owned()));
        assert_eq!(document.text(), "two");
        assert!(!document.is_dirty() && !document.has_changed_on_disk());

        document.replace_text("mine");
        document.compare_with_disk(Some("three".to_owned()));
        assert_eq!(document.text(), "mine");
        assert!(document.is_dirty() && document.has_changed_on_disk());
    }
}
