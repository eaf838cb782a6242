//! The Overview tab of each kind of row, and the ranking of skills.

use std::path::Path;

use super::page::{Link, Maker, finding};
use crate::catalog::{Entry, Listing, Matcher};
use crate::definition::{Agent, Severity, Skill};
use crate::error::{Error, Result};
use crate::scenario::Scenario;
use crate::session::Summary;
use crate::store::journal::Stored;
use crate::text::{compact_number, count, tokens};
use crate::tui::library::{Pane, Subject};
use crate::tui::rich::paint::*;
use crate::tui::rich::{Line, labelled, line, lines, span};
use crate::tui::scenarios::verdict;
use crate::{dialect, disk, lint};

const MOST_FILES: usize = 300;
const MOST_RANKED: usize = 30;

pub fn about_tokens(text: &str) -> String {
    format!("about {} tokens", compact_number(tokens(text) as u64))
}

impl Maker<'_> {
    pub fn overview(&mut self, listing: &Listing) -> Result<()> {
        let catalog = self.catalog;
        self.add([line(&listing.name, HEADING)]);
        self.add(lines(listing.description.trim(), PLAIN));
        self.add([Line::default()]);
        self.fact("path", self.show(&listing.origin.path));
        self.fact(
            "link to",
            listing
                .target
                .as_ref()
                .map(|target| self.show(target))
                .unwrap_or_default(),
        );
        self.fact(
            "source",
            format!("{}, in the {} format", listing.source, listing.dialect),
        );
        let winner = listing
            .shadowed_by
            .as_ref()
            .map(|winner| span(self.show(winner), WARNING));
        self.add(winner.map(|winner| labelled("shadowed by", [winner])));

        let (skill, prompt) = (
            catalog.skills.same_as(listing),
            catalog.prompts.same_as(listing),
        );
        let profile = catalog.profiles.same_as(listing);
        let agent = catalog
            .agents
            .same_as(listing)
            .map(|agent| agent.parsed().as_ref());
        let agent = agent
            .or(prompt.map(|prompt| &prompt.parsed().overlay))
            .or(profile.map(|profile| &profile.parsed().agent));
        let instruction = catalog.instructions.same_as(listing);
        self.list(
            "runs as",
            prompt
                .iter()
                .flat_map(|prompt| &prompt.parsed().agent)
                .map(|agent| &agent.value),
        );
        self.list(
            "builds on",
            profile
                .iter()
                .flat_map(|profile| &profile.parsed().parents)
                .map(|parent| &parent.value),
        );
        self.list(
            "applies to",
            instruction
                .iter()
                .flat_map(|file| &file.parsed().apply_to)
                .map(|pattern| pattern.text()),
        );
        if let Some(agent) = agent {
            self.agent_facts(agent);
        }

        let own = agent
            .map(|agent| &agent.instruction)
            .or(instruction.map(|file| &file.parsed().body));
        let body = match own.filter(|_| listing.ensure_valid().is_ok()) {
            Some(body) => body.value.clone(),
            None => self
                .read(&listing.origin.path)
                .map(|text| dialect::split(&text).body.to_owned())
                .unwrap_or_default(),
        };
        if let Some(skill) = skill {
            self.skill_facts(skill, &body);
        }
        let findings = lint::findings(catalog, listing, None);
        let problems: Vec<_> = findings
            .iter()
            .filter(|found| found.severity() > Severity::Note)
            .collect();
        if !problems.is_empty() {
            self.section(
                "Problems",
                if listing.ensure_valid().is_err() {
                    "it does not run"
                } else {
                    ""
                },
            );
            self.add(
                problems
                    .into_iter()
                    .flat_map(|found| finding(found, &format!("line {}: ", found.line))),
            );
        }
        if let Some(skill) = skill {
            self.skill_files(skill);
        }
        if !body.trim().is_empty() {
            self.section("Instructions", &about_tokens(&body));
            self.prose(&body, listing.origin.folder(), listing.boundary.as_deref());
        }
        Ok(())
    }

    pub fn ranking(&mut self, listing: &Listing) -> Result<()> {
        let (catalog, request) = (self.catalog, &self.request.probe);
        let ranked = Matcher::new(
            catalog
                .skills
                .usable()
                .filter(|skill| !skill.parsed().manual_only),
        )
        .rank(request);
        let verdict = match (ranked.iter().find(|each| each.selected), ranked.is_empty()) {
            _ if request.trim().is_empty() => "Type a request to see which skills fit it. The editor shows this skill's place as you change its description.".to_owned(),
            (Some(chosen), _) => format!("The matcher chooses {}.", chosen.entry.name),
            (None, false) => "No skill is clearly meant, so the matcher chooses none.".to_owned(),
            (None, true) => "No skill shares a word with it.".to_owned(),
        };
        self.add([line(verdict, PLAIN), Line::default()]);
        for (each, place) in ranked
            .iter()
            .zip(1..)
            .filter(|(each, place)| *place <= MOST_RANKED || each.entry.is(listing))
        {
            let (mark, paint) = if each.entry.is(listing) {
                ("▸", ACCENT)
            } else {
                (" ", PLAIN)
            };
            let said = Line::new([
                span(&each.entry.name, paint),
                span(format!("  {}", each.reason()), MUTED),
            ]);
            let lead = span(format!("{mark}{place:>3} {:>5.1}  ", each.score), MUTED);
            self.link(
                said.after(lead),
                each.entry.name.clone(),
                Link::Definition(Subject::of(each.entry)),
            );
        }
        if !ranked.is_empty() && ranked.iter().all(|each| !each.entry.is(listing)) {
            self.add([
                Line::default(),
                line(format!("{} is not among them.", listing.name), WARNING),
            ]);
        }
        Ok(())
    }

    pub fn scenario(&mut self, path: &Path) -> Result<()> {
        let scenario =
            Scenario::read(path, self.catalog.env()).map_err(|error| Error::from(&error))?;
        self.add([line(&scenario.name, HEADING), Line::default()]);
        self.fact(
            "agent",
            scenario
                .agent
                .as_ref()
                .map_or("the active profile", |agent| &agent.value),
        );
        self.fact("goal", &scenario.goal);
        self.section("Last result", "");
        let (text, paint) = self
            .request
            .trial
            .as_ref()
            .map_or(("It has not been run here yet.".to_owned(), MUTED), verdict);
        self.add(lines(&text, paint));
        let caveat = "With a scripted model, a scenario proves tools, rules, hooks and delegation, not the quality of a prompt. \
                      `greenroom test --live` runs it on a real one.";
        self.add([Line::default(), line(caveat, MUTED)]);
        Ok(())
    }

    pub fn stored_run(&mut self, id: &str) -> Result<()> {
        let env = self.catalog.env();
        let stored = Stored::named(env, id)?;
        let run = Summary::of(&stored.events).finish(id, &env.project);
        self.add([line(&run.metadata.subagent_name, HEADING)]);
        self.add(
            lines(&run.metadata.goal, PLAIN)
                .into_iter()
                .take(20)
                .chain([Line::default()]),
        );
        self.fact("run", id);
        self.fact(
            "started",
            jiff::tz::TimeZone::system()
                .to_datetime(stored.header.start_time)
                .strftime("%a %b %d %Y, %H:%M:%S")
                .to_string(),
        );
        self.fact(
            "status",
            run.error.map_or(run.status.to_string(), |error| {
                format!("{}: {error}", run.status)
            }),
        );
        self.fact(
            "model",
            if run.metadata.scripted {
                "scripted"
            } else {
                ""
            },
        );
        self.fact(
            "spent",
            format!(
                "{}, {:.1} s",
                run.usage,
                run.metadata.duration as f64 / 1000.0
            ),
        );
        self.list("changed", &run.files_changed);
        self.list(
            "denied",
            run.denied
                .iter()
                .map(|denial| format!("{} to {}", denial.tool, denial.agent)),
        );
        self.section("Answer", "");
        self.prose(&run.summary, &env.project, Some(&env.project));
        Ok(())
    }

    pub fn nothing(&mut self, pane: Pane) -> Result<()> {
        let (catalog, env) = (self.catalog, self.catalog.env());
        let (what, roots) = match pane {
            Pane::Agents => (
                "Agents are looked for in these places.",
                vec![&catalog.agents.roots],
            ),
            Pane::Skills => (
                "Skills are looked for in these places.",
                vec![&catalog.skills.roots],
            ),
            Pane::Prompts => (
                "Prompt files, instruction files and profiles are looked for in these places.",
                vec![
                    &catalog.prompts.roots,
                    &catalog.instructions.roots,
                    &catalog.profiles.roots,
                ],
            ),
            Pane::Tests => (
                "A scenario is a *.scenario.yaml in .greenroom/scenarios, or beside the agent or skill that it tests.",
                vec![],
            ),
            Pane::Runs => (
                "This project's runs are kept, and can be opened, resumed and undone from here.",
                vec![],
            ),
        };
        self.add([line(what, PLAIN), Line::default()]);
        self.add(
            roots
                .into_iter()
                .flatten()
                .map(|root| line(env.show(&root.path), MUTED).indented(2)),
        );
        Ok(())
    }

    /// Nothing, for an empty value.
    pub fn fact(&mut self, label: &str, value: impl AsRef<str>) {
        self.add(
            Some(value.as_ref())
                .filter(|value| !value.is_empty())
                .map(|value| labelled(label, [span(value, PLAIN)])),
        );
    }

    pub fn list(&mut self, label: &str, values: impl IntoIterator<Item = impl ToString>) {
        self.fact(
            label,
            values
                .into_iter()
                .map(|value| value.to_string())
                .collect::<Vec<_>>()
                .join(", "),
        );
    }

    fn agent_facts(&mut self, agent: &Agent) {
        match &agent.models[..] {
            [] => self.fact("model", "inherited"),
            wishes => self.list("model", wishes.iter().map(|wish| &wish.value)),
        }
        match agent.own_tools().map(|tools| tools.names()) {
            None => self.fact("tools", "inherited"),
            Some(names) if names.is_empty() => self.fact("tools", "none"),
            Some(names) => self.list("tools", names),
        }
        self.list("skills", agent.skills.iter().map(|skill| &skill.value));
        self.list(
            "handoffs",
            agent.handoffs.iter().map(|handoff| &handoff.label),
        );
        let flags = [
            (agent.disabled, "disabled"),
            (agent.hidden, "hidden from people"),
            (agent.manual_only, "not offered to models"),
        ];
        self.list(
            "it is",
            flags
                .iter()
                .filter(|(holds, _)| *holds)
                .map(|(_, said)| said),
        );
    }

    fn skill_facts(&mut self, entry: &Entry<Skill>, body: &str) {
        let skill = entry.parsed();
        skill
            .details
            .iter()
            .for_each(|(label, value)| self.fact(label, value));
        self.list("aliases", &skill.aliases);
        self.list("model", skill.models.iter().map(|wish| &wish.value));
        self.list("tools", skill.allowed_tools.iter().flatten());
        let flags = [
            (skill.fork, "run in a session of its own"),
            (skill.auto_load, "loaded at every start"),
            (skill.manual_only, "not offered to models"),
            (skill.hidden, "no /command"),
        ];
        self.list(
            "it is",
            flags
                .iter()
                .filter(|(holds, _)| *holds)
                .map(|(_, said)| said),
        );
        self.fact(
            "level 1",
            format!(
                "{}, in every request: its name and description",
                about_tokens(&format!("{} {}", skill.name, skill.description))
            ),
        );
        self.fact(
            "level 2",
            format!("{}, when it is loaded", about_tokens(body)),
        );
    }

    /// As a tree: each folder is named once, above what it holds.
    fn skill_files(&mut self, entry: &Entry<Skill>) {
        let folder = entry.origin.folder();
        let is_its_own = |file: &&std::path::PathBuf| {
            ***file != *entry.origin.path
                && entry
                    .boundary
                    .as_ref()
                    .is_none_or(|inside| disk::resolve(file).starts_with(inside))
        };
        let mut all = if dialect::is_skill_file(&entry.origin.path) {
            disk::files_under(folder, MOST_FILES)
        } else {
            Vec::new()
        };
        all.sort_by_cached_key(|file| (file.parent().map(Path::to_owned), file.clone()));
        let files: Vec<_> = all
            .iter()
            .filter(is_its_own)
            .map(|file| (file, disk::stamp(file).map_or(0, |stamp| stamp.length) / 4))
            .collect();
        self.page.sought.extend(
            files
                .iter()
                .filter_map(|(file, _)| file.parent())
                .chain([folder])
                .map(Path::to_owned),
        );
        if files.is_empty() {
            return;
        }
        let total = compact_number(files.iter().map(|(_, tokens)| tokens).sum());
        self.section(
            &count(files.len(), "file"),
            &format!("level 3, about {total} tokens, each only when it is read"),
        );
        let mut above = Path::new("");
        for (file, tokens) in files {
            let inside = file.strip_prefix(folder).unwrap_or(file);
            let parent = inside.parent().unwrap_or(Path::new(""));
            self.add((parent != above).then(|| line(format!("{}/", parent.display()), MUTED)));
            let name = span(
                inside.file_name().unwrap_or_default().to_string_lossy(),
                LINK,
            );
            let shown = Line::new([name, span(format!("  {}", compact_number(tokens)), MUTED)]);
            self.link(
                shown.indented(if parent == "" { 0 } else { 2 }),
                inside.display().to_string(),
                Link::File(file.clone()),
            );
            above = parent;
        }
    }
}
