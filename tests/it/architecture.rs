//! Checks the rules of `docs/architecture.md` against the source text.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use regex::Regex;

/// A file under `src`, without its tests, which may reach anywhere.
struct SourceFile {
    /// The path relative to `src`.
    path: PathBuf,
    /// The code, without comment lines.
    code: String,
}

impl SourceFile {
    /// The file's module path, such as `["run", "hooks"]` for `run/hooks/mod.rs`.
    fn module(&self) -> Vec<String> {
        let without_extension = self.path.with_extension("");
        let parts = without_extension
            .iter()
            .map(|part| part.to_string_lossy().into_owned());
        parts.filter(|part| part != "mod").collect()
    }

    /// The absolute paths of all that the file names through `crate::`, `super::` or `self::`.
    fn imports(&self) -> Vec<Vec<String>> {
        let path_pattern =
            Regex::new(r"\b((?:crate|super|self)(?:::\w+)*)(?:::\{([^;]*)\};)?").unwrap();
        let mut imports = Vec::new();
        for found in path_pattern.captures_iter(&self.code) {
            let list = found.get(2).map_or("", |list| list.as_str());
            if !found[0].contains("::") {
                continue;
            }
            for item in list.split(',') {
                let mut path = self.module();
                for part in found[1].split("::").chain(item.trim().split("::")) {
                    match part {
                        "crate" => path.clear(),
                        "super" => _ = path.pop(),
                        "self" | "" => {}
                        name => path.push(name.to_owned()),
                    }
                }
                if list.is_empty() || !item.trim().is_empty() {
                    imports.push(path);
                }
            }
        }
        imports
    }
}

fn source_files() -> Vec<SourceFile> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let test_only = Regex::new(r"\b(tests|testing|test_\w+|\w+_tests)\b").unwrap();
    let mut files = Vec::new();
    for entry in ignore::Walk::new(&root).flatten() {
        let path = entry.path().strip_prefix(&root).unwrap();
        if path.extension().is_none_or(|extension| extension != "rs")
            || test_only.is_match(&path.to_string_lossy())
        {
            continue;
        }
        let text = std::fs::read_to_string(entry.path()).unwrap();
        let product = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let lines = product
            .lines()
            .filter(|line| !line.trim_start().starts_with("//"));
        files.push(SourceFile {
            path: path.to_owned(),
            code: lines.collect::<Vec<_>>().join("\n"),
        });
    }
    files
}

#[test]
fn a_module_imports_only_from_those_before_it() {
    let declarations = include_str!("../../src/lib.rs").lines();
    let order: Vec<_> = declarations
        .filter_map(|line| line.strip_prefix("mod ")?.strip_suffix(';'))
        .collect();
    let rank = |module: &[String]| {
        order
            .iter()
            .position(|name| module.first().is_some_and(|first| first == name))
    };

    let mut checked = 0;
    for file in source_files() {
        let Some(own_rank) = rank(&file.module()) else {
            continue;
        };
        for import in file.imports() {
            checked += 1;
            let is_later = rank(&import).is_some_and(|rank| rank > own_rank);
            assert!(
                !is_later,
                "{} imports {}",
                file.path.display(),
                import.join("::")
            );
        }
    }
    assert!(checked > 1000, "only {checked} imports were found");
}

#[test]
fn the_manual_lists_the_modules_in_their_order() {
    let manual = include_str!("../../docs/architecture.md");
    let mut rest = &manual[manual.find("## Modules").unwrap()..];
    for line in include_str!("../../src/lib.rs").lines() {
        if let Some(name) = line
            .strip_prefix("mod ")
            .and_then(|rest| rest.strip_suffix(';'))
            && name != "tests"
        {
            let position = rest.find(&format!("`{name}`"));
            rest =
                &rest[position.unwrap_or_else(|| panic!("`{name}` is missing or out of order"))..];
        }
    }
}

/// A `mod.rs` imports all its children, so a child that imports from it is a circle too.
#[test]
fn the_files_of_run_agent_and_tui_do_not_import_each_other_in_circles() {
    let files = source_files();
    let modules: BTreeSet<_> = files.iter().map(SourceFile::module).collect();
    let mut imports = BTreeMap::<Vec<String>, BTreeSet<Vec<String>>>::new();
    for file in &files {
        let module = file.module();
        if !["run", "agent", "tui"].contains(&module[0].as_str()) {
            continue;
        }
        for mut import in file.imports() {
            while !import.is_empty() && !modules.contains(&import) {
                import.pop();
            }
            if import != module {
                imports.entry(module.clone()).or_default().insert(import);
            }
        }
        let parent = module[..module.len() - 1].to_vec();
        if !parent.is_empty() {
            imports.entry(parent).or_default().insert(module);
        }
    }
    assert!(
        imports.len() > 50,
        "only {} files were found",
        imports.len()
    );

    // Takes away the files that import none of the rest, or that none of the rest imports. Only
    // those in a circle stay.
    loop {
        let remaining = imports.clone();
        imports.retain(|module, targets| {
            targets.retain(|target| remaining.contains_key(target));
            !targets.is_empty() && remaining.values().any(|targets| targets.contains(module))
        });
        if imports == remaining {
            break;
        }
    }
    let mut circles = Vec::new();
    for (module, targets) in &imports {
        let targets: Vec<_> = targets.iter().map(|target| target.join("::")).collect();
        circles.push(format!("{} -> {}", module.join("::"), targets.join(", ")));
    }
    assert!(circles.is_empty(), "{}", circles.join("\n"));
}

#[test]
fn a_types_methods_are_in_its_own_file_or_folder() {
    let definition = Regex::new(r"(?m)\b(?:struct|enum) (\w+)|named! \{[^{]*?(\w+) \{").unwrap();
    let inherent_impl = Regex::new(r"(?m)^impl(?:<[^>]*>)? (\w+)(?:<[^>]*>)? \{").unwrap();
    let files = source_files();
    let defines = |file: &SourceFile, name: &str| {
        let mut definitions = definition.captures_iter(&file.code);
        definitions.any(|found| found.get(1).or(found.get(2)).unwrap().as_str() == name)
    };
    let mut strays = Vec::new();
    for file in &files {
        let module = file.module();
        for found in inherent_impl.captures_iter(&file.code) {
            let is_above_or_below = |other: &&SourceFile| {
                module.starts_with(&other.module()) || other.module().starts_with(&module)
            };
            let mut related = files.iter().filter(is_above_or_below);
            if !related.any(|other| defines(other, &found[1])) {
                strays.push(format!("{} in {}", &found[1], file.path.display()));
            }
        }
    }
    assert!(strays.is_empty(), "{strays:#?}");
}

#[test]
fn only_the_process_module_starts_programs() {
    for file in source_files() {
        let starts_programs = file.code.contains("Command::new(");
        assert!(
            !starts_programs || file.path.starts_with("process"),
            "{}",
            file.path.display()
        );
    }
}

#[test]
fn unsafe_code_is_allowed_in_two_places() {
    let mut files = source_files();
    files.retain(|file| file.code.contains("allow(unsafe_code)"));
    let mut paths: Vec<_> = files
        .iter()
        .map(|file| file.path.to_str().unwrap())
        .collect();
    paths.sort_unstable();
    assert_eq!(paths, ["dialect/document/yaml_events.rs", "process/mod.rs"]);
}

#[test]
fn the_pure_modules_do_not_touch_the_disk() {
    for file in source_files() {
        if ["definition", "dialect", "policy", "protocol"].contains(&file.module()[0].as_str()) {
            let touches_disk = file.code.contains("std::fs") || file.code.contains("disk::");
            assert!(!touches_disk, "{}", file.path.display());
        }
    }
}
