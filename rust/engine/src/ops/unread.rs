//! The inactive branches that could change what a function does, and so are worth a parse.

use cudaxform_analysis::builds::find_variants;
use cudaxform_facts::{
    Entity, FileId, Kind, Node, Position, Program, Reach, Symbol, SymbolFlag, SymbolKind,
};
use rustc_hash::FxHashSet;

/// The skipped words in the code that `reach` lists, and in other definitions of its macros and callees.
pub fn find_unread_code<'p>(program: &'p Program, reach: &Reach<'p>) -> Vec<Position> {
    let parses: FxHashSet<_> =
        reach.roots.iter().flat_map(|root| program.parses_of(root.position().file)).collect();
    let is_near = |file: FileId| program.parses_of(file).iter().any(|it| parses.contains(it));
    let mut texts: Vec<_> =
        reach.roots.iter().copied().filter_map(Node::get_lexeme_range).collect();
    let (mut found, mut seen) = (Vec::new(), FxHashSet::default());
    while let Some((file, lexemes)) = texts.pop() {
        found.extend(program.find_skipped_words(file, lexemes.clone()));
        let words = lexemes.map(|index| program.source(file).word(index));
        let definitions = words
            .filter(|word| seen.insert(*word))
            .flat_map(|word| program.find_macro_definitions(word));
        texts.extend(
            definitions
                .filter(|it| is_near(it.file))
                .map(|it| (it.file, it.directive.lexemes.clone())),
        );
    }
    let callees = reach.roots.iter().filter(|root| root.kind() == Kind::Function);
    let named = callees.filter(|root| root.symbol().is_some_and(|it| !it.is(SymbolFlag::Special)));
    let names: FxHashSet<_> = named.map(|root| root.word().as_bytes()).collect();
    let spellings = names.into_iter().flat_map(|name| program.find_skipped_spellings(name));
    found.extend(spellings.filter(|at| is_near(at.file)));
    found
}

/// The skipped definitions of aliases under which a use of `member` would mean another class's.
pub fn find_unread_aliases(member: Entity<'_>) -> Vec<Position> {
    let program = member.program;
    let is_namesake = |other: Symbol<'_>| other.is(SymbolFlag::Member) && other.entity() != member;
    if !member.any(SymbolFlag::Member)
        || !program.symbols_named(member.symbol().name()).any(is_namesake)
    {
        return Vec::new();
    }
    let owners = member.symbols().flat_map(Symbol::references).flat_map(Node::children);
    let mut unparsed: Vec<_> = owners.flat_map(|owner| find_variants(owner).unparsed).collect();
    unparsed.retain(|at| {
        let source = program.source(at.file);
        let word = String::from_utf8_lossy(source.word(source.lexed().index_at(at.offset)));
        source.definition_at(at.offset).is_some()
            || program.symbols_named(&word).any(|it| it.kind() == SymbolKind::Alias)
    });
    unparsed
}
