//! The library: the five panes on the left, which list agents, skills, prompts, tests and runs.
//!
//! Each pane has a `List`, which holds its filters, folds and cursor over a `Tree` of items. The
//! trees are built from [`Sources`], and only when [`LibraryPanes::invalidate`] has said that those
//! changed.

mod items;
mod list;
mod namesakes;
mod row;
mod shorten;
mod tree;
mod view;

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ratatui::layout::Rect;

pub use self::items::Sources;
use self::list::List;
use self::view::PaneView;
use super::actions::Action;
use super::canvas::{Canvas, inside, split_top};
use super::focus::Focus;
use super::input::{Handled, Hint, Mouse, TextInput};
use super::shared::Shared;
use super::subject::{Pane, Subject};
use super::widget::Move;

/// How long the row of a changed file is highlighted.
const FLASH_TIME: Duration = Duration::from_millis(700);
/// Below this height, only the current pane is shown.
const MIN_ROWS_FOR_TITLES: usize = 9;
/// Below this height, the other panes show only their titles.
const MIN_ROWS_FOR_LISTS: usize = 28;
/// The rows of the screen that the header and the footer take.
const SCREEN_BARS: u16 = 2;
/// The rows of a pane's frame.
const FRAME_ROWS: usize = 2;

#[derive(Default)]
pub struct LibraryPanes {
    current: Pane,
    /// The list and the area of each pane, in the order of [`Pane::ALL`].
    lists: [List; 5],
    areas: [Rect; 5],
    shows_shadowed: bool,
    is_up_to_date: bool,
    /// The width at which no definition's row is cut.
    wanted_width: usize,
    /// The subject to move the cursor to at the next refresh, when its row will exist.
    pending_selection: Option<Subject>,
    flash: Option<Flash>,
}

/// The files that have just changed, whose rows are highlighted for a moment.
struct Flash {
    files: HashSet<Arc<Path>>,
    ends_at: Instant,
}

impl LibraryPanes {
    pub fn current(&self) -> Pane {
        self.current
    }

    /// Returns the subject under the current pane's cursor.
    pub fn selected(&self) -> Subject {
        match self.list(self.current).selected() {
            Some(subject) => subject.clone(),
            None => Subject::Nothing(self.current),
        }
    }

    pub fn flash_ends_at(&self) -> Option<Instant> {
        self.flash.as_ref().map(|flash| flash.ends_at)
    }

    pub fn wanted_width(&self) -> u16 {
        self.wanted_width.try_into().unwrap_or(u16::MAX)
    }

    /// Returns whether an action of the library would do anything, or `None` for other actions.
    pub fn can(&self, action: Action, focus: Focus) -> Option<bool> {
        let list = self.list(self.current);
        match action {
            Action::Unfold if focus == Focus::Library && list.selected_branch().is_some() => {
                Some(true)
            }
            Action::FoldAll => Some(!list.tree().branches().is_empty()),
            Action::OnlyProblems => Some(self.current != Pane::Runs),
            _ => None,
        }
    }

    /// Returns the hints about groups and filters, the most useful first.
    pub fn hints(&self) -> Vec<Hint> {
        let list = self.list(self.current);
        let mut hints = Vec::new();
        match list.selected_branch() {
            Some(branch) if list.is_folded(branch) => {
                hints.extend([(Action::Open, "unfold"), (Action::FoldAll, "all")]);
            }
            Some(_) => hints.extend([(Action::Open, "fold"), (Action::FoldAll, "all")]),
            None => {}
        }
        if list.shows_only_problems() {
            hints.push((Action::OnlyProblems, "show all"));
        }
        hints
    }

    /// Handles the actions that fold and filter. Most do so only while the library has the focus.
    pub fn on_action(&mut self, action: Action, focus: Focus) -> Handled {
        let list = self.current_list();
        match action {
            Action::FoldAll => list.toggle_all_folds(),
            Action::OnlyProblems => {
                let only_problems = !list.shows_only_problems();
                self.set_only_problems(only_problems);
            }
            _ if focus != Focus::Library => return Handled::No,
            Action::Left => list.fold(),
            Action::Right if list.unfold() => {}
            Action::Open | Action::Unfold if list.toggle_fold() => {}
            _ => return Handled::No,
        }
        Handled::Yes
    }

    pub fn switch_to(&mut self, pane: Pane) {
        self.current = pane;
    }

    /// Moves the cursor to a subject at the next refresh, even if a filter or shadowing hides it.
    pub fn select(&mut self, subject: Subject) {
        self.pending_selection = Some(subject);
    }

    pub fn move_by(&mut self, by: Move) {
        self.current_list().move_by(by);
    }

    pub fn edit_filter(&mut self, input: &TextInput) {
        self.current_list().edit_filter(input);
    }

    /// Clears the current pane's typed filter or else the one for problems. Returns whether it had
    /// either.
    pub fn clear_filter(&mut self) -> bool {
        let was_filtered = self.current_list().is_filtered();
        if was_filtered && !self.current_list().clear_query() {
            self.set_only_problems(false);
        }
        was_filtered
    }

    /// Shows or hides the shadowed definitions, and returns whether they are shown now.
    pub fn toggle_shadowed(&mut self) -> bool {
        self.shows_shadowed = !self.shows_shadowed;
        self.invalidate();
        self.shows_shadowed
    }

    /// Highlights the rows of these files for a moment.
    pub fn flash(&mut self, files: HashSet<Arc<Path>>, now: Instant) {
        let ends_at = now + FLASH_TIME;
        self.flash = Some(Flash { files, ends_at });
    }

    /// Makes the next refresh rebuild the rows.
    pub fn invalidate(&mut self) {
        self.is_up_to_date = false;
    }

    /// Rebuilds the rows if they are out of date, and applies a pending selection. Which groups
    /// start folded depends on the height of the screen, so this waits until that is known.
    pub fn refresh(&mut self, sources: Sources, screen_height: u16) {
        if screen_height == 0 {
            return;
        }
        let selection = self.pending_selection.take();
        if let Some(subject) = &selection
            && let Some(listing) = subject.listing(sources.catalog)
            && listing.is_shadowed()
        {
            self.shows_shadowed = true;
            self.invalidate();
        }
        if !self.is_up_to_date {
            self.rebuild(sources, screen_height.saturating_sub(SCREEN_BARS).into());
        }
        if let Some(subject) = selection {
            self.current = subject.pane();
            while !self.current_list().select(&subject) && self.clear_filter() {}
        }
    }

    /// Handles a click or the wheel. Returns false if the mouse is not over the library.
    pub fn on_mouse(&mut self, mouse: Mouse) -> bool {
        let mut panes = Pane::ALL.into_iter().zip(self.areas);
        let Some((pane, frame)) = panes.find(|(_, frame)| frame.contains(mouse.position())) else {
            return false;
        };
        self.current = pane;
        match mouse {
            Mouse::Wheel(_, by) => self.move_by(Move::Rows(by.rows(0).signum())),
            Mouse::Click(position) => {
                let rows = inside(frame);
                if (rows.top()..rows.bottom()).contains(&position.y) {
                    self.current_list().click_row(position.y - rows.y);
                }
            }
        }
        true
    }

    /// Stacks the panes in an area. The current one gets all rows that the others leave.
    pub fn place(&mut self, mut area: Rect) {
        let total_rows = usize::from(area.height);
        let heights = pane_heights(
            self.current,
            self.lists.each_ref().map(row_count),
            total_rows,
        );
        for (pane_area, height) in self.areas.iter_mut().zip(heights) {
            (*pane_area, area) = split_top(area, height);
        }
    }

    /// Draws the panes. `focus` is `None` if the focus is outside the library.
    pub fn draw(
        &self,
        focus: Option<Focus>,
        sources: Sources,
        shared: &Shared,
        canvas: &mut Canvas,
    ) {
        let flash = self.flash.as_ref();
        let active_flash = flash.filter(|flash| shared.now < flash.ends_at);
        for (pane, area) in Pane::ALL.into_iter().zip(self.areas) {
            if area.is_empty() {
                continue;
            }
            let is_current = pane == self.current;
            let view = PaneView {
                pane,
                list: self.list(pane),
                is_current,
                focus: if is_current { focus } else { None },
                flashing: active_flash.map(|flash| &flash.files),
                sources,
                keys: &shared.keys,
            };
            view.draw(area, canvas);
        }
    }

    fn list(&self, pane: Pane) -> &List {
        &self.lists[pane as usize]
    }

    fn current_list(&mut self) -> &mut List {
        &mut self.lists[self.current as usize]
    }

    /// Filters every pane but the runs, which have no findings.
    fn set_only_problems(&mut self, only_problems: bool) {
        for (pane, list) in Pane::ALL.into_iter().zip(&mut self.lists) {
            if pane != Pane::Runs {
                list.set_only_problems(only_problems);
            }
        }
    }

    fn rebuild(&mut self, sources: Sources, total_rows: usize) {
        let trees = Pane::ALL.map(|pane| sources.tree(pane, self.shows_shadowed));
        let row_counts = trees
            .each_ref()
            .map(|tree| tree.items().len() + tree.branches().len());
        self.wanted_width = trees.iter().map(row::wanted_width).max().unwrap_or(0);
        for (pane, tree) in Pane::ALL.into_iter().zip(trees) {
            let height = pane_heights(pane, row_counts, total_rows)[pane as usize];
            let list = &mut self.lists[pane as usize];
            list.set_tree(tree, height.saturating_sub(FRAME_ROWS));
            // A user who switches to the runs wants the newest one.
            if pane == Pane::Runs && self.current != Pane::Runs {
                list.move_by(Move::Start);
            }
        }
        self.is_up_to_date = true;
    }
}

/// Returns how many rows a list needs, with that of its filter.
fn row_count(list: &List) -> usize {
    list.rows().len() + usize::from(list.has_query())
}

/// Shares out the rows among the panes, whose lists need `row_counts`.
fn pane_heights(current: Pane, row_counts: [usize; 5], total_rows: usize) -> [usize; 5] {
    let mut heights =
        Pane::ALL.map(|pane| collapsed_height(pane, row_counts[pane as usize], total_rows));
    heights[current as usize] = 0;
    heights[current as usize] = total_rows.saturating_sub(heights.iter().sum());
    heights
}

/// Returns the height of a pane that is not the current one.
fn collapsed_height(pane: Pane, row_count: usize, total_rows: usize) -> usize {
    if total_rows < MIN_ROWS_FOR_TITLES {
        return 0;
    }
    let max_rows = match pane {
        Pane::Agents | Pane::Skills => total_rows / 6,
        _ => total_rows / 13,
    };
    let rows = row_count.min(max_rows);
    if rows == 0 || total_rows < MIN_ROWS_FOR_LISTS {
        return 1;
    }
    rows + FRAME_ROWS
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::Catalog;
    use crate::tui::testing::TestProject;

    fn catalog_with_agents(project: &TestProject, names: &[&str]) -> Arc<Catalog> {
        for name in names {
            let text = format!("---\nname: {name}\ndescription: Helps.\n---\nHelp.\n");
            project.write(&format!(".greenroom/agents/{name}.md"), &text);
        }
        project.shared().catalog
    }

    fn refresh(library: &mut LibraryPanes, catalog: &Catalog) {
        library.refresh(
            Sources {
                catalog,
                project: &Default::default(),
                scenarios: &Default::default(),
                evals: &Default::default(),
                conversations: &Default::default(),
            },
            45,
        );
    }

    fn agent(catalog: &Catalog, name: &str) -> Subject {
        Subject::of(catalog.agents.find(name).unwrap())
    }

    #[test]
    fn selecting_a_subject_clears_a_filter_that_hides_it() {
        let project = TestProject::new();
        let catalog = catalog_with_agents(&project, &["aardvark", "zebra"]);
        let mut library = LibraryPanes::default();
        refresh(&mut library, &catalog);
        library.edit_filter(&TextInput::Paste("zebra".to_owned()));
        assert_eq!(library.selected(), agent(&catalog, "zebra"));

        library.select(agent(&catalog, "aardvark"));
        refresh(&mut library, &catalog);

        assert_eq!(library.selected(), agent(&catalog, "aardvark"));
        assert!(!library.clear_filter(), "the filter is already gone");
    }

    #[test]
    fn selecting_a_subject_unfolds_its_group() {
        let project = TestProject::new();
        let catalog = catalog_with_agents(&project, &["zebra"]);
        let mut library = LibraryPanes::default();
        refresh(&mut library, &catalog);
        library.on_action(Action::FoldAll, Focus::Library);
        assert_eq!(library.list(Pane::Agents).rows().len(), 2);

        library.select(agent(&catalog, "explorer"));
        refresh(&mut library, &catalog);

        assert_eq!(library.selected(), agent(&catalog, "explorer"));
    }

    #[test]
    fn the_cursor_follows_a_definition_whose_file_was_moved() {
        let project = TestProject::new();
        let before = catalog_with_agents(&project, &["aardvark", "zebra"]);
        let mut library = LibraryPanes::default();
        library.select(agent(&before, "aardvark"));
        refresh(&mut library, &before);

        let old = library.selected().path().unwrap().to_owned();
        let text = std::fs::read_to_string(&old).unwrap();
        std::fs::remove_file(old).unwrap();
        project.write(".claude/agents/aardvark.md", &text);
        let after = project.shared().catalog;
        library.invalidate();
        refresh(&mut library, &after);

        assert_eq!(library.selected(), agent(&after, "aardvark"));
    }

    #[test]
    fn the_cursor_stays_on_its_subject_when_rows_are_added() {
        let project = TestProject::new();
        let before = catalog_with_agents(&project, &["zebra"]);
        let mut library = LibraryPanes::default();
        library.select(agent(&before, "zebra"));
        refresh(&mut library, &before);

        let after = catalog_with_agents(&project, &["aardvark"]);
        library.invalidate();
        refresh(&mut library, &after);

        assert_eq!(library.selected(), agent(&after, "zebra"));
    }
}
