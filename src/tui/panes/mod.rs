//! The bottom layer of the screen: the library on the left, and the main area beside it.
//!
//! [`Panes`] keeps track of the focus, and hands each input to the part that has it. `main_area`
//! holds what is shown of the selected subject, `layout` where everything goes, `content` what
//! scrolls and is searched, and `navigation` says where the focus moves.

mod content;
mod hints;
mod layout;
mod main_area;
mod message;
mod navigation;
mod selection;
mod tab_bar;

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use ratatui::layout::{Position, Rect};

use self::content::Search;
use self::hints::Situation;
use self::layout::{Layout, Region};
use self::main_area::MainArea;
pub use self::message::Message;
use self::navigation::Step;
use self::selection::Selection;
use super::actions::{Action, Context};
use super::canvas::Canvas;
use super::conversations::{Conversation, OpenConversations};
use super::evals::Evals;
use super::focus::Focus;
use super::input::{Handled, Hint, Mouse, TextInput, movement};
use super::library::{LibraryPanes, Sources};
use super::outbox::Outbox;
use super::project::ProjectStatus;
use super::request::Request;
use super::scenarios::Scenarios;
use super::shared::Shared;
use super::subject::{Pane, Subject};
use super::tab::Tab;
use super::widget::Move;
use crate::protocol::SessionId;
use crate::text::pluralize;

#[derive(Default)]
pub struct Panes {
    library: LibraryPanes,
    /// Its subject follows the library's cursor only while the focus is there.
    main: MainArea,
    search: Search,
    layout: Layout,
    focus: Focus,
}

/// What the panes offer to the rest of the workbench.
impl Panes {
    pub fn selection(&self) -> Selection<'_> {
        self.main.selection(self.focus)
    }

    pub fn current_pane(&self) -> Pane {
        self.library.current()
    }

    pub fn is_library_focused(&self) -> bool {
        self.layout.is_library_focused(self.focus)
    }

    pub fn main_area(&self) -> &MainArea {
        &self.main
    }

    pub fn main_area_mut(&mut self) -> &mut MainArea {
        &mut self.main
    }

    pub fn conversations(&self) -> &OpenConversations {
        self.main.conversations()
    }

    pub fn evals(&self) -> &Evals {
        self.main.evals()
    }

    /// Returns whether an action would do anything, or `None` if that does not depend on the panes.
    pub fn can(&self, action: Action, shared: &Shared) -> Option<bool> {
        if action == Action::Xray {
            let has_prompt = Tab::pages_of(self.main.subject()).contains(&Tab::Prompt);
            return Some(has_prompt && !shared.installed_hosts.is_empty());
        }
        let selection = self.selection();
        let in_table = selection
            .scope()
            .and_then(|scope| self.evals().can(action, &scope));
        let in_library = self.library.can(action, self.focus);
        in_library
            .or(in_table)
            .or_else(|| selection.can(action, &shared.catalog))
    }

    /// Returns when the highlight on changed files ends.
    pub fn flash_ends_at(&self) -> Option<Instant> {
        self.library.flash_ends_at()
    }

    pub fn set_focus(&mut self, focus: Focus) {
        self.focus = focus;
    }

    pub fn set_covered(&mut self, is_covered: bool) {
        self.layout.set_covered(is_covered);
    }

    /// Shows a subject, and moves the library's cursor to it.
    pub fn select(&mut self, subject: Subject) {
        self.library.select(subject.clone());
        self.main.set_subject(subject);
    }

    pub fn invalidate_library(&mut self) {
        self.library.invalidate();
    }

    /// Points out the rows and the sessions whose definitions have changed.
    pub fn on_definitions_changed(&mut self, files: HashSet<Arc<Path>>, now: Instant) {
        self.main.mark_outdated(&files);
        self.library.flash(files, now);
    }

    /// Runs all the evals of the selection, and shows them. Returns whether it has any.
    pub fn run_evals(&mut self, shared: &Shared, out: &mut Outbox<Message>) -> bool {
        let Some(tab) = self.main.run_evals(shared, out) else {
            return false;
        };
        self.switch_tab(tab);
        true
    }

    /// Restores consistency after any change: the library's rows are current, the main area
    /// follows the library's cursor, and the focus is on something that exists.
    pub fn refresh(
        &mut self,
        project: &ProjectStatus,
        scenarios: &Scenarios,
        shared: &Shared,
        out: &mut Outbox<Message>,
    ) {
        let sources = Sources {
            catalog: &shared.catalog,
            project,
            scenarios,
            evals: self.main.evals(),
            conversations: self.main.conversations(),
        };
        self.library.refresh(sources, shared.screen.height);
        if self.is_library_focused() {
            self.main.set_subject(self.library.selected());
            self.layout.unzoom();
        }
        self.main.refresh(out);
        if self.focus == Focus::Evidence && self.selection().tab() != Tab::Trial {
            self.focus = Focus::Main;
        }
        if self.focus == Focus::Entry && !self.selection().has_entry() {
            self.focus = Focus::Main;
            out.request(Request::RestartCardGuard);
        }
    }
}

/// Input.
impl Panes {
    /// Returns the context in which keys are looked up.
    pub fn context(&self) -> Context {
        match self.focus {
            Focus::Library | Focus::Main | Focus::Evidence => Context::Browsing,
            Focus::Filter | Focus::Search | Focus::Entry => Context::Field,
        }
    }

    pub fn hints(&self) -> Vec<Hint> {
        let selection = self.selection();
        let is_focused = self.focus == Focus::Main;
        let table_hints = selection
            .scope()
            .map(|scope| self.evals().hints(&scope, is_focused));
        let situation = Situation {
            table_hints: table_hints.unwrap_or_default(),
            library_hints: self.library.hints(),
            focus: self.focus,
            pane: self.library.current(),
            subject: self.main.subject(),
            tab: selection.tab(),
            conversation: selection.conversation(),
            has_links: selection.has_links(),
        };
        situation.hints()
    }

    pub fn on_text(&mut self, input: &TextInput, shared: &Shared, out: &mut Outbox<Message>) {
        match self.focus {
            Focus::Library | Focus::Main | Focus::Evidence => {}
            Focus::Filter => self.library.edit_filter(input),
            Focus::Search => self.search.edit(input, self.main.content(self.focus), out),
            Focus::Entry => self.main.edit_entry(input, shared, out),
        }
    }

    pub fn on_action(
        &mut self,
        action: Action,
        shared: &Shared,
        out: &mut Outbox<Message>,
    ) -> Handled {
        if let Some(by) = movement(action) {
            self.move_by(by, out);
            return Handled::Yes;
        }
        // Many editors move through a list of completions with the keys that answer here.
        if action.answers_request() && self.has_open_suggestions() {
            out.show_status("close the list first, to answer the request");
            return Handled::Yes;
        }
        if self.library.on_action(action, self.focus) == Handled::Yes {
            self.focus = Focus::Library;
            return Handled::Yes;
        }
        // A table that the library hides comes into view when its trials start.
        if action == Action::Test && self.selection().scope().is_some() {
            self.reveal_main_area();
        }
        let in_table = out.forward(Message::Evals, |out| {
            self.main.on_evals_action(action, self.focus, shared, out)
        });
        if in_table == Handled::Yes {
            return Handled::Yes;
        }
        match action {
            Action::Agents => self.focus_pane(Pane::Agents),
            Action::Skills => self.focus_pane(Pane::Skills),
            Action::Prompts => self.focus_pane(Pane::Prompts),
            Action::Tests => self.focus_pane(Pane::Tests),
            Action::Runs => self.focus_pane(Pane::Runs),
            // In the middle of typing, tab is meant to complete, so it never leaves the field.
            Action::Next if self.focus == Focus::Entry && self.main.complete_entry() => {}
            Action::Next => self.go(navigation::next(&self.selection(), 1)),
            Action::Previous => self.go(navigation::next(&self.selection(), -1)),
            Action::Left => self.go(navigation::left(&self.selection())),
            Action::Right => self.go(navigation::right(&self.selection())),
            Action::NextTab => self.switch_tab(self.selection().tab_bar().neighbour(1)),
            Action::PreviousTab => self.switch_tab(self.selection().tab_bar().neighbour(-1)),
            Action::Open => self.enter(shared, out),
            Action::Back => self.go_back(out),
            Action::Find => self.start_finding(),
            Action::Write => self.start_writing(),
            Action::Newline => self.on_text(&TextInput::Newline, shared, out),
            Action::UndoTyping => self.on_text(&TextInput::Undo, shared, out),
            Action::Shadowed => self.toggle_shadowed(shared, out),
            Action::Xray => {
                self.main.turn_xray(shared);
                self.switch_tab(Tab::Prompt);
            }
            Action::Zoom => {
                self.layout.toggle_zoom();
                if self.focus != Focus::Evidence {
                    self.focus = Focus::Main;
                }
            }
            _ => return self.main.on_action(action, self.focus, shared, out),
        }
        Handled::Yes
    }

    pub fn on_mouse(&mut self, mouse: Mouse, shared: &Shared, out: &mut Outbox<Message>) {
        if self.library.on_mouse(mouse) {
            self.focus = Focus::Library;
            return;
        }
        match (self.layout.region_at(mouse.position()), mouse) {
            (Some(Region::Evidence), _) => {
                self.focus = Focus::Evidence;
                if let Mouse::Wheel(_, by) = mouse {
                    self.main.content(self.focus).scroll(by);
                }
            }
            (Some(Region::Panel(session)), Mouse::Wheel(_, by)) => {
                self.main.scroll_panel(session, by, self.focus);
            }
            (Some(Region::Panel(session)), Mouse::Click(position)) => {
                self.click_panel(session, position, out);
            }
            (Some(Region::Entry), Mouse::Click(position)) => {
                self.focus = Focus::Entry;
                self.on_text(&TextInput::Click(position), shared, out);
            }
            (Some(Region::Entry), Mouse::Wheel(..)) | (None, _) => {}
        }
    }

    fn has_open_suggestions(&self) -> bool {
        let shown = self.selection().conversation();
        self.focus == Focus::Entry && shown.is_some_and(|shown| shown.composer().has_suggestions())
    }

    fn focus_pane(&mut self, pane: Pane) {
        self.library.switch_to(pane);
        self.focus = Focus::Library;
    }

    fn go(&mut self, step: Step) {
        match step {
            Step::Column(focus) => self.focus = focus,
            Step::Panel(focus, session) => {
                self.focus = focus;
                self.main.focus_session(session);
            }
            Step::LatestChild => {
                if let Some(conversation) = self.main.shown_mut() {
                    conversation.sessions_mut().select_latest_child();
                }
            }
        }
    }

    /// Undoes the latest step inwards.
    fn go_back(&mut self, out: &mut Outbox<Message>) {
        match self.focus {
            Focus::Entry => {
                let composer = self.main.shown_mut().map(Conversation::composer_mut);
                if !composer.is_some_and(|composer| composer.close_suggestions()) {
                    self.focus = Focus::Main;
                }
            }
            Focus::Filter => self.focus = Focus::Library,
            Focus::Search => {
                self.main.content(self.focus).clear_matches();
                self.focus = Focus::Main;
            }
            Focus::Main | Focus::Evidence | Focus::Library => {
                if self.layout.unzoom() || self.main.close_linked_file() || self.main.close_trial()
                {
                    return;
                }
                if self.focus == Focus::Main {
                    self.go(navigation::left(&self.selection()));
                } else if !self.library.clear_filter() {
                    out.request(Request::DismissWelcome);
                }
            }
        }
    }

    fn move_by(&mut self, by: Move, out: &mut Outbox<Message>) {
        match (self.focus, by) {
            (Focus::Library | Focus::Filter, _) => self.library.move_by(by),
            (Focus::Search, Move::Rows(step)) => {
                self.search.find(step, self.main.content(self.focus), out);
            }
            _ => self.main.move_by(by, self.focus),
        }
    }

    /// Shows a tab that the user picked.
    fn switch_tab(&mut self, tab: Tab) {
        self.main.select_tab(tab);
        self.main.close_linked_files();
        self.reveal_main_area();
    }

    /// Makes the library give way, if it hides the main area.
    fn reveal_main_area(&mut self) {
        if self.layout.is_root_hidden() {
            self.focus = Focus::Main;
        }
    }

    fn enter(&mut self, shared: &Shared, out: &mut Outbox<Message>) {
        let selection = self.selection();
        let is_chat = selection.conversation().is_some() && selection.has_entry();
        match self.focus {
            Focus::Filter => self.focus = Focus::Library,
            Focus::Search => self.search.find(1, self.main.content(self.focus), out),
            Focus::Entry => self.main.submit(shared, out),
            Focus::Evidence => {}
            Focus::Main if selection.tab() == Tab::Trial => {}
            Focus::Library if matches!(self.main.subject(), Subject::EvalFile { .. }) => {
                self.focus = Focus::Main;
            }
            Focus::Main if is_chat => self.focus = Focus::Entry,
            Focus::Main if selection.has_links() => self.main.pick_link(out),
            Focus::Main | Focus::Library => self.main.run_subject(shared, out),
        }
    }

    fn start_finding(&mut self) {
        if self.focus.is_in_library() {
            self.focus = Focus::Filter;
        } else {
            self.search = Search::default();
            self.focus = Focus::Search;
        }
    }

    /// Focuses the tab's field or, if it has none, the conversation's composer.
    fn start_writing(&mut self) {
        let selection = self.selection();
        let tab = if selection.has_entry() {
            selection.tab()
        } else {
            Tab::Conversation
        };
        self.main.select_tab(tab);
        self.focus = Focus::Entry;
    }

    fn toggle_shadowed(&mut self, shared: &Shared, out: &mut Outbox<Message>) {
        let listings = shared.catalog.listings();
        let shadowed = listings.filter(|listing| listing.is_shadowed());
        let files = pluralize(shadowed.count(), "shadowed file");
        if self.library.toggle_shadowed() {
            out.show_status(format!("{files} shown, marked ↳"));
        } else {
            out.show_status(format!("{files} hidden"));
        }
        self.focus = Focus::Library;
    }

    fn click_panel(&mut self, session: SessionId, position: Position, out: &mut Outbox<Message>) {
        self.go(Step::Panel(Focus::Main, session));
        let frame = self.layout.panels().root;
        match self.selection().tab_bar().tab_at(position, frame) {
            Some(tab) => self.switch_tab(tab),
            None => self.main.click(position, out),
        }
    }
}

/// Drawing.
impl Panes {
    /// Returns the width of the library's column, or 0 if the screen has no room for one.
    pub fn library_width(&self, screen_width: u16) -> u16 {
        let wanted_width = self.library.wanted_width();
        self.layout
            .library_width(screen_width, wanted_width, &self.selection())
    }

    /// Places the library and the main area. Without a column of its own, the library takes the
    /// main area while it has the focus. `max_entry_rows` limits the growth of the composer.
    pub fn place(&mut self, library_area: Rect, mut main_area: Rect, max_entry_rows: usize) {
        if library_area.is_empty() && self.is_library_focused() {
            self.library.place(main_area);
            main_area = Rect::ZERO;
        } else {
            self.library.place(library_area);
        }
        let selection = self.main.selection(self.focus);
        self.layout.place(main_area, max_entry_rows, &selection);
    }

    /// Brings the conversation or the page in the main area up to date.
    pub fn prepare_frame(
        &mut self,
        scenarios: &Scenarios,
        shared: &Shared,
        out: &mut Outbox<Message>,
    ) {
        self.main
            .prepare_frame(&self.layout, scenarios, shared, out);
    }

    pub fn draw(
        &self,
        project: &ProjectStatus,
        scenarios: &Scenarios,
        shared: &Shared,
        canvas: &mut Canvas,
    ) {
        let sources = Sources {
            catalog: &shared.catalog,
            project,
            scenarios,
            evals: self.evals(),
            conversations: self.conversations(),
        };
        let library_focus = self.is_library_focused().then_some(self.focus);
        self.library.draw(library_focus, sources, shared, canvas);
        if self.layout.is_covered() {
            return;
        }
        self.main.draw(&self.layout, self.focus, shared, canvas);
        if self.focus == Focus::Search {
            self.search.draw(self.layout.entry(), canvas);
        }
    }

    /// Draws the composer's completions, which lie over everything else.
    pub fn draw_suggestions(&self, canvas: &mut Canvas) {
        if self.focus == Focus::Entry
            && let Some(conversation) = self.selection().conversation()
        {
            conversation.composer().draw_suggestions(canvas);
        }
    }
}
