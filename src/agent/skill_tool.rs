//! Serves the `load_skill` tool, which loads, lists, searches and describes skills.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::delegation::Delegation;
use super::inbox::Input;
use super::session::Session;
use super::session_tools::LoadSkillArguments;
use super::skill_folder;
use super::skill_text::SkillText;
use super::skills::{self, Reason};
use crate::catalog::{Catalog, Entry, Matcher};
use crate::definition::{Skill, limits};
use crate::error::{Error, Result};
use crate::plan::fork_agent;
use crate::protocol::{CallOrigin, ToolResult};
use crate::run::{Permit, RightsReview};
use crate::text::{one_line, pluralize, suggest, truncate_middle};
use crate::tool::parse_arguments;
use crate::{dialect, disk};

const MAX_SEARCH_RESULTS: usize = 20;

/// One call to the tool.
struct SkillCall<'a> {
    session: &'a Session,
    permit: &'a Permit,
    origin: CallOrigin,
    catalog: Arc<Catalog>,
    cancel: &'a CancellationToken,
}

pub async fn run(
    session: &Session,
    permit: &Permit,
    is_by_user: bool,
    cancel: &CancellationToken,
) -> Result<ToolResult, ToolResult> {
    let request: LoadSkillArguments = parse_arguments(&permit.call().arguments)?;
    let call = SkillCall {
        session,
        permit,
        origin: if is_by_user {
            CallOrigin::User
        } else {
            CallOrigin::Model
        },
        catalog: session.run().library().current(),
        cancel,
    };
    // Some models fill in every field, and leave the ones that they do not mean empty.
    let non_empty = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
    if let Some(name) = non_empty(request.skill_name) {
        return call
            .load(&name, &request.arguments.unwrap_or_default())
            .await;
    }
    if let Some(name) = non_empty(request.info) {
        return Ok(describe(session, call.find(&name)?)?);
    }
    let offered = session.plan().skills(&call.catalog);
    if let Some(words) = non_empty(request.search) {
        let mut matches = Matcher::new(offered).search(&words);
        matches.truncate(MAX_SEARCH_RESULTS);
        return Ok(list(&matches));
    }
    if request.list == Some(true) {
        return Ok(list(&offered));
    }
    Err(ToolResult::error("nothing was asked for")
        .with_recovery_hint("give `skill_name`, `list`, `search` or `info`"))
}

impl SkillCall<'_> {
    fn find(&self, name: &str) -> Result<&Entry<Skill>> {
        let Some(entry) = self.catalog.find_skill(name) else {
            let offered = self.session.plan().skills(&self.catalog);
            let names = offered.iter().map(|skill| skill.name.as_str());
            let hint = suggest(name, names, "`search` finds one by keywords");
            return Err(Error::new(format!("there is no skill named `{name}`")).hint(hint));
        };
        if entry.value()?.manual_only && self.origin == CallOrigin::Model {
            return Err(Error::new(format!(
                "only the user can start the skill `{name}`"
            )));
        }
        Ok(entry)
    }

    async fn load(&self, name: &str, arguments: &str) -> Result<ToolResult, ToolResult> {
        let entry = self.find(name)?;
        if entry.value()?.fork {
            return self.fork(entry, arguments).await;
        }
        let text = self.load_text(entry, arguments).await?;
        Ok(ToolResult::new(text).with_summary("loaded"))
    }

    async fn load_text(&self, entry: &Entry<Skill>, arguments: &str) -> Result<String> {
        let reason = Reason::Call(self.permit, self.origin);
        skills::load(
            self.session,
            entry,
            arguments,
            reason,
            &self.catalog,
            self.cancel,
        )
        .await
    }

    /// Runs a skill with `context: fork` as the task of a child session.
    async fn fork(&self, entry: &Entry<Skill>, arguments: &str) -> Result<ToolResult, ToolResult> {
        let session = self.session;
        if session.is_in_fork() {
            let name = &entry.name;
            return Err(ToolResult::error(format!(
                "`{name}` runs as a fork, and a fork cannot start another"
            )));
        }
        let review = RightsReview::new(session.services(), self.cancel);
        let (skill, _) = self.catalog.open_skill(entry)?;
        let mut skill = review.skill(entry, skill).await;
        let folder = skill_folder::path(session, entry);
        let text = SkillText::new(entry, &folder, &self.catalog).in_session(session.services());
        text.fill_rules(&mut skill.approvals);
        text.fill_rules(&mut skill.denials);
        let mut base = None;
        if let Some(name) = &skill.agent
            && let Some(agent) = self.catalog.agents.find(&name.value)
        {
            base = Some(review.agent(agent).await?);
        }

        let task = Input::Task(self.load_text(entry, arguments).await?);
        let agent = fork_agent(&skill, &entry.origin, base);
        let share_files = |child: &Session| {
            child.policy().allow_reading(disk::resolve(&folder));
            child.loaded_skills().add(&entry.name, folder);
        };
        Delegation::new(session, agent, self.catalog.clone())?
            .for_call(self.permit.id())
            .into_fork()
            .run_with(session, vec![task], share_files, self.cancel)
            .await
    }
}

/// A skill's frontmatter and path.
fn describe(session: &Session, entry: &Entry<Skill>) -> Result<ToolResult> {
    let text = disk::read_text(&entry.origin).map_err(|error| Error::from(&error))?;
    let frontmatter = dialect::split(&text).head.unwrap_or_default();
    let mut path = entry.origin.path.to_path_buf();
    // The real path would lead to the files that the run is not to see.
    if session.shared().skill_file_filter.is_some() {
        path = skill_folder::path(session, entry).join("SKILL.md");
    }
    Ok(ToolResult::new(format!(
        "{frontmatter}path: {}",
        path.display()
    )))
}

fn list(skills: &[&Entry<Skill>]) -> ToolResult {
    let mut lines = Vec::new();
    for skill in skills {
        lines.push(format!(
            "- {}: {}",
            skill.name,
            one_line(&skill.parsed().summary(), 1536)
        ));
    }
    let text = lines.join("\n");
    ToolResult::new(truncate_middle(&text, limits::RESULT_BYTES))
        .with_summary(pluralize(skills.len(), "skill"))
}
