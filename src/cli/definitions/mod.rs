//! The subcommands that `agents`, `skills`, `profile` and `bundle` share: `list`, `dirs`, `show`
//! and `new`.

mod list;
mod new;
mod show;

pub use list::{count_unsearched, dirs, list, warn_of_hidden};
pub use new::New;
pub use show::{Content, Show};

use crate::catalog::{Catalog, Listing};
use crate::lint;

/// Returns a copy of the listing that has the linter's diagnostics, and not only the parser's.
fn linted(listing: &Listing, catalog: &Catalog) -> Listing {
    Listing {
        diagnostics: lint::check_definition(catalog, listing, None),
        ..listing.clone()
    }
}
