//! Each expected verdict here is what the real program gave, at the version in its tool's file.

use std::path::Path;

use super::*;
use crate::definition::Dialect::{Claude, Codex, Copilot, Gemini, OpenCode};

const HOSTS: [Dialect; 5] = [Claude, Codex, Copilot, OpenCode, Gemini];

fn load(dialect: Dialect, kind: Kind, path: &str, text: &str) -> Result<Loaded, Refusal> {
    let format = Host::of(dialect).unwrap().format(kind, false).unwrap();
    format.load(Candidate {
        path: Path::new(path),
        relative_path: Some(Path::new(path)),
        text,
        is_utf8: true,
        is_link: false,
        declaration: None,
    })
}

fn hosts_that_load(kind: Kind, path: &str, text: &str) -> Vec<Dialect> {
    let mut hosts = HOSTS.to_vec();
    hosts.retain(|host| load(*host, kind, path, text).is_ok());
    hosts
}

fn described(rest: &str) -> String {
    format!("---\nname: a\ndescription: {rest}\n---\nBody\n")
}

#[test]
fn hosts_differ_in_the_agents_that_they_load() {
    let cases: &[(&str, &[Dialect])] = &[
        ("Helps", &[Claude, Copilot, OpenCode, Gemini]),
        ("Use when: asked", &[Claude, OpenCode]),
        ("Use when: asked\n  and more", &[OpenCode]),
        ("Examples:\n<example>\nContext: a", &[]),
        ("\"Helps\nmore\"", &[Copilot, OpenCode, Gemini]),
        ("[Helps]", &[]),
        ("Helps\nflavour: mint", &[Claude, Copilot, OpenCode]),
        ("Helps\nmodel: a\nmodel: b", &[Claude, OpenCode]),
        ("Helps\nmodel: [a, b]", &[Claude, Copilot]),
        ("Helps\ntools: Read, Grep", &[Claude, Copilot]),
        (
            "Helps\ntools: [read_file, mcp_git_*]",
            &[Claude, Copilot, Gemini],
        ),
        ("Helps\ntools: {write: false}", &[Claude, OpenCode]),
        ("Helps\ncolor: blue", &[Claude, Copilot]),
        ("Helps\nuser-invocable: \"true\"", &[Claude, OpenCode]),
    ];
    for (rest, expected) in cases {
        let loading = hosts_that_load(Kind::Agent, "a.md", &described(rest));
        assert_eq!(loading, *expected, "{rest}");
    }
}

#[test]
fn hosts_differ_in_the_skills_that_they_load() {
    let plain = described("Helps");
    let cases: &[(String, &[Dialect])] = &[
        (plain.replace('\n', "\r\n"), &HOSTS),
        (
            format!("\u{feff}{plain}"),
            &[Claude, Copilot, OpenCode, Gemini],
        ),
        (format!("\n{plain}"), &[Claude]),
        (plain.replace("name: a\n", ""), &[Claude, Codex, Copilot]),
        (
            plain.replace("description: Helps\n", ""),
            &[Claude, Copilot, OpenCode],
        ),
        (
            plain.replace("name: a", "name: c++"),
            &[Claude, Codex, OpenCode, Gemini],
        ),
        (
            described("Use when: asked"),
            &[Claude, Codex, OpenCode, Gemini],
        ),
        (described("**Helps** you"), &[Claude, Gemini]),
        (
            described(&"😀".repeat(600)),
            &[Claude, Codex, OpenCode, Gemini],
        ),
        (
            described("Helps\nargument-hint: [file]"),
            &[Claude, Codex, OpenCode, Gemini],
        ),
        (
            described("Helps\nmetadata: text"),
            &[Claude, Copilot, OpenCode, Gemini],
        ),
    ];
    for (text, expected) in cases {
        assert_eq!(
            hosts_that_load(Kind::Skill, "a/SKILL.md", text),
            *expected,
            "{text}"
        );
    }
    let grouped = hosts_that_load(Kind::Skill, "group/a/SKILL.md", &plain);
    assert_eq!(grouped, [Codex, Copilot, OpenCode]);
    assert_eq!(hosts_that_load(Kind::Skill, "a/skill.md", &plain), []);
}

#[test]
fn codex_takes_the_keys_of_its_settings_and_no_others() {
    let plain = "name = \"a\"\ndescription = \"Helps\"\ndeveloper_instructions = \"Go\"\n";
    for (line, loads) in [
        ("model_verbosity = \"low\"", true),
        ("nickname_candidates = [\"Ada\"]", true),
        ("nickname_candidates = [\"Ada\", \"Ada\"]", false),
        ("sandbox_mode = \"readonly\"", false),
        ("tools = [\"shell\"]", false),
        ("temperature = 1", false),
    ] {
        let verdict = load(Codex, Kind::Agent, "a.toml", &format!("{plain}{line}\n"));
        assert_eq!(verdict.is_ok(), loads, "{line}");
    }
}

#[test]
fn opencode_stops_at_a_wrong_value_and_forgets_the_keys_of_invalid_yaml() {
    let load = |rest| load(OpenCode, Kind::Agent, "team/b.md", &described(rest));

    assert!(load("Helps\ntools: [read]").unwrap_err().is_fatal);
    assert!(!load("Use when: asked\nstray").unwrap_err().is_fatal);
    let unclosed = load("Helps\ntools: [read").unwrap();
    assert!(unclosed.keys.is_empty() && unclosed.ignored_header.is_some());
    assert_eq!(unclosed.name, "team/b");
}

#[test]
fn no_part_of_a_file_makes_a_host_panic() {
    let text = described("é: \"漢\" # [a\r\n\tx: |\n  --- \\ud83d\n- !t {");
    for (end, _) in text.char_indices() {
        for (start, _) in text[..end].char_indices() {
            let part = format!("---\n{}\n---", &text[start..end]);
            assert!(hosts_that_load(Kind::Skill, "a/SKILL.md", &part).contains(&Claude));
        }
    }
}
