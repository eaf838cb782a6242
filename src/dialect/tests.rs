//! Properties of the reader, over seeded random files.

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::RngSeed;

use super::*;
use crate::definition::{Agent, Code, Dialect, Origin, Owner};
use crate::trust::Rights;

const PROSE: &[&str] = &[
    "Reviews code",
    "Use when: asked",
    "Reviews code.\nContext: a change\nuser: \"look\"\nassistant: \"I will\"",
    "Reviews code\n\n<example>\nuser: hi\n</example>",
    ">-\n  Folded\n  text",
    "\"Quoted\" and then more",
    "[draft] [new] Reviews",
    "[draft]",
    "`code` first",
    "@team owns it",
    "Ranks things from #1",
    "It's 100% \\n sure: é 漢",
];
const RESTRICTIONS: &[&str] = &[
    "tools: Read, Grep",
    "disallowedTools:\n  - Bash\n  - Write",
    "permissions:\n  - { tool: Bash, action: deny }",
    "sandbox: read-only",
    "agents: [a, b]",
    "disable-model-invocation: yes",
    "user-invocable: false",
    "permissionMode: dontAsk",
];
const PLAIN: &[&str] = &[
    "name: a",
    "model: sonnet",
    "color: green",
    "max_turns: 3",
    "skills: [x]",
    "icon: star",
];
const PIECES: &[&str] = &[
    "---\n",
    "\n",
    "\r\n",
    "\r",
    " ",
    "  ",
    "\t",
    ": ",
    ":",
    "- ",
    "[",
    "]",
    "{",
    "}",
    "(",
    ")",
    "\"",
    "'",
    " #",
    "*",
    "&a ",
    "*a",
    "!",
    "|",
    ">",
    ",",
    "é",
    "漢",
    "\u{feff}",
    "\u{a0}",
    "\u{85}",
    "\0",
    "<!--",
    "-->",
    "```",
    "`",
    "@",
    "$",
    "${",
    "$1",
    "!`",
    "${input:",
    "=",
    "1e999",
    "name: ",
    "description: ",
    "tools: ",
    "meta:\n  ",
    "hooks: ",
    "permission: ",
    "agents: ",
    "applyTo: ",
    "module: ",
    "mcp: ",
    "Bash",
    "[[subagents]]\n",
    "name = ",
];

fn origin(name: &str) -> Origin {
    Origin::new(format!("/project/a/{name}"), Owner::Project)
}

fn read(text: &str) -> Parsed<Agent> {
    markdown_agent(text, &origin("a.md"), Some(Dialect::Claude))
}

fn file(keys: &[String]) -> String {
    format!(
        "---\n{}\n---\n\nFirst\n\n---\n\ntools: all\n",
        keys.join("\n")
    )
}

/// The keys of an agent in any order, of which only the description may be invalid.
fn keys() -> impl Strategy<Value = Vec<String>> {
    let some = |all: &'static [&'static str]| subsequence(all, 0..=all.len());
    let joined = (select(PROSE), some(RESTRICTIONS), some(PLAIN)).prop_map(
        |(prose, restrictions, plain)| {
            let others = restrictions.into_iter().chain(plain).map(str::to_owned);
            others
                .chain([format!("description: {prose}")])
                .collect::<Vec<_>>()
        },
    );
    // Under prose that runs on in the margin, an unknown key cannot be told from more prose.
    let is_clear = |keys: &Vec<String>| {
        !keys
            .windows(2)
            .any(|pair| pair[0].contains("user: ") && pair[1].starts_with("icon"))
    };
    joined.prop_shuffle().prop_filter("ambiguous", is_clear)
}

fn noise() -> impl Strategy<Value = String> {
    prop::collection::vec(select(PIECES), 0..24).prop_map(|pieces| pieces.concat())
}

fn flat_line() -> impl Strategy<Value = String> {
    let words = [
        "", "", "a", "Is so", "true", "True", "null", "no", "inf", "nan", "NaN", "e5", "1.0", "~",
        "\u{2028}", "\\n",
    ];
    let word = select(words.to_vec());
    let pieces = prop::collection::vec(prop_oneof![select(PIECES), word.clone()], 0..4);
    let parts = (
        select(&["name", "a-b_", "null", "true", "inf"][..]),
        select(&["", "", "\"", "'"][..]),
        word,
        pieces,
    );
    (parts, select(&["\n", "\r\n", " \n"][..])).prop_map(|((key, quote, word, pieces), end)| {
        format!("{key}: {quote}{word}{}{quote}{end}", pieces.concat())
    })
}

fn limits(agent: &Agent) -> (Rights, [bool; 3]) {
    (
        Rights::of_agent(agent),
        [agent.manual_only, agent.hidden, agent.never_asks],
    )
}

/// All that was read, without the lines on which it stood.
fn meaning(text: &str) -> impl PartialEq + std::fmt::Debug + use<> {
    let agent = read(text).value;
    (
        limits(&agent),
        agent.name,
        agent.description,
        agent.instruction.value,
        agent.max_turns,
        agent.models.len(),
    )
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_text_makes_a_reader_panic(head in noise(), body in noise()) {
        for text in [format!("---\n{head}\n---\n{body}"), format!("{head}{body}")] {
            let at = origin("a.md");
            let found = [read(&text).diagnostics, skill(&text, &at).diagnostics].concat();
            prop_assert!(found.iter().all(|each| (1..=text.lines().count() as u32 + 1).contains(&each.line)), "{found:?}");
            apply_fixes(&text, found.iter().filter_map(|each| each.fix.as_ref()));
            _ = (prompt(&text, &at), instruction(&text, &at), profile(&text, &origin("a.yaml")));
            _ = (toml_agents(&text, &origin("a.toml"), None), classify(&at.path, || Some(text.clone())));
            let arguments = Arguments::parse(&head);
            _ = (mentions(&text, true), links(&text), fill_inputs(&text, &arguments), skill_pieces(&text, &arguments, &[]));
        }
    }

    #[test]
    fn the_shortcut_for_flat_maps_agrees_with_the_library(lines in prop::collection::vec(flat_line(), 40)) {
        let taken: Vec<_> = lines.into_iter().filter(|line| syntax::flat_map(line).is_some()).collect();
        prop_assert!(!taken.is_empty());
        for text in taken.windows(2).map(<[_]>::concat).chain(taken.iter().cloned()) {
            prop_assert_eq!(syntax::yaml(&text), syntax::any_yaml(&text), "{:?}", text);
        }
    }

    #[test]
    fn line_ends_and_a_byte_order_mark_change_nothing(keys in keys(), ends in any::<u64>()) {
        let text = file(&keys);
        let end = |number: usize| if ends >> (number % 64) & 1 == 1 { "\r\n" } else { "\n" };
        let mixed: String = text.lines().enumerate().flat_map(|(number, line)| [line, end(number)]).collect();
        prop_assert_eq!(read(&mixed).value, read(&text).value);
        prop_assert_eq!(read(&format!("\u{feff}{mixed}")).value, read(&text).value);
    }

    #[test]
    fn the_order_of_keys_changes_nothing(mut keys in keys()) {
        let shuffled = file(&keys);
        keys.sort_by_key(|key| (key.starts_with("description"), key.clone()));
        prop_assert_eq!(meaning(&shuffled), meaning(&file(&keys)));
    }

    #[test]
    fn a_fix_mends_what_it_names_and_changes_nothing_else(keys in keys()) {
        let text = file(&keys);
        let before = read(&text);
        let fixed = apply_fixes(&text, before.diagnostics.iter().filter_map(|each| each.fix.as_ref()));
        let description = keys.iter().find(|key| key.starts_with("description")).unwrap();
        let (above, below) = text.split_once(description).unwrap();
        prop_assert!(fixed.starts_with(above) && fixed.ends_with(below), "{fixed}");
        prop_assert!(read(&fixed).diagnostics.iter().all(|each| [Code::MissingName, Code::UnknownKey].contains(&each.code)), "{fixed}");
        if before.diagnostics.iter().all(|each| each.code != Code::CutShort) {
            prop_assert_eq!(meaning(&fixed), meaning(&text));
        }
    }

    #[test]
    fn recovered_prose_costs_no_restriction(keys in keys()) {
        let plain: Vec<_> = keys.iter().filter(|key| !key.starts_with("description")).cloned().collect();
        let recovered = read(&file(&keys));
        prop_assert!(!recovered.diagnostics.iter().any(Diagnostic::is_error));
        prop_assert_eq!(limits(&recovered.value), limits(&read(&file(&plain)).value));
    }

    #[test]
    fn after_any_damage_a_restriction_holds_or_the_file_is_broken(
        key in select(&["description", "model", "meta", "stranger"][..]),
        damage in noise(),
        restriction in select(RESTRICTIONS),
        opening in select(&["\n", "\n ", "\n\t", "\r"][..]),
    ) {
        let head = format!("{key}: {}{opening}{restriction}", damage.replace("---", "--"));
        // What is valid YAML means what YAML says, as it does in the file's own tool.
        prop_assume!(syntax::yaml(&head).is_err());
        let damaged = read(&file(&[head]));
        let (held, wanted) = (limits(&damaged.value), limits(&read(&file(&[restriction.to_owned()])).value));
        let has_rights = wanted.0 == Rights::default() || held.0 != Rights::default();
        let holds = has_rights && wanted.1.iter().zip(held.1).all(|(wanted, held)| held || !wanted);
        prop_assert!(holds || damaged.diagnostics.iter().any(Diagnostic::is_error), "{damaged:?}");
    }
}

#[test]
fn the_manual_lists_every_code_with_its_severity_and_meaning() {
    let row = |code: &Code| format!("| `{code}` | {} | {} |", code.severity(), code.meaning());
    let table = include_str!("../../docs/lint.md")
        .lines()
        .skip_while(|line| !line.starts_with("| Code |"));
    let rows: Vec<_> = table
        .skip(2)
        .take_while(|line| line.starts_with('|'))
        .collect();
    assert_eq!(rows, Code::ALL.iter().map(row).collect::<Vec<_>>());
}

#[test]
fn nothing_above_the_frontmatter_drops_a_restriction() {
    let long = "A line of prose.\n".repeat(30);
    let head = "---\nname: a\ndescription: A\nallowed-tools: Read\n---\nBody";
    for above in [
        "Here is your agent:\n\n",
        "Sure!\r\n\r\n```markdown\r\n",
        "<<<<<<< HEAD\n",
        "\u{200b}",
        "\u{2060}\n\n",
        "# Title\n## More\n",
        "<!-- never closed\n",
        "// Copyright\n",
        "Intro\n\n---\n\nMore\n\n",
        &long,
    ] {
        let text = format!("{above}{head}");
        let agent = read(&text);
        assert_eq!(
            Rights::of_agent(&agent.value),
            Rights::of_agent(&read(head).value),
            "{above:?}"
        );
        assert_eq!(agent.value.instruction.value, "Body");
        assert!(
            agent
                .diagnostics
                .iter()
                .any(|each| each.code == Code::HostRefuses)
        );
        let at = origin("a.md");
        assert!(skill(&text, &at).value.allowed_tools.is_some());
        assert!(prompt(&text, &at).value.overlay.tools.is_some());
        assert!(profile(&text, &at).value.agent.tools.is_some());
    }
}

#[test]
fn a_restriction_that_is_not_in_the_frontmatter_is_reported() {
    let codes = |text: &str| -> Vec<_> {
        read(text)
            .diagnostics
            .iter()
            .map(|each| each.code)
            .collect()
    };
    for text in [
        "name: a\ntools: Read\n---\nBody",
        "Here it is: ---\ntools: Read\n---\nBody",
        "Prose\n---\nname: a\ntools: Read\nBody",
        "---\n---\nname: a\ntools: Read\n---\nBody",
        "---\ntitle: A\n---\n\n---\ntools: Read\n---\nBody",
    ] {
        assert!(codes(text).contains(&Code::Misplaced), "{text:?}");
    }
    let conflict = "<<<<<<< HEAD\n---\nname: a\n---\n=======\n---\ntools: Read\n---\n>>>>>>> b\n";
    assert!(codes(conflict).contains(&Code::Restriction));
    assert_eq!(
        codes("Review.\n\n---\n\nTools: any\n\n---\n"),
        [Code::NoFrontmatter]
    );
}
