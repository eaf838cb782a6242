//! Reads which plugins the user has installed in Claude Code, and which of them are enabled.
//!
//! greenroom never writes these records. The tool's cache also holds disabled plugins and old
//! versions, so nothing in it counts unless the records name it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::definition::{Diagnostic, Origin, Owner, TrustKind};
use crate::dialect::plugin::{self, Declaration, MarketplaceEntry};
use crate::dialect::{DialectSpec, Document, PLUGINS, Scope};
use crate::disk;
use crate::environment::Environment;
use crate::trust::TrustChecker;

/// The record of the installed plugins.
pub struct Records {
    pub file: PathBuf,
    /// Why the record cannot be read.
    pub error: Option<Diagnostic>,
    installations: Vec<Installation>,
}

/// One installed copy of a plugin.
pub struct Installation {
    /// `plugin@marketplace`.
    id: String,
    pub dir: PathBuf,
    /// Whether it was installed for this project alone.
    is_for_project: bool,
}

impl Records {
    /// Reads the installations that hold in this project, one for each plugin.
    pub fn read(env: &Environment) -> Self {
        let mut records = Self {
            file: env.path_in(Scope::User, PLUGINS.installed),
            error: None,
            installations: Vec::new(),
        };
        if !disk::is_file(&records.file) {
            return records;
        }
        match read_json(&Origin::new(&records.file, Owner::User)) {
            Ok(root) => {
                for (id, copies) in root["plugins"].as_object().into_iter().flatten() {
                    records.installations.extend(choose(id, copies, env));
                }
            }
            Err(error) => records.error = Some(error),
        }
        records
    }

    /// Returns the installations that the settings enable. An installed plugin's hooks need no
    /// trust, so a project needs it to enable one that the user has not chosen for it.
    pub fn enabled(self, env: &Environment, checker: &mut TrustChecker) -> Vec<Installation> {
        let mut installations = self.installations;
        if installations.is_empty() {
            return installations;
        }
        let switches = enabling_settings(env);
        installations.retain(|installation| {
            let Some(origin) = switches.get(&installation.id) else {
                return false;
            };
            let item = format!("enable the plugin {}", installation.id);
            installation.is_for_project || checker.is_trusted(TrustKind::Setting, item, origin)
        });
        installations
    }
}

impl Installation {
    /// Returns the plugin's entry in its marketplace or, failing that, one with only its name.
    pub fn marketplace_entry(&self, env: &Environment) -> MarketplaceEntry {
        let (name, marketplace) = self.id.rsplit_once('@').unwrap_or((&self.id, ""));
        let mut entries = entries_of(marketplace, env).unwrap_or_default().into_iter();
        let entry = entries.find(|entry| entry.declaration.name.as_deref() == Some(name));
        entry.unwrap_or_else(|| MarketplaceEntry {
            origin: Origin::new(&self.dir, Owner::User),
            source: None,
            declaration: Declaration {
                name: Some(name.to_owned()),
                ..Declaration::default()
            },
        })
    }
}

/// Picks the copy that was installed for this project, else the one for all projects.
fn choose(id: &str, copies: &Value, env: &Environment) -> Option<Installation> {
    // The first version of the record has one copy in place of a list.
    let copies = copies
        .as_array()
        .map_or(std::slice::from_ref(copies), Vec::as_slice);
    let is_for_project = |copy: &&Value| {
        let project = copy["projectPath"].as_str();
        project.is_some_and(|project| disk::resolve(Path::new(project)) == env.project)
    };
    let for_project = copies.iter().find(is_for_project);
    let copy = for_project.or(copies.iter().find(|copy| copy["projectPath"].is_null()))?;
    Some(Installation {
        id: id.to_owned(),
        dir: env.absolute_path(copy["installPath"].as_str()?, &env.home),
        is_for_project: for_project.is_some(),
    })
}

/// Returns, for each enabled plugin, the first of the settings that enable it. A file that cannot
/// be read is reported with the settings.
fn enabling_settings(env: &Environment) -> BTreeMap<String, Origin> {
    let files = &DialectSpec::of(PLUGINS.dialect).files.settings;
    let mut origins = Vec::new();
    if let Some(path) = files.user {
        origins.push(Origin::new(env.path_in(Scope::User, path), Owner::User));
    }
    for path in files.project.iter().chain(&files.local) {
        origins.push(Origin::new(env.project.join(path), env.project_owner()));
    }

    let mut enabled = BTreeMap::new();
    for origin in origins {
        let text = disk::read_text(&origin).unwrap_or_default();
        let Ok(document) = Document::parse(&text, &origin) else {
            continue;
        };
        let Some(switches) = document.root().get(PLUGINS.enabled_key) else {
            continue;
        };
        for switch in switches.entries().unwrap_or_default() {
            if switch.flag().unwrap_or(false) {
                enabled
                    .entry(switch.key.to_owned())
                    .or_insert(switch.origin());
            } else {
                enabled.remove(switch.key);
            }
        }
    }
    enabled
}

fn entries_of(marketplace: &str, env: &Environment) -> Option<Vec<MarketplaceEntry>> {
    let known = env.path_in(Scope::User, PLUGINS.known_marketplaces);
    let known = read_json(&Origin::new(known, Owner::User)).ok()?;
    let dir = Path::new(known[marketplace]["installLocation"].as_str()?);
    let file = Origin::new(dir.join(PLUGINS.marketplace), Owner::User);
    Some(plugin::marketplace(&disk::read_text(&file).ok()?, &file).value)
}

fn read_json(file: &Origin) -> Result<Value, Diagnostic> {
    let text = disk::read_text(file)?;
    let document = Document::parse(&text, file)?;
    Ok(document.root().value.clone())
}
