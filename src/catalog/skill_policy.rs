//! Applies the file in a skill's folder with which a tool keeps the skill from its model, such as
//! Codex's `agents/openai.yaml`.

use std::sync::Arc;

use crate::definition::{Code, Diagnostic, Dialect, Origin, Skill};
use crate::dialect::{self, DialectSpec, Document, Parsed, SPECS};
use crate::disk;

/// Makes the skill at `origin` manual if a policy file says so, or cannot be read. In the view
/// of one `host`, only the files that it reads count.
pub fn apply(skill: &mut Parsed<Arc<Skill>>, origin: &Origin, host: Option<Dialect>) {
    let host = host.filter(|host| !DialectSpec::of(*host).files.reads_everything);
    let tools = SPECS
        .iter()
        .filter(|spec| host.is_none_or(|host| host == spec.dialect));
    for name in tools.filter_map(|spec| spec.files.skill_policy) {
        let path = origin.dir().join(name);
        if !disk::is_file(&path) {
            continue;
        }
        let file = Origin::new(path, origin.owner.clone());
        let is_manual = is_manual(&file).unwrap_or_else(|error| {
            let message = format!("only you can start this skill: {}", error.message);
            let origin = file.at_line(error.line);
            let warning = Diagnostic::new(Code::DroppedKey, &origin, message, error.hint);
            skill.diagnostics.push(warning);
            true
        });
        if is_manual {
            Arc::make_mut(&mut skill.value).manual_only = true;
        }
    }
}

/// Returns whether the policy file of `dialect` keeps the skill at `origin` from that tool's model.
pub fn keeps_manual(origin: &Origin, dialect: Dialect) -> bool {
    let Some(name) = DialectSpec::of(dialect).files.skill_policy else {
        return false;
    };
    is_manual(&Origin::new(origin.dir().join(name), origin.owner.clone())) == Ok(true)
}

fn is_manual(file: &Origin) -> Result<bool, Diagnostic> {
    let text = disk::read_text(file)?;
    // Most of these files only say how to show the skill, and an error in that is of no concern.
    if !text.contains("implicit") {
        return Ok(false);
    }
    let document = Document::parse(&text, file)?;
    dialect::forbids_implicit_use(&document.root()).map_err(|error| error.diagnostic(Code::Syntax))
}
