//! The tabs in the top edge of the main area.

use ratatui::layout::{Margin, Position, Rect};

use crate::tui::canvas::{Canvas, row_of, split_left};
use crate::tui::conversations::Conversation;
use crate::tui::input::cycle;
use crate::tui::rich::paint::{ACCENT, KEY, MUTED};
use crate::tui::rich::{Span, span, width};
use crate::tui::subject::Subject;
use crate::tui::tab::Tab;

/// The tabs of one subject, and which of them is shown.
pub struct TabBar {
    /// Never empty.
    tabs: Vec<Tab>,
    current: Tab,
}

/// How much room the titles take.
#[derive(Clone, Copy)]
enum Style {
    Padded,
    /// One space between two titles.
    Tight,
    /// The same, with no room to spare at either end.
    Flush,
}

/// Something in the bar that shows a tab when it is clicked.
struct Label {
    tab: Tab,
    text: Span,
    is_arrow: bool,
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

    /// Returns the tab that is drawn at a cell of the frame. An arrow stands for the nearest tab
    /// that it hides.
    pub fn tab_at(&self, position: Position, frame: Rect) -> Option<Tab> {
        let mut placed = self.place(frame).into_iter();
        let (label, _) = placed.find(|(_, area)| area.contains(position))?;
        Some(label.tab)
    }

    pub fn draw(&self, frame: Rect, canvas: &mut Canvas) {
        for (label, area) in self.place(frame) {
            canvas.clear(area);
            canvas.write(area, &[label.text]);
        }
    }

    /// Places the labels in the frame's top edge, in the roomiest style in which all tabs fit.
    fn place(&self, frame: Rect) -> Vec<(Label, Rect)> {
        let edge = row_of(frame, 0).inner(Margin::new(1, 0));
        let room = usize::from(edge.width);
        let styles = [(Style::Padded, 1), (Style::Tight, 1), (Style::Flush, 0)];
        let fitting = styles.into_iter().find_map(|(style, margin)| {
            let labels = self.labels(style);
            (margin + total_width(&labels) <= room).then_some(labels)
        });
        let labels = fitting.unwrap_or_else(|| self.scrolled_labels(room));

        let is_scrolled_right = labels.first().is_some_and(|label| label.is_arrow);
        let has_margin = !is_scrolled_right && total_width(&labels) < room;
        let (_, mut rest) = split_left(edge, usize::from(has_margin));
        let mut placed = Vec::new();
        for label in labels {
            let area;
            (area, rest) = split_left(rest, label.width());
            placed.push((label, area));
        }
        placed
    }

    /// Returns a label for each tab. The current one is in brackets, so that it stands out without
    /// colour.
    fn labels(&self, style: Style) -> Vec<Label> {
        let mut labels = Vec::new();
        for &tab in &self.tabs {
            let is_current = tab == self.current;
            let is_last = self.tabs.last() == Some(&tab);
            let gap = match style {
                Style::Flush if is_last => "",
                _ => " ",
            };
            let text = match style {
                Style::Padded if is_current => span(format!("[{tab}]"), ACCENT),
                Style::Padded => span(format!(" {tab} "), MUTED),
                _ if is_current => span(format!("[{tab}]{gap}"), ACCENT),
                _ => span(format!("{tab}{gap}"), MUTED),
            };
            labels.push(Label {
                tab,
                text,
                is_arrow: false,
            });
        }
        labels
    }

    /// Returns the labels of as many tabs as fit, skipping as few as it takes for the current one
    /// to be in view, and an arrow on each side that has more.
    fn scrolled_labels(&self, room: usize) -> Vec<Label> {
        let room = room.saturating_sub(2);
        let mut labels = self.labels(Style::Padded);
        let current = self.tabs.iter().position(|tab| *tab == self.current);
        let current = current.unwrap_or(0);
        let mut first = 0;
        while first < current && total_width(&labels[first..=current]) > room {
            first += 1;
        }
        let mut end = labels.len();
        while end > first && total_width(&labels[first..end]) > room {
            end -= 1;
        }

        let arrow = |tab: Tab, text: &str| Label {
            tab,
            text: span(text, KEY),
            is_arrow: true,
        };
        labels.truncate(end);
        labels.drain(..first);
        if labels.is_empty() {
            return labels;
        }
        if first > 0 {
            labels.insert(0, arrow(self.tabs[first - 1], "‹"));
        }
        if let Some(next) = self.tabs.get(end) {
            labels.push(arrow(*next, "›"));
        }
        labels
    }
}

impl Label {
    fn width(&self) -> usize {
        width(std::slice::from_ref(&self.text))
    }
}

fn total_width(labels: &[Label]) -> usize {
    labels.iter().map(Label::width).sum()
}
