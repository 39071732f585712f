//! Runs the probes of the real compilers, and caches their output.

use crate::{Cache, State, default_root};
use camino::Utf8Path;
use cudaxform_commands::{Compilation, Probe, Prober, RealPaths};
use std::process::{Command, Stdio};

/// The parse adds what these variables give, so a probe must not report it too.
#[rustfmt::skip]
const CLEARED_VARIABLES: [&str; 8] = [
    "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "NVCC_APPEND_FLAGS", "NVCC_PREPEND_FLAGS",
    "NVCC_CCBIN", "DEPENDENCIES_OUTPUT", "SUNPRO_DEPENDENCIES",
];
/// The variables that choose the compiler behind a wrapper.
const SELECTING_VARIABLES: [&str; 5] = ["PATH", "OMPI_CC", "OMPI_CXX", "MPICH_CC", "MPICH_CXX"];

/// Gives each compilation the macros and include directories of its compilers, and tells the
/// project under `root` from its libraries.
pub fn configure_compilations(compilations: &mut [Compilation], root: &Utf8Path) {
    let (cache, checkout) = (Cache::open(), default_root(root));
    let get_output = |probe: &Probe| get_probe_output(probe, cache.as_ref());
    let mut prober = Prober::new(&checkout, &get_output);
    let real_paths = RealPaths::default();
    for compilation in &mut *compilations {
        prober.configure(compilation);
        compilation.separate_libraries(root, &real_paths);
    }
    cudaxform_commands::share_project_directories(compilations);
}

fn get_probe_output(probe: &Probe, cache: Option<&Cache>) -> Option<String> {
    let stamps = [probe.program.clone(), probe.program.with_extension("profile")]
        .map(|path| State::of(path.as_str()));
    let key = (probe, stamps, SELECTING_VARIABLES.map(|name| std::env::var(name).ok()));
    // The answer for `-arch=native` depends on the installed GPUs.
    let is_stable = !probe.arguments.iter().any(|argument| argument == "-arch=native");
    let entry = cache.filter(|_| is_stable).map(|cache| (cache, cache.path(&key, "probe")));
    entry.as_ref().and_then(|(_, path)| Cache::get(path)).or_else(|| {
        let output = run_probe(probe)?;
        entry.iter().for_each(|(cache, path)| cache.put(path, &output));
        Some(output)
    })
}

fn run_probe(probe: &Probe) -> Option<String> {
    let mut command = Command::new(&probe.program);
    command.args(&probe.arguments).env("LC_ALL", "C").current_dir("/").stdin(Stdio::null());
    for name in CLEARED_VARIABLES {
        command.env_remove(name);
    }
    let output = command.output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned())
}
