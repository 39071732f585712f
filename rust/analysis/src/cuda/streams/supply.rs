//! Which stream each operation and each call can use: one in scope, or one that callers pass down.

use super::graph::is_main;
use super::obstacle::Obstacle;
use super::scope::StreamScope;
use super::validity::{Fact, Hazard, Validity};
use super::values::{Origins, StreamValues, is_automatic, is_default_stream, is_stream};
use crate::calls::{find_calls, find_direct_calls};
use crate::control_flow::syntax::find_enclosing_directives;
use crate::cuda::space::leave_generic_lambda;
use crate::scopes::{find_visible_fields, may_be_deferred};
use cudaxform_facts::{Entity, Kind, Node, Number, SymbolFlag, SymbolKind, TypeKind};
use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxHashMap;

/// Where code gets its stream from.
#[derive(Clone)]
pub enum Supply<'p> {
    None,
    /// The declaration of a variable, a parameter or a field.
    Variable(Node<'p>),
    /// The parameter that this function gains.
    Parameter(Entity<'p>),
    /// A stream is in scope, and cannot be used.
    Unusable(Obstacle),
}

pub struct Suppliers<'p> {
    pub scope: StreamScope<'p>,
    /// The functions that may gain a parameter, each with its calls.
    pub receivers: IndexMap<Entity<'p>, Vec<Node<'p>>>,
    /// By operation and by call: what is in scope there.
    in_scope: FxHashMap<Node<'p>, Supply<'p>>,
    /// By function: a wrapper that some caller has in scope, if none has a stream.
    wrappers: FxHashMap<Entity<'p>, Node<'p>>,
}

/// Returns the function that would have to gain a parameter for `user` to name it.
fn get_receiver(user: Node<'_>) -> Option<Entity<'_>> {
    let function = leave_generic_lambda(user).enclosing_function()?.entity()?;
    (!function.any(SymbolFlag::Special) && !is_main(function) && !function.is_kernel())
        .then_some(function)
}

/// Each new thread of an OpenMP region starts on device 0, whichever device its creator has.
fn find_worker_obstacle(user: Node<'_>, supply: &Supply<'_>) -> Option<Obstacle> {
    let (region, _) = find_enclosing_directives(user)
        .find(|(_, words)| words.contains(&&b"omp"[..]) && words.contains(&&b"parallel"[..]))?;
    let is_shared = match supply {
        Supply::Variable(declaration) => {
            declaration.kind() != Kind::Variable || declaration.position() < region
        }
        supply => matches!(supply, Supply::Parameter(_)),
    };
    let mut choices =
        user.program.symbols_named("cudaSetDevice").flat_map(|it| find_direct_calls(it.entity()));
    let is_other_device = |call: Node<'_>| {
        call.arguments().next().and_then(Node::constant) != Some(Number::Integer(0))
    };
    (is_shared && choices.any(is_other_device)).then(|| {
        Obstacle::by_hand(
            user,
            "the threads of this OpenMP region may have another device than the stream",
        )
    })
}

impl<'p> Suppliers<'p> {
    pub fn compute(
        operations: &IndexSet<Node<'p>>,
        values: &StreamValues,
        validity: &Validity<'p>,
        scope: StreamScope<'p>,
    ) -> Suppliers<'p> {
        let (receivers, in_scope, wrappers) = Default::default();
        let mut suppliers = Suppliers { scope, receivers, in_scope, wrappers };
        // Walks up the call graph to the streams, and then down again.
        let mut worklist: Vec<_> = operations.iter().map(|&node| (node, None)).collect();
        let mut callees = FxHashMap::<_, Vec<_>>::default();
        let (mut supplied, mut wrapped) = (IndexSet::new(), IndexMap::new());
        while let Some((user, callee)) = worklist.pop() {
            let scope = &suppliers.scope;
            if !scope.contains(user) {
                continue;
            }
            let owner = leave_generic_lambda(user).enclosing_function().and_then(Node::entity);
            let named_stream = owner.and_then(|it| scope.get_named_stream(it));
            let has_expression = owner.and_then(|it| scope.get_stream_expression(it)).is_some();
            let found = suppliers.in_scope.entry(user).or_insert_with(|| match has_expression {
                true => check_expression(user, scope, validity),
                false => find_in_scope(user, named_stream, values, validity),
            });
            if !matches!(found, Supply::None) {
                supplied.extend(callee);
                continue;
            }
            wrapped.extend(callee.zip(find_wrapper(user)));
            let receiver = get_receiver(user).filter(|_| named_stream.is_none() || has_expression);
            let Some(function) = receiver else { continue };
            supplied.extend(scope.is_entry(function).then_some(function));
            callees.entry(function).or_default().extend(callee);
            if !suppliers.receivers.contains_key(&function) {
                let calls = if has_expression { Vec::new() } else { find_calls(function) };
                worklist.extend(calls.iter().map(|&call| (call, Some(function))));
                suppliers.receivers.insert(function, calls);
            }
        }
        let get_callees =
            |function: Entity<'p>| callees.get(&function).into_iter().flatten().copied();
        let mut next = 0;
        while let Some(&function) = supplied.get_index(next) {
            next += 1;
            supplied.extend(get_callees(function));
        }
        next = 0;
        while let Some((&function, &wrapper)) = wrapped.get_index(next) {
            next += 1;
            wrapped.extend(get_callees(function).map(|callee| (callee, wrapper)));
        }
        suppliers.receivers.retain(|function, _| supplied.contains(function));
        suppliers.wrappers = wrapped.into_iter().collect();
        suppliers
    }

    pub fn get_supply(&self, user: Node<'p>) -> Supply<'p> {
        let supply = self.get_nearest_supply(user);
        let captures = |lambda: &Node<'p>| match supply {
            Supply::Variable(declaration) => !lambda.contains(declaration),
            Supply::Parameter(_) => true,
            _ => false,
        };
        let ancestors = leave_generic_lambda(user).ancestors();
        let mut lambdas = ancestors.filter(|it| it.kind() == Kind::Lambda).filter(captures);
        match lambdas.find(|&lambda| may_be_deferred(lambda)) {
            Some(lambda) => Supply::Unusable(Obstacle::by_hand(
                lambda,
                "this lambda may run after the stream is destroyed",
            )),
            None => find_worker_obstacle(user, &supply).map_or(supply, Supply::Unusable),
        }
    }

    fn get_nearest_supply(&self, user: Node<'p>) -> Supply<'p> {
        match self.in_scope.get(&user) {
            Some(Supply::None) | None => {
                let receiver = get_receiver(user).filter(|it| self.receivers.contains_key(it));
                receiver.map_or(Supply::None, Supply::Parameter)
            }
            Some(found) => found.clone(),
        }
    }

    /// For code that has no supply, reports an object that holds a stream.
    pub fn find_unused_wrapper(&self, user: Node<'p>) -> Option<Obstacle> {
        let inherited = || self.wrappers.get(&get_receiver(user)?).copied();
        let wrapper = find_wrapper(user).or_else(inherited)?;
        let reason = format!(
            "`{}` holds a stream, which is used only through a `cudaStream_t` variable",
            wrapper.word()
        );
        Some(Obstacle::unnamed_stream(wrapper, reason))
    }
}

/// Returns the local variables and the fields that `user` can name.
fn find_visible_variables(user: Node<'_>) -> [Vec<Node<'_>>; 2] {
    let (user, mut names) = (leave_generic_lambda(user), IndexSet::new());
    let mut locals = user.locals_in_scope();
    let function = user.enclosing_function();
    // A variable has no value in its own initialiser, and a local class sees none of the function around it.
    locals.retain(|local| {
        local.name_token().is_some()
            && names.insert(local.word())
            && !local.contains(user)
            && function.is_some_and(|it| it.contains(*local))
    });
    let mut fields = find_visible_fields(user);
    fields.retain(|it| !names.contains(it.word()));
    [locals, fields]
}

/// Returns `Supply::None` if the user's expression for the stream of an entry is usable at `user`.
fn check_expression<'p>(
    user: Node<'p>,
    scope: &StreamScope<'p>,
    validity: &Validity<'p>,
) -> Supply<'p> {
    let invalidation = validity.get_facts(user).find_map(|fact| match fact {
        Fact::Invalid(variable, Hazard::Destroyed, witness) => {
            (scope.may_read(variable) && scope.contains(witness.0)).then_some(witness.0)
        }
        _ => None,
    });
    match invalidation.or(scope.find_later_write(user)) {
        Some(node) => {
            let reason = "this may create or destroy the entry's stream, which is then not valid for all of its work";
            Supply::Unusable(Obstacle::new(
                node,
                reason,
                "set `entry` to a function that is called while the stream exists",
            ))
        }
        None => Supply::None,
    }
}

/// Returns a stream variable that another variable of its name hides from `user`.
fn find_hidden_stream(user: Node<'_>) -> Option<Node<'_>> {
    let mut names = IndexSet::new();
    let mut locals = leave_generic_lambda(user)
        .locals_in_scope()
        .into_iter()
        .filter(|it| it.name_token().is_some());
    locals.find(|it| !names.insert(it.word()) && is_stream(it.ty()))
}

/// With `name`, no other variable is a candidate.
fn find_in_scope<'p>(
    user: Node<'p>,
    name: Option<&str>,
    values: &StreamValues,
    validity: &Validity<'p>,
) -> Supply<'p> {
    let find_hazard = |variable: Node<'p>, is_requested: fn(Hazard) -> bool| {
        validity.get_facts(user).find_map(|fact| match fact {
            Fact::Invalid(it, hazard, witness)
                if Some(it) == variable.entity() && is_requested(hazard) =>
            {
                Some(witness.0)
            }
            _ => None,
        })
    };
    let has_stream = |declaration: &Node<'p>| {
        let Some(variable) = declaration.entity().filter(|_| is_stream(declaration.ty())) else {
            return false;
        };
        let is_null = match declaration.kind() {
            Kind::Param => false,
            Kind::Variable
                if !is_automatic(variable)
                    || declaration.initializer().is_some_and(is_default_stream) =>
            {
                !validity.get_facts(user).any(|fact| fact == Fact::Assigned(variable))
            }
            _ => Origins::NULL.contains(values.get_origins(variable)),
        };
        !is_null && find_hazard(*declaration, |hazard| hazard != Hazard::OtherDevice).is_none()
    };
    let mut scopes = find_visible_variables(user).into_iter().map(|it| {
        Vec::from_iter(
            it.into_iter()
                .filter(has_stream)
                .filter(|it| name.is_none_or(|name| it.word() == name)),
        )
    });
    match scopes.find(|streams| !streams.is_empty()).unwrap_or_default()[..] {
        [] => find_hidden_stream(user).filter(has_stream).map_or(Supply::None, |hidden| {
            let reason = format!("another variable hides the stream `{}` here", hidden.word());
            Supply::Unusable(Obstacle::new(user, reason, "rename one of them"))
        }),
        [variable] => match find_hazard(variable, |_| true) {
            Some(call) => {
                Supply::Unusable(Obstacle::device_change(call, &format!("`{}`", variable.word())))
            }
            None => Supply::Variable(variable),
        },
        [inner, outer, ..] => {
            let reason = format!(
                "both `{}` and `{}` are a `cudaStream_t` in scope here",
                outer.word(),
                inner.word()
            );
            Supply::Unusable(Obstacle::unnamed_stream(user, reason))
        }
    }
}

struct IsWrapper(bool);

/// Returns a variable in scope whose class exposes a stream.
fn find_wrapper(user: Node<'_>) -> Option<Node<'_>> {
    find_visible_variables(user).into_iter().flatten().find(|variable| {
        let ty = variable.ty().without_reference();
        let ty = if ty.shape() == TypeKind::Pointer { ty.element() } else { ty };
        ty.shape() == TypeKind::Record
            && user.program.memoize(ty.id, || IsWrapper(is_wrapper(ty))).0
    })
}

/// A plain structure with a stream field, or a class with a method that returns a stream.
fn is_wrapper(ty: cudaxform_facts::Type<'_>) -> bool {
    let qualified_name = ty.get_qualified_class_name();
    let name = qualified_name.rsplit("::").next().unwrap_or(qualified_name);
    if ["CUDAStream", "stream_ref", "cuda_stream", "cuda_stream_view"].contains(&name) {
        return true;
    }
    // A structure with no name of its own is found through its `typedef`.
    let aliases = ty.program.symbols_named(name);
    let aliased = aliases
        .filter(|it| it.kind() == SymbolKind::Alias)
        .flat_map(|it| it.entity().declarations());
    let unnamed = aliased.flat_map(Node::children).filter_map(Node::symbol);
    let named = ty.program.symbols_named(name).filter(|it| it.qualified_name() == qualified_name);
    let declarations =
        named.flat_map(|it| it.entity().declarations()).filter(|it| it.name_token().is_some());
    let classes = declarations.chain(unnamed.flat_map(|it| it.entity().declarations()));
    let members: Vec<_> = classes.flat_map(Node::children).collect();
    let mut methods = members.iter().filter(|it| it.kind() == Kind::Function);
    members.iter().any(|it| it.kind() == Kind::Field && is_stream(it.ty()))
        && (methods.clone().any(|method| is_stream(method.converted_type()))
            || methods.all(|method| method.symbol().is_some_and(|it| it.is(SymbolFlag::Special))))
}
