//! Applies what a host would make of each file to the entries of the catalog.
//!
//! With `--host`, `roots` searches only that program's folders, and [`apply`] then replaces
//! greenroom's verdicts with the program's: which files load, under which names, and which of them
//! keeps a name. The parsed definitions stay greenroom's, so a run enforces the stricter reading.
//! Without `--host`, `lint` asks for a [`Judge`] of each file's own host, and only warns.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::roots::Root;
use super::{Entry, Listing, skill_policy};
use crate::definition::{
    Code, Diagnostic, Kind, Origin, Owner, Severity, Source, limits, name_key, normalize,
};
use crate::dialect::host::{Candidate, Declaration, Duplicates, Format, Host, Loaded, Refusal};
use crate::dialect::{self, DialectSpec, Document, Scope};
use crate::disk;
use crate::settings::Settings;

/// What the program that `--host` names does with a definition.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Prediction {
    /// It loads the definition, and tells its model of it.
    Offered,
    /// It loads the definition, and keeps it from its model.
    Withheld,
    Refused,
    /// It does not look at the file, or the file switches itself off. The definition is left out
    /// of lists, and can still be called by name.
    Unread,
}

/// One host's rules for one file.
#[derive(Clone, Copy)]
pub struct Judge<'a> {
    pub host: &'static Host,
    pub format: &'static Format,
    listing: &'a Listing,
    root: &'a Root,
}

impl<'a> Judge<'a> {
    /// Returns the rules of `host` for a file under `root`, if it has any for such a file.
    pub fn new(host: &'static Host, listing: &'a Listing, root: &'a Root) -> Option<Self> {
        let has_own_file = !matches!(listing.source, Source::Inline | Source::Bundled)
            && !dialect::is_json(&listing.origin.path);
        let is_prompt_file =
            listing.kind == Kind::Prompt && DialectSpec::of(listing.dialect).commands.is_none();
        let mut folders = listing.origin.path.ancestors();
        let is_hosts_own =
            folders.any(|folder| host.bundled_folders.iter().any(|it| folder.ends_with(it)));
        if !has_own_file || is_prompt_file || is_hosts_own {
            return None;
        }
        Some(Self {
            host,
            format: host.format(listing.kind, root.is_plugins())?,
            listing,
            root,
        })
    }

    /// Loads `text` as the host would if it were the file's.
    pub fn load(self, text: &str) -> Result<Loaded, Refusal> {
        let Self { listing, root, .. } = self;
        let path = &*listing.origin.path;
        let is_named = listing.plugin().is_some_and(|it| it.names_file(path));
        let is_searched = !root.is_stray && root.path != path && !is_named;
        let has_bad_bytes = |diagnostic: &Diagnostic| diagnostic.code == Code::NotUtf8;
        let relative_path = if is_searched {
            path.strip_prefix(&root.path).ok()
        } else {
            None
        };
        self.format.load(Candidate {
            path,
            relative_path,
            text,
            is_utf8: !listing.diagnostics.iter().any(has_bad_bytes),
            is_link: listing.stamp.is_some_and(|stamp| stamp.is_link),
            declaration: declaration_of(listing).as_ref(),
        })
    }

    /// Returns whether a file in a skill's folder keeps the skill from this host's model.
    pub fn is_withheld_by_policy(self) -> bool {
        skill_policy::keeps_manual(&self.listing.origin, self.host.dialect)
    }

    /// Returns a `host-refuses` diagnostic for each fault in `text`.
    pub fn explain(self, refusal: &Refusal, text: &str, severity: Severity) -> Vec<Diagnostic> {
        let title = self.host.title;
        let verdict = if refusal.is_fatal {
            format!("{title} does not start while this file is there")
        } else {
            format!("{title} does not load this file")
        };
        let mut diagnostics = Vec::new();
        for fault in &refusal.faults {
            let origin = &self.listing.origin;
            let diagnostic = fault.diagnostic(Code::HostRefuses, &verdict, text, origin);
            diagnostics.push(diagnostic.with_severity(severity));
        }
        diagnostics
    }
}

/// Gives `entries`, which are in the order of `roots`, the verdicts of `host`.
pub fn apply<T>(
    host: &'static Host,
    entries: &mut Vec<Entry<T>>,
    roots: &[Root],
    settings: &Settings,
) {
    // What a host comes with is none of the user's files, wherever it keeps it.
    for folder in host.bundled_folders {
        let folder = settings.env.path_in(Scope::User, folder);
        entries.retain(|entry| !entry.origin.path.starts_with(&folder));
    }
    for entry in entries.iter_mut() {
        let listing = &mut entry.listing;
        let Some(root) = roots.get(listing.root_index) else {
            continue;
        };
        listing.prediction = Some(predict(host, listing, root));
        if listing.prediction != Some(Prediction::Refused) {
            warn_of_missing_trust(host, listing, settings);
        }
    }
    // A README among agents is not meant as one.
    entries.retain(|entry| {
        entry.prediction != Some(Prediction::Refused)
            || !dialect::is_documentation(&entry.origin.path)
    });

    let Some(kind) = entries.first().map(|entry| entry.kind) else {
        return;
    };
    match host.format(kind, false) {
        Some(format) => resolve_names(host, format.duplicates, entries, roots),
        None if kind == Kind::Instructions => resolve_replacements(host, entries, roots),
        None => resolve_names(host, Duplicates::FirstWins, entries, roots),
    }
}

/// Returns what the settings beside an agent's folder say of it, as Codex's `config.toml` can.
pub fn declaration_of(listing: &Listing) -> Option<Declaration> {
    let spec = DialectSpec::of(listing.dialect);
    if listing.kind != Kind::Agent || !spec.agents.named_in_config {
        return None;
    }
    let path = &*listing.origin.path;
    let mut folders = path.ancestors().skip(1);
    let tool_folder = folders.find(|folder| folder.ends_with(spec.files.project_dir));
    let mut declared = declared_agents(tool_folder.or(listing.origin.dir().parent())?).into_iter();
    let (_, declaration) = declared.find(|(file, _)| file == path)?;
    Some(declaration)
}

/// Returns the agents that the `config.toml` in `folder` declares, each with its file.
pub fn declared_agents(folder: &Path) -> Vec<(PathBuf, Declaration)> {
    let config = Origin::new(folder.join("config.toml"), Owner::Project);
    let text = disk::read_text(&config).unwrap_or_default();
    let Ok(document) = Document::parse(&text, &config) else {
        return Vec::new();
    };
    let mut agents = Vec::new();
    for (name, table) in document.root().value["agents"]
        .as_object()
        .into_iter()
        .flatten()
    {
        if let Some(file) = table["config_file"].as_str() {
            let declaration = Declaration {
                name: name.clone(),
                description: table["description"].as_str().map(str::to_owned),
            };
            agents.push((normalize(&folder.join(file)), declaration));
        }
    }
    agents
}

/// Judges one file, and gives `listing` the host's name, description and diagnostics.
fn predict(host: &'static Host, listing: &mut Listing, root: &Root) -> Prediction {
    if root.is_unread_by_host {
        return Prediction::Unread;
    }
    if host.dialect == dialect::PLUGINS.dialect
        && let Some(plugin) = listing.plugin()
        && let Some(cause) = &plugin.refused_at
    {
        let message = format!(
            "{} does not load this file: it refuses its plugin",
            host.title
        );
        let hint = format!("correct {cause}");
        let error = Diagnostic::new(Code::HostRefuses, &listing.origin, message, hint);
        listing
            .diagnostics
            .insert(0, error.with_severity(Severity::Error));
        return Prediction::Refused;
    }
    let Some(judge) = Judge::new(host, listing, root) else {
        return Prediction::Offered;
    };
    let escapes = |diagnostic: &Diagnostic| diagnostic.code == Code::Escapes;
    if listing.diagnostics.iter().any(escapes) {
        return Prediction::Refused;
    }
    let Ok(bytes) = disk::read_bytes(&listing.origin.path, limits::FILE_BYTES) else {
        return Prediction::Refused;
    };
    let text = String::from_utf8_lossy(&bytes);
    let loaded = match judge.load(&text) {
        Ok(loaded) => loaded,
        Err(refusal) => {
            let mut diagnostics = judge.explain(&refusal, &text, Severity::Error);
            diagnostics.append(&mut listing.diagnostics);
            listing.diagnostics = diagnostics;
            return Prediction::Refused;
        }
    };

    let is_withheld = loaded.is_withheld || judge.is_withheld_by_policy();

    for diagnostic in &mut listing.diagnostics {
        if diagnostic.is_error() {
            diagnostic.hint += "; until then greenroom does not run it";
            *diagnostic = diagnostic.clone().with_severity(Severity::Warning);
        }
    }
    let is_named_by_host = match listing.kind {
        Kind::Agent => listing.collection.is_none() || root.is_plugins(),
        Kind::Prompt => false,
        _ => listing.collection.is_none(),
    };
    if is_named_by_host && root.overrides.is_none() {
        rename(listing, loaded.name);
    }
    listing.description = loaded.description;
    if loaded.is_disabled {
        Prediction::Unread
    } else if is_withheld {
        Prediction::Withheld
    } else {
        Prediction::Offered
    }
}

/// Gives a listing the host's name for it. The other names still find it.
fn rename(listing: &mut Listing, name: String) {
    let key = name_key(&name);
    listing.keys.retain(|other| *other != key);
    listing.keys.insert(0, key);
    listing.name = match &listing.collection {
        Some(plugin) if plugin.prefixes_names() => format!("{}:{name}", plugin.name()),
        _ => name,
    };
}

/// Warns that the host loads a project's agent only after a step of its user's. Trusting the
/// project in greenroom stands for that step.
fn warn_of_missing_trust(host: &Host, listing: &mut Listing, settings: &Settings) {
    let is_trusted = settings.env.flags.trust || settings.trust.project.trusted;
    if let Some(condition) = host.project_agents_need
        && listing.kind == Kind::Agent
        && listing.origin.owner == Owner::Project
        && !is_trusted
    {
        let message = format!("{} loads a project's agent only {condition}", host.title);
        let hint = "it is shown as if that were done; `--trust` silences this";
        let warning = Diagnostic::new(Code::HostTrust, &listing.origin, message, hint);
        listing.diagnostics.push(warning);
    }
}

/// Decides between the loaded entries that compete for a name.
fn resolve_names<T>(host: &Host, rule: Duplicates, entries: &mut [Entry<T>], roots: &[Root]) {
    let mut first_with_key = HashMap::new();
    for position in 0..entries.len() {
        let listing = &entries[position].listing;
        if !listing.is_loaded_by_host() {
            continue;
        }
        let key = match roots.get(listing.root_index) {
            Some(root) if rule == Duplicates::FileNameDecides => path_key(listing, root),
            _ => listing.name.clone(),
        };
        // Each plugin has names of its own.
        let plugin = listing.collection.as_ref().map(|plugin| plugin.dir.clone());
        let first = *first_with_key.entry((plugin, key)).or_insert(position);
        if first == position {
            continue;
        }
        let in_one_folder = entries[first].root_index == listing.root_index;
        match (rule, in_one_folder) {
            (Duplicates::AllKept, _) => {}
            (Duplicates::Merged, false) => {
                let effect = "it merges the two, and greenroom runs only the first";
                warn_both(host, entries, [first, position], effect);
            }
            (Duplicates::Unordered, _) | (Duplicates::FolderDecides | Duplicates::Merged, true) => {
                let effect = "which one it keeps depends on the order in which it reads them";
                warn_both(host, entries, [first, position], effect);
            }
            _ => shadow(entries, first, position),
        }
    }
}

/// Returns a file's path below its root, without its extensions.
fn path_key(listing: &Listing, root: &Root) -> String {
    let folder = listing.origin.dir().strip_prefix(&root.path);
    let path = folder
        .unwrap_or(Path::new(""))
        .join(dialect::stem(&listing.origin.path));
    path.to_string_lossy().into_owned()
}

/// Shadows each instruction file that the host reads only in the absence of another.
fn resolve_replacements<T>(host: &Host, entries: &mut [Entry<T>], roots: &[Root]) {
    let place_of = |entry: &Entry<T>| {
        let root = roots.get(entry.root_index)?;
        Some((root.location?, root.base.clone()))
    };
    for position in 0..entries.len() {
        let Some((location, base)) = place_of(&entries[position]) else {
            continue;
        };
        let Some(source) = host.instruction_source(&location) else {
            continue;
        };
        let replaces = |other: &Entry<T>| {
            place_of(other).is_some_and(|(other, other_base)| {
                other.scope == location.scope
                    && other_base == base
                    && source.replaced_by.contains(&other.path)
            })
        };
        if let Some(winner) = entries.iter().position(replaces) {
            shadow(entries, winner, position);
        }
    }
}

fn shadow<T>(entries: &mut [Entry<T>], winner: usize, loser: usize) {
    entries[winner].listing.shadow_count += 1;
    let winner_path = entries[winner].origin.path.clone();
    let loser = &mut entries[loser].listing;
    loser.winner_index = Some(winner);
    loser.shadowed_by = Some(winner_path);
}

fn warn_both<T>(host: &Host, entries: &mut [Entry<T>], pair: [usize; 2], effect: &str) {
    for (this, other) in [(pair[0], pair[1]), (pair[1], pair[0])] {
        let other_path = entries[other].origin.path.clone();
        let listing = &mut entries[this].listing;
        let message = format!(
            "{} also finds `{}` in {}: {effect}",
            host.title,
            listing.name,
            other_path.display()
        );
        let hint = "rename or remove one of the two";
        let warning = Diagnostic::new(Code::Shadowed, &listing.origin, message, hint);
        listing.diagnostics.push(warning);
    }
}
