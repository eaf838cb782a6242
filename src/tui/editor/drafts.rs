//! Unsaved text, kept in the data folder so that a crash loses none of it.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::settings::Environment;
use crate::{disk, text};

const VERSION: u32 = 1;

/// The stored form.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Draft {
    version: u32,
    path: PathBuf,
    /// The file as it was when the editing began, by which a later change on disk is told.
    pub saved: Option<String>,
    pub text: String,
}

pub fn read(env: &Environment, path: &Path) -> Result<Option<Draft>> {
    let place = place(env, path);
    place.exists().then(|| load(&place)).transpose()
}

/// The files of which this project's workbench has drafts.
pub fn list(env: &Environment) -> Vec<PathBuf> {
    disk::children(&folder(env))
        .iter()
        .filter_map(|child| Some(load(&child.path).ok()?.path))
        .collect()
}

pub fn keep(env: &Environment, path: &Path, saved: Option<String>, text: String) -> Result<()> {
    let (place, draft) = (
        place(env, path),
        Draft {
            version: VERSION,
            path: path.to_owned(),
            saved,
            text,
        },
    );
    let json = serde_json::to_vec(&draft).map_err(Error::io("keep a draft of", path))?;
    disk::make_private(&folder(env))
        .and_then(|()| disk::write(&place, json))
        .map_err(Error::io("keep a draft in", &place))
}

pub fn discard(env: &Environment, path: &Path) -> Result<()> {
    match std::fs::remove_file(place(env, path)) {
        Err(error) if error.kind() != ErrorKind::NotFound => {
            Err(Error::io("remove the draft of", path)(error))
        }
        _ => Ok(()),
    }
}

fn folder(env: &Environment) -> PathBuf {
    env.data.join("drafts").join(env.project_key())
}

fn place(env: &Environment, path: &Path) -> PathBuf {
    folder(env).join(format!(
        "{}.json",
        text::short_digest(path.as_os_str().as_encoded_bytes())
    ))
}

/// One that cannot be read is an error, so that it is never written over.
fn load(place: &Path) -> Result<Draft> {
    let bytes = std::fs::read(place).map_err(Error::io("read", place))?;
    let draft: Draft = serde_json::from_slice(&bytes)
        .map_err(|error| Error::io("read the draft", place)(error).hint("move it away"))?;
    match draft.version {
        VERSION => Ok(draft),
        _ => Err(Error::new(format!(
            "the draft {} is from a later greenroom",
            place.display()
        ))
        .hint("upgrade")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_draft_of_version_1_opens() {
        let sample =
            Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/formats/draft-1.json");
        let (path, saved) = (
            "/shop/.greenroom/agents/poet.md".into(),
            Some("Rhyme.\r\n".to_owned()),
        );
        assert_eq!(
            load(&sample).unwrap(),
            Draft {
                version: 1,
                path,
                saved,
                text: "Rhyme, and scan.\n".to_owned()
            }
        );
    }
}
