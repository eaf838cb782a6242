//! Follows a bundled agent and its child as they work.
//!
//! Run it with `cargo run --example stream_events`.

use greenroom::{Catalog, Event, RunOptions, Status, run_subagent};

/// A scripted model, whose replies come from a file, so no API key is needed. Leave out `.model(…)`
/// below to use a real model.
const SCRIPTED_MODEL: &str = concat!(
    "script/",
    env!("CARGO_MANIFEST_DIR"),
    "/examples/scripts/stream_events.yaml"
);

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let project = tempfile::tempdir()?;
    std::fs::write(
        project.path().join("cart.py"),
        "def total(prices):\n    return sum(prices)\n",
    )?;
    let catalog = Catalog::load(project.path())?;

    // The callback should not block, so it only hands each event to another task.
    let (sender, mut events) = tokio::sync::mpsc::unbounded_channel();
    let options = RunOptions::default()
        .model(SCRIPTED_MODEL)
        .on_event(move |event| _ = sender.send(event.clone()));
    let printer = tokio::spawn(async move {
        let mut streamed = String::new();
        while let Some(event) = events.recv().await {
            print_event(&event);
            if event.kind() == "text_delta" {
                streamed.push_str(event.text().unwrap_or_default());
            }
        }
        streamed
    });
    let result = run_subagent("lead", "Where is the total computed?", &catalog, options).await?;

    assert_eq!(result.status, Status::Completed);
    assert_eq!(
        printer.await?,
        "It is at cart.py:1.The total is computed in cart.py."
    );
    Ok(())
}

/// Prints a line for an event, indented if it is the child's.
fn print_event(event: &Event) {
    let fields = event.json();
    let line = match event.kind() {
        "session_started" => format!(
            "{} starts (scripted: {})",
            fields["agent"], fields["scripted"]
        ),
        "tool_call" => format!("calls {} with {}", fields["tool"], fields["arguments"]),
        "text_delta" => format!("says {}", fields["text"]),
        "session_ended" => format!("ends as {}", fields["status"]),
        _ => return,
    };
    let indent = if event.parent().is_some() { "    " } else { "" };
    println!("{indent}{line}");
}
