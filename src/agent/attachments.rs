//! Attaches the files that a message mentions.
//!
//! Attaching a file sends it to the provider just as `read_file` does, so the rules for that
//! call apply, though hooks do not run. A file that the rules deny or ask about is left out.

use std::path::Path;

use serde_json::json;

use crate::catalog::{Catalog, Mentions};
use crate::definition::{Action, Builtin, Located};
use crate::dialect;
use crate::disk;
use crate::plan::Section;
use crate::policy::{Call, PolicyContext};
use crate::protocol::UserMessage;
use crate::run::{Services, SessionPolicy};

/// Who wrote a message. This decides whether it may mention files outside the project.
pub enum Author<'a> {
    User(&'a UserMessage),
    /// Trust decides whether a prompt file may mention what lies outside its project.
    PromptFile,
}

/// Returns the files that `text` mentions, labelled for the model, and tells the user what was
/// attached and what was left out.
pub fn attach(
    text: &Located<String>,
    author: &Author,
    catalog: &Catalog,
    services: &Services,
) -> Vec<String> {
    let mut checker = catalog.settings.trust_checker();
    // A user who names a file again wants it as it is now, so earlier messages do not count.
    let mut mentions = Mentions::default();
    let with_file_links = matches!(author, Author::PromptFile);
    for mention in dialect::mentions(&text.value, with_file_links) {
        let may_leave_project = match author {
            Author::User(message) => message.was_typed(&format!("@{}", mention.target)),
            Author::PromptFile => true,
        };
        let check =
            |path: &Path| check_attachment(path, may_leave_project, catalog, &services.policy);
        mentions.gather_checked(&mention, &text.origin, &check, catalog, &mut checker);
    }

    for diagnostic in &mentions.diagnostics {
        services.log.warn(&diagnostic.message);
    }
    for (path, reason) in &mentions.refused {
        let path = catalog.env().display_path(path);
        services.log.warn(format!("`{path}` is left out: {reason}"));
    }
    services.trust.report_untrusted(&checker.checks);

    let mut names = Vec::new();
    let mut sections = Vec::new();
    for file in &mentions.files {
        names.push(catalog.env().display_path(&file.origin.path));
        sections.push(Section::file(file, catalog).text);
    }
    if !names.is_empty() {
        services.log.info(format!("attached {}", names.join(", ")));
    }
    sections
}

/// Fails with the reason if the file at `path` must not be attached.
fn check_attachment(
    path: &Path,
    may_leave_project: bool,
    catalog: &Catalog,
    policy: &SessionPolicy,
) -> Result<(), String> {
    if disk::is_bundled(path) {
        return Ok(());
    }
    let env = catalog.env();
    let resolved = disk::resolve(path);
    let is_inside = resolved.starts_with(env.workspace()) || resolved.starts_with(&env.project);
    if !is_inside && !may_leave_project {
        return Err("it is outside the project, and you did not type the mention".to_owned());
    }

    let call = Call {
        tool: Builtin::ReadFile.name().to_owned(),
        kind: Builtin::ReadFile.kind(),
        arguments: json!({"file_path": path.to_string_lossy()}),
    };
    // A mention needs neither `read_file` in the tool list nor a rule for paths outside the project.
    let verdict = policy.with_context(|policy, context| {
        let context = PolicyContext {
            approved: true,
            readable: std::slice::from_ref(&resolved),
            ..context
        };
        policy.judge(&call, &context)
    });
    match verdict.action {
        Action::Allow => Ok(()),
        Action::Ask => Err(format!("reading it needs approval ({})", verdict.reason)),
        _ => Err(format!("reading it is denied ({})", verdict.reason)),
    }
}
