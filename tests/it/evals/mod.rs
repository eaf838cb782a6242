//! Tests of `greenroom eval`, `results` and `skills tune`.

mod files;
mod plugin_cases;
mod results;
mod running;
mod tuning;

use serde_json::{Value, json};

use crate::support::{Answer, Lab, Request, call, say};

const SKILL: &str = ".agents/skills/forms";
const PROMPT: &str = "Fill in the form";
/// Part of the judge's instructions, by which the mock model knows its requests.
const JUDGE: &str = "You grade the work";

/// Makes a project with the skill `forms`, whose text is STEPS, and its rival `sheets`.
fn lab_with_skills() -> Lab {
    let lab = Lab::new();
    lab.skill("forms", "", "STEPS");
    lab.skill("sheets", "", "Add up.");
    lab
}

/// Writes one case, with `more` keys.
fn write_case(lab: &Lab, more: Value) {
    let mut case = json!({"id": 1, "prompt": PROMPT, "expectations": ["SECRETCHECK holds"]});
    case.as_object_mut()
        .unwrap()
        .extend(more.as_object().cloned().unwrap());
    lab.write(
        format!("{SKILL}/evals/evals.json"),
        json!({"evals": [case]}).to_string(),
    );
}

fn write_queries(lab: &Lab, queries: &[(&str, bool)]) {
    let items = queries
        .iter()
        .map(|(query, should)| json!({"query": query, "should_trigger": should}));
    lab.write(
        format!("{SKILL}/evals/trigger-evals.json"),
        Value::from_iter(items).to_string(),
    );
}

fn load(skill: &str) -> Answer {
    call("load_skill", json!({"skill_name": skill}))
}

/// Makes `reply` give every answer in the sessions whose system prompt has `marker`.
fn reply_with(lab: &Lab, marker: &str, reply: impl Fn(&Request) -> Answer + Send + Sync + 'static) {
    lab.model.script(marker, vec![Answer::from_fn(reply); 10]);
}

/// Plays a model that loads `forms` if it is offered, and only then answers FILLED.
fn play_skilled_model(lab: &Lab) {
    reply_with(lab, "", |request| match request.results().first() {
        None if request.system.contains("About forms") => load("forms"),
        Some(result) if result.contains("STEPS") => say("FILLED"),
        _ => say("BLANK"),
    });
}

/// Plays a judge that passes the one check if the work has FILLED in it.
fn play_fair_judge(lab: &Lab) {
    reply_with(lab, JUDGE, |request| {
        let passed = request.user_text().contains("FILLED");
        say(&json!({"verdicts": [{"check": 1, "passed": passed, "evidence": "SEEN"}]}).to_string())
    });
}

fn rate_limit() -> Answer {
    Answer::Http(
        429,
        "slow down".to_owned(),
        "retry-after: 600\r\n".to_owned(),
    )
}

/// Runs `eval`, and returns its exit code and its result.
#[track_caller]
fn eval(lab: &Lab, flags: &[&str]) -> (i32, Value) {
    let done = lab.run(&[&["eval", "--trust", "--json"], flags].concat());
    let result = serde_json::from_str(&done.stdout).unwrap_or_else(|_| panic!("{done:?}"));
    (done.code, result)
}

/// Returns each row of a result as `ID VARIANT PASSED/FAILED/ERRORS`.
fn rows(result: &Value) -> Vec<String> {
    let mut lines = Vec::new();
    for case in result["cases"].as_array().unwrap() {
        for row in case["rows"].as_array().unwrap() {
            let id = case["id"].as_str().unwrap();
            let variant = row["variant"].as_str().unwrap();
            lines.push(format!(
                "{id} {variant} {}/{}/{}",
                row["passed"], row["failed"], row["errors"]
            ));
        }
    }
    lines
}

fn first_trial(result: &Value) -> &Value {
    &result["cases"][0]["rows"][0]["trials"][0]
}
