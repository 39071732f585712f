//! Finds consecutive copies for which the host needs to wait only once, after the last.

use super::library::get_copy_kind;
use super::values::is_automatic;
use crate::cuda::checks::{get_checking_wrapper, get_next_statement, get_written_statement};
use cudaxform_facts::{Kind, Node, NodeFlag, SymbolFlag, TypeKind};

/// Returns the statement of `call` if that only makes the call, and checks or stores its status.
fn get_simple_statement(call: Node<'_>) -> Option<Node<'_>> {
    let statement = get_written_statement(call)?;
    let is_stored = statement.kind() == Kind::Assign
        && statement.operand(1) == Some(call)
        && statement.operand(0).is_some_and(|it| it.kind() == Kind::Name);
    let is_simple = (statement == call || is_stored) && !call.get_primary_token().in_macro()
        || get_checking_wrapper(call).is_some();
    (is_simple && statement.parent()?.kind() == Kind::Block).then_some(statement)
}

/// Whether `name` is a local variable whose address only allocation functions get.
fn is_private_variable(name: Node<'_>) -> bool {
    let variable =
        name.symbol().filter(|it| name.kind() == Kind::Name && is_automatic(it.entity()));
    let is_safe = |mention: Node<'_>| {
        let user = mention
            .ancestors()
            .find(|it| !matches!(it.kind(), Kind::Unary | Kind::Cast | Kind::Paren));
        mention.only_reads()
            || mention.assigned_value().is_some()
            || user
                .and_then(Node::symbol)
                .is_some_and(|it| it.qualified_name().starts_with("cudaMalloc"))
    };
    variable.is_some_and(|variable| {
        variable.declaration_near(name).is_some_and(|it| it.ty().shape() != TypeKind::Reference)
            && variable.references().all(is_safe)
    })
}

/// Whether evaluating the arguments of `later` may access host memory that `earlier` uses.
fn may_depend_on<'p>(later: Node<'p>, earlier: Node<'p>) -> bool {
    let is_to_device = matches!(get_copy_kind(earlier), Some("cudaMemcpyHostToDevice"));
    let destination =
        earlier.arguments().next().map(|it| it.ignore_parentheses_and_casts().ty().element());
    let number_type = destination.filter(|it| it.is_number() && it.bits() > 8);
    later.arguments().flat_map(Node::subtree).any(|node| match node.kind() {
        Kind::Call | Kind::Operator | Kind::Construct => !node.symbol().is_some_and(|it| {
            it.is(SymbolFlag::System)
                && matches!(it.name(), "data" | "size" | "get" | "raw_pointer_cast")
        }),
        _ if node.is_write() => true,
        _ if !node.is(NodeFlag::Loaded) || is_to_device || node.constant().is_some() => false,
        // Type-based alias analysis.
        _ => {
            !is_private_variable(node)
                && number_type
                    .is_none_or(|it| node.ty().is_number() && node.ty().bits() == it.bits())
        }
    })
}

/// Returns the call in the statement after that of `copy`, if `is_blocking_copy` accepts it and it
/// can be queued before `copy` is complete.
pub fn find_next_copy<'p>(
    copy: Node<'p>,
    is_blocking_copy: impl Fn(Node<'p>) -> bool,
) -> Option<Node<'p>> {
    let statement = get_next_statement(get_simple_statement(copy)?)?;
    let next = statement.subtree().find(|&it| is_blocking_copy(it))?;
    // A directive or a macro between the two may give a statement in another build.
    let ((file, first), (next_file, second)) =
        (get_simple_statement(copy)?.get_lexeme_range()?, statement.get_lexeme_range()?);
    let is_contiguous = file == next_file
        && first.end <= second.start
        && (first.end..second.start).all(|index| copy.source().word(index) == b";");
    // The runtime may read pageable memory before earlier work on the stream has written it.
    let writes_host = |call| get_copy_kind(call) != Some("cudaMemcpyHostToDevice");
    let reads_host = |call| get_copy_kind(call) != Some("cudaMemcpyDeviceToHost");
    let is_independent = !(writes_host(copy) && reads_host(next)) && !may_depend_on(next, copy);
    (is_contiguous && is_independent && get_simple_statement(next) == Some(statement))
        .then_some(next)
}
