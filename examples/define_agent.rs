//! Defines an agent in code, with its tools and a rule, and runs it.
//!
//! Run it with `cargo run --example define_agent`.

use greenroom::{Action, AgentSpec, Catalog, RunOptions, Status, run_subagent};

/// A scripted model, whose replies come from a file, so no API key is needed. Leave out `.model(…)`
/// below to use a real model.
const SCRIPTED_MODEL: &str = concat!(
    "script/",
    env!("CARGO_MANIFEST_DIR"),
    "/examples/scripts/define_agent.yaml"
);

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let project = tempfile::tempdir()?;
    std::fs::write(
        project.path().join("notes.txt"),
        "The shop opens at nine.\n",
    )?;

    let archivist = AgentSpec::new(
        "archivist",
        "Answers from the notes",
        "Answer from the files, and name them.",
    )
    .tools(["read_file", "grep"])
    .rule("Read", Action::Deny, &[("path", "private/**")]);
    let mut catalog = Catalog::load(project.path())?;
    catalog.add_agent(&archivist)?;

    let options = RunOptions::default().model(SCRIPTED_MODEL);
    let result = run_subagent("archivist", "When does the shop open?", &catalog, options).await?;
    println!("{}", result.transcript.join("\n"));

    assert_eq!(result.status, Status::Completed);
    assert_eq!(result.denied.len(), 1);
    Ok(())
}
