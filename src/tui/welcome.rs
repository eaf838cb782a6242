//! The box that tells a new user how to connect a model, for as long as none is connected.

use ratatui::layout::Rect;

use super::actions::{Action, Context};
use super::canvas::{Canvas, inside};
use super::keymap::Keymap;
use super::project::DefaultModel;
use super::rich::paint::{CODE, PERSON, PLAIN};
use super::rich::{Line, line, span};
use super::widget::Pager;
use crate::catalog::Catalog;
use crate::error::Error;

const ABOUT_THE_TOUR: &str = "You can browse, edit and test without one. The tour needs none: it \
                              plays a scripted model in a scratch project, with real tools and \
                              approvals.";

#[derive(Default)]
pub struct Welcome {
    is_dismissed: bool,
    /// The box's text. `None` while the box is hidden.
    text: Option<Pager>,
}

impl Welcome {
    /// Hides the box until the workbench is started again.
    pub fn dismiss(&mut self) {
        self.is_dismissed = true;
    }

    /// Hides the box for the next frame, because the user is busy with something.
    pub fn hide(&mut self) {
        self.text = None;
    }

    /// Shows the box in the next frame if no model is connected.
    pub fn show_if_needed(&mut self, model: Option<&DefaultModel>, catalog: &Catalog) {
        self.text = match model {
            Some(DefaultModel::Missing(error)) if !self.is_dismissed => {
                let lines = vec![advice(error, catalog), line(ABOUT_THE_TOUR, PLAIN)];
                Some(Pager::new(lines))
            }
            _ => None,
        };
    }

    /// Returns how many rows the box needs with its frame, given at most `max_rows` of text.
    pub fn height(&self, frame_width: u16, max_rows: usize) -> usize {
        match &self.text {
            Some(text) => text.height(frame_width.saturating_sub(4), max_rows) + 2,
            None => 0,
        }
    }

    pub fn draw(&self, frame: Rect, keys: &Keymap, canvas: &mut Canvas) {
        let Some(text) = &self.text else {
            return;
        };
        if frame.is_empty() {
            return;
        }
        let hints = [
            (Action::Tour, "take the tour"),
            (Action::Model, "pick a model"),
            (Action::Back, "hide this"),
        ];
        canvas.frame(frame, false, PERSON);
        canvas.title(frame, &[span("No model is connected", PERSON)], &[]);
        text.draw(inside(frame), canvas);
        canvas.footer(frame, &keys.hints(Context::Browsing, hints), &[]);
    }
}

/// Says how to connect a model or, if the user has named one, why that one cannot be used.
fn advice(error: &Error, catalog: &Catalog) -> Line {
    if catalog.settings.models.default.is_some() || catalog.env().flags.model.is_some() {
        return line(error.message_with_hint(), PLAIN);
    }
    Line::new([
        span("Set ", PLAIN),
        span("ANTHROPIC_API_KEY", CODE),
        span(" or ", PLAIN),
        span("OPENAI_API_KEY", CODE),
        span(" and start again, or pick a local model.", PLAIN),
    ])
}
