//! `check`, and `validate`, which is a strict check of one kind.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use serde_json::json;

use super::{Exit, output};
use crate::catalog::Library;
use crate::definition::{Diagnostic, Kind, Severity, normalize};
use crate::error::{Error, Result};
use crate::json;
use crate::lint::{self, Report};
use crate::scenario::Scenario;
use crate::text::count;

#[derive(Args)]
pub struct Check {
    /// Files or folders; with none, the whole project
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
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Text,
    Json,
    Github,
}

impl Check {
    pub fn strict(paths: Vec<PathBuf>, json: bool) -> Self {
        Self {
            paths,
            fix: false,
            strict: true,
            format: Format::Text,
            json,
        }
    }

    pub(super) fn run(self, library: &Library, kind: Option<Kind>) -> Result<Exit> {
        let env = &library.env;
        let paths: Vec<_> = self
            .paths
            .iter()
            .map(|path| normalize(&env.cwd.join(path)))
            .collect();
        let report = || {
            if paths.is_empty() {
                Ok(Report::of_project(library.reload(), kind))
            } else {
                Report::of_paths(library, &paths, kind)
            }
        };
        let mut found = report()?;
        if self.fix {
            output::note(format!(
                "applied {}",
                count(lint::fix(&found.diagnostics)?, "fix")
            ));
            found = report()?;
        }
        let named = paths
            .iter()
            .filter(|path| crate::catalog::is_scenario(path))
            .cloned();
        let under = found.catalog.scenarios().into_iter().filter(|file| {
            paths.is_empty()
                || paths
                    .iter()
                    .any(|path| file.starts_with(path) && file != path)
        });
        let scenarios: Vec<_> = named.chain(under).filter(|_| kind.is_none()).collect();
        found.diagnostics.extend(
            scenarios
                .iter()
                .filter_map(|path| Scenario::read(path, env).err()),
        );

        match if self.json { Format::Json } else { self.format } {
            Format::Text => output::styled(&lint::render(&found.diagnostics, env, true)),
            Format::Github => found
                .diagnostics
                .iter()
                .for_each(|each| output::line(annotation(each, library))),
            Format::Json => {
                let files: Vec<_> = found
                    .files
                    .iter()
                    .map(|file| json::entry(file, &found.catalog))
                    .collect();
                output::json(
                    &json!({"files": files, "diagnostics": found.diagnostics.iter().map(json::diagnostic).collect::<Vec<_>>()}),
                )?;
            }
        }
        let names_settings = paths
            .iter()
            .any(|path| found.catalog.settings.files.contains(path));
        if found.files.is_empty()
            && scenarios.is_empty()
            && found.diagnostics.is_empty()
            && !names_settings
        {
            output::error(
                &Error::new("there is no file to check").hint(
                    "name a file or a folder; `greenroom agents dirs` shows the usual places",
                ),
            );
            return Ok(Exit::Failure);
        }
        output::note(found.tally());
        Ok(Exit::unless(
            found.count(Severity::Error) > 0 || (self.strict && found.count(Severity::Warning) > 0),
        ))
    }
}

/// A workflow command of GitHub Actions.
fn annotation(found: &Diagnostic, library: &Library) -> String {
    let data = |text: &str| {
        text.replace('%', "%25")
            .replace('\r', "%0D")
            .replace('\n', "%0A")
    };
    let file = data(
        &found
            .path
            .strip_prefix(&library.env.project)
            .unwrap_or(&found.path)
            .to_string_lossy(),
    )
    .replace(':', "%3A")
    .replace(',', "%2C");
    let level = if found.severity() == Severity::Note {
        "notice"
    } else {
        found.severity().name()
    };
    format!(
        "::{level} file={file},line={},col={},title={}::{}",
        found.line,
        found.column,
        found.code,
        data(&format!("{}\n{}", found.message, found.hint))
    )
}
