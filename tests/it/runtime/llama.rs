//! Tests against a real `llama-server` and a real model. They are ignored by default.
//!
//! The model is too small for any useful work. The tests show only that requests, replies and tool
//! calls survive the trip.

use std::fs;

use crate::support::{Lab, Llama, required_env, wait_for};

/// Checks that `model` calls a tool to create a file, and answers again after getting the result.
fn assert_creates_a_file(lab: &Lab, model: &str) {
    Llama::agent(lab, "shell", "max_turns: 2");
    let mut arguments = vec!["run", "shell", Llama::GOAL];
    arguments.extend(["--model", model, "--on-ask", "allow", "--events"]);

    let done = lab.run(&arguments);

    assert!(
        fs::remove_file(lab.path("hello.txt")).is_ok(),
        "{model}: {done:?}"
    );
    let answered_requests = done
        .stdout
        .lines()
        .filter(|event| event.starts_with(r#"{"type":"usage""#))
        .filter(|event| !event.contains(r#""inputTokens":0"#));
    assert_eq!(answered_requests.count(), 2, "{model}: {done:?}");
}

#[test]
#[ignore = "needs GREENROOM_TEST_LLAMA, GREENROOM_TEST_GGUF and GREENROOM_TEST_TEMPLATE"]
fn a_real_model_calls_a_tool_on_each_protocol() {
    let mut lab = Lab::new();
    let _server = Llama::start(&mut lab);

    for model in ["openai-chat/smol", "anthropic/smol", "openai/smol"] {
        assert_creates_a_file(&lab, model);
    }
}

#[test]
#[ignore = "needs GREENROOM_TEST_LLAMA, GREENROOM_TEST_GGUF and GREENROOM_TEST_TEMPLATE"]
fn the_local_provider_starts_a_server_and_stops_it() {
    let mut lab = Lab::new();
    let path = format!(
        "{}:{}",
        required_env("GREENROOM_TEST_LLAMA"),
        lab.env["PATH"]
    );
    let template = required_env("GREENROOM_TEST_TEMPLATE");
    for (name, value) in [
        ("PATH", path.as_str()),
        ("LLAMA_ARG_CHAT_TEMPLATE_FILE", template.as_str()),
        ("LLAMA_ARG_CTX_SIZE", "4096"),
        ("LLAMA_ARG_THREADS", "1"),
        ("LLAMA_ARG_N_PREDICT", "40"),
        // This has the effect of a temperature of 0, for which there is no variable.
        ("LLAMA_ARG_TOP_K", "1"),
    ] {
        lab.env.insert(name.to_owned(), value.to_owned());
    }

    assert_creates_a_file(
        &lab,
        &format!("local/{}", required_env("GREENROOM_TEST_GGUF")),
    );

    wait_for(|| lab.processes().is_empty());
}
