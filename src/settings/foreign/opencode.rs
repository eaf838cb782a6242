//! Reads the permission rules in OpenCode's settings.

use super::read_file;
use crate::definition::Dialect;
use crate::settings::Settings;
use crate::settings::enclosing::EnclosingFolder;
use crate::settings::files::Locations;

const LOCATIONS: Locations = Locations {
    user: None,
    project: &["opencode.json", "opencode.jsonc"],
    local: None,
};

/// Adds the rules under `permission` to those for OpenCode's agents.
pub fn read(settings: &mut Settings, enclosing: &[EnclosingFolder]) {
    for file in LOCATIONS.files(&settings.env, enclosing) {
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
