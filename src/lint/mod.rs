//! Checks that need more than one file, and the report of all findings.

mod agent;
mod prose;
mod render;
mod rules;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use render::render;
pub use rules::never_matches;

use crate::catalog::{Catalog, Entry, Library, Listing, Loadable, Shelf, definitions_under};
use crate::definition::*;
use crate::error::{Error, Result};
use crate::{dialect, disk};

pub struct Report {
    pub catalog: Arc<Catalog>,
    /// Each with all its findings.
    pub files: Vec<Listing>,
    /// In the order of files and lines.
    pub diagnostics: Vec<Diagnostic>,
}

struct Linter<'a> {
    catalog: &'a Catalog,
    found: Vec<Diagnostic>,
}

/// All that is wrong with a definition. With `draft`, that text stands in for the file.
pub fn findings(catalog: &Catalog, listing: &Listing, draft: Option<&str>) -> Vec<Diagnostic> {
    let mut linter = Linter {
        catalog,
        found: if draft.is_some() {
            Vec::new()
        } else {
            listing.diagnostics.clone()
        },
    };
    let text = draft.map(str::to_owned).or_else(|| {
        disk::read_text(&listing.origin)
            .ok()
            .filter(|_| listing.ensure_valid().is_ok())
    });
    if let Some(text) = &text {
        match listing.kind {
            Kind::Agent => linter.each(&catalog.agents, listing, draft, |linter, agent| {
                linter.agent(agent, true)
            }),
            Kind::Skill => linter.each(&catalog.skills, listing, draft, |linter, skill| {
                linter.skill(skill, listing, text)
            }),
            Kind::Prompt => linter.each(&catalog.prompts, listing, draft, |linter, prompt| {
                linter.agent(&prompt.overlay, false);
                prompt
                    .agent
                    .iter()
                    .for_each(|name| _ = linter.agent_name(name));
            }),
            Kind::Instructions => {
                linter.each(&catalog.instructions, listing, draft, |linter, file| {
                    linter.mentions(&file.body, listing.dialect)
                })
            }
            Kind::Profile | Kind::Bundle => {
                linter.each(&catalog.profiles, listing, draft, Linter::profile)
            }
        }
        linter
            .found
            .extend(prose::check(text, &listing.origin.at(1)));
    }
    let mut found = linter.found;
    if listing.dialect == Dialect::Codex && is_codex_role(&listing.origin) {
        found.retain(|each| ![Code::MissingName, Code::MissingDescription].contains(&each.code));
    }
    found.retain(|each| each.is_error() || !catalog.settings.ignored_codes.contains(&each.code));
    in_order(found)
}

impl Report {
    /// The definitions that `wanted` picks, and the problems of other files for which `concerns` holds.
    pub fn of(
        catalog: Arc<Catalog>,
        wanted: impl Fn(&Listing) -> bool,
        concerns: impl Fn(&Path) -> bool,
    ) -> Self {
        let check = |listing: &Listing| Listing {
            diagnostics: findings(&catalog, listing, None),
            ..listing.clone()
        };
        let files: Vec<_> = catalog
            .listings()
            .filter(|listing| wanted(listing))
            .map(check)
            .collect();
        let mut others = Linter {
            catalog: &catalog,
            found: catalog.problems.clone(),
        };
        catalog
            .settings
            .rules
            .iter()
            .for_each(|list| others.rules(list));
        catalog
            .settings
            .mcp
            .iter()
            .for_each(|server| others.variables(&server.transport.to_string(), &server.origin));
        others.found.retain(|found| {
            concerns(&found.path)
                && (found.is_error() || !catalog.settings.ignored_codes.contains(&found.code))
        });
        let mut diagnostics = in_order(
            files
                .iter()
                .flat_map(|file| file.diagnostics.clone())
                .chain(others.found)
                .collect(),
        );
        // A bad link breaks every profile above it, and is still one fault. The shortest chain stands for all.
        diagnostics.dedup_by(|later, kept| {
            let is_same = [later.code, kept.code] == [Code::BadChain; 2]
                && (&later.path, later.line) == (&kept.path, kept.line)
                && later.message.rsplit('→').next() == kept.message.rsplit('→').next();
            if is_same && later.message.len() < kept.message.len() {
                std::mem::swap(later, kept);
            }
            is_same
        });
        Self {
            catalog,
            files,
            diagnostics,
        }
    }

    /// The project's own definitions and settings, and what flags name.
    pub fn of_project(catalog: Arc<Catalog>, kind: Option<Kind>) -> Self {
        let project = catalog.env().project.clone();
        let is_own = |listing: &Listing| {
            listing.origin.path.starts_with(&project)
                || matches!(listing.source, Source::Env | Source::Configured)
        };
        Self::of(
            catalog,
            |listing| is_own(listing) && kind.is_none_or(|kind| kind == listing.kind),
            |_| kind.is_none(),
        )
    }

    /// The files at or under absolute `paths`, wherever they are. A file whose kind cannot be told is taken as `kind`, or an agent.
    pub fn of_paths(library: &Library, paths: &[PathBuf], kind: Option<Kind>) -> Result<Self> {
        let (apart, mut strays) = (Library::open((*library.env).clone()), Vec::new());
        for path in paths {
            path.symlink_metadata().map_err(Error::io("check", path))?;
            let found = definitions_under(path, &library.env.project);
            let is_plain = found.is_empty()
                && path.extension().is_some_and(|ending| ending == "md")
                && !dialect::is_documentation(path);
            strays.extend(
                found
                    .into_iter()
                    .chain(is_plain.then(|| (Kind::Agent, path.clone()))),
            );
        }
        let listed: std::collections::HashSet<_> = apart
            .current()
            .listings()
            .map(|listing| listing.origin.path.clone())
            .collect();
        strays.retain(|(_, path)| !listed.contains(path.as_path()));
        let is_under = |file: &Path| paths.iter().any(|path| file.starts_with(path));
        let is_wanted = |listing: &Listing| {
            (is_under(&listing.origin.path) || listing.target.as_deref().is_some_and(is_under))
                && kind.is_none_or(|kind| kind == listing.kind)
        };
        Ok(Self::of(apart.adopt(strays), is_wanted, is_under))
    }

    pub fn count(&self, severity: Severity) -> usize {
        self.diagnostics
            .iter()
            .filter(|found| found.severity() == severity)
            .count()
    }

    /// `3 files: 1 error, 0 warnings, 2 notes`.
    pub fn tally(&self) -> String {
        let counts: Vec<_> = Severity::ALL
            .iter()
            .rev()
            .map(|severity| crate::text::count(self.count(*severity), severity.name()))
            .collect();
        format!(
            "{}: {}",
            crate::text::count(self.files.len(), "file"),
            counts.join(", ")
        )
    }
}

/// Applies the fixes among `diagnostics` to their files, and says how many there were.
pub fn fix(diagnostics: &[Diagnostic]) -> Result<usize> {
    let mut by_file: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (path, fix) in diagnostics
        .iter()
        .filter_map(|found| Some((&found.path, found.fix.as_ref()?)))
        .filter(|(path, _)| !disk::is_bundled(path))
    {
        by_file.entry(path).or_default().push(fix);
    }
    for (path, fixes) in &by_file {
        let text = disk::read_text(&Origin::new(path, Owner::User))
            .map_err(|error| Error::from(&error))?;
        disk::write(path, dialect::apply_fixes(&text, fixes.iter().copied()))
            .map_err(Error::io("write", path))?;
    }
    Ok(by_file.values().map(Vec::len).sum())
}

/// Whether Codex's `config.toml` names the file under `[agents.NAME]`, and so gives its name and description.
fn is_codex_role(file: &Origin) -> bool {
    let config = Origin::new(
        file.folder().with_file_name("config.toml"),
        file.owner.clone(),
    );
    let text = disk::read_text(&config).unwrap_or_default();
    let names_it = |role: &dialect::Node| {
        role.value["config_file"]
            .as_str()
            .is_some_and(|path| Path::new(path).file_name() == file.path.file_name())
    };
    dialect::Sheet::parse(&text, &config).is_ok_and(|sheet| {
        sheet
            .root()
            .get("agents")
            .and_then(|roles| roles.entries().ok())
            .is_some_and(|roles| roles.iter().any(names_it))
    })
}

fn in_order(mut found: Vec<Diagnostic>) -> Vec<Diagnostic> {
    found.sort_by(|one, other| {
        (&one.path, one.line, one.column, &one.message).cmp(&(
            &other.path,
            other.line,
            other.column,
            &other.message,
        ))
    });
    found.dedup();
    found
}

impl Linter<'_> {
    fn each<T: Loadable>(
        &mut self,
        shelf: &Shelf<T>,
        listing: &Listing,
        draft: Option<&str>,
        check: impl Fn(&mut Self, &Arc<T>),
    ) {
        let Some(text) = draft.filter(|_| listing.source != Source::Inline) else {
            return shelf
                .same_as(listing)
                .into_iter()
                .for_each(|entry: &Entry<T>| check(self, entry.parsed()));
        };
        let by_ending = listing
            .origin
            .path
            .file_name()
            .and_then(|name| dialect::dialect_of_folder(Path::new(name)));
        for parsed in T::parse(
            text,
            &listing.origin.at(1),
            by_ending.or(shelf.roots.get(listing.root).and_then(|root| root.dialect)),
        ) {
            self.found.extend(parsed.diagnostics);
            check(self, &Arc::new(parsed.value));
        }
    }

    fn report(
        &mut self,
        code: Code,
        at: &Origin,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) {
        self.found.push(Diagnostic::new(code, at, message, hint));
    }

    fn links(&mut self, body: &Located<String>) {
        let bases = [body.origin.folder(), &self.catalog.env().project];
        for (target, line) in dialect::links(&body.value) {
            if bases
                .iter()
                .all(|base| disk::stamp(&normalize(&base.join(&target))).is_none())
            {
                let (at, message) = (
                    body.origin.at(body.origin.line + line),
                    format!("the link to `{target}` leads to no file"),
                );
                self.report(
                    Code::BrokenLink,
                    &at,
                    message,
                    "correct the link, or add the file",
                );
            }
        }
    }

    fn skill(&mut self, skill: &Skill, listing: &Listing, text: &str) {
        let folder = listing.origin.folder();
        self.links(&dialect::body(text, &listing.origin));
        let at = skill
            .approvals
            .first()
            .map_or(&listing.origin, |rule| &rule.origin);
        skill
            .allowed_tools
            .iter()
            .flatten()
            .for_each(|name| _ = self.is_misspelt(name, at));
        let archetypes = ["explore", "plan", "general-purpose"];
        skill
            .agent
            .iter()
            .filter(|name| skill.fork && !archetypes.contains(&name.value.to_lowercase().as_str()))
            .for_each(|name| _ = self.agent_name(name));
        self.models(&skill.models);
        let root = self
            .catalog
            .skills
            .roots
            .get(listing.root)
            .filter(|root| root.dialect == Some(Dialect::Claude) && !root.is_stray);
        if root.is_some_and(|root| folder.parent() != Some(&root.path)) {
            let (message, hint) = (
                "Claude Code would miss this skill, since it lies in a grouping folder",
                "move its folder directly under `skills/`",
            );
            self.report(Code::HostRefuses, &listing.origin, message, hint);
        }
    }

    fn profile(&mut self, profile: &Arc<Profile>) {
        let mut vetter = self.catalog.settings.vetter();
        let chain = self.catalog.chain_of(profile, &mut vetter);
        let is_own = |found: &Diagnostic| found.path == profile.agent.origin.path;
        self.found.extend(
            chain
                .gaps
                .into_iter()
                .filter(|gap| gap.is_error() || is_own(gap))
                .chain(chain.notes.into_iter().filter(is_own)),
        );
        let mut mentions = crate::catalog::Mentions::default();
        profile
            .context
            .iter()
            .for_each(|file| mentions.include(file, self.catalog, &mut vetter));
        self.found
            .extend(mentions.diagnostics.into_iter().filter(is_own));
        self.agent(&profile.agent, false);
    }
}
