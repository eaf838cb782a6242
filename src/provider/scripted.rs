//! The scripted model, which plays the turns of a scenario.

use std::collections::{HashMap, VecDeque};
use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use super::{Progress, Reply, Said, Sink, Stop, ToolCall};
use crate::definition::{Code, Origin, Owner, Script, Turn, name_key};
use crate::dialect::{self, Sheet};
use crate::disk;
use crate::error::{Error, Result};
use crate::sync::Locked;

pub struct Scripted {
    script: Script,
    /// The pause after each word, for a script that a person watches.
    pace: Duration,
    sessions: Mutex<HashMap<String, usize>>,
    /// The first agent that was asked for a turn that it did not have.
    exhausted: Mutex<Option<String>>,
}

/// One session's part.
pub struct Role {
    name: String,
    turns: VecDeque<Turn>,
}

impl Scripted {
    pub fn new(script: Script, pace: Duration) -> Self {
        Self {
            script,
            pace,
            sessions: Mutex::default(),
            exhausted: Mutex::default(),
        }
    }

    /// The `script` of a scenario file.
    pub fn read(path: &Path) -> Result<Self> {
        let origin = Origin::new(path, Owner::User);
        let read = disk::read_text(&origin).and_then(|text| {
            let sheet = Sheet::parse(&text, &origin)?;
            sheet
                .root()
                .need("script")
                .and_then(|node| dialect::script(&node))
                .map_err(|flaw| flaw.diagnostic(Code::Syntax))
        });
        Ok(Self::new(
            read.map_err(|error| Error::from(&error))?,
            Duration::ZERO,
        ))
    }

    /// The part of this agent's next session: `name#2` for its second if there is such, else `name`.
    pub fn cast(&self, agent: &str) -> Role {
        let bare = |name: &str| name_key(name.rsplit(':').next().unwrap_or(name));
        let number = *self
            .sessions
            .locked()
            .entry(bare(agent))
            .and_modify(|count| *count += 1)
            .or_insert(1);
        let turns = [format!("{}#{number}", bare(agent)), bare(agent)]
            .iter()
            .find_map(|key| self.script.iter().find(|(name, _)| bare(name) == *key));
        Role {
            name: agent.to_owned(),
            turns: turns
                .map(|(_, turns)| turns.clone())
                .unwrap_or_default()
                .into(),
        }
    }

    pub fn exhausted(&self) -> Option<String> {
        self.exhausted.locked().clone()
    }

    pub async fn play(&self, role: &Mutex<Role>, any_denied: bool, sink: Sink<'_>) -> Reply {
        let Some(turn) = role.locked().turns.pop_front() else {
            let cause = format!("the script has no turn left for {}", role.locked().name);
            return Reply::failed(self.exhausted.locked().get_or_insert(cause).clone());
        };
        let text = turn.if_denied.filter(|_| any_denied).unwrap_or(turn.say);
        for word in text.split_inclusive(' ') {
            sink(Progress::Text(word));
            if !self.pace.is_zero() {
                tokio::time::sleep(self.pace).await;
            }
        }
        let calls = turn.calls.into_iter().map(|call| ToolCall {
            id: ToolCall::fresh_id(),
            name: call.tool,
            arguments: call.arguments.to_string(),
            stub: call.result,
        });
        Reply {
            said: Said {
                text,
                calls: calls.collect(),
                ..Said::default()
            },
            stop: Stop::Done,
            tokens: None,
        }
    }
}
