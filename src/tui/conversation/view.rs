//! Draws a conversation: its root in the middle, its children beside it, and the composer.

use ratatui::layout::Rect;

use super::{Conversation, Panel};
use crate::protocol::ROOT;
use crate::tui::actions::Action;
use crate::tui::app::App;
use crate::tui::canvas::{Canvas, inside};
use crate::tui::focus::Focus;
use crate::tui::inspector::Tab;
use crate::tui::rich::paint::*;
use crate::tui::rich::{Line, Span, labelled, line, span, width};
use crate::tui::widget::Pager;

impl App {
    /// Only the panels in view are rendered, and one entry at a time gets its colours.
    pub fn settle_panels(&mut self) {
        let Some((id, talk)) = self
            .shown_talk()
            .and_then(|id| Some((id, self.talks.get_mut(&id)?)))
        else {
            return;
        };
        let open = self
            .layout
            .panels
            .iter()
            .filter(|(_, area)| area.height > 2)
            .map(|(session, _)| *session);
        let (open, mut wanted) = (open.chain([ROOT]).collect::<Vec<_>>(), None);
        for (&session, panel) in &mut talk.panels {
            if !open.contains(&session) {
                if !panel.is_running() {
                    panel.transcript.release();
                }
                continue;
            }
            let transcript = &mut panel.transcript;
            transcript.refresh();
            if wanted.is_none() && !self.is_colouring {
                wanted = transcript.take_uncoloured().map(|piece| (session, piece));
            }
        }
        let Some((session, piece)) = wanted else {
            return;
        };
        self.is_colouring = true;
        self.work(
            move || (piece.coloured(), piece),
            move |app, (lines, piece)| {
                app.is_colouring = false;
                if let Some(talk) = app.talks.get_mut(&id) {
                    talk.panel_or_root(session).transcript.colour(&piece, lines);
                }
            },
        );
    }

    pub fn draw_conversation(&self, talk: &Conversation, canvas: &mut Canvas) {
        let (layout, root, is_moving) = (&self.layout, talk.root(), talk.is_working());
        let has_focus = |session| self.focus == Focus::Main && talk.current == session;
        canvas.frame(
            layout.main,
            has_focus(ROOT),
            if root.asks > 0 { WAITING } else { PLAIN },
        );
        self.draw_tabs(canvas);
        let text = inside(layout.main);
        let more = match talk
            .comparison
            .as_ref()
            .filter(|_| self.tab() == Tab::Compare)
        {
            Some(comparison) => comparison.pager.draw(text, canvas),
            None if root.transcript.is_empty() && !talk.is_busy() => {
                Pager::new(self.invitation(talk)).draw(text, canvas)
            }
            None => root.transcript.pager.draw(text, canvas),
        };
        let scripted = root.identity.scripted.then(|| span(" scripted", WARNING));
        let state = [span(format!("{} ", talk.name()), STRONG)]
            .into_iter()
            .chain(root.status(is_moving))
            .chain(scripted);
        canvas.footing(
            layout.main,
            &state.collect::<Vec<_>>(),
            &if more.is_empty() {
                vec![span(root.spending(), MUTED)]
            } else {
                more
            },
        );

        for (session, area) in &layout.panels {
            talk.panels
                .get(session)
                .into_iter()
                .for_each(|panel| panel.draw(*area, has_focus(*session), is_moving, canvas));
        }
        let is_drawn = |session| layout.panels.iter().any(|(drawn, _)| *drawn == session);
        let waiting = talk
            .panels
            .iter()
            .skip(1)
            .filter(|(session, panel)| panel.asks > 0 && !is_drawn(**session))
            .count();
        let waiting = if waiting > 0 {
            format!("  ◆ {waiting} of them need you")
        } else {
            String::new()
        };
        let next = self.keys.name(Action::Next);
        let unseen = talk.panels.len() - 1 - layout.panels.len();
        canvas.write(
            layout.overflow,
            &[
                span(
                    format!("  and {unseen} more; {next} goes through them"),
                    MUTED,
                ),
                span(waiting, WAITING),
            ],
        );

        if self.focus != Focus::Search {
            let is_focused = self.focus == Focus::Entry;
            canvas.frame(layout.entry, is_focused, PLAIN);
            let title = span(
                format!("to {}", talk.panels[&talk.addressee()].label()),
                if is_focused { ACCENT } else { MUTED },
            );
            canvas.title(layout.entry, &[title], &[]);
            let idle = format!("{} to write", self.keys.name(Action::Write));
            let placeholder = if is_focused {
                "a message, /command, @agent task, @file or !shell line"
            } else {
                &idle
            };
            talk.composer
                .field
                .draw(inside(layout.entry), is_focused, placeholder, canvas);
        }
    }

    fn invitation(&self, talk: &Conversation) -> Vec<Line> {
        let listing = talk.home.listing(&self.catalog);
        let hint = listing.and_then(|listing| match self.catalog.skills.same_as(listing) {
            Some(skill) => skill.parsed().argument_hint.clone(),
            None => self
                .catalog
                .agents
                .same_as(listing)?
                .parsed()
                .argument_hint
                .clone(),
        });
        let mut lines = vec![
            Line::default(),
            line(
                listing.map_or(talk.name(), |listing| &listing.name),
                HEADING,
            ),
        ];
        lines.extend(
            listing.map(|listing| line(crate::text::one_line(&listing.description, 400), PLAIN)),
        );
        lines.extend(hint.map(|hint| labelled("It expects", [span(hint, CODE)])));
        lines.extend([
            Line::default(),
            line(
                "Write to it below. Or play the model yourself, through its rules:",
                MUTED,
            ),
        ]);
        let ways = [
            ("!git status", "run a command"),
            ("/call grep {\"pattern\": \"x\"}", "call any tool"),
            ("@explorer a task", "delegate"),
        ];
        lines.extend(ways.map(|(typed, does)| {
            Line::new([span(format!("{typed:<29}"), CODE), span(does, MUTED)]).indented(2)
        }));
        lines
    }
}

impl Panel {
    fn draw(&self, frame: Rect, is_focused: bool, is_moving: bool, canvas: &mut Canvas) {
        canvas.frame(
            frame,
            is_focused,
            if self.asks > 0 { WAITING } else { PLAIN },
        );
        let chain = &self.identity.chain;
        let callers = chain
            .get(1..chain.len().saturating_sub(1))
            .unwrap_or_default();
        let name = span(
            format!("{} ", self.label()),
            if is_focused { ACCENT } else { STRONG },
        );
        let mut title: Vec<Span> = callers
            .iter()
            .map(|caller| span(format!("{caller} › "), MUTED))
            .chain([name])
            .chain(self.status(is_moving))
            .collect();
        if width(&title) + 4 > frame.width.into() && !callers.is_empty() {
            title.splice(..callers.len(), [span("… › ", MUTED)]);
        }
        canvas.title(frame, &title, &[span(self.spending(), MUTED)]);
        if frame.height > 2 {
            let more = self.transcript.pager.draw(inside(frame), canvas);
            canvas.footing(frame, &[], &more);
        }
    }
}
