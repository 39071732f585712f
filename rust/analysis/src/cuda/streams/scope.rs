//! The functions from which the user asks to move work, and the code that they reach.

use super::actions::Action;
use super::events::Event;
use super::graph::{HostGraph, Procedure, Step};
use super::values::is_automatic;
use crate::cuda::space::leave_generic_lambda;
use cudaxform_facts::{Entity, Kind, Node, SymbolFlag, lex};
use indexmap::IndexSet;
use rustc_hash::FxHashSet;

/// Without entries, the whole program is in scope.
#[derive(Default)]
pub struct StreamScope<'p> {
    pub(super) entries: IndexSet<Entity<'p>>,
    /// The expression for the stream of each entry. Empty if there is none.
    stream: String,
    functions: FxHashSet<Entity<'p>>,
    /// The entries for which `stream` is not the name of a parameter or a local variable.
    expression_entries: FxHashSet<Entity<'p>>,
    /// The writes, in `functions`, that may change the value of `stream`.
    writes: Vec<Node<'p>>,
}

impl<'p> StreamScope<'p> {
    pub fn new(entries: IndexSet<Entity<'p>>, stream: String) -> StreamScope<'p> {
        let lacks_variable = |entry: &Entity<'p>| {
            let mut nodes = entry.bodies().flat_map(Node::subtree);
            !stream.is_empty() && !nodes.any(|it| it.is_declaration() && it.word() == stream)
        };
        let expression_entries = entries.iter().copied().filter(lacks_variable).collect();
        StreamScope {
            entries,
            stream,
            functions: FxHashSet::default(),
            expression_entries,
            writes: Vec::new(),
        }
    }

    /// Finds the functions that the entries reach in `graph`.
    pub(super) fn add_callees(&mut self, graph: &HostGraph<'p>) {
        let get_function = |index: usize| graph.procedures[index].body.entity();
        let is_entry = |&index: &usize| get_function(index).is_some_and(|it| self.is_entry(it));
        let (mut reached, mut next) =
            (IndexSet::<_>::from_iter((0..graph.procedures.len()).filter(is_entry)), 0);
        while let Some(&index) = reached.get_index(next) {
            next += 1;
            for step in &graph.procedures[index].steps {
                match &step.action {
                    Action::Call { targets, .. } => reached.extend(targets),
                    &Action::Event(Event::Write { target, .. }) if self.may_read(target) => {
                        self.writes.push(step.node)
                    }
                    _ => {}
                }
            }
        }
        self.functions = reached.into_iter().filter_map(get_function).collect();
    }

    /// Whether the value of the user's stream may come from `variable`.
    pub(super) fn may_read(&self, variable: Entity<'p>) -> bool {
        lex::words(self.stream.as_bytes()).contains(&variable.symbol().name().as_bytes())
            || self.stream.contains('(') && !is_automatic(variable)
    }

    /// Returns a write after which the user's stream may differ from the one that `user` got.
    pub(super) fn find_later_write(&self, user: Node<'p>) -> Option<Node<'p>> {
        let precedes = |write: &Node<'p>| {
            write.id < user.id && write.root() == user.root() && !self.stream.contains('(')
        };
        self.writes.iter().find(|it| !precedes(it)).copied()
    }

    /// Whether `function` constructs the object of an entry that is a method.
    pub(super) fn is_entry_constructor(&self, function: Node<'p>) -> bool {
        let Some(own) = function.symbol().filter(|it| it.is(SymbolFlag::Special)) else {
            return false;
        };
        let mut methods = self.entries.iter().flat_map(|it| it.symbols());
        !own.name().starts_with('~')
            && !own.name().starts_with("operator")
            && methods.any(|it| it.scope() == own.scope())
    }

    pub fn has_entries(&self) -> bool {
        !self.entries.is_empty()
    }

    pub fn is_entry(&self, function: Entity<'p>) -> bool {
        self.entries.contains(&function)
    }

    pub(super) fn contains(&self, node: Node<'p>) -> bool {
        let function = leave_generic_lambda(node).enclosing_function().and_then(Node::entity);
        !self.has_entries() || function.is_some_and(|it| self.functions.contains(&it))
    }

    /// Returns the user's stream for `function`, if that is an entry.
    pub(super) fn get_named_stream(&self, function: Entity<'p>) -> Option<&str> {
        (self.is_entry(function) && !self.stream.is_empty()).then_some(&self.stream)
    }

    /// Returns that stream if it is an expression, which stands in for a new parameter.
    pub fn get_stream_expression(&self, function: Entity<'p>) -> Option<&str> {
        self.expression_entries.contains(&function).then_some(&self.stream)
    }

    /// Whether `call` selects a device before any work of an entry, whose new parameter is then for
    /// that device.
    pub(super) fn is_initial_device_choice(
        &self,
        call: Node<'p>,
        procedure: &Procedure<'p>,
    ) -> bool {
        let is_earlier_action = |step: &Step<'p>| {
            step.node.id < call.id
                && !matches!(
                    step.action,
                    Action::None | Action::Event(Event::Declare(_) | Event::Bypass)
                )
        };
        procedure.body.entity().is_some_and(|it| self.is_entry(it))
            && self.stream.is_empty()
            && !call.ancestors().any(|it| it.kind() == Kind::Loop && !it.runs_once())
            && !procedure.steps.iter().any(is_earlier_action)
    }
}
