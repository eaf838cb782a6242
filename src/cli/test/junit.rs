//! Writes the results of `greenroom test` as JUnit XML, which CI systems can show.

use super::report::{Report, Row};
use crate::environment::Environment;
use crate::scenario::Verdict;
use crate::text::{escape_xml, one_line};

/// Returns a document with one `testcase` for each scenario and model.
pub fn render(report: &Report, env: &Environment) -> String {
    let name = if report.live {
        "greenroom (live)"
    } else {
        "greenroom (scripted model)"
    };
    let cases: String = report
        .counted_rows()
        .map(|row| testcase(row, env))
        .collect();
    let totals = report.totals();
    let failures = totals.failed;
    let errors = totals.errors;
    let tests = totals.passed + failures + errors;
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="{name}" tests="{tests}" failures="{failures}" errors="{errors}">
{cases}  </testsuite>
</testsuites>
"#
    )
}

fn testcase(row: &Row, env: &Environment) -> String {
    let name = escape_xml(&row.label);
    let file = escape_xml(&env.display_path(&row.case.path));
    let time = row.case.total_time().as_secs_f64();
    let attributes = format!(r#"name="{name}" classname="{file}" file="{file}" time="{time:.3}""#);
    let body = match &row.verdict {
        Verdict::Passed => match &row.stale_note {
            Some(note) => format!("<system-out>{}</system-out>", escape_xml(note)),
            None => String::new(),
        },
        Verdict::Failed(failures) => problem("failure", &failures.join("\n")),
        Verdict::Error(cause) => problem("error", cause),
    };
    format!("    <testcase {attributes}>{body}</testcase>\n")
}

/// Returns a `failure` or an `error` element.
fn problem(tag: &str, text: &str) -> String {
    let message = escape_xml(&one_line(text, 300));
    format!(r#"<{tag} message="{message}">{}</{tag}>"#, escape_xml(text))
}
