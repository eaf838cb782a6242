//! The ways to quit: at once, after a warning about unfinished work, or by ctrl+c twice.

use super::layers::Layers;
use super::message::Message;
use crate::tui::actions::Action;
use crate::tui::editor::Editor;
use crate::tui::keymap::Keymap;
use crate::tui::menus;
use crate::tui::outbox::Outbox;
use crate::tui::panes::Panes;

#[derive(Default)]
pub struct Quitting {
    /// Whether the last key was ctrl+c, so that another one quits.
    was_interrupted: bool,
    has_quit: bool,
}

impl Quitting {
    pub fn has_quit(&self) -> bool {
        self.has_quit
    }

    pub fn quit(&mut self) {
        self.has_quit = true;
    }

    /// Quits, or asks first if that would lose anything.
    pub fn ask(&mut self, layers: &Layers, out: &mut Outbox<Message>) {
        let mut warnings = layers.panes().conversations().quit_warnings();
        warnings.extend(layers.panes().evals().quit_warning());
        warnings.extend(layers.editor().and_then(Editor::quit_warning));
        if warnings.is_empty() {
            self.quit();
        } else {
            out.open_dialog(menus::confirm_quit(&warnings, Message::Quit));
        }
    }

    /// Handles ctrl+c: cancels a running turn, and quits if it is pressed twice in a row.
    pub fn interrupt(&mut self, panes: &Panes, keys: &Keymap, out: &mut Outbox<Message>) {
        self.has_quit = self.was_interrupted;
        self.was_interrupted = true;
        let has_cancelled = out.forward(Message::Panes, |out| panes.main_area().cancel_turn(out));
        let prefix = if has_cancelled { "cancelled; " } else { "" };
        let key = keys.key_name(Action::Interrupt);
        out.show_status(format!("{prefix}{key} again quits"));
    }

    /// Notes other input, after which ctrl+c counts as the first again.
    pub fn forget_interrupt(&mut self) {
        self.was_interrupted = false;
    }
}
