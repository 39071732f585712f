//! The calls of libraries that keep their stream in a handle.

use super::library::{LibraryEffect, classify_call, get_handle_library};
use crate::cuda::status::is_legacy_cublas;
use cudaxform_facts::{Kind, Node, Symbol, SymbolFlag, SymbolKind};

/// By the structure that a handle points to: the function that sets its stream.
const SETTERS: [(&str, &str); 6] = [
    ("cublasContext", "cublasSetStream"),
    ("cudnnContext", "cudnnSetStream"),
    ("curandGenerator_st", "curandSetStream"),
    ("cusolverDnContext", "cusolverDnSetStream"),
    ("cusolverSpContext", "cusolverSpSetStream"),
    ("cusparseContext", "cusparseSetStream"),
];

#[derive(Clone, Copy)]
pub struct HandleUse<'p> {
    pub setter: &'static str,
    /// None for the legacy interface of cuBLAS, whose handle is global.
    pub handle: Option<Node<'p>>,
}

impl HandleUse<'_> {
    /// Returns a number for each setter.
    pub(super) fn get_index(&self) -> u32 {
        let index = SETTERS.iter().position(|(_, setter)| *setter == self.setter);
        index.unwrap_or(SETTERS.len() + usize::from(self.handle.is_none())) as u32
    }

    /// Returns the structure that the handle points to. Empty if it is no pointer.
    pub(super) fn get_class(&self) -> &'static str {
        SETTERS.get(self.get_index() as usize).map_or("", |(class, _)| class)
    }

    pub fn get_type_name(&self) -> String {
        match self.setter.trim_end_matches("SetStream") {
            "curand" => "curandGenerator_t".to_owned(),
            "cufft" => "cufftHandle".to_owned(),
            library => format!("{library}Handle_t"),
        }
    }
}

fn get_handle_class(handle: Node<'_>) -> &str {
    let mut classes = [handle.converted_type(), handle.ty()]
        .into_iter()
        .map(|it| it.element().get_qualified_class_name());
    classes.find(|it| !it.is_empty()).unwrap_or("")
}

/// Returns how to set the stream of `call`, if that queues work on the stream of a handle.
pub fn get_handle_use(call: Node<'_>) -> Option<HandleUse<'_>> {
    let callee = *call.callees().first().filter(|_| call.kind() == Kind::Call)?;
    get_handle_library(callee)
        .filter(|_| classify_call(call, callee) == LibraryEffect::UseHandle)?;
    if is_legacy_cublas(callee) {
        return Some(HandleUse { setter: "cublasSetKernelStream", handle: None });
    }
    let handle = call.arguments().next()?;
    let class = get_handle_class(handle);
    let setter = SETTERS.iter().find(|(name, _)| *name == class).map(|(_, setter)| *setter);
    let setter = setter.or(callee.name().starts_with("cufftExec").then_some("cufftSetStream"))?;
    Some(HandleUse { setter, handle: Some(handle) })
}

/// Whether the handle of `call` is a local variable whose stream no code can set.
pub fn has_unbound_handle(call: Node<'_>) -> bool {
    let variable = get_handle_use(call).and_then(|it| it.handle?.variable());
    let variable =
        variable.filter(|it| it.kind() == SymbolKind::Variable && it.is(SymbolFlag::Local));
    variable.is_some_and(|variable| {
        let is_library_argument = |name: Node<'_>| {
            let user = name.ancestors().find(|it| !matches!(it.kind(), Kind::Unary | Kind::Paren));
            user.and_then(Node::symbol)
                .is_some_and(|it| get_handle_library(it).is_some() && !binds_handle(it))
        };
        let initializer = variable.declaration_near(call).and_then(Node::initializer);
        initializer.is_none_or(Node::is_null) && variable.references().all(is_library_argument)
    })
}

/// Whether `function` gives a handle a stream, or state that a change of stream would reset.
pub fn binds_handle(function: Symbol<'_>) -> bool {
    get_handle_library(function).is_some()
        && ["SetStream", "SetKernelStream", "cublasSetWorkspace"]
            .iter()
            .any(|it| function.name().contains(it))
}
