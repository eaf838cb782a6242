//! `greenroom check`, which lints definitions, scenarios and evals, and the `validate` subcommand, which
//! is a strict check of one kind of definition.

use std::mem;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use serde::Serialize;

use super::definitions;
use super::exit::Exit;
use super::output::{self, OutputFormat};
use crate::catalog::{Catalog, Library, is_scenario};
use crate::definition::{Code, Diagnostic, Kind, Severity, Source, normalize};
use crate::error::{Error, Result};
use crate::eval::Evals;
use crate::json::{DiagnosticJson, EntryJson};
use crate::lint::{self, Report};
use crate::scenario::Scenario;
use crate::text::pluralize;
use crate::trial::is_eval_file_name;

#[derive(Args)]
pub struct Check {
    /// Files, folders or names; by default, the whole project
    paths: Vec<PathBuf>,
    /// Apply the fixes that are safe
    #[arg(long)]
    fix: bool,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    /// How to print the findings
    #[arg(long, default_value = "text")]
    format: Format,
    /// The same as --format json
    #[arg(long)]
    json: bool,
    /// The only kind of definition to check. `validate` sets it.
    #[arg(skip)]
    kind: Option<Kind>,
}

#[derive(Args)]
pub struct Validate {
    /// Files, folders or names; by default, those of the project
    paths: Vec<PathBuf>,
    #[command(flatten)]
    format: OutputFormat,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Text,
    Json,
    Github,
}

#[derive(Serialize)]
struct ReportJson<'a> {
    files: Vec<EntryJson<'a>>,
    diagnostics: Vec<DiagnosticJson<'a>>,
}

impl Validate {
    pub fn run(self, kind: Kind, library: &Library) -> Result<Exit> {
        let check = Check {
            paths: self.paths,
            fix: false,
            strict: true,
            format: Format::Text,
            json: self.format.json,
            kind: Some(kind),
        };
        check.run(library)
    }
}

impl Check {
    pub fn run(mut self, library: &Library) -> Result<Exit> {
        let env = &library.env;
        let catalog = library.current();
        let arguments = self.paths.iter();
        self.paths = arguments
            .flat_map(|argument| files_named(argument, self.kind, &catalog))
            .collect();
        let mut report = self.lint(library)?;
        if self.fix {
            let fixed = lint::fix(&report.diagnostics)?;
            output::note(format!("applied {}", pluralize(fixed, "fix")));
            library.reload();
            report = self.lint(library)?;
        }
        let scenarios = self.scenarios(&report);
        for path in &scenarios {
            if let Err(diagnostic) = Scenario::read(path, env) {
                report.diagnostics.push(diagnostic);
            }
        }
        let evals = self.evals(&report)?;
        if !report
            .catalog
            .settings
            .ignored_codes
            .contains(&Code::BadEval)
        {
            report.diagnostics.extend(evals.diagnostics());
        }
        self.print(&report, library)?;

        if self.paths.is_empty() {
            definitions::count_unsearched(&report.catalog, self.kind);
        }

        let checked_anything = !report.files.is_empty()
            || !report.diagnostics.is_empty()
            || !scenarios.is_empty()
            || !evals.cases().is_empty()
            || self
                .paths
                .iter()
                .any(|path| report.catalog.has_probed(path));
        if !checked_anything {
            let hint = "name a file or a folder; `greenroom agents dirs` shows the usual places";
            output::error(&Error::new("there is no file to check").hint(hint));
            return Ok(Exit::Failure);
        }
        output::note(report.summary());
        let has_errors = report.count(Severity::Error) > 0;
        let has_warnings = report.count(Severity::Warning) > 0;
        // The program ends here, and freeing a large catalog takes a tenth of the check's time.
        mem::forget(report);
        Ok(Exit::failure_if(
            has_errors || (self.strict && has_warnings),
        ))
    }

    fn lint(&self, library: &Library) -> Result<Report> {
        if self.paths.is_empty() {
            Ok(Report::of_project(library.current(), self.kind))
        } else {
            Report::of_paths(library, &self.paths, self.kind)
        }
    }

    /// Returns the scenario files that are named, or that are in a folder that is named.
    fn scenarios(&self, report: &Report) -> Vec<PathBuf> {
        if self.kind.is_some() {
            return Vec::new();
        }
        if self.paths.is_empty() {
            return report.catalog.scenarios();
        }
        let mut files = report.named_files.clone();
        files.retain(|file| is_scenario(file));
        if !files.is_empty() {
            // Elsewhere in a folder, such a file may be a sample that nothing runs.
            let known = report.catalog.scenarios();
            files.retain(|file| self.paths.contains(file) || known.binary_search(file).is_ok());
        }
        files
    }

    /// Reads the eval files that are named, or that are in a folder that is named.
    fn evals(&self, report: &Report) -> Result<Evals> {
        if self.kind.is_some() {
            return Ok(Evals::default());
        }
        let mut targets = Vec::new();
        for path in &self.paths {
            if path.is_dir() || (is_eval_file_name(path) && path.exists()) {
                targets.push(path.display().to_string());
            }
        }
        let may_be_eval =
            |file: &PathBuf| is_eval_file_name(file) || file.iter().any(|name| name == "evals");
        let has_evals = !targets.is_empty() && report.named_files.iter().any(may_be_eval);
        if !has_evals && !self.paths.is_empty() {
            return Ok(Evals::default());
        }
        Evals::select(&targets, &report.catalog)
    }

    fn print(&self, report: &Report, library: &Library) -> Result<()> {
        let format = if self.json { Format::Json } else { self.format };
        match format {
            Format::Text => output::styled(&lint::render(&report.diagnostics, &library.env, true)),
            Format::Github => {
                for diagnostic in &report.diagnostics {
                    output::line(github_annotation(diagnostic, &library.env.project));
                }
            }
            Format::Json => {
                let files = report.files.iter();
                let files = files.map(|file| EntryJson::new(file, &report.catalog));
                output::json(&ReportJson {
                    files: files.collect(),
                    diagnostics: report.diagnostics.iter().map(DiagnosticJson::new).collect(),
                })?;
            }
        }
        Ok(())
    }
}

/// Returns the absolute paths that an argument stands for. If there is nothing at that path, it is
/// looked up as the name of a definition or of its file.
fn files_named(argument: &Path, kind: Option<Kind>, catalog: &Catalog) -> Vec<PathBuf> {
    let path = normalize(&catalog.env().cwd.join(argument));
    if path.symlink_metadata().is_ok() {
        return vec![path];
    }
    let mut listings = catalog.listings_named(&argument.to_string_lossy());
    listings.retain(|listing| kind.is_none_or(|kind| kind == listing.kind));
    // A bundled file is not the user's to correct, and would hide that theirs is missing.
    listings.retain(|listing| listing.source != Source::Bundled);
    if listings.is_empty() {
        return vec![path];
    }
    let files = listings.iter().map(|listing| &listing.origin.path);
    files.map(|file| file.to_path_buf()).collect()
}

/// Formats a diagnostic as a workflow command, which GitHub Actions shows beside the line.
fn github_annotation(diagnostic: &Diagnostic, project: &Path) -> String {
    let level = match diagnostic.severity() {
        Severity::Note => "notice",
        severity => severity.name(),
    };
    let path = &diagnostic.path;
    let relative = path.strip_prefix(project).unwrap_or(path);
    let file = escape_property(&relative.to_string_lossy());
    let message = escape_data(&format!("{}\n{}", diagnostic.message, diagnostic.hint));
    format!(
        "::{level} file={file},line={},col={},title={}::{message}",
        diagnostic.line, diagnostic.column, diagnostic.code
    )
}

fn escape_data(text: &str) -> String {
    text.replace('%', "%25")
        .replace('\r', "%0D")
        .replace('\n', "%0A")
}

fn escape_property(text: &str) -> String {
    escape_data(text).replace(':', "%3A").replace(',', "%2C")
}
