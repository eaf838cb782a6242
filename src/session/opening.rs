//! A session's system prompt and tools. One function makes them, for a preview and for a run alike.

use std::sync::Arc;

use futures_util::future::join_all;
use tokio_util::sync::CancellationToken;

use super::{Session, own_tools, skills};
use crate::catalog::Catalog;
use crate::definition::{Builtin, Diagnostic, ToolKind, limits};
use crate::error::{Error, Result};
use crate::plan::{Plan, Section};
use crate::protocol::{Activity, Level, News, Record};
use crate::provider::{Item, Request, ToolSpec};
use crate::sync::Locked;
use crate::text::{compact_number, one_line, short_digest, tokens};
use crate::tool::{self, Tool, mcp};

#[derive(Default)]
pub struct Toolbox(Vec<Offered>);

pub struct Offered {
    /// What rules match. The model may know it by an alias.
    pub name: String,
    pub kind: ToolKind,
    pub spec: ToolSpec,
    pub is_builtin: bool,
    /// `None` for the tools that the session itself serves.
    pub tool: Option<Arc<dyn Tool>>,
}

/// What the model would be sent. Nothing was started to make it.
pub struct Preview {
    pub sections: Vec<Section>,
    pub tools: Vec<ToolSpec>,
    pub unlisted_skills: Vec<String>,
    pub diagnostics: Vec<Diagnostic>,
    /// The files whose change would change it.
    pub sought: Vec<std::path::PathBuf>,
}

pub fn preview(plan: &Plan, catalog: &Catalog) -> Preview {
    let mut preface = plan.preface(catalog);
    for skill in &preface.preloaded {
        preface.sections.push(Section {
            origin: skill.origin.path.display().to_string(),
            text: skills::unrun(skill, "", catalog).unwrap_or_else(|error| error.in_full()),
        });
    }
    let placeholder = |server: &crate::plan::Server| ToolSpec {
        name: format!("mcp__{}__*", server.name),
        description: format!(
            "[placeholder: the tools of the MCP server `{}`, which a run starts]",
            server.name
        ),
        parameters: serde_json::json!({"type": "object"}),
    };
    let tools = Toolbox::local(plan, catalog, &[])
        .specs()
        .into_iter()
        .chain(plan.servers.iter().map(placeholder))
        .collect();
    Preview {
        sections: preface.sections,
        tools,
        unlisted_skills: preface.unlisted,
        diagnostics: preface.mentions.diagnostics,
        sought: preface.mentions.sought,
    }
}

impl Preview {
    pub fn system(&self) -> String {
        system(&self.sections)
    }

    /// The first request as it would go over the wire.
    pub fn body(&self, plan: &Plan) -> Result<serde_json::Value> {
        let (choice, history) = (
            plan.model.as_ref().map_err(Clone::clone)?,
            [Item::User("[your message]".to_owned())],
        );
        let mut body = Request {
            choice,
            system: &self.system(),
            tools: &self.tools,
            history: &history,
            patience: std::time::Duration::ZERO,
        }
        .body();
        body["model"] = choice.shown.split_once('/').unwrap_or_default().1.into();
        Ok(body)
    }
}

impl Toolbox {
    fn local(plan: &Plan, catalog: &Catalog, added: &[Arc<dyn Tool>]) -> Self {
        let builtin = |builtin: Builtin| {
            let tool = tool::builtin(builtin, catalog.settings.web_search.as_ref());
            let spec = tool
                .as_ref()
                .map(|tool| tool.spec())
                .or_else(|| own_tools::spec(builtin, plan, catalog))?;
            Some(Offered {
                name: spec.name.clone(),
                kind: builtin.kind(),
                spec,
                is_builtin: true,
                tool,
            })
        };
        let mut toolbox = Self(plan.policy.tools.builtins().filter_map(builtin).collect());
        let custom = plan
            .custom_tools
            .iter()
            .map(|tool| Arc::new(tool::Command(tool.clone())) as Arc<dyn Tool>);
        added
            .iter()
            .cloned()
            .chain(custom)
            .for_each(|tool| toolbox.add(tool.spec().name, tool, plan));
        toolbox
    }

    fn add(&mut self, name: String, tool: Arc<dyn Tool>, plan: &Plan) {
        let mut spec = tool.spec();
        spec.parameters = tool::portable(&spec.parameters);
        if plan.policy.tools.contains(&name) && self.find(&spec.name).is_none() {
            self.0.push(Offered {
                name,
                kind: tool.kind(),
                spec,
                is_builtin: false,
                tool: Some(tool),
            });
        }
    }

    pub fn find(&self, name: &str) -> Option<&Offered> {
        self.0
            .iter()
            .find(|offered| offered.spec.name == name || offered.name == name)
    }

    pub fn names(&self) -> Vec<&str> {
        self.0
            .iter()
            .map(|offered| offered.spec.name.as_str())
            .collect()
    }

    fn specs(&self) -> Vec<ToolSpec> {
        self.0.iter().map(|offered| offered.spec.clone()).collect()
    }
}

impl Session {
    /// On first use this starts the session's MCP servers, side by side.
    pub(super) async fn toolbox(&self, cancel: &CancellationToken) -> Arc<Toolbox> {
        if let Some(toolbox) = self.state.locked().toolbox.clone() {
            return toolbox;
        }
        let (plan, catalog, engine) = (self.plan(), self.catalog(), &self.run.engine);
        let mut toolbox = Toolbox::local(&plan, &engine.library.current(), &engine.tools);
        if !plan.servers.is_empty() {
            self.tell(News::Activity(Activity::Waiting(
                "starting MCP servers".to_owned(),
                None,
            )));
            let connections: Vec<_> = plan
                .servers
                .iter()
                .map(|server| engine.hub.connect(server, &catalog.settings))
                .collect();
            let Some(listed) = cancel
                .run_until_cancelled(join_all(
                    connections.iter().map(|each| each.tools(mcp::START_WAIT)),
                ))
                .await
            else {
                return Arc::new(toolbox);
            };
            for tools in listed {
                tools.map_or_else(
                    |failure| self.warn_once(failure),
                    |tools| {
                        tools
                            .into_iter()
                            .for_each(|(name, tool)| toolbox.add(name, tool, &plan))
                    },
                );
            }
            connections
                .iter()
                .filter_map(|each| each.noise())
                .for_each(|noise| self.warn_once(noise));
            self.tell(News::Activity(Activity::Working));
        }
        self.state
            .locked()
            .toolbox
            .insert(Arc::new(toolbox))
            .clone()
    }

    /// Fixes the prompt and the tools, at the first model call.
    pub(super) async fn open(
        self: &Arc<Self>,
        cancel: &CancellationToken,
    ) -> Result<Arc<(String, Vec<ToolSpec>)>> {
        let known = self.state.locked().opening.clone();
        if let Some(opening) = known {
            return Ok(opening);
        }
        let (plan, catalog, tools) = (
            self.plan(),
            self.catalog(),
            self.toolbox(cancel).await.specs(),
        );
        let mut preface = plan.preface(&catalog);
        preface
            .mentions
            .diagnostics
            .iter()
            .filter(|found| found.severity() > crate::definition::Severity::Note)
            .for_each(|found| self.warn_once(found.message.clone()));
        self.report_withheld(&preface.vetted);
        let fingerprint = fingerprint(
            &preface.sections,
            &preface
                .preloaded
                .iter()
                .filter_map(|skill| Some(catalog.open_skill(skill).ok()?.1.value))
                .collect::<Vec<_>>(),
        );
        for skill in &preface.preloaded {
            match self.load_skill(skill, "", &catalog, cancel).await {
                Ok(text) => preface.sections.push(Section {
                    origin: skill.origin.path.display().to_string(),
                    text,
                }),
                Err(error) => self.notice(Level::Warning, error.in_full()),
            }
        }
        let opening = Arc::new((self.run.redact(&system(&preface.sections)), tools));
        if let Some(window) = self
            .window()
            .filter(|window| size(&opening) > window * limits::OPENING_SHARE / 100)
        {
            let mut sizes: Vec<_> = preface
                .sections
                .iter()
                .map(|section| (tokens(&section.text), section.origin.as_str()))
                .collect();
            sizes.push((
                tokens(&serde_json::json!(opening.1).to_string()),
                "the tools",
            ));
            sizes.sort_unstable_by(|one, other| other.cmp(one));
            let largest: Vec<_> = sizes
                .iter()
                .take(3)
                .map(|(size, origin)| format!("{origin} ({})", compact_number(*size as u64)))
                .collect();
            let message = format!(
                "the prompt and tools take {} tokens, more than {}% of the model's window of {window}",
                size(&opening),
                limits::OPENING_SHARE
            );
            return Err(
                Error::new(message).hint(format!("the largest parts are {}", largest.join(", ")))
            );
        }
        if !cancel.is_cancelled() {
            self.record(Record::Opened {
                system: opening.0.clone(),
                tools: opening.1.clone(),
                fingerprint,
            });
            let mut state = self.state.locked();
            (state.opening, state.mentions) = (Some(opening.clone()), preface.mentions);
        }
        Ok(opening)
    }

    /// Tells the model of the agents and skills that have appeared since it was last told.
    pub(super) fn announce_news(&self) {
        let (plan, catalog) = (self.plan(), self.run.engine.library.current());
        let known = self.state.locked().known.take();
        if known
            .as_ref()
            .is_some_and(|(_, then)| Arc::ptr_eq(then, &catalog))
        {
            return self.state.locked().known = known;
        }
        let agents = plan
            .roster(&catalog)
            .into_iter()
            .map(|entry| ("agent", &entry.listing));
        let all: Vec<_> = agents
            .chain(
                plan.skills(&catalog)
                    .into_iter()
                    .map(|entry| ("skill", &entry.listing)),
            )
            .map(|(kind, each)| (format!("{kind} {}", each.name), each))
            .collect();
        let fresh = all.iter().filter(|(key, _)| {
            known
                .as_ref()
                .is_some_and(|(names, _)| !names.contains(key))
        });
        let lines: Vec<_> = fresh
            .take(50)
            .map(|(key, listing)| format!("- {key}: {}", one_line(&listing.description, 300)))
            .collect();
        if !lines.is_empty() {
            self.record(Record::User {
                text: format!("These have become available:\n{}", lines.join("\n")),
                typed: None,
            });
        }
        self.state.locked().known = Some((
            all.into_iter().map(|(key, _)| key).collect(),
            catalog.clone(),
        ));
    }

    pub(super) fn window(&self) -> Option<u64> {
        self.plan()
            .model
            .as_ref()
            .ok()
            .filter(|_| !self.is_scripted())?
            .facts
            .window
    }
}

pub fn size((system, tools): &(String, Vec<ToolSpec>)) -> u64 {
    (tokens(system) + tokens(&serde_json::json!(tools).to_string())) as u64
}

fn system(sections: &[Section]) -> String {
    sections
        .iter()
        .map(|section| section.text.as_str())
        .collect::<Vec<_>>()
        .join("\n\n")
}

/// Of what the agent's author wrote. The date, the folder and the list of skills differ between machines.
fn fingerprint(sections: &[Section], skills: &[String]) -> String {
    let written = sections
        .iter()
        .filter(|section| section.origin.starts_with('/'))
        .map(|section| &section.text);
    short_digest(
        written
            .chain(skills)
            .cloned()
            .collect::<Vec<_>>()
            .join("\n"),
    )
}
