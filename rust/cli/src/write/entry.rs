//! One file on its way from its old text to its new.

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};
use miette::{Report, Result, bail, miette};
use serde::{Deserialize, Serialize};
use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, OpenOptionsExt};

#[derive(Serialize, Deserialize)]
pub struct Entry {
    /// Relative to the root.
    pub name: Utf8PathBuf,
    pub old: Vec<u8>,
    pub new: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Old,
    New,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Is(Side),
    /// Writing stopped halfway.
    Torn,
    /// Someone else changed it; with the text that they started from, if that is plain.
    Edited(Option<Side>),
}

impl Entry {
    fn text(&self, side: Side) -> &[u8] {
        if side == Side::Old { &self.old } else { &self.new }
    }

    /// Opens and reads the file, if it is a regular one that is reached from `root` through no link.
    fn open(&self, root: &Utf8Path, write: bool) -> io::Result<(File, Vec<u8>)> {
        let path = root.join(&self.name);
        let descends = self.name.components().all(|part| matches!(part, Utf8Component::Normal(_)));
        if !descends || path.canonicalize_utf8()? != path || !path.is_file() {
            return Err(io::Error::other("it is not a regular file under the root"));
        }
        let mut file =
            File::options().read(true).write(write).custom_flags(libc::O_NOFOLLOW).open(path)?;
        // The superuser can open such a file, but its owner still means it to stay.
        if write && file.metadata()?.permissions().readonly() {
            return Err(io::Error::other("it is read-only"));
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        Ok((file, bytes))
    }

    fn unwritable(&self, error: io::Error) -> Report {
        miette!("cannot write {}: {error}", self.name)
    }

    pub fn open_unchanged(&self, root: &Utf8Path) -> Result<File> {
        let (file, bytes) = self.open(root, true).map_err(|error| self.unwritable(error))?;
        if bytes != self.old {
            bail!(help = "run the command again", "{} changed since it was read", self.name);
        }
        Ok(file)
    }

    /// Replaces the old text, and nothing else, with the new.
    pub fn advance(&self, root: &Utf8Path) -> Result<()> {
        overwrite(&self.open_unchanged(root)?, &self.new).map_err(|error| self.unwritable(error))
    }

    /// Gives the file one of its two texts, unless someone else has changed it.
    pub fn restore(&self, root: &Utf8Path, side: Side) -> Result<()> {
        let is_due = |state| state != State::Is(side) && !matches!(state, State::Edited(_));
        let write = || {
            let (file, bytes) = self.open(root, true)?;
            if is_due(self.classify(&bytes)) { overwrite(&file, self.text(side)) } else { Ok(()) }
        };
        if is_due(self.state(root)?) {
            write().map_err(|error| self.unwritable(error))?;
        }
        Ok(())
    }

    pub fn state(&self, root: &Utf8Path) -> Result<State> {
        match self.open(root, false) {
            Ok((_, bytes)) => Ok(self.classify(&bytes)),
            Err(error)
                if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::Other) =>
            {
                Ok(State::Edited(None))
            }
            Err(error) => {
                bail!("cannot read {}: {error}", self.name);
            }
        }
    }

    fn classify(&self, bytes: &[u8]) -> State {
        let sides = [Side::Old, Side::New];
        if let Some(side) = sides.into_iter().find(|&side| self.text(side) == bytes) {
            return State::Is(side);
        }
        let is_ours = |(at, byte)| [self.old.get(at), self.new.get(at)].contains(&Some(byte));
        let is_mixture = bytes.len() >= self.old.len().min(self.new.len())
            && bytes.iter().enumerate().all(is_ours);
        if is_mixture { State::Torn } else { State::Edited(self.origin(bytes)) }
    }

    /// The side with which an edited text agrees about every line that tells the two apart.
    fn origin(&self, edited: &[u8]) -> Option<Side> {
        let lines = |text| <[u8]>::split(text, |&byte| byte == b'\n').collect::<HashSet<_>>();
        let (old, new, edited) = (lines(&self.old), lines(&self.new), lines(edited));
        let agrees = |side: &HashSet<_>| {
            old.symmetric_difference(&new).all(|line| side.contains(line) == edited.contains(line))
        };
        match (agrees(&old), agrees(&new)) {
            (true, false) => Some(Side::Old),
            (false, true) => Some(Side::New),
            _ => None,
        }
    }
}

/// The file is cut last, so that on a full disk the old text still has room to come back.
fn overwrite(file: &File, text: &[u8]) -> io::Result<()> {
    file.write_all_at(text, 0)?;
    file.set_len(text.len() as u64)?;
    file.sync_data()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(name: &str) -> Entry {
        Entry { name: name.into(), old: b"a\nf(1);\nz\n".into(), new: b"a\nf(1, 2);\nz\n".into() }
    }

    #[test]
    fn a_write_that_stops_at_any_byte_is_not_taken_for_an_edit() {
        let entry = entry("a.cu");
        for (from, to) in [(&entry.old, &entry.new), (&entry.new, &entry.old)] {
            for cut in 0..=to.len() {
                let torn = [&to[..cut], from.get(cut..).unwrap_or_default()].concat();
                assert!(!matches!(entry.classify(&torn), State::Edited(_)), "{cut}");
            }
        }
    }

    #[test]
    fn an_edit_is_traced_to_the_text_it_began_from() {
        let state = |text: &str| entry("a.cu").classify(text.as_bytes());
        assert_eq!(state("b\nf(1);\nz\n"), State::Edited(Some(Side::Old)));
        assert_eq!(state("a\nf(1, 2);\nz\nmore\n"), State::Edited(Some(Side::New)));
        assert_eq!(state("a\nf(3);\nz\n"), State::Edited(None));
        assert_eq!(state(""), State::Edited(None));
    }

    #[test]
    fn no_name_leads_out_of_the_root() {
        let directory = tempfile::tempdir().unwrap();
        let above = Utf8PathBuf::try_from(directory.path().canonicalize().unwrap()).unwrap();
        let (root, outside) = (above.join("root"), above.join("outside"));
        std::fs::create_dir(&root).unwrap();
        std::os::unix::fs::symlink(&outside, root.join("file")).unwrap();
        std::os::unix::fs::symlink(&above, root.join("directory")).unwrap();
        for name in ["../outside", outside.as_str(), "file", "directory/outside"] {
            let entry = entry(name);
            std::fs::write(&outside, &entry.old).unwrap();
            assert!(entry.advance(&root).is_err(), "{name}");
            entry.restore(&root, Side::New).unwrap();
            assert_eq!(std::fs::read(&outside).unwrap(), entry.old, "{name}");
        }
    }
}
