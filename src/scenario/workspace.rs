//! Fills the workspace: the temporary project in which one trial runs.

use std::fs;
use std::path::Path;

use super::{Scenario, error_at};
use crate::catalog::Catalog;
use crate::definition::{Hook, Located};
use crate::disk;
use crate::environment::Environment;
use crate::error::{Error, Result};
use crate::process::Job;
use crate::trust::{hook_scripts, scripts};

/// Copies in the fixture, then the scripts that hooks and tools run, and then writes `files`.
///
/// `catalog` is the trial's and knows the workspace. `real_env` is that of the user's project.
pub async fn populate(
    scenario: &Scenario,
    catalog: &Catalog,
    real_env: &Environment,
) -> Result<()> {
    let workspace = catalog.env().workspace();
    if let Some(fixture) = &scenario.fixture {
        copy_fixture(fixture, scenario.origin.dir(), real_env, workspace).await?;
    }
    copy_scripts(catalog)?;
    for (path, contents) in &scenario.files {
        let target = disk::resolve(&workspace.join(path));
        if !target.starts_with(workspace) {
            let path = path.display();
            let message = format!("{path} leads outside the project, through a fixture's link");
            return Err(error_at(&scenario.origin, &message));
        }
        disk::write(&target, contents).map_err(Error::io("write", path))?;
    }
    Ok(())
}

/// Writes the project as it was at a git revision into `target`, without touching the repository
/// or its index.
pub async fn export_revision(revision: &str, env: &Environment, target: &Path) -> Result<()> {
    let scratch =
        tempfile::tempdir_in(&env.temp_dir).map_err(Error::io("write to", &env.temp_dir))?;
    let archive = scratch.path().join("revision.tar").display().to_string();
    let pack = [
        "git",
        "archive",
        "--format=tar",
        "--output",
        &archive,
        "--end-of-options",
        revision,
    ];
    let unpack = ["tar", "-xf", &archive];
    let jobs = [
        Job::new(pack, &env.project, env.variables.clone()),
        Job::new(unpack, target, env.variables.clone()),
    ];
    for job in jobs {
        let output = job.output(0).await.map_err(Error::new)?;
        if !output.status.is_success() {
            let cause = output.stderr;
            let message = format!("the revision `{revision}` cannot be read: {cause}");
            return Err(Error::new(message));
        }
    }
    Ok(())
}

/// Copies a fixture, which is a folder beside the scenario or in the project, or else a revision.
async fn copy_fixture(
    fixture: &Located<String>,
    scenario_folder: &Path,
    real_env: &Environment,
    workspace: &Path,
) -> Result<()> {
    let bases = [scenario_folder, &real_env.project];
    for base in bases {
        let folder = disk::resolve(&base.join(&fixture.value));
        if !folder.is_dir() {
            continue;
        }
        if !bases.iter().any(|base| folder.starts_with(base)) {
            let message = "the fixture is outside the project";
            return Err(error_at(&fixture.origin, message));
        }
        return copy_folder(&folder, workspace);
    }
    if let Err(error) = export_revision(&fixture.value, real_env, workspace).await {
        let message = format!("the fixture is not a folder, and {error}");
        return Err(error_at(&fixture.origin, &message));
    }
    Ok(())
}

fn all_hooks(catalog: &Catalog) -> Vec<&Hook> {
    let mut hooks = Vec::new();
    for agent in catalog.agents.usable() {
        hooks.extend(&agent.parsed().hooks);
    }
    for layer in catalog.layers.iter().flatten() {
        hooks.extend(&layer.agent.hooks);
    }
    hooks.extend(&catalog.settings.hooks);
    for foreign in catalog.settings.foreign.values() {
        hooks.extend(&foreign.hooks);
    }
    for skill in catalog.skills.usable() {
        hooks.extend(&skill.parsed().hooks);
    }
    hooks
}

/// Copies the project's files that hooks and custom tools run into the workspace.
fn copy_scripts(catalog: &Catalog) -> Result<()> {
    let env = catalog.env();
    let mut files = Vec::new();
    for hook in all_hooks(catalog) {
        // The hook of another folder of a monorepo runs its scripts from that folder.
        if hook.project.is_none() {
            files.extend(hook_scripts(hook, env));
        }
    }
    for tool in &catalog.tools {
        files.extend(scripts(&tool.command, &tool.origin, env));
    }
    for (file, _) in files {
        copy_file(&env.project.join(&file), &env.workspace().join(file))?;
    }
    Ok(())
}

/// Copies a folder without its ignored files, and without links, which could lead out of the
/// workspace.
fn copy_folder(from: &Path, to: &Path) -> Result<()> {
    let walk = ignore::WalkBuilder::new(from)
        .hidden(false)
        .git_global(false)
        .git_exclude(false)
        .filter_entry(|entry| entry.file_name() != ".git")
        .build();
    for entry in walk.flatten() {
        let is_file = entry.file_type().is_some_and(|kind| kind.is_file());
        if is_file && let Ok(relative) = entry.path().strip_prefix(from) {
            copy_file(entry.path(), &to.join(relative))?;
        }
    }
    Ok(())
}

/// Copies a file, unless that would write through a link.
fn copy_file(from: &Path, to: &Path) -> Result<()> {
    if disk::resolve(to) != to {
        return Ok(());
    }
    if let Some(parent) = to.parent() {
        fs::create_dir_all(parent).map_err(Error::io("copy", from))?;
    }
    fs::copy(from, to).map_err(Error::io("copy", from))?;
    Ok(())
}
