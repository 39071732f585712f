//! Finds and loads a project's rules.

use crate::Disk;
use camino::{Utf8Path, Utf8PathBuf};
use cudaxform_engine::{RuleError, Rules, Settings};

/// The nearest `rules.toml` at or above `directory`.
pub fn nearest_rules(directory: &Utf8Path) -> Option<Utf8PathBuf> {
    directory.ancestors().map(|above| above.join("rules.toml")).find(|path| path.is_file())
}

/// `name` is a path or `builtin:NAME`.
pub fn load_rules(name: &Utf8Path, with: &Settings) -> Result<Rules, RuleError> {
    load_rules_from(&Disk::default(), name, with)
}

pub fn load_rules_from(disk: &Disk, name: &Utf8Path, with: &Settings) -> Result<Rules, RuleError> {
    Rules::load(name, with, &mut |path, limit| {
        let real_path = path.canonicalize_utf8()?;
        disk.read_uncached(&real_path, limit as u64).map(|bytes| (real_path, bytes))
    })
}

/// The rule files as a dependency file must list them: through their symlinks, since a build
/// system would otherwise not notice one that gets a new target.
pub fn get_rule_dependencies(rules: &Rules) -> Vec<Utf8PathBuf> {
    let paths = rules.named_paths.iter().flat_map(camino::absolute_utf8).flat_map(|path| {
        if path.ancestors().any(Utf8Path::is_symlink) { Ok(path) } else { path.canonicalize_utf8() }
    });
    Vec::from_iter(paths.collect::<indexmap::IndexSet<_>>())
}
