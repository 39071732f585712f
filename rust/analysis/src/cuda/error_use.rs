//! What a program does with an error code that the runtime returns.

use crate::calls::find_direct_calls;
use crate::control_flow::syntax::{get_keyword, get_loop_parts};
use cudaxform_facts::{Builtin, EntityId, Kind, Node, NodeId, Number, Role, Symbol, SymbolFlag};
use rustc_hash::FxHashSet;

/// How many calls and variables an error code is followed through.
const MAX_DEPTH: usize = 6;
pub(super) const EXIT_FUNCTIONS: [&str; 7] =
    ["exit", "_exit", "_Exit", "quick_exit", "abort", "std::terminate", "MPI_Abort"];

/// Where several uses apply, the greatest describes the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ErrorUse {
    Discarded,
    /// An error ends the program.
    Fatal,
    /// An error is printed, and the program continues on the same path.
    Reported,
    /// An error becomes an exception that the program may catch.
    Thrown,
    /// The program may continue in any other way after it has seen an error.
    Handled,
}

/// The code that runs next after a failure.
#[derive(Clone, Copy)]
pub enum FailurePath<'p> {
    Unknown,
    Branch(Node<'p>),
    /// The function returns the error code.
    Caller,
}

#[derive(Clone, Copy)]
pub struct Handling<'p> {
    pub usage: ErrorUse,
    pub path: FailurePath<'p>,
}

impl From<ErrorUse> for Handling<'_> {
    fn from(usage: ErrorUse) -> Self {
        Handling { usage, path: FailurePath::Unknown }
    }
}

pub fn classify_result(call: Node<'_>) -> Handling<'_> {
    classify_value(call, MAX_DEPTH).unwrap_or(ErrorUse::Reported.into())
}

/// Whether nothing reads the value of the expression `value`, not even a cast to `void`.
pub fn is_discarded(value: Node<'_>) -> bool {
    let Some(parent) = value.parent().filter(|_| value.role() == Role::Operand) else {
        return !value.result_used();
    };
    match (parent.kind(), parent.word()) {
        (Kind::Paren, _) => is_discarded(parent),
        (Kind::Binary, ",") => value.index() == 0 || is_discarded(parent),
        (Kind::Conditional, _) | (Kind::Binary, "&&" | "||") => {
            value.index() > 0 && is_discarded(parent)
        }
        (Kind::Loop, _) => {
            let parts = get_loop_parts(parent);
            !parts.is_range_based && !parts.condition.contains(&value)
        }
        (Kind::If | Kind::Switch, _) => {
            value.tokens().is_some_and(|it| it.last.next().text() == ";")
        }
        _ => !value.result_used(),
    }
}

/// Whether `function` is the library function that has one of the qualified `names`.
pub fn is_library_function(function: Symbol<'_>, names: &[&str]) -> bool {
    function.is(SymbolFlag::System) && names.contains(&function.qualified_name())
}

/// Whether `function` is a library function that formats or prints.
pub(super) fn is_output_function(function: Symbol<'_>) -> bool {
    let name = function.qualified_name();
    function.is(SymbolFlag::System)
        && (name.ends_with("printf")
            || name.starts_with("std::") && name.ends_with("::operator<<")
            || name.starts_with("cu") && name.contains("GetError")
            || matches!(name, "puts" | "fputs" | "fflush" | "perror"))
}

/// Whether the name of a macro or a function says that it checks a status.
pub(super) fn is_named_as_check(name: &str) -> bool {
    let name = name.to_lowercase();
    ["check", "chk", "safe", "assert"].iter().any(|word| name.contains(word))
}

/// None if the value is only printed.
fn classify_value(value: Node<'_>, depth: usize) -> Option<Handling<'_>> {
    let (Some(parent), Some(depth)) = (value.parent(), depth.checked_sub(1)) else {
        return Some(ErrorUse::Handled.into());
    };
    if is_discarded(value) || parent.ty().is(Builtin::Void) && parent.kind() == Kind::Cast {
        return Some(ErrorUse::Discarded.into());
    }
    let is_success =
        |other: Node<'_>| other != value && other.constant() == Some(Number::Integer(0));
    match (parent.kind(), parent.word()) {
        (Kind::Paren | Kind::Cast, _) => classify_value(parent, depth + 1),
        (Kind::Variable, _) => classify_variable(parent.symbol()?, parent, depth),
        (Kind::Assign, "=") if parent.result_used() => classify_value(parent, depth + 1),
        (Kind::Assign, "=") => match parent.operand(0).and_then(Node::variable) {
            Some(variable) if variable.is(SymbolFlag::Local) => {
                classify_variable(variable, parent, depth)
            }
            _ => Some(ErrorUse::Handled.into()),
        },
        (Kind::Binary, operator @ ("==" | "!=")) if parent.children().any(is_success) => {
            Some(classify_condition(parent, operator == "!=", depth))
        }
        (Kind::Call | Kind::Operator, _) if value.role() == Role::Argument => {
            classify_argument(value, parent, depth)
        }
        (Kind::Return, _) => Some(classify_return(value, depth)),
        _ => Some(classify_condition(value, true, depth)),
    }
}

/// The first use after `store`, and before the next store, that does more than print it decides.
fn classify_variable<'p>(
    variable: Symbol<'p>,
    store: Node<'p>,
    depth: usize,
) -> Option<Handling<'p>> {
    let names = variable.mentions_from(store).filter(|it| !store.contains(*it));
    let reads = names.take_while(|name| name.assigned_value().is_none());
    let mut uses: Vec<_> = reads.map(|read| (read, classify_value(read, depth))).collect();
    uses.retain(|(_, handling)| handling.is_none_or(|it| it.usage != ErrorUse::Discarded));
    if uses.is_empty() {
        return Some(ErrorUse::Discarded.into());
    }
    let decisions = uses.into_iter().filter_map(|(read, handling)| Some((read, handling?)));
    let (read, handling) = decisions.min_by_key(|(_, it)| it.usage == ErrorUse::Reported)?;
    let mut between = NodeId::iter_range(store.id..read.id).map(|id| store.program.node(id));
    let is_tested_late = between.any(|it| it.kind() == Kind::Launch);
    Some(if is_tested_late { handling.usage.into() } else { handling })
}

fn classify_argument<'p>(argument: Node<'p>, call: Node<'p>, depth: usize) -> Option<Handling<'p>> {
    let Some(callee) = call.callees().first().copied() else {
        return Some(ErrorUse::Handled.into());
    };
    if is_output_function(callee) {
        return None;
    }
    // A flag such as `abort_on_error` is off.
    let is_false =
        |it: Node<'_>| it.ty().is(Builtin::Bool) && it.constant() == Some(Number::Integer(0));
    if call.arguments().any(is_false) {
        return Some(ErrorUse::Handled.into());
    }
    let bodies = callee.entity().bodies();
    let parameters = bodies.filter_map(|body| body.parameters().get(argument.index()).copied());
    let uses = parameters.map(|it| classify_variable(it.symbol()?, it, depth));
    let unseen = if is_named_as_check(callee.name()) { ErrorUse::Fatal } else { ErrorUse::Handled };
    uses.max_by_key(|it| it.map(|it| it.usage)).unwrap_or(Some(unseen.into()))
}

fn classify_return(value: Node<'_>, depth: usize) -> Handling<'_> {
    let function = value.enclosing_body().and_then(Node::entity);
    let calls = function.into_iter().flat_map(find_direct_calls);
    let mut uses = calls.map(|call| classify_value(call, depth.min(3))).peekable();
    let is_fatal = is_in_main(value)
        || uses.peek().is_some() && uses.all(|it| it.is_some_and(|it| it.usage == ErrorUse::Fatal));
    let usage = if is_fatal { ErrorUse::Fatal } else { ErrorUse::Handled };
    Handling { usage, path: FailurePath::Caller }
}

/// `condition` has the value `on_failure` if there is an error.
fn classify_condition(condition: Node<'_>, on_failure: bool, depth: usize) -> Handling<'_> {
    let Some(parent) = condition.parent() else { return ErrorUse::Handled.into() };
    let is_hint = |it| is_library_function(it, &["__builtin_expect"]);
    let branch = match (parent.kind(), parent.word()) {
        (Kind::Paren | Kind::Cast, _) => return classify_condition(parent, on_failure, depth),
        (Kind::Unary, "!") => return classify_condition(parent, !on_failure, depth),
        (Kind::Binary, "||") if on_failure => return classify_condition(parent, true, depth),
        (Kind::Binary, "&&") if !on_failure => return classify_condition(parent, false, depth),
        (Kind::Call, _) if parent.symbol().is_some_and(is_hint) => {
            return classify_condition(parent, on_failure, depth);
        }
        (Kind::Return, _) if is_in_main(condition) => return ErrorUse::Fatal.into(),
        (Kind::If, _) => parent.children_as(Role::Body).nth(usize::from(!on_failure)),
        (Kind::Conditional, _) if condition.index() == 0 => {
            parent.operand(1 + usize::from(!on_failure))
        }
        _ => None,
    };
    let Some(branch) = branch else { return ErrorUse::Handled.into() };
    let last = branch.children_as(Role::Body).last().filter(|_| branch.kind() == Kind::Block);
    let returned = Some(last.unwrap_or(branch))
        .filter(|it| it.kind() == Kind::Return)
        .and_then(|it| it.operand(0))
        .filter(|it| it.ty().get_qualified_name() == "cudaError" && it.constant().is_none());
    if let Some(value) = returned {
        return classify_return(value, depth);
    }
    let is_report = parent.children_as(Role::Body).count() == 1 && only_prints(branch);
    let continuation = if is_report { ErrorUse::Reported } else { ErrorUse::Handled };
    let usage = classify_exit(branch, MAX_DEPTH).unwrap_or(continuation);
    Handling { usage, path: FailurePath::Branch(branch) }
}

fn only_prints(branch: Node<'_>) -> bool {
    // A macro may repeat the checked call in its message.
    let depth = branch.anchor().carriers().len();
    let mut nodes = branch.subtree().filter(|it| it.anchor().carriers().len() <= depth);
    branch.subtree().any(|it| matches!(it.kind(), Kind::Call | Kind::Operator))
        && nodes.all(|node| match node.kind() {
            Kind::Call | Kind::Operator => node.callees().into_iter().any(is_output_function),
            Kind::Return | Kind::Jump | Kind::Effect | Kind::Launch => false,
            _ => !node.is_write(),
        })
}

/// Returns `Fatal` or `Thrown` if `statement` does not complete, unless a parameter such as
/// `abort_on_error` is off.
fn classify_exit(statement: Node<'_>, depth: usize) -> Option<ErrorUse> {
    let classify_children = || {
        let may_jump =
            |it: Node<'_>| it.subtree().any(|it| matches!(it.kind(), Kind::Return | Kind::Jump));
        let mut exits = statement.children_as(Role::Body).map(|it| (it, classify_exit(it, depth)));
        exits.find(|&(child, exit)| exit.is_some() || may_jump(child))?.1
    };
    match statement.kind() {
        Kind::Block => classify_children(),
        Kind::Loop if statement.runs_once() => classify_children(),
        Kind::If => {
            let flag = statement.operand(0)?.variable()?.declaration_near(statement)?;
            classify_children().filter(|_| flag.kind() == Kind::Param)
        }
        Kind::Paren | Kind::Cast => classify_exit(statement.operand(0)?, depth),
        Kind::Return => is_in_main(statement).then_some(ErrorUse::Fatal),
        Kind::Effect if is_throw(statement) => {
            Some(if may_be_caught(statement) { ErrorUse::Thrown } else { ErrorUse::Fatal })
        }
        Kind::Call => {
            let callee = *statement.callees().first()?;
            if is_library_function(callee, &EXIT_FUNCTIONS)
                || is_library_function(callee, &["__assert_fail"])
            {
                return Some(ErrorUse::Fatal);
            }
            let (depth, mut bodies) = (depth.checked_sub(1)?, callee.entity().bodies());
            classify_exit(bodies.next()?.body()?, depth)
        }
        _ => None,
    }
}

fn is_in_main(node: Node<'_>) -> bool {
    node.enclosing_body().and_then(Node::symbol).is_some_and(|it| it.qualified_name() == "main")
}

pub(super) fn is_throw(node: Node<'_>) -> bool {
    node.kind() == Kind::Effect && get_keyword(node) == "throw"
}

pub(super) fn is_try(node: Node<'_>) -> bool {
    node.kind() == Kind::Other && node.role() == Role::Body && get_keyword(node) == "try"
}

fn may_be_caught(throw: Node<'_>) -> bool {
    /// The functions that a `try` block calls, directly or through others.
    struct GuardedFunctions(FxHashSet<EntityId>);
    let guarded = throw.program.memoize_global(|| {
        let blocks = throw.program.nodes_of(Kind::Other).filter(|&it| is_try(it));
        GuardedFunctions(crate::calls::find_callees(blocks).iter().map(|it| it.id).collect())
    });
    let function = throw.enclosing_function().and_then(Node::entity);
    throw.ancestors().any(is_try) || function.is_some_and(|it| guarded.0.contains(&it.id))
}
