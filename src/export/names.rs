//! The name and the description that a definition has in a target.

use crate::catalog::{Catalog, Listing};
use crate::definition::Kind;
use crate::dialect::{self, DialectSpec};
use crate::text::{one_line, short_digest};

/// The most that the Agent Skills format allows.
const MAX_STEM_BYTES: usize = 64;
const MAX_MADE_DESCRIPTION_CHARS: usize = 200;

/// What a target calls a definition.
pub struct Names {
    pub name: String,
    /// The name of its file without the extension, or of a skill's folder.
    pub stem: String,
}

pub fn of(listing: &Listing, target: &DialectSpec, catalog: &Catalog) -> Names {
    let name = own_name(listing, catalog);
    let format = target
        .host
        .and_then(|host| host.format(listing.kind, false));
    let is_skill = listing.kind == Kind::Skill;
    let accepts = |name: &str| {
        let is_reserved = !is_skill && target.writer.reserved_names.contains(&name);
        !is_reserved && format.is_none_or(|format| format.accepts_name(name))
    };

    let mut stem = slug(name, is_skill);
    if stem.is_none() && !is_skill {
        stem = slug(&dialect::stem(&listing.origin.path), is_skill);
    }
    let mut stem = stem.unwrap_or_else(|| format!("{}-{}", listing.kind, &short_digest(name)[..8]));
    // Such as the name of one of the host's own agents, or `readme`, which no scan takes for one.
    if !accepts(&stem) || dialect::is_documentation(format!("{stem}.md").as_ref()) {
        stem = format!("{stem}-{}", listing.kind);
    }
    let is_plain = !name.contains(['/', '\\', ',', '(', ')']) && !name.contains(char::is_control);
    let keeps_name = !is_skill && !target.writer.names_by_file && is_plain && accepts(name);
    Names {
        name: if keeps_name {
            name.to_owned()
        } else {
            stem.clone()
        },
        stem,
    }
}

/// Returns a definition's description or, since hosts need one, the start of its text.
pub fn description(listing: &Listing, body: &str) -> String {
    if !listing.description.is_empty() {
        return listing.description.clone();
    }
    let mut lines = body.lines().map(|line| line.trim_start_matches('#').trim());
    let first = lines.find(|line| line.contains(char::is_alphanumeric));
    one_line(first.unwrap_or(&listing.name), MAX_MADE_DESCRIPTION_CHARS)
}

/// Returns the name without its plugin or collection, unless that means another definition.
fn own_name<'l>(listing: &'l Listing, catalog: &Catalog) -> &'l str {
    let prefix = listing
        .collection
        .as_ref()
        .map(|collection| format!("{}:", collection.name()));
    let Some(short) = prefix.and_then(|prefix| listing.name.strip_prefix(&prefix)) else {
        return &listing.name;
    };
    let mut namesakes = catalog.listings_named(short).into_iter();
    let first = namesakes.find(|other| other.kind == listing.kind && other.export.is_none());
    if first.is_none_or(|first| first.is_same_as(listing)) {
        short
    } else {
        &listing.name
    }
}

/// Returns `name` in the lower-case ASCII that every host and file system takes.
fn slug(name: &str, is_skill: bool) -> Option<String> {
    let is_kept = |c: char| c.is_ascii_alphanumeric() || (c == '_' && !is_skill);
    let words = name.split(|c| !is_kept(c)).filter(|word| !word.is_empty());
    let mut slug = words.collect::<Vec<_>>().join("-").to_ascii_lowercase();
    slug = slug.trim_start_matches(['_', '-']).to_owned();
    // What is cut or left out must still tell two names apart.
    let loses_letters = name.contains(|c: char| c.is_alphanumeric() && !c.is_ascii());
    if !slug.is_empty() && (slug.len() > MAX_STEM_BYTES || loses_letters) {
        slug.truncate(MAX_STEM_BYTES - 7);
        slug = format!(
            "{}-{}",
            slug.trim_end_matches('-'),
            &short_digest(name)[..6]
        );
    }
    (!slug.is_empty()).then_some(slug)
}
