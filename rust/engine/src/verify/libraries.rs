//! Tells whether the result instantiates a library template that the original did not.
//!
//! An ordinary parse skips function bodies in system headers, so only then is a slower one needed.

use super::edits::Edits;
use super::tokens::hash;
use super::trees::TreePair;
use cudaxform_facts::{Kind, Node, Role, SymbolFlag};

/// These only cast their argument, so that no instance has an error in its body.
fn accepts_any_type(name: &str) -> bool {
    let is_occupancy_query = name.starts_with("cudaOccupancy") && !name.contains("VariableSMem");
    is_occupancy_query
        || name.starts_with("cudaFunc")
        || matches!(
            name,
            "cudaLaunchKernel"
                | "cudaLaunchCooperativeKernel"
                | "cudaMalloc"
                | "std::forward"
                | "std::move"
        )
}

/// A hash of each call of a library template under `root`, with the types that select its instance.
pub fn hash_library_calls(edits: &Edits<'_>, root: Node<'_>) -> Vec<u64> {
    let calls = root.subtree().filter_map(|node| {
        let is_call =
            matches!(node.kind(), Kind::Call | Kind::Launch | Kind::Operator | Kind::Construct);
        let symbol = node.symbol().filter(|_| is_call)?;
        let is_template = symbol.is(SymbolFlag::System) && symbol.is(SymbolFlag::Template);
        (is_template && !accepts_any_type(symbol.qualified_name())).then_some((node, symbol))
    });
    let hashes = calls.map(|(call, symbol)| {
        // The children of a callee are its object and its explicit template arguments.
        let callee_parts = || call.children_as(Role::Callee).flat_map(Node::children);
        let nodes = std::iter::once(call).chain(call.children()).chain(callee_parts());
        let types: Vec<_> = nodes.map(|node| edits.hash_printed(node.ty().canonical())).collect();
        let values: Vec<_> = callee_parts().map(Node::value_text).collect();
        hash((symbol.qualified_name(), symbol.signature(), types, values))
    });
    hashes.collect()
}

/// Whether a field, an alias or a function that a library template might use has another type.
pub fn has_retyped_interface(edits: &Edits<'_>, pair: &TreePair<'_>) -> bool {
    let declarations = pair.root.subtree();
    let mut declarations = declarations
        .filter(|node| matches!(node.kind(), Kind::Field | Kind::Function | Kind::Declaration));
    declarations.any(|new| {
        let is_unchanged = |old: Node<'_>| {
            edits.is_printed_alike(old.ty().canonical(), new.ty().canonical())
                && old.ty().is_const() == new.ty().is_const()
        };
        let mut counterparts = pair.find_counterparts(new).peekable();
        counterparts.peek().is_some()
            && !counterparts.any(is_unchanged)
            && !new.has_attribute("global")
    })
}
