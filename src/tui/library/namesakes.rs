//! Tells apart the rows that would read the same, by the parts of their paths that differ.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::path::Path;

/// Returns the position of each row whose key another row has too, with a text that only it has.
pub fn distinguish<'a, K: Hash + Eq>(
    rows: impl Iterator<Item = (usize, K, &'a Path)>,
) -> Vec<(usize, String)> {
    // Nearly every key is unique, so a list is only made when a key comes up again.
    let mut first_with_key = HashMap::with_capacity(rows.size_hint().1.unwrap_or(0));
    let mut namesakes = HashMap::new();
    for (position, key, path) in rows {
        let first = *first_with_key.entry(key).or_insert((position, path));
        if first.0 != position {
            let list = namesakes.entry(first.0).or_insert_with(|| vec![first]);
            list.push((position, path));
        }
    }

    let mut texts = Vec::new();
    for rows in namesakes.into_values() {
        let (positions, paths): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
        texts.extend(positions.into_iter().zip(differences(&paths)));
    }
    texts
}

/// Compares paths from their ends, and keeps as many of the parts that differ as make each unique.
fn differences(paths: &[&Path]) -> Vec<String> {
    let mut texts = vec![String::new(); paths.len()];
    let depths = paths.iter().map(|path| path.iter().count());
    for level in 0..depths.max().unwrap_or(0) {
        let parts = paths.iter().map(|path| path.iter().nth_back(level));
        let parts: Vec<_> = parts.collect();
        if parts.iter().all(|part| *part == parts[0]) {
            continue;
        }
        let slash = if level > 0 { "/" } else { "" };
        for (text, part) in texts.iter_mut().zip(parts) {
            if let Some(part) = part {
                *text = format!("{}{slash}{text}", part.display());
            }
        }
        if texts.iter().collect::<HashSet<_>>().len() == texts.len() {
            break;
        }
    }
    texts
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(paths: &[&str]) -> Vec<String> {
        differences(&paths.iter().map(Path::new).collect::<Vec<_>>())
    }

    #[test]
    fn only_the_parts_that_differ_are_kept() {
        assert_eq!(of(&["/p/a.md", "/p/a.mdc"]), ["a.md", "a.mdc"]);
        assert_eq!(
            of(&[
                "/p/.claude/skills/a/SKILL.md",
                "/p/.agents/skills/a/SKILL.md"
            ]),
            [".claude/", ".agents/"]
        );
        assert_eq!(
            of(&["/p/a/x/f", "/p/b/x/f", "/p/a/y/f"]),
            ["a/x/", "b/x/", "a/y/"]
        );
    }
}
