//! Fetches git sources in the foreground, with a spinner for each.

use futures_util::future::join_all;
use indicatif::MultiProgress;

use super::exit::Exit;
use super::output;
use crate::catalog::{GitSource, Library};
use crate::definition::{Code, TrustKind, limits};
use crate::environment::Environment;
use crate::error::{Error, Result};
use crate::text::{escape_control, one_line};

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

/// Runs `greenroom skills update`.
pub async fn update(library: &Library) -> Result<Exit> {
    let summary = fetch_recursively(library, Selection::All).await;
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
            output::note(format!(
                "not fetched, because it is not trusted (see `greenroom trust`): {item}"
            ));
        }
    }
    if summary.attempted == 0 && !failed {
        output::note("there is no git source to fetch");
    }
    Ok(Exit::failure_if(failed))
}

/// Fetches the sources that have never been fetched, and prints any errors.
pub async fn fetch_missing(library: &Library) {
    fetch_recursively(library, Selection::Missing).await;
}

/// Fetches one source.
pub async fn fetch(source: &GitSource, env: &Environment) -> Result<()> {
    fetch_with_spinner(source, env, &MultiProgress::new()).await
}

/// Fetches the selected sources, then the sources that those name, and so on.
async fn fetch_recursively(library: &Library, selection: Selection) -> FetchSummary {
    let mut attempted: Vec<GitSource> = Vec::new();
    let mut any_failed = false;
    for _ in 0..=limits::DEPTH {
        let mut sources = match selection {
            Selection::All => library.current().git_sources.clone(),
            Selection::Missing => library.current().unfetched_sources(),
        };
        sources.retain(|source| !attempted.iter().any(|done| done.is_same_checkout(source)));
        if sources.is_empty() {
            break;
        }
        let spinners = MultiProgress::new();
        let fetches = sources
            .iter()
            .map(|source| fetch_with_spinner(source, &library.env, &spinners));
        for result in join_all(fetches).await {
            if let Err(error) = result {
                output::error(&error);
                any_failed = true;
            }
        }
        attempted.extend(sources);
        library.reload();
    }
    FetchSummary {
        attempted: attempted.len(),
        any_failed,
    }
}

async fn fetch_with_spinner(
    source: &GitSource,
    env: &Environment,
    spinners: &MultiProgress,
) -> Result<()> {
    let spinner = spinners.add(output::spinner(&format!("fetching {source}")));
    let show_progress = |line: &str| {
        let message = format!("{source}: {}", one_line(line, 60));
        spinner.set_message(escape_control(&message).into_owned());
    };
    source.fetch(env, show_progress).await?;

    let commit = source.remote(env).map(|remote| remote.commit);
    let commit = commit.unwrap_or_default();
    spinners.suspend(|| output::note(format!("fetched {source} at {commit:.12}")));
    Ok(())
}
