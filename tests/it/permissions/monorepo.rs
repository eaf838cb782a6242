//! The restrictions of every folder up to the repository's root.

use super::*;

const AGENT: &str = "---\nname: solo\ndescription: Solo\n---\n<<solo>>";

/// A repository in which greenroom starts in `apps/api`, which has agents of its own.
fn package() -> Lab {
    let mut lab = Lab::new();
    lab.project = lab.path("apps/api");
    lab.write(".claude/agents/solo.md", AGENT);
    lab.write(
        ".opencode/agents/open.md",
        "---\ndescription: Open\npermission: {bash: allow}\n---\n",
    );
    lab
}

#[test]
fn rules_hold_with_their_patterns_anchored_where_they_were_written() {
    let lab = package();
    lab.write(
        "~/shop/.greenroom/settings.yaml",
        "permissions:
  - {tool: Read, action: allow, matches: {path: apps/api/data/open.csv}}
  - {tool: Read, action: deny, matches: {path: [apps/api/data/**, docs/**]}}
  - {tool: Bash, action: allow}",
    );
    lab.write(
        "~/shop/apps/.claude/settings.json",
        r#"{"permissions": {"ask": ["Read(./api/notes/**)"]}}"#,
    );
    lab.write(
        "~/shop/opencode.json",
        r#"{"permission": {"bash": {"rm *": "deny"}}}"#,
    );
    for (call, expected) in [
        (["solo", "read_file", "data/a.csv"], "deny"),
        (["solo", "read_file", "data/open.csv"], "allow"),
        (["solo", "read_file", "docs/a.md"], "allow"),
        (["solo", "read_file", "../../docs/a.md"], "deny"),
        (["solo", "read_file", "notes/a.md"], "ask"),
        (["solo", "bash", "make"], "ask"),
        (["open", "bash", "rm a"], "deny"),
    ] {
        assert_eq!(
            verdict(&lab, &[&["--trust"], &call[..]].concat()),
            expected,
            "{call:?}"
        );
    }
    let explained = lab.run(&["explain", "solo", "read_file", "data/a.csv"]);
    assert_contains(&explained.stdout, "shop/.greenroom/settings.yaml:3");
}

#[test]
fn a_read_only_sandbox_holds_but_not_from_beyond_the_repository() {
    let lab = package();
    lab.write("~/shop/.greenroom/settings.yaml", "sandbox: read-only");
    assert_eq!(verdict(&lab, &["solo", "write_file", "a"]), "deny");
    lab.write(".git/HEAD", "");
    assert_eq!(verdict(&lab, &["solo", "write_file", "a"]), "ask");
}

#[test]
fn an_unreadable_file_above_the_project_stops_the_run() {
    let lab = package();
    lab.write("~/shop/.greenroom/settings.yaml", "permissions: [");
    let done = lab.run(&["run", "solo", "Go"]);
    assert_ne!(done.code, 0);
    assert_contains(&done.stderr, "shop/.greenroom/settings.yaml");
}

#[test]
fn a_guard_runs_in_its_own_folder_and_needs_trust() {
    let lab = package();
    lab.write(
        "~/shop/.greenroom/settings.yaml",
        "hooks: [{trigger: before_tool, command: sh guard.sh}]",
    );
    lab.write("~/shop/guard.sh", "echo Frozen >&2; exit 2");
    assert_eq!(verdict(&lab, &["solo", "bash", "ls"]), "guarded");
    lab.run(&["trust"]);
    let (results, _) = run_agent(&lab, "solo", &[], [bash("ls")]);
    assert_contains(&results[0], "denied by a hook: Frozen");
    lab.write("~/shop/guard.sh", "exit 0");
    assert_eq!(verdict(&lab, &["solo", "bash", "ls"]), "guarded");
}

#[test]
fn the_workbench_reloads_when_a_file_above_the_project_appears() {
    let lab = package();
    let terminal = lab.open(&[]);
    assert!(!terminal.wait_for(&["solo"]).contains("settings changed"));
    lab.write("~/shop/.greenroom/settings.yaml", "sandbox: read-only");
    terminal.wait_for(&["settings changed"]);
}
