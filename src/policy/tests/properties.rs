//! Seeded properties that hold for any rules and any call.

use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::*;
use crate::definition::Order;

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
            ..rule_list(&rules)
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

/// Generates other spellings of `path`, with detours such as `x/../` before each of its parts.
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

/// Pairs of a path through a link and the path that it leads to.
const LINKED_PATHS: &[(&str, &str)] = &[
    ("door/a", "private/a"),
    ("exit/a", "../elsewhere/a"),
    ("/mount/.git/config", ".git/config"),
    ("exit/../p/private/a", "private/a"),
];

/// Returns one of four calls that use `path`.
fn call_using(path: &str, kind: usize) -> Call {
    match kind {
        0 => call(Builtin::ReadFile, path),
        1 => call(Builtin::EditFile, path),
        2 => call(Builtin::Bash, &format!("alpha > {path}")),
        _ => call(Builtin::Bash, &format!("cat {path}")),
    }
}

fn strictness_of(policy: &Policy, call: &Call) -> (Action, bool) {
    strictness(&policy.judge(call, &CONTEXT))
}

proptest! {
    #![proptest_config(seeded(512))]

    #[test]
    fn a_deny_rule_added_to_settings_or_an_ancestor_never_loosens_a_verdict(
        lists in [any_list(), any_list(), any_list()],
        added in rule(&["deny"]),
        list_index in 0..2usize,
        position in any::<Index>(),
        call in any_call(),
    ) {
        let sources = [RuleSource::Settings, RuleSource::Ancestor("lead".to_owned()), RuleSource::Own];
        let mut before = Policy { lists: Vec::new(), ..policy(&[]) };
        for (list, source) in lists.into_iter().zip(sources) {
            before.lists.push(SourcedRules { list, source });
        }
        let mut after = before.clone();
        let rules = &mut after.lists[list_index].list.rules;
        rules.insert(position.index(rules.len() + 1), rule_list(&[added]).rules.remove(0));
        prop_assert!(strictness_of(&after, &call) >= strictness_of(&before, &call));
    }

    #[test]
    fn a_denied_command_stays_denied_in_any_chain_wrapper_or_quoting(
        line in lines::line(&["doomed"]),
    ) {
        prop_assert_eq!(bash(&denying("doomed *"), &line).action, Action::Deny);
    }

    #[test]
    fn a_paths_verdict_does_not_depend_on_its_spelling(
        list in any_list(),
        (path, spelled) in select(FILES).prop_flat_map(|path| (Just(path), spelling(path))),
        kind in 0..4usize,
    ) {
        let mut policy = policy(&[]);
        policy.lists[0].list = list;
        prop_assert_eq!(
            strictness_of(&policy, &call_using(&spelled, kind)),
            strictness_of(&policy, &call_using(path, kind))
        );
    }

    #[test]
    fn a_link_never_loosens_a_paths_verdict(
        list in any_list(),
        (linked, target) in select(LINKED_PATHS),
        tool in select(&[Builtin::ReadFile, Builtin::WriteFile]),
    ) {
        // An allow rule may name just one of the two paths. As an ancestor's, it does not count.
        let mut policy = policy(&["{tool: Read, action: deny, matches: {path: 'private/*'}}"]);
        policy.lists.push(SourcedRules { list, source: RuleSource::Ancestor("lead".to_owned()) });
        let through_link = strictness_of(&policy, &call(tool, linked));
        prop_assert!(through_link >= strictness_of(&policy, &call(tool, target)));
    }

    #[test]
    fn no_line_or_pattern_causes_a_panic(
        pieces in prop::collection::vec(select(lines::FRAGMENTS), 0..12),
        text in ".{0,12}",
        pattern in r#"alpha [a'"\\*~$é ]{0,8}"#,
    ) {
        let line = pieces.concat() + &text;
        let rules = [
            command_rule("ask", &pattern),
            command_rule("allow", &pattern),
        ];
        let mut policy = policy(&["{tool: Bash, action: deny}"]);
        policy.lists.push(SourcedRules { list: rule_list(&rules), source: RuleSource::Settings });
        prop_assert_eq!(bash(&policy, &line).action, Action::Deny);
    }
}
