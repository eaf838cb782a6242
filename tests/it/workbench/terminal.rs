//! Manners on a terminal: sizes, long output, hostile text, the mouse, and every way out.

use rustix::process::{Pid, Signal, kill_process};

use super::*;
use crate::support::{call, wait_for};

#[track_caller]
fn assert_restored(ui: &Terminal) {
    wait_for(|| !ui.screen().alternate_screen());
    let screen = ui.screen();
    assert!(!screen.hide_cursor() && !screen.bracketed_paste());
    assert_eq!(screen.mouse_protocol_mode(), vt100::MouseProtocolMode::None);
    wait_for(|| is_cooked(ui));
}

fn is_cooked(ui: &Terminal) -> bool {
    ui.pty.get_termios().unwrap().local_flags.bits() & (libc::ICANON | libc::ECHO)
        == libc::ICANON | libc::ECHO
}

#[test]
fn every_way_out_restores_the_terminal_and_ends_what_runs() {
    for way in ["quit", "interrupt", "terminate", "hang up"] {
        let lab = Lab::new();
        lab.agent("solo", "permissions: [{tool: Bash, action: allow}]");
        lab.model.script(
            "<<solo>>",
            [call(
                "bash",
                json!({"command": "echo BEGUN-$((6*7)); sleep 600"}),
            )],
        );
        let mut ui = lab.open(&["--trust", "--agent", "solo", "--goal", "Go"]);
        let id = Pid::from_raw(ui.child.process_id().unwrap().cast_signed()).unwrap();
        ui.until(&["solo", "sleep 600", "│ BEGUN-42"]);
        assert!(ui.screen().alternate_screen() && !is_cooked(&ui));
        match way {
            "quit" => ui.press(&["q", ENTER]),
            "interrupt" => ui.press(&[CTRL_C, CTRL_C]),
            _ => kill_process(
                id,
                if way == "terminate" {
                    Signal::TERM
                } else {
                    Signal::HUP
                },
            )
            .unwrap(),
        }
        assert!(ui.child.wait().unwrap().success(), "{way}");
        assert_restored(&ui);
        wait_for(|| lab.processes().is_empty());
        assert_eq!(lab.json(&["runs", "list"])[0]["status"], "cancelled");
    }
}

#[test]
fn an_outside_editor_gets_a_plain_terminal_and_all_the_keys() {
    let mut lab = Lab::new();
    let path = lab.agent("solo", "");
    let script = lab.write(
        "~/my editor",
        "echo EDITING; read -r line; echo \"$line\" >>\"$1\"",
    );
    lab.env
        .insert("EDITOR".to_owned(), format!("sh '{}'", script.display()));
    let ui = lab.open(&[]);
    ui.press(&["E"]);
    ui.until(&["EDITING"]);
    assert_restored(&ui);
    ui.press(&["quite new", ENTER]);
    ui.until(&["Instructions", "quite new"]);
    assert!(lab.read(path).ends_with("quite new\n") && ui.screen().bracketed_paste());
    ui.press(&["?"]);
    ui.until(&["Getting around"]);
}

#[test]
fn suspending_gives_the_shell_its_terminal_until_fg() {
    let lab = Lab::new();
    let mut shell = std::process::Command::new("bash");
    shell
        .args(["--norc", "--noediting", "-i"])
        .current_dir(&lab.project)
        .envs(&lab.env);
    let ui = Terminal::start(&shell, 120, 30);
    ui.press(&[env!("CARGO_BIN_EXE_greenroom"), ENTER]);
    ui.until(&["1 Agents"]);
    ui.press(&["\x1a"]);
    ui.until(&["Stopped"]);
    assert_restored(&ui);
    ui.press(&["fg", ENTER]);
    ui.until(&["1 Agents"]);
    ui.press(&["?"]);
    ui.until(&["Getting around"]);
}

#[test]
fn long_output_moves_nothing_while_scrolled_up() {
    let lab = Lab::new();
    lab.agent("solo", "");
    let (dictate, reply) = dictated();
    lab.model.script("<<solo>>", [reply]);
    let ui = lab.open_at(&["--agent", "solo", "--goal", "Count"], 80, 24);
    let count = |numbers: std::ops::Range<u32>| {
        numbers.for_each(|number| dictate.send(format!("line {number:04}\n")).unwrap())
    };
    let numbered = |screen: String| {
        screen
            .lines()
            .filter(|row| row.contains("line 0"))
            .map(str::to_owned)
            .collect::<Vec<_>>()
    };
    count(0..100);
    ui.until(&["line 0099"]);
    ui.press(&[PAGE_UP]);
    let (before, written) = (numbered(ui.until(&["↓ 16 more"])), ui.output().len());
    count(100..2_000);
    assert_eq!(numbered(ui.until(&["↓ 1916 more"])), before);
    assert!(
        !String::from_utf8_lossy(&ui.output()[written..]).contains("line"),
        "only differences are drawn"
    );
    ui.press(&["/", "line 1234"]);
    ui.until(&["line 1233", "line 1236"]);
    ui.press(&[ESC, "G"]);
    ui.until(&["line 1999"]);
}

#[test]
fn after_resizing_mid_stream_the_frame_is_what_a_fresh_one_would_be() {
    let frame = |sizes: &[(u16, u16)]| {
        let lab = Lab::new();
        delegate(&lab, &["talker"]);
        let (dictate, reply) = dictated();
        lab.model.script("<<talker>>", [reply]);
        let ui = lab.open_at(
            &["--agent", "chief", "--goal", "Go"],
            sizes[0].0,
            sizes[0].1,
        );
        ui.until(&["task talker  running"]);
        ui.press(&[TAB]);
        for at in 0..5 {
            dictate
                .send(format!(
                    "- 日本語 and 🦀 in **part {at}**, {}\n",
                    "word ".repeat(20)
                ))
                .unwrap();
            let (columns, rows) = sizes[at.min(sizes.len() - 1)];
            ui.resize(columns, rows);
            ui.press(&["\x1b[15~"]);
        }
        drop(dictate);
        let seen = ui.until(&["part 4", "talker ✓", "openai-chat/mock", "? help"]);
        let rows: Vec<_> = seen.lines().skip(3).map(str::to_owned).collect();
        rows.join("\n")
    };
    assert_eq!(
        frame(&[(160, 50), (20, 5), (2, 2), (200, 3), (80, 24)]),
        frame(&[(80, 24)])
    );
}

#[test]
fn hostile_text_in_files_replies_and_the_editor_is_shown_and_not_obeyed() {
    let lab = Lab::new();
    let hostile = "A\x1b]0;TITLE\x07\u{202e}\u{9b}Z";
    lab.write(
        ".greenroom/agents/solo.md",
        format!("---\nname: solo\ndescription: Plain\n---\n<<solo>> {hostile}\n"),
    );
    lab.model.script("<<solo>>", [say(hostile), say("unused")]);
    let ui = lab.open(&[]);
    let shown = "A␛]0;TITLE␇<U+202E><U+009B>Z";
    ui.until(&[shown]);
    ui.press(&["e"]);
    ui.until(&["Editing", "A␛]0;TITLE␇"]);
    ui.press(&[
        ESC,
        ENTER,
        &format!("\x1b[200~{}\x1b[201~", hostile.replace('\x1b', "")),
        ENTER,
    ]);
    ui.until(&["solo ✓", shown]);
    let output = String::from_utf8_lossy(&ui.output()).into_owned();
    assert!(!output.contains(['\u{202e}', '\u{9b}']) && !output.contains("\x1b]0;TITLE"));
}

#[test]
fn the_mouse_picks_rows_tabs_and_links_and_the_wheel_scrolls() {
    let lab = Lab::new();
    lab.skill("zebra", "", &format!("{}LASTLINE", "step\n".repeat(40)));
    lab.write(".agents/skills/zebra/habitat.md", "GRASSLAND");
    let ui = lab.open(&[]);
    let point = |button: u8, at: &str| {
        let screen = ui.until(&[at]);
        let (row, line) = screen
            .lines()
            .enumerate()
            .find(|(_, line)| line.contains(at))
            .unwrap();
        let column = line.split(at).next().unwrap().chars().count();
        ui.press(&[&format!("\x1b[<{button};{};{}M", column + 2, row + 1)]);
    };
    point(0, "zebra");
    assert!(!ui.until(&["habitat.md"]).contains("LASTLINE"));
    (0..6).for_each(|_| point(65, "step"));
    ui.until(&["LASTLINE"]);
    (0..6).for_each(|_| point(64, "step"));
    point(0, "habitat.md");
    ui.until(&["GRASSLAND"]);
    point(0, "Resolution");
    ui.until(&["Places searched"]);
}

#[test]
fn keys_and_themes_follow_the_users_settings_as_they_are_saved() {
    let mut lab = Lab::new();
    lab.env
        .insert("COLORTERM".to_owned(), "truecolor".to_owned());
    let ui = lab.open(&[]);
    let ground = || ui.screen().cell(5, 100).unwrap().bgcolor();
    ui.until(&["? help"]);
    lab.write(
        "~/.config/greenroom/themes/mine.toml",
        "[palette]\nground = '#010203'",
    );
    lab.write(
        "~/.config/greenroom/settings.yaml",
        "theme: mine\nkeys: {help: H, qiut: x}\n",
    );
    ui.until(&["H help", "1 problem"]);
    wait_for(|| ground() == vt100::Color::Rgb(1, 2, 3));
    lab.write(
        "~/.config/greenroom/themes/mine.toml",
        "[palette]\nground = '#040506'",
    );
    wait_for(|| ground() == vt100::Color::Rgb(4, 5, 6));
    ui.press(&["T"]);
    ui.until(&["high-contrast"]);
    ui.press(&["light", ENTER]);
    wait_for(|| ground() == vt100::Color::Rgb(0xfb, 0xfa, 0xf7));
    assert_eq!(
        lab.read("~/.config/greenroom/settings.yaml"),
        "theme: \"light\"\nkeys: {help: H, qiut: x}\n"
    );
}

#[test]
fn what_the_command_line_names_must_exist_and_a_terminal_must_be_there() {
    let lab = Lab::new();
    assert!(lab.run(&[]).stderr.contains("needs a terminal"));
    for (flag, said) in [
        ("--agent", "no agent named `nobody`"),
        ("--theme", "no theme `nobody`"),
        ("--resume", "nobody"),
    ] {
        let mut ui = Terminal::start(&lab.command(&[flag, "nobody"]), 100, 24);
        assert_eq!(ui.child.wait().unwrap().exit_code(), 2);
        ui.until(&["error:", said]);
        assert_restored(&ui);
    }
}
