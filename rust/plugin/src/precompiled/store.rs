//! Finds precompiled headers in the cache, or builds them.

use super::files::Ids;
use super::header::stored_or_built;
use super::preamble::PrecompiledPreamble;
use super::system::Precompiled;
use crate::arguments::Arguments;
use crate::frontend::identity;
use camino::{Utf8Path, Utf8PathBuf};
use cudaxform_driver::{Cache, Disk, Input, Request, State};
use rustc_hash::FxHashMap;
use std::sync::Arc;

fn macro_name(flag: &str) -> &str {
    flag[2..].split(['=', '(']).next().unwrap_or("")
}

/// The headers that this process has used, each checked against the disk once.
#[derive(Default)]
pub struct Store {
    disk: Disk,
    /// By cache entry.
    headers: FxHashMap<Utf8PathBuf, Arc<Precompiled>>,
    /// For a header and an include directory: that the directory shadows none of its files, if so.
    clear_directories: FxHashMap<(Utf8PathBuf, Utf8PathBuf), Option<Input>>,
    /// By cache entry and overlay.
    preambles: FxHashMap<(Utf8PathBuf, Option<Utf8PathBuf>), Option<Arc<PrecompiledPreamble>>>,
}

impl Store {
    /// The header for a prelude and some more system headers, from the cache or newly built, with
    /// what its use depends on.
    pub fn obtain(
        &mut self,
        arguments: &Arguments,
        prelude: &str,
        preload: &[String],
        request: &Request,
    ) -> Option<(Arc<Precompiled>, Vec<Input>)> {
        let cache = Cache {
            directory: request
                .cache
                .clone()
                .filter(|_| !prelude.is_empty() || !preload.is_empty())?,
        };
        let configures = |name: &str| name.starts_with('_') || name == "NDEBUG";
        let mut baked: Vec<_> = arguments
            .macros
            .iter()
            .filter(|flag| configures(macro_name(flag)) || request.common_macros.contains(flag))
            .map(|flag| macro_name(flag))
            .collect();
        let base = loop {
            let macros = arguments.macros.iter().filter(|flag| baked.contains(&macro_name(flag)));
            let flags: Vec<_> = arguments.rest.iter().chain(macros).cloned().collect();
            let base = self.cached(&cache, flags, prelude, preload, request)?;
            let names = arguments.macros.iter().map(|flag| macro_name(flag));
            let missed: Vec<_> = names
                .filter(|name| base.header.has_identifier(name) && !baked.contains(name))
                .collect();
            if missed.is_empty() {
                break base;
            }
            baked.extend(missed);
        };
        let directories = arguments.include_directories.iter().filter_map(|flag| {
            camino::absolute_utf8(flag.strip_prefix("-I").or(flag.strip_prefix("-iquote"))?).ok()
        });
        // Clang drops a directory that is also a system directory, such as the toolkit's.
        let paths = arguments.rest.iter().filter(|word| word.starts_with('/'));
        let system: Vec<_> = paths.map(|path| Ids::default().of(path)).collect();
        let mut inputs = vec![base.header.inputs.clone()];
        for directory in
            directories.filter(|directory| !system.contains(&Ids::default().of(directory.as_str())))
        {
            inputs.push(self.clear_directory(&cache, &base, &directory)?);
        }
        Some((base, inputs))
    }

    fn clear_directory(
        &mut self,
        cache: &Cache,
        base: &Precompiled,
        directory: &Utf8Path,
    ) -> Option<Input> {
        let check = || {
            let absent = |name| {
                let path = directory.join(name).into_string();
                (!self.disk.exists(&path)).then_some(Input { path, state: State::Absent })
            };
            Some(cache.put_inputs(&base.names.iter().map(absent).collect::<Option<Vec<_>>>()?))
        };
        self.clear_directories
            .entry((base.header.path.clone(), directory.to_owned()))
            .or_insert_with(check)
            .clone()
    }

    fn cached(
        &mut self,
        cache: &Cache,
        flags: Vec<String>,
        prelude: &str,
        preload: &[String],
        request: &Request,
    ) -> Option<Arc<Precompiled>> {
        let paths = Some(&request.library_paths).filter(|paths| !paths.directories.is_empty());
        let key = (identity(), &flags, prelude, preload, request.libraries, paths);
        let entry = cache.path(&(key, &request.stand_ins), "prelude");
        if let Some(base) = self.headers.get(&entry).filter(|base| base.header.is_kept()) {
            return Some(base.clone());
        }
        let is_current = |base: &Precompiled| base.header.is_current(&self.disk);
        let build = || Precompiled::build(cache, &entry, flags, prelude, preload, request);
        let base = Arc::new(stored_or_built(cache, &entry, is_current, build)?);
        self.headers.insert(entry, base.clone());
        Some(base)
    }

    /// `flags` and `prelude` are all that the file itself would be parsed with.
    pub fn preamble(
        &mut self,
        base: &Precompiled,
        flags: &[String],
        prelude: &str,
        request: &Request,
    ) -> Option<Arc<PrecompiledPreamble>> {
        let (cache, plan) =
            (Cache { directory: request.cache.clone()? }, request.preamble.as_ref()?);
        let held: Vec<_> = plan.held().collect();
        let key = (&base.header.path, &base.header.stamp, flags, prelude, held, plan.digest);
        let entry = cache.path(&(key, &request.library_paths), "prelude");
        let is_kept = |each: &PrecompiledPreamble| each.header.is_kept() && each.facts.exists();
        let obtain = || {
            let disk = Disk::with_overlay(request.overlay.clone());
            // A preamble that cannot be used is noted as that, so that it is tried only once.
            let is_current = |record: &Option<PrecompiledPreamble>| {
                record.iter().all(|each| is_kept(each) && each.header.is_current(&disk))
            };
            let flags = [flags, &base.header.arguments()].concat();
            let build =
                || Some(PrecompiledPreamble::build(&cache, &entry, base, flags, prelude, request));
            stored_or_built(&cache, &entry, is_current, build).flatten().map(Arc::new)
        };
        // An editor has a new overlay for each version of its text.
        self.preambles.retain(|(_, overlay), _| overlay.is_none() || *overlay == request.overlay);
        let known = self.preambles.entry((entry.clone(), request.overlay.clone()));
        known.or_insert_with(obtain).clone().filter(|each| is_kept(each))
    }
}
