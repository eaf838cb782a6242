//! Findings are few and true.

use super::findings;
use crate::support::Lab;

#[test]
fn one_skill_in_several_tools_folders_is_no_conflict() {
    let lab = Lab::new();
    for folder in [".agents", ".agent", ".cursor", ".claude"] {
        lab.write(
            format!("{folder}/skills/go/SKILL.md"),
            "---\nname: go\ndescription: Goes\n---\nGo\n",
        );
    }
    assert_eq!(findings(&lab, &[]), [""; 0]);
}

#[test]
fn a_codex_role_needs_no_name_where_the_configuration_gives_one() {
    let lab = Lab::new();
    lab.write(
        ".codex/agents/scout.toml",
        "developer_instructions = \"Look\"\n",
    );
    assert_eq!(
        findings(&lab, &[]),
        ["missing-description:1", "missing-name:1"]
    );
    lab.write(
        ".codex/config.toml",
        "[agents.scout]\ndescription = \"Looks\"\nconfig_file = \"agents/scout.toml\"\n",
    );
    assert_eq!(findings(&lab, &[]), [""; 0]);
}

#[test]
fn a_missing_parent_is_reported_once_and_breaks_every_profile_above_it() {
    let lab = Lab::new();
    for (name, parent) in [("a", "b"), ("b", "c"), ("c", "gone")] {
        lab.write(
            format!(".amplifier/profiles/{name}.md"),
            format!("---\nprofile:\n  extends: {parent}\n---\n"),
        );
    }
    let report = lab.json(&["check"]);
    assert!(
        report["files"]
            .as_array()
            .unwrap()
            .iter()
            .all(|file| file["status"] == "broken")
    );
    assert_eq!(findings(&lab, &[]), ["bad-chain:3"]);
    assert_eq!(
        report["diagnostics"][0]["message"],
        "the chain c → gone ends at a profile that does not exist"
    );
}

#[test]
fn a_bundle_that_is_not_active_still_knows_its_own_agents_and_files() {
    let lab = Lab::new();
    lab.write("bundle.md", "---\nbundle:\n  name: outer\n---\n");
    let inner = "---\nbundle:\n  name: inner\nagents:\n  include:\n    - inner:here\n    - inner:gone\n---\n@inner:notes.md\n";
    lab.write("bundles/inner/bundle.md", inner);
    lab.write(
        "bundles/inner/agents/here.md",
        "---\nmeta:\n  name: here\n  description: Here\n---\nGo\n",
    );
    lab.write("bundles/inner/notes.md", "Notes");
    assert_eq!(findings(&lab, &[]), ["dangling-agent:7"]);
    assert_eq!(findings(&lab, &["."]), ["dangling-agent:7"]);
}

#[test]
fn collections_in_a_checked_folder_find_each_other() {
    let lab = Lab::new();
    for name in ["one", "two"] {
        lab.write(
            format!("data/{name}/pyproject.toml"),
            format!("[project]\nname = \"amplifier-collection-{name}\"\n"),
        );
    }
    lab.write("data/one/context/style.md", "Style");
    lab.write(
        "data/one/profiles/plain.md",
        "---\nprofile:\n  name: plain\n---\n",
    );
    lab.write(
        "data/two/profiles/rich.md",
        "---\nprofile:\n  extends: one:plain\n---\n@one:context/style.md\n@one:gone.md\n",
    );
    assert_eq!(findings(&lab, &["data"]), ["missing-mention:6"]);
}

#[test]
fn a_code_can_be_silenced_unless_it_is_an_error() {
    let lab = Lab::new();
    lab.agent("a", "skills: [gone]");
    lab.agent("b", "tools: 3");
    assert_eq!(
        findings(&lab, &[]),
        ["dangling-skill:4", "unreadable-restriction:4"]
    );
    lab.write(
        ".greenroom/settings.yaml",
        "lint:\n  ignore: [dangling-skill, unreadable-restriction]\n",
    );
    assert_eq!(findings(&lab, &[]), ["unreadable-restriction:4"]);
}

#[test]
fn the_github_format_annotates_the_line() {
    let lab = Lab::new();
    lab.agent("a", "tols: [Read]");
    let done = lab.run(&["check", "--format", "github"]);
    let expected = "::warning file=.greenroom/agents/a.md,line=4,col=1,title=misspelt-key::\
        unknown key `tols` has no effect%0Adid you mean `tools`?\n";
    assert_eq!((done.code, done.stdout.as_str()), (0, expected));
}

#[test]
fn a_rule_that_hides_many_is_one_finding() {
    let lab = Lab::new();
    lab.agent(
        "a",
        "permission:\n  bash:\n    tsc: allow\n    mypy: allow\n    \"*\": deny",
    );
    assert_eq!(findings(&lab, &[]), ["dead-rule:6"]);
}

#[test]
fn workflows_and_pages_about_agents_are_not_agents() {
    let lab = Lab::new();
    lab.agent("a", "");
    lab.write(
        ".github/workflows/triage.md",
        "---\nname: t\ndescription: d\non: push\npermissions: read-all\n---\nGo\n",
    );
    lab.write("docs/agents/overview.md", "# Our agents\n");
    assert_eq!(
        lab.json(&["check", "."])["files"].as_array().unwrap().len(),
        1
    );
}

#[test]
fn a_flag_that_names_no_folder_is_announced() {
    let lab = Lab::new();
    for command in [
        &["skills", "list", "--skills-dir", "typo"],
        &["run", "go on", "--agents-dir", "typo"],
    ] {
        let done = lab.run(command);
        assert!(
            done.code == 0 && done.stderr.contains("-dir: the folder typo does not exist"),
            "{done:?}"
        );
    }
}

#[test]
fn a_setting_that_names_no_folder_or_profile_is_a_finding() {
    let lab = Lab::new();
    lab.write(
        ".greenroom/settings.yaml",
        "profile: nope\nskills: {dirs: [a]}\nagents: {dirs: [b]}\nbundles: [c]\n",
    );
    assert_eq!(
        findings(&lab, &[]),
        [
            "bad-chain:1",
            "missing-folder:2",
            "missing-folder:3",
            "missing-folder:4"
        ]
    );
}

#[test]
fn a_misspelt_collection_gets_the_nearest_name() {
    let lab = Lab::new();
    lab.write(".amplifier/collections/toolkit/notes.md", "Notes");
    lab.write(
        ".greenroom/agents/a.md",
        "---\ndescription: A\n---\n@tolkit:notes.md\n",
    );
    assert_eq!(
        lab.json(&["check"])["diagnostics"][0]["hint"],
        "did you mean `toolkit`?"
    );
}

#[test]
fn what_pasting_leaves_in_yaml_is_named() {
    let lab = Lab::new();
    let pasted = [
        ("skills:\n\tauto_match: false\n", "a tab"),
        ("model:\u{a0}a/b\ntheme: dark\n", "no-break space"),
        ("```yaml\ntheme: dark\n```\n", "code fence"),
    ];
    for (text, cause) in pasted {
        lab.write(".greenroom/settings.yaml", text);
        let done = lab.run(&["run", "go on"]);
        assert!(done.code == 2 && done.stderr.contains(cause), "{done:?}");
    }
}

#[test]
fn slips_that_would_change_a_skill_unannounced_are_findings() {
    let lab = Lab::new();
    lab.skill(
        "scan",
        &format!(
            "context: frok\nallowed-tools: Raed\ncompatibility: {}",
            "x".repeat(501)
        ),
        "Go",
    );
    lab.write(
        "skills/flat.md",
        "---\nname: flat\ndescription: Lies in no folder\n---\nGo\n",
    );
    lab.write("skills/notes.md", "# About these skills\n");
    assert_eq!(
        findings(&lab, &[]),
        [
            "dropped-key:4",
            "misspelt-tool:5",
            "host-refuses:6",
            "host-refuses:1"
        ]
    );
}

#[test]
fn a_file_is_judged_by_what_its_own_tool_reads() {
    let lab = Lab::new();
    lab.write(
        ".gemini/agents/a.md",
        "---\nname: a\ndescription: A\nkind: local\n---\nWrite [x](example.md)\n",
    );
    lab.write(
        ".github/prompts/b.prompt.md",
        "Follow [the rules](rules.md)\n",
    );
    lab.write(
        ".opencode/agents/c.md",
        "---\ndescription: C\nmode: sub\ntools: Read, Grep\n---\nGo\n",
    );
    assert_eq!(
        findings(&lab, &[]),
        ["broken-link:1", "host-refuses:3", "host-refuses:4"]
    );
}
