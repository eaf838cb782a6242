//! Folders of skills in the user's files, and the comments in Amplifier's template of a skill.

use serde_json::json;

use crate::support::{Lab, call};

fn write_release_skill(lab: &Lab, folder: &str, body: &str) {
    let text = format!("---\nname: release\ndescription: Releases\n---\n{body}\n");
    lab.write(format!("{folder}/release/SKILL.md"), text);
}

#[test]
fn a_relative_folder_in_the_users_files_is_the_projects_and_needs_its_trust() {
    let module = "tools: [{module: tool-skills, config: {skills_dirs: [team/skills]}}]";
    let profile = format!("---\nprofile: {{name: mine}}\n{module}\n---\nWork.\n");
    for (file, text, profile) in [
        (
            "~/.amplifier/settings.yaml",
            "skills: {dirs: [team/skills]}",
            "dev",
        ),
        (
            "~/.config/agentforge/config.toml",
            "skill_roots = ['./team/skills']",
            "dev",
        ),
        ("~/.amplifier/profiles/mine.md", &profile, "mine"),
    ] {
        let lab = Lab::new();
        lab.write(file, text);
        let run = ["run", "go", "--profile", profile, "--on-ask", "allow"];
        assert_eq!(lab.run(&run).stderr, "", "{file}");

        write_release_skill(&lab, "team/skills", "The project's. !`touch ran`");
        let load = call("load_skill", json!({"skill_name": "release"}));
        lab.model.script("", [load]);
        lab.run(&run);
        assert!(lab.model.last_request("").results()[0].contains("The project's."));
        assert!(!lab.path("ran").exists(), "{file}");

        lab.run(&["trust", "--profile", profile]);
        lab.run(&run);
        assert!(lab.path("ran").exists(), "{file}");
    }
}

#[test]
fn a_relative_folder_in_greenrooms_own_settings_is_beside_them() {
    let lab = Lab::new();
    lab.write(
        "~/.config/greenroom/settings.yaml",
        "skills: {dirs: [team]}",
    );
    write_release_skill(&lab, "~/.config/greenroom/team", "The user's.");
    write_release_skill(&lab, "team", "The project's.");

    let shown = lab.json(&["skills", "show", "release"]);

    assert_eq!(shown["instruction"], "The user's.");
}

#[test]
fn a_hash_with_two_spaces_before_it_and_one_after_starts_a_comment() {
    for (written, meant, is_valid) in [
        ("Sorts reports  # Required", "Sorts reports", true),
        (
            "Sorts reports     # Required: say when",
            "Sorts reports",
            true,
        ),
        ("'Sorts  # of reports'", "Sorts  # of reports", true),
        (
            "Sorts reports such as #12",
            "Sorts reports such as #12",
            false,
        ),
        (
            "Sorts reports such as  #12",
            "Sorts reports such as  #12",
            false,
        ),
        ("Sorts #12 too  # Required", "Sorts #12 too", false),
        ("Use when: sorting  # Required", "Use when: sorting", false),
    ] {
        let lab = Lab::new();
        let text = format!("---\nname: triage  # Required\ndescription: {written}\n---\nSort.\n");
        let path = lab.write(".amplifier/skills/triage/SKILL.md", &text);

        assert_eq!(
            lab.run(&["skills", "validate"]).code == 0,
            is_valid,
            "{written}"
        );

        lab.run(&["check", "--fix"]);
        assert_eq!(lab.run(&["skills", "validate"]).code, 0, "{written}");
        assert_eq!(
            lab.json(&["skills", "show", "triage"])["description"],
            meant
        );
        let comments = |text: &str| text.matches("# Required").count();
        assert_eq!(comments(&lab.read(path)), comments(&text));
    }
}
