//! What the functions of libraries do with an address.

use super::AddressFlowTracer;
use crate::bridge::*;
use crate::launch::runtime_name;
use crate::{Node, Symbol, Type};

/// The beginnings of the runtime's functions that only look at a kernel.
const QUERIES: [&str; 3] = ["Occupancy", "FuncGet", "FuncSet"];
const PRINTERS: [&str; 6] = ["printf", "fprintf", "sprintf", "snprintf", "operator<<", "dladdr"];
const COMPARISONS: [&str; 7] = ["==", "!=", "<", ">", "<=", ">=", "<=>"];
/// Functions whose result is their argument.
pub(crate) const IDENTITIES: [&str; 3] = ["move", "forward", "addressof"];
/// Functions, beside the members of containers, that hand on what they are given.
const CARRIERS: [&str; 9] =
    ["get", "make_pair", "make_tuple", "swap", "begin", "end", "size", "to_array", "data"];
const CONTAINERS: [&str; 15] = [
    "vector",
    "array",
    "map",
    "unordered_map",
    "multimap",
    "pair",
    "tuple",
    "list",
    "deque",
    "set",
    "unordered_set",
    "initializer_list",
    "optional",
    "function",
    "span",
];

fn class_of(member: Symbol<'_>) -> &str {
    member.scope().trim_end_matches(':').rsplit(':').next().unwrap_or("")
}

pub(super) fn is_container(symbol: Symbol<'_>) -> bool {
    let class = class_of(symbol);
    let member =
        CONTAINERS.contains(&class) || class.contains("iterator") || class.starts_with("__array");
    member
        || (symbol.scope() == "std::" && CARRIERS.contains(&symbol.name()))
        || symbol.name().ends_with('=')
}

/// Whether a function of this name only looks at an address. It need not be declared: a branch
/// for another vendor's runtime is read without that vendor's headers.
pub(super) fn is_non_capturing_function(name: &str) -> bool {
    let is_query = |rest: &str| QUERIES.iter().any(|query| rest.starts_with(query));
    runtime_name(name).is_some_and(is_query)
        || PRINTERS.contains(&name)
        || name.strip_prefix("operator").is_some_and(|mark| COMPARISONS.contains(&mark))
}

/// Whether an address could be in a value of this type, with or without its signature.
pub(super) fn carries(ty: Type<'_>) -> bool {
    let is_void_pointer =
        |ty: Type<'_>| ty.shape() == TypeKind::Pointer && ty.element().is(Builtin::Void);
    ty.holds_function() || ty.is_dependent() || ty.has_component(is_void_pointer)
}

/// Whether it puts its argument where only a signature in the type could lead.
fn hides(function: Symbol<'_>) -> bool {
    matches!(function.name(), "swap" | "operator()")
}

/// A copy between a pointer on the device and one on the host.
fn copies_pointers(call: Node<'_>, callee: Symbol<'_>) -> bool {
    let is_copy =
        |rest: &str| rest.starts_with("MemcpyToSymbol") || rest.starts_with("MemcpyFromSymbol");
    runtime_name(callee.name()).is_some_and(is_copy)
        && call.arguments().take(2).all(|side| side.through_addresses().ty().holds_function())
}

impl<'p> AddressFlowTracer<'p> {
    /// The address is an argument of a library's function. Returns the call if that now has it.
    pub(super) fn lend(
        &mut self,
        node: Node<'p>,
        call: Node<'p>,
        callee: Symbol<'p>,
    ) -> Option<Node<'p>> {
        if is_non_capturing_function(callee.name()) || class_of(callee) == "hash" {
            None
        } else if callee.scope() == "std::" && IDENTITIES.contains(&callee.name()) {
            Some(call)
        } else if is_container(callee) && (node.ty().holds_function() || !hides(callee)) {
            self.contain(node, call)
        } else if copies_pointers(call, callee) {
            self.meet(call);
            self.stored = true;
            None
        } else {
            self.escape(node, "is passed to a library function that cannot be followed")
        }
    }

    fn contain(&mut self, node: Node<'p>, call: Node<'p>) -> Option<Node<'p>> {
        self.meet(call);
        let object = match call.kind() {
            Kind::Operator => call.arguments().next().filter(|&first| first != node),
            _ => call.child(Role::Callee).and_then(|method| method.operand(0)),
        };
        // A container whose type spells the signature is found by that, and meets the call too.
        match object.filter(|object| !object.ty().holds_function()) {
            Some(erased) if carries(erased.ty()) => drop(self.assign(node, erased)),
            Some(_) => return self.escape(node, super::UNTRACEABLE),
            None => self.stored |= node.ty().holds_function(),
        }
        carries(call.ty()).then_some(call)
    }
}

/// Whether `value` is written as a whole argument of a library's template.
pub(super) fn is_template_argument(value: Node<'_>) -> bool {
    let Some(tokens) = value.tokens() else { return false };
    let mut depth = 0;
    let mut earlier =
        std::iter::successors(Some(tokens.first.previous()), |it| Some(it.previous()))
            .take_while(|it| it.exists() && !matches!(it.text(), ";" | "{"));
    let open = earlier.find(|token| {
        depth += token.nesting() + token.angles();
        depth > 0
    });
    open.filter(|it| it.text() == "<").is_some_and(|open| {
        let mut templates = value.program.symbols_named(open.previous().text()).peekable();
        templates.peek().is_some() && templates.all(|it| it.is(SymbolFlag::System))
    })
}
