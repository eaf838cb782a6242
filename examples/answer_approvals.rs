//! Approves or denies calls in code.
//!
//! Run it with `cargo run --example answer_approvals`.

use greenroom::{AgentSpec, Catalog, RunOptions, run_subagent};

/// A scripted model, whose replies come from a file, so no API key is needed. Leave out `.model(…)`
/// below to use a real model.
const SCRIPTED_MODEL: &str = concat!(
    "script/",
    env!("CARGO_MANIFEST_DIR"),
    "/examples/scripts/answer_approvals.yaml"
);

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let project = tempfile::tempdir()?;
    let mut catalog = Catalog::load(project.path())?;
    catalog.add_agent(
        &AgentSpec::new("writer", "Writes documents", "Write what is asked for.")
            .tools(["write_file"]),
    )?;

    let options = RunOptions::default()
        .model(SCRIPTED_MODEL)
        .on_approval(|approval| async move {
            // A guarded call is for a person to decide.
            let allowed = !approval.guarded && approval.title.ends_with(".md");
            println!(
                "{} {}\n{}allowed: {allowed}\n",
                approval.chain.join(" › "),
                approval.title,
                approval.detail
            );
            allowed
        });
    let result = run_subagent("writer", "Start the project", &catalog, options).await?;
    println!("{}", result.transcript.join("\n"));

    assert_eq!(result.files_changed, ["README.md"]);
    assert_eq!(result.denied.len(), 1);
    Ok(())
}
