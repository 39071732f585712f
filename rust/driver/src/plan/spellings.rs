//! Finds names in text that no parse has read, whole or in the pieces that `##` joins.

use cudaxform_facts::Program;
use cudaxform_facts::lex::{self, is_word_byte};
use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxHashSet;

/// The words that a macro of the project could complete to one of `names`, with the indices of those.
pub(crate) fn find_pasted_pieces(
    names: &IndexSet<&String>,
    program: &Program,
) -> IndexMap<String, Vec<usize>> {
    let mut affixes = FxHashSet::default();
    for (_, source) in program.project_sources().filter(|_| !names.is_empty()) {
        for offset in memchr::memmem::find_iter(&source.bytes, b"##") {
            let lexemes =
                source.definition_at(offset).into_iter().flat_map(|it| it.lexemes.clone());
            affixes.extend(lexemes.map(|index| source.word(index)).filter(|word| word.len() > 1));
        }
    }
    let mut pieces = IndexMap::<_, Vec<_>>::new();
    for (index, name) in names.iter().enumerate() {
        for (prefix, suffix) in (1..name.len()).filter_map(|at| name.split_at_checked(at)) {
            for (affix, piece) in [(prefix, suffix), (suffix, prefix)] {
                if affixes.contains(affix.as_bytes()) {
                    pieces.entry(piece.to_owned()).or_default().push(index);
                }
            }
        }
    }
    pieces
}

/// The indices of those `names` that `text` could paste together from two of its own words.
pub(crate) fn find_pasted_names<'a>(
    text: &[u8],
    names: impl Iterator<Item = &'a String>,
) -> Vec<usize> {
    if memchr::memmem::find(text, b"##").is_none() {
        return Vec::new();
    }
    let words: FxHashSet<_> = lex::words(text).into_iter().collect();
    let is_pasted = |name: &[u8]| {
        (1..name.len()).any(|at| words.contains(&name[..at]) && words.contains(&name[at..]))
    };
    names
        .enumerate()
        .filter(|(_, name)| is_pasted(name.as_bytes()))
        .map(|(index, _)| index)
        .collect()
}

/// Whether `text` has `TYPE name(...)` followed by `terminator`.
pub(crate) fn declares_function(text: &[u8], name: &str, terminator: &[u8]) -> bool {
    let words = lex::words(text);
    (1..words.len()).filter(|&index| words[index] == name.as_bytes()).any(|index| {
        let follows_type = matches!(words[index - 1], b"*" | b"&" | b">" | b")")
            || is_word_byte(words[index - 1][0])
                && !matches!(words[index - 1], b"return" | b"else");
        let mut depth = 0;
        let mut rest = words[index + 1..].iter().skip_while(|word| {
            depth += i32::from(**word == b"(") - i32::from(**word == b")");
            depth > 0
        });
        follows_type
            && rest.next().is_some_and(|word| *word == b")")
            && rest.next() == Some(&terminator)
    })
}

/// Whether `path` is a linker script, or in a language that can call a C function by its name.
pub(crate) fn is_foreign(path: &camino::Utf8Path) -> bool {
    const EXTENSIONS: &str =
        "py pyx pxd jl rs go cs f f90 F90 f03 cuf lua map def ld lds sym ver version exports";
    path.extension().is_some_and(|own| EXTENSIONS.split(' ').any(|it| it == own))
}
