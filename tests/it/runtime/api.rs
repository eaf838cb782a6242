//! The public Rust API. It reads the process's environment, so a test starts itself again in a lab.

use std::process::Command;
use std::{env, thread};

use greenroom::{Catalog, RunOptions, Status, run_subagent};

use super::*;
use crate::support::calls;

const IS_IN_LAB: &str = "GREENROOM_TEST_IS_IN_LAB";

#[test]
fn deep_delegation_fits_on_a_callers_small_stack() {
    const DEPTH: usize = 40;
    if env::var_os(IS_IN_LAB).is_some() {
        let caller = thread::Builder::new().stack_size(2 << 20);
        let status = caller.spawn(|| run_to_end("level-0")).unwrap().join();
        assert_eq!(status.unwrap(), Status::Completed);
        return;
    }
    let lab = Lab::new();
    write_user_settings(
        &lab,
        &format!("delegation: {{max_depth: {DEPTH}, max_sessions: 100}}"),
    );
    for level in 0..=DEPTH {
        lab.agent(&format!("level-{level}"), "");
    }
    for level in 0..DEPTH {
        let delegate = calls(&[task(&format!("level-{}", level + 1))]);
        lab.model.script(&format!("<<level-{level}>>"), [delegate]);
    }

    run_this_test_in(&lab);

    assert_eq!(lab.model.requests(&format!("<<level-{DEPTH}>>")).len(), 1);
}

fn run_this_test_in(lab: &Lab) {
    let output = Command::new(env::current_exe().unwrap())
        .args(["--exact", thread::current().name().unwrap()])
        .current_dir(&lab.project)
        .env_clear()
        .envs(&lab.env)
        .env(IS_IN_LAB, "1")
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
}

/// Runs an agent of the project in the working folder, on the calling thread.
fn run_to_end(agent: &str) -> Status {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_all().build().unwrap();
    let catalog = Catalog::load(".").unwrap();
    let run = run_subagent(agent, "Go", &catalog, RunOptions::default());
    runtime.block_on(run).unwrap().status
}
