//! Writes rewritten files: all of them, or none.
//!
//! Files are overwritten in place, which keeps their modes, owners, attributes and links. Before
//! the first is touched, a journal holds the old and new text of each, so that a failure is undone
//! at once and a kill by the next run.

mod entry;
mod journal;
mod lock;
mod recover;

pub use lock::{Access, Lock};
pub use recover::claim;

use camino::Utf8Path;
use cudaxform_engine::Rewrite;
use entry::{Entry, Side};
use journal::Journal;
use miette::{Context, IntoDiagnostic, Result, bail};
use std::collections::HashMap;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;

/// The caller holds the [`Lock`] for writing under `root`.
pub fn all(root: &Utf8Path, rewrites: &[Rewrite]) -> Result<()> {
    if rewrites.is_empty() {
        return Ok(());
    }
    let _delay = cudaxform_driver::interrupt::delay();
    // A new file is created empty, so that the journal treats it like any other.
    let new_files = rewrites.iter().filter(|it| it.original.is_empty() && !it.path.exists());
    let new_paths: Vec<_> = new_files.map(|it| it.path.as_path()).collect();
    let result = new_paths
        .iter()
        .try_for_each(|path| create_file(path))
        .and_then(|()| overwrite_files(root, rewrites));
    for path in
        new_paths.iter().filter(|it| result.is_err() && it.metadata().is_ok_and(|it| it.len() == 0))
    {
        let _ = std::fs::remove_file(path);
    }
    result
}

fn create_file(path: &Utf8Path) -> Result<()> {
    let created = path
        .parent()
        .map_or(Ok(()), std::fs::create_dir_all)
        .and_then(|()| std::fs::File::create_new(path));
    created
        .map(drop)
        .map_err(|error| miette::miette!("nothing was written: cannot create {path}: {error}"))
}

fn overwrite_files(root: &Utf8Path, rewrites: &[Rewrite]) -> Result<()> {
    let entries = entries(root, rewrites).wrap_err("nothing was written")?;
    let journal = Journal::begin(root, entries).wrap_err("nothing was written")?;
    for (index, entry) in journal.entries.iter().enumerate() {
        let Err(failure) = entry.advance(root) else { continue };
        for touched in &journal.entries[..=index] {
            touched.restore(root, Side::Old).wrap_err_with(|| {
                format!("{failure}, and undoing the rest failed too; the next run will undo it")
            })?;
        }
        journal.end()?;
        return Err(failure.wrap_err("nothing was changed"));
    }
    journal.end()
}

fn identity(file: &Metadata) -> (u64, u64) {
    (file.dev(), file.ino())
}

/// One entry for each file, however many names it has, if all of them can be written.
fn entries(root: &Utf8Path, rewrites: &[Rewrite]) -> Result<Vec<Entry>> {
    let mut entries: Vec<Entry> = Vec::new();
    let mut linked = HashMap::new();
    for rewrite in rewrites {
        let entry = Entry {
            name: rewrite.path.strip_prefix(root).into_diagnostic()?.to_owned(),
            old: rewrite.original.to_vec(),
            new: rewrite.result(),
        };
        let file = entry.open_unchanged(root)?.metadata().into_diagnostic()?;
        if file.nlink() > 1 {
            let (first, _) =
                *linked.entry(identity(&file)).or_insert((entries.len(), file.nlink()));
            match entries.get(first) {
                Some(same) if same.new == entry.new => continue,
                Some(other) => {
                    bail!(
                        help = "make them separate files",
                        "{} and {} are hard links to one file, and need different changes",
                        other.name,
                        entry.name
                    );
                }
                None => {}
            }
        }
        entries.push(entry);
    }
    if let Some(index) = linked_from_outside(root, linked) {
        bail!(
            help = "replace it with a copy of itself, or pass a --root that holds every link",
            "{} has a hard link outside {root}, which would change with it",
            entries[index].name
        );
    }
    Ok(entries)
}

/// Of files given with an index and their number of names, the first with a name outside `root`.
fn linked_from_outside(
    root: &Utf8Path,
    mut linked: HashMap<(u64, u64), (usize, u64)>,
) -> Option<usize> {
    if linked.is_empty() {
        return None;
    }
    let walk = ignore::WalkBuilder::new(root).standard_filters(false).build();
    for file in walk.flatten().flat_map(|entry| entry.metadata()) {
        if let Some((_, unseen)) = linked.get_mut(&identity(&file)) {
            *unseen = unseen.saturating_sub(1);
        }
    }
    linked.into_values().filter(|&(_, unseen)| unseen > 0).map(|(index, _)| index).min()
}
