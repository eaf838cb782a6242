//! What acts on the file at hand: editing it, making and overriding definitions, fixes, and the list of problems.

use std::path::PathBuf;
use std::process::ExitStatus;

use super::app::App;
use super::dialog::Dialog;
use super::effect::Effect;
use super::focus::Focus;
use super::inspector::Tab;
use super::library::{Pane, Subject};
use super::rich::paint::{MUTED, PLAIN, Paint, WARNING};
use super::rich::{line, span};
use crate::catalog::author::{self, DIALECTS, Scope};
use crate::catalog::{Listing, definitions_under};
use crate::definition::{Diagnostic, Dialect, Kind, Origin, Owner};
use crate::dialect::is_skill_file;
use crate::error::Error;
use crate::text::count;
use crate::{disk, lint};

const SCOPES: [(Scope, &str); 2] = [
    (Scope::Project, "This project"),
    (Scope::User, "Your own folder"),
];

impl App {
    /// On a panel that is its agent, and elsewhere the selection.
    pub fn listing_at_hand(&self) -> Option<&Listing> {
        let talk = self.talk().filter(|talk| {
            !self.focus.is_in_library()
                && (talk.current != crate::protocol::ROOT || self.subject.path().is_none())
        });
        talk.map_or(Some(self.subject.clone()), |talk| {
            self.agent_of(talk, talk.current)
        })?
        .listing(&self.catalog)
    }

    pub fn file_at_hand(&self) -> Option<PathBuf> {
        let opened = self
            .inspector
            .file()
            .filter(|_| self.talk().is_none())
            .map(PathBuf::as_path);
        opened
            .or(self.listing_at_hand().map(|listing| &*listing.origin.path))
            .or(self.subject.path())
            .map(ToOwned::to_owned)
    }

    /// What is bundled or fetched is copied first.
    pub fn edit_at_hand(&mut self, edit: fn(&mut Self, PathBuf, u32)) {
        match (
            self.listing_at_hand()
                .filter(|listing| is_read_only(&listing.origin))
                .cloned(),
            self.file_at_hand(),
        ) {
            (Some(listing), _) => self.offer_copy(listing, move |app, path| edit(app, path, 1)),
            (_, Some(path)) => edit(self, path, 1),
            _ => {}
        }
    }

    pub fn edit_outside(&mut self, path: PathBuf) {
        let env = self.catalog.env();
        match env.get("VISUAL").or(env.get("EDITOR")) {
            Some(editor) => self.effects.push(Effect::Edit(editor.to_owned(), path)),
            None => self
                .complain(&Error::new("no editor of your own is set").hint("set VISUAL or EDITOR")),
        }
    }

    pub fn come_back_from(&mut self, editor: &str, ended: std::io::Result<ExitStatus>) {
        self.come_back();
        match ended {
            Ok(status) if status.success() => {}
            Ok(status) => self.complain(&Error::new(format!("`{editor}` ended with {status}"))),
            Err(error) => self.complain(&Error::new(format!("`{editor}` did not start: {error}"))),
        }
    }

    pub fn make_new(&mut self) {
        match self.panes.current {
            Pane::Agents => self.ask_name(Kind::Agent),
            Pane::Skills => self.ask_name(Kind::Skill),
            _ => {
                let kinds = Dialog::menu("New", Vec::new())
                    .choice("Agent", "", |app| app.ask_name(Kind::Agent));
                self.dialog = Some(kinds.choice("Skill", "", |app| app.ask_name(Kind::Skill)));
            }
        }
    }

    pub fn override_at_hand(&mut self) {
        if let Some(listing) = self.listing_at_hand().cloned() {
            self.offer_copy(listing, |app, path| {
                app.tell(format!("copied to {}", app.catalog.env().show(&path)))
            });
        }
    }

    pub fn fixes(&self) -> Vec<Diagnostic> {
        if let Some(editor) = &self.editor {
            return editor.fixes();
        }
        let path = self
            .listing_at_hand()
            .filter(|listing| !is_read_only(&listing.origin))
            .map(|listing| &listing.origin.path);
        self.survey
            .findings
            .iter()
            .filter(|found| found.fix.is_some() && Some(&found.path) == path)
            .cloned()
            .collect()
    }

    /// The findings are made anew, since a fix names its lines and the file may have changed.
    pub fn fix_at_hand(&mut self) {
        let Some(subject) = self.listing_at_hand().map(Subject::of) else {
            return;
        };
        let library = self.engine.library.clone();
        let work = move |_: &_| {
            let catalog = library.reload();
            lint::fix(
                &subject
                    .listing(&catalog)
                    .map(|listing| lint::findings(&catalog, listing, None))
                    .unwrap_or_default(),
            )
        };
        self.change_files(work, |app, fixed| {
            app.tell(format!("fixed {}", count(fixed, "finding")))
        });
    }

    pub fn list_problems(&mut self) {
        let (env, mut dialog) = (self.catalog.env(), Dialog::picker("Problems").wide());
        for path in self.survey.drafts.clone() {
            dialog.add(
                span(format!("! {}", env.show(&path)), WARNING),
                "has unsaved text",
                move |app| app.open_editor(path, 1),
            );
        }
        let mut findings = self.survey.findings.clone();
        findings.sort_by_key(|found| std::cmp::Reverse(found.severity()));
        for found in findings {
            let (mark, paint) = Paint::of_severity(found.severity());
            // The folder tells one SKILL.md from another.
            let parts = if is_skill_file(&found.path) { 2 } else { 1 };
            let file: PathBuf = found
                .path
                .iter()
                .skip(found.path.iter().count().saturating_sub(parts))
                .collect();
            let place = span(format!("{mark} {}:{}", file.display(), found.line), paint);
            dialog.add(place, &found.message.clone(), move |app| {
                app.jump_to(&found)
            });
        }
        match self.survey.findings.is_empty() && self.survey.drafts.is_empty() {
            true => self.tell("no problems"),
            false => self.dialog = Some(dialog),
        }
    }

    pub fn scan(&mut self) {
        let library = self.engine.library.clone();
        self.tell("scanning the project…");
        let work = move || {
            let (catalog, project) = (library.current(), &library.env.project);
            let mut found = definitions_under(project, project);
            found.retain(|(_, path)| catalog.listing_at(path).is_none());
            (found.len(), library.adopt(found)).0
        };
        self.work(work, |app, found| {
            app.take_snapshot();
            app.tell(format!(
                "found {} outside the usual folders",
                count(found, "definition")
            ));
        });
    }

    fn jump_to(&mut self, found: &Diagnostic) {
        let listing = self.catalog.listing_at(&found.path).cloned();
        if let Some(listing) = &listing {
            self.select(Subject::of(listing));
            (self.inspector.tab, self.focus) = (Tab::Source, Focus::Main);
        }
        if !listing.is_some_and(|listing| is_read_only(&listing.origin)) {
            self.open_editor(found.path.to_path_buf(), found.line);
        }
    }

    fn ask_name(&mut self, kind: Kind) {
        let rule = vec![line(
            "Its name, in lower-case letters, digits and hyphens:",
            MUTED,
        )];
        self.dialog = Some(Dialog::question(
            format!("New {kind}"),
            rule,
            "",
            move |app, name| app.ask_place(kind, name.trim().to_owned()),
        ));
    }

    fn ask_place(&mut self, kind: Kind, name: String) {
        let mut dialog = Dialog::picker(format!("Where, and for which tool, is {name}?"));
        for (dialect, (scope, place)) in DIALECTS
            .iter()
            .flat_map(|dialect| SCOPES.map(|scope| (*dialect, scope)))
        {
            let (name, note) = (
                name.clone(),
                if dialect == Dialect::Greenroom {
                    "with rules"
                } else {
                    ""
                },
            );
            dialog.add(
                span(format!("{place}, {dialect}"), PLAIN),
                if kind == Kind::Agent { note } else { "" },
                move |app| {
                    let create = move |catalog: &crate::catalog::Catalog| {
                        author::create(kind, &name, dialect, scope, catalog.env())
                    };
                    app.change_files(create, |app, path| {
                        app.select_file(&path);
                        app.open_editor(path, 1);
                    });
                },
            );
        }
        self.dialog = Some(dialog);
    }

    fn offer_copy(
        &mut self,
        listing: Listing,
        then: impl FnOnce(&mut Self, PathBuf) + Copy + Send + 'static,
    ) {
        let why = match is_read_only(&listing.origin) {
            true => {
                format!(
                    "It is {}, and stays as it is. A copy takes its name, and is yours to change.",
                    listing.source
                )
            }
            false => "Whichever of the two is found first takes the name.".to_owned(),
        };
        let menu = Dialog::menu(format!("Copy {} to", listing.name), vec![line(why, PLAIN)]);
        self.dialog = Some(SCOPES.into_iter().fold(menu, |dialog, (scope, place)| {
            let listing = listing.clone();
            dialog.choice(place, "", move |app| {
                app.change_files(
                    move |catalog| author::copy(&listing, scope, catalog.env()),
                    move |app, path| {
                        app.select_file(&path);
                        then(app, path);
                    },
                );
            })
        }));
    }

    fn select_file(&mut self, path: &std::path::Path) {
        if let Some(subject) = self.catalog.listing_at(path).map(Subject::of) {
            self.select(subject);
        }
        self.focus = Focus::Library;
    }
}

fn is_read_only(origin: &Origin) -> bool {
    disk::is_bundled(&origin.path) || matches!(origin.owner, Owner::Remote(_))
}
