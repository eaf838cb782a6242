//! Compares the name that a test gives an agent or a skill with the one that it runs under.

use crate::definition::name_key;

/// Returns whether two names are the same, ignoring a `collection:` prefix and an `@dialect`
/// suffix.
pub fn same_name(left: &str, right: &str) -> bool {
    name_key(unqualified(left)) == name_key(unqualified(right))
}

fn unqualified(name: &str) -> &str {
    let name = name.rsplit_once(':').map_or(name, |(_, name)| name);
    name.split_once('@').map_or(name, |(name, _)| name)
}
