//! Gives an agent a tool that is written in Rust.
//!
//! Run it with `cargo run --example add_tool`.

use std::sync::{Arc, Mutex};

use greenroom::{
    Action, AgentSpec, Catalog, RunOptions, Tool, ToolFuture, ToolKind, ToolResult, run_subagent,
};
use serde_json::{Value, json};

/// A scripted model, whose replies come from a file, so no API key is needed. Leave out `.model(…)`
/// below to use a real model.
const SCRIPTED_MODEL: &str = concat!(
    "script/",
    env!("CARGO_MANIFEST_DIR"),
    "/examples/scripts/add_tool.yaml"
);

/// A tool that takes pears out of a stock that the program owns.
struct Sell {
    stock: Arc<Mutex<u64>>,
}

impl Tool for Sell {
    fn name(&self) -> &str {
        "sell"
    }

    fn description(&self) -> &str {
        "Sells pears, and says how many are left"
    }

    fn kind(&self) -> ToolKind {
        ToolKind::Write
    }

    fn parameters(&self) -> Value {
        json!({
            "type": "object",
            "properties": {"count": {"type": "integer", "minimum": 1}},
            "required": ["count"],
        })
    }

    fn call(&self, arguments: Value) -> ToolFuture<'_> {
        Box::pin(async move {
            let mut stock = self.stock.lock().unwrap();
            let count = arguments["count"].as_u64().unwrap_or_default();
            if count > *stock {
                return ToolResult::error(format!("only {stock} are left"))
                    .with_recovery_hint("sell fewer");
            }
            *stock -= count;
            ToolResult::new(format!("{stock} are left"))
        })
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let project = tempfile::tempdir()?;
    let stock = Arc::new(Mutex::new(7));
    let mut catalog = Catalog::load(project.path())?;
    catalog.add_tool(Sell {
        stock: stock.clone(),
    });
    // Without the rule, each call would need approval.
    let clerk = AgentSpec::new("clerk", "Sells pears", "Sell what is asked for.");
    catalog.add_agent(&clerk.tools(["sell"]).rule("sell", Action::Allow, &[]))?;

    let options = RunOptions::default().model(SCRIPTED_MODEL);
    let result = run_subagent("clerk", "Two pears, please", &catalog, options).await?;
    println!("{}", result.transcript.join("\n"));

    assert_eq!(*stock.lock().unwrap(), 5);
    Ok(())
}
