//! Precompiled system headers.
//!
//! One is built without the project's include directories and with few of its macros, so that many
//! files can share it. It may also hold headers that a file includes later, or not at all.

use super::files::{FileId, Reached};
use super::header::Header;
use crate::reader::{Inclusion, Reader};
use camino::{Utf8Path, Utf8PathBuf};
use cudaxform_driver::{Cache, Request};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Precompiled {
    pub header: Header,
    /// The first part of each name that it includes: a directory with none of them shadows nothing.
    pub names: Vec<String>,
    /// Its files that the prelude does not include; empty if it has only the prelude.
    pub early: Vec<FileId>,
}

impl Precompiled {
    /// A file whose presence says that these headers changed a parse, so that none tries them again.
    pub fn get_invalid_pch_marker_path(
        &self,
        source: &str,
        request: &Request,
    ) -> Option<Utf8PathBuf> {
        let cache = Cache { directory: request.cache.clone().filter(|_| !self.early.is_empty())? };
        let macros = request.defines.keys().filter(|name| *name != "__CUDA_ARCH__");
        let key = (&self.header.path, &self.header.stamp, source, Vec::from_iter(macros));
        Some(cache.path(&key, "misfit"))
    }

    pub fn build(
        cache: &Cache,
        entry: &Utf8Path,
        flags: Vec<String>,
        prelude: &str,
        preload: &[String],
        request: &Request,
    ) -> Option<Precompiled> {
        let more = preload
            .iter()
            .map(|name| format!("#if __has_include(<{name}>)\n#include <{name}>\n#endif\n"));
        let (text, mut reader) =
            (prelude.to_owned() + &more.collect::<String>(), Reader::new(request).ok()?);
        let (header, unit) = Header::build(cache, entry, flags, text, &mut reader)?;
        // No facts are kept of these headers, and a library's directory may link to the project's.
        if unit.files.iter().skip(2).any(|file| !file.system) {
            return None;
        }
        if reader.inclusions.iter().any(|each| each.includer.is_empty() && each.found.is_empty()) {
            return None;
        }
        let is_preloaded = |each: &Inclusion| {
            each.includer.is_empty()
                && !prelude.contains(&format!("{}>", each.name))
                && preload.contains(&each.name)
        };
        let edges = reader.inclusions.iter().zip(&header.edges);
        let edges = edges.filter(|(each, _)| !is_preloaded(each)).map(|(_, &edge)| edge);
        let in_prelude = Reached::from_prelude(edges).files;
        let found = header.edges.iter().map(|&(_, file)| file);
        let early = found.filter(|file| !in_prelude.contains(file)).collect();
        let mut names: Vec<_> = reader
            .inclusions
            .iter()
            .filter_map(|each| each.name.split('/').next())
            .filter(|part| !part.starts_with('.'))
            .map(str::to_owned)
            .collect();
        names.sort();
        names.dedup();
        Some(Precompiled { header, names, early })
    }
}
