//! The Rules tab: the rules in force, and the verdict on a call that is only typed.

use super::page::Maker;
use crate::catalog::Listing;
use crate::definition::{Action, Builtin, Condition, Rule};
use crate::error::Result;
use crate::plan::Plan;
use crate::policy::RuleSource;
use crate::tui::rich::paint::*;
use crate::tui::rich::{Line, Span, line, span};

fn verdict(action: Action) -> Span {
    let paint = match action {
        Action::Allow => GOOD,
        Action::Ask => WARNING,
        Action::Deny => ERROR,
    };
    span(format!("{:<6}", action.name()), paint | STRONG)
}

impl Maker<'_> {
    pub fn rules(&mut self, listing: &Listing) -> Result<()> {
        let (plan, settings) = (self.plan(listing)?, &self.catalog.settings);
        self.try_call(&plan);
        self.add(
            plan.policy
                .read_only
                .as_ref()
                .map(|why| line(format!("Nothing may be written: {why}"), WARNING)),
        );
        self.add(
            plan.policy
                .never_asks
                .then(|| line("It never asks: what would ask is denied.", WARNING)),
        );
        let lists: Vec<_> = plan
            .policy
            .lists
            .iter()
            .filter(|binding| !binding.list.rules.is_empty())
            .collect();
        for binding in &lists {
            let source = match &binding.source {
                RuleSource::Settings => "Settings".to_owned(),
                RuleSource::Own => "Its own rules".to_owned(),
                RuleSource::Ancestor(name) => format!("Inherited from {name}"),
            };
            let module = binding
                .list
                .module
                .map(|module| format!(", from {module}"))
                .unwrap_or_default();
            self.section(
                &source,
                &format!("the {} decides{module}", binding.list.order),
            );
            self.add(
                binding
                    .list
                    .rules
                    .iter()
                    .flat_map(|rule| self.rule(rule))
                    .collect::<Vec<_>>(),
            );
        }
        let grants = settings
            .trust
            .project
            .grants
            .iter()
            .filter(|grant| grant.agent == plan.name());
        self.titled(
            "Granted by you",
            grants
                .map(|grant| line(grant.scope.to_string(), PLAIN).after(verdict(Action::Allow)))
                .collect(),
        );

        self.section(
            "Where no rule decides",
            if lists.len() > 1 {
                "between lists, the strictest wins"
            } else {
                ""
            },
        );
        let defaults = [
            (
                Action::Allow,
                "reading in the project, delegating, loading skills, planning and asking you",
            ),
            (
                Action::Ask,
                "writing, commands, the network, MCP tools, secret files, and anything outside the project",
            ),
            (Action::Deny, "any tool that it does not have"),
        ];
        self.add(defaults.map(|(action, what)| line(what, PLAIN).after(verdict(action))));

        let unapplied = settings
            .foreign
            .iter()
            .filter(|(dialect, _)| **dialect != plan.agent.dialect);
        let files = unapplied
            .flat_map(|(dialect, foreign)| foreign.files.iter().map(move |file| (dialect, file)));
        let note = |(dialect, file): (_, &std::path::PathBuf)| {
            line(
                format!("{}: it binds only {dialect} agents", self.show(file)),
                MUTED,
            )
        };
        self.titled(
            "Not applied",
            files.filter(|(_, file)| file.exists()).map(note).collect(),
        );
        Ok(())
    }

    fn rule(&self, rule: &Rule) -> Vec<Line> {
        let conditions = rule
            .conditions
            .iter()
            .map(|condition| span(format!(" {condition}"), CODE));
        let mut said: Vec<_> = [span(rule.tool.to_string(), PLAIN)]
            .into_iter()
            .chain(conditions)
            .collect();
        said.push(self.origin(&rule.origin));
        said.extend(rule.withheld.then(|| span("  off until trusted", WARNING)));
        let message = rule
            .message
            .as_ref()
            .map(|message| line(message, QUOTE).indented(6));
        let (env, patterns) = (
            self.catalog.env(),
            rule.conditions.iter().flat_map(|each| {
                if let Condition::Path(all) = each {
                    &all[..]
                } else {
                    &[]
                }
            }),
        );
        let anchors = patterns
            .map(|pattern| (pattern, pattern.anchor(&env.anchors())))
            .filter(|(_, anchor)| *anchor != env.project);
        let anchors = anchors.map(|(pattern, anchor)| {
            line(
                format!("{} starts at {}", pattern.text(), anchor.display()),
                MUTED,
            )
            .indented(6)
        });
        [Line::new(said).after(verdict(rule.action))]
            .into_iter()
            .chain(anchors)
            .chain(message)
            .collect()
    }

    /// What is typed may mean several calls, and each gets its verdict.
    fn try_call(&mut self, plan: &Plan) {
        let typed = self.request.probe.trim();
        let (first, rest) = typed.split_once(' ').unwrap_or((typed, ""));
        let is_tool = first.parse::<Builtin>().is_ok()
            || first.contains("__")
            || self.catalog.tools.iter().any(|tool| tool.name == first);
        let readings = match typed {
            "" => return,
            _ if typed.contains("://") && rest.is_empty() => {
                vec![(Builtin::WebFetch.name(), typed)]
            }
            _ if is_tool && first == Builtin::Grep.name() => {
                vec![(Builtin::Bash.name(), typed), (first, rest)]
            }
            _ if is_tool => vec![(first, rest)],
            _ if rest.is_empty() && typed.contains(['/', '.']) => {
                [Builtin::ReadFile, Builtin::WriteFile]
                    .map(|tool| (tool.name(), typed))
                    .into_iter()
                    .chain(
                        typed
                            .starts_with("./")
                            .then_some((Builtin::Bash.name(), typed)),
                    )
                    .collect()
            }
            _ => vec![(Builtin::Bash.name(), typed)],
        };
        self.section("Verdict", "");
        for (tool, subject) in readings {
            let call = Line::new([span(tool, FUNCTION), span(format!(" {subject}"), PLAIN)]);
            match plan.explain(tool, subject, self.catalog) {
                Ok(found) => {
                    let guard = if found.guarded {
                        "guarded, so only a person can allow it: "
                    } else {
                        ""
                    };
                    self.add([
                        call.after(verdict(found.action)),
                        line(format!("{guard}{}", found.reason), MUTED).indented(6),
                    ]);
                }
                Err(error) => {
                    self.add([call.indented(6), line(error.in_full(), ERROR).indented(6)])
                }
            }
        }
    }
}
