//! Grants: approvals that also hold for later requests.
//!
//! [`propose`] picks the narrowest grant that is still useful, and [`covers`] checks a stored one.
//! A command is granted with any arguments only if its words are known to name one action, as
//! `cargo test` and `gh pr view` do. Any other command is granted exactly as it is.

use std::path::Path;

use super::operation::{Operation, PathAccess};
use super::shell::{HOLE, ShellCommand, is_listed};
use crate::definition::GrantScope;

/// Programs that do the same kind of thing whatever their arguments are.
const SINGLE_PURPOSE: &str = "ls cat head tail wc grep echo pwd diff pytest mkdir touch stat which";

/// Programs whose every operand is another task to run: `make test deploy`.
const TASK_RUNNERS: &str = "make just mvn gradle";

/// Words that name one action within a group of subcommands, and that change nothing.
const READING_VERBS: &str = "view list ls show status diff checks check logs ps inspect freeze";

/// The other words that name one action within a group.
const CHANGING_VERBS: &str = "create edit comment close reopen checkout clone download watch add \
    install sync tidy build up down pull push pop apply update";

/// Options that turn an action into one that discards work, whatever the program.
const DESTRUCTIVE_OPTIONS: &str = "--force --force-with-lease --hard --delete --mirror --prune \
    --discard-changes --volumes --rmi";

/// A program's subcommands, as tables of space-separated words.
struct Subcommands {
    /// Those that are one action.
    actions: &'static str,
    /// Those that group several actions. `*` stands for all.
    groups: &'static str,
}

/// Returns the grant to offer for an operation of `tool`, if one can cover it.
pub fn propose(operation: &Operation, tool: &str, project: &Path) -> Option<GrantScope> {
    match operation {
        Operation::Other => Some(GrantScope::Tool(tool.to_owned())),
        Operation::Url(url) => Some(GrantScope::Host(url.host_str()?.to_owned())),
        Operation::Command(command) => match action_words(command) {
            Some(words) => Some(GrantScope::CommandsStarting(words.join(" "))),
            None => exact_line(command).map(GrantScope::Command),
        },
        Operation::Path(access) => {
            let relative = access.resolved.strip_prefix(project).ok()?;
            let scope = match relative.parent() {
                Some(folder) if folder != Path::new("") => format!("{}/", folder.display()),
                _ => relative.display().to_string(),
            };
            if access.writes {
                Some(GrantScope::Writing(scope))
            } else {
                Some(GrantScope::Reading(scope))
            }
        }
    }
}

/// Returns whether `grant` covers an operation of `tool`.
pub fn covers(grant: &GrantScope, operation: &Operation, tool: &str, project: &Path) -> bool {
    match (grant, operation) {
        (GrantScope::Tool(granted), Operation::Other) => granted == tool,
        (GrantScope::Host(host), Operation::Url(url)) => url.host_str() == Some(host),
        (GrantScope::Command(line), Operation::Command(command)) => {
            exact_line(command).as_ref() == Some(line)
        }
        (GrantScope::CommandsStarting(prefix), Operation::Command(command)) => {
            prefix_covers(prefix, command)
        }
        (GrantScope::Writing(scope), Operation::Path(access)) => {
            access.writes && is_within(access, scope, project)
        }
        (GrantScope::Reading(scope), Operation::Path(access)) => {
            !access.writes && is_within(access, scope, project)
        }
        _ => false,
    }
}

fn is_within(access: &PathAccess, scope: &str, project: &Path) -> bool {
    let granted = project.join(scope);
    if scope.ends_with('/') {
        access.resolved.starts_with(granted)
    } else {
        access.resolved == granted
    }
}

fn prefix_covers(prefix: &str, command: &ShellCommand) -> bool {
    let prefix: Vec<_> = prefix.split(' ').map(str::to_owned).collect();
    let Some(rest) = command.words.strip_prefix(&prefix[..]) else {
        return false;
    };
    if !command.variables.is_empty() || is_destructive(&command.words) {
        return false;
    }
    // Version 0.1.0 saved `gh pr` for `gh pr view`, and which action was approved is lost. Such a
    // grant keeps covering the actions that only read, and the others ask again.
    match &prefix[..] {
        [program, subcommand] if takes_any_operand(program, subcommand) => has_only_options(rest),
        [program, subcommand] if is_group(program, subcommand) => {
            has_only_options(rest)
                || rest
                    .first()
                    .is_some_and(|verb| is_listed(READING_VERBS, verb))
        }
        _ => true,
    }
}

/// Returns whether a command is a forced or deleting form of its action: `git reset --hard`.
fn is_destructive(words: &[String]) -> bool {
    let [program, arguments @ ..] = words else {
        return false;
    };
    if Subcommands::of(program).is_none() {
        return false;
    }
    let has_word = |wanted: &str| arguments.iter().any(|word| word == wanted);
    let is_push = program == "git" && has_word("push");
    let short_options = match program.as_str() {
        "git" if is_push => "fd",
        "git" if has_word("switch") || has_word("rm") || has_word("checkout") => "f",
        "docker" if has_word("down") => "v",
        _ => "",
    };
    arguments.iter().any(|word| {
        let name = word.split('=').next().unwrap_or(word);
        let is_short = word.starts_with('-') && !word.starts_with("--");
        // The refspec `+main` forces a push, and `:main` deletes the branch.
        is_listed(DESTRUCTIVE_OPTIONS, name)
            || (is_short && word.contains(|letter| short_options.contains(letter)))
            || (is_push && word.starts_with(['+', ':']))
    })
}

fn has_only_options(words: &[String]) -> bool {
    words
        .iter()
        .all(|word| word.starts_with('-') && !word.contains(HOLE))
}

/// Returns the leading words that name a command's action, if they are known to.
fn action_words(command: &ShellCommand) -> Option<&[String]> {
    let words = &command.words;
    let program = words.first()?;
    if !command.variables.is_empty() || is_destructive(words) {
        return None;
    }
    if is_listed(SINGLE_PURPOSE, program) {
        return words.get(..1);
    }
    let subcommand = words.get(1)?;
    if is_listed(Subcommands::of(program)?.actions, subcommand) {
        return words.get(..2);
    }
    let verb = words.get(2)?;
    let is_verb = is_listed(READING_VERBS, verb) || is_listed(CHANGING_VERBS, verb);
    let is_name = subcommand.chars().all(|c| c.is_ascii_lowercase());
    if is_name && is_verb && is_group(program, subcommand) && subcommand != "api" {
        return words.get(..3);
    }
    None
}

fn is_group(program: &str, subcommand: &str) -> bool {
    Subcommands::of(program)
        .is_some_and(|known| known.groups == "*" || is_listed(known.groups, subcommand))
}

/// Returns whether further operands can select another action: `git branch -D main`.
fn takes_any_operand(program: &str, subcommand: &str) -> bool {
    let is_git_action = program == "git" && is_listed("branch tag checkout restore", subcommand);
    is_git_action || is_listed(TASK_RUNNERS, program)
}

/// Returns a command as one quoted line, unless part of it is computed.
fn exact_line(command: &ShellCommand) -> Option<String> {
    let mut words = command.variables.clone();
    for word in &command.words {
        words.push(shlex::try_quote(word).ok()?.into_owned());
    }
    let line = words.join(" ");
    (!line.contains(HOLE)).then_some(line)
}

impl Subcommands {
    fn of(program: &str) -> Option<Self> {
        let (actions, groups) = match program {
            "git" => (
                "status log diff show blame grep shortlog describe rev-parse rev-list ls-files \
                 ls-tree cat-file merge-base add commit fetch pull push merge cherry-pick revert \
                 switch reset mv rm apply init clone",
                "stash remote worktree submodule bisect notes reflog lfs sparse-checkout bundle \
                 maintenance subtree",
            ),
            "gh" => ("", "*"),
            "cargo" => (
                "build check test bench clippy fmt doc tree metadata add remove update fetch \
                 clean fix search",
                "nextest insta sqlx owner make xtask",
            ),
            "go" => (
                "build test vet fmt list doc get install version",
                "mod work tool env",
            ),
            "npm" | "pnpm" | "yarn" | "bun" => (
                "test install i ci add remove uninstall update ls list outdated view info why \
                 build lint",
                "audit cache token owner access team org dist-tag pkg profile store env global \
                 workspace workspaces npm pm plugin",
            ),
            "docker" => (
                "ps images logs inspect build pull version info stats top history",
                "compose container image volume network system builder buildx context plugin \
                 secret service stack swarm node manifest trust",
            ),
            "dotnet" => (
                "build test restore clean format list",
                "ef nuget tool workload sln",
            ),
            "uv" => (
                "sync lock add remove tree venv build export",
                "pip tool python cache self",
            ),
            "poetry" => (
                "install lock add remove update show check build",
                "env cache self source",
            ),
            _ => return None,
        };
        Some(Self { actions, groups })
    }
}
