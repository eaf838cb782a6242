//! Reads Amplifier's settings: its skill folders, module sources, and active profile or bundle.

use super::settings_files;
use crate::definition::Dialect;
use crate::dialect::{Node, Read};
use crate::settings::enclosing::EnclosingFolder;
use crate::settings::files;
use crate::settings::{Settings, layer};
use crate::trust::TrustChecker;

/// Applies Amplifier's files. They select the profile, whose restrictions apply to every agent.
pub fn read(settings: &mut Settings, enclosing: &[EnclosingFolder], checker: &mut TrustChecker) {
    for file in settings_files(Dialect::Amplifier, &settings.env, enclosing) {
        files::read_or_block_runs(settings, &file.origin, |settings, root| {
            if file.enclosing.is_none() {
                return apply(settings, root, checker);
            }
            for profile in active_profiles(root) {
                layer::report_enclosing_profile(settings, &profile)?;
            }
            Ok(())
        });
    }
}

fn apply(settings: &mut Settings, root: &Node, checker: &mut TrustChecker) -> Read<()> {
    if let Some(dirs) = root.get("skills").and_then(|skills| skills.get("dirs")) {
        layer::prepend(&mut settings.skill_dirs, &dirs)?;
    }
    if let Some(sources) = root.get("sources") {
        layer::apply_sources(settings, &sources)?;
    }
    for profile in active_profiles(root) {
        layer::apply_profile(settings, &profile, checker)?;
    }
    Ok(())
}

/// Returns the values of `profile.active` and `bundle.active`. greenroom treats both as a profile.
fn active_profiles<'a>(root: &Node<'a>) -> Vec<Node<'a>> {
    ["profile", "bundle"]
        .into_iter()
        .filter_map(|key| root.get(key)?.get("active"))
        .collect()
}
