//! The built-in tools, as a model calls them.

use std::io::{BufRead, BufReader, Write};

use super::*;
use crate::support::calls;

fn results(lab: &Lab, made: &[(&str, Value)]) -> Vec<String> {
    lab.model.script("", [calls(made)]);
    run(lab, &["go"]);
    lab.model.last("").results()
}

/// A web server whose answer, after `HTTP/1.0`, depends on the path.
fn site(answer: fn(&str) -> &'static str) -> String {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head = BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty());
            let head: Vec<_> = head.collect();
            _ = write!(
                stream,
                "HTTP/1.0 {}",
                answer(head[0].split(' ').nth(1).unwrap())
            );
        }
    });
    address
}

#[test]
fn files_are_read_in_numbered_pages_and_binary_ones_and_pipes_are_not() {
    let lab = Lab::new();
    lab.write("text", "a\r\nb\r\nc\r\n");
    lab.write("binary", b"\0\x01");
    let made = [
        (
            "read_file",
            json!({"file_path": "text", "offset": 2, "limit": 1}),
        ),
        ("read_file", json!({"file_path": "binary"})),
        ("bash", json!({"command": "mkfifo pipe"})),
        ("read_file", json!({"file_path": "pipe"})),
        ("read_file", json!({"path": "text"})),
    ];
    let results = results(&lab, &made);
    assert_eq!(
        results[0],
        "2\tb\n[1 line]\nNext: there is more from offset 3"
    );
    assert_eq!(results[1], "binary is a binary file of 2 bytes\n[binary]");
    assert!(results[3].starts_with("cannot read pipe"), "{}", results[3]);
    assert!(
        results[4]
            .starts_with("bad arguments: missing field `file_path`\nHint: call it again with {")
    );
}

#[test]
fn an_edit_keeps_line_ends_and_needs_one_match() {
    let lab = Lab::new();
    lab.write("text", "a\r\nb\r\na\r\n");
    let edit = |old, new| {
        (
            "edit_file",
            json!({"file_path": "text", "old_string": old, "new_string": new}),
        )
    };
    let results = results(
        &lab,
        &[edit("a", "x"), edit("z", "x"), edit("a\nb", "$1\nc")],
    );
    assert!(
        results[0].starts_with("`old_string` is in text 2 times")
            && results[1].starts_with("`old_string` is not in")
    );
    assert_eq!(lab.read("text"), "$1\r\nc\r\na\r\n");
}

#[test]
fn a_write_keeps_the_mode_and_fails_on_a_file_that_changed_since_it_was_read() {
    let (lab, read) = (Lab::new(), ("read_file", json!({"file_path": "tool"})));
    lab.write("tool", "old");
    let write = (
        "write_file",
        json!({"file_path": "tool", "content": "echo MINE"}),
    );
    let bash = |command| ("bash", json!({"command": command}));
    let results = results(
        &lab,
        &[
            read.clone(),
            bash("echo new > tool; chmod +x tool"),
            write.clone(),
            read,
            write,
            bash("./tool"),
        ],
    );
    assert!(results[2].starts_with("tool has changed since you read it"));
    assert_eq!(results[5], "MINE\n[exit 0]");
}

#[test]
fn searches_respect_ignore_files() {
    let lab = Lab::new();
    for (name, text) in [
        (".gitignore", "build"),
        ("build/a.rs", "needle"),
        ("src/b.rs", "\nneedle"),
        ("c.md", "needle"),
    ] {
        lab.write(name, text);
    }
    let made = [
        ("list_dir", json!({})),
        ("glob", json!({"pattern": "*.rs"})),
        ("grep", json!({"pattern": "ne+d", "glob": "*.rs"})),
    ];
    assert_eq!(
        results(&lab, &made),
        [
            ".gitignore\nc.md\nsrc/\n[3 items]",
            "src/b.rs\n[1 file]",
            "src/b.rs:2:needle\n[1 match]"
        ]
    );
}

#[test]
fn a_command_gets_no_input_and_ends_at_its_timeout() {
    let made = [
        ("bash", json!({"command": "cat; exit 3"})),
        ("bash", json!({"command": "sleep 9999", "timeout": 0.1})),
    ];
    assert_eq!(
        results(&Lab::new(), &made),
        [
            "[exit 3]",
            "[timed out]\nHint: it was stopped after 0.1 s; run something shorter"
        ]
    );
}

#[test]
#[cfg(target_os = "linux")]
fn memory_stays_flat_while_a_command_prints_500_megabytes() {
    let made = [
        (
            "bash",
            json!({"command": "echo START; yes 'a line of a very long log' | head -c 500000000; echo THE-END"}),
        ),
        ("bash", json!({"command": "grep VmHWM /proc/$PPID/status"})),
    ];
    let results = results(&Lab::new(), &made);
    assert!(
        results[0].len() < 51_000
            && results[0].starts_with("START")
            && results[0].contains("THE-END")
    );
    let kibibytes: u64 = results[1]
        .split_whitespace()
        .nth(1)
        .unwrap()
        .parse()
        .unwrap();
    assert!(kibibytes < 100 << 10, "{kibibytes} KiB");
}

#[test]
fn a_page_is_fetched_as_markdown_through_a_redirect_where_a_rule_names_its_host() {
    let address = site(|path| match path {
        "/old" => "302 Found\r\nlocation: /new\r\n\r\n",
        _ => "200 OK\r\ncontent-type: text/html\r\n\r\n<script>x()</script><h1>Hours</h1>",
    });
    let (made, lab) = (
        [("web_fetch", json!({"url": format!("{address}/old")}))],
        Lab::new(),
    );
    assert_contains(
        &json!(results(&lab, &made)),
        "127.0.0.1 is not a public address",
    );
    write_user_settings(
        &lab,
        &format!(
            "permissions: [{{tool: web_fetch, action: allow, matches: {{url: '{address}/*'}}}}]"
        ),
    );
    assert_eq!(results(&lab, &made), ["# Hours\n[HTTP 200]"]);
}

#[test]
fn search_is_offered_once_an_engine_is_set() {
    let address = site(|path| match path {
        "/search?format=json&q=a+b" => {
            "200 OK\r\n\r\n{\"results\": [{\"title\": \"T\", \"url\": \"U\", \"content\": \"C\"}]}"
        }
        _ => "404 Not Found\r\n\r\n",
    });
    let (made, lab) = ([("web_search", json!({"query": "a b"}))], Lab::new());
    assert_contains(
        &json!(results(&lab, &made)),
        "does not have the tool `web_search`",
    );
    write_user_settings(&lab, &format!("web_search: {{searxng: '{address}'}}"));
    assert_eq!(results(&lab, &made), ["T\nU\nC\n[1 result]"]);
}

#[test]
fn a_question_is_put_to_the_person_if_there_is_one() {
    let lab = Lab::new();
    assert_contains(
        &json!(results(
            &lab,
            &[("ask_user", json!({"question": "Which?"}))]
        )),
        "the question got no answer",
    );
    let answer = std::fs::File::open(lab.write("~/answer", "The blue one\n")).unwrap();
    lab.command(&["run", "go", "--on-ask", "prompt"])
        .stdin(answer)
        .output()
        .unwrap();
    assert_eq!(lab.model.last("").results(), ["The blue one"]);
}

#[test]
fn rewriting_a_file_keeps_its_line_endings_and_byte_order_mark() {
    let lab = Lab::new();
    lab.write("build.bat", "\u{feff}echo 1\r\necho 2\r\n");
    let rewrite = json!({"file_path": "build.bat", "content": "echo 1\necho 3\n"});

    results(&lab, &[("write_file", rewrite)]);

    assert_eq!(lab.read("build.bat"), "\u{feff}echo 1\r\necho 3\r\n");
}

#[test]
fn a_file_that_cannot_be_read_faithfully_is_not_overwritten() {
    let windows_1252 = &b"size=1\nname=cr\xe8me\n"[..];
    let shift_jis = b"size=1\n\x93\xfa\x96\x7b\n";
    let utf_16 = b"s\0i\0z\0e\0";
    for contents in [windows_1252, shift_jis, utf_16] {
        let lab = Lab::new();
        let path = lab.write("menu.ini", contents);
        let edit = json!({"file_path": "menu.ini", "old_string": "z", "new_string": "y"});
        let made = [
            ("read_file", json!({"file_path": "menu.ini"})),
            (
                "write_file",
                json!({"file_path": "menu.ini", "content": "size=2\n"}),
            ),
            ("edit_file", edit),
        ];

        let results = results(&lab, &made);

        assert!(results[0].contains("not UTF-8") || results[0].contains("binary"));
        for refusal in &results[1..] {
            assert!(
                refusal.starts_with("menu.ini is not UTF-8 text"),
                "{refusal}"
            );
        }
        assert_eq!(std::fs::read(path).unwrap(), contents);
    }
}

#[test]
fn a_line_that_was_shown_cut_is_not_written_back() {
    let lab = Lab::new();
    let contents = format!("size=1\n{}\n", "x".repeat(30_000));
    lab.write("data", &contents);
    let write_back = Answer::chosen(|request| {
        let shown = &request.results()[0];
        let lines = shown.lines().filter_map(|line| line.split_once('\t'));
        let text: String = lines.map(|(_, line)| format!("{line}\n")).collect();
        write("data", &text.replace("=1", "=2"))
    });
    let read = call("read_file", json!({"file_path": "data"}));
    lab.model.script("", [read, write_back]);

    run(&lab, &["go"]);

    assert!(lab.model.last("").results()[1].contains("lacks the end of a long line"));
    assert_eq!(lab.read("data"), contents);
}

#[test]
fn a_command_longer_than_the_systems_limit_on_an_argument_runs() {
    let lab = Lab::new();
    let text = "é \"$1\" \\ 'text'\n".repeat(10_000);
    let command = format!("tee out >/dev/null <<'EOF'\n{text}EOF\necho arguments: $#");

    let results = results(&lab, &[("bash", json!({"command": command}))]);

    assert_eq!(results[0], "arguments: 0\n[exit 0]");
    assert_eq!(lab.read("out"), text);
}
