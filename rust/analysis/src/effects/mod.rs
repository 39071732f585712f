//! What evaluating an expression may change.

mod library;
mod operands;

pub use operands::{is_private_variable, may_alias};

pub use library::is_pure_name;

use crate::Answer;
use cudaxform_facts::{
    Entity, EntityId, Kind, Node, NodeFlag, Role, Symbol, SymbolFlag, Type, TypeKind,
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The analysis for one program, under one set of assumptions.
#[derive(Default)]
pub struct SideEffects {
    /// Qualified names of functions and classes that the user declares free of side effects.
    assumed_pure: FxHashSet<String>,
    by_function: Mutex<FxHashMap<EntityId, Answer>>,
}

/// The functions that one query has entered. A recursive call adds no effect of its own.
type Visited = FxHashSet<EntityId>;

impl SideEffects {
    pub fn new(assumed_pure: impl IntoIterator<Item = String>) -> SideEffects {
        SideEffects { assumed_pure: assumed_pure.into_iter().collect(), ..SideEffects::default() }
    }

    pub fn has_side_effects(&self, expression: Node<'_>) -> Answer {
        let mut visited = Visited::default();
        let answer = self.analyze_code(expression, None, &mut visited);
        // Inside a cycle, `No` holds only if it holds for the whole query.
        if answer == Answer::No {
            self.lock_results().extend(visited.into_iter().map(|function| (function, Answer::No)));
        }
        answer
    }

    /// Whether `expression` is proved to have no side effect.
    pub fn is_pure(&self, expression: Node<'_>) -> bool {
        self.has_side_effects(expression) == Answer::No
    }

    fn lock_results(&self) -> MutexGuard<'_, FxHashMap<EntityId, Answer>> {
        self.by_function.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Writes to the automatic variables of `function`, which contains `code`, do not count.
    fn analyze_code<'p>(
        &self,
        code: Node<'p>,
        function: Option<Node<'p>>,
        visited: &mut Visited,
    ) -> Answer {
        // A lambda's captures are evaluated with it, and its body is not.
        let nodes = code.walk(|node| match node.kind() {
            Kind::Function => node == code,
            kind => kind != Kind::Unevaluated,
        });
        Answer::any(nodes.map(|node| {
            self.analyze_node(node, function, visited).or(|| self.analyze_lifetime(node, visited))
        }))
    }

    fn analyze_node<'p>(
        &self,
        node: Node<'p>,
        function: Option<Node<'p>>,
        visited: &mut Visited,
    ) -> Answer {
        let writes_local = || {
            let target = node.children().next();
            function.zip(target).is_some_and(|(function, target)| is_own_object(target, function))
        };
        match node.kind() {
            _ if node.is_write() && !writes_local() => Answer::Yes,
            Kind::Effect | Kind::Launch | Kind::Asm => Answer::Yes,
            Kind::Broken => Answer::unknown(node, "this expression does not parse"),
            Kind::DefaultArgument => {
                node.defaulted().map_or(Answer::No, |value| self.analyze_code(value, None, visited))
            }
            Kind::Construct if !node.is(NodeFlag::CallsConstructor) => Answer::No,
            Kind::Call | Kind::Operator | Kind::Construct => match node.symbol() {
                Some(callee) => self.analyze_call(node, callee, visited),
                None if node.kind() != Kind::Call => Answer::No,
                None => Answer::unknown(node, "the target of this call is not known"),
            },
            _ => (node.is(NodeFlag::Loaded) && node.ty().is_volatile()).into(),
        }
    }

    fn analyze_call<'p>(
        &self,
        call: Node<'p>,
        callee: Symbol<'p>,
        visited: &mut Visited,
    ) -> Answer {
        if callee.is(SymbolFlag::Pure) || self.assumed_pure.contains(callee.qualified_name()) {
            return Answer::No;
        }
        let function = callee.entity();
        if !function.any(SymbolFlag::System) {
            return self.analyze_function(function, call, visited);
        }
        let is_listed = match call.kind() {
            Kind::Construct => self.is_value_class(call.ty()),
            _ => library::is_pure_function(callee),
        };
        let is_callback = |argument: Node<'p>| {
            argument.ty().holds_function()
                || argument.ignore_parentheses_and_casts().kind() == Kind::Lambda
        };
        if is_listed && !call.arguments().any(is_callback) {
            return Answer::No;
        }
        let name = callee.qualified_name();
        Answer::unknown(call, format!("the library's `{name}` is not known to be pure"))
    }

    fn analyze_function<'p>(
        &self,
        function: Entity<'p>,
        call: Node<'p>,
        visited: &mut Visited,
    ) -> Answer {
        if let Some(answer) = self.lock_results().get(&function.id) {
            return answer.clone();
        }
        let is_defaulted = |node: Node<'p>| node.is(NodeFlag::Definition);
        let is_declared_only = function.declarations().next().is_some()
            && function.bodies().next().is_none()
            && !function.declarations().any(is_defaulted);
        if is_declared_only {
            let name = function.symbol().qualified_name();
            return Answer::unknown(call, format!("the body of `{name}` is not in view"));
        }
        if !visited.insert(function.id) {
            return Answer::No;
        }
        let bodies = function.bodies();
        let answer = Answer::any(bodies.map(|body| self.analyze_code(body, Some(body), visited)));
        if answer != Answer::No {
            self.lock_results().insert(function.id, answer.clone());
        }
        answer
    }

    fn is_value_class(&self, ty: Type<'_>) -> bool {
        let name = ty.get_qualified_class_name();
        library::is_value_class(name) || self.assumed_pure.contains(name)
    }

    /// The effects that no node shows: an implicit copy, default member initialisers, a destructor.
    fn analyze_lifetime(&self, node: Node<'_>, visited: &mut Visited) -> Answer {
        let is_copy = node.is(NodeFlag::CallsConstructor) && node.kind() != Kind::Construct;
        let is_aggregate = node.kind() == Kind::InitList && node.ty().shape() == TypeKind::Record;
        let runs_code = node.is(NodeFlag::CallsConstructor) || node.is(NodeFlag::DestroysTemporary);
        if is_copy && node.is(NodeFlag::XValue) {
            return Answer::unknown(node, "a move constructor may change this object");
        }
        if !runs_code && !is_aggregate {
            return Answer::No;
        }
        let members = node.members_of_class();
        let is_library_class = |object: Node<'_>| {
            object.ty().shape() == TypeKind::Record
                && !self.is_value_class(object.ty())
                && object.members_of_class().is_empty()
                && !is_vector_type(object.ty())
        };
        let fields = members.iter().copied().filter(|member| member.kind() == Kind::Field);
        if let Some(object) = fields.chain([node]).find(|&it| runs_code && is_library_class(it)) {
            let name = object.ty().get_qualified_class_name();
            let reason = format!(
                "the library's `{name}` is not known to be pure when it is copied or destroyed"
            );
            return Answer::unknown(node, reason);
        }
        Answer::any(members.into_iter().map(|member| {
            let Some(symbol) = member.symbol() else { return Answer::No };
            let is_copy_constructor = || {
                symbol.is(SymbolFlag::Special)
                    && !symbol.name().starts_with("operator")
                    && member
                        .parameters()
                        .first()
                        .is_some_and(|it| it.ty().shape() == TypeKind::Reference)
            };
            match (member.kind(), member.child(Role::Init)) {
                (Kind::Field, Some(value)) if !is_copy && visited.insert(symbol.entity().id) => {
                    self.analyze_code(value, None, visited)
                }
                (Kind::Function, _)
                    if symbol.name().starts_with('~') || (is_copy && is_copy_constructor()) =>
                {
                    self.analyze_function(symbol.entity(), node, visited)
                }
                _ => Answer::No,
            }
        }))
    }
}

/// `float3` and its kin, which are trivial.
fn is_vector_type(ty: Type<'_>) -> bool {
    let element = ty.get_qualified_class_name().strip_suffix(['1', '2', '3', '4']);
    element.is_some_and(|name| library::is_pure_name(&format!("make_{name}2")))
}

/// Whether `target` is part of an automatic variable of `function`, or of the object it constructs.
fn is_own_object<'p>(target: Node<'p>, function: Node<'p>) -> bool {
    let is_constructor = function.symbol().is_some_and(|symbol| {
        symbol.is(SymbolFlag::Special) && !symbol.name().starts_with("operator")
    });
    let variable =
        target.object().and_then(Node::symbol).or(target.variable().filter(|_| is_constructor));
    variable.is_some_and(|variable| {
        // A lambda's captures are local too, but to the function around it.
        let declaration = variable.mentions_in(function).find(|node| node.is_declaration());
        let declaration = declaration.or_else(|| {
            variable
                .declaration_near(target)
                .filter(|it| is_constructor && it.kind() == Kind::Field)
        });
        !variable.is(SymbolFlag::StaticStorage)
            && !may_alias_other_object(target)
            && declaration.is_some_and(|it| {
                it.ty().shape() != TypeKind::Reference && it.memory_space().is_none()
            })
    })
}

/// Whether a reference member, a static member or a structured binding may lead `part` out of the
/// variable that it names.
fn may_alias_other_object(part: Node<'_>) -> bool {
    let declaration = || part.symbol()?.declaration_near(part);
    match (part.kind(), part.operand(0)) {
        (Kind::Name, _) => declaration().is_some_and(is_structured_binding),
        (Kind::Member, Some(whole)) => {
            part.symbol().is_some_and(|member| member.is(SymbolFlag::StaticStorage))
                || declaration().is_some_and(|field| field.ty().shape() == TypeKind::Reference)
                // A template argument may be the type of the member.
                || whole.ty().has_component(|ty| ty.shape() == TypeKind::Reference)
                || may_alias_other_object(whole)
        }
        (Kind::Paren | Kind::Subscript, Some(whole)) => may_alias_other_object(whole),
        _ => false,
    }
}

fn is_structured_binding(declaration: Node<'_>) -> bool {
    let mut names = std::iter::successors(declaration.name_token(), |name| {
        (name.previous().text() == ",").then(|| name.step(-2))
    });
    declaration.kind() == Kind::Variable && names.any(|name| name.previous().text() == "[")
}
