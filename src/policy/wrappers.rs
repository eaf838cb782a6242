//! Programs and builtins whose arguments are another command.

use super::words::HOLE;

pub enum Inner {
    /// A command, and the variables that are set for it.
    Words(Vec<String>, Vec<String>),
    /// A line for another shell.
    Line(String),
    /// A line for this shell, at a time that is not known.
    Evaluated(String),
    Opaque(&'static str),
}

/// The name, the short options that take a value, the long ones that do, and how many operands come before the command.
const WRAPPERS: &[(&str, &str, &[&str], usize)] = &[
    ("env", "ua", &["unset", "argv0"], 0),
    (
        "sudo",
        "ughpCRTUrt",
        &["user", "group", "host", "prompt"],
        0,
    ),
    ("doas", "uC", &[], 0),
    ("nohup", "", &[], 0),
    ("setsid", "", &[], 0),
    ("time", "fo", &["format", "output"], 0),
    ("timeout", "ks", &["kill-after", "signal"], 1),
    ("nice", "n", &["adjustment"], 0),
    ("ionice", "cn", &["class", "classdata"], 0),
    ("stdbuf", "ioe", &["input", "output", "error"], 0),
    ("taskset", "", &[], 1),
    ("chrt", "", &[], 1),
    ("flock", "wE", &["timeout", "wait", "conflict-exit-code"], 1),
    ("command", "", &[], 0),
    ("builtin", "", &[], 0),
    ("exec", "a", &[], 0),
    ("busybox", "", &[], 0),
    ("watch", "n", &["interval"], 0),
    (
        "xargs",
        "adEILnPs",
        &[
            "arg-file",
            "delimiter",
            "max-args",
            "max-procs",
            "max-chars",
            "process-slot-var",
        ],
        0,
    ),
];
/// Another shell finds other commands in a line with one of these: to dash, `a &>f b` runs `b`.
const BASH_ONLY: &[&str] = &["&>", "$'", "$\"", "[[", "((", "$[", "function"];
const SHELLS: &[&str] = &["sh", "dash", "zsh", "ksh", "ash"];
const UNKNOWN: &str = "the command that it starts is computed";

pub fn inner(words: &[String]) -> Vec<Inner> {
    let Some((program, arguments)) = words.split_first() else {
        return Vec::new();
    };
    match program.rsplit('/').next().unwrap_or(program) {
        "find" => find(arguments),
        "eval" => vec![Inner::Evaluated(
            arguments
                .strip_prefix(&["--".to_owned()])
                .unwrap_or(arguments)
                .join(" "),
        )],
        // After `time`, bash reads on as at the start of a command, and the parser does not.
        "--" | "-p" | "!" | "{" | "coproc" | "if" | "while" | "until" | "for" | "case" | "[[" => {
            vec![Inner::Opaque(UNKNOWN)]
        }
        "jobs" if arguments.iter().any(|word| word.contains(['x', HOLE])) => {
            vec![Inner::Opaque(UNKNOWN)]
        }
        "trap" => arguments
            .iter()
            .find(|word| !word.starts_with('-'))
            .map(|line| Inner::Evaluated(line.clone()))
            .into_iter()
            .collect(),
        "alias" | "fc" | "hash" | "enable" | "shopt" | "mapfile" | "readarray" | "compgen"
        | "let"
            if !arguments.is_empty() =>
        {
            vec![Inner::Opaque("it changes what the shell makes of a name")]
        }
        "source" | "."
            if arguments
                .first()
                .is_some_and(|file| file.starts_with("/dev/") || file.contains(HOLE)) =>
        {
            vec![Inner::Opaque(UNKNOWN)]
        }
        // It could set `PATH` under a rule that was meant for printing.
        "printf"
            if arguments
                .first()
                .is_some_and(|word| word.starts_with("-v") || word.starts_with(HOLE))
                && arguments.len() > 1 =>
        {
            vec![Inner::Opaque("it computes with variables")]
        }
        // These evaluate the index in a name such as `a[$(…)]`.
        "declare" | "typeset" | "local" | "export" | "readonly" | "read" | "unset" | "test"
        | "[" | "wait" => {
            let names_variable = !["test", "["].contains(&program.as_str())
                || arguments.iter().any(|word| word.starts_with("-v"));
            let is_risky = |word: &String| {
                word.split('=')
                    .next()
                    .is_some_and(|name| name.contains(['[', HOLE]))
                    || word.contains(['(', '`'])
                    || (word.starts_with('-') && word.contains(['i', 'n']) && program != "read")
            };
            (names_variable && arguments.iter().any(is_risky))
                .then_some(Inner::Opaque("it computes with variables"))
                .into_iter()
                .collect()
        }
        "bash" => shell(arguments).into_iter().collect(),
        name if SHELLS.contains(&name) => {
            let started = shell(arguments);
            let differs = matches!(&started, Some(Inner::Line(line)) if BASH_ONLY.iter().any(|each| line.contains(each)));
            started
                .into_iter()
                .chain(differs.then_some(Inner::Opaque("it gives bash's syntax to another shell")))
                .collect()
        }
        name => WRAPPERS
            .iter()
            .find(|(known, ..)| *known == name)
            .and_then(|wrapper| unwrap(wrapper, arguments))
            .into_iter()
            .collect(),
    }
}

fn shell(arguments: &[String]) -> Option<Inner> {
    let (mut rest, mut letters) = (arguments, String::new());
    while let Some((option, after)) = rest
        .split_first()
        .filter(|(word, _)| word.starts_with(['-', '+']))
    {
        if ["--version", "--help"].contains(&option.as_str()) {
            return None;
        }
        let is_short = !option.starts_with("--");
        letters.push_str(if is_short { option } else { "" });
        let values = match is_short {
            true => option.matches(['o', 'O']).count(),
            false => usize::from(["--rcfile", "--init-file"].contains(&option.as_str())),
        };
        rest = after.get(values..).unwrap_or_default();
    }
    match rest.first() {
        Some(line) if letters.contains('c') => Some(Inner::Line(line.clone())),
        Some(script)
            if !script.contains(HOLE)
                && !script.starts_with("/dev/")
                && !letters.contains(['s', HOLE]) =>
        {
            None
        }
        _ => Some(Inner::Opaque(
            "it starts a shell whose commands are not on the line",
        )),
    }
}

fn find(arguments: &[String]) -> Vec<Inner> {
    let (mut found, mut rest) = (Vec::new(), arguments);
    while let Some(at) = rest
        .iter()
        .position(|word| ["-exec", "-execdir", "-ok", "-okdir"].contains(&word.as_str()))
    {
        let command = &rest[at + 1..];
        let ends = |index: &usize| {
            command[*index] == ";"
                || (command[*index] == "+" && *index > 0 && command[index - 1] == "{}")
        };
        let length = (0..command.len()).find(ends).unwrap_or(command.len());
        found.push(Inner::Words(
            command[..length]
                .iter()
                .map(|word| word.replace("{}", &HOLE.to_string()))
                .collect(),
            Vec::new(),
        ));
        rest = &command[length..];
    }
    let could_be_action = |word: &String| {
        word.starts_with(HOLE) && word.len() == 1 || (word.starts_with('-') && word.contains(HOLE))
    };
    found.extend(
        arguments
            .iter()
            .any(could_be_action)
            .then_some(Inner::Opaque(UNKNOWN)),
    );
    found
}

fn unwrap(
    &(name, short, long, operands): &(&str, &str, &[&str], usize),
    arguments: &[String],
) -> Option<Inner> {
    let (mut rest, mut placeholder) = (arguments, None);
    while let Some((option, after)) = rest.split_first().filter(|(word, _)| word.starts_with('-')) {
        rest = after;
        let (letters, word) = option
            .strip_prefix("--")
            .map_or((&option[1..], ""), |word| ("", word));
        let own_letters = &letters[..letters
            .find(|letter| short.contains(letter))
            .map_or(letters.len(), |at| at + 1)];
        let moves = match name {
            "env" => own_letters.contains(['S', 'C']) || word.starts_with(['s', 'c']),
            "sudo" => {
                own_letters.contains(['s', 'i', 'D', 'e'])
                    || ["shell", "login", "chdir"]
                        .iter()
                        .any(|start| word.starts_with(start))
            }
            _ => false,
        };
        if moves || option.contains(HOLE) {
            return Some(Inner::Opaque(UNKNOWN));
        }
        if name == "command" && letters.contains(['v', 'V']) {
            return None;
        }
        let mut value = &letters[own_letters.len()..];
        if (own_letters.ends_with(|letter| short.contains(letter)) && value.is_empty())
            || (!word.is_empty() && long.iter().any(|known| known.starts_with(word)))
        {
            (value, rest) = rest
                .split_first()
                .map(|(value, after)| (value.as_str(), after))?;
        }
        if name == "xargs" && (own_letters.contains(['I', 'i']) || word.starts_with("replace")) {
            let given = [
                value,
                letters.split_once('i').unwrap_or_default().1,
                word.split_once('=').unwrap_or_default().1,
            ];
            placeholder = given
                .into_iter()
                .find(|text| !text.is_empty())
                .or(Some("{}"));
        }
        if option == "--" {
            break;
        }
    }
    let assignments = if ["env", "sudo", "time"].contains(&name) {
        rest.iter().take_while(|word| word.contains('=')).count()
    } else {
        0
    };
    let (skipped, command) = rest.split_at_checked(assignments + operands)?;
    let mut words = command.to_vec();
    match (name, placeholder) {
        _ if skipped[assignments..]
            .iter()
            .any(|word| word.contains(HOLE)) =>
        {
            return Some(Inner::Opaque(UNKNOWN));
        }
        _ if words.is_empty() => return None,
        ("watch", _) => return Some(Inner::Line(words.join(" "))),
        ("flock", _) if words[0].starts_with('-') => {
            return Some(Inner::Line(words[1..].join(" ")));
        }
        ("xargs", Some(placeholder)) => words
            .iter_mut()
            .for_each(|word| *word = word.replace(placeholder, &HOLE.to_string())),
        ("xargs", None) => words.push(HOLE.to_string()),
        _ => {}
    }
    Some(Inner::Words(words, skipped[..assignments].to_vec()))
}
