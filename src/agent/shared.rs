//! What all sessions of one run share, besides the `RunContext`: their models and tools.

use std::sync::{Arc, OnceLock};

use crate::provider::{Gateway, Scripted};
use crate::store::journal::Stored;
use crate::tool::{Tool, mcp};

pub struct Shared {
    pub gateway: Arc<Gateway>,
    pub hub: Arc<mcp::Hub>,
    /// The tools that an embedding program added.
    pub added_tools: Vec<Arc<dyn Tool>>,
    /// The scripted model that takes the place of every agent's own.
    pub forced_script: Option<Arc<Scripted>>,
    /// The script that an agent names as its model, once it has been read.
    pub named_script: OnceLock<Arc<Scripted>>,
    /// The journal of the run that this one continues.
    pub resumed: Option<Stored>,
}
