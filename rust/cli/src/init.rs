//! `init`: writes a starter rule file.

use crate::output::{Status, print};
use miette::{Context, IntoDiagnostic, Result, bail};
use std::fs::File;
use std::io::{ErrorKind, Write};

const NAME: &str = "rules.toml";
const STARTER: &str = include_str!("../../../rules.toml");

pub fn run() -> Result<Status> {
    match File::create_new(NAME).and_then(|mut file| file.write_all(STARTER.as_bytes())) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            bail!(help = "edit it, or move it away first", "{NAME} is already there");
        }
        written => written.into_diagnostic().wrap_err(format!("cannot write {NAME}"))?,
    }
    print(format!("wrote {NAME}; try `cudaxform test`, then `cudaxform diff`\n").as_bytes())
}
