//! Takes a run through one turn without a screen, for `run`, scenarios, the MCP server and the Rust API.

use std::collections::VecDeque;

use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio_util::sync::CancellationToken;

use super::{OnAsk, Run, RunResult, Summary};
use crate::protocol::*;

/// Gets the answer to a request. Requests are put one at a time, the oldest first.
pub type Asked<'a> = &'a (dyn Fn(Request) -> BoxFuture<'static, Answer> + Sync);

impl Run {
    /// Waits for the turn to end, and closes the run. `timeout` includes waits for a person.
    pub async fn finish(
        &self,
        timeout: Option<Duration>,
        cancel: &CancellationToken,
        mut hear: impl FnMut(&Event),
        ask: Asked<'_>,
    ) -> RunResult {
        let (mut summary, mut waiting, mut asking) = (
            Summary::default(),
            VecDeque::<Request>::new(),
            None::<(RequestId, BoxFuture<Answer>)>,
        );
        let mut deadline = std::pin::pin!(crate::timer::sleep(timeout.unwrap_or_default()));
        let (mut is_stopping, mut has_ended) = (false, false);
        while !has_ended {
            let answered = async {
                if let Some((id, answer)) = &mut asking {
                    (*id, answer.await)
                } else {
                    std::future::pending().await
                }
            };
            tokio::select! {
                _ = self.arrival() => {}
                (request, answer) = answered => {
                    asking = None;
                    self.send(Command::Answer { request, answer });
                    continue;
                }
                () = cancel.cancelled(), if !is_stopping => is_stopping = true,
                () = &mut deadline, if timeout.is_some() && !is_stopping => {
                    self.time_out();
                    is_stopping = true;
                }
            }
            if is_stopping {
                self.send(Command::Cancel { session: ROOT });
            }
            for event in self.take_events() {
                summary.apply(&event);
                hear(&event);
                has_ended |= event.ends_turn();
                match event.record() {
                    Some(Record::ApprovalRequested(request))
                        if self.shared.options.on_ask == OnAsk::Prompt =>
                    {
                        waiting.push_back(request.clone())
                    }
                    Some(Record::ApprovalResolved { request, .. }) => {
                        waiting.retain(|each| each.id != *request);
                        asking.take_if(|(id, _)| id == request);
                    }
                    _ => {}
                }
            }
            asking = asking.or_else(|| {
                waiting
                    .pop_front()
                    .map(|request| (request.id, ask(request)))
            });
        }
        self.close().await;
        self.take_events().iter().for_each(hear);
        summary.finish(&self.id, self.shared.engine.library.env.workspace())
    }
}
