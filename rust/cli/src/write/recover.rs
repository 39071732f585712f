//! Finishes or undoes an `apply` that was cut short.

use super::entry::{Entry, Side, State};
use super::journal::Journal;
use super::{Access, Lock};
use crate::report::{note, printable};
use camino::Utf8Path;
use miette::{Context, Report, Result, bail, miette};
use std::collections::BTreeSet;

/// Locks the tree under `root`, once no `apply` is left half done in it. One that was run with
/// another root is looked for above this one, and on the way to each of `sources`.
pub fn claim<'a>(
    root: &'a Utf8Path,
    sources: impl Iterator<Item = &'a Utf8Path>,
    access: Access,
) -> Result<Lock> {
    let mut roots = BTreeSet::from([root]);
    for file in sources.filter(|file| file.starts_with(root)) {
        // Stops at the first directory that is listed already, as its ancestors are too.
        file.ancestors().skip(1).all(|directory| roots.insert(directory));
    }
    loop {
        let lock = Lock::wait_for(root, access);
        if let Some(above) = root.ancestors().skip(1).find(|above| Journal::read(above).is_ok()) {
            bail!(
                help = format!("run once with --root {above}, which finishes or undoes it"),
                "an `apply` in {above} was cut short"
            );
        }
        let Some(unfinished) = roots.iter().find(|root| Journal::is_in(root)) else {
            return Ok(lock);
        };
        drop(lock);
        let _lock = Lock::wait_for(unfinished, Access::Write);
        recover(unfinished)?;
    }
}

fn recover(root: &Utf8Path) -> Result<()> {
    let _delay = cudaxform_driver::interrupt::delay();
    if Journal::discard_draft(root)? {
        note("an earlier `apply` was cut short before it changed anything");
    }
    if !Journal::is_in(root) {
        return Ok(());
    }
    let journal = Journal::read(root)?;
    let restore = || {
        let side = choose_side(root, &journal.entries)?;
        journal.entries.iter().try_for_each(|entry| entry.restore(root, side))?;
        journal.end().map(|()| side)
    };
    note(match restore().wrap_err("an earlier `apply` was cut short")? {
        Side::Old => "an earlier `apply` was cut short; its changes are now undone",
        Side::New => "an earlier `apply` was cut short; its changes are now complete",
    });
    Ok(())
}

/// Files that were edited since cannot be touched, so the others follow them.
fn choose_side(root: &Utf8Path, entries: &[Entry]) -> Result<Side> {
    let states = entries.iter().map(|entry| entry.state(root)).collect::<Result<Vec<_>>>()?;
    let mut chosen = None;
    for (entry, state) in entries.iter().zip(&states) {
        match *state {
            State::Edited(Some(side)) if chosen.is_none_or(|chosen| chosen == side) => {
                chosen = Some(side)
            }
            State::Edited(_) => return Err(conflict(root, entry)),
            State::Is(_) | State::Torn => {}
        }
    }
    let is_complete = states.iter().all(|state| *state == State::Is(Side::New));
    Ok(chosen.unwrap_or(if is_complete { Side::New } else { Side::Old }))
}

fn conflict(root: &Utf8Path, entry: &Entry) -> Report {
    let patch = cudaxform_engine::patch(&entry.name, &entry.old, &entry.new);
    let help = format!(
        "give the files that you edited all of their changes or none, and run again; or delete {} to keep the tree as it is. The change to this file is:\n{}",
        Journal::path(root),
        printable(&String::from_utf8_lossy(&patch))
    );
    miette!(
        help = help,
        "{} was edited or removed since, so the work can be neither finished nor undone",
        entry.name
    )
}
