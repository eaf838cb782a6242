//! The state that all checks share: the catalog, and the diagnostics reported so far.

use crate::catalog::Catalog;
use crate::definition::{Code, Diagnostic, Origin};

/// Collects the diagnostics of checks against one catalog.
pub struct Linter<'a> {
    catalog: &'a Catalog,
    diagnostics: Vec<Diagnostic>,
}

impl<'a> Linter<'a> {
    pub fn new(catalog: &'a Catalog) -> Self {
        Self {
            catalog,
            diagnostics: Vec::new(),
        }
    }

    pub fn catalog(&self) -> &'a Catalog {
        self.catalog
    }

    /// Adds a diagnostic at the line of `origin`.
    pub fn report(
        &mut self,
        code: Code,
        origin: &Origin,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) {
        self.push(Diagnostic::new(code, origin, message, hint));
    }

    pub fn push(&mut self, diagnostic: Diagnostic) {
        self.diagnostics.push(diagnostic);
    }

    pub fn extend(&mut self, diagnostics: impl IntoIterator<Item = Diagnostic>) {
        self.diagnostics.extend(diagnostics);
    }

    /// Removes the diagnostics so far that `keeps` rejects.
    pub fn retain(&mut self, keeps: impl FnMut(&Diagnostic) -> bool) {
        self.diagnostics.retain(keeps);
    }

    /// Gives another code to the diagnostics so far that have the code `old`.
    pub fn recode(&mut self, old: Code, new: Code) {
        for diagnostic in &mut self.diagnostics {
            if diagnostic.code == old {
                diagnostic.code = new;
            }
        }
    }

    /// Returns the diagnostics in file and line order, without duplicates and without those that
    /// the `lint.ignore` setting silences. Errors cannot be silenced.
    pub fn finish(self) -> Vec<Diagnostic> {
        let ignored = &self.catalog.settings.ignored_codes;
        let mut diagnostics = self.diagnostics;
        diagnostics.retain(|diagnostic| {
            diagnostic.prevents_running() || !ignored.contains(&diagnostic.code)
        });
        diagnostics.sort_by(|a, b| {
            (&a.path, a.line, a.column, &a.message).cmp(&(&b.path, b.line, b.column, &b.message))
        });
        diagnostics.dedup();
        diagnostics
    }
}
