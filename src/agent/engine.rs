//! Starts runs.

use std::sync::Arc;

use super::cutoff::CutoffState;
use super::inbox::Input;
use super::options::Options;
use super::session::Session;
use super::shared::Shared;
use super::{dispatcher, messages, resume, root_agent, turn};
use crate::catalog::Library;
use crate::error::{Error, Result};
use crate::plan::ModelChoice;
use crate::protocol::{Message, UserMessage};
use crate::provider::{Gateway, Request, StopReason};
use crate::run::{Run, RunContext, RunSetup, Storage, Usage};
use crate::store::journal::Journal;
use crate::tool::{Tool, mcp};

/// What the runs of one process share: definitions, MCP servers and connections to models.
pub struct Engine {
    pub library: Arc<Library>,
    pub mcp: Arc<mcp::ConnectionPool>,
    gateway: Arc<Gateway>,
    added_tools: Vec<Arc<dyn Tool>>,
}

impl Engine {
    pub fn new(library: Arc<Library>) -> Arc<Self> {
        Self::with_tools(library, Vec::new())
    }

    /// An engine whose agents also have the tools of an embedding program.
    pub fn with_tools(library: Arc<Library>, tools: Vec<Arc<dyn Tool>>) -> Arc<Self> {
        Arc::new(Self {
            gateway: Arc::new(Gateway::new(library.env.clone())),
            mcp: Arc::default(),
            library,
            added_tools: tools,
        })
    }

    /// An engine for another library, which shares this one's local models and added tools.
    pub fn for_library(&self, library: Arc<Library>) -> Arc<Self> {
        Arc::new(Self {
            gateway: self.gateway.clone(),
            mcp: Arc::default(),
            library,
            added_tools: self.added_tools.clone(),
        })
    }

    /// Puts one question to a model, outside any run and without tools. Returns its reply, and
    /// what that took.
    pub async fn ask(
        &self,
        model: &ModelChoice,
        system: &str,
        message: &str,
    ) -> (Result<String>, Usage) {
        let request = Request {
            model,
            system,
            tools: &[],
            history: &[Message::User(message.to_owned())],
            idle_timeout: self.library.current().settings.limits.stream_timeout,
        };
        let reply = self.gateway.stream(request, &mut |_| {}).await;
        let tokens = reply.tokens.unwrap_or_default();
        let usage = Usage::of(tokens, model.info.price.map(|price| tokens.cost(price)));
        let text = match reply.stop {
            StopReason::Done | StopReason::Length | StopReason::Refused => Ok(reply.message.text),
            StopReason::Overflow(cause) | StopReason::Failed(cause) => Err(Error::new(cause)),
        };
        (text, usage)
    }

    /// Starts a run with its first message. Must be called within the runtime.
    ///
    /// Whatever keeps the run from starting is an error here, before anything is stored.
    pub fn start(&self, options: Options, message: &UserMessage) -> Result<Run> {
        let catalog = self.library.current();
        catalog.settings.ensure_valid()?;
        let resumed = match &options.resume {
            Some(id) => Some(Journal::reopen(&self.library.env, id)?),
            None => None,
        };
        let (journal, stored) = resumed.unzip();
        let (plan, input) = root_agent::resolve(&options, message, stored.as_ref(), &catalog)?;
        let root_plan = plan.get();
        messages::validate(&input, &catalog)?;
        // A user who is asked for trust may yet trust the item that names the model.
        let may_lack_model = options.script.is_some() || options.offers_trust;
        if !may_lack_model && messages::needs_model(&input) {
            root_plan.model.as_ref().map_err(Clone::clone)?;
        }

        let storage = match journal.zip(stored.as_ref()) {
            Some((journal, stored)) => Storage::Resumed(journal, stored),
            None if options.is_temporary => Storage::Temporary,
            None => Storage::New {
                agent: root_plan.name(),
                goal: message.text(),
            },
        };
        let setup = RunSetup {
            library: self.library.clone(),
            catalog,
            on_ask: options.on_ask,
            grants: options.grants,
            offers_trust: options.offers_trust,
        };
        let context = RunContext::new(setup, storage)?;
        let shared = Arc::new(Shared {
            gateway: self.gateway.clone(),
            mcp: self.mcp.clone(),
            added_tools: self.added_tools.clone(),
            forced_script: options.script,
            named_script: Default::default(),
            resumed: stored,
            cutoff: CutoffState::new(options.cutoff),
            skill_file_filter: options.skill_file_filter,
            copying: Default::default(),
        });

        let root = Session::root(&context, shared, plan, turn::run);
        resume::restore(&root);
        if let Some(text) = options.context.filter(|text| !text.trim().is_empty()) {
            root.inbox().push(Input::Context(text));
        }
        let (run, worker) = Run::new(context);
        dispatcher::spawn(root, input, worker);
        Ok(run)
    }
}
