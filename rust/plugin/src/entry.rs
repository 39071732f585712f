//! The call from the shim when clang has loaded the plugin.

use crate::bridge::{Level, Message, Pass, Response};
use crate::{modes, relay, server};
use cudaxform_commands::is_run_by_compiler_cache;
use cudaxform_driver::wire::SERVE;

#[cxx::bridge(namespace = "cudaxform")]
mod ffi {
    extern "C++" {
        include!("cudaxform-plugin/src/bridge.rs.h");

        type Pass = crate::bridge::Pass;
        type Response = crate::bridge::Response;
    }

    extern "Rust" {
        fn reject_cached_preprocessing();
        fn respond(pass: Pass) -> Response;
    }
}

/// A cache keys a compile on the output of `-E`, in which no rule runs, and would reuse an object
/// after the rules change. If that run fails, ccache compiles without its cache.
fn reject_cached_preprocessing() {
    // Clang's driver may stand between the cache and this process.
    if std::env::args_os().any(|word| word == "-E") && is_run_by_compiler_cache(2) {
        eprintln!(
            "cudaxform: a compiler cache cannot key the plugin's compiles on their rule files; \
             use `cudaxform run -- CACHE COMPILER ...` instead of `-fplugin`"
        );
        std::process::exit(1);
    }
}

fn respond(pass: Pass) -> Response {
    let work = || match &pass.options[..] {
        [option] if option == SERVE => match server::serve(&pass) {
            // The compiler that loaded the plugin has nothing left to do.
            Ok(()) => std::process::exit(0),
            Err(error) => Response::failure(error.to_string()),
        },
        _ => relay::once_for_all_passes(&pass, || {
            modes::run(&pass).unwrap_or_else(|report| Response::failure(describe(&report)))
        }),
    };
    std::panic::catch_unwind(work).unwrap_or_else(|panic| {
        let what = panic
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(panic.downcast_ref::<&str>().copied());
        Response::failure(format!("internal error: {}", what.unwrap_or("no message")))
    })
}

/// A report with its excerpt of the rule file, as the text of one clang diagnostic.
fn describe(report: &miette::Report) -> String {
    let mut text = String::new();
    let handler =
        miette::GraphicalReportHandler::new_themed(miette::GraphicalTheme::unicode_nocolor())
            .with_wrap_lines(false);
    let _ = handler.render_report(&mut text, report.as_ref());
    text.trim_start_matches([' ', '×']).trim_end().to_owned()
}

impl Response {
    fn failure(text: String) -> Response {
        let message = Message {
            level: Level::Error,
            path: String::new(),
            offset: 0,
            text: format!("cudaxform: {text}"),
        };
        Response { messages: vec![message], ..Response::default() }
    }
}
