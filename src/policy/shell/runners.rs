//! Programs that run a command in a project's environment, such as `uv run` and `npx`.
//!
//! Rules that ask or deny apply to the inner command. Unlike the command inside a wrapper, it
//! needs no allow rule of its own: allowing `uv run pytest *` is enough. Runners gain options
//! often, so where an option is unknown, every word that could start the command is reported.

use super::options::Options;
use super::wrappers::Inner;
use super::{Opaque, is_listed, program_name};

const MAX_CANDIDATES: usize = 16;

/// The programs, the subcommand words that make them run a command, and where that command is.
/// Alternatives are separated by spaces.
const RUNNERS: &[(&str, &[&str], Position)] = &[
    ("uv", &["tool", "run"], Position::First),
    (
        "uv poetry pipenv pdm hatch rye pipx pixi",
        &["run"],
        Position::First,
    ),
    (
        "conda mamba micromamba volta devbox yarn",
        &["run"],
        Position::First,
    ),
    ("npm pnpm yarn bun", &["exec x dlx"], Position::First),
    (
        "bundle bundler composer asdf rbenv pyenv nodenv",
        &["exec"],
        Position::First,
    ),
    ("fnm opam stack cabal lerna", &["exec"], Position::First),
    (
        "uvx npx pnpx bunx corepack dotenv cross-env",
        &[],
        Position::First,
    ),
    (
        "xvfb-run caffeinate unbuffer chronic strace ltrace valgrind parallel",
        &[],
        Position::First,
    ),
    ("direnv", &["exec"], Position::Second),
    ("rustup", &["run"], Position::Second),
    ("nvm", &["exec"], Position::Second),
    ("yarn", &["workspace", "*", "exec run"], Position::First),
    ("git", &["submodule", "foreach"], Position::First),
    ("git", &["bisect", "run"], Position::First),
    ("mise rtx aws-vault", &["exec x"], Position::AfterDashes),
    (
        "op doppler infisical dotenvx",
        &["run"],
        Position::AfterDashes,
    ),
    ("nix", &["develop shell"], Position::AfterDashes),
    ("nix-shell", &[], Position::AfterDashes),
];

/// Options on whose meaning the runners above agree.
const RUNNER_OPTIONS: Options = Options::new(
    "--with --with-requirements --from --python --group --extra --env-file --directory --project \
     --name --prefix --cwd --filter --spec",
    "--frozen --locked --no-sync --isolated --no-project --all-extras --offline --quiet --yes -y \
     --no-install --no-capture-output --live-stream --recursive",
);

/// Options whose value may be a whole command line.
const LINE_OPTIONS: &str = "-c --call --command --run --shell-mode";

/// Where the inner command starts.
#[derive(Clone, Copy)]
enum Position {
    /// At the first operand.
    First,
    /// After one operand, such as a folder or a toolchain.
    Second,
    /// After `--`, or after one of [`LINE_OPTIONS`].
    AfterDashes,
}

/// Returns the commands that `program` may start, if it is a runner.
pub fn inner_commands(program: &str, arguments: &[String]) -> Vec<Inner> {
    let program = program_name(program);
    let starts = command_positions(program, arguments);
    let mut commands = Vec::new();
    if starts.len() > MAX_CANDIDATES {
        commands.push(Inner::Opaque(Opaque::ComputedInnerCommand));
    }
    for start in starts.into_iter().take(MAX_CANDIDATES) {
        commands.extend(command_at(&arguments[start..]));
    }
    if let Some(rest) = arguments
        .iter()
        .find_map(|word| attached_line(program, word))
    {
        commands.push(Inner::Line(rest.to_owned()));
    }
    commands
}

/// Returns the indexes in `arguments` at which the inner command may start.
pub fn command_positions(program: &str, arguments: &[String]) -> Vec<usize> {
    let mut positions = Vec::new();
    if program.starts_with("python") {
        let module = arguments.iter().position(|word| word == "-m");
        let script = Options::new("-W -X", "-m").operand_positions(arguments, 0);
        positions.extend(
            module
                .map(|index| index + 1)
                .filter(|index| script.contains(index)),
        );
    }
    if program == "uv" {
        // `uv pip install` does what `pip install` does.
        let after_pip = after_subcommand(program, &["pip"], arguments);
        positions.extend(after_pip.into_iter().map(|index| index - 1));
    }
    if program == "git" {
        for start in after_subcommand(program, &["rebase"], arguments) {
            let execs =
                (start..arguments.len()).filter(|&index| is_listed("-x --exec", &arguments[index]));
            positions.extend(execs.map(|index| index + 1));
        }
    }
    for (programs, subcommand, position) in RUNNERS {
        if !is_listed(programs, program) {
            continue;
        }
        for start in after_subcommand(program, subcommand, arguments) {
            let operands = runner_options(program).operand_positions(arguments, start);
            match position {
                Position::First => positions.extend(operands),
                Position::Second => {
                    for operand in operands.into_iter().take(MAX_CANDIDATES + 1) {
                        positions.extend(RUNNER_OPTIONS.operand_positions(arguments, operand + 1));
                    }
                }
                Position::AfterDashes => {
                    let is_marker = |word: &String| word == "--" || is_listed(LINE_OPTIONS, word);
                    match arguments[start..].iter().position(is_marker) {
                        Some(marker) => positions.push(start + marker + 1),
                        None => positions.extend(operands),
                    }
                }
            }
        }
    }
    positions.retain(|index| *index < arguments.len());
    positions.sort_unstable();
    positions.dedup();
    positions
}

fn runner_options(program: &str) -> Options {
    match program {
        "conda" | "mamba" | "micromamba" => Options::new(
            "-n --name -p --prefix --cwd",
            "--no-capture-output --live-stream",
        ),
        "uv" => Options::new(
            "--with --with-requirements --from -p --python --group --extra --package --env-file \
             --directory --project",
            "-m --module -q --quiet --frozen --locked --no-sync --isolated --no-project \
             --all-extras --offline",
        ),
        _ => RUNNER_OPTIONS,
    }
}

/// Returns the indexes just past each way in which `arguments` start with `subcommand`.
fn after_subcommand(program: &str, subcommand: &[&str], arguments: &[String]) -> Vec<usize> {
    let mut starts = vec![0];
    let mut options = Options::global(program);
    for names in subcommand {
        let mut next = Vec::new();
        for start in starts {
            for index in options.operand_positions(arguments, start) {
                if *names == "*" || is_listed(names, &arguments[index]) {
                    next.push(index + 1);
                }
            }
        }
        next.truncate(MAX_CANDIDATES + 1);
        starts = next;
        options = Options::UNKNOWN;
    }
    starts
}

fn command_at(words: &[String]) -> Option<Inner> {
    let variable_count = words.iter().take_while(|word| is_assignment(word)).count();
    let (variables, words) = words.split_at(variable_count);
    let program = words.first()?;
    // Several runners pass one quoted word to a shell: `bundle exec "rake db:drop"`.
    if program.contains([' ', ';']) {
        return Some(Inner::Line(program.clone()));
    }
    let mut words = words.to_vec();
    // `npx prisma@latest` runs `prisma`.
    if let Some((name, _version)) = program.rsplit_once('@').or(program.split_once("=="))
        && !name.is_empty()
    {
        words[0] = name.to_owned();
    }
    Some(Inner::Command {
        words,
        variables: variables.to_vec(),
    })
}

fn is_assignment(word: &str) -> bool {
    word.contains('=') && !word.contains("==") && !word.contains(' ')
}

/// Returns the line in `npx --call='…'`.
fn attached_line<'a>(program: &str, word: &'a str) -> Option<&'a str> {
    let (option, line) = word.split_once('=')?;
    let is_runner = is_listed("npx npm mise", program);
    (is_runner && is_listed(LINE_OPTIONS, option)).then_some(line)
}
