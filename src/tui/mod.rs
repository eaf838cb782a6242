//! The workbench. [`app::App`] holds all state, changes only on input, and asks for effects; `driver` carries those out.

mod actions;
mod app;
mod authoring;
mod canvas;
mod cards;
mod conversation;
mod dialog;
mod driver;
mod editor;
mod effect;
mod focus;
mod input;
mod inspector;
mod keymap;
mod layout;
mod library;
mod menus;
mod rich;
mod scenarios;
mod survey;
mod terminal;
#[cfg(test)]
mod tests;
mod theme;
mod view;
mod widget;

pub use driver::run;

/// What the workbench shows first.
#[derive(Default)]
pub struct Opening {
    pub agent: Option<String>,
    pub goal: Option<String>,
    pub resume: Option<String>,
    pub tour: bool,
}
