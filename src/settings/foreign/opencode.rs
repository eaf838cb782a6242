//! Reads the permission rules in OpenCode's settings.

use super::{read_file, settings_files};
use crate::definition::Dialect;
use crate::settings::Settings;
use crate::settings::enclosing::EnclosingFolder;

/// Adds the rules under `permission` to those for OpenCode's agents.
pub fn read(settings: &mut Settings, enclosing: &[EnclosingFolder]) {
    for file in settings_files(Dialect::OpenCode, &settings.env, enclosing) {
        read_file(
            settings,
            Dialect::OpenCode,
            &file.origin,
            |_, foreign, root| {
                if let Some(permission) = root.get("permission") {
                    foreign.add_rules(&permission, file.enclosing)?;
                }
                Ok(())
            },
        );
    }
}
