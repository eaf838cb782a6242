//! Follows a profile's `extends` and `includes` to the list of layers that it is made of.
//!
//! Each value of those keys is a *link*, in one of four forms: a git address, `collection:name`,
//! the name of a listed profile, or a path. The links are walked depth first, so every layer comes
//! after its parents, and a layer that is reached twice is taken once.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::collection::BUNDLED_NAME;
use super::entry::first_error;
use super::{Catalog, Collection, GitSource};
use crate::definition::{
    Code, Diagnostic, Located, Origin, Owner, Profile, Source, TrustKind, limits,
};
use crate::error::Result;
use crate::trust::{Rights, TrustChecker};
use crate::{dialect, disk};

/// The bundled profile that is active when none is selected.
pub const DEFAULT_PROFILE: &str = "dev";
const INSTALL_HINT: &str = "`greenroom bundle add` installs it";
const FETCH_HINT: &str = "run `greenroom skills update`";

/// A profile with everything that it extends or includes.
#[derive(Default)]
pub struct Chain {
    /// The layers in the order in which they are merged. The profile itself is last.
    pub layers: Vec<Arc<Profile>>,
    /// The collections that the layers belong to, and that the catalog does not have yet.
    pub collections: Vec<Arc<Collection>>,
    /// The trusted git sources that links name.
    pub sources: Vec<GitSource>,
    /// An error for each link that could not be followed. With any, the profile does not run.
    pub errors: Vec<Diagnostic>,
    /// A note for each link that is skipped because a git source is not fetched, or where bundled
    /// content substitutes for a missing collection.
    pub notes: Vec<Diagnostic>,
}

impl Chain {
    /// Fails if any link could not be followed.
    pub fn ensure_valid(&self) -> Result<()> {
        match self.errors.first() {
            Some(error) => Err(error.into()),
            None => Ok(()),
        }
    }

    /// Returns the chain of the selected profile, or of the default one if no profile is selected
    /// or the selection is not trusted.
    pub(super) fn active(catalog: &Catalog, checker: &mut TrustChecker) -> Self {
        if let Some(name) = &catalog.settings.profile {
            let chain = Self::from_name(name, catalog, checker);
            if !chain.layers.is_empty() || !chain.errors.is_empty() {
                return chain;
            }
        }
        let default = Origin::default().locate(format!("{BUNDLED_NAME}:{DEFAULT_PROFILE}"));
        Self::from_name(&default, catalog, checker)
    }

    pub(super) fn from_name(name: &Link, catalog: &Catalog, checker: &mut TrustChecker) -> Self {
        let mut walk = Walk::new(catalog, checker);
        walk.follow(name);
        walk.chain
    }

    pub(super) fn from_profile(
        profile: &Arc<Profile>,
        catalog: &Catalog,
        checker: &mut TrustChecker,
    ) -> Self {
        let mut walk = Walk::new(catalog, checker);
        walk.visit(profile.clone());
        walk.chain
    }
}

type Link = Located<String>;

/// The profile that a link refers to. `None` means that the link is skipped.
type Resolved = Result<Option<Arc<Profile>>, Diagnostic>;

/// One depth-first walk over the links.
struct Walk<'a, 'c> {
    catalog: &'a Catalog,
    checker: &'a mut TrustChecker<'c>,
    chain: Chain,
    /// The profiles whose links are being followed, the outermost first.
    stack: Vec<Arc<Profile>>,
    /// The links that were skipped because a git source is not fetched.
    missing: Vec<Link>,
    /// The owner of the latest link that was skipped because its git source is not trusted.
    untrusted_includer: Option<Owner>,
}

impl<'a, 'c> Walk<'a, 'c> {
    fn new(catalog: &'a Catalog, checker: &'a mut TrustChecker<'c>) -> Self {
        Self {
            catalog,
            checker,
            chain: Chain::default(),
            stack: Vec::new(),
            missing: Vec::new(),
            untrusted_includer: None,
        }
    }

    fn follow(&mut self, link: &Link) {
        if let Err(error) = self.try_follow(link) {
            self.chain.errors.push(error);
        }
    }

    fn try_follow(&mut self, link: &Link) -> Result<(), Diagnostic> {
        let Some(profile) = self.resolve(link)? else {
            return Ok(());
        };
        if contains_file(&self.stack, &profile) {
            return Err(self.error(
                Code::BadChain,
                link,
                "is a cycle",
                "remove one of the links",
            ));
        }
        if self.stack.len() > limits::DEPTH {
            let problem = format!("is more than {} deep", limits::DEPTH);
            return Err(self.error(Code::BadChain, link, &problem, "flatten it"));
        }
        if !contains_file(&self.chain.layers, &profile) && self.may_use(&profile, link) {
            self.visit(profile);
        }
        Ok(())
    }

    /// Returns whether `link` may bring in `profile`. Without this check, an untrusted file could
    /// pick whichever of the user's own profiles allows the most.
    fn may_use(&mut self, profile: &Profile, link: &Link) -> bool {
        if profile.agent.origin.owner != Owner::User
            || !Rights::of_agent(&profile.agent).allow_anything()
        {
            return true;
        }
        let item = format!("profile {}", link.value);
        self.checker
            .is_trusted(TrustKind::Setting, item, &link.origin)
    }

    /// Adds the parents of `profile` to the chain, and then the profile itself.
    fn visit(&mut self, mut profile: Arc<Profile>) {
        if profile.is_bundle {
            self.add_collections_of(&profile.agent.origin);
        }
        self.stack.push(profile.clone());
        for parent in &profile.parents {
            self.follow(parent);
        }
        self.stack.pop();
        for link in &self.missing {
            if link.origin.path == profile.agent.origin.path {
                Arc::make_mut(&mut profile)
                    .missing_parents
                    .push(link.clone());
            }
        }
        self.chain.layers.push(profile);
    }

    fn add_collections_of(&mut self, bundle: &Origin) {
        let limit = match &bundle.owner {
            Owner::Remote(remote) => &remote.checkout,
            Owner::User | Owner::Project => bundle.dir().parent().unwrap_or(bundle.dir()),
        };
        let candidates = [
            Collection::enclosing(bundle, limit),
            Collection::beside(bundle),
        ];
        for candidate in candidates.into_iter().flatten() {
            let mut known = self
                .catalog
                .collections
                .iter()
                .chain(&self.chain.collections);
            if !known.any(|collection| collection.dir == candidate.dir) {
                self.chain.collections.push(Arc::new(candidate));
            }
        }
    }

    fn resolve(&mut self, link: &Link) -> Resolved {
        let target = link.value.trim();
        if GitSource::is_address(target) {
            return self.resolve_git_source(link);
        }
        if !target.starts_with("file://")
            && let Some((namespace, name)) = target.split_once(':')
        {
            return self.resolve_in_namespace(namespace, name, link);
        }
        if is_plain_name(target) {
            // A profile that extends its own name means the one that it shadows.
            for entry in self.catalog.profiles.candidates(target) {
                if entry.origin.path != link.origin.path {
                    return unless_broken(entry.parsed().clone(), &entry.diagnostics);
                }
            }
        }
        self.resolve_path(target.trim_start_matches("file://"), link)
    }

    fn resolve_git_source(&mut self, link: &Link) -> Resolved {
        let Some(source) = GitSource::if_trusted(link, self.checker)? else {
            self.untrusted_includer = Some(link.origin.owner.clone());
            return Ok(None);
        };
        self.chain.sources.push(source.clone());
        if let Some((path, owner)) = source.locate(self.catalog.env()) {
            return self.read(profile_file(&path), owner, link);
        }
        // The selected profile itself cannot be skipped.
        if self.stack.is_empty() {
            let message = format!("{source} is not fetched");
            return Err(Diagnostic::new(
                Code::NotInstalled,
                &link.origin,
                message,
                FETCH_HINT,
            ));
        }
        self.skip_missing(link.origin.locate(source.to_string()))
    }

    fn skip_missing(&mut self, link: Link) -> Resolved {
        let message = format!("{} is not fetched, and is skipped", link.value);
        let note = Diagnostic::new(Code::NotInstalled, &link.origin, message, FETCH_HINT);
        self.chain.notes.push(note);
        self.missing.push(link);
        Ok(None)
    }

    /// Resolves `namespace:name`.
    fn resolve_in_namespace(&mut self, namespace: &str, name: &str, link: &Link) -> Resolved {
        let Some((dir, owner)) = self.locate_namespace(namespace, link) else {
            return self.not_installed(namespace, link);
        };
        let env = self.catalog.env();
        let mut file = PROFILE_SUBDIRS
            .iter()
            .map(|subdir| env.absolute_path(name, &dir.join(subdir)))
            .filter(|path| path.starts_with(&dir))
            .find_map(|path| profile_file(&path));
        if file.is_none()
            && let Some(entry) = self.catalog.profiles.find(link.value.trim())
        {
            file = Some(entry.origin.path.to_path_buf());
        }
        if file.is_none() && disk::is_bundled(&dir) && namespace != BUNDLED_NAME {
            // The bundled collection has no substitute after all, so take back the note.
            self.chain.notes.pop();
            return self.not_installed(namespace, link);
        }
        self.read(file, owner, link)
    }

    /// Returns the folder and owner of a namespace. That is the collection of that name, or else
    /// a profile of that name on the stack, or else the bundled substitute.
    fn locate_namespace(&mut self, namespace: &str, link: &Link) -> Option<(PathBuf, Owner)> {
        let collections = [self.chain.collections.as_slice(), &self.catalog.collections].concat();
        let collection = Collection::find(&collections, namespace);
        let is_installed = collection.is_some_and(|collection| collection.has_name(namespace));
        if !is_installed
            && let Some(layer) = self
                .stack
                .iter()
                .find(|layer| layer.agent.name == namespace)
        {
            let origin = &layer.agent.origin;
            return Some((origin.dir().to_owned(), origin.owner.clone()));
        }

        let collection = collection?;
        if !is_installed && collection.source == Source::Bundled {
            let target = link.value.trim();
            let message = format!(
                "`{namespace}` is not installed, so bundled content is used for `{target}`"
            );
            let note = Diagnostic::new(Code::NotInstalled, &link.origin, message, INSTALL_HINT);
            self.chain.notes.push(note);
        }
        Some((collection.dir.clone(), collection.owner.clone()))
    }

    /// Resolves a path, beside the file that has the link or else in the project.
    fn resolve_path(&mut self, path: &str, link: &Link) -> Resolved {
        let env = self.catalog.env();
        let bases = [link.origin.dir(), &env.project];
        let file = bases
            .iter()
            .find_map(|base| profile_file(&env.absolute_path(path, base)));
        if let Some(file) = &file
            && !self.checker.is_path_trusted(file, &link.origin)
        {
            return Ok(None);
        }
        self.read(file, link.origin.owner.clone(), link)
    }

    /// Returns the profile in `file`, which is parsed only if the catalog does not have it.
    fn read(&self, file: Option<PathBuf>, owner: Owner, link: &Link) -> Resolved {
        let profiles = &self.catalog.profiles;
        let Some(file) = file else {
            let problem = "ends at a profile that does not exist";
            let hint = profiles.suggestion(&link.value);
            return Err(self.error(Code::BadChain, link, problem, &hint));
        };
        let origin = Origin::new(file, owner);
        if let Some(entry) = profiles.entries.iter().find(|entry| entry.origin == origin) {
            return unless_broken(entry.parsed().clone(), &entry.diagnostics);
        }
        let parsed = dialect::profile(&disk::read_text(&origin)?, &origin);
        unless_broken(Arc::new(parsed.value), &parsed.diagnostics)
    }

    /// Handles a link into an unknown namespace, which an include that was skipped may provide.
    fn not_installed(&mut self, namespace: &str, link: &Link) -> Resolved {
        if !self.missing.is_empty() {
            return self.skip_missing(link.clone());
        }
        let hint = match &self.untrusted_includer {
            Some(owner) => format!(
                "an include that may provide it is not trusted; see `{}`",
                owner.trust_command()
            ),
            None => INSTALL_HINT.to_owned(),
        };
        let problem = format!("needs `{namespace}`, which is not installed");
        Err(self.error(Code::NotInstalled, link, &problem, &hint))
    }

    /// Returns an error of the form "the chain a → b → link `problem`".
    fn error(&self, code: Code, link: &Link, problem: &str, hint: &str) -> Diagnostic {
        let message = if self.stack.is_empty() && code == Code::BadChain {
            format!("there is no profile or bundle named `{}`", link.value)
        } else {
            let mut names: Vec<_> = self.stack.iter().map(|layer| &*layer.agent.name).collect();
            names.push(&link.value);
            format!("the chain {} {problem}", names.join(" → "))
        };
        Diagnostic::new(code, &link.origin, message, hint)
    }
}

/// The places in a collection's folder where `collection:name` is looked for.
const PROFILE_SUBDIRS: &[&str] = &["", "profiles", "bundles", "behaviors"];

/// Returns the file that `path` refers to. It may omit the extension, or a folder's `bundle.md`.
fn profile_file(path: &Path) -> Option<PathBuf> {
    const SUFFIXES: &[&str] = &["", ".md", ".yaml", ".yml", "/bundle.md", "/bundle.yaml"];
    SUFFIXES
        .iter()
        .map(|suffix| PathBuf::from(format!("{}{suffix}", path.display())))
        .find(|file| disk::is_file(file))
}

fn is_plain_name(target: &str) -> bool {
    let extension = Path::new(target).extension().unwrap_or_default();
    !target.contains('/') && extension != "md" && extension != "yaml"
}

fn contains_file(layers: &[Arc<Profile>], profile: &Profile) -> bool {
    let path = &profile.agent.origin.path;
    layers.iter().any(|layer| layer.agent.origin.path == *path)
}

fn unless_broken(profile: Arc<Profile>, diagnostics: &[Diagnostic]) -> Resolved {
    match first_error(diagnostics) {
        Some(error) => Err(error.clone()),
        None => Ok(Some(profile)),
    }
}
