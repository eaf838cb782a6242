//! Applies the fixes that diagnostics offer.

use crate::definition::Fix;

/// Returns `text` with the fixes applied.
///
/// Line endings are kept, and a fix that overlaps an earlier one is left out.
pub fn apply_fixes<'a>(text: &str, fixes: impl IntoIterator<Item = &'a Fix>) -> String {
    let mut fixes: Vec<_> = fixes.into_iter().collect();
    fixes.sort_by_key(|fix| *fix.lines.start());
    let mut fixes = fixes.into_iter().peekable();

    let mut fixed = String::new();
    let mut last_replaced_line = 0;
    for (line, number) in text.split_inclusive('\n').zip(1..) {
        let overlaps = |fix: &&Fix| *fix.lines.start() <= last_replaced_line;
        while fixes.peek().is_some_and(overlaps) {
            fixes.next();
        }
        if let Some(fix) = fixes.next_if(|fix| *fix.lines.start() == number) {
            let content = line.trim_end_matches(['\r', '\n']);
            let ending = &line[content.len()..];
            let inner_ending = if ending.is_empty() { "\n" } else { ending };
            fixed.push_str(&fix.replacement.replace('\n', inner_ending));
            fixed.push_str(ending);
            last_replaced_line = *fix.lines.end();
        } else if number > last_replaced_line {
            fixed.push_str(line);
        }
    }
    fixed
}
