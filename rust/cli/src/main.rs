//! `cudaxform`: runs rules over a whole project.

mod arguments;
mod baseline;
mod bench;
mod compile_check;
mod doctor;
mod examples;
mod explain;
mod facts;
mod format_code;
mod formats;
mod init;
mod inline_rule;
mod launcher;
mod lsp;
mod output;
mod progress;
mod project;
mod record;
mod report;
mod rewrite;
mod toolchain;
mod verbs;
mod write;

use clap::{CommandFactory, Parser};
use miette::Result;
use output::{Status, print};
use std::process::ExitCode;
use verbs::{Arguments, Verb};

/// With the system's allocator, a run that only reads the cache spends half its time in allocation
/// and page faults. This one asks for huge pages.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let _ = miette::set_hook(Box::new(|_| {
        Box::new(miette::MietteHandlerOpts::new().wrap_lines(false).build())
    }));
    if std::env::var_os("CUDAXFORM_TEST_WITHOUT_PREDICTIONS").is_some() {
        cudaxform_engine::disable_predictions();
    }
    match run(Arguments::parse().verb) {
        Ok(Status::Clean) => ExitCode::SUCCESS,
        Ok(Status::Attention) => ExitCode::from(1),
        Err(report) => {
            eprintln!("{report:?}");
            ExitCode::from(2)
        }
    }
}

fn run(verb: Verb) -> Result<Status> {
    match verb {
        Verb::Check(arguments) => rewrite::check(&arguments),
        Verb::Diff(change) => rewrite::diff(&change),
        Verb::Apply(arguments) => rewrite::apply(&arguments),
        Verb::Facts(arguments) => facts::run(arguments),
        Verb::Run(arguments) => launcher::run(arguments),
        Verb::Record(arguments) => record::run(&arguments),
        Verb::Lsp(arguments) => lsp::run(&arguments),
        Verb::Init => init::run(),
        Verb::Doctor => doctor::run(),
        Verb::Test(arguments) => examples::run(&arguments),
        Verb::Explain { topic } => print(explain::topic(topic.as_deref())?.as_bytes()),
        Verb::Bench(arguments) => bench::run(&arguments),
        Verb::Schema => print(cudaxform_engine::reference::schema().as_bytes()),
        Verb::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "cudaxform", &mut script);
            print(&script)
        }
        Verb::Clean => {
            let cache = cudaxform_driver::Cache::open();
            let freed = cache.as_ref().map_or(0, |cache| cache.shrink_to(0));
            print(format!("removed {} from the cache\n", indicatif::HumanBytes(freed)).as_bytes())
        }
    }
}
