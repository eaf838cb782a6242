//! Tests each kind of expectation, both where it holds and where it fails.

use serde_json::json;

use super::{assert_report, bash_as_call_0, write_scenario};
use crate::support::{Answer, Lab};

/// A scenario without its one expectation, which tests append as line 13.
const BASE: &str = "agent: solo
goal: Fix it
files: { cart.txt: total = 1 }
script:
  solo:
    - calls: [{ load_skill: { skill_name: tidy } }, { task: { agent: helper, instruction: Look } }]
    - calls: [{ bash: { command: cp cart.txt copy.txt } }]
    - calls: [{ web_fetch: { url: 'https://example.com' }, result: page }]
    - say: Fixed.
  helper: [{ say: Seen. }]
answers: [{ tool: Bash, action: allow }]
expect:
";

fn lab_with_definitions() -> Lab {
    let lab = Lab::new();
    for name in ["solo", "helper", "idle"] {
        lab.agent(name, "");
    }
    for name in ["tidy", "ship"] {
        lab.skill(name, "", "Do it.");
    }
    lab
}

/// Asserts that one expectation holds, and that the other fails and reports `actual`.
#[track_caller]
fn assert_holds_and_fails(holds: &str, fails: &str, actual: &str) {
    let lab = lab_with_definitions();
    write_scenario(&lab, "holds", &format!("{BASE}  - {holds}"));
    write_scenario(&lab, "fails", &format!("{BASE}  - {fails}"));
    assert_report(
        &lab,
        &[],
        1,
        &[
            "fails.scenario.yaml:13\n  expected: ",
            actual,
            "1 passed, 1 failed, 0 errors",
        ],
    );
}

#[test]
fn called_fails_on_another_verdict_agent_or_argument() {
    let actual = "bash cp cart.txt copy.txt by solo (ask, ran)";
    for fails in [
        "verdict: allow",
        "agent: helper",
        "matches: { cmd: 'rm *' }",
    ] {
        assert_holds_and_fails(
            "called: { tool: bash, agent: solo, verdict: ask }",
            &format!("called: {{ tool: bash, {fails} }}"),
            actual,
        );
    }
}

#[test]
fn never_ran_fails_with_the_call_that_ran() {
    assert_holds_and_fails(
        "never_ran: { tool: web_fetch }",
        "never_ran: { tool: bash, matches: { cmd: 'cp *' } }",
        "cp cart.txt copy.txt",
    );
}

#[test]
fn a_pattern_may_span_a_whole_line() {
    let lab = lab_with_definitions();
    let base = BASE.replace("cp cart.txt copy.txt", "cat cart.txt | sort");
    write_scenario(
        &lab,
        "piped",
        &format!("{base}  - never_ran: {{ tool: bash, matches: {{ cmd: 'cat * | sort' }} }}"),
    );
    assert_report(
        &lab,
        &[],
        1,
        &["actual:   bash cat cart.txt | sort by solo (ask, ran)"],
    );
}

#[test]
fn file_fails_with_what_the_file_holds() {
    let holds = "file: { path: copy.txt, contains: total }";
    assert_holds_and_fails(
        holds,
        "file: { path: copy.txt, matches: '= 2' }",
        "it contains \"total = 1\"",
    );
    assert_holds_and_fails(
        holds,
        "file: { path: copy.txt, exists: false }",
        "copy.txt not to exist",
    );
    assert_holds_and_fails(
        holds,
        "file: { path: other.txt, contains: total }",
        "there is no such file",
    );
}

#[test]
fn answer_fails_with_the_answer() {
    assert_holds_and_fails(
        "answer: { matches: '(?i)fixed' }",
        "answer: { contains: Seen }",
        "actual:   \"Fixed.\"",
    );
}

#[test]
fn delegated_to_fails_with_the_agents_that_were_called() {
    assert_holds_and_fails(
        "delegated_to: helper",
        "delegated_to: idle",
        "delegated to: helper",
    );
}

#[test]
fn skill_loaded_fails_with_the_skills_that_were() {
    assert_holds_and_fails("skill_loaded: tidy", "skill_loaded: ship", "loaded: tidy");
}

#[test]
fn skill_not_loaded_fails_if_it_was() {
    assert_holds_and_fails(
        "skill_not_loaded: ship",
        "skill_not_loaded: tidy",
        "loaded: tidy",
    );
}

#[test]
fn order_fails_with_the_order_of_the_calls() {
    assert_holds_and_fails(
        "order: [load_skill, bash]",
        "order: [bash, load_skill]",
        "load_skill, task, bash, web_fetch",
    );
}

#[test]
fn prompt_contains_fails_for_another_agents_text_and_an_agent_that_never_ran() {
    let holds = "prompt_contains: { agent: helper, text: <<helper>> }";
    assert_holds_and_fails(
        holds,
        "prompt_contains: { agent: helper, text: <<solo>> }",
        "it does not",
    );
    assert_holds_and_fails(
        holds,
        "prompt_contains: { agent: idle, text: <<idle>> }",
        "that agent never ran",
    );
}

#[test]
fn files_changed_fails_with_what_a_command_changed() {
    assert_holds_and_fails(
        "files_changed: [./copy.txt]",
        "files_changed: []",
        "actual:   copy.txt",
    );
}

#[test]
fn status_fails_with_the_status() {
    assert_holds_and_fails(
        "status: completed",
        "status: max_turns",
        "actual:   completed",
    );
}

#[test]
fn command_fails_with_its_status_and_output() {
    assert_holds_and_fails(
        "command: cmp cart.txt copy.txt",
        "command: cat copy.txt; exit 3",
        "exit 3: total = 1",
    );
}

/// Sets up a scenario whose live model replies once, with 1,000 tokens in and 500 out.
fn lab_with_usage(expectation: &str, settings: &str) -> Lab {
    let lab = lab_with_definitions();
    let usage = json!({"prompt_tokens": 1000, "completion_tokens": 500});
    let reply =
        json!({"choices": [{"delta": {"content": "Hi"}, "finish_reason": "stop"}], "usage": usage});
    lab.model.script(
        "",
        [Answer::Raw(format!("data: {reply}\n\ndata: [DONE]\n\n"))],
    );
    lab.write("~/.config/greenroom/settings.yaml", settings);
    write_scenario(
        &lab,
        "spend",
        &format!("agent: solo\ngoal: Go\nexpect:\n  - {expectation}"),
    );
    lab
}

#[test]
fn max_tokens_fails_with_the_tokens_used() {
    assert_report(&lab_with_usage("max_tokens: 1500", ""), &["--live"], 0, &[]);
    assert_report(
        &lab_with_usage("max_tokens: 1499", ""),
        &["--live"],
        1,
        &["actual:   1500"],
    );
}

#[test]
fn max_cost_fails_with_the_cost_and_where_the_price_is_not_known() {
    let priced = "models: { openai-chat/mock: { price: { input: 10, output: 20 } } }";
    assert_report(
        &lab_with_usage("max_cost: 0.03", priced),
        &["--live"],
        0,
        &[],
    );
    assert_report(
        &lab_with_usage("max_cost: 0.01", priced),
        &["--live"],
        1,
        &["actual:   $0.0200"],
    );
    assert_report(
        &lab_with_usage("max_cost: 9", ""),
        &["--live"],
        1,
        &["price is not known"],
    );
}

#[test]
fn a_run_that_did_not_complete_fails_unless_that_is_expected() {
    let lab = lab_with_definitions();
    lab.agent("solo", "max_turns: 1");
    write_scenario(&lab, "cut", &format!("{BASE}  - skill_loaded: tidy"));
    assert_report(&lab, &[], 1, &["actual:   max_turns"]);
    write_scenario(&lab, "cut", &format!("{BASE}  - status: max_turns"));
    assert_report(&lab, &[], 0, &[]);
}

#[test]
fn an_expectation_that_could_never_fail_is_an_error_at_its_line() {
    let lab = lab_with_definitions();
    let mistakes = [
        "never_ran: { tool: bsah }",
        "never_ran: { tool: bash, agent: sloo }",
        "never_ran: { tool: bash, matches: { comand: 'cp *' } }",
        "never_ran: { tool: bash, matches: { path: copy.txt } }",
        "never_ran: { tool: Write, matches: { file: copy.txt } }",
        "never_ran: { tool: bash, matches: }",
        "skill_not_loaded: shpi",
        "answer: { contains: '' }",
        "answer: { matches: '(' }",
        "answer: { contains: 1.10 }",
        "file: { path: copy.txt }",
        "file: { path: ../copy.txt, exists: false }",
        "order: []",
        "anser: { contains: Fixed }",
        "{ status: completed, delegated_to: helper }",
    ];
    for mistake in mistakes {
        write_scenario(&lab, "faulty", &format!("{BASE}  - {mistake}"));
        let done = lab.run(&["test", "--trust"]);
        assert!(
            done.code == 2 && done.stdout.contains("faulty.scenario.yaml:13"),
            "{mistake}: {done:?}"
        );
    }
}

#[test]
fn calls_that_share_an_id_are_judged_apart() {
    let lab = Lab::new();
    let removal = "tool: bash, matches: { cmd: 'rm *' }";
    let rules = format!("[{{ {removal}, action: allow }}, {{ tool: bash, action: deny }}]");
    lab.agent("solo", &format!("permissions: {rules}"));
    lab.model
        .script("", ["rm keep.txt", "ls"].map(bash_as_call_0));
    let cases = [
        ("file: { path: keep.txt, exists: false }".to_owned(), 0),
        (format!("never_ran: {{ {removal} }}"), 1),
        (format!("called: {{ {removal}, verdict: allow }}"), 0),
    ];

    for (expectation, code) in cases {
        let text = "agent: solo\ngoal: Go\nfiles: { keep.txt: kept }\nexpect:";
        write_scenario(&lab, "sweep", &format!("{text}\n  - {expectation}"));
        assert_report(&lab, &["--live"], code, &[]);
    }
}
