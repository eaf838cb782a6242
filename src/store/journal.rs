//! Stored runs. Each is a folder with an append-only journal, the contents that undo needs, and long results.

use std::fs::{File, TryLockError};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::protocol::{Event, News, ROOT, Record, SessionId, Status};
use crate::settings::Environment;
use crate::{disk, text};

const VERSION: u32 = 1;
const FILE: &str = "journal.jsonl";

/// The first line.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Header {
    pub version: u32,
    pub run_id: String,
    pub project: PathBuf,
    pub agent: String,
    pub goal: String,
    pub start_time: Timestamp,
}

#[derive(Serialize, Deserialize)]
struct Line<R> {
    session: SessionId,
    parent: Option<SessionId>,
    at: Timestamp,
    #[serde(flatten)]
    record: R,
}

pub struct Journal {
    file: File,
    /// What the disk has refused so far. It is offered again with the next line, so that the journal has no gap.
    unwritten: Vec<u8>,
}

pub struct Stored {
    pub header: Header,
    pub folder: PathBuf,
    pub events: Vec<Event>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Listed {
    pub header: Header,
    pub standing: Standing,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Standing {
    Ended(Status),
    Running,
    Interrupted,
}

pub fn runs_folder(env: &Environment) -> PathBuf {
    env.data.join("runs").join(env.project_key())
}

pub fn fresh_id() -> String {
    format!(
        "{}-{}",
        Timestamp::now().strftime("%Y%m%d-%H%M%S"),
        &text::unique()[..6]
    )
}

/// The project's runs, the newest first.
pub fn list(env: &Environment) -> Vec<Listed> {
    let mut runs: Vec<_> = disk::children(&runs_folder(env))
        .iter()
        .filter_map(|child| glance(&child.path.join(FILE)))
        .collect();
    runs.sort_by_key(|run| std::cmp::Reverse(run.header.start_time));
    runs
}

/// The folder of the run with this id, or with an id that starts or ends so, or of the `last`.
pub fn find(env: &Environment, id: &str) -> Result<PathBuf> {
    let ids: Vec<_> = list(env).into_iter().map(|run| run.header.run_id).collect();
    let fitting: Vec<_> = ids
        .iter()
        .filter(|known| !id.is_empty() && (known.starts_with(id) || known.ends_with(id)))
        .collect();
    match (&fitting[..], ids.first().filter(|_| id == "last")) {
        (&[only], _) | (_, Some(only)) => Ok(runs_folder(env).join(only)),
        ([], _) => Err(
            Error::new(format!("this project has no run `{id}`")).hint(text::suggest(
                id,
                ids.iter().map(String::as_str),
                "`greenroom runs list` shows them",
            )),
        ),
        (several, _) => {
            Err(Error::new(format!("`{id}` fits {} runs", several.len()))
                .hint("give more of the id"))
        }
    }
}

pub fn delete(folder: &Path) -> Result<()> {
    let _lock = Journal::lock(folder)?;
    std::fs::remove_dir_all(folder).map_err(Error::io("delete", folder))
}

impl Journal {
    pub fn create(
        folder: &Path,
        run_id: &str,
        project: &Path,
        agent: &str,
        goal: &str,
    ) -> io::Result<Self> {
        disk::make_private(folder)?;
        let file = File::options()
            .append(true)
            .create_new(true)
            .mode(0o600)
            .open(folder.join(FILE))?;
        file.lock()?;
        let (run_id, agent, goal) = (
            run_id.to_owned(),
            agent.to_owned(),
            text::one_line(goal, 1_000),
        );
        let header = Header {
            version: VERSION,
            run_id,
            project: project.to_string_lossy().into_owned().into(),
            agent,
            goal,
            start_time: Timestamp::now(),
        };
        let mut unwritten = serde_json::to_vec(&header)?;
        unwritten.push(b'\n');
        Ok(Self { file, unwritten })
    }

    /// Takes over a stored run, and drops a torn last line.
    pub fn reopen(folder: &Path) -> Result<(Self, Stored)> {
        let file = Self::lock(folder)?;
        let (stored, whole) = Stored::read_from(folder)?;
        file.set_len(whole).map_err(Error::io("repair", folder))?;
        Ok((
            Self {
                file,
                unwritten: Vec::new(),
            },
            stored,
        ))
    }

    pub fn write(&mut self, event: &Event, record: &Record) -> io::Result<()> {
        let line = serde_json::to_vec(&Line {
            session: event.session,
            parent: event.parent,
            at: event.at,
            record,
        })?;
        self.unwritten.extend(line.iter().chain(b"\n"));
        while !self.unwritten.is_empty() {
            match self.file.write(&self.unwritten)? {
                0 => return Err(io::ErrorKind::WriteZero.into()),
                length => _ = self.unwritten.drain(..length),
            }
        }
        Ok(())
    }

    fn lock(folder: &Path) -> Result<File> {
        let path = folder.join(FILE);
        let file = File::options()
            .append(true)
            .open(&path)
            .map_err(Error::io("open", &path))?;
        // A listing holds the lock for an instant, and so does a child between its fork and its exec.
        for _ in 0..20 {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::WouldBlock) => {
                    std::thread::sleep(std::time::Duration::from_millis(10))
                }
                Err(TryLockError::Error(error)) => return Err(Error::io("lock", &path)(error)),
            }
        }
        Err(Error::new("this run is open in another greenroom")
            .hint("wait for it, or quit that one"))
    }
}

impl Stored {
    /// The run that [`find`] takes `id` to mean.
    pub fn named(env: &Environment, id: &str) -> Result<Self> {
        Self::read(&find(env, id)?)
    }

    pub fn read(folder: &Path) -> Result<Self> {
        Self::read_from(folder).map(|(stored, _)| stored)
    }

    /// Also gives the length of the whole lines.
    fn read_from(folder: &Path) -> Result<(Self, u64)> {
        let path = folder.join(FILE);
        let mut file = BufReader::new(File::open(&path).map_err(Error::io("open", &path))?);
        let (mut line, mut length, mut header, mut events) = (Vec::new(), 0, None, Vec::new());
        while file
            .read_until(b'\n', &mut line)
            .map_err(Error::io("read", &path))?
            > 0
            && line.ends_with(b"\n")
        {
            let damaged = |error| {
                Error::new(format!(
                    "{}:{}: the journal is damaged: {error}",
                    path.display(),
                    events.len() + 2
                ))
            };
            match &header {
                None if is_later(&line) => {
                    return Err(Error::new("this run was stored by a later greenroom")
                        .hint("update greenroom"));
                }
                None => {
                    header = Some(
                        serde_json::from_slice::<Header>(&line)
                            .map_err(Error::io("read", &path))?,
                    )
                }
                Some(_) => {
                    let Line {
                        session,
                        parent,
                        at,
                        record,
                    } = serde_json::from_slice(&line).map_err(damaged)?;
                    events.push(Event {
                        session,
                        parent,
                        at,
                        news: News::Record(record),
                    });
                }
            }
            length += line.len() as u64;
            line.clear();
        }
        Ok((
            Self {
                header: header.ok_or_else(|| Error::new(format!("{} is empty", path.display())))?,
                folder: folder.to_owned(),
                events,
            },
            length,
        ))
    }

    pub fn records(&self, session: SessionId) -> impl Iterator<Item = &Record> {
        self.events
            .iter()
            .filter(move |event| event.session == session)
            .filter_map(Event::record)
    }
}

/// Keeps a file's contents with a run, and gives the name by which they are found.
pub fn keep(folder: &Path, contents: &[u8]) -> io::Result<String> {
    let digest = text::digest(contents);
    let path = folder.join("contents").join(&digest);
    if !path.exists() {
        disk::make_private(folder)?;
        disk::write(&path, contents)?;
    }
    Ok(digest)
}

pub fn kept(folder: &Path, digest: &str) -> io::Result<Vec<u8>> {
    std::fs::read(folder.join("contents").join(digest))
}

fn is_later(header: &[u8]) -> bool {
    serde_json::from_slice::<serde_json::Value>(header)
        .is_ok_and(|header| header["version"].as_u64() > Some(VERSION.into()))
}

/// Reads only the two ends of a journal.
fn glance(path: &Path) -> Option<Listed> {
    let mut file = File::open(path).ok()?;
    let mut first = String::new();
    BufReader::new(&file).read_line(&mut first).ok()?;
    let header = serde_json::from_str(&first)
        .ok()
        .filter(|_| first.ends_with('\n'))?;
    let mut tail = Vec::new();
    file.seek(SeekFrom::Start(
        file.metadata().ok()?.len().saturating_sub(32 << 10),
    ))
    .and_then(|_| file.read_to_end(&mut tail))
    .ok()?;
    let lines = tail
        .rsplit(|byte| *byte == b'\n')
        .filter_map(|line| serde_json::from_slice::<Line<Record>>(line).ok());
    let last = lines
        .filter(|line| line.session == ROOT)
        .find(|line| !matches!(line.record, Record::Notice { .. }));
    let standing = match last.map(|line| line.record) {
        Some(Record::TurnEnded { status, .. }) => Standing::Ended(status),
        _ if file.try_lock_shared().is_err() => Standing::Running,
        _ => Standing::Interrupted,
    };
    Some(Listed { header, standing })
}

impl std::fmt::Display for Standing {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Ended(status) => status.name(),
            Self::Running => "running",
            Self::Interrupted => "interrupted",
        })
    }
}
