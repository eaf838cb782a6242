//! Tests of the agent loop: the order of calls, its limits, its modules and compaction.

use super::*;
use crate::support::calls;

#[test]
fn a_call_that_changes_things_waits_for_those_before_it_and_holds_back_those_after() {
    let lab = Lab::new();
    let read = ("read_file", json!({"file_path": "state"}));
    let edit = (
        "edit_file",
        json!({"file_path": "state", "old_string": "FIRST", "new_string": "SECOND"}),
    );
    lab.model.script(
        "",
        [calls(&[
            ("bash", json!({"command": "echo FIRST > state"})),
            read.clone(),
            edit,
            read,
        ])],
    );
    run(&lab, &["go"]);
    let results = lab.model.last_request("").results();
    assert_eq!(
        [&results[1], &results[3]],
        ["1\tFIRST\n[1 line]", "1\tSECOND\n[1 line]"]
    );
}

#[test]
fn a_model_that_never_stops_is_stopped() {
    let changing = Answer::from_fn(|request| {
        call("glob", json!({"pattern": format!("*.{}", request.turn())}))
    });
    for (answer, status, requests) in [
        (changing, "max_turns", 4),
        (call("read_file", json!({})), "failed", 3),
    ] {
        let lab = Lab::new();
        lab.agent("worker", "max_turns: 4");
        always_answer(&lab, answer);
        assert_eq!(run(&lab, &["worker", "go"])["status"], status);
        assert_eq!(lab.model.requests("").len(), requests);
    }
}

#[test]
fn a_timeout_before_the_first_message_is_taken_ends_the_run() {
    let lab = Lab::new();
    write_user_settings(
        &lab,
        "hooks: [{trigger: session_start, command: sleep 9999}]",
    );
    let done = lab.run(&["run", "go", "--timeout", "0.3"]);
    assert_eq!(done.code, 124);
    assert_eq!(lab.model.requests("").len(), 0);
    assert_eq!(
        lab.read(journal_path(&lab).unwrap())
            .matches("turn_started")
            .count(),
        1
    );
}

#[test]
fn the_basic_loop_shows_a_reply_only_when_it_is_whole() {
    let lab = Lab::new();
    lab.agent("basic", "session: {orchestrator: loop-basic}");
    lab.agent("usual", "");
    let streams = |agent| {
        lab.run(&["run", agent, "go", "--events"])
            .stdout
            .contains("text_delta")
    };
    assert!(!streams("basic"));
    assert!(streams("usual"));
    assert_eq!(lab.run(&["run", "basic", "go"]).stdout, "DONE\n");
}

#[test]
fn the_planning_loop_only_reads_until_its_plan_is_accepted() {
    let lab = Lab::new();
    lab.agent("planner", "session: {orchestrator: loop-with-planning}");
    let plan = call(
        "todo",
        json!({"todos": [{"content": "Write late", "status": "pending"}]}),
    );
    lab.model.script(
        "",
        [
            write("early", ""),
            plan,
            say("That is the plan."),
            write("late", ""),
        ],
    );
    let result = run_with_signatures(&lab, &["planner", "go"]);
    assert_eq!(result["filesChanged"], json!(["late"]));
    assert_contains(&result["denied"], "only reading is allowed");
}

#[test]
fn a_history_near_its_limit_is_replaced_whole_by_a_summary() {
    let lab = Lab::new();
    lab.agent(
        "reader",
        "tools: [read_file]\n\
         session: {context: {module: context-simple, config: {max_tokens: 2000}}}",
    );
    lab.write("long", "a line of filler text\n".repeat(600));
    let read = || call("read_file", json!({"file_path": "long"}));
    answer_in_order(
        &lab,
        vec![
            read(),
            say("THE-SUMMARY"),
            call("read_file", json!({"file_path": "none"})),
            say("END"),
        ],
    );
    let result = run_with_signatures(&lab, &["reader", "THE-GOAL"]);
    assert_eq!(result["summary"], "END");
    let requests = lab.model.requests("<<reader>>");
    assert_eq!(requests[1].turn(), 0);
    assert_eq!(requests[1].system, requests[0].system);
    assert!(
        requests[1].user_text().contains("THE-SUMMARY")
            && requests[1].user_text().contains("THE-GOAL")
    );

    // The signature of the reply after the summary holds in another process too.
    let result = run_with_signatures(&lab, &["more", "--resume", "last"]);
    assert_eq!(result["status"], "completed");
    assert_eq!(lab.model.last_request("<<reader>>").turn(), 2);
}

#[test]
fn a_message_that_the_model_has_not_seen_survives_compaction_whole() {
    let lab = Lab::new();
    let answer = "word ".repeat(4_000);
    let message = (0..1_000).map(|n| format!("{n},")).collect::<String>();
    answer_in_order(
        &lab,
        vec![
            say(&answer),
            http_error(400, "prompt is too long"),
            say("THE-SUMMARY"),
        ],
    );
    run(&lab, &["go"]);
    run(&lab, &[&message, "--resume", "last"]);
    assert!(lab.model.last_request("").user_text().contains(&message));
}

#[test]
fn an_overflow_is_survived_without_a_summary_but_not_twice_in_a_row() {
    let overflow = || http_error(400, "prompt is too long: 9000 tokens > 8000 maximum");
    for (last, status) in [(say("RECOVERED"), "completed"), (overflow(), "failed")] {
        let lab = Lab::new();
        answer_in_order(
            &lab,
            vec![
                call("list_dir", json!({})),
                overflow(),
                http_error(400, "no summary"),
                last,
            ],
        );
        let result = run_with_signatures(&lab, &["THE-GOAL"]);
        assert_eq!(result["status"], status);
        assert_contains(&result["transcript"], "since the model gave no summary");
        assert!(lab.model.last_request("").user_text().contains("THE-GOAL"));
    }
}

#[test]
fn a_prompt_that_fills_the_window_is_refused_with_its_largest_parts() {
    let lab = Lab::new();
    write_user_settings(&lab, "models: {openai-chat/mock: {window: 4000}}");
    lab.write("AGENTS.md", "a line of filler text\n".repeat(2_000));
    assert_contains(&run(&lab, &["go"])["error"], "AGENTS.md");
    assert!(lab.model.requests("").is_empty());
}

#[test]
fn only_a_persistent_agent_remembers_its_last_run() {
    let lab = Lab::new();
    lab.agent(
        "keeper",
        "session: {context: {module: context-persistent, config: {memory_files: [memory.md]}}}",
    );
    lab.agent("usual", "");
    lab.write("memory.md", "THE-MEMORY");
    for (agent, remembers) in [("keeper", true), ("usual", false)] {
        run(&lab, &[agent, "FIRST-GOAL"]);
        run(&lab, &[agent, "second"]);
        let last = lab.model.last_request("");
        assert_eq!(last.user_text().contains("FIRST-GOAL"), remembers);
        assert_eq!(last.system.contains("THE-MEMORY"), remembers);
    }
}

#[test]
fn the_summariser_sees_the_to_do_list_and_instruction_files_are_given_again_afterwards() {
    let lab = Lab::new();
    lab.write(
        ".github/instructions/notes.instructions.md",
        "---\napplyTo: '**/*.txt'\n---\nTHE-INSTRUCTION",
    );
    lab.write("a.txt", "");
    let read = || call("read_file", json!({"file_path": "a.txt"}));
    let todo = call(
        "todo",
        json!({"todos": [{"content": "THE-STEP", "status": "pending"}]}),
    );
    answer_in_order(
        &lab,
        vec![
            read(),
            todo,
            http_error(400, "prompt is too long"),
            say("THE-SUMMARY"),
            read(),
        ],
    );
    run(&lab, &["go"]);
    assert!(
        lab.model
            .last_request("Summarise")
            .user_text()
            .contains("THE-STEP")
    );
    assert_contains(
        &json!(lab.model.last_request("").results()),
        "THE-INSTRUCTION",
    );
}

#[test]
fn the_first_request_with_the_default_tools_stays_under_9_kilobytes() {
    for model in MODELS {
        let lab = Lab::new();
        run(&lab, &["go", "--model", model]);
        let request = lab.model.last_request("");
        let size = request.body.to_string().len();
        assert!(
            request.tools.len() >= 11 && size < 9_000,
            "{model}: {size} bytes with {:?}",
            request.tools
        );
    }
}

#[test]
fn time_spent_suspended_counts_against_no_timeout() {
    use rustix::process::{Pid, Signal, kill_process};

    let lab = Lab::new();
    write_user_settings(&lab, "limits: {shell_timeout: 3}");
    lab.agent("solo", "timeout: 3");
    let command = "touch started; until test -e resumed; do sleep 0.05; done; echo fine";
    lab.model.script("<<solo>>", [bash(command)]);
    let arguments = ["run", "solo", "Go", "--on-ask", "allow", "--timeout", "3"];
    let mut child = lab.command(&arguments).spawn().unwrap();
    crate::support::wait_for(|| lab.path("started").exists());

    let pid = Pid::from_child(&child);
    kill_process(pid, Signal::STOP).unwrap();
    std::thread::sleep(std::time::Duration::from_millis(3_200));
    kill_process(pid, Signal::CONT).unwrap();
    lab.write("resumed", "");

    assert!(child.wait().unwrap().success());
    assert_eq!(
        lab.model.last_request("<<solo>>").results(),
        ["fine\n[exit 0]"]
    );
}

#[test]
fn a_key_that_arrives_in_pieces_is_hidden_in_the_streamed_answer() {
    let lab = Lab::new();
    let text = format!("It is {}, not openai", lab.env["OPENAI_API_KEY"]);
    let letters = move || {
        text.chars()
            .map(String::from)
            .collect::<Vec<_>>()
            .into_iter()
    };
    lab.model.script("", [Answer::stream(letters)]);

    assert_eq!(lab.run(&["run", "go"]).stdout, "It is [key], not openai\n");
}

#[test]
fn the_output_of_a_skills_command_is_not_the_runs_answer() {
    let lab = Lab::new();
    lab.skill("weather", "", "Today: !`echo SUNNY`");
    lab.agent("hasty", "max_turns: 1");
    lab.model.script(
        "<<hasty>>",
        [call("load_skill", json!({"skill_name": "weather"}))],
    );

    let result = lab.json(&["run", "hasty", "go", "--trust"]);

    assert!(result["transcript"].to_string().contains("echo SUNNY"));
    assert_eq!(result["status"], "max_turns");
    assert_eq!(result["summary"], "");
}
