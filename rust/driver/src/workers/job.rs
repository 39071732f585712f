//! One parse, and what runs it.

use crate::{Input, Preamble};
use camino::Utf8PathBuf;
use cudaxform_commands::{Compilation, Dialect, Libraries};
use cudaxform_engine::StandIn;
use cudaxform_facts::{Solution, Unit};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Job {
    pub compilation: Compilation,
    /// Macros that hold whatever the project's own text defines: an architecture, or a branch's.
    pub defines: Solution,
    /// Read the bodies of functions in system headers too.
    pub libraries: bool,
    /// With `libraries`: also find the uses of the project in library code that nothing calls.
    pub library_uses: bool,
}

/// What the reader inside clang needs to know of a job, beside clang's own arguments.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub dialect: Dialect,
    pub defines: Solution,
    pub libraries: bool,
    pub library_uses: bool,
    pub library_paths: Libraries,
    /// Any real error of the file serves as its first, and the facts near errors may vary.
    pub accepts_any_error: bool,
    /// As in [`Compilation`]; the device's are those of the job's architecture.
    pub host_macros: Solution,
    pub device_macros: Vec<String>,
    pub stand_ins: Vec<StandIn>,
    /// A directory whose files, each under its absolute path, stand in for the real ones.
    pub overlay: Option<Utf8PathBuf>,
    /// Where precompiled headers are kept.
    pub cache: Option<Utf8PathBuf>,
    /// System headers that are worth precompiling. The facts are the same without.
    pub preload: Vec<String>,
    /// `-D` flags that may as well be precompiled with those, since no file differs in them.
    pub common_macros: Vec<String>,
    /// Likewise, the project's headers that the file starts with.
    pub preamble: Option<Preamble>,
}

#[derive(Serialize, Deserialize)]
pub struct Parsed {
    pub unit: Unit,
    pub inputs: Vec<Input>,
    /// The cache's entry with the unit that this one continues.
    pub preamble: Option<Utf8PathBuf>,
    #[serde(skip)]
    pub encoded_response: Option<Vec<u8>>,
}

pub trait Parser: Sync {
    /// Differs between parsers that could give different facts for one job.
    fn identity(&self) -> &str;

    /// An error says why clang gave no facts at all.
    fn parse(&self, compilation: &Compilation, request: &Request) -> Result<Parsed, String>;

    /// How many parses may run at once.
    fn threads(&self) -> usize {
        1
    }

    /// Whether the session's result is no longer needed. It then stops after the running parses.
    fn is_cancelled(&self) -> bool {
        false
    }

    /// These two report progress.
    fn add_jobs(&self, _job_count: usize) {}
    fn finish_job(&self) {}
}
