//! Puts a run's requests to a callback one at a time, the oldest first.

use std::collections::VecDeque;

use futures_util::future::BoxFuture;

use crate::protocol::{Answer, ApprovalRequest, Event, Record, RequestId};

/// Gets the answer to a request. The future is dropped if the request is settled in another way.
pub type Ask<'a> = &'a (dyn Fn(ApprovalRequest) -> BoxFuture<'static, Answer> + Sync);

pub struct RequestQueue<'a> {
    ask: Ask<'a>,
    waiting: VecDeque<ApprovalRequest>,
    /// The request that has been put to the callback.
    current: Option<(RequestId, BoxFuture<'static, Answer>)>,
}

impl<'a> RequestQueue<'a> {
    pub fn new(ask: Ask<'a>) -> Self {
        Self {
            ask,
            waiting: VecDeque::new(),
            current: None,
        }
    }

    pub fn on_event(&mut self, event: &Event) {
        match event.record() {
            Some(Record::ApprovalRequested(request)) => self.waiting.push_back(request.clone()),
            Some(Record::ApprovalResolved { request: id, .. }) => {
                self.waiting.retain(|request| request.id != *id);
                self.current.take_if(|(current, _)| current == id);
            }
            _ => {}
        }
    }

    /// Waits for the answer to the oldest request. Dropping the future loses nothing.
    ///
    /// The next request is put only once the run has resolved this one, since a grant may settle
    /// that too.
    pub async fn next_answer(&mut self) -> (RequestId, Answer) {
        if self.current.is_none()
            && let Some(request) = self.waiting.pop_front()
        {
            self.current = Some((request.id, (self.ask)(request)));
        }
        let Some((id, future)) = &mut self.current else {
            return std::future::pending().await;
        };
        let answer = future.as_mut().await;
        *future = Box::pin(std::future::pending());
        (*id, answer)
    }
}
