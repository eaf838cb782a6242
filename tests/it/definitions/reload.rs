//! Definitions that change while a run goes on.

use std::path::PathBuf;

use serde_json::json;

use crate::support::{Answer, Lab, call};

fn delegate() -> Answer {
    call("task", json!({"agent": "worker", "instruction": "Work"}))
}

/// Saves the worker, and then gives `answer`.
fn saving(path: PathBuf, body: &'static str, answer: Answer) -> Answer {
    Answer::chosen(move |_| {
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(
            &path,
            format!("---\ndescription: Works\n---\n<<worker>> {body}\n"),
        )
        .unwrap();
        answer.clone()
    })
}

#[test]
fn an_edit_reaches_the_next_delegation_and_not_the_running_child() {
    let lab = Lab::new();
    lab.agent("lead", "");
    let path = lab.write(
        ".greenroom/agents/worker.md",
        "---\ndescription: Works\n---\n<<worker>> ONE\n",
    );
    lab.model.script("<<lead>>", [delegate(), delegate()]);
    lab.model.script(
        "<<worker>> ONE",
        [saving(
            path,
            "TWO, edited",
            call("list_dir", json!({"path": "."})),
        )],
    );
    assert_eq!(lab.run(&["run", "lead", "go"]).code, 0);
    let edited: Vec<_> = lab
        .model
        .seen("<<worker>>")
        .iter()
        .map(|request| request.system.contains("TWO"))
        .collect();
    assert_eq!(edited, [false, false, true]);
}

#[test]
fn an_agent_made_during_a_run_in_a_new_folder_can_be_called() {
    let lab = Lab::new();
    lab.agent("lead", "");
    lab.model.script(
        "<<lead>>",
        [saving(
            lab.path(".claude/agents/worker.md"),
            "NEW",
            delegate(),
        )],
    );
    assert_eq!(lab.run(&["run", "lead", "go"]).code, 0);
    assert_eq!(lab.model.seen("<<worker>> NEW").len(), 1);
}
