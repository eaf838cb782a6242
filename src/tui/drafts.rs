//! Drafts: the editor's unsaved text, kept in the data folder so that a crash loses none of it.
//!
//! Each project has a folder of drafts, with one JSON file for each file that has unsaved text.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::environment::Environment;
use crate::error::{Error, Result};
use crate::{disk, text};

/// The version of the stored format.
const VERSION: u32 = 1;

/// A draft, as it is stored.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Draft {
    version: u32,
    /// The file that was being edited.
    path: PathBuf,
    /// The file's contents when editing began, for detecting a later change on disk. `None` if
    /// the file did not exist.
    pub saved: Option<String>,
    /// The text in the editor.
    pub text: String,
}

/// Returns the draft of the file at `path`, if there is one.
pub fn read(env: &Environment, path: &Path) -> Result<Option<Draft>> {
    let draft_path = draft_path(env, path);
    if !draft_path.exists() {
        return Ok(None);
    }
    load(&draft_path).map(Some)
}

/// Returns the files that have a draft in this project.
pub fn list(env: &Environment) -> Vec<PathBuf> {
    disk::list_folder(&folder(env))
        .iter()
        .filter_map(|child| load(&child.path).ok())
        .map(|draft| draft.path)
        .collect()
}

/// Stores a draft of the file at `path`. See [`Draft`] for `saved` and `text`.
pub fn write(env: &Environment, path: &Path, saved: Option<String>, text: String) -> Result<()> {
    let draft = Draft {
        version: VERSION,
        path: path.to_owned(),
        saved,
        text,
    };
    let json = serde_json::to_vec(&draft).map_err(Error::io("keep a draft of", path))?;
    let draft_path = draft_path(env, path);
    disk::create_private_folder(&folder(env))
        .and_then(|()| disk::write(&draft_path, json))
        .map_err(Error::io("keep a draft in", &draft_path))
}

/// Removes the draft of the file at `path`, if there is one.
pub fn remove(env: &Environment, path: &Path) -> Result<()> {
    match std::fs::remove_file(draft_path(env, path)) {
        Err(error) if error.kind() != ErrorKind::NotFound => {
            Err(Error::io("remove the draft of", path)(error))
        }
        _ => Ok(()),
    }
}

fn folder(env: &Environment) -> PathBuf {
    env.data_dir.join("drafts").join(env.project_key())
}

fn draft_path(env: &Environment, path: &Path) -> PathBuf {
    let digest = text::short_digest(path.as_os_str().as_encoded_bytes());
    folder(env).join(format!("{digest}.json"))
}

/// Reads a stored draft. An unreadable one is an error, so that it is never overwritten.
fn load(draft_path: &Path) -> Result<Draft> {
    let bytes = std::fs::read(draft_path).map_err(Error::io("read", draft_path))?;
    let draft: Draft = serde_json::from_slice(&bytes).map_err(|error| {
        Error::io("read the draft", draft_path)(error).hint("move or delete that file")
    })?;
    if draft.version != VERSION {
        let shown = draft_path.display();
        let message = format!("the draft {shown} is from a later version of greenroom");
        return Err(Error::new(message).hint("upgrade greenroom"));
    }
    Ok(draft)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_draft_of_version_1_opens() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));

        let draft = load(&root.join("tests/fixtures/formats/draft-1.json")).unwrap();

        let expected = Draft {
            version: 1,
            path: "/shop/.greenroom/agents/poet.md".into(),
            saved: Some("Rhyme.\r\n".to_owned()),
            text: "Rhyme, and scan.\n".to_owned(),
        };
        assert_eq!(draft, expected);
    }
}
