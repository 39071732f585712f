//! The options that the verbs share.

use camino::Utf8PathBuf;
use clap::{Args, ValueEnum};
use std::num::NonZeroUsize;

#[derive(Args)]
pub struct Check {
    /// Who the report is for
    #[arg(long, value_enum, default_value_t = Format::Text)]
    pub format: Format,
    /// Also write the verified fixes to this file, as YAML for clang-apply-replacements
    #[arg(long, value_name = "FILE")]
    pub export_fixes: Option<Utf8PathBuf>,
    /// Leave out the findings that this file lists, so that only new ones fail
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<Utf8PathBuf>,
    /// Write the present findings to the baseline
    #[arg(long, requires = "baseline")]
    pub update_baseline: bool,
    #[command(flatten)]
    pub rules: RuleChoice,
    #[command(flatten)]
    pub sources: Sources,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    /// Lines like a compiler's
    Text,
    /// One JSON object
    Json,
    /// A SARIF 2.1.0 log, for code scanning
    Sarif,
    /// Annotations for GitHub Actions
    Github,
}

#[derive(Args)]
pub struct Change {
    /// Make the changes that are whole, even if others are refused
    #[arg(long)]
    pub partial: bool,
    /// Run clang-format on the lines that change
    #[arg(long)]
    pub format_code: bool,
    /// How to verify the result [default: parse for `apply`, not at all for `diff`]
    #[arg(long, value_enum, value_name = "HOW", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "parse")]
    pub verify: Option<Verification>,
    #[command(flatten)]
    pub rules: RuleChoice,
    #[command(flatten)]
    pub sources: Sources,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Verification {
    /// Parse it, and compare it with the original
    Parse,
    /// Also compile each affected file with its own command
    Compiler,
}

#[derive(Args)]
pub struct Test {
    #[command(flatten)]
    pub rules: RuleChoice,
    /// Compiler flags for the tests' code
    #[arg(last = true, value_name = "COMPILER_FLAGS")]
    pub flags: Vec<String>,
}

#[derive(Args, Clone)]
pub struct RuleChoice {
    /// A rule file or builtin:NAME [default: the nearest rules.toml]
    #[arg(long, value_name = "FILE")]
    pub rules: Option<Utf8PathBuf>,
    #[command(flatten)]
    pub inline: crate::inline_rule::InlineRule,
    /// Set a parameter of the rule file
    #[arg(long, value_name = "NAME=VALUE")]
    pub with: Vec<String>,
    /// Run only these rules (ids or globs)
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    pub only: Vec<String>,
    /// Do not run these rules
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    pub skip: Vec<String>,
    /// Add a glob to the rule file's `exclude`: files that are never matched or written
    #[arg(long, value_name = "GLOB")]
    pub exclude: Vec<String>,
    /// Add a macro to the rule file's `never_defined`: branches that need it are dead code
    #[arg(long, value_name = "MACRO", value_delimiter = ',')]
    pub never_defined: Vec<String>,
    /// Set the rule file's `helper_header`: one header for all generated helpers
    #[arg(long, value_name = "FILE")]
    pub helper_header: Option<Utf8PathBuf>,
}

#[derive(Args, Clone)]
pub struct Sources {
    /// The directory of compile_commands.json, or that file [default: . or build]
    #[arg(short = 'p', value_name = "BUILD_DIR")]
    pub database: Option<Utf8PathBuf>,
    /// Only files under this directory are changed [default: the git top level, else .]
    #[arg(long, value_name = "FOLDER")]
    pub root: Option<Utf8PathBuf>,
    /// How many files to parse at once [default: one for each core]
    #[arg(short, long, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// Give up on a file after this long
    #[arg(long, value_name = "SECONDS", default_value_t = 600)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..))]
    pub timeout: u64,
    /// Match only in these files or directories; without a database, the files to read
    #[arg(value_name = "FILE")]
    pub files: Vec<Utf8PathBuf>,
    /// Flags for nvcc or clang; with -p, added to those of the database
    #[arg(last = true, value_name = "COMPILER_FLAGS")]
    pub flags: Vec<String>,
}
