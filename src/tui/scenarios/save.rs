//! Saves a run as a scenario file.

use std::path::PathBuf;

use super::test::Test;
use crate::catalog::Catalog;
use crate::disk;
use crate::error::{Error, Result};
use crate::protocol::Event;
use crate::scenario::scenario_from_run;
use crate::trust::Trust;

/// A finished run, from which a scenario can be made.
pub struct Recording {
    pub events: Vec<Event>,
    /// The folder in which the run is stored.
    pub folder: PathBuf,
    /// The name to offer for the scenario.
    pub default_name: String,
}

/// Writes `.greenroom/scenarios/NAME.scenario.yaml`, which must not exist yet. The scenario is
/// trusted at once, because the user has seen all that happened in the run.
pub fn save(recording: &Recording, name: &str, catalog: &Catalog) -> Result<Test> {
    let text = scenario_from_run(&recording.events, &recording.folder, catalog)?;
    if name.is_empty() || name.contains('/') || name.starts_with('.') {
        let message = format!("`{name}` is not a valid file name");
        return Err(Error::new(message).hint("use letters, digits and hyphens"));
    }
    let env = catalog.env();
    let folder = env.project.join(".greenroom/scenarios");
    let path = folder.join(format!("{name}.scenario.yaml"));
    if path.symlink_metadata().is_ok() {
        let message = format!("{} already exists", env.display_path(&path));
        return Err(Error::new(message).hint("choose another name"));
    }

    disk::write(&path, &text).map_err(Error::io("write", &path))?;
    let test = Test::read(path, catalog);
    let item = test.scenario().map_err(Clone::clone)?.trust_item();
    Trust::store_items(env, [&item])?;
    Ok(test)
}
