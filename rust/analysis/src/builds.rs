//! Which definitions some code depends on, and whether another build defines them differently.

use cudaxform_facts::lex::{self, is_word_byte};
use cudaxform_facts::{
    Condition, FileId, Kind, Node, NodeId, Position, Program, Symbol, SymbolFlag, SymbolId,
    SymbolKind,
};
use indexmap::IndexSet;
use rustc_hash::FxHashSet;
use std::ops::Range;
use std::sync::Arc;

/// How other builds may differ in the code, and in all the definitions that it uses.
#[derive(Default)]
pub struct Variants {
    /// Identifiers of that code or of those definitions in branches that no parse has read.
    pub unparsed: Vec<Position>,
    /// A macro or a declaration has several definitions.
    pub has_alternatives: bool,
    /// Object-like macros whose definition is a default that a command line can override.
    pub overridable_macros: Vec<String>,
    /// The symbols of the local variables that are not `const`.
    pub mutable_locals: Vec<SymbolId>,
}

impl Variants {
    /// Whether the code has the same types and values in every build.
    pub fn is_uniform(&self) -> bool {
        self.unparsed.is_empty() && !self.has_alternatives && self.overridable_macros.is_empty()
    }
}

/// The variants of one node's own text, and the declarations that it names.
struct DirectVariants {
    variants: Variants,
    declarations: IndexSet<NodeId>,
}

pub fn find_variants(code: Node<'_>) -> Variants {
    let (mut all, mut nodes, mut next) = (Variants::default(), IndexSet::from([code.id]), 0);
    while let Some(&id) = nodes.get_index(next) {
        next += 1;
        let direct = get_direct_variants(code.program.node(id));
        all.unparsed.extend(&direct.variants.unparsed);
        all.has_alternatives |= direct.variants.has_alternatives;
        all.overridable_macros.extend_from_slice(&direct.variants.overridable_macros);
        all.mutable_locals.extend(&direct.variants.mutable_locals);
        nodes.extend(&direct.declarations);
    }
    all
}

fn get_direct_variants(code: Node<'_>) -> Arc<DirectVariants> {
    code.program.memoize(code.id, || {
        let mut variants = Variants::default();
        add_macro_variants(code, &mut variants);
        let named = code.subtree().filter(|node| !node.is_declaration()).filter_map(Node::symbol);
        let mut declarations = IndexSet::new();
        for symbol in named.filter(|it| !it.is(SymbolFlag::System)).collect::<IndexSet<_>>() {
            match symbol.kind() {
                SymbolKind::Function => {
                    declarations.extend(symbol.entity().definitions().map(|node| node.id));
                }
                SymbolKind::Type | SymbolKind::Macro | SymbolKind::Header | SymbolKind::Other => {}
                _ => declarations.extend(symbol.declaration_near(code).map(|node| node.id)),
            }
        }
        if let Some(symbol) = code.symbol().filter(|_| code.is_declaration()) {
            add_declaration_variants(code, symbol, &mut variants);
        }
        variants.unparsed.retain(|&at| can_be_enabled(code.program, at));
        DirectVariants { variants, declarations }
    })
}

fn add_macro_variants(code: Node<'_>, variants: &mut Variants) {
    if let Some((file, lexemes)) = code.get_lexeme_range() {
        add_text_variants(code.program, file, lexemes, variants);
    }
}

fn add_text_variants(
    program: &Program,
    file: FileId,
    lexemes: Range<usize>,
    variants: &mut Variants,
) {
    let source = program.source(file);
    variants.unparsed.extend(program.find_skipped_words(file, lexemes.clone()));
    let words = lexemes.map(|index| source.word(index)).filter(|word| is_word_byte(word[0]));
    for definition in program.find_macros_transitively(words, file) {
        let name = definition.source.macro_name(definition.directive);
        let lexemes = definition.directive.lexemes.clone();
        variants.unparsed.extend(program.find_skipped_words(definition.file, lexemes).take(1));
        variants.has_alternatives |= program.find_visible_macros(name, file).len() > 1;
        if definition.get_parameters().is_empty() && definition.is_default() {
            variants.overridable_macros.push(String::from_utf8_lossy(name).into_owned());
        }
    }
}

fn add_declaration_variants<'p>(
    declaration: Node<'p>,
    symbol: Symbol<'p>,
    variants: &mut Variants,
) {
    let (program, own) = (declaration.program, declaration.position());
    let source = program.source(own.file);
    let skipped = program.find_skipped_spellings(symbol.name().as_bytes()).iter().copied();
    if declaration.kind() == Kind::Variable
        && symbol.is(SymbolFlag::Local)
        && !declaration.ty().is_const()
    {
        variants.mutable_locals.push(symbol.id);
        // Another definition of a macro may assign it.
        let is_in_macro = |at: &Position| {
            program.source(at.file).definition_at(at.offset).is_some_and(|definition| {
                let name = program.source(at.file).macro_name(definition);
                let uses = program.symbols_named(str::from_utf8(name).unwrap_or_default());
                uses.flat_map(Symbol::mentions)
                    .any(|it| it.kind() == Kind::MacroUse && it.position().file == own.file)
            })
        };
        variants.unparsed.extend(skipped.clone().filter(is_in_macro));
    }
    let conditions = source.conditions_at(own.offset);
    if conditions.is_empty() {
        return;
    }
    let is_alternative = |at: &Position| {
        at.file == own.file && are_alternatives(&conditions, &source.conditions_at(at.offset))
    };
    variants.unparsed.extend(skipped.filter(is_alternative));
    let mut namesakes = program.symbols_named(symbol.name()).map(Symbol::position);
    variants.has_alternatives |= namesakes.any(|at| is_alternative(&at));
}

/// Whether two positions are in different branches that test the same macro.
fn are_alternatives(first: &[Condition], second: &[Condition]) -> bool {
    let own_macros = |own: &[Condition], other: &[Condition]| -> IndexSet<Vec<u8>> {
        let conditions = own.iter().filter(|condition| !other.contains(condition));
        conditions.flat_map(get_tested_macros).map(<[u8]>::to_vec).collect()
    };
    !own_macros(first, second).is_disjoint(&own_macros(second, first))
}

pub(crate) fn get_tested_macros(condition: &Condition) -> impl Iterator<Item = &[u8]> {
    let words = lex::words(condition.expression.as_bytes()).into_iter();
    words.filter(|word| is_word_byte(word[0]) && !word[0].is_ascii_digit() && *word != b"defined")
}

/// False if the innermost branch around `at` tests only macros that the project fixes in its text.
pub(crate) fn can_be_enabled(program: &Program, at: Position) -> bool {
    let conditions = program.source(at.file).conditions_at(at.offset);
    let innermost =
        conditions.iter().filter(|each| Some(each.branch) == conditions.last().map(|it| it.branch));
    let mut tested = innermost.flat_map(get_tested_macros).peekable();
    tested.peek().is_none() || !tested.all(|name| is_fixed_macro(program, name, at))
}

/// Whether the project defines the macro `name` under no condition, for the code at `user`.
pub(crate) fn is_fixed_macro(program: &Program, name: &[u8], user: Position) -> bool {
    let definitions = program.find_macros_transitively([name], user.file);
    !definitions.is_empty()
        && definitions.iter().all(|definition| {
            let guard_count = usize::from(definition.source.guard().is_some());
            definition.source.conditions_at(definition.directive.bytes.start).len() <= guard_count
                && definition.source.guard() != Some(name)
        })
}

/// The unparsed branches in `code`, and the unparsed definitions of its macros.
pub fn find_unparsed_text(code: Node<'_>) -> Vec<Position> {
    let Some((file, lexemes)) = code.get_lexeme_range() else { return Vec::new() };
    let mut variants = Variants::default();
    add_macro_variants(code, &mut variants);
    variants.unparsed.extend(code.program.find_skipped_branches(file, lexemes));
    variants.unparsed.retain(|&at| is_worth_parsing(code.program, at));
    variants.unparsed
}

/// The unparsed alternatives of the declarations that `code` names, directly or through others.
/// Unlike [`find_variants`], this reads only the signature of a function.
pub fn find_unparsed_declarations(
    code: Node<'_>,
    visited: &mut FxHashSet<NodeId>,
) -> Vec<Position> {
    let (mut worklist, mut variants) = (vec![code], Variants::default());
    while let Some(code) = worklist.pop() {
        let named = code.subtree().filter(|node| !node.is_declaration()).filter_map(Node::symbol);
        for symbol in named.filter(|it| !it.is(SymbolFlag::System)) {
            let declaration = match symbol.kind() {
                SymbolKind::Function => symbol.entity().primary(),
                SymbolKind::Type | SymbolKind::Macro | SymbolKind::Header | SymbolKind::Other => {
                    None
                }
                _ => symbol.declaration_near(code),
            };
            let Some(declaration) = declaration.filter(|it| visited.insert(it.id)) else {
                continue;
            };
            add_declaration_variants(declaration, symbol, &mut variants);
            if declaration.kind() == Kind::Function {
                let heads = symbol.entity().declarations().filter_map(get_head_range);
                heads.for_each(|(file, head)| {
                    add_text_variants(code.program, file, head, &mut variants)
                });
                worklist.extend(declaration.parameters());
            } else {
                add_macro_variants(declaration, &mut variants);
                worklist.push(declaration);
            }
        }
    }
    variants.unparsed.retain(|&at| is_worth_parsing(code.program, at));
    variants.unparsed
}

/// False also for a branch of another operating system, whose headers are not installed.
fn is_worth_parsing(program: &Program, at: Position) -> bool {
    let is_platform = |name: &[u8]| {
        matches!(name, b"_WIN32" | b"_WIN64" | b"WIN32" | b"WIN64" | b"_MSC_VER" | b"__APPLE__")
    };
    let conditions = program.source(at.file).conditions_at(at.offset);
    let mut tested = conditions.last().into_iter().flat_map(get_tested_macros).peekable();
    !(tested.peek().is_some() && tested.all(is_platform)) && can_be_enabled(program, at)
}

/// The file and the lexemes of a declaration, without its body.
fn get_head_range(declaration: Node<'_>) -> Option<(FileId, Range<usize>)> {
    let (file, lexemes) = declaration.get_lexeme_range()?;
    let body = declaration.body().and_then(Node::get_lexeme_range).filter(|(own, _)| *own == file);
    Some((file, lexemes.start..body.map_or(lexemes.end, |(_, body)| body.start).max(lexemes.start)))
}

/// Whether a build that was not parsed may give `code` another value.
pub fn has_unparsed_value(code: Node<'_>) -> bool {
    let variants = find_variants(code);
    !variants.unparsed.is_empty() || !variants.overridable_macros.is_empty()
}

/// The attributes of `declaration`, and definitions of its macros, that no parse has read.
pub fn find_unparsed_attributes(declaration: Node<'_>) -> Vec<Position> {
    let Some((file, lexemes)) = get_head_range(declaration) else { return Vec::new() };
    let (program, source) = (declaration.program, declaration.program.source(file));
    let is_code = |&index: &usize| {
        source.lexed().directive_at(program.get_lexeme_position(file, index).offset).is_none()
    };
    let is_separator =
        |&index: &usize| matches!(source.word(index), b";" | b"{" | b"}") && is_code(&index);
    let is_parameter = declaration.kind() == Kind::Param;
    let ends_previous = |index: &usize| {
        is_separator(index) || (is_parameter && matches!(source.word(*index), b"(" | b","))
    };
    let start = (0..lexemes.start).rfind(ends_previous).map_or(0, |index| index + 1);
    let head = start..lexemes.end;
    let skipped = program.find_skipped_words(file, head.clone());
    let mut unparsed: Vec<_> =
        skipped.filter(|at| source.lexed().directive_at(at.offset).is_none()).collect();
    let words = head.filter(is_code).map(|index| source.word(index));
    for definition in program.find_macros_transitively(words, file) {
        let lexemes = definition.directive.lexemes.clone();
        unparsed.extend(program.find_skipped_words(definition.file, lexemes).take(1));
    }
    unparsed.retain(|&at| can_be_enabled(program, at));
    unparsed
}
