//! Finds the statement that new statements go around, and where it is written.

use crate::change::{RefusalReason, When};
use crate::syntax::accepts_statement;
use cudaxform_facts::Builtin;
use cudaxform_facts::{Context, Kind, Node, NodeFlag, Role, Side, SpellingRange, Tokens};

/// The statement around which code runs just before, or just after, each evaluation of `node`.
pub fn statement_of(node: Node<'_>, when: When) -> Result<Node<'_>, RefusalReason> {
    let cannot = |why: &str| {
        RefusalReason::new(
            node.position(),
            format!("no statement can be added here, since this is {why}"),
            "give it a statement of its own",
        )
    };
    let home = home_of(node);
    let mut inner = node;
    loop {
        // Inside a macro that only wraps its argument, what the macro does around it is its own affair.
        let wrapped = |outer: Node<'_>| {
            home.is_some_and(|home| {
                home.in_argument()
                    && !get_spelling_ranges(outer, Some(home))
                        .iter()
                        .any(|(writing, _)| writing.context == home)
                    && is_from_body(outer, home)
            })
        };
        let is_expression_in_other_build = || {
            let mut writings = inner.tokens().into_iter().flat_map(Tokens::get_spelling_ranges);
            writings.any(|writing| !accepts_statement(node.program, &writing))
        };
        if inner.role() == Role::Body
            && (!wrapped(inner) && !is_expression_in_other_build()
                || !get_spelling_ranges(inner, home).is_empty())
        {
            return if inner.is(NodeFlag::Expression) && inner.result_used() && when == When::After {
                Err(cannot("the value of a block"))
            } else if is_between_collapsed_loops(inner) {
                Err(cannot("between the loops of a `collapse` clause"))
            } else {
                Ok(inner)
            };
        }
        let outer = inner
            .parent()
            .filter(|outer| outer.kind() != Kind::Function)
            .ok_or_else(|| cannot("not in a statement"))?;
        let later = inner.role() == Role::Body || inner.index() > 0;
        match outer.kind() {
            Kind::Conditional | Kind::If | Kind::Switch
                if later && outer.kind() != Kind::If
                    || inner.role() == Role::Body && outer.kind() == Kind::If =>
            {
                return Err(cannot("evaluated only under a condition"));
            }
            Kind::Binary if later && matches!(outer.word(), "&&" | "||") => {
                return Err(cannot("evaluated only under a condition"));
            }
            Kind::Binary if outer.word() == "," && later == (when == When::Before) => {
                return Err(cannot("one of several expressions in a statement"));
            }
            Kind::Effect if when == When::After && outer.anchor().text() == "throw" => {
                return Err(cannot("in a `throw`"));
            }
            Kind::Loop if !outer.runs_once() => {
                return Err(cannot("part of a loop's head or of a macro's loop"));
            }
            // With no value to return, the `return` can come after the new statements.
            Kind::Return if inner.kind() == Kind::Launch || inner.ty().is(Builtin::Void) => {
                inner = outer;
            }
            Kind::If | Kind::Switch | Kind::Return
                if when == When::After && !(wrapped(outer) && outer.kind() == Kind::If) =>
            {
                return Err(cannot("in a condition or a `return`"));
            }
            _ => inner = outer,
        }
    }
}

pub fn is_between_collapsed_loops(statement: Node<'_>) -> bool {
    let loops = statement.ancestors().filter(|outer| outer.kind() == Kind::Loop);
    statement.kind() == Kind::Loop
        && (1..).zip(loops).any(|(depth, outer)| {
            depth < crate::syntax::count_collapsed_loops(outer.program, outer.position())
        })
}

/// The context in which a node is itself written.
pub fn home_of(node: Node<'_>) -> Option<Context> {
    node.get_primary_token().all_edges(Side::Begin).first().map(|edge| edge.context)
}

/// Whether a node comes from the body of a macro to which `home` is an argument.
fn is_from_body(node: Node<'_>, home: Context) -> bool {
    let last = node.statement_tokens().map_or(node.get_primary_token(), |tokens| {
        if node.is(NodeFlag::Expression) { node.get_primary_token() } else { tokens.first }
    });
    last.in_macro()
        && last.all_edges(Side::Begin).first().is_none_or(|edge| {
            last.spelling() != Some(edge.at) || !edge.context.shares_text_with(home)
        })
}

/// Where a statement is written, innermost first, and whether that is with its semicolon.
pub fn get_spelling_ranges(
    statement: Node<'_>,
    home: Option<Context>,
) -> Vec<(SpellingRange, bool)> {
    let whole = statement.statement_tokens().map(Tokens::get_spelling_ranges).unwrap_or_default();
    let bare = statement
        .tokens()
        .filter(|_| statement.is(NodeFlag::Expression))
        .map(Tokens::get_spelling_ranges)
        .unwrap_or_default();
    let bare: Vec<_> = bare
        .into_iter()
        .filter(|bare| whole.iter().all(|whole| whole.context != bare.context))
        .collect();
    let mut all: Vec<_> = bare
        .into_iter()
        .map(|writing| (writing, false))
        .chain(whole.into_iter().map(|writing| (writing, true)))
        .collect();
    let rejected =
        all.iter().rposition(|(writing, _)| !accepts_statement(statement.program, writing));
    all.drain(..rejected.map_or(0, |index| index + 1));
    all.retain(|(writing, _)| {
        home.is_none_or(|home| {
            !home.in_argument()
                || !writing.context.in_definition
                || writing.context.shares_text_with(home)
        })
    });
    all
}
