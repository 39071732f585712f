//! Names in pragmas, for which clang's tree has no node unless the build enables that pragma.

use super::{OpContext, OpResult};
use crate::change::{Intent, RefusalReason};
use cudaxform_facts::lex::{self, Class};
use cudaxform_facts::{
    Entity, FileId, Kind, Node, Position, Program, Symbol, SymbolFlag, SymbolKind,
};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// Clauses whose first argument is a keyword or a name of its own kind.
const KEYWORD_CLAUSES: [&[u8]; 11] = [
    b"critical",
    b"default",
    b"defaultmap",
    b"device_type",
    b"dist_schedule",
    b"order",
    b"proc_bind",
    b"schedule",
    b"bind",
    b"vectorize",
    b"interleave",
];

#[derive(Clone, Copy)]
struct PragmaName {
    at: Position,
    is_member: bool,
}

/// The names in the expressions of all pragmas, by spelling.
#[derive(Default)]
struct PragmaNames(FxHashMap<Box<[u8]>, Vec<PragmaName>>);

impl PragmaNames {
    fn collect(program: &Program) -> PragmaNames {
        let mut names = PragmaNames::default();
        for (file, source) in program.project_sources() {
            let lexed = source.lexed();
            let directives =
                lexed.directives.iter().filter(|each| source.keyword(each) == b"pragma");
            let directives = directives
                .map(|each| lexed.lexemes[each.lexemes.start + 1].end as usize..each.bytes.end);
            let operators =
                memchr::memmem::find_iter(&source.bytes, b"_Pragma").filter_map(|offset| {
                    let index = lexed.index_at(offset);
                    let literal =
                        lexed.lexemes.get(index + 2).filter(|it| it.class == Class::Quoted)?;
                    (source.word(index) == b"_Pragma")
                        .then(|| literal.start as usize + 1..literal.end as usize)
                });
            directives.chain(operators).for_each(|range| names.add(file, &source.bytes, range));
        }
        names
    }

    /// `range` is the text of one pragma, from its first word.
    fn add(&mut self, file: FileId, bytes: &[u8], range: Range<usize>) {
        let text = &bytes[range.clone()];
        let lexemes = lex::lex(text).lexemes;
        let word = |index: usize| lexemes.get(index).map_or(&[][..], |it| &text[it.range()]);
        let first_operand = match (word(0), word(1)) {
            (b"omp" | b"acc", _) | (b"clang", b"loop") => usize::MAX,
            (b"unroll" | b"unroll_and_jam" | b"weak", _) => 1,
            (b"GCC", b"unroll") => 2,
            _ => return,
        };
        let mut depth = 0;
        for (index, lexeme) in lexemes.iter().enumerate() {
            depth += i32::from(word(index) == b"(") - i32::from(word(index) == b")");
            let (before, previous) = (word(index.wrapping_sub(2)), word(index.wrapping_sub(1)));
            // As in `map(to: x)`, `reduction(max: x)` and `schedule(static)`.
            let is_modifier = word(index + 1) == b":"
                && word(index + 2) != b":"
                && !matches!(before, b"aligned" | b"linear");
            let is_keyword = depth == 1
                && previous == b"("
                && (is_modifier || KEYWORD_CLAUSES.contains(&before));
            if lexeme.class == Class::Word && (depth > 0 || index >= first_operand) && !is_keyword {
                let at = Position { file, offset: range.start + lexeme.start as usize };
                let is_member = previous == b"." || (before, previous) == (b"-", b">");
                self.0.entry(word(index).into()).or_default().push(PragmaName { at, is_member });
            }
        }
    }
}

/// Whether the local `declaration` is in scope at `at`.
fn is_in_scope(declaration: Node<'_>, at: Position) -> bool {
    let is_transparent = |outer: &Node<'_>| {
        matches!(
            outer.kind(),
            Kind::Label | Kind::DeclStatement | Kind::Parameters | Kind::Variable
        )
    };
    let scope = declaration.ancestors().find(|outer| !is_transparent(outer));
    let end = scope.and_then(Node::tokens).map(|tokens| tokens.last.position());
    end.is_some_and(|end| end.file == at.file && (declaration.position()..end).contains(&at))
}

/// Whether the name in a pragma means `entity`. None if its text does not tell.
fn refers_to(name: PragmaName, entity: Entity<'_>) -> Option<bool> {
    let (program, own) = (entity.program, entity.symbol());
    let is_visible = |declaration: &Node<'_>| {
        program.are_compiled_together(declaration.position().file, name.at.file)
    };
    if !entity.declarations().any(|it| is_visible(&it))
        || (name.is_member && !own.is(SymbolFlag::Member))
    {
        return Some(false);
    }
    let source = program.source(name.at.file);
    if let Some(definition) = source.definition_at(name.at.offset) {
        // In a macro it means whatever is in scope at each use.
        let uses = program
            .symbols_named(str::from_utf8(source.macro_name(definition)).ok()?)
            .flat_map(Symbol::mentions);
        let mut uses = uses.filter(|it| {
            it.kind() == Kind::MacroUse && source.definition_at(it.position().offset).is_none()
        });
        let is_parameter =
            source.macro_parameters(definition).any(|at| source.word(at) == own.name().as_bytes());
        let is_unrelated = is_parameter
            || uses.all(|it| {
                refers_to(PragmaName { at: it.position(), ..name }, entity) == Some(false)
            });
        return is_unrelated.then_some(false);
    }
    let namesakes = || {
        program
            .symbols_named(own.name())
            .filter(|it| !matches!(it.kind(), SymbolKind::Macro | SymbolKind::Header))
    };
    let locals = namesakes()
        .filter(|it| it.is(SymbolFlag::Local) && !name.is_member)
        .flat_map(|it| it.entity().declarations());
    if let Some(local) =
        locals.filter(|&it| is_in_scope(it, name.at)).max_by_key(|it| it.position())
    {
        return Some(local.entity() == Some(entity));
    }
    let mut others = namesakes()
        .filter(|it| !it.is(SymbolFlag::Local) && it.entity() != entity)
        .map(Symbol::entity);
    match own.is(SymbolFlag::Local) {
        true => Some(false),
        false => {
            (!others.any(|other| other.declarations().any(|it| is_visible(&it)))).then_some(true)
        }
    }
}

fn find_names(program: &Program, spelling: &str) -> Vec<PragmaName> {
    let names = program.memoize_global(|| PragmaNames::collect(program));
    names.0.get(spelling.as_bytes()).cloned().unwrap_or_default()
}

/// The uses of `entity` in pragmas.
pub fn find_uses(entity: Entity<'_>) -> Result<Vec<Position>, RefusalReason> {
    let spelling = entity.symbol().name();
    let uses =
        find_names(entity.program, spelling).into_iter().filter_map(|name| {
            match refers_to(name, entity) {
                Some(is_use) => is_use.then_some(Ok(name.at)),
                None => Some(Err(RefusalReason::by_hand(
                    name.at,
                    format!("this pragma names a `{spelling}`, and no parse shows which"),
                ))),
            }
        });
    uses.collect()
}

/// No parse shows the arguments of a call in a pragma, so they cannot be changed.
pub fn check_calls(function: Entity<'_>) -> OpResult {
    let name = function.symbol().name();
    let is_call = |at: &Position| {
        let rest = &function.program.source(at.file).bytes[at.offset + name.len()..];
        matches!(rest.trim_ascii_start().first(), Some(b'(' | b'<'))
    };
    find_uses(function)?.into_iter().find(is_call).map_or(Ok(()), |at| {
        let remedy = "store the result in a variable before the pragma";
        Err(RefusalReason::new(at, format!("this pragma calls `{name}`"), remedy))
    })
}

impl<'p> OpContext<'_, 'p> {
    pub(super) fn rename_in_pragmas(&mut self, symbol: Symbol<'p>, to: &str) -> OpResult {
        let uses = match symbol.kind() {
            SymbolKind::Macro => {
                find_names(symbol.program, symbol.name()).iter().map(|it| it.at).collect()
            }
            _ => find_uses(symbol.entity())?,
        };
        for at in uses {
            self.add_intent(Intent::Respell {
                at,
                length: symbol.name().len(),
                name: to.to_owned(),
            });
        }
        Ok(())
    }
}
