//! Which text that no parse has read could hold a match of a pattern, a loop or a statement.

use super::scan::{Cause, UnresolvedToken, is_dead};
use crate::pattern::{Alternative, Term, TermKind, is_same_literal};
use crate::rules::{On, Rule};
use crate::run::Run;
use cudaxform_facts::lex::words;
use cudaxform_facts::{Position, Program, Source};
use std::ops::Range;

/// The lexemes of the macro body or the statement that holds the lexeme at `offset`.
fn find_statement_lexemes(source: &Source, offset: usize) -> Range<usize> {
    let lexed = source.lexed();
    if let Some(definition) = source.definition_at(offset) {
        return definition.lexemes.start + 3..definition.lexemes.end;
    }
    let (index, count) = (lexed.index_at(offset), lexed.lexemes.len());
    let is_boundary = |&index: &usize| source.word(index) == b";";
    (0..index).rfind(is_boundary).map_or(0, |it| it + 1)
        ..(index..count).find(is_boundary).unwrap_or(count)
}

/// False only if the text around `position` lacks a name, a number or an operator of `alternative`.
pub fn could_match_at(program: &Program, alternative: &Alternative, position: Position) -> bool {
    let source = program.source(position.file);
    let present: Vec<_> =
        find_statement_lexemes(source, position.offset).map(|it| source.word(it)).collect();
    let first = &alternative.terms[0];
    let terms = if alternative.is_expression { first.collect_subterms() } else { vec![first] };
    let is_number = |term: &&&Term| {
        term.kind == TermKind::Literal && term.text.starts_with(|it: char| it.is_ascii_digit())
    };
    let has_numbers = terms.iter().filter(is_number).all(|number| {
        present.iter().any(|word| is_same_literal(&number.text, &String::from_utf8_lossy(word)))
    });
    let mut required = terms.into_iter().flat_map(|term| match term.kind {
        TermKind::Name => vec![term.get_unqualified_name().as_bytes()],
        TermKind::Identifier
        | TermKind::Operator
        | TermKind::Postfix
        | TermKind::Syntax
        | TermKind::Cast
        | TermKind::Sizeof
            if !term.text.starts_with('$') =>
        {
            words(term.text.as_bytes())
        }
        TermKind::Call => vec![&b"("[..]],
        _ => Vec::new(),
    });
    // A macro that ends in the name may get its arguments at a use in a skipped branch.
    let is_alias = source
        .definition_at(position.offset)
        .filter(|it| it.lexemes.end == source.lexed().index_at(position.offset) + 1)
        .is_some_and(|it| !program.find_skipped_spellings(source.macro_name(it)).is_empty());
    is_alias
        || (has_numbers && required.all(|word| present.contains(&word)))
        || present.iter().any(|word| !program.find_visible_macros(word, position.file).is_empty())
}

/// For a rule with no name to look for, one word of each skipped statement that could match.
pub fn find_skipped_code(run: &Run<'_>, rule: &Rule) -> Vec<UnresolvedToken> {
    let alternatives = &rule.pattern.alternatives;
    let nameless: Vec<_> = alternatives.iter().filter(|it| it.get_keyword().is_none()).collect();
    let takes_any =
        alternatives.is_empty() && matches!(rule.on, On::Expression | On::Statement | On::Loop);
    let mut unresolved_tokens = Vec::new();
    for (file, source) in run.program.project_sources() {
        if !(takes_any || !nameless.is_empty()) || !run.files.admit(rule, file) {
            continue;
        }
        let mut end = 0;
        for at in run.program.find_skipped_words(file, 0..usize::MAX) {
            let index = source.lexed().index_at(at.offset);
            let word = source.word(index);
            let is_loop = matches!(word, b"for" | b"while");
            if index < end
                || source.definition_at(at.offset).is_some()
                || (rule.on == On::Loop && !is_loop)
            {
                continue;
            }
            end = find_statement_lexemes(source, at.offset).end;
            if (takes_any || nameless.iter().any(|it| could_match_at(run.program, it, at)))
                && !is_dead(run, at)
            {
                unresolved_tokens.push(UnresolvedToken {
                    word: String::from_utf8_lossy(word).into_owned(),
                    at,
                    cause: Cause::Unread,
                });
            }
        }
    }
    unresolved_tokens
}
