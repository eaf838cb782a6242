//! Gives a model the instruction files that apply to a path (`applyTo`) when it first touches one.

use std::sync::Mutex;

use crate::catalog::{Catalog, Mentions};
use crate::definition::PathPattern;
use crate::plan::Section;
use crate::policy::Call;
use crate::sync::Locked;

#[derive(Default)]
pub struct InstructionFiles {
    /// Tracks the files that the model has been given, so that none is given twice.
    given: Mutex<Mentions>,
}

impl InstructionFiles {
    /// Starts over, from the files that the model has now.
    pub fn reset(&self, given: Mentions) {
        *self.given.locked() = given;
    }

    /// Returns the instructions for the call's `file_path` that the model has not had yet.
    pub fn take_for(&self, call: &Call, catalog: &Catalog) -> Option<String> {
        let env = catalog.env();
        let path = env.absolute_path(call.arguments["file_path"].as_str()?, &env.cwd);
        let mut trust_checker = catalog.settings.trust_checker();
        let mut given = self.given.locked();
        let mut sections = Vec::new();
        for entry in catalog.instructions.usable() {
            let instructions = entry.parsed();
            let applies = !instructions.is_always_on()
                && PathPattern::any_matches(&instructions.apply_to, &path, &env.anchors());
            if !applies || !given.mark_seen(&entry.origin) {
                continue;
            }
            given.gather(&instructions.body, true, catalog, &mut trust_checker);
            for file in given.files.drain(..) {
                sections.push(Section::file(&file, catalog).text);
            }
            sections.push(Section::file(&instructions.body, catalog).text);
        }
        if sections.is_empty() {
            return None;
        }
        Some(format!(
            "Instructions for such files:\n{}",
            sections.join("\n")
        ))
    }
}
