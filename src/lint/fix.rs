//! Applies the fixes that diagnostics carry, for `check --fix`.

use std::collections::BTreeMap;
use std::path::Path;

use crate::definition::{Diagnostic, Fix, Origin, Owner};
use crate::dialect::apply_fixes;
use crate::disk;
use crate::error::{Error, Result};

/// Rewrites the files for which `diagnostics` have fixes, and returns the number of fixes.
/// Bundled files are skipped, since they are part of the program.
pub fn fix(diagnostics: &[Diagnostic]) -> Result<usize> {
    let mut fixes_by_file: BTreeMap<&Path, Vec<&Fix>> = BTreeMap::new();
    for diagnostic in diagnostics {
        if let Some(fix) = &diagnostic.fix
            && !disk::is_bundled(&diagnostic.path)
        {
            fixes_by_file.entry(&diagnostic.path).or_default().push(fix);
        }
    }

    let mut count = 0;
    for (path, fixes) in fixes_by_file {
        let origin = Origin::new(path, Owner::User);
        let text = disk::read_text(&origin).map_err(|diagnostic| Error::from(&diagnostic))?;
        count += fixes.len();
        disk::write(path, apply_fixes(&text, fixes)).map_err(Error::io("write", path))?;
    }
    Ok(count)
}
