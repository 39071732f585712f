use std::io;

use camino::Utf8PathBuf;
use miette::Diagnostic;

/// Why a database or a command line could not be read.
#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum Error {
    #[error("cannot read the compilation database {path}")]
    #[diagnostic(help(
        "configure with `cmake -DCMAKE_EXPORT_COMPILE_COMMANDS=ON`, or record a build with `cudaxform record -- make`"
    ))]
    UnreadableDatabase { path: Utf8PathBuf, source: io::Error },

    #[error("{path} is not a compilation database")]
    #[diagnostic(help(
        "it must be a JSON array of objects with `directory`, `file`, and `command` or `arguments`; generate it again"
    ))]
    MalformedDatabase { path: Utf8PathBuf, source: serde_json::Error },

    #[error("{path} is not a list of link commands")]
    #[diagnostic(help("write it again with `cudaxform record`, or delete it"))]
    MalformedLinkDatabase { path: Utf8PathBuf, source: serde_json::Error },

    #[error("{path} is in UTF-16")]
    #[diagnostic(help("save it as UTF-8"))]
    Utf16 { path: Utf8PathBuf },

    #[error("cannot read the command for {file} in {database}")]
    Entry {
        database: Utf8PathBuf,
        file: Utf8PathBuf,
        #[diagnostic_source]
        source: Box<dyn Diagnostic + Send + Sync>,
    },

    #[error("the command names no compiler")]
    #[diagnostic(help("give the whole command, as in `nvcc -c kernel.cu`"))]
    NoCompiler,

    #[error("a quote is not closed in `{text}`")]
    #[diagnostic(help("close the quote, or escape it with a backslash"))]
    UnclosedQuote { text: String },

    #[error("`{option}` needs a value")]
    #[diagnostic(help("add the value after it, or remove the option"))]
    MissingValue { option: String },

    #[error("`{name}` is not a GPU architecture")]
    #[diagnostic(help(
        "write it like `sm_80` or `compute_80`, or use `native`, `all` or `all-major`"
    ))]
    UnknownArchitecture { name: String },

    #[error("cannot tell the language of {file}")]
    #[diagnostic(help("name it with `-x cu`, `-x c++` or `-x c`"))]
    UnknownLanguage { file: Utf8PathBuf },

    #[error("cannot read the options file {path}")]
    #[diagnostic(help("build systems write these files; configure or build the project again"))]
    UnreadableOptionsFile { path: Utf8PathBuf, source: io::Error },

    #[error("the options file {path} includes itself")]
    #[diagnostic(help("remove the option that leads back to it"))]
    OptionsFileCycle { path: Utf8PathBuf },

    #[error("{path} takes the command past {limit} of options files")]
    #[diagnostic(help(
        "check that this is an options file, and that it is not named over and over"
    ))]
    OptionsFileLimit { path: Utf8PathBuf, limit: String },

    #[error("cannot find the working directory")]
    #[diagnostic(help("run from a directory that exists and whose name is UTF-8"))]
    WorkingDirectory { source: io::Error },
}
