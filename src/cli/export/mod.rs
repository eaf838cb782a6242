//! The `export` command: decides what to export, and writes or checks each export.

mod report;

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;
use report::{Report, Status};

use super::exit::Exit;
use super::output::OutputFormat;
use crate::catalog::{Catalog, Library, Listing, definitions_among, export_source_path};
use crate::definition::{self, Kind, Origin};
use crate::dialect::DialectSpec;
use crate::disk;
use crate::environment::Environment;
use crate::error::{Error, Result};
use crate::export::{self, Existing, Exporter, Options, State};
use crate::text::suggest;

#[derive(Args)]
pub struct Export {
    /// Agents and skills, by name or path; with none, the exports that exist are updated
    #[arg(value_name = "NAME", conflicts_with = "all")]
    names: Vec<String>,
    /// Export all of the project's agents and skills
    #[arg(long, requires = "to")]
    all: bool,
    /// claude, copilot, codex, opencode, gemini, cursor, amplifier or greenroom
    #[arg(long, value_delimiter = ',', value_name = "A,B", value_parser = target_named)]
    to: Vec<Target>,
    /// Leave out the tools that the host cannot limit
    #[arg(long)]
    narrow: bool,
    /// Write an export even if the host does not enforce a restriction
    #[arg(long)]
    allow_loss: bool,
    /// Write nothing, and fail if an export is behind, was edited, or has lost its source
    #[arg(long, conflicts_with_all = ["force", "dry_run"])]
    check: bool,
    /// Replace a file that was edited, or that greenroom did not write
    #[arg(long)]
    force: bool,
    /// Write nothing, and show the fate of every key
    #[arg(long)]
    dry_run: bool,
    /// Put the tools' folders in DIR instead of the project
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    format: OutputFormat,
}

type Target = &'static DialectSpec;

/// One run of the command.
struct Batch<'a> {
    command: &'a Export,
    /// The project's root, or the folder that stands in for it.
    root: PathBuf,
    /// Each of the command's names, taken as a path.
    files: Vec<PathBuf>,
    report: Report<'a>,
    /// The paths that an export of this run has, so that no other takes one.
    claimed: HashSet<PathBuf>,
}

impl Export {
    pub fn run(self, mut env: Environment) -> Result<Exit> {
        let root = match &self.out {
            Some(folder) => disk::resolve(&env.cwd.join(folder)),
            None => env.project.clone(),
        };
        let as_path = |name: &String| env.absolute_path(name, &env.cwd);
        let files: Vec<_> = self.names.iter().map(as_path).collect();
        // An export must not depend on where it was started, or on one host's view.
        env.cwd.clone_from(&env.project);
        env.flags.host = None;

        let mut batch = Batch {
            command: &self,
            root,
            files,
            report: Report::new(&env, self.format, self.dry_run, self.check),
            claimed: HashSet::new(),
        };
        if !self.to.is_empty() && (self.all || !self.names.is_empty()) {
            batch.export_named(&env)?;
        } else {
            batch.update_existing(&env)?;
        }
        batch.report.finish()
    }

    fn options(&self) -> Options {
        Options {
            narrow: self.narrow,
            allow_loss: self.allow_loss,
        }
    }

    fn has_target(&self, target: Target) -> bool {
        self.to.iter().any(|named| named.dialect == target.dialect)
    }
}

impl Batch<'_> {
    /// Exports the definitions that the command names to each of its targets.
    fn export_named(&mut self, env: &Environment) -> Result<()> {
        let command = self.command;
        let catalog = open_catalog(env.clone(), &self.files, &[]);
        let exporter = Exporter::new(&catalog, &self.root);
        let mut listings = self.named(&catalog)?;
        if command.all {
            listings = of_project(&catalog);
        }
        let mut seen = HashSet::new();
        listings.retain(|listing| seen.insert((&listing.origin.path, &listing.name)));
        let mut targets = command.to.clone();
        let mut seen = HashSet::new();
        targets.retain(|target| seen.insert(target.dialect));

        for listing in listings {
            let source = exporter.source(listing);
            for &target in &targets {
                let mut options = command.options();
                let path = || exporter.path_for(listing, target);
                let mut existing = None;
                if command.check {
                    existing = Existing::at(&path(), listing.kind);
                }
                if let Some(existing) = &existing {
                    options = options.union(existing.options());
                }
                let source = source.as_ref().map_err(Clone::clone);
                match source.and_then(|source| exporter.export(source, target, options)) {
                    Ok(export) => _ = self.deliver(export, existing.as_ref(), &exporter),
                    Err(error) => {
                        self.report
                            .failure(&listing.name, listing.kind, target, path(), error);
                    }
                }
            }
        }
        Ok(())
    }

    /// Makes each existing export again, with its own flags, or only those of the named sources.
    fn update_existing(&mut self, env: &Environment) -> Result<()> {
        let command = self.command;
        let mut by_profile: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for old in Existing::under(&self.root) {
            if command.to.is_empty() || command.has_target(old.target) {
                let profile = env.flags.profile.clone().or(old.marker().profile.clone());
                by_profile.entry(profile).or_default().push(old);
            }
        }
        for (profile, existing) in by_profile {
            let mut env = env.clone();
            env.flags.profile = profile;
            let catalog = open_catalog(env, &self.files, &existing);
            let exporter = Exporter::new(&catalog, &self.root);
            let only = self.named(&catalog)?;
            for old in existing {
                match exporter.source_of(&old) {
                    Some(source)
                        if only.is_empty() || only.iter().any(|named| named.is_same_as(source)) =>
                    {
                        self.update(old, source, &exporter);
                    }
                    None if only.is_empty() => self.report.orphan(&old),
                    _ => {}
                }
            }
        }
        if !command.names.is_empty() && self.report.is_empty() {
            let message = format!("`{}` has no export to update", command.names.join("`, `"));
            return Err(Error::new(message).hint("say where it goes, as in `--to claude,copilot`"));
        }
        Ok(())
    }

    fn named<'c>(&self, catalog: &'c Catalog) -> Result<Vec<&'c Listing>> {
        let mut listings = Vec::new();
        for (name, file) in self.command.names.iter().zip(&self.files) {
            listings.extend(named(name, file, catalog)?);
        }
        Ok(listings)
    }

    fn update<'c>(&mut self, old: Existing, listing: &'c Listing, exporter: &Exporter<'c>) {
        let options = old.options().union(self.command.options());
        let result = exporter.source(listing).and_then(|source| {
            let export = exporter.export(&source, old.target, options)?;
            self.replace(&old, export, exporter)
        });
        if let Err(error) = result {
            self.report
                .failure(&listing.name, old.kind, old.target, old.path, error);
        }
    }

    /// Delivers the export that succeeds `old`, which has another path if its source was renamed.
    fn replace(
        &mut self,
        old: &Existing,
        export: export::Export,
        exporter: &Exporter,
    ) -> Result<()> {
        let is_moved = !disk::is_same_path(export.output.path(), &old.path);
        if is_moved && old.is_edited() && !self.command.force {
            let message = format!(
                "{} was edited, and its source has another name now",
                old.path.display()
            );
            return Err(Error::new(message).hint("`--force` replaces it with the new export"));
        }
        let status = self.deliver(export, Some(old), exporter);
        if is_moved && self.command.check && status == Status::Current {
            let message = format!("{} is left from an earlier name", old.path.display());
            return Err(Error::new(message).hint("run `greenroom export`"));
        }
        let is_in_place = matches!(status, Status::Written | Status::Current);
        if is_moved && is_in_place && !self.command.dry_run {
            old.remove()?;
        }
        Ok(())
    }

    /// Writes an export if it may be written, and reports it.
    fn deliver(
        &mut self,
        mut export: export::Export,
        old: Option<&Existing>,
        exporter: &Exporter,
    ) -> Status {
        let command = self.command;
        let state = if command.check {
            exporter.state_given(&export, old)
        } else {
            exporter.state(&export)
        };
        let is_first = self.claimed.insert(export.output.path().to_owned());
        let mut status = match &state {
            State::Source => Status::Source,
            _ if !is_first => Status::Taken,
            _ if export.is_refused() => Status::Refused,
            State::Linked => Status::Linked,
            State::Current => Status::Current,
            State::Missing if command.check => Status::Missing,
            State::Behind if command.check => Status::Behind,
            State::Edited if !command.force => Status::Edited,
            State::Foreign if !command.force => Status::Foreign,
            State::Taken(_) if !command.force => Status::Taken,
            _ if command.dry_run => Status::Planned,
            _ => Status::Written,
        };
        if matches!(status, Status::Written | Status::Planned) {
            for file in export.output.obsolete_files().unwrap_or_default() {
                let file = file.display();
                export.notes.push(format!(
                    "{file} is removed, since the source has no such file"
                ));
            }
        }
        let mut failure = None;
        if status == Status::Written
            && let Err(error) = export.output.write()
        {
            status = Status::Failed;
            failure = Some(error);
        }
        self.report.export(export, status, &state, failure);
        status
    }
}

fn target_named(name: &str) -> Result<Target, String> {
    let names = || export::targets().map(|target| target.dialect.name());
    let mut targets = export::targets();
    let target = targets.find(|target| target.dialect.name().eq_ignore_ascii_case(name.trim()));
    target.ok_or_else(|| {
        let all = format!("choose from {}", names().collect::<Vec<_>>().join(", "));
        suggest(name, names(), &all)
    })
}

/// Reads the definitions, with those of these sources that are outside the usual folders.
fn open_catalog(env: Environment, named: &[PathBuf], existing: &[Existing]) -> Arc<Catalog> {
    let library = Library::open(env);
    let catalog = library.current();
    let env = catalog.env();
    let mut files = Vec::new();
    for path in named {
        let file = skill_file_or(path);
        if disk::is_file(&file) && catalog.listing_at(&file).is_none() {
            let found = definitions_among(vec![file.clone()], &file, &env.project);
            files.push(found.into_iter().next().unwrap_or((Kind::Agent, file)));
        }
    }
    let mut checker = catalog.settings.trust_checker();
    for old in existing {
        if catalog.source_of(old.kind, old.marker()).is_some() {
            continue;
        }
        // Anybody may have written the marker, so it cannot bring in any file that it likes.
        let path = export_source_path(old.marker(), env);
        let origin = Origin::new(env.project.join("export"), env.project_owner());
        let file = (old.kind, path);
        if disk::is_file(&file.1)
            && checker.is_path_trusted(&file.1, &origin)
            && !files.contains(&file)
        {
            files.push(file);
        }
    }
    if !files.is_empty() {
        library.add_files(files);
    }
    library.current()
}

fn skill_file_or(path: &Path) -> PathBuf {
    if disk::is_folder(path) {
        path.join("SKILL.md")
    } else {
        path.to_owned()
    }
}

/// Returns the agent and the skill of this name, or else the definitions in `file`.
fn named<'c>(name: &str, file: &Path, catalog: &'c Catalog) -> Result<Vec<&'c Listing>> {
    let file = skill_file_or(file);
    let mut found = Vec::new();
    if name.contains(['/', '.']) {
        let listings = catalog.agents.listings().chain(catalog.skills.listings());
        found.extend(listings.filter(|listing| *listing.origin.path == file));
    }
    if found.is_empty() {
        found.extend(catalog.agents.find(name).map(|entry| &entry.listing));
        found.extend(catalog.skills.find(name).map(|entry| &entry.listing));
    }
    // What is bundled is meant only if nothing else has the name.
    let is_bundled = |listing: &&Listing| listing.source == definition::Source::Bundled;
    if !found.iter().all(is_bundled) {
        found.retain(|listing| !is_bundled(listing));
    }
    if found.is_empty()
        && let Some(plugin) = catalog.plugins.find(name)
    {
        let name = shlex::try_quote(&plugin.name).unwrap_or_default();
        let hint = format!("`--plugin {name} --all` exports its agents and skills");
        return Err(Error::new(format!("`{name}` is a plugin")).hint(hint));
    }
    if found.is_empty() {
        let names = catalog.agents.listings().chain(catalog.skills.listings());
        let fallback = "`greenroom agents list` and `greenroom skills list` show them all";
        let hint = suggest(name, names.map(|listing| listing.name.as_str()), fallback);
        return Err(Error::new(format!("there is no agent or skill named `{name}`")).hint(hint));
    }
    for listing in &mut found {
        *listing = catalog.original(listing);
        listing.ensure_valid()?;
    }
    Ok(found)
}

/// Returns the project's agents and skills, without exports and those that another of them shadows.
fn of_project(catalog: &Catalog) -> Vec<&Listing> {
    let project = &catalog.env().project;
    let listings = catalog.agents.listings().chain(catalog.skills.listings());
    let is_own = |listing: &&Listing| {
        let is_shadowed = listing
            .shadowed_by
            .as_ref()
            .is_some_and(|winner| winner.starts_with(project));
        listing.origin.path.starts_with(project) && listing.export.is_none() && !is_shadowed
    };
    listings.filter(is_own).collect()
}
