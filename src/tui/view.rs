//! Draws a frame from the state: the header, each part in its place, and the hint line.

use ratatui::Frame;
use ratatui::layout::Margin;

use super::actions::{Action, Context};
use super::app::App;
use super::canvas::{Canvas, inside, split_left};
use super::focus::Focus;
use super::inspector::Tab;
use super::library::{Pane, Subject};
use super::rich::paint::*;
use super::rich::{Line, Span, line, span, width};
use super::survey::SCRIPTED;
use super::widget::Pager;
use crate::definition::Kind;
use crate::protocol::ROOT;
use crate::text::count;

impl App {
    pub fn draw(&self, frame: &mut Frame) {
        let (screen, layout) = (frame.area(), &self.layout);
        let canvas = &mut Canvas {
            buffer: frame.buffer_mut(),
            theme: &self.theme,
            cursor: None,
        };
        canvas.clear(screen);
        self.draw_header(canvas);
        for (pane, area) in Pane::ALL
            .into_iter()
            .zip(layout.panes)
            .filter(|(_, area)| !area.is_empty())
        {
            self.draw_pane(pane, area, canvas);
        }
        match (&self.editor, self.talk()) {
            (Some(editor), _) => editor.draw(layout.main, canvas),
            (_, Some(talk)) => self.draw_conversation(talk, canvas),
            _ => self.draw_inspector(canvas),
        }
        if self.focus == Focus::Search && self.editor.is_none() {
            canvas.frame(layout.entry, true, PLAIN);
            canvas.title(layout.entry, &[span("Search", ACCENT)], &[]);
            self.search.draw(inside(layout.entry), true, "", canvas);
        }
        if let Some(text) = self.welcome().filter(|_| !layout.welcome.is_empty()) {
            canvas.frame(layout.welcome, false, PERSON);
            canvas.title(
                layout.welcome,
                &[span("No model is connected", PERSON)],
                &[],
            );
            text.draw(inside(layout.welcome), canvas);
            let keys = [
                (Action::Tour, "take the tour"),
                (Action::Model, "pick a model"),
                (Action::Back, "hide this"),
            ];
            canvas.footing(
                layout.welcome,
                &self.keys.hints(Context::Browsing, keys),
                &[],
            );
        }
        self.cards
            .draw(layout.card, self.context(), &self.keys, canvas);
        self.draw_footer(canvas);
        match (&self.dialog, &self.editor, self.talk()) {
            (Some(dialog), ..) => dialog.draw(&self.keys, canvas),
            (_, Some(editor), _) => editor.suggestions.draw(canvas),
            (.., Some(talk)) if self.focus == Focus::Entry => {
                talk.composer.suggestions.draw(canvas)
            }
            _ => {}
        }
        if let Some(cursor) = canvas.cursor {
            frame.set_cursor_position(cursor);
        }
    }

    /// How to connect a model, for as long as there is none and nothing else is going on.
    pub fn welcome(&self) -> Option<Pager> {
        let is_wanted = !self.survey.is_welcomed && self.talks.is_empty() && self.editor.is_none();
        let cause = self
            .survey
            .model
            .as_ref()?
            .as_ref()
            .err()
            .filter(|_| is_wanted)?;
        let how = match &self.catalog.settings.models.default {
            None if self.catalog.env().flags.model.is_none() => Line::new([
                span("Set ", PLAIN),
                span("ANTHROPIC_API_KEY", CODE),
                span(" or ", PLAIN),
                span("OPENAI_API_KEY", CODE),
                span(" and start again, or pick a local model.", PLAIN),
            ]),
            _ => line(cause.in_full(), PLAIN),
        };
        let tour = "You can browse, edit and test without one. The tour needs none: it plays a scripted model in a scratch \
                    project, with real tools and approvals.";
        Some(Pager::new(vec![how, line(tour, PLAIN)]))
    }

    fn draw_header(&self, canvas: &mut Canvas) {
        let (area, env) = (self.layout.header, self.catalog.env());
        canvas.wash(area, BAR);
        let mut right = Vec::new();
        if self.survey.problems() > 0 {
            right.push(span(
                format!("{}  ", count(self.survey.problems(), "problem")),
                WARNING,
            ));
        }
        if self.cards.count() > 0 {
            right.push(span(format!("◆ {} waiting ", self.cards.count()), WAITING));
        }
        let model = match (
            self.talk().map(|talk| &talk.root().identity),
            &self.survey.model,
        ) {
            (Some(identity), _) if identity.scripted => span(SCRIPTED, WARNING),
            (Some(identity), _) if identity.model.is_some() => {
                span(identity.model.as_deref().unwrap_or_default(), PLAIN)
            }
            (_, Some(Ok(name))) => span(name, if name == SCRIPTED { WARNING } else { PLAIN }),
            (_, Some(Err(_))) => span("no model", WARNING),
            (_, None) => span("", PLAIN),
        };
        let trust = match self.survey.untrusted.len() {
            0 if env.flags.trust || self.catalog.settings.trust.project.trusted => {
                span("trusted", MUTED)
            }
            0 => span("", PLAIN),
            items => span(format!("{items} untrusted"), WARNING),
        };
        let place = env
            .project
            .strip_prefix(&env.home)
            .map_or(env.project.clone(), |rest| {
                std::path::Path::new("~").join(rest)
            });
        let place = if self.talk().is_some_and(|talk| talk.is_tour()) {
            "the tour's scratch project".into()
        } else {
            place
        };
        let mut parts = vec![
            span(" greenroom", ACCENT),
            span(place.to_string_lossy(), PLAIN),
        ];
        parts.extend([
            span(format!("profile {}", self.catalog.profile_name()), MUTED),
            model,
            trust,
        ]);
        parts.extend(env.flags.read_only.then(|| span("read-only", WARNING)));
        parts.extend(self.survey.is_polling.then(|| span("polling", WARNING)));
        parts.retain(|part| !part.text().is_empty());
        let room = usize::from(area.width).saturating_sub(width(&right));
        if width(&parts) + 2 * parts.len() > room {
            parts[1] = span(
                place.file_name().unwrap_or_default().to_string_lossy(),
                PLAIN,
            );
        }
        let (left, rest) = split_left(area, room);
        canvas.write(
            left,
            &parts
                .into_iter()
                .flat_map(|part| [part, span("  ", PLAIN)])
                .collect::<Vec<_>>(),
        );
        canvas.write(rest, &right);
    }

    fn draw_footer(&self, canvas: &mut Canvas) {
        let (mut area, context) = (self.layout.footer.inner(Margin::new(1, 0)), self.context());
        if let Some(status) = &self.status {
            let rest = canvas.write(area, std::slice::from_ref(status));
            area = split_left(rest, 3).1;
        }
        if self.dialog.is_some() {
            return;
        }
        let always = [(Action::Palette, ""), (Action::Help, "")];
        let wanted: Vec<_> = self
            .hinted()
            .into_iter()
            .filter(|(action, _)| self.can(*action))
            .collect();
        let hints = |count: usize| {
            self.keys
                .hints(context, wanted[..count].iter().copied().chain(always))
        };
        let fitting: Option<Vec<Span>> = (0..=wanted.len())
            .rev()
            .map(hints)
            .find(|hints| width(hints) <= area.width.into());
        match &self.status {
            Some(_) => canvas.write_ends(area, &[], &fitting.unwrap_or_default()),
            None => canvas.write_ends(area, &fitting.unwrap_or_default(), &[]),
        }
    }

    /// What is most useful here, first.
    fn hinted(&self) -> Vec<(Action, &'static str)> {
        use Action::*;
        let plain = |actions: &[Action]| {
            actions
                .iter()
                .map(|action| (*action, ""))
                .collect::<Vec<_>>()
        };
        let talk = self.talk();
        match (self.focus, talk) {
            _ if self.editor.is_some() => [
                Vec::from_iter(
                    self.editor
                        .iter()
                        .filter(|editor| editor.suggestions.is_open())
                        .map(|_| (Next, "complete")),
                ),
                plain(&[Save]),
                vec![(Back, "close")],
                plain(&[Fix, Find, Undo, Complete]),
            ]
            .concat(),
            (Focus::Filter, _) => vec![(Open, "done"), (Down, "next match"), (Back, "leave")],
            (Focus::Search, _) => vec![(Open, "next match"), (Up, "previous"), (Back, "close")],
            (Focus::Entry, Some(talk)) => {
                let next = talk
                    .composer
                    .suggestions
                    .is_open()
                    .then_some((Next, "complete"));
                let stop = talk.is_busy().then_some((Interrupt, ""));
                [(Open, "send"), (Back, "leave")]
                    .into_iter()
                    .chain(next)
                    .chain(stop)
                    .chain([(Newline, "")])
                    .collect()
            }
            (Focus::Entry, None) => vec![(Back, "leave")],
            (Focus::Main, Some(talk)) if talk.current != ROOT => {
                plain(&[Zoom, Cancel, Write, Edit, Rerun, Unfold, Copy, Next])
            }
            (Focus::Main, Some(talk)) if talk.is_busy() => {
                plain(&[Write, Cancel, Next, Zoom, Unfold, Edit, NextTab, Quit])
            }
            (Focus::Main, Some(_)) => plain(&[
                Write, Cancel, Handoff, Edit, Rerun, Keep, UndoTurn, Next, NextTab, Unfold, Quit,
            ]),
            (focus, _) => {
                let open = match &self.subject {
                    _ if focus == Focus::Main && self.can(Links) => Some("open a link"),
                    Subject::Definition {
                        kind: Kind::Instructions,
                        ..
                    }
                    | Subject::Nothing(_) => None,
                    Subject::Definition { .. } => Some("run"),
                    Subject::Scenario(_) => Some("play"),
                    Subject::Run(_) => Some("open"),
                };
                let mut hints = Vec::from_iter(open.map(|label| (Open, label)));
                hints.extend(
                    matches!(self.tab(), Tab::Rules | Tab::Ranking).then_some((Write, "try one")),
                );
                hints.extend(plain(&[Edit, Fix, Body, Delete]));
                hints.extend([
                    (
                        Find,
                        if focus == Focus::Main {
                            "search"
                        } else {
                            "filter"
                        },
                    ),
                    (NextTab, ""),
                    (Next, ""),
                ]);
                hints.extend((self.panes.current == Pane::Tests).then_some((Test, "run all")));
                hints.extend((focus == Focus::Library).then_some((Links, "")));
                hints.extend((self.survey.problems() > 0).then_some((Problems, "")));
                hints.extend(plain(&[New, Quit]));
                hints
            }
        }
    }
}
