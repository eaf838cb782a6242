//! Follows a bundled agent and its child as they work: `cargo run --example stream_events`.

use greenroom::{Catalog, RunOptions, Status, run_subagent};

/// The model's turns are played from a file, so no key is needed. Leave `.model(…)` out to use a real one.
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
            let (indent, fields) = (
                if event.parent().is_some() { "    " } else { "" },
                event.json(),
            );
            match (event.kind(), event.text()) {
                ("session_started", _) => {
                    println!(
                        "{indent}{} starts (scripted: {})",
                        fields["agent"], fields["scripted"]
                    )
                }
                ("tool_call", _) => println!(
                    "{indent}calls {} with {}",
                    fields["tool"], fields["arguments"]
                ),
                ("text_delta", Some(text)) => {
                    println!("{indent}says {text:?}");
                    streamed.push_str(text);
                }
                ("session_ended", _) => println!("{indent}ends as {}", fields["status"]),
                _ => {}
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
