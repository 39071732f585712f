//! Parses a file as another toolkit would read it than the one that its command names.

use std::env;

use camino::{Utf8Path, Utf8PathBuf};

use crate::{Compilation, Dialect, Toolkit, nvcc_macros};

/// Names the directory of the toolkit that a result is for.
pub const TARGET_VARIABLE: &str = "CUDAXFORM_TARGET";

/// An installed toolkit that rewritten code is meant for.
pub enum Target {
    Cuda(Toolkit),
    /// The directory above HIP's `include`.
    Hip(Utf8PathBuf),
}

fn named(variable: &str) -> Option<Utf8PathBuf> {
    camino::absolute_utf8(env::var(variable).ok()?).ok()
}

/// The directory that the user names, or else the usual ones.
fn directories(usual: impl IntoIterator<Item = Utf8PathBuf>) -> Vec<Utf8PathBuf> {
    named(TARGET_VARIABLE).map_or_else(|| usual.into_iter().collect(), |directory| vec![directory])
}

impl Target {
    /// A CUDA toolkit of this major version; `known` are those of the project's commands.
    pub fn cuda<'a>(major: u32, known: impl Iterator<Item = &'a Toolkit>) -> Option<Target> {
        let roots = known.cloned().chain(Toolkit::find()).map(|toolkit| toolkit.root);
        let usual = roots.chain([format!("/usr/local/cuda-{major}").into()]);
        let mut toolkits = directories(usual).into_iter().filter_map(Toolkit::at);
        toolkits.find(|toolkit| toolkit.version.0 == major).map(Target::Cuda)
    }

    pub fn hip() -> Option<Target> {
        let named = ["HIP_PATH", "ROCM_PATH"].into_iter().filter_map(named);
        let mut roots = directories(named.chain(["/opt/rocm".into(), "/usr".into()])).into_iter();
        roots.find(|root| root.join("include/hip/hip_runtime.h").is_file()).map(Target::Hip)
    }

    pub fn root(&self) -> &Utf8Path {
        match self {
            Target::Cuda(toolkit) => &toolkit.root,
            Target::Hip(root) => root,
        }
    }

    /// The same compilation, with this toolkit's headers and macros in place of its own.
    pub fn retarget(&self, old: &Compilation) -> Compilation {
        let old_directories = || old.toolkit.iter().flat_map(|toolkit| &toolkit.include_dirs);
        let is_of_toolkit = |flag: &String| {
            let directory = flag.strip_prefix("-isystem");
            flag.starts_with("--cuda-path=")
                || directory.is_some_and(|directory| old_directories().any(|old| old == directory))
        };
        let mut flags: Vec<_> = old.flags.iter().filter(|f| !is_of_toolkit(f)).cloned().collect();
        let (dialect, toolkit, directories) = match self {
            Target::Cuda(toolkit) => {
                if flags.iter().any(|flag| flag == "-D__NVCC__") {
                    let old = nvcc_macros::of_version(old.toolkit.as_ref());
                    flags.retain(|flag| !old.contains(flag));
                    flags.extend(nvcc_macros::of_version(Some(toolkit)));
                }
                let is_clangs = old.dialect == Dialect::ClangCuda;
                flags.extend(is_clangs.then(|| format!("--cuda-path={}", toolkit.root)));
                (old.dialect, Some(toolkit.clone()), toolkit.include_dirs.clone())
            }
            Target::Hip(root) => {
                flags.retain(|flag| !flag.starts_with("-D__CUDA") && !flag.starts_with("-D__NV"));
                flags.push("-D__HIP_PLATFORM_AMD__".to_owned());
                if old.dialect.is_cuda() {
                    flags.extend(["-xhip".to_owned(), format!("--rocm-path={root}")]);
                    flags.extend(["--cuda-device-only", "--offload-arch=gfx90a"].map(String::from));
                    // The headers of HIP 6 need this, which clang 22 no longer defines.
                    flags.push("-D__AMDGCN_WAVEFRONT_SIZE=64".to_owned());
                }
                let dialect = if old.dialect.is_cuda() { Dialect::ClangCuda } else { old.dialect };
                (dialect, None, vec![root.join("include")])
            }
        };
        let directories = directories.into_iter().filter(|directory| directory != "/usr/include");
        let flags =
            directories.map(|directory| format!("-isystem{directory}")).chain(flags).collect();
        let mut new = Compilation { dialect, flags, toolkit, ..old.clone() };
        if dialect == Dialect::ClangCuda {
            new.host_macros.clear();
        }
        new
    }
}
