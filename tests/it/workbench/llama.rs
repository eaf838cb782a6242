//! An opt-in test of the workbench against a real llama-server.

use super::helpers::*;
use super::keys::*;
use crate::support::{Lab, Llama, wait_for};

#[test]
#[ignore = "needs llama-server and a model; see support/llama.rs"]
fn a_real_models_reply_streams_into_a_panel_and_its_call_runs_once_approved() {
    for model in ["anthropic/smol", "openai-chat/smol"] {
        let mut lab = Lab::new();
        let _server = Llama::start(&mut lab);
        lab.agent("chief", "");
        lab.write(
            ".greenroom/agents/poet.md",
            "---\nname: poet\ndescription: Talks\ntools: []\n---\nYou are a helpful assistant.",
        );
        Llama::agent(&lab, "runner", "max_turns: 1");
        let ui = lab.open(&["--model", model, "--agent", "chief"]);

        ui.press(&["@poet What is the capital of France?", ENTER]);
        ui.wait_for(&["Paris"]);
        println!("{}", ui.wait_for(&["chief ✓"]));

        ui.press(&[&format!("@runner {}", Llama::GOAL), ENTER]);
        println!(
            "{}",
            ui.wait_for(&["chief › runner wants to run a command", "$ touch hello.txt"])
        );
        assert!(!lab.path("hello.txt").exists());
        answer_card(&ui, &[], CTRL_Y);
        wait_for(|| lab.path("hello.txt").exists());
    }
}
