//! Browsing the library and the inspector, also while their files change.

use std::os::unix::fs::symlink;

use super::keys::*;
use crate::support::Lab;

#[test]
fn a_reload_keeps_the_selection_and_the_scroll_and_says_what_changed() {
    let lab = Lab::new();
    let long_agent = |last: &str| {
        format!(
            "---\nname: zebra\ndescription: Steps\n---\n{}{last}",
            "step\n".repeat(80)
        )
    };
    lab.write(".greenroom/agents/zebra.md", long_agent("ONE"));
    let ui = lab.open(&[]);
    ui.wait_for(&["Steps"]);
    ui.press(&[TAB, "G"]);
    ui.wait_for(&["ONE"]);
    lab.agent("aardvark", "");
    ui.wait_for(&["aardvark added", "▸  zebra", "ONE"]);
    lab.write(".greenroom/agents/zebra.md", long_agent("TWO"));
    ui.wait_for(&["zebra changed", "TWO"]);
}

#[test]
fn the_prompt_tab_follows_a_mentioned_file_and_shows_the_request_on_demand() {
    let lab = Lab::new();
    lab.write(
        ".greenroom/agents/solo.md",
        "---\nname: solo\ndescription: Solo\ntools: [grep]\n---\nSee @docs/style.md",
    );
    lab.write("docs/style.md", "TERSE");
    let ui = lab.open(&[]);
    ui.press(&["]]]]"]);
    ui.wait_for(&["[Prompt]", "docs/style.md · about", "TERSE"]);
    lab.write("docs/style.md", "FLORID");
    ui.wait_for(&["FLORID"]);
    ui.press(&["b"]);
    ui.wait_for(&["The first request", "\"model\": \"mock\""]);
}

#[test]
fn a_shadowed_file_is_reached_from_the_resolution_tab_and_runs() {
    let lab = Lab::new();
    lab.agent("critic", "");
    lab.write(
        ".claude/agents/critic.md",
        "---\nname: critic\ndescription: The other\n---\n<<loser>>",
    );
    let ui = lab.open(&[]);
    ui.press(&["]]"]);
    ui.wait_for(&[
        "project +1",
        ".greenroom/agents is searched before .claude/agents",
    ]);
    ui.press(&["l", ENTER]);
    ui.wait_for(&["↳ critic"]);
    ui.press(&[ENTER, "Hello", ENTER]);
    ui.wait_for(&["critic ✓"]);
    assert_eq!(lab.model.requests("<<loser>>").len(), 1);
    assert_eq!(lab.model.requests("<<critic>>").len(), 0);
}

#[test]
fn a_skills_files_open_and_their_links_are_followed_but_never_out_of_the_repository() {
    let lab = Lab::new();
    lab.skill(
        "zebra",
        "",
        "See [the guide](references/guide.md) and [this](secret.md).",
    );
    lab.write(
        ".agents/skills/zebra/references/guide.md",
        "GUIDE, with [a script](../run.py)",
    );
    lab.write(".agents/skills/zebra/run.py", "print('SCRIPT')");
    let secret = lab.write("~/secret.md", "SECRET");
    symlink(secret, lab.path(".agents/skills/zebra/secret.md")).unwrap();

    let ui = lab.open(&[]);
    ui.press(&["2"]);
    ui.wait_for(&["2 files", "references/", "level 1", "level 2", "level 3"]);
    // The list of links has no match for the secret, so the first enter does nothing.
    ui.press(&["l", "secret", ENTER, CTRL_U, "guide", ENTER]);
    ui.wait_for(&["GUIDE"]);
    ui.press(&[ENTER, ENTER]);
    ui.wait_for(&[" 1  print('SCRIPT')"]);
    ui.press(&[ESC, ESC]);
    ui.wait_for(&["level 3"]);
}

#[test]
fn the_ranking_follows_a_description_as_it_is_typed() {
    let lab = Lab::new();
    lab.skill("zebra", "", "Count.");
    let ui = lab.open(&[]);
    ui.press(&["2[i", "tally the stripes on my quagga"]);
    ui.wait_for(&["No skill shares a word"]);
    ui.press(&[ESC, "e"]);
    ui.wait_for(&["no word in common"]);
    ui.press(&[DOWN, DOWN, END, " to tally stripes on a quagga"]);
    ui.wait_for(&["place 1 of 1"]);
}

#[test]
fn a_scan_finds_definitions_outside_the_usual_folders() {
    let lab = Lab::new();
    lab.write(
        "tools/ai/helper.agent.md",
        "---\nname: stray\ndescription: Lost\n---\nHelp.",
    );
    let ui = lab.open(&[]);
    ui.wait_for(&["stray", "scanned"]);

    lab.write(
        "tools/ai/late.agent.md",
        "---\ndescription: New\n---\nHelp.",
    );
    ui.press(&["F"]);
    ui.wait_for(&["found 1 definition", "late"]);
}
