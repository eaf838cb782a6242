//! One file to its entries, for each kind of definition.

use std::path::Path;
use std::sync::Arc;

use super::roots::{ALWAYS_ON, Root};
use super::scan::Found;
use super::{Entry, Listing};
use crate::definition::*;
use crate::dialect::{self, Parsed, Sheet};
use crate::disk;

pub type Read<T> = Vec<Parsed<Arc<T>>>;

/// What differs between the kinds of definition.
pub trait Loadable: Default + Send + Sync {
    const KIND: Kind;

    fn parse(text: &str, origin: &Origin, place: Option<Dialect>) -> Vec<Parsed<Self>>;

    /// Name and description.
    fn heading(&self) -> (&str, &str);

    fn as_agent(&self) -> Option<&Agent> {
        None
    }

    fn aliases(&self) -> &[String] {
        self.as_agent()
            .map_or(&[], |agent| agent.declared_name.as_slice())
    }

    fn kind(&self) -> Kind {
        Self::KIND
    }
}

impl Loadable for Agent {
    const KIND: Kind = Kind::Agent;

    fn parse(text: &str, origin: &Origin, place: Option<Dialect>) -> Vec<Parsed<Self>> {
        match origin
            .path
            .extension()
            .is_some_and(|ending| ending == "toml")
        {
            true => dialect::toml_agents(text, origin, place),
            false => vec![dialect::markdown_agent(text, origin, place)],
        }
    }

    fn heading(&self) -> (&str, &str) {
        (&self.name, &self.description)
    }

    fn as_agent(&self) -> Option<&Agent> {
        Some(self)
    }
}

impl Loadable for Skill {
    const KIND: Kind = Kind::Skill;

    fn parse(text: &str, origin: &Origin, _: Option<Dialect>) -> Vec<Parsed<Self>> {
        vec![dialect::skill(text, origin)]
    }

    fn heading(&self) -> (&str, &str) {
        (&self.name, &self.description)
    }

    fn aliases(&self) -> &[String] {
        &self.aliases
    }
}

impl Loadable for Prompt {
    const KIND: Kind = Kind::Prompt;

    fn parse(text: &str, origin: &Origin, _: Option<Dialect>) -> Vec<Parsed<Self>> {
        vec![dialect::prompt(text, origin)]
    }

    fn heading(&self) -> (&str, &str) {
        self.overlay.heading()
    }
}

impl Loadable for Instruction {
    const KIND: Kind = Kind::Instructions;

    fn parse(text: &str, origin: &Origin, _: Option<Dialect>) -> Vec<Parsed<Self>> {
        if !ALWAYS_ON.iter().any(|name| origin.path.ends_with(name)) {
            return vec![dialect::instruction(text, origin)];
        }
        let body = origin.locate(
            text.trim_start_matches('\u{feff}')
                .trim_end()
                .replace("\r\n", "\n"),
        );
        let value = Self {
            description: "Always on".to_owned(),
            apply_to: PathPattern::new("**").into_iter().collect(),
            body,
        };
        vec![Parsed {
            value,
            diagnostics: Vec::new(),
        }]
    }

    fn heading(&self) -> (&str, &str) {
        ("", &self.description)
    }
}

impl Loadable for Profile {
    const KIND: Kind = Kind::Profile;

    fn parse(text: &str, origin: &Origin, _: Option<Dialect>) -> Vec<Parsed<Self>> {
        // A folder of bundles also holds their agents and context files.
        let is_own = !origin.dir().ends_with("agents") && !origin.dir().ends_with("context");
        let by_content = || {
            dialect::classify(Path::new(origin.path.file_name()?), || {
                Some(text.to_owned())
            })
        };
        let is_listed = ["profiles", "bundles", "behaviors"]
            .iter()
            .any(|folder| origin.dir().ends_with(folder));
        let wanted = matches!(by_content(), Some(Kind::Profile | Kind::Bundle))
            || (is_own && is_listed)
            || dialect::stem(&origin.path) == "bundle";
        wanted
            .then(|| dialect::profile(text, origin))
            .into_iter()
            .collect()
    }

    fn heading(&self) -> (&str, &str) {
        self.agent.heading()
    }

    fn as_agent(&self) -> Option<&Agent> {
        Some(&self.agent)
    }

    fn kind(&self) -> Kind {
        if self.is_bundle {
            Kind::Bundle
        } else {
            Kind::Profile
        }
    }
}

pub fn read_custom_tool(origin: &Origin) -> Result<CustomTool, Diagnostic> {
    let text = disk::read_text(origin)?;
    dialect::custom_tool(&Sheet::parse(&text, origin)?.root())
        .map_err(|flaw| flaw.diagnostic(Code::Syntax))
}

/// Reads the files that the cache did not have, on several threads if there are many.
pub fn read_missing<T: Loadable>(work: &mut [(&Found, Option<Read<T>>)], root: &Root) {
    let read = |share: &mut [(&Found, Option<Read<T>>)]| {
        for (found, slot) in share.iter_mut().filter(|(_, slot)| slot.is_none()) {
            let origin = Origin::new(&found.path, root.owner.clone());
            let by_ending = found
                .path
                .file_name()
                .and_then(|name| dialect::dialect_of_folder(Path::new(name)));
            let parsed = match disk::read_text(&origin) {
                Ok(text) => T::parse(&text, &origin, by_ending.or(root.dialect)),
                Err(error) => vec![Parsed {
                    value: readable_start(&origin, root),
                    diagnostics: vec![error],
                }],
            };
            *slot = Some(
                parsed
                    .into_iter()
                    .map(|parsed| Parsed {
                        value: Arc::new(parsed.value),
                        diagnostics: parsed.diagnostics,
                    })
                    .collect(),
            );
        }
    };
    if work.iter().filter(|(_, slot)| slot.is_none()).count() < 100 {
        return read(work);
    }
    let threads = std::thread::available_parallelism().map_or(1, |count| count.get().min(4));
    std::thread::scope(|scope| {
        work.chunks_mut(work.len().div_ceil(threads))
            .for_each(|share| _ = scope.spawn(|| read(share)))
    });
}

/// What can be made of a file that cannot be read whole, so that it still takes its declared name.
fn readable_start<T: Loadable>(origin: &Origin, root: &Root) -> T {
    let mut start = Vec::new();
    _ = disk::open(&origin.path).and_then(|(file, _)| {
        std::io::Read::read_to_end(&mut std::io::Read::take(file, 4096), &mut start)
    });
    let parsed = T::parse(&String::from_utf8_lossy(&start), origin, root.dialect);
    parsed
        .into_iter()
        .next()
        .map(|parsed| parsed.value)
        .unwrap_or_default()
}

pub fn entry<T: Loadable>(
    Parsed {
        value,
        mut diagnostics,
    }: Parsed<Arc<T>>,
    found: &Found,
    root: &Root,
    index: usize,
) -> Entry<T> {
    let agent = value.as_agent().filter(|agent| !agent.name.is_empty());
    let origin = agent.map_or_else(
        || Origin::new(&found.path, root.owner.clone()),
        |agent| agent.origin.clone(),
    );
    let by_path = match T::KIND {
        Kind::Skill => origin
            .dir()
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned(),
        _ => dialect::stem(&origin.path),
    };
    let (declared, description) = value.heading();
    let mut name = if declared.is_empty() {
        by_path.clone()
    } else {
        declared.to_owned()
    };
    if let Some(overridden) = root
        .overrides
        .as_ref()
        .filter(|overridden| name_key(overridden) != name_key(&name))
    {
        name.clone_from(overridden);
        diagnostics.retain(|found| found.code != Code::NameMismatch);
    }
    if let Some(missing) = diagnostics
        .first_mut()
        .filter(|_| root.overrides.is_some() && found.stamp.is_none())
    {
        let variable = name.to_uppercase().replace('-', "_");
        missing.hint =
            format!("correct or unset GREENROOM_AGENT_{variable} or AMPLIFIER_AGENT_{variable}");
    }
    let mut keys = vec![name_key(&name)];
    let shares_file = root.source == Source::Inline
        || root.overrides.is_some()
        || ["config", "bundle"].contains(&by_path.as_str());
    let second = (!shares_file)
        .then_some(&by_path)
        .into_iter()
        .chain(value.aliases());
    for key in second.map(|spelling| name_key(spelling)) {
        keys.extend((!keys.contains(&key)).then_some(key));
    }
    let is_manifest = origin.path.file_stem().is_some_and(|stem| stem == "bundle");
    if let Some(collection) = root
        .collection
        .as_ref()
        .filter(|own| own.prefixes_names() && agent.is_some() && !is_manifest)
    {
        name = format!("{}:{name}", collection.name());
    }
    let by_ending = origin
        .path
        .file_name()
        .and_then(|name| dialect::dialect_of_folder(Path::new(name)));
    let listing = Listing {
        name,
        description: description.to_owned(),
        kind: value.kind(),
        dialect: agent
            .map(|agent| agent.dialect)
            .or(by_ending)
            .or(root.dialect)
            .unwrap_or_default(),
        source: root.source,
        origin,
        diagnostics,
        winner_index: None,
        shadowed_by: None,
        shadow_count: 0,
        keys,
        collection: root.collection.clone(),
        root_index: index,
        link_target: None,
        boundary: None,
        stamp: found.stamp,
    };
    Entry::new(listing, value)
}
