//! Definitions that are edited or created during a run take effect at the next delegation.

use std::fs;
use std::path::PathBuf;

use serde_json::json;

use crate::support::{Answer, Lab, call};

/// Returns the text of the worker's file. The mock model knows the worker by `<<worker>>`.
fn worker_file(body: &str) -> String {
    format!("---\ndescription: Works\n---\n<<worker>> {body}\n")
}

fn delegate_to_worker() -> Answer {
    call("task", json!({"agent": "worker", "instruction": "Work"}))
}

/// Returns a model reply that first writes a file, as a user might while the model is thinking.
fn write_then_answer(path: PathBuf, text: String, answer: Answer) -> Answer {
    Answer::from_fn(move |_| {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, &text).unwrap();
        answer.clone()
    })
}

#[test]
fn an_edit_reaches_the_next_delegation_and_not_the_running_child() {
    let lab = Lab::new();
    lab.agent("lead", "");
    let path = lab.write(".greenroom/agents/worker.md", worker_file("ONE"));
    let list_dir = call("list_dir", json!({"path": "."}));
    let edit = write_then_answer(path, worker_file("TWO, edited"), list_dir);
    let delegate_twice = [delegate_to_worker(), delegate_to_worker()];
    lab.model.script("<<lead>>", delegate_twice);
    lab.model.script("<<worker>> ONE", [edit]);

    assert_eq!(lab.run(&["run", "lead", "go"]).code, 0);

    // The first child makes two requests, and the second child one.
    let requests = lab.model.requests("<<worker>>");
    let has_edit: Vec<_> = requests
        .iter()
        .map(|request| request.system.contains("TWO"))
        .collect();
    assert_eq!(has_edit, [false, false, true]);
}

#[test]
fn an_agent_created_during_a_run_in_a_new_folder_can_be_called() {
    let lab = Lab::new();
    lab.agent("lead", "");
    let path = lab.path(".claude/agents/worker.md");
    let create = write_then_answer(path, worker_file("NEW"), delegate_to_worker());
    lab.model.script("<<lead>>", [create]);

    assert_eq!(lab.run(&["run", "lead", "go"]).code, 0);

    assert_eq!(lab.model.requests("<<worker>> NEW").len(), 1);
}
