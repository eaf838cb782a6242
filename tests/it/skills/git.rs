//! Git sources, with the real `git`.

use std::net::TcpListener;
use std::process::Command;

use serde_json::json;

use super::https;
use crate::support::Lab;

fn git(lab: &Lab, arguments: &[&str]) -> String {
    let mut command = Command::new("git");
    command
        .args([
            "-c",
            "user.name=Test",
            "-c",
            "user.email=test@example.invalid",
        ])
        .args(arguments);
    let output = command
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
    lab.write(
        "~/origin/kit/shared/SKILL.md",
        format!("---\nname: shared\ndescription: Shared\n---\n{body}\n"),
    );
    for arguments in [
        &["init", "-b", "main"][..],
        &["add", "."],
        &["commit", "-m", "Publish"],
    ] {
        git(lab, arguments);
    }
    git(lab, &["rev-parse", "HEAD"])
}

fn on_disk(lab: &Lab) -> String {
    format!("git+file://{}", lab.path("~/origin").display())
}

fn over_https(lab: &mut Lab) -> String {
    let (address, certificate) = https::serve(lab.path("~/origin"));
    let file = lab.write("~/certificate.pem", certificate);
    lab.env
        .insert("GIT_SSL_CAINFO".to_owned(), file.display().to_string());
    format!("git+{address}/org/repo")
}

fn name_source(lab: &Lab, source: &str) {
    lab.write(
        "~/.config/greenroom/settings.yaml",
        json!({"skills": {"dirs": [source]}}).to_string(),
    );
}

fn body(lab: &Lab) -> String {
    let shown = lab.json(&["skills", "show", "shared"]);
    assert_eq!(shown["source"], "remote");
    shown["instruction"].as_str().unwrap().to_owned()
}

fn cached(lab: &Lab) -> usize {
    std::fs::read_dir(lab.path("~/.cache/greenroom/git")).map_or(0, Iterator::count)
}

#[test]
fn a_branch_a_tag_and_a_commit_are_fetched_over_both_transports() {
    let mut lab = Lab::new();
    let first = publish(&lab, "First");
    git(&lab, &["tag", "v1"]);
    publish(&lab, "Second");
    for origin in [on_disk(&lab), over_https(&mut lab)] {
        for (reference, expected) in [
            ("main", "Second"),
            ("v1", "First"),
            (&first, "First"),
            (&first[..9], "First"),
        ] {
            name_source(&lab, &format!("{origin}@{reference}#subdirectory=kit"));
            let done = lab.run(&["skills", "update"]);
            assert_eq!(
                (done.code, body(&lab).as_str()),
                (0, expected),
                "{reference}: {done:?}"
            );
        }
    }
}

#[test]
fn an_update_replaces_the_cache_and_a_failed_one_leaves_it_whole() {
    let mut lab = Lab::new();
    let origin = over_https(&mut lab);
    name_source(&lab, &origin);
    for edition in ["First", "Second"] {
        publish(&lab, edition);
        assert_eq!(
            (lab.run(&["skills", "update"]).code, body(&lab).as_str()),
            (0, edition)
        );
    }
    std::fs::remove_dir_all(lab.path("~/origin")).unwrap();
    assert_eq!(
        (
            lab.run(&["skills", "update"]).code,
            body(&lab).as_str(),
            cached(&lab)
        ),
        (1, "Second", 1)
    );
}

#[test]
fn a_source_that_cannot_be_had_names_the_cause_and_leaves_no_cache() {
    let mut lab = Lab::new();
    publish(&lab, "First");
    let origin = over_https(&mut lab);
    let fails = |lab: &Lab, source: &str, cause: &str| {
        name_source(lab, source);
        let done = lab.run(&["skills", "update"]);
        assert!(done.code == 1 && done.stderr.contains(cause), "{done:?}");
        assert_eq!(cached(lab), 0);
    };
    fails(&lab, &format!("{origin}@absent"), "remote ref absent");
    fails(&lab, &format!("{origin}/private"), "Username");
    fails(&lab, &origin.replace("https", "http"), "does not use HTTPS");
    fails(
        &lab,
        &format!("{origin}@--upload-pack=x"),
        "not a branch, tag or commit",
    );
    fails(
        &lab,
        &format!("{origin}#subdirectory=../x"),
        "outside its repository",
    );
    lab.env.remove("GIT_SSL_CAINFO");
    fails(&lab, &origin, "certificate");
}

#[test]
fn a_subdirectory_that_the_source_lacks_is_reported() {
    let lab = Lab::new();
    publish(&lab, "First");
    name_source(&lab, &format!("{}#subdirectory=kits", on_disk(&lab)));
    let done = lab.run(&["skills", "update"]);
    assert!(
        done.code == 1 && done.stderr.contains("has no `kits`"),
        "{done:?}"
    );
}

#[test]
fn a_projects_source_is_fetched_only_once_it_is_trusted() {
    let mut lab = Lab::new();
    publish(&lab, "First");
    let origin = over_https(&mut lab);
    lab.write(
        ".greenroom/settings.yaml",
        json!({"skills": {"dirs": [origin]}}).to_string(),
    );
    assert!(
        lab.run(&["skills", "update"])
            .stderr
            .contains("not trusted")
    );
    assert_eq!(cached(&lab), 0);
    lab.run(&["trust"]);
    assert_eq!(
        (lab.run(&["skills", "update"]).code, body(&lab).as_str()),
        (0, "First")
    );
}

#[test]
fn a_silent_server_holds_up_neither_the_run_nor_other_skills() {
    let (lab, silent) = (Lab::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    name_source(
        &lab,
        &format!("git+https://{}/org/repo", silent.local_addr().unwrap()),
    );
    lab.skill("local", "", "Local body");
    let done = lab.run(&["run", "/local"]);
    assert!(
        done.code == 0 && done.stderr.contains("in the background"),
        "{done:?}"
    );
    assert!(
        !done.stderr.contains("timed out") && lab.model.last("").user().contains("Local body"),
        "{done:?}"
    );
}

#[test]
fn a_remote_skills_commands_are_trusted_by_commit() {
    let lab = Lab::new();
    let source = on_disk(&lab);
    name_source(&lab, &source);
    let ran = || {
        assert_eq!(lab.run(&["run", "/shared", "--trust"]).code, 0);
        lab.model.last("").user().contains("<shell-output>")
    };
    publish(&lab, "!`echo hello`");
    lab.run(&["skills", "update"]);
    assert!(!ran());
    assert_eq!(lab.run(&["trust", &source]).code, 0);
    assert!(ran());
    publish(&lab, "!`echo hello`\n\nEdited");
    lab.run(&["skills", "update"]);
    assert!(!ran());
}
