//! What arrives between model calls: messages, `/commands`, and calls made by hand.

use std::sync::Arc;

use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::Session;
use super::attachments::Author;
use super::gate::Caller;
use super::hooks::Moment;
use crate::catalog::{Catalog, Entry, Matcher};
use crate::definition::{Agent, Builtin, Origin, Prompt, Trigger};
use crate::dialect::{Arguments, fill_inputs};
use crate::error::{Error, Result};
use crate::plan::{Plan, with_prompt};
use crate::protocol::{Level, Record, UserMessage};
use crate::provider::ToolCall;
use crate::sync::Locked;
use crate::text::{suggest, tagged};

#[derive(Debug, Clone)]
pub enum Input {
    /// A person's own words, in which commands and mentions count.
    Typed(UserMessage),
    /// A prompt file's command, for a session that already has its agent and tools.
    Prompt(String),
    /// A model's words, which are never searched for anything.
    Task(String),
    Context(String),
}

/// `/name rest`. A path such as `/etc/hosts` is none.
pub fn slash_command(text: &str) -> Option<(&str, &str)> {
    let text = text.trim().strip_prefix('/')?;
    let (name, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (!name.is_empty() && !name.contains('/')).then(|| (name, rest.trim()))
}

impl Input {
    /// Fails on an unknown command, and on a message for which there is no model.
    pub(super) fn check(&self, plan: &Plan, catalog: &Catalog, may_lack_model: bool) -> Result<()> {
        let text = match self {
            Self::Typed(message) => message.text(),
            Self::Prompt(text) | Self::Task(text) | Self::Context(text) => text,
        };
        match slash_command(text).filter(|_| matches!(self, Self::Typed(_) | Self::Prompt(_))) {
            _ if text.trim().is_empty() => {
                return Err(Error::new("the goal is empty").hint("say what the agent should do"));
            }
            _ if text.starts_with('!') && matches!(self, Self::Typed(_)) => return Ok(()),
            Some(("call", _)) => return Ok(()),
            Some((name, _)) if catalog.prompts.find(name).is_none() => {
                let names = catalog
                    .prompts
                    .listings()
                    .chain(catalog.skills.listings())
                    .map(|listing| listing.name.as_str());
                let unknown = || {
                    Error::new(format!("there is no skill or prompt file named `{name}`")).hint(
                        suggest(name, names, "`greenroom skills list` shows the skills"),
                    )
                };
                let skill = catalog.skills.find(name).ok_or_else(unknown)?;
                if skill.value()?.hidden {
                    return Err(
                        Error::new(format!("the skill `{name}` is for the model alone"))
                            .hint("remove `user-invocable: false` to make it a command"),
                    );
                }
            }
            _ => {}
        }
        if may_lack_model {
            Ok(())
        } else {
            plan.model.as_ref().map(drop).map_err(Clone::clone)
        }
    }
}

impl Session {
    /// Takes all that has arrived, and says whether any of it calls for a reply.
    pub(super) async fn take_inbox(self: &Arc<Self>, cancel: &CancellationToken) -> Result<bool> {
        let mut wants_reply = false;
        let next = || self.state.locked().inbox.pop_front();
        while let Some(input) = (!cancel.is_cancelled()).then(next).flatten() {
            wants_reply |= match input {
                Input::Context(text) => {
                    self.record(Record::User {
                        text: tagged("context", None, &text),
                        typed: None,
                    });
                    false
                }
                Input::Task(text) => self.say(text.clone(), text, cancel).await?,
                Input::Prompt(text) => {
                    self.take_typed(UserMessage::pasted(text), true, cancel)
                        .await?
                }
                Input::Typed(message) => self.take_typed(message, false, cancel).await?,
            };
        }
        Ok(wants_reply)
    }

    async fn take_typed(
        self: &Arc<Self>,
        message: UserMessage,
        is_set_up: bool,
        cancel: &CancellationToken,
    ) -> Result<bool> {
        let typed = message.text().to_owned();
        self.state.locked().latest_message = message.clone();
        let is_first = self.state.locked().history.items.is_empty();
        let library = &self.run.engine.library;
        let catalog = if is_first {
            library.current()
        } else {
            library.reload_async().await
        };
        Input::Typed(message.clone()).check(&self.plan(), &catalog, true)?;
        let addressed = typed
            .strip_prefix('@')
            .and_then(|rest| rest.split_once(char::is_whitespace))
            .filter(|(name, _)| !name.contains('/') && catalog.agents.find(name).is_some());
        if let Some(line) = typed.strip_prefix('!') {
            return Ok(self
                .by_hand(
                    &typed,
                    Builtin::Bash.name(),
                    json!({"command": line.trim()}).to_string(),
                    cancel,
                )
                .await);
        } else if let Some((agent, task)) = addressed {
            return Ok(self
                .by_hand(
                    &typed,
                    Builtin::Task.name(),
                    json!({"agent": agent, "instruction": task.trim()}).to_string(),
                    cancel,
                )
                .await);
        }
        let Some((name, rest)) = slash_command(&typed) else {
            let text = Origin::default().holding(typed.clone());
            let files = self.attachments(&text, &Author::User(&message), &catalog);
            let skill = self.matched_skill(&typed, &catalog, cancel).await;
            return self
                .say(
                    files
                        .into_iter()
                        .chain(skill)
                        .chain([typed.clone()])
                        .collect::<Vec<_>>()
                        .join("\n\n"),
                    typed,
                    cancel,
                )
                .await;
        };
        if name == "call" {
            let (tool, arguments) = rest.split_once(char::is_whitespace).unwrap_or((rest, "{}"));
            return Ok(self
                .by_hand(&typed, tool, arguments.to_owned(), cancel)
                .await);
        } else if let Some(prompt) = catalog.prompts.find(name) {
            return self
                .run_prompt(prompt, rest, &typed, is_set_up, &catalog, cancel)
                .await;
        }
        let skill = catalog.skills.get(name)?;
        if skill.parsed().fork {
            return Ok(self
                .by_hand(
                    &typed,
                    Builtin::LoadSkill.name(),
                    json!({"skill_name": skill.name, "arguments": rest}).to_string(),
                    cancel,
                )
                .await);
        }
        let text = self.load_skill(skill, rest, &catalog, cancel).await?;
        self.say(text, typed.clone(), cancel).await
    }

    /// Adds a message, unless a hook blocks it.
    async fn say(
        self: &Arc<Self>,
        text: String,
        typed: String,
        cancel: &CancellationToken,
    ) -> Result<bool> {
        let said = self
            .run_hooks(
                Trigger::BeforeAgent,
                Moment {
                    prompt: Some(typed.clone()),
                    ..Moment::default()
                },
                cancel,
            )
            .await;
        if let Some(reason) = said.block {
            return Err(Error::new(format!("a hook blocked the message: {reason}")));
        }
        let planning = self.state.locked().is_planning.then(|| "First read what you need, and write your plan with `todo`. Nothing can be changed until the plan is accepted.".to_owned());
        self.record(Record::User {
            text: std::iter::once(text)
                .chain(said.context)
                .chain(planning)
                .collect::<Vec<_>>()
                .join("\n\n"),
            typed: Some(typed),
        });
        Ok(true)
    }

    /// Makes a call as the agent. The model learns of it with the next message, and is not called now.
    async fn by_hand(
        self: &Arc<Self>,
        typed: &str,
        tool: &str,
        arguments: String,
        cancel: &CancellationToken,
    ) -> bool {
        self.record(Record::User {
            text: format!("I made this call myself: {typed}"),
            typed: Some(typed.to_owned()),
        });
        let finished = self
            .call(
                &ToolCall {
                    id: ToolCall::fresh_id(),
                    name: tool.to_owned(),
                    arguments,
                    stub: None,
                },
                Caller::Person,
                cancel,
            )
            .await;
        self.record(Record::User {
            text: tagged("result", None, &finished.result.for_model()),
            typed: None,
        });
        false
    }

    async fn run_prompt(
        self: &Arc<Self>,
        prompt: &Entry<Prompt>,
        rest: &str,
        typed: &str,
        is_set_up: bool,
        catalog: &Arc<Catalog>,
        cancel: &CancellationToken,
    ) -> Result<bool> {
        let (overlay, mut arguments) = (&prompt.value()?.overlay, Arguments::parse(rest));
        for key in fill_inputs(&overlay.instruction.value, &arguments).1 {
            match self
                .ask_person(
                    format!("/{} needs a value for `{key}`", prompt.name),
                    Vec::new(),
                    cancel,
                )
                .await
            {
                Some(value) => arguments.set(&key, value),
                None => self.notice(
                    Level::Warning,
                    format!(
                        "/{} got no value for `{key}`; give it as {key}=VALUE",
                        prompt.name
                    ),
                ),
            }
        }
        let files = self.attachments(&overlay.instruction, &Author::PromptFile, catalog);
        let text = files
            .into_iter()
            .chain([
                fill_inputs(&overlay.instruction.value, &arguments).0,
                arguments.free,
            ])
            .collect::<Vec<_>>()
            .join("\n\n");
        self.warn_of_findings(&prompt.diagnostics);
        if is_set_up
            || (prompt.parsed().agent.is_none()
                && overlay.tools.is_none()
                && overlay.removed_tools.is_empty()
                && overlay.rules.is_empty()
                && overlay.models.is_empty())
        {
            return self
                .say(text.trim_end().to_owned(), typed.to_owned(), cancel)
                .await;
        }
        // A session's prompt and tools are fixed, so a prompt file that sets its own gets a session of its own.
        let named = prompt
            .parsed()
            .agent
            .as_ref()
            .map(|name| {
                catalog
                    .agents
                    .get(&name.value)
                    .and_then(|entry| entry.value().cloned())
            })
            .transpose()?;
        let base = named.map_or_else(
            || {
                self.agent
                    .clone()
                    .unwrap_or_else(|| Agent::clone(&self.plan().agent))
            },
            |agent| Agent::clone(&agent),
        );
        self.record(Record::User {
            text: format!("I ran {typed}"),
            typed: Some(typed.to_owned()),
        });
        let child = self.spawn_child(
            with_prompt(&base, prompt.value()?),
            catalog.clone(),
            None,
            false,
        )?;
        let result = self
            .await_child(&child, vec![Input::Task(text)], cancel)
            .await;
        self.record(Record::User {
            text: tagged("result", None, &result.for_model()),
            typed: None,
        });
        Ok(false)
    }

    async fn matched_skill(
        self: &Arc<Self>,
        request: &str,
        catalog: &Arc<Catalog>,
        cancel: &CancellationToken,
    ) -> Option<String> {
        let plan = self.plan();
        let ranking = catalog
            .settings
            .auto_match
            .then(|| Matcher::new(plan.skills(catalog)).rank(request))?;
        let chosen = ranking
            .into_iter()
            .find(|each| each.selected && !self.has_loaded(each.entry))?;
        let call = crate::policy::Call {
            tool: Builtin::LoadSkill.name().to_owned(),
            kind: Builtin::LoadSkill.kind(),
            arguments: json!({"skill_name": chosen.entry.name}),
        };
        if self.judge(&call, false).action != crate::definition::Action::Allow {
            return None;
        }
        self.notice(
            Level::Info,
            format!(
                "loading the skill {}: {}",
                chosen.entry.name,
                chosen.reason()
            ),
        );
        self.load_skill(chosen.entry, "", catalog, cancel)
            .await
            .inspect_err(|error| self.notice(Level::Warning, error.in_full()))
            .ok()
    }
}
