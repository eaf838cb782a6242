//! Text for the screen. It knows neither theme nor width, so it is made once, anywhere, and fits any frame.

pub mod diff;
pub mod markdown;
pub mod paint;
pub mod syntax;
mod wrap;

use std::sync::Arc;

use paint::{BORDER, MUTED, PLAIN, Paint, STRONG};
use unicode_width::UnicodeWidthStr;
pub use wrap::{Row, cut};

use crate::text::visible;

/// A line is wrapped anew for each frame, so a longer one is kept as several.
const LONGEST_LINE: usize = 4_000;

/// Text that a terminal only shows: [`span`] is the one way to make it.
#[derive(Debug, Clone, PartialEq)]
pub struct Span {
    text: String,
    pub paint: Paint,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Line {
    /// What stands before its first row, and before each later one.
    lead: Vec<Span>,
    hang: Vec<Span>,
    body: Body,
    /// Laid under the whole width of its rows.
    wash: Paint,
    /// Which of its page's links a click on it follows.
    pub link: Option<usize>,
}

#[derive(Debug, Clone, PartialEq)]
enum Body {
    Text(Vec<Span>),
    /// One row, whatever that leaves out.
    Clipped(Vec<Span>),
    /// A title, and a rule to the edge.
    Rule(Vec<Span>),
    /// Side by side, each with the width that it would like.
    Cells(Vec<Vec<Line>>, Arc<[usize]>),
}

pub fn span(text: impl AsRef<str>, paint: Paint) -> Span {
    let text = visible(text.as_ref());
    let text = if text.contains(['\t', '\n']) {
        text.replace('\t', "    ").replace('\n', "↵")
    } else {
        text.into()
    };
    Span { text, paint }
}

pub fn width(spans: &[Span]) -> usize {
    spans.iter().map(|span| span.text.width()).sum()
}

pub fn line(text: impl AsRef<str>, paint: Paint) -> Line {
    Line::new([span(text, paint)])
}

pub fn lines(text: &str, paint: Paint) -> Vec<Line> {
    text.lines()
        .flat_map(|text| Line::several(vec![span(text, paint)]))
        .collect()
}

/// A blank line and a titled rule.
pub fn section(title: &str, note: &str) -> [Line; 2] {
    let note = if note.is_empty() {
        String::new()
    } else {
        format!("· {note} ")
    };
    [
        Line::default(),
        Line::rule(vec![span(format!("{title} "), STRONG), span(note, MUTED)]),
    ]
}

/// A value after its label, in line with others.
pub fn labelled(label: &str, value: impl Into<Vec<Span>>) -> Line {
    Line::new(value).after(span(format!("{label:<12} "), MUTED))
}

impl Span {
    pub fn text(&self) -> &str {
        &self.text
    }
}

impl Default for Body {
    fn default() -> Self {
        Self::Text(Vec::new())
    }
}

impl Line {
    pub fn new(spans: impl Into<Vec<Span>>) -> Self {
        Self {
            body: Body::Text(spans.into()),
            ..Self::default()
        }
    }

    /// One line, or more if the text is very long.
    pub fn several(spans: Vec<Span>) -> Vec<Self> {
        if spans.iter().map(|span| span.text.len()).sum::<usize>() <= LONGEST_LINE {
            return vec![Self::new(spans)];
        }
        wrap::words(&spans, LONGEST_LINE)
            .into_iter()
            .map(Self::new)
            .collect()
    }

    pub fn clipped(spans: Vec<Span>) -> Self {
        Self {
            body: Body::Clipped(spans),
            ..Self::default()
        }
    }

    pub fn rule(title: Vec<Span>) -> Self {
        Self {
            body: Body::Rule(title),
            ..Self::default()
        }
    }

    pub fn cells(cells: Vec<Vec<Self>>, widths: Arc<[usize]>) -> Self {
        Self {
            body: Body::Cells(cells, widths),
            ..Self::default()
        }
    }

    /// With `lead` before it, and its later rows indented to match.
    pub fn after(self, lead: Span) -> Self {
        let hang = span(" ".repeat(lead.text.width()), PLAIN);
        self.hanging(lead, hang)
    }

    pub fn hanging(mut self, lead: Span, hang: Span) -> Self {
        self.lead.insert(0, lead);
        self.hang.insert(0, hang);
        self
    }

    pub fn indented(self, columns: usize) -> Self {
        self.after(span(" ".repeat(columns), PLAIN))
    }

    pub fn barred(self) -> Self {
        self.hanging(span("│ ", BORDER), span("│ ", BORDER))
    }

    pub fn washed(self, wash: Paint) -> Self {
        Self { wash, ..self }
    }

    pub fn text(&self) -> String {
        match &self.body {
            Body::Text(spans) | Body::Clipped(spans) | Body::Rule(spans) => {
                self.lead.iter().chain(spans).map(Span::text).collect()
            }
            Body::Cells(cells, _) => cells
                .iter()
                .flatten()
                .map(Self::text)
                .collect::<Vec<_>>()
                .join("\t"),
        }
    }

    pub fn is_blank(&self) -> bool {
        self.lead.is_empty() && matches!(&self.body, Body::Text(spans) if spans.is_empty())
    }
}
