//! Trust on save: what the user types in the workbench's editor is their own word.
//!
//! So saving a file confirms its rights and trusts its items, but only as far as the user wrote
//! them. What a run or another program put in the same file gains nothing.

use super::checker::TrustCheck;
use super::rights::Rights;
use crate::definition::TrustItem;

/// Whether saving may confirm a file's new rights: only if those before the edit were accepted.
/// Otherwise a run has changed them, and saving would confirm that change too.
///
/// `at_run_starts` has, for each live run, the file's rights when that run began.
pub fn may_confirm_rights(
    before: &[Rights],
    at_run_starts: &[Vec<Rights>],
    is_confirmed: impl Fn(&Rights) -> bool,
) -> bool {
    before.iter().all(|rights| {
        is_confirmed(rights)
            || at_run_starts
                .iter()
                .all(|at_start| was_known(rights, at_start))
    })
}

/// Returns the untrusted items that an edit added to a definition or a settings file.
///
/// `was_edited` tells whether the user changed the entry that starts on a line. Being new is not
/// enough, since fixing a file's syntax reveals the items that it held all along.
pub fn typed_items(
    before: &[TrustCheck],
    after: Vec<TrustCheck>,
    was_edited: impl Fn(u32) -> bool,
) -> Vec<TrustItem> {
    let mut typed = Vec::new();
    for TrustCheck { item, trusted } in after {
        let is_same = |old: &TrustCheck| old.item.kind == item.kind && old.item.text == item.text;
        if !trusted && !before.iter().any(is_same) && was_edited(item.origin.line) {
            typed.push(item);
        }
    }
    typed
}

/// Returns the item of a scenario or an eval file after an edit, if it needs trust and had it
/// before. Such a file is trusted as a whole, so editing a stranger's does not make it the user's.
pub fn edited_test(before: &[TrustCheck], after: Vec<TrustCheck>) -> Vec<TrustItem> {
    if !before.iter().any(|old| old.trusted) {
        return Vec::new();
    }
    let untrusted = after.into_iter().filter(|new| !new.trusted);
    untrusted.map(|new| new.item).collect()
}

/// Whether a run began with these rights. If the file did not exist then, that holds for rights
/// that widen nothing.
fn was_known(rights: &Rights, at_start: &[Rights]) -> bool {
    if at_start.is_empty() {
        return !rights.widens(None);
    }
    at_start.contains(rights)
}
