//! The adapters, fed with streams as servers send them.

use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::{Progress, Reply, Stop, Tokens, adapter, stream};
use crate::definition::model::{Protocol, Provider};

const PROTOCOLS: [Protocol; 3] = [Protocol::Messages, Protocol::Responses, Protocol::Chat];

/// The reply, and the text that was shown as it came.
fn read(protocol: Protocol, chunks: Vec<Vec<u8>>) -> (Reply, String) {
    let provider = Provider {
        name: "test".to_owned(),
        protocol,
        base_url: String::new(),
        key_variable: None,
        key: None,
        needs_key: false,
        configured: true,
        quirks: Default::default(),
    };
    let (mut adapter, mut shown) = (adapter(protocol), String::new());
    let mut sink = |progress: Progress| {
        if let Progress::Text(text) = progress {
            shown.push_str(text);
        }
    };
    let chunks = futures_util::stream::iter(chunks.into_iter().map(Ok));
    let reading = stream::read(chunks, &mut *adapter, Duration::from_secs(60), &mut sink);
    let stop = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()
        .unwrap()
        .block_on(reading);
    (
        stream::reply(
            &mut *adapter,
            stop.unwrap_or_else(|failure| Stop::Failed(failure.message)),
            &provider,
        ),
        shown,
    )
}

fn framed(events: &[Value], end: &str) -> Vec<u8> {
    let frame = |event: &Value| {
        format!(
            "data: {}{end}{end}: ping{end}",
            event.as_str().map_or(event.to_string(), str::to_owned)
        )
    };
    events.iter().map(frame).collect::<String>().into_bytes()
}

fn whole(protocol: Protocol, events: &[Value]) -> Reply {
    read(protocol, vec![framed(events, "\n")]).0
}

fn calls(reply: &Reply) -> Vec<(&str, Value)> {
    reply
        .said
        .calls
        .iter()
        .map(|call| (call.name.as_str(), call.parsed().unwrap()))
        .collect()
}

fn chunk(delta: Value) -> Value {
    json!({"choices": [{"index": 0, "delta": delta}]})
}

fn finish(reason: &str) -> Value {
    json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]})
}

fn piece(index: Option<u64>, id: &str, name: &str, arguments: &str) -> Value {
    chunk(
        json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}]}),
    )
}

/// Thinks, says "Grüße 🌍" and calls `grep`, in 30 tokens of which 20 were cached, and 5 out.
fn sample(protocol: Protocol) -> Vec<Value> {
    let start = |index, block| json!({"type": "content_block_start", "index": index, "content_block": block});
    let delta =
        |index, delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
    let done = |item| json!({"type": "response.output_item.done", "item": item});
    match protocol {
        Protocol::Messages => vec![
            json!({"type": "message_start", "message": {"usage": {"input_tokens": 10, "cache_read_input_tokens": 20, "output_tokens": 1}}}),
            start(0, json!({"type": "thinking", "thinking": ""})),
            delta(0, json!({"thinking": "Hm"})),
            delta(0, json!({"signature": "SIGNED"})),
            json!({"type": "ping"}),
            start(1, json!({"type": "text", "text": ""})),
            delta(1, json!({"text": "Grüße "})),
            delta(1, json!({"text": "🌍"})),
            start(
                2,
                json!({"type": "tool_use", "id": "a", "name": "grep", "input": {}}),
            ),
            delta(2, json!({"partial_json": ""})),
            delta(2, json!({"partial_json": "{\"pattern\""})),
            delta(2, json!({"partial_json": ": \"é\"}"})),
            json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"input_tokens": null, "output_tokens": 5}}),
            json!({"type": "message_stop"}),
        ],
        Protocol::Responses => vec![
            json!({"type": "response.reasoning_summary_text.delta", "delta": "Hm"}),
            done(json!({"type": "reasoning", "encrypted_content": "SIGNED"})),
            json!({"type": "response.output_text.delta", "delta": "Grüße "}),
            json!({"type": "response.output_text.delta", "delta": "🌍"}),
            done(
                json!({"type": "message", "phase": "commentary", "content": [{"type": "output_text", "text": "Grüße 🌍"}]}),
            ),
            done(
                json!({"type": "function_call", "call_id": "a", "name": "grep", "arguments": "{\"pattern\": \"é\"}"}),
            ),
            json!({"type": "response.completed", "response": {"usage": {"input_tokens": 30, "input_tokens_details": {"cached_tokens": 20}, "output_tokens": 5}}}),
        ],
        Protocol::Chat => vec![
            chunk(json!({"reasoning_content": "Hm", "reasoning": "Hm"})),
            chunk(json!({"content": "Grüße "})),
            chunk(json!({"content": "🌍"})),
            piece(Some(0), "a", "grep", "{\"pattern\""),
            piece(Some(0), "", "", ": \"é\"}"),
            chunk(
                json!({"tool_calls": [{"extra_content": {"google": {"thought_signature": "SIGNED"}}}]}),
            ),
            finish("tool_calls"),
            json!({"choices": [], "usage": {"prompt_tokens": 30, "prompt_tokens_details": {"cached_tokens": 20}, "completion_tokens": 5}}),
            json!("[DONE]"),
        ],
    }
}

#[test]
fn each_adapter_reads_text_thinking_calls_tokens_and_keeps_the_signature() {
    for protocol in PROTOCOLS {
        let reply = whole(protocol, &sample(protocol));
        assert_eq!(
            (&reply.stop, &*reply.said.text, &*reply.said.thinking),
            (&Stop::Done, "Grüße 🌍", "Hm")
        );
        assert_eq!(calls(&reply), [("grep", json!({"pattern": "é"}))]);
        assert_eq!(
            reply.tokens,
            Some(Tokens {
                input: 30,
                output: 5,
                cache_read: 20,
                cache_write: 0
            })
        );
        assert!(
            json!(reply.said.wire).to_string().contains("SIGNED"),
            "{protocol}"
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_reply_is_the_same_however_its_stream_is_split(
        protocol in prop::sample::select(&PROTOCOLS[..]),
        end in prop::sample::select(&["\n", "\r\n", "\r"][..]),
        mark in prop::sample::select(&["", "\u{feff}"][..]),
        sizes in prop::collection::vec(prop_oneof![0..4usize, 0..300usize], 1..40),
    ) {
        let bytes = [mark.as_bytes(), &framed(&sample(protocol), end)].concat();
        let (mut rest, mut chunks) = (&bytes[..], Vec::new());
        for size in sizes.into_iter().chain([1]).cycle() {
            let Some((chunk, later)) = rest.split_at_checked(size) else { break };
            chunks.push(chunk.to_vec());
            rest = later;
        }
        chunks.push(rest.to_vec());
        prop_assert_eq!(read(protocol, chunks), (whole(protocol, &sample(protocol)), "Grüße 🌍".to_owned()));
    }
}

#[test]
fn a_stream_cut_anywhere_before_its_ending_gives_no_call() {
    for (protocol, ending) in
        PROTOCOLS
            .into_iter()
            .zip(["message_stop", "response.completed", "finish_reason"])
    {
        let bytes = framed(&sample(protocol), "\n");
        for length in 0..str::from_utf8(&bytes).unwrap().find(ending).unwrap() {
            let (reply, shown) = read(protocol, vec![bytes[..length].to_vec()]);
            assert!(
                matches!(reply.stop, Stop::Failed(_)) && reply.said.calls.is_empty(),
                "{protocol} at {length}"
            );
            assert_eq!(reply.said.text, shown);
        }
    }
}

#[test]
fn a_reply_that_is_cut_refused_or_broken_gives_no_call() {
    let error = json!({"type": "error", "error": {"message": "Overloaded"}});
    let stop = |reason| {
        vec![
            json!({"type": "message_delta", "delta": {"stop_reason": reason}}),
            json!({"type": "message_stop"}),
        ]
    };
    let incomplete = |reason| {
        vec![
            json!({"type": "response.incomplete", "response": {"incomplete_details": {"reason": reason}}}),
        ]
    };
    let cases = [
        (Protocol::Messages, 2, stop("max_tokens"), Stop::Length),
        (Protocol::Messages, 2, stop("refusal"), Stop::Refused),
        (
            Protocol::Messages,
            2,
            vec![error.clone()],
            Stop::Failed("Overloaded".to_owned()),
        ),
        (
            Protocol::Responses,
            1,
            incomplete("max_output_tokens"),
            Stop::Length,
        ),
        (
            Protocol::Responses,
            1,
            incomplete("content_filter"),
            Stop::Refused,
        ),
        (
            Protocol::Responses,
            1,
            vec![json!({"type": "response.failed", "response": error})],
            Stop::Failed("Overloaded".to_owned()),
        ),
        (
            Protocol::Chat,
            3,
            vec![finish("length"), json!("[DONE]")],
            Stop::Length,
        ),
        (
            Protocol::Chat,
            3,
            vec![finish("content_filter"), finish("stop")],
            Stop::Refused,
        ),
        (
            Protocol::Chat,
            3,
            vec![error],
            Stop::Failed("Overloaded".to_owned()),
        ),
    ];
    for (protocol, replaced, ending, expected) in cases {
        let events = sample(protocol);
        let reply = whole(
            protocol,
            &[&events[..events.len() - replaced], &ending].concat(),
        );
        assert_eq!((reply.stop, &*reply.said.text), (expected, "Grüße 🌍"));
        assert_eq!((reply.said.calls, reply.said.wire), (Vec::new(), None));
    }
}

#[test]
fn irregular_pieces_of_calls_are_assembled() {
    let (open, close_a, close_b, a, b) = ("{\"n\":", "1}", "2}", "{\"n\":1}", "{\"n\":2}");
    let (zero, one) = (Some(0), Some(1));
    let cases = [
        (
            "the name after the id",
            vec![
                piece(zero, "x", "", ""),
                piece(zero, "", "a", a),
                piece(one, "y", "b", b),
            ],
        ),
        (
            "interleaved",
            vec![
                piece(zero, "x", "a", open),
                piece(one, "y", "b", open),
                piece(zero, "", "", close_a),
                piece(one, "", "", close_b),
            ],
        ),
        (
            "one index",
            vec![
                piece(zero, "x", "a", open),
                piece(zero, "", "", close_a),
                piece(zero, "y", "b", open),
                piece(zero, "", "", close_b),
            ],
        ),
        (
            "one index, interleaved",
            vec![
                piece(zero, "x", "a", open),
                piece(zero, "y", "b", open),
                piece(zero, "x", "", close_a),
                piece(zero, "y", "", close_b),
            ],
        ),
        (
            "no index and no id",
            vec![piece(None, "", "a", a), piece(None, "", "b", b)],
        ),
        (
            "one id",
            vec![piece(zero, "x", "a", a), piece(one, "x", "b", b)],
        ),
        (
            "the name repeated",
            vec![
                piece(zero, "x", "a", open),
                piece(zero, "x", "a", close_a),
                piece(one, "y", "b", b),
            ],
        ),
    ];
    for (case, pieces) in cases {
        let reply = whole(Protocol::Chat, &[pieces, vec![finish("stop")]].concat());
        assert_eq!(
            calls(&reply),
            [("a", json!({"n": 1})), ("b", json!({"n": 2}))],
            "{case}"
        );
        assert!(
            !reply.said.calls[0].id.is_empty() && reply.said.calls[0].id != reply.said.calls[1].id,
            "{case}"
        );
    }
}

#[test]
#[ignore = "needs GREENROOM_TEST_STREAMS, a folder of captures from llama-server"]
fn streams_captured_from_a_real_server_are_read() {
    let folder = std::env::var("GREENROOM_TEST_STREAMS").unwrap();
    for (protocol, name) in
        PROTOCOLS
            .into_iter()
            .zip(["anthropic-messages", "openai-responses", "openai-chat"])
    {
        let bytes = std::fs::read(format!("{folder}/{name}-toolcall.sse")).unwrap();
        let (reply, _) = read(protocol, bytes.chunks(7).map(<[u8]>::to_vec).collect());
        assert_eq!(
            (&reply.stop, calls(&reply)),
            (
                &Stop::Done,
                vec![("read_file", json!({"path": "README.md"}))]
            )
        );
        assert_eq!(
            reply.tokens.map(|tokens| (tokens.input, tokens.output)),
            Some((388, 34)),
            "{name}"
        );
    }
}

#[test]
fn pieces_of_reasoning_details_go_back_as_whole_blocks() {
    let text = |text: &str, signature: &str| json!({"type": "reasoning.text", "index": 0, "text": text, "signature": signature});
    let sealed = |data: &str| json!({"type": "reasoning.encrypted", "index": 0, "data": data});
    let signature = json!({"type": "reasoning.text", "index": 0, "signature": "ONE"});
    let pieces = [
        text("Let", ""),
        text(" me", ""),
        signature,
        text("Next", "TWO"),
        sealed("a"),
        sealed("b"),
    ];
    let chunks = pieces.map(|piece| chunk(json!({"reasoning_details": [piece]})));
    let reply = whole(Protocol::Chat, &[&chunks[..], &[finish("stop")]].concat());
    assert_eq!(
        reply.said.wire.unwrap().blocks[0]["reasoning_details"],
        json!([
            text("Let me", "ONE"),
            text("Next", "TWO"),
            sealed("a"),
            sealed("b")
        ])
    );
}

#[test]
fn content_may_be_a_list_of_parts() {
    let thought = json!({"type": "thinking", "thinking": [{"type": "text", "text": "Hm"}]});
    let parts = chunk(json!({"content": [thought, {"type": "text", "text": "Good "}]}));
    let reply = whole(
        Protocol::Chat,
        &[parts, chunk(json!({"content": "day"})), finish("stop")],
    );
    assert_eq!(
        (&*reply.said.thinking, &*reply.said.text),
        ("Hm", "Good day")
    );
}

#[test]
fn items_whose_reasoning_cannot_go_back_lose_the_ids_that_refer_to_it() {
    let call = json!({"type": "function_call", "id": "fc_1", "call_id": "a", "name": "grep", "arguments": "{}"});
    for (sealed, kept) in [
        (json!("SEALED"), json!(["rs_1", "fc_1"])),
        (Value::Null, json!([null])),
    ] {
        let output =
            json!([{"type": "reasoning", "id": "rs_1", "encrypted_content": sealed}, call]);
        let reply = whole(
            Protocol::Responses,
            &[json!({"type": "response.completed", "response": {"output": output}})],
        );
        assert_eq!(
            reply
                .said
                .wire
                .unwrap()
                .blocks
                .iter()
                .map(|item| item["id"].clone())
                .collect::<Value>(),
            kept
        );
    }
}
