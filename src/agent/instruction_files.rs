//! Gives a model the instruction files that apply to a path when it first touches one: those whose
//! patterns select it, and those of the folders that hold it.

use std::sync::Mutex;

use crate::catalog::{Mentions, instructions};
use crate::definition::Severity;
use crate::plan::Section;
use crate::policy::Call;
use crate::run::Services;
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
    pub fn take_for(&self, call: &Call, services: &Services) -> Option<String> {
        let catalog = &*services.plan.catalog();
        let dialect = services.plan.agent().dialect;
        let env = catalog.env();
        let path = env.absolute_path(call.arguments["file_path"].as_str()?, &env.cwd);
        let mut checker = catalog.settings.trust_checker();
        let mut given = self.given.locked();
        for entry in instructions::for_agent(catalog, dialect) {
            let instruction = entry.parsed();
            if !instruction.is_always_on()
                && instructions::applies_to(entry, &path, catalog)
                && given.mark_seen(&entry.origin)
            {
                if instructions::follows_imports(entry, catalog) {
                    given.gather_imports(&instruction.body, true, catalog, &mut checker);
                }
                given.files.push(instruction.body.clone());
            }
        }
        for file in instructions::in_folders_of(&path, catalog, dialect) {
            given.include_instructions(&file, catalog, &mut checker);
        }
        for diagnostic in given.diagnostics.drain(..) {
            if diagnostic.severity() > Severity::Note {
                services.log.warn_once(diagnostic.message);
            }
        }
        services.trust.report_untrusted(&checker.checks);

        let files = given.files.drain(..);
        let sections: Vec<_> = files
            .map(|file| Section::file(&file, catalog).text)
            .collect();
        if sections.is_empty() {
            return None;
        }
        Some(format!(
            "Instructions for such files:\n{}",
            sections.join("\n")
        ))
    }
}
