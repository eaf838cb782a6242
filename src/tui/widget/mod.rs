//! The parts from which panes are built. Each has its own state, and knows nothing of the workbench.

mod cursor;
mod field;
mod fuzzy;
mod pager;
mod suggestions;

pub use cursor::{Cursor, Move};
pub use field::Field;
pub use fuzzy::best_first;
pub use pager::Pager;
pub use suggestions::Suggestions;
