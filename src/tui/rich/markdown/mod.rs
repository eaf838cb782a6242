//! Renders Markdown as lines: a whole text with [`render`], or a growing one with [`Stream`].

mod renderer;
mod stream;

pub use renderer::{append, render};
pub use stream::{MAX_BLOCK_LENGTH, Stream};
