//! What the unit tests of several modules share.

const MARK: &str =
    "<!-- What follows is generated. `UPDATE_DOCS=1 cargo test --lib` rewrites it. -->\n";

/// Fails unless the page of the manual ends in `generated`.
pub fn keep_current(page: &str, generated: &str) {
    let path = std::path::Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("docs")
        .join(page);
    let text = std::fs::read_to_string(&path).unwrap();
    let (written, found) = text.split_once(MARK).unwrap();
    match std::env::var_os("UPDATE_DOCS") {
        Some(_) => std::fs::write(&path, [written, MARK, generated].concat()).unwrap(),
        None => assert!(
            found == generated,
            "docs/{page} is out of date: run `UPDATE_DOCS=1 cargo test --lib`"
        ),
    }
}
