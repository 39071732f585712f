//! The languages of sources, and the kinds of compiler driver.

use camino::Utf8Path;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Dialect {
    C,
    #[default]
    Cxx,
    /// CUDA as nvcc compiles it.
    NvccCuda,
    /// CUDA as clang compiles it.
    ClangCuda,
}

impl Dialect {
    pub fn is_cuda(self) -> bool {
        matches!(self, Self::NvccCuda | Self::ClangCuda)
    }

    pub fn of_suffix(file: &Utf8Path) -> Option<Self> {
        match file.extension()? {
            "c" => Some(Self::C),
            "cc" | "cp" | "cpp" | "cxx" | "c++" | "C" | "CPP" => Some(Self::Cxx),
            "cu" => Some(Self::NvccCuda),
            _ => None,
        }
    }
}

/// Whose option syntax a command follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Driver {
    Nvcc,
    /// gcc, clang, and the compilers and wrappers that follow them.
    Gcc,
    /// Flags that came with no compiler, in either syntax.
    Unnamed,
}
