//! The file system as one session sees it, and whether the inputs of a parse are still current.

use crate::{Cache, Input, State};
use camino::{Utf8Path, Utf8PathBuf};
use cudaxform_commands::RealPaths;
use rustc_hash::{FxHashMap, FxHashSet};
use std::ffi::OsString;
use std::io::{self, Read};
use std::sync::{Arc, PoisonError, RwLock};

/// Offsets are 32 bits wide, and no source that people edit comes near this.
pub const LARGEST_SOURCE: u64 = 256 << 20;

type Memo<V> = RwLock<FxHashMap<String, V>>;

#[derive(Clone)]
pub struct Text {
    pub real_path: Utf8PathBuf,
    pub bytes: Arc<[u8]>,
    pub hash: blake3::Hash,
}

/// The file system as one run sees it: each file is looked at once.
#[derive(Default)]
pub struct Disk {
    real_paths: RealPaths,
    states: Memo<State>,
    texts: Memo<Option<Text>>,
    listings: Memo<Arc<FxHashSet<OsString>>>,
    current_lists: Memo<()>,
    pub(crate) overlay: Option<Utf8PathBuf>,
}

fn get_or_compute<V: Clone>(memo: &Memo<V>, key: &str, find: impl FnOnce() -> V) -> V {
    if let Some(known) = memo.read().unwrap_or_else(PoisonError::into_inner).get(key) {
        return known.clone();
    }
    let found = find();
    memo.write()
        .unwrap_or_else(PoisonError::into_inner)
        .entry(key.to_owned())
        .or_insert(found)
        .clone()
}

impl Disk {
    /// The files in `overlay`, each under its real path, stand in for the real ones.
    pub fn with_overlay(overlay: Option<Utf8PathBuf>) -> Disk {
        Disk { overlay, ..Disk::default() }
    }

    /// At most `limit` bytes of the file at `real_path`, which are not kept in memory.
    pub fn read_uncached(&self, real_path: &Utf8Path, limit: u64) -> io::Result<Vec<u8>> {
        let copy = self.overlay.as_ref().map(|directory| format!("{directory}{real_path}"));
        copy.and_then(|copy| read_file(copy.as_str().into(), limit).ok())
            .map_or_else(|| read_file(real_path, limit), Ok)
    }

    pub fn get_real_path(&self, path: &Utf8Path) -> Option<Utf8PathBuf> {
        self.real_paths.resolve(path)
    }

    pub fn text(&self, path: &Utf8Path) -> Option<Text> {
        get_or_compute(&self.texts, path.as_str(), || {
            let real_path = self.get_real_path(path)?;
            if real_path.as_str() != path.as_str() {
                return self.text(&real_path);
            }
            let bytes: Arc<[u8]> = self.read_uncached(path, LARGEST_SOURCE + 1).ok()?.into();
            (bytes.len() as u64 <= LARGEST_SOURCE).then(|| Text {
                real_path,
                hash: blake3::hash(&bytes),
                bytes,
            })
        })
    }

    /// One listing of a directory answers the many questions about headers that are not in it.
    pub fn exists(&self, path: &str) -> bool {
        let (directory, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
        if matches!(name, "" | "." | "..") {
            return self.state(path) != State::Absent;
        }
        let list = || {
            Arc::new(
                std::fs::read_dir(directory)
                    .into_iter()
                    .flatten()
                    .flatten()
                    .map(|entry| entry.file_name())
                    .collect(),
            )
        };
        get_or_compute(&self.listings, directory, list).contains(std::ffi::OsStr::new(name))
            && self.state(path) != State::Absent
    }

    fn state(&self, path: &str) -> State {
        get_or_compute(&self.states, path, || State::of(path))
    }

    pub fn is_current(&self, input: &Input) -> bool {
        match &input.state {
            State::Absent => !self.exists(&input.path),
            State::Content(real_path, hash) => self
                .text(input.path.as_str().into())
                .is_some_and(|text| text.real_path == *real_path && text.hash == *hash),
            State::List => self.is_list_current(&input.path),
            state => self.state(&input.path) == *state,
        }
    }

    /// A list that is missing may yet be written, so only a yes is remembered.
    fn is_list_current(&self, path: &str) -> bool {
        if self.current_lists.read().unwrap_or_else(PoisonError::into_inner).contains_key(path) {
            return true;
        }
        let list = Cache::get::<Vec<Input>>(path.into());
        let is_current = list.is_some_and(|list| list.iter().all(|input| self.is_current(input)));
        if is_current {
            get_or_compute(&self.current_lists, path, || ());
        }
        is_current
    }
}

/// At most `limit` bytes of a regular file; a pipe or a device could block or never end.
fn read_file(path: &Utf8Path, limit: u64) -> io::Result<Vec<u8>> {
    let metadata = path.metadata()?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::with_capacity(metadata.len().min(limit) as usize + 1);
    std::fs::File::open(path)?.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}
