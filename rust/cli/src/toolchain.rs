//! Finds the plugin, and the clang that it was built for.

use crate::progress::TerminalProgress;
use camino::Utf8PathBuf;
use cudaxform_driver::{Cache, Toolchain, Workers, create_private_directory};
use miette::{IntoDiagnostic, Result, miette};
use std::io::Write;
use std::num::NonZeroUsize;
use std::sync::Arc;

pub const LLVM: &str = env!("CUDAXFORM_LLVM");
const PLUGIN: &str = "libcudaxform.so";
/// The plugin itself in a command that `cargo install` built, else empty.
static CARRIED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/carried.so"));
const CHOOSE_CACHE: &str = "set CUDAXFORM_CACHE to a directory of your own";

pub fn find_toolchain() -> Result<Toolchain> {
    Ok(Toolchain { clang: clang()?, plugin: plugin()?, clang_version: LLVM })
}

/// `timeout` is in seconds, for each parse.
pub fn create_workers(thread_count: Option<NonZeroUsize>, timeout: u64) -> Result<Arc<Workers>> {
    let progress = Box::new(TerminalProgress::default());
    Ok(Arc::new(Workers::new(find_toolchain()?, thread_count, timeout, progress)))
}

/// A path as it is, or a bare name on `PATH`.
pub fn program(name: &str) -> Option<Utf8PathBuf> {
    if name.contains('/') {
        return camino::absolute_utf8(name).ok().filter(|path| path.is_file());
    }
    which::which(name).ok()?.try_into().ok()
}

/// One of LLVM's programs, of the version that the plugin was built for.
pub fn llvm_program(name: &str) -> Option<Utf8PathBuf> {
    [format!("{}/{name}", env!("CUDAXFORM_LLVM_BIN")), format!("{name}-{LLVM}"), name.to_owned()]
        .iter()
        .find_map(|name| program(name))
}

fn get_command_path() -> Utf8PathBuf {
    std::env::current_exe().ok().and_then(|path| path.try_into().ok()).unwrap_or_default()
}

/// The static front end that the wheel installs.
fn find_bundled_clang() -> Option<Utf8PathBuf> {
    get_command_path().with_file_name("../lib/cudaxform/bin/clang").canonicalize_utf8().ok()
}

pub fn clang() -> Result<Utf8PathBuf> {
    match std::env::var("CUDAXFORM_CLANG") {
        Ok(name) => program(&name).ok_or_else(|| {
            miette!(
                help = format!("point it at clang {LLVM}, or unset it"),
                "CUDAXFORM_CLANG names `{name}`, which is not there"
            )
        }),
        Err(_) => find_bundled_clang().or_else(|| llvm_program("clang")).ok_or_else(|| {
            miette!(
                help = format!("install clang-{LLVM}, or set CUDAXFORM_CLANG"),
                "clang {LLVM} was not found"
            )
        }),
    }
}

pub fn plugin() -> Result<Utf8PathBuf> {
    if !CARRIED.is_empty() {
        return unpack_plugin();
    }
    let command = get_command_path();
    let locations = [command.with_file_name(PLUGIN), command.with_file_name("../lib").join(PLUGIN)];
    let found = locations.iter().find_map(|path| path.canonicalize_utf8().ok());
    found.ok_or_else(|| {
        miette!(
            help = "build the whole workspace, install with scripts/install, or give `cargo install --path` the option `--features carry-plugin`",
            "{PLUGIN} is not at {} or {}",
            locations[0],
            locations[1]
        )
    })
}

/// Clang loads only files, so the carried plugin is written out on its first use.
fn unpack_plugin() -> Result<Utf8PathBuf> {
    let directory =
        Cache::open().map_or_else(create_temporary_directory, |cache| Ok(cache.directory))?;
    let path = directory.join(concat!("libcudaxform-", env!("CUDAXFORM_CARRIED_HASH"), ".so"));
    if path.metadata().is_ok_and(|file| file.len() == CARRIED.len() as u64) {
        return Ok(path);
    }
    let write = || -> std::io::Result<()> {
        let mut file = tempfile::Builder::new().suffix(".part").tempfile_in(&directory)?;
        file.write_all(CARRIED)?;
        file.as_file().sync_all()?;
        Ok(file.persist(&path).map(drop)?)
    };
    write().map_err(|error| miette!(help = CHOOSE_CACHE, "cannot write {path}: {error}"))?;
    Ok(path)
}

fn create_temporary_directory() -> Result<Utf8PathBuf> {
    let name = format!("cudaxform-{}", rustix::process::geteuid().as_raw());
    let directory = Utf8PathBuf::try_from(std::env::temp_dir().join(name)).into_diagnostic()?;
    // Anyone could have put a link there, and could turn it elsewhere after the check.
    let private = if directory.is_symlink() {
        Err(std::io::Error::other("it is a link"))
    } else {
        create_private_directory(&directory)
    };
    private.map_err(|why| miette!(help = CHOOSE_CACHE, "cannot use {directory}: {why}"))?;
    Ok(directory)
}
