//! The order of the modules, and who may start processes.

use std::path::{Path, PathBuf};

fn sources() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = ignore::Walk::new(&root)
        .flatten()
        .map(ignore::DirEntry::into_path)
        .filter(|path| path.extension().is_some_and(|ending| ending == "rs"));
    files
        .map(|path| {
            (
                path.strip_prefix(&root).unwrap().to_owned(),
                std::fs::read_to_string(&path).unwrap(),
            )
        })
        .collect()
}

/// A file without its tests, which may reach anywhere.
fn product<'a>(path: &Path, text: &'a str) -> &'a str {
    if path
        .iter()
        .any(|part| part == "tests.rs" || part == "tests")
    {
        ""
    } else {
        text.split("#[cfg(test)]\nmod tests {").next().unwrap()
    }
}

#[test]
fn a_module_imports_only_from_those_before_it() {
    let library = include_str!("../../src/lib.rs");
    let order: Vec<_> = library
        .lines()
        .filter_map(|line| line.strip_prefix("mod ")?.strip_suffix(';'))
        .collect();
    let core = [
        "definition",
        "dialect",
        "settings",
        "process",
        "catalog",
        "policy",
        "plan",
        "lint",
        "protocol",
        "provider",
        "tool",
        "run",
        "agent",
        "scenario",
        "tui",
    ];
    assert_eq!(
        order
            .iter()
            .filter(|name| core.contains(name))
            .copied()
            .collect::<Vec<_>>(),
        core
    );

    let imports = regex::Regex::new(r"crate::(\w+|\{[^;]*)").unwrap();
    let mut checked = 0;
    for (path, text) in sources() {
        let module = path
            .iter()
            .next()
            .unwrap()
            .to_string_lossy()
            .replace(".rs", "");
        let Some(rank) = order.iter().position(|name| *name == module) else {
            continue;
        };
        for import in imports.captures_iter(product(&path, &text)) {
            checked += 1;
            let later = import[1]
                .split(|c: char| !c.is_alphanumeric() && c != '_')
                .find(|word| order[rank + 1..].contains(word));
            assert_eq!(
                later,
                None,
                "{} imports from a module below it",
                path.display()
            );
        }
    }
    assert!(checked > 100);
}

#[test]
fn only_the_process_module_spawns_and_the_pure_modules_keep_off_the_disk() {
    for (path, text) in sources() {
        let text = product(&path, &text);
        assert!(
            path.starts_with("process") || !text.contains("Command::new("),
            "{} starts a process",
            path.display()
        );
        let is_pure = ["definition", "dialect", "policy", "protocol"]
            .iter()
            .any(|module| path.starts_with(module));
        assert!(
            !is_pure || !["std::fs", "disk::"].iter().any(|sign| text.contains(sign)),
            "{} touches the disk",
            path.display()
        );
    }
}
