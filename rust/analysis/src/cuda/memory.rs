//! Reads in device code that can observe the writes of another thread.

use crate::calls::get_library_callee;
use cudaxform_facts::{Kind, Node, NodeFlag, Role, Symbol, SymbolFlag, SymbolKind, TypeKind};

/// Name prefixes of the intrinsics that read memory again at each call.
const COHERENT_READ_PREFIXES: [&str; 7] =
    ["atomic", "__nv_atomic", "__atomic", "__sync_", "__ldc", "__ldlu", "ThreadLoad"];

/// The threads whose writes a query is about.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Writers {
    OtherBlocks,
    OtherThreads,
}

/// Whether a pointer or an lvalue is known to refer to shared memory.
pub fn is_shared_memory(expression: Node<'_>) -> bool {
    let node = expression.ignore_parentheses_and_casts();
    if node.ty().shape() == TypeKind::Pointer && node.is(NodeFlag::LValue) {
        return node.get_initializer_if_unmodified().is_some_and(is_shared_memory);
    }
    match node.kind() {
        Kind::Name => {
            let declaration = node.symbol().and_then(|symbol| symbol.declaration_near(node));
            declaration.and_then(Node::memory_space) == Some("shared")
        }
        Kind::Unary | Kind::Subscript | Kind::Member | Kind::Binary => {
            node.word() != "," && node.operand(0).is_some_and(is_shared_memory)
        }
        _ => false,
    }
}

/// Whether `node` loads from memory that `writers` can write.
pub fn is_exposed_load(node: Node<'_>, writers: Writers) -> bool {
    let is_location = matches!(node.kind(), Kind::Name | Kind::Member | Kind::Subscript)
        || node.kind() == Kind::Unary && node.word() == "*";
    let variable = node.object().and_then(Node::symbol);
    let is_private = variable.is_some_and(|variable| {
        let Some(declaration) = variable.declaration_near(node) else { return true };
        let is_automatic =
            variable.is(SymbolFlag::Local) && !variable.is(SymbolFlag::StaticStorage);
        match declaration.memory_space() {
            Some("shared") => writers == Writers::OtherBlocks,
            Some("constant") => true,
            _ => is_automatic && declaration.ty().shape() != TypeKind::Reference,
        }
    });
    let is_loaded = std::iter::once(node)
        .chain(node.ancestors().take_while(|outer| outer.kind() == Kind::Paren))
        .any(|outer| outer.is(NodeFlag::Loaded));
    is_location
        && is_loaded
        && node.ty().shape() != TypeKind::Array
        && node.constant().is_none()
        && !is_private
        && (writers == Writers::OtherThreads || !is_shared_memory(node))
}

/// Whether `node` reads what `writers` can write, in a way that cannot be hoisted out of a loop.
pub fn is_coherent_read(node: Node<'_>, writers: Writers) -> bool {
    if node.kind() == Kind::Asm {
        return node.tokens().is_some_and(|tokens| accesses_global_memory(&tokens.text()));
    }
    let Some(callee) = get_library_callee(node) else {
        return node.ty().is_volatile() && is_exposed_load(node, writers);
    };
    let object = node.child(Role::Callee).filter(|callee| callee.kind() == Kind::Member);
    let address = object.and_then(|method| method.operand(0)).or(node.arguments().next());
    reads_coherently(callee)
        && (writers == Writers::OtherThreads || !address.is_some_and(is_shared_memory))
}

/// Whether a library function, or one that it calls, makes a coherent read.
pub fn reads_coherently(function: Symbol<'_>) -> bool {
    // The templates of cooperative groups can reach the barrier of any kind of group.
    if super::collective::is_cooperative_groups(function) {
        return false;
    }
    let reach = function.entity().reach();
    let symbols = reach.entities.iter().map(|entity| entity.symbol());
    symbols.filter(|symbol| symbol.kind() == SymbolKind::Function).any(|symbol| {
        symbol.scope().contains("atomic")
            || COHERENT_READ_PREFIXES.iter().any(|prefix| symbol.name().starts_with(prefix))
    }) || reach.assembly.iter().any(|text| accesses_global_memory(text))
}

fn accesses_global_memory(assembly: &str) -> bool {
    assembly.contains('[') && !assembly.contains(".shared") && !assembly.contains(".nc")
}
