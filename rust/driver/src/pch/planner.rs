//! What is worth precompiling for each job, planned when the first file must be parsed.

use super::preamble::{self, Preamble};
use crate::pch::preload::{self, Preloads};
use crate::{Cache, Disk};
use cudaxform_commands::{Compilation, Dialect};
use indexmap::IndexSet;
use rustc_hash::FxHashMap;
use std::sync::OnceLock;

type Preambles = FxHashMap<Compilation, Preamble>;

#[derive(Default)]
pub struct PchPlans {
    preloads: OnceLock<Preloads>,
    preambles: OnceLock<Preambles>,
    common_macros: OnceLock<FxHashMap<Dialect, Vec<String>>>,
    /// Files that no command builds. They turn up later, and use the headers of their flags' owner.
    unbuilt: IndexSet<Compilation>,
    unbuilt_preambles: OnceLock<Preambles>,
}

impl PchPlans {
    /// For the same project with other text, which has the same system headers.
    pub fn for_rewritten(&self) -> PchPlans {
        let (preloads, unbuilt) = (self.preloads.clone(), self.unbuilt.clone());
        PchPlans { preloads, unbuilt, ..PchPlans::default() }
    }

    pub fn add_unbuilt(&mut self, compilations: impl Iterator<Item = Compilation>) {
        self.unbuilt.extend(compilations);
        self.unbuilt_preambles.take();
    }

    pub fn is_unbuilt(&self, compilation: &Compilation) -> bool {
        self.unbuilt.contains(compilation)
    }
}

/// The precompiled headers of one session's compilations.
pub struct PchPlanner<'a> {
    pub plans: &'a PchPlans,
    pub compilations: &'a [Compilation],
    pub disk: &'a Disk,
    pub cache: Option<&'a Cache>,
    /// The compilations are one step of a build.
    pub in_build: bool,
}

impl<'a> PchPlanner<'a> {
    /// A library under `-I` is usually configured by macros, and may take long to precompile twice.
    pub fn get_common_macros(&self, compilation: &Compilation) -> &'a [String] {
        if self.in_build || compilation.libraries.directories.is_empty() {
            return &[];
        }
        let by_dialect = self.plans.common_macros.get_or_init(|| {
            let mut by_dialect = FxHashMap::default();
            for Compilation { dialect, flags, .. } in self.compilations {
                let common: &mut Vec<_> =
                    by_dialect.entry(*dialect).or_insert_with(|| flags.clone());
                common.retain(|flag| flag.starts_with("-D") && flags.contains(flag));
            }
            by_dialect
        });
        by_dialect.get(&compilation.dialect).map_or(&[], Vec::as_slice)
    }

    pub fn get_preload(&self, compilation: &Compilation) -> &'a [String] {
        let (files, disk) = (self.compilations, self.disk);
        let preloads = self.plans.preloads.get_or_init(|| match self.cache {
            Some(cache) if self.in_build => preload::plan_for_build(files, disk, cache),
            Some(_) => preload::plan(files, disk),
            None => Preloads::default(),
        });
        let owner = match self.plans.is_unbuilt(compilation) {
            true => files.iter().find(|each| {
                each.dialect == compilation.dialect && each.flags == compilation.flags
            }),
            false => Some(compilation),
        };
        owner.and_then(|owner| preloads.get(&owner.file)).map_or(&[], Vec::as_slice)
    }

    pub fn get_preamble(&self, compilation: &Compilation) -> Option<&'a Preamble> {
        let PchPlans { preambles, unbuilt, unbuilt_preambles, .. } = self.plans;
        let plan = |files: Vec<&Compilation>, is_shared| {
            let files: Vec<_> =
                files.into_iter().map(|file| (file, self.get_preload(file))).collect();
            match self.cache.filter(|_| self.in_build) {
                Some(cache) => preamble::plan_for_build(&files, self.disk, cache),
                None => preamble::plan(&files, is_shared, self.disk),
            }
        };
        let built =
            || plan(self.compilations.iter().collect(), !preload::is_small(self.compilations));
        match unbuilt.contains(compilation) {
            true => unbuilt_preambles.get_or_init(|| plan(unbuilt.iter().collect(), true)),
            false => preambles.get_or_init(built),
        }
        .get(compilation)
    }
}
