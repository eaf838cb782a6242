//! Servers that fail, stall or refuse a parameter.

use std::io::{Read, Write};

use super::*;

fn parameters(lab: &Lab, module: &str, config: &str) {
    let keys = format!(
        "meta: {{name: writer, description: Writes}}\nproviders: [{{module: {module}, config: {{{config}}}}}]"
    );
    lab.write(
        "~/.amplifier/agents/writer.md",
        format!("---\n{keys}\n---\nWrite.\n"),
    );
}

#[test]
fn the_test_server_refuses_a_signed_history_whose_prompt_tools_or_messages_changed() {
    let lab = Lab::new();
    lab.model.script("", [call("list_dir", json!({}))]);
    run(&lab, &[&["GOAL"], &SIGNING[..]].concat());
    // The first lab's server would fail the test for what it is about to be sent.
    let strict = crate::support::Model::start();
    let status = |change: fn(&mut Value)| {
        let mut body = lab.model.last("").body;
        change(&mut body);
        let (body, mut answer) = (body.to_string(), String::new());
        let mut stream =
            std::net::TcpStream::connect(strict.url.trim_start_matches("http://")).unwrap();
        write!(
            stream,
            "POST /v1/messages HTTP/1.1\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        )
        .unwrap();
        stream.read_to_string(&mut answer).unwrap();
        answer[9..12].to_owned()
    };
    assert_eq!(status(|body| body["max_tokens"] = 5.into()), "200");
    assert_eq!(
        status(|body| body["system"][0]["text"] = "other".into()),
        "400"
    );
    assert_eq!(
        status(|body| body["tools"][0]["description"] = "other".into()),
        "400"
    );
    assert_eq!(
        status(|body| body["messages"][0]["content"][0]["text"] = "other".into()),
        "400"
    );
    assert_eq!(
        strict.violations(),
        ["the thinking block of message 1 is bound to a different conversation"; 3]
    );
}

#[test]
fn a_server_that_always_fails_gets_five_attempts_with_a_countdown() {
    let lab = Lab::new();
    always_answer(
        &lab,
        http_error(502, "bad gateway for openai-key-for-tests"),
    );
    let done = lab.run(&["run", "go"]);
    assert_eq!((done.code, lab.model.seen("").len()), (1, 5));
    assert!(
        done.stderr
            .contains("HTTP 502: bad gateway for [key]; attempt 5 of 5 in 0.0 s"),
        "{done:?}"
    );
    assert!(
        done.stderr.contains("(after 5 attempts)") && !done.stderr.contains("key-for-tests"),
        "{done:?}"
    );
}

#[test]
fn a_server_that_hangs_up_on_every_request_ends_the_run() {
    let (mut lab, listener) = (
        Lab::new(),
        std::net::TcpListener::bind("127.0.0.1:0").unwrap(),
    );
    lab.env.insert(
        "OPENAI_BASE_URL".to_owned(),
        format!("http://{}/v1", listener.local_addr().unwrap()),
    );
    std::thread::spawn(move || listener.incoming().for_each(drop));
    let done = lab.run(&["run", "go"]);
    assert!(
        done.code == 1 && done.stderr.contains("cannot reach http://127.0.0.1:"),
        "{done:?}"
    );
    assert!(done.stderr.contains("(after 5 attempts)"), "{done:?}");
}

#[test]
fn what_cannot_pass_is_not_retried_and_says_what_to_do() {
    let long_wait = Answer::Http(
        429,
        "slow down".to_owned(),
        "retry-after: 3600\r\n".to_owned(),
    );
    for (answer, advice) in [
        (http_error(401, "no"), "check OPENAI_API_KEY"),
        (
            http_error(404, "no"),
            "check the model's id, openai-chat/mock",
        ),
        (
            http_error(
                429,
                r#"{"error": {"message": "spent", "code": "insufficient_quota"}}"#,
            ),
            "HTTP 429: spent",
        ),
        (
            http_error(
                400,
                r#"{"error": {"message": "upstream", "metadata": {"raw": "THE-CAUSE"}}}"#,
            ),
            "THE-CAUSE",
        ),
        (long_wait, "the server asks to wait 3600 s"),
    ] {
        let lab = Lab::new();
        always_answer(&lab, answer);
        assert_contains(&run(&lab, &["go"])["error"], advice);
        assert_eq!(lab.model.seen("").len(), 1);
    }
}

#[test]
fn an_error_inside_the_stream_is_retried_with_the_same_request() {
    let lab = Lab::new();
    let overloaded = r#"data: {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}"#;
    answer_in_order(
        &lab,
        vec![Answer::Raw(format!("{overloaded}\n\n")), say("AT-LAST")],
    );
    assert_eq!(
        run(&lab, &[&["go"], &SIGNING[..]].concat())["summary"],
        "AT-LAST"
    );
    assert_eq!(lab.model.seen("")[0].body, lab.model.seen("")[1].body);
}

#[test]
fn a_stream_that_goes_quiet_times_out_with_its_text_kept_and_can_be_resumed() {
    for model in MODELS {
        let lab = Lab::new();
        write_user_settings(&lab, "limits: {stream_timeout: 2}");
        lab.model
            .script("", [stall("HALF-AN-ANSWER"), say("THE-REST")]);
        let result = run(&lab, &["go", "--model", model]);
        assert_eq!(
            (&result["status"], &result["summary"]),
            (&json!("failed"), &json!("HALF-AN-ANSWER"))
        );
        assert_contains(&result["error"], "the server sent nothing for 2 s");
        write_user_settings(&lab, "");
        assert_eq!(
            run(&lab, &["go on", "--model", model, "--resume", "last"])["summary"],
            "THE-REST"
        );
    }
}

#[test]
fn refused_parameters_are_lowered_dropped_or_respelled_and_stay_so() {
    let lab = Lab::new();
    parameters(
        &lab,
        "provider-openai-chat",
        "model: gpt-4o-2024-08-06, max_tokens: 200000, temperature: 0.2",
    );
    let answers = vec![
        http_error(400, "'temperature' is not supported with this model"),
        http_error(
            400,
            "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead",
        ),
        http_error(
            400,
            "max_completion_tokens: 200000 > 16384, the most for gpt-4o-2024-08-06",
        ),
        call("list_dir", json!({})),
    ];
    answer_in_order(&lab, answers);
    let result = run(
        &lab,
        &["writer", "go", "--model", "openai-chat/gpt-4o-2024-08-06"],
    );
    assert_contains(&result["transcript"], "writes at most 16384 tokens");
    let sent = |at: usize| {
        let body = &lab.model.seen("")[at].body;
        json!([
            body["temperature"],
            body["max_tokens"],
            body["max_completion_tokens"]
        ])
    };
    assert_eq!(
        [sent(0), sent(4)],
        [json!([0.2, 200_000, null]), json!([null, null, 16_384])]
    );
}

#[test]
fn a_provider_from_settings_is_called_at_its_address_and_priced() {
    let lab = Lab::new();
    let provider = format!(
        "providers: {{house: {{protocol: messages, base_url: '{}'}}}}",
        lab.model.url
    );
    write_user_settings(
        &lab,
        &format!("{provider}\nmodels: {{house/big: {{price: {{input: 10000, output: 100000}}}}}}"),
    );
    let usage = &run(&lab, &["go", "--model", "house/big"])["usage"];
    assert_eq!(
        *usage,
        json!({"inputTokens": 100, "outputTokens": 10, "cost": 2.0})
    );
    assert_eq!(lab.model.last("").protocol, "messages");
}

#[test]
fn a_run_goes_on_under_any_other_protocol() {
    let lab = Lab::new();
    let look = || call("list_dir", json!({}));
    lab.model.script(
        "",
        [
            look(),
            say("ONE"),
            look(),
            say("TWO"),
            look(),
            say("THREE"),
            say("FOUR"),
        ],
    );
    run(&lab, &["go", "--model", MODELS[0]]);
    for (model, answer) in [
        (MODELS[1], "TWO"),
        (MODELS[2], "THREE"),
        (MODELS[0], "FOUR"),
    ] {
        assert_eq!(
            run(&lab, &["more", "--model", model, "--resume", "last"])["summary"],
            answer
        );
    }
}

#[test]
fn local_says_what_is_missing() {
    let mut lab = Lab::new();
    lab.write("tiny.gguf", "");
    lab.env
        .insert("PATH".to_owned(), lab.path("bin").display().to_string());
    assert_contains(
        &run(&lab, &["go", "--model", "local/none.gguf"])["error"],
        "there is no file",
    );
    assert_contains(
        &run(&lab, &["go", "--model", "local/tiny.gguf"])["error"],
        "install llama.cpp",
    );
}

#[test]
fn models_and_doctor_say_what_is_set_up() {
    let lab = Lab::new();
    let (offers, checks) = (lab.json(&["models"]), lab.json(&["doctor"]));
    assert_contains(&offers[0]["models"], "anthropic/claude-sonnet-5-5");
    assert_contains(
        &offers,
        r#""provider":"openrouter","advice":"set OPENROUTER_API_KEY""#,
    );
    assert_contains(
        &checks,
        r#"{"topic":"model","status":"ok","detail":"openai-chat/mock"}"#,
    );
    assert!(!checks.to_string().contains("key-for-tests"));
}

#[test]
fn a_call_with_a_bad_name_or_bad_arguments_gets_an_error_and_is_replayed_in_a_form_that_servers_accept()
 {
    let made = [("a", "no such.tool", "{}"), ("b", "list_dir", "{\"path")];
    let pieces =
        made.map(|(id, name, arguments)| json!({"id": id, "function": {"name": name, "arguments": arguments}}));
    let chat =
        json!({"choices": [{"delta": {"tool_calls": pieces}, "finish_reason": "tool_calls"}]});
    let items = made.map(
        |(id, name, arguments)| json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments}),
    );
    let responses = json!({"type": "response.completed", "response": {"output": items}});
    let blocks = made.iter().enumerate().flat_map(|(index, (id, name, arguments))| {
        let block = json!({"type": "tool_use", "id": id, "name": name});
        [
            json!({"type": "content_block_start", "index": index, "content_block": block}),
            json!({"type": "content_block_delta", "index": index, "delta": {"partial_json": arguments}}),
        ]
    });
    let ending = [
        json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}}),
        json!({"type": "message_stop"}),
    ];
    for (model, events) in
        MODELS
            .into_iter()
            .zip([blocks.chain(ending).collect(), vec![responses], vec![chat]])
    {
        let lab = Lab::new();
        lab.model.script(
            "",
            [Answer::Raw(
                events
                    .iter()
                    .map(|event| format!("data: {event}\n\n"))
                    .collect(),
            )],
        );
        run(&lab, &["go", "--model", model]);
        let last = lab.model.last("");
        assert!(
            last.results()[0].contains("`no such.tool`")
                && last.results()[1].contains("not a JSON object")
        );
        let none = if model == MODELS[0] {
            r#""input":{}"#
        } else {
            r#""arguments":"{}""#
        };
        ["unknown", "list_dir"]
            .iter()
            .for_each(|name| assert_contains(&last.body, &format!(r#""name":"{name}",{none}"#)));
    }
}

#[test]
fn a_quota_for_the_minute_is_waited_out_as_the_body_asks() {
    let lab = Lab::new();
    let error = json!([{"error": {"message": "You exceeded your current quota", "details": [{}, {"retryDelay": "0.1s"}]}}]);
    answer_in_order(
        &lab,
        vec![
            Answer::Http(429, error.to_string(), String::new()),
            say("AT-LAST"),
        ],
    );
    let done = lab.run(&["run", "go"]);
    assert!(
        done.stdout == "AT-LAST\n" && done.stderr.contains("attempt 2 of 5 in 0.1 s"),
        "{done:?}"
    );
}

#[test]
fn a_limit_on_output_that_fills_the_window_is_lowered_and_nothing_is_compacted() {
    let lab = Lab::new();
    parameters(&lab, "provider-openai-chat", "max_tokens: 200000");
    let message = "This endpoint's maximum context length is 131072 tokens. However, you requested about 202000 tokens";
    answer_in_order(&lab, vec![http_error(400, message), say("FITS")]);
    assert_eq!(run(&lab, &["writer", "go"])["summary"], "FITS");
    assert_eq!(lab.model.last("").body["max_tokens"], 32768);
}

#[test]
fn refused_signatures_fail_a_round_of_calls_and_the_next_message_goes_on_from_a_summary() {
    for message in [
        "Invalid `signature` in `thinking` block",
        "The encrypted content for item rs_1 could not be verified",
    ] {
        let (lab, refused) = (Lab::new(), http_error(400, message));
        answer_in_order(
            &lab,
            vec![
                call("list_dir", json!({})),
                refused.clone(),
                refused,
                say("THE-SUMMARY"),
                say("ONWARD"),
            ],
        );
        assert_contains(
            &run(&lab, &[&["go"], &SIGNING[..]].concat())["error"],
            message,
        );
        let result = run(
            &lab,
            &[&["more", "--resume", "last"], &SIGNING[..]].concat(),
        );
        assert_eq!(result["summary"], "ONWARD");
        assert_contains(
            &result["transcript"],
            "does not accept the history's signed thinking",
        );
        assert!(
            lab.model.last("").user().contains("THE-SUMMARY") && lab.model.last("").turn() == 0
        );
    }
}

#[test]
fn a_turn_that_ends_without_a_word_says_so() {
    let lab = Lab::new();
    lab.model
        .script("", [Answer::Raw("data: [DONE]\n\n".to_owned())]);
    let done = lab.run(&["run", "go"]);
    assert!(
        done.code == 0
            && done
                .stderr
                .contains("the model ended its turn without an answer"),
        "{done:?}"
    );
}
