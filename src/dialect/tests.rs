//! Properties of the reader over seeded random files, and checks of the dialects' tables.

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::RngSeed;

use super::document::Syntax;
use super::*;
use crate::definition::{Agent, Builtin, Code, Dialect, Kind, Origin, Owner, ToolName};
use crate::trust::Rights;

/// Descriptions as people write them. Many are not valid YAML.
const DESCRIPTIONS: &[&str] = &[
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
const PLAIN_KEYS: &[&str] = &[
    "name: a",
    "model: sonnet",
    "color: green",
    "max_turns: 3",
    "skills: [x]",
    "icon: star",
];
/// The pieces of which random text is made.
const FRAGMENTS: &[&str] = &[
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

fn read_agent(text: &str) -> Parsed<Agent> {
    markdown_agent(text, &origin("a.md"), Some(Dialect::Claude))
}

fn codes(text: &str) -> Vec<Code> {
    let diagnostics = read_agent(text).diagnostics;
    diagnostics.iter().map(|finding| finding.code).collect()
}

fn has_error(agent: &Parsed<Agent>) -> bool {
    agent.diagnostics.iter().any(Diagnostic::is_error)
}

fn fixed(text: &str, diagnostics: &[Diagnostic]) -> String {
    let fixes = diagnostics.iter().flat_map(|finding| &finding.fix);
    apply_fixes(text, fixes)
}

/// Returns an agent's file with these keys, and a body that looks like more frontmatter.
fn file(keys: &[String]) -> String {
    let frontmatter = keys.join("\n");
    format!("---\n{frontmatter}\n---\n\nFirst\n\n---\n\ntools: all\n")
}

fn is_description(key: &str) -> bool {
    key.starts_with("description")
}

/// Generates the keys of an agent in any order, of which only the description may be invalid.
fn agent_keys() -> impl Strategy<Value = Vec<String>> {
    let subset = |all: &'static [&'static str]| subsequence(all, 0..=all.len());
    let parts = (
        select(DESCRIPTIONS),
        subset(RESTRICTIONS),
        subset(PLAIN_KEYS),
    );
    let keys = parts.prop_map(|(description, restrictions, plain)| {
        let mut keys: Vec<_> = restrictions.into_iter().map(str::to_owned).collect();
        keys.extend(plain.into_iter().map(str::to_owned));
        keys.push(format!("description: {description}"));
        keys
    });
    // Below prose that is not indented, an unknown key cannot be told from more prose.
    let is_ambiguous = |pair: &[String]| pair[0].contains("user: ") && pair[1].starts_with("icon");
    keys.prop_shuffle()
        .prop_filter("ambiguous", move |keys| !keys.windows(2).any(is_ambiguous))
}

fn noise() -> impl Strategy<Value = String> {
    prop::collection::vec(select(FRAGMENTS), 0..24).prop_map(|pieces| pieces.concat())
}

/// All that restricts an agent.
#[derive(Debug, PartialEq)]
struct Restrictions {
    rights: Rights,
    flags: [bool; 3],
}

impl Restrictions {
    fn of(text: &str) -> Self {
        let agent = read_agent(text).value;
        Self {
            rights: Rights::of_agent(&agent),
            flags: [agent.manual_only, agent.hidden, agent.never_asks],
        }
    }

    /// Returns whether nothing that `expected` sets is missing altogether.
    fn cover(&self, expected: &Self) -> bool {
        let has_rights = expected.rights == Rights::default() || self.rights != Rights::default();
        let mut flags = self.flags.into_iter().zip(expected.flags);
        has_rights && flags.all(|(actual, expected)| actual || !expected)
    }
}

/// Returns all that was read, without the lines on which it was.
fn meaning(text: &str) -> impl PartialEq + std::fmt::Debug + use<> {
    let agent = read_agent(text).value;
    (
        Restrictions::of(text),
        agent.name,
        agent.description,
        agent.instruction.value,
        agent.max_turns,
        agent.models.len(),
    )
}

/// Ends each line in CRLF or LF, as the bits of `choices` say.
fn with_mixed_line_endings(text: &str, choices: u64) -> String {
    let mut mixed = String::new();
    for (index, line) in text.lines().enumerate() {
        let is_crlf = (choices >> (index % 64)) & 1 == 1;
        mixed.push_str(line);
        mixed.push_str(if is_crlf { "\r\n" } else { "\n" });
    }
    mixed
}

fn run_the_other_readers(text: &str, arguments: &Arguments) {
    let path = origin("a.md");
    prompt(text, &path);
    instruction(text, &path, None);
    profile(text, &origin("a.yaml"));
    toml_agents(text, &origin("a.toml"), None);
    classify(&path.path, || Some(text.to_owned()));
    mentions(text, true);
    links(text);
    fill_inputs(text, arguments);
    for style in [Substitution::Cautious, Substitution::Claude] {
        skill_pieces(text, arguments, &[], style);
        fill_shell_arguments(text, arguments, style);
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 400,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_text_makes_a_reader_panic(head in noise(), body in noise()) {
        for text in [format!("---\n{head}\n---\n{body}"), format!("{head}{body}")] {
            let mut diagnostics = read_agent(&text).diagnostics;
            diagnostics.extend(skill(&text, &origin("a.md")).diagnostics);
            fixed(&text, &diagnostics);
            run_the_other_readers(&text, &Arguments::parse(&head));

            let lines = 1..=text.lines().count() as u32 + 1;
            for diagnostic in diagnostics {
                prop_assert!(lines.contains(&diagnostic.line), "{diagnostic:?}");
            }
        }
    }

    #[test]
    fn line_endings_and_a_byte_order_mark_change_nothing(
        keys in agent_keys(),
        choices in any::<u64>(),
    ) {
        let text = file(&keys);
        let expected = read_agent(&text).value;
        let mixed = with_mixed_line_endings(&text, choices);

        prop_assert_eq!(&read_agent(&mixed).value, &expected);
        prop_assert_eq!(&read_agent(&format!("\u{feff}{mixed}")).value, &expected);
    }

    #[test]
    fn the_order_of_keys_changes_nothing(mut keys in agent_keys()) {
        let shuffled = file(&keys);
        keys.sort_by_key(|key| (is_description(key), key.clone()));

        prop_assert_eq!(meaning(&shuffled), meaning(&file(&keys)));
    }

    #[test]
    fn a_finding_is_on_its_line_in_valid_and_recovered_frontmatter(mut keys in agent_keys()) {
        keys.push("permission:\n  edit: ask\n  bash: dney".to_owned());
        let text = file(&keys);

        let diagnostics = read_agent(&text).diagnostics;

        let error = diagnostics.iter().find(|finding| finding.is_error()).unwrap();
        prop_assert_eq!(text.lines().nth(error.line as usize - 1), Some("  bash: dney"));
    }

    #[test]
    fn a_fix_corrects_what_it_names_and_changes_nothing_else(keys in agent_keys()) {
        let text = file(&keys);
        let description = keys.iter().find(|key| is_description(key)).unwrap();
        let (above, below) = text.split_once(description).unwrap();

        let fixed = fixed(&text, &read_agent(&text).diagnostics);

        prop_assert!(fixed.starts_with(above) && fixed.ends_with(below), "{fixed}");
        for code in codes(&fixed) {
            prop_assert!([Code::MissingName, Code::UnknownKey].contains(&code), "{fixed}");
        }
        if !codes(&text).contains(&Code::CutShort) {
            prop_assert_eq!(meaning(&fixed), meaning(&text));
        }
    }

    #[test]
    fn recovering_a_description_loses_no_restriction(mut keys in agent_keys()) {
        let text = file(&keys);
        keys.retain(|key| !is_description(key));

        prop_assert!(!has_error(&read_agent(&text)));
        prop_assert_eq!(Restrictions::of(&text), Restrictions::of(&file(&keys)));
    }

    #[test]
    fn after_any_damage_a_restriction_holds_or_the_file_is_broken(
        key in select(&["description", "model", "meta", "stranger"][..]),
        damage in noise(),
        restriction in select(RESTRICTIONS),
        separator in select(&["\n", "\n ", "\n\t", "\r"][..]),
    ) {
        let frontmatter = format!("{key}: {}{separator}{restriction}", damage.replace("---", "--"));
        // Valid YAML means what YAML says, as it does in the file's own tool.
        prop_assume!(Syntax::Yaml.parse(&frontmatter).is_err());
        let damaged = file(&[frontmatter]);
        let expected = Restrictions::of(&file(&[restriction.to_owned()]));

        let holds = Restrictions::of(&damaged).cover(&expected);

        prop_assert!(holds || has_error(&read_agent(&damaged)), "{damaged:?}");
    }
}

#[test]
fn every_dialect_has_one_spec() {
    let mut dialects: Vec<_> = SPECS.iter().map(|spec| spec.dialect).collect();
    dialects.sort();
    assert_eq!(dialects, Dialect::ALL);
}

#[test]
fn no_two_locations_share_a_rank() {
    for kind in Kind::ALL {
        for pair in search_locations(*kind).windows(2) {
            assert_ne!(pair[0].rank, pair[1].rank, "{pair:?}");
        }
    }
}

#[test]
fn a_tool_name_means_the_same_in_every_dialect() {
    for (name, builtins) in SPECS.iter().flat_map(|spec| spec.tool_names) {
        let expected: Vec<_> = builtins.iter().copied().map(ToolName::Builtin).collect();
        assert_eq!(tool_names(name), expected, "{name}");
    }
}

#[test]
fn the_name_written_for_a_tool_reads_back_as_that_tool() {
    for spec in SPECS {
        for builtin in Builtin::ALL {
            let name = spec.tool_name(*builtin);
            assert_eq!(tool_names(name), [ToolName::Builtin(*builtin)], "{name}");
        }
    }
}

#[test]
fn the_manual_lists_every_code_with_its_severity_and_meaning() {
    let row = |code: &Code| format!("| `{code}` | {} | {} |", code.severity(), code.meaning());
    let expected: Vec<_> = Code::ALL.iter().map(row).collect();

    let lines = include_str!("../../docs/lint.md").lines();
    let table = lines.skip_while(|line| !line.starts_with("| Code |"));
    let rows = table.skip(2).take_while(|line| line.starts_with('|'));

    assert_eq!(rows.collect::<Vec<_>>(), expected);
}

#[test]
fn nothing_above_the_frontmatter_drops_a_restriction() {
    let long_prose = "A line of prose.\n".repeat(30);
    let clean = "---\nname: a\ndescription: A\nallowed-tools: Read\n---\nBody";
    let path = origin("a.md");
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
        &long_prose,
    ] {
        let text = format!("{above}{clean}");
        assert_eq!(
            Restrictions::of(&text),
            Restrictions::of(clean),
            "{above:?}"
        );
        assert_eq!(read_agent(&text).value.instruction.value, "Body");
        assert!(codes(&text).contains(&Code::HostRefuses));
        assert!(skill(&text, &path).value.allowed_tools.is_some());
        assert!(prompt(&text, &path).value.overlay.tools.is_some());
        assert!(profile(&text, &path).value.agent.tools.is_some());
    }
}

#[test]
fn a_restriction_that_is_not_in_the_frontmatter_is_reported() {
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
    let only_prose = "Review.\n\n---\n\nTools: any\n\n---\n";
    assert_eq!(codes(only_prose), [Code::NoFrontmatter]);
}

#[test]
fn a_restriction_with_a_full_width_colon_breaks_the_file() {
    for keys in [
        "description: Reads\ntools：[read_file]",
        "tools： read_file\ndescription: Reads",
    ] {
        let agent = read_agent(&format!("---\nname: a\n{keys}\n---\nBody"));
        assert!(agent.diagnostics.iter().any(Diagnostic::is_error), "{keys}");
    }
}
