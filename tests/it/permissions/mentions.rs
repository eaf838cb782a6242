//! Which files a mention in a message can attach.

use super::*;

const SECRET: &str = "MARKER";

/// A project with an agent `solo`, and a file of each kind that must not leave unasked.
fn lab_with_secrets() -> Lab {
    let lab = Lab::new();
    lab.agent("solo", "");
    lab.write(
        "~/.config/greenroom/settings.yaml",
        "permissions:\n\
         - {tool: Read, action: deny, matches: {path: 'private/**'}}\n\
         - {tool: Read, action: ask, matches: {path: 'drafts/**'}}",
    );
    for path in [".env", "~/.ssh/id_rsa", "private/a.txt", "drafts/a.txt"] {
        lab.write(path, SECRET);
    }
    lab.write("~/notes.txt", "MY NOTES");
    lab.write("plain.txt", "PLAIN TEXT");
    lab
}

fn run_piped(lab: &Lab, goal: &str) -> String {
    let stdin = std::fs::File::open(lab.write("~/goal", goal)).unwrap();
    let mut command = lab.command(&["run", "solo", "-"]);
    let output = command.stdin(stdin).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

fn last_request(lab: &Lab, agent: &str) -> String {
    lab.model
        .last_request(&format!("<<{agent}>>"))
        .body
        .to_string()
}

#[test]
fn a_mention_passes_the_read_rules_and_the_secret_guard() {
    let lab = lab_with_secrets();
    std::os::unix::fs::symlink(".env", lab.path("link.txt")).unwrap();
    lab.write("index.md", "See @.env and @private/a.txt");
    let goal = "@.env @~/.ssh/id_rsa @private/a.txt @drafts/a.txt @link.txt @index.md @plain.txt";

    let done = lab.run(&["run", "solo", goal, "--trust", "--on-ask", "allow"]);

    let request = last_request(&lab, "solo");
    assert!(!request.contains(SECRET), "{request}");
    assert_contains(&request, "PLAIN TEXT");
    assert_contains(&done.stderr, "attached index.md, plain.txt");
    assert_contains(
        &done.stderr,
        "`private/a.txt` is left out: reading it is denied",
    );
    for path in [".env", "~/.ssh/id_rsa", "drafts/a.txt", "link.txt"] {
        let warning = format!("`{path}` is left out: reading it needs approval");
        assert_contains(&done.stderr, &warning);
    }
}

#[test]
fn a_prompt_files_mention_passes_the_read_rules() {
    let lab = lab_with_secrets();
    lab.write(".github/prompts/look.prompt.md", "Look at @private/a.txt");

    let done = lab.run(&["run", "solo", "/look", "--trust"]);

    assert!(!lab.model.last_request("").body.to_string().contains(SECRET));
    assert_contains(&done.stderr, "`private/a.txt` is left out");
}

#[test]
fn only_a_typed_mention_reaches_outside_the_project() {
    let lab = lab_with_secrets();
    std::os::unix::fs::symlink(&lab.home, lab.path("home")).unwrap();

    let stderr = run_piped(
        &lab,
        "@~/notes.txt @../notes.txt @home/notes.txt @plain.txt",
    );

    let request = last_request(&lab, "solo");
    assert!(!request.contains("MY NOTES"), "{request}");
    assert_contains(&request, "PLAIN TEXT");
    assert_contains(
        &stderr,
        "`~/notes.txt` is left out: it is outside the project",
    );

    lab.run(&["run", "solo", "See @~/notes.txt"]);
    assert_contains(&last_request(&lab, "solo"), "MY NOTES");
}

#[test]
fn piped_text_stays_piped_when_it_is_addressed_to_another_agent() {
    let lab = lab_with_secrets();
    lab.agent("helper", "");

    run_piped(&lab, "@helper see @~/notes.txt and @plain.txt");

    let request = last_request(&lab, "helper");
    assert!(!request.contains("MY NOTES"), "{request}");
    assert_contains(&request, "PLAIN TEXT");
}

#[test]
fn the_workbench_tells_typed_mentions_from_pasted_ones_also_when_a_message_is_recalled() {
    let lab = lab_with_secrets();
    lab.write("~/other.txt", SECRET);
    let ui = lab.open(&["--agent", "solo"]);
    let paste = "\x1b[200~the log says @~/other.txt and @.env too\x1b[201~";

    ui.press(&["see @~/notes.txt and ", paste, "\r"]);
    ui.wait_for(&["attached ~/notes.txt", "`~/other.txt` is left out", "DONE"]);
    ui.press(&["\x1b[A", "\r"]);
    crate::support::wait_for(|| lab.model.requests("<<solo>>").len() == 2);

    let request = last_request(&lab, "solo");
    assert!(!request.contains(SECRET), "{request}");
    assert_eq!(request.matches("MY NOTES").count(), 2);
}

#[test]
fn a_definition_cannot_mention_a_denied_file() {
    let lab = lab_with_secrets();
    lab.write(
        "AGENTS.md",
        "Never print @private/a.txt, but know @plain.txt",
    );
    lab.agent("mute", "permissions: [{tool: Read, action: deny}]\n");

    let done = lab.run(&["run", "mute", "Go"]);

    let request = last_request(&lab, "mute");
    assert!(!request.contains(SECRET), "{request}");
    assert_contains(&request, "PLAIN TEXT");
    assert_contains(
        &done.stderr,
        "`private/a.txt` is left out: reading it is denied",
    );
}

#[test]
fn a_mention_in_a_skills_arguments_is_attached() {
    let lab = lab_with_secrets();
    lab.write(
        "skills/sum/SKILL.md",
        "---\nname: sum\ndescription: Sums up\n---\nSum it up.",
    );

    lab.run(&["run", "solo", "/sum @plain.txt @.env"]);

    let request = last_request(&lab, "solo");
    assert!(!request.contains(SECRET), "{request}");
    assert_contains(&request, "PLAIN TEXT");
}
