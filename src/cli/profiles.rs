//! `greenroom profile` and `greenroom bundle`. Both write only to greenroom's own settings.

use std::path::Path;

use clap::Subcommand;
use serde_json::{Value, json};

use super::definitions::{self, Content, Show};
use super::exit::Exit;
use super::output::{self, OutputFormat};
use super::runtime::block_on_interruptible;
use super::{sources, trust};
use crate::catalog::{Catalog, GitSource, Library};
use crate::definition::{Kind, Owner};
use crate::environment::Environment;
use crate::error::{Error, Result};
use crate::plan::Plan;
use crate::settings::set_key;
use crate::trust::Trust;

/// A folder counts as a bundle if it contains one of these.
const BUNDLE_CONTENTS: &[&str] = &[
    "bundle.md",
    "bundle.yaml",
    "agents",
    "skills",
    "profiles",
    "bundles",
    "behaviors",
    "context",
];

#[derive(Subcommand)]
pub enum Profile {
    /// List the profiles
    List(OutputFormat),
    /// Show a profile with its layers merged; when redirected, print its file
    Show(Show),
    /// Use a profile for this project, by writing .greenroom/settings.local.yaml
    Use {
        /// The profile's name
        name: String,
    },
}

#[derive(Subcommand)]
pub enum Bundle {
    /// List the bundles
    List(OutputFormat),
    /// Add a bundle's agents, skills and profiles to your user settings
    Add {
        /// A folder, or git+https://HOST/REPOSITORY@REF#subdirectory=FOLDER
        source: String,
    },
    /// Use a bundle as this project's profile, by writing .greenroom/settings.local.yaml
    Use {
        /// The bundle's name, or its file
        #[arg(value_name = "NAME-OR-FILE")]
        name: String,
    },
}

impl Profile {
    pub fn run(self, library: &Library) -> Result<Exit> {
        let catalog = library.current();
        match self {
            Self::List(format) => {
                output::note(format!("active: {}", catalog.profile_name()));
                list(Kind::Profile, &catalog, format)
            }
            Self::Show(show) => show_profile(&show, &catalog),
            Self::Use { name } => use_profile(&name, library),
        }
    }
}

impl Bundle {
    pub fn run(self, library: &Library) -> Result<Exit> {
        match self {
            Self::List(format) => list(Kind::Bundle, &library.current(), format),
            Self::Add { source } => add_bundle(&source, &library.env),
            Self::Use { name } => use_profile(&name, library),
        }
    }
}

fn list(kind: Kind, catalog: &Catalog, format: OutputFormat) -> Result<Exit> {
    let listings = catalog.profiles.listings();
    let of_kind = listings.filter(|listing| listing.kind == kind);
    definitions::list(of_kind, catalog, format)
}

fn show_profile(show: &Show, catalog: &Catalog) -> Result<Exit> {
    let entry = catalog.profiles.get(&show.name)?;
    let plan = entry.value().and_then(|profile| {
        let chain = catalog.chain_of(profile, &mut catalog.settings.trust_checker());
        chain.ensure_valid()?;
        Plan::from_layers(&chain.layers, catalog)
    });
    let instruction = match &plan {
        Ok(plan) => &plan.agent.instruction.value,
        Err(_) => &entry.parsed().agent.instruction.value,
    };
    let content = Content::Agent {
        instruction,
        plan: &plan,
    };
    show.run(entry, content, &catalog.profiles, catalog)
}

fn add_bundle(source: &str, env: &Environment) -> Result<Exit> {
    if !GitSource::is_address(source) {
        let path = env.absolute_path(source.trim_start_matches("file://"), &env.cwd);
        check_is_bundle(&path, source)?;
        return save_bundle(&path.display().to_string(), source, env);
    }

    let git = GitSource::parse(source, &Owner::User)?;
    let exit = block_on_interruptible(async {
        if let Err(error) = sources::fetch(&git, env).await {
            output::error(&error);
            return Ok(Exit::Failure);
        }
        Ok(Exit::Success)
    })?;
    if exit != Exit::Success {
        return Ok(exit);
    }
    let checkout = git.locate(env).map(|(path, _)| path).unwrap_or_default();
    check_is_bundle(&checkout, source)?;
    save_bundle(source, source, env)
}

fn check_is_bundle(path: &Path, source: &str) -> Result<()> {
    if path.is_file() || BUNDLE_CONTENTS.iter().any(|name| path.join(name).exists()) {
        return Ok(());
    }
    let error = Error::new(format!("there is no bundle at {source}"));
    Err(error.hint("give a folder that contains a bundle.md, or agents/ and skills/"))
}

/// Puts `entry` last in `bundles` in the user's settings. `source` is what the user typed.
fn save_bundle(entry: &str, source: &str, env: &Environment) -> Result<Exit> {
    let file = env.config_dir().join("settings.yaml");
    set_key(&file, "bundles", |current| {
        let mut bundles = match current {
            Value::Array(bundles) => bundles.clone(),
            Value::String(_) => vec![current.clone()],
            _ => Vec::new(),
        };
        bundles.retain(|bundle| bundle != entry);
        bundles.push(json!(entry));
        Value::Array(bundles)
    })?;
    output::note(format!("added {source} to {}", env.display_path(&file)));
    Ok(Exit::Success)
}

/// Makes a profile or a bundle, given by name or by path, the project's active profile.
fn use_profile(name_or_path: &str, library: &Library) -> Result<Exit> {
    let catalog = library.current();
    let env = catalog.env();
    let name = name_to_save(name_or_path, &catalog);
    let located = env.flag_value("--profile", &name);
    let chain = catalog.chain_by_name(&located, &mut catalog.settings.trust_checker());
    for gap in &chain.errors {
        // A layer that only has not been fetched yet is fine: the first run fetches it.
        if gap.is_error() || chain.sources.is_empty() {
            return Err(Error::new(&gap.message).hint(&gap.hint));
        }
    }

    let file = env.project.join(".greenroom/settings.local.yaml");
    set_key(&file, "profile", |_| json!(name))?;
    trust_choice(&name, &file, library)?;
    output::note(format!(
        "the profile is now {name}, in {}",
        env.display_path(&file)
    ));
    trust::name_untrusted_sources(&library.reload());
    Ok(Exit::Success)
}

/// Returns how the settings should refer to a profile. A file that the catalog knows is saved by
/// its name, so that it keeps the owner of the folder in which it was found.
fn name_to_save(name_or_path: &str, catalog: &Catalog) -> String {
    let env = catalog.env();
    let path = env.absolute_path(name_or_path, &env.cwd);
    let files = [
        path.clone(),
        path.join("bundle.md"),
        path.join("bundle.yaml"),
    ];
    let by_name = catalog.profiles.find(name_or_path);
    let mut profiles = catalog.profiles.usable();
    let by_path = profiles.find(|entry| files.iter().any(|file| *entry.origin.path == *file));

    if let Some(entry) = by_path
        && by_name.is_none_or(|named| named.is_same_as(entry))
    {
        entry.name.clone()
    } else if by_name.is_none() && path.exists() {
        env.display_path(&path)
    } else {
        name_or_path.to_owned()
    }
}

/// Trusts the setting that was just written. It is in a file of the project, but the user chose it.
fn trust_choice(name: &str, settings_file: &Path, library: &Library) -> Result<()> {
    let catalog = library.reload();
    Trust::update(&library.env, |trust| {
        for checked in &catalog.trust_checks {
            let item = &checked.item;
            let is_choice = *item.origin.path == *settings_file
                && item.text.ends_with(name.trim_start_matches('~'));
            if is_choice && !checked.trusted {
                trust.add(item, &library.env);
            }
        }
    })
}
