//! Finds the parses in which a header outside the root could use a name that changes.
//!
//! Such a header is a library, so its function bodies are skipped. It can name the project's
//! functions only if it is included after their declarations, and then its bodies must be read.

use super::Planner;
use super::spellings::find_pasted_names;
use crate::pch::includes::includes;
use camino::Utf8PathBuf;
use cudaxform_facts::{FileId, ParseId, Source, SymbolFlag, WordFinder};
use indexmap::IndexSet;
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};

impl Planner<'_> {
    /// `names` come with the files that declare them.
    pub(crate) fn find_parses_with_library_uses(
        &self,
        names: &[(String, Vec<FileId>)],
    ) -> Vec<ParseId> {
        let mut verdicts = FxHashMap::default();
        let parses = self.find_later_library_headers(names).filter(|(parse, names, headers)| {
            *(verdicts.entry((Vec::from_iter(headers.clone()), names.clone()))).or_insert_with(
                || may_name_any(&self.read_library_closure(*parse, headers.clone()), names),
            )
        });
        parses.map(|(parse, ..)| parse).collect()
    }

    /// Each parse that includes a library header after one of `names`, with those names and headers.
    pub(super) fn find_later_library_headers<'n>(
        &self,
        names: &'n [(String, Vec<FileId>)],
    ) -> impl Iterator<Item = (ParseId, BTreeSet<&'n String>, IndexSet<Utf8PathBuf>)> {
        let program = self.program;
        let mut names_by_parse = BTreeMap::<ParseId, BTreeSet<&String>>::new();
        for (name, files) in names {
            let is_scoped = |flag| program.symbols_named(name).all(|symbol| symbol.is(flag));
            if is_scoped(SymbolFlag::Local) || is_scoped(SymbolFlag::Member) {
                continue;
            }
            for &parse in files.iter().flat_map(|&file| program.parses_of(file)) {
                names_by_parse.entry(parse).or_default().insert(name);
            }
        }
        names_by_parse.retain(|&parse, _| !self.jobs[parse].library_uses);
        names_by_parse.into_iter().filter_map(|(parse, names)| {
            let headers =
                self.get_later_library_headers(parse, &WordFinder::new(names.iter().copied()));
            (!headers.is_empty()).then_some((parse, names, headers))
        })
    }

    /// The library headers that the project includes after it has spelled one of the names.
    fn get_later_library_headers(
        &self,
        parse: ParseId,
        finder: &WordFinder,
    ) -> IndexSet<Utf8PathBuf> {
        let compilation = &self.jobs[parse].compilation;
        let (mut headers, mut visited) = (IndexSet::new(), IndexSet::new());
        let mut has_spelled = false;
        // Each file that is being scanned, with the offset at which to go on.
        let mut stack = Vec::from_iter(self.disk.text(&compilation.file).map(|text| (text, 0)));
        while let Some((text, start)) = stack.pop() {
            let include = includes(&text.bytes[start..]).next();
            let end = include.as_ref().map_or(text.bytes.len(), |include| start + include.offset);
            let Some(include) = include else {
                has_spelled =
                    has_spelled || !stack.is_empty() && finder.has_word(&text.bytes[start..]);
                continue;
            };
            has_spelled = has_spelled || finder.has_word(&text.bytes[start..end]);
            let header = include.resolve_with_libraries(&text.real_path, compilation, self.disk);
            stack.push((text, end + 1));
            match header.and_then(|path| self.disk.get_real_path(&path)) {
                Some(path) if !visited.insert(path.clone()) => {}
                Some(path) if compilation.libraries.contains_file(&path) => {
                    headers.extend(has_spelled.then_some(path));
                }
                Some(path) => stack.extend(self.disk.text(&path).map(|text| (text, 0))),
                None => {}
            }
        }
        headers
    }

    /// `headers` and the library headers that they include.
    pub(super) fn read_library_closure(
        &self,
        parse: ParseId,
        mut headers: IndexSet<Utf8PathBuf>,
    ) -> Vec<Source> {
        let compilation = &self.jobs[parse].compilation;
        let mut sources = Vec::new();
        while let Some(path) = headers.get_index(sources.len()).cloned() {
            let source = read_source(path);
            let found = includes(&source.bytes).filter_map(|each| {
                each.resolve_with_libraries(&source.path, compilation, self.disk)
            });
            let real_paths = found.filter_map(|path| self.disk.get_real_path(&path));
            headers.extend(real_paths.filter(|path| compilation.libraries.contains_file(path)));
            sources.push(source);
        }
        sources
    }
}

pub(super) fn read_source(path: Utf8PathBuf) -> Source {
    let bytes = std::fs::read(&path).unwrap_or_default();
    Source::new(path, bytes.into(), true)
}

/// Whether `sources` spell one of `names`, or two words that `##` could join into one.
fn may_name_any(sources: &[Source], names: &BTreeSet<&String>) -> bool {
    let finder = WordFinder::new(names.iter().copied());
    sources.iter().any(|source| {
        finder.has_word(&source.bytes)
            || !find_pasted_names(&source.bytes, names.iter().copied()).is_empty()
    })
}
