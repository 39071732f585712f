//! Follows `#include` lines without a preprocessor, for guesses that a parse then confirms.

use crate::Disk;
use crate::cache::Text;
use camino::{Utf8Path, Utf8PathBuf};
use cudaxform_commands::Compilation;
use indexmap::IndexSet;

pub struct Include<'t> {
    pub name: &'t str,
    pub angled: bool,
    pub offset: usize,
}

pub fn includes(text: &[u8]) -> impl Iterator<Item = Include<'_>> {
    memchr::memmem::find_iter(text, b"include").filter_map(|offset| {
        let before = text[..offset].trim_ascii_end().strip_suffix(b"#")?;
        before
            .iter()
            .rev()
            .take_while(|&&byte| byte != b'\n')
            .all(|byte| !byte.is_ascii_graphic())
            .then_some(())?;
        let (&open, rest) = text[offset + "include".len()..].trim_ascii_start().split_first()?;
        let length =
            memchr::memchr3(b'"', b'>', b'\n', rest).filter(|_| matches!(open, b'"' | b'<'))?;
        Some(Include { name: str::from_utf8(&rest[..length]).ok()?, angled: open == b'<', offset })
    })
}

impl Include<'_> {
    /// The project's file that this names; None for a system header.
    pub fn resolve(
        &self,
        includer: &Utf8Path,
        compilation: &Compilation,
        disk: &Disk,
    ) -> Option<Text> {
        disk.text(&self.search(includer, compilation, &[], disk)?)
    }

    /// Also looks in the library directories that the command gave as `-I`.
    pub fn resolve_with_libraries(
        &self,
        includer: &Utf8Path,
        compilation: &Compilation,
        disk: &Disk,
    ) -> Option<Utf8PathBuf> {
        self.search(includer, compilation, &compilation.libraries.directories, disk)
    }

    fn search(
        &self,
        includer: &Utf8Path,
        compilation: &Compilation,
        last_directories: &[Utf8PathBuf],
        disk: &Disk,
    ) -> Option<Utf8PathBuf> {
        let directories = compilation
            .flags
            .iter()
            .filter_map(|flag| flag.strip_prefix("-I").or(flag.strip_prefix("-iquote")))
            .chain(last_directories.iter().map(|directory| directory.as_str()));
        let beside = includer.parent().filter(|_| !self.angled).map(Utf8Path::as_str);
        let mut paths = beside
            .into_iter()
            .chain(directories)
            .map(|directory| compilation.directory.join(directory).join(self.name));
        paths.find(|path| disk.exists(path.as_str()))
    }
}

/// A file and the project's files that it includes, under any condition.
pub fn closure(file: &Utf8Path, compilation: &Compilation, disk: &Disk) -> IndexSet<Utf8PathBuf> {
    let mut files: IndexSet<_> = disk.text(file).map(|text| text.real_path).into_iter().collect();
    let mut next = 0;
    while let Some(text) = files.get_index(next).and_then(|file| disk.text(file)) {
        next += 1;
        let found = includes(&text.bytes)
            .filter_map(|include| include.resolve(&text.real_path, compilation, disk));
        files.extend(found.map(|text| text.real_path));
    }
    files
}
