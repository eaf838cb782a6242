//! Fetches git sources, with a spinner for each.

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressDrawTarget};
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use super::exit::Exit;
use super::output;
use crate::catalog::{GitSource, Library};
use crate::definition::{Code, TrustKind};
use crate::environment::Environment;
use crate::error::{Error, Result};
use crate::text::{escape_control, one_line};

/// How long a command waits for the sources that were never fetched.
const FIRST_FETCH_WAIT: Duration = Duration::from_secs(5);

/// Which of the catalog's git sources to fetch.
#[derive(Clone, Copy)]
enum Selection {
    All,
    Missing,
}

/// What came of fetching several sources.
struct FetchSummary {
    attempted: usize,
    any_failed: bool,
}

/// The progress of fetches that run side by side.
#[derive(Clone, Default)]
struct Progress {
    spinners: MultiProgress,
    /// Signals each line that git prints.
    on_output: Arc<Notify>,
}

/// Runs `greenroom skills update`.
pub async fn update(library: &Arc<Library>) -> Result<Exit> {
    let summary = fetch_recursively(library.clone(), Selection::All, Progress::default()).await;
    let mut failed = summary.any_failed;
    let catalog = library.current();
    for problem in &catalog.problems {
        if problem.code == Code::SourceRefused {
            output::error(&Error::from(problem));
            failed = true;
        }
    }
    for checked in &catalog.trust_checks {
        let item = &checked.item;
        if !checked.trusted && item.kind == TrustKind::GitSource {
            let command = item.origin.owner.trust_command();
            output::note(format!(
                "not fetched, because it is not trusted (see `{command}`): {item}"
            ));
        }
    }
    if summary.attempted == 0 && !failed {
        output::note("there is no git source to fetch");
    }
    Ok(Exit::failure_if(failed))
}

/// Fetches the sources that were never fetched, and warns of those that are not there in time.
/// They go on being fetched for as long as the runtime lives.
///
/// The profile decides what a run may do, so its sources get longer: an include for as long as git
/// makes progress, and the selected profile itself until its fetch ends.
pub async fn wait_for_missing(library: &Arc<Library>) {
    if library.current().unfetched_sources().is_empty() {
        return;
    }
    let progress = Progress::default();
    let fetches = fetch_recursively(library.clone(), Selection::Missing, progress.clone());
    let mut fetches = tokio::spawn(fetches);
    let mut deadline = Instant::now() + FIRST_FETCH_WAIT;
    loop {
        tokio::select! {
            _ = &mut fetches => break,
            () = progress.on_output.notified() => {
                if !library.current().has_whole_profile() {
                    deadline = Instant::now() + FIRST_FETCH_WAIT;
                }
            }
            () = sleep_until(deadline) => {
                if library.current().layers.is_ok() {
                    break;
                }
                deadline += FIRST_FETCH_WAIT;
            }
        }
    }

    _ = progress.spinners.clear();
    let hidden = ProgressDrawTarget::hidden();
    progress.spinners.set_draw_target(hidden);
    for source in library.current().unfetched_sources() {
        output::warning(format!(
            "{source} is still missing; `greenroom skills update` fetches it, and waits"
        ));
    }
}

/// Fetches one source.
pub async fn fetch(source: &GitSource, env: &Environment) -> Result<()> {
    fetch_with_spinner(source, env, &Progress::default()).await
}

/// Fetches the selected sources, then the sources that those name, and so on. The library is
/// reloaded after each, so that a slow source holds back no other.
async fn fetch_recursively(
    library: Arc<Library>,
    selection: Selection,
    progress: Progress,
) -> FetchSummary {
    let mut attempted: Vec<GitSource> = Vec::new();
    let mut any_failed = false;
    let mut fetches = JoinSet::new();
    loop {
        let mut sources = match selection {
            Selection::All => library.current().git_sources.clone(),
            Selection::Missing => library.current().unfetched_sources(),
        };
        sources.retain(|source| !attempted.iter().any(|done| done.is_same_checkout(source)));
        for source in sources {
            attempted.push(source.clone());
            let env = library.env.clone();
            let progress = progress.clone();
            fetches.spawn(async move { fetch_with_spinner(&source, &env, &progress).await });
        }

        let Some(joined) = fetches.join_next().await else {
            break;
        };
        if let Err(error) = joined.map_err(Error::new).flatten() {
            any_failed = true;
            progress.spinners.suspend(|| match selection {
                Selection::All => output::error(&error),
                Selection::Missing => output::warning(error.message_with_hint()),
            });
        } else {
            library.reload_async().await;
        }
    }
    FetchSummary {
        attempted: attempted.len(),
        any_failed,
    }
}

async fn fetch_with_spinner(
    source: &GitSource,
    env: &Environment,
    progress: &Progress,
) -> Result<()> {
    let spinners = &progress.spinners;
    let message = format!("fetching {source}");
    if !io::stderr().is_terminal() {
        output::note(&message);
    }
    let spinner = spinners.add(output::spinner(&message));
    let show_progress = |line: &str| {
        let message = format!("{source}: {}", one_line(line, 60));
        spinner.set_message(escape_control(&message).into_owned());
        progress.on_output.notify_one();
    };
    source.fetch(env, show_progress).await?;

    let commit = source.remote(env).map(|remote| remote.commit);
    let commit = commit.unwrap_or_default();
    spinners.suspend(|| output::note(format!("fetched {source} at {commit:.12}")));
    Ok(())
}
