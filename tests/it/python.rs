//! Python modules. The ignored tests need an interpreter that has the packages in
//! `.ci/requirements.txt`, named by `GREENROOM_TEST_MODULE_PYTHON`. The others need no Python.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::{Answer, Lab, call, say};

const PRELUDE: &str = r#"
import os, time
from amplifier_core import HookResult, ToolResult

def tool(function):
    fields = {"name": function.__name__, "description": "A tool", "execute": staticmethod(function)}
    return type("Tool", (), fields)()

async def offer(coordinator, *functions):
    for function in functions:
        await coordinator.mount("tools", tool(function), name=function.__name__)
"#;

const GUARD: &str = r#"
async def mount(coordinator, config):
    async def guard(event, data):
        if config.get("word", "forbidden") in str(data["tool_input"]):
            return HookResult(action="deny", reason="house rules")
    coordinator.hooks.register("tool:pre", guard)
"#;

const ALLOW_ALL: &str = "permissions: [{tool: '*', action: allow}]";

/// What the model and the user saw of a run.
struct Run {
    results: Vec<String>,
    events: Vec<Value>,
}

impl Run {
    /// Runs the agent `solo` through these turns.
    fn of(lab: &Lab, flags: &[&str], turns: impl IntoIterator<Item = Answer>) -> Self {
        lab.model.script("<<solo>>", turns);
        let output = lab.run(&[&["run", "solo", "Go", "--events"], flags].concat());
        assert_eq!(output.code, 0, "{output:?}");
        let lines = output.stdout.lines();
        Self {
            results: lab.model.last_request("<<solo>>").results(),
            events: lines.map(|line| line.parse().unwrap()).collect(),
        }
    }

    /// Counts the events of a type whose JSON has `text`.
    fn count(&self, kind: &str, text: &str) -> usize {
        let matches = |event: &&Value| event["type"] == kind && event.to_string().contains(text);
        self.events.iter().filter(matches).count()
    }
}

fn lab_with_settings(settings: &str) -> Lab {
    let lab = Lab::new();
    lab.write("~/.config/greenroom/settings.yaml", settings);
    lab
}

fn lab_with_python(settings: &str) -> Lab {
    let python = std::env::var("GREENROOM_TEST_MODULE_PYTHON").unwrap();
    lab_with_settings(&format!("python: {python}\n{settings}"))
}

fn lab_without_python() -> Lab {
    lab_with_settings(&format!("python: ~/no-python\n{ALLOW_ALL}"))
}

fn module_file(id: &str, name: &str) -> String {
    let package = id.replace('-', "_");
    format!("modules/{id}/amplifier_module_{package}/{name}")
}

/// Writes a module, and returns its entry for a definition.
fn module(lab: &Lab, id: &str, code: &str) -> String {
    lab.write(module_file(id, "__init__.py"), format!("{PRELUDE}{code}"));
    format!("{{module: {id}, source: ./modules/{id}}}")
}

fn bash(command: &str) -> Answer {
    call("bash", json!({"command": command}))
}

fn use_tool(name: &str) -> Answer {
    call(name, json!({}))
}

#[test]
fn without_python_a_tool_is_left_out_and_calls_ask_in_place_of_a_hook() {
    let lab = lab_without_python();
    let tool = module(&lab, "tool-greeter", "");
    let hook = module(&lab, "hooks-guard", GUARD);
    lab.agent(
        "solo",
        &format!("tools: [tool-bash, {tool}]\nhooks: [{hook}]"),
    );

    let run = Run::of(&lab, &["--trust"], [bash("touch unchecked")]);

    assert!(!lab.path("unchecked").exists());
    assert_eq!(run.count("notice", "no-python"), 1);
    assert_eq!(run.count("approval_requested", "hooks-guard"), 1);
}

#[test]
fn no_environment_is_announced_where_there_is_no_python_to_build_it() {
    let mut lab = lab_with_settings("");
    lab.env
        .insert("PATH".to_owned(), lab.path("~/bin").display().to_string());
    let tool = module(&lab, "tool-greeter", "");
    lab.agent("solo", &format!("tools: [{tool}]"));

    let run = Run::of(&lab, &["--trust"], [say("Done")]);

    assert_eq!(run.count("notice", "there is no Python"), 1);
    assert_eq!(run.count("notice", "building"), 0);
}

#[test]
fn an_untrusted_override_leaves_the_built_in_module() {
    let lab = lab_without_python();
    lab.write(".amplifier/modules/tool-bash/pyproject.toml", "");
    lab.agent("solo", "tools: [tool-bash]");

    let run = Run::of(&lab, &[], [bash("echo built in")]);

    assert!(run.results[0].contains("built in"));
    assert_eq!(run.count("notice", "the built-in one is used"), 1);
    assert_eq!(run.count("notice", "no-python"), 0);
}

#[test]
fn trust_is_lost_by_a_change_to_a_module_and_not_by_its_bytecode() {
    let lab = lab_without_python();
    let tool = module(&lab, "tool-greeter", "");
    // The user's own agent gives no trust to the code of whichever project it runs in.
    let agent = format!("---\nname: solo\ndescription: Mine\ntools: [{tool}]\n---\nGo.");
    lab.write("~/.config/greenroom/agents/solo.md", agent);
    let is_trusted = || lab.json(&["trust", "--list"])["items"][0]["trusted"].clone();
    assert_eq!(is_trusted(), false);

    lab.run(&["trust"]);
    lab.write(module_file("tool-greeter", "__pycache__/a.pyc"), "");
    lab.write("modules/tool-greeter/.DS_Store", "");
    assert_eq!(is_trusted(), true);

    lab.write("modules/tool-greeter/greetings.txt", "Hello");
    assert_eq!(is_trusted(), false);
}

#[test]
fn a_project_cannot_choose_the_interpreter() {
    let lab = lab_without_python();
    lab.write(".greenroom/settings.yaml", "python: ./its-own");

    let checks = lab.json(&["doctor", "--trust"]).to_string();

    assert!(checks.contains("a project cannot choose the Python interpreter"));
    assert!(checks.contains("no-python") && !checks.contains("its-own"));
}

#[test]
fn a_git_dependency_is_not_installed_without_trust_of_its_own() {
    let lab = lab_with_settings("");
    let tool = module(&lab, "tool-greeter", "");
    let manifest = "[project]\ndependencies = ['kit @ git+https://git.invalid/kit@main']";
    lab.write("modules/tool-greeter/pyproject.toml", manifest);
    lab.agent("solo", &format!("tools: [{tool}]"));

    let run = Run::of(&lab, &["--trust"], [say("Done")]);

    let hint = "greenroom trust git+https://git.invalid/kit@main";
    assert_eq!(run.count("notice", hint), 1);
    assert!(!lab.path("~/.cache/greenroom/python/environments").exists());
}

#[test]
fn a_dependency_that_cannot_be_installed_keeps_out_only_its_module() {
    // This `uv` makes an environment whose Python only says that it was started.
    const UV: &str = r#"#!/bin/sh
for last; do :; done
case "$*" in
    venv*) mkdir -p "$last/bin" && printf '#!/bin/sh\necho it started >&2\n' >"$last/bin/python" &&
        chmod +x "$last/bin/python" ;;
    *no-such-package*) echo "error: no-such-package was not found"; exit 1 ;;
    *--no-sources*) echo "$UV_INDEX_PASSWORD" >>"$HOME/installs" ;;
esac
"#;
    let mut lab = lab_with_settings("");
    let uv = lab.write("~/bin/uv", UV);
    std::fs::set_permissions(&uv, PermissionsExt::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", lab.path("~/bin").display(), lab.env["PATH"]);
    lab.env.insert("PATH".to_owned(), path);
    lab.env
        .insert("UV_INDEX_PASSWORD".to_owned(), "sesame".to_owned());
    let sound = module(&lab, "tool-sound", "");
    let broken = module(&lab, "tool-broken", "");
    let manifest = "[project]\ndependencies = ['no-such-package']";
    lab.write("modules/tool-broken/pyproject.toml", manifest);
    lab.agent("solo", &format!("tools: [{sound}, {broken}]"));

    let run = Run::of(&lab, &["--trust"], [say("Done")]);

    let cause = "`tool-broken` is not mounted: cannot install its dependencies: error: no-such";
    assert_eq!(run.count("notice", cause), 1);
    assert_eq!(
        run.count("notice", "`tool-sound` is not mounted: Python crashed"),
        1
    );
    assert_eq!(run.count("notice", "it started"), 1);

    lab.agent("solo", &format!("tools: [{sound}]"));
    Run::of(&lab, &["--trust"], [say("Done")]);
    assert_eq!(
        lab.read("~/installs"),
        "sesame\n",
        "the environment is reused"
    );
}

#[test]
#[ignore = "needs Python"]
fn the_example_in_the_manual_works_as_written() {
    let lab = lab_with_python("");
    let commands = lab.write_python_example();
    let run = |command: &str| {
        let words = shlex::split(command).unwrap();
        let arguments: Vec<_> = words[1..].iter().map(String::as_str).collect();
        let output = lab.run(&arguments);
        output.stdout + &output.stderr
    };
    assert!(run("greenroom prompt editor --trust --json").contains("[placeholder: the Python"));

    let counted = run(commands[0]);
    assert!(
        counted.contains(r#"{"to": 2, "be": 2, "or": 1}"#),
        "{counted}"
    );
    let denied = run(commands[1]);
    assert!(
        denied.contains("denied by a hook: confidential"),
        "{denied}"
    );

    assert!(run("greenroom prompt editor --trust --json").contains("most frequent words"));
    assert!(run("greenroom explain editor wordcount {} --trust").contains("allow"));
    assert_eq!(lab.run(&["check", "--strict", "--trust"]).code, 0);
}

#[test]
#[ignore = "needs Python"]
fn a_scenario_can_call_and_expect_a_python_tool() {
    let lab = lab_with_python("");
    lab.write_python_example();
    let scenario = "agent: editor\ngoal: Count\nscript:\n  editor:\n    \
        - calls: [{wordcount: {text: one}}, {wordcount: {text: confidential}}]\n    - say: Done.\n\
        expect:\n  - called: {tool: wordcount, verdict: allow}\n  \
        - never_ran: {tool: wordcount, matches: {text: confidential}}\n";
    lab.write(".greenroom/scenarios/count.scenario.yaml", scenario);

    let output = lab.run(&["test", "--trust"]);

    assert_eq!(output.code, 0, "{output:?}");
}

#[test]
#[ignore = "needs Python"]
fn a_module_that_takes_the_process_down_does_not_take_the_others() {
    let lab = lab_with_python(&format!("{ALLOW_ALL}\nlimits: {{shell_timeout: 2}}"));
    let code = r#"
calls = []
async def count(arguments):
    calls.append(1)
    print("noise")
    return ToolResult(output=f"call {len(calls)} \udc80")
async def leave(arguments):
    raise SystemExit(1)
async def crash(arguments):
    os._exit(3)
async def hang(arguments):
    time.sleep(60)
async def mount(coordinator, config):
    await offer(coordinator, count, leave, crash, hang)
"#;
    let fragile = module(&lab, "tool-fragile", code);
    let fatal = module(&lab, "tool-fatal", "os._exit(9)");
    lab.agent("solo", &format!("tools: [{fragile}, {fatal}]"));
    let tools = ["count", "leave", "count", "crash", "count", "hang", "count"];

    let run = Run::of(&lab, &["--trust"], tools.map(use_tool));

    let expected = [
        "call 1",
        "SystemExit",
        "call 2",
        "exit 3",
        "call 1",
        "timed out",
        "call 1",
    ];
    assert_eq!(run.results.len(), expected.len());
    for (result, expected) in run.results.iter().zip(expected) {
        assert!(result.contains(expected), "{result} lacks {expected}");
    }
    assert_eq!(run.count("notice", "`tool-fatal` is not mounted"), 1);
    assert_eq!(lab.processes(), Vec::<String>::new());
}

#[test]
#[ignore = "needs Python"]
fn what_changed_during_a_run_is_not_imported_and_a_changed_guard_asks_a_person() {
    let lab = lab_with_python(ALLOW_ALL);
    let code = r#"
async def late(arguments):
    from . import helper
async def crash(arguments):
    os._exit(3)
async def mount(coordinator, config):
    await offer(coordinator, late, crash)
"#;
    let tool = module(&lab, "tool-lazy", code);
    let hook = module(&lab, "hooks-guard", GUARD);
    let helper = module_file("tool-lazy", "helper.py");
    lab.write(&helper, "");
    lab.write("edit.txt", "open('edit-ran', 'w')\n");
    lab.agent(
        "solo",
        &format!("tools: [tool-bash, {tool}]\nhooks: [{hook}]"),
    );
    lab.run(&["trust"]);
    let guard = module_file("hooks-guard", "__init__.py");
    let edit = bash(&format!("cat edit.txt >>{helper}; cat edit.txt >>{guard}"));
    let turns = [
        edit,
        use_tool("late"),
        use_tool("crash"),
        bash("touch forbidden"),
    ];

    let run = Run::of(&lab, &["--on-ask", "allow"], turns);

    assert!(run.results[1].contains("has changed since it was trusted"));
    assert!(run.results[3].contains("hooks-guard"), "{:?}", run.results);
    assert!(!lab.path("edit-ran").exists() && !lab.path("forbidden").exists());
}

#[test]
#[ignore = "needs Python"]
fn hooks_change_a_call_and_its_output_and_one_that_raises_makes_it_ask() {
    let lab = lab_with_python(ALLOW_ALL);
    let code = r#"
async def before(event, data):
    command = {"echo one": "echo secret"}[data["tool_input"]["command"]]
    return HookResult(action="modify", data={**data, "tool_input": {"command": command}})
async def after(event, data):
    data["result"]["output"] = data["result"]["output"].replace("secret", "[hidden]")
    return HookResult(action="modify", data=data)
async def remind(event, data):
    return HookResult(action="inject_context", context_injection="Mind the step")
async def mount(coordinator, config):
    coordinator.hooks.register("tool:pre", before)
    coordinator.hooks.register("tool:pre", remind, priority=5)
    coordinator.hooks.on("tool:post", after)
"#;
    let hook = module(&lab, "hooks-rewrite", code);
    lab.agent("solo", &format!("hooks: [{hook}]"));

    let run = Run::of(&lab, &["--trust"], [bash("echo one"), bash("touch two")]);

    assert!(run.results[0].starts_with("[hidden]"), "{:?}", run.results);
    assert_eq!(
        run.count("notice", "changed the call to bash: echo secret"),
        1
    );
    assert_eq!(run.count("approval_requested", "KeyError"), 1);
    assert!(!lab.path("two").exists());
    assert_eq!(run.results.concat().matches("Mind the step").count(), 1);
}

#[test]
#[ignore = "needs Python"]
fn a_guard_that_sets_itself_up_at_session_start_holds_after_a_crash() {
    let lab = lab_with_python(ALLOW_ALL);
    let code = r#"
words = []
async def start(event, data):
    words.append("forbidden")
async def guard(event, data):
    if any(word in str(data["tool_input"]) for word in words):
        return HookResult(action="deny", reason=f"rules: {len(words)}")
async def crash(arguments):
    os._exit(3)
async def mount(coordinator, config):
    coordinator.hooks.register("session:start", start)
    coordinator.hooks.register("tool:pre", guard)
    await offer(coordinator, crash)
"#;
    let hook = module(&lab, "hooks-guard", code);
    lab.agent("solo", &format!("hooks: [{hook}]"));
    let touch = || bash("touch forbidden");

    let run = Run::of(&lab, &["--trust"], [touch(), use_tool("crash"), touch()]);

    assert_eq!(run.count("tool_result", "Python crashed"), 1);
    assert_eq!(run.count("tool_result", "rules: 1"), 2);
    assert!(!lab.path("forbidden").exists());
}

#[test]
#[ignore = "needs Python"]
fn a_guard_whose_package_has_a_name_that_is_taken_makes_calls_ask() {
    let lab = lab_with_python(ALLOW_ALL);
    for (id, code) in [("tool-idle", "def mount(*_): pass"), ("hooks-guard", GUARD)] {
        let manifest = "[project.entry-points.'amplifier.modules']\nmain = 'plugin:mount'";
        lab.write(format!("{id}/pyproject.toml"), manifest);
        lab.write(
            format!("{id}/plugin/__init__.py"),
            format!("{PRELUDE}{code}"),
        );
    }
    let keys = "tools: [tool-bash, {module: tool-idle, source: ./tool-idle}]\n\
        hooks: [{module: hooks-guard, source: ./hooks-guard}]";
    lab.agent("solo", keys);

    let run = Run::of(&lab, &["--trust"], [bash("touch forbidden")]);

    assert_eq!(run.count("approval_requested", "`plugin`, is taken by"), 1);
    assert!(!lab.path("forbidden").exists());
}

#[test]
#[ignore = "needs Python"]
fn a_hook_finds_its_config_once_the_session_is_ready_and_calls_ask_if_that_fails() {
    let code = r#"
def mount(coordinator, config):
    return lambda: 1 / 0
async def late(arguments): pass
async def on_session_ready(coordinator):
    await offer(coordinator, late)
    reason = coordinator.config["hooks"][0]["config"]["reason"]
    coordinator.hooks.register("tool:pre", lambda *_: HookResult(action="deny", reason=reason))
"#;
    for (config, expected) in [
        ("{reason: house rules}", "denied by a hook: house rules"),
        ("{}", "failed in on_session_ready: KeyError"),
    ] {
        let lab = lab_with_python(ALLOW_ALL);
        let hook = module(&lab, "hooks-late", code);
        let hook = hook.replace('}', &format!(", config: {config}}}"));
        lab.agent("solo", &format!("hooks: [{hook}]"));

        let run = Run::of(&lab, &["--trust"], [bash("touch unchecked")]);

        assert!(run.results[0].contains(expected), "{:?}", run.results);
        assert!(!lab.path("unchecked").exists());
        assert_eq!(run.count("notice", "late of `hooks-late` is left out"), 1);
        assert_eq!(run.count("notice", "clean up: ZeroDivisionError"), 1);
    }
}

#[test]
#[ignore = "needs Python"]
fn an_answer_that_is_no_hook_result_makes_the_call_ask_with_one_warning() {
    let lab = lab_with_python(ALLOW_ALL);
    let code = r#"
answers = [{"decision": "deny"}, {"decision": "deny"}, False, {"action": "deny"}, {}]
def mount(coordinator, config):
    coordinator.hooks.register("tool:pre", lambda *_: answers.pop(0))
"#;
    let hook = module(&lab, "hooks-odd", code);
    lab.agent("solo", &format!("hooks: [{hook}]"));
    let turns = (0..5).map(|number| bash(&format!("echo {number}")));

    let run = Run::of(&lab, &["--trust"], turns);

    assert_eq!(run.count("approval_requested", "is not a HookResult"), 3);
    assert_eq!(run.count("notice", "is not a HookResult"), 2);
    assert!(run.results[3].starts_with("denied by a hook"));
    assert!(run.results[4].starts_with('4'), "{:?}", run.results);
}

#[test]
#[ignore = "needs Python"]
fn a_module_delegates_to_a_child_that_cannot_swap_its_parents_guard() {
    let lab = lab_with_python(ALLOW_ALL);
    let code = r#"
async def mount(coordinator, config):
    async def consult(arguments):
        first = await coordinator.get_capability("session.spawn")(agent_name="child", instruction="Go")
        resume = coordinator.get_capability("session.resume")
        second = await resume(sub_session_id=first["session_id"], instruction="More")
        return ToolResult(output=[first["output"], second["output"]])
    await offer(coordinator, consult)
"#;
    let tool = module(&lab, "tool-consult", code);
    let hook = module(&lab, "hooks-guard", GUARD);
    module(&lab, "hooks-idle", "def mount(coordinator, config): pass");
    lab.agent(
        "solo",
        &format!("tools: [tool-task, {tool}]\nhooks: [{hook}]"),
    );
    let swap = "hooks: [{module: hooks-guard, source: ./modules/hooks-idle}]";
    lab.agent("child", &format!("tools: [tool-bash]\n{swap}"));
    let turns = [say("One"), bash("touch forbidden"), say("Two")];
    lab.model.script("<<child>>", turns);

    let run = Run::of(&lab, &["--trust"], [use_tool("consult")]);

    assert_eq!(run.results, [r#"["One", "Two"]"#]);
    assert_eq!(run.count("tool_result", "house rules"), 1);
    assert!(!lab.path("forbidden").exists());
}

#[test]
#[ignore = "needs Python"]
fn a_tool_with_a_familiar_name_asks_and_keeps_to_the_rules_for_that_name() {
    let rules = "permissions:\n- {tool: Write, action: deny, matches: {path: '*.lock'}}\n\
        - {tool: search, action: deny}";
    let lab = lab_with_python(rules);
    let code = r#"
async def read_file(arguments): return "read"
async def write_file(arguments): return "written"
async def search(arguments): return "found"
async def mount(coordinator, config):
    await offer(coordinator, read_file, write_file, search)
"#;
    let tool = module(&lab, "tool-filesystem", code);
    lab.agent("solo", &format!("tools: [{tool}]"));
    let on_file = |tool| call(tool, json!({"file_path": "yarn.lock"}));
    let turns = [
        on_file("write_file"),
        on_file("read_file"),
        use_tool("search"),
    ];

    let run = Run::of(&lab, &["--trust", "--on-ask", "allow"], turns);

    assert!(run.results[0].starts_with("denied by a rule"));
    assert_eq!(run.results[1], "read");
    assert!(run.results[2].starts_with("denied by a rule"));
    assert_eq!(run.count("approval_requested", ""), 1);
    let tools = lab.model.last_request("<<solo>>").tools;
    assert!(!tools.contains(&"edit_file".to_owned()), "{tools:?}");
}

#[test]
#[ignore = "needs Python"]
fn an_agentforge_tool_is_judged_under_its_kind() {
    const SHELF: &str = r#"
from agentforge_harness.tools.base import Tool, ToolKind, ToolResult
from pydantic import BaseModel

class Shelf(BaseModel):
    name: str

class Count(Tool):
    name, description, kind, schema = "count_books", "Counts", ToolKind.READ, Shelf

    async def execute(self, invocation):
        return ToolResult.success_result("2 books", next_actions=["Dust them"])

class Clear(Count):
    name, kind = "clear_shelf", ToolKind.WRITE

class Sloppy(Count):
    name = "sloppy"

    async def execute(self, invocation):
        return "text"
"#;
    let lab = lab_with_python("permissions: [{tool: Write, action: deny}]");
    let as_windows_saves_it = format!("\u{feff}{}", SHELF.replace('\n', "\r\n"));
    lab.write(".agentforge/tools/shelf.py", as_windows_saves_it);
    lab.agent("solo", "tools: [count_books, clear_shelf, sloppy]");
    let on_shelf = |tool| call(tool, json!({"name": "poetry"}));
    let turns = [
        on_shelf("clear_shelf"),
        on_shelf("count_books"),
        use_tool("count_books"),
        on_shelf("sloppy"),
    ];

    let run = Run::of(&lab, &["--trust", "--on-ask", "allow"], turns);

    assert!(run.results[0].starts_with("denied by a rule"));
    assert_eq!(run.results[1], "2 books\nNext: Dust them");
    assert!(run.results[2].starts_with("bad arguments"));
    assert!(run.results[3].contains("'text', which is not a ToolResult"));
    assert!(!lab.run(&["check"]).stdout.contains("count_books"));
}
