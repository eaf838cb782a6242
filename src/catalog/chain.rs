//! Follows `extends` and `includes` to the layers of a profile.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Catalog, Collection, GitSource};
use crate::definition::{
    Code, Diagnostic, Located, Origin, Owner, Profile, Source, TrustKind, limits,
};
use crate::error::Result;
use crate::settings::Vetter;
use crate::{dialect, disk};

#[derive(Default)]
pub struct Chain {
    /// In the order in which they fold.
    pub layers: Vec<Arc<Profile>>,
    /// Those that the layers bring with them.
    pub collections: Vec<Arc<Collection>>,
    pub sources: Vec<GitSource>,
    /// The links that could not be followed. With any, the profile does not run.
    pub gaps: Vec<Diagnostic>,
    pub notes: Vec<Diagnostic>,
}

struct Walk<'a, 'v> {
    catalog: &'a Catalog,
    vetter: &'a mut Vetter<'v>,
    chain: Chain,
    path: Vec<Arc<Profile>>,
}

impl Chain {
    pub fn ensure_valid(&self) -> Result<()> {
        self.gaps.first().map_or(Ok(()), |gap| Err(gap.into()))
    }
}

impl Catalog {
    pub(super) fn active_chain(&self, vetter: &mut Vetter) -> Chain {
        let default = Origin::default().holding("greenroom:dev".to_owned());
        let chosen = self
            .settings
            .profile
            .as_ref()
            .map(|name| self.chain(name, vetter));
        chosen
            .filter(|chain| !chain.layers.is_empty() || !chain.gaps.is_empty())
            .unwrap_or_else(|| self.chain(&default, vetter))
    }

    pub fn chain(&self, name: &Located<String>, vetter: &mut Vetter) -> Chain {
        let mut walk = Walk {
            catalog: self,
            vetter,
            chain: Chain::default(),
            path: Vec::new(),
        };
        walk.follow(name);
        walk.chain
    }

    pub fn chain_of(&self, profile: &Arc<Profile>, vetter: &mut Vetter) -> Chain {
        let mut walk = Walk {
            catalog: self,
            vetter,
            chain: Chain::default(),
            path: Vec::new(),
        };
        walk.visit(profile.clone());
        walk.chain
    }
}

impl Walk<'_, '_> {
    fn follow(&mut self, link: &Located<String>) {
        let profile = match self.resolve(link) {
            Ok(Some(profile)) => profile,
            Ok(None) => return,
            Err(gap) => return self.chain.gaps.push(gap),
        };
        let is = |other: &Arc<Profile>| other.agent.origin.path == profile.agent.origin.path;
        // A stranger's file may not pick whichever of the user's own profiles allows the most.
        let borrows = profile.agent.origin.owner == Owner::User && profile.agent.loosens();
        if self.path.iter().any(is) {
            self.chain.gaps.push(self.gap(
                Code::BadChain,
                link,
                "is a cycle",
                "remove one of the links",
            ));
        } else if self.path.len() > limits::DEPTH {
            self.chain.gaps.push(self.gap(
                Code::BadChain,
                link,
                &format!("is more than {} deep", limits::DEPTH),
                "flatten it",
            ));
        } else if !self.chain.layers.iter().any(is)
            && (!borrows
                || self.vetter.admits(
                    TrustKind::Setting,
                    format!("profile {}", link.value),
                    &link.origin,
                ))
        {
            self.visit(profile);
        }
    }

    fn visit(&mut self, profile: Arc<Profile>) {
        let origin = &profile.agent.origin;
        let limit = if let Owner::Remote(remote) = &origin.owner {
            &remote.checkout
        } else {
            origin.folder().parent().unwrap_or(origin.folder())
        };
        let brought = profile.is_bundle.then(|| {
            [
                Collection::around(origin, limit),
                Collection::beside(origin),
            ]
        });
        for own in brought.into_iter().flatten().flatten() {
            if self
                .catalog
                .collections
                .iter()
                .chain(&self.chain.collections)
                .all(|known| known.folder != own.folder)
            {
                self.chain.collections.push(Arc::new(own));
            }
        }
        self.path.push(profile.clone());
        profile
            .parents
            .iter()
            .for_each(|parent| self.follow(parent));
        self.path.pop();
        self.chain.layers.push(profile);
    }

    /// `None` is a link that stays off for want of trust.
    fn resolve(&mut self, link: &Located<String>) -> Result<Option<Arc<Profile>>, Diagnostic> {
        let (catalog, env, name) = (self.catalog, self.catalog.env(), link.value.trim());
        if GitSource::is_meant(name) {
            let Some(source) = GitSource::vetted(link, self.vetter)? else {
                return Ok(None);
            };
            self.chain.sources.push(source.clone());
            let unfetched = || {
                self.gap(
                    Code::NotInstalled,
                    link,
                    "ends at a source that is not fetched",
                    "run `greenroom skills update`",
                )
            };
            let (path, owner) = source.fetched(env).ok_or_else(unfetched)?;
            return self.read(file_at(&path), owner, link);
        }
        if let Some((namespace, rest)) = name
            .split_once(':')
            .filter(|_| !name.starts_with("file://"))
        {
            let known = [self.chain.collections.as_slice(), &catalog.collections].concat();
            let by_own_name = self
                .path
                .iter()
                .find(|layer| layer.agent.name == namespace)
                .map(|layer| &layer.agent.origin);
            let (folder, owner) = match (Collection::named(&known, namespace), by_own_name) {
                (Some(collection), own) if own.is_none() || collection.answers_to(namespace) => {
                    if collection.source == Source::Bundled && !collection.answers_to(namespace) {
                        let message = format!(
                            "`{namespace}` is not installed, so bundled content stands in for `{name}`"
                        );
                        self.chain.notes.push(Diagnostic::new(
                            Code::NotInstalled,
                            &link.origin,
                            message,
                            "`greenroom bundle add` installs it",
                        ));
                    }
                    (collection.folder.clone(), collection.owner.clone())
                }
                (_, Some(own)) => (own.folder().to_owned(), own.owner.clone()),
                _ => {
                    return Err(self.gap(
                        Code::NotInstalled,
                        link,
                        &format!("needs `{namespace}`, which is not installed"),
                        "`greenroom bundle add` installs it",
                    ));
                }
            };
            let places = ["", "profiles", "bundles", "behaviors"]
                .map(|place| env.path(rest, &folder.join(place)));
            let file = places
                .iter()
                .filter(|path| path.starts_with(&folder))
                .find_map(|path| file_at(path));
            let file = file.or_else(|| {
                catalog
                    .profiles
                    .find(name)
                    .map(|listed| listed.origin.path.to_path_buf())
            });
            if file.is_none() && disk::is_bundled(&folder) && namespace != "greenroom" {
                self.chain.notes.pop();
                return Err(self.gap(
                    Code::NotInstalled,
                    link,
                    &format!("needs `{namespace}`, which is not installed"),
                    "`greenroom bundle add` installs it",
                ));
            }
            return self.read(file, owner, link);
        }
        let is_bare = !name.contains('/')
            && Path::new(name)
                .extension()
                .is_none_or(|ending| ending != "md" && ending != "yaml");
        let mut named = catalog
            .profiles
            .candidates(name)
            .into_iter()
            .filter(|entry| is_bare && entry.origin.path != link.origin.path);
        if let Some(entry) = named.next() {
            return entry
                .diagnostics
                .iter()
                .find(|found| found.is_error())
                .map_or(Ok(Some(entry.parsed().clone())), |error| Err(error.clone()));
        }
        let spelled = name.trim_start_matches("file://");
        match [link.origin.folder(), &env.project]
            .iter()
            .find_map(|base| file_at(&env.path(spelled, base)))
        {
            Some(file) if !self.vetter.admits_path(&file, &link.origin) => Ok(None),
            file => self.read(file, link.origin.owner.clone(), link),
        }
    }

    fn read(
        &self,
        file: Option<PathBuf>,
        owner: Owner,
        link: &Located<String>,
    ) -> Result<Option<Arc<Profile>>, Diagnostic> {
        let missing = || {
            self.gap(
                Code::BadChain,
                link,
                "ends at a profile that does not exist",
                &self.catalog.profiles.suggestion(&link.value),
            )
        };
        let origin = Origin::new(file.ok_or_else(missing)?, owner);
        let listed = self
            .catalog
            .profiles
            .entries
            .iter()
            .find(|entry| entry.origin == origin);
        let (profile, diagnostics) = match listed {
            Some(entry) => (entry.parsed().clone(), entry.diagnostics.clone()),
            None => {
                let parsed = dialect::profile(&disk::read_text(&origin)?, &origin);
                (Arc::new(parsed.value), parsed.diagnostics)
            }
        };
        diagnostics
            .into_iter()
            .find(Diagnostic::is_error)
            .map_or(Ok(Some(profile)), Err)
    }

    fn gap(&self, code: Code, link: &Located<String>, fault: &str, hint: &str) -> Diagnostic {
        let names: Vec<_> = self
            .path
            .iter()
            .map(|layer| layer.agent.name.as_str())
            .chain([link.value.as_str()])
            .collect();
        let message = match names[..] {
            [name] if code == Code::BadChain => {
                format!("there is no profile or bundle named `{name}`")
            }
            _ => format!("the chain {} {fault}", names.join(" → ")),
        };
        Diagnostic::new(code, &link.origin, message, hint)
    }
}

/// The file that a path means, where its ending, or `bundle.md` after a folder, is left out.
fn file_at(path: &Path) -> Option<PathBuf> {
    let with = |ending: &str| PathBuf::from(format!("{}{ending}", path.display()));
    ["", ".md", ".yaml", ".yml", "/bundle.md", "/bundle.yaml"]
        .into_iter()
        .map(with)
        .find(|file| disk::is_file(file))
}
