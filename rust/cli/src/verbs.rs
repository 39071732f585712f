//! The top level of the command line.

use crate::arguments::{Change, Check, Sources, Test};
use clap::{Parser, Subcommand};

/// Rewrites CUDA C++ from rules in a TOML file: everywhere it must be, or not at all.
#[derive(Parser)]
#[command(name = "cudaxform", version)]
#[command(
    after_help = "Exit status: 0 done or nothing to do, 1 something was found or refused, 2 could not run."
)]
pub struct Arguments {
    #[command(subcommand)]
    pub verb: Verb,
}

#[derive(Subcommand)]
pub enum Verb {
    /// Report what the rules match
    Check(Check),
    /// Print the changes as a patch
    Diff(Change),
    /// Write the changes, once the result is verified
    Apply(Change),
    /// Print what rules can see: as JSON, or readably for FILE:LINE
    Facts(Sources),
    /// Run a compiler on the rewritten text, leaving the sources as they are
    Run(crate::launcher::Run),
    /// Run a build, and write compile_commands.json from the commands that it runs
    Record(crate::record::Record),
    /// Serve an editor through the Language Server Protocol, on standard input and output
    Lsp(crate::lsp::Lsp),
    /// Write a starter rules.toml
    Init,
    /// Say which clang, plugin, toolkit and cache are used, and try them
    Doctor,
    /// Run the rules' own tests
    Test(Test),
    /// List the built-in packs, or describe a pack, a rule file, `patterns`, `ops` or `facts`
    Explain { topic: Option<String> },
    /// Print the JSON Schema of rule files, for editors
    Schema,
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Time cudaxform against clang-tidy on a project; changes no file
    Bench(crate::bench::Bench),
    /// Empty the cache
    Clean,
}
