//! The `list` and `dirs` subcommands: which definitions were found, and where greenroom looked.

use std::borrow::Cow;

use serde::Serialize;

use super::linted;
use crate::catalog::{Catalog, Health, Index, Listing, Unsearched};
use crate::cli::exit::Exit;
use crate::cli::output::{self, OutputFormat};
use crate::definition::{Code, Kind, Source};
use crate::disk;
use crate::error::{Error, Result};
use crate::json::EntryJson;
use crate::text::pluralize;

/// The problems, besides errors, that can explain why a definition is missing from a list.
const HIDES_DEFINITIONS: &[Code] = &[
    Code::MissingFolder,
    Code::MissingFile,
    Code::SourceRefused,
    Code::NotInstalled,
    Code::DanglingLink,
    Code::TooDeep,
    Code::HostRefuses,
];

#[derive(Serialize)]
struct FolderJson<'a> {
    path: Cow<'a, str>,
    source: Source,
    exists: bool,
    /// The number of definitions in the folder.
    count: usize,
}

/// Prints definitions, after a warning for each problem that may have hidden others.
pub fn list<'a>(
    listings: impl Iterator<Item = &'a Listing>,
    catalog: &Catalog,
    format: OutputFormat,
) -> Result<Exit> {
    warn_of_hidden(catalog);
    let (listed, unread): (Vec<_>, Vec<_>) = listings.partition(|listing| listing.is_listed());
    if let Some(host) = catalog.env().predicted_host()
        && !unread.is_empty()
    {
        let count = pluralize(unread.len(), "file");
        let title = host.title;
        output::note(format!(
            "{title} does not read {count} of its format; a plugin needs `--plugin`"
        ));
    }
    let listings: Vec<_> = listed
        .into_iter()
        .map(|listing| linted(listing, catalog))
        .collect();
    if format.json {
        let entries: Vec<_> = listings
            .iter()
            .map(|listing| EntryJson::new(listing, catalog))
            .collect();
        output::json(&entries)?;
    } else {
        let rows = listings.into_iter().map(|listing| row(listing, catalog));
        output::table(["NAME", "SOURCE", "STATUS", "DESCRIPTION"], rows);
    }
    Ok(Exit::Success)
}

/// Warns of each problem that may have kept definitions out of the catalog.
pub fn warn_of_hidden(catalog: &Catalog) {
    for problem in &catalog.problems {
        if problem.is_error() || HIDES_DEFINITIONS.contains(&problem.code) {
            output::warning(Error::from(problem));
        }
    }
}

/// Says how many definitions, of one kind or of all, lie outside the searched folders.
pub fn count_unsearched(catalog: &Catalog, kind: Option<Kind>) {
    if let Some(summary) = Unsearched::find(catalog).summary(kind) {
        output::note(summary);
    }
}

/// Prints the folders that are searched for one kind of definition, in order.
pub fn dirs<T>(index: &Index<T>, catalog: &Catalog, format: OutputFormat) -> Result<Exit> {
    let mut folders = Vec::new();
    let mut rows = Vec::new();
    for (position, root) in index.roots.iter().enumerate() {
        if root.source == Source::Inline {
            continue;
        }
        let exists = disk::stamp(&root.path).is_some();
        let listings = index.listings();
        let count = listings
            .filter(|listing| listing.root_index == position)
            .count();
        folders.push(FolderJson {
            path: root.path.to_string_lossy(),
            source: root.source,
            exists,
            count,
        });
        let count = if exists { &count.to_string() } else { "-" };
        let path = catalog.env().display_path(&root.path);
        rows.push([root.source.to_string(), count.to_owned(), path]);
    }
    if format.json {
        output::json(&folders)?;
    } else {
        output::table(["SOURCE", "FOUND", "PATH"], rows);
    }
    Ok(Exit::Success)
}

fn row(listing: Listing, catalog: &Catalog) -> [String; 4] {
    let error = listing.diagnostics.iter().find(|found| found.is_error());
    let error = error.map(|error| Error::from(error).message);
    let (status, description) = if let Some(error) = error {
        ("broken", error)
    } else if let Some(winner) = &listing.shadowed_by {
        (
            "shadowed",
            format!("by {}", catalog.env().display_path(winner)),
        )
    } else if listing.health() == Health::Warning {
        ("warning", listing.description)
    } else {
        ("", listing.description)
    };
    let source = listing.source.to_string();
    [listing.name, source, status.to_owned(), description]
}
