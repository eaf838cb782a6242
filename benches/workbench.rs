//! Measures the real program from outside, on a pseudo-terminal and against a model server on loopback.
//!
//! `cargo bench` runs all; `cargo bench -- NAME` those whose name holds NAME. It exits 1 if a target is missed, and it
//! needs Linux's `/proc`.

#[path = "../tests/it/support/mod.rs"]
#[expect(dead_code, unused_imports, reason = "the tests use the rest")]
mod support;

use std::process::{ExitCode, Stdio};
use std::time::{Duration, Instant};

use serde_json::json;
use support::{Answer, Lab, Terminal, call, calls, say};

const MAY_RUN: &str = "permissions: [{tool: Bash, action: allow}]";

/// What was measured, its value and unit, and the most that it may be.
struct Figure(String, f64, &'static str, Option<f64>);

type Benchmark = fn() -> Vec<Figure>;

fn main() -> ExitCode {
    let all: [(&str, Benchmark); 5] = [
        ("keys", keys),
        ("saves", saves),
        ("growth", growth),
        ("idle", idle),
        ("memory", memory),
    ];
    // `cargo test --all-targets` starts this too, without the flag.
    let (flags, wanted): (Vec<_>, Vec<_>) = std::env::args()
        .skip(1)
        .partition(|word| word.starts_with('-'));
    let is_wanted = |name: &str| {
        flags.iter().any(|flag| flag == "--bench") && wanted.iter().all(|part| name.contains(part))
    };
    let mut has_missed = false;
    for Figure(what, value, unit, most) in all
        .into_iter()
        .filter(|(name, _)| is_wanted(name))
        .flat_map(|(_, run)| run())
    {
        let is_missed = most.is_some_and(|most| value > most);
        let target =
            most.map(|most| format!("at most {most}{}", if is_missed { ": MISSED" } else { "" }));
        println!(
            "{what:<64}{value:>9.1} {unit:<6}{}",
            target.unwrap_or_default()
        );
        has_missed |= is_missed;
    }
    ExitCode::from(u8::from(has_missed))
}

/// From a key to the frame that shows it, while 8 children stream 200 tokens a second each after 10,000 lines.
fn keys() -> Vec<Figure> {
    let lab = parent_of(8);
    let stream = || {
        let start = Instant::now();
        let tokens = (0_u32..).map(move |number| {
            std::thread::sleep(
                (start + Duration::from_millis(5) * number)
                    .saturating_duration_since(Instant::now()),
            );
            [
                "token ",
                "**bold** ",
                "`code` ",
                "more\n",
                "token ",
                "done.\n\n",
            ][number as usize % 6]
                .to_owned()
        });
        [prose(10_000)].into_iter().chain(tokens)
    };
    lab.model.script("<<child>>", [Answer::stream(stream)]);
    let ui = lab.open_at(&["--agent", "chief"], 200, 60);
    ui.press(&["Go", "\r"]);
    ui.until_that(|screen| {
        screen
            .lines()
            .filter(|row| row.contains("child") && row.contains('╮'))
            .count()
            == 8
    });
    std::thread::sleep(Duration::from_secs(2));
    let delays = (0..1_000_u64).map(|number| {
        std::thread::sleep(Duration::from_millis(10 + number % 13));
        let (key, is_shown) = if number % 2 == 0 {
            ("§", true)
        } else {
            ("\x7f", false)
        };
        time(|| {
            ui.send(key);
            ui.until_that(|screen| screen.contains('§') == is_shown);
        })
    });
    let delays: Vec<_> = delays.collect();
    assert!(
        ui.text().matches("running").count() == 8,
        "the children must still be streaming"
    );
    vec![
        Figure(
            "key to frame while 8 children stream, median".into(),
            percentile(&delays, 50),
            "ms",
            None,
        ),
        Figure(
            "key to frame while 8 children stream, 99th percentile".into(),
            percentile(&delays, 99),
            "ms",
            Some(16.0),
        ),
    ]
}

fn saves() -> Vec<Figure> {
    let lab = with_skills(1_000);
    let ui = lab.open(&[]);
    ui.send("2/zebra");
    ui.until(&["FOUND"]);
    let delays = (0..40).map(|number| {
        std::thread::sleep(Duration::from_millis(300));
        time(|| {
            lab.skill("zebra", "", &format!("DRAFT-{number}."));
            ui.until(&[&format!("DRAFT-{number}.")]);
        })
    });
    let delays: Vec<_> = delays.collect();
    vec![
        Figure(
            "save to screen among 1,000 skills, median".into(),
            percentile(&delays, 50),
            "ms",
            None,
        ),
        Figure(
            "save to screen among 1,000 skills, slowest of 40".into(),
            percentile(&delays, 100),
            "ms",
            Some(150.0),
        ),
    ]
}

/// From the start until the last of it is on screen, and the peak of memory a second later.
fn growth() -> Vec<Figure> {
    let streaming = |lines| {
        let lab = Lab::new();
        lab.agent("solo", "");
        let text = prose(lines) + "FOUND";
        let pieces = move || {
            text.split_inclusive('\n')
                .map(str::to_owned)
                .collect::<Vec<_>>()
                .into_iter()
        };
        lab.model.script("<<solo>>", [Answer::stream(pieces)]);
        lab
    };
    let stored = |reads: usize| {
        let lab = Lab::new();
        lab.agent("solo", "");
        lab.write("notes.txt", prose(4));
        let turn = || calls(&vec![("read_file", json!({"file_path": "notes.txt"})); 200]);
        lab.model.script(
            "<<solo>>",
            std::iter::repeat_with(turn)
                .take(reads / 200)
                .chain([say("FOUND")]),
        );
        assert_eq!(lab.run(&["run", "solo", "Go"]).code, 0);
        lab
    };
    let compare =
        |what: &str, size: usize, make: &dyn Fn(usize) -> Lab, arguments: &[&str], keys: &str| {
            let [small, large] = [size, size * 10].map(|size| {
                let lab = make(size);
                let trial = |_| {
                    let (start, ui) = (Instant::now(), lab.open(arguments));
                    ui.send(keys);
                    ui.until(&["FOUND"]);
                    let took = start.elapsed().as_secs_f64() * 1e3;
                    std::thread::sleep(Duration::from_secs(1));
                    (took, peak_of(&ui))
                };
                let (times, peaks): (Vec<_>, Vec<_>) = (0..5).map(trial).unzip();
                (percentile(&times, 50), percentile(&peaks, 50))
            });
            [
                Figure(format!("{size} {what}: time"), small.0, "ms", None),
                Figure(format!("{size} {what}: memory"), small.1, "MiB", None),
                Figure(
                    format!("ten times the {what}: time"),
                    large.0 / small.0,
                    "times",
                    Some(12.0),
                ),
                Figure(
                    format!("ten times the {what}: memory"),
                    large.1 / small.1,
                    "times",
                    Some(12.0),
                ),
            ]
        };
    let skills = compare("skills", 1_000, &with_skills, &[], "2/zebra");
    let lines = compare(
        "lines streamed",
        10_000,
        &streaming,
        &["--agent", "solo", "--goal", "Go"],
        "",
    );
    skills
        .into_iter()
        .chain(lines)
        .chain(compare(
            "calls in a journal",
            1_000,
            &stored,
            &["--resume", "last"],
            "",
        ))
        .collect()
}

fn idle() -> Vec<Figure> {
    let lab = Lab::new();
    lab.agent("solo", "");
    lab.model
        .script("<<solo>>", [call("bash", json!({"command": "touch x"}))]);
    let watch = |what: &str, arguments: &[&str], sign: &str| {
        let ui = lab.open(arguments);
        ui.until(&[sign]);
        std::thread::sleep(Duration::from_secs(2));
        let threads = || {
            std::fs::read_dir(format!("/proc/{}/task", ui.child.process_id().unwrap()))
                .unwrap()
                .flatten()
        };
        let wakings = || {
            threads()
                .filter_map(|thread| status(&thread.path(), "voluntary_ctxt_switches"))
                .sum::<f64>()
        };
        let (drawn, woken) = (ui.output().len(), wakings());
        std::thread::sleep(Duration::from_secs(30));
        [
            Figure(
                format!("30 s {what}: drawn"),
                (ui.output().len() - drawn) as f64,
                "bytes",
                Some(0.0),
            ),
            Figure(
                format!("30 s {what}: threads woken"),
                wakings() - woken,
                "times",
                Some(0.0),
            ),
        ]
    };
    watch("idle", &[], "Overview")
        .into_iter()
        .chain(watch(
            "at a card",
            &["--agent", "solo", "--goal", "Go"],
            "1 waiting",
        ))
        .collect()
}

fn memory() -> Vec<Figure> {
    let flood = Lab::new();
    flood.agent("chief", MAY_RUN);
    flood.model.script(
        "<<chief>>",
        [
            call(
                "bash",
                json!({"command": "yes 'a line of output' | head -c 500000000"}),
            ),
            say("FOUND"),
        ],
    );
    let crowd = parent_of(200);
    crowd.model.script("<<child>>", [say(&prose(400))]);
    let both = |(what, lab): (&str, Lab)| {
        let mut run = lab
            .command(&["--trust", "run", "chief", "Go"])
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let peaks = std::iter::from_fn(|| {
            std::thread::sleep(Duration::from_millis(1));
            status(format!("/proc/{}", run.id()).as_ref(), "VmHWM")
        });
        let peak = peaks.fold(0.0, f64::max) / 1024.0;
        assert!(run.wait().unwrap().success());
        let ui = lab.open(&["--trust", "--agent", "chief", "--goal", "Go"]);
        ui.until(&["FOUND", "chief ✓"]);
        [("run", peak), ("workbench", peak_of(&ui))].map(|(by, peak)| {
            Figure(
                format!("{what}: peak of the {by}"),
                peak,
                "MiB",
                Some(100.0),
            )
        })
    };
    [
        ("a command prints 500 MB", flood),
        ("200 children answer 20 kB each", crowd),
    ]
    .into_iter()
    .flat_map(both)
    .collect()
}

/// An agent `chief` that calls `child` so many times in one reply.
fn parent_of(children: usize) -> Lab {
    let lab = Lab::new();
    lab.write(
        "~/.config/greenroom/settings.yaml",
        format!(
            "delegation: {{max_parallel: 8, max_sessions: {}}}",
            children + 1
        ),
    );
    ["chief", "child"]
        .iter()
        .for_each(|name| _ = lab.agent(name, ""));
    lab.model.script(
        "<<chief>>",
        [
            calls(&vec![
                (
                    "task",
                    json!({"agent": "child", "instruction": "Talk"})
                );
                children
            ]),
            say("FOUND"),
        ],
    );
    lab
}

/// The last is `zebra`.
fn with_skills(count: usize) -> Lab {
    let lab = Lab::new();
    (1..count).for_each(|number| _ = lab.skill(&format!("chore-{number:05}"), "", &prose(25)));
    lab.skill("zebra", "", "FOUND");
    lab
}

/// Lines of about 50 bytes, in paragraphs and lists.
fn prose(lines: usize) -> String {
    let line = |number: usize| match number % 10 {
        4 | 9 => format!("Line {number} ends a block, with **some** weight in it.\n\n"),
        5.. => format!("- Line {number} is an item that names `a_function`.\n"),
        _ => format!("Line {number} is part of a paragraph of plain words.\n"),
    };
    (0..lines).map(line).collect()
}

fn time(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64() * 1e3
}

fn percentile(values: &[f64], percent: usize) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() * percent).div_ceil(100) - 1]
}

fn status(process: &std::path::Path, key: &str) -> Option<f64> {
    let text = std::fs::read_to_string(process.join("status")).ok()?;
    text.lines().find_map(|line| {
        line.strip_prefix(key)?
            .split_whitespace()
            .nth(1)?
            .parse()
            .ok()
    })
}

fn peak_of(ui: &Terminal) -> f64 {
    status(
        format!("/proc/{}", ui.child.process_id().unwrap()).as_ref(),
        "VmHWM",
    )
    .unwrap()
        / 1024.0
}
