//! A page of the inspector, and what it is made from. The Source tab and opened files are made here.

use std::path::{Path, PathBuf};

use super::Tab;
use crate::catalog::{Catalog, Listing};
use crate::definition::{Diagnostic, Origin, Owner};
use crate::error::{Error, Result};
use crate::plan::Plan;
use crate::scenario::{Scenario, Trial};
use crate::tui::library::Subject;
use crate::tui::rich::paint::*;
use crate::tui::rich::syntax::{Colours, Painted, language_of};
use crate::tui::rich::{Line, Span, line, lines, markdown, section, span};
use crate::{dialect, disk, lint};

/// All that decides what a page says, but for the disk.
#[derive(Debug, Clone, PartialEq)]
pub struct Request {
    pub subject: Subject,
    pub tab: Tab,
    pub file: Option<PathBuf>,
    pub probe: String,
    pub trial: Option<Trial>,
    pub shows_body: bool,
    pub version: u64,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Link {
    File(PathBuf),
    Definition(Subject),
}

#[derive(Default)]
pub struct Page {
    pub lines: Vec<Line>,
    pub links: Vec<(String, Link)>,
    /// Other files whose change would change it.
    pub sought: Vec<PathBuf>,
}

pub struct Maker<'a> {
    pub page: Page,
    pub request: &'a Request,
    pub catalog: &'a Catalog,
    pub colours: Colours,
}

/// A finding and its hint. `place` says where it is, if that is not plain to see.
pub fn finding(found: &Diagnostic, place: &str) -> [Line; 2] {
    let (mark, paint) = Paint::of_severity(found.severity());
    let said = [
        span(place, MUTED),
        span(&found.message, paint),
        span(format!("  {}", found.code), MUTED),
    ];
    let hint = [
        span(&found.hint, MUTED),
        span(
            if found.fix.is_some() {
                "  can be fixed"
            } else {
                ""
            },
            KEY,
        ),
    ];
    [
        Line::new(said).after(span(format!("{mark} "), paint)),
        Line::new(hint).indented(2),
    ]
}

impl Request {
    pub fn has_code(&self) -> bool {
        matches!(
            self.tab,
            Tab::Overview | Tab::Source | Tab::Resolution | Tab::Prompt
        )
    }

    /// Whether a reader's place in the one makes sense in the other.
    pub fn is_same_page(&self, other: &Self) -> bool {
        let is_same_file =
            self.subject.path().is_some() && self.subject.path() == other.subject.path();
        (is_same_file || self.subject == other.subject)
            && (self.tab, &self.file, &self.probe, self.shows_body)
                == (other.tab, &other.file, &other.probe, other.shows_body)
    }
}

impl Page {
    pub fn build(request: &Request, catalog: &Catalog, colours: Colours) -> Self {
        let mut maker = Maker {
            page: Self::default(),
            request,
            catalog,
            colours,
        };
        if let Err(error) = maker.make() {
            maker.add(
                lines(&error.message, ERROR)
                    .into_iter()
                    .map(|line| line.after(span("✗ ", ERROR))),
            );
            maker.add(error.hint.map(|hint| line(hint, MUTED).indented(2)));
        }
        let mut page = maker.page;
        page.lines
            .drain(..page.lines.iter().take_while(|line| line.is_blank()).count());
        page
    }
}

impl Maker<'_> {
    pub fn add(&mut self, lines: impl IntoIterator<Item = Line>) {
        self.page.lines.extend(lines);
    }

    pub fn section(&mut self, title: &str, note: &str) {
        self.add(section(title, note));
    }

    /// A line that leads somewhere, under this name in the list of links.
    pub fn link(&mut self, mut line: Line, name: String, link: Link) {
        let known = self.page.links.iter().position(|(_, known)| *known == link);
        line.link = Some(known.unwrap_or(self.page.links.len()));
        self.page
            .links
            .extend(known.is_none().then_some((name, link)));
        self.add([line]);
    }

    pub fn show(&self, path: &Path) -> String {
        self.catalog.env().show(path)
    }

    /// `  base.md:9`.
    pub fn origin(&self, origin: &Origin) -> Span {
        span(format!("  {origin}"), MUTED)
    }

    pub fn read(&self, path: &Path) -> Result<String> {
        disk::read_text(&Origin::new(path, Owner::User)).map_err(|error| Error::from(&error))
    }

    /// Markdown, and the files that it links to, as long as they are inside `boundary`.
    pub fn prose(&mut self, text: &str, folder: &Path, boundary: Option<&Path>) {
        markdown::append(text, self.colours, &mut self.page.lines);
        let linked = dialect::links(text)
            .into_iter()
            .map(|(target, _)| crate::definition::normalize(&folder.join(target)));
        let is_inside = |path: &PathBuf| {
            disk::is_bundled(path)
                || boundary.is_none_or(|inside| disk::resolve(path).starts_with(inside))
        };
        for path in linked.filter(|path| disk::is_file(path)).filter(is_inside) {
            let link = Link::File(path.clone());
            if self.page.links.iter().all(|(_, known)| *known != link) {
                self.page.links.push((
                    path.strip_prefix(folder)
                        .map_or(self.show(&path), |rest| rest.display().to_string()),
                    link,
                ));
            }
        }
    }

    /// As a root session, which is how `enter` runs it.
    pub fn plan(&self, listing: &Listing) -> Result<Plan> {
        listing.ensure_valid()?;
        match (
            self.catalog.agents.same_as(listing),
            self.catalog.profiles.same_as(listing),
        ) {
            (Some(agent), _) => Plan::root(agent.parsed(), self.catalog),
            (_, Some(profile)) => {
                let chain = self
                    .catalog
                    .chain_of(profile.parsed(), &mut self.catalog.settings.vetter());
                chain
                    .ensure_valid()
                    .and_then(|()| Plan::of_layers(&chain.layers, self.catalog))
            }
            _ => Plan::profile(self.catalog),
        }
    }

    fn make(&mut self) -> Result<()> {
        let (request, catalog) = (self.request, self.catalog);
        let listing = request.subject.listing(catalog);
        match (&request.file, &request.subject, listing, request.tab) {
            (Some(file), _, listing, _) => self.file(
                file,
                listing.and_then(|listing| listing.boundary.as_deref()),
            ),
            (_, Subject::Nothing(pane), ..) => self.nothing(*pane),
            (_, Subject::Run(id), ..) => self.stored_run(id),
            (_, Subject::Scenario(path), _, Tab::Source) => {
                self.source(path, Scenario::read(path, catalog.env()).err().as_slice())
            }
            (_, Subject::Scenario(path), ..) => self.scenario(path),
            (_, Subject::Definition { name, .. }, None, _) => {
                Err(Error::new(format!("`{name}` is gone")))
            }
            (.., Some(listing), Tab::Source) => self.source(
                &listing.origin.path,
                &lint::findings(catalog, listing, None),
            ),
            (.., Some(listing), Tab::Resolution) => self.resolution(listing),
            (.., Some(listing), Tab::Plan) => self.merged(listing),
            (.., Some(listing), Tab::Prompt) => self.prompt(listing),
            (.., Some(listing), Tab::Rules) => self.rules(listing),
            (.., Some(listing), Tab::Graph) => self.graph(listing),
            (.., Some(listing), Tab::Ranking) => self.ranking(listing),
            (.., Some(listing), _) => self.overview(listing),
        }
    }

    fn file(&mut self, path: &Path, boundary: Option<&Path>) -> Result<()> {
        self.page.sought.push(path.to_owned());
        if language_of(path) != "md" {
            return self.source(path, &[]);
        }
        let text = self.read(path)?;
        let parts = dialect::split(&text);
        let head = parts.head.filter(|_| parts.closed);
        self.add(
            Painted::new(head.unwrap_or_default(), "yaml", self.colours)
                .spans()
                .into_iter()
                .map(|spans| Line::new(spans).barred()),
        );
        self.prose(
            if head.is_some() { parts.body } else { &text },
            path.parent().unwrap_or(path),
            boundary,
        );
        Ok(())
    }

    fn source(&mut self, path: &Path, findings: &[Diagnostic]) -> Result<()> {
        let text = self.read(path)?;
        let all = Painted::new(
            text.trim_start_matches('\u{feff}'),
            language_of(path),
            self.colours,
        )
        .spans();
        let (last, digits) = (all.len().max(1) as u32, all.len().to_string().len().max(2));
        let all = all.into_iter().chain(text.is_empty().then(Vec::new));
        for (spans, number) in all.zip(1..) {
            let here: Vec<_> = findings
                .iter()
                .filter(|found| *found.path == *path && found.line.clamp(1, last) == number)
                .collect();
            let paint = here
                .iter()
                .map(|found| found.severity())
                .max()
                .map_or(MUTED, |worst| Paint::of_severity(worst).1);
            self.add(
                Line::several(spans)
                    .into_iter()
                    .map(|line| line.after(span(format!("{number:>digits$}  "), paint))),
            );
            self.add(
                here.into_iter()
                    .flat_map(|found| finding(found, ""))
                    .map(|line| line.indented(digits + 2).washed(RESTING)),
            );
        }
        Ok(())
    }
}
