//! The dialogs about the workbench as a whole: help, the command palette, the MCP servers and
//! quitting. Each is a function of what it shows, and keeps no state.

use super::actions::{Action, Context, TABLE};
use super::dialog::Dialog;
use super::input::movement;
use super::keymap::Keymap;
use super::rich::paint::{ERROR, GOOD, KEY, MUTED, PLAIN};
use super::rich::{Line, line, lines, section, span};
use super::shared::Shared;

/// Lists every action with its keys.
pub fn help<M: 'static>(keys: &Keymap) -> Dialog<M> {
    let mut body = Vec::new();
    for group in TABLE.chunk_by(|a, b| a.group == b.group) {
        body.extend(section(group[0].group, ""));
        for spec in group {
            let key_column = span(format!("{:<18}", key_names(spec.action, keys)), KEY);
            body.push(line(spec.description, PLAIN).with_prefix(key_column));
        }
    }
    Dialog::menu("Keys", without_leading_blank(body))
}

/// Lists the actions of a context for which `is_available` holds. Moving and answering are left
/// out, since they need the screen in view.
pub fn palette(
    context: Context,
    is_available: impl Fn(Action) -> bool,
    keys: &Keymap,
) -> Dialog<Action> {
    let mut specs: Vec<_> = TABLE
        .iter()
        .filter(|spec| spec.contexts.contains(&context))
        .filter(|spec| belongs_in_palette(spec.action) && is_available(spec.action))
        .collect();
    // The table's first group is navigation, which is the least likely to be looked for here.
    specs.sort_by_key(|spec| spec.group == TABLE[0].group);

    let mut dialog = Dialog::picker("Commands");
    for spec in specs {
        dialog.add_choice(spec.description, &key_names(spec.action, keys), spec.action);
    }
    dialog
}

/// Shows each MCP server's state, tools and log. Returns `None` if no server is defined.
pub fn mcp_servers<M: 'static>(shared: &Shared) -> Option<Dialog<M>> {
    let mut body = Vec::new();
    let started = shared.engine.mcp.statuses();
    for server in &started {
        body.extend(section(&server.name, ""));
        let paint = if server.is_failed { ERROR } else { GOOD };
        body.push(line(&server.state, paint));
        if !server.tools.is_empty() {
            body.push(line(server.tools.join(", "), PLAIN).with_prefix(span("tools  ", MUTED)));
        }
        for entry in &server.log {
            body.extend(lines(entry, MUTED).into_iter().map(Line::with_bar));
        }
    }

    let catalog = &shared.catalog;
    let in_agents = catalog
        .agents
        .usable()
        .flat_map(|agent| &agent.parsed().mcp);
    for server in catalog.settings.mcp.iter().chain(in_agents) {
        if started.iter().all(|status| status.name != server.name) {
            body.extend(section(&server.name, &server.origin.to_string()));
            let state = "not started: it starts when a session first needs it";
            body.push(line(state, MUTED));
        }
    }

    if body.is_empty() {
        return None;
    }
    Some(Dialog::menu("MCP servers", without_leading_blank(body)))
}

/// Asks whether to quit despite the warnings.
pub fn confirm_quit<M: 'static>(warnings: &[String], quit: M) -> Dialog<M> {
    let body = warnings.iter().map(|text| line(text, PLAIN)).collect();
    let mut dialog = Dialog::menu("Quit?", body);
    dialog.add_choice("Quit", "", quit);
    dialog.add_cancel("Stay");
    dialog
}

fn belongs_in_palette(action: Action) -> bool {
    let is_key_only = matches!(
        action,
        Action::Palette
            | Action::Open
            | Action::Back
            | Action::Next
            | Action::Previous
            | Action::Interrupt
    );
    !is_key_only && !action.answers_request() && movement(action).is_none()
}

fn key_names(action: Action, keys: &Keymap) -> String {
    let names: Vec<_> = keys.keys(action).map(|key| key.to_string()).collect();
    names.join(" ")
}

/// Drops the blank line with which the first section starts.
fn without_leading_blank(body: Vec<Line>) -> Vec<Line> {
    body.into_iter().skip(1).collect()
}
