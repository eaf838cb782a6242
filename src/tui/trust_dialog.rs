//! The dialog that lists untrusted items, such as a project's hooks, and offers to trust them.

use super::dialog::Dialog;
use super::rich::paint::{CODE, MUTED, PLAIN};
use super::rich::{line, lines, section, span};
use crate::definition::TrustItem;
use crate::environment::Environment;
use crate::text::pluralize;

/// An untrusted item, with the text that the user needs to see in order to judge it.
pub struct Untrusted {
    pub item: TrustItem,
    pub text: String,
}

impl From<&TrustItem> for Untrusted {
    fn from(item: &TrustItem) -> Self {
        Self {
            item: item.clone(),
            text: item.text.clone(),
        }
    }
}

/// Builds the dialog, with the items grouped by file. `on_trust` makes the message for accepting.
/// The default choice declines.
pub fn trust_dialog<M: 'static>(
    introduction: &str,
    untrusted: Vec<Untrusted>,
    env: &Environment,
    on_trust: impl FnOnce(Vec<TrustItem>) -> M,
) -> Dialog<M> {
    let mut body = vec![line(introduction, PLAIN)];
    for in_file in untrusted.chunk_by(|a, b| a.item.origin.path == b.item.origin.path) {
        body.extend(section(&env.display_path(&in_file[0].item.origin.path), ""));
        for Untrusted { item, text } in in_file {
            for (index, line) in lines(text, CODE).into_iter().enumerate() {
                let kind = if index == 0 { item.kind.name() } else { "" };
                body.push(line.with_prefix(span(format!("{kind:<14}"), MUTED)));
            }
        }
    }

    let label = format!("Trust {}", pluralize(untrusted.len(), "item"));
    let items = untrusted.into_iter().map(|entry| entry.item).collect();
    let mut dialog = Dialog::menu("Trust", body);
    dialog.add_cancel("Leave them disabled");
    dialog.add_choice(&label, "until one changes", on_trust(items));
    dialog
}
