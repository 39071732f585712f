//! A precompiled header in the cache, whatever it holds.

use super::files::{FileId, Ids};
use crate::frontend::read;
use crate::reader::{Reader, hash};
use camino::{Utf8Path, Utf8PathBuf};
use cudaxform_driver::{Cache, Disk, Input, State};
use cudaxform_facts::{Kind, NodeFlag, RawNode, Unit};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The empty file that each is compiled from.
pub const SOURCE: &str = "/dev/null";

#[derive(Serialize, Deserialize)]
pub struct Header {
    pub path: Utf8PathBuf,
    pub stamp: State,
    pub inputs: Input,
    /// Sorted hashes of every identifier in it: a macro of any other name cannot have changed it.
    identifiers: Vec<u64>,
    /// The same for a function-like macro.
    invocable: Vec<u64>,
    /// The next value of `__COUNTER__`, which clang restores only if it validates the header.
    counter: u32,
    /// For each `#include` that was carried out, the file that has it and the file that it found.
    pub edges: Vec<(FileId, FileId)>,
}

/// Whether an input is no source. Facts depend on what a header holds, not on its being kept.
pub fn is_own(input: &Input) -> bool {
    input.path == SOURCE || input.path.ends_with(".pch")
}

/// The record at `entry`. One process builds it if there is none, while the others wait.
pub fn stored_or_built<T: Serialize + DeserializeOwned>(
    cache: &Cache,
    entry: &Utf8Path,
    is_current: impl Fn(&T) -> bool,
    build: impl FnOnce() -> Option<T>,
) -> Option<T> {
    let stored = || Cache::get(entry).filter(&is_current);
    stored().or_else(|| {
        let _lock = cache.lock(entry)?;
        stored().or_else(|| build().inspect(|record| cache.put(entry, record)))
    })
}

impl Header {
    pub fn build(
        cache: &Cache,
        entry: &Utf8Path,
        mut flags: Vec<String>,
        prelude: String,
        reader: &mut Reader,
    ) -> Option<(Header, Unit)> {
        let path = entry.with_extension("pch");
        let before = State::of(path.as_str());
        flags.retain(|flag| flag != "-fsyntax-only");
        let output = [
            "-emit-pch",
            "-fallow-pch-with-compiler-errors",
            "-fpch-instantiate-templates",
            "-o",
            path.as_str(),
            SOURCE,
        ];
        flags.extend(output.map(str::to_owned));
        let mut parsed = read(flags, prelude, &[], reader);
        let stamp = Some(State::of(path.as_str())).filter(|stamp| *stamp != before)?;
        parsed.inputs.retain(|input| !is_own(input));
        let inputs = cache.put_inputs(&parsed.inputs);
        let [identifiers, invocable] =
            [&mut reader.identifiers, &mut reader.invocable].map(|hashes| {
                hashes.sort_unstable();
                std::mem::take(hashes)
            });
        let edges = Ids::default().edges(reader.inclusions.iter());
        Some((
            Header { path, stamp, inputs, identifiers, invocable, counter: reader.counter, edges },
            parsed.unit,
        ))
    }

    /// Another process may remove or replace the file at any time.
    pub fn is_kept(&self) -> bool {
        State::of(self.path.as_str()) == self.stamp
    }

    pub fn is_current(&self, disk: &Disk) -> bool {
        self.is_kept() && disk.is_current(&self.inputs)
    }

    pub fn arguments(&self) -> Vec<String> {
        [
            "-include-pch",
            self.path.as_str(),
            "-fno-validate-pch",
            "-plugin-arg-counter",
            &self.counter.to_string(),
            "-fallow-pch-with-compiler-errors",
        ]
        .map(str::to_owned)
        .into()
    }

    pub fn has_identifier(&self, name: &str) -> bool {
        self.identifiers.binary_search(&hash(name.as_bytes())).is_ok()
    }

    /// Whether a node of `unit` defines a macro that would have changed it.
    pub fn is_configured_by(&self, node: &RawNode, unit: &Unit) -> bool {
        let takes_arguments = node.flags & NodeFlag::TakesArguments.repr != 0;
        let names = if takes_arguments { &self.invocable } else { &self.identifiers };
        let name = || &unit.texts[unit.symbols[node.symbol as usize].name as usize];
        node.kind == Kind::MacroDefinition && names.binary_search(&hash(name().as_bytes())).is_ok()
    }

    pub fn times_included(&self, file: FileId) -> usize {
        self.edges.iter().filter(|(_, found)| *found == file).count()
    }
}
