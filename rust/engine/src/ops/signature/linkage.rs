//! Whether other files, and the linker, will agree with a change.

use crate::change::RefusalReason;
use crate::ops::{OpContext, OpResult};
use cudaxform_facts::{
    Entity, Kind, Launch, Node, NodeFlag, NodeId, Program, Role, SignatureGroup, SymbolFlag, Type,
    TypeKind,
};

impl<'p> OpContext<'_, 'p> {
    /// A declaration that several programs share must get the same change from each.
    pub(in crate::ops) fn check_definitions(&self, function: Entity<'p>) -> OpResult {
        let rival = function.definitions().find(|other| {
            let same = other.symbol().map(|symbol| symbol.qualified_name())
                == self.node.symbol().map(|symbol| symbol.qualified_name());
            let apart = other.position().file != self.node.position().file
                && !other.is(NodeFlag::Specialization);
            let is_matched = self.matched.contains(other)
                && self.run.files.admit(self.rule, other.position().file);
            self.node.kind() == Kind::Function && same && apart && !is_matched
        });
        let Some(rival) = rival else { return Ok(()) };
        let shared =
            function.declarations().find(|node| !node.is(NodeFlag::Definition)).unwrap_or(rival);
        let place = crate::SourceLocation::new(self.run.program, rival.position());
        let path = place.path.strip_prefix(&self.run.scope.root).unwrap_or(&place.path);
        let reason = format!(
            "this declaration could also mean the `{}` at {path}:{}, which the rule does not match",
            rival.word(),
            place.line
        );
        Err(RefusalReason::new(
            shared.position(),
            reason,
            "match both, or run on one program's compile commands at a time",
        ))
    }

    /// Checks that whatever else uses the function through the linker will follow or fail.
    pub(in crate::ops) fn check_linkage(&self, function: Entity<'p>) -> OpResult {
        let (name, at) = (function.symbol().name(), self.node.position());
        if self.run.scope.one_file
            && function.any(SymbolFlag::ExternC)
            && !self.rule.needs_only_declarations()
        {
            let reason = format!(
                "`{name}` has C linkage and the rule reads more than its declaration, so other files could decide differently and still link"
            );
            return Err(RefusalReason::new(
                at,
                reason,
                "use the `cudaxform` command, which sees the whole project",
            ));
        }
        let has_state = || {
            let locals = function
                .definitions()
                .filter(|&it| !self.is_in_main_file(it))
                .flat_map(Node::subtree);
            let mut variables =
                locals.filter(|it| it.kind() == Kind::Variable && !it.ty().is_const());
            variables.any(|it| {
                it.memory_space().is_none()
                    && it.symbol().is_some_and(|it| it.is(SymbolFlag::StaticStorage))
            })
        };
        if self.run.scope.one_file
            && !self.rule.needs_only_declarations()
            && function.any(SymbolFlag::External)
            && has_state()
        {
            let reason = format!(
                "`{name}` has a static variable, of which files that decide differently would each get a copy"
            );
            let remedy = "use the `cudaxform` command, which sees the whole project";
            return Err(RefusalReason::new(at, reason, remedy));
        }
        let is_ignored = |node: &Node<'p>| self.run.files.ignores_node(self.rule, *node);
        if self.run.scope.one_file
            && function.any(SymbolFlag::ExternC)
            && let Some(definition) = function.definitions().find(is_ignored)
        {
            let reason = format!(
                "`{name}` has C linkage, and other files cannot see that its definition is ignored"
            );
            let remedy = "put the comment on its declaration";
            return Err(RefusalReason::new(definition.position(), reason, remedy));
        }
        if let Some(parameter) = find_moved_parameter(function).filter(|_| self.run.scope.one_file)
        {
            let reason = format!(
                "`{}` has another index in another declaration of `{name}`, so files could disagree about it",
                parameter.word()
            );
            let remedy = "give the parameters the same names in each declaration";
            return Err(RefusalReason::new(parameter.position(), reason, remedy));
        }
        if self.run.scope.one_file && function.any(SymbolFlag::Weak) {
            let reason = format!(
                "`{name}` is weak, so a definition in another file could stop replacing it and still link"
            );
            let remedy = "use the `cudaxform` command, which sees the whole project";
            return Err(RefusalReason::new(at, reason, remedy));
        }
        let is_used = || function.symbols().any(|symbol| symbol.references().next().is_some());
        if !self.run.scope.one_file
            && function.definitions().next().is_none()
            && !function.any(SymbolFlag::Virtual)
            && is_used()
        {
            return Err(RefusalReason::new(
                at,
                format!("`{name}` is defined in none of the files that were read"),
                "add its definition to the compile commands, or narrow the rule",
            ));
        }
        crate::audit::check_lookups(function)
    }

    /// The linker compares no parameters of a virtual or a C function. So with one file in view,
    /// each declaration that another file may see alone must lead to the same change.
    pub(super) fn check_unmangled_signature(&self, function: Entity<'p>) -> OpResult {
        if !self.is_unmangled(function) {
            return Ok(());
        }
        let get_names =
            |node: Node<'p>| node.parameters().into_iter().map(Node::word).collect::<Vec<_>>();
        let uses_names = self.step.op.name != "add-param";
        let disagrees = |&node: &Node<'p>| {
            let is_matched = self.rule.takes_name(node)
                && self.run.test_condition(self.rule, node, None).unwrap_or(false);
            !(is_matched && self.rule.needs_only_declarations())
                || uses_names
                    && function.declarations().any(|other| get_names(other) != get_names(node))
        };
        let is_rule_on_it =
            self.node.entity() == Some(function) && self.node.kind() == Kind::Function;
        let mut shared =
            function.declarations().filter(|node| is_rule_on_it && !self.is_in_main_file(*node));
        shared.find(disagrees).map_or(Ok(()), |node| Err(report_disagreement(node)))
    }

    /// Refuses if the definition of `function`, in another file, may have a parameter that the op names.
    pub(super) fn check_unnamed_parameters(&self, function: Entity<'p>) -> OpResult {
        let has_unnamed = self.node.parameters().iter().any(|it| it.word().is_empty());
        let is_unknown = has_unnamed
            && function.any(SymbolFlag::ExternC)
            && function.definitions().next().is_none();
        if is_unknown && self.is_unmangled(function) {
            Err(report_disagreement(self.node))
        } else {
            Ok(())
        }
    }

    fn is_unmangled(&self, function: Entity<'p>) -> bool {
        self.run.scope.one_file
            && (function.any(SymbolFlag::ExternC) || function.any(SymbolFlag::Virtual))
    }

    fn is_in_main_file(&self, node: Node<'p>) -> bool {
        self.run
            .program
            .parses
            .iter()
            .any(|parse| parse.files.first() == Some(&node.position().file))
    }

    /// Refuses a change to `aspect` of `entity`, which its linker name does not show, if files that
    /// are not in view could use the entity without the change.
    pub(in crate::ops) fn check_unmangled_change(
        &self,
        entity: Entity<'p>,
        aspect: &str,
    ) -> OpResult {
        // Another file can use these only through a header that defines them.
        let needs_definition = entity.any(SymbolFlag::Member)
            || (entity.any(SymbolFlag::Template)
                && self.run.program.explicit_instantiations(entity.symbol().name()).is_empty());
        let is_private = match needs_definition {
            true => entity.declarations().all(|node| self.is_in_main_file(node)),
            false => !entity.any(SymbolFlag::External),
        };
        if !self.run.scope.one_file || is_private {
            return Ok(());
        }
        let name = entity.symbol().name();
        let reason =
            format!("other files could disagree with `{name}` about {aspect}, and still link");
        let remedy = "use the `cudaxform` command, which sees the whole project";
        Err(RefusalReason::new(entity.primary().unwrap_or(self.node).position(), reason, remedy))
    }

    /// The linker compares neither the type of a variable nor that of a result. So a holder of the
    /// address that this file defines and never reads is for files that cannot see the change.
    pub(super) fn check_exported_holder(&self, holder: Entity<'p>) -> OpResult {
        let is_exported = self.run.scope.one_file
            && holder.any(SymbolFlag::External)
            && !holder.any(SymbolFlag::Template)
            && holder.symbols().all(|symbol| symbol.references().next().is_none());
        // Other files may read these, whose type does not change with the function's.
        let is_shared = |node: &Node<'p>| {
            let is_indirect = |ty: Type<'p>| {
                ty.element().shape() == TypeKind::Pointer
                    && !ty.element().is_const()
                    && !ty.is_dependent()
            };
            !node.ty().holds_function()
                && match node.kind() {
                    Kind::Field => !self.is_in_main_file(*node),
                    Kind::Variable => {
                        holder.any(SymbolFlag::External) && !self.is_in_main_file(*node)
                    }
                    Kind::Param => {
                        let function = node.owner().and_then(Node::entity);
                        is_indirect(node.ty())
                            && function.is_some_and(|it| it.any(SymbolFlag::External))
                            && self.is_in_main_file(*node)
                    }
                    _ => false,
                }
        };
        let mut definitions = holder.definitions();
        let definition = definitions.find(|node| is_exported && self.is_in_main_file(*node));
        let shared = || holder.declarations().filter(|_| self.run.scope.one_file).find(is_shared);
        definition.or_else(shared).map_or(Ok(()), |node| {
            let reason = format!(
                "`{}` gives the function's address to other files, which would link without the change",
                node.word()
            );
            let remedy = "use the `cudaxform` command, which sees the whole project";
            Err(RefusalReason::new(node.position(), reason, remedy))
        })
    }

    /// For a function that gains a parameter because of what its body or its callers do.
    pub(in crate::ops) fn check_c_linkage(&self, function: Entity<'p>) -> OpResult {
        if !self.run.scope.one_file || !function.any(SymbolFlag::ExternC) {
            return Ok(());
        }
        let reason = format!(
            "`{}` has C linkage, so other files would not notice its new parameter",
            function.symbol().name()
        );
        let remedy = "use the `cudaxform` command, which sees the whole project";
        Err(RefusalReason::new(self.node.position(), reason, remedy))
    }

    /// A node read back from a captured graph gets an array that may be for any kernel.
    pub(in crate::ops) fn check_blind_launches(&self, kernel: Entity<'p>) -> OpResult {
        let program = self.run.program;
        let blind =
            self.registry.blind_launches.get_or_init(|| find_arrays_without_kernel(program));
        let could_be_its = |&array: &Node<'p>| {
            let fits = Launch::length_of(array).is_none_or(|length| kernel.takes(length));
            let parses = program.parses_of(array.position().file);
            let declares =
                |kernel: Entity<'p>| kernel.parses().iter().any(|own| parses.contains(own));
            // A file that knows no kernel at all must be updating one of another file.
            let knows_none = || {
                let functions = program.nodes_of(Kind::Function).filter_map(Node::entity);
                !functions.filter(|&function| declares(function)).any(Entity::is_kernel)
            };
            fits && (declares(kernel) || knows_none())
        };
        let mut arrays = blind.iter().map(|&id| program.node(id));
        let Some(array) = arrays.find(could_be_its).filter(|_| kernel.is_kernel()) else {
            return Ok(());
        };
        let reason = format!(
            "this gives new arguments to a graph node whose kernel could be `{}`",
            kernel.symbol().name()
        );
        let mut launches = array.root().subtree().filter_map(Node::launch);
        let launch = launches.find(|launch| launch.arrays().contains(&array));
        let user = launch.map_or(array, |launch| launch.node);
        Err(RefusalReason::new(user.position(), reason, "set the node's `func` here too"))
    }

    /// The arguments that a graph's node already has are reached by their places, which then move.
    pub(in crate::ops) fn check_indexed_nodes(&self, kernel: Entity<'p>) -> OpResult {
        check_indexing_attributes(kernel)?;
        let program = self.run.program;
        let readers = program.symbols_named("cudaGraphKernelNodeGetParams");
        let mut roots = readers.flat_map(|reader| reader.references()).map(Node::root);
        let is_indexed = |field: &Node<'p>| {
            field.word() == "kernelParams"
                && field.parent().is_some_and(|outer| outer.kind() == Kind::Subscript)
        };
        let found = roots.find_map(|root| root.subtree().find(is_indexed));
        found.filter(|_| kernel.is_kernel()).map_or(Ok(()), |field| {
            let reason = "this picks an argument of a graph node by its place, which may move";
            Err(RefusalReason::new(
                field.position(),
                reason,
                "add the parameter last, or do it by hand",
            ))
        })
    }

    /// Nothing fails to link if two files disagree about a pointer type in a header.
    pub(super) fn check_shared_type(
        &self,
        signature_group: &SignatureGroup<'p>,
        ty: Node<'p>,
    ) -> OpResult {
        let file = ty.position().file;
        let in_header =
            self.run.program.parses.iter().all(|parse| parse.files.first() != Some(&file));
        let local =
            ty.parent().and_then(Node::symbol).is_none_or(|holder| holder.is(SymbolFlag::Local));
        let tied_there = || {
            signature_group
                .functions
                .iter()
                .any(|&f| signature_group.references_to(f).any(|name| name.position().file == file))
        };
        if !self.run.scope.one_file
            || !in_header
            || local
            || (self.rule.needs_only_declarations() && tied_there())
        {
            return Ok(());
        }
        let reason = "this pointer type is in a header, and other files that include it may not see that it must change";
        Err(RefusalReason::new(
            ty.position(),
            reason,
            "use the `cudaxform` command, which sees the whole project",
        ))
    }
}

fn report_disagreement(declaration: Node<'_>) -> RefusalReason {
    let reason = format!(
        "a file that sees only this declaration of `{}` may not change it, and would still link",
        declaration.word()
    );
    RefusalReason::new(
        declaration.position(),
        reason,
        "use the `cudaxform` command, which sees the whole project",
    )
}

/// Attributes such as `nonnull(2)` name parameters by their index.
fn check_indexing_attributes(function: Entity<'_>) -> OpResult {
    const NAMES: [&str; 7] =
        ["access", "alloc_align", "alloc_size", "callback", "format", "format_arg", "nonnull"];
    for tokens in function.declarations().filter_map(Node::declaration_tokens) {
        let head = std::iter::successors(Some(tokens.first), |token| Some(token.next()));
        let mut head = head.take_while(|token| !matches!(token.text(), "{" | ";" | ""));
        let attribute = head.find(|token| {
            let arguments = token.next().partner().map(|close| token.next().through(close));
            NAMES.contains(&token.text().trim_matches('_'))
                && matches!(token.previous().text(), "(" | "," | "::")
                && arguments
                    .is_some_and(|all| all.iter().any(|it| it.text().parse::<u32>().is_ok()))
        });
        if let Some(attribute) = attribute {
            let reason =
                format!("`{}` names a parameter by its index, which may move", attribute.text());
            return Err(RefusalReason::by_hand(attribute.position(), reason));
        }
    }
    Ok(())
}

/// The arrays of arguments that are stored in the parameters of a graph's node, of the runtime or
/// the driver, by a function that does not store the kernel there too.
fn find_arrays_without_kernel(program: &Program) -> Vec<NodeId> {
    let fields = program.symbols_named("kernelParams").filter(|field| field.is(SymbolFlag::System));
    let stores = fields.flat_map(|field| field.mentions()).filter_map(|field| {
        let array = field.assigned_value().or_else(|| field.child(Role::Init))?;
        let record = match field.kind() {
            Kind::FieldInit => field.ancestors().find(|outer| outer.is_declaration())?.symbol(),
            _ => field.subtree().find(|part| part.kind() == Kind::Name).and_then(Node::symbol),
        };
        let is_kernel_store = |node: Node<'_>| {
            node.symbol().is_some_and(|it| matches!(it.name(), "func" | "kern" | "cuFunc"))
                && (node.assigned_value().is_some() || node.kind() == Kind::FieldInit)
        };
        let mut mentions = record.into_iter().flat_map(|record| record.mentions_in(field.root()));
        let has_kernel = mentions.any(|mention| match mention.is_declaration() {
            true => mention.subtree().any(is_kernel_store),
            false => mention.ancestors().take(5).any(is_kernel_store),
        });
        (!has_kernel && array.tokens().is_some() && !array.is_null()).then_some(array.id)
    });
    let launches = program.launches().filter(|launch| launch.has_unknown_kernel());
    launches.flat_map(Launch::arrays).map(|array| array.id).chain(stores).collect()
}

/// A parameter whose name has another index in an earlier declaration of `function`.
fn find_moved_parameter(function: Entity<'_>) -> Option<Node<'_>> {
    let mut indices = rustc_hash::FxHashMap::default();
    let parameters = function.declarations().flat_map(|it| it.parameters().into_iter().enumerate());
    let mut named = parameters.filter(|(_, it)| it.name_token().is_some());
    named.find(|&(index, it)| *indices.entry(it.word()).or_insert(index) != index).map(|(_, it)| it)
}
