//! Commands that reach a run while it works: steering and cancelling. Only the workbench sends them, so they are
//! tested here, against the model server of the integration tests.

#[expect(dead_code, reason = "the integration tests use the rest")]
#[path = "../../tests/it/support/model.rs"]
mod model;
#[expect(dead_code, reason = "the integration tests use the rest")]
#[path = "../../tests/it/support/wire.rs"]
mod wire;

use std::sync::Arc;
use std::time::Duration;

use model::{Answer as Reply, MockModel, call, calls, say};
use serde_json::{Value, json};

use crate::backend::{Options, Target};
use crate::catalog::Library;
use crate::definition::ToolKind;
use crate::engine::Engine;
use crate::protocol::*;
use crate::protocol::{ToolResult, ToolSpec};
use crate::run::{OnAsk, Run};
use crate::tests::environment_in;
use crate::tool::{Context, Tool, Work};

struct Bench {
    run: Run,
    events: Vec<Event>,
    _home: tempfile::TempDir,
}

struct Faulty;

impl Tool for Faulty {
    fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: "faulty".to_owned(),
            description: String::new(),
            parameters: json!({"type": "object"}),
        }
    }

    fn kind(&self) -> ToolKind {
        ToolKind::Read
    }

    fn validate(&self, _: &Value) -> Result<(), ToolResult> {
        Ok(())
    }

    fn prepare(&self, _: Value, _: Context) -> Result<Work, ToolResult> {
        Ok(Work::run(async { panic!("a fault in a tool") }))
    }
}

impl Bench {
    /// Starts `lead` on the Messages protocol, which signs every reply.
    fn start(model: &MockModel, on_ask: OnAsk) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut env = environment_in(folder.path());
        let project = &env.project;
        std::fs::create_dir_all(project.join(".greenroom/agents")).unwrap();
        for name in ["lead", "stuck", "quick"] {
            let text = format!("---\nname: {name}\ndescription: About {name}\n---\n<<{name}>>\n");
            std::fs::write(project.join(format!(".greenroom/agents/{name}.md")), text).unwrap();
        }
        env.variables.extend([
            ("ANTHROPIC_BASE_URL".into(), model.url.clone()),
            ("ANTHROPIC_API_KEY".into(), "anthropic-key-for-tests".into()),
        ]);
        env.flags.model = Some("anthropic/mock".to_owned());
        let options = Options {
            target: Target::Named("lead".to_owned()),
            on_ask,
            ..Options::default()
        };
        let run = Engine::with_tools(Library::open(env), vec![Arc::new(Faulty)])
            .start(options, &UserMessage::typed("FIRST"))
            .unwrap();
        Self {
            run,
            events: Vec::new(),
            _home: folder,
        }
    }

    /// The next event that fits. Those before it are dropped.
    async fn until(&mut self, fits: impl Fn(&Event) -> bool) -> Event {
        loop {
            self.events.extend(self.run.take_events());
            if let Some(at) = self.events.iter().position(&fits) {
                return self.events.drain(..=at).next_back().unwrap();
            }
            tokio::time::timeout(Duration::from_secs(60), self.run.wait_for_events())
                .await
                .expect("the event never came");
        }
    }

    async fn ending(&mut self, session: SessionId) -> Status {
        let ended = |event: &Event| {
            event.session == session && matches!(event.record(), Some(Record::TurnEnded { .. }))
        };
        let Some(Record::TurnEnded { status, .. }) = self.until(ended).await.record().cloned()
        else {
            unreachable!()
        };
        status
    }

    async fn request(&mut self) -> RequestId {
        let asks = |event: &Event| matches!(event.record(), Some(Record::ApprovalRequested(_)));
        let Some(Record::ApprovalRequested(request)) = self.until(asks).await.record().cloned()
        else {
            unreachable!()
        };
        request.id
    }

    async fn output(&mut self) -> SessionId {
        self.until(|event| matches!(event.kind, EventKind::Output { .. }))
            .await
            .session
    }

    fn type_in(&self, text: &str) {
        self.run.send(Command::Send {
            session: ROOT,
            message: UserMessage::typed(text),
        });
    }
}

fn task(agent: &str) -> (&'static str, Value) {
    (
        "task",
        json!({"agent": agent, "instruction": "Do your part"}),
    )
}

fn sleeping() -> Reply {
    call("bash", json!({"command": "echo asleep; sleep 9999"}))
}

#[tokio::test]
async fn a_message_sent_during_a_call_follows_its_result_under_the_same_signature() {
    let model = MockModel::start();
    model.script(
        "",
        [
            call("write_file", json!({"file_path": "a", "content": "A"})),
            say("STEERED"),
        ],
    );
    let mut bench = Bench::start(&model, OnAsk::Prompt);
    let request = bench.request().await;
    bench.type_in("AND-ALSO");
    bench.run.send(Command::Answer {
        request,
        answer: Answer::Allow,
    });
    assert_eq!(bench.ending(ROOT).await, Status::Completed);
    let last = model.last_request("");
    assert_eq!(
        (
            model.requests("").len(),
            last.results().len(),
            last.user_text()
        ),
        (2, 1, "FIRST\nAND-ALSO\n".to_owned())
    );
    assert!(last.body["messages"][1]["content"][0]["signature"].is_string());
    assert_eq!(model.violations(), [""; 0]);
}

#[tokio::test]
async fn a_message_right_after_cancelling_a_tool_starts_a_turn_whose_history_is_accepted() {
    let model = MockModel::start();
    let both = [
        ("bash", json!({"command": "echo asleep; sleep 9999"})),
        ("list_dir", json!({})),
    ];
    model.script("", [calls(&both), say("GOING-ON")]);
    let mut bench = Bench::start(&model, OnAsk::Allow);
    bench.output().await;
    bench.run.send(Command::Cancel { session: ROOT });
    bench.type_in("SECOND");
    assert_eq!(
        [bench.ending(ROOT).await, bench.ending(ROOT).await],
        [Status::Cancelled, Status::Completed]
    );
    assert_eq!(
        model.last_request("").results(),
        [
            "cancelled; it may have run in part",
            "cancelled before it ran"
        ]
    );
    assert_eq!(model.last_request("").user_text(), "FIRST\nSECOND\n");
    assert_eq!(model.violations(), [""; 0]);
}

#[tokio::test]
async fn cancelling_a_stuck_child_leaves_its_sibling_and_its_parent() {
    let model = MockModel::start();
    model.script("<<lead>>", [calls(&[task("stuck"), task("quick")])]);
    model.script("<<stuck>>", [sleeping()]);
    model.script("<<quick>>", [say("QUICK-ANSWER")]);
    let mut bench = Bench::start(&model, OnAsk::Allow);
    let session = bench.output().await;
    bench.run.send(Command::Cancel { session });
    assert_eq!(
        [bench.ending(session).await, bench.ending(ROOT).await],
        [Status::Cancelled, Status::Completed]
    );
    assert_eq!(
        model.last_request("<<lead>>").results(),
        [
            "[status: cancelled, session_id: s2]",
            "QUICK-ANSWER\n[status: completed, session_id: s3]"
        ]
    );
}

#[tokio::test]
async fn cancelling_a_parent_withdraws_the_requests_of_its_children() {
    let model = MockModel::start();
    model.script("<<lead>>", [calls(&[task("stuck")])]);
    model.script("<<stuck>>", [sleeping()]);
    let mut bench = Bench::start(&model, OnAsk::Prompt);
    let request = bench.request().await;
    bench.run.send(Command::Cancel { session: ROOT });
    bench
        .until(|event| {
            event.record()
                == Some(&Record::ApprovalResolved {
                    request,
                    answer: Answer::Cancelled,
                })
        })
        .await;
    assert_eq!(
        [bench.ending(2).await, bench.ending(ROOT).await],
        [Status::Cancelled; 2]
    );
}

#[tokio::test]
async fn a_tool_that_panics_fails_the_turn_and_the_conversation_goes_on() {
    let model = MockModel::start();
    model.script("", [call("faulty", json!({}))]);
    let mut bench = Bench::start(&model, OnAsk::Allow);
    assert_eq!(bench.ending(ROOT).await, Status::Failed);
    bench.type_in("SECOND");
    assert_eq!(bench.ending(ROOT).await, Status::Completed);
    assert_eq!(
        model.last_request("").results(),
        ["interrupted, may have run"]
    );
}
