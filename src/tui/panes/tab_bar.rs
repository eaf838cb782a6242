//! The tabs in the top edge of the main area.

use ratatui::layout::{Position, Rect};

use crate::tui::canvas::Canvas;
use crate::tui::conversations::Conversation;
use crate::tui::input::cycle;
use crate::tui::rich::paint::{ACCENT, KEY, MUTED};
use crate::tui::rich::span;
use crate::tui::subject::Subject;
use crate::tui::tab::Tab;

/// The tabs of one subject, and which of them is shown.
pub struct TabBar {
    /// Never empty.
    tabs: Vec<Tab>,
    current: Tab,
}

impl TabBar {
    /// Lists the tabs of a subject, its conversation and its open trial. The `chosen` tab is shown
    /// if it is among them, and otherwise the first.
    pub fn new(
        subject: &Subject,
        conversation: Option<&Conversation>,
        has_trial: bool,
        chosen: Tab,
    ) -> Self {
        let mut tabs = Vec::new();
        if let Some(conversation) = conversation {
            tabs.push(Tab::Conversation);
            if conversation.comparison().is_some() {
                tabs.push(Tab::Compare);
            }
        }
        // A run's page only summarizes what its conversation shows.
        let is_open_run = conversation.is_some() && matches!(subject, Subject::Run(_));
        if !is_open_run {
            tabs.extend(Tab::pages_of(subject));
        }
        if has_trial {
            tabs.push(Tab::Trial);
        }
        let current = if tabs.contains(&chosen) {
            chosen
        } else {
            tabs[0]
        };
        Self { tabs, current }
    }

    pub fn current(&self) -> Tab {
        self.current
    }

    /// Returns the tab that is `step` places from the current one, wrapping around.
    pub fn neighbour(&self, step: isize) -> Tab {
        cycle(&self.tabs, self.current, step)
    }

    /// Returns the tab that is drawn at a cell of the frame.
    pub fn tab_at(&self, position: Position, frame: Rect) -> Option<Tab> {
        let mut placed = self.place(frame).into_iter();
        let (tab, _) = placed.find(|(_, area)| area.contains(position))?;
        Some(tab)
    }

    /// Draws the tabs, with an arrow on each side that has more. The current one is in brackets,
    /// so that it stands out without colour.
    pub fn draw(&self, frame: Rect, canvas: &mut Canvas) {
        let placed = self.place(frame);
        for &(tab, area) in &placed {
            let title = if tab == self.current {
                span(format!("[{tab}]"), ACCENT)
            } else {
                span(format!(" {tab} "), MUTED)
            };
            canvas.clear(area);
            canvas.write(area, &[title]);
        }
        if let Some((tab, area)) = placed.first()
            && self.tabs.first() != Some(tab)
        {
            let cell = Rect::new(area.x - 1, area.y, 1, area.height);
            canvas.write(cell, &[span("‹", KEY)]);
        }
        if let Some((tab, area)) = placed.last()
            && self.tabs.last() != Some(tab)
        {
            let cell = Rect::new(area.right(), area.y, 1, area.height);
            canvas.write(cell, &[span("›", KEY)]);
        }
    }

    /// Places as many tabs as fit, skipping as few as it takes for the current one to be in view.
    fn place(&self, frame: Rect) -> Vec<(Tab, Rect)> {
        let room = frame.width.saturating_sub(4);
        let current = self.tabs.iter().position(|tab| *tab == self.current);
        let current = current.unwrap_or(0);
        let mut first = 0;
        while first < current && self.tabs[first..=current].iter().map(width).sum::<u16>() > room {
            first += 1;
        }

        let mut placed = Vec::new();
        let mut used = 0;
        for tab in &self.tabs[first..] {
            if used + width(tab) > room {
                break;
            }
            let left = frame.x + 2 + used;
            placed.push((
                *tab,
                Rect::new(left, frame.y, width(tab), frame.height.min(1)),
            ));
            used += width(tab);
        }
        placed
    }
}

/// Returns the width of a tab's title with its brackets or spaces.
fn width(tab: &Tab) -> u16 {
    tab.to_string().len() as u16 + 2
}
