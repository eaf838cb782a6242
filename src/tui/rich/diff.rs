//! Unified diffs as numbered, coloured lines.

use super::paint::{ADDED, ERROR, GOOD, MUTED, PLAIN, REMOVED};
use super::syntax::{Colours, Painted};
use super::{Line, line, span};
use crate::tool::FileChange;

pub fn between(before: &str, after: &str) -> String {
    FileChange {
        path: Default::default(),
        before: Some(before.into()),
        after: after.into(),
    }
    .diff()
}

/// `hunks` has no header that names the files.
pub fn render(hunks: &str, language: &str, colours: Colours) -> Vec<Line> {
    let signed: Vec<_> = hunks
        .lines()
        .map(|line| line.split_at_checked(1).unwrap_or(("", line)))
        .collect();
    let is_code = |sign: &str| ["+", "-", " "].contains(&sign);
    let code: String = signed
        .iter()
        .flat_map(|(sign, text)| [if is_code(sign) { text } else { "" }, "\n"])
        .collect();
    let (mut shown, mut old, mut new) = (Vec::new(), 0, 0);
    for ((sign, text), spans) in signed
        .iter()
        .zip(Painted::new(&code, language, colours).spans())
    {
        if *sign == "@" {
            let start = |mark| {
                text.split(mark)
                    .nth(1)?
                    .split([',', ' '])
                    .next()?
                    .parse::<usize>()
                    .ok()
            };
            (old, new) = (start('-').unwrap_or(0), start('+').unwrap_or(0));
            shown.extend((!shown.is_empty()).then(|| line("   ⋮", MUTED)));
        } else if is_code(sign) {
            let (number, paint, wash) = match *sign {
                "+" => (new, GOOD, ADDED),
                "-" => (old, ERROR, REMOVED),
                _ => (new, MUTED, PLAIN),
            };
            (old, new) = (
                old + usize::from(*sign != "+"),
                new + usize::from(*sign != "-"),
            );
            let lead = span(format!("{number:>4} {sign} "), paint);
            shown.extend(
                Line::several(spans)
                    .into_iter()
                    .map(|line| line.after(lead.clone()).washed(wash)),
            );
        } else {
            shown.push(line(format!("{sign}{text}"), MUTED).indented(5));
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_numbered_as_in_their_own_file() {
        let shown = render(
            &between("a\nb\nc\nd\ne\n", "a\nb\nc\nx\n@@ y\ne\n"),
            "",
            Colours::Without,
        );
        let texts: Vec<_> = shown.iter().map(Line::text).collect();
        assert_eq!(
            texts,
            [
                "   2   b",
                "   3   c",
                "   4 - d",
                "   4 + x",
                "   5 + @@ y",
                "   6   e"
            ]
        );
    }
}
