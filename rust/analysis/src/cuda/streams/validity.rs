//! Where a stream variable cannot be used: it has no stream, its stream is destroyed or belongs to
//! another device, or a capture is in progress.

use super::actions::Action;
use super::classes::is_destructor;
use super::events::Event;
use super::graph::{HostGraph, Procedure, is_main};
use super::scope::StreamScope;
use super::solver::{CallEdge, Context, Problem, Witness, solve};
use super::values::{
    StreamValues, get_storage, holds_streams, is_automatic, is_default_stream, is_stream,
};
use crate::cuda::space::leave_generic_lambda;
use cudaxform_facts::{Entity, EntityId, Kind, Node, Program, SymbolKind, TypeKind};
use indexmap::IndexSet;
use rustc_hash::FxHashMap;
use std::rc::Rc;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Hazard {
    Uninitialized,
    Destroyed,
    OtherDevice,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Fact<'p> {
    Invalid(Entity<'p>, Hazard, Witness<'p>),
    /// A local variable has been given a value other than the default stream.
    Assigned(Entity<'p>),
    /// Any stream has been created. Before that, `cudaSetDevice` invalidates none.
    HasStream,
    Capturing(Witness<'p>),
    /// The device may have changed since an entry got its stream.
    LeftEntryDevice(Witness<'p>),
    /// These two invalidate the variables of each caller that they return to.
    Destroyed(Entity<'p>, Witness<'p>),
    ChangedDevice(Witness<'p>),
}

pub struct Validity<'p> {
    /// By node: the facts that hold before it or, for a call, before or after it.
    facts: FxHashMap<Node<'p>, IndexSet<Fact<'p>>>,
    /// The device may change while a stream exists.
    pub is_multi_device: bool,
}

impl<'p> Validity<'p> {
    pub fn compute(
        program: &'p Program,
        graph: &HostGraph<'p>,
        values: &StreamValues,
        scope: &StreamScope<'p>,
    ) -> Validity<'p> {
        let declarations =
            [Kind::Field, Kind::Variable].into_iter().flat_map(|kind| program.nodes_of(kind));
        let shared = declarations.filter(|it| holds_streams(it.ty())).filter_map(Node::entity);
        let mut problem = ValidityProblem {
            graph,
            values,
            scope,
            shared_variables: shared.filter(|&it| !is_automatic(it)).collect(),
            aliases: FxHashMap::default(),
            locals: FxHashMap::default(),
            result: Validity { facts: FxHashMap::default(), is_multi_device: false },
        };
        solve(graph, &mut problem);
        problem.result
    }

    pub fn get_facts(&self, node: Node<'p>) -> impl Iterator<Item = Fact<'p>> {
        self.facts.get(&node).into_iter().flatten().copied()
    }
}

struct ValidityProblem<'a, 'p> {
    graph: &'a HostGraph<'p>,
    values: &'a StreamValues,
    scope: &'a StreamScope<'p>,
    /// Fields, and variables with static storage. A field stands for itself in all objects.
    shared_variables: IndexSet<Entity<'p>>,
    aliases: FxHashMap<Entity<'p>, IndexSet<EntityId>>,
    /// By procedure: the stream variables and parameters that it can name.
    locals: FxHashMap<usize, Rc<[Entity<'p>]>>,
    result: Validity<'p>,
}

/// Whether `variable` is one stream, so that a write replaces all that it holds.
fn is_scalar(variable: Entity<'_>) -> bool {
    variable.all_declarations().all(|it| is_stream(it.ty()) || it.ty().is_dependent())
}

impl<'p> ValidityProblem<'_, 'p> {
    fn get_locals(&mut self, procedure: usize) -> Rc<[Entity<'p>]> {
        let body = self.graph.procedures[procedure].body;
        Rc::clone(self.locals.entry(procedure).or_insert_with(|| {
            let nodes = leave_generic_lambda(body)
                .enclosing_function()
                .filter(|_| body.is_lambda())
                .unwrap_or(body)
                .subtree();
            let variables = nodes.filter(|it| {
                matches!(it.kind(), Kind::Variable | Kind::Param) && holds_streams(it.ty())
            });
            variables.filter_map(Node::entity).collect()
        }))
    }

    /// Returns `cause`, and what it implies for the local variables of `procedure`.
    fn invalidate_locals(&mut self, procedure: usize, cause: Fact<'p>) -> Vec<Fact<'p>> {
        let locals = self.get_locals(procedure);
        let facts = locals.iter().filter_map(|&variable| match cause {
            Fact::Destroyed(destroyed, witness) => {
                let is_alias = self.get_aliases(destroyed).contains(&variable.id);
                is_alias.then_some(Fact::Invalid(variable, Hazard::Destroyed, witness))
            }
            Fact::ChangedDevice(witness) => {
                Some(Fact::Invalid(variable, Hazard::OtherDevice, witness))
            }
            _ => None,
        });
        facts.chain([cause]).collect()
    }

    fn get_aliases(&mut self, variable: Entity<'p>) -> &IndexSet<EntityId> {
        self.aliases.entry(variable).or_insert_with(|| self.values.find_aliases(variable))
    }

    fn destroy(&mut self, procedure: usize, node: Node<'p>, variable: Entity<'p>) -> Vec<Fact<'p>> {
        let cause = Fact::Destroyed(variable, Witness(node));
        let mut facts = self.invalidate_locals(procedure, cause);
        if self.values.is_owner(variable) || self.get_aliases(variable).len() == 1 {
            // No variable of a caller holds the stream.
            facts.retain(|&fact| fact != cause);
        }
        // A destructor destroys the field of its own object, which no code uses again.
        let is_own_field = is_destructor(self.graph.procedures[procedure].body);
        let aliases = self.get_aliases(variable).iter().map(|&id| Entity { id, ..variable });
        let shared =
            aliases.filter(|&it| !is_automatic(it) && it.symbol().kind() != SymbolKind::Function);
        let shared = shared.filter(|&it| !is_own_field || it != variable);
        facts.extend(shared.map(|it| Fact::Invalid(it, Hazard::Destroyed, Witness(node))));
        facts
    }

    fn write(
        &self,
        target: Entity<'p>,
        value: Option<Node<'p>>,
        fact: Option<Fact<'p>>,
    ) -> Vec<Fact<'p>> {
        let is_null = value.is_some_and(is_default_stream);
        let assigned =
            (target.symbol().kind() == SymbolKind::Variable).then_some(Fact::Assigned(target));
        match fact {
            None if is_null => Vec::new(),
            None if value.is_some_and(|it| get_storage(it).is_some()) => Vec::from_iter(assigned),
            None => assigned.into_iter().chain([Fact::HasStream]).collect(),
            Some(Fact::Assigned(variable))
                if variable == target && is_null && is_scalar(target) =>
            {
                Vec::new()
            }
            Some(fact @ Fact::Invalid(variable, hazard, witness)) => {
                // A write to one element, or to the field of one object, says nothing of the device of the others.
                let is_replaced =
                    hazard != Hazard::OtherDevice || is_automatic(target) && is_scalar(target);
                let is_copied = value.and_then(get_storage) == Some(variable);
                let kept = (variable != target || !is_replaced).then_some(fact);
                kept.into_iter()
                    .chain(is_copied.then_some(Fact::Invalid(target, hazard, witness)))
                    .collect()
            }
            Some(fact) => vec![fact],
        }
    }
}

impl<'p> Problem<'p> for ValidityProblem<'_, 'p> {
    type Fact = Fact<'p>;

    fn get_initial_facts(&mut self, procedure: &Procedure<'p>) -> Vec<Fact<'p>> {
        let body = procedure.body;
        let mut facts =
            Vec::from_iter((!body.entity().is_some_and(is_main)).then_some(Fact::HasStream));
        // A function that writes a field or an output parameter may be the one that initialises it.
        let written = procedure.steps.iter().filter_map(|step| match step.action {
            Action::Event(Event::Write { target, .. }) => Some(target),
            _ => None,
        });
        let outputs = written.filter(|it| match it.symbol().kind() {
            SymbolKind::Param => it.declarations().any(|it| it.ty().shape() == TypeKind::Reference),
            kind => kind != SymbolKind::Variable,
        });
        facts.extend(outputs.map(|it| Fact::Invalid(it, Hazard::Uninitialized, Witness(body))));
        facts
    }

    fn observe(&mut self, node: Node<'p>, fact: Option<Fact<'p>>) {
        if let Some(
            fact @ (Fact::Invalid(..)
            | Fact::Assigned(_)
            | Fact::Capturing(_)
            | Fact::LeftEntryDevice(_)),
        ) = fact
            && matches!(node.kind(), Kind::Call | Kind::Launch | Kind::Operator)
        {
            self.result.facts.entry(node).or_default().insert(fact);
        }
    }

    fn transfer(
        &mut self,
        context: Context,
        node: Node<'p>,
        event: Event<'p>,
        fact: Option<Fact<'p>>,
    ) -> Vec<Fact<'p>> {
        let uninitialized =
            |variable| Fact::Invalid(variable, Hazard::Uninitialized, Witness(node));
        let may_change_device = matches!(event, Event::SetDevice | Event::OpaqueCall)
            || event == Event::Callback && self.graph.has_device_callback;
        match (event, fact) {
            // The user of a stream may be under the same condition as its creation.
            (Event::Bypass, _) => Vec::new(),
            (Event::Write { target, value }, _) => self.write(target, value, fact),
            (Event::Declare(variable), None) if is_automatic(variable) && is_scalar(variable) => {
                vec![uninitialized(variable)]
            }
            (Event::Declare(variable), Some(Fact::Invalid(other, ..)))
                if variable == other && is_automatic(other) =>
            {
                Vec::new()
            }
            (Event::Construct(field), None) if self.values.is_written(field) => {
                vec![uninitialized(field)]
            }
            (Event::Destroy(stream), None) => get_storage(stream)
                .map_or_else(Vec::new, |it| self.destroy(context.procedure, node, it)),
            (Event::Acquire, None) => vec![Fact::HasStream],
            (_, None) if may_change_device && self.scope.has_entries() => {
                let procedure = &self.graph.procedures[context.procedure];
                let is_initial = event == Event::SetDevice
                    && self.scope.is_initial_device_choice(node, procedure);
                Vec::from_iter((!is_initial).then_some(Fact::LeftEntryDevice(Witness(node))))
            }
            (_, Some(Fact::HasStream)) if may_change_device => {
                self.result.is_multi_device |= event != Event::OpaqueCall;
                let cause = Fact::ChangedDevice(Witness(node));
                let mut facts = self.invalidate_locals(context.procedure, cause);
                facts.extend(
                    self.shared_variables
                        .iter()
                        .map(|&it| Fact::Invalid(it, Hazard::OtherDevice, Witness(node))),
                );
                facts.push(Fact::HasStream);
                facts
            }
            (Event::BeginCapture, None) => vec![Fact::Capturing(Witness(node))],
            (Event::EndCapture, Some(Fact::Capturing(_))) => Vec::new(),
            _ => Vec::from_iter(fact),
        }
    }

    fn enter(&mut self, edge: CallEdge<'p>, fact: Fact<'p>) -> Vec<Fact<'p>> {
        let callee = self.graph.procedures[edge.callee.procedure].body;
        match fact {
            Fact::Invalid(variable, hazard, witness) => {
                let pairs = edge.node.arguments().zip(callee.parameters());
                let parameters =
                    pairs.filter(|&(argument, _)| get_storage(argument) == Some(variable));
                let facts = parameters
                    .filter_map(|(_, it)| Some(Fact::Invalid(it.entity()?, hazard, witness)));
                facts
                    .chain((callee.is_lambda() || !is_automatic(variable)).then_some(fact))
                    .collect()
            }
            Fact::Assigned(variable) if !callee.is_lambda() && is_automatic(variable) => Vec::new(),
            // A function that writes an output parameter may be the one that initialises it.
            Fact::HasStream => {
                let parameters = callee
                    .parameters()
                    .into_iter()
                    .filter(|it| it.ty().shape() == TypeKind::Reference);
                let outputs =
                    parameters.filter_map(Node::entity).filter(|&it| self.values.is_written(it));
                outputs
                    .map(|it| Fact::Invalid(it, Hazard::Uninitialized, Witness(callee)))
                    .chain([fact])
                    .collect()
            }
            Fact::Destroyed(..) | Fact::ChangedDevice(_) => Vec::new(),
            Fact::LeftEntryDevice(_) if !self.scope.contains(edge.node) => Vec::new(),
            _ => vec![fact],
        }
    }

    fn leave(&mut self, edge: CallEdge<'p>, fact: Fact<'p>) -> Vec<Fact<'p>> {
        let is_lambda = self.graph.procedures[edge.callee.procedure].body.is_lambda();
        let facts = match fact {
            Fact::Destroyed(..) | Fact::ChangedDevice(_) => {
                self.invalidate_locals(edge.caller.procedure, fact)
            }
            Fact::Invalid(variable, ..) | Fact::Assigned(variable)
                if is_automatic(variable) && !is_lambda =>
            {
                Vec::new()
            }
            _ => vec![fact],
        };
        // A stream that is passed to the callee must stay valid until it returns.
        facts
            .iter()
            .filter(|it| matches!(it, Fact::Invalid(..)))
            .for_each(|&it| self.observe(edge.node, Some(it)));
        facts
    }

    fn bypasses_calls(&self, fact: Fact<'p>) -> bool {
        match fact {
            Fact::Invalid(variable, ..) | Fact::Assigned(variable) => is_automatic(variable),
            Fact::Destroyed(..) | Fact::ChangedDevice(_) => true,
            _ => false,
        }
    }
}
