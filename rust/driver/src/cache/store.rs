//! A directory of results that can all be made again. Whatever is wrong with an entry is a miss.

use crate::{Input, State};
use bytemuck::Pod;
use camino::{Utf8Path, Utf8PathBuf};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::time::{Duration, SystemTime};

/// Above this many bytes, the entries used longest ago are removed.
const LARGEST: u64 = 2 << 30;
/// Entries get these extensions, and nothing else in the directory is ever removed.
const EXTENSIONS: [&str; 13] = [
    "facts", "unit", "inputs", "pch", "prelude", "misfit", "survey", "nodes", "tokens", "tables",
    "lock", "part", "probe",
];
const HOUR: Duration = Duration::from_secs(3600);

#[derive(Clone)]
pub struct Cache {
    pub directory: Utf8PathBuf,
}

/// An entry that holds records as they are in memory, and what tells whether it is still that one.
#[derive(Serialize, Deserialize)]
pub(crate) struct Table {
    path: Utf8PathBuf,
    records: usize,
    checksum: u32,
}

impl Table {
    pub fn get<T: Pod>(&self) -> Option<Vec<T>> {
        // Room for more, which costs nothing until it is used, saves a copy of all.
        let mut records = bytemuck::zeroed_vec(2 * self.records);
        records.truncate(self.records);
        let (mut file, mut checksum) = (File::open(&self.path).ok()?, crc32fast::Hasher::new());
        for piece in bytemuck::cast_slice_mut::<T, u8>(&mut records).chunks_mut(256 << 10) {
            file.read_exact(piece).ok()?;
            checksum.update(piece);
        }
        Cache::mark_used(&self.path);
        (checksum.finalize() == self.checksum).then_some(records)
    }
}

/// Makes a directory if need be, and checks that only this user can write to it.
pub fn create_private_directory(directory: &Utf8Path) -> io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
    let metadata = directory.metadata()?;
    let private =
        metadata.uid() == rustix::process::geteuid().as_raw() && metadata.mode() & 0o022 == 0;
    if private { Ok(()) } else { Err(io::Error::other("other users can write to it")) }
}

impl Cache {
    /// `CUDAXFORM_CACHE`, else the user's cache directory. None if that is `off`.
    pub fn location() -> Option<Utf8PathBuf> {
        let variable = |name| {
            std::env::var(name).ok().filter(|value| !value.is_empty()).map(Utf8PathBuf::from)
        };
        let usual = || {
            Some(
                variable("XDG_CACHE_HOME")
                    .or_else(|| Some(variable("HOME")?.join(".cache")))?
                    .join("cudaxform"),
            )
        };
        camino::absolute_utf8(
            variable("CUDAXFORM_CACHE").or_else(usual).filter(|directory| directory != "off")?,
        )
        .ok()
    }

    /// None if the cache is off, or cannot be kept private.
    pub fn open() -> Option<Cache> {
        Cache::location()
            .filter(|directory| create_private_directory(directory).is_ok())
            .map(|directory| Cache { directory })
    }

    pub fn path(&self, key: &impl Serialize, extension: &str) -> Utf8PathBuf {
        let key = postcard::to_vec(key).expect("keys are plain data");
        self.directory.join(format!("{}.{extension}", &blake3::hash(&key).to_hex()[..32]))
    }

    pub fn get<T: DeserializeOwned>(path: &Utf8Path) -> Option<T> {
        let value = postcard::from_bytes(&Cache::read_encoded(path)?).ok()?;
        Cache::mark_used(path);
        Some(value)
    }

    /// The serialized value of an entry, if it is intact.
    pub fn read_encoded(path: &Utf8Path) -> Option<Vec<u8>> {
        let bytes = fs::read(path).ok()?;
        let (checksum, body) = bytes.split_first_chunk()?;
        (crc32fast::hash(body).to_le_bytes() == *checksum).then_some(())?;
        lz4_flex::block::decompress_size_prepended(body).ok()
    }

    /// Keeps an entry from being the first to go.
    pub fn mark_used(path: &Utf8Path) {
        let now = SystemTime::now();
        let is_stale = |file: &File| {
            file.metadata().and_then(|about| about.accessed()).is_ok_and(|used| used + HOUR < now)
        };
        if let Some(file) = File::open(path).ok().filter(is_stale) {
            let _ = file.set_times(fs::FileTimes::new().set_accessed(now));
        }
    }

    /// A cache that cannot be written only costs time, so failures are not reported.
    pub fn put(&self, path: &Utf8Path, value: &impl Serialize) {
        if let Ok(body) = postcard::to_vec(value) {
            self.put_encoded(path, &body);
        }
    }

    pub(crate) fn put_encoded(&self, path: &Utf8Path, body: &[u8]) {
        let body = lz4_flex::block::compress_prepend_size(body);
        let _ = self.write(path, &[&crc32fast::hash(&body).to_le_bytes(), &body]);
    }

    pub(crate) fn put_table<T: Pod>(&self, path: &Utf8Path, records: &[T]) -> Option<Table> {
        let bytes = bytemuck::cast_slice(records);
        self.write(path, &[bytes]).ok()?;
        let checksum = crc32fast::hash(bytes);
        Some(Table { path: path.to_owned(), records: records.len(), checksum })
    }

    fn write(&self, path: &Utf8Path, parts: &[&[u8]]) -> io::Result<()> {
        let mut file = tempfile::Builder::new().suffix(".part").tempfile_in(&self.directory)?;
        parts.iter().try_for_each(|part| file.write_all(part))?;
        Ok(file.persist(path).map(drop)?)
    }

    /// One input that stands for many, which the entries of many files would otherwise repeat.
    pub fn put_inputs(&self, inputs: &[Input]) -> Input {
        let path = self.path(&inputs, "inputs");
        self.put(&path, &inputs);
        Input { path: path.into_string(), state: State::List }
    }

    /// Whether this was asked of the same key before.
    pub fn is_repeated(&self, key: &impl Serialize) -> bool {
        File::create_new(self.path(key, "lock")).is_err()
    }

    /// Whether the first to ask this of the same key was another.
    pub fn is_shared(&self, key: &impl Serialize, asker: &Utf8Path) -> bool {
        let path = self.path(key, "lock");
        let first =
            File::create_new(&path).and_then(|mut file| file.write_all(asker.as_str().as_bytes()));
        first.is_err() && fs::read(path).is_ok_and(|first| first != asker.as_str().as_bytes())
    }

    /// Holds off other processes that would make the same entry, until the file is dropped.
    pub fn lock(&self, path: &Utf8Path) -> Option<File> {
        File::create(path.with_extension("lock")).ok().filter(|file| file.lock().is_ok())
    }

    /// Each entry with its size, the one used longest ago first.
    fn entries(&self) -> Vec<(SystemTime, u64, Utf8PathBuf)> {
        let is_entry = |path: &Utf8Path| {
            let hashed =
                path.file_stem().is_some_and(|stem| stem.len() == 32 || stem.starts_with(".tmp"));
            hashed && path.extension().is_some_and(|extension| EXTENSIONS.contains(&extension))
        };
        let files = self
            .directory
            .read_dir_utf8()
            .into_iter()
            .flatten()
            .flatten()
            .filter(|entry| is_entry(entry.path()));
        let described = files.filter_map(|entry| {
            let about = entry.metadata().ok()?;
            Some((
                about.accessed().ok()?.max(about.modified().ok()?),
                about.len(),
                entry.into_path(),
            ))
        });
        let mut entries: Vec<_> = described.collect();
        entries.sort();
        entries
    }

    pub fn size(&self) -> u64 {
        self.entries().iter().map(|(_, size, _)| size).sum()
    }

    /// Removes entries until at most `limit` bytes are left. Returns the bytes freed.
    pub fn shrink_to(&self, limit: u64) -> u64 {
        let entries = self.entries();
        let total: u64 = entries.iter().map(|(_, size, _)| size).sum();
        let mut freed = 0;
        for (_, size, path) in entries {
            if (limit == 0 || total - freed > limit) && fs::remove_file(path).is_ok() {
                freed += size;
            }
        }
        freed
    }

    /// Keeps the cache within its limit, looking at most once a minute.
    pub fn trim(&self) {
        let stamp = self.path(&"trimmed", "lock");
        let age = stamp
            .metadata()
            .and_then(|about| about.modified())
            .ok()
            .and_then(|then| then.elapsed().ok());
        if age.is_none_or(|age| age > Duration::from_secs(60)) && fs::write(&stamp, b".").is_ok() {
            self.shrink_to(LARGEST);
        }
    }
}
