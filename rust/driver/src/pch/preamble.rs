//! Guesses which of the includes that files start with are worth parsing once for all of them.
//!
//! A header's own first includes count too, so files that each start with a header of their own
//! still share the one that all of those start with. The parse checks the guess.

use crate::pch::includes::{closure, includes};
use crate::pch::system_headers::is_standard;
use crate::{Cache, Disk};
use camino::{Utf8Path, Utf8PathBuf};
use cudaxform_commands::Compilation;
use cudaxform_facts::Source;
use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::rc::Rc;

/// Writing and loading a preamble costs as much as parsing this many bytes, however small it is.
const OVERHEAD: usize = 20_000;
/// Past these, more ways to cut one file's start gain nothing.
const MAX_CANDIDATES: usize = 200;
const MAX_DEPTH: usize = 8;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Preamble {
    /// One for each of the first `#include` lines that the preprocessor will meet.
    pub steps: Vec<Step>,
    /// The macros that guard the files which those lines are in.
    pub guards: Vec<String>,
    /// A hash of its text, which keeps versions apart in the cache.
    pub digest: [u8; 32],
    /// It leaves the standard headers to the preload, since files name them in many orders.
    pub is_shared: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Step {
    /// A header of the project that the preamble holds.
    Header { path: Utf8PathBuf, is_guarded: bool },
    /// A system header that it holds.
    System(String),
    /// A system header that is precompiled already.
    Preloaded,
    /// A header that it does not hold, and in which the next steps are.
    Entered(Utf8PathBuf),
}

impl Preamble {
    pub fn held(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(|step| matches!(step, Step::Header { .. } | Step::System(_)))
    }

    pub fn headers(&self) -> impl Iterator<Item = &Utf8Path> {
        self.steps.iter().filter_map(|step| match step {
            Step::Header { path, .. } => Some(path.as_path()),
            _ => None,
        })
    }
}

/// `files` come with their preloads. Unless `is_shared`, each is expected to be read many times.
pub fn plan(
    files: &[(&Compilation, &[String])],
    is_shared: bool,
    disk: &Disk,
) -> FxHashMap<Compilation, Preamble> {
    let mut scanner = Scanner::new(disk);
    let mut candidates = IndexMap::<_, Vec<(usize, Preamble)>>::new();
    for (index, &(compilation, preload)) in files.iter().enumerate() {
        for preamble in (Candidates { compilation, preload }).all(&mut scanner, is_shared) {
            let held: Vec<_> = preamble.held().cloned().collect();
            let key = (compilation.dialect, &compilation.flags, preload, held);
            candidates.entry(key).or_default().push((index, preamble));
        }
    }
    let rereads = if is_shared { 1 } else { 10 };
    let weighed = candidates.into_values().filter(|users| users.len() * rereads > 2).map(|users| {
        let (weight, digest) = scanner.weigh(&users[0].1, files[users[0].0].0);
        (users, weight, digest)
    });
    let mut weighed: Vec<_> = weighed.collect();
    let mut chosen = FxHashMap::<usize, (usize, Preamble)>::default();
    let gain = |users: &[(usize, Preamble)], weight: usize, chosen: &FxHashMap<_, (usize, _)>| {
        let saved = |user| weight.saturating_sub(chosen.get(user).map_or(0, |(known, _)| *known));
        let all: usize = users.iter().map(|(user, _)| saved(user) * rereads).sum();
        all.saturating_sub(2 * (weight + OVERHEAD))
    };
    weighed
        .sort_by_cached_key(|(users, weight, _)| std::cmp::Reverse(gain(users, *weight, &chosen)));
    for (users, weight, digest) in weighed {
        if gain(&users, weight, &chosen) > 0 {
            for (user, preamble) in users {
                if chosen.get(&user).is_none_or(|(known, _)| *known < weight) {
                    chosen.insert(user, (weight, Preamble { digest, ..preamble }));
                }
            }
        }
    }
    chosen.into_iter().map(|(user, (_, preamble))| (files[user].0.clone(), preamble)).collect()
}

/// For a build, which shows one file at a time: the largest start that another file has had too.
pub fn plan_for_build(
    files: &[(&Compilation, &[String])],
    disk: &Disk,
    cache: &Cache,
) -> FxHashMap<Compilation, Preamble> {
    let mut scanner = Scanner::new(disk);
    let chosen = files.iter().filter_map(|&(compilation, preload)| {
        let candidates = Candidates { compilation, preload }.all(&mut scanner, true);
        let shared = candidates.into_iter().filter_map(|preamble| {
            let (weight, digest) = scanner.weigh(&preamble, compilation);
            let key = (&compilation.flags, preload, Vec::from_iter(preamble.held()));
            let is_worthwhile = weight > 2 * OVERHEAD && cache.is_shared(&key, &compilation.file);
            is_worthwhile.then_some((weight, Preamble { digest, ..preamble }))
        });
        let shared: Vec<_> = shared.collect();
        // A little more text is not worth a preamble of its own.
        let enough = shared.iter().map(|(weight, _)| weight).max()? / 4 * 3;
        let large = shared.into_iter().filter(|(weight, _)| *weight >= enough);
        Some((compilation.clone(), large.min_by_key(|(weight, _)| *weight)?.1))
    });
    chosen.collect()
}

struct Candidates<'a> {
    compilation: &'a Compilation,
    preload: &'a [String],
}

impl Candidates<'_> {
    fn all(&self, scanner: &mut Scanner, is_shared: bool) -> Vec<Preamble> {
        let (empty, mut found) = (Preamble { is_shared, ..Preamble::default() }, Vec::new());
        self.find(scanner, &self.compilation.file, empty, &mut found);
        found
    }

    /// Adds each preamble that goes on from `before` and ends with a header at the start of `file`.
    fn find(
        &self,
        scanner: &mut Scanner,
        file: &Utf8Path,
        mut before: Preamble,
        found: &mut Vec<Preamble>,
    ) {
        let Some(text) = scanner.disk.text(file) else { return };
        let start = scanner.start(&text.real_path, &text.bytes);
        before.guards.extend(start.guard.clone());
        for include in includes(&text.bytes[..start.length]) {
            if !start.includes.contains(&include.offset) || found.len() >= MAX_CANDIDATES {
                continue;
            }
            let Some(header) = include.resolve(&text.real_path, self.compilation, scanner.disk)
            else {
                let is_implied =
                    self.compilation.dialect.is_cuda() && include.name == "cuda_runtime.h";
                let is_preloaded = is_standard(include.name)
                    && self.preload.iter().any(|name| name == include.name);
                before.steps.push(match is_implied || (is_preloaded && before.is_shared) {
                    true => Step::Preloaded,
                    false => Step::System(include.name.to_owned()),
                });
                continue;
            };
            let path = header.real_path;
            let entered = before.steps.iter().filter(|step| matches!(step, Step::Entered(_)));
            let is_open = before.steps.contains(&Step::Entered(path.clone()));
            // An `#include` line has no way to escape these.
            let is_unwritable = path.as_str().contains(['"', '\\', '\n', '\r']);
            // Where that looks depends on how the header was found.
            let looks_on = memchr::memmem::find(&header.bytes, b"include_next").is_some();
            if is_open
                || is_unwritable
                || looks_on
                || self.compilation.libraries.contains_file(&path)
            {
                return;
            }
            if entered.count() < MAX_DEPTH {
                let mut inside = before.clone();
                inside.steps.push(Step::Entered(path.clone()));
                self.find(scanner, &path, inside, found);
            }
            let is_guarded = scanner.start(&path, &header.bytes).is_guarded;
            before.steps.push(Step::Header { path, is_guarded });
            found.push(before.clone());
        }
    }
}

/// The part of a file before its first line that is no include and no guard.
struct Start {
    length: usize,
    /// The offsets of the word `include` in it, but for those in comments.
    includes: Vec<usize>,
    guard: Option<String>,
    /// By that macro, or by `#pragma once`.
    is_guarded: bool,
}

impl Start {
    fn of(source: &Source) -> Start {
        let guard = source.guard().map(|name| String::from_utf8_lossy(name).into_owned());
        let lexed = source.lexed();
        let is_once = |first: usize| {
            [source.word(first + 1), source.word(first + 2)] == [&b"pragma"[..], b"once"]
        };
        let is_guarded =
            guard.is_some() || lexed.directives.iter().any(|each| is_once(each.lexemes.start));
        let mut start = Start { length: 0, includes: Vec::new(), guard, is_guarded };
        let mut next = 0;
        for (index, directive) in lexed.directives.iter().enumerate() {
            let first = directive.lexemes.start;
            let is_include = source.keyword(directive) == b"include"
                && matches!(source.word(first + 2), [b'"' | b'<', ..]);
            if first != next
                || !(is_include || is_once(first) || (start.guard.is_some() && index < 2))
            {
                break;
            }
            start.includes.extend(is_include.then(|| lexed.lexemes[first + 1].start as usize));
            (start.length, next) = (directive.bytes.end, directive.lexemes.end);
        }
        start
    }
}

struct Scanner<'a> {
    disk: &'a Disk,
    starts: FxHashMap<Utf8PathBuf, Rc<Start>>,
    /// By header, under the flags of the first file to ask; others differ too seldom to matter.
    closures: FxHashMap<Utf8PathBuf, IndexSet<Utf8PathBuf>>,
}

impl Scanner<'_> {
    fn new(disk: &Disk) -> Scanner<'_> {
        Scanner { disk, starts: FxHashMap::default(), closures: FxHashMap::default() }
    }

    fn start(&mut self, path: &Utf8Path, bytes: &std::sync::Arc<[u8]>) -> Rc<Start> {
        let find = || Rc::new(Start::of(&Source::new(path.to_owned(), bytes.clone(), false)));
        self.starts.entry(path.to_owned()).or_insert_with(find).clone()
    }

    /// The size of the project's text in a preamble, and a hash of it.
    fn weigh(&mut self, preamble: &Preamble, compilation: &Compilation) -> (usize, [u8; 32]) {
        let mut files = IndexSet::<Utf8PathBuf>::new();
        for header in preamble.headers() {
            let find = || closure(header, compilation, self.disk);
            files.extend(
                self.closures.entry(header.to_owned()).or_insert_with(find).iter().cloned(),
            );
        }
        let (mut weight, mut digest) = (0, blake3::Hasher::new());
        for text in files.iter().flat_map(|file| self.disk.text(file)) {
            weight += text.bytes.len();
            digest.update(text.hash.as_bytes());
        }
        (weight, digest.finalize().into())
    }
}
