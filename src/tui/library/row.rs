//! Draws one row of the library: a mark, a name, a label and, if there is room, a description.

use ratatui::layout::Rect;
use unicode_width::UnicodeWidthStr;

use super::items::Sources;
use super::list::List;
use super::shorten::shorten;
use super::tree::{Branch, Item, Nesting, Row, Tree};
use crate::catalog::Health;
use crate::definition::Kind;
use crate::text::one_line;
use crate::tui::canvas::{Canvas, split_left};
use crate::tui::rich::paint::{ERROR, KEY, MUTED, PLAIN, Paint, STRONG, WARNING};
use crate::tui::rich::{Span, span, truncate, width};
use crate::tui::scenarios::TestStatus;
use crate::tui::subject::Subject;

/// From this width on, rows also show their descriptions.
const DESCRIPTION_COLUMNS: u16 = 70;
/// The columns around a name and its label: the frame, the pointer, the mark and three spaces.
const DECORATION_COLUMNS: usize = 7;
/// What puts an item's name below that of its group, which has its fold mark there.
const INDENT: &str = "  ";

/// The row at one position of a list.
pub struct RowView<'a> {
    pub list: &'a List,
    pub position: usize,
    pub sources: Sources<'a>,
}

/// The parts of a row, from left to right.
struct Parts<'a> {
    mark: Span,
    /// The indent, and the marks that stand right before the name.
    lead: Vec<Span>,
    name: &'a str,
    paint: Paint,
    /// The name of the group that the row is in, which its own name need not repeat.
    group: &'a str,
    /// How the tests of the definition stand.
    status: Option<Span>,
    /// What tells the row from another that reads the same. It takes up to half the name's room.
    distinction: &'a str,
    /// The definition's kind, which is left out if it does not fit.
    qualifier: String,
    label: Vec<Span>,
    description: &'a str,
}

/// Returns the width of a pane in which no row of a group or of a definition is cut.
pub fn wanted_width(tree: &Tree) -> usize {
    let mut widest = 0;
    for branch in tree.branches() {
        let label = branch_label(branch, branch.item_count);
        let name = branch.group.name.width() + width(&after_space(&branch.distinction));
        widest = widest.max(INDENT.len() + name + width(&label));
    }
    for item in tree.items() {
        if item.subject.kind().is_some() {
            let rest = match item.group {
                Some(_) => INDENT.len() - 1,
                None => item.label.width(),
            };
            let name = item.shown_name().width() + width(&after_space(&item.distinction));
            widest = widest.max(name + rest);
        }
    }
    widest + DECORATION_COLUMNS
}

impl<'a> RowView<'a> {
    pub fn draw(&self, area: Rect, canvas: &mut Canvas) {
        let tree = self.list.tree();
        let row = self.list.rows()[self.position];
        let parts = match row {
            Row::Branch { index, match_count } => self.branch(&tree.branches()[index], match_count),
            Row::Item(index) => self.item(&tree.items()[index], area.width),
        };
        let rest = canvas.write(area, &[parts.mark.clone(), span(" ", PLAIN)]);
        let (inner, _margin) = split_left(rest, rest.width.saturating_sub(1).into());
        if rest.width >= DESCRIPTION_COLUMNS && !matches!(tree.subject(row), Subject::Run(_)) {
            let (left, right) = split_left(inner, usize::from(rest.width / 2 + 6));
            let description = format!("  {}", one_line(parts.description, 200));
            canvas.write(right, &[span(description, MUTED)]);
            self.draw_name_and_label(parts, left, canvas);
        } else {
            self.draw_name_and_label(parts, inner, canvas);
        }
    }

    fn draw_name_and_label(&self, parts: Parts, area: Rect, canvas: &mut Canvas) {
        let gap = usize::from(!parts.label.is_empty());
        let columns = usize::from(area.width).saturating_sub(width(&parts.label) + gap);
        let status = Vec::from_iter(parts.status);
        let room = columns.saturating_sub(width(&parts.lead) + width(&status));
        let beside_name = room.saturating_sub(parts.name.width());
        let distinction = truncate(&after_space(parts.distinction), beside_name.max(room / 2));
        let name_columns = room - width(&distinction);
        let name = shorten(parts.name, parts.group, &self.neighbours(), name_columns);
        let name = truncate(&[span(name, parts.paint)], name_columns);

        let mut spans = [parts.lead, name, distinction, status].concat();
        if width(&spans) + 1 + parts.qualifier.width() <= columns {
            spans.push(span(format!(" {}", parts.qualifier), MUTED));
        }
        let (name_area, _) = split_left(area, columns);
        let (_, label_area) = split_left(area, columns + gap);
        canvas.write(name_area, &spans);
        canvas.write(label_area, &parts.label);
    }

    fn branch(&self, branch: &'a Branch, match_count: usize) -> Parts<'a> {
        let fold_mark = match match_count {
            0 => INDENT,
            _ if self.list.is_folded(branch) => "+ ",
            _ => "− ",
        };
        Parts {
            mark: health_mark(branch.health),
            lead: vec![span(fold_mark, KEY)],
            name: &branch.group.name,
            paint: STRONG,
            group: "",
            status: None,
            distinction: &branch.distinction,
            qualifier: String::new(),
            label: branch_label(branch, match_count),
            description: &branch.description,
        }
    }

    fn item(&self, item: &'a Item, row_width: u16) -> Parts<'a> {
        let mut lead = Vec::new();
        if item.group.is_some() {
            lead.push(span(INDENT, PLAIN));
        }
        let mut paint = PLAIN;
        if item.nesting.is_some() {
            lead.push(span("↳ ", MUTED));
            paint = MUTED;
        }
        let mut status = None;
        let mut qualifier = String::new();
        match item.subject.kind() {
            _ if item.nesting == Some(Nesting::Export) => qualifier = "export".to_owned(),
            Some(Kind::Agent | Kind::Skill) if item.nesting.is_none() => {
                status = self.test_status(item);
            }
            Some(Kind::Agent | Kind::Skill) | None => {}
            Some(Kind::Prompt) => lead.push(span("/", paint)),
            Some(kind) => qualifier = kind.to_string(),
        }

        // A group's row gives the source of its items.
        let mut label = Vec::new();
        if item.group.is_none() || item.nesting.is_some() {
            // A long label is cut to the same length in every row.
            let is_run = matches!(item.subject, Subject::Run(_));
            let label_columns = if row_width >= 47 || is_run { 18 } else { 10 };
            label = truncate(&[span(&item.label, MUTED)], label_columns);
        }
        if item.shadow_count > 0 {
            label.push(span(format!(" +{}", item.shadow_count), WARNING));
        }
        Parts {
            mark: self.mark(item),
            lead,
            name: item.shown_name(),
            paint,
            group: item.group.as_ref().map_or("", |group| &group.name),
            status,
            distinction: &item.distinction,
            qualifier,
            label,
            description: &item.description,
        }
    }

    /// Returns the names of the nearest rows of the same sort, above and below. A run has none,
    /// since its label tells it apart.
    fn neighbours(&self) -> Vec<&'a str> {
        let tree = self.list.tree();
        let rows = self.list.rows();
        if matches!(tree.subject(rows[self.position]), Subject::Run(_)) {
            return Vec::new();
        }
        let name = |other: &Row| match (rows[self.position], *other) {
            (Row::Branch { .. }, Row::Branch { index, .. }) => {
                Some(tree.branches()[index].group.name.as_str())
            }
            (Row::Item(_), Row::Item(index)) => Some(tree.items()[index].shown_name()),
            _ => None,
        };
        let above = rows[..self.position].iter().rev().find_map(name);
        let below = rows[self.position + 1..].iter().find_map(name);
        above.into_iter().chain(below).collect()
    }

    /// Returns the mark for the worst of a definition's scenarios and evals, after a space.
    fn test_status(&self, item: &Item) -> Option<Span> {
        let scenarios = self.sources.scenarios.worst_status(&item.name);
        let skill_file = item.subject.skill_file();
        let evals = skill_file.and_then(|file| self.sources.evals.skill_status(file));
        let mark = TestStatus::worst(scenarios.into_iter().chain(evals))?.mark();
        Some(span(format!(" {}", mark.text()), mark.paint))
    }

    /// Returns the character at the left of a row. A running conversation's comes first.
    fn mark(&self, item: &Item) -> Span {
        let conversation = self.sources.conversations.about(&item.subject);
        if let Some(conversation) = conversation
            && conversation.is_busy()
        {
            return conversation.sessions().mark();
        }
        match &item.mark {
            Some(mark) => mark.clone(),
            None if item.health == Health::Ok && conversation.is_some() => span("•", MUTED),
            None => health_mark(item.health),
        }
    }
}

/// Returns a remark with a space before it, or nothing if it is empty.
fn after_space(remark: &str) -> Vec<Span> {
    if remark.is_empty() {
        return Vec::new();
    }
    vec![span(format!(" {remark}"), MUTED)]
}

/// Returns a group's source and its count, padded so that the sources line up. A plugin that has
/// nothing in this pane has no count.
fn branch_label(branch: &Branch, count: usize) -> Vec<Span> {
    let count = if count > 0 {
        count.to_string()
    } else {
        String::new()
    };
    vec![span(format!("{} {count:>2}", branch.group.label()), MUTED)]
}

fn health_mark(health: Health) -> Span {
    match health {
        Health::Broken => span("✗", ERROR),
        Health::Warning => span("!", WARNING),
        Health::Ok => span(" ", PLAIN),
    }
}
