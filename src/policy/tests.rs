//! Seeded properties of the verdict, and lines that were once misjudged.

mod against_bash;
mod lines;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use super::*;
use crate::dialect::{Sheet, rule_lists};

/// A disk on which `/p/door` is a link to `/p/private`, `/p/exit` one to `/elsewhere`, and `/mount` one to `/p`.
struct Linked;

impl Paths for Linked {
    fn resolve(&self, path: &Path) -> PathBuf {
        path.components().fold(PathBuf::new(), |so_far, part| {
            match normalize(&so_far.join(part)) {
                link if link == Path::new("/p/door") => "/p/private".into(),
                link if link == Path::new("/p/exit") => "/elsewhere".into(),
                link if link == Path::new("/mount") => "/p".into(),
                plain => plain,
            }
        })
    }

    fn exists(&self, _: &Path) -> bool {
        false
    }

    fn expand(&self, _: &Path) -> Vec<PathBuf> {
        Vec::new()
    }
}

const NOW: Circumstances = Circumstances {
    paths: &Linked,
    readable: &[],
    approvals: &[],
    planning: false,
    approved: false,
};

fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    }
}

fn list(rules: &[impl AsRef<str>]) -> RuleList {
    let text = format!(
        "rules: [{}]",
        rules
            .iter()
            .map(AsRef::as_ref)
            .collect::<Vec<_>>()
            .join(", ")
    );
    let sheet = Sheet::parse(&text, &Origin::new("/p/rules.yaml", Owner::User)).unwrap();
    rule_lists(&sheet.root().need("rules").ok().unwrap())
        .ok()
        .unwrap()
        .remove(0)
}

fn policy(own: &[&str]) -> Policy {
    Policy {
        tools: ToolSet {
            with: vec![ToolName::All],
            without: Vec::new(),
        },
        lists: vec![Binding {
            list: list(own),
            holder: Holder::Own,
        }],
        read_only: None,
        mcp_asks: false,
        unconfined: false,
        never_asks: false,
        unwatched: Vec::new(),
        anchors: Anchors {
            project: "/p".into(),
            home: "/home/ann".into(),
        },
        cwd: "/p".into(),
        loaded: [PathBuf::from("/p/.greenroom")].into(),
    }
}

fn call(tool: Builtin, subject: &str) -> Call {
    let key = if tool == Builtin::Bash {
        "command"
    } else {
        "file_path"
    };
    Call {
        tool: tool.name().to_owned(),
        kind: tool.kind(),
        arguments: json!({key: subject}),
    }
}

fn bash(policy: &Policy, line: &str) -> Verdict {
    policy.judge(&call(Builtin::Bash, line), &NOW)
}

/// A guarded ask is stricter than one that a grant can settle.
fn strictness(verdict: &Verdict) -> (Action, bool) {
    (verdict.action, verdict.guarded)
}

const FILES: &[&str] = &[
    "src/a.rs",
    "private/key.txt",
    "db/a.sql",
    ".env",
    ".git/config",
    ".greenroom/settings.yaml",
    "../elsewhere/a",
];

fn rule(actions: &'static [&'static str]) -> impl Strategy<Value = String> {
    let scope = select(&[
        "tool: '*'",
        "tool: Bash",
        "tool: Read",
        "tool: Write",
        "tool: Bash, matches: {cmd: 'alpha *'}",
        "tool: Bash, matches: {cmd: 'beta x'}",
        "tool: Bash, matches: {cmd: ['cat *', 'tail *']}",
        "tool: Read, matches: {path: 'private/*'}",
        "tool: Read, matches: {path: .env}",
        "tool: Write, matches: {path: ['*.sql', 'src/**']}",
        "tool: Write, matches: {path: '.git/**'}",
        "tool: '*', matches: {path: '../elsewhere/**'}",
    ]);
    (scope, select(actions)).prop_map(|(scope, action)| format!("{{{scope}, action: {action}}}"))
}

fn any_list() -> impl Strategy<Value = RuleList> {
    (
        prop::collection::vec(rule(&["allow", "allow", "ask", "deny"]), 0..4),
        select(Order::ALL),
    )
        .prop_map(|(rules, order)| RuleList {
            order,
            ..list(&rules)
        })
}

fn any_call() -> impl Strategy<Value = Call> {
    let with_file = (
        select(&["cat ", "alpha > ", "beta x < ", "alpha | tail; beta $X "]),
        select(FILES),
    );
    prop_oneof![
        (
            select(&[Builtin::ReadFile, Builtin::WriteFile]),
            select(FILES)
        )
            .prop_map(|(tool, path)| call(tool, path)),
        with_file.prop_map(|(start, path)| call(Builtin::Bash, &format!("{start}{path}"))),
        lines::line(&["alpha", "beta"]).prop_map(|line| call(Builtin::Bash, &line)),
    ]
}

/// Detours that lead back to where they started, before each part of the path.
fn spelling(path: &'static str) -> impl Strategy<Value = String> {
    let detours = prop::collection::vec(select(&["", "", "./", "x/../", "x/y/../../", ".//"]), 3);
    (
        select(&["", "./", "/p/", "../p/", "/p//", "~/../../p/"]),
        detours,
    )
        .prop_map(move |(start, detours)| {
            let parts: Vec<_> = path
                .split('/')
                .zip(detours)
                .map(|(part, detour)| format!("{detour}{part}"))
                .collect();
            format!("{start}{}", parts.join("/"))
        })
}

proptest! {
    #![proptest_config(seeded(512))]

    #[test]
    fn a_deny_rule_added_to_settings_or_an_ancestor_never_loosens_a_verdict(
        lists in [any_list(), any_list(), any_list()],
        added in rule(&["deny"]),
        (to, at) in (0..2usize, any::<prop::sample::Index>()),
        call in any_call(),
    ) {
        let holders = [Holder::Settings, Holder::Ancestor("lead".to_owned()), Holder::Own];
        let lists = lists.into_iter().zip(holders).map(|(list, holder)| Binding { list, holder }).collect();
        let before = Policy { lists, ..policy(&[]) };
        let mut after = before.clone();
        let rules = &mut after.lists[to].list.rules;
        rules.insert(at.index(rules.len() + 1), list(&[added]).rules.remove(0));
        prop_assert!(strictness(&after.judge(&call, &NOW)) >= strictness(&before.judge(&call, &NOW)));
    }

    #[test]
    fn a_denied_command_stays_denied_in_any_chain_wrapper_or_quoting(line in lines::line(&["doomed"])) {
        let policy = policy(&["{tool: Bash, action: deny, matches: {cmd: 'doomed *'}}", "{tool: '*', action: allow}"]);
        prop_assert_eq!(bash(&policy, &line).action, Action::Deny);
    }

    #[test]
    fn a_paths_verdict_does_not_depend_on_its_spelling(
        list in any_list(),
        (path, spelled) in select(FILES).prop_flat_map(|path| (Just(path), spelling(path))),
        way in 0..4usize,
    ) {
        let policy = Policy { lists: vec![Binding { list, holder: Holder::Own }], ..policy(&[]) };
        let judge = |path: &str| strictness(&policy.judge(&match way {
            0 => call(Builtin::ReadFile, path),
            1 => call(Builtin::EditFile, path),
            2 => call(Builtin::Bash, &format!("alpha > {path}")),
            _ => call(Builtin::Bash, &format!("cat {path}")),
        }, &NOW));
        prop_assert_eq!(judge(&spelled), judge(path));
    }

    #[test]
    fn a_link_never_loosens_a_paths_verdict(
        list in any_list(),
        (linked, path) in select(&[("door/a", "private/a"), ("exit/a", "../elsewhere/a"), ("/mount/.git/config", ".git/config"), ("exit/../p/private/a", "private/a")]),
        tool in select(&[Builtin::ReadFile, Builtin::WriteFile]),
    ) {
        // Only rules that are not spelled for one of the two ways can agree on both.
        let mut policy = policy(&["{tool: Read, action: deny, matches: {path: 'private/*'}}"]);
        policy.lists.push(Binding { list, holder: Holder::Ancestor("lead".to_owned()) });
        let judge = |path| strictness(&policy.judge(&call(tool, path), &NOW));
        prop_assert!(judge(linked) >= judge(path));
    }

    #[test]
    fn no_text_makes_the_judge_panic(pieces in prop::collection::vec(select(lines::FRAGMENTS), 0..12), text in ".{0,12}") {
        let line = pieces.concat() + &text;
        prop_assert_ne!(bash(&policy(&["{tool: Bash, action: deny}"]), &line).action, Action::Allow);
    }
}

#[test]
fn a_line_that_the_shell_reads_otherwise_than_it_looks_is_guarded() {
    let policy = policy(&[
        "{tool: Bash, action: deny, matches: {cmd: 'doomed *'}}",
        "{tool: '*', action: allow}",
    ]);
    for line in [
        "sh -c 'alpha &>/dev/null doomed'",
        "{fd}>/dev/null doomed",
        "printf -v PATH .; alpha",
        "cd() { true; }; cd src && alpha > a",
        "x=doomed; $x",
        "$'\\x64oomed'",
        "doo?ed",
        "alpha; ( ( 1>2 ) )",
        "alpha | sh",
        "alpha > $OUT",
        "alpha 'unclosed",
    ] {
        assert_eq!(
            strictness(&bash(&policy, line)),
            (Action::Ask, true),
            "{line}"
        );
    }
}

#[test]
fn everyday_lines_are_not_guarded() {
    let policy = policy(&["{tool: '*', action: allow}"]);
    for line in [
        "git commit -m \"$(cat <<'EOF'\nMend it (at last)\n\nIt's done.\nEOF\n)\"",
        "cat > notes.txt <<EOF\nbuilt on $(date)\nEOF",
        "for file in src/*.rs; do wc -l \"$file\"; done",
        "find . -name '*.rs' -exec grep -l main {} + 2>/dev/null | xargs wc -l",
        "cd src && ENV=test npm test -- --watch=false 2>&1 | tail -n 20",
        "awk '{print $1}' a.txt > b.txt; jq '{name}' a.json",
        "printf '%s\\n' \"$PWD\"; echo $((1 + 2))",
        "export RUST_LOG=debug; time cargo build",
        "sh -c 'cargo test >/dev/null 2>&1'",
    ] {
        let verdict = bash(&policy, line);
        assert_eq!(verdict.action, Action::Allow, "{line}: {}", verdict.reason);
    }
}

#[test]
fn a_cd_that_another_program_runs_does_not_move_the_shell() {
    let policy = policy(&[
        "{tool: Write, action: deny, matches: {path: ./kept}}",
        "{tool: '*', action: allow}",
    ]);
    assert_eq!(
        bash(&policy, r"find . -exec cd src \; && alpha > kept").action,
        Action::Deny
    );
    assert_eq!(
        bash(&policy, "command cd src && alpha > kept").action,
        Action::Allow
    );
}

#[test]
fn a_grant_is_as_narrow_as_is_useful() {
    let cases = [
        ("cargo test --lib", "cargo test *"),
        ("ls src | wc -l", "ls *"),
        ("npm run build", "npm run build"),
        ("python3 a.py", "python3 a.py"),
        ("git -C src push", "git -C src push"),
        ("cat .env", ""),
        ("alpha $X", ""),
    ];
    for (line, expected) in cases {
        let grants: Vec<_> = bash(&policy(&[]), line)
            .grants
            .iter()
            .map(ToString::to_string)
            .collect();
        assert_eq!(grants.join(", "), expected, "{line}");
    }
}

#[test]
fn a_grant_settles_only_a_line_that_it_covers_whole() {
    let grants = [GrantScope::CommandsStarting("cargo test".to_owned())];
    let is_settled =
        |line| bash(&policy(&[]), line).is_settled_by(grants.iter(), "bash", Path::new("/p"));
    assert!(is_settled("cargo test -q 2>&1 | tail"));
    for line in [
        "cargo test; alpha",
        "cargo testing",
        "PATH=. cargo test",
        "cargo test > a",
        "cargo test .env",
    ] {
        assert!(!is_settled(line), "{line}");
    }
}
