//! One parse, with as many precompiled headers as are valid for it.

use crate::arguments::Arguments;
use crate::dialect::{self, macros};
use crate::frontend::{accept_errors, identity, read};
use crate::precompiled::{PrecompiledPreamble, Store, is_own};
use crate::reader::Reader;
use camino::Utf8Path;
use cudaxform_commands::Compilation;
use cudaxform_driver::{EXECUTION_SPACES_MACRO, Parsed, Parser, Request};
use std::sync::{Mutex, PoisonError};

/// Parses compilations whose flags are `-cc1` arguments.
#[derive(Default)]
pub struct InProcess(Mutex<Store>);

impl Parser for InProcess {
    fn identity(&self) -> &str {
        identity()
    }

    fn parse(&self, compilation: &Compilation, request: &Request) -> Result<Parsed, String> {
        let mut store = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        parse(&mut store, &compilation.flags, &compilation.file, request)
    }
}

/// Tries the fastest way first: each precompiled header that is found to hide nothing.
pub fn parse(
    store: &mut Store,
    arguments: &[String],
    source: &Utf8Path,
    request: &Request,
) -> Result<Parsed, String> {
    let mut arguments = Arguments::split(arguments);
    let keeps_execution_spaces = request.defines.contains_key(EXECUTION_SPACES_MACRO);
    let reads_device_headers = request.libraries || keeps_execution_spaces;
    if let Some(Some(arch)) = request.defines.get("__CUDA_ARCH__").filter(|_| reads_device_headers)
    {
        arguments.macros.push(format!("-D__CUDA_ARCH__={arch}"));
        arguments.macros.extend(request.device_macros.iter().map(|text| format!("-D{text}")));
    }
    let system = includes(&arguments.builtin_includes)
        + &dialect::prelude(request.dialect, keeps_execution_spaces);
    let own = arguments.code_macros()
        + &macros::format_definitions(request)
        + &includes(&arguments.forced_includes);
    let flags = [&arguments.rest[..], &arguments.macros, &arguments.include_directories].concat();
    let source = [source.to_string()];
    let preloads =
        if request.preload.is_empty() { &[&[][..]][..] } else { &[&request.preload[..], &[]] };
    for (turn, preload) in preloads.iter().enumerate() {
        let Some((base, inputs)) = store.obtain(&arguments, &system, preload, request) else {
            continue;
        };
        let misfit = base.get_invalid_pch_marker_path(&source[0], request);
        if misfit.as_ref().is_some_and(|note| note.exists()) {
            continue;
        }
        let is_planned = turn == 0 || request.preamble.as_ref().is_some_and(|plan| !plan.is_shared);
        let preamble = is_planned.then(|| store.preamble(&base, &flags, &own, request)).flatten();
        let continued = preamble
            .as_deref()
            .and_then(|each| each.continue_parse(&base, &arguments, &source, request));
        let (mut parsed, reader, preamble) = match continued {
            Some((parsed, reader)) => (parsed, reader, preamble.as_deref()),
            None => {
                let mut reader = Reader::new(request)?;
                let flags = [&flags[..], &source, &base.header.arguments()].concat();
                (read(flags, own.clone(), &[], &mut reader), reader, None)
            }
        };
        if accept_errors(&mut parsed.unit).is_ok()
            && base.changed_nothing(
                &parsed.unit,
                &reader,
                request,
                preamble.map(PrecompiledPreamble::get_layer),
            )
        {
            parsed.inputs.retain(|input| !is_own(input));
            parsed.inputs.extend(inputs);
            return Ok(parsed);
        }
        misfit.map(std::fs::File::create);
    }
    let mut parsed =
        read([&flags[..], &source].concat(), system + &own, &[], &mut Reader::new(request)?);
    accept_errors(&mut parsed.unit).map(|()| parsed)
}

fn includes(files: &[String]) -> String {
    files.iter().map(|file| format!("#include \"{file}\"\n")).collect()
}
