//! Where the value of each stream variable can come from. The analysis is flow-insensitive.

use crate::builds;
use crate::control_flow::syntax::get_loop_parts;
use cudaxform_facts::{
    Entity, EntityId, Kind, Node, Number, Program, Role, SymbolFlag, SymbolKind, Type, TypeKind,
    UnionFind,
};
use indexmap::IndexSet;
use rustc_hash::{FxHashMap, FxHashSet};

/// A set of kinds of stream.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Origins(u8);

impl Origins {
    pub const NULL: Origins = Origins(1);
    /// `cudaStreamLegacy`.
    pub const LEGACY: Origins = Origins(2);
    /// Ordered with the legacy default stream. `cudaStreamPerThread` is too.
    pub const BLOCKING: Origins = Origins(4);
    pub const NON_BLOCKING: Origins = Origins(8);
    pub const ANY: Origins = Origins(15);

    pub fn union(self, other: Origins) -> Origins {
        Origins(self.0 | other.0)
    }

    pub fn contains(self, other: Origins) -> bool {
        self.0 & other.0 == other.0
    }
}

pub fn is_stream(ty: Type<'_>) -> bool {
    let ty = ty.without_reference();
    ty.shape() == TypeKind::Pointer && ty.element().get_qualified_class_name() == "CUstream_st"
}

/// A stream, or a pointer, an array or a library's container of streams.
pub fn holds_streams(ty: Type<'_>) -> bool {
    match ty.shape() {
        TypeKind::Pointer | TypeKind::Reference | TypeKind::Array => {
            is_stream(ty) || holds_streams(ty.element())
        }
        TypeKind::Record => !ty.holds_function() && ty.has_component(is_stream),
        _ => false,
    }
}

/// Whether `nvcc -default-stream per-thread` or its equivalent applies to any parse.
pub fn has_per_thread_default(program: &Program) -> bool {
    program.symbols_named("per-thread default stream").next().is_some()
}

/// Returns the kind of stream of a constant, also of one in a variable that never changes.
fn get_constant_origins(expression: Node<'_>) -> Option<Origins> {
    let node = expression.ignore_parentheses_and_casts();
    if let Some(value) = node.defaulted().filter(|_| node.kind() == Kind::DefaultArgument) {
        return get_constant_origins(value);
    }
    // A command line may define the macro as another stream.
    if node.anchor().in_macro() && builds::has_unparsed_value(node) {
        return None;
    }
    match node.constant() {
        Some(Number::Integer(0)) => Some(Origins::NULL),
        Some(Number::Integer(1)) => Some(Origins::LEGACY),
        Some(Number::Integer(2)) => Some(Origins::BLOCKING),
        _ if node.is_null() && (node.kind() == Kind::Literal || node.role() == Role::Config) => {
            Some(Origins::NULL)
        }
        // `cudaStream_t()`.
        _ if node.kind() == Kind::Other
            && is_stream(node.ty())
            && node.tokens().is_some_and(|it| it.last.previous().text() == "(") =>
        {
            Some(Origins::NULL)
        }
        _ if node.kind() == Kind::InitList && node.children().next().is_none() => {
            Some(Origins::NULL)
        }
        _ if node.kind() == Kind::InitList => {
            node.operand(0).filter(|_| is_stream(node.ty())).and_then(get_constant_origins)
        }
        _ => node.get_initializer_if_unmodified().and_then(get_constant_origins),
    }
}

/// Whether `expression` is a constant that means the same stream as an omitted one.
pub fn is_default_stream(expression: Node<'_>) -> bool {
    let origins = get_constant_origins(expression);
    origins == Some(Origins::NULL)
        || origins == Some(Origins::LEGACY) && !has_per_thread_default(expression.program)
}

/// Returns the variable, field or function that holds or returns the streams of `expression`.
pub fn get_storage(expression: Node<'_>) -> Option<Entity<'_>> {
    let node = expression.ignore_parentheses_and_casts();
    if !holds_streams(node.ty()) {
        return None;
    }
    match (node.kind(), node.symbol()) {
        (Kind::Name | Kind::Member, symbol) => Some(symbol?.entity()),
        (Kind::Subscript | Kind::Unary | Kind::Binary, _) => get_storage(node.operand(0)?),
        (Kind::DefaultArgument, _) => get_storage(node.defaulted()?),
        (Kind::Call | Kind::Operator, Some(callee)) if !callee.is(SymbolFlag::System) => {
            Some(callee.entity())
        }
        (Kind::Call | Kind::Operator, _) => {
            get_storage(get_object(node).or(node.arguments().next())?)
        }
        _ => None,
    }
}

/// Returns the object of a call of a method.
pub fn get_object(call: Node<'_>) -> Option<Node<'_>> {
    call.child(Role::Callee).filter(|callee| callee.kind() == Kind::Member)?.operand(0)
}

/// Returns the initialiser of a variable or, in a range-based `for`, the range.
pub fn get_initial_value(variable: Node<'_>) -> Option<Node<'_>> {
    variable.initializer().or_else(|| {
        let statement = variable.parent().filter(|it| it.role() == Role::Operand)?.parent()?;
        let parts = (statement.kind() == Kind::Loop).then(|| get_loop_parts(statement))?;
        parts.init.last().copied().filter(|_| parts.is_range_based)
    })
}

/// Returns the kind of stream that `call` creates through its first argument.
pub fn get_created_origins(call: Node<'_>) -> Option<Origins> {
    let name = call.symbol().filter(|callee| callee.is(SymbolFlag::System))?.qualified_name();
    if !name.starts_with("cudaStreamCreate") && !name.starts_with("cuStreamCreate") {
        return None;
    }
    let flags = call.arguments().nth(1);
    let is_non_blocking =
        |flags: Node<'_>| flags.ignore_parentheses_and_casts().word() == "CU_STREAM_NON_BLOCKING";
    Some(match flags.map(Node::constant) {
        _ if flags.is_some_and(builds::has_unparsed_value) => {
            Origins::BLOCKING.union(Origins::NON_BLOCKING)
        }
        None | Some(Some(Number::Integer(0))) => Origins::BLOCKING,
        Some(Some(_)) => Origins::NON_BLOCKING,
        _ if flags.is_some_and(is_non_blocking) => Origins::NON_BLOCKING,
        _ => Origins::BLOCKING.union(Origins::NON_BLOCKING),
    })
}

/// By the id of an entity.
#[derive(Default)]
pub struct StreamValues {
    origins: FxHashMap<EntityId, Origins>,
    /// Variables that may hold the same stream have the same class.
    classes: FxHashMap<EntityId, EntityId>,
    /// The variables and fields that are assigned, or whose address is given to a function.
    written: FxHashSet<EntityId>,
    /// The edges along which values are copied.
    predecessors: FxHashMap<EntityId, Vec<EntityId>>,
    successors: FxHashMap<EntityId, Vec<EntityId>>,
}

impl StreamValues {
    /// `has_unseen_callers`: other files may call the functions with external linkage.
    pub fn compute(program: &Program, has_unseen_callers: bool) -> StreamValues {
        let mut values = StreamValues::default();
        program
            .nodes()
            .filter(|node| node.kind() != Kind::Name)
            .for_each(|node| values.add_flows(node));
        let declarations = [Kind::Param, Kind::Variable, Kind::Field, Kind::Function];
        for node in declarations.into_iter().flat_map(|kind| program.nodes_of(kind)) {
            let ty = if node.kind() == Kind::Function { node.converted_type() } else { node.ty() };
            let Some(entity) = node.entity().filter(|_| holds_streams(ty)) else { continue };
            let is_open = node.owner().and_then(Node::entity).is_some_and(|function| {
                function.is_addressed() || has_unseen_callers && function.any(SymbolFlag::External)
            }) || has_unseen_callers && !entity.any(SymbolFlag::Local);
            if is_open
                || !values.origins.contains_key(&entity.id)
                    && !values.predecessors.contains_key(&entity.id)
            {
                values.add_origins(entity, Origins::ANY);
            }
        }
        values.propagate();
        values
    }

    fn add_origins(&mut self, target: Entity<'_>, origins: Origins) {
        let known = self.origins.entry(target.id).or_default();
        *known = known.union(origins);
    }

    fn add_copy(&mut self, source: Entity<'_>, target: Entity<'_>) {
        self.successors.entry(source.id).or_default().push(target.id);
        self.predecessors.entry(target.id).or_default().push(source.id);
    }

    /// `is_alias`: a write through `target` changes what `value` refers to.
    fn add_flow(&mut self, value: Node<'_>, target: Entity<'_>, is_alias: bool) {
        let node = value.ignore_parentheses_and_casts();
        if let Some(origins) = get_constant_origins(node) {
            self.add_origins(target, origins);
        } else if let Some(source) = get_storage(node) {
            self.add_copy(source, target);
            if source.any(SymbolFlag::System) {
                self.add_origins(source, Origins::ANY);
            }
            if is_alias {
                self.add_copy(target, source);
                self.written.insert(source.id);
            }
        } else if matches!(node.kind(), Kind::Conditional | Kind::InitList) {
            let values = node.children().skip(usize::from(node.kind() == Kind::Conditional));
            values.for_each(|value| self.add_flow(value, target, is_alias));
        } else if is_stream(node.ty()) || !holds_streams(node.ty()) {
            self.add_origins(target, Origins::ANY);
        }
    }

    fn add_flows(&mut self, node: Node<'_>) {
        let is_alias = |ty: Type<'_>| {
            ty.shape() != TypeKind::Record
                && !ty.element().is_const()
                && (ty.shape() == TypeKind::Reference || !is_stream(ty))
        };
        match node.kind() {
            Kind::Variable | Kind::Field if holds_streams(node.ty()) => {
                if let Some((value, target)) = get_initial_value(node).zip(node.entity()) {
                    self.add_flow(value, target, is_alias(node.ty()));
                }
            }
            Kind::FieldInit => {
                let value =
                    node.child(Role::Init).filter(|value| holds_streams(value.converted_type()));
                if let Some((value, field)) = value.zip(node.entity()) {
                    self.add_flow(value, field, is_alias(value.converted_type()));
                }
            }
            Kind::Assign => {
                if let Some((target, value)) =
                    node.operand(0).and_then(get_storage).zip(node.operand(1))
                {
                    self.written.insert(target.id);
                    self.add_flow(value, target, is_alias(node.ty()));
                }
            }
            Kind::Return => {
                let value = node.operand(0).filter(|value| holds_streams(value.converted_type()));
                if let Some((value, function)) = value.zip(node.enclosing_body()) {
                    let is_alias = is_alias(function.converted_type());
                    function.entity().into_iter().for_each(|it| self.add_flow(value, it, is_alias));
                }
            }
            Kind::Call | Kind::Construct | Kind::Operator if node.is_most_instantiated() => {
                for (index, argument) in node.arguments().enumerate() {
                    if holds_streams(argument.converted_type())
                        || holds_streams(argument.ignore_parentheses_and_casts().ty())
                    {
                        self.add_argument(node, index, argument, &is_alias);
                    }
                }
            }
            _ => {}
        }
    }

    fn add_argument(
        &mut self,
        call: Node<'_>,
        index: usize,
        argument: Node<'_>,
        is_alias: &dyn Fn(Type<'_>) -> bool,
    ) {
        let is_method = call.symbol().is_some_and(|callee| callee.is(SymbolFlag::Member));
        let index = index.wrapping_sub(usize::from(call.kind() == Kind::Operator && is_method));
        let bodies = call.callees().into_iter().flat_map(|callee| callee.entity().bodies());
        let parameters: Vec<_> =
            bodies.filter_map(|body| body.parameters().get(index).copied()).collect();
        for parameter in &parameters {
            let target = parameter.entity().into_iter();
            target.for_each(|target| self.add_flow(argument, target, is_alias(parameter.ty())));
        }
        if !parameters.is_empty() {
            return;
        }
        // A library stores a stream in its container, or writes one through a pointer.
        let container = get_object(call).and_then(get_storage);
        container.into_iter().for_each(|container| self.add_flow(argument, container, false));
        let is_output = match is_stream(argument.ignore_parentheses_and_casts().ty()) {
            true => argument.is(cudaxform_facts::NodeFlag::LValue) && !argument.only_reads(),
            false => {
                argument.ty().shape() != TypeKind::Record && is_alias(argument.converted_type())
            }
        };
        if let Some(target) = get_storage(argument).filter(|_| is_output) {
            self.written.insert(target.id);
            self.add_origins(target, get_created_origins(call).unwrap_or(Origins::ANY));
        }
    }

    fn propagate(&mut self) {
        let mut worklist: Vec<_> = self.origins.keys().copied().collect();
        while let Some(source) = worklist.pop() {
            let origins = self.origins[&source];
            for &target in self.successors.get(&source).into_iter().flatten() {
                let known = self.origins.entry(target).or_default();
                if !known.contains(origins) {
                    *known = known.union(origins);
                    worklist.push(target);
                }
            }
        }
        let mut sets = UnionFind::default();
        for (&source, targets) in &self.successors {
            targets.iter().for_each(|&target| sets.join(source, target));
        }
        let variables = self.successors.keys().chain(self.predecessors.keys());
        self.classes = variables
            .map(|&variable| (variable, EntityId::from_index(sets.find(variable.into()) as usize)))
            .collect();
    }

    pub fn get_origins(&self, variable: Entity<'_>) -> Origins {
        self.origins.get(&variable.id).copied().unwrap_or(Origins::ANY)
    }

    pub fn get_expression_origins(&self, expression: Node<'_>) -> Origins {
        let stored = || get_storage(expression).map(|variable| self.get_origins(variable));
        get_constant_origins(expression).or_else(stored).unwrap_or(Origins::ANY)
    }

    pub fn get_class(&self, variable: Entity<'_>) -> EntityId {
        self.classes.get(&variable.id).copied().unwrap_or(variable.id)
    }

    /// Returns the ids of the variables that may hold the same stream as `variable`, with its own.
    pub fn find_aliases(&self, variable: Entity<'_>) -> IndexSet<EntityId> {
        let mut aliases = IndexSet::from([variable.id]);
        for edges in [&self.predecessors, &self.successors] {
            let mut next = 0;
            while let Some(id) = aliases.get_index(next) {
                next += 1;
                aliases.extend(edges.get(id).into_iter().flatten());
            }
        }
        aliases
    }

    pub fn is_written(&self, variable: Entity<'_>) -> bool {
        self.written.contains(&variable.id)
    }

    /// Whether `variable` is a local that holds only streams created directly in it.
    pub fn is_owner(&self, variable: Entity<'_>) -> bool {
        is_automatic(variable)
            && variable.symbol().kind() == SymbolKind::Variable
            && !self.predecessors.contains_key(&variable.id)
    }
}

/// A parameter, or a local variable that is not `static`.
pub fn is_automatic(variable: Entity<'_>) -> bool {
    matches!(variable.symbol().kind(), SymbolKind::Variable | SymbolKind::Param)
        && variable.any(SymbolFlag::Local)
        && !variable.any(SymbolFlag::StaticStorage)
}
