//! Saves a choice that was made in the workbench, such as a theme, in the user's settings.

use crate::environment::Environment;
use crate::error::Result;
use crate::settings::set_key;

/// Sets a top-level key in the user's `settings.yaml`, and returns a confirmation for the footer.
pub fn save(key: &str, value: &str, env: &Environment) -> Result<String> {
    let path = env.config_dir().join("settings.yaml");
    set_key(&path, key, |_| value.into())?;
    Ok(format!(
        "`{key}: {value}` is saved in {}",
        env.display_path(&path)
    ))
}
