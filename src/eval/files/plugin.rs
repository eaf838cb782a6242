//! Reads one of Claude Code's plugin cases: a folder with `prompt.md`, `case.yaml` or both, and
//! with graders in `graders/*.md` or in `case.yaml`.
//!
//! Where both files set a key, `prompt.md` wins. As in Claude Code, an unknown key is an error.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::skills::Skills;
use super::{Contents, bad_eval, grader, origin_in};
use crate::definition::{Builtin, Code, Diagnostic, Origin, Script, ToolName};
use crate::dialect::{self, Document, MarkdownFile, Node, Read};
use crate::disk;
use crate::eval::case::{Case, EvalFile, Input, InputSource, Subject, Task, Test};
use crate::eval::grade::Grader;
use crate::eval::scripted::SCRIPT_FILE;
use crate::trial::stays_inside;

const CASE_KEYS: &[&str] = &[
    "schema_version",
    "name",
    "description",
    "tags",
    "plugins",
    "runs",
    "expected_outcome",
];
const EXECUTION_KEYS: &[&str] = &[
    "model",
    "max_turns",
    "timeout_seconds",
    "allowed_tools",
    "append_system_prompt",
    "env",
];
const CONTEXT_KEYS: &[&str] = &["scaffold_script", "add_dirs", "history_file"];
// Claude Code's defaults and limits.
const DEFAULT_MAX_TURNS: u32 = 10;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);
const MAX_RUNS: u32 = 50;

/// A case, as far as it has been read.
struct PluginCase<'a> {
    folder: &'a Path,
    name: String,
    prompt: String,
    task: Task,
}

pub fn read(folder: &Path, skills: &Skills) -> Result<Contents, Diagnostic> {
    let mut case = PluginCase {
        folder,
        name: folder
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned(),
        prompt: String::new(),
        task: Task {
            max_turns: Some(DEFAULT_MAX_TURNS),
            timeout: Some(DEFAULT_TIMEOUT),
            ..Task::default()
        },
    };
    let mut origin = origin_in(&folder.join("case.yaml"), skills);
    if disk::is_file(&origin.path) {
        read_yaml(&origin, |root| case.apply_case_file(root))?;
    }
    if disk::is_file(&folder.join("prompt.md")) {
        origin = origin_in(&folder.join("prompt.md"), skills);
        read_markdown(&origin, |keys, body| case.apply_prompt_file(keys, body))?;
    }
    for file in disk::list_folder(&folder.join("graders")) {
        let name = dialect::stem(&file.path);
        if file
            .path
            .extension()
            .is_some_and(|extension| extension == "md")
            && !name.starts_with('.')
        {
            let grader = Origin::new(file.path, origin.owner.clone());
            let check = read_markdown(&grader, |keys, body| grader::read(keys, &name, body))?;
            case.task.checks.push(check);
        }
    }
    let script = Origin::new(folder.join(SCRIPT_FILE), origin.owner.clone());
    if disk::is_file(&script.path) {
        case.task.script = Some(read_yaml(&script, read_script)?);
    }

    if case.prompt.trim().is_empty() {
        let hint = "write it in `prompt.md`, or as `execution.prompt` in `case.yaml`";
        return Err(bad_eval(&origin, "the case has no prompt", hint));
    }
    if case.task.checks.is_empty() {
        let message = "the case has no grader, so it would test nothing";
        return Err(bad_eval(&origin, message, "add one as graders/NAME.md"));
    }
    let suite = folder.ancestors().find(|above| above.ends_with("evals"));
    let mut owners_of_mocks = suite.into_iter().chain([folder]);
    if owners_of_mocks.any(|owner| disk::is_folder(&owner.join("mocks"))) {
        let message = "the case needs the MCP servers in `mocks/`, which are not supported";
        return Err(bad_eval(
            &origin,
            message,
            "run it with `claude plugin eval`",
        ));
    }
    let Some(subject) = case.subject(skills) else {
        let hint = "move it into the skill's `evals/`, or add a `tool_used` grader on `Skill` that names it";
        return Err(bad_eval(
            &origin,
            "it is not clear which skill this tests",
            hint,
        ));
    };
    let with_scripts: Vec<_> = subject.skills.iter().collect();
    let case = Case {
        id: case.name,
        prompt: case.prompt,
        file: EvalFile::new(
            origin,
            folder,
            &with_scripts,
            case.task.scaffold.as_deref(),
            skills.env(),
        ),
        subject,
        test: Test::Task(Arc::new(case.task)),
    };
    Ok(Contents {
        cases: vec![case],
        errors: Vec::new(),
    })
}

impl PluginCase<'_> {
    fn apply_case_file(&mut self, root: &Node) -> Read<()> {
        let sections = &["execution", "context", "graders"];
        root.deny_unknown_keys(&[CASE_KEYS, sections, EXECUTION_KEYS, CONTEXT_KEYS].concat())?;
        self.apply_case_keys(root)?;
        // Some authors write the keys of these sections at the top.
        self.apply_execution_keys(root)?;
        self.apply_context(root)?;
        if let Some(execution) = root.get("execution") {
            execution.deny_unknown_keys(&[EXECUTION_KEYS, &["prompt"]].concat())?;
            self.prompt = execution
                .optional("prompt", Node::text)?
                .unwrap_or_default();
            self.apply_execution_keys(&execution)?;
        }
        if let Some(context) = root.get("context") {
            context.deny_unknown_keys(CONTEXT_KEYS)?;
            self.apply_context(&context)?;
        }
        for grader in root.get("graders").iter().flat_map(Node::items) {
            let name = grader.optional("name", Node::text)?.unwrap_or_default();
            self.task.checks.push(grader::read(&grader, &name, "")?);
        }
        Ok(())
    }

    fn apply_prompt_file(&mut self, keys: &Node, body: &str) -> Read<()> {
        keys.deny_unknown_keys(&[CASE_KEYS, EXECUTION_KEYS].concat())?;
        if !body.is_empty() {
            self.prompt = body.to_owned();
        }
        self.apply_case_keys(keys)?;
        self.apply_execution_keys(keys)
    }

    fn apply_case_keys(&mut self, keys: &Node) -> Read<()> {
        if let Some(name) = keys.optional("name", Node::text)? {
            self.name = name;
        }
        if let Some(runs) = keys.get("runs") {
            match runs.count()? {
                count @ 1..=MAX_RUNS => self.task.runs = Some(count as usize),
                _ => return Err(runs.type_error("from 1 to 50")),
            }
        }
        Ok(())
    }

    fn apply_execution_keys(&mut self, keys: &Node) -> Read<()> {
        let task = &mut self.task;
        task.max_turns = keys.optional("max_turns", Node::count)?.or(task.max_turns);
        task.timeout = keys
            .optional("timeout_seconds", Node::seconds)?
            .or(task.timeout);
        if let Some(text) = keys.optional("append_system_prompt", Node::text)? {
            task.context = Some(text);
        }
        for variable in keys.optional("env", Node::entries)?.unwrap_or_default() {
            if !variable.key.starts_with("EVAL_") {
                let message = format!("a case cannot set `{}`", variable.key);
                return Err(variable.error(message, "start its name with `EVAL_`"));
            }
            task.variables
                .insert(variable.key.to_owned(), variable.text()?);
        }
        Ok(())
    }

    fn apply_context(&mut self, context: &Node) -> Read<()> {
        if let Some(history) = context.get("history_file") {
            let message = "`history_file` is not supported";
            return Err(history.error(message, "test a conversation as a scenario with `turns`"));
        }
        if let Some(script) = context.get("scaffold_script") {
            self.task.scaffold = Some(self.folder.join(self.own_path(&script)?));
        }
        for folder in context.get("add_dirs").iter().flat_map(Node::items) {
            let path = self.own_path(&folder)?;
            self.task.inputs.push(Input {
                source: InputSource::Copy(self.folder.join(&path)),
                path,
                origin: folder.origin(),
            });
        }
        Ok(())
    }

    /// Reads the relative path of something that must be in the case's folder.
    fn own_path(&self, node: &Node) -> Read<PathBuf> {
        let path = PathBuf::from(node.text()?);
        let real = disk::resolve(&self.folder.join(&path));
        let is_inside = stays_inside(&path) && real.starts_with(disk::resolve(self.folder));
        if !is_inside || disk::stamp(&real).is_none() {
            let message = format!("the case's folder has no `{}`", path.display());
            return Err(node.error(message, "give a path that starts at the case's folder"));
        }
        Ok(path)
    }

    /// Returns the skill that holds the case, else the one skill that its graders expect to be
    /// loaded, else the skills of its plugin.
    fn subject(&self, skills: &Skills) -> Option<Arc<Subject>> {
        if let Some(skill) = skills.owner(None, self.folder) {
            return Some(skills.subject(skill));
        }
        let plugin = skills.plugin_of(self.folder);
        let mut expected = Vec::new();
        for name in skills.names() {
            let qualified = plugin
                .as_ref()
                .map(|(plugin, _)| format!("{plugin}:{name}"));
            let is_expected = self.expects_load_of(name)
                || qualified.is_some_and(|name| self.expects_load_of(&name));
            if is_expected && !expected.contains(&name) {
                expected.push(name);
            }
        }
        if let [name] = expected[..] {
            return Some(skills.subject(skills.named(name, Some(self.folder))?));
        }
        match plugin? {
            (_, members) if members.is_empty() => None,
            (_, members) if members.len() == 1 => Some(skills.subject(members[0])),
            (name, members) => Some(skills.group(Some(name), &members)),
        }
    }

    fn expects_load_of(&self, skill: &str) -> bool {
        let input = serde_json::json!({"skill": skill}).to_string();
        self.task.checks.iter().any(|check| match &check.grader {
            Grader::ToolUsed {
                calls, min: 1.., ..
            } => {
                let regex = calls.input.as_ref();
                calls.tools.contains(&ToolName::Builtin(Builtin::LoadSkill))
                    && regex.is_some_and(|regex| regex.is_match(&input).unwrap_or(false))
            }
            _ => false,
        })
    }
}

fn read_script(root: &Node) -> Read<Script> {
    for entry in root.entries()? {
        let variant = entry.key.split('#').next().unwrap_or_default();
        if !["with", "without"].contains(&variant) {
            let hint = "the keys here are `with` and `without`, or `with#2` for a second trial";
            return Err(entry.error(format!("unknown key `{}`", entry.key), hint));
        }
    }
    dialect::script(root)
}

fn read_yaml<T>(origin: &Origin, read: impl FnOnce(&Node) -> Read<T>) -> Result<T, Diagnostic> {
    let text = disk::read_text(origin)?;
    let document = Document::parse(&text, origin)?;
    read(&document.root()).map_err(|error| error.diagnostic(Code::BadEval))
}

fn read_markdown<T>(
    origin: &Origin,
    read: impl FnOnce(&Node, &str) -> Read<T>,
) -> Result<T, Diagnostic> {
    let text = disk::read_text(origin)?;
    let file = MarkdownFile::parse(&text, origin);
    // A key that was dropped or guessed at could turn a check into one that always passes.
    let mut diagnostics = file.diagnostics().iter();
    let is_fatal = |found: &&Diagnostic| {
        found.is_error() || matches!(found.code, Code::DroppedKey | Code::Misplaced)
    };
    if let Some(diagnostic) = diagnostics.find(is_fatal) {
        return Err(diagnostic.clone());
    }
    read(&file.frontmatter(), &file.body().value).map_err(|error| error.diagnostic(Code::BadEval))
}
