//! The screen as a whole: where each part goes, drawing them in order, and the hints that can be
//! clicked. It owns the footer and the welcome box, which take no input of their own.

use std::cell::RefCell;

use ratatui::Frame;
use ratatui::layout::Position;

use super::layers::Layers;
use super::layout::Layout;
use crate::tui::actions::Action;
use crate::tui::canvas::{Canvas, ClickTargets};
use crate::tui::cards::Cards;
use crate::tui::footer::Footer;
use crate::tui::header::Header;
use crate::tui::input::Hint;
use crate::tui::project::ProjectStatus;
use crate::tui::rich::paint::TEXT;
use crate::tui::scenarios::Scenarios;
use crate::tui::shared::Shared;
use crate::tui::theme::Theme;
use crate::tui::welcome::Welcome;

#[derive(Default)]
pub struct Screen {
    layout: Layout,
    welcome: Welcome,
    footer: Footer,
    /// The hints in the last frame that was drawn.
    click_targets: RefCell<ClickTargets>,
}

/// A read-only view of the other parts that a frame shows.
pub struct Parts<'a> {
    pub layers: &'a Layers,
    pub cards: &'a Cards,
    pub project: &'a ProjectStatus,
    pub scenarios: &'a Scenarios,
    pub theme: &'a Theme,
    /// The footer's hints, or `None` while a dialog shows its own.
    pub hints: Option<Vec<Hint>>,
}

impl Screen {
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    pub fn footer(&self) -> &Footer {
        &self.footer
    }

    pub fn footer_mut(&mut self) -> &mut Footer {
        &mut self.footer
    }

    pub fn dismiss_welcome(&mut self) {
        self.welcome.dismiss();
    }

    /// Returns the action of the hint at a cell, if there is one.
    pub fn click(&mut self, position: Position) -> Option<Action> {
        let action = self.click_targets.get_mut().action_at(position)?;
        // A second click must not reach what the first one has closed.
        self.click_targets.take();
        Some(action)
    }

    /// Divides the screen, and tells the panes where they are.
    pub fn lay_out(
        &mut self,
        layers: &mut Layers,
        cards: &Cards,
        project: &ProjectStatus,
        shared: &Shared,
    ) {
        if layers.editor().is_none() && layers.panes().conversations().is_empty() {
            let model = project.model();
            self.welcome.show_if_needed(model, shared);
        } else {
            self.welcome.hide();
        }
        let panes = layers.panes_mut();
        panes.main_area_mut().set_card(cards.current());
        let layout = Layout::new(
            shared.screen,
            panes.library_width(shared.screen.width),
            cards,
            &self.welcome,
            &shared.keys,
        );
        panes.place(layout.library, layout.main, layout.max_box_rows);
        self.layout = layout;
    }

    pub fn draw(&self, parts: &Parts, shared: &Shared, frame: &mut Frame) {
        let layout = &self.layout;
        let panes = parts.layers.panes();
        let top = parts.layers.top();
        let screen = frame.area();
        let canvas = &mut Canvas {
            buffer: frame.buffer_mut(),
            theme: parts.theme,
            cursor: None,
            targets: ClickTargets::default(),
        };
        // A frame starts empty, so it needs no clearing.
        canvas.apply_paint(screen, TEXT);

        let header = Header {
            catalog: &shared.catalog,
            host: shared.host(),
            project: parts.project,
            conversation: panes.selection().conversation(),
            is_in_main_area: !panes.is_library_focused() && parts.layers.editor().is_none(),
            waiting: parts.cards.count(),
        };
        header.draw(layout.header, canvas);
        panes.draw(parts.project, parts.scenarios, shared, canvas);
        if let Some(editor) = parts.layers.editor() {
            editor.draw(canvas);
        }
        let keys = &shared.keys;
        let context = top.context();
        self.welcome.draw(layout.welcome, keys, canvas);
        parts.cards.draw(layout.card, context, keys, canvas);
        self.footer
            .draw(layout.footer, parts.hints.as_deref(), context, keys, canvas);
        top.draw_overlay(shared, canvas);

        self.click_targets
            .replace(std::mem::take(&mut canvas.targets));
        if let Some(cursor) = canvas.cursor {
            frame.set_cursor_position(cursor);
        }
    }
}
