//! What the user has allowed a project's files, and git sources, to do.
//!
//! Anything in such a file that runs a program, loosens a rule or reaches outside the project is
//! a trust item, and stays disabled until the user trusts it. The `store` keeps a digest of each
//! trusted item, which includes the `scripts` that it names. Code that is about to use an item asks
//! the `checker`.
//!
//! Trust is about where a file came from. [`Rights`] are about when it changed: an agent's rights
//! do not widen during a run unless the user agrees. Saving a file in the workbench's editor
//! counts as both: see [`on_save`].

mod checker;
pub mod on_save;
mod rights;
mod scripts;
mod store;

pub use checker::{TrustCheck, TrustChecker};
pub use rights::{Rights, without_wider_rights};
pub use scripts::{hook_scripts, scripts};
pub use store::Trust;
