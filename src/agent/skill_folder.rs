//! The folder in which a session's tools and commands find a skill's files.
//!
//! Mostly that is the skill's own folder. The run gets a copy of a bundled skill, whose files are
//! inside the binary, and of any skill if it must not see some of the files, such as its evals.

use std::path::{Path, PathBuf};

use super::session::Session;
use crate::catalog::Entry;
use crate::definition::{Skill, Source};
use crate::disk;
use crate::error::{Error, Result};
use crate::sync::blocking;
use crate::text::short_digest;

/// A folder that holds a skill, and where the run's copy of it goes.
struct Copy {
    from: PathBuf,
    to: PathBuf,
}

/// Returns the folder of a skill's files. It may not exist before [`prepare`].
pub fn path(session: &Session, entry: &Entry<Skill>) -> PathBuf {
    let folder = entry.origin.dir();
    if let Some(copy) = copy_of(session, entry)
        && let Ok(relative) = folder.strip_prefix(&copy.from)
    {
        return copy.to.join(relative).components().collect();
    }
    folder.to_owned()
}

/// Makes the run's copy of a skill, if it needs one and has none yet.
pub async fn prepare(session: &Session, entry: &Entry<Skill>) -> Result<()> {
    let Some(Copy { from, to }) = copy_of(session, entry) else {
        return Ok(());
    };
    let _one_at_a_time = session.shared().copying.lock().await;
    if to.exists() {
        return Ok(());
    }
    let filter = session.shared().skill_file_filter.clone();
    let boundary = disk::resolve(entry.boundary.as_deref().unwrap_or(&from));
    blocking(move || {
        let keeps = |path: &Path| filter.as_ref().is_none_or(|keeps| keeps(path));
        disk::copy_folder(&from, &to, &boundary, &keeps).map_err(Error::io("copy", &from))
    })
    .await
}

fn copy_of(session: &Session, entry: &Entry<Skill>) -> Option<Copy> {
    let copies = session.run().folder().join("skills");
    let mut from = entry.origin.dir();
    if entry.source == Source::Bundled {
        return Some(Copy {
            from: from.to_owned(),
            to: copies.join(&entry.name),
        });
    }
    session.shared().skill_file_filter.as_ref()?;
    // A plugin's skill may use any file of its plugin.
    if let Some(collection) = &entry.collection
        && from.starts_with(&collection.dir)
    {
        from = &collection.dir;
    }
    let unique = short_digest(from.as_os_str().as_encoded_bytes());
    Some(Copy {
        from: from.to_owned(),
        to: copies.join(unique).join(from.file_name()?),
    })
}
