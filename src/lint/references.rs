//! Checks that the agents, skills, models, files and variables that a definition names exist.

use super::dialects;
use super::linter::Linter;
use crate::catalog::{Catalog, Collection, Mentions};
use crate::definition::model::ModelSelector;
use crate::definition::{Agent, Code, Dialect, Located, McpServer, Origin, normalize};
use crate::plan::{expand_variables, is_resolvable};
use crate::{dialect, disk};

/// How the variables start that a host fills: by asking its user, or from a repository's secrets.
const HOST_VARIABLE_PREFIXES: &[&str] = &["input:", "COPILOT_MCP_"];

/// Reports a name that does not select exactly one agent. Returns the agent if it is loaded.
pub fn check_agent_name<'a>(linter: &mut Linter<'a>, name: &Located<String>) -> Option<&'a Agent> {
    let catalog = linter.catalog();
    let origin = &name.origin;
    let name = name.value.as_str();

    let mut missing_collection = None;
    if let Some((collection, short_name)) = name.split_once(':')
        && !is_installed(catalog, collection)
    {
        // A bundle that is not active may name its own agents, which are in no catalog.
        match Collection::containing(origin, collection) {
            Some(bundle) if has_agent_file(&bundle, short_name) => return None,
            Some(_) => {}
            None => missing_collection = Some(collection),
        }
    }

    let candidates = catalog.agents.candidates(name);
    if candidates.is_empty() {
        match missing_collection {
            Some(collection) => linter.report(
                Code::NotInstalled,
                origin,
                format!("`{name}` needs `{collection}`, which is not installed"),
                "install it with `greenroom bundle add`",
            ),
            None => linter.report(
                Code::DanglingAgent,
                origin,
                format!("there is no agent named `{name}`"),
                catalog.agents.suggestion(name),
            ),
        }
        return None;
    }
    let Some(entry) = catalog.agents.find(name) else {
        let message = format!("`{name}` matches {} agents", candidates.len());
        linter.report(Code::AmbiguousAgent, origin, message, "name one of them");
        return None;
    };
    Some(entry.parsed())
}

/// Checks the subagents that a body names by a glob, such as `.github/**/planner.agent.md`.
pub fn check_agent_globs(linter: &mut Linter, body: &Located<String>) {
    let is_separator = |c: char| c.is_whitespace() || "`\"'()[],".contains(c);
    for (line, line_number) in body.value.lines().zip(body.origin.line..) {
        if !line.contains("/**/") {
            continue;
        }
        for word in line.split(is_separator) {
            let word = word.trim_end_matches('.');
            if is_glob_for_one_agent(word) {
                let name = body.origin.at_line(line_number).locate(word.to_owned());
                check_agent_name(linter, &name);
            }
        }
    }
}

/// Reports a name that selects no skill.
pub fn check_skill_name(linter: &mut Linter, name: &Located<String>) {
    let skills = &linter.catalog().skills;
    if skills.find(&name.value).is_none() {
        linter.report(
            Code::DanglingSkill,
            &name.origin,
            format!("there is no skill named `{}`", name.value),
            skills.suggestion(&name.value),
        );
    }
}

/// Reports a list of preferred models in which no model is known.
pub fn check_models(linter: &mut Linter, selectors: &[Located<ModelSelector>]) {
    let Some(first) = selectors.first() else {
        return;
    };
    let models = &linter.catalog().settings.models;
    let is_known = |selector: &Located<ModelSelector>| is_resolvable(&selector.value, models);
    if !selectors.iter().any(is_known) {
        let model = &first.value;
        linter.report(
            Code::UnknownModel,
            &first.origin,
            format!("unknown model `{model}`, so the parent's model is used"),
            "write it as PROVIDER/ID",
        );
    }
}

/// Reports the files that `body` mentions and that cannot be included.
pub fn check_mentions(linter: &mut Linter, body: &Located<String>, dialect: Dialect) {
    let catalog = linter.catalog();
    let follows_links = dialects::follows_links(dialect);
    let mut mentions = Mentions::default();
    mentions.gather(
        body,
        follows_links,
        catalog,
        &mut catalog.settings.trust_checker(),
    );
    linter.extend(mentions.diagnostics);
    if follows_links {
        check_links(linter, body);
    }
}

/// Reports the Markdown links whose target is neither beside the file nor in the project.
pub fn check_links(linter: &mut Linter, body: &Located<String>) {
    let bases = [body.origin.dir(), &linter.catalog().env().project];
    for (target, line_offset) in dialect::links(&body.value) {
        let exists = bases
            .iter()
            .any(|base| disk::stamp(&normalize(&base.join(&target))).is_some());
        if !exists {
            linter.report(
                Code::BrokenLink,
                &body.origin.at_line(body.origin.line + line_offset),
                format!("the linked file `{target}` does not exist"),
                "correct the link, or add the file",
            );
        }
    }
}

/// Reports the unset variables in an MCP server's command or address.
pub fn check_server_variables(linter: &mut Linter, server: &McpServer) {
    check_variables(linter, &server.transport.to_string(), &server.origin);
}

/// Reports each `${VAR}` in `text` that has no value and no default.
pub fn check_variables(linter: &mut Linter, text: &str, origin: &Origin) {
    for name in expand_variables(text, linter.catalog().env()).unset {
        if HOST_VARIABLE_PREFIXES
            .iter()
            .any(|prefix| name.starts_with(prefix))
        {
            continue;
        }
        linter.report(
            Code::UnsetVariable,
            origin,
            format!("`{name}` is not set"),
            format!("set it, or give a default: ${{{name}:-value}}"),
        );
    }
}

/// Returns whether a collection is installed under this name, and not just substituted.
fn is_installed(catalog: &Catalog, name: &str) -> bool {
    Collection::find(&catalog.collections, name).is_some_and(|collection| collection.has_name(name))
}

fn has_agent_file(bundle: &Collection, name: &str) -> bool {
    disk::is_file(&bundle.dir.join(format!("agents/{name}.md")))
}

/// Returns whether `word` is a glob whose file name has no wildcard or placeholder.
fn is_glob_for_one_agent(word: &str) -> bool {
    let Some((_, file_name)) = word.rsplit_once("/**/") else {
        return false;
    };
    file_name.ends_with(".agent.md") && !file_name.contains(['*', '{', '<'])
}
