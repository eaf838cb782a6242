//! Reusable widgets from which the panes are built.
//!
//! Each widget owns its state and knows nothing about the rest of the workbench. Drawing takes
//! `&self`, so a widget that must remember where it was drawn keeps that in a `Cell`.

mod cursor;
mod field;
mod fuzzy;
mod pager;
mod placeholders;
mod suggestions;

pub use cursor::{Cursor, Move};
pub use field::Field;
pub use fuzzy::fuzzy_filter;
pub use pager::Pager;
pub use suggestions::Suggestions;
