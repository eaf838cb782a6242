//! Writes to a skill's files: its description, and one more query of its trigger set.
//!
//! Both edits leave the rest of the file as it is, and read the result back before they write it.

use std::path::{Path, PathBuf};

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstRootNode};
use serde_json::Value;

use super::case::Kind;
use super::files::{Evals, QueryList, is_trigger_set};
use crate::catalog::Catalog;
use crate::definition::{Code, Origin, Owner};
use crate::dialect::{self, Document, Node};
use crate::disk;
use crate::error::{Error, Result};
use crate::trust::Trust;

/// Where a skill's first query goes, from its folder.
const NEW_TRIGGER_SET: &str = "evals/trigger-evals.json";

/// Replaces the description in the `SKILL.md` at `file`, which must still be `old`. This blocks.
pub fn write_description(file: &Path, old: &str, new: &str) -> Result<()> {
    ensure_editable(file)?;
    let origin = Origin::new(file, Owner::User);
    let text = disk::read_text(&origin).map_err(|error| Error::from(&error))?;
    if dialect::skill(&text, &origin).value.description != old {
        return Err(Error::io("write", file)(
            "its description was edited meanwhile",
        ));
    }
    let Some(edited) = dialect::with_description(&text, new) else {
        let error = Error::io("write", file)("its description cannot be replaced alone");
        return Err(error.hint("put the new one in by hand"));
    };
    disk::write(file, edited).map_err(Error::io("write", file))
}

/// Adds a query to the trigger set of the skill whose `SKILL.md` is at `skill`, and creates the set
/// if there is none. A set that is new, or was trusted, is trusted afterwards. Returns its path.
/// This blocks.
pub fn append_query(
    skill: &Path,
    query: &str,
    should_trigger: bool,
    catalog: &Catalog,
) -> Result<PathBuf> {
    ensure_editable(skill)?;
    let env = catalog.env();
    let query = query.trim();
    if query.is_empty() {
        return Err(Error::new("the query is empty"));
    }
    let all = Evals::of_catalog(catalog);
    let queries = all.of_skill(skill).only(Kind::Trigger);
    if let Some(same) = queries
        .cases()
        .iter()
        .find(|case| case.prompt.trim() == query)
    {
        let file = env.display_path(&same.file.origin.path);
        return Err(Error::new(format!("{file} has this query already")).hint("change it there"));
    }
    // A set that also serves other skills would not know whose the new query is.
    let own = queries.files().into_iter().find(|file| {
        let mut cases = all
            .cases()
            .iter()
            .filter(|case| case.file.origin == file.origin);
        is_trigger_set(&file.origin.path)
            && cases.all(|case| case.subject.skills.len() == 1 && case.is_about(skill))
    });
    let path = match own {
        Some(file) => file.origin.path.to_path_buf(),
        None => skill.with_file_name(NEW_TRIGGER_SET),
    };

    let origin = Origin::new(&path, Owner::User);
    let is_new = !path.exists();
    let text = if is_new {
        "[\n]\n".to_owned()
    } else {
        disk::read_text(&origin).map_err(|error| Error::from(&error))?
    };
    let edited = with_query(&text, &origin, query, should_trigger)?;
    disk::write(&path, edited).map_err(Error::io("write", &path))?;

    // With `--trust` everything counts as trusted, which must not outlast the process.
    let was_trusted = own.is_some_and(|file| file.is_trusted(catalog)) && !env.flags.trust;
    if is_new || was_trusted {
        let now = Evals::of_catalog(catalog);
        let files = now
            .files()
            .into_iter()
            .filter(|file| *file.origin.path == *path);
        Trust::store_items(env, files.map(|file| &file.trust_item))?;
    }
    Ok(path)
}

fn ensure_editable(skill: &Path) -> Result<()> {
    if disk::is_bundled(skill) {
        return Err(
            Error::new("a bundled skill cannot be changed").hint("copy it into the project first")
        );
    }
    Ok(())
}

fn with_query(text: &str, origin: &Origin, query: &str, should_trigger: bool) -> Result<String> {
    let document = Document::parse(text, origin).map_err(|error| Error::from(&error))?;
    let root = document.root();
    let lists =
        QueryList::all(&root).map_err(|error| Error::from(&error.diagnostic(Code::BadEval)))?;
    let by_hand = || {
        Error::io("add to", &origin.path)("its layout is not understood")
            .hint("add the query by hand")
    };
    let fits = |list: &&QueryList| {
        list.should_trigger
            .is_none_or(|listed| listed == should_trigger)
    };
    let list = lists.iter().find(fits).ok_or_else(by_hand)?;

    // The new item looks like the first.
    let first = list.node.items().into_iter().next();
    let key = match &first {
        Some(item) if item.has_any(&["prompt"]) => "prompt",
        _ => "query",
    };
    let mut item = serde_json::json!({key: query});
    if list.should_trigger.is_none() {
        item["should_trigger"] = should_trigger.into();
    } else if first.is_some_and(|item| item.value.is_string()) {
        item = query.into();
    }

    let edited = if dialect::is_yaml(&origin.path) {
        append_to_yaml(text, &root, &list.node, &item)
    } else {
        append_to_json(text, list.node.key, &item)
    };
    let mut expected = root.value.clone();
    let items = match list.node.key {
        "" => &mut expected,
        key => &mut expected[key],
    };
    items.as_array_mut().ok_or_else(by_hand)?.push(item);
    let reads_back = |edited: &String| {
        Document::parse(edited, origin).is_ok_and(|document| *document.root().value == expected)
    };
    edited.filter(reads_back).ok_or_else(by_hand)
}

/// Appends to the list under `key`, or to the file's own list if that is empty.
fn append_to_json(text: &str, key: &str, item: &Value) -> Option<String> {
    let json = text.trim_start_matches('\u{feff}');
    let root = CstRootNode::parse(json, &ParseOptions::default()).ok()?;
    let list = match key {
        "" => root.array_value()?,
        key => root.object_value()?.array_value(key)?,
    };
    list.append(cst_value(item));
    Some(format!("{}{root}", &text[..text.len() - json.len()]))
}

fn cst_value(value: &Value) -> CstInputValue {
    match value {
        Value::Object(map) => {
            let entries = map
                .iter()
                .map(|(key, value)| (key.clone(), cst_value(value)));
            CstInputValue::Object(entries.collect())
        }
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        _ => CstInputValue::String(value.as_str().unwrap_or_default().to_owned()),
    }
}

/// Adds the lines of an item below the last one of a list that has one item a line.
fn append_to_yaml(text: &str, root: &Node, list: &Node, item: &Value) -> Option<String> {
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    let last_start = list.items().last()?.origin().line as usize;
    let (indent, _) = lines.get(last_start - 1)?.split_once("- ")?;
    let key_lines = root
        .entries()
        .unwrap_or_default()
        .into_iter()
        .map(|entry| entry.origin().line as usize);
    let next_key = key_lines.filter(|line| *line > last_start).min();
    let mut end = next_key.map_or(lines.len(), |line| line - 1);
    while end > last_start && (lines[end - 1].trim().is_empty() || lines[end - 1].starts_with('#'))
    {
        end -= 1;
    }

    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let value = match item.as_object() {
        Some(map) => {
            let entries: Vec<_> = map
                .iter()
                .map(|(key, value)| format!("{key}: {value}"))
                .collect();
            entries.join(&format!("{newline}{indent}  "))
        }
        None => item.to_string(),
    };
    let mut edited = lines[..end].concat();
    if !edited.ends_with('\n') {
        edited += newline;
    }
    edited += &format!("{indent}- {value}{newline}");
    Some(edited + &lines[end..].concat())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::testing::TestProject;

    fn appended(file: &str, text: &str, should_trigger: bool) -> String {
        let origin = Origin::new(file, Owner::User);
        with_query(text, &origin, "Say \"hi\"", should_trigger).unwrap()
    }

    #[test]
    fn a_query_is_added_in_the_files_own_style() {
        let json = "{\n  // Mine\n  \"queries\": [\n    {\"prompt\": \"a\", \"should_trigger\": true}\n  ]\n}\n";
        let edited = appended("trigger-eval.json", json, false);
        assert!(
            edited.starts_with(&json[..json.find("}\n  ]").unwrap()]),
            "{edited}"
        );
        assert!(edited.contains(r#""prompt": "Say \"hi\"""#), "{edited}");

        let yaml = "should_trigger_prompts:\r\n  - prompt: a\r\n    reason: b\r\n\r\n# Near misses\r\nshould_not_trigger_prompts:\r\n- c";
        assert_eq!(
            appended("trigger_tests.yaml", yaml, true),
            yaml.replace("b\r\n", "b\r\n  - prompt: \"Say \\\"hi\\\"\"\r\n")
        );
        assert_eq!(
            appended("trigger_tests.yaml", yaml, false),
            format!("{yaml}\r\n- \"Say \\\"hi\\\"\"\r\n")
        );
    }

    #[test]
    fn a_set_that_the_user_builds_is_trusted_and_a_strangers_is_not() {
        let project = TestProject::new();
        project.write(
            "skills/a/SKILL.md",
            "---\nname: a\ndescription: Helps\n---\n",
        );
        let skill = project.env.project.join("skills/a/SKILL.md");
        let library = project.library();
        let add = |query, should_trigger| {
            append_query(&skill, query, should_trigger, &library.reload())?;
            let catalog = library.reload();
            let evals = Evals::of_project(&catalog);
            Ok::<_, Error>((evals.cases().len(), evals.files()[0].is_trusted(&catalog)))
        };

        assert_eq!(add("One", true), Ok((1, true)));
        assert_eq!(add("Two", false), Ok((2, true)));
        assert!(add(" Two ", true).is_err());
        project.write(
            "skills/a/evals/trigger-evals.json",
            r#"[{"query": "Theirs", "should_trigger": true}]"#,
        );
        assert_eq!(add("Three", true), Ok((2, false)));
    }
}
