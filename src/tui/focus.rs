//! Where keys go, and moving that about.

use super::actions::Context;
use super::app::App;
use super::inspector::Tab;
use super::library::Pane;
use super::widget::{Field, Move, Pager};
use crate::protocol::ROOT;

/// A dialog, and under it the editor, take the keys whatever this is.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Focus {
    Library,
    Filter,
    /// The inspector's page, or a conversation's current panel.
    Main,
    Search,
    /// The composer, or the field of the Rules or the Ranking tab.
    Entry,
}

impl Focus {
    pub fn is_in_library(self) -> bool {
        matches!(self, Self::Library | Self::Filter)
    }
}

impl App {
    pub fn context(&self) -> Context {
        match (&self.dialog, &self.editor, self.focus) {
            (Some(dialog), ..) if dialog.field.is_some() => Context::Field,
            (Some(_), ..) | (_, None, Focus::Library | Focus::Main) => Context::Browsing,
            (_, Some(_), _) => Context::Editor,
            _ => Context::Field,
        }
    }

    /// The field that has the focus, below any dialog or editor.
    pub fn field(&mut self) -> Option<&mut Field> {
        match (self.focus, self.shown_talk()) {
            (Focus::Library | Focus::Main, _) => None,
            (Focus::Filter, _) => Some(&mut self.panes.list_mut().filter),
            (Focus::Search, _) => Some(&mut self.search),
            (Focus::Entry, Some(id)) => {
                self.talks.get_mut(&id).map(|talk| &mut talk.composer.field)
            }
            (Focus::Entry, None) => {
                let tab = self.tab();
                self.inspector.probe_mut(tab)
            }
        }
    }

    /// What scrolls and is searched in the middle.
    pub fn pager(&mut self) -> &mut Pager {
        let tab = self.tab();
        match self.shown_talk().and_then(|id| self.talks.get_mut(&id)) {
            Some(talk) => talk.pager(tab),
            None => &mut self.inspector.pager,
        }
    }

    pub fn has_entry(&self) -> bool {
        match self.talk() {
            Some(talk) => talk.takes_messages(),
            None => self.inspector.probe(self.tab()).is_some(),
        }
    }

    /// After any change: the middle follows the library, and the focus is on something that is there.
    pub fn mend_focus(&mut self) {
        self.refill_panes();
        if self.focus.is_in_library() && self.editor.is_none() {
            self.subject = self.panes.selected();
            self.is_zoomed = false;
        }
        if self.focus == Focus::Entry && !self.has_entry() {
            self.focus = Focus::Main;
            self.cards.guard_anew();
        }
    }

    pub fn go_to_pane(&mut self, pane: Pane) {
        (self.panes.current, self.focus) = (pane, Focus::Library);
    }

    /// Through the library, the middle, and each side panel.
    pub fn cycle_focus(&mut self, step: isize) {
        let sessions = self
            .talk()
            .filter(|_| self.tab() == Tab::Conversation)
            .map(|talk| talk.panels.keys().copied());
        let stops: Vec<_> = [None]
            .into_iter()
            .chain(
                sessions
                    .map_or(vec![ROOT], Iterator::collect)
                    .into_iter()
                    .map(Some),
            )
            .collect();
        let here =
            (!self.focus.is_in_library()).then(|| self.talk().map_or(ROOT, |talk| talk.current));
        let at = stops
            .iter()
            .position(|stop| *stop == here)
            .unwrap_or(0)
            .cast_signed();
        let next = stops[(at + step)
            .rem_euclid(stops.len().cast_signed())
            .cast_unsigned()];
        self.focus = next.map_or(Focus::Library, |_| Focus::Main);
        if let Some(talk) = self.talk_mut() {
            talk.current = next.unwrap_or(ROOT);
        }
    }

    pub fn go_sideways(&mut self, step: isize) {
        let (is_in_library, has_panels) =
            (self.focus.is_in_library(), self.tab() == Tab::Conversation);
        match self.talk_mut().filter(|_| !is_in_library && has_panels) {
            Some(talk) if step > 0 && talk.current == ROOT => {
                talk.current = talk.first_of_latest_children()
            }
            Some(talk) if step < 0 && talk.current != ROOT => talk.current = ROOT,
            _ => {
                self.focus = if step > 0 {
                    Focus::Main
                } else {
                    Focus::Library
                }
            }
        }
    }

    pub fn move_by(&mut self, by: Move) {
        match (self.focus, by) {
            (Focus::Library | Focus::Filter, _) => self.panes.step(by),
            (Focus::Search, Move::Rows(step)) => self.search_on(step),
            (Focus::Entry, Move::Rows(step)) if self.talk().is_some() => {
                self.move_in_composer(step)
            }
            _ => self.pager().scroll(by),
        }
    }

    pub fn search_on(&mut self, step: isize) {
        let query = self.search.text();
        if !self.pager().search(&query, step) {
            self.tell(format!("`{query}` is not in this text"));
        }
    }

    /// Undoes the latest step inward.
    pub fn go_back(&mut self) {
        let focus = self.focus;
        match focus {
            Focus::Entry if self.talk_mut().is_some_and(|talk| talk.composer.dismiss()) => {}
            Focus::Entry => self.focus = Focus::Main,
            Focus::Filter => self.focus = Focus::Library,
            Focus::Search => {
                self.pager().search("", 0);
                self.focus = Focus::Main;
            }
            _ if self.is_zoomed => self.is_zoomed = false,
            _ if self.inspector.close_file() => {}
            Focus::Main if self.talk().is_some_and(|talk| talk.current != ROOT) => {
                self.go_sideways(-1)
            }
            Focus::Main => self.focus = Focus::Library,
            Focus::Library if self.panes.clear_filter() => {}
            Focus::Library => self.survey.is_welcomed = true,
        }
    }
}
