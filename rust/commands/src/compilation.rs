//! How to parse one source file.

use crate::{Dialect, FatalWarnings, Toolkit};
use std::collections::BTreeMap;

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Compilation {
    /// Absolute.
    pub directory: Utf8PathBuf,
    /// Absolute, with no `.` or `..`. Links are not followed.
    pub file: Utf8PathBuf,
    pub dialect: Dialect,
    /// Flags of clang's driver that affect parsing, one word each. They name no language, and for
    /// a file that nvcc compiles they hold the macros that it defines for the host.
    pub flags: Vec<String>,
    /// The one that the command names, else [`Toolkit::find`].
    pub toolkit: Option<Toolkit>,
    /// Values of `__CUDA_ARCH__`, sorted. Empty for C and C++.
    pub architectures: Vec<u32>,
    /// By architecture: the definitions that nvcc adds to `__CUDA_ARCH__`, as `-D` takes them.
    pub device_macros: BTreeMap<u32, Vec<String>>,
    /// The macros that identify the real host compiler; None for one that it does not define.
    /// They hold in the project's files only, since libraries must pick code that clang can parse.
    pub host_macros: BTreeMap<String, Option<String>>,
    pub libraries: Libraries,
    pub fatal_warnings: FatalWarnings,
    /// Empty once a [`crate::Prober`] has asked them.
    pub compilers: Compilers,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Libraries {
    /// None if only the system directories of the command hold libraries.
    pub root: Option<Utf8PathBuf>,
    /// The `-isystem` directories whose headers `root` classifies: a command gave them as `-I`.
    pub directories: Vec<Utf8PathBuf>,
}

/// The compilers that a command runs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Compilers {
    /// nvcc, and those of its options that define macros.
    pub(crate) nvcc: Option<(String, Vec<String>)>,
    /// None for the compiler that is also the parser.
    pub(crate) host: Option<String>,
    /// The flags that stand in for nvcc's own until it is asked.
    pub(crate) assumed_flags: Vec<String>,
    pub(crate) names_standard: bool,
}
