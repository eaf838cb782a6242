//! Gathers the files that a text mentions with `@path`, and the files that those mention in turn.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::{Catalog, Collection};
use crate::definition::{Code, Diagnostic, Located, Origin, Owner, Source, limits, secret_marker};
use crate::dialect::{self, Mention};
use crate::disk;
use crate::settings::Vetter;
use crate::text::suggest;

/// The result of following mentions. A file is taken once, however often it is named.
#[derive(Default)]
pub struct Mentions {
    /// The files that were read and that the caller has not drained yet.
    pub files: Vec<Located<String>>,
    /// The files that a [`Check`] refused, each with the reason.
    pub refused: Vec<(PathBuf, String)>,
    pub diagnostics: Vec<Diagnostic>,
    /// Every path that a mention may mean, whether or not it exists. The watcher follows these.
    pub sought: Vec<PathBuf>,
    seen: HashSet<PathBuf>,
    bytes: usize,
}

/// Decides whether a file may be read, and fails with the reason if not.
type Check<'a> = &'a dyn Fn(&Path) -> Result<(), String>;

/// One pass over a mention and all that it leads to.
struct Walk<'a, 'v> {
    found: &'a mut Mentions,
    catalog: &'a Catalog,
    vetter: &'a mut Vetter<'v>,
    check: Check<'a>,
}

impl Mentions {
    /// Follows the mentions in `text`, whose origin is that of its first line.
    pub fn gather(
        &mut self,
        text: &Located<String>,
        copilot: bool,
        catalog: &Catalog,
        vetter: &mut Vetter,
    ) {
        for mention in dialect::mentions(&text.value, copilot) {
            self.gather_checked(&mention, &text.origin, &|_| Ok(()), catalog, vetter);
        }
    }

    /// Takes a file that a key names, outside any text.
    pub fn include(&mut self, named: &Located<String>, catalog: &Catalog, vetter: &mut Vetter) {
        let mention = Mention {
            target: named.value.trim_start_matches('@'),
            line: 0,
            column: 1,
            surely_a_file: true,
        };
        self.gather_checked(&mention, &named.origin, &|_| Ok(()), catalog, vetter);
    }

    /// Follows one mention of the text at `origin`. Every file that it leads to must pass `check`.
    pub fn gather_checked(
        &mut self,
        mention: &Mention,
        origin: &Origin,
        check: Check,
        catalog: &Catalog,
        vetter: &mut Vetter,
    ) {
        let mut walk = Walk {
            found: self,
            catalog,
            vetter,
            check,
        };
        walk.take(mention, origin, 1);
    }

    /// Marks the file at `origin` as seen, and returns whether it was new.
    pub fn is_new(&mut self, origin: &Origin) -> bool {
        self.seen.insert(disk::resolve(&origin.path))
    }
}

impl Walk<'_, '_> {
    fn take(&mut self, mention: &Mention, text_origin: &Origin, depth: usize) {
        let at = text_origin.at(text_origin.line + mention.line);
        let (candidates, collection) = candidates(mention.target, &at, self.catalog);
        let Some(path) = candidates.iter().find(|path| disk::is_file(path)) else {
            if mention.surely_a_file {
                self.report_missing(mention, &at, collection.as_ref());
                self.found.sought.extend(candidates);
            }
            return;
        };

        let collection = collection.filter(|collection| {
            disk::resolve(path).starts_with(disk::resolve(&collection.folder))
        });
        if let Some(collection) = &collection
            && let Some(name) = mention.target.split(':').next()
            && collection.source == Source::Bundled
            && !collection.answers_to(name)
        {
            let message = format!("`{name}` is not installed, so bundled content stands in");
            let hint = "`greenroom bundle add` installs it";
            self.report(Code::NotInstalled, mention, &at, message, hint);
        }

        let Some(origin) = self.trusted_origin(path, &at, collection.as_ref()) else {
            return;
        };
        if let Err(reason) = (self.check)(path) {
            if !self.found.refused.iter().any(|(known, _)| known == path) {
                self.found.refused.push((path.clone(), reason));
            }
            return;
        }
        if !self.found.is_new(&origin) {
            return;
        }
        self.found.sought.push(path.clone());
        if let Err(reason) = self.read(origin, depth) {
            let message = format!("`{}` is left out: {reason}", mention.target);
            let hint = "let the agent read it when it needs it";
            self.report(Code::MentionLimit, mention, &at, message, hint);
        }
    }

    /// The origin of the file at `path`, or `None` if the text at `at` is not trusted to name it.
    fn trusted_origin(
        &mut self,
        path: &Path,
        at: &Origin,
        collection: Option<&Collection>,
    ) -> Option<Origin> {
        // Any file may name what an installed collection offers, but no secret in it.
        let is_offered = collection.is_some_and(|collection| !collection.is_project)
            && secret_marker(&disk::resolve(path)).is_none();
        if !is_offered && !self.vetter.admits_path(path, at) {
            return None;
        }

        let env = self.catalog.env();
        let enters_project = at.owner == Owner::User
            && path.starts_with(&env.project)
            && !at.path.starts_with(&env.project);
        let owner = match collection {
            Some(collection) => collection.owner.clone(),
            None if enters_project => env.project_owner(),
            None => at.owner.clone(),
        };
        let origin = Origin::new(path, owner);
        // The user's own text may name a file of the project, and that may be a stranger's link.
        if origin.owner != at.owner && path.is_symlink() && !self.vetter.admits_path(path, &origin)
        {
            return None;
        }
        Some(origin)
    }

    /// Reads a file and the files that it mentions, or fails with the reason for leaving it out.
    fn read(&mut self, origin: Origin, depth: usize) -> Result<(), String> {
        if depth > limits::DEPTH {
            return Err(format!("mentions go more than {} deep", limits::DEPTH));
        }
        let text = disk::read_text(&origin).map_err(|error| error.message)?;
        if self.found.bytes + text.len() > limits::MENTION_BYTES {
            return Err("the mentions together pass 4 MiB".to_owned());
        }
        self.found.bytes += text.len();
        let file = origin.holding(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"));

        // In source code an `@` is a decorator or a tag.
        let extension = origin.path.extension();
        if extension.is_none_or(|extension| extension == "md" || extension == "txt") {
            let github = self.catalog.env().project.join(".github");
            for mention in dialect::mentions(&file.value, origin.path.starts_with(github)) {
                self.take(&mention, &file.origin, depth + 1);
            }
        }
        self.found.files.push(file);
        Ok(())
    }

    fn report_missing(&mut self, mention: &Mention, at: &Origin, collection: Option<&Collection>) {
        let target = mention.target;
        if let Some((name, _)) = target.split_once(':')
            && !["project", "user"].contains(&name)
            && collection.is_none_or(|collection| !collection.answers_to(name))
        {
            let message = format!("`{target}` is left out, since `{name}` is not installed");
            let installed = self.catalog.collections.iter().map(|each| each.name());
            let hint = suggest(name, installed, "`greenroom bundle add` installs it");
            self.report(Code::NotInstalled, mention, at, message, &hint);
        } else {
            let message = format!("the mentioned file `{target}` does not exist");
            let hint = "correct the path, or put it in backticks if it is no mention";
            self.report(Code::MissingMention, mention, at, message, hint);
        }
    }

    fn report(&mut self, code: Code, mention: &Mention, at: &Origin, message: String, hint: &str) {
        let diagnostic = Diagnostic::new(code, at, message, hint).column(mention.column);
        self.found.diagnostics.push(diagnostic);
    }
}

/// The paths that a mention may mean, in order, and the collection that it names.
fn candidates(target: &str, at: &Origin, catalog: &Catalog) -> (Vec<PathBuf>, Option<Collection>) {
    let env = catalog.env();
    let own_folder = at.folder().to_owned();
    let mut collection = None;
    let (bases, relative) = match target.split_once(':') {
        Some(("project", rest)) => {
            let folders = [".greenroom", ".amplifier"].map(|name| env.project.join(name));
            (folders.to_vec(), rest)
        }
        Some(("user", rest)) if env.flags.isolated => (Vec::new(), rest),
        Some(("user", rest)) => (vec![env.config(), env.home.join(".amplifier")], rest),
        Some((name, rest)) => {
            collection = Collection::named(&catalog.collections, name)
                .cloned()
                .or_else(|| Collection::own(at, name));
            let folder = collection.iter().map(|found| found.folder.clone());
            (folder.collect(), rest)
        }
        None if matches!(at.owner, Owner::Remote(_)) => (
            vec![own_folder, env.cwd.clone(), env.project.clone()],
            target,
        ),
        None => (
            vec![env.cwd.clone(), own_folder, env.project.clone()],
            target,
        ),
    };
    let paths = bases.iter().map(|base| env.path(relative, base)).collect();
    (paths, collection)
}
