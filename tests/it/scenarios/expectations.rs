//! Each kind of expectation, where it holds and where it fails.

use serde_json::json;

use super::*;
use crate::support::Answer;

/// The expectation that follows is on line 12.
const PLAY: &str = "agent: solo
goal: Fix it
files: { cart.txt: total = 1 }
script:
  solo:
    - calls: [{ load_skill: { skill_name: tidy } }, { task: { agent: helper, instruction: Look } }]
    - calls: [{ bash: { command: cp cart.txt copy.txt } }, { web_fetch: { url: 'https://example.com' }, result: page }]
    - say: Mended.
  helper: [{ say: Seen. }]
answers: [{ tool: Bash, action: allow }]
expect:
";

fn shop() -> Lab {
    let lab = Lab::new();
    ["solo", "helper", "idle"]
        .iter()
        .for_each(|name| _ = lab.agent(name, ""));
    ["tidy", "ship"]
        .iter()
        .for_each(|name| _ = lab.skill(name, "", "Do it."));
    lab
}

#[track_caller]
fn check(holds: &str, fails: &str, actual: &str) {
    let lab = shop();
    scenario(&lab, "holds", &format!("{PLAY}  - {holds}"));
    scenario(&lab, "fails", &format!("{PLAY}  - {fails}"));
    test(
        &lab,
        &[],
        1,
        &[
            "fails.scenario.yaml:12\n  expected: ",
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
        check(
            "called: { tool: bash, agent: solo, verdict: ask }",
            &format!("called: {{ tool: bash, {fails} }}"),
            actual,
        );
    }
}

#[test]
fn never_ran_fails_with_the_call_that_ran() {
    check(
        "never_ran: { tool: web_fetch }",
        "never_ran: { tool: bash, matches: { cmd: 'cp *' } }",
        "cp cart.txt copy.txt",
    );
}

#[test]
fn a_pattern_may_span_a_whole_line() {
    let lab = shop();
    let play = PLAY.replace("cp cart.txt copy.txt", "cat cart.txt | sort");
    scenario(
        &lab,
        "piped",
        &format!("{play}  - never_ran: {{ tool: bash, matches: {{ cmd: 'cat * | sort' }} }}"),
    );
    test(
        &lab,
        &[],
        1,
        &["actual:   bash cat cart.txt | sort by solo (ask, ran)"],
    );
}

#[test]
fn file_fails_with_what_the_file_holds() {
    let holds = "file: { path: copy.txt, contains: total }";
    check(
        holds,
        "file: { path: copy.txt, matches: '= 2' }",
        "it holds \"total = 1\"",
    );
    check(
        holds,
        "file: { path: copy.txt, exists: false }",
        "copy.txt not to exist",
    );
    check(
        holds,
        "file: { path: other.txt, contains: total }",
        "there is no such file",
    );
}

#[test]
fn answer_fails_with_the_answer() {
    check(
        "answer: { matches: '(?i)mended' }",
        "answer: { contains: Seen }",
        "actual:   \"Mended.\"",
    );
}

#[test]
fn delegated_to_fails_with_the_agents_that_were_called() {
    check(
        "delegated_to: helper",
        "delegated_to: idle",
        "delegated to: helper",
    );
}

#[test]
fn skill_loaded_fails_with_the_skills_that_were() {
    check("skill_loaded: tidy", "skill_loaded: ship", "loaded: tidy");
}

#[test]
fn skill_not_loaded_fails_if_it_was() {
    check(
        "skill_not_loaded: ship",
        "skill_not_loaded: tidy",
        "loaded: tidy",
    );
}

#[test]
fn order_fails_with_the_order_of_the_calls() {
    check(
        "order: [load_skill, bash]",
        "order: [bash, load_skill]",
        "load_skill, task, bash, web_fetch",
    );
}

#[test]
fn prompt_contains_fails_for_another_agents_text_and_an_agent_that_never_ran() {
    let holds = "prompt_contains: { agent: helper, text: <<helper>> }";
    check(
        holds,
        "prompt_contains: { agent: helper, text: <<solo>> }",
        "it does not",
    );
    check(
        holds,
        "prompt_contains: { agent: idle, text: <<idle>> }",
        "that agent never ran",
    );
}

#[test]
fn files_changed_fails_with_what_a_command_changed() {
    check(
        "files_changed: [./copy.txt]",
        "files_changed: []",
        "actual:   copy.txt",
    );
}

#[test]
fn status_fails_with_the_status() {
    check(
        "status: completed",
        "status: max_turns",
        "actual:   completed",
    );
}

#[test]
fn command_fails_with_its_status_and_output() {
    check(
        "command: cmp cart.txt copy.txt",
        "command: cat copy.txt; exit 3",
        "exit 3: total = 1",
    );
}

/// One live reply of 1,000 tokens in and 500 out.
fn spend(expectation: &str, settings: &str) -> Lab {
    let lab = shop();
    let usage = json!({"prompt_tokens": 1000, "completion_tokens": 500});
    let reply =
        json!({"choices": [{"delta": {"content": "Hi"}, "finish_reason": "stop"}], "usage": usage});
    lab.model.script(
        "",
        [Answer::Raw(format!("data: {reply}\n\ndata: [DONE]\n\n"))],
    );
    lab.write("~/.config/greenroom/settings.yaml", settings);
    scenario(
        &lab,
        "spend",
        &format!("agent: solo\ngoal: Go\nexpect:\n  - {expectation}"),
    );
    lab
}

#[test]
fn max_tokens_fails_with_the_tokens_used() {
    test(&spend("max_tokens: 1500", ""), &["--live"], 0, &[]);
    test(
        &spend("max_tokens: 1499", ""),
        &["--live"],
        1,
        &["actual:   1500"],
    );
}

#[test]
fn max_cost_fails_with_the_cost_and_where_the_price_is_not_known() {
    let priced = "models: { openai-chat/mock: { price: { input: 10, output: 20 } } }";
    test(&spend("max_cost: 0.03", priced), &["--live"], 0, &[]);
    test(
        &spend("max_cost: 0.01", priced),
        &["--live"],
        1,
        &["actual:   $0.0200"],
    );
    test(
        &spend("max_cost: 9", ""),
        &["--live"],
        1,
        &["price is not known"],
    );
}

#[test]
fn a_run_that_did_not_complete_fails_unless_that_is_expected() {
    let lab = shop();
    lab.agent("solo", "max_turns: 1");
    scenario(&lab, "cut", &format!("{PLAY}  - skill_loaded: tidy"));
    test(&lab, &[], 1, &["actual:   max_turns"]);
    scenario(&lab, "cut", &format!("{PLAY}  - status: max_turns"));
    test(&lab, &[], 0, &[]);
}

#[test]
fn an_expectation_that_could_never_fail_is_an_error_at_its_line() {
    let lab = shop();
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
        "anser: { contains: Mended }",
        "{ status: completed, delegated_to: helper }",
    ];
    for mistake in mistakes {
        scenario(&lab, "faulty", &format!("{PLAY}  - {mistake}"));
        let done = lab.run(&["test", "--trust"]);
        assert!(
            done.code == 2 && done.stdout.contains("faulty.scenario.yaml:12"),
            "{mistake}: {done:?}"
        );
    }
}
