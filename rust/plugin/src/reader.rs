//! Stands between clang and the files during a parse.

use crate::dialect::{self, Patches};
use camino::{Utf8Path, Utf8PathBuf};
use cudaxform_driver::{Input, Request, State};
use cudaxform_engine::StandIn;
use cudaxform_facts::{Located, Unit};
use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};

pub struct Reader {
    pub request: Request,
    directory: Utf8PathBuf,
    inputs: IndexMap<String, State>,
    /// By real path.
    pub patches: FxHashMap<Utf8PathBuf, Patches>,
    pub inclusions: Vec<Inclusion>,
    /// How many of those came before the first error.
    pub before_error: Option<usize>,
    /// The files with errors, most of which do not count against the project.
    pub faulty: FxHashSet<String>,
    /// Hashes of the identifiers that the preprocessor met.
    pub identifiers: Vec<u64>,
    /// Those of them that stood before a `(` or in a directive.
    pub invocable: Vec<u64>,
    /// The next value of `__COUNTER__` at the end of a precompiled header.
    pub counter: u32,
    pub tokens: Vec<Located>,
    /// What to read in place of the main file.
    pub main_text: Option<String>,
    /// Real paths of headers that later `#include` lines are to pass over.
    pub read_once: Vec<Utf8PathBuf>,
}

/// An `#include` that was carried out.
pub struct Inclusion {
    pub name: String,
    /// Empty for the prelude.
    pub includer: String,
    /// Empty if there is no such file.
    pub found: String,
}

pub fn hash(identifier: &[u8]) -> u64 {
    std::hash::BuildHasher::hash_one(&rustc_hash::FxBuildHasher, identifier)
}

impl Reader {
    pub fn new(request: &Request) -> Result<Reader, String> {
        let (inputs, patches, inclusions, identifiers, tokens, main_text, read_once) =
            Default::default();
        let (request, directory) = (request.clone(), get_working_directory()?);
        Ok(Reader {
            request,
            directory,
            inputs,
            patches,
            inclusions,
            before_error: None,
            faulty: FxHashSet::default(),
            identifiers,
            invocable: Vec::new(),
            counter: 0,
            tokens,
            main_text,
            read_once,
        })
    }

    fn absolute(&self, path: &[u8]) -> Utf8PathBuf {
        self.directory.join(&*String::from_utf8_lossy(path))
    }

    pub fn probed(&mut self, path: &[u8]) {
        self.inputs
            .entry(self.absolute(path).into_string())
            .or_insert_with_key(|path| State::of(path));
    }

    pub fn included(&mut self, name: &[u8], includer: &[u8], found: &[u8]) {
        let [name, includer, found] =
            [name, includer, found].map(|text| String::from_utf8_lossy(text).into_owned());
        self.inclusions.push(Inclusion { name, includer, found });
    }

    /// `is_system` is clang's verdict, from the header's directory and from its includer.
    pub fn is_library(
        &mut self,
        path: &[u8],
        includer: &[u8],
        in_system_directory: bool,
        is_system: bool,
    ) -> bool {
        let (libraries, path) = (&self.request.library_paths, self.absolute(path));
        if in_system_directory && !libraries.is_under_directories(&path) {
            return true;
        }
        let is_outside = |path: &Utf8Path| {
            path.canonicalize_utf8().is_ok_and(|real_path| libraries.contains_file(&real_path))
        };
        // A library may include a header of the project, and its directory may link to one.
        is_outside(&path)
            || is_system && !in_system_directory && !is_outside(&self.absolute(includer))
    }

    pub fn erred(&mut self) {
        self.before_error.get_or_insert(self.inclusions.len());
    }

    pub fn met(&mut self, identifier: &[u8], could_invoke: bool) {
        self.identifiers.push(hash(identifier));
        self.invocable.extend(could_invoke.then(|| hash(identifier)));
    }

    pub fn set_counter(&mut self, value: u32) {
        self.counter = value;
    }

    pub fn locate(&mut self, tokens: &[Located]) {
        self.tokens = tokens.to_vec();
    }

    /// Returns whether clang is to read `substitute` in place of the file.
    pub fn read(
        &mut self,
        path: &[u8],
        original: &[u8],
        system: bool,
        substitute: &mut Vec<u8>,
    ) -> bool {
        if let Some(text) = self.main_text.take() {
            *substitute = text.into();
            return true;
        }
        let path = self.absolute(path);
        let real_path = if system {
            path.clone()
        } else {
            path.canonicalize_utf8().unwrap_or_else(|_| path.clone())
        };
        let overlay = match &self.request.overlay {
            _ if system => StandIn::add_to(&self.request.stand_ins, &path, original),
            directory => directory
                .as_ref()
                .and_then(|directory| std::fs::read(format!("{directory}{real_path}")).ok()),
        };
        let bytes = overlay.as_deref().unwrap_or(original);
        if !system {
            self.inputs
                .insert(path.into_string(), State::Content(real_path.clone(), blake3::hash(bytes)));
        }
        let patches =
            Patches::find(bytes, self.request.dialect, (!system).then_some(&self.request.defines));
        let is_read_once = self.read_once.contains(&real_path);
        let differs = is_read_once || overlay.is_some() || !patches.is_empty();
        if differs {
            *substitute = patches.apply(bytes);
            substitute.extend(if is_read_once { &b"\n\n#pragma once\n"[..] } else { b"" });
            self.patches.insert(real_path, patches);
        }
        differs
    }

    /// Puts the unit in terms of the user's own files, and returns all that it depends on.
    pub fn finish(&mut self, unit: &mut Unit) -> Vec<Input> {
        let mut inputs = std::mem::take(&mut self.inputs);
        for file in unit.files.iter_mut().skip(1) {
            let path = self.directory.join(&file.path);
            file.path = if file.system { path } else { path.canonicalize_utf8().unwrap_or(path) }
                .into_string();
        }
        let spaces =
            unit.errors.iter().filter_map(|each| unit.spaces.get(each.span.space as usize));
        self.faulty.extend(spaces.map(|space| unit.files[space.file as usize].path.clone()));
        let patches: Vec<_> =
            unit.files.iter().map(|file| self.patches.get(Utf8Path::new(&file.path))).collect();
        dialect::map_back(unit, &patches);
        // A second name for a project's file must not tie the facts to that file's time stamp.
        let contents: Vec<_> =
            inputs.values().filter(|state| matches!(state, State::Content(..))).cloned().collect();
        let names: FxHashSet<_> = unit
            .files
            .iter()
            .filter(|file| !file.system)
            .filter_map(|file| Utf8Path::new(&file.path).file_name())
            .collect();
        for (path, state) in inputs.iter_mut().filter(|(path, state)| {
            matches!(state, State::Stamp(_))
                && Utf8Path::new(path).file_name().is_some_and(|name| names.contains(name))
        }) {
            let real = Utf8Path::new(path).canonicalize_utf8().ok();
            let same = contents.iter().find(
                |content| matches!(content, State::Content(path, _) if Some(path) == real.as_ref()),
            );
            *state = same.unwrap_or(state).clone();
        }
        inputs.into_iter().map(|(path, state)| Input { path, state }).collect()
    }
}

pub fn get_working_directory() -> Result<Utf8PathBuf, String> {
    camino::absolute_utf8(".").map_err(|error| format!("cannot use the working directory: {error}"))
}
