//! Refuses new calls between host and device code, in the files that nvcc compiles.

use super::round::Round;
use crate::{Error, Job, Session};
use cudaxform_commands::Dialect;
use cudaxform_engine::verify::{Rejection, is_device_callable};
use cudaxform_facts::SymbolFlag;
use rustc_hash::FxHashMap;

/// With this macro among a job's defines, its parse keeps execution spaces in system headers. That
/// takes a precompiled header of its own, so it is run only for the callees of new text.
pub const EXECUTION_SPACES_MACRO: &str = "__CUDAXFORM_EXECUTION_SPACES__";

impl Session<'_> {
    /// The first parses of `after` are those of the round's affected units.
    pub(crate) fn check_device_calls(
        &self,
        round: &Round<'_>,
        after: &Session<'_>,
    ) -> Result<Vec<Rejection>, Error> {
        let mut verifier = round.create_verifier(self, after);
        let mut callable_functions = FxHashMap::default();
        for (&index, new) in round.affected.iter().zip(&after.program.parses) {
            let (old, job) = (&self.program.parses[index], &self.jobs[index]);
            if job.compilation.dialect != Dialect::NvccCuda {
                continue;
            }
            let is_relaxed =
                job.compilation.flags.iter().any(|flag| flag == "-D__CUDACC_RELAXED_CONSTEXPR__");
            let is_device_parse = job.defines.contains_key("__CUDA_ARCH__");
            let mut annotated = None;
            for call in verifier.find_device_calls(old, new, is_device_parse, is_relaxed) {
                let Some(callee) = &call.library_callee else {
                    verifier.reject_device_call(old, call);
                    continue;
                };
                let key = (callee.clone(), is_relaxed, call.is_on_device);
                if !callable_functions.contains_key(&key) {
                    let session = match &annotated {
                        Some(session) => session,
                        None => annotated.insert(after.read_execution_spaces(job)?),
                    };
                    let name = callee.0.rsplit("::").next().unwrap_or_default();
                    let mut functions = session.program.symbols_named(name).filter(|function| {
                        (function.qualified_name(), function.signature()) == (&callee.0, &callee.1)
                    });
                    let is_callable = match call.is_on_device {
                        true => functions.any(|it| is_device_callable(it, is_relaxed)),
                        false => !functions.any(|it| it.is(SymbolFlag::DeviceOnly)),
                    };
                    callable_functions.insert(key.clone(), is_callable);
                }
                if !callable_functions[&key] {
                    verifier.reject_device_call(old, call);
                }
            }
        }
        Ok(verifier.into_rejections())
    }

    fn read_execution_spaces(&self, job: &Job) -> Result<Session<'_>, Error> {
        let mut job = Job { libraries: false, ..job.clone() };
        job.defines.insert(EXECUTION_SPACES_MACRO.to_owned(), Some("1".to_owned()));
        // Headers declare `printf` and its kin for the device only under `__CUDA_ARCH__`.
        let architecture = job.compilation.architectures.last().map(u32::to_string);
        job.defines.entry("__CUDA_ARCH__".to_owned()).or_insert(architecture);
        let mut session = self.fork(self.overlay.clone());
        session.run(vec![job], true)?;
        Ok(session)
    }
}
