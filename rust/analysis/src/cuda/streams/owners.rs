//! Whether code that is not in view may have chosen the stream of a library's handle, or may use it next.

use super::handles::HandleUse;
use super::library::{get_handle_library, is_undefined};
use crate::calls::find_direct_calls;
use cudaxform_facts::{Entity, Kind, Node, Program, Role, SymbolFlag, Type};

/// What the program does with all handles of one type.
#[derive(Clone, Copy)]
pub struct HandleOwners {
    /// A handle may come from code that is not in view, and so may have a stream.
    pub is_borrowed: bool,
    /// Such code, or a call through a pointer, may queue work on a handle.
    pub is_lent: bool,
}

impl<'p> HandleUse<'p> {
    /// Whether the library can tell the stream of a handle.
    pub fn has_getter(&self) -> bool {
        !matches!(self.setter, "cufftSetStream" | "curandSetStream")
    }

    pub fn is_handle_type(&self, ty: Type<'_>) -> bool {
        // That of cuFFT is an `int`.
        let class = self.get_class();
        ty.has_component(|it| match class {
            "" => self.handle.is_some() && it.spelling().contains("cufftHandle"),
            _ => it.get_qualified_class_name() == class,
        })
    }

    pub fn is_parameter_of(&self, function: Entity<'p>) -> bool {
        function
            .primary()
            .into_iter()
            .flat_map(Node::parameters)
            .any(|it| self.is_handle_type(it.ty()))
    }

    pub fn get_owners(&self, program: &Program) -> HandleOwners {
        *program.memoize(self.get_index(), || HandleOwners {
            is_borrowed: self.handle.is_some() && self.has_unseen_source(program),
            is_lent: self.has_unseen_user(program),
        })
    }

    /// A handle is the project's own only if each function, variable and field gets it from code in view.
    fn has_unseen_source(&self, program: &Program) -> bool {
        let is_entry_point = |function: Entity<'_>| {
            !is_undefined(function)
                && (function.is_addressed() || find_direct_calls(function).next().is_none())
        };
        let is_unseen = |node: Node<'_>| match node.kind() {
            Kind::Param => node.owner().and_then(Node::entity).is_some_and(is_entry_point),
            Kind::Call => node.callees().first().is_none_or(|it| {
                let is_container = it.qualified_name().starts_with("std::");
                it.is(SymbolFlag::System) && !is_container || is_undefined(it.entity())
            }),
            _ => node.entity().is_some_and(|variable| {
                let mut mentions = variable.symbols().flat_map(|it| it.mentions());
                !mentions.any(|it| match it.kind() {
                    Kind::Variable | Kind::Field => {
                        it.initializer().is_some_and(|it| !it.is_null())
                    }
                    Kind::FieldInit => true,
                    _ => !it.only_reads(),
                })
            }),
        };
        let nodes = [Kind::Param, Kind::Call, Kind::Variable, Kind::Field]
            .into_iter()
            .flat_map(|it| program.nodes_of(it));
        nodes
            .filter(|it| {
                it.is_project_code() && it.is_most_instantiated() && self.is_handle_type(it.ty())
            })
            .any(is_unseen)
    }

    fn has_unseen_user(&self, program: &Program) -> bool {
        let is_of_library = |name: Node<'_>| {
            name.symbol().and_then(get_handle_library).is_some_and(|it| self.setter.starts_with(it))
                && !name.word().contains("Destroy")
        };
        let is_unseen = |call: Node<'_>| match call.callees().first() {
            Some(callee) if !callee.is(SymbolFlag::System) => is_undefined(callee.entity()),
            Some(&callee)
                if get_handle_library(callee).is_some() || callee.scope().starts_with("std::") =>
            {
                false
            }
            _ => call.arguments().any(|it| self.is_handle_type(it.ty())),
        };
        let is_addressed = |name: Node<'_>| {
            name.role() != Role::Callee && name.ty().holds_function() && is_of_library(name)
        };
        program.nodes_of(Kind::Name).any(is_addressed)
            || program.nodes_of(Kind::Call).filter(|it| it.is_most_instantiated()).any(is_unseen)
    }
}
