//! Which files matter to the rules, as far as a path and unparsed text can tell.

use super::{On, Rule, RuleError, Rules, compile};
use camino::Utf8Path;
use cudaxform_facts::Source;

impl Rules {
    /// Adds `globs` to the rule file's `exclude`.
    pub fn add_exclusions(&mut self, globs: &[String]) -> Result<(), RuleError> {
        for glob in globs {
            self.exclude.push(compile::glob_set([glob.as_str()], true)?);
        }
        Ok(())
    }

    /// Whether `exclude` covers `path`, or all that a directory at `path` could hold.
    pub fn excludes_tree(&self, path: &Utf8Path, root: &Utf8Path) -> bool {
        self.excludes(path, root) || self.excludes(&path.join("*/*"), root)
    }

    /// False only if `rule` has no match in `source`, by its `files`, `name` and `table`.
    pub fn may_match(&self, rule: &Rule, root: &Utf8Path, source: &Source) -> bool {
        // The name of an include is a path, and `ns::*` has no last part to look for.
        let has_keywords = rule.on != On::Include
            && (rule.table.is_some()
                || rule.name.as_ref().is_some_and(|n| n.unqualified.len() == n.qualified.len()));
        source.path.starts_with(root)
            && !self.excludes(&source.path, root)
            && (rule.files.is_none() || self.may_find(rule, "files", root, source))
            && (!has_keywords || self.may_find(rule, "name", root, source))
    }
}
