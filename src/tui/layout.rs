//! Where each part goes. Three columns where there is room, and pages where there is not.

use ratatui::layout::Rect;

use super::app::App;
use super::canvas::{split_bottom, split_left, split_top};
use super::conversation::{Conversation, Panel};
use super::focus::Focus;
use super::inspector::Tab;
use super::library::Pane;
use crate::protocol::{ROOT, SessionId};

const TWO_COLUMNS: u16 = 100;
const THREE_COLUMNS: u16 = 120;
/// A side panel is at least this high, or else one line.
const OPEN_PANEL: usize = 6;
const COMPOSER_ROWS: usize = 8;

/// A part that is not shown has an empty area.
#[derive(Default)]
pub struct Layout {
    pub header: Rect,
    pub footer: Rect,
    pub panes: [Rect; 5],
    /// The inspector, a conversation's root, or the editor.
    pub main: Rect,
    pub entry: Rect,
    pub panels: Vec<(SessionId, Rect)>,
    /// Says how many panels did not even get a line.
    pub overflow: Rect,
    pub card: Rect,
    pub welcome: Rect,
}

impl App {
    pub fn lay_out(&self) -> Layout {
        let (header, rest) = split_top(self.screen, 1);
        let (mut body, footer) = split_bottom(rest, 1);
        let mut layout = Layout {
            header,
            footer,
            ..Layout::default()
        };
        let (columns, is_in_library) = (
            self.screen.width,
            self.focus.is_in_library() && self.editor.is_none(),
        );
        let talk = self.talk().filter(|_| self.editor.is_none());
        let parent = talk.filter(|talk| talk.panels.len() > 1 && self.tab() == Tab::Conversation);
        let needed = if parent.is_some() && !is_in_library {
            THREE_COLUMNS
        } else {
            TWO_COLUMNS
        };
        let mut library = Rect::ZERO;
        if columns >= needed && !self.is_zoomed {
            let share = if parent.is_some() { 5 } else { 4 };
            (library, body) = split_left(body, (columns / share).clamp(28, 48).into());
        }

        let limit = (usize::from(body.height) / 2).max(4);
        (body, layout.card) = split_bottom(body, self.cards.height(body.width, limit, &self.keys));
        if layout.card.is_empty() {
            let rows = self.welcome().map_or(0, |text| {
                text.height(body.width.saturating_sub(4), limit) + 2
            });
            (body, layout.welcome) = split_bottom(body, rows);
        }
        if library.is_empty() && is_in_library {
            (library, body) = (body, Rect::ZERO);
        }
        layout.panes = self.lay_out_panes(library);

        let rows = match talk {
            _ if self.editor.is_some() => 0,
            _ if self.focus == Focus::Search => 3,
            _ if !self.has_entry() => 0,
            Some(talk) => {
                talk.composer
                    .field
                    .height(body.width.saturating_sub(4), COMPOSER_ROWS.min(limit))
                    + 2
            }
            None => 3,
        };
        (layout.main, layout.entry) = split_bottom(body, rows);
        if let Some(talk) = parent.filter(|_| !body.is_empty()) {
            layout.place_panels(talk, self.is_zoomed);
        }
        layout
    }

    /// The current pane gets what the others leave.
    fn lay_out_panes(&self, area: Rect) -> [Rect; 5] {
        let room = usize::from(area.height);
        let mut heights = Pane::ALL.map(|pane| {
            let most = if matches!(pane, Pane::Agents | Pane::Skills) {
                room / 6
            } else {
                room / 13
            };
            match self.panes.rows(pane).min(most) {
                _ if pane == self.panes.current || room < 9 => 0,
                rows @ 1.. if room >= 28 => rows + 2,
                _ => 1,
            }
        });
        heights[self.panes.current as usize] = room.saturating_sub(heights.iter().sum());
        let mut rest = area;
        heights.map(|rows| {
            let pane;
            (pane, rest) = split_top(rest, rows);
            pane
        })
    }
}

impl Layout {
    fn place_panels(&mut self, talk: &Conversation, is_zoomed: bool) {
        let whole = self.main;
        let children: Vec<_> = talk
            .panels
            .iter()
            .skip(1)
            .map(|(id, panel)| (*id, panel))
            .collect();
        let is_wide = whole.width >= 84;
        let lines = children.len().min((usize::from(whole.height) / 3).max(1));
        let (side, most_open);
        match talk.current {
            ROOT if is_zoomed => return,
            child if is_zoomed => {
                return (self.main, self.panels) = (Rect::ZERO, vec![(child, whole)]);
            }
            _ if is_wide => {
                ((self.main, side), most_open) =
                    (split_left(whole, usize::from(whole.width / 2)), usize::MAX)
            }
            ROOT if usize::from(whole.height) >= 2 * (OPEN_PANEL + 1) => {
                ((self.main, side), most_open) = (
                    split_bottom(whole, usize::from(whole.height) * 3 / 5),
                    usize::MAX,
                )
            }
            ROOT => ((self.main, side), most_open) = (split_bottom(whole, lines), 0),
            _ => ((self.main, side), most_open) = (split_top(whole, 1), 1),
        }

        let urgency = |(id, panel): &(SessionId, &Panel)| {
            (
                *id == talk.current,
                panel.asks > 0,
                panel.is_running(),
                panel.turn,
                std::cmp::Reverse(*id),
            )
        };
        let mut ranked = children;
        ranked.sort_by_key(|child| std::cmp::Reverse(urgency(child)));
        let wants_room = |(id, panel): &&(SessionId, &Panel)| {
            *id == talk.current || panel.asks > 0 || !panel.identity.quiet
        };
        let mut room = usize::from(side.height);
        let wanted = ranked
            .iter()
            .filter(wants_room)
            .take(most_open)
            .map(|(id, _)| *id);
        // No panel opens at the cost of the line of one that waits.
        let waiting = ranked.iter().filter(|(_, panel)| panel.asks > 0).count();
        let has_room_for_one = room
            >= OPEN_PANEL
                + if talk.current == ROOT && waiting > 1 {
                    waiting
                } else {
                    0
                };
        let fitting = (room.saturating_sub(ranked.len()) / (OPEN_PANEL - 1))
            .max(usize::from(has_room_for_one));
        let open: Vec<_> = wanted.take(fitting).collect();
        let most = room - open.len() * (OPEN_PANEL - 1);
        let mut side = side;
        if ranked.len() > most {
            ranked.truncate(most.saturating_sub(1).max(1));
            (side, self.overflow) = split_bottom(side, usize::from(most > 1));
            room = side.height.into();
        }
        ranked.sort_by_key(|(id, _)| *id);
        let (mut spare, mut sharing) = (room.saturating_sub(ranked.len()), open.len());
        for (id, _) in ranked {
            let extra = if open.contains(&id) {
                spare / sharing.max(1)
            } else {
                0
            };
            (spare, sharing) = (spare - extra, sharing - usize::from(open.contains(&id)));
            let panel;
            (panel, side) = split_top(side, 1 + extra);
            self.panels.push((id, panel));
        }
    }
}
