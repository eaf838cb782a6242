//! What a run leaves on disk: its journal, and what is needed to undo it. Nothing here needs a session.

pub mod journal;
pub mod undo;
