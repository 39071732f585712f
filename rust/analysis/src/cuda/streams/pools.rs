//! Local arrays of streams, and the loops that wait for each of their elements.

use super::library::get_runtime_name;
use super::values::{get_storage, is_automatic};
use crate::control_flow::get_loop_variable;
use crate::cuda::checks::get_written_statement;
use cudaxform_facts::{Entity, Kind, Node, Role, TypeKind};

/// Returns the local array of which `expression` is an element.
pub fn get_pool(expression: Node<'_>) -> Option<Entity<'_>> {
    let element = expression.ignore_parentheses_and_casts();
    let array = element.operand(0).filter(|it| it.ty().shape() == TypeKind::Array)?;
    get_storage(array).filter(|&it| element.kind() == Kind::Subscript && is_automatic(it))
}

/// For a call that each iteration of a loop makes on `pool[index]`, returns that loop and the pool.
fn get_pool_loop<'p>(call: Node<'p>, prefix: &str) -> Option<(Node<'p>, Entity<'p>)> {
    get_runtime_name(call.symbol()?).filter(|it| it.starts_with(prefix))?;
    let element = call.arguments().next()?.through_addresses();
    let statement = get_written_statement(call)?;
    let outer = statement.ancestors().find(|it| it.kind() != Kind::Block)?;
    let (index, _) = get_loop_variable(outer)?;
    let is_unconditional = (statement.kind() != Kind::If || statement.anchor().in_macro())
        && outer.body()?.subtree().all(|it| it.kind() != Kind::Jump)
        && index.mentions_in(outer.body()?).all(Node::only_reads);
    (is_unconditional && element.operand(1)?.variable() == Some(index))
        .then_some((outer, get_pool(element)?))
}

/// Whether two loops count through the same values.
fn have_same_range<'p>(first: Node<'p>, second: Node<'p>) -> bool {
    let get_head = |it: Node<'p>| it.children().filter(|it| it.role() != Role::Body);
    let is_fixed = |node: Node<'p>| match node.kind() {
        Kind::Name => {
            node.constant().is_some()
                || node.symbol().is_some_and(|it| {
                    it.mentions_in(second).any(Node::is_declaration)
                        || is_automatic(it.entity()) && it.references().all(Node::only_reads)
                })
        }
        kind => !matches!(kind, Kind::Call | Kind::Member | Kind::Subscript | Kind::Operator),
    };
    first.parent() == second.parent()
        && get_head(first).map(Node::text).eq(get_head(second).map(Node::text))
        && get_head(second).flat_map(Node::subtree).all(is_fixed)
}

/// Returns the pool for all of whose streams the loop `statement` waits.
pub fn find_awaited_pool(statement: Node<'_>) -> Option<Entity<'_>> {
    let body = statement.body()?;
    let mut calls = body.walk(|it| it.kind() != Kind::Loop || it.runs_once());
    let (_, pool) = calls
        .find_map(|it| get_pool_loop(it, "StreamSynchronize").filter(|it| it.0 == statement))?;
    let is_read_or_created = |name: Node<'_>| {
        let creation = name
            .ancestors()
            .find(|it| it.kind() == Kind::Call)
            .and_then(|it| get_pool_loop(it, "StreamCreate"));
        name.parent().is_some_and(|it| it.kind() == Kind::Subscript && it.only_reads())
            || creation.is_some_and(|(creation, _)| have_same_range(creation, statement))
    };
    let mut mentions = pool.symbol().mentions_in(statement.root());
    mentions
        .all(
            |it| {
                if it.is_declaration() {
                    it.initializer().is_none()
                } else {
                    is_read_or_created(it)
                }
            },
        )
        .then_some(pool)
}
