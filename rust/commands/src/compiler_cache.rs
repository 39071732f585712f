//! Detects that this process runs under a compiler cache, which knows nothing of rule files.

use std::fs;

const COMPILER_CACHES: [&str; 3] = ["buildcache", "ccache", "sccache"];

/// Whether one of the nearest `ancestor_count` ancestors of this process is a compiler cache.
pub fn is_run_by_compiler_cache(ancestor_count: usize) -> bool {
    let ancestors = std::iter::successors(Some(std::os::unix::process::parent_id()), get_parent_id);
    ancestors.take(ancestor_count).any(|id| {
        // The executable, since a cache may be started through a symlink named for the compiler.
        let executable = fs::read_link(format!("/proc/{id}/exe")).unwrap_or_default();
        COMPILER_CACHES.iter().any(|name| executable.ends_with(name))
    })
}

fn get_parent_id(id: &u32) -> Option<u32> {
    let status = fs::read_to_string(format!("/proc/{id}/status")).ok()?;
    status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok()
}
