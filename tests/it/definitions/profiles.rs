//! Profiles, their layers, and agents merged with them.

use serde_json::{Value, json};

use crate::support::{Lab, call};

fn profile(lab: &Lab, name: &str, keys: &str) {
    lab.write(
        format!(".greenroom/profiles/{name}.md"),
        format!("---\n{keys}\n---\n<<{name}>>\n"),
    );
}

fn modules(plan: &Value) -> Vec<&str> {
    plan["tools"]
        .as_array()
        .unwrap()
        .iter()
        .map(|module| module["module"].as_str().unwrap())
        .collect()
}

#[test]
fn layers_add_up_and_an_agent_has_exactly_what_it_lists() {
    let lab = Lab::new();
    profile(
        &lab,
        "low",
        "tools:\n  - module: tool-web\n  - {module: tool-bash, config: {timeout: 5, kept: 1}}",
    );
    profile(
        &lab,
        "high",
        "profile: {extends: low}\nexclude: {tools: [tool-web]}\ntools:\n  - module: tool-search",
    );
    let shown = lab.json(&["profile", "show", "high"]);
    assert_eq!(
        (modules(&shown["plan"]), &shown["instruction"]),
        (vec!["tool-bash", "tool-search"], &json!("<<high>>"))
    );

    lab.agent(
        "runner",
        "tools:\n  - {module: tool-bash, config: {timeout: 2}}",
    );
    assert_eq!(lab.run(&["profile", "use", "high"]).code, 0);
    let plan = &lab.json(&["agents", "show", "runner"])["plan"];
    assert_eq!(
        (modules(plan), &plan["tools"][0]["config"]),
        (vec!["tool-bash"], &json!({"timeout": 2, "kept": 1}))
    );
}

#[test]
fn a_layer_keeps_the_mode_and_parameters_of_those_below() {
    let lab = Lab::new();
    profile(
        &lab,
        "low",
        "tools: [Write]\npermissionMode: dontAsk\ntemperature: 0.25",
    );
    profile(&lab, "high", "profile: {extends: low}");
    lab.model.script(
        "",
        [call(
            "write_file",
            json!({"file_path": "x.txt", "content": "x"}),
        )],
    );
    lab.run(&["run", "write it", "--profile", "high", "--on-ask", "allow"]);
    assert_eq!(lab.model.last("<<high>>").body["temperature"], 0.25);
    assert!(!lab.path("x.txt").exists());
    profile(&lab, "low", "tools: [Write]");
    lab.run(&["run", "write it", "--profile", "high", "--on-ask", "allow"]);
    assert_eq!(lab.read("x.txt"), "x");
}

#[test]
fn a_cycle_prints_its_chain_and_does_not_run() {
    let lab = Lab::new();
    profile(&lab, "a", "profile: {extends: b}");
    profile(&lab, "b", "profile: {extends: a}");
    let done = lab.run(&["run", "go on", "--profile", "a"]);
    assert!(
        done.code == 2 && done.stderr.contains("a → b → a is a cycle"),
        "{done:?}"
    );
}

#[test]
fn an_unreadable_settings_file_stops_runs_and_not_browsing() {
    let lab = Lab::new();
    lab.write(
        ".greenroom/settings.yaml",
        "theme: dark\npermissions: [{tool: Bash, action: never}]\n",
    );
    let done = lab.run(&["run", "go on"]);
    assert!(
        done.code == 2 && done.stderr.contains("settings.yaml:2"),
        "{done:?}"
    );
    assert_eq!(lab.run(&["agents", "list"]).code, 0);
}

#[test]
fn a_bundle_inside_an_installed_one_brings_its_own_agents() {
    for file in ["bundle.md", "lean.md"] {
        let lab = Lab::new();
        lab.write("~/kit/bundle.md", "---\nbundle: {name: kit}\n---\n");
        let bundle =
            "---\nbundle: {name: lean}\nagents: {include: [lean:scout]}\n---\n@lean:context/a.md\n";
        lab.write(format!("~/kit/bundles/lean/{file}"), bundle);
        lab.write("~/kit/bundles/lean/context/a.md", "Be brief");
        lab.write(
            "~/kit/bundles/lean/agents/scout.md",
            "---\nmeta: {name: scout, description: Looks}\n---\nLook\n",
        );
        assert_eq!(lab.run(&["bundle", "add", "../kit"]).code, 0);
        assert_eq!(lab.run(&["run", "go on", "--profile", "kit:lean"]).code, 0);
        let request = lab.model.last("Be brief").body.to_string();
        assert!(request.contains("lean:scout"), "{request}");
    }
}

#[test]
fn an_added_bundle_is_the_same_by_name_prefix_file_and_folder() {
    let lab = Lab::new();
    lab.write(
        "~/kit/bundle.md",
        "---\nbundle: {name: kit}\nincludes: [behaviors/web]\n---\n<<kit>> @amplifier-bundle-kit:a.md\n",
    );
    lab.write("~/kit/behaviors/web.yaml", "tools:\n  - module: tool-web\n");
    lab.write("~/kit/a.md", "Mentioned");
    assert_eq!(lab.run(&["bundle", "add", "~"]).code, 2);
    assert_eq!(lab.run(&["bundle", "add", "~/kit"]).code, 0);
    for spelling in ["kit", "~/kit", "~/kit/bundle.md"] {
        assert_eq!(
            (
                lab.run(&["bundle", "use", spelling]).code,
                lab.run(&["run", "go on"]).code
            ),
            (0, 0)
        );
        let request = lab.model.last("<<kit>>");
        assert!(
            request.tools == ["web_fetch"] && request.system.contains("Mentioned"),
            "{spelling}"
        );
    }
}

#[test]
fn a_project_needs_trust_to_replace_the_users_profile_in_either_tools_settings() {
    for (folder, key) in [
        (".greenroom", "profile: {}"),
        (".amplifier", "profile:\n  active: {}"),
    ] {
        let lab = Lab::new();
        lab.write("~/.amplifier/settings.yaml", "profile: {active: base}");
        lab.write(format!("{folder}/settings.yaml"), key.replace("{}", "dev"));
        assert!(
            lab.run(&["profile", "list"])
                .stderr
                .contains("active: base")
        );
        assert!(
            lab.run(&["profile", "list", "--trust"])
                .stderr
                .contains("active: dev")
        );
    }
}
