//! Tells what `export` did, as text or as JSON.

use std::collections::HashSet;
use std::path::PathBuf;

use serde::Serialize;

use crate::cli::exit::Exit;
use crate::cli::output::{self, OutputFormat};
use crate::definition::{Dialect, Kind, named};
use crate::dialect::{self, DialectSpec};
use crate::disk;
use crate::environment::Environment;
use crate::error::{Error, Result};
use crate::export::{Existing, Export, Fate, KeyFate, Need, State};
use crate::text::pluralize;

named! {
    /// What happened to one export.
    Status {
        Written = "written",
        Current = "current",
        /// `--dry-run` would write it.
        Planned = "planned",
        /// The target's folder holds the source itself.
        Source = "source",
        /// It would lose a restriction.
        Refused = "refused",
        Missing = "missing",
        Behind = "behind",
        Edited = "edited",
        Foreign = "foreign",
        Taken = "taken",
        Linked = "linked",
        Orphaned = "orphaned",
        Failed = "failed",
    }
}

/// The outcomes of one run of the command.
pub struct Report<'a> {
    env: &'a Environment,
    format: OutputFormat,
    is_dry_run: bool,
    is_check: bool,
    rows: Vec<Row>,
}

#[derive(Serialize)]
struct Row {
    name: String,
    kind: Kind,
    target: Dialect,
    path: String,
    /// Whether the file is now as this run would write it.
    written: bool,
    status: Status,
    keys: Vec<KeyFate>,
    notes: Vec<String>,
    #[serde(skip)]
    needs: Vec<Need>,
    #[serde(skip)]
    problem: Option<Error>,
}

impl<'a> Report<'a> {
    pub fn new(
        env: &'a Environment,
        format: OutputFormat,
        is_dry_run: bool,
        is_check: bool,
    ) -> Self {
        Self {
            env,
            format,
            is_dry_run,
            is_check,
            rows: Vec::new(),
        }
    }

    pub fn export(
        &mut self,
        export: Export,
        status: Status,
        state: &State,
        failure: Option<Error>,
    ) {
        let problem = failure.or_else(|| self.problem(&export, status, state));
        let is_in_place = matches!(status, Status::Written | Status::Current);
        self.rows.push(Row {
            name: export.name,
            kind: export.kind,
            target: export.target.dialect,
            path: export.output.path().to_string_lossy().into_owned(),
            written: is_in_place && !self.is_dry_run && !self.is_check,
            status,
            keys: export.keys,
            notes: export.notes,
            needs: export.needs,
            problem,
        });
    }

    pub fn failure(
        &mut self,
        name: &str,
        kind: Kind,
        target: &DialectSpec,
        path: PathBuf,
        error: Error,
    ) {
        self.rows.push(Row {
            name: name.to_owned(),
            kind,
            target: target.dialect,
            path: path.to_string_lossy().into_owned(),
            written: false,
            status: Status::Failed,
            keys: Vec::new(),
            notes: Vec::new(),
            needs: Vec::new(),
            problem: Some(error),
        });
    }

    pub fn orphan(&mut self, old: &Existing) {
        let shown = self.env.display_path(&old.path);
        let error = Error::new(format!(
            "{shown} has lost its source, {}",
            old.marker().source
        ))
        .hint("remove the export, or its first comment to keep it as a file of its own");
        let named = match old.path.parent() {
            Some(folder) if old.kind == Kind::Skill => folder,
            _ => &old.path,
        };
        self.failure(
            &dialect::stem(named),
            old.kind,
            old.target,
            old.path.clone(),
            error,
        );
        if let Some(row) = self.rows.last_mut() {
            row.status = Status::Orphaned;
        }
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Prints the report, and returns the exit status.
    pub fn finish(mut self) -> Result<Exit> {
        self.note_missing_needs();
        if self.format.json {
            output::json(&self.rows)?;
        }
        let mut last_problem = None;
        for row in &self.rows {
            if !self.format.json {
                self.print(row);
            }
            // A broken source fails in the same way for each target.
            if let Some(problem) = &row.problem
                && last_problem.replace(problem) != Some(problem)
            {
                output::error(problem);
            }
        }
        let failed = self.rows.iter().any(|row| row.problem.is_some());
        if self.rows.is_empty() {
            output::note(
                "there is nothing to export; start with `greenroom export NAME --to claude`",
            );
        } else if self.is_check && !failed {
            output::note(format!("{} in step", pluralize(self.rows.len(), "export")));
        }
        Ok(Exit::failure_if(failed))
    }

    fn problem(&self, export: &Export, status: Status, state: &State) -> Option<Error> {
        let path = self.env.display_path(export.output.path());
        let (message, hint) = match (status, state) {
            (Status::Refused, _) => return Some(refusal(export, state, &path)),
            (Status::Missing, _) => (
                format!("{path} does not exist"),
                "run this without `--check`",
            ),
            (Status::Behind, _) => (
                format!("{path} is behind its source"),
                "run `greenroom export`",
            ),
            (Status::Edited, _) => (
                format!("{path} was edited after it was exported"),
                "make the change in the source; `--force` then replaces the file",
            ),
            (Status::Foreign, _) => (
                format!("{path} exists, and this greenroom did not write it"),
                "`--force` replaces it",
            ),
            (Status::Taken, State::Taken(source)) => (
                format!("{path} is the export of {source}"),
                "rename one of the two, or replace it with `--force`",
            ),
            (Status::Taken, _) => (
                format!(
                    "`{}` and another {} both go to {path}",
                    export.name, export.kind
                ),
                "rename one of the two",
            ),
            (Status::Linked, _) => (
                format!("{path} is reached through a symbolic link"),
                "an export stays inside its tool's folder; replace the link with a folder",
            ),
            _ => return None,
        };
        Some(Error::new(message).hint(hint))
    }

    /// Adds a note for each agent or skill that an export names, and that its target does not have.
    fn note_missing_needs(&mut self) {
        let delivered = self.rows.iter().filter(|row| row.problem.is_none());
        let paths: HashSet<_> = delivered.map(|row| PathBuf::from(&row.path)).collect();
        for row in self.rows.iter_mut().filter(|row| row.problem.is_none()) {
            row.needs
                .retain(|need| !paths.contains(&need.path) && !disk::is_file(&need.path));
            if !row.needs.is_empty() {
                let names = row
                    .needs
                    .iter()
                    .map(|need| shlex::try_quote(&need.name).unwrap_or_default());
                let names = names.collect::<Vec<_>>().join(" ");
                let title = DialectSpec::of(row.target).title;
                let target = row.target;
                row.notes.push(format!(
                    "{title} lacks what this names; add that with `greenroom export {names} --to {target}`"
                ));
            }
        }
    }

    fn print(&self, row: &Row) {
        let path = self.env.display_path(row.path.as_ref());
        match row.status {
            Status::Current if self.is_check => return,
            Status::Written => output::line(format!("wrote {path}")),
            Status::Planned => output::line(format!("would write {path}")),
            Status::Current => output::line(format!("{path} is up to date")),
            Status::Source => {
                let title = DialectSpec::of(row.target).title;
                output::line(format!("{title} reads the source of `{}` itself", row.name));
                if row.keys.iter().any(|key| key.fate >= Fate::Narrowed) {
                    let target = row.target;
                    output::line(format!(
                        "  note: `greenroom check --host {target}` shows what it does not enforce"
                    ));
                }
                return;
            }
            Status::Refused if self.is_dry_run => output::line(format!("would not write {path}")),
            _ => return,
        }
        let is_news = row.status != Status::Current;
        let mut keys: Vec<_> = row.keys.iter().collect();
        keys.retain(|key| self.is_dry_run || (is_news && key.fate >= Fate::Dropped));
        let width = keys
            .iter()
            .map(|key| key.key.chars().count())
            .max()
            .unwrap_or(0);
        for KeyFate { key, fate, detail } in keys {
            output::line(format!("  {fate:9}  {key:width$}  {detail}").trim_end());
        }
        if is_news {
            for note in &row.notes {
                output::line(format!("  note: {note}"));
            }
        }
    }
}

fn refusal(export: &Export, state: &State, path: &str) -> Error {
    let title = export.target.title;
    let mut message = format!(
        "`{}` is not exported to {title}, which would give it more rights",
        export.name
    );
    for key in export.lost() {
        message += &format!("\n  `{}`: {}", key.key, key.detail);
    }
    if *state == State::Behind {
        message += &format!("\n  {path} stays as it is, and is behind");
    }
    let hint = if export.can_narrow {
        "`--narrow` leaves out the tools that cannot be limited; `--allow-loss` writes it all the same"
    } else {
        "`--narrow` cannot help here; `--allow-loss` writes it all the same"
    };
    Error::new(message).hint(hint)
}
