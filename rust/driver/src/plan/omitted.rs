//! CUDA sources that the compilation database omits, as those of FindCUDA and Meson do.

use super::Planner;
use crate::Disk;
use crate::pch::includes::closure;
use camino::{Utf8Path, Utf8PathBuf};
use cudaxform_commands::Compilation;
use cudaxform_engine::{Rule, Scope};
use cudaxform_facts::Source;
use rustc_hash::{FxHashMap, FxHashSet};
use std::cell::LazyCell;

pub struct OmittedSource<'r> {
    pub path: Utf8PathBuf,
    /// One that could match in the file or in a header that it includes.
    pub rule: &'r Rule,
    pub is_in_other_program: bool,
}

/// Tells the sources of programs that are not built from those that a database merely lacks.
pub(crate) struct OtherPrograms<'a> {
    disk: &'a Disk,
    /// A database with no CUDA at all has left its CUDA sources out, wherever they are.
    has_cuda_commands: bool,
    /// The directories with a compiled source in or below them.
    built_directories: FxHashSet<Utf8PathBuf>,
    files_by_directory: FxHashMap<&'a Utf8Path, Vec<&'a Utf8Path>>,
    has_main_by_directory: FxHashMap<&'a Utf8Path, bool>,
}

impl<'a> OtherPrograms<'a> {
    pub(crate) fn new(
        files: &'a [Utf8PathBuf],
        compilations: &[Compilation],
        disk: &'a Disk,
    ) -> Self {
        let mut files_by_directory = FxHashMap::<_, Vec<_>>::default();
        for (directory, file) in files.iter().filter_map(|file| Some((file.parent()?, &**file))) {
            files_by_directory.entry(directory).or_default().push(file);
        }
        let mut built_directories = FxHashSet::default();
        for text in compilations.iter().filter_map(|each| disk.text(&each.file)) {
            built_directories.extend(text.real_path.ancestors().map(Utf8Path::to_owned));
        }
        OtherPrograms {
            disk,
            has_cuda_commands: compilations.iter().any(|each| each.dialect.is_cuda()),
            built_directories,
            files_by_directory,
            has_main_by_directory: FxHashMap::default(),
        }
    }

    /// Whether `file` defines `main`, or is in or below a directory in which another file does
    /// and nothing is built.
    pub(crate) fn contains_file(&mut self, file: &'a Utf8Path) -> bool {
        let has_main = |directory: &'a Utf8Path| {
            *self.has_main_by_directory.entry(directory).or_insert_with(|| {
                let mut files = self.files_by_directory.get(directory).into_iter().flatten();
                files.any(|file| defines_main(file, self.disk))
            })
        };
        let directories = file.ancestors().skip(1);
        let mut unbuilt = directories.take_while(|path| !self.built_directories.contains(*path));
        self.has_cuda_commands && (defines_main(file, self.disk) || unbuilt.any(has_main))
    }
}

fn defines_main(file: &Utf8Path, disk: &Disk) -> bool {
    disk.text(file)
        .is_some_and(|text| Source::new(text.real_path, text.bytes, false).defines_main())
}

impl Planner<'_> {
    /// The `.cu` files among `files` that were not read, that none of `compilations` compiles or
    /// includes, and in whose text, or a header's, one of `rules` may match.
    pub fn find_omitted_sources<'r>(
        &self,
        files: &[Utf8PathBuf],
        compilations: &[Compilation],
        scope: &Scope,
        rules: &[&'r Rule],
        may_match: impl Fn(&Rule, &Source) -> bool,
    ) -> Vec<OmittedSource<'r>> {
        let compiled: FxHashSet<_> = compilations.iter().map(|each| &each.file).collect();
        let is_unread = |path: &Utf8Path| self.program.file(path).is_none();
        let unread = files.iter().filter(|file| {
            file.extension() == Some("cu") && !compiled.contains(file) && is_unread(file)
        });
        // An inactive branch may include the file, and a run on a few files skips most commands.
        let built = LazyCell::new(|| {
            let closures = compilations.iter().map(|each| closure(&each.file, each, self.disk));
            closures.flatten().collect::<FxHashSet<_>>()
        });
        let mut other_programs =
            LazyCell::new(|| OtherPrograms::new(files, compilations, self.disk));
        let mut nearest_by_directory = FxHashMap::default();
        for compilation in compilations {
            for directory in compilation.file.ancestors().skip(1) {
                nearest_by_directory.entry(directory).or_insert(compilation);
            }
        }
        let mut rule_by_file = FxHashMap::default();
        let mut find_rule_in = |path: Utf8PathBuf| {
            *rule_by_file.entry(path).or_insert_with_key(|path| {
                let text = self.disk.text(path)?;
                let source = Source::new(text.real_path, text.bytes, false);
                rules.iter().copied().find(|rule| may_match(rule, &source))
            })
        };
        let omitted = unread.filter_map(|file| {
            let nearest = file.ancestors().find_map(|path| nearest_by_directory.get(path))?;
            let is_selected = scope.is_selected(file);
            let paths = closure(file, nearest, self.disk);
            let rule = if paths.is_empty() {
                // The file cannot be read, so its text could be any.
                rules.first().copied().filter(|_| is_selected)
            } else {
                let is_relevant = |path: &Utf8PathBuf| {
                    is_selected || (scope.is_selected(path) && is_unread(path))
                };
                paths.into_iter().filter(is_relevant).find_map(&mut find_rule_in)
            };
            let rule = rule.filter(|_| !built.contains(file))?;
            let is_in_other_program = other_programs.contains_file(file);
            Some(OmittedSource { path: file.clone(), rule, is_in_other_program })
        });
        omitted.collect()
    }
}
