//! Reads the folder of an Amplifier module: its entry point, its packages and its dependencies.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::is_python;
use crate::definition::{Origin, Owner};
use crate::disk;
use crate::environment::Environment;

const MANIFEST: &str = "pyproject.toml";
const ENTRY_POINT_GROUP: &str = "amplifier.modules";
const PACKAGE_PREFIX: &str = "amplifier_module_";
/// How far above a module's folder its bundle may be.
const BUNDLE_LEVELS: usize = 3;

/// A module's folder, together with the bundle that it is part of.
pub struct Package {
    /// The file that stands for the module in messages.
    pub main_file: PathBuf,
    pub import_dirs: Vec<PathBuf>,
    /// The files and folders that the module consists of.
    pub contents: Vec<PathBuf>,
    /// An error if a manifest cannot be read.
    pub details: Result<Details, String>,
}

pub struct Details {
    /// The function that mounts the module, as `package:function`.
    pub entry_point: String,
    pub dependencies: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Manifest {
    project: Project,
}

/// The `[project]` table of a `pyproject.toml`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Project {
    name: String,
    dependencies: Vec<String>,
    entry_points: BTreeMap<String, BTreeMap<String, String>>,
}

impl Package {
    /// Returns `None` if `dir` has neither a manifest nor a package with the usual name.
    pub fn read(dir: &Path, id: &str, owner: &Owner, env: &Environment) -> Option<Self> {
        let usual_package = usual_package(dir, id);
        let mut main_file = dir.join(MANIFEST);
        if !disk::is_file(&main_file) {
            main_file = usual_package.as_ref()?.join("__init__.py");
        }
        // A module that is the project itself does not consist of all that a run may change.
        let mut contents = if env.project.starts_with(dir) {
            importable(dir)
        } else {
            vec![dir.to_owned()]
        };
        let mut import_dirs = source_dirs(dir);
        // Modules import their bundle's root package, and do not declare it.
        let bundle = bundle_root(dir, owner, env);
        if let Some(bundle) = bundle {
            contents.extend(importable(bundle));
            import_dirs.extend(source_dirs(bundle));
        }
        Some(Self {
            details: Details::read(dir, id, usual_package.as_deref(), bundle),
            main_file,
            import_dirs,
            contents,
        })
    }
}

impl Details {
    fn read(
        dir: &Path,
        id: &str,
        usual_package: Option<&Path>,
        bundle: Option<&Path>,
    ) -> Result<Self, String> {
        let mut project = Project::read(dir)?;
        let mut declared = project
            .entry_points
            .remove(ENTRY_POINT_GROUP)
            .unwrap_or_default();
        let declared = declared.remove(id).or(declared.into_values().next());
        let entry_point = match (declared, usual_package.and_then(Path::file_name)) {
            (Some(declared), _) => declared,
            (None, Some(package)) => format!("{}:mount", package.display()),
            (None, None) => {
                return Err(format!(
                    "it has no `{ENTRY_POINT_GROUP}` entry point and no `{PACKAGE_PREFIX}*` package"
                ));
            }
        };

        let bundle = bundle.map(Project::read).transpose()?.unwrap_or_default();
        // These are not installed for the module: they are there already, or come from a checkout.
        let provided = [
            "amplifier-core",
            "amplifier-foundation",
            &project.name,
            &bundle.name,
        ];
        let provided = provided.map(package_name);
        let mut dependencies = [project.dependencies, bundle.dependencies].concat();
        dependencies.retain(|requirement| !provided.contains(&package_name(requirement)));
        Ok(Self {
            entry_point,
            dependencies,
        })
    }
}

impl Project {
    fn read(dir: &Path) -> Result<Self, String> {
        let file = Origin::new(dir.join(MANIFEST), Owner::User);
        if !disk::is_file(&file.path) {
            return Ok(Self::default());
        }
        let text = disk::read_text(&file).map_err(|problem| problem.message)?;
        match toml::from_str::<Manifest>(&text) {
            Ok(manifest) => Ok(manifest.project),
            Err(error) => Err(format!("its {MANIFEST} is not valid: {}", error.message())),
        }
    }
}

/// Returns the normalized name of the package that a requirement starts with.
fn package_name(requirement: &str) -> String {
    let is_in_name = |c: &char| c.is_ascii_alphanumeric() || "-_.".contains(*c);
    let name: String = requirement.trim().chars().take_while(is_in_name).collect();
    name.to_lowercase().replace(['_', '.'], "-")
}

/// Returns the folders in which a Python project keeps its packages.
fn source_dirs(dir: &Path) -> Vec<PathBuf> {
    let mut dirs = vec![dir.join("src"), dir.to_owned()];
    dirs.retain(|dir| disk::is_folder(dir));
    dirs
}

/// Returns the manifest, the packages and the top-level Python files of the project in `dir`.
fn importable(dir: &Path) -> Vec<PathBuf> {
    let mut paths = vec![dir.join(MANIFEST)];
    for source_dir in source_dirs(dir) {
        for entry in disk::list_folder(&source_dir) {
            let is_package = disk::is_file(&entry.path.join("__init__.py"));
            if (is_package && !entry.path.ends_with("tests")) || is_python(&entry.path) {
                paths.push(entry.path);
            }
        }
    }
    paths
}

/// Returns the `amplifier_module_*` package in `dir`. Of several, the one named for `id` wins.
fn usual_package(dir: &Path, id: &str) -> Option<PathBuf> {
    let mut packages = importable(dir);
    packages.retain(|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with(PACKAGE_PREFIX) && !is_python(path)
    });
    let own_name = format!("{PACKAGE_PREFIX}{}", id.replace('-', "_"));
    let own = packages.iter().find(|path| path.ends_with(&own_name));
    own.or(packages.first()).cloned()
}

/// Returns the folder above `dir` that is both a bundle and a Python project, and has its owner.
fn bundle_root<'a>(dir: &'a Path, owner: &Owner, env: &Environment) -> Option<&'a Path> {
    let has_same_owner = |folder: &&Path| match owner {
        Owner::User => *folder != env.project,
        Owner::Project => folder.starts_with(&env.project),
        Owner::Remote(remote) => folder.starts_with(&remote.checkout),
    };
    let above = dir.ancestors().skip(1).take(BUNDLE_LEVELS);
    above.take_while(has_same_owner).find(|folder| {
        let has = |name| disk::is_file(&folder.join(name));
        has(MANIFEST) && (has("bundle.md") || has("bundle.yaml"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_there_already_is_no_dependency() {
        let temp = tempfile::tempdir().unwrap();
        let bundle = temp.path();
        let module = bundle.join("modules/tool-lint");
        let manifest = r#"[project]
            dependencies = ["Amplifier_Core @ git+https://example.com/core", "kit>=1", "rich"]
            entry-points."amplifier.modules" = { other = "a:mount", tool-lint = "b:start" }"#;
        disk::write(&module.join(MANIFEST), manifest).unwrap();
        let manifest = "[project]\nname = 'Kit'\ndependencies = ['ruff>=0.8']";
        disk::write(&bundle.join(MANIFEST), manifest).unwrap();

        let details = Details::read(&module, "tool-lint", None, Some(bundle)).unwrap();

        assert_eq!(details.entry_point, "b:start");
        assert_eq!(details.dependencies, ["rich", "ruff>=0.8"]);
    }
}
