//! The status codes of CUDA's libraries, and the calls whose status a program may rightly ignore.

pub use super::error_use::is_discarded;
use super::error_use::{EXIT_FUNCTIONS, ErrorUse, FailurePath, Handling, classify_result};
use crate::calls::{find_callees, find_direct_calls};
use crate::control_flow::syntax::{get_condition, get_keyword};
use cudaxform_facts::{
    Builtin, EntityId, Kind, Node, NodeFlag, Program, Role, Symbol, SymbolFlag, TypeKind,
};
use rustc_hash::FxHashSet;

pub const RUNTIME_STATUS: &str = "cudaError";
/// Through how many callers an allocated pointer is followed.
const MAX_CALLER_DEPTH: usize = 3;

/// By the prefix of a library's functions: the enumeration that they return.
const STATUS_TYPES: [(&str, &str); 13] = [
    ("cuda", RUNTIME_STATUS),
    ("cu", "cudaError_enum"),
    ("cublas", "cublasStatus_t"),
    ("cudnn", "cudnnStatus_t"),
    ("cufft", "cufftResult_t"),
    ("curand", "curandStatus"),
    ("cusolver", "cusolverStatus_t"),
    ("cusparse", "cusparseStatus_t"),
    ("cutensor", "cutensorStatus_t"),
    ("nccl", "ncclResult_t"),
    ("npp", "NppStatus"),
    ("nvjpeg", "nvjpegStatus_t"),
    ("nvrtc", "nvrtcResult"),
];

/// Functions that fail in normal operation, as on a device that lacks a feature.
#[rustfmt::skip]
const FALLIBLE_FUNCTIONS: [&str; 17] = [
    "cudaDeviceEnablePeerAccess", "cudaDeviceDisablePeerAccess", "cuCtxEnablePeerAccess",
    "cuCtxDisablePeerAccess", "cudaGetDeviceCount", "cudaPointerGetAttributes",
    "cuPointerGetAttribute", "cudaSetDeviceFlags", "cudaMemAdvise", "cudaMemPrefetchAsync",
    "cudaHostRegister", "cudaHostUnregister", "cudaStreamQuery", "cudaEventQuery", "cuStreamQuery",
    "cuEventQuery", "cublasGetError",
];

/// Returns the qualified name without the suffixes that the headers' macros add.
pub fn get_base_name(function: Symbol<'_>) -> &str {
    let suffixes = ["_ptds", "_ptsz", "_v2", "_v3"].into_iter();
    suffixes.fold(function.qualified_name(), |name, it| name.strip_suffix(it).unwrap_or(name))
}

/// Whether `function` is of the legacy interface of cuBLAS, which has no handles and no statuses.
pub(super) fn is_legacy_cublas(function: Symbol<'_>) -> bool {
    function.program.source(function.position().file).path.file_name() == Some("cublas.h")
}

/// Returns the name of the status type of an expression, if it has one.
pub fn get_status_type(node: Node<'_>) -> Option<&'static str> {
    let ty = node.ty();
    if !ty.is_dependent() || node.kind() != Kind::Call {
        return STATUS_TYPES.iter().map(|it| it.1).find(|&name| name == ty.get_qualified_name());
    }
    // In a template that nothing instantiates, only the name of the callee is known.
    let callee = *node.callees().first().filter(|it| it.is(SymbolFlag::System))?;
    let has_prefix = |prefix: &str| {
        let rest = callee.qualified_name().strip_prefix(prefix);
        rest.is_some_and(|it| it.starts_with(char::is_uppercase))
    };
    let (_, status_type) = STATUS_TYPES.iter().find(|(prefix, _)| has_prefix(prefix))?;
    (is_discarded(node) && !is_legacy_cublas(callee)).then_some(status_type)
}

/// Whether `call` may fail in a correct program: it is of such a function, or the program next
/// tests its output.
pub fn may_fail_normally(call: Node<'_>) -> bool {
    call.callees().first().is_some_and(|&it| FALLIBLE_FUNCTIONS.contains(&get_base_name(it)))
        || is_output_tested(call, 0, MAX_CALLER_DEPTH)
        || is_probe(call) == Some(true)
        || call.symbol().is_some_and(|it| it.name() == "cudaSetDevice")
            && precedes_handled_call(call)
}

/// Whether the statement after that of `node` branches on the status of a runtime call, and then
/// lets the program go on. That call fails too if `node` does for want of a device.
pub fn precedes_handled_call(node: Node<'_>) -> bool {
    let statement = node.statement().and_then(Node::next_sibling);
    let calls = statement
        .into_iter()
        .flat_map(|it| it.walk(move |inner| inner == it || inner.role() != Role::Body));
    let mut calls =
        calls.filter(|&it| it.kind() == Kind::Call && get_status_type(it) == Some(RUNTIME_STATUS));
    calls.next().filter(|it| it.symbol().is_some_and(|it| it.is(SymbolFlag::System))).is_some_and(
        |call| {
            let Handling { usage, path } = classify_result(call);
            let is_compared = call.parent().is_some_and(|it| matches!(it.word(), "==" | "!="));
            !call.anchor().in_macro()
                && matches!(usage, ErrorUse::Handled | ErrorUse::Reported)
                && (is_compared || matches!(path, FailurePath::Branch(_)))
        },
    )
}

/// Returns the expression statement whose value is always the status of `call` or of a call like it:
/// `call`, or a `?:` that selects among such calls.
pub fn get_status_statement(call: Node<'_>) -> Option<Node<'_>> {
    fn is_alike<'p>(value: Node<'p>, call: Node<'p>) -> bool {
        match value.kind() {
            Kind::Paren => value.operand(0).is_some_and(|it| is_alike(it, call)),
            Kind::Conditional => {
                value.children_as(Role::Operand).skip(1).all(|it| is_alike(it, call))
            }
            _ => {
                value == call
                    || value.kind() == Kind::Call
                        && get_status_type(value) == get_status_type(call)
                        && value.symbol().is_some_and(|it| {
                            it.is(SymbolFlag::System) && !it.name().contains("LastError")
                        })
                        && !may_fail_normally(value)
            }
        }
    }
    let is_outer = |it: &Node<'_>| matches!(it.kind(), Kind::Paren | Kind::Conditional);
    let statement = call.ancestors().take_while(is_outer).last().unwrap_or(call);
    (statement.role() == Role::Body && is_discarded(call) && is_alike(statement, call))
        .then_some(statement)
}

/// Whether `call` is a query whose output has a value already, and then decides a branch. If the call
/// fails, the program takes the branch for that value.
fn is_probe(call: Node<'_>) -> Option<bool> {
    call.callees()
        .first()
        .filter(|it| it.name().contains("Get") || it.name().contains("Occupancy"))?;
    let outputs =
        call.arguments().map(Node::ignore_parentheses_and_casts).filter(|it| it.word() == "&");
    Some(outputs.filter_map(|it| it.operand(0)?.variable()).any(|output| {
        let is_earlier_value = |it: Node<'_>| match it.kind() {
            Kind::Variable => it.initializer().is_some_and(|value| {
                value.tokens().is_some()
                    && !value.is(NodeFlag::Implicit)
                    && (value.kind() != Kind::Construct
                        || value.tokens().is_some_and(|it| matches!(it.last.text(), ")" | "}")))
            }),
            _ => !it.only_reads(),
        };
        let mut earlier = output.mentions_in(call.root()).filter(|it| it.id < call.id);
        let is_set = !output.is(SymbolFlag::Local)
            || output.is(SymbolFlag::StaticStorage)
            || earlier.any(is_earlier_value);
        is_set
            && output
                .mentions_from(call)
                .any(|it| !call.contains(it) && decides_branch(it, MAX_CALLER_DEPTH))
    }))
}

/// Whether `value`, or a value that is computed from it, is compared or is the condition of an `if`.
fn decides_branch(value: Node<'_>, depth: usize) -> bool {
    let Some(parent) = value.parent() else { return false };
    match (parent.kind(), parent.word()) {
        // The bound of a loop, or a choice of the lesser value, selects no fallback.
        (Kind::Loop | Kind::Conditional, _) => false,
        (Kind::Paren | Kind::Cast | Kind::Member | Kind::Binary | Kind::Unary, _) => {
            decides_branch(parent, depth)
        }
        (Kind::Return, _) if value.ty().is(Builtin::Bool) => true,
        (Kind::Return, _) => find_callers(value, depth).any(|call| decides_branch(call, depth - 1)),
        (Kind::Variable | Kind::Assign, _) if depth > 0 => {
            let target = parent.symbol().or_else(|| parent.operand(0)?.symbol());
            let is_flag = value.ty().is(Builtin::Bool);
            is_flag
                || target.is_some_and(|it| {
                    it.mentions_from(parent)
                        .any(|it| !parent.contains(it) && decides_branch(it, depth - 1))
                })
        }
        _ => get_condition(parent) == Some(value),
    }
}

/// Whether `pointer` is compared with null, or is a condition.
pub fn is_null_test_operand(pointer: Node<'_>) -> bool {
    pointer.parent().is_some_and(|it| !matches!(it.kind(), Kind::Variable | Kind::Assign))
        && is_null_tested(pointer, 0)
}

/// Whether the pointer that `call` writes through its argument `index` is next compared with null.
fn is_output_tested(call: Node<'_>, index: usize, depth: usize) -> bool {
    let Some(argument) = call.arguments().nth(index).map(Node::ignore_parentheses_and_casts) else {
        return false;
    };
    let target = argument.operand(0).filter(|_| argument.word() == "&").unwrap_or(argument);
    // An element stands for its array.
    let mut bases =
        std::iter::successors(Some(target), |it| it.operand(0).filter(|_| it.symbol().is_none()));
    let Some(variable) =
        bases.find_map(Node::symbol).filter(|_| target.ty().shape() == TypeKind::Pointer)
    else {
        return false;
    };
    let is_output = target.ty().element().shape() == TypeKind::Pointer;
    let declaration = variable.declaration_near(call);
    let is_reference = declaration.is_some_and(|it| it.ty().shape() == TypeKind::Reference);
    // The caller of a library's function passes the address.
    if target == argument && !is_output && depth == MAX_CALLER_DEPTH {
        return false;
    }
    let parameter =
        declaration.filter(|it| it.kind() == Kind::Param && (is_output || is_reference));
    let is_shared = !variable.is(SymbolFlag::Local);
    let conditions =
        call.ancestors().filter(|it| it.kind() == Kind::Loop).filter_map(get_condition);
    is_next_use_a_test(variable, call, depth)
        || conditions.flat_map(|it| variable.mentions_in(it)).any(|it| is_null_tested(it, depth))
        || is_shared
            && find_callers(call, depth).any(|call| is_next_use_a_test(variable, call, depth - 1))
        || parameter.is_some_and(|it| {
            find_callers(call, depth).any(|call| is_output_tested(call, it.index(), depth - 1))
        })
}

fn find_callers(node: Node<'_>, depth: usize) -> impl Iterator<Item = Node<'_>> {
    node.enclosing_body()
        .and_then(Node::entity)
        .filter(|_| depth > 0)
        .into_iter()
        .flat_map(find_direct_calls)
}

fn is_next_use_a_test<'p>(pointer: Symbol<'p>, start: Node<'p>, depth: usize) -> bool {
    pointer
        .mentions_from(start)
        .find(|it| !start.contains(*it))
        .is_some_and(|it| is_null_tested(it, depth))
}

fn is_null_tested(value: Node<'_>, depth: usize) -> bool {
    let Some(parent) = value.parent() else { return false };
    match (parent.kind(), parent.word()) {
        (Kind::Paren | Kind::Cast, _) => is_null_tested(parent, depth),
        (Kind::Binary, "&&" | "||") => true,
        (Kind::Unary, "*") | (Kind::Subscript, _) if parent.ty().shape() == TypeKind::Pointer => {
            is_null_tested(parent, depth)
        }
        (Kind::Unary, "!") => true,
        (Kind::Binary, "==" | "!=") => parent.children().any(Node::is_null),
        (Kind::Return, _) => find_callers(value, depth).any(|call| is_null_tested(call, depth - 1)),
        (Kind::Variable | Kind::Assign, _) => {
            let target = parent.symbol().or_else(|| parent.operand(0)?.symbol());
            target.is_some_and(|it| is_next_use_a_test(it, parent, depth))
                || parent.kind() == Kind::Assign && is_null_tested(parent, depth)
        }
        _ => get_condition(parent) == Some(value),
    }
}

/// Whether `node` runs only after a failure: in a `catch`, or under a test of a status code.
pub fn is_in_error_path(node: Node<'_>) -> bool {
    std::iter::once(node).chain(node.ancestors()).any(|inner| {
        let Some(outer) = inner.parent() else { return false };
        let tests_failure = |condition: Node<'_>| {
            condition.subtree().any(|it| get_status_type(it).is_some())
                && (condition.word() == "==")
                    == (outer.children_as(Role::Body).next() != Some(inner))
        };
        get_keyword(outer) == "catch"
            || outer.kind() == Kind::If
                && inner.role() == Role::Body
                && outer.operand(0).is_some_and(tests_failure)
    })
}

/// Whether a destructor may run `call`, directly or as a deleter or an `atexit` handler. That may
/// be after the runtime has been unloaded, when each call fails.
pub fn is_in_teardown(call: Node<'_>) -> bool {
    struct TeardownFunctions(FxHashSet<EntityId>);
    let (program, Some(body)) = (call.program, call.enclosing_body()) else { return false };
    let functions = program.memoize_global(|| {
        let is_destructor = |it: &Node<'_>| {
            it.symbol().is_some_and(|it| it.name().starts_with('~'))
                || it.has_attribute("destructor")
        };
        let registrations =
            program.symbols_named("atexit").flat_map(|it| find_direct_calls(it.entity()));
        let handlers = registrations.flat_map(Node::subtree).filter_map(Node::entity);
        let roots: Vec<_> = (program.nodes_of(Kind::Function).filter(is_destructor))
            .chain(handlers.flat_map(|it| it.bodies()))
            .collect();
        let own = roots.iter().filter_map(|it| it.entity());
        TeardownFunctions(own.chain(find_callees(roots.iter().copied())).map(|it| it.id).collect())
    });
    let name = call.callees().first().map_or("", |it| it.qualified_name());
    let may_be_deleter = body.entity().is_some_and(|it| {
        it.is_addressed()
            || it.symbol().name() == "operator()" && find_direct_calls(it).next().is_none()
    });
    body.entity().is_some_and(|it| functions.0.contains(&it.id))
        || may_be_deleter && (name.contains("Free") || name.contains("Destroy"))
}

/// Whether each source that uses CUDA is compiled with `main`, or with code that ends the process.
pub fn is_application(program: &Program) -> bool {
    struct IsApplication(bool);
    let compute = || {
        let names = EXIT_FUNCTIONS.iter().chain(&["main"]);
        let symbols = names.flat_map(|&name| {
            program.symbols_named(name).filter(move |it| it.qualified_name() == name)
        });
        let files: FxHashSet<_> =
            symbols.flat_map(Symbol::mentions).map(|it| it.position().file).collect();
        let parses: FxHashSet<_> = files.iter().flat_map(|&it| program.parses_of(it)).collect();
        let calls = program.nodes_of(Kind::Call).filter(|&it| get_status_type(it).is_some());
        let users: FxHashSet<_> = calls
            .chain(program.launches().map(|it| it.node))
            .map(|it| it.position().file)
            .collect();
        users.iter().all(|&file| program.parses_of(file).iter().any(|it| parses.contains(it)))
    };
    program.memoize_global(|| IsApplication(compute())).0
}
