//! Which translation units may be linked into one program.
//!
//! Link commands decide where the build has them. Otherwise each source has an extent: a source
//! that defines `main` is its own, and any other starts with the nearest directory that holds a
//! `main`. Shared symbols, headers and object directories widen it. Sources with disjoint extents
//! are in different programs.

use crate::bridge::*;
use crate::index::Slot;
use crate::{ParseId, Program, Source, Symbol, SymbolId};
use camino::Utf8Path;
use rustc_hash::{FxHashMap, FxHashSet};

/// By parse: how many components of its main file's path name its extent.
pub(crate) struct Extents(Vec<usize>);

/// By linker name: each definition's symbol, with a parse that has it.
pub(crate) type Definitions<'p> = FxHashMap<(&'p str, &'p str), Vec<(SymbolId, ParseId)>>;

impl<'p> Symbol<'p> {
    pub(crate) fn get_linker_name(self) -> (&'p str, &'p str) {
        if self.is(SymbolFlag::ExternC) {
            (self.name(), "")
        } else {
            (self.qualified_name(), self.signature())
        }
    }
}

impl Source {
    /// Judged by the text, since the source may not parse.
    pub fn defines_main(&self) -> bool {
        memchr::memmem::find_iter(&self.bytes, b"main").any(|offset| {
            let index = self.lexed().index_at(offset);
            let words = [index.wrapping_sub(1), index, index + 1].map(|index| self.word(index));
            matches!(words, [b"int" | b"auto", b"main", b"("])
        })
    }
}

fn count_shared_components(first: &Utf8Path, second: &Utf8Path) -> usize {
    first.iter().zip(second).take_while(|(first, second)| first == second).count()
}

impl Extents {
    fn compute(program: &Program) -> Extents {
        let parses = || ParseId::iter_all().take(program.parses.len());
        let has_main: Vec<bool> = parses().map(|parse| program.has_main(parse)).collect();
        let mains = parses().filter(|&parse| has_main[parse]);
        let main_directories: FxHashSet<_> =
            mains.flat_map(|parse| program.get_main_path(parse).ancestors().skip(1)).collect();
        let depths = parses().map(|parse| {
            let mut paths = program.get_main_path(parse).ancestors();
            let extent = paths.find(|path| has_main[parse] || main_directories.contains(path));
            extent.map_or(0, |path| path.iter().count())
        });
        let mut extents = Extents(depths.collect());
        let widen = |extents: &mut Extents, parse: ParseId, user: ParseId| {
            let shared = program.count_shared_components(parse, user).min(extents.0[user]);
            let is_wider = !has_main[parse] && shared < extents.0[parse];
            if is_wider {
                extents.0[parse] = shared;
            }
            is_wider
        };
        let mut by_directory = FxHashMap::<u32, Vec<ParseId>>::default();
        for (parse, each) in ParseId::iter_all().zip(&program.parses) {
            for &directory in &each.outputs.directories {
                by_directory.entry(directory).or_default().push(parse);
            }
        }
        for members in by_directory.values() {
            let get_path = |parse: &&ParseId| program.get_main_path(**parse);
            let ends = [members.iter().min_by_key(get_path), members.iter().max_by_key(get_path)];
            for (&parse, &end) in
                members.iter().flat_map(|parse| ends.iter().flatten().map(move |end| (parse, *end)))
            {
                widen(&mut extents, parse, end);
            }
        }
        let definitions = program.collect_definitions();
        let mut is_changed = true;
        while std::mem::take(&mut is_changed) {
            for (user, each) in ParseId::iter_all().zip(&program.parses) {
                for &import in &each.imports {
                    let name = program.symbol(import).get_linker_name();
                    let all = definitions.get(&name).map_or(&[][..], Vec::as_slice);
                    let near =
                        || all.iter().any(|&(_, parse)| extents.overlap(program, parse, user));
                    let is_resolved = near();
                    // One symbol in two parses is one declaration, in a header that they share.
                    let used = all.iter().filter(|&&(symbol, _)| symbol == import || !is_resolved);
                    for &(_, parse) in used {
                        is_changed |= match has_main[parse] {
                            true => widen(&mut extents, user, parse),
                            false => widen(&mut extents, parse, user),
                        };
                    }
                }
            }
        }
        extents
    }

    fn overlap(&self, program: &Program, first: ParseId, second: ParseId) -> bool {
        let depth = self.0[first].min(self.0[second]);
        depth <= program.count_shared_components(first, second)
    }
}

impl Program {
    fn get_main_path(&self, parse: ParseId) -> &Utf8Path {
        self.parses[parse].files.first().map_or("".into(), |&file| &self.source(file).path)
    }

    fn count_shared_components(&self, first: ParseId, second: ParseId) -> usize {
        count_shared_components(self.get_main_path(first), self.get_main_path(second))
    }

    fn has_main(&self, parse: ParseId) -> bool {
        let parse = &self.parses[parse];
        let is_main = |&id: &SymbolId| self.symbol(id).qualified_name() == "main";
        parse.exports.iter().any(is_main)
            || parse.failed && parse.files.iter().any(|&file| self.source(file).defines_main())
    }

    pub(crate) fn collect_definitions(&self) -> Definitions<'_> {
        let imported: FxHashSet<_> = self.parses.iter().flat_map(|parse| &parse.imports).collect();
        let names = imported.into_iter().map(|&id| (self.symbol(id).get_linker_name(), Vec::new()));
        let mut definitions: Definitions<'_> = names.collect();
        for (index, parse) in ParseId::iter_all().zip(&self.parses) {
            for &id in &parse.exports {
                let known = definitions.get_mut(&self.symbol(id).get_linker_name());
                known.into_iter().for_each(|known| known.push((id, index)));
            }
        }
        definitions
    }

    /// Whether the translation units of two parses may be part of one program.
    pub fn may_link(&self, first: ParseId, second: ParseId) -> bool {
        let [own, other] = [first, second].map(|parse| &self.parses[parse].outputs.targets);
        if !own.is_empty() && !other.is_empty() {
            return own.iter().any(|target| other.binary_search(target).is_ok());
        }
        self.index.get_table(Slot::Extents, || Extents::compute(self)).overlap(self, first, second)
    }
}
