//! The library as a tree, and the inspector's pages on a large project.

use serde_json::json;

use super::helpers::wait_until_gone;
use super::keys::*;
use crate::support::{Lab, Terminal};

/// Writes plugins `kit-00`, `kit-01` and so on, with agents `member-KIT-NUMBER`.
fn marketplace(plugins: usize, members: usize) -> Lab {
    let lab = Lab::new();
    for kit in 0..plugins {
        let manifest = json!({"name": format!("kit-{kit:02}"), "description": "A kit"});
        let path = format!("plugins/kit-{kit:02}/.claude-plugin/plugin.json");
        lab.write(path, manifest.to_string());
        for number in 0..members {
            write_member(&lab, kit, &format!("member-{kit}-{number}"));
        }
    }
    lab
}

fn write_member(lab: &Lab, kit: usize, name: &str) {
    let text = format!("---\nname: {name}\ndescription: Use when asked.\n---\n<<{name}>>");
    lab.write(format!("plugins/kit-{kit:02}/agents/{name}.md"), text);
}

/// Returns the words of each row of the library's column, with single spaces between them.
fn rows(screen: &str) -> Vec<String> {
    let cells = screen
        .lines()
        .filter_map(|line| line.split(['│', '┃']).nth(1));
    let words = |cell: &str| cell.split_whitespace().collect::<Vec<_>>().join(" ");
    cells.map(words).collect()
}

/// Waits until the library has these rows, one right after the other.
#[track_caller]
fn wait_for_rows(ui: &Terminal, wanted: &[&str]) -> String {
    ui.wait_until(|screen| rows(screen).windows(wanted.len()).any(|run| run == wanted))
}

/// Returns the column and the row at which `text` first stands, from 0.
#[track_caller]
fn position_of(screen: &str, text: &str) -> (usize, usize) {
    for (row, line) in screen.lines().enumerate() {
        if let Some(index) = line.find(text) {
            return (line[..index].chars().count(), row);
        }
    }
    panic!("`{text}` is not in\n{screen}");
}

fn click(ui: &Terminal, text: &str) {
    let (column, row) = position_of(&ui.wait_for(&[text]), text);
    ui.press(&[&format!("\x1b[<0;{};{}M", column + 1, row + 1)]);
}

#[test]
fn groups_that_fit_start_unfolded_below_the_rows_that_keep_their_source() {
    let lab = marketplace(1, 2);
    lab.agent("own", "");
    let ui = lab.open(&[]);
    let tree = [
        "▸ own project",
        "− kit-00 plugin 2",
        "member-0-0",
        "member-0-1",
    ];
    wait_for_rows(&ui, &tree);
}

#[test]
fn groups_that_do_not_fit_start_folded_and_the_filter_searches_through_them() {
    let lab = marketplace(6, 10);
    let ui = lab.open(&[]);
    wait_for_rows(&ui, &["▸ + kit-00 plugin 10", "+ kit-01 plugin 10"]);
    ui.press(&["/", "member-4-7"]);
    ui.wait_for(&["<<member-4-7>>"]);
    wait_for_rows(&ui, &["− kit-04 plugin 1", "▸ member-4-7"]);

    // Without the filter, only the group of what was found stays open.
    ui.press(&[ENTER, ESC]);
    wait_for_rows(&ui, &["+ kit-03 plugin 10", "− kit-04 plugin 10"]);
    ui.wait_for(&["<<member-4-7>>"]);
}

#[test]
fn a_group_whose_row_has_scrolled_away_is_named_below_the_list() {
    let lab = marketplace(1, 40);
    let ui = lab.open_at(&[], 80, 24);
    ui.wait_for(&["kit-00"]);
    ui.press(&["Z"]);
    let screen = ui.wait_for(&["member-0-0"]);
    assert!(!screen.contains("┗ in kit-00"));

    ui.press(&["j"; 30]);

    ui.wait_for(&["┗ in kit-00 ━"]);
}

#[test]
fn a_group_is_folded_by_key_and_by_mouse_and_stays_so_over_a_reload() {
    let lab = marketplace(6, 10);
    let ui = lab.open(&[]);
    wait_for_rows(&ui, &["▸ + kit-00 plugin 10"]);
    ui.press(&[RIGHT, DOWN]);
    wait_for_rows(&ui, &["− kit-00 plugin 10", "▸ member-0-0"]);
    ui.press(&[LEFT]);
    wait_for_rows(&ui, &["▸ + kit-00 plugin 10"]);

    click(&ui, "kit-02");
    wait_for_rows(&ui, &["▸ − kit-02 plugin 10", "member-2-0"]);
    write_member(&lab, 1, "newcomer");
    wait_for_rows(&ui, &["+ kit-01 plugin 11", "▸ − kit-02 plugin 10"]);

    ui.press(&["Z"]);
    wait_for_rows(&ui, &["▸ + kit-02 plugin 10"]);
    ui.press(&["Z", "g"]);
    wait_for_rows(&ui, &["▸ − kit-00 plugin 10", "member-0-0"]);
}

#[test]
fn only_problems_finds_a_broken_file_in_a_folded_group() {
    let lab = marketplace(6, 10);
    lab.write("plugins/kit-03/agents/wreck.md", "---\nname: wreck\n");
    let ui = lab.open(&[]);
    wait_for_rows(&ui, &["✗ + kit-03 plugin 11"]);
    ui.press(&["!"]);
    let screen = wait_for_rows(&ui, &["✗ − kit-03 plugin 1", "▸✗ wreck"]);
    let is_sound = |row: &String| row.contains("kit-00") || row.contains("member");
    assert!(!rows(&screen).iter().any(is_sound), "{screen}");
    ui.press(&["!"]);
    wait_for_rows(&ui, &["+ kit-00 plugin 10"]);
}

#[test]
fn rows_that_begin_alike_show_where_they_differ() {
    let lab = Lab::new();
    for role in ["reviewer", "tester", "writer"] {
        lab.agent(&format!("application-performance-monitoring-{role}"), "");
    }
    let ui = lab.open_at(&[], 100, 30);
    let rows = rows(&ui.wait_for(&["[Overview]"]));
    for (row, role) in rows.iter().zip(["reviewer", "tester", "writer"]) {
        assert!(row.ends_with(&format!("{role} project")), "{rows:#?}");
    }
}

#[test]
fn an_export_is_listed_below_its_source_and_is_not_called_shadowed() {
    let lab = Lab::new();
    lab.agent("critic", "");
    lab.agent("zebra", "");
    lab.run(&["export", "critic", "--to", "claude"]);
    let ui = lab.open(&[]);
    let tree = [
        "▸ critic project",
        "↳ critic export claude",
        "zebra project",
    ];
    wait_for_rows(&ui, &tree);
    ui.press(&[DOWN]);
    ui.wait_for(&["export of"]);
    ui.press(&["]]"]);
    let screen = ui.wait_for(&["This file is an export of .greenroom/agents/critic.md"]);
    assert!(!screen.contains("is searched before"), "{screen}");
}

#[test]
fn resolution_leads_with_the_answer_and_folds_the_empty_places() {
    let lab = Lab::new();
    lab.agent("critic", "");
    let text = "---\nname: critic\ndescription: The other\n---\nOther";
    lab.write("~/.claude/agents/critic.md", text);
    let ui = lab.open(&[]);
    ui.press(&["]]"]);
    let answer = "`critic` means this file, which shadows 1 other.";
    let screen = ui.wait_for(&[answer, "empty places"]);
    assert_eq!(position_of(&screen, answer).1, 2);
    assert!(!screen.contains(".github/agents"), "{screen}");
    let column = |text| position_of(&screen, text).0;
    assert_eq!(
        column("greenroom  .greenroom/"),
        column("claude     ~/.claude/")
    );

    click(&ui, "empty places");
    ui.wait_for(&[".github/agents"]);
    ui.press(&[" "]);
    wait_until_gone(&ui, ".github/agents");
}

#[test]
fn graph_is_a_tree_whose_notes_line_up() {
    let lab = Lab::new();
    lab.agent("chief", "agents: [middle-manager, worker, ghost]");
    lab.agent("middle-manager", "tools: [task]\nagents: [worker]");
    lab.write(
        ".greenroom/agents/worker.md",
        "---\nname: worker\ndescription: WORKS\n---\nWork",
    );
    let ui = lab.open(&[]);
    ui.press(&["["]);
    let screen = ui.wait_for(&["├─ middle-manager", "│  └─ worker", "└─ ghost"]);
    let column = |text| position_of(&screen, text).0;
    assert_eq!(column("WORKS"), column("✗ there is no such agent"));
}

#[test]
fn every_tab_is_named_at_100_columns_and_at_80() {
    let lab = Lab::new();
    lab.agent("solo", "");
    for columns in [100, 80] {
        let ui = lab.open_at(&["--agent", "solo"], columns, 24);
        let tabs = [
            "[Conversation]",
            "Overview",
            "Source",
            "Resolution",
            "Plan",
            "Prompt",
            "Rules",
            "Ship",
            "Graph",
        ];
        ui.wait_for(&tabs);
        click(&ui, "Graph");
        ui.wait_for(&["[Graph]", "May delegate to"]);
    }
}

#[test]
fn tabs_that_do_not_fit_are_reached_by_their_arrow() {
    let lab = Lab::new();
    lab.agent("solo", "");
    let ui = lab.open_at(&[], 44, 24);
    ui.press(&[TAB]);
    click(&ui, "›");
    ui.wait_for(&["‹", "[Prompt]"]);
}

#[test]
fn a_skills_file_is_added_renamed_and_deleted() {
    let lab = Lab::new();
    lab.skill("zebra", "", "See notes.md");
    lab.write(".agents/skills/zebra/notes.md", "NOTES");
    let ui = lab.open(&[]);
    ui.press(&["2", "O", ENTER, "../escape.md", ENTER]);
    ui.wait_for(&["is outside the skill's folder"]);
    ui.press(&[CTRL_U, "notes.md", ENTER]);
    ui.wait_for(&["already exists"]);
    ui.press(&[CTRL_U, "references/new.md", ENTER, "FRESH", CTRL_S]);
    ui.wait_for(&["saved"]);
    ui.press(&[ESC]);
    ui.wait_for(&["2 files"]);
    assert_eq!(
        lab.read(".agents/skills/zebra/references/new.md").trim(),
        "FRESH"
    );

    ui.press(&["O", DOWN, ENTER, "notes", ENTER]);
    ui.wait_for(&["SKILL.md names this file"]);
    ui.press(&[CTRL_U, "guide.md", ENTER]);
    ui.wait_for(&["renamed notes.md to guide.md"]);
    assert_eq!(lab.read(".agents/skills/zebra/guide.md"), "NOTES");

    // Enter alone keeps the file.
    let ask_to_delete = ["O", DOWN, DOWN, ENTER, "guide", ENTER];
    ui.press(&ask_to_delete);
    ui.wait_for(&["Delete guide.md?"]);
    ui.press(&[ENTER]);
    wait_until_gone(&ui, "Delete guide.md?");
    assert_eq!(lab.read(".agents/skills/zebra/guide.md"), "NOTES");
    ui.press(&ask_to_delete);
    ui.press(&[DOWN, ENTER]);
    ui.wait_for(&["deleted guide.md", "1 file "]);
    assert!(!lab.path(".agents/skills/zebra/guide.md").exists());
}

#[test]
fn overview_says_when_the_model_is_not_shown_a_skill() {
    let lab = Lab::new();
    lab.skill("manual", "disable-model-invocation: true", "Body");
    for number in 0..60 {
        lab.skill(&format!("skill-{number:02}"), "", "Body");
    }
    let ui = lab.open(&[]);
    ui.press(&["2"]);
    ui.wait_for(&["the model is not shown this skill: only a person"]);
    ui.press(&[DOWN]);
    ui.wait_for(&["in every request"]);
    ui.press(&["/", "skill-59"]);
    ui.wait_for(&["the model is not shown this skill: the list ends"]);
}

#[test]
fn overview_counts_the_tools_of_a_server_that_has_many() {
    let lab = Lab::new();
    let tools: Vec<_> = (0..9)
        .map(|number| format!("mcp__big__t{number}"))
        .collect();
    lab.agent(
        "solo",
        &format!("tools: [grep, mcp__small__one, {}]", tools.join(", ")),
    );
    let ui = lab.open(&[]);
    ui.wait_for(&[", 9 tools of the MCP server big, mcp__small__one"]);
}

#[test]
fn a_scanned_folder_is_a_group_with_an_overview() {
    let lab = Lab::new();
    let text = "---\nname: stray\ndescription: Use when lost.\n---\nBody";
    lab.write("extras/tools/stray/SKILL.md", text);
    let ui = lab.open(&[]);
    ui.press(&["2"]);
    ui.wait_for(&["stray"]);
    ui.press(&["g"]);
    wait_for_rows(&ui, &["▸ − extras/tools scanned 1", "stray"]);
    ui.wait_for(&["A scan found this folder", "Use when lost."]);
}

#[test]
fn plan_lists_the_tools_of_the_request_and_no_others() {
    let lab = Lab::new();
    // With nobody to delegate to, the request has no `task`.
    lab.agent("solo", "tools: [grep, task]\nagents: [ghost]");
    lab.run(&["run", "solo", "Hello"]);
    let request = lab.model.last_request("<<solo>>").body;
    let tools = request["tools"].as_array().unwrap().iter();
    let names: Vec<_> = tools
        .map(|tool| tool["function"]["name"].as_str().unwrap())
        .collect();
    assert!(!names.contains(&"task"), "{names:?}");

    let ui = lab.open(&[]);
    ui.press(&["]]]"]);
    ui.wait_for(&[&format!("  {}  set here", names.join(", "))]);
}

#[test]
fn a_new_definitions_places_show_their_paths() {
    let lab = Lab::new();
    let ui = lab.open(&[]);
    ui.press(&["N", "Bad Name", ENTER]);
    ui.wait_for(&["`Bad Name` is not a name", "Its name"]);
    ui.press(&[CTRL_U, "scout", ENTER]);
    ui.wait_for(&[".greenroom/agents/scout.md", "~/.claude/agents/scout.md"]);
}

#[test]
fn on_a_marketplace_the_usual_places_come_first_and_no_path_is_cut() {
    let lab = marketplace(30, 1);
    let name = "application-performance-monitoring";
    let manifest = json!({"name": name}).to_string();
    lab.write(
        format!("plugins/{name}/.claude-plugin/plugin.json"),
        manifest,
    );
    let ui = lab.open_at(&[], 80, 24);
    ui.press(&["N", "scout", ENTER]);
    ui.wait_for(&[
        "~/.config/greenroom/agents/scout.md",
        "~/.claude/agents/scout.md",
    ]);
    ui.press(&["monitoring"]);
    ui.wait_for(&[&format!("plugins/{name}/agents/scout.md")]);
}

#[test]
fn rows_with_the_same_name_show_where_their_paths_differ() {
    let lab = Lab::new();
    for folder in ["", "core/"] {
        let path = format!(".github/instructions/{folder}review.instructions.md");
        lab.write(path, "---\napplyTo: '**'\n---\nReview.");
    }
    let ui = lab.open_at(&[], 120, 30);
    ui.press(&["3"]);
    wait_for_rows(
        &ui,
        &["▸ review core/ project", "review instructions/ project"],
    );

    // Both apply, so neither wins.
    ui.press(&["]]"]);
    let screen = ui.wait_for(&["▸ in use"]);
    assert!(!screen.contains("wins"), "{screen}");
}

#[test]
fn a_filter_that_finds_nothing_does_not_lose_the_selection() {
    let lab = marketplace(6, 10);
    let ui = lab.open(&[]);
    ui.press(&[DOWN, RIGHT, DOWN, DOWN]);
    wait_for_rows(&ui, &["▸ member-1-1"]);

    ui.press(&["!"]);
    ui.wait_for(&["No problems here.", "esc shows all"]);
    ui.press(&["!"]);
    wait_for_rows(&ui, &["▸ member-1-1"]);

    // On the way, `m` and `me` select other rows.
    ui.press(&["/", "m", "e", "#", ENTER]);
    ui.wait_for(&["Nothing matches."]);
    ui.press(&[ESC]);
    wait_for_rows(&ui, &["▸ member-1-1"]);
}
