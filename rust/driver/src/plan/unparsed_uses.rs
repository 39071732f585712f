//! Finds the uses of a changing name in library text that no parse shows.

use super::Planner;
use super::library_uses::read_source;
use crate::{Cache, Input, State};
use camino::Utf8PathBuf;
use cudaxform_facts::{FileId, Program, Source, Symbol, SymbolFlag, SymbolKind, WordFinder};
use rustc_hash::FxHashSet;
use std::collections::BTreeSet;

impl Planner<'_> {
    /// Each name that a library uses, with whether it does so as a member, and the header.
    pub(crate) fn find_unparsed_library_uses(
        &self,
        names: &[(String, Vec<FileId>)],
        scanned_names: &mut FxHashSet<String>,
        inputs: &FxHashSet<Input>,
    ) -> Vec<((String, bool), Utf8PathBuf)> {
        let program = self.program;
        let dependent_names: Vec<_> = (names.iter().map(|(name, _)| name))
            .filter(|name| !program.symbols_named(name).all(|it| it.entity().is_kernel()))
            .collect();
        let names: Vec<_> =
            names.iter().filter(|(name, _)| scanned_names.insert(name.clone())).cloned().collect();
        let mut uses = Vec::new();
        let mut search = |sources: &mut dyn Iterator<Item = Source>,
                          names: Vec<&String>,
                          is_use: &dyn Fn(&Source, usize) -> bool| {
            let finder = WordFinder::new(&names);
            for source in sources {
                for (name, offset) in finder.find_words(&source.bytes) {
                    let index = source.lexed().index_at(offset);
                    let lexeme = source.lexed().lexemes.get(index);
                    if lexeme.is_some_and(|it| it.start as usize == offset)
                        && is_use(&source, index)
                    {
                        uses.push((
                            (names[name].clone(), is_member(&source, index)),
                            source.path.clone(),
                        ));
                    }
                }
            }
        };
        for (parse, names, headers) in self.find_later_library_headers(&names) {
            let mut sources = self.read_library_closure(parse, headers).into_iter();
            search(&mut sources, Vec::from_iter(names), &is_call_for_other_compiler);
        }
        let external = self.filter_external_names(&names);
        if !external.is_empty() {
            let sources = self.list_library_inputs(inputs).into_iter().map(read_source);
            let mut sources =
                sources.filter(|it| memchr::memmem::find(&it.bytes, b"extern ").is_some());
            search(&mut sources, external.iter().map(|(name, _)| name).collect(), &is_local_extern);
        }
        // Each round of parses may reach more templates.
        if !dependent_names.is_empty() {
            let mut sources = list_template_headers(program).into_iter().map(read_source);
            search(&mut sources, dependent_names, &|source, index| {
                is_in_optional_branch(program, source, index)
            });
        }
        uses.retain(|(key, _)| !program.unparsed_library_uses.contains_key(key));
        uses
    }

    /// The headers that the parses read from the library directories of `-I`.
    fn list_library_inputs(&self, inputs: &FxHashSet<Input>) -> BTreeSet<Utf8PathBuf> {
        let directories: BTreeSet<_> =
            self.compilations.iter().flat_map(|each| &each.libraries.directories).collect();
        let mut pending =
            Vec::from_iter(inputs.iter().filter(|_| !directories.is_empty()).cloned());
        let mut paths = BTreeSet::new();
        while let Some(Input { path, state }) = pending.pop() {
            let path = Utf8PathBuf::from(path);
            match state {
                State::List => pending.extend(Cache::get::<Vec<Input>>(&path).unwrap_or_default()),
                State::Stamp(_) if directories.iter().any(|it| path.starts_with(it)) => {
                    paths.insert(path);
                }
                _ => {}
            }
        }
        paths
    }
}

/// The library headers that declare a function template which the project reaches.
fn list_template_headers(program: &Program) -> BTreeSet<Utf8PathBuf> {
    let templates = program.get_symbols().filter(|&symbol| is_library_template(symbol));
    let files: BTreeSet<_> = templates.map(|symbol| symbol.position().file).collect();
    files.into_iter().map(|file| program.source(file).path.clone()).collect()
}

fn is_library_template(symbol: Symbol<'_>) -> bool {
    symbol.kind() == SymbolKind::Function
        && symbol.is(SymbolFlag::System)
        && symbol.is(SymbolFlag::Template)
}

fn is_member(source: &Source, index: usize) -> bool {
    let index = index - usize::from(source.word(index.wrapping_sub(1)) == b"template");
    matches!(source.word(index.wrapping_sub(1)), b"." | b">" | b":")
}

/// Whether the word at `index` is a member or a callee in a template that the project reaches, under
/// a condition that users can set, and no library entity is known to have its name.
fn is_in_optional_branch(program: &Program, source: &Source, index: usize) -> bool {
    let get_symbols = |index: usize| {
        program.symbols_named(str::from_utf8(source.word(index)).unwrap_or_default())
    };
    let get_offset = |index: usize| source.lexed().lexemes[index].start as usize;
    let is_used = is_member(source, index) || source.word(index + 1) == b"(";
    if !is_used || get_symbols(index).any(|symbol| symbol.is(SymbolFlag::System)) {
        return false;
    }
    let conditions = source.conditions_at(get_offset(index));
    // Other reserved macros describe the library's own configuration. A library is parsed with
    // clang's macros, so it may skip the branch for the real compiler.
    let has_option = |expression: &str| {
        let mut words = expression.split(|it: char| !it.is_alphanumeric() && it != '_');
        words.any(|word| word.starts_with(char::is_uppercase) || word.starts_with("__clang"))
    };
    let optional = conditions.iter().rfind(|condition| has_option(&condition.expression));
    optional.is_some_and(|condition| {
        find_enclosing_braces(source, index)
            .filter(|&brace| get_offset(brace) < condition.branch)
            .any(|brace| {
                let head = (0..brace)
                    .rev()
                    .take_while(|&it| !matches!(source.word(it), b";" | b"{" | b"}"));
                head.filter(|&it| source.word(it + 1) == b"(")
                    .flat_map(get_symbols)
                    .any(is_library_template)
            })
    })
}

/// The indices of the `{` around the lexeme at `index`, innermost first.
fn find_enclosing_braces(source: &Source, index: usize) -> impl Iterator<Item = usize> {
    let mut depth = 0;
    (0..index).rev().filter(move |&index| {
        depth += i32::from(source.word(index) == b"}") - i32::from(source.word(index) == b"{");
        let is_open = depth < 0;
        depth = depth.max(0);
        is_open
    })
}

/// A library is parsed with clang's macros and for the host, which may skip the word at `index`.
fn is_call_for_other_compiler(source: &Source, index: usize) -> bool {
    const COMPILER_MACROS: [&str; 4] = ["__clang", "__NVCC__", "__GNUC", "__CUDA"];
    let conditions = || source.conditions_at(source.lexed().lexemes[index].start as usize);
    matches!(source.word(index + 1), b"(" | b"<")
        && !is_member(source, index)
        && conditions()
            .iter()
            .any(|it| COMPILER_MACROS.iter().any(|name| it.expression.contains(name)))
}

/// Whether the word at `index` is in an `extern` declaration inside a function body.
fn is_local_extern(source: &Source, index: usize) -> bool {
    let before = |index: usize| (0..index).rev().map(|index| source.word(index));
    let mut statement =
        before(index).take_while(|word| !matches!(*word, b";" | b"{" | b"}" | b"("));
    statement.any(|word| word == b"extern")
        && find_enclosing_braces(source, index).any(|brace| {
            before(brace).find(|word| !matches!(*word, b"const" | b"noexcept")) == Some(b")")
        })
}
