//! Tests of how children are started and cleaned up, with real processes.

use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use rustix::process::{getsid, test_kill_process};

use super::{Job, JobStatus, block_on};

fn job_with_path(argv: &[&str], cwd: &Path, path: &str) -> Job {
    Job::new(argv, cwd, [("PATH".to_owned(), path.to_owned())].into())
}

fn job(argv: &[&str], cwd: &Path) -> Job {
    job_with_path(argv, cwd, &env::var("PATH").unwrap())
}

fn stdout_of(job: &Job) -> String {
    let output = block_on(job.output(10_000)).unwrap();
    String::from_utf8(output.stdout).unwrap()
}

fn exit_of(job: &Job) -> JobStatus {
    block_on(job.output(0)).unwrap().status
}

fn error_of(job: &Job) -> Option<ErrorKind> {
    block_on(job.output(0)).err().map(|error| error.kind())
}

/// Creates `folder/greet`, a script that prints the path by which it was run.
fn create_script(folder: &Path, mode: u32) {
    fs::create_dir(folder).unwrap();
    // A child writes the file. If this process did, another test's child could inherit the open
    // descriptor, and the file could not be executed until that child closed it.
    let write_script = "printf '#!/bin/sh\\necho $0' > greet";
    stdout_of(&job(&["sh", "-c", write_script], folder));
    fs::set_permissions(folder.join("greet"), PermissionsExt::from_mode(mode)).unwrap();
}

#[test]
fn a_program_is_looked_up_on_the_childs_path_and_from_its_folder() {
    let temp = tempfile::tempdir().unwrap();
    let cwd = temp.path();
    create_script(&cwd.join("plain"), 0o644);
    create_script(&cwd.join("bin"), 0o755);
    let greet = |path| job_with_path(&["greet"], cwd, path);

    assert_eq!(stdout_of(&greet("missing:plain:bin")), "bin/greet\n");
    assert_eq!(stdout_of(&job(&["./bin/greet"], cwd)), "./bin/greet\n");
    assert_eq!(
        error_of(&greet("plain:missing")),
        Some(ErrorKind::PermissionDenied)
    );
    assert_eq!(error_of(&greet("missing")), Some(ErrorKind::NotFound));
    // This process has `sh` on its own path, which must not count.
    assert_eq!(
        error_of(&job_with_path(&["sh"], cwd, "missing")),
        Some(ErrorKind::NotFound)
    );
}

#[test]
fn a_missing_folder_or_a_null_byte_is_an_error() {
    let temp = tempfile::tempdir().unwrap();
    let in_missing_folder = job(&["true"], &temp.path().join("missing"));
    let with_null_byte = job(&["echo", "a\0b"], temp.path());

    assert_eq!(error_of(&in_missing_folder), Some(ErrorKind::NotFound));
    assert_eq!(error_of(&with_null_byte), Some(ErrorKind::InvalidInput));
}

#[test]
fn a_child_starts_with_no_signal_blocked_or_ignored() {
    for (signal, code) in [("PIPE", 141), ("TERM", 143)] {
        let kill_itself = format!("kill -s {signal} $$");
        let job = job(&["sh", "-c", &kill_itself], Path::new("/"));
        assert_eq!(exit_of(&job), JobStatus::Exited(code));
    }
}

#[test]
fn children_of_many_threads_each_get_their_own_input_and_status() {
    thread::scope(|scope| {
        for code in 0..8 {
            scope.spawn(move || {
                let mut job = job(&["sh"], Path::new("/"));
                job.input = format!("exit {code}").into();
                for _ in 0..25 {
                    assert_eq!(exit_of(&job), JobStatus::Exited(code));
                }
            });
        }
    });
}

#[test]
fn a_child_leads_its_own_session() {
    let (child, _pipes) = block_on(async { job(&["cat"], Path::new("/")).start() }).unwrap();

    assert_eq!(getsid(Some(child.pid())), Ok(child.pid()));
}

#[test]
fn a_dropped_child_is_killed_and_leaves_no_zombie() {
    let pid = block_on(async {
        let (child, _pipes) = job(&["sleep", "600"], Path::new("/")).start()?;
        Ok(child.pid())
    })
    .unwrap();

    let deadline = Instant::now() + Duration::from_secs(60);
    while test_kill_process(pid).is_ok() {
        assert!(Instant::now() < deadline, "process {pid} still exists");
        thread::sleep(Duration::from_millis(5));
    }
}
