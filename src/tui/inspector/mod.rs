//! The inspector: the tabs of the selection. Each page is made off the interface's thread, plain first and then in colour.

mod graph;
mod overview;
mod page;
mod plan;
mod resolution;
mod rules;

use std::path::PathBuf;

use ratatui::layout::{Position, Rect};

pub use self::page::finding;
use self::page::{Link, Page, Request};
use super::actions::Action;
use super::app::App;
use super::canvas::{Canvas, inside};
use super::dialog::Dialog;
use super::effect::{Effect, Lane};
use super::focus::Focus;
use super::library::Subject;
use super::rich::paint::*;
use super::rich::syntax::Colours;
use super::rich::{Span, span, width};
use super::widget::{Field, Pager};
use crate::definition::Kind;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Tab {
    #[default]
    Conversation,
    Compare,
    Overview,
    Source,
    Resolution,
    Plan,
    Prompt,
    Rules,
    Graph,
    Ranking,
}

#[derive(Default)]
pub struct Inspector {
    /// The tab last chosen. A subject without it shows its first.
    pub tab: Tab,
    pub pager: Pager,
    pub links: Vec<(String, Link)>,
    pub shows_body: bool,
    /// The call to judge, and the request to rank skills for.
    call: Field,
    pub request: Field,
    /// The files opened from a page, each from the one before, and whose page that was.
    files: Vec<PathBuf>,
    files_of: Subject,
    shown: Option<Request>,
    building: Lane<Request>,
    colouring: Lane<Request>,
}

impl Inspector {
    pub fn probe(&self, tab: Tab) -> Option<&Field> {
        match tab {
            Tab::Rules => Some(&self.call),
            Tab::Ranking => Some(&self.request),
            _ => None,
        }
    }

    pub fn probe_mut(&mut self, tab: Tab) -> Option<&mut Field> {
        match tab {
            Tab::Rules => Some(&mut self.call),
            Tab::Ranking => Some(&mut self.request),
            _ => None,
        }
    }

    pub fn file(&self) -> Option<&PathBuf> {
        self.files.last()
    }

    /// Says whether one was open.
    pub fn close_file(&mut self) -> bool {
        self.files.pop().is_some()
    }
}

impl App {
    pub fn tabs(&self) -> Vec<Tab> {
        use Tab::*;
        let talk = self
            .talk_about(&self.subject)
            .and_then(|id| self.talks.get(&id));
        let pages: &[Tab] = match &self.subject {
            Subject::Definition {
                kind: Kind::Agent | Kind::Profile | Kind::Bundle,
                ..
            } => &[Overview, Source, Resolution, Plan, Prompt, Rules, Graph],
            Subject::Definition {
                kind: Kind::Skill, ..
            } => &[Overview, Source, Resolution, Ranking],
            Subject::Definition { .. } => &[Overview, Source, Resolution],
            Subject::Scenario(_) => &[Overview, Source],
            Subject::Run(_) if talk.is_some() => &[],
            Subject::Run(_) | Subject::Nothing(_) => &[Overview],
        };
        let compare = talk
            .and_then(|talk| talk.comparison.as_ref())
            .map(|_| Compare);
        talk.map(|_| Conversation)
            .into_iter()
            .chain(compare)
            .chain(pages.iter().copied())
            .collect()
    }

    pub fn tab(&self) -> Tab {
        let tabs = self.tabs();
        if tabs.contains(&self.inspector.tab) {
            self.inspector.tab
        } else {
            tabs[0]
        }
    }

    pub fn turn_tab(&mut self, step: isize) {
        let (tabs, current) = (self.tabs(), self.tab());
        let at = tabs
            .iter()
            .position(|tab| *tab == current)
            .unwrap_or(0)
            .cast_signed();
        self.show_tab(
            tabs[(at + step)
                .rem_euclid(tabs.len().cast_signed())
                .cast_unsigned()],
        );
    }

    pub fn open_links(&mut self) {
        let offer = |dialog: Dialog, (label, link): &(String, Link)| {
            let link = link.clone();
            dialog.choice(label, "", move |app| app.follow(link))
        };
        self.dialog = Some(
            self.inspector
                .links
                .iter()
                .fold(Dialog::picker("Open"), offer),
        );
    }

    pub fn click_in_main(&mut self, at: Position) {
        let tab = self
            .tab_strip()
            .into_iter()
            .find(|(_, area)| area.contains(at));
        let link = self
            .inspector
            .pager
            .link_at(at)
            .filter(|_| self.talk().is_none());
        match (tab, link.and_then(|link| self.inspector.links.get(link))) {
            (Some((tab, _)), _) => self.show_tab(tab),
            (_, Some((_, link))) => self.follow(link.clone()),
            _ => {}
        }
    }

    pub fn settle_inspector(&mut self) {
        if self.inspector.files_of != self.subject {
            (self.inspector.files, self.inspector.files_of) = (Vec::new(), self.subject.clone());
        }
        if self.talk().is_some() {
            return;
        }
        let (tab, inspector) = (self.tab(), &self.inspector);
        let wanted = Request {
            subject: self.subject.clone(),
            file: inspector.file().cloned(),
            probe: inspector.probe(tab).map(Field::text).unwrap_or_default(),
            trial: self
                .subject
                .path()
                .and_then(|path| self.tests.get(path)?.trial.clone()),
            shows_body: inspector.shows_body,
            version: self.version,
            tab,
        };
        if self.inspector.building.claim(&wanted) {
            self.build_page(wanted, Colours::Without);
        } else if wanted.has_code()
            && self.inspector.shown.as_ref() == Some(&wanted)
            && self.inspector.colouring.claim(&wanted)
        {
            self.build_page(wanted, Colours::With);
        }
    }

    pub fn draw_inspector(&self, canvas: &mut Canvas) {
        let (frame, entry) = (self.layout.main, self.layout.entry);
        canvas.frame(frame, self.focus == Focus::Main, PLAIN);
        self.draw_tabs(canvas);
        let more = self.inspector.pager.draw(inside(frame), canvas);
        let path = self
            .inspector
            .file()
            .map(PathBuf::as_path)
            .or(self.subject.path());
        let mut place = Vec::from_iter(path.map(|path| span(self.catalog.env().show(path), MUTED)));
        place.extend(
            self.inspector
                .file()
                .map(|_| span(format!("  {} goes back", self.keys.name(Action::Back)), KEY)),
        );
        canvas.footing(
            frame,
            &super::rich::cut(
                &place,
                usize::from(frame.width).saturating_sub(width(&more) + 7),
            ),
            &more,
        );
        if let Some(field) = self
            .inspector
            .probe(self.tab())
            .filter(|_| self.focus != Focus::Search)
        {
            let (title, example) = match self.tab() {
                Tab::Rules => (
                    "Try a call",
                    "a command, a path, an address, or a tool and its argument",
                ),
                _ => ("Try a request", "what someone would ask for"),
            };
            let is_focused = self.focus == Focus::Entry;
            let key = if is_focused {
                String::new()
            } else {
                format!("{} to type ", self.keys.name(Action::Write))
            };
            canvas.frame(entry, is_focused, PLAIN);
            canvas.title(
                entry,
                &[span(title, if is_focused { ACCENT } else { STRONG })],
                &[],
            );
            field.draw(
                inside(entry),
                is_focused,
                &format!("{key}{example}"),
                canvas,
            );
        }
    }

    /// The current tab is in brackets, so that it shows without colour.
    pub fn draw_tabs(&self, canvas: &mut Canvas) {
        let (strip, current, tabs) = (self.tab_strip(), self.tab(), self.tabs());
        let name = |(tab, _): &(Tab, Rect)| -> Span {
            if *tab == current {
                span(format!("[{tab:?}]"), ACCENT)
            } else {
                span(format!(" {tab:?} "), MUTED)
            }
        };
        for each in &strip {
            canvas.clear(each.1);
            canvas.write(each.1, &[name(each)]);
        }
        let edges = [
            (strip.first(), tabs.first(), "‹"),
            (strip.last(), tabs.last(), "›"),
        ];
        for (shown, end, arrow) in edges {
            if let Some((_, area)) = shown.filter(|(tab, _)| Some(tab) != end) {
                let x = if arrow == "‹" {
                    area.x - 1
                } else {
                    area.right()
                };
                canvas.write(
                    Rect {
                        x,
                        width: 1,
                        ..*area
                    },
                    &[span(arrow, KEY)],
                );
            }
        }
    }

    /// The tabs that fit into the top edge, the current one among them.
    fn tab_strip(&self) -> Vec<(Tab, Rect)> {
        let (frame, tabs, current) = (self.layout.main, self.tabs(), self.tab());
        let size = |tab: &Tab| format!("{tab:?}").len() as u16 + 2;
        let at = tabs.iter().position(|tab| *tab == current).unwrap_or(0);
        let room = frame.width.saturating_sub(4);
        let first = (0..at)
            .find(|first| tabs[*first..=at].iter().map(size).sum::<u16>() <= room)
            .unwrap_or(at);
        let placed = tabs[first..].iter().scan(0, |used, tab| {
            *used += size(tab);
            (*used <= room).then(|| {
                (
                    *tab,
                    Rect::new(
                        frame.x + 2 + *used - size(tab),
                        frame.y,
                        size(tab),
                        frame.height.min(1),
                    ),
                )
            })
        });
        placed.collect()
    }

    /// Where the library hides the middle, a tab is chosen in order to be seen.
    fn show_tab(&mut self, tab: Tab) {
        (self.inspector.tab, self.inspector.files) = (tab, Vec::new());
        if self.layout.main.is_empty() {
            self.focus = Focus::Main;
        }
    }

    fn follow(&mut self, link: Link) {
        match link {
            Link::File(path) => {
                self.inspector.files.push(path);
                self.focus = Focus::Main;
            }
            Link::Definition(subject) => {
                self.select(subject);
                self.focus = Focus::Library;
            }
        }
    }

    fn build_page(&mut self, request: Request, colours: Colours) {
        let (catalog, asked) = (self.catalog.clone(), request.clone());
        self.work(
            move || Page::build(&asked, &catalog, colours),
            move |app, page| {
                let inspector = &mut app.inspector;
                if colours == Colours::With {
                    inspector.colouring.release();
                    if inspector.shown.as_ref() != Some(&request) {
                        return;
                    }
                } else {
                    inspector.building.release();
                    inspector.colouring.forget();
                }
                match inspector
                    .shown
                    .as_ref()
                    .is_some_and(|shown| shown.is_same_page(&request))
                {
                    true => inspector.pager.blocks = vec![page.lines],
                    false => inspector.pager = Pager::new(page.lines),
                }
                (inspector.links, inspector.shown) = (page.links, Some(request));
                app.effects
                    .extend((!page.sought.is_empty()).then_some(Effect::Follow(page.sought)));
            },
        );
    }
}
