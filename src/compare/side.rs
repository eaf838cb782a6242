//! What the records of one run say that a comparison needs.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use jiff::Timestamp;

use super::calls::{self, Call};
use super::files::Files;
use super::time::Time;
use crate::definition::Builtin;
use crate::dialect::DialectSpec;
use crate::plan::context_file::without_secrets;
use crate::protocol::{CallOrigin, Event, ROOT, Record, SessionId, SessionInfo, Status};
use crate::run::Usage;
use crate::store::journal::StoredRun;

/// A run's records, and where it worked and is stored.
#[derive(Clone, Copy)]
pub struct Journal<'a> {
    pub run_id: &'a str,
    pub events: &'a [Event],
    pub project: &'a Path,
    pub folder: &'a Path,
}

/// One of the two things that are compared: a whole run, or one turn of one of its sessions.
pub struct Side {
    pub run_id: String,
    pub start_time: Timestamp,
    /// What the topmost session ran.
    pub identity: SessionInfo,
    /// The usage of that session and its descendants.
    pub usage: Usage,
    pub time: Time,
    pub calls: Vec<Call>,
    pub(super) top: Session,
    pub(super) children: Vec<Session>,
    /// The text of each skill that was loaded by a call, by its name.
    pub(super) skills: BTreeMap<String, String>,
    pub(super) files: Files,
    /// The version of the journal, if the side was read from one.
    pub(super) version: Option<u32>,
}

#[derive(Default)]
pub struct Session {
    pub agent: String,
    /// `worker`, or `worker#2` for that agent's second session.
    pub name: String,
    pub prompt: Option<Prompt>,
    /// The messages from the user or the parent, as the model got them.
    pub messages: String,
    /// The last reply of each turn.
    pub answer: String,
    /// `None` if the last turn has not ended.
    pub status: Option<Status>,
    /// Why the last turn failed, if it did.
    pub error: Option<String>,
    pub tokens: u64,
}

pub enum Prompt {
    /// The system prompt, and the description of each tool by its name.
    AsSent {
        system: String,
        tools: BTreeMap<String, String>,
    },
    /// The text of the agent's file, from which a host made a prompt.
    Instruction(String),
}

impl Side {
    pub fn of_run(run: &StoredRun) -> Self {
        let journal = Journal {
            run_id: &run.header.run_id,
            events: &run.events,
            project: &run.header.project,
            folder: &run.folder,
        };
        let mut side = Self::new(journal, ROOT, &run.events);
        side.start_time = run.header.start_time;
        side.version = Some(run.header.version);
        // A run that was killed at once has nothing but its header.
        if side.identity.agent.is_empty() {
            side.identity.agent.clone_from(&run.header.agent);
            side.top.agent.clone_from(&run.header.agent);
        }
        side
    }

    /// Reads the turn of `session` that the event at `index` belongs to, or else its first turn.
    pub fn of_turn(journal: Journal, session: SessionId, index: usize) -> Self {
        let starts_turn = |event: &Event| {
            event.session == session && matches!(event.record(), Some(Record::TurnStarted))
        };
        let mut so_far = journal.events.iter().take(index + 1);
        let start = so_far.rposition(starts_turn).unwrap_or(0);

        let mut subtree = HashSet::from([session]);
        let mut turn = Vec::new();
        for event in &journal.events[start..] {
            if event.parent.is_some_and(|parent| subtree.contains(&parent)) {
                subtree.insert(event.session);
            }
            if subtree.contains(&event.session) {
                turn.push(event.clone());
            }
            if event.session == session && matches!(event.record(), Some(Record::TurnEnded { .. }))
            {
                break;
            }
        }
        Self::new(journal, session, &turn)
    }

    pub fn status(&self) -> Option<Status> {
        self.top.status
    }

    pub fn answer(&self) -> &str {
        self.top.answer.trim()
    }

    /// Returns the name of the host in which the run worked, unless that was the own loop.
    pub fn host_title(&self) -> Option<&'static str> {
        Some(DialectSpec::of(self.identity.host?).host_title())
    }

    pub(super) fn child(&self, name: &str) -> Option<&Session> {
        self.children.iter().find(|child| child.name == name)
    }

    pub(super) fn first_of_each_agent(&self) -> impl Iterator<Item = &Session> {
        let children = self.children.iter();
        children.filter(|child| child.name == child.agent)
    }

    /// Reads `events`, which are those of `top` and its descendants. A session may have started
    /// before them, so its identity and its prompt are looked for in the whole journal.
    fn new(journal: Journal, top: SessionId, events: &[Event]) -> Self {
        let mut identities = HashMap::new();
        let mut prompts = HashMap::new();
        for event in journal.events {
            match event.record() {
                Some(Record::SessionStarted(identity)) => {
                    identities.entry(event.session).or_insert(identity);
                }
                Some(Record::Opened { system, tools, .. }) => {
                    prompts.entry(event.session).or_insert_with(|| {
                        let tools = tools.iter();
                        let tools = tools.map(|tool| (tool.name.clone(), tool.description.clone()));
                        Prompt::AsSent {
                            system: without_secrets(system),
                            tools: tools.collect(),
                        }
                    });
                }
                _ => {}
            }
        }

        let mut records: BTreeMap<SessionId, Vec<&Record>> = BTreeMap::from([(top, Vec::new())]);
        let mut usage = Usage::default();
        for event in events {
            let record = event.record();
            records.entry(event.session).or_default().extend(record);
            if let Some(Record::Usage { tokens, cost }) = record {
                usage.add(Usage::of(*tokens, *cost));
            }
        }

        let mut top_session = Session::default();
        let mut children: Vec<Session> = Vec::new();
        let mut child_agents = HashMap::new();
        for (id, records) in &records {
            let Some(identity) = identities.get(id) else {
                continue;
            };
            let mut session = Session::read(&identity.agent, records);
            let instruction = identity.instruction.clone().map(Prompt::Instruction);
            session.prompt = prompts.remove(id).or(instruction);
            if *id == top {
                top_session = session;
                continue;
            }
            let siblings = children.iter().filter(|other| other.agent == session.agent);
            if let earlier @ 1.. = siblings.count() {
                session.name = format!("{}#{}", session.agent, earlier + 1);
            }
            child_agents.insert(*id, identity.agent.as_str());
            children.push(session);
        }

        Self {
            run_id: journal.run_id.to_owned(),
            start_time: events.first().map(|first| first.at).unwrap_or_default(),
            identity: identities.remove(&top).cloned().unwrap_or_default(),
            usage,
            time: Time::of(events),
            calls: calls::list(events, &child_agents),
            top: top_session,
            children,
            skills: loaded_skills(events),
            files: Files::of(events, journal.project, journal.folder),
            version: None,
        }
    }
}

impl Session {
    fn read(agent: &str, records: &[&Record]) -> Self {
        let mut session = Self {
            agent: agent.to_owned(),
            name: agent.to_owned(),
            ..Self::default()
        };
        let mut messages = Vec::new();
        let mut answers = Vec::new();
        let mut answer = None;
        // The output of a call that the user typed is the answer, since no model replies.
        let mut user_call = None;
        for record in records {
            match record {
                Record::TurnStarted => {
                    answers.extend(answer.take());
                    session.status = None;
                    session.error = None;
                }
                Record::TurnEnded { status, error } => {
                    session.status = Some(*status);
                    session.error = match status {
                        Status::Failed => error.clone(),
                        _ => None,
                    };
                }
                Record::User {
                    text,
                    typed: Some(_),
                } => messages.push(without_secrets(text)),
                Record::Assistant(message) if !message.text.trim().is_empty() => {
                    answer = Some(message.text.trim());
                }
                Record::ToolCall {
                    call,
                    origin: CallOrigin::User,
                    ..
                } => user_call = Some(call),
                Record::ToolResult(outcome) if user_call == Some(&outcome.call) => {
                    answer = Some(outcome.result.output.trim());
                }
                Record::Usage { tokens, .. } => session.tokens += tokens.input + tokens.output,
                _ => {}
            }
        }
        answers.extend(answer);
        session.messages = messages.join("\n");
        session.answer = answers.join("\n\n");
        session
    }
}

impl Prompt {
    pub fn text(&self) -> &str {
        let (Self::AsSent { system: text, .. } | Self::Instruction(text)) = self;
        text
    }
}

/// Names how a session ended, or that its journal has no end.
pub fn status_name(status: Option<Status>) -> &'static str {
    status.map_or("unfinished", Status::name)
}

fn loaded_skills(events: &[Event]) -> BTreeMap<String, String> {
    let mut names = HashMap::new();
    let mut skills = BTreeMap::new();
    for record in events.iter().filter_map(Event::record) {
        match record {
            Record::ToolCall {
                call,
                tool,
                arguments,
                ..
            } if tool == Builtin::LoadSkill.name() => {
                names.insert(call, arguments["skill_name"].as_str());
            }
            Record::ToolResult(outcome) if !outcome.result.is_error => {
                if let Some(name) = names.remove(&outcome.call).flatten() {
                    let text = || without_secrets(&outcome.result.output);
                    skills.entry(name.to_owned()).or_insert_with(text);
                }
            }
            _ => {}
        }
    }
    skills
}
