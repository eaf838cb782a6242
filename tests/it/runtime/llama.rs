//! A real server and a real model. It is too small for any work, and proves the wire.

use crate::support::{Lab, Llama, needed};

/// The model made the call, and the server took its result and answered again.
fn touches_a_file(lab: &Lab, model: &str) {
    Llama::agent(lab, "shell", "max_turns: 2");
    let done = lab.run(&[
        "run",
        "shell",
        Llama::GOAL,
        "--model",
        model,
        "--on-ask",
        "allow",
        "--events",
    ]);
    assert!(
        std::fs::remove_file(lab.path("hello.txt")).is_ok(),
        "{model}: {done:?}"
    );
    let counts = done
        .stdout
        .lines()
        .filter(|line| line.starts_with(r#"{"type":"usage""#));
    assert_eq!(
        counts
            .filter(|line| !line.contains(r#""inputTokens":0"#))
            .count(),
        2,
        "{model}: {done:?}"
    );
}

#[test]
#[ignore = "needs GREENROOM_TEST_LLAMA, GREENROOM_TEST_GGUF and GREENROOM_TEST_TEMPLATE"]
fn a_real_model_calls_a_tool_on_each_protocol() {
    let mut lab = Lab::new();
    let _llama = Llama::start(&mut lab);
    ["openai-chat/smol", "anthropic/smol", "openai/smol"]
        .iter()
        .for_each(|model| touches_a_file(&lab, model));
}

#[test]
#[ignore = "needs GREENROOM_TEST_LLAMA, GREENROOM_TEST_GGUF and GREENROOM_TEST_TEMPLATE"]
fn local_starts_a_server_and_stops_it() {
    let mut lab = Lab::new();
    let variables = [
        (
            "PATH",
            format!("{}:{}", needed("GREENROOM_TEST_LLAMA"), lab.env["PATH"]),
        ),
        (
            "LLAMA_ARG_CHAT_TEMPLATE_FILE",
            needed("GREENROOM_TEST_TEMPLATE"),
        ),
        ("LLAMA_ARG_CTX_SIZE", "4096".to_owned()),
        ("LLAMA_ARG_THREADS", "1".to_owned()),
        ("LLAMA_ARG_N_PREDICT", "40".to_owned()),
        // As good as a temperature of 0, for which there is no variable.
        ("LLAMA_ARG_TOP_K", "1".to_owned()),
    ];
    lab.env
        .extend(variables.map(|(name, value)| (name.to_owned(), value)));
    touches_a_file(&lab, &format!("local/{}", needed("GREENROOM_TEST_GGUF")));
    crate::support::wait_for(|| lab.processes().is_empty());
}
