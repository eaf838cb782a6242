//! Profiles and bundles: how their layers add up, and how an agent is merged with them.

use serde_json::json;

use super::{assert_exits_with, strings_at};
use crate::support::{Lab, call};

/// Writes a profile with the frontmatter `keys`. Its body is `<<name>>`.
fn write_profile(lab: &Lab, name: &str, keys: &str) {
    let text = format!("---\n{keys}\n---\n<<{name}>>\n");
    lab.write(format!(".greenroom/profiles/{name}.md"), text);
}

#[test]
fn layers_add_up_and_an_agent_has_exactly_what_it_lists() {
    let lab = Lab::new();
    let low = "tools: [{module: tool-web}, {module: tool-bash, config: {timeout: 5, kept: 1}}]";
    let high = "profile: {extends: low}\n\
                exclude: {tools: [tool-web]}\n\
                tools:\n  - module: tool-search";
    write_profile(&lab, "low", low);
    write_profile(&lab, "high", high);

    let profile = lab.json(&["profile", "show", "high"]);
    let modules = strings_at(&profile["plan"]["tools"], "module");
    assert_eq!(modules, ["tool-bash", "tool-search"]);
    assert_eq!(profile["instruction"], "<<high>>");

    let runner = "tools:\n  - {module: tool-bash, config: {timeout: 2}}";
    lab.agent("runner", runner);
    assert_eq!(lab.run(&["profile", "use", "high"]).code, 0);

    let agent = lab.json(&["agents", "show", "runner"]);
    let tools = &agent["plan"]["tools"];
    assert_eq!(strings_at(tools, "module"), ["tool-bash"]);
    assert_eq!(tools[0]["config"], json!({"timeout": 2, "kept": 1}));
}

#[test]
fn a_profile_inherits_the_permission_mode_and_model_parameters() {
    let lab = Lab::new();
    let low = "tools: [Write]\npermissionMode: dontAsk\ntemperature: 0.25";
    write_profile(&lab, "low", low);
    write_profile(&lab, "high", "profile: {extends: low}");
    let write = call("write_file", json!({"file_path": "x.txt", "content": "x"}));
    lab.model.script("", [write]);
    let run = ["run", "write it", "--profile", "high", "--on-ask", "allow"];

    lab.run(&run);
    assert_eq!(lab.model.last_request("<<high>>").body["temperature"], 0.25);
    assert!(!lab.path("x.txt").exists());

    // Without `dontAsk`, the same run writes the file.
    write_profile(&lab, "low", "tools: [Write]");
    lab.run(&run);
    assert_eq!(lab.read("x.txt"), "x");
}

#[test]
fn a_cycle_prints_its_chain_and_does_not_run() {
    let lab = Lab::new();
    write_profile(&lab, "a", "profile: {extends: b}");
    write_profile(&lab, "b", "profile: {extends: a}");

    let run = ["run", "go on", "--profile", "a"];
    assert_exits_with(&lab, &run, 2, "a → b → a is a cycle");
}

#[test]
fn an_invalid_settings_file_stops_runs_but_not_browsing() {
    let lab = Lab::new();
    let settings = "theme: dark\npermissions: [{tool: Bash, action: never}]\n";
    lab.write(".greenroom/settings.yaml", settings);

    assert_exits_with(&lab, &["run", "go on"], 2, "settings.yaml:2");
    assert_eq!(lab.run(&["agents", "list"]).code, 0);
}

#[test]
fn a_bundle_inside_an_installed_one_brings_its_own_agents() {
    let bundle = "---\nbundle: {name: lean}\nagents: {include: [lean:scout]}\n---\n\
                  @lean:context/a.md\n";
    let scout = "---\nmeta: {name: scout, description: Looks}\n---\nLook\n";
    for file_name in ["bundle.md", "lean.md"] {
        let lab = Lab::new();
        lab.write("~/kit/bundle.md", "---\nbundle: {name: kit}\n---\n");
        lab.write(format!("~/kit/bundles/lean/{file_name}"), bundle);
        lab.write("~/kit/bundles/lean/context/a.md", "Be brief");
        lab.write("~/kit/bundles/lean/agents/scout.md", scout);

        assert_eq!(lab.run(&["bundle", "add", "../kit"]).code, 0);
        assert_eq!(lab.run(&["run", "go on", "--profile", "kit:lean"]).code, 0);

        let request = lab.model.last_request("Be brief").body.to_string();
        assert!(request.contains("lean:scout"), "{request}");
    }
}

#[test]
fn an_added_bundle_is_the_same_by_name_prefix_file_and_folder() {
    let lab = Lab::new();
    let bundle = "---\nbundle: {name: kit}\nincludes: [behaviors/web]\n---\n\
                  <<kit>> @amplifier-bundle-kit:a.md\n";
    lab.write("~/kit/bundle.md", bundle);
    lab.write("~/kit/behaviors/web.yaml", "tools:\n  - module: tool-web\n");
    lab.write("~/kit/a.md", "Mentioned");
    assert_eq!(lab.run(&["bundle", "add", "~"]).code, 2);
    assert_eq!(lab.run(&["bundle", "add", "~/kit"]).code, 0);

    for name in ["kit", "~/kit", "~/kit/bundle.md"] {
        assert_eq!(lab.run(&["bundle", "use", name]).code, 0, "{name}");
        assert_eq!(lab.run(&["run", "go on"]).code, 0, "{name}");

        let request = lab.model.last_request("<<kit>>");
        assert_eq!(request.tools, ["web_fetch"], "{name}");
        assert!(request.system.contains("Mentioned"), "{name}");
    }
}

#[test]
fn a_project_needs_trust_to_replace_the_users_profile_in_either_tools_settings() {
    for (path, settings) in [
        (".greenroom/settings.yaml", "profile: dev"),
        (".amplifier/settings.yaml", "profile:\n  active: dev"),
    ] {
        let lab = Lab::new();
        lab.write("~/.amplifier/settings.yaml", "profile: {active: base}");
        lab.write(path, settings);

        assert_exits_with(&lab, &["profile", "list"], 0, "active: base");
        assert_exits_with(&lab, &["profile", "list", "--trust"], 0, "active: dev");
    }
}
