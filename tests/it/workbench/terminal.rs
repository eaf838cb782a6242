//! How the workbench treats its terminal: resizing, long output, control characters in text, the
//! mouse, and restoring the terminal on every way out.

use std::ops::Range;
use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};

use super::helpers::*;
use super::keys::*;
use crate::support::{Lab, Terminal, say, wait_for};

// Button numbers in the terminal's mouse reports.
const LEFT_BUTTON: u8 = 0;
const WHEEL_UP: u8 = 64;
const WHEEL_DOWN: u8 = 65;

/// Checks that the terminal is back in the state that a shell expects.
#[track_caller]
fn assert_restored(ui: &Terminal) {
    wait_for(|| !ui.screen().alternate_screen());
    let screen = ui.screen();
    assert!(!screen.hide_cursor());
    assert!(!screen.bracketed_paste());
    assert_eq!(screen.mouse_protocol_mode(), vt100::MouseProtocolMode::None);
    assert_eq!(kitty_requests(ui), 0);
    wait_for(|| is_cooked(ui));
}

/// Returns how many requests for the kitty keyboard protocol have not been taken back.
fn kitty_requests(ui: &Terminal) -> usize {
    let output = raw_output(ui);
    output.matches("\x1b[>5u").count() - output.matches("\x1b[<u").count()
}

/// Starts the workbench as a job of an interactive shell. Returns the terminal and the job's pid.
fn open_in_a_shell(lab: &Lab) -> (Terminal, Pid) {
    let mut shell = Command::new("bash");
    shell
        .args(["--norc", "--noediting", "-i"])
        .current_dir(&lab.project)
        .envs(&lab.env);
    let ui = Terminal::start(&shell, 120, 30);
    ui.press(&[env!("CARGO_BIN_EXE_greenroom"), ENTER]);
    ui.wait_for(&["1 Agents"]);
    let pid = Pid::from_raw(ui.pty.process_group_leader().unwrap()).unwrap();
    (ui, pid)
}

/// Returns whether the terminal reads whole lines and echoes them, which raw mode turns off.
fn is_cooked(ui: &Terminal) -> bool {
    let cooked = libc::ICANON | libc::ECHO;
    ui.pty.get_termios().unwrap().local_flags.bits() & cooked == cooked
}

/// Waits for `text`, and sends a mouse event on its second character.
fn mouse_on(ui: &Terminal, button: u8, text: &str) {
    let screen = ui.wait_for(&[text]);
    for (row, line) in screen.lines().enumerate() {
        if let Some((before, _)) = line.split_once(text) {
            // Mouse reports count from 1.
            let column = before.chars().count() + 2;
            ui.press(&[&format!("\x1b[<{button};{column};{}M", row + 1)]);
            return;
        }
    }
}

#[test]
fn every_way_out_restores_the_terminal_and_ends_what_runs() {
    for way in ["quit", "interrupt", "terminate", "hang up"] {
        let lab = Lab::new();
        lab.agent("solo", "permissions: [{tool: Bash, action: allow}]");
        lab.model
            .script("<<solo>>", [bash("echo BEGUN-$((6*7)); sleep 600")]);
        let mut ui = lab.open(&["--trust", "--agent", "solo", "--goal", "Go"]);
        ui.wait_for(&["solo", "sleep 600", "│ BEGUN-42"]);
        assert!(ui.screen().alternate_screen());
        assert!(!is_cooked(&ui));

        match way {
            "quit" => ui.press(&["q", ENTER]),
            "interrupt" => ui.press(&[CTRL_C, CTRL_C]),
            "terminate" => send_signal(&ui, Signal::TERM),
            _ => send_signal(&ui, Signal::HUP),
        }

        assert!(ui.child.wait().unwrap().success(), "{way}");
        assert_restored(&ui);
        wait_for(|| lab.processes().is_empty());
        assert_eq!(lab.json(&["runs", "list"])[0]["status"], "cancelled");
    }
}

#[test]
fn an_external_editor_gets_a_plain_terminal_and_all_the_keys() {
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
    ui.wait_for(&["EDITING"]);
    assert_restored(&ui);
    ui.press(&["quite new", ENTER]);
    ui.wait_for(&["Instructions", "quite new"]);
    assert!(lab.read(path).ends_with("quite new\n"));
    assert!(ui.screen().bracketed_paste());
    ui.press(&["?"]);
    ui.wait_for(&["Getting around"]);
}

#[test]
fn suspending_gives_the_shell_its_terminal_until_fg() {
    for way in ["key", "signal", "signal, and then bg"] {
        let lab = Lab::new();
        let (ui, pid) = open_in_a_shell(&lab);
        match way {
            "key" => ui.press(&[CTRL_Z]),
            _ => kill_process(pid, Signal::TSTP).unwrap(),
        }
        ui.wait_for(&["Stopped"]);
        if way.ends_with("bg") {
            // `wait` returns when the job has stopped again.
            ui.press(&["bg; wait %1; ", "echo SHELL-$((6*7))", ENTER]);
            ui.wait_for(&["SHELL-42"]);
        }
        assert_restored(&ui);

        ui.resize(150, 40);
        ui.press(&["fg", ENTER]);
        ui.wait_until(|screen| {
            screen
                .lines()
                .nth(39)
                .is_some_and(|row| row.contains("help"))
        });
        ui.press(&["?"]);
        ui.wait_for(&["Getting around"]);
        assert_eq!(kitty_requests(&ui), 1, "{way}");
    }
}

#[test]
fn after_sigstop_and_fg_the_screen_is_redrawn_and_takes_keys() {
    let lab = Lab::new();
    let (ui, pid) = open_in_a_shell(&lab);

    kill_process(pid, Signal::STOP).unwrap();
    // The signal may come in the middle of a frame, which then stays unfinished.
    let has_printed = |text| String::from_utf8_lossy(&ui.output()).contains(text);
    wait_for(|| has_printed("Stopped"));
    ui.press(&["echo SHELL-$((6*7))", ENTER]);
    wait_for(|| has_printed("SHELL-42"));
    ui.press(&["fg", ENTER]);

    ui.wait_until(|screen| screen.contains("1 Agents") && !screen.contains("SHELL"));
    ui.press(&["?"]);
    ui.wait_for(&["Getting around"]);
    ui.press(&[ESC, "q"]);
    wait_for(|| ui.pty.process_group_leader() != Some(pid.as_raw_pid()));
    assert_restored(&ui);
}

#[test]
fn an_external_editor_can_be_suspended() {
    let mut lab = Lab::new();
    lab.agent("solo", "");
    let editor = "echo EDITING; read -r line; echo \"$line\" >>";
    lab.env.insert("EDITOR".to_owned(), editor.to_owned());
    let (ui, _) = open_in_a_shell(&lab);
    ui.press(&["E"]);
    ui.wait_for(&["EDITING"]);

    ui.press(&[CTRL_Z]);
    ui.wait_for(&["Stopped"]);
    ui.press(&["fg", ENTER, "quite new", ENTER]);

    ui.wait_for(&["Instructions", "quite new"]);
}

#[test]
fn the_kitty_protocol_breaks_lines_and_keeps_shortcuts_on_another_layout() {
    const SHIFT_ENTER: &str = "\x1b[13;2u";
    const CYRILLIC_CTRL_A: &str = "\x1b[1092::97;5u";
    let lab = Lab::new();
    lab.agent("solo", "");
    lab.model.script("<<solo>>", [say("HEARD")]);
    let ui = lab.open(&["--agent", "solo"]);
    assert_eq!(kitty_requests(&ui), 1);

    ui.press(&["one", SHIFT_ENTER, "мир", CYRILLIC_CTRL_A, "привет ", ENTER]);
    ui.wait_for(&["HEARD"]);
    let sent = lab.model.last_request("<<solo>>").user_text();
    assert!(sent.contains("one\nпривет мир"), "{sent}");

    ui.press(&["\x1b[27u", "й"]);
    ui.wait_for(&["switch to a Latin keyboard layout"]);
}

#[test]
fn long_output_moves_nothing_while_scrolled_up() {
    let lab = Lab::new();
    lab.agent("solo", "");
    let (sender, reply) = manual_reply();
    lab.model.script("<<solo>>", [reply]);
    let ui = lab.open_at(&["--agent", "solo", "--goal", "Count"], 80, 24);
    let send_lines = |numbers: Range<u32>| {
        for number in numbers {
            sender.send(format!("line {number:04}\n")).unwrap();
        }
    };
    let numbered_rows = |screen: String| -> Vec<String> {
        let rows = screen.lines().filter(|row| row.contains("line 0"));
        rows.map(str::to_owned).collect()
    };
    send_lines(0..100);
    ui.wait_for(&["line 0099"]);
    ui.press(&[PAGE_UP]);
    let rows_before = numbered_rows(ui.wait_for(&["↓ 16 more"]));
    let written = ui.output().len();

    send_lines(100..2_000);
    assert_eq!(numbered_rows(ui.wait_for(&["↓ 1916 more"])), rows_before);
    assert!(
        !String::from_utf8_lossy(&ui.output()[written..]).contains("line"),
        "only differences are drawn"
    );
    ui.press(&["/", "line 1234"]);
    ui.wait_for(&["line 1233", "line 1236"]);
    ui.press(&[ESC, "G"]);
    ui.wait_for(&["line 1999"]);
}

/// Streams a reply in five parts, on a terminal that has the next of `sizes` for each part.
/// Returns the last frame, without its top rows.
fn frame_after_resizing(sizes: [(u16, u16); 5]) -> String {
    let lab = Lab::new();
    set_up_delegation(&lab, &["talker"]);
    let (sender, reply) = manual_reply();
    lab.model.script("<<talker>>", [reply]);
    let (columns, rows) = sizes[0];
    let ui = lab.open_at(&["--agent", "chief", "--goal", "Go"], columns, rows);
    ui.wait_for(&["task talker  running"]);
    ui.press(&[TAB]);

    let filler = "word ".repeat(20);
    for (part, (columns, rows)) in sizes.into_iter().enumerate() {
        let text = format!("- 日本語 and 🦀 in **part {part}**, {filler}\n");
        sender.send(text).unwrap();
        ui.resize(columns, rows);
        // No action is bound to this key. It only causes a frame.
        ui.press(&[F5]);
    }
    drop(sender);

    let screen = ui.wait_for(&["part 4", "talker ✓", "openai-chat/mock", "? help"]);
    let rows: Vec<_> = screen.lines().skip(3).collect();
    rows.join("\n")
}

#[test]
fn after_resizing_mid_stream_the_frame_is_what_a_fresh_one_would_be() {
    let resized = frame_after_resizing([(160, 50), (20, 5), (2, 2), (200, 3), (80, 24)]);
    let never_resized = frame_after_resizing([(80, 24); 5]);
    assert_eq!(resized, never_resized);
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
    ui.wait_for(&[shown]);
    ui.press(&["e"]);
    ui.wait_for(&["Editing", "A␛]0;TITLE␇"]);
    ui.press(&[ESC, ENTER, &paste(&hostile.replace('\x1b', "")), ENTER]);
    ui.wait_for(&["solo ✓", shown]);
    let output = raw_output(&ui);
    assert!(!output.contains(['\u{202e}', '\u{9b}']));
    assert!(!output.contains("\x1b]0;TITLE"));
}

#[test]
fn the_mouse_picks_rows_tabs_and_links_and_the_wheel_scrolls() {
    let lab = Lab::new();
    lab.skill("zebra", "", &format!("{}LASTLINE", "step\n".repeat(40)));
    lab.write(".agents/skills/zebra/habitat.md", "GRASSLAND");
    let ui = lab.open(&[]);

    mouse_on(&ui, LEFT_BUTTON, "zebra");
    assert!(!ui.wait_for(&["habitat.md"]).contains("LASTLINE"));
    for _ in 0..6 {
        mouse_on(&ui, WHEEL_DOWN, "step");
    }
    ui.wait_for(&["LASTLINE"]);
    for _ in 0..6 {
        mouse_on(&ui, WHEEL_UP, "step");
    }
    ui.wait_until(|screen| !screen.contains('↑'));
    mouse_on(&ui, LEFT_BUTTON, "habitat.md");
    ui.wait_for(&["GRASSLAND"]);
    mouse_on(&ui, LEFT_BUTTON, "Resolution");
    ui.wait_for(&["Places searched"]);
}

#[test]
fn keys_and_themes_follow_the_users_settings_as_they_are_saved() {
    let mut lab = Lab::new();
    lab.env
        .insert("COLORTERM".to_owned(), "truecolor".to_owned());
    let ui = lab.open(&[]);
    let background = || ui.screen().cell(5, 100).unwrap().bgcolor();
    ui.wait_for(&["? help"]);
    lab.write(
        "~/.config/greenroom/themes/mine.toml",
        "[palette]\nground = '#010203'",
    );
    lab.write(
        "~/.config/greenroom/settings.yaml",
        "theme: mine\nkeys: {help: H, qiut: x}\n",
    );
    ui.wait_for(&["H help", "1 problem"]);
    wait_for(|| background() == vt100::Color::Rgb(1, 2, 3));
    lab.write(
        "~/.config/greenroom/themes/mine.toml",
        "[palette]\nground = '#040506'",
    );
    wait_for(|| background() == vt100::Color::Rgb(4, 5, 6));
    ui.press(&["T"]);
    ui.wait_for(&["high-contrast"]);
    ui.press(&["light", ENTER]);
    wait_for(|| background() == vt100::Color::Rgb(0xfb, 0xfa, 0xf7));
    assert_eq!(
        lab.read("~/.config/greenroom/settings.yaml"),
        "theme: \"light\"\nkeys: {help: H, qiut: x}\n"
    );
}

#[test]
fn starting_fails_without_a_terminal_or_with_an_unknown_name() {
    let lab = Lab::new();
    assert!(lab.run(&[]).stderr.contains("needs a terminal"));
    for (flag, message) in [
        ("--agent", "no agent named `nobody`"),
        ("--theme", "no theme `nobody`"),
        ("--resume", "nobody"),
    ] {
        let mut ui = Terminal::start(&lab.command(&[flag, "nobody"]), 100, 24);
        assert_eq!(ui.child.wait().unwrap().exit_code(), 2);
        ui.wait_for(&["error:", message]);
        assert_restored(&ui);
    }
}

#[test]
fn a_late_reply_of_the_terminal_types_nothing_and_ctrl_h_deletes() {
    let lab = Lab::new();
    lab.agent("solo", "");
    lab.model.script("<<solo>>", [say("HEARD")]);
    let ui = lab.open(&["--agent", "solo"]);

    let replies = "\x1b]11;rgb:ffff/ffff/ffff\x07\x1b[?2026;2$y";
    ui.press(&["one", replies, " twoo", "\x08", ".", ENTER]);

    ui.wait_for(&["HEARD"]);
    let sent = lab.model.last_request("<<solo>>").user_text();
    assert!(sent.contains("one two."), "{sent}");
}
