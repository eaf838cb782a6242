//! Reads the files that a scan found, and makes an index entry of each definition in them.

use std::borrow::Cow;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use super::loadable::Loadable;
use super::roots::Root;
use super::scan::ScannedFile;
use super::{Entry, Listing, parallel};
use crate::definition::{Code, CustomTool, Diagnostic, Dialect, Kind, Origin, Source, name_key};
use crate::dialect::{self, Document, Parsed, dialect_of_file_name};
use crate::disk;
use crate::environment::Flags;

/// How much of an unreadable file is searched for its name.
const PREFIX_BYTES: u64 = 4096;

/// The definitions in one file.
pub type Definitions<T> = Vec<Parsed<Arc<T>>>;

/// A file on its way into an index.
pub struct FileSlot<'a, T> {
    pub file: &'a ScannedFile,
    /// What the file parses into, if that is known yet.
    pub definitions: Option<Definitions<T>>,
    pub entries: Vec<Entry<T>>,
}

/// Reads a `tool.yaml`.
pub fn read_custom_tool(origin: &Origin) -> Result<CustomTool, Diagnostic> {
    let text = disk::read_text(origin)?;
    let document = Document::parse(&text, origin)?;
    dialect::custom_tool(&document.root()).map_err(|error| error.diagnostic(Code::Syntax))
}

/// Fills in the definitions and entries of the files under root number `root_position`, on several
/// threads if many have to be read.
pub fn fill_slots<T: Loadable>(
    slots: &mut [FileSlot<T>],
    root: &Root,
    root_position: usize,
    flags: &Flags,
) {
    let unread = slots.iter().filter(|slot| slot.definitions.is_none());
    let thread_count = parallel::thread_count(unread.count(), flags);
    parallel::for_each(slots, thread_count, |slot| {
        slot.fill(root, root_position, flags.host);
    });
}

impl<T: Loadable> FileSlot<'_, T> {
    fn fill(&mut self, root: &Root, root_position: usize, host: Option<Dialect>) {
        let file = self.file;
        let origin = Origin::new(&file.path, root.owner.clone());
        let definitions = self
            .definitions
            .get_or_insert_with(|| read_file(&origin, root));
        let to_entry = |mut definition| {
            T::apply_side_files(&mut definition, &origin, host);
            entry(definition, file, root, root_position)
        };
        self.entries = definitions.iter().cloned().map(to_entry).collect();
    }
}

/// Makes the entry of a definition in `file`, whose root is number `root_position` in the index.
pub fn entry<T: Loadable>(
    definition: Parsed<Arc<T>>,
    file: &ScannedFile,
    root: &Root,
    root_position: usize,
) -> Entry<T> {
    let Parsed {
        value,
        mut diagnostics,
    } = definition;
    // An agent without a name stands in for a file that could not be read.
    let agent = value.as_agent().filter(|agent| !agent.name.is_empty());
    let origin = match agent {
        Some(agent) => agent.origin.clone(),
        None => Origin::new(&file.path, root.owner.clone()),
    };
    let path_name = name_from_path(&origin.path, T::KIND);
    let mut name = match value.name() {
        "" if T::KIND == Kind::Prompt => namespace_of(&origin, root) + &path_name,
        "" => path_name.clone(),
        declared => declared.to_owned(),
    };
    if let Some(overridden) = &root.overrides {
        apply_override(overridden, file, &mut name, &mut diagnostics);
    }
    // A tool's configuration holds many definitions, and its name is none of theirs.
    let path_name = if dialect::is_json(&origin.path) {
        &name
    } else {
        &path_name
    };
    let mut aliases = Cow::Borrowed(value.aliases());
    // Claude Code puts the subfolders of a plugin's agent before its name.
    if T::KIND == Kind::Agent && root.is_plugins() {
        aliases.to_mut().push(namespace_of(&origin, root) + &name);
    }
    let keys = lookup_keys(&name, path_name, &aliases, root);

    let is_manifest = origin.path.file_stem().is_some_and(|stem| stem == "bundle");
    if let Some(collection) = &root.collection
        && collection.prefixes_names()
        && (agent.is_some() || T::KIND == Kind::Prompt)
        && !is_manifest
    {
        name = format!("{}:{name}", collection.name());
    }
    let dialect = match agent {
        Some(agent) => Some(agent.dialect),
        None => dialect_of_file_name(&origin.path).or(root.dialect),
    };
    let listing = Listing {
        name,
        description: value.description().to_owned(),
        kind: value.kind(),
        dialect: dialect.unwrap_or_default(),
        source: root.source,
        origin,
        diagnostics,
        winner_index: None,
        shadowed_by: None,
        shadow_count: 0,
        keys,
        collection: root.collection.clone(),
        root_index: root_position,
        link_target: None,
        boundary: None,
        stamp: file.stamp,
        prediction: None,
        export: value.export().cloned().map(Box::new),
        follows_source: false,
    };
    Entry::new(listing, value)
}

fn read_file<T: Loadable>(origin: &Origin, root: &Root) -> Definitions<T> {
    let dialect = dialect_of_file_name(&origin.path).or(root.dialect);
    let definitions = match disk::read_text(origin) {
        Ok(text) => T::parse(&text, origin, dialect),
        Err(error) => vec![Parsed {
            value: parse_prefix(origin, root),
            diagnostics: vec![error],
        }],
    };
    // `collect` would keep the first list's memory, which has room for each whole value.
    let mut shared = Vec::with_capacity(definitions.len());
    for Parsed { value, diagnostics } in definitions {
        let value = Arc::new(value);
        shared.push(Parsed { value, diagnostics });
    }
    shared
}

/// Parses the start of a file that cannot be read whole, so that it still takes its declared name.
fn parse_prefix<T: Loadable>(origin: &Origin, root: &Root) -> T {
    let prefix = read_prefix(&origin.path).unwrap_or_default();
    let definitions = T::parse(&String::from_utf8_lossy(&prefix), origin, root.dialect);
    let first = definitions.into_iter().next();
    first.map(|parsed| parsed.value).unwrap_or_default()
}

fn read_prefix(path: &Path) -> io::Result<Vec<u8>> {
    let (file, _) = disk::open(path)?;
    let mut prefix = Vec::new();
    file.take(PREFIX_BYTES).read_to_end(&mut prefix)?;
    Ok(prefix)
}

/// Returns the name of a skill's folder, or the stem of any other file.
pub fn name_from_path(path: &Path, kind: Kind) -> String {
    if kind != Kind::Skill {
        return dialect::stem(path);
    }
    let dir_name = path.parent().and_then(Path::file_name).unwrap_or_default();
    dir_name.to_string_lossy().into_owned()
}

/// Returns the subfolders of `root` that a file is in, as the start of a name: the command
/// `git/push.md` is `git:push`.
fn namespace_of(origin: &Origin, root: &Root) -> String {
    let subfolders = origin.dir().strip_prefix(&root.path);
    dialect::host::namespace(subfolders.unwrap_or(Path::new("")))
}

/// Gives a file that a variable names the name of the agent that it replaces.
fn apply_override(
    overridden: &str,
    file: &ScannedFile,
    name: &mut String,
    diagnostics: &mut Vec<Diagnostic>,
) {
    if name_key(overridden) != name_key(name) {
        *name = overridden.to_owned();
        diagnostics.retain(|diagnostic| diagnostic.code != Code::NameMismatch);
    }
    if file.stamp.is_none()
        && let Some(missing_file) = diagnostics.first_mut()
    {
        let suffix = name.to_uppercase().replace('-', "_");
        missing_file.hint =
            format!("correct or unset GREENROOM_AGENT_{suffix} or AMPLIFIER_AGENT_{suffix}");
    }
}

/// Returns the normalised names by which a definition can be looked up, its own name first.
fn lookup_keys(name: &str, path_name: &str, aliases: &[String], root: &Root) -> Vec<String> {
    let path_names_it = root.source != Source::Inline
        && root.overrides.is_none()
        && !matches!(path_name, "config" | "bundle");
    let mut keys = vec![name_key(name)];
    let mut add = |name: &str| {
        let key = name_key(name);
        if !keys.contains(&key) {
            keys.push(key);
        }
    };
    if path_names_it {
        add(path_name);
    }
    for alias in aliases {
        add(alias);
    }
    keys
}
