//! Keeping a history within its window, and carrying one over from an earlier run.

use tokio_util::sync::CancellationToken;

use super::{History, Session, opening};
use crate::catalog::Mentions;
use crate::definition::ContextModule;
use crate::protocol::{Activity, Level, News, Record};
use crate::provider::{Item, Progress, Stop, ToolSpec};
use crate::store::journal::{self, Stored};
use crate::sync::Locked;
use crate::text::{abridge, tagged};

const SUMMARISER: &str = "Summarise this conversation for the agent that continues it. Keep what the user asked for, in their words; \
    what is done and decided; the names, paths and errors that still matter; and what remains to do.";
const FALLBACK_BYTES: usize = 8_000;
/// How many earlier runs are looked through for an agent's last session.
const RECALLED_RUNS: usize = 50;

impl Session {
    pub(super) fn is_nearly_full(&self, opening: &(String, Vec<ToolSpec>)) -> bool {
        let context = self.plan().context.clone();
        let Some(limit) = [
            self.window(),
            context.number("max_tokens").map(|limit| limit as u64),
        ]
        .into_iter()
        .flatten()
        .min() else {
            return false;
        };
        let share = context
            .number("compact_threshold")
            .filter(|share| (0.1..=1.0).contains(share))
            .unwrap_or(0.85);
        let state = self.state.locked();
        // Where the prompt alone fills the limit, a summary after every call would gain nothing.
        let is_worth_it = || {
            state.history.items.len() > 2
                && state.history.transcript(usize::MAX).len() as u64 > limit / 2
        };
        state.history.tokens(opening::size(opening)) as f64 > limit as f64 * share && is_worth_it()
    }

    /// Replaces the whole history by a summary. Nothing older stays, since a provider's signatures bind all that came before them.
    pub(super) async fn compact(&self, cancel: &CancellationToken) {
        self.tell(News::Activity(Activity::Waiting(
            "compacting the history".to_owned(),
            None,
        )));
        let history = self.state.locked().history.clone();
        let (transcript, whole) = (
            history.transcript(4_000),
            history.transcript(usize::MAX).len(),
        );
        let room = self
            .window()
            .map_or(whole / 2, |window| (whole / 2).min(window as usize * 2))
            .max(2_000);
        let question = [Item::User(tagged(
            "conversation",
            None,
            &abridge(&transcript, room),
        ))];
        let mut sink = |progress: Progress| {
            if let Progress::Waiting(what, wait) = progress {
                self.tell(News::Activity(Activity::Waiting(what, wait)));
            }
        };
        let asked = async {
            if self.is_scripted() {
                None
            } else {
                self.request(SUMMARISER, &[], &question, &mut sink)
                    .await
                    .ok()
            }
        };
        let Some(reply) = cancel.run_until_cancelled(asked).await else {
            return;
        };
        self.count(reply.as_ref().and_then(|reply| reply.tokens));
        let summary = reply
            .filter(|reply| reply.stop == Stop::Done && !reply.said.text.trim().is_empty())
            .map(|reply| reply.said.text);
        let how = if summary.is_some() {
            "replaced by a summary"
        } else {
            "cut to its start and end, since no summary could be had"
        };
        let summary = summary.unwrap_or_else(|| {
            abridge(&history.transcript(300), FALLBACK_BYTES.min(room)).into_owned()
        });
        // What the model has not seen yet is kept as whole as it can be.
        let unseen = history
            .items
            .rsplit(|item| !matches!(item, Item::User(_)))
            .next()
            .unwrap_or_default();
        let message = |item: &Item| {
            if let Item::User(text) = item {
                Some(text.clone())
            } else {
                None
            }
        };
        let (last, length) = match unseen {
            [] => (
                history
                    .items
                    .iter()
                    .rev()
                    .find_map(message)
                    .unwrap_or_default(),
                room.min(4_000) / 2,
            ),
            _ => (
                unseen
                    .iter()
                    .filter_map(message)
                    .collect::<Vec<_>>()
                    .join("\n\n"),
                room,
            ),
        };
        let summary = format!(
            "{}\n\n{}\n\nGo on from there.",
            tagged("summary_of_earlier_work", None, &summary),
            tagged("latest_message", None, &abridge(&last, length))
        );
        self.record(Record::Compacted { summary });
        // Instruction files that came with a result are gone with it, and so are given again.
        self.state.locked().mentions = Mentions::default();
        self.notice(Level::Info, format!("the history was {how}"));
    }

    /// `context-persistent`: starts from the agent's last session in this project, as a plain transcript.
    pub(super) fn recall(&self) {
        let (plan, env) = (self.plan(), &self.run.engine.library.env);
        if plan.context_module() != ContextModule::Persistent
            || env.flags.isolated
            || !self.state.locked().history.items.is_empty()
        {
            return;
        }
        let runs = journal::list(env)
            .into_iter()
            .filter(|run| run.header.run_id != self.run.id)
            .take(RECALLED_RUNS);
        let earlier = runs.filter_map(|run| Stored::read(&journal::runs_folder(env).join(run.header.run_id)).ok()).find_map(|stored| {
            let session = stored.events.iter().rfind(|event| matches!(event.record(), Some(Record::SessionStarted(identity)) if identity.agent == plan.name()))?.session;
            let mut history = History::default();
            stored.records(session).for_each(|record| history.apply(record));
            Some((history.transcript(2_000), stored.header.run_id))
        });
        if let Some((transcript, id)) = earlier {
            self.record(Record::User {
                text: tagged(
                    "earlier_session",
                    None,
                    &abridge(
                        &transcript,
                        self.window().map_or(100_000, |window| window as usize),
                    ),
                ),
                typed: None,
            });
            self.notice(Level::Info, format!("continuing from the run {id}"));
        }
    }
}
