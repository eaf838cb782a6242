//! `prompt` and `explain`: what an agent would be sent, and what would become of a call.

use clap::Args;
use serde_json::json;

use super::arguments::Json;
use super::{Exit, output};
use crate::catalog::Catalog;
use crate::error::{Error, Result};
use crate::plan::Plan;
use crate::session::preview;
use crate::text::{compact_number, one_line, tokens};

#[derive(Args)]
pub struct Prompt {
    /// The agent; with none, the active profile
    agent: Option<String>,
    /// Print the body of the first request, as it would be sent
    #[arg(long, conflicts_with = "json")]
    request: bool,
    #[command(flatten)]
    format: Json,
}

#[derive(Args)]
pub struct Explain {
    /// The agent that makes the call
    agent: String,
    /// The tool
    tool: String,
    /// The command, path, address or name that it is given; or its arguments as JSON
    #[arg(default_value = "", allow_hyphen_values = true)]
    subject: String,
    /// The agent's ancestors, root first
    #[arg(long, value_delimiter = ',', value_name = "A,B")]
    via: Vec<String>,
    #[command(flatten)]
    format: Json,
}

impl Prompt {
    pub(super) fn run(self, catalog: &Catalog) -> Result<Exit> {
        let plan = plan(self.agent.as_slice(), catalog)?;
        let preview = preview(&plan, catalog);
        preview.diagnostics.iter().for_each(|found| {
            output::note(format!("{}: {}", found.severity(), Error::from(found)))
        });
        plan.withheld()
            .for_each(|item| output::note(format!("not trusted: {item}")));
        if self.request {
            return output::json(&preview.body(&plan)?);
        } else if self.format.json {
            let sections: Vec<_> = preview
                .sections
                .iter()
                .map(|section| json!({"origin": section.origin, "tokens": tokens(&section.text)}))
                .collect();
            return output::json(
                &json!({"system": preview.system(), "tools": preview.tools, "sections": sections}),
            );
        }
        let heading = |title: &str, text: &str| {
            output::heading(&format!(
                "── {title} (about {} tokens)",
                compact_number(tokens(text) as u64)
            ))
        };
        for section in &preview.sections {
            heading(&catalog.env().show(section.origin.as_ref()), &section.text);
            output::line(format!("{}\n", section.text));
        }
        heading("tools", &json!(preview.tools).to_string());
        preview.tools.iter().for_each(|tool| {
            output::line(format!(
                "{}: {}",
                tool.name,
                one_line(&tool.description, 200)
            ))
        });
        Ok(Exit::Success)
    }
}

impl Explain {
    pub(super) fn run(self, catalog: &Catalog) -> Result<Exit> {
        let plan = plan(&[self.via, vec![self.agent]].concat(), catalog)?;
        let verdict = plan.explain(&self.tool, &self.subject, catalog)?;
        if self.format.json {
            let rule = verdict
                .rule
                .as_ref()
                .map(|rule| json!({"path": rule.origin.path.to_string_lossy(), "line": rule.origin.line}));
            return output::json(
                &json!({"action": verdict.action, "reason": verdict.reason, "rule": rule, "guarded": verdict.guarded}),
            );
        }
        output::heading(&format!(
            "{}{}",
            verdict.action,
            if verdict.guarded {
                " (guarded: only a person can allow it)"
            } else {
                ""
            }
        ));
        output::line(&verdict.reason);
        verdict.rule.iter().for_each(|rule| {
            output::line(format!(
                "{}:{}",
                rule.origin.path.display(),
                rule.origin.line
            ))
        });
        Ok(Exit::Success)
    }
}

/// The plan of the last of a chain of agents. The active profile's name stands for itself.
fn plan(chain: &[String], catalog: &Catalog) -> Result<Plan> {
    let mut plan = None;
    for name in chain {
        plan = Some(match (catalog.agents.get(name), plan) {
            (Err(_), None) if name == catalog.profile_name() => Plan::profile(catalog)?,
            (entry, parent) => {
                let entry = entry?;
                let agent = entry.value()?;
                parent.map_or_else(
                    || Plan::root(agent, catalog),
                    |parent: Plan| parent.child(agent, catalog),
                )?
            }
        });
    }
    plan.map_or_else(|| Plan::profile(catalog), Ok)
}
