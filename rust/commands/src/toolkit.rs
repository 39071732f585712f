//! Finds CUDA toolkits, in the layouts of NVIDIA's installer, Debian, PyPI and conda.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::FileExt;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::{env, iter};

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use crate::paths::canonical;

const RUNTIME_HEADER: &str = "cuda_runtime_api.h";

/// An installed CUDA toolkit. Look-ups are remembered for the life of the process.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Toolkit {
    /// Absolute, with links followed.
    pub root: Utf8PathBuf,
    /// Major, minor and nvcc's build number, which is 0 where there is no nvcc.
    pub version: (u32, u32, u32),
    /// The directories that nvcc searches, with links followed.
    pub include_dirs: Vec<Utf8PathBuf>,
}

impl Toolkit {
    /// What to do if [`Toolkit::find`] finds none.
    pub const REMEDY: &str = "set CUDA_PATH, put nvcc on PATH, or install CUDA's headers with \
        `pip install nvidia-cuda-runtime nvidia-cuda-crt nvidia-cuda-cccl`";

    /// The toolkit installed at `root`, if CUDA's headers are there.
    pub fn at(root: impl AsRef<Utf8Path>) -> Option<Self> {
        static KNOWN: Memo = Memo::new();
        static BY_REAL_PATH: Memo = Memo::new();
        KNOWN.get(root.as_ref(), |root| {
            BY_REAL_PATH.get(&root.canonicalize_utf8().ok()?, Self::inspect)
        })
    }

    /// The toolkit that `nvcc` belongs to. A bare name is looked up on `PATH`.
    pub fn of_nvcc(nvcc: impl AsRef<Utf8Path>) -> Option<Self> {
        static KNOWN: Memo = Memo::new();
        let above_bin = |nvcc: &Utf8Path| Self::at(nvcc.parent()?.parent()?);
        let owner = |nvcc: &Utf8Path| above_bin(&canonical(nvcc)).or_else(|| above_bin(nvcc));
        KNOWN.get(nvcc.as_ref(), |nvcc| {
            if nvcc.as_str().contains('/') {
                return owner(nvcc);
            }
            // The first on PATH may be ccache's stand-in, which belongs to no toolkit.
            env::split_paths(&env::var_os("PATH")?)
                .filter_map(|directory| Utf8PathBuf::try_from(directory.join(nvcc)).ok())
                .filter(|candidate| candidate.is_file())
                .find_map(|candidate| owner(&candidate))
        })
    }

    /// The toolkit at `CUDA_PATH`, else that of the nvcc on `PATH`, else `/usr/local/cuda`,
    /// else that of NVIDIA's wheels.
    pub fn find() -> Option<Self> {
        static FOUND: OnceLock<Option<Toolkit>> = OnceLock::new();
        let search = || {
            (env::var("CUDA_PATH").ok().and_then(Self::at))
                .or_else(|| Self::of_nvcc("nvcc"))
                .or_else(|| Self::at("/usr/local/cuda"))
                .or_else(Self::find_in_python_environments)
        };
        FOUND.get_or_init(search).clone()
    }

    /// Searches the environment in which this program is installed, then the active one.
    fn find_in_python_environments() -> Option<Self> {
        let own = env::current_exe().ok().and_then(|path| Some(path.parent()?.parent()?.into()));
        let active = ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(env::var_os);
        let prefixes = own.into_iter().chain(active).flat_map(Utf8PathBuf::try_from);
        let libraries = prefixes.flat_map(|prefix| prefix.join("lib").read_dir_utf8());
        let roots = libraries.flatten().flatten().flat_map(|python| {
            ["site-packages", "dist-packages"]
                .map(|name| python.path().join(name).join("nvidia/cu13"))
        });
        // PyTorch installs the runtime's wheel without that of the compiler's headers.
        roots.filter(|root| root.join("include/crt/host_config.h").is_file()).find_map(Self::at)
    }

    /// The toolkit whose own headers are in `directory`.
    pub(crate) fn of_include_dir(directory: &Utf8Path) -> Option<Self> {
        static KNOWN: Memo = Memo::new();
        KNOWN.get(directory, |directory| {
            let directory = canonical(directory);
            let include = directory.ancestors().take(2).find(|path| path.ends_with("include"))?;
            Self::at(include.parent()?).filter(|toolkit| toolkit.include_dirs.contains(&directory))
        })
    }

    fn inspect(directory: &Utf8Path) -> Option<Self> {
        let root = enclosing_root(directory).unwrap_or(directory);
        // Servers on Arm are "sbsa"; "aarch64" is Tegra.
        let host_targets = match env::consts::ARCH {
            "aarch64" => &["sbsa", "aarch64"][..],
            _ => &[env::consts::ARCH],
        };
        let include = (host_targets.iter())
            .map(|target| root.join(format!("targets/{target}-linux/include")))
            .chain([root.join("include")])
            .find(|include| include.join(RUNTIME_HEADER).is_file())?;
        let (major, minor) = header_version(&include.join(RUNTIME_HEADER))?;
        let version = nvcc_version(root).unwrap_or((major, minor, 0));
        let cccl = Some(include.join("cccl")).filter(|cccl| cccl.is_dir());
        let include_dirs = iter::once(include).chain(cccl).map(|path| canonical(&path)).collect();
        Some(Self { root: root.to_owned(), version, include_dirs })
    }
}

/// The root, given a directory that holds only a part of a toolkit but looks like one.
fn enclosing_root(directory: &Utf8Path) -> Option<&Utf8Path> {
    let parent = directory.parent()?;
    let is_part = parent.ends_with("targets")
        || directory.ends_with("lib/nvidia-cuda-toolkit")
        || directory.ends_with("usr/lib/cuda");
    parent.parent().filter(|_| is_part)
}

fn header_version(header: &Utf8Path) -> Option<(u32, u32)> {
    BufReader::new(File::open(header).ok()?).split(b'\n').map_while(Result::ok).find_map(|line| {
        let line = String::from_utf8_lossy(&line);
        let value = line.strip_prefix("#define CUDART_VERSION")?;
        let number: u32 = value.split_whitespace().next()?.parse().ok()?;
        Some((number / 1000, number % 1000 / 10))
    })
}

fn nvcc_version(root: &Utf8Path) -> Option<(u32, u32, u32)> {
    let listed = || {
        let manifest: serde_json::Value =
            serde_json::from_slice(&fs::read(root.join("version.json")).ok()?).ok()?;
        parse_version(manifest["cuda_nvcc"]["version"].as_str()?)
    };
    // Only NVIDIA's installer writes the manifest. Debian's bin/nvcc is a script.
    listed()
        .or_else(|| banner_version(&root.join("bin/nvcc")))
        .or_else(|| banner_version(&root.join("lib/nvidia-cuda-toolkit/bin/nvcc")))
}

/// The version in the text that `nvcc --version` prints: "release 13.0, V13.0.88".
fn banner_version(nvcc: &Utf8Path) -> Option<(u32, u32, u32)> {
    const CHUNK: usize = 256 << 10;
    const LONGEST_BANNER: usize = 64;
    let banner = memchr::memmem::Finder::new("Cuda compilation tools, release ");
    let file = File::open(nvcc).ok()?;
    let mut window = vec![0; CHUNK + LONGEST_BANNER];
    let size = file.metadata().ok()?.len() as usize;
    let mut offsets: Vec<_> = (0..size).step_by(CHUNK).collect();
    // The program is large, and its strings start about four fifths of the way in.
    offsets.sort_by_key(|offset| offset.abs_diff(size / 100 * 81));
    offsets.into_iter().find_map(|offset| {
        let length = file.read_at(&mut window, offset as u64).ok()?;
        let start = banner.find(&window[..length]).filter(|&start| start < CHUNK)?;
        let text = String::from_utf8_lossy(&window[start..length.min(start + LONGEST_BANNER)]);
        parse_version(text.split_once(", V")?.1)
    })
}

fn parse_version(text: &str) -> Option<(u32, u32, u32)> {
    let mut numbers = text.split(|c: char| !c.is_ascii_digit()).map(|number| number.parse().ok());
    Some((numbers.next()??, numbers.next()??, numbers.next()??))
}

struct Memo(Mutex<BTreeMap<String, Option<Toolkit>>>);

impl Memo {
    const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    fn get(
        &self,
        path: &Utf8Path,
        look_up: impl FnOnce(&Utf8Path) -> Option<Toolkit>,
    ) -> Option<Toolkit> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        known.entry(path.to_string()).or_insert_with(|| look_up(path)).clone()
    }
}
