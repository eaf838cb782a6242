//! Turns keys, comments and a body into the text of a definition's file.

use super::{KeyMap, YamlStyle};
use crate::error::{Error, Result};
use crate::text::{escape_control, one_line};

const MAX_COMMENT_LENGTH: usize = 400;

/// Returns a whole file: Markdown with frontmatter, or TOML if there is no `body`.
pub fn file_text(comments: &[String], keys: &KeyMap, body: Option<&str>) -> Result<String> {
    let mut head = String::new();
    for comment in comments {
        let line = one_line(comment, MAX_COMMENT_LENGTH);
        head += &format!("# {}\n", escape_control(&line).replace("---", "–"));
    }
    let Some(body) = body else {
        return Ok(head + &toml::to_string(keys.as_map()).map_err(Error::new)?);
    };
    let yaml = YamlStyle::Portable.document(keys.as_map());
    let mut text = format!("---\n{head}{yaml}---\n");
    if !body.is_empty() {
        text += &format!("\n{body}\n");
    }
    Ok(text)
}
