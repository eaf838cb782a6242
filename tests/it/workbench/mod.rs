//! The workbench on a pseudo-terminal, used by keys as a person would.

mod approvals;
mod authoring;
mod browsing;
mod llama;
mod running;
mod screens;
mod terminal;

use std::sync::{Arc, Mutex, mpsc};

use serde_json::{Value, json};

use crate::support::{Answer, Lab, Terminal, calls, say};

const ENTER: &str = "\r";
const ESC: &str = "\x1b";
const TAB: &str = "\t";
const UP: &str = "\x1b[A";
const DOWN: &str = "\x1b[B";
const END: &str = "\x1b[F";
const PAGE_UP: &str = "\x1b[5~";
const CTRL_C: &str = "\x03";
const CTRL_N: &str = "\x0e";
const CTRL_S: &str = "\x13";
const CTRL_Y: &str = "\x19";

/// Waits for a card with all of `shown`, lets its guard pass, and presses a key.
#[track_caller]
fn answer(ui: &Terminal, shown: &[&str], key: &str) {
    ui.until(&[shown, &[" waiting"]].concat());
    std::thread::sleep(std::time::Duration::from_millis(500));
    ui.press(&[key]);
}

fn task(agent: &str) -> (&'static str, Value) {
    (
        "task",
        json!({"agent": agent, "instruction": format!("Job for {agent}")}),
    )
}

/// An agent `chief` that calls all the children in one reply, and then says ALLDONE.
fn delegate(lab: &Lab, children: &[&str]) {
    ["chief"]
        .iter()
        .chain(children)
        .for_each(|name| _ = lab.agent(name, ""));
    lab.model.script(
        "<<chief>>",
        [
            calls(&children.iter().map(|name| task(name)).collect::<Vec<_>>()),
            say("ALLDONE"),
        ],
    );
}

/// A reply that says what the test sends, until the sender is dropped.
fn dictated() -> (mpsc::Sender<String>, Answer) {
    let (sender, pieces) = mpsc::channel();
    let pieces = Arc::new(Mutex::new(pieces));
    let reply = Answer::stream(move || {
        let pieces = pieces.clone();
        std::iter::from_fn(move || pieces.lock().unwrap().recv().ok())
    });
    (sender, reply)
}

fn without_a_model(lab: &mut Lab) {
    lab.env
        .retain(|name, _| !name.ends_with("_KEY") && name != "GREENROOM_MODEL");
}

fn until_gone(ui: &Terminal, text: &str) -> String {
    ui.until_that(|screen| !screen.contains(text))
}
