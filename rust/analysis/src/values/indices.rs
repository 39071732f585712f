//! The integer expressions that become an index or a size, and whether they can overflow.

use super::arithmetic::{
    get_carrying_operands, get_other_operand, has_modular_result, include_parentheses,
    is_block_offset, is_integer, is_ordering,
};
use super::range::{get_builtin_range, get_range};
use super::signs::is_element;
use super::storage::Storage;
use crate::calls::{get_library_callee, get_standard_callee_name};
use cudaxform_facts::{
    Kind, Node, NodeFlag, NodeId, Program, Role, Symbol, SymbolFlag, SymbolKind, TypeKind,
};
use rustc_hash::FxHashSet;

struct IndexExpressions {
    direct: FxHashSet<NodeId>,
    /// Those that reach an index as the dividend of a `%`.
    reduced: FxHashSet<NodeId>,
}

/// Whether the magnitude of `node` reaches an offset from a pointer, a 64-bit integer, or the bound
/// of a counter that does.
pub fn is_index(node: Node<'_>) -> bool {
    let found = node.program.memoize_global(|| find_index_expressions(node.program));
    // A signed dividend is not meant to wrap.
    let is_exact = || node.ty().shape() == TypeKind::Signed || is_block_offset(node);
    found.direct.contains(&node.id) || found.reduced.contains(&node.id) && is_exact()
}

/// Whether `node` is `unsigned`, may exceed its type, and reaches an index only through a `%`. It
/// may then be a hash.
pub fn is_reduced_index(node: Node<'_>) -> bool {
    let found = node.program.memoize_global(|| find_index_expressions(node.program));
    found.reduced.contains(&node.id)
        && !is_index(node)
        && node.ty().bits() == 32
        && !get_range(node).is_small()
}

struct InductionValues(FxHashSet<NodeId>);

/// Whether the magnitude of `node` grows with a counter or with `blockIdx.x`, also through variables
/// and calls.
pub fn is_induction_value(node: Node<'_>) -> bool {
    node.program.memoize_global(|| find_induction_values(node.program)).0.contains(&node.id)
}

/// Whether `node` is an operation on 32-bit integers that is not proved to fit in an `int`, and
/// is not meant to wrap.
pub fn may_overflow(node: Node<'_>) -> bool {
    let is_narrow = is_integer(node.ty()) && node.ty().bits() == 32;
    let result = match node.kind() {
        Kind::Assign => node.operand(0),
        kind => (kind == Kind::Binary).then_some(node),
    };
    is_narrow && !has_modular_result(node) && result.is_some_and(|it| !get_range(it).is_small())
}

/// Whether `pointer` points into an array whose size is declared, or into shared memory.
fn is_in_array(pointer: Node<'_>) -> bool {
    let node = pointer.ignore_parentheses_and_casts();
    match node.kind() {
        _ if node.ty().shape() == TypeKind::Array => true,
        Kind::Name => node
            .get_initializer_if_unmodified()
            .is_some_and(|it| it.id < node.id && is_in_array(it)),
        Kind::Binary => node.operand(0).is_some_and(is_in_array),
        Kind::Unary if node.word() == "&" => {
            let element = node.operand(0).filter(|it| it.kind() == Kind::Subscript);
            element.and_then(|it| it.operand(0)).is_some_and(is_in_array)
        }
        _ => false,
    }
}

fn is_used_as_index(node: Node<'_>) -> bool {
    let Some(parent) =
        node.parent().filter(|_| node.is(NodeFlag::Expression) && is_integer(node.ty()))
    else {
        return false;
    };
    // A guard such as `blockIdx.x * blockDim.x + threadIdx.x < count` must not wrap either.
    if is_ordering(parent) && node.subtree().any(|part| part.word() == "blockIdx") {
        return true;
    }
    let count_parameter = get_library_callee(parent).filter(|_| node.role() == Role::Argument);
    if count_parameter.is_some_and(|callee| is_count_parameter(callee, node.index())) {
        return true;
    }
    let is_offset = match parent.kind() {
        Kind::Subscript => true,
        Kind::Binary | Kind::Assign => parent.ty().shape() == TypeKind::Pointer,
        _ => false,
    };
    let converted = if parent.kind() == Kind::Cast { parent.ty() } else { node.converted_type() };
    match is_offset {
        true => node.role() == Role::Operand && !get_other_operand(node).is_some_and(is_in_array),
        false => is_integer(converted) && converted.bits() == 64 && node.ty().bits() < 64,
    }
}

/// Whether the parameter `index` of the library template `callee` is a number of elements.
pub fn is_count_parameter(callee: Symbol<'_>, index: usize) -> bool {
    let name = callee.get_parameter_names().get(index).copied();
    callee.is(SymbolFlag::Template) && matches!(name, Some("n" | "__n" | "num_items"))
}

/// The array, pointer or library's structure of which `node` is an element, a field or an address.
fn get_container(node: Node<'_>) -> Option<Node<'_>> {
    let is_library_field = node.kind() == Kind::Member
        && node
            .symbol()
            .is_some_and(|it| it.kind() == SymbolKind::Field && it.is(SymbolFlag::System));
    let is_address = node.ty().shape() == TypeKind::Pointer
        && matches!(node.kind(), Kind::Paren | Kind::Cast | Kind::Unary | Kind::Binary);
    let container = node.operand(0).or_else(|| node.arguments().next());
    container.filter(|_| is_element(node) || is_library_field || is_address)
}

/// The values that are stored in the parts of the container that `reference` names, and the other
/// names that it has.
fn find_container_inputs(reference: Node<'_>) -> Vec<Node<'_>> {
    let parts = std::iter::successors(Some(reference), |&inner| {
        inner.parent().filter(|&outer| get_container(outer) == Some(inner))
    });
    let mut inputs = Vec::new();
    for part in parts {
        let write = part.parent().filter(|it| it.is_write() && it.operand(0) == Some(part));
        inputs.extend(write.and_then(|it| it.operand(1)));
        // What a buffer holds is data, which is not followed to other functions.
        let is_address = part.ty().shape() == TypeKind::Array || part.word() == "&";
        let alias = Storage::find_target(part).filter(|it| is_address || it.is_alias());
        inputs.extend(alias.into_iter().flat_map(Storage::find_references));
    }
    inputs
}

/// All that gives `pending` its magnitude. `dividends` receives those of each `%` on the way.
fn trace_sources<'p>(
    mut pending: Vec<Node<'p>>,
    dividends: &mut Vec<Node<'p>>,
) -> FxHashSet<NodeId> {
    let (mut found, mut visited) = (FxHashSet::default(), FxHashSet::default());
    while let Some(node) = pending.pop() {
        if !found.insert(node.id) || node.ty().shape() == TypeKind::Floating {
            continue;
        }
        pending.extend(get_carrying_operands(node));
        pending.extend(get_container(node));
        if node.word() == "%" && node.kind() == Kind::Binary {
            let is_power_of_two = node
                .operand(1)
                .is_some_and(|it| it.value_text().parse().is_ok_and(u64::is_power_of_two));
            dividends.extend(node.operand(0).filter(|_| !is_power_of_two));
        }
        let is_vector = get_standard_callee_name(node).is_some_and(|it| it.starts_with("make_"));
        if is_vector
            || node.kind() == Kind::InitList
            || node.kind() == Kind::Construct && node.is(NodeFlag::Implicit)
        {
            pending.extend(node.children().map(|it| it.child(Role::Init).unwrap_or(it)));
        }
        let Some(storage) = Storage::of_expression(node).filter(|&it| visited.insert(it)) else {
            continue;
        };
        // The dimensions of a launch are 32-bit on every device.
        if node.ty().get_qualified_class_name() == "dim3" {
            continue;
        }
        let is_buffer = |it: &Node<'p>| it.ty().shape() == TypeKind::Pointer && it.word() != "&";
        pending.extend(storage.find_stored_values().into_iter().filter(|it| !is_buffer(it)));
        let references = storage.find_references().into_iter().map(include_parentheses);
        pending.extend(references.clone().flat_map(find_container_inputs).filter(|it| {
            !is_integer(node.ty())
                || it.parent().is_none_or(|it| {
                    !matches!(it.word(), "/=" | "%=" | ">>=" | "&=" | "^=" | "<<=")
                })
        }));
        if is_integer(node.ty()) {
            pending.extend(storage.find_writes());
            let compared = references.filter(|it| it.parent().is_some_and(is_ordering));
            pending.extend(compared.filter_map(get_other_operand));
        }
    }
    found
}

fn find_index_expressions(program: &Program) -> IndexExpressions {
    let uses = program.nodes().filter(|&node| is_used_as_index(node)).collect();
    let mut dividends = Vec::new();
    let direct = trace_sources(uses, &mut dividends);
    IndexExpressions { direct, reduced: trace_sources(dividends, &mut Vec::new()) }
}

fn find_induction_values(program: &Program) -> InductionValues {
    let is_block_index = |node: &Node<'_>| {
        node.operand(0).is_some_and(|it| it.word() == "blockIdx")
            && get_builtin_range(*node).is_some()
    };
    let mut pending: Vec<_> = program.nodes_of(Kind::Member).filter(is_block_index).collect();
    let writes = [Kind::Assign, Kind::Unary].into_iter().flat_map(|kind| program.nodes_of(kind));
    let targets = writes.filter(|it| it.is_write() && is_integer(it.ty()));
    let mut visited: FxHashSet<_> =
        targets.filter_map(|it| Storage::of_expression(it.operand(0)?)).collect();
    visited.retain(|storage| storage.is_counter());
    pending.extend(visited.iter().flat_map(|counter| counter.find_references()));
    let mut found = FxHashSet::default();
    while let Some(node) = pending.pop() {
        if !found.insert(node.id) {
            continue;
        }
        pending.extend(node.parent().filter(|&it| get_carrying_operands(it).contains(&node)));
        let target = Storage::find_target(node).filter(|&it| visited.insert(it));
        pending.extend(target.into_iter().flat_map(Storage::find_references));
    }
    InductionValues(found)
}
