//! Generates `docs/commands.md` from the command definitions, and checks that it is current.

use clap::{Arg, Command, CommandFactory};

use super::arguments::Arguments;
use crate::tests::assert_doc_is_current;

#[test]
fn the_command_reference_is_current() {
    let mut command = Arguments::command();
    command.build();

    let global = command.get_arguments().filter(|arg| arg.is_global_set());
    let mut page = format!("\n## Options of every command\n{}", table(global));
    page.push_str(&section(&command, "greenroom"));

    assert_doc_is_current("commands.md", &page);
}

/// Documents a command and its subcommands. `path` is the command as it is typed.
fn section(command: &Command, path: &str) -> String {
    let level = "#".repeat(path.split(' ').count().max(2));
    let about = command.get_about().unwrap_or_default();
    let local = command.get_arguments().filter(|arg| !arg.is_global_set());
    let mut text = format!("\n{level} `{path}`\n\n{about}.\n{}", table(local));
    for subcommand in command.get_subcommands() {
        let name = subcommand.get_name();
        if name != "help" {
            text.push_str(&section(subcommand, &format!("{path} {name}")));
        }
    }
    text
}

fn table<'a>(arguments: impl Iterator<Item = &'a Arg>) -> String {
    let rows: String = arguments
        .filter(|argument| !argument.is_hide_set() && argument.get_id() != "help")
        .map(row)
        .collect();
    if rows.is_empty() {
        return String::new();
    }
    format!("\n| Argument | Meaning |\n|---|---|\n{rows}")
}

fn row(argument: &Arg) -> String {
    let mut meaning = argument.get_help().unwrap_or_default().to_string();
    if argument.get_action().takes_values() {
        let values: Vec<_> = argument
            .get_possible_values()
            .iter()
            .map(|value| format!("`{}`", value.get_name()))
            .collect();
        if !values.is_empty() {
            meaning.push_str(&format!(". One of {}", values.join(", ")));
        }
        if let Some(default) = argument.get_default_values().first()
            && !default.is_empty()
        {
            meaning.push_str(&format!(". Default: `{}`", default.display()));
        }
    }
    format!("| `{argument}` | {meaning} |\n")
}
