//! Reads the keys that choose a model.

use super::reader::Reader;
use crate::definition::Located;
use crate::definition::model::ModelSelector;
use crate::dialect::document::{Node, Read};

/// The names that leave the choice to the caller.
const NO_CHOICE: &[&str] = &["", "inherit", "default", "auto"];

/// Reads `provider_preferences`, `model_role` and `model`, in the order in which they are tried.
pub fn read_models(reader: &mut Reader) -> Vec<Located<ModelSelector>> {
    let preferences = reader.read("provider_preferences", |list| list.read_items(preference));
    let mut selectors = preferences.unwrap_or_default();
    for role in read_names(reader, "model_role") {
        selectors.push(role.origin.locate(ModelSelector::Role(role.value)));
    }
    for name in read_names(reader, "model") {
        selectors.push(name.origin.locate(ModelSelector::Name(name.value)));
    }
    selectors
}

fn read_names(reader: &mut Reader, key: &'static str) -> Vec<Located<String>> {
    let mut names = reader.read(key, Node::located_texts).unwrap_or_default();
    names.retain(|name| !NO_CHOICE.contains(&name.value.to_lowercase().trim()));
    names
}

/// Reads `{provider, model}`, where the model is optional.
fn preference(item: &Node) -> Read<Located<ModelSelector>> {
    let provider = item.require("provider")?.text()?;
    Ok(item.locate(ModelSelector::Preference {
        provider: provider.trim_start_matches("provider-").to_owned(),
        model: item.optional("model", Node::text)?,
    }))
}
