//! Parses files for the command, one after another, since starting clang costs as much as a parse.

use crate::bridge::{self, Pass};
use crate::parse::parse;
use crate::precompiled::Store;
use cudaxform_driver::wire::{self, ParseRequest};
use std::error::Error;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

/// Returns when the command has no more orders, or when it must start another clang for the next.
pub fn serve(pass: &Pass) -> Result<(), Box<dyn Error>> {
    let command = UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    let mut store = Store::default();
    let mut answer = |front_end: &[String], order: &ParseRequest| {
        let source = order.arguments.last().map_or("", String::as_str);
        let arguments = crate::arguments::joined(front_end);
        wire::send(&command, &parse(&mut store, &arguments, source.into(), &order.request))
    };
    let first: ParseRequest = wire::receive(&command)?;
    let own = env!("CARGO_PKG_VERSION");
    if first.version != own {
        return Err(
            format!("the command is version {}, and its plugin {own}", first.version).into()
        );
    }
    answer(&pass.arguments, &first)?;
    let clang = [std::env::current_exe()?.to_string_lossy().into_owned()];
    let front_end = |order: &ParseRequest| bridge::drive(&[&clang[..], &order.arguments].concat());
    // Clang's name or environment may have given it flags that the driver alone does not know of.
    let is_plain = std::cell::LazyCell::new(|| front_end(&first) == pass.arguments);
    while let Ok(order) = wire::receive(&command) {
        let arguments = front_end(&order);
        if arguments.is_empty() || !*is_plain {
            break;
        }
        answer(&arguments, &order)?;
    }
    Ok(())
}
