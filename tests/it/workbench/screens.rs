//! A snapshot of each screen.

use super::*;
use crate::support::call;

/// Times, and counts that depend on where the test runs, are masked in place.
#[track_caller]
fn snap(name: &str, ui: &Terminal, wanted: &[&str]) {
    let volatile =
        regex::Regex::new(r"\d+:\d\d|\d\.\d s|about [\d.]+k? tokens.*?┃?│?$|workspace.*│$")
            .unwrap();
    let masked = |row: &str| {
        volatile
            .replace_all(row, |found: &regex::Captures| {
                "#".repeat(found[0].chars().count())
            })
            .into_owned()
    };
    insta::assert_snapshot!(
        name,
        ui.until(wanted)
            .lines()
            .map(masked)
            .collect::<Vec<_>>()
            .join("\n")
    );
}

fn shop() -> Lab {
    let lab = Lab::new();
    let keys = "tools: [task, bash, edit_file]\nagents: [critic, nobody]\nhandoffs: [{label: Review, agent: critic, prompt: Look.}]\n\
                permissions:\n  - {tool: Bash, action: deny, matches: {cmd: 'git push *'}, message: People push}";
    lab.write(".greenroom/agents/chief.md", format!("---\nname: chief\ndescription: Runs the shop\n{keys}\n---\n\n<<chief>>\n\n# Method\n\n1. Read `cart.txt`.\n2. **Delegate.**\n"));
    lab.write(
        ".claude/agents/chief.md",
        "---\nname: chief\ndescription: Runs the shop\n---\n\n<<chief>>\n",
    );
    lab.agent("critic", "");
    lab.write(".greenroom/agents/db-admin.md", "---\nname: db-admin\n");
    lab.skill("release", "", "Follow [the list](list.md).");
    lab.write(".agents/skills/release/list.md", "Tag it.");
    lab.write("cart.txt", "total = 1\n");
    lab
}

#[test]
fn the_library_and_each_tab() {
    let lab = shop();
    let ui = lab.open_at(&[], 120, 32);
    snap(
        "overview",
        &ui,
        &["problems", "openai-chat/mock", "Delegate."],
    );
    let tabs = [
        ("source", "14  "),
        ("resolution", "Files named"),
        ("plan", "Session"),
        ("prompt", "sections and"),
        ("rules", "no rule decides"),
        ("graph", "Called by"),
    ];
    for (name, sign) in tabs {
        ui.press(&["]"]);
        match name {
            "prompt" => assert!(ui.until(&[sign]).contains("1. Read `cart.txt`.")),
            _ => snap(name, &ui, &[sign]),
        }
    }
    ui.press(&["[i", "ls && git push origin"]);
    snap("verdict", &ui, &["bash ls && git push origin"]);
    ui.press(&[ESC, "2"]);
    snap("skill", &ui, &["level 3"]);
    ui.press(&["4"]);
    snap("empty", &ui, &["A scenario is"]);
    for (name, key, sign) in [
        ("help", "?", "Getting around"),
        ("palette", "\x10", "Commands"),
        ("problems", "p", "Problems"),
    ] {
        ui.press(&[key]);
        snap(name, &ui, &[sign]);
        ui.press(&[ESC]);
    }
    ui.press(&["1e"]);
    snap("editor", &ui, &["Editing", "1 finding"]);
}

#[test]
fn the_first_screen_without_a_model_at_80_by_24() {
    let mut lab = Lab::new();
    without_a_model(&mut lab);
    snap(
        "welcome",
        &lab.open_at(&[], 80, 24),
        &["No model is connected"],
    );
}

#[test]
fn panels_a_card_and_a_comparison() {
    let lab = shop();
    let edit = json!({"file_path": "cart.txt", "old_string": "1", "new_string": "2"});
    lab.model.script(
        "<<chief>>",
        [calls(&[task("critic")]), say("The total is **right** now.")],
    );
    lab.model
        .script("<<critic>>", [call("edit_file", edit), say("Changed.")]);
    let ui = lab.open_at(&["--agent", "chief", "--goal", "Fix the total"], 120, 32);
    snap("card", &ui, &["1 waiting", "problems"]);
    ui.resize(80, 24);
    ui.until_that(|screen| screen.ends_with("? help") && !screen.contains("Agents"));
    snap("card_at_80", &ui, &["1 waiting"]);
    ui.resize(120, 32);
    answer(&ui, &["1 Agents"], "n");
    ui.until(&["chief ✓"]);
    ui.press(&["R"]);
    answer(&ui, &["cart.txt"], "y");
    snap("comparison", &ui, &["[Compare]"]);
}
