//! Starts Copilot CLI, and opens a session that behaves as one in its own terminal does.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::channel::CopilotChannel;
use super::loaded::{self, Agent};
use super::provider::{MODEL, Provider, Variables};
use super::session::Session;
use super::settings::Settings;
use super::{FACTS, PROJECT_SERVERS, project_folders, user_folder};
use crate::definition::limits;
use crate::disk;
use crate::error::{Error, Result};
use crate::host::driver::{Connection, Loaded};
use crate::host::launch::Launch;
use crate::host::rpc::Rpc;
use crate::host::transport::{Framing, Transport};
use crate::sync::blocking;

/// The tools that a read-only run loses. Neither plan mode nor a rule would do: the first changes
/// the agent's task, and a hook that allows a call overrides the second.
const WRITING_TOOLS: &[&str] = &[
    "create",
    "edit",
    "apply_patch",
    "str_replace_editor",
    "bash",
];

/// The parameters of `session.create` and `session.resume`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SessionOptions<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    session_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    provider: Option<&'a Provider<'a>>,
    working_directory: &'a Path,
    /// `session`, which stores nothing. It is refused when a session is resumed.
    #[serde(skip_serializing_if = "Option::is_none")]
    trust_working_directory: Option<&'static str>,
    /// Whether the project's hooks run. The user's own always do.
    enable_file_hooks: bool,
    enable_config_discovery: bool,
    enable_session_store: bool,
    plugin_directories: &'a [PathBuf],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    excluded_tools: &'static [&'static str],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    disabled_skills: &'a [String],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    disabled_mcp_servers: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    sandbox_config: Option<&'a Value>,
    streaming: bool,
    include_sub_agent_streaming_events: bool,
    request_permission: bool,
    request_user_input: bool,
}

#[derive(Deserialize)]
struct Handshake {
    version: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct OpenedSession {
    session_id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct LoginStatus {
    is_authenticated: bool,
}

#[derive(Deserialize)]
struct SelectedAgent {
    agent: Agent,
}

pub async fn connect(launch: &Launch) -> Result<Connection> {
    let provider = Variables(&launch.variables).provider()?;
    let mut job = launch.job(arguments(launch));
    // With a provider, it does not start unless its environment names a model.
    if let Some(model) = &launch.model {
        job.env.insert(MODEL.to_owned(), model.clone());
    }
    let mut rpc = Rpc::new(Transport::start(
        &job,
        Framing::ContentLength,
        FACTS.title(),
    )?);
    let handshake: Handshake = rpc.call("connect", json!({})).await?;

    let folder = launch.folder.clone();
    let user_folder = user_folder(launch);
    let is_trusted = launch.is_trusted;
    let settings = blocking(move || Settings::read(&user_folder, &folder, is_trusted)).await;

    let id = open_session(&mut rpc, launch, provider.as_ref(), &settings).await?;
    let mut session = Session::new(rpc, id.clone());
    set_permissions(&mut session, launch, &settings).await?;

    let agents = loaded::agents(&mut session, false).await?;
    let skills = loaded::skills(&mut session).await?;
    let mut loaded = loaded::describe(&session, launch, &agents, &skills);
    loaded.version = handshake.version;
    if let Some(name) = launch.agent_in_host() {
        // With no model to talk to, it loads no agents.
        if agents.is_empty() && provider.is_none() {
            check_login(&mut session).await?;
        }
        select_agent(&mut session, launch, &name, &agents, &loaded).await?;
    }

    let channel = CopilotChannel::new(session, launch, &skills, settings.warnings);
    Ok(Connection {
        channel: Box::new(channel),
        loaded,
        session: id,
    })
}

fn arguments(launch: &Launch) -> Vec<OsString> {
    let mut arguments: Vec<OsString> = ["--headless", "--stdio", "--no-auto-update"]
        .map(Into::into)
        .into();
    if launch.offline.is_some() {
        arguments.push("--no-auto-login".into());
    }
    // A resumed session cannot be given trust, without which it starts no server of the project's.
    if launch.resume.is_some() && launch.is_trusted {
        for file in server_files(&launch.folder) {
            let mut argument = OsString::from("--additional-mcp-config=@");
            argument.push(file);
            arguments.push(argument);
        }
    }
    arguments
}

/// Returns the project's lists of MCP servers, the nearest last. One that is broken would keep the
/// program from starting, so it is left out.
fn server_files(working_folder: &Path) -> Vec<PathBuf> {
    let lists_servers = |file: &PathBuf| {
        let bytes = disk::read_bytes(file, limits::FILE_BYTES).unwrap_or_default();
        serde_json::from_slice::<Value>(&bytes).is_ok_and(|list| list["mcpServers"].is_object())
    };
    let mut files = Vec::new();
    for folder in project_folders(working_folder).into_iter().rev() {
        let mut candidates = PROJECT_SERVERS.iter().map(|name| folder.join(name));
        files.extend(candidates.find(|file| file.exists()).filter(lists_servers));
    }
    files
}

/// Creates or resumes the session, and returns its id.
async fn open_session(
    rpc: &mut Rpc,
    launch: &Launch,
    provider: Option<&Provider<'_>>,
    settings: &Settings,
) -> Result<String> {
    let is_new = launch.resume.is_none();
    let options = SessionOptions {
        session_id: launch.resume.as_deref(),
        model: model(launch, settings),
        provider,
        working_directory: &launch.folder,
        trust_working_directory: (is_new && launch.is_trusted).then_some("session"),
        enable_file_hooks: launch.is_trusted,
        enable_config_discovery: true,
        enable_session_store: !launch.is_temporary,
        plugin_directories: &launch.plugins,
        excluded_tools: if launch.read_only { WRITING_TOOLS } else { &[] },
        disabled_skills: &settings.disabled_skills,
        disabled_mcp_servers: &settings.disabled_servers,
        // Its own sandbox cannot start inside greenroom's.
        sandbox_config: match launch.sandbox {
            Some(_) => None,
            None => settings.sandbox.as_ref(),
        },
        streaming: true,
        include_sub_agent_streaming_events: true,
        request_permission: true,
        request_user_input: true,
    };
    let (method, action) = if is_new {
        ("session.create", "start a session")
    } else {
        ("session.resume", "resume its session")
    };
    match rpc.try_call::<OpenedSession>(method, options).await? {
        Ok(session) => Ok(session.session_id),
        Err(message) => {
            let prefix = format!("Request {method} failed with message: ");
            let cause = message.trim_start_matches(&prefix);
            Err(Error::new(format!(
                "{} could not {action}: {cause}",
                FACTS.title()
            )))
        }
    }
}

/// Returns the model to ask for. `None` leaves it to the agent, the stored session or the host.
fn model<'a>(launch: &'a Launch, settings: &'a Settings) -> Option<&'a str> {
    let chosen = launch.model.as_deref();
    let chosen = chosen.or(Variables(&launch.variables).model());
    let agent = launch.agent_definition().unwrap_or_default();
    if launch.resume.is_some() || agent.is_some_and(|agent| !agent.models.is_empty()) {
        return chosen;
    }
    chosen.or(settings.model.as_deref())
}

/// Sets the rules of its own terminal. The channel alone would ask before every read and every
/// harmless command, and would know neither the lists of URLs nor the approvals that the user stored.
async fn set_permissions(
    session: &mut Session,
    launch: &Launch,
    settings: &Settings,
) -> Result<()> {
    // A test's command that nothing confines must ask, however harmless it looks.
    let is_unconfined_test = launch.is_confined && launch.sandbox.is_none();
    let options = json!({"enableScriptSafety": !is_unconfined_test});
    session
        .call::<IgnoredAny>("session.options.update", options)
        .await?;

    let deny = |url| json!({"kind": "url", "argument": url});
    let denied: Vec<_> = settings.denied_urls.iter().map(deny).collect();
    let policy = json!({
        "approveAllReadPermissionRequests": true,
        "rules": {"approved": [], "denied": denied},
        "urls": {"initialAllowed": settings.allowed_urls},
    });
    session
        .call::<IgnoredAny>("session.permissions.configure", policy)
        .await?;

    if !launch.read_only && !launch.is_temporary {
        let place = json!({"workingDirectory": launch.folder});
        session
            .call::<IgnoredAny>("session.permissions.locations.apply", place)
            .await?;
    }
    Ok(())
}

async fn check_login(session: &mut Session) -> Result<()> {
    let login: LoginStatus = session
        .call("session.gitHubAuth.getStatus", json!({}))
        .await?;
    if login.is_authenticated {
        return Ok(());
    }
    Err(Error::new(format!("{} is not logged in", FACTS.title())).hint("run `copilot login`"))
}

/// Makes an agent the session's own. Of several with the name, it takes the file that greenroom shows.
async fn select_agent(
    session: &mut Session,
    launch: &Launch,
    name: &str,
    agents: &[Agent],
    loaded: &Loaded,
) -> Result<()> {
    let entry = launch.catalog.agents.find(name);
    let file_name = entry.and_then(|entry| entry.origin.path.file_name());
    let named = agents.iter().filter(|agent| agent.name == name);
    let is_other_file =
        |agent: &&Agent| agent.path.as_deref().and_then(Path::file_name) != file_name;
    let Some(wanted) = named.min_by_key(is_other_file) else {
        return Err(launch.not_loaded(name, loaded));
    };
    // Either may also be another agent's name or id.
    for key in [&wanted.id, &wanted.name] {
        let selected: SelectedAgent = session
            .call("session.agent.select", json!({"name": key}))
            .await?;
        if selected.agent.id == wanted.id && selected.agent.path == wanted.path {
            return Ok(());
        }
    }
    let message = format!(
        "{} selects another agent in place of `{name}`",
        FACTS.title()
    );
    Err(Error::new(message).hint("give each agent a name and a file name of its own"))
}
