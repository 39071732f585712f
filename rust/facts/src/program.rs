//! Many parses as one program.

use crate::bridge::*;
use crate::index::Slot;
use crate::index::{Index, Lists, group};
use crate::{FileId, NodeId, ParseId, Position, Source, SymbolId};
use camino::Utf8Path;
use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use std::ops::Range;
use std::sync::Arc;

pub(crate) type Interned<T> = IndexSet<T, FxBuildHasher>;

/// An error in a system header, or one about code that nvcc or GCC may accept.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SuppressedError {
    pub position: Position,
    /// The point of instantiation in the project, or else the `#include` that leads to `position`.
    pub origin: Position,
    pub is_instantiated: bool,
    /// The name of clang's diagnostic.
    pub id: String,
    pub message: String,
}

/// What a program remembers of one unit.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Parse {
    /// The project files that it read, the main file first.
    pub files: Vec<FileId>,
    pub skipped: Vec<(FileId, Range<usize>)>,
    pub errors: Vec<(Position, String)>,
    /// The positions of those `errors` that are about a header which could not be read.
    pub missing_headers: Vec<Position>,
    pub suppressed_errors: Vec<SuppressedError>,
    /// The ids of its nodes. Each range holds whole trees.
    pub node_ranges: Vec<Range<NodeId>>,
    /// No build compiles the file this way, so its errors are expected.
    pub speculative: bool,
    /// No command builds the file in any way. It was read because a change reaches it.
    pub unbuilt: bool,
    /// Clang crashed or hung, so nothing is known but the main file's text.
    pub failed: bool,
    /// It had errors in device code, which are left to the parse for the device.
    pub has_device_errors: bool,
    /// The bodies of functions in system headers were read.
    pub libraries: bool,
    /// Functions that it declares and leaves to the linker.
    pub(crate) imports: Vec<SymbolId>,
    /// The symbols that it defines for the linker.
    pub(crate) exports: Vec<SymbolId>,
    pub outputs: Outputs,
    /// If it has `failed`: the files to which its `#include` lines lead, judged by their text.
    pub unread_headers: Vec<camino::Utf8PathBuf>,
}

/// What the build makes of a parse's file, as far as it is known. Both lists are sorted.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Outputs {
    /// The programs and libraries that the file is linked into.
    pub targets: Vec<u32>,
    /// The directories of its object files.
    pub directories: Vec<u32>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Program {
    pub(crate) texts: Interned<Box<str>>,
    pub(crate) sources: IndexMap<String, Source, FxBuildHasher>,
    pub(crate) spaces: Interned<SourceEntry>,
    /// Keyed without flags, which differ between a template and its instances.
    pub(crate) symbols: IndexMap<RawSymbol, u16, FxBuildHasher>,
    pub(crate) types: Interned<RawType>,
    pub(crate) links: Interned<Link>,
    #[serde(skip)]
    pub(crate) tokens: Vec<Token>,
    #[serde(skip)]
    pub(crate) nodes: Vec<RawNode>,
    pub(crate) known_runs: FxHashMap<u64, usize>,
    pub(crate) known_trees: FxHashMap<u64, usize>,
    #[serde(skip)]
    pub(crate) preambles: FxHashMap<String, Arc<Merged>>,
    pub parses: Vec<Parse>,
    /// By name, and whether that is a member's: a library header that uses it in text which no parse reads.
    #[serde(skip)]
    pub unparsed_library_uses: FxHashMap<(String, bool), camino::Utf8PathBuf>,
    #[serde(skip)]
    pub(crate) written: Option<Written>,
    #[serde(skip)]
    pub(crate) index: Index,
    #[serde(skip)]
    pub(crate) lists: Lists,
}

impl Program {
    pub fn source(&self, file: FileId) -> &Source {
        &self.sources[file.index()]
    }

    pub fn file(&self, path: &Utf8Path) -> Option<FileId> {
        self.sources.get_index_of(path.as_str()).map(FileId::from_index)
    }

    /// Notes that a command compiles this file as CUDA.
    pub fn mark_cuda(&mut self, path: &Utf8Path) {
        self.sources.get_mut(path.as_str()).into_iter().for_each(|source| source.cuda = true);
    }

    /// The files that are not system headers.
    pub fn project_sources(&self) -> impl Iterator<Item = (FileId, &Source)> {
        FileId::iter_all().zip(self.sources.values()).filter(|(_, source)| !source.system)
    }

    /// The indices in [`Program::parses`] of those that read a file.
    pub fn parses_of(&self, file: FileId) -> &[ParseId] {
        let table = self.index.get_table(Slot::ParsesByFile, || {
            let pairs = ParseId::iter_all().zip(&self.parses).flat_map(|(index, parse)| {
                parse.files.iter().map(move |&file| (file.index(), index))
            });
            group(self.sources.len(), pairs)
        });
        &table[file]
    }

    pub fn get_text_count(&self) -> usize {
        self.texts.len()
    }

    pub fn text_id(&self, text: &str) -> Option<u32> {
        self.texts.get_index_of(text).map(|index| index as u32)
    }

    pub(crate) fn text(&self, id: u32) -> &str {
        &self.texts[id as usize]
    }

    pub fn space(&self, id: u32) -> &SourceEntry {
        &self.spaces[id as usize]
    }

    /// The nodes that have a symbol, in order.
    pub(crate) fn mentions(&self, symbol: SymbolId) -> &[NodeId] {
        &self.lists.by_symbol[symbol]
    }
}

/// What a unit has become in a program. That of a preamble serves each file that continues it.
#[derive(Default)]
pub(crate) struct Merged {
    pub tokens: Vec<u32>,
    pub files: Vec<FileId>,
    pub skipped: Vec<(FileId, Range<usize>)>,
    pub errors: Vec<(Position, String)>,
    pub suppressed_errors: Vec<SuppressedError>,
    pub node_ranges: Vec<Range<NodeId>>,
    /// Symbols that the linker sees.
    pub declared: Vec<SymbolId>,
    pub defined: FxHashSet<SymbolId>,
}

/// These nodes and their tokens follow all others, and are dropped when a unit is added.
pub(crate) struct Written {
    pub nodes: usize,
    pub tokens: usize,
    pub files: FxHashMap<FileId, NodeId>,
    /// The nodes of the parses whose own token is spelled at a place.
    pub readings: FxHashMap<Position, Vec<NodeId>>,
}
