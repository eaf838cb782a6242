//! Commands that create and change definitions: editing, creating, overriding, fixing, scanning,
//! and the list of problems.
//!
//! Most are a short series of dialogs and jobs. Each step is a [`Message`] that carries all that
//! the next step needs, so this part has no state.

use std::cmp::Reverse;
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use super::dialog::Dialog;
use super::focus::Focus;
use super::outbox::Outbox;
use super::project::ProjectStatus;
use super::request::{Io, Request};
use super::rich::paint::{ERROR, MUTED, PLAIN, Paint, WARNING};
use super::rich::{Line, Span, line, span};
use super::shared::Shared;
use super::skill_files;
use super::subject::{Pane, Subject};
use super::tab::Tab;
use crate::catalog::author::{self, Destination};
use crate::catalog::{Catalog, Listing, definitions_under};
use crate::definition::{Diagnostic, Dialect, Kind, Origin, Owner};
use crate::dialect::{SPECS, Scope, is_skill_file};
use crate::error::{Error, Result};
use crate::host::project_plugins;
use crate::text::pluralize;
use crate::{disk, lint};

/// Where a new definition or a copy can go, with the label of each place.
const SCOPES: [(Scope, &str); 2] = [
    (Scope::Project, "This project"),
    (Scope::User, "Your own folder"),
];

/// The editor in which to open a file.
#[derive(Clone, Copy)]
pub enum EditorKind {
    BuiltIn,
    /// The one in `$VISUAL` or `$EDITOR`.
    External,
}

pub enum Message {
    // Creating a definition, step by step.
    AskName(Kind),
    AskLocation(Kind, String),
    Create(Kind, String, Destination),
    /// Copy a definition, and open the copy if an editor is given.
    Copy(Box<Listing>, Scope, Option<EditorKind>),
    /// A definition was created or copied, and is to be opened if an editor is given.
    Written(PathBuf, Option<EditorKind>),

    SkillFiles(skill_files::Message),

    // Choices in the list of problems.
    OpenDraft(PathBuf),
    OpenFinding(Box<Diagnostic>),

    /// This many findings were fixed.
    Fixed(usize),
    /// A scan found this many new definitions.
    Scanned(usize),
}

/// Opens a file in an editor. If `listing` is bundled or fetched, offers to edit a copy instead.
pub fn edit(
    path: PathBuf,
    listing: Option<&Listing>,
    editor: EditorKind,
    shared: &Shared,
    out: &mut Outbox<Message>,
) {
    match listing {
        Some(listing) if is_read_only(&listing.origin) => {
            out.open_dialog(copy_dialog(listing, Some(editor)));
        }
        _ => open_in(editor, path, shared, out),
    }
}

/// Turns an external editor's failure into an error.
pub fn check_editor_exit(command: &str, status: io::Result<ExitStatus>) -> Result<()> {
    match status {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(Error::new(format!("`{command}` ended with {status}"))),
        Err(error) => Err(Error::new(format!("`{command}` did not start: {error}"))),
    }
}

/// Starts creating a definition of the kind that `pane` lists, or else asks for the kind.
pub fn create(pane: Pane, out: &mut Outbox<Message>) {
    let dialog = match pane {
        Pane::Agents => name_dialog(Kind::Agent, Vec::new()),
        Pane::Skills => name_dialog(Kind::Skill, Vec::new()),
        _ => {
            let mut dialog = Dialog::menu("New", Vec::new());
            dialog.add_choice("Agent", "", Message::AskName(Kind::Agent));
            dialog.add_choice("Skill", "", Message::AskName(Kind::Skill));
            dialog
        }
    };
    out.open_dialog(dialog);
}

/// Offers to copy a definition to the project or to the user's folder.
pub fn offer_override(listing: &Listing, out: &mut Outbox<Message>) {
    out.open_dialog(copy_dialog(listing, None));
}

/// Offers to change a skill's files or, if it is bundled or fetched, to copy it first.
pub fn manage_skill_files(
    skill: &Listing,
    shown: PathBuf,
    shared: &Shared,
    out: &mut Outbox<Message>,
) {
    if is_read_only(&skill.origin) {
        out.open_dialog(copy_dialog(skill, None));
    } else {
        out.forward(Message::SkillFiles, |out| {
            skill_files::open(skill, shown, shared, out)
        });
    }
}

/// Returns whether a definition's file is writable and has findings with a fix.
pub fn can_fix(listing: &Listing, project: &ProjectStatus) -> bool {
    let is_fixable =
        |finding: &Diagnostic| finding.fix.is_some() && finding.path == listing.origin.path;
    !is_read_only(&listing.origin) && project.findings().iter().any(is_fixable)
}

/// Applies a definition's fixes. It is linted again first, because a fix refers to line numbers
/// and the file may have changed.
pub fn fix(listing: &Listing, shared: &Shared, out: &mut Outbox<Message>) {
    let subject = Subject::of(listing);
    let library = shared.library();
    out.change_files(move |_| {
        let catalog = library.reload();
        let findings = match subject.listing(&catalog) {
            Some(listing) => lint::check_definition(&catalog, listing, None),
            None => Vec::new(),
        };
        lint::fix(&findings).map(Message::Fixed)
    });
}

/// Lists the leftover drafts, and then all findings with the most severe first.
pub fn list_problems(project: &ProjectStatus, shared: &Shared, out: &mut Outbox<Message>) {
    if project.findings().is_empty() && project.drafts().is_empty() {
        out.show_status("no problems");
        return;
    }
    let mut dialog = Dialog::picker("Problems").full_width();
    for path in project.drafts() {
        let label = span(
            format!("! {}", shared.catalog.env().display_path(path)),
            WARNING,
        );
        dialog.add_styled_choice(label, "has unsaved text", Message::OpenDraft(path.clone()));
    }
    let mut findings: Vec<_> = project.findings().iter().collect();
    findings.sort_by_key(|finding| Reverse(finding.severity()));
    for finding in findings {
        let open = Message::OpenFinding(Box::new(finding.clone()));
        dialog.add_styled_choice(location(finding), &finding.message, open);
    }
    out.open_dialog(dialog);
}

/// Searches the whole project for definitions, and adds them to the library.
pub fn scan(shared: &Shared, out: &mut Outbox<Message>) {
    out.show_status("scanning the project…");
    let library = shared.library();
    out.spawn_blocking(move || {
        let catalog = library.current();
        let project = &library.env.project;
        let mut definitions = definitions_under(project, project);
        definitions
            .retain(|(_, path)| catalog.listing_at(path).is_none() && !catalog.has_probed(path));
        let new_count = definitions.len();
        library.add_scanned(definitions);
        Message::Scanned(new_count)
    });
}

pub fn update(message: Message, shared: &Shared, out: &mut Outbox<Message>) {
    match message {
        Message::AskName(kind) => out.open_dialog(name_dialog(kind, Vec::new())),
        Message::AskLocation(kind, name) => match author::check_name(&name) {
            Ok(()) => out.open_dialog(location_dialog(kind, &name, &shared.catalog)),
            Err(error) => {
                let reason = line(format!("✗ {}", error.message), ERROR);
                out.open_dialog(name_dialog(kind, vec![reason]).with_default(&name));
            }
        },
        Message::SkillFiles(message) => out.forward(Message::SkillFiles, |out| {
            skill_files::update(message, shared, out);
        }),
        Message::Create(kind, name, destination) => out.change_files(move |_| {
            let path = author::create(kind, &name, &destination)?;
            Ok(Message::Written(path, Some(EditorKind::BuiltIn)))
        }),
        Message::Copy(listing, scope, editor) => out.change_files(move |catalog| {
            let path = author::copy(&listing, scope, catalog.env())?;
            Ok(Message::Written(path, editor))
        }),
        Message::Written(path, editor) => {
            select_file(&path, shared, out);
            match editor {
                Some(editor) => open_in(editor, path, shared, out),
                None => out.show_status(format!(
                    "copied to {}",
                    shared.catalog.env().display_path(&path)
                )),
            }
        }
        Message::OpenDraft(path) => open_in(EditorKind::BuiltIn, path, shared, out),
        Message::OpenFinding(finding) => open_finding(&finding, shared, out),
        Message::Fixed(fixed) => out.show_status(format!("fixed {}", pluralize(fixed, "finding"))),
        Message::Scanned(new_count) => {
            out.request(Request::RefreshCatalog);
            let definitions = pluralize(new_count, "definition");
            out.show_status(format!("found {definitions} outside the usual folders"));
        }
    }
}

fn open_in(editor: EditorKind, path: PathBuf, shared: &Shared, out: &mut Outbox<Message>) {
    match editor {
        EditorKind::BuiltIn => out.request(Request::OpenEditor { path, line: 1 }),
        EditorKind::External => {
            let env = shared.catalog.env();
            let Some(command) = env.var("VISUAL").or(env.var("EDITOR")) else {
                let error = Error::new("no external editor is set").hint("set VISUAL or EDITOR");
                out.show_error(&error);
                return;
            };
            let command = command.to_owned();
            out.io(Io::ExternalEditor { command, path });
        }
    }
}

fn select_file(path: &Path, shared: &Shared, out: &mut Outbox<Message>) {
    if let Some(listing) = shared.catalog.listing_at(path) {
        out.request(Request::Select(Subject::of(listing)));
    }
    out.request(Request::Focus(Focus::Library));
}

/// Shows a finding's definition, and opens the editor at its line unless the file is read-only.
fn open_finding(finding: &Diagnostic, shared: &Shared, out: &mut Outbox<Message>) {
    if let Some(listing) = shared.catalog.listing_at(&finding.path) {
        out.request(Request::Select(Subject::of(listing)));
        out.request(Request::SelectTab(Tab::Source));
        out.request(Request::Focus(Focus::Main));
        if is_read_only(&listing.origin) {
            return;
        }
    }
    out.request(Request::OpenEditor {
        path: finding.path.to_path_buf(),
        line: finding.line,
    });
}

/// Returns a finding's severity mark, file name and line.
fn location(finding: &Diagnostic) -> Span {
    // Every skill's file is called SKILL.md, so its folder is shown too.
    let shown_components = if is_skill_file(&finding.path) { 2 } else { 1 };
    let hidden_components = finding.path.iter().count().saturating_sub(shown_components);
    let file: PathBuf = finding.path.iter().skip(hidden_components).collect();
    let (mark, paint) = Paint::of_severity(finding.severity());
    span(format!("{mark} {}:{}", file.display(), finding.line), paint)
}

/// Asks for the name of a new definition, below the lines of `body`.
fn name_dialog(kind: Kind, mut body: Vec<Line>) -> Dialog<Message> {
    let prompt = line(
        "Its name, in lower-case letters, digits and hyphens:",
        MUTED,
    );
    body.push(prompt);
    Dialog::question(format!("New {kind}"), body, move |name| {
        Message::AskLocation(kind, name.trim().to_owned())
    })
}

/// Asks for the plugin, or the scope and the dialect, of a new definition.
fn location_dialog(kind: Kind, name: &str, catalog: &Catalog) -> Dialog<Message> {
    let env = catalog.env();
    let mut choices = Vec::new();
    for spec in SPECS {
        let dialect = spec.dialect;
        let has_rules = kind == Kind::Agent && dialect == Dialect::Greenroom;
        let remark = if has_rules { "  with rules" } else { "" };
        for (scope, place) in SCOPES {
            let destination = Destination::of_tool(dialect, scope, env);
            choices.push((format!("{place}, {dialect}"), destination, remark));
        }
    }
    let mut plugins = Vec::new();
    for plugin in project_plugins(catalog) {
        let label = format!("The plugin {}", plugin.name);
        plugins.push((label, Destination::in_plugin(plugin), ""));
    }
    // A project's only plugin is what its author works on. Several would push the usual places out
    // of view, and typing finds them.
    let position = if plugins.len() == 1 { 0 } else { choices.len() };
    choices.splice(position..position, plugins);

    let mut dialog = Dialog::picker(format!("Where should {name} go, and for which tool?"));
    for (label, destination, remark) in choices {
        let note = env.display_path(&destination.path(kind, name)) + remark;
        let create = Message::Create(kind, name.to_owned(), destination);
        dialog.add_choice(&label, &note, create);
    }
    dialog.with_whole_notes()
}

fn copy_dialog(listing: &Listing, editor: Option<EditorKind>) -> Dialog<Message> {
    let explanation = if is_read_only(&listing.origin) {
        format!(
            "It is {} and read-only. A copy overrides it, and you can edit the copy.",
            listing.source
        )
    } else {
        "Both will have the same name. The one that is found first is used.".to_owned()
    };
    let title = format!("Copy {} to", listing.name);
    let mut dialog = Dialog::menu(title, vec![line(explanation, PLAIN)]);
    for (scope, place) in SCOPES {
        let copy = Message::Copy(Box::new(listing.clone()), scope, editor);
        dialog.add_choice(place, "", copy);
    }
    dialog
}

/// Returns whether a definition is bundled with greenroom or fetched from a git source.
fn is_read_only(origin: &Origin) -> bool {
    disk::is_bundled(&origin.path) || matches!(origin.owner, Owner::Remote(_))
}
