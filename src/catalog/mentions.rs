//! Gathers the files that a text mentions, and those that they mention.

use std::collections::HashSet;
use std::path::PathBuf;

use super::{Catalog, Collection};
use crate::definition::{Code, Diagnostic, Located, Origin, Owner, Source, limits};
use crate::dialect::{self, Mention};
use crate::disk;
use crate::settings::Vetter;
use crate::text::suggest;

/// For one session: a file is taken once, however often it is named.
#[derive(Default)]
pub struct Mentions {
    /// Taken and not handed on yet.
    pub files: Vec<Located<String>>,
    pub diagnostics: Vec<Diagnostic>,
    /// Every path that a mention may mean, there or not.
    pub sought: Vec<PathBuf>,
    seen: HashSet<PathBuf>,
    bytes: usize,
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
        self.follow(text, copilot, catalog, vetter, 1);
    }

    /// Takes a file that is named outside any text.
    pub fn include(&mut self, named: &Located<String>, catalog: &Catalog, vetter: &mut Vetter) {
        let mention = Mention {
            target: named.value.trim_start_matches('@'),
            line: 0,
            column: 1,
            surely_a_file: true,
        };
        self.take(&mention, &named.origin, catalog, vetter, 1);
    }

    /// Says whether the file at `origin` is new, and makes it known.
    pub fn is_new(&mut self, origin: &Origin) -> bool {
        self.seen.insert(disk::resolve(&origin.path))
    }

    fn follow(
        &mut self,
        text: &Located<String>,
        copilot: bool,
        catalog: &Catalog,
        vetter: &mut Vetter,
        depth: usize,
    ) {
        for mention in dialect::mentions(&text.value, copilot) {
            self.take(
                &mention,
                &text.origin.at(text.origin.line + mention.line),
                catalog,
                vetter,
                depth,
            );
        }
    }

    fn take(
        &mut self,
        mention: &Mention,
        at: &Origin,
        catalog: &Catalog,
        vetter: &mut Vetter,
        depth: usize,
    ) {
        let target = mention.target;
        let report = |code, message: String, hint: &str| {
            Diagnostic::new(code, at, message, hint).column(mention.column)
        };
        let (places, collection) = places(target, at, catalog);
        let collection = collection.as_ref();
        let Some(path) = places.iter().find(|path| disk::is_file(path)) else {
            let namespace = target
                .split_once(':')
                .map(|(name, _)| name)
                .filter(|name| !["project", "user"].contains(name));
            let absent =
                namespace.filter(|name| collection.is_none_or(|found| !found.answers_to(name)));
            self.diagnostics
                .extend(mention.surely_a_file.then(|| match absent {
                    Some(name) => report(
                        Code::NotInstalled,
                        format!("`{target}` is left out, since `{name}` is not installed"),
                        &suggest(
                            name,
                            catalog.collections.iter().map(|own| own.name()),
                            "`greenroom bundle add` installs it",
                        ),
                    ),
                    None => report(
                        Code::MissingMention,
                        format!("the mentioned file `{target}` does not exist"),
                        "correct the path, or put it in backticks if it is no mention",
                    ),
                }));
            return self
                .sought
                .extend(places.into_iter().filter(|_| mention.surely_a_file));
        };
        let in_collection =
            collection.filter(|own| disk::resolve(path).starts_with(disk::resolve(&own.folder)));
        if let Some(name) = target.split(':').next().filter(|name| {
            in_collection.is_some_and(|own| own.source == Source::Bundled && !own.answers_to(name))
        }) {
            self.diagnostics.push(report(
                Code::NotInstalled,
                format!("`{name}` is not installed, so bundled content stands in"),
                "`greenroom bundle add` installs it",
            ));
        }
        // A file may name its own project or source, and what a collection offers, but no secret of theirs.
        let is_offered = in_collection.is_some_and(|own| !own.is_project)
            && crate::definition::secret_marker(&disk::resolve(path)).is_none();
        if !is_offered && !vetter.admits_path(path, at) {
            return;
        }
        let env = catalog.env();
        let by_place = (at.owner == Owner::User
            && path.starts_with(&env.project)
            && !at.path.starts_with(&env.project))
        .then(|| env.project_owner());
        let origin = Origin::new(
            path,
            in_collection
                .map(|own| own.owner.clone())
                .or(by_place)
                .unwrap_or_else(|| at.owner.clone()),
        );
        // The user's own text may name a file of the project, and that may be a stranger's link.
        if (origin.owner != at.owner && path.is_symlink() && !vetter.admits_path(path, &origin))
            || !self.is_new(&origin)
        {
            return;
        }
        self.sought.push(path.clone());
        let left_out = |why: &str| {
            report(
                Code::MentionLimit,
                format!("`{target}` is left out: {why}"),
                "let the agent read it when it needs it",
            )
        };
        match disk::read_text(&origin) {
            _ if depth > limits::DEPTH => self.diagnostics.push(left_out(&format!(
                "mentions go more than {} deep",
                limits::DEPTH
            ))),
            Ok(text) if self.bytes + text.len() > limits::MENTION_BYTES => self
                .diagnostics
                .push(left_out("the mentions together pass 4 MiB")),
            Err(error) => self.diagnostics.push(left_out(&error.message)),
            Ok(text) => {
                self.bytes += text.len();
                let text =
                    origin.holding(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"));
                // In source code an `@` is a decorator or a tag.
                if path
                    .extension()
                    .is_none_or(|ending| ending == "md" || ending == "txt")
                {
                    let copilot = path
                        .strip_prefix(&env.project)
                        .is_ok_and(|rest| rest.starts_with(".github"));
                    self.follow(&text, copilot, catalog, vetter, depth + 1);
                }
                self.files.push(text);
            }
        }
    }
}

/// The paths that a mention may mean, in order, and the collection that it names.
fn places(target: &str, at: &Origin, catalog: &Catalog) -> (Vec<PathBuf>, Option<Collection>) {
    let env = catalog.env();
    let (bases, rest, collection) = match target.split_once(':') {
        Some(("project", rest)) => (
            vec![
                env.project.join(".greenroom"),
                env.project.join(".amplifier"),
            ],
            rest,
            None,
        ),
        Some(("user", _)) if env.flags.isolated => (Vec::new(), "", None),
        Some(("user", rest)) => (vec![env.config(), env.home.join(".amplifier")], rest, None),
        Some((name, rest)) => {
            let collection = Collection::named(&catalog.collections, name)
                .cloned()
                .or_else(|| Collection::own(at, name));
            (
                collection
                    .iter()
                    .map(|found| found.folder.clone())
                    .collect(),
                rest,
                collection,
            )
        }
        None if matches!(at.owner, Owner::Remote(_)) => (
            vec![at.folder().to_owned(), env.cwd.clone(), env.project.clone()],
            target,
            None,
        ),
        None => (
            vec![env.cwd.clone(), at.folder().to_owned(), env.project.clone()],
            target,
            None,
        ),
    };
    (
        bases.iter().map(|base| env.path(rest, base)).collect(),
        collection,
    )
}
