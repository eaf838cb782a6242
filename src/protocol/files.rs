//! What the journal records about files.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// A change to a file's contents, which are named by their digest. `None` is no file.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FileDelta {
    #[serde(with = "exact_path")]
    pub path: PathBuf,
    pub before: Option<String>,
    pub after: Option<String>,
    /// The permissions that the file had before.
    pub mode: Option<u32>,
    /// The file that was replaced. Journal 1 does not have it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inode: Option<Inode>,
}

/// One path as a snapshot found it, and as it was at the end of the turn.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PathChange {
    #[serde(with = "exact_path")]
    pub path: PathBuf,
    pub before: FileVersion,
    pub after: FileVersion,
    /// The new file is as long as one that was overwritten, and of which there is no copy.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub may_be_backup: bool,
}

/// What was at a path at one moment.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FileVersion {
    #[serde(flatten)]
    pub state: FileState,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inode: Option<Inode>,
}

/// The part of a [`FileVersion`] that undo puts back.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum FileState {
    Absent,
    File {
        digest: String,
        mode: Option<u32>,
    },
    Link {
        #[serde(with = "exact_path")]
        target: PathBuf,
    },
    Folder {
        mode: u32,
    },
    /// Something of which there is no copy.
    NotKept,
}

/// The identity and times of a file, which tell where it came from and who changed it.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Inode {
    pub number: u64,
    /// `None` on a file system that does not record it.
    pub created: Option<Timestamp>,
    pub changed: Timestamp,
}

impl PathChange {
    /// Whether a file or link is different afterwards, as opposed to a folder or nothing.
    pub fn changes_a_file(&self) -> bool {
        let before = &self.before.state;
        let after = &self.after.state;
        (before.is_file_like() || after.is_file_like()) && !before.is_same_as(after)
    }
}

impl FileState {
    /// Whether this is anything other than a folder or nothing.
    pub fn is_file_like(&self) -> bool {
        !matches!(self, Self::Absent | Self::Folder { .. })
    }

    pub fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. })
    }

    pub fn digest(&self) -> Option<&str> {
        match self {
            Self::File { digest, .. } => Some(digest),
            _ => None,
        }
    }

    pub fn mode(&self) -> Option<u32> {
        match self {
            Self::File { mode, .. } => *mode,
            Self::Folder { mode } => Some(*mode),
            _ => None,
        }
    }

    /// Whether the two are known to be equal, apart from their permissions.
    pub fn has_contents_of(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::NotKept, _) => false,
            (Self::File { .. }, Self::File { .. }) => self.digest() == other.digest(),
            (Self::Folder { .. }, Self::Folder { .. }) => true,
            _ => self == other,
        }
    }

    /// Whether the two are known to be equal. Permissions count if both were recorded.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let same_mode = match (self.mode(), other.mode()) {
            (Some(mode), Some(other_mode)) => mode == other_mode,
            _ => true,
        };
        same_mode && self.has_contents_of(other)
    }
}

impl Inode {
    /// What stays the same when the file is moved. The number alone does not do, as it is reused.
    pub fn identity(&self) -> (u64, Option<Timestamp>) {
        (self.number, self.created)
    }
}

/// Stores a path as a string or, if it is not UTF-8, as an array of bytes.
pub mod exact_path {
    use std::ffi::OsString;
    use std::os::unix::ffi::{OsStrExt, OsStringExt};
    use std::path::{Path, PathBuf};

    use serde::{Deserialize, Deserializer, Serializer};

    #[derive(Deserialize)]
    #[serde(untagged)]
    enum StoredPath {
        Text(String),
        Bytes(Vec<u8>),
    }

    pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
        match path.to_str() {
            Some(text) => serializer.serialize_str(text),
            None => serializer.collect_seq(path.as_os_str().as_bytes()),
        }
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
        Ok(match StoredPath::deserialize(deserializer)? {
            StoredPath::Text(text) => text.into(),
            StoredPath::Bytes(bytes) => OsString::from_vec(bytes).into(),
        })
    }
}
