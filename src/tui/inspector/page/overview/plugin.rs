//! The parts of a plugin in the Overview tab, and the way from a part back to its plugin.

use crate::catalog::{Health, Listing};
use crate::definition::{Kind, Plugin};
use crate::text::one_line;
use crate::tui::inspector::page::builder::{Link, PageBuilder};
use crate::tui::rich::paint::{CODE, ERROR, LINK, MUTED, PLAIN};
use crate::tui::rich::{Line, labelled, span};
use crate::tui::subject::Subject;

const MAX_DESCRIPTION_LENGTH: usize = 70;

/// Writes a link to the plugin that a definition belongs to, if it has one.
pub fn write_owner(page: &mut PageBuilder, listing: &Listing) {
    if listing.kind != Kind::Plugin
        && let Some(plugin) = page.catalog().plugin_of(&listing.origin.path)
    {
        let line = labelled("plugin", [span(&plugin.name, LINK)]);
        page.link(
            line,
            plugin.name.clone(),
            Link::Definition(Subject::of(plugin)),
        );
    }
}

/// Writes the plugin's definitions, hooks and servers, each as a link.
pub fn write_parts(page: &mut PageBuilder, plugin: &Plugin) {
    let parts: Vec<_> = page.catalog().parts_of(plugin).collect();
    for (kind, title) in [
        (Kind::Agent, "Agents"),
        (Kind::Skill, "Skills"),
        (Kind::Prompt, "Commands"),
    ] {
        let of_kind: Vec<_> = parts.iter().filter(|part| part.kind == kind).collect();
        if !of_kind.is_empty() {
            page.section(title, &of_kind.len().to_string());
        }
        for part in of_kind {
            write_part(page, part);
        }
    }

    if !plugin.hooks.is_empty() {
        page.section("Hooks", "for its agents, skills and commands");
    }
    for hook in &plugin.hooks {
        let text = hook.with_options();
        let line = Line::new([
            span(hook.origin.to_string(), LINK),
            span(format!("  {text}"), CODE),
        ]);
        page.link(line, text, Link::File(hook.origin.path.to_path_buf()));
    }

    if !plugin.servers.is_empty() {
        page.section("MCP servers", "");
    }
    for (server, scoped) in plugin.servers.iter().zip(plugin.scoped_servers()) {
        let tools = format!("  its tools are mcp__{}__*", scoped.name);
        let line = Line::new([span(&server.name, LINK), span(tools, MUTED)]);
        page.link(
            line,
            server.name.clone(),
            Link::File(server.origin.path.to_path_buf()),
        );
    }
}

fn write_part(page: &mut PageBuilder, part: &Listing) {
    let slash = if part.kind == Kind::Prompt { "/" } else { "" };
    let name = format!("{slash}{}", part.name);
    let note = match part.health() {
        Health::Broken => span("broken", ERROR),
        _ => span(one_line(&part.description, MAX_DESCRIPTION_LENGTH), MUTED),
    };
    let line = Line::new([span(&name, LINK), span("  ", PLAIN), note]);
    page.link(line, name, Link::Definition(Subject::of(part)));
}
