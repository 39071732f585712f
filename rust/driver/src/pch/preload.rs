//! Guesses which system headers are worth precompiling for each file. The parse checks the guess.

use crate::pch::system_headers::{C_HEADERS, Headers, Scanner, is_standard, reaches_file_count};
use crate::{Cache, Disk};
use camino::Utf8PathBuf;
use cudaxform_commands::{Compilation, Dialect};
use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxHashMap, FxHashSet};

pub type Preloads = FxHashMap<Utf8PathBuf, Vec<String>>;

/// With fewer users than this, precompiling a set of headers costs more than it saves.
const MIN_USERS: usize = 3;
/// A group of its own repeats the prelude and the standard headers, so it takes more.
const MIN_LIBRARY_USERS: usize = 6;
/// A header that brings in this many files, as Thrust's do, takes longer than the prelude.
const LARGE_FILE_COUNT: usize = 50;
/// A library of this many files, such as PyTorch, is worth precompiling for two users.
const HUGE_FILE_COUNT: usize = 1500;

/// A few files are probably being edited, and each will be read again on its own.
pub fn is_small(compilations: &[Compilation]) -> bool {
    compilations.len() < MIN_USERS
}

/// Only a guess at what keeps two files from sharing a header; the parse decides exactly.
pub fn family(compilation: &Compilation) -> (Dialect, Vec<String>) {
    let is_shared =
        |flag: &&String| ["-D_", "-std", "-isystem"].iter().any(|start| flag.starts_with(start));
    (compilation.dialect, compilation.flags.iter().filter(is_shared).cloned().collect())
}

/// For a build, which shows one file at a time: the headers that another file, or an earlier
/// build of this one, has needed too.
pub fn plan_for_build(compilations: &[Compilation], disk: &Disk, cache: &Cache) -> Preloads {
    let mut plans = plan(compilations, disk);
    for compilation in compilations {
        let Some(headers) = plans.get_mut(&compilation.file) else { continue };
        // Without these, which cost little, and in one order, more files agree.
        headers.retain(|name| !C_HEADERS.contains(&name.as_str()));
        headers.sort_by_cached_key(|name| {
            (!is_standard(name), is_standard(name).then(|| name.clone()))
        });
        if !cache.is_repeated(&(family(compilation), &headers)) {
            headers.clear();
        }
    }
    plans
}

pub fn plan(compilations: &[Compilation], disk: &Disk) -> Preloads {
    let mut scanner = Scanner::new(disk);
    let mut families = IndexMap::<_, Vec<(&Compilation, Headers)>>::new();
    // C's headers are so small that loading a precompiled one saves nothing.
    for compilation in compilations.iter().filter(|each| each.dialect != Dialect::C) {
        let mut headers = scanner.headers(compilation);
        headers.retain(|name| !(compilation.dialect.is_cuda() && name == "cuda_runtime.h"));
        families.entry(family(compilation)).or_default().push((compilation, headers));
    }
    let plans = families.into_values().flat_map(|files| {
        if is_small(compilations) {
            files.into_iter().map(|(file, headers)| (file, Vec::from_iter(headers))).collect()
        } else {
            let large = large_headers(&files, disk);
            let is_huge = |name: &&str| {
                let headers = large.iter().filter(|header| library(header, &large) == *name);
                reaches_file_count(headers.map(String::as_str), HUGE_FILE_COUNT, files[0].0, disk)
            };
            let libraries: IndexSet<_> = large.iter().map(|name| library(name, &large)).collect();
            let huge = libraries.into_iter().filter(is_huge).collect();
            share(files, &large, &huge)
        }
    });
    plans.map(|(file, headers)| (file.file.clone(), headers)).collect()
}

/// A file and its system headers.
type User<'a> = (&'a Compilation, Headers);

fn large_headers(files: &[User<'_>], disk: &Disk) -> Headers {
    let names: IndexSet<_> = files.iter().flat_map(|(_, headers)| headers).collect();
    let large = names.into_iter().filter(|name| {
        !is_standard(name)
            && reaches_file_count([name.as_str()], LARGE_FILE_COUNT, files[0].0, disk)
    });
    large.cloned().collect()
}

/// The headers of a large library are mostly the same files, and so count as one.
fn library<'a>(header: &'a str, large: &Headers) -> &'a str {
    header.find('/').filter(|_| large.contains(header)).map_or(header, |slash| &header[..=slash])
}

/// Splits files into groups, each with the libraries that all of its files include.
fn share<'a>(
    mut files: Vec<User<'a>>,
    large: &Headers,
    huge: &FxHashSet<&str>,
) -> Vec<(&'a Compilation, Vec<String>)> {
    let mut plans = Vec::new();
    let large_libraries: FxHashSet<_> = large.iter().map(|name| library(name, large)).collect();
    while !files.is_empty() {
        let mut libraries = IndexSet::<&str>::new();
        let mut group: Vec<_> = files.iter().collect();
        // Narrow the group by its most common library, large ones first, while that leaves enough files.
        loop {
            let rest = group.iter().flat_map(|(_, headers)| {
                let own = headers
                    .iter()
                    .filter(|name| !is_standard(name))
                    .map(|name| library(name, large));
                own.filter(|name| !libraries.contains(name)).collect::<IndexSet<_>>()
            });
            let usual =
                MIN_LIBRARY_USERS.max(group.len() / if libraries.is_empty() { 20 } else { 3 });
            let is_worthwhile = |&(name, users): &(&str, usize)| {
                let is_common_to_huge =
                    users == group.len() && libraries.iter().any(|each| huge.contains(each));
                let fewest = if large_libraries.contains(name) { MIN_LIBRARY_USERS } else { usual };
                is_common_to_huge || users >= if huge.contains(name) { 2 } else { fewest }
            };
            let worthwhile = counted(rest).into_iter().filter(is_worthwhile).rev();
            let Some((name, _)) =
                worthwhile.max_by_key(|&(name, users)| (large_libraries.contains(name), users))
            else {
                break;
            };
            group
                .retain(|(_, headers)| headers.iter().any(|header| library(header, large) == name));
            libraries.insert(name);
        }
        let all = counted(group.iter().flat_map(|(_, headers)| headers).map(String::as_str));
        let is_worthwhile_header = |&(name, users): &(&str, usize)| {
            (libraries.contains(library(name, large)) || is_standard(name))
                && users >= 2.max(group.len() / 20)
        };
        let headers: Vec<_> =
            all.into_iter().filter(is_worthwhile_header).map(|(name, _)| name.to_owned()).collect();
        let members: FxHashSet<_> = group.iter().map(|(file, _)| *file).collect();
        let has_huge = libraries.iter().any(|name| huge.contains(name));
        plans.extend(
            members
                .iter()
                .filter(|_| has_huge || members.len() >= MIN_USERS)
                .map(|file| (*file, headers.clone())),
        );
        files.retain(|(file, _)| !members.contains(file));
    }
    plans
}

fn counted<'a>(names: impl Iterator<Item = &'a str>) -> IndexMap<&'a str, usize> {
    let mut counts = IndexMap::new();
    names.for_each(|name| *counts.entry(name).or_default() += 1);
    counts
}
