//! The command reference is made from the definitions of the commands.

use clap::{Arg, Command, CommandFactory};

use super::arguments::Arguments;

fn row(argument: &Arg) -> String {
    let values: Vec<_> = argument
        .get_possible_values()
        .iter()
        .map(|value| format!("`{}`", value.get_name()))
        .collect();
    let takes_value = argument.get_action().takes_values();
    let values = if takes_value && !values.is_empty() {
        format!(". One of {}", values.join(", "))
    } else {
        String::new()
    };
    let default = argument
        .get_default_values()
        .first()
        .filter(|value| takes_value && !value.is_empty());
    let default = default
        .map(|value| format!(". Default: `{}`", value.display()))
        .unwrap_or_default();
    format!(
        "| `{argument}` | {}{values}{default} |\n",
        argument.get_help().unwrap_or_default()
    )
}

fn table<'a>(arguments: impl Iterator<Item = &'a Arg>) -> String {
    let rows: String = arguments
        .filter(|each| !each.is_hide_set() && each.get_id() != "help")
        .map(row)
        .collect();
    if rows.is_empty() {
        rows
    } else {
        format!("\n| Argument | Meaning |\n|---|---|\n{rows}")
    }
}

fn reference(command: &Command, path: &str) -> String {
    let own = table(
        command
            .get_arguments()
            .filter(|argument| !argument.is_global_set()),
    );
    let level = "#".repeat(path.split(' ').count().max(2));
    let below = command
        .get_subcommands()
        .filter(|each| each.get_name() != "help");
    let below: String = below
        .map(|each| reference(each, &format!("{path} {}", each.get_name())))
        .collect();
    format!(
        "\n{level} `{path}`\n\n{}.\n{own}{below}",
        command.get_about().unwrap_or_default()
    )
}

#[test]
fn the_command_reference_is_current() {
    let mut command = Arguments::command();
    command.build();
    let global = table(
        command
            .get_arguments()
            .filter(|argument| argument.is_global_set()),
    );
    crate::tests::keep_current(
        "commands.md",
        &format!(
            "\n## Options of every command\n{global}{}",
            reference(&command, "greenroom")
        ),
    );
}
