//! `greenroom test`, and saving a run as a scenario.

mod expectations;
mod playing;
mod saving;

use crate::support::{Done, Lab};

fn scenario(lab: &Lab, name: &str, text: &str) -> std::path::PathBuf {
    lab.write(format!(".greenroom/scenarios/{name}.scenario.yaml"), text)
}

/// Runs the project's scenarios, and asserts the exit status and parts of the report.
#[track_caller]
fn test(lab: &Lab, flags: &[&str], code: i32, parts: &[&str]) -> Done {
    let done = lab.run(&[&["test", "--trust"], flags].concat());
    let report = format!("{}{}", done.stdout, done.stderr);
    assert_eq!(done.code, code, "{report}");
    parts
        .iter()
        .for_each(|part| assert!(report.contains(part), "{part:?} is not in:\n{report}"));
    done
}
