//! Runs a program that turns its input into its output.

use crate::interrupt::supervise;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::process::Command;
use std::time::Duration;

pub enum ChildResult {
    Output(Vec<u8>),
    /// With what it wrote to standard error.
    Failed(String),
    TimedOut,
}

/// Unnamed files in place of pipes let the process finish without anyone reading along.
pub fn exchange(command: &mut Command, input: &[u8], timeout: Duration) -> io::Result<ChildResult> {
    let [mut stdin, stdout, stderr] =
        [tempfile::tempfile()?, tempfile::tempfile()?, tempfile::tempfile()?];
    stdin.write_all(input)?;
    stdin.rewind()?;
    command.stdin(stdin).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    Ok(match supervise(command, timeout)? {
        None => ChildResult::TimedOut,
        Some(status) if status.success() => ChildResult::Output(contents(&stdout)?),
        Some(_) => ChildResult::Failed(String::from_utf8_lossy(&contents(&stderr)?).into()),
    })
}

pub fn contents(mut file: &File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}
