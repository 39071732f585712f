//! What a call of Thrust does to streams, and whether it can take an execution policy.

use super::values::{get_object, is_automatic};
use cudaxform_facts::{Kind, Node, Role, Symbol, SymbolFlag, SymbolKind, Type, TypeKind};

/// The algorithms that have an overload with an execution policy as its first parameter.
#[rustfmt::skip]
const ALGORITHMS: &[&str] = &[
    "adjacent_difference", "all_of", "any_of", "binary_search", "copy", "copy_if", "copy_n", "count",
    "count_if", "equal", "equal_range", "exclusive_scan", "exclusive_scan_by_key", "fill", "fill_n",
    "find", "find_if", "find_if_not", "for_each", "for_each_n", "gather", "gather_if", "generate",
    "generate_n", "inclusive_scan", "inclusive_scan_by_key", "inner_product", "is_partitioned",
    "is_sorted", "is_sorted_until", "lower_bound", "max_element", "merge", "merge_by_key",
    "min_element", "minmax_element", "mismatch", "none_of", "partition", "partition_copy",
    "partition_point", "reduce", "reduce_by_key", "remove", "remove_copy", "remove_copy_if",
    "remove_if", "replace", "replace_copy", "replace_copy_if", "replace_if", "reverse",
    "reverse_copy", "scatter", "scatter_if", "sequence", "set_difference", "set_difference_by_key",
    "set_intersection", "set_intersection_by_key", "set_symmetric_difference",
    "set_symmetric_difference_by_key", "set_union", "set_union_by_key", "shuffle", "shuffle_copy",
    "sort", "sort_by_key", "stable_partition", "stable_partition_copy", "stable_sort",
    "stable_sort_by_key", "swap_ranges", "tabulate", "transform", "transform_exclusive_scan",
    "transform_if", "transform_inclusive_scan", "transform_reduce", "uninitialized_copy",
    "uninitialized_copy_n", "uninitialized_fill", "uninitialized_fill_n", "unique", "unique_by_key",
    "unique_by_key_copy", "unique_copy", "unique_count", "upper_bound",
];
/// Members and functions that only compute an iterator, a size or a policy.
#[rustfmt::skip]
const ACCESSORS: &[&str] = &[
    "begin", "end", "cbegin", "cend", "rbegin", "rend", "size", "capacity", "empty", "data", "get",
    "on", "raw_pointer_cast", "device_pointer_cast", "distance", "advance", "min", "max",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ThrustCall<'p> {
    HostOnly,
    /// An algorithm whose policy has this stream.
    OnStream(Node<'p>),
    /// An algorithm on the default stream that can be given another, with its policy if it has one.
    Movable {
        policy: Option<Node<'p>>,
        is_blocking: bool,
    },
    /// Work on the default stream that is complete when the call returns.
    Blocking,
    /// The same, on new memory only. It matters as a wait for earlier work.
    Allocation,
    Unknown,
}

/// Whether the type of `node` is composed of a class of Thrust with one of these unqualified names.
fn has_thrust_class(node: Node<'_>, names: &[&str]) -> bool {
    node.ty().has_component(|ty| {
        ty.get_qualified_class_name().starts_with("thrust::")
            && ty.get_class_name().is_some_and(|it| names.contains(&it))
    })
}

fn is_in_namespace(ty: Type<'_>, namespaces: &[&str]) -> bool {
    ty.get_qualified_class_name().split("::").any(|it| namespaces.contains(&it))
}

pub fn is_on_device(node: Node<'_>) -> bool {
    let is_cuda_tag = |ty: Type<'_>| ty.get_qualified_class_name().ends_with("::cuda_cub::tag");
    has_thrust_class(node, &["device_ptr", "device_vector", "device_reference", "device_allocator"])
        || node.ty().has_component(is_cuda_tag)
}

fn has_no_memory(argument: Node<'_>) -> bool {
    let iterator = argument.ty().get_class_name().filter(|it| it.contains("iterator"));
    iterator.is_none_or(|it| {
        matches!(it, "counting_iterator" | "constant_iterator" | "discard_iterator")
    })
}

/// Whether the standard library's `callee` reads or writes device memory through an argument.
pub fn accesses_device_memory(call: Node<'_>, callee: Symbol<'_>) -> bool {
    let only_forwards = matches!(
        callee.name(),
        "forward"
            | "get"
            | "begin"
            | "end"
            | "distance"
            | "next"
            | "prev"
            | "size"
            | "ref"
            | "cref"
            | "swap"
    ) || callee.name() == "move" && call.arguments().count() == 1;
    let is_accessed = |it: Node<'_>| {
        it.ty().get_qualified_class_name().starts_with("thrust::") && is_on_device(it)
    };
    !only_forwards && call.arguments().any(is_accessed)
}

fn is_host_iterator(node: Node<'_>) -> bool {
    let ty = node.ty().without_reference();
    let is_wrapped_pointer =
        |ty: Type<'_>| matches!(ty.get_class_name(), Some("normal_iterator" | "__normal_iterator"));
    matches!(ty.shape(), TypeKind::Pointer | TypeKind::Array)
        || ty.has_component(is_wrapped_pointer) && !is_on_device(node)
}

pub fn classify_thrust_call<'p>(call: Node<'p>, callee: Symbol<'p>) -> ThrustCall<'p> {
    let name = callee.name();
    let get_operands = || get_object(call).into_iter().chain(call.arguments()).chain([call]);
    if ACCESSORS.contains(&name) || name.starts_with("make_") {
        return ThrustCall::HostOnly;
    }
    if !callee.is(SymbolFlag::Member) && ALGORITHMS.contains(&name) {
        return classify_algorithm(call);
    }
    let class = callee.scope().split('<').next().unwrap_or_default().trim_end_matches(':');
    let is_container = ["vector", "vector_base", "reference"].iter().any(|it| class.ends_with(it));
    // A size or a fill value initialises new memory, which no earlier work can use.
    let only_allocates = call.kind() == Kind::Construct
        && call.arguments().all(|it| it.ty().is_number() || it.kind() == Kind::DefaultArgument);
    let is_element = |node: Node<'_>| node.ty().get_qualified_class_name().ends_with("reference");
    let has_custom_allocator =
        |node: Node<'_>| node.ty().has_component(|ty| is_in_namespace(ty, &["mr", "rmm"]));
    if !callee.is(SymbolFlag::Member) && !name.starts_with("operator")
        || get_operands().any(has_custom_allocator)
    {
        return ThrustCall::Unknown;
    }
    match (is_container || get_operands().any(is_element)) && get_operands().any(is_on_device) {
        true if is_container && only_allocates => ThrustCall::Allocation,
        true => ThrustCall::Blocking,
        false => ThrustCall::HostOnly,
    }
}

/// Returns the initializer of `policy` if that is a local variable which keeps it, or else `policy`.
fn get_policy_value(policy: Node<'_>) -> Node<'_> {
    let is_algorithm_argument = |name: Node<'_>| {
        let callee = name.converted().parent().and_then(Node::symbol);
        callee.is_some_and(|it| {
            it.qualified_name().starts_with("thrust::") && ALGORITHMS.contains(&it.name())
        })
    };
    let variable = policy
        .variable()
        .filter(|it| it.kind() == SymbolKind::Variable && is_automatic(it.entity()));
    let variable = variable.filter(|variable| {
        let mut names = variable.mentions_in(policy.root()).filter(|it| it.kind() == Kind::Name);
        names.all(|it| it.only_reads() || is_algorithm_argument(it))
    });
    let declaration = variable.and_then(|it| it.declaration_near(policy));
    declaration.and_then(Node::initializer).map_or(policy, Node::ignore_parentheses_and_casts)
}

/// Returns `stream` for `par.on(stream)`, also through a variable while `stream` keeps its value.
fn find_policy_stream(policy: Node<'_>) -> Option<Node<'_>> {
    let value = get_policy_value(policy);
    value.symbol().filter(|method| method.name() == "on" && method.is(SymbolFlag::System))?;
    let stream = value.arguments().next()?;
    let is_fixed = |variable: Symbol<'_>| {
        is_automatic(variable.entity())
            && variable
                .declaration_near(stream)
                .is_some_and(|it| it.ty().shape() != TypeKind::Reference)
            && variable
                .mentions_from(value)
                .all(|it| it.id > policy.id && !is_in_loop(policy) || it.only_reads())
    };
    (value == policy || stream.variable().is_some_and(is_fixed)).then_some(stream)
}

fn is_in_loop(node: Node<'_>) -> bool {
    node.ancestors()
        .any(|it| it.kind() == Kind::Lambda || it.kind() == Kind::Loop && !it.runs_once())
}

fn classify_algorithm(call: Node<'_>) -> ThrustCall<'_> {
    let Some(first) = call.arguments().next().map(Node::ignore_parentheses_and_casts) else {
        return ThrustCall::Unknown;
    };
    let class = first.ty().get_qualified_class_name();
    let has_template_arguments = call
        .child(Role::Callee)
        .and_then(Node::tokens)
        .is_none_or(|it| it.last.text().ends_with('>'));
    let create_movable = |policy, is_blocking| match has_template_arguments {
        true => ThrustCall::Unknown,
        false => ThrustCall::Movable { policy, is_blocking },
    };
    if let Some(stream) = find_policy_stream(first) {
        return ThrustCall::OnStream(stream);
    }
    if class.ends_with("par_t") || class.ends_with("par_nosync_t") || class.ends_with("seq_t") {
        // These classes have no state, so the type tells where any object of them runs.
        return match is_in_namespace(first.ty(), &["cuda", "cuda_cub"]) {
            true => create_movable(Some(first), !class.ends_with("par_nosync_t")),
            false if class.starts_with("thrust::") => ThrustCall::HostOnly,
            false => ThrustCall::Unknown,
        };
    }
    if class.contains("execut") {
        // `thrust::device(allocator)` has no stream yet.
        let policy = get_policy_value(first);
        let object = policy.child(Role::Callee).filter(|_| policy.kind() == Kind::Call);
        let object =
            object.map(Node::ignore_parentheses_and_casts).filter(|it| it.kind() == Kind::Name);
        return match object
            .and_then(Node::symbol)
            .filter(|it| it.is(SymbolFlag::System))
            .map(Symbol::name)
        {
            Some("host" | "seq") => ThrustCall::HostOnly,
            Some(name @ ("device" | "par" | "par_nosync"))
                if object.is_some_and(|it| is_in_namespace(it.ty(), &["cuda", "cuda_cub"])) =>
            {
                create_movable(Some(first), name != "par_nosync")
            }
            _ => ThrustCall::Unknown,
        };
    }
    // A class derived from a policy may hold any stream.
    let is_iterator =
        is_host_iterator(first) || class.contains("iterator") || class.ends_with("device_ptr");
    match (call.arguments().any(is_on_device), call.arguments().any(is_host_iterator)) {
        _ if !is_iterator => ThrustCall::Unknown,
        (true, false) => create_movable(None, true),
        (true, true) => ThrustCall::Blocking,
        (false, _) if is_host_iterator(first) => ThrustCall::HostOnly,
        // Iterators that have no memory select the device.
        (false, false) if call.arguments().all(has_no_memory) => create_movable(None, true),
        (false, _) => ThrustCall::Unknown,
    }
}

/// Returns the classification of `call`, if it is a call of Thrust.
pub fn get_thrust_call(call: Node<'_>) -> Option<ThrustCall<'_>> {
    let callee = *call.callees().first()?;
    (callee.is(SymbolFlag::System) && callee.qualified_name().starts_with("thrust::"))
        .then(|| classify_thrust_call(call, callee))
}
