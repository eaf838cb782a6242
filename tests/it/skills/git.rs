//! Fetching skills from git sources, with the real `git`.
//!
//! Each test makes a repository in `~/origin`, and reaches it as a `file://` URL or through a local
//! HTTPS server.

use std::fs;
use std::net::TcpListener;
use std::process::Command;

use serde_json::json;

use super::https;
use crate::support::{CommandOutput, Lab};

/// Runs `git` in the origin repository, and returns its output.
fn git(lab: &Lab, arguments: &[&str]) -> String {
    let output = Command::new("git")
        .args(["-c", "user.name=Test"])
        .args(["-c", "user.email=test@example.invalid"])
        .args(arguments)
        .current_dir(lab.path("~/origin"))
        .env_clear()
        .envs(&lab.env)
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

/// Commits the skill `shared` with this body, and returns the commit.
fn publish(lab: &Lab, body: &str) -> String {
    let skill = format!("---\nname: shared\ndescription: Shared\n---\n{body}\n");
    lab.write("~/origin/kit/shared/SKILL.md", skill);
    git(lab, &["init", "-b", "main"]);
    git(lab, &["add", "."]);
    git(lab, &["commit", "-m", "Publish"]);
    git(lab, &["rev-parse", "HEAD"])
}

fn file_url(lab: &Lab) -> String {
    format!("git+file://{}", lab.path("~/origin").display())
}

/// Serves the origin over HTTPS, makes git accept the certificate, and returns the source's URL.
fn serve_over_https(lab: &mut Lab) -> String {
    let server = https::serve(lab.path("~/origin"));
    let certificate = lab.write("~/certificate.pem", server.certificate);
    lab.env.insert(
        "GIT_SSL_CAINFO".to_owned(),
        certificate.display().to_string(),
    );
    format!("git+{}/org/repo", server.address)
}

fn settings_with_source(source: &str) -> String {
    json!({"skills": {"dirs": [source]}}).to_string()
}

/// Names `source` in the user's settings, where it needs no trust.
fn set_source(lab: &Lab, source: &str) {
    lab.write(
        "~/.config/greenroom/settings.yaml",
        settings_with_source(source),
    );
}

fn update(lab: &Lab) -> CommandOutput {
    lab.run(&["skills", "update"])
}

/// Returns the body of the skill `shared`, which must come from a git source.
fn fetched_body(lab: &Lab) -> String {
    let skill = lab.json(&["skills", "show", "shared"]);
    assert_eq!(skill["source"], "remote");
    skill["instruction"].as_str().unwrap().to_owned()
}

fn checkout_count(lab: &Lab) -> usize {
    fs::read_dir(lab.path("~/.cache/greenroom/git")).map_or(0, Iterator::count)
}

#[track_caller]
fn assert_fetch_fails(lab: &Lab, source: &str, cause: &str) {
    set_source(lab, source);
    let output = update(lab);
    assert_eq!(output.code, 1, "{output:?}");
    assert!(output.stderr.contains(cause), "{output:?}");
    assert_eq!(checkout_count(lab), 0);
}

#[test]
fn a_branch_a_tag_and_a_commit_are_fetched_over_both_transports() {
    let mut lab = Lab::new();
    let first_commit = publish(&lab, "First");
    git(&lab, &["tag", "v1"]);
    publish(&lab, "Second");

    for url in [file_url(&lab), serve_over_https(&mut lab)] {
        for (reference, body) in [
            ("main", "Second"),
            ("v1", "First"),
            (&first_commit, "First"),
            (&first_commit[..9], "First"),
        ] {
            set_source(&lab, &format!("{url}@{reference}#subdirectory=kit"));
            let output = update(&lab);
            assert_eq!(output.code, 0, "{reference}: {output:?}");
            assert_eq!(fetched_body(&lab), body, "{reference}");
        }
    }
}

#[test]
fn an_update_replaces_the_cache_and_a_failed_one_leaves_it_intact() {
    let mut lab = Lab::new();
    let url = serve_over_https(&mut lab);
    set_source(&lab, &url);

    for body in ["First", "Second"] {
        publish(&lab, body);
        assert_eq!(update(&lab).code, 0);
        assert_eq!(fetched_body(&lab), body);
    }

    fs::remove_dir_all(lab.path("~/origin")).unwrap();
    assert_eq!(update(&lab).code, 1);
    assert_eq!(fetched_body(&lab), "Second");
    assert_eq!(checkout_count(&lab), 1);
}

#[test]
fn a_failed_fetch_names_the_cause_and_leaves_no_cache() {
    let mut lab = Lab::new();
    publish(&lab, "First");
    let url = serve_over_https(&mut lab);

    for (source, cause) in [
        (format!("{url}@absent"), "remote ref absent"),
        (format!("{url}/private"), "Username"),
        (url.replace("https", "http"), "does not use HTTPS"),
        (
            format!("{url}@--upload-pack=x"),
            "not a branch, tag or commit",
        ),
        (format!("{url}#subdirectory=../x"), "outside its repository"),
    ] {
        assert_fetch_fails(&lab, &source, cause);
    }

    lab.env.remove("GIT_SSL_CAINFO");
    assert_fetch_fails(&lab, &url, "certificate");
}

#[test]
fn a_missing_subdirectory_is_reported() {
    let lab = Lab::new();
    publish(&lab, "First");
    set_source(&lab, &format!("{}#subdirectory=kits", file_url(&lab)));

    let output = update(&lab);

    assert_eq!(output.code, 1, "{output:?}");
    assert!(output.stderr.contains("has no `kits`"), "{output:?}");
}

#[test]
fn a_projects_source_is_fetched_only_once_it_is_trusted() {
    let mut lab = Lab::new();
    publish(&lab, "First");
    let url = serve_over_https(&mut lab);
    lab.write(".greenroom/settings.yaml", settings_with_source(&url));

    assert!(update(&lab).stderr.contains("not trusted"));
    assert_eq!(checkout_count(&lab), 0);

    lab.run(&["trust"]);
    assert_eq!(update(&lab).code, 0);
    assert_eq!(fetched_body(&lab), "First");
}

#[test]
fn a_silent_server_stops_neither_the_run_nor_other_skills() {
    let lab = Lab::new();
    let silent_server = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent_server.local_addr().unwrap();
    set_source(&lab, &format!("git+https://{address}/org/repo"));
    lab.skill("local", "", "Local body");

    let output = lab.run(&["run", "/local"]);

    assert_eq!(output.code, 0, "{output:?}");
    assert!(output.stderr.contains("is still missing"), "{output:?}");
    assert!(!output.stderr.contains("timed out"), "{output:?}");
    assert!(
        lab.model
            .last_request("")
            .user_text()
            .contains("Local body")
    );
}

#[test]
fn a_remote_skills_commands_are_trusted_by_commit() {
    let lab = Lab::new();
    let source = file_url(&lab);
    set_source(&lab, &source);
    // `--trust` covers the project only, and not a git source.
    let command_runs = || {
        assert_eq!(lab.run(&["run", "/shared", "--trust"]).code, 0);
        lab.model
            .last_request("")
            .user_text()
            .contains("<shell-output>")
    };

    publish(&lab, "!`echo hello`");
    update(&lab);
    assert!(!command_runs());

    assert_eq!(lab.run(&["trust", &source]).code, 0);
    assert!(command_runs());

    publish(&lab, "!`echo hello`\n\nEdited");
    update(&lab);
    assert!(!command_runs());
}
