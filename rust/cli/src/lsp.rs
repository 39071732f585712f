//! `lsp`: starts the language server.

use crate::arguments::{RuleChoice, Sources};
use crate::output::Status;
use crate::toolchain::find_toolchain;
use cudaxform_driver::Workers;
use cudaxform_lsp::{Configuration, serve};
use miette::{Result, bail};

#[derive(clap::Args)]
pub struct Lsp {
    /// Has no effect; some editors pass it to every server
    #[arg(long, hide = true)]
    stdio: bool,
    #[command(flatten)]
    rules: RuleChoice,
    #[command(flatten)]
    sources: Sources,
}

pub fn run(Lsp { rules, sources, .. }: &Lsp) -> Result<Status> {
    if let Some(file) = sources.files.first() {
        bail!(
            help = "remove it; the editor names the files",
            "`lsp` takes no FILE, and got {file}"
        );
    }
    serve(Configuration {
        project: sources.get_project_options(),
        create_workers: &|progress| {
            Ok(Workers::new(find_toolchain()?, sources.jobs, sources.timeout, progress).into())
        },
        load_rules: &|disk| rules.load_from(disk),
    })?;
    Ok(Status::Clean)
}
