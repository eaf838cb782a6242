//! Helpers that the unit tests of several modules share.

use std::path::Path;
use std::{env, fs};

use crate::environment::{Environment, Flags};

/// The line of a doc page below which the text is generated.
const MARKER: &str =
    "<!-- What follows is generated. `UPDATE_DOCS=1 cargo test --lib` rewrites it. -->\n";

/// Asserts that the generated part of a page in `docs/` is `expected`. With `UPDATE_DOCS` set, it
/// rewrites that part instead.
pub fn assert_doc_is_current(page: &str, expected: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("docs")
        .join(page);
    let text = fs::read_to_string(&path).unwrap();
    let (introduction, generated) = text.split_once(MARKER).unwrap();
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, [introduction, MARKER, expected].concat()).unwrap();
        return;
    }
    assert!(
        generated == expected,
        "docs/{page} is out of date: run `UPDATE_DOCS=1 cargo test --lib`"
    );
}

/// Returns an environment that has only `PATH` of the real one, and all its folders under `home`.
/// The project is `shop`.
pub fn environment_in(home: &Path) -> Environment {
    let home = home.canonicalize().unwrap();
    Environment {
        variables: [("PATH".to_owned(), env::var("PATH").unwrap())].into(),
        config_home: home.join("config"),
        data_dir: home.join("data"),
        cache_dir: home.join("cache"),
        temp_dir: home.clone(),
        cwd: home.join("shop"),
        project: home.join("shop"),
        flags: Flags::default(),
        scenario: None,
        home,
    }
}
