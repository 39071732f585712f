//! Asks the real compilers for their macros and include directories.
//!
//! A database may come with someone else's project, so only a program that is named like a compiler
//! and that the project does not supply is run, and only with options from a fixed list.

mod host;
mod nvcc;
mod query;

use crate::Compilers;
pub use query::Probe;
use std::collections::HashMap;

use camino::{Utf8Path, Utf8PathBuf};

use crate::{Command, Compilation, Dialect, Driver, Toolkit, launcher, paths};
use host::HostSetup;
use nvcc::NvccSetup;

impl Compilers {
    pub(crate) fn from_command(
        command: &Command,
        dialect: Dialect,
        toolkit: Option<&Toolkit>,
        assumed_flags: Vec<String>,
        names_standard: bool,
    ) -> Compilers {
        let by_nvcc = command.driver == Driver::Nvcc || dialect == Dialect::NvccCuda;
        // A wrapper of nvcc has options of its own.
        let named = Some(command.compiler.clone())
            .filter(|name| name.contains('/') && launcher::program_name(name) == "nvcc");
        let program = named.or_else(|| Some(toolkit?.root.join("bin/nvcc").into_string()));
        let host = match command.driver {
            _ if by_nvcc => Some(command.get_host_compiler()),
            _ if dialect == Dialect::ClangCuda => None,
            Driver::Gcc => Some(command.compiler.clone()),
            _ => Some("gcc".to_owned()),
        };
        let nvcc = program.filter(|_| by_nvcc).map(|name| (name, nvcc::select_options(command)));
        Compilers { nvcc, host, assumed_flags, names_standard }
    }
}

impl Command {
    fn get_host_compiler(&self) -> String {
        let variable = || launcher::variable(&self.launcher, "NVCC_CCBIN");
        match self.value("-ccbin").map(str::to_owned).or_else(variable) {
            Some(name) if paths::resolve(&self.directory, &name).is_dir() => format!("{name}/gcc"),
            Some(name) => name,
            None => "gcc".to_owned(),
        }
    }
}

/// Replaces assumptions about compilers by their answers, asking each question once.
pub struct Prober<'a> {
    /// Programs under this directory belong to the project.
    checkout: &'a Utf8Path,
    /// Returns the standard output and the standard error of a probe that succeeds.
    run_probe: &'a dyn Fn(&Probe) -> Option<String>,
    programs: HashMap<Utf8PathBuf, Option<Utf8PathBuf>>,
    nvcc_setups: HashMap<Probe, Option<NvccSetup>>,
    host_setups: HashMap<Probe, Option<HostSetup>>,
}

impl<'a> Prober<'a> {
    pub fn new(checkout: &'a Utf8Path, run_probe: &'a dyn Fn(&Probe) -> Option<String>) -> Self {
        let (programs, nvcc_setups, host_setups) = Default::default();
        Prober { checkout, run_probe, programs, nvcc_setups, host_setups }
    }

    /// A compiler that is absent, or that may not be run, leaves the assumptions as they are.
    pub fn configure(&mut self, compilation: &mut Compilation) {
        let compilers = std::mem::take(&mut compilation.compilers);
        let Some(host_name) = &compilers.host else { return };
        let host = self.find_program(host_name, &compilation.directory);
        if let Some((name, options)) = &compilers.nvcc
            && let Some(program) = self.find_program(name, &compilation.directory)
        {
            let probe = nvcc::create_probe(program, options, host.as_deref(), compilation.dialect);
            let setup = (self.nvcc_setups.entry(probe))
                .or_insert_with_key(|probe| NvccSetup::parse(&(self.run_probe)(probe)?));
            setup.iter().for_each(|setup| setup.apply(compilation, &compilers.assumed_flags));
        }
        let setup = host.and_then(|program| {
            let probe = host::create_probe(program, compilation, compilers.names_standard);
            let entry = self.host_setups.entry(probe);
            entry.or_insert_with_key(|probe| HostSetup::parse(&(self.run_probe)(probe)?)).as_ref()
        });
        match setup {
            Some(setup) => setup.apply(compilation, compilers.names_standard),
            None => host::drop_foreign_options(compilation, host_name),
        }
    }

    fn find_program(&mut self, name: &str, directory: &Utf8Path) -> Option<Utf8PathBuf> {
        let named = if name.contains('/') { paths::resolve(directory, name) } else { name.into() };
        let find = |named: &Utf8PathBuf| {
            let locate = |name: &str| Utf8PathBuf::try_from(which::which(name).ok()?).ok();
            let file_name = named.file_name()?;
            let program = locate(named.as_str()).filter(|_| launcher::is_driver(file_name))?;
            let real_path = paths::canonical(&program);
            // The user's environment vouches for what `PATH` and `CUDA_PATH` lead to.
            let is_trusted = !(program.starts_with(self.checkout)
                || real_path.starts_with(self.checkout))
                || locate(file_name).is_some_and(|found| found == program)
                || Toolkit::find()
                    .is_some_and(|toolkit| real_path == toolkit.root.join("bin/nvcc"));
            is_trusted.then_some(program)
        };
        self.programs.entry(named).or_insert_with_key(find).clone()
    }
}
