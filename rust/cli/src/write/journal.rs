//! The file that holds both texts of everything that an `apply` is writing.

use super::entry::Entry;
use camino::{Utf8Path, Utf8PathBuf};
use miette::{Result, miette};
use std::fs::{self, File, Metadata};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};

const NAME: &str = ".cudaxform-journal";
/// Its name until it is complete; no source has been touched by then.
const DRAFT: &str = ".cudaxform-journal.part";

pub struct Journal {
    root: Utf8PathBuf,
    pub entries: Vec<Entry>,
}

/// The first line names the very file that it is in, which no copy or checkout can.
fn heading(file: &Metadata) -> String {
    let born = file.created().ok().and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
    format!("cudaxform journal 1 {} {}\n", file.ino(), born.unwrap_or_default().as_nanos())
}

impl Journal {
    pub fn path(root: &Utf8Path) -> Utf8PathBuf {
        root.join(NAME)
    }

    /// Whether a run has left a journal, or the start of one.
    pub fn is_in(root: &Utf8Path) -> bool {
        [NAME, DRAFT].iter().any(|name| root.join(name).symlink_metadata().is_ok())
    }

    /// When this returns, the journal would survive a power cut.
    pub fn begin(root: &Utf8Path, entries: Vec<Entry>) -> Result<Journal> {
        let (draft, path) = (root.join(DRAFT), Journal::path(root));
        let failure = |error| miette!("cannot write {path}: {error}");
        let mut file = File::options()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(&draft)
            .map_err(failure)?;
        let mut write = || {
            let mut bytes = heading(&file.metadata()?).into_bytes();
            postcard::to_extend(&entries, &mut bytes).map_err(io::Error::other)?;
            file.write_all(&bytes)?;
            file.sync_all()?;
            fs::rename(&draft, &path)?;
            match File::open(root)?.sync_all() {
                // Some network file systems cannot sync a directory.
                Err(error) if error.kind() == io::ErrorKind::InvalidInput => Ok(()),
                synced => synced,
            }
        };
        if let Err(error) = write() {
            let _ = fs::remove_file(&draft).or_else(|_| fs::remove_file(&path));
            return Err(failure(error));
        }
        Ok(Journal { root: root.to_owned(), entries })
    }

    /// Removes an incomplete journal. Returns whether there was one.
    pub fn discard_draft(root: &Utf8Path) -> Result<bool> {
        let draft = root.join(DRAFT);
        match fs::remove_file(&draft) {
            Ok(()) => Ok(true),
            Err(_) if draft.symlink_metadata().is_err() => Ok(false),
            Err(error) => Err(miette!("cannot remove {draft}: {error}")),
        }
    }

    /// Fails unless this user's cudaxform wrote the journal, in this place.
    pub fn read(root: &Utf8Path) -> Result<Journal> {
        let path = Journal::path(root);
        let read = || {
            let about = path.symlink_metadata().ok()?;
            if !about.is_file() || about.uid() != rustix::process::geteuid().as_raw() {
                return None;
            }
            let mut bytes = Vec::new();
            File::open(&path).ok()?.read_to_end(&mut bytes).ok()?;
            postcard::from_bytes(bytes.strip_prefix(heading(&about).as_bytes())?).ok()
        };
        let entries = read().ok_or_else(|| {
            miette!(
                help = "if an `apply` was cut short, let its user run cudaxform where that happened; otherwise delete the file",
                "{path} is another user's, or came with a copy or a checkout, so it is not followed"
            )
        })?;
        Ok(Journal { root: root.to_owned(), entries })
    }

    pub fn end(&self) -> Result<()> {
        let path = Journal::path(&self.root);
        fs::remove_file(&path).map_err(|error| miette!("cannot remove {path}: {error}"))
    }
}
