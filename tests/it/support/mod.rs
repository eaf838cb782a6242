//! A scratch home and project, a model server on loopback, and a pseudo-terminal.

mod lab;
mod llama;
mod model;
mod terminal;
mod wire;

pub use lab::{Done, Lab, wait_for};
pub use llama::{Llama, needed};
pub use model::{Answer, Model, Pieces, call, calls, say};
pub use terminal::Terminal;
