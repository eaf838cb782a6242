//! The Plan and Prompt tabs: the merged configuration, and what the model is sent.

use super::overview::about_tokens;
use super::page::{Maker, finding};
use crate::catalog::Listing;
use crate::definition::{Module, Origin};
use crate::error::Result;
use crate::plan::Plan;
use crate::session::{preview, sandbox_caveat};
use crate::text::{count, one_line};
use crate::tui::rich::paint::*;
use crate::tui::rich::syntax::Painted;
use crate::tui::rich::{Line, Span, labelled, line, span};

impl Maker<'_> {
    pub fn merged(&mut self, listing: &Listing) -> Result<()> {
        let plan = self.plan(listing)?;
        self.section("Session", "as it runs on its own");
        let model = match &plan.model {
            Ok(choice) => vec![
                span(&choice.shown, PLAIN),
                self.set_by(&choice.origin, listing),
            ],
            Err(error) => vec![span(error.in_full(), WARNING)],
        };
        self.add([labelled("model", model)]);
        if let Ok(choice) = &plan.model {
            let asked = &choice.parameters;
            self.list("temperature", asked.temperature);
            self.list("max tokens", asked.max_tokens);
            self.list("effort", &asked.effort);
        }
        let tools = plan
            .policy
            .tools
            .names()
            .into_iter()
            .chain(plan.custom_tools.iter().map(|tool| tool.name.clone()));
        let tools = Some(tools.collect::<Vec<_>>().join(", "))
            .filter(|names| !names.is_empty())
            .unwrap_or("none".to_owned());
        self.add([labelled(
            "tools",
            [span(tools, PLAIN), self.set_by(&plan.tools_origin, listing)],
        )]);
        self.fact(
            "sandbox",
            sandbox_caveat(self.catalog.env()).map_or(plan.sandbox.to_string(), |caveat| {
                format!("{}; {caveat}", plan.sandbox)
            }),
        );
        self.list(
            "writable",
            plan.writable
                .iter()
                .map(|path| self.show(path))
                .collect::<Vec<_>>(),
        );
        self.fact(
            "limits",
            format!(
                "{} model calls a turn, {} s a command",
                plan.max_turns,
                plan.shell_timeout.as_secs()
            ),
        );

        let notes = plan
            .notes
            .iter()
            .map(|note| line(note, PLAIN).after(span("· ", WARNING)));
        let withheld = plan.withheld().map(|item| {
            line(format!("off until trusted: {item}"), PLAIN).after(span("! ", WARNING))
        });
        self.titled(
            "Unavailable, and other notes",
            notes.chain(withheld).collect(),
        );
        let session = [plan.orchestrator.clone(), plan.context.clone()];
        let groups = [
            ("Loop and context", &session[..]),
            ("Providers", &plan.providers),
            ("Tool modules", &plan.tool_modules),
            ("Hook modules", &plan.hook_modules),
        ];
        for (title, modules) in groups {
            self.titled(
                title,
                modules
                    .iter()
                    .flat_map(|module| self.module(module, listing))
                    .collect(),
            );
        }
        let marked =
            |text: String, origin| Line::new([span(text, PLAIN), self.set_by(origin, listing)]);
        let hooks = plan
            .hooks
            .iter()
            .map(|hook| marked(hook.to_string(), &hook.origin))
            .collect();
        let servers = plan
            .servers
            .iter()
            .map(|each| {
                marked(
                    format!("{}: {}", each.name, each.shown.transport),
                    &each.shown.origin,
                )
            })
            .collect();
        let context = plan
            .context_files
            .iter()
            .map(|file| marked(file.value.clone(), &file.origin))
            .collect();
        for (title, lines) in [
            ("Hooks", hooks),
            ("MCP servers", servers),
            ("Context files", context),
        ] {
            self.titled(title, lines);
        }
        Ok(())
    }

    pub fn prompt(&mut self, listing: &Listing) -> Result<()> {
        let plan = self.plan(listing)?;
        let preview = preview(&plan, self.catalog);
        self.page.sought.clone_from(&preview.sought);
        if self.request.shows_body {
            return self.body(&plan, &preview);
        }
        let tools = serde_json::json!(preview.tools).to_string();
        let whole = about_tokens(&format!("{}{tools}", preview.system()));
        self.add([line(
            format!(
                "{} and {}, {whole}",
                count(preview.sections.len(), "section"),
                count(preview.tools.len(), "tool")
            ),
            STRONG,
        )]);
        self.add(
            preview
                .diagnostics
                .iter()
                .flat_map(|found| finding(found, "")),
        );
        for section in &preview.sections {
            self.section(
                &self.show(section.origin.as_ref()),
                &about_tokens(&section.text),
            );
            self.add(Painted::new(&section.text, "md", self.colours).lines());
        }
        self.titled(
            "Skills past the cap, found only by search",
            preview
                .unlisted_skills
                .chunks(200)
                .map(|names| line(names.join(", "), MUTED))
                .collect(),
        );
        self.section("tools", &about_tokens(&tools));
        let tool = |tool: &crate::provider::ToolSpec| {
            Line::new([
                span(&tool.name, FUNCTION),
                span(format!("  {}", one_line(&tool.description, 2_000)), PLAIN),
            ])
            .after(span("• ", MUTED))
        };
        self.add(preview.tools.iter().map(tool));
        Ok(())
    }

    /// Nothing, if there are no lines.
    pub fn titled(&mut self, title: &str, lines: Vec<Line>) {
        if !lines.is_empty() {
            self.section(title, "");
            self.add(lines);
        }
    }

    fn body(&mut self, plan: &Plan, preview: &crate::session::Preview) -> Result<()> {
        let body = preview.body(plan)?;
        self.section(
            "The first request",
            &format!("{} bytes, and then the message", body.to_string().len()),
        );
        self.add(Painted::new(&format!("{body:#}"), "json", self.colours).lines());
        Ok(())
    }

    fn set_by(&self, origin: &Origin, listing: &Listing) -> Span {
        match origin {
            _ if origin.path == listing.origin.path => {
                span(format!("  set here, line {}", origin.line), GOOD)
            }
            _ if *origin == Origin::default() => span("  by default", MUTED),
            // A flag or a variable.
            _ if origin.path.is_relative() => {
                span(format!("  from {}", origin.path.display()), MUTED)
            }
            _ => span(format!("  from {origin}"), MUTED),
        }
    }

    fn module(&self, module: &Module, listing: &Listing) -> Vec<Line> {
        let settings = module.config.iter().map(|(key, setting)| {
            let mut said = vec![
                span(format!("{key}: "), PROPERTY),
                span(setting.shown(key).to_string(), PLAIN),
                self.set_by(&setting.origin, listing),
            ];
            said.extend(
                setting
                    .overrides
                    .as_ref()
                    .map(|earlier| span(format!(", over {earlier}"), WARNING)),
            );
            Line::new(said).indented(2)
        });
        [Line::new([
            span(&module.id, PLAIN),
            self.set_by(&module.origin, listing),
        ])]
        .into_iter()
        .chain(settings)
        .collect()
    }
}
