//! What a build's commands say of the programs into which it links each source.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use crate::{Error, LinkEntry, paths};

pub const LINK_DATABASE: &str = "link_commands.json";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outputs {
    /// The programs and libraries that the source is linked into, directly or not.
    pub targets: BTreeSet<u32>,
    /// The directories of its object files.
    pub directories: BTreeSet<u32>,
}

/// By source, as in [`crate::Compilation::file`]. The numbers only tell paths apart.
pub type Linkage = BTreeMap<Utf8PathBuf, Outputs>;

/// `objects` are the sources of the compilation database at `database`, with their object files.
pub(crate) fn read_linkage(
    database: &Utf8Path,
    objects: &[(Utf8PathBuf, Option<Utf8PathBuf>)],
) -> Result<Linkage, Error> {
    let path = database.with_file_name(LINK_DATABASE);
    let links: Vec<LinkEntry> = match fs::read(&path) {
        Ok(bytes) => serde_json::from_str(&paths::decode(&path, &bytes)?)
            .map_err(|source| Error::MalformedLinkDatabase { path, source })?,
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Vec::new(),
        Err(source) => return Err(Error::UnreadableDatabase { path, source }),
    };
    let mut consumers = HashMap::<&Utf8Path, Vec<u32>>::new();
    for (index, link) in (0..).zip(&links) {
        link.inputs.iter().for_each(|input| consumers.entry(input).or_default().push(index));
    }
    let (mut linkage, mut directories) = (Linkage::new(), HashMap::new());
    for (source, object) in objects {
        let outputs = linkage.entry(source.clone()).or_default();
        if let Some(directory) = object.as_deref().and_then(get_object_directory) {
            let next = directories.len() as u32;
            outputs.directories.insert(*directories.entry(directory).or_insert(next));
        }
        let mut pending: Vec<&Utf8Path> =
            object.iter().chain([source]).map(AsRef::as_ref).collect();
        while let Some(input) = pending.pop() {
            let targets = consumers.get(input).into_iter().flatten();
            let added = targets.filter(|&&index| outputs.targets.insert(index));
            pending.extend(added.map(|&index| links[index as usize].output.as_path()));
        }
    }
    Ok(linkage)
}

/// CMake and Meson mirror the source tree under one directory for each target.
fn get_object_directory(object: &Utf8Path) -> Option<&Utf8Path> {
    let mut directories = object.ancestors().skip(1);
    directories.find(|path| matches!(path.extension(), Some("dir" | "p"))).or(object.parent())
}
