//! Starts runs in a host.

use std::sync::Arc;

use super::conversation::{Conversation, check_message};
use super::driver::{Driver, Facts};
use super::launch::Launch;
use super::questions::Questions;
use super::sessions::Sessions;
use super::starter::Starter;
use crate::backend::{Backend, Options, Resumed, Target};
use crate::catalog::{Catalog, Library};
use crate::definition::model::Secret;
use crate::environment::looks_secret;
use crate::error::{Error, Result};
use crate::protocol::{ROOT, Record, SessionInfo, UserMessage};
use crate::run::{Run, RunContext, RunSetup, Storage};
use crate::store::journal::StoredRun;

/// The backend in which a host talks to the model and runs the tools.
pub struct HostBackend {
    driver: &'static dyn Driver,
    library: Arc<Library>,
}

impl HostBackend {
    /// Takes the host's view of the definitions. If `library` has another, this reads the disk.
    pub fn new(driver: &'static dyn Driver, library: &Arc<Library>) -> Self {
        let catalog = library.current();
        let mut env = catalog.env().clone();
        env.flags.start_host(driver.facts().dialect);
        let library = if env.flags == catalog.env().flags {
            library.clone()
        } else {
            library.sibling(env)
        };
        Self { driver, library }
    }
}

impl Backend for HostBackend {
    fn start(
        &self,
        options: Options,
        message: &UserMessage,
        resumed: Option<Resumed>,
    ) -> Result<Run> {
        let catalog = self.library.current();
        let facts = self.driver.facts();
        let (journal, stored) = resumed.unzip();
        let mut launch = Launch::new(self.driver, catalog.clone())?;
        check_message(message.text(), facts)?;
        let earlier = stored.as_ref().and_then(StoredRun::root);
        launch.agent = agent_name(&options.target, earlier, facts, &catalog)?;
        launch.resume = stored.as_ref().and_then(host_session);
        launch.is_temporary = options.is_temporary;
        let identity = root_identity(&launch, &options);
        let questions = Questions::new(&launch);
        let starter = Starter::new(launch, options.clone())?;

        let storage = match journal.zip(stored.as_ref()) {
            Some((journal, stored)) => Storage::Resumed(journal, stored),
            None if options.is_temporary => Storage::Temporary,
            None => Storage::New {
                agent: &identity.agent,
                goal: message.text(),
            },
        };
        let setup = RunSetup {
            library: self.library.clone(),
            catalog: catalog.clone(),
            on_ask: options.on_ask,
            grants: options.grants,
            offers_trust: options.offers_trust,
        };
        let context = RunContext::new(setup, storage)?;
        // A host's commands get the user's whole environment, and may print any of it.
        for (name, value) in &catalog.env().variables {
            if looks_secret(name, value) && !value.starts_with('/') {
                context.events().redactor().add(&Secret(value.clone()));
            }
        }

        let sessions = Sessions::new(context.clone(), identity);
        if !options.via.is_empty() {
            sessions.root().log().warn(format!(
                "{} runs it as the main agent, and not under {}",
                facts.title(),
                options.via.join(" › ")
            ));
        }
        let (run, worker) = Run::new(context.clone());
        let conversation = Conversation::new(context, worker, starter, sessions, questions);
        tokio::spawn(conversation.serve(options.context, message.clone()));
        Ok(run)
    }
}

/// Returns the name under which the host is asked for the main agent, or `None` for its default.
///
/// A name that the catalog lacks is passed on, since the host may have it from a plugin.
fn agent_name(
    target: &Target,
    earlier: Option<&SessionInfo>,
    facts: &Facts,
    catalog: &Catalog,
) -> Result<Option<String>> {
    let (asked, file) = match target {
        Target::Named(name) => (name, None),
        Target::Given(agent) => (&agent.name, Some(&agent.origin.path)),
        Target::Default => {
            let earlier = earlier.filter(|earlier| !earlier.is_profile);
            return Ok(earlier.map(|earlier| earlier.agent.clone()));
        }
    };
    let entry = catalog.agents.find(asked);
    // The host is given only a name, and runs the file that wins it.
    let winner = entry.map(|entry| entry.shadowed_by.as_ref().unwrap_or(&entry.origin.path));
    if let Some(file) = file.or(entry.map(|entry| &entry.origin.path))
        && winner != Some(file)
    {
        let env = catalog.env();
        let mut message = format!("{} does not load {}", facts.title(), env.display_path(file));
        if let Some(winner) = winner {
            message += &format!(", since {} has its name", env.display_path(winner));
        }
        let hint = format!("`greenroom xray {}` shows what it loads", facts.name());
        return Err(Error::new(message).hint(hint));
    }
    let name = entry.map_or(asked, |entry| &entry.name);
    if let Some(earlier) = earlier
        && earlier.agent != *name
    {
        let message = format!("that run belongs to `{}`, not to `{name}`", earlier.agent);
        return Err(Error::new(message).hint("leave the agent out to resume it"));
    }
    Ok(Some(name.clone()))
}

/// Returns the host's id for the session of a stored run, if the host ever started.
fn host_session(stored: &StoredRun) -> Option<String> {
    let sessions = stored.records(ROOT).filter_map(|record| match record {
        Record::HostConnected { host_session } => Some(host_session),
        _ => None,
    });
    sessions.last().cloned()
}

/// A host's default agent takes the place of the profile, under the host's name.
fn root_identity(launch: &Launch, options: &Options) -> SessionInfo {
    let facts = launch.facts();
    let name = launch.agent.as_deref();
    let entry = name.and_then(|name| launch.catalog.agents.find(name));
    let agent = name.unwrap_or(facts.name()).to_owned();
    let scripted = options.script.is_some();
    SessionInfo {
        chain: vec![agent.clone()],
        agent,
        path: entry.map(super::sessions::stored_path).unwrap_or_default(),
        is_profile: name.is_none(),
        model: if scripted { None } else { launch.model.clone() },
        scripted,
        call: None,
        quiet: false,
        host: Some(facts.dialect),
        instruction: entry.map(|entry| entry.parsed().instruction.value.clone()),
    }
}
