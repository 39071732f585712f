//! `--format-code`: clang-format on the lines that a rewrite changes.

use crate::toolchain::{LLVM, llvm_program};
use camino::Utf8PathBuf;
use cudaxform_driver::child::{ChildResult, exchange};
use cudaxform_engine::{Edit, Outcome, Rewrite};
use cudaxform_facts::Program;
use miette::{Result, bail, miette};
use similar::{Algorithm, DiffOp, DiffTag};
use std::process::Command;
use std::time::Duration;

pub struct Formatter {
    program: Utf8PathBuf,
    timeout: Duration,
}

impl Formatter {
    pub fn find(timeout: u64) -> Result<Formatter> {
        let program = llvm_program("clang-format").ok_or_else(|| {
            miette!(help = format!("install clang-format-{LLVM}"), "clang-format was not found")
        })?;
        Ok(Formatter { program, timeout: Duration::from_secs(timeout) })
    }

    /// Formats each rewrite of `outcome`, and keeps its source map in step.
    pub fn format_all(&self, program: &Program, outcome: &mut Outcome) -> Result<()> {
        for rewrite in &mut outcome.rewrites {
            self.format(rewrite)?;
            if let Some(file) = program.file(&rewrite.path) {
                outcome.source_map.reformat(file, rewrite.result());
            }
        }
        outcome.rewrites.retain(|rewrite| !rewrite.edits.is_empty());
        Ok(())
    }

    /// Replaces the rewrite's edits with ones that give the formatted text.
    fn format(&self, rewrite: &mut Rewrite) -> Result<()> {
        let (path, result) = (&rewrite.path, rewrite.result());
        let old = lines(&rewrite.original);
        let written = differences(&old, &lines(&result)).map(|each| each.new_range());
        let ranges: Vec<_> = written
            .filter(|lines| !lines.is_empty())
            .map(|lines| format!("--lines={}:{}", lines.start + 1, lines.end))
            .collect();
        if ranges.is_empty() {
            return Ok(());
        }
        let mut command = Command::new(&self.program);
        // Sorting would move includes that the rules did not touch, and their order can matter.
        command.args(["--style=file", "--sort-includes=false"]);
        command.arg(format!("--assume-filename={path}")).args(ranges);
        let formatted = match exchange(&mut command, &result, self.timeout) {
            // For a file in .clang-format-ignore, some versions print nothing.
            Ok(ChildResult::Output(text)) if text.is_empty() => return Ok(()),
            Ok(ChildResult::Output(text)) => text,
            Ok(ChildResult::Failed(said)) => {
                bail!("clang-format failed on {path}: {}", said.trim());
            }
            Ok(ChildResult::TimedOut) => {
                bail!("clang-format did not finish {path} (see --timeout)");
            }
            Err(error) => {
                bail!("cannot run {}: {error}", self.program);
            }
        };
        rewrite.edits = edits(&old, &lines(&formatted));
        Ok(())
    }
}

fn lines(text: &[u8]) -> Vec<&[u8]> {
    text.split_inclusive(|&byte| byte == b'\n').collect()
}

fn differences(old: &[&[u8]], new: &[&[u8]]) -> impl Iterator<Item = DiffOp> + use<> {
    let operations = similar::capture_diff_slices(Algorithm::Patience, old, new);
    operations.into_iter().filter(|operation| operation.tag() != DiffTag::Equal)
}

fn edits(old: &[&[u8]], new: &[&[u8]]) -> Vec<Edit> {
    let mut edits = Vec::new();
    let mut offset = 0;
    for operation in similar::capture_diff_slices(Algorithm::Patience, old, new) {
        let end = offset + old[operation.old_range()].iter().map(|line| line.len()).sum::<usize>();
        if operation.tag() != DiffTag::Equal {
            edits.push(Edit { range: offset..end, text: new[operation.new_range()].concat() });
        }
        offset = end;
    }
    edits
}
