//! Tests that a value's line is that of its key, whatever else in the file looks like that key.

use super::*;
use crate::definition::Owner;

/// Returns the node at a path such as `rules/0/action`.
fn node_at<'a>(document: &'a Document, path: &str) -> Node<'a> {
    let mut node = document.root();
    for step in path.split('/') {
        node = match step.parse::<usize>() {
            Ok(index) => node.items().remove(index),
            Err(_) => node.entry(step).unwrap(),
        };
    }
    node
}

/// Asserts that the value at `path` is on the line that has `HERE`, also with CRLF and a
/// byte-order mark.
fn assert_points_here(file: &str, path: &str, lines: &[&str]) {
    let origin = Origin::new(file, Owner::Project);
    let expected = lines.iter().position(|line| line.contains("HERE")).unwrap() + 1;
    for text in [lines.join("\n"), format!("\u{feff}{}", lines.join("\r\n"))] {
        let document = Document::parse(&text, &origin).unwrap();
        let line = node_at(&document, path).origin().line;
        assert_eq!(line as usize, expected, "{path} in {text:?}");
    }
}

#[test]
fn yaml_positions_ignore_text_that_looks_like_the_key() {
    let cases: &[(&str, &[&str])] = &[
        ("a/b", &["a:", "  note: |", "    b: no", "  b: HERE"]),
        ("a/b", &["a:", "  # b: no", "  b: HERE"]),
        ("a/b", &["a:", "  c:", "    b: no", "  b: HERE"]),
        ("a/b", &["a: {c: 'b: no',", "  d: 1,", "  b: HERE}"]),
        ("b", &["a: \"text", "b: no\"", "\"\\x62\": HERE"]),
        ("b", &["a: 漢漢漢漢漢漢漢漢 é 🙂", "b: HERE", "c: 1"]),
        ("b", &["a: \"x\u{2028}y\"", "b: HERE", "c: 1"]),
        ("a/2", &["a: [", "x, x,", "x, # HERE", "]"]),
        ("a/1", &["a:", "- |", "  - x", "- x # HERE"]),
    ];
    for (path, lines) in cases {
        assert_points_here("a.yaml", path, lines);
    }
}

#[test]
fn a_value_from_a_yaml_anchor_is_where_it_is_written() {
    let cases: &[(&str, &[&str])] = &[
        ("b/0/x", &["a: &a", "  x: HERE", "b: [*a]"]),
        ("b", &["a: &a {x: 1}", "b: *a # HERE"]),
        ("b/x", &["a: &a", "  x: HERE", "b:", "  <<: [*a]"]),
        ("b/x", &["a: &a {x: 1}", "b:", "  <<: *a", "  x: HERE"]),
        ("b/x", &["a: &a {x: 1}", "b:", "  x: HERE", "  <<: *a"]),
    ];
    for (path, lines) in cases {
        assert_points_here("a.yaml", path, lines);
    }
}

#[test]
fn toml_positions_ignore_text_that_looks_like_the_key() {
    let cases: &[(&str, &[&str])] = &[
        ("b", &["a = '''", "b = 漢漢漢", "'''", "'b' = 'HERE'"]),
        ("t/b", &["[u]", "b = 1", "[t]", "# b = 1", "b = 'HERE'"]),
        ("t/u/b", &["b = 1", "t.a = 1", "t.u.b = 'HERE'"]),
        ("t/u", &["[t.a]", "u = 1", "[t.u] # HERE"]),
        ("t/1", &["[[t]]", "a = '[[t]]'", "[u]", "[[t]] # HERE"]),
        ("t/1/b", &["t = [", "{b = 1},", "{b = 'HERE'},", "]"]),
    ];
    for (path, lines) in cases {
        assert_points_here("a.toml", path, lines);
    }
}

#[test]
fn json_positions_ignore_text_that_looks_like_the_key() {
    let cases: &[(&str, &[&str])] = &[
        (
            "b",
            &[r#"{"a": {"#, r#""b": "漢漢漢"},"#, r#""b": "HERE"}"#],
        ),
        ("b", &["{/*", r#""b": 1 */"#, r#""\u0062": "HERE",}"#]),
        ("a/1", &[r#"{"a": ["x","#, r#""x" // HERE"#, "]}"]),
    ];
    for (path, lines) in cases {
        assert_points_here("a.json", path, lines);
    }
}

#[test]
fn a_number_keeps_its_spelling() {
    let origin = Origin::new("a.yaml", Owner::Project);
    for text in ["v: 1.10 # x", "{a: 1.1, v: 1.10}", "a: &a 1.10\nv: *a"] {
        let document = Document::parse(text, &origin).unwrap();
        assert_eq!(node_at(&document, "v").as_written(), "1.10", "{text}");
    }
}
