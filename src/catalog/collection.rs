//! Collections, plugins and bundles: folders whose content answers to `name:…`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::definition::{BUNDLED_ROOT, Dialect, Origin, Owner, Source, name_key};
use crate::{dialect, disk};

/// Amplifier's own collections, for which the bundled one stands in where they are not installed.
pub const STOOD_IN_FOR: &[&str] = &["foundation", "developer-expertise"];
pub const MANIFESTS: &[&str] = &["bundle.md", "bundle.yaml", "pyproject.toml"];
pub const PLUGIN_MANIFEST: &str = ".claude-plugin/plugin.json";

#[derive(Debug, Clone, PartialEq)]
pub struct Collection {
    /// The first is the one under which it is listed.
    names: Vec<String>,
    pub folder: PathBuf,
    pub source: Source,
    pub owner: Owner,
    pub dialect: Option<Dialect>,
    /// The project itself, whose agents are listed by their bare names.
    pub is_project: bool,
}

impl Collection {
    pub fn at(folder: &Path, source: Source, owner: Owner, dialect: Option<Dialect>) -> Self {
        let own = folder
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        let spelled = declared_name(folder).into_iter().chain([own]);
        let names = spelled.map(|name| unprefixed(&name).to_owned()).collect();
        Self {
            names,
            folder: folder.to_owned(),
            source,
            owner,
            dialect,
            is_project: false,
        }
    }

    pub fn project(folder: &Path, owner: Owner) -> Option<Self> {
        let own = |dialect| Self {
            is_project: true,
            ..Self::at(folder, Source::Project, owner.clone(), dialect)
        };
        let plugin = || {
            plugin_name(folder).map(|name| Self {
                names: vec![name],
                ..own(Some(Dialect::Claude))
            })
        };
        declared_name(folder).map(|_| own(None)).or_else(plugin)
    }

    pub fn bundled() -> Self {
        let (names, dialect) = (vec!["greenroom".to_owned()], Some(Dialect::Greenroom));
        Self {
            names,
            folder: BUNDLED_ROOT.into(),
            source: Source::Bundled,
            owner: Owner::User,
            dialect,
            is_project: false,
        }
    }

    /// The one that a bundle file belongs to: the nearest folder above it with a manifest, within `limit`.
    pub fn around(file: &Origin, limit: &Path) -> Option<Self> {
        let folder = file
            .path
            .ancestors()
            .skip(1)
            .take_while(|folder| folder.starts_with(limit))
            .find(|folder| declared_name(folder).is_some())?;
        Some(Self::holding(file, folder))
    }

    /// The one that a bundle file of another name than `bundle.md` makes of its folder, by the content beside it.
    pub fn beside(file: &Origin) -> Option<Self> {
        ["agents", "context"]
            .iter()
            .find(|content| disk::is_folder(&file.folder().join(content)))?;
        let bundle = dialect::profile(&disk::read_text(file).ok()?, file).value;
        let name = bundle.agent.declared_name.filter(|_| bundle.is_bundle)?;
        Some(Self {
            names: vec![name],
            ..Self::holding(file, file.folder())
        })
    }

    fn holding(file: &Origin, folder: &Path) -> Self {
        let source = if file.owner == Owner::Project {
            Source::ProjectCollection
        } else {
            Source::UserCollection
        };
        Self::at(folder, source, file.owner.clone(), Some(Dialect::Amplifier))
    }

    /// The bundle that `file` lies in, if `name` is its name. It need not be installed or active.
    pub fn own(file: &Origin, name: &str) -> Option<Self> {
        let limit = file.path.ancestors().take(4).last()?;
        let own = [Self::around(file, limit), Self::beside(file)]
            .into_iter()
            .flatten()
            .find(|own| own.answers_to(name))?;
        Some(Self {
            is_project: true,
            ..own
        })
    }

    pub fn name(&self) -> &str {
        self.names.first().map_or("", String::as_str)
    }

    pub fn answers_to(&self, name: &str) -> bool {
        self.names
            .iter()
            .any(|own| unprefixed(&name_key(own)) == unprefixed(&name_key(name)))
    }

    /// The collection of that name, or the bundled one where that stands in.
    pub fn named<'a>(collections: &'a [Arc<Self>], name: &str) -> Option<&'a Self> {
        let find = |name: &str| {
            collections
                .iter()
                .find(|collection| collection.answers_to(name))
        };
        find(name)
            .or_else(|| find("greenroom").filter(|_| STOOD_IN_FOR.contains(&name)))
            .map(Arc::as_ref)
    }

    /// Whether its agents and profiles are listed as `collection:name`.
    pub fn qualifies(&self) -> bool {
        !self.is_project && self.source != Source::Bundled
    }
}

fn unprefixed(name: &str) -> &str {
    name.trim_start_matches("amplifier-collection-")
        .trim_start_matches("amplifier-bundle-")
}

fn declared_name(folder: &Path) -> Option<String> {
    MANIFESTS.iter().find_map(|manifest| {
        let origin = Origin::new(folder.join(manifest), Owner::Project);
        dialect::collection_name(&disk::read_text(&origin).ok()?, &origin)
    })
}

fn plugin_name(folder: &Path) -> Option<String> {
    let origin = Origin::new(folder.join(PLUGIN_MANIFEST), Owner::Project);
    dialect::Sheet::parse(&disk::read_text(&origin).ok()?, &origin)
        .ok()?
        .root()
        .get("name")?
        .text()
        .ok()
}
