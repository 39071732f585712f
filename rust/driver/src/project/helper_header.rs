//! Reads the header that a rule file names as its `helper_header`.

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};
use cudaxform_engine::{HelperHeader, Rules};
use miette::{Result, bail, miette};

/// Makes `rules` write their helpers to the header that they name, if any.
pub fn open_helper_header(rules: &mut Rules, root: &Utf8Path) -> Result<()> {
    let Some(named) = &rules.helper_header_path else { return Ok(()) };
    let mut path = Utf8PathBuf::new();
    for component in root.join(named).components() {
        match component {
            Utf8Component::ParentDir => drop(path.pop()),
            _ => path.push(component),
        }
    }
    let existing = path.ancestors().find(|it| it.symlink_metadata().is_ok()).unwrap_or(&path);
    let has_no_symlink = existing.canonicalize_utf8().is_ok_and(|real_path| real_path == existing);
    let is_header = matches!(path.extension(), Some("h" | "hh" | "hpp" | "hxx" | "cuh"));
    if !path.starts_with(root) || !has_no_symlink || !is_header || rules.excludes(&path, root) {
        bail!(
            help = "name a .h, .hpp or .cuh file under the root that is not excluded or behind a symlink",
            "`helper_header` is {path}, which cudaxform may not write"
        );
    }
    let text = (existing == path).then(|| std::fs::read(&path)).transpose();
    let text = text.map_err(|error| miette!("cannot read the `helper_header` {path}: {error}"))?;
    rules.helper_header = Some(HelperHeader { path, text: text.map(Into::into) });
    Ok(())
}
