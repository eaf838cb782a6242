//! Fetching git sources while a person waits.

use super::{Exit, output};
use crate::catalog::{GitSource, Library};
use crate::definition::{Code, TrustKind, limits};
use crate::error::{Error, Result};
use crate::text::{one_line, visible};

/// `skills update`.
pub async fn update(library: &Library) -> Result<Exit> {
    let (done, mut failed) = fetch_all(library, true).await;
    let catalog = library.current();
    for refusal in catalog
        .problems
        .iter()
        .filter(|found| found.code == Code::SourceRefused)
    {
        output::error(&Error::from(refusal));
        failed = true;
    }
    for off in catalog
        .vetted
        .iter()
        .filter(|each| !each.trusted && each.item.kind == TrustKind::GitSource)
    {
        output::note(format!(
            "not fetched, since not trusted (see `greenroom trust`): {}",
            off.item
        ));
    }
    if done == 0 && !failed {
        output::note("there is no git source to fetch");
    }
    Ok(Exit::unless(failed))
}

/// Fetches what is missing, or with `again` all; also the sources that those name. Gives their number, and whether any failed.
pub async fn fetch_all(library: &Library, again: bool) -> (usize, bool) {
    let (mut tried, mut failed) = (Vec::<GitSource>::new(), false);
    for _ in 0..=limits::DEPTH {
        let mut sources = if again {
            library.current().sources.clone()
        } else {
            library.current().unfetched()
        };
        sources.retain(|source| !tried.iter().any(|known| known.is_same_checkout(source)));
        if sources.is_empty() {
            break;
        }
        let spinners = indicatif::MultiProgress::new();
        for result in futures_util::future::join_all(
            sources
                .iter()
                .map(|source| fetch(source, library, &spinners)),
        )
        .await
        {
            failed |= result.inspect_err(output::error).is_err();
        }
        tried.extend(sources);
        library.reload();
    }
    (tried.len(), failed)
}

pub async fn fetch(
    source: &GitSource,
    library: &Library,
    spinners: &indicatif::MultiProgress,
) -> Result<()> {
    let spinner = spinners.add(output::spinner(format!("fetching {source}")));
    source
        .fetch(&library.env, |line| {
            spinner.set_message(visible(&format!("{source}: {}", one_line(line, 60))).into_owned())
        })
        .await?;
    let commit = source
        .remote(&library.env)
        .map(|remote| remote.commit)
        .unwrap_or_default();
    spinners.suspend(|| {
        output::note(format!(
            "fetched {source} at {}",
            commit.get(..12).unwrap_or(&commit)
        ))
    });
    Ok(())
}
