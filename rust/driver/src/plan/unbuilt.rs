//! Files that no command builds, and that a change could reach all the same.

use super::Planner;
use super::omitted::OtherPrograms;
use super::spellings::declares_function;
use super::spellings::{find_pasted_names, find_pasted_pieces, is_foreign};
use crate::Disk;
use crate::Job;
use crate::cache::LARGEST_SOURCE;
use crate::map_in_order;
use crate::pch::includes::{closure, includes};
use camino::{Utf8Path, Utf8PathBuf};
use cudaxform_commands::{Compilation, Dialect};
use cudaxform_facts::{FileId, Position, SymbolFlag, WordFinder};
use indexmap::IndexSet;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;

/// Which of the files under the root spell a name, for each name that has been looked for.
pub struct NameIndex {
    files: Vec<Utf8PathBuf>,
    by_name: FxHashMap<String, Vec<usize>>,
    by_file_name: FxHashMap<String, Vec<usize>>,
}

impl NameIndex {
    pub fn among(files: Vec<Utf8PathBuf>) -> NameIndex {
        let mut by_file_name = FxHashMap::<_, Vec<_>>::default();
        for (index, file) in files.iter().enumerate() {
            by_file_name
                .entry(file.file_name().unwrap_or_default().to_owned())
                .or_default()
                .push(index);
        }
        NameIndex { files, by_name: FxHashMap::default(), by_file_name }
    }

    /// Whether `#include` of `name` in `includer` could mean a file that is nearer than `header`.
    fn has_nearer_header(&self, includer: &Utf8Path, name: &Utf8Path, header: &Utf8Path) -> bool {
        let count_shared =
            |path: &Utf8Path| path.iter().zip(includer).take_while(|(a, b)| a == b).count();
        let indices = name.file_name().and_then(|file_name| self.by_file_name.get(file_name));
        let mut namesakes = indices.into_iter().flatten().map(|&index| &self.files[index]);
        namesakes.any(|file| file.ends_with(name) && count_shared(file) > count_shared(header))
    }

    /// Whether the file `index` has or includes a prototype of `name`, and no file in or below its directory defines it.
    fn is_imported(&self, name: &str, index: usize, disk: &Disk) -> bool {
        let has_declaration = |index: usize, terminator: &[u8]| {
            let text = disk.text(&self.files[index]);
            text.is_some_and(|text| declares_function(&text.bytes, name, terminator))
        };
        let (users, directory) = (&self.by_name[name], self.files[index].parent());
        let mut nearby = users
            .iter()
            .filter(|&&other| directory.is_some_and(|it| self.files[other].starts_with(it)));
        let includes_prototype = || {
            let text = disk.text(&self.files[index]).map(|text| text.bytes).unwrap_or_default();
            includes(&text).any(|include| {
                let mut headers =
                    users.iter().filter(|&&it| self.files[it].ends_with(include.name));
                headers.any(|&header| has_declaration(header, b";"))
            })
        };
        users.contains(&index)
            && (has_declaration(index, b";") || includes_prototype())
            && !nearby.any(|&other| has_declaration(other, b"{"))
    }

    /// By index of each file that spells one of `names`, the files that declare those.
    fn get_declaring_files(
        &self,
        names: &[(String, Vec<FileId>)],
    ) -> BTreeMap<usize, BTreeSet<FileId>> {
        let mut declaring = BTreeMap::<usize, BTreeSet<FileId>>::new();
        for (name, files) in names {
            for &file in self.by_name[name].iter().filter(|&&it| !is_foreign(&self.files[it])) {
                declaring.entry(file).or_default().extend(files);
            }
        }
        declaring
    }

    /// Reads the files that no parse has read, if any of the names is new.
    fn look_for(&mut self, names: &[(String, Vec<FileId>)], planner: &Planner<'_>) {
        let Planner { program, disk, thread_count, .. } = *planner;
        let names = names.iter().map(|(name, _)| name);
        let new: IndexSet<_> = names.filter(|name| !self.by_name.contains_key(*name)).collect();
        let finder = WordFinder::new(new.iter().copied());
        let pieces = find_pasted_pieces(&new, program);
        let piece_finder = WordFinder::new(pieces.keys());
        let is_unread = |index: &usize| program.file(&self.files[*index]).is_none();
        let unread: Vec<_> =
            (0..self.files.len()).filter(|_| !new.is_empty()).filter(is_unread).collect();
        let spelled = |&index: &usize| {
            let text = disk.read_uncached(&self.files[index], LARGEST_SOURCE).unwrap_or_default();
            let mut names: FxHashSet<_> = finder.find_words(&text).map(|(name, _)| name).collect();
            names.extend(piece_finder.find_words(&text).flat_map(|(piece, _)| &pieces[piece]));
            names.extend(find_pasted_names(&text, new.iter().copied()));
            names
        };
        let mut files_by_name = vec![Vec::new(); new.len()];
        let schedule = Vec::from_iter(0..unread.len());
        let Ok(()) = map_in_order(&unread, &schedule, thread_count, &spelled, |&index, names| {
            names.into_iter().for_each(|name| files_by_name[name].push(index));
            Ok::<_, Infallible>(())
        });
        self.by_name.extend(new.into_iter().cloned().zip(files_by_name));
    }
}

impl Planner<'_> {
    /// The names that some header declares, each with those headers. A source without `main` may be included too.
    pub(crate) fn declared_in_headers(
        &self,
        names: &[(String, Vec<FileId>)],
    ) -> Vec<(String, Vec<FileId>)> {
        let narrowed = names.iter().map(|(name, files)| {
            (
                name.clone(),
                files
                    .iter()
                    .copied()
                    .filter(|&file| {
                        self.is_header(file) || !self.program.source(file).defines_main()
                    })
                    .collect::<Vec<_>>(),
            )
        });
        narrowed.filter(|(_, headers)| !headers.is_empty()).collect()
    }

    /// Jobs for the unread files that spell one of `names` and include its declaration.
    pub(crate) fn unbuilt(
        &self,
        name_index: &mut NameIndex,
        names: &[(String, Vec<FileId>)],
    ) -> Vec<Job> {
        name_index.look_for(names, self);
        let declaring = name_index.get_declaring_files(names);
        let files = declaring.iter().map(|(&file, headers)| (&name_index.files[file], headers));
        let create_job = |file: &Utf8Path, headers: &BTreeSet<FileId>| {
            headers.iter().find_map(|&header| self.create_includer_job(file, header, name_index))
        };
        let (mut jobs, mut fragments) = (Vec::new(), FxHashMap::<_, BTreeSet<FileId>>::default());
        for (file, headers) in files.filter(|(file, _)| self.program.file(file).is_none()) {
            match create_job(file, headers) {
                Some(job) => jobs.push(job),
                None if Dialect::of_suffix(file).is_none() => {
                    fragments.entry(file.file_name()).or_default().extend(headers)
                }
                None => {}
            }
        }
        // A header that does not include the declaration may get it from its own includer.
        let files = name_index.files.iter().filter(|_| !fragments.is_empty());
        for file in files.filter(|file| self.program.file(file).is_none()) {
            let text = self.disk.read_uncached(file, LARGEST_SOURCE).unwrap_or_default();
            let headers = includes(&text)
                .filter_map(|include| fragments.get(&Utf8Path::new(include.name).file_name()));
            let job = create_job(file, &headers.flatten().copied().collect());
            let job = job.filter(|job| !jobs.contains(job));
            jobs.extend(job);
        }
        // A header may need what its includer has set up, so it is read alone only if none includes it.
        let included: FxHashSet<_> = jobs
            .iter()
            .flat_map(|job| {
                closure(&job.compilation.file, &job.compilation, self.disk).into_iter().skip(1)
            })
            .collect();
        if jobs
            .iter()
            .any(|job| !included.contains(&job.compilation.file) && !self.tried.contains(job))
        {
            jobs.retain(|job| !included.contains(&job.compilation.file));
        }
        jobs
    }

    /// A parse of `file` in which it includes `header`, if need be through that header's directory.
    fn create_includer_job(
        &self,
        file: &Utf8Path,
        header: FileId,
        name_index: &NameIndex,
    ) -> Option<Job> {
        let path = &self.program.source(header).path;
        let own_text = self.disk.text(file)?.bytes;
        let named = includes(&own_text)
            .map(|it| Utf8Path::new(it.name))
            .find(|name| name.file_name() == path.file_name());
        (named.is_some() || self.is_header(header)).then_some(())?;
        let mut job = self.create_job(file, header)?;
        let includes_header = |job: &Job| {
            self.get_reliable_closure(&job.compilation, name_index)
                .is_some_and(|it| it.contains(path))
        };
        if includes_header(&job) {
            return Some(job);
        }
        let directory =
            path.as_str().strip_suffix(named.filter(|name| path.ends_with(name))?.as_str())?;
        job.compilation.flags.push(format!("-I{directory}"));
        includes_header(&job).then_some(job)
    }

    fn is_header(&self, file: FileId) -> bool {
        let program = self.program;
        let mut parses = program.parses_of(file).iter();
        parses.any(|&parse| program.parses[parse].files[0] != file)
            || !matches!(
                program.source(file).path.extension(),
                Some("cu" | "c" | "cc" | "cpp" | "cxx")
            )
    }

    /// The files in other languages that spell the name of a function with C linkage, as a binding does,
    /// and the unread sources that have it as a string.
    pub(crate) fn find_foreign_uses(
        &self,
        name_index: &mut NameIndex,
        names: &[(String, Vec<FileId>)],
    ) -> Vec<((String, bool), Utf8PathBuf)> {
        let is_unmangled = |name: &str| {
            self.program
                .symbols_named(name)
                .any(|it| it.is(SymbolFlag::ExternC) && !it.is(SymbolFlag::System))
        };
        let names = Vec::from_iter(names.iter().filter(|(name, _)| is_unmangled(name)).cloned());
        name_index.look_for(&names, self);
        let uses = names.into_iter().filter_map(|(name, _)| {
            let mut files = name_index.by_name[&name].iter().map(|&index| &name_index.files[index]);
            let quoted = format!("\"{name}\"");
            let looks_up = |file: &Utf8Path| {
                let text = self.disk.text(file).filter(|_| self.program.file(file).is_none());
                text.is_some_and(|text| {
                    memchr::memmem::find(&text.bytes, quoted.as_bytes()).is_some()
                })
            };
            let file = files.find(|file| is_foreign(file) || looks_up(file))?.clone();
            Some(((name, false), file))
        });
        uses.filter(|(key, _)| !self.program.unparsed_library_uses.contains_key(key)).collect()
    }

    /// Those of `names` that another translation unit can declare for itself.
    pub(crate) fn filter_external_names(
        &self,
        names: &[(String, Vec<FileId>)],
    ) -> Vec<(String, Vec<FileId>)> {
        let is_external = |name: &str| {
            self.program.symbols_named(name).any(|symbol| {
                symbol.is(SymbolFlag::External)
                    && !symbol.is(SymbolFlag::System)
                    && !symbol.is(SymbolFlag::Member)
            })
        };
        names.iter().filter(|(name, _)| is_external(name)).cloned().collect()
    }

    /// Jobs for the unread sources that spell one of `names` without including its
    /// declaration. The build may link them although its database omits them.
    pub(crate) fn get_redeclaration_jobs(
        &self,
        name_index: &mut NameIndex,
        names: &[(String, Vec<FileId>)],
    ) -> Vec<Job> {
        name_index.look_for(names, self);
        let mut other_programs = std::cell::LazyCell::new(|| {
            OtherPrograms::new(&name_index.files, self.compilations, self.disk)
        });
        let jobs =
            name_index.get_declaring_files(names).into_iter().filter_map(|(index, declaring)| {
                let file = &name_index.files[index];
                let is_unread =
                    Dialect::of_suffix(file).is_some() && self.program.file(file).is_none();
                let imports_name =
                    || names.iter().any(|(name, _)| name_index.is_imported(name, index, self.disk));
                if !is_unread || other_programs.contains_file(file) && !imports_name() {
                    return None;
                }
                let job = self.create_job(file, *declaring.first()?)?;
                self.get_reliable_closure(&job.compilation, name_index).map(|_| job)
            });
        jobs.collect()
    }

    /// Jobs for the unread CUDA sources of the built programs that include a header of the build.
    /// A change may reach them in one run and not in the next, which must not then refuse them.
    pub(crate) fn get_includer_jobs(&self, name_index: &NameIndex) -> Vec<Job> {
        let cuda = self.compilations.iter().find(|each| each.dialect.is_cuda());
        let Some(cuda) = cuda else { return Vec::new() };
        let compiled: FxHashSet<_> = self.compilations.iter().map(|each| &each.file).collect();
        let mut other_programs = std::cell::LazyCell::new(|| {
            OtherPrograms::new(&name_index.files, self.compilations, self.disk)
        });
        let omitted = name_index.files.iter().filter(|file| {
            file.extension() == Some("cu")
                && self.program.file(file).is_none()
                && !compiled.contains(file)
                && !other_programs.contains_file(file)
        });
        let jobs = omitted.filter_map(|file| {
            let headers = closure(file, cuda, self.disk);
            let job =
                self.create_job(file, headers.iter().find_map(|path| self.program.file(path))?)?;
            self.get_reliable_closure(&job.compilation, name_index).map(|_| job)
        });
        jobs.collect()
    }

    /// The files that an unbuilt source includes under borrowed flags. None if those flags lead to
    /// the build's header where the source's own project has one of that name.
    fn get_reliable_closure(
        &self,
        compilation: &Compilation,
        name_index: &NameIndex,
    ) -> Option<IndexSet<Utf8PathBuf>> {
        let files = closure(&compilation.file, compilation, self.disk);
        let unread = files.iter().filter(|file| self.program.file(file).is_none());
        let is_ambiguous = unread.filter_map(|file| self.disk.text(file)).any(|text| {
            includes(&text.bytes).any(|include| {
                include.resolve(&text.real_path, compilation, self.disk).is_some_and(|header| {
                    name_index.has_nearer_header(
                        &text.real_path,
                        include.name.into(),
                        &header.real_path,
                    )
                })
            })
        });
        (!is_ambiguous).then_some(files)
    }

    /// A parse of `file` with the flags of a command that reads the file `declaring`.
    fn create_job(&self, file: &Utf8Path, declaring: FileId) -> Option<Job> {
        // A template such as `main.cpp.in` has the language of its output.
        let output = Utf8Path::new(file.as_str().strip_suffix(".in").unwrap_or(file.as_str()));
        let is_cuda = !matches!(
            output.extension(),
            Some("c" | "cc" | "cp" | "cpp" | "cxx" | "c++" | "C" | "CPP")
        );
        let jobs = self.program.parses_of(declaring).iter().map(|&parse| &self.jobs[parse]);
        let donor = jobs.min_by_key(|job| job.compilation.dialect.is_cuda() != is_cuda)?;
        let mut job = Job { defines: Default::default(), ..donor.clone() };
        job.compilation.file = file.to_owned();
        if is_cuda && !job.compilation.dialect.is_cuda()
            || (job.compilation.dialect == Dialect::C) != (output.extension() == Some("c"))
        {
            let Compilation { flags, libraries, directory, .. } = &donor.compilation;
            let own = flags.iter().filter(|flag| flag.starts_with("-I") || flag.starts_with("-D"));
            let moved = libraries.directories.iter().map(|directory| format!("-I{directory}"));
            let flags: Vec<_> = own.cloned().chain(moved).collect();
            job.compilation = cudaxform_commands::from_flags(directory, output, &flags).ok()?;
            job.compilation.file = file.to_owned();
            if let Some(root) = &libraries.root {
                crate::configure_compilations(std::slice::from_mut(&mut job.compilation), root);
            }
        }
        Some(job)
    }

    /// The `#include` lines in inactive branches that lead to a file which spells one of `names`.
    pub(crate) fn inactive_includes(&self, names: &[(String, Vec<FileId>)]) -> Vec<Position> {
        if names.is_empty() {
            return Vec::new();
        }
        let finder =
            std::cell::LazyCell::new(|| WordFinder::new(names.iter().map(|(name, _)| name)));
        let matters = |file: &Utf8Path| {
            let unread = self.disk.text(file).filter(|_| self.program.file(file).is_none());
            unread.is_some_and(|text| finder.has_word(&text.bytes))
        };
        let mut seen = FxHashSet::default();
        let mut locations = Vec::new();
        for (parse, job) in self.program.parses.iter().zip(self.jobs) {
            for (file, range) in parse.skipped.iter().filter(|skipped| seen.insert(*skipped)) {
                let source = self.program.source(*file);
                for include in includes(&source.bytes[range.clone()]) {
                    let target = include
                        .resolve(&source.path, &job.compilation, self.disk)
                        .filter(|target| self.program.file(&target.real_path).is_none());
                    if target.is_some_and(|target| {
                        closure(&target.real_path, &job.compilation, self.disk)
                            .iter()
                            .any(|file| matters(file))
                    }) {
                        locations
                            .push(Position { file: *file, offset: range.start + include.offset });
                    }
                }
            }
        }
        locations
    }
}
