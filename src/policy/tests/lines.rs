//! Command lines that quote, wrap and chain stub programs in many ways.

use proptest::prelude::*;
use proptest::sample::select;

/// Programs that start another. `@` stands for the inner command's words.
const WRAPPERS: &[&str] = &[
    "env @",
    "env -u A B=1 @",
    "/usr/bin/env -- @",
    "nohup @",
    "nice -n 5 @",
    "nice -5 @",
    "timeout -k 1 60 @",
    "timeout --signal TERM 60 @",
    "stdbuf -oL @",
    "xargs -n 1 @",
    "uv run @",
    "uv run -q --with a @",
];

/// The ways in which the shell itself starts those words.
const STARTS: &[&str] = &[
    "@",
    "@",
    "@",
    "A=1 @",
    "NO_COLOR=1 B='a b' @",
    "command @",
    "command -- @",
    "(exec -a name @)",
    "2>/dev/null @",
    "@ >/dev/null 2>&1",
    r"find . -maxdepth 0 -exec @ \;",
];

/// Ways to embed a line in a longer one. `@` is the line, and `%` is that line as one quoted word.
const CHAINS: &[&str] = &[
    "other; @",
    "other && @",
    "! other || @",
    "other\n@",
    "other # no\n@",
    "other & @",
    "{ @; } | other",
    "other |& { @; }",
    "( @ )",
    "time { @; }",
    "other $( @ )",
    "other \"a $( @ ) b\"",
    "A=$( @ )",
    "other <( @ )",
    "other < <( @ )",
    "other <<< \"$( @ )\"",
    "if @; then other; fi",
    "if ! other; then other; else @; fi",
    "for a in 1; do @; done",
    "for a in $( @ ); do other; done",
    "while other; do @; break; done",
    "[[ -n $( @ ) ]]",
    "( work() { @; }; work )",
    "bash -c %",
    "bash -ec %",
    "env bash -o pipefail -c %",
    "eval %",
    "( trap % EXIT )",
];

/// Pieces of syntax to join at random. They have no loop, and name no program but stubs and shells.
pub const FRAGMENTS: &[&str] = &[
    "alpha ",
    "alpha ",
    "alpha ",
    "beta ",
    "beta ",
    "beta",
    "alpha",
    " ",
    " ",
    ";",
    "; ",
    "\n",
    " && ",
    " || ",
    " | ",
    " & ",
    "'",
    "\"",
    "\\",
    "\\\n",
    "`",
    "$(",
    "(",
    ")",
    ")",
    "{ ",
    " }",
    "{",
    "}",
    ",",
    "#",
    " #",
    "$",
    "$'",
    "${",
    "$((",
    "))",
    "$A",
    "A=",
    "A=beta ",
    ":-",
    "<<E\n",
    "<<'E'\n",
    "\nE\n",
    "<<<",
    "<(",
    ">/dev/null ",
    "&>/dev/null ",
    "2>&1 ",
    "! ",
    "time ",
    "eval ",
    "env ",
    "bash -c ",
    "sh -c ",
    "[[ ",
    " ]]",
    "case a in a) ",
    ";; esac",
    "\t",
    "\r",
    "é",
];

/// Each runs `beta` in some shell, or looks as if it might.
pub const ODDITIES: &[&str] = &[
    "alpha `beta`",
    "alpha \"`beta`\"",
    r"alpha `alpha \`beta\``",
    "alpha ${A:-$(beta)}",
    "alpha ${A:-`beta`}",
    "alpha ${A:-<(beta)}",
    "alpha $((1 + $(beta)0))",
    "alpha $((beta) )",
    "((beta) )",
    "( ( beta ) )",
    "alpha <<E\na\\\nE\n'$(beta)'\nE",
    "RANDOM='a[$(beta)]'",
    "time time ! beta",
    "alpha $[$(beta)0]",
    "alpha <<E\n$(beta)\nE",
    "alpha <<E\n'$(beta)'\nE",
    "alpha <<-E\n\t`beta`\n\tE",
    "alpha <<'E'\nE\nbeta\nE",
    "alpha <<E\nE\\\n\nbeta\nE",
    "alpha <<E; beta\nE",
    "alpha <<$'E'\nE\nbeta\n$E",
    "alpha <<\"a\\b\"\na\\b\nbeta\nab",
    "alpha $(case a in a) beta;; esac)",
    "alpha \"$(case a in a) beta;; esac)\"",
    "alpha $(alpha # )\nbeta)",
    "alpha \"$(alpha # )\nbeta)\"",
    "alpha \"$(alpha <<E\n)\nE\nbeta)\"",
    "alpha a#; beta",
    "alpha $(alpha)#; beta",
    "alpha # \\\nbeta",
    r"alpha \\; beta",
    r"alpha '\'; beta #'",
    r"alpha $'\''; beta #'",
    r"alpha $'\\'; beta #'",
    r"alpha $$'\'; beta #'",
    r#"sh -c "alpha \$'\\'; beta #'""#,
    "alpha \"$\\\n(beta)\"",
    "alpha \r#; beta",
    "be\\\nta",
    "{beta,x}",
    "{,beta}",
    "b{e..e}ta",
    "$A beta",
    "{fd}>/dev/null beta",
    "sh -c 'alpha &>/dev/null beta'",
    "sh -c '[[ a || beta ]]'",
    "sh -c '((beta))'",
    "bash <<< beta",
    "A='a[$(beta)]'; alpha $((A))",
    "A='$(beta)'; alpha ${A@P}",
    "A=(1 $(beta))",
    "A[$(beta)0]=1",
    "[[ a =~ $(beta) ]]",
    "[[ -v 'a[$(beta)]' ]]",
    "test -v 'a[$(beta)]'",
    "printf -v 'a[$(beta)]' x",
    "export A=$(beta)",
    "declare -a 'A=($(beta))'",
    "declare -a 'A=(`beta`)'",
    "coproc beta; wait",
    "time -p beta",
    "time -- beta",
    "! time beta",
    "time ! beta",
    "time A=1 beta",
    "time time A=1 beta",
    "alpha | time beta",
    "case $(beta) in *) ;; esac",
    "function work { beta; }; work",
    "PS4='$(beta)'; set -x; alpha",
    "BASH_ENV='$(beta)' bash -c alpha",
    "env 'BASH_FUNC_alpha%%=() { beta; }' bash -c alpha",
    "bash -c -- beta",
    "bash -c - beta",
    "bash -oc pipefail beta",
    "bash -c 'eval $0' beta",
    "eval -- beta",
    "trap -- beta EXIT",
    "jobs -x beta",
    "builtin eval beta",
    "env -S 'beta x'",
    "xargs -I@ @ <<< beta",
    "xargs -I x -n 1 beta <<< a",
    "alpha >(beta)",
    "alpha 2>&$(beta)1",
    "alpha ${PIPESTATUS[$(beta)0]}",
    "A='a[$(beta)]'; alpha ${PIPESTATUS[A]}",
    "A='a[$(beta)]'; alpha ${PWD:A}",
    "A='a[$(beta)]'; alpha ${PWD:0:$A}",
    "A='a[$(beta)]'; alpha ${B:-${PWD[A]}}",
    "A='a[$(beta)]'; alpha ${B:-$[A]}",
    "A='a[$(beta)]'; alpha ${A[0]} ${A:0:2} ${B:-$A} ${#A[@]}",
    "PIPESTATUS='a[$(beta)]' eval '[[ $PIPESTATUS -eq 0 ]]'",
    "alpha ${TMPDIR:+$(beta)}",
];

/// What a line may do before it uses one of [`FOLDER_SPELLINGS`].
pub const FOLDER_SETUPS: &[&str] = &[
    "",
    "cd src &&",
    "cd src;",
    "cd \"$PWD/src\" && cd .. &&",
    "(cd src);",
    "PWD=$HOME;",
    "TMPDIR=$PWD;",
    "export HOME=$PWD;",
];

/// Ways to name the working, home, project or temporary folder.
pub const FOLDER_SPELLINGS: &[&str] = &[
    "$PWD",
    "\"${PWD}\"",
    "${PWD:-.}",
    "~+",
    "$(pwd)",
    "`pwd -P`",
    "$OLDPWD",
    "$(git rev-parse --show-toplevel)",
    "$PROJECT",
    "~",
    "${HOME}",
    "$TMPDIR",
    "\"${TMPDIR:-.}\"",
];

const ARGUMENTS: &[&str] = &[
    "",
    " x",
    " -f 'a b'",
    " \"a;b\"",
    r" a\ b",
    " {a,b}",
    "\t x",
];

/// Generates a line in which one of `programs` runs.
pub fn line(programs: &'static [&'static str]) -> impl Strategy<Value = String> {
    let name = (select(programs), 0..9).prop_map(|(name, style)| quote_name(name, style));
    let wrappers = prop::collection::vec(select(WRAPPERS), 0..4);
    let chains = prop::collection::vec(select(CHAINS), 0..4);
    let parts = (name, select(ARGUMENTS), wrappers, select(STARTS), chains);
    parts.prop_map(|(name, arguments, wrappers, start, chains)| {
        let mut line = name + arguments;
        for shape in wrappers.into_iter().chain([start]).chain(chains) {
            line = embed(&line, shape);
        }
        line
    })
}

fn quote_name(name: &str, style: i32) -> String {
    let (start, end) = name.split_at(2);
    match style {
        0 => format!("'{name}'"),
        1 => format!("\"{name}\""),
        2 => format!("\\{name}"),
        3 => format!("{start}''{end}"),
        4 => format!("{start}\"{end}\""),
        5 => format!("./bin/{name}"),
        6 => format!("$'{name}'"),
        _ => name.to_owned(),
    }
}

fn embed(line: &str, shape: &str) -> String {
    if shape.contains('%') {
        let quoted = format!("'{}'", line.replace('\'', r"'\''"));
        shape.replace('%', &quoted)
    } else {
        shape.replace('@', line)
    }
}
