//! Turns keys, pastes and the mouse into actions, and hands each action to the part that it is for.

use crossterm::event::{Event, KeyEventKind, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Position;

use super::actions::{Action, Context};
use super::app::App;
use super::dialog::Dialog;
use super::effect::Effect;
use super::focus::Focus;
use super::inspector::Tab;
use super::library::{Pane, Subject};
use super::rich::paint::PLAIN;
use super::rich::{Line, line};
use super::widget::{Field, Move};
use crate::protocol::ROOT;

const WHEEL_ROWS: isize = 3;

impl Action {
    pub fn movement(self) -> Option<Move> {
        Some(match self {
            Self::Down => Move::Rows(1),
            Self::Up => Move::Rows(-1),
            Self::PageDown => Move::Pages(1),
            Self::PageUp => Move::Pages(-1),
            Self::Top => Move::Start,
            Self::Bottom => Move::End,
            _ => return None,
        })
    }
}

impl App {
    pub fn take_event(&mut self, event: Event) {
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => {
                let context = self.context();
                let action = self.keys.action(key, context);
                self.status = None;
                self.was_interrupted &= action == Some(Action::Interrupt);
                match action {
                    Some(action) => self.perform(action),
                    None => self.type_with(|field| field.press(key)),
                }
                // Someone may be typing who does not know that the field is gone. Leaving it by `back` is deliberate.
                let has_left_field = context != Context::Browsing
                    && self.context() == Context::Browsing
                    && action != Some(Action::Back);
                let is_about_card = |action: Action| {
                    action.answers() || matches!(action, Action::CardDown | Action::CardUp)
                };
                let is_letter = key
                    .code
                    .as_char()
                    .is_some_and(|typed| typed.is_alphabetic() || action.is_none());
                let is_typing =
                    context == Context::Browsing && is_letter && !action.is_some_and(is_about_card);
                if has_left_field || is_typing {
                    self.cards.guard_anew();
                }
            }
            Event::Paste(text) => {
                if self.focus == Focus::Entry
                    && let Some(talk) = self.talk_mut()
                {
                    talk.composer.note_paste(&text);
                }
                self.type_with(|field| {
                    field.insert(&text);
                    true
                });
            }
            Event::Mouse(mouse) => self.take_mouse(mouse),

            _ => {}
        }
    }

    /// Changes the text field that has the keys, if one has. `change` says whether the text is now another.
    pub fn type_with(&mut self, change: impl FnOnce(&mut Field) -> bool) {
        if let Some(dialog) = &mut self.dialog {
            dialog.type_with(change);
        } else if self.editor.is_some() {
            self.type_in_editor(change);
        } else if let Some(has_changed) = self.field().map(change) {
            match self.focus {
                Focus::Filter if has_changed => self.panes.refilter(),
                Focus::Search if has_changed => self.search_on(0),
                Focus::Entry => self.suggest_in_composer(has_changed),
                _ => {}
            }
        }
    }

    /// Whether an action would do anything now. Hints and the palette leave out those that would not.
    pub fn can(&self, action: Action) -> bool {
        let talk = self.talk();
        let has_run = talk.is_some_and(|talk| !talk.events.is_empty());
        match action {
            _ if action.answers() => self.cards.offers(action),
            Action::CardDown | Action::CardUp | Action::ViewCard => self.cards.count() > 0,
            Action::Save | Action::Undo | Action::Redo | Action::Complete => self.editor.is_some(),
            Action::Newline => self.focus == Focus::Entry && talk.is_some(),
            Action::Write => {
                self.has_entry()
                    || self
                        .talk_about(&self.subject)
                        .is_some_and(|id| self.talks[&id].takes_messages())
            }
            Action::Links => talk.is_none() && !self.inspector.links.is_empty(),
            Action::Body => self.tab() == Tab::Prompt,
            Action::Fresh => {
                talk.is_some_and(|talk| talk.takes_messages())
                    || self.subject.listing(&self.catalog).is_some()
            }
            Action::Unfold => self.tab() == Tab::Conversation,
            Action::Cancel => talk.is_some_and(|talk| talk.panel().is_running()),
            Action::Handoff => !self.handoffs().is_empty(),
            Action::Rerun | Action::UndoTurn => has_run,
            Action::Keep => has_run && talk.is_some_and(|talk| talk.takes_messages()),
            Action::Delete => matches!(self.subject, Subject::Run(_)),
            Action::Edit | Action::EditOutside => self.file_at_hand().is_some(),
            Action::Override => self.listing_at_hand().is_some(),
            Action::Fix => !self.fixes().is_empty(),
            _ => true,
        }
    }

    pub fn perform(&mut self, action: Action) {
        match action {
            Action::Suspend => self.effects.push(Effect::Suspend),
            _ if self.dialog.is_some() => self.act_in_dialog(action),
            _ if !self.can(action) => {}
            // Many editors move through such a list with these keys.
            _ if action.answers()
                && self.focus == Focus::Entry
                && self
                    .talk()
                    .is_some_and(|talk| talk.composer.suggestions.is_open()) =>
            {
                self.tell("close the list first, to answer the request");
            }
            _ if action.answers() => self.answer_with(action),
            Action::CardDown => self.cards.scroll(Move::Pages(1)),
            Action::CardUp => self.cards.scroll(Move::Pages(-1)),
            Action::Palette => self.open_palette(),
            Action::Help => self.open_help(),
            Action::Quit => self.ask_to_quit(),
            _ if self.editor.is_some() => self.act_in_editor(action),
            _ => self.act(action),
        }
    }

    fn act(&mut self, action: Action) {
        match action {
            Action::Agents => self.go_to_pane(Pane::Agents),
            Action::Skills => self.go_to_pane(Pane::Skills),
            Action::Prompts => self.go_to_pane(Pane::Prompts),
            Action::Tests => self.go_to_pane(Pane::Tests),
            Action::Runs => self.go_to_pane(Pane::Runs),
            Action::Next
                if self.focus == Focus::Entry
                    && self.talk_mut().is_some_and(|talk| talk.composer.accept()) => {}
            // In the middle of typing, a tab is a wish for completion.
            Action::Next
                if self.focus == Focus::Entry
                    && self.field().is_some_and(|field| !field.area.is_empty()) => {}
            Action::Next => self.cycle_focus(1),
            Action::Previous => self.cycle_focus(-1),
            Action::UndoTyping => self.type_with(|field| {
                field.undo();
                true
            }),
            Action::Left => self.go_sideways(-1),
            Action::Right => self.go_sideways(1),
            Action::NextTab => self.turn_tab(1),
            Action::PreviousTab => self.turn_tab(-1),
            Action::Open => self.enter(),
            Action::Back => self.go_back(),
            Action::Find if self.focus.is_in_library() => self.focus = Focus::Filter,
            Action::Find => (self.search, self.focus) = (Field::default(), Focus::Search),
            Action::Write => {
                self.inspector.tab = if self.has_entry() {
                    self.tab()
                } else {
                    Tab::Conversation
                };
                self.focus = Focus::Entry;
            }
            Action::Links => self.open_links(),
            Action::Shadowed => self.toggle_shadowed(),
            Action::Body => self.inspector.shows_body ^= true,
            Action::Newline => self.type_with(|field| field.area.insert_str("\n")),
            Action::Fresh => self.start_afresh(),
            Action::Zoom => (self.is_zoomed, self.focus) = (!self.is_zoomed, Focus::Main),
            Action::Unfold => {
                _ = self
                    .talk_mut()
                    .map(|talk| talk.panel_mut().transcript.toggle_folds())
            }
            Action::Cancel => self.cancel_panel(),
            Action::Copy => self.copy(),
            Action::Handoff => self.pick_handoff(),
            Action::Rerun => self.run_again(),
            Action::UndoTurn => self.undo_turn(),
            Action::Keep => self.save_as_scenario(),
            Action::Test => self.test_selection(),
            Action::Delete => self.delete_run(),
            Action::Model => self.pick_model(),
            Action::Servers => self.show_servers(),
            Action::Tour => self.start_tour(),
            Action::ViewCard => self.view_card(),
            Action::Trust => self.show_trust(),
            Action::Edit => self.edit_at_hand(Self::open_editor),
            Action::EditOutside => self.edit_at_hand(|app, path, _| app.edit_outside(path)),
            Action::New => self.make_new(),
            Action::Override => self.override_at_hand(),
            Action::Fix => self.fix_at_hand(),
            Action::Problems => self.list_problems(),
            Action::Scan => self.scan(),
            Action::Theme => self.pick_theme(),
            Action::Interrupt => self.interrupt(),
            _ => {
                if let Some(by) = action.movement() {
                    self.move_by(by);
                }
            }
        }
    }

    fn enter(&mut self) {
        match self.focus {
            Focus::Filter => self.focus = Focus::Library,
            Focus::Search => self.search_on(1),
            Focus::Entry => self.submit(),
            Focus::Main if self.talk().is_some() && self.has_entry() => self.focus = Focus::Entry,
            Focus::Main if self.can(Action::Links) => self.open_links(),
            Focus::Library | Focus::Main => self.run_subject(),
        }
    }

    fn copy(&mut self) {
        let answer = self
            .talk()
            .filter(|_| self.tab() == Tab::Conversation)
            .and_then(|talk| talk.panel().transcript.answer());
        let text = answer
            .map(str::to_owned)
            .unwrap_or_else(|| self.pager().text());
        self.tell(format!(
            "copied {}",
            crate::text::count(text.lines().count(), "line")
        ));
        self.effects.push(Effect::Copy(text));
    }

    pub fn interrupt(&mut self) {
        self.has_quit = std::mem::replace(&mut self.was_interrupted, true);
        let done = if self.cancel_turn() {
            "cancelled; "
        } else {
            ""
        };
        self.tell(format!(
            "{done}{} again quits",
            self.keys.name(Action::Interrupt)
        ));
    }

    fn ask_to_quit(&mut self) {
        let busy = self.talks.values().filter(|talk| talk.is_busy());
        let mut losses: Vec<Line> = busy
            .map(|talk| line(format!("{} is still at work.", talk.name()), PLAIN))
            .collect();
        let unsent = self.talks.values().filter(|talk| talk.composer.has_draft());
        losses.extend(
            unsent.map(|talk| line(format!("A message to {} is not sent.", talk.name()), PLAIN)),
        );
        let unsaved = self.editor.iter().filter(|editor| editor.is_dirty());
        losses.extend(unsaved.map(|editor| {
            line(
                format!("{} is not saved. Its draft is kept.", editor.name),
                PLAIN,
            )
        }));
        self.has_quit = losses.is_empty();
        self.dialog = (!self.has_quit).then(|| {
            Dialog::menu("Quit?", losses)
                .choice("Quit", "", |app| app.has_quit = true)
                .choice("Stay", "", |_| {})
        });
    }

    fn take_mouse(&mut self, mouse: MouseEvent) {
        let at = Position::new(mouse.column, mouse.row);
        let wheel = match mouse.kind {
            MouseEventKind::ScrollDown => Some(Move::Rows(WHEEL_ROWS)),
            MouseEventKind::ScrollUp => Some(Move::Rows(-WHEEL_ROWS)),
            MouseEventKind::Down(MouseButton::Left) => None,
            _ => return,
        };
        let pane = Pane::ALL
            .into_iter()
            .zip(self.layout.panes)
            .find(|(_, area)| area.contains(at));
        let panel = self
            .layout
            .panels
            .iter()
            .find(|(_, area)| area.contains(at))
            .map(|(session, _)| *session);
        let session = panel.or(self.layout.main.contains(at).then_some(ROOT));
        match (wheel, pane, session) {
            _ if self.dialog.is_some() => self.point_in_dialog(at, wheel),
            (Some(by), ..) if self.layout.card.contains(at) => self.cards.scroll(by),
            _ if self.editor.is_some() => {
                if let Some(editor) = &mut self.editor {
                    editor.point(at, wheel);
                }
            }
            (_, Some((pane, area)), _) => {
                self.go_to_pane(pane);
                match wheel {
                    Some(by) => self.panes.step(Move::Rows(by.rows(0).signum())),
                    None => self.panes.click(area, at),
                }
            }
            (Some(by), _, Some(session)) => {
                let shown = self
                    .shown_talk()
                    .filter(|_| self.tab() == Tab::Conversation);
                match shown.and_then(|id| self.talks.get_mut(&id)?.panels.get_mut(&session)) {
                    Some(panel) => panel.transcript.pager.scroll(by),
                    None => self.pager().scroll(by),
                }
            }
            (None, _, Some(session)) => {
                self.focus = Focus::Main;
                if let Some(talk) = self
                    .talk_mut()
                    .filter(|talk| talk.panels.contains_key(&session))
                {
                    talk.current = session;
                }
                self.click_in_main(at);
            }
            (None, ..) if self.layout.entry.contains(at) => {
                self.focus = Focus::Entry;
                self.type_with(|field| {
                    field.click(at);
                    false
                });
            }
            _ => {}
        }
    }
}
