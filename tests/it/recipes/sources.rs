//! Skills and bundles from git sources, on first use.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::json;

use super::has_tool;
use crate::support::{CommandOutput, Lab, call};

const HOST: &str = "https://git.invalid";

/// Returns a lab whose `git` reaches only files, and finds [`HOST`]'s repositories in `~/served`.
fn lab_with_host() -> Lab {
    let mut lab = Lab::new();
    let served = lab.path("~/served");
    let served = served.display();
    let path = lab.env["PATH"].clone();
    let script = format!(
        "#!/bin/sh\nPATH='{path}' GIT_ALLOW_PROTOCOL=file exec git \
         -c 'url.file://{served}/.insteadOf={HOST}/' \
         -c 'url.file://{served}/.insteadOf=https://me:SECRET@git.invalid/' \"$@\"\n"
    );
    let git = lab.write("~/bin/git", script);
    fs::set_permissions(git, fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}:{path}", lab.path("~/bin").display());
    lab.env.insert("PATH".to_owned(), path);
    lab
}

fn address(repository: &str) -> String {
    format!("git+{HOST}/{repository}@main")
}

/// Commits one file to a new repository of the host, and returns the repository's address.
fn publish(lab: &Lab, repository: &str, file: &str, text: &str) -> String {
    lab.write(format!("~/served/{repository}/{file}"), text);
    for arguments in ["init -b main", "add .", "commit -m Publish"] {
        let output = Command::new("git")
            .args(["-c", "user.name=Test", "-c", "user.email=t@example.invalid"])
            .args(arguments.split(' '))
            .current_dir(lab.path(format!("~/served/{repository}")))
            .env_clear()
            .envs(&lab.env)
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
    }
    address(repository)
}

fn bundle(name: &str, keys: &str) -> String {
    format!("---\nbundle: {{name: {name}}}\n{keys}\n---\n<<{name}>>\n")
}

/// Runs the `greenroom trust SOURCE` that `output` names.
fn follow_hint(lab: &Lab, output: &CommandOutput) {
    let mut quoted = output.stderr.split('`');
    let command = quoted.find(|text| text.starts_with("greenroom trust git+"));
    let words: Vec<_> = command.expect(&output.stderr).split(' ').collect();
    assert_eq!(lab.run(&words[1..]).code, 0);
}

const SKILL: &str = "---\nname: bookbinding\ndescription: Binds books\n---\nSew.\n";

#[test]
fn skills_from_git_are_there_on_first_use() {
    let lab = lab_with_host();
    let source = publish(&lab, "crafts", "bookbinding/SKILL.md", SKILL);
    let settings = json!({"skills": {"dirs": [source, address("gone")]}});
    lab.write("~/.amplifier/settings.yaml", settings.to_string());

    let output = lab.run(&["run", "go"]);
    assert!(lab.model.last_request("").system.contains("bookbinding"));
    assert!(output.stderr.contains("gone@main is still missing"));

    for command in ["list", "search binds", "match binds", "show bookbinding"] {
        fs::remove_dir_all(lab.path("~/.cache/greenroom")).unwrap();
        let arguments: Vec<_> = ["skills"].into_iter().chain(command.split(' ')).collect();
        let output = lab.run(&arguments);
        assert!(output.stdout.contains("bookbinding"), "{output:?}");
    }
}

#[test]
fn a_silent_source_holds_back_no_other() {
    let lab = Lab::new();
    publish(&lab, "crafts", "bookbinding/SKILL.md", SKILL);
    let silent_server = TcpListener::bind("127.0.0.1:0").unwrap();
    let silent = format!("git+https://{}/repo", silent_server.local_addr().unwrap());
    let local = format!("git+file://{}", lab.path("~/served/crafts").display());
    let settings = json!({"skills": {"dirs": [silent, local]}});
    lab.write("~/.amplifier/settings.yaml", settings.to_string());

    let output = lab.run(&["skills", "list"]);

    assert_eq!(output.code, 0);
    assert!(output.stdout.contains("bookbinding"), "{output:?}");
    assert!(output.stderr.contains("/repo is still missing"));
}

#[test]
fn an_include_that_is_not_trusted_names_the_command_that_trusts_it() {
    for login in ["", "me:SECRET@"] {
        let lab = lab_with_host();
        let base = bundle("base", "tools: [{module: tool-search}]");
        let base = publish(&lab, "base", "bundle.md", &base);
        let keys = format!("includes: [{base}]\ntools: [{{module: tool-skills}}]");
        let kit = publish(&lab, "kit", "bundle.md", &bundle("kit", &keys));
        lab.run(&["bundle", "add", &kit.replace("//", &format!("//{login}"))]);

        let hint = format!("`greenroom trust {kit}`");
        assert!(lab.run(&["bundle", "use", "kit"]).stderr.contains(&hint));
        assert!(lab.run(&["trust"]).stderr.contains(&hint));
        assert!(lab.run(&["skills", "update"]).stderr.contains(&hint));
        let output = lab.run(&["run", "go"]);
        assert!(!has_tool(&lab, "kit", "grep"));
        assert!(!output.stderr.contains("SECRET"));

        follow_hint(&lab, &output);
        lab.run(&["run", "go"]);
        assert!(has_tool(&lab, "kit", "grep"));
    }
}

#[test]
fn a_link_into_an_include_that_is_not_trusted_names_that_command_too() {
    let lab = lab_with_host();
    lab.write("~/served/base/extra.md", bundle("extra", "tools: [grep]"));
    let base = publish(&lab, "base", "bundle.md", &bundle("base", ""));
    let keys = format!("includes: [{base}, 'base:extra']");
    let kit = publish(&lab, "kit", "bundle.md", &bundle("kit", &keys));

    let output = lab.run(&["run", "go", "--profile", &kit]);
    assert_eq!(output.code, 2);

    follow_hint(&lab, &output);
    lab.run(&["run", "go", "--profile", &kit]);
    assert!(has_tool(&lab, "kit", "grep"));
}

#[test]
fn an_unreachable_include_is_skipped_and_allow_rules_ask_until_it_is_there() {
    for allowing in [
        "permissions: {allow: [Bash]}",
        "hooks: [{module: hooks-approval, config: {rules: [{pattern: 'touch*', action: auto_approve}]}}]",
    ] {
        let lab = lab_with_host();
        let keys = format!("includes: [{}, 'late:extra']\n{allowing}", address("late"));
        lab.write("~/.amplifier/bundles/mine.md", bundle("mine", &keys));
        let touch = call("bash", json!({"command": "touch ran"}));
        lab.model.script("<<mine>>", [touch]);

        let output = lab.run(&["run", "go", "--profile", "mine"]);
        assert_eq!(output.code, 0, "{output:?}");
        assert!(
            output
                .stderr
                .contains("late@main is not fetched, and is skipped")
        );
        let denial = &lab.model.last_request("<<mine>>").results()[0];
        assert!(denial.contains("late@main is fetched"), "{denial}");
        assert!(!lab.path("ran").exists());

        lab.write("~/served/late/extra.md", bundle("extra", ""));
        publish(&lab, "late", "bundle.md", &bundle("late", ""));
        let output = lab.run(&["run", "go", "--profile", "mine"]);
        assert!(lab.path("ran").exists(), "{output:?}");
        assert!(!output.stderr.contains("warning"), "{output:?}");
    }
}

#[test]
fn a_selected_profile_that_cannot_be_fetched_stops_the_run() {
    let lab = lab_with_host();

    let output = lab.run(&["run", "go", "--profile", &address("gone")]);

    assert_eq!(output.code, 2, "{output:?}");
    assert!(lab.model.requests("").is_empty());
}

#[test]
fn a_module_inside_a_fetched_bundle_names_the_command_that_trusts_it() {
    let lab = lab_with_host();
    lab.write("~/served/kit/modules/tool-count/pyproject.toml", "");
    let keys = "tools: [{module: tool-count, source: ./modules/tool-count}]";
    let kit = publish(&lab, "kit", "bundle.md", &bundle("kit", keys));
    let team = bundle("team", &format!("includes: [{kit}]"));
    lab.write("~/.amplifier/profiles/team.md", team);

    let output = lab.run(&["run", "go", "--profile", "team"]);
    let trusted = lab.run(&["trust", &kit]);

    let hint = format!("is not trusted (run `greenroom trust {kit}`)");
    assert!(output.stderr.contains(&hint), "{output:?}");
    assert!(trusted.stderr.contains(" is trusted"), "{trusted:?}");
}
