//! `run`: one turn without the workbench.

use std::io::IsTerminal;
use std::sync::Arc;

use clap::{Args, ValueEnum};
use futures_util::future::BoxFuture;
use tokio::sync::{Mutex, mpsc};
use tokio_util::sync::CancellationToken;

use super::{Exit, output, sources};
use crate::catalog::Library;
use crate::definition::limits;
use crate::error::{Error, Result};
use crate::json;
use crate::protocol::*;
use crate::session::{self, Engine, OnAsk, Options, Target};

#[derive(Args)]
pub struct Run {
    /// [AGENT] GOAL. A goal of `-` is read from stdin; `/name` calls a skill or a prompt file
    #[arg(required = true, num_args = 1..=2, value_name = "[AGENT] GOAL")]
    words: Vec<String>,
    /// What the agent should know besides the goal
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    context: Option<String>,
    /// End the run after so long
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<std::time::Duration>,
    /// What to do with a call that asks [default: prompt on a terminal, else deny]
    #[arg(long)]
    on_ask: Option<Asking>,
    /// Exit 1 if any call was denied
    #[arg(long)]
    fail_on_denied: bool,
    /// Continue a stored run
    #[arg(long, value_name = "ID")]
    resume: Option<String>,
    /// Print one JSON object at the end
    #[arg(long, conflicts_with = "events")]
    json: bool,
    /// Print each event as a line of JSON
    #[arg(long)]
    events: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Asking {
    Prompt,
    Deny,
    Allow,
}

/// Prints the root's text to stdout, and all progress to stderr.
#[derive(Default)]
struct Printer {
    agents: std::collections::HashMap<SessionId, String>,
    shows_text: bool,
    is_quiet: bool,
    /// The reply under way has been printed as it came.
    is_streaming: bool,
    is_mid_line: bool,
    last_printed: String,
}

impl Run {
    pub(super) async fn run(
        mut self,
        library: Arc<Library>,
        cancel: CancellationToken,
    ) -> Result<Exit> {
        let (goal, agent) = (self.words.pop().unwrap_or_default(), self.words.pop());
        if agent.is_none() && !goal.contains('/') && library.current().agents.find(&goal).is_some()
        {
            return Err(
                Error::new(format!("`{goal}` is an agent, and the goal is missing"))
                    .hint(format!("greenroom run '{goal}' 'what it should do'")),
            );
        }
        let goal = if goal == "-" {
            match cancel.run_until_cancelled(read_goal()).await {
                Some(text) => UserMessage::pasted(text?),
                None => return Ok(Exit::Cancelled),
            }
        } else {
            UserMessage::typed(goal)
        };
        // Only a profile that cannot do without its sources waits for them.
        if library.current().layers.is_err()
            && cancel
                .run_until_cancelled(sources::fetch_all(&library, false))
                .await
                .is_none()
        {
            return Ok(Exit::Cancelled);
        }
        for source in library.current().unfetched() {
            let library = library.clone();
            output::note(format!(
                "fetching {source} in the background; `greenroom skills update` waits for it"
            ));
            tokio::spawn(async move {
                source
                    .fetch(&library.env, |_| {})
                    .await
                    .map(|()| library.reload())
                    .inspect_err(output::error)
                    .is_ok()
            });
        }
        library
            .current()
            .problems
            .iter()
            .filter(|found| found.severity() == crate::definition::Severity::Warning)
            .for_each(|found| output::note(format!("warning: {}", Error::from(found).in_full())));

        let on_terminal = std::io::stdin().is_terminal() && std::io::stderr().is_terminal();
        let on_ask = self
            .on_ask
            .unwrap_or(if on_terminal {
                Asking::Prompt
            } else {
                Asking::Deny
            })
            .into();
        let options = Options {
            target: agent.map_or(Target::Default, Target::Named),
            on_ask,
            resume: self.resume,
            context: self.context,
            ..Options::default()
        };
        let (engine, person) = (Engine::new(library), Person::default());
        let mut printer = Printer {
            shows_text: !self.json && !self.events,
            ..Printer::default()
        };
        let hear = |event: &Event| match self.events {
            true => json::event(event)
                .into_iter()
                .for_each(|line| output::content(&format!("{line}\n"))),
            false => printer.hear(event),
        };
        let result = engine
            .start(options, &goal)?
            .finish(self.timeout, &cancel, hear, &|request| person.ask(request))
            .await;
        engine.hub.close().await;
        if self.json {
            output::json(&result)?;
        } else if printer.shows_text
            && printer.last_printed != result.summary
            && !result.summary.is_empty()
        {
            output::content(&format!("{}\n", result.summary.trim_end()));
        }
        result
            .error
            .iter()
            .for_each(|cause| output::error(&Error::new(cause)));
        if on_terminal && printer.shows_text {
            output::note(format!(
                "{}, {}, run {}",
                result.status, result.usage, result.metadata.run_id
            ));
        }
        Ok(match result.status {
            Status::Completed => Exit::unless(self.fail_on_denied && !result.denied.is_empty()),
            Status::Timeout => Exit::Timeout,
            Status::Cancelled => Exit::Cancelled,
            Status::Failed | Status::MaxTurns => Exit::Failure,
        })
    }
}

impl Printer {
    fn hear(&mut self, event: &Event) {
        let is_answer = event.session == ROOT && self.shows_text && !self.is_quiet;
        let progress = match &event.news {
            News::Text(text) if is_answer => {
                (self.is_streaming, self.is_mid_line) = (true, !text.ends_with('\n'));
                return output::content(text);
            }
            News::Record(Record::Assistant(said)) => {
                if is_answer && !said.text.trim().is_empty() {
                    let rest = if std::mem::take(&mut self.is_streaming) {
                        if self.is_mid_line { "\n" } else { "" }.to_owned()
                    } else {
                        format!("{}\n", said.text)
                    };
                    output::content(&rest);
                    self.last_printed.clone_from(&said.text);
                }
                return;
            }
            News::Record(record @ Record::SessionStarted(identity)) => {
                self.agents.insert(event.session, identity.agent.clone());
                self.is_quiet |= event.session == ROOT && identity.quiet;
                session::line(record)
            }
            News::Record(Record::User { .. }) => None,
            News::Record(Record::TurnEnded { error: Some(_), .. }) if event.session == ROOT => None,
            News::Record(
                Record::ToolCall { .. } | Record::ToolResult(Finished { denial: None, .. }),
            ) if self.is_quiet || !self.shows_text => None,
            News::Record(record) => session::line(record),
            News::Activity(Activity::Waiting(what, Some(wait))) => {
                Some(format!("{what} in {:.1} s", wait.as_secs_f32()))
            }
            News::Activity(Activity::Waiting(what, None)) if std::io::stderr().is_terminal() => {
                Some(what.clone())
            }
            _ => None,
        };
        progress.into_iter().for_each(|text| {
            output::note(format!(
                "[{}] {text}",
                self.agents.get(&event.session).map_or("", String::as_str)
            ))
        });
    }
}

/// The person at the terminal. One thread reads their lines, from the first request on.
#[derive(Default)]
struct Person(std::sync::OnceLock<Arc<Mutex<mpsc::UnboundedReceiver<String>>>>);

impl Person {
    fn ask(&self, request: Request) -> BoxFuture<'static, Answer> {
        let lines = self.0.get_or_init(|| {
            let (sender, lines) = mpsc::unbounded_channel();
            std::thread::spawn(move || {
                std::io::stdin()
                    .lines()
                    .map_while(std::io::Result::ok)
                    .try_for_each(|line| sender.send(line))
            });
            Arc::new(Mutex::new(lines))
        });
        let lines = lines.clone();
        Box::pin(async move {
            let mut lines = lines.lock().await;
            output::note(format!(
                "\n{}\n{}",
                request.headline(),
                request.detail.text().trim_end()
            ));
            let grant = request
                .grant
                .as_ref()
                .map(|grant| format!(", a allow {grant} from now on"))
                .unwrap_or_default();
            let keys = if request.kind == RequestKind::Question {
                request.options.join(" / ")
            } else {
                format!(
                    "asks because: {}\ny allow{grant}, n deny; other text denies with that note",
                    request.reason
                )
            };
            output::note(keys);
            // What was typed before the request could be read is no answer to it.
            if std::io::stdin().is_terminal() {
                tokio::time::sleep(std::time::Duration::from_millis(400)).await;
                while lines.try_recv().is_ok() {}
            }
            match lines.recv().await.as_deref().map(str::trim) {
                None => Answer::Nobody,
                Some(text) if request.kind == RequestKind::Question => {
                    Answer::Text(text.to_owned())
                }
                Some("y" | "yes") => Answer::Allow,
                Some("a") if request.grant.is_some() => Answer::Grant { saved: false },
                Some("n" | "no" | "") => Answer::Deny { note: None },
                Some(note) => Answer::Deny {
                    note: Some(note.to_owned()),
                },
            }
        })
    }
}

impl From<Asking> for OnAsk {
    fn from(asking: Asking) -> Self {
        match asking {
            Asking::Prompt => Self::Prompt,
            Asking::Deny => Self::Deny,
            Asking::Allow => Self::Allow,
        }
    }
}

/// Reads the goal from stdin.
async fn read_goal() -> Result<String> {
    let reading = tokio::task::spawn_blocking(|| std::io::read_to_string(std::io::stdin()));
    let text = reading
        .await
        .map_err(Error::new)?
        .map_err(|error| Error::new(format!("cannot read the goal: {error}")))?;
    Ok(text.trim_start_matches('\u{feff}').trim().to_owned())
}

fn seconds(text: &str) -> Result<std::time::Duration, &'static str> {
    text.parse()
        .ok()
        .and_then(limits::seconds)
        .ok_or("give a number of seconds above 0")
}
