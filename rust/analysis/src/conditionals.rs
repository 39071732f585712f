//! Code that one build compiles and another omits. No parse disables an active `#if` branch, so
//! these queries decide from the directives.

use crate::builds::{get_tested_macros, is_fixed_macro};
use cudaxform_facts::{Condition, Node, Position, Program};
use std::ops::Range;

/// Returns the conditions around `code` that open after `start` and that a build can change.
pub fn find_conditions_after(program: &Program, start: Position, code: Position) -> Vec<Condition> {
    let source = program.source(code.file);
    if start.file != code.file || !source.lexed().has_directive(start.offset..code.offset) {
        return Vec::new();
    }
    // The macros of the compiler select a pass or a platform, and are not options of the project.
    let is_option = |name: &[u8]| !name.starts_with(b"__") && !is_fixed_macro(program, name, code);
    let mut conditions = source.conditions_at(code.offset);
    conditions.retain(|it| it.branch > start.offset && get_tested_macros(it).any(is_option));
    conditions
}

/// Returns the directive by which a build can omit `code` from its function or class, and still
/// compile `user`.
pub fn find_unshared_branch(
    code: Node<'_>,
    user: Position,
    never_defined: &[String],
) -> Option<Position> {
    let (program, source, position) = (code.program, code.source(), code.position());
    let scope = code.root().tokens()?.first.position();
    let spelling = source.word(source.lexed().index_at(position.offset));
    let is_in_every_branch = |condition: &Condition| {
        let branches = find_exhaustive_branches(program, position, condition);
        let has_word = |lexemes: Range<usize>| {
            lexemes.map(|index| source.word(index)).any(|word| word == spelling)
        };
        branches.is_some_and(|branches| branches.into_iter().all(has_word))
    };
    let is_unshared = |condition: &Condition| {
        let user_conditions = program.source(user.file).conditions_at(user.offset);
        let negation = Condition { holds: !condition.holds, ..condition.clone() };
        !user_conditions.iter().any(|it| normalize_condition(it) == normalize_condition(condition))
            && !negation.is_dead(never_defined)
            && !is_in_every_branch(condition)
    };
    let condition =
        find_conditions_after(program, scope, position).into_iter().find(is_unshared)?;
    Some(Position { offset: condition.branch, ..position })
}

/// Makes `#ifndef X` equal to `#if !defined(X)`, and to the `#else` of `#ifdef X`.
fn normalize_condition(condition: &Condition) -> (String, bool) {
    let text = condition.expression.replace(' ', "");
    if text.contains(['&', '|', '<', '>', '=', '?']) {
        return (text, condition.holds);
    }
    let operand = text.replace(['(', ')'], "");
    (operand.trim_start_matches('!').to_owned(), condition.holds != operand.starts_with('!'))
}

/// Returns the lexemes of each branch of the conditional of `condition`, if that has an `#else`.
fn find_exhaustive_branches(
    program: &Program,
    code: Position,
    condition: &Condition,
) -> Option<Vec<Range<usize>>> {
    let source = program.source(code.file);
    let directives = source.find_conditional(condition.branch);
    let has_else = directives.iter().any(|it| source.keyword(it) == b"else");
    has_else
        .then(|| directives.windows(2).map(|it| it[0].lexemes.end..it[1].lexemes.start).collect())
}
