//! All the files of one kind, in the order in which they take names.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::collection::{Collection, STOOD_IN_FOR};
use super::roots::Root;
use crate::definition::{Code, Diagnostic, Dialect, Kind, Origin, Severity, Source, name_key};
use crate::disk::Stamp;
use crate::error::{Error, Result};
use crate::text;

/// What is known of a file whatever its kind.
#[derive(Debug, Clone)]
pub struct Listing {
    /// As listed: a collection's agent is `collection:name`.
    pub name: String,
    pub description: String,
    pub kind: Kind,
    pub dialect: Dialect,
    pub source: Source,
    pub origin: Origin,
    pub diagnostics: Vec<Diagnostic>,
    /// The index of the entry that has its name.
    pub winner: Option<usize>,
    pub shadowed_by: Option<Arc<Path>>,
    /// How many files it shadows.
    pub shadows: usize,
    /// Its bare name, then its other spellings, each as a `name_key`.
    pub keys: Vec<String>,
    pub collection: Option<Arc<Collection>>,
    /// The index of its root.
    pub root: usize,
    /// Where it leads, if it is reached through a link.
    pub target: Option<PathBuf>,
    /// The folder which none of a skill's files may leave.
    pub boundary: Option<Arc<Path>>,
    pub stamp: Option<Stamp>,
}

#[derive(Debug)]
pub struct Entry<T> {
    pub listing: Listing,
    value: Arc<T>,
}

pub struct Shelf<T> {
    pub entries: Vec<Entry<T>>,
    pub roots: Vec<Root>,
    kind: Kind,
    by_key: HashMap<String, Vec<usize>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    Ok,
    Warning,
    Broken,
}

impl<T> Entry<T> {
    pub fn new(listing: Listing, value: Arc<T>) -> Self {
        Self { listing, value }
    }

    /// Returns the definition for running it, or the file's first error if the file is broken.
    pub fn value(&self) -> Result<&Arc<T>> {
        self.ensure_valid()?;
        Ok(&self.value)
    }

    /// Returns whatever could be parsed, even from a broken file, where a restriction may be
    /// missing. This is for display and linting. Use [`Self::value`] for what will run.
    pub fn parsed(&self) -> &Arc<T> {
        &self.value
    }

    /// Marks the entry as broken, and forgets what was read from its file.
    pub(super) fn reject(&mut self, error: Diagnostic)
    where
        T: Default,
    {
        self.listing.diagnostics = vec![error];
        self.listing.description.clear();
        self.value = Arc::default();
    }
}

impl<T> std::ops::Deref for Entry<T> {
    type Target = Listing;

    fn deref(&self) -> &Listing {
        &self.listing
    }
}

impl Health {
    pub fn of<'a>(diagnostics: impl IntoIterator<Item = &'a Diagnostic>) -> Self {
        match diagnostics.into_iter().map(Diagnostic::severity).max() {
            Some(Severity::Error) => Self::Broken,
            Some(Severity::Warning) => Self::Warning,
            _ => Self::Ok,
        }
    }
}

impl Listing {
    pub fn health(&self) -> Health {
        Health::of(&self.diagnostics)
    }

    /// Fails if the file is broken.
    pub fn ensure_valid(&self) -> Result<()> {
        self.diagnostics
            .iter()
            .find(|found| found.is_error())
            .map_or(Ok(()), |error| Err(error.into()))
    }

    pub fn is_usable(&self) -> bool {
        self.winner.is_none() && self.health() != Health::Broken
    }

    /// Whether both stand for the same definition, perhaps in two snapshots.
    pub fn is(&self, other: &Self) -> bool {
        self.origin.path == other.origin.path && self.name == other.name
    }
}

impl<T> Shelf<T> {
    pub(super) fn new(
        kind: Kind,
        roots: Vec<Root>,
        mut entries: Vec<Entry<T>>,
        ignored: &[Code],
    ) -> Self {
        let mut by_key: HashMap<String, Vec<usize>> = HashMap::with_capacity(entries.len());
        for index in 0..entries.len() {
            let entry = &entries[index];
            let rivals = entry
                .keys
                .first()
                .and_then(|key| by_key.get(key))
                .map_or(&[][..], Vec::as_slice);
            let takes_name = |earlier: &&usize| {
                let earlier = &entries[**earlier];
                let same_collection = || {
                    earlier
                        .collection
                        .iter()
                        .zip(&entry.collection)
                        .any(|(one, other)| one.answers_to(other.name()))
                };
                earlier.keys.first() == entry.keys.first()
                    && (!entry.name.contains(':') || same_collection())
            };
            if let Some(&winner) = rivals
                .iter()
                .find(takes_name)
                .filter(|_| kind != Kind::Instructions)
            {
                let warning = shadow_warning(&entries[winner], entry, &roots);
                let path = entries[winner].origin.path.clone();
                entries[winner].listing.shadows += 1;
                let loser = &mut entries[index].listing;
                (loser.winner, loser.shadowed_by) = (Some(winner), Some(path));
                loser.diagnostics.extend(warning);
            }
            entries[index]
                .listing
                .diagnostics
                .retain(|found| found.is_error() || !ignored.contains(&found.code));
            for key in &entries[index].keys {
                by_key.entry(key.clone()).or_default().push(index);
            }
        }
        Self {
            entries,
            roots,
            kind,
            by_key,
        }
    }

    pub(super) fn empty(kind: Kind) -> Self {
        Self::new(kind, Vec::new(), Vec::new(), &[])
    }

    pub fn listings(&self) -> impl Iterator<Item = &Listing> {
        self.entries.iter().map(|entry| &entry.listing)
    }

    /// Those that have their name and are not broken.
    pub fn usable(&self) -> impl Iterator<Item = &Entry<T>> {
        self.entries.iter().filter(|entry| entry.is_usable())
    }

    /// The entry that a name means: `name`, `collection:name`, `name@dialect`, or a path or glob that fits one file.
    pub fn find(&self, name: &str) -> Option<&Entry<T>> {
        let found = self.candidates(name);
        found.first().copied().filter(|first| {
            !is_path(name)
                || found
                    .iter()
                    .all(|other| other.is(first) || other.winner.is_some())
        })
    }

    /// The same, with an error that says what to do.
    pub fn get(&self, name: &str) -> Result<&Entry<T>> {
        self.find(name)
            .ok_or_else(|| match self.candidates(name).len() {
                0 => Error::new(format!("there is no {} named `{name}`", self.kind))
                    .hint(self.suggestion(name)),
                several => {
                    Error::new(format!("`{name}` fits {several} files")).hint("name one of them")
                }
            })
    }

    pub fn suggestion(&self, name: &str) -> String {
        let names = self.entries.iter().flat_map(|entry| {
            [
                entry.name.as_str(),
                entry.name.rsplit(':').next().unwrap_or_default(),
            ]
        });
        let command = if self.kind == Kind::Profile {
            "profile".to_owned()
        } else {
            format!("{}s", self.kind)
        };
        text::suggest(
            name,
            names,
            &format!("`greenroom {command} list` shows them all"),
        )
    }

    pub fn same_as(&self, listing: &Listing) -> Option<&Entry<T>> {
        self.rivals(listing).find(|entry| entry.is(listing))
    }

    /// All entries that answer to the bare name of this one, itself included.
    pub fn rivals(&self, listing: &Listing) -> impl Iterator<Item = &Entry<T>> {
        listing
            .keys
            .first()
            .and_then(|key| self.by_key.get(key))
            .into_iter()
            .flatten()
            .map(|index| &self.entries[*index])
    }

    /// Every entry that a name could mean, the winner first.
    pub fn candidates(&self, name: &str) -> Vec<&Entry<T>> {
        let name = name.trim();
        let by_name = |name: &str| {
            let key = name_key(name);
            let mut found: Vec<_> = self
                .by_key
                .get(&key)
                .into_iter()
                .flatten()
                .map(|index| &self.entries[*index])
                .collect();
            // A file's own name beats another's second spelling, except that anything beats what is bundled.
            found.sort_by_key(|entry| {
                (
                    entry.source == Source::Bundled,
                    entry.keys.first() != Some(&key),
                )
            });
            found
        };
        let whole = by_name(name);
        if !whole.is_empty() {
            return whole;
        }
        if let Some((bare, dialect)) = name
            .rsplit_once('@')
            .and_then(|(bare, tool)| Some((bare, tool.to_lowercase().parse::<Dialect>().ok()?)))
        {
            return self
                .candidates(bare)
                .into_iter()
                .filter(|entry| entry.dialect == dialect)
                .collect();
        }
        if let Some((collection, bare)) = name.split_once(':') {
            let bare = if is_path(bare) {
                crate::dialect::stem(Path::new(bare))
            } else {
                bare.to_owned()
            };
            let within = |wanted: &str| {
                let found = by_name(&bare).into_iter();
                found
                    .filter(|entry| {
                        entry
                            .collection
                            .as_ref()
                            .is_some_and(|own| own.answers_to(wanted))
                    })
                    .collect::<Vec<_>>()
            };
            let installed = self
                .roots
                .iter()
                .filter_map(|root| root.collection.as_ref())
                .any(|own| own.answers_to(collection));
            return within(if !installed && STOOD_IN_FOR.contains(&collection) {
                "greenroom"
            } else {
                collection
            });
        }
        if !is_path(name) {
            return Vec::new();
        }
        let pattern = if name.starts_with('/') {
            name.to_owned()
        } else {
            format!(
                "**/{}",
                name.trim_start_matches("./").trim_start_matches("../")
            )
        };
        let glob = globset::GlobBuilder::new(&pattern)
            .literal_separator(true)
            .build()
            .map(|glob| glob.compile_matcher());
        let fits = |entry: &&Entry<T>| {
            *entry.origin.path == *Path::new(name)
                || glob
                    .as_ref()
                    .is_ok_and(|glob| glob.is_match(&entry.origin.path))
        };
        self.entries.iter().filter(fits).collect()
    }
}

fn is_path(name: &str) -> bool {
    name.contains('/') || name.ends_with(".md")
}

/// Overriding is deliberate in most of its forms. What remains is two files where their author may have seen one.
fn shadow_warning(winner: &Listing, loser: &Listing, roots: &[Root]) -> Option<Diagnostic> {
    let (ahead, behind) = (roots.get(winner.root)?, roots.get(loser.root)?);
    // `.agents/skills` and `.cursor/skills` are two tools' folders, though neither has a dialect.
    let in_two_tools = ahead.dialect != behind.dialect
        || (matches!(ahead.source, Source::Project | Source::User)
            && ahead.path.parent() != behind.path.parent());
    let is_variant = in_two_tools && ahead.source == behind.source
        || (loser.kind == Kind::Agent && winner.dialect != loser.dialect);
    let is_override = loser.collection.as_ref().is_some_and(|own| !own.is_project)
        || matches!(winner.source, Source::Env | Source::Inline);
    let conflicts = if winner.root == loser.root {
        winner.dialect == loser.dialect
    } else {
        !is_variant && !is_override
    };
    (conflicts && !behind.is_stray).then(|| {
        let message = format!(
            "`{}` is taken by {}",
            loser.name,
            winner.origin.path.display()
        );
        Diagnostic::new(
            Code::Shadowed,
            &loser.origin,
            message,
            "this file is not used under that name; rename or remove one of the two",
        )
    })
}
