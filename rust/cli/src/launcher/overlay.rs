//! Lets a compiler read other text in place of some files, while it names the files themselves.
//!
//! The texts live in memory, and `overlay.c`, preloaded into the compiler, opens them instead of
//! the originals. So no path changes, however an `#include` spells it, and nothing is left behind.
//! Each text holds a file descriptor, so those past a limit go into a temporary directory.

use camino::{Utf8Path, Utf8PathBuf};
use rustix::process::{Resource, getrlimit};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::process::Command;

/// Every compile under the overlay includes this header, which only the overlay supplies. So a
/// compiler that did not load the library fails, and cannot build the original text in silence.
pub const WITNESS: &str = env!("CUDAXFORM_WITNESS");
const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/overlay.so"));
const TABLE: &str = "CUDAXFORM_OVERLAY";
/// Also bounds the table, which is one environment variable and is searched at each `open`.
const MAX_TEXTS_IN_MEMORY: u64 = 256;

/// Files, each with the text that stands in for it.
pub type Texts = Vec<(Utf8PathBuf, Vec<u8>)>;

struct Entry {
    original: Utf8PathBuf,
    key: String,
    /// None if the text is in the [`SpillDirectory`].
    text: Option<File>,
}

/// Holds texts in files that are named by their keys.
struct SpillDirectory {
    directory: tempfile::TempDir,
    descriptor: File,
    /// Dropped last, so that a signal ends the process only after the directory is removed.
    _delay: cudaxform_driver::interrupt::Delay,
}

impl SpillDirectory {
    fn create() -> io::Result<SpillDirectory> {
        let _delay = cudaxform_driver::interrupt::delay();
        let directory = tempfile::Builder::new().prefix("cudaxform").tempdir()?;
        Ok(SpillDirectory { descriptor: File::open(directory.path())?, directory, _delay })
    }
}

pub struct Overlay {
    library: File,
    witness: File,
    entries: Vec<Entry>,
    spill_directory: Option<SpillDirectory>,
    has_headers: bool,
}

fn in_memory(bytes: &[u8]) -> io::Result<File> {
    let flags = rustix::fs::MemfdFlags::CLOEXEC;
    let mut file = File::from(rustix::fs::memfd_create("cudaxform", flags)?);
    file.write_all(bytes)?;
    Ok(file)
}

fn key(path: &Utf8Path) -> io::Result<String> {
    path.metadata().map(|file| format!("{}:{}", file.dev(), file.ino()))
}

/// CMake gives clang both a precompiled header and its source.
fn is_redundant_precompiled_header(words: &[OsString]) -> bool {
    words[..3] == ["-Xclang", "-include-pch", "-Xclang"] && words[4..] == ["-Xclang", "-include"]
}

impl Overlay {
    /// Whether this process itself reads through an overlay.
    pub fn is_active() -> bool {
        std::env::var_os(TABLE).is_some()
    }

    /// None if there is no text. `sources` are the files that are not headers.
    pub fn new(texts: Texts, sources: &[Utf8PathBuf]) -> io::Result<Option<Overlay>> {
        if texts.is_empty() {
            return Ok(None);
        }
        let has_headers = texts.iter().any(|(path, _)| !sources.contains(path));
        let descriptor_limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        let capacity = MAX_TEXTS_IN_MEMORY.min(descriptor_limit / 4) as usize;
        let spill_directory = (texts.len() > capacity).then(SpillDirectory::create).transpose()?;
        let entries = texts.into_iter().enumerate().map(|(index, (original, bytes))| {
            let key = key(&original)?;
            let text = match spill_directory.as_ref().filter(|_| index >= capacity) {
                Some(spill) => {
                    fs::write(spill.directory.path().join(&key), bytes).map(|()| None)?
                }
                None => Some(in_memory(&bytes)?),
            };
            Ok(Entry { original, key, text })
        });
        Ok(Some(Overlay {
            library: in_memory(LIBRARY)?,
            witness: in_memory(b"// Included by `cudaxform run`.\n")?,
            entries: entries.collect::<io::Result<_>>()?,
            spill_directory,
            has_headers,
        }))
    }

    /// The compile that `words` spell, under the overlay, which must outlive it.
    pub fn command(&self, mut words: Vec<OsString>) -> io::Result<Command> {
        let process = fs::read_link("/proc/self")?;
        let path = |file: &File| format!("/proc/{}/fd/{}", process.display(), file.as_raw_fd());
        let mut table = format!(";witness={};", path(&self.witness));
        for entry in &self.entries {
            table.extend(entry.text.iter().map(|text| format!("{}={};", entry.key, path(text))));
        }
        if let Some(spill) = &self.spill_directory {
            table += &format!("directory={};", path(&spill.descriptor));
        }
        let mut preload = OsString::from(path(&self.library) + " ");
        preload.push(std::env::var_os("LD_PRELOAD").unwrap_or_default());
        // A precompiled header holds the original text, so the compiler must read its source.
        if self.has_headers
            && let Some(at) = words.windows(6).position(is_redundant_precompiled_header)
        {
            words.drain(at..at + 4);
        }
        let mut compiler = create_command(&words);
        compiler.env(TABLE, table).env("LD_PRELOAD", preload).args(["-include", WITNESS]);
        compiler.envs(self.has_headers.then_some(("CUDAXFORM_HIDDEN", ".gch")));
        Ok(compiler)
    }

    /// A file that has since been saved anew, and that the overlay therefore no longer covers.
    pub fn bypassed(&self) -> Option<&Utf8Path> {
        let is_covered = |entry: &Entry| key(&entry.original).is_ok_and(|key| key == entry.key);
        self.entries.iter().find(|entry| !is_covered(entry)).map(|entry| entry.original.as_path())
    }
}

pub fn create_command(words: &[OsString]) -> Command {
    let mut process = Command::new(&words[0]);
    process.args(&words[1..]);
    process
}
