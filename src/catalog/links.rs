//! Keeps symbolic links from bringing in files that their author has no right to.
//!
//! A cloned repository can hold a link to anything on the machine, and what is loaded through it
//! would be sent to a model. So a skill must resolve into the repository of its root, and any
//! other definition needs trust to lead out of its project.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::entry::Entry;
use super::loadable::Loadable;
use super::roots::Root;
use super::scan::ScannedFile;
use crate::definition::{Code, Diagnostic, Kind, Owner, Source, secret_marker};
use crate::disk;
use crate::environment::Environment;
use crate::trust::TrustChecker;

/// Checks the links of the entries under one root.
pub struct LinkChecker<'a> {
    env: &'a Environment,
    root: &'a Root,
    /// Whether the path of the root itself goes through a link.
    root_is_linked: bool,
    /// The root's repository, or the root itself if it is in none.
    boundary: Arc<Path>,
}

impl<'a> LinkChecker<'a> {
    pub fn new(root: &'a Root, env: &'a Environment) -> Self {
        let real_root = disk::resolve(&root.path);
        Self {
            env,
            root,
            root_is_linked: real_root != root.path,
            boundary: boundary(root, &real_root, env).into(),
        }
    }

    /// Records in `entry` where its file really is, and rejects it if it may not be there.
    pub fn check<T: Loadable>(
        &self,
        entry: &mut Entry<T>,
        file: &ScannedFile,
        checker: &mut TrustChecker,
    ) {
        let is_skill = T::KIND == Kind::Skill && self.root.source != Source::Bundled;
        let is_confined = is_skill && !self.is_chosen_by_user(file);
        if is_confined {
            entry.listing.boundary = Some(self.boundary.clone());
        }
        if file.link.is_none() && !self.root_is_linked {
            return;
        }

        let target = disk::resolve(&file.path);
        if is_confined && !self.is_safe_skill_target(&target) {
            let hint = "copy the skill in, or add its folder to `skills.dirs`";
            self.reject(entry, &target, hint);
        } else if !is_skill && !checker.is_path_trusted(&file.path, &entry.origin) {
            let hint = format!("run `{}` to allow it", entry.origin.owner.trust_command());
            self.reject(entry, &target, &hint);
        }
        entry.listing.link_target = Some(target);
    }

    /// Returns whether the user named the file, or linked it directly into a folder of their own.
    fn is_chosen_by_user(&self, file: &ScannedFile) -> bool {
        let link_dir = file.link.as_deref().and_then(Path::parent);
        let is_linked_into_root = link_dir == Some(&self.root.path);
        self.root.owner == Owner::User && (self.root.is_stray || is_linked_into_root)
    }

    fn is_safe_skill_target(&self, target: &Path) -> bool {
        target.starts_with(&self.boundary) && secret_marker(target).is_none()
    }

    fn reject<T: Loadable>(&self, entry: &mut Entry<T>, target: &Path, hint: &str) {
        let boundary = self.env.display_path(&self.boundary);
        let message = format!("a link leads out of {boundary} to {}", target.display());
        entry.reject(Diagnostic::new(Code::Escapes, &entry.origin, message, hint));
    }
}

fn boundary(root: &Root, real_root: &Path, env: &Environment) -> PathBuf {
    match &root.owner {
        Owner::Remote(remote) => remote.checkout.clone(),
        Owner::Project if root.path.starts_with(env.repository()) => env.repository().to_owned(),
        Owner::Project | Owner::User => {
            let repository = real_root.ancestors().find(|dir| is_repository(dir));
            repository.unwrap_or(real_root).to_owned()
        }
    }
}

fn is_repository(dir: &Path) -> bool {
    dir.join(".git").exists()
}
