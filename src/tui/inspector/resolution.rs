//! The Resolution tab: who has a name, who else wants it, and why.

use super::page::{Link, Maker};
use crate::catalog::{Listing, Root, Shelf};
use crate::definition::{Kind, Source};
use crate::disk;
use crate::error::Result;
use crate::tui::library::Subject;
use crate::tui::rich::paint::*;
use crate::tui::rich::syntax::language_of;
use crate::tui::rich::{Line, diff, line, span};

impl Maker<'_> {
    pub fn resolution(&mut self, listing: &Listing) -> Result<()> {
        let catalog = self.catalog;
        match listing.kind {
            Kind::Agent => self.resolve_on(&catalog.agents, listing),
            Kind::Skill => self.resolve_on(&catalog.skills, listing),
            Kind::Prompt => self.resolve_on(&catalog.prompts, listing),
            Kind::Instructions => self.resolve_on(&catalog.instructions, listing),
            Kind::Profile | Kind::Bundle => self.resolve_on(&catalog.profiles, listing),
        }
    }

    fn resolve_on<T>(&mut self, shelf: &Shelf<T>, own: &Listing) -> Result<()> {
        let rivals: Vec<_> = shelf.rivals(own).map(|entry| &entry.listing).collect();
        let winner = own
            .winner
            .and_then(|at| shelf.entries.get(at))
            .map_or(own, |entry| &entry.listing);
        self.section(
            &format!("Files named {}", own.keys.first().unwrap_or(&own.name)),
            "",
        );
        for rival in &rivals {
            let (standing, paint) = match rival.winner {
                None if rival.is(winner) => ("wins    ".to_owned(), GOOD),
                None => (format!("is {}  ", rival.name), PLAIN),
                Some(_) if rival.dialect != winner.dialect && rival.source == winner.source => {
                    ("variant ".to_owned(), WARNING)
                }
                Some(_) => ("shadowed".to_owned(), WARNING),
            };
            let (path, about) = (
                self.show(&rival.origin.path),
                format!("  {}, {}", rival.source, rival.dialect),
            );
            let said = Line::new([
                span(&path, if rival.is(own) { STRONG } else { LINK }),
                span(about, MUTED),
            ]);
            let said = said.after(span(
                format!("{} {standing} ", if rival.is(own) { "▸" } else { " " }),
                paint,
            ));
            match rival.is(own) {
                true => self.add([said]),
                false => self.link(said, path, Link::Definition(Subject::of(rival))),
            }
        }
        let losers = rivals
            .iter()
            .filter(|rival| rival.shadowed_by.as_ref() == Some(&winner.origin.path));
        let mut reasons: Vec<_> = losers
            .filter_map(|loser| self.reason(&shelf.roots, winner, loser))
            .collect();
        reasons.dedup();
        let alone = reasons
            .is_empty()
            .then(|| "No other file wants this name.".to_owned());
        let run = (rivals.len() > 1 && own.kind == Kind::Agent)
            .then(|| "Any of them runs: open it, and press enter.".to_owned());
        self.add(
            [Line::default()].into_iter().chain(
                reasons
                    .into_iter()
                    .chain(alone)
                    .chain(run)
                    .map(|said| line(said, PLAIN)),
            ),
        );

        for rival in rivals
            .iter()
            .filter(|rival| rival.origin.path != own.origin.path)
        {
            self.section(
                &format!("Against {}", self.show(&rival.origin.path)),
                "its lines are -, this one's +",
            );
            let clean = |listing: &Listing| {
                self.read(&listing.origin.path)
                    .map(|text| text.replace("\r\n", "\n"))
            };
            match clean(rival).and_then(|theirs| Ok(diff::between(&theirs, &clean(own)?))) {
                Ok(hunks) if hunks.is_empty() => self.add([line("The two are the same.", MUTED)]),
                Ok(hunks) => self.add(diff::render(
                    &hunks,
                    language_of(&own.origin.path),
                    self.colours,
                )),
                Err(error) => self.add([line(error.message, ERROR)]),
            }
        }

        self.section("Places searched", "the first that has a name takes it");
        for (at, root) in shelf.roots.iter().enumerate() {
            let holds = shelf
                .listings()
                .filter(|listing| listing.root == at)
                .count();
            let has_name = rivals.iter().any(|rival| rival.root == at);
            let found = match holds {
                0 if root.source == Source::Inline => "none".to_owned(),
                0 if disk::stamp(&root.path).is_none() => "not there".to_owned(),
                _ => format!(
                    "holds {holds}{}",
                    if has_name {
                        ", this name among them"
                    } else {
                        ""
                    }
                ),
            };
            let paint = if has_name {
                GOOD
            } else if holds > 0 {
                PLAIN
            } else {
                MUTED
            };
            let said = Line::new([
                span(self.place(root), paint),
                span(format!("  {}, {found}", root.source), MUTED),
            ]);
            self.add([said.after(span(format!("{:>3}  ", at + 1), MUTED))]);
        }
        Ok(())
    }

    fn place(&self, root: &Root) -> String {
        if root.path.as_os_str().is_empty() {
            "the active profile".to_owned()
        } else {
            self.show(&root.path)
        }
    }

    fn reason(&self, roots: &[Root], winner: &Listing, loser: &Listing) -> Option<String> {
        let (ahead, behind) = (roots.get(winner.root)?, roots.get(loser.root)?);
        Some(match &ahead.overrides {
            Some(_) => {
                "An environment variable names the winner, and that comes before every folder."
                    .to_owned()
            }
            None if winner.root == loser.root => {
                format!(
                    "Both are in {}, where the first path in order wins.",
                    self.place(ahead)
                )
            }
            None => format!(
                "{} is searched before {}.",
                self.place(ahead),
                self.place(behind)
            ),
        })
    }
}
