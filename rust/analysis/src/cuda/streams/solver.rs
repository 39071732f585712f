//! Solves a distributive dataflow problem on a [`HostGraph`] by tabulation (IFDS).
//!
//! Each fact is propagated on its own, and each procedure is analysed once for each fact at its
//! entry, so a fact returns only to the call that it entered by.

use super::actions::Action;
use super::events::Event;
use super::graph::{ENTRY, EXIT, HostGraph, Procedure};
use cudaxform_facts::Node;
use rustc_hash::{FxHashMap, FxHashSet};
use std::hash::{Hash, Hasher};

/// A procedure, and a flag that a problem may use to analyse it in two ways.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Context {
    pub procedure: usize,
    pub variant: bool,
}

/// A call of `callee` at `node`, in `caller`.
#[derive(Clone, Copy)]
pub struct CallEdge<'p> {
    pub caller: Context,
    pub node: Node<'p>,
    pub callee: Context,
}

/// The node that a fact comes from. It is ignored in comparisons, so a fact keeps its first one.
#[derive(Clone, Copy)]
pub struct Witness<'p>(pub Node<'p>);

impl PartialEq for Witness<'_> {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Witness<'_> {}

impl Hash for Witness<'_> {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

/// `None` is the fact that holds wherever code is reachable. The solver propagates it itself.
pub trait Problem<'p> {
    type Fact: Copy + Eq + Hash;

    /// Returns the facts at the entry of a procedure for callers that are not in view.
    fn get_initial_facts(&mut self, procedure: &Procedure<'p>) -> Vec<Self::Fact>;
    /// Receives the facts at its exit.
    fn finish(&mut self, _procedure: &Procedure<'p>, _fact: Self::Fact) {}
    fn get_variant(&mut self, _caller: Context, _call: Node<'p>, _callee: usize) -> bool {
        false
    }
    /// Whether callers that are not in view use the variant of `procedure`.
    fn is_variant_root(&self, _procedure: &Procedure<'p>) -> bool {
        false
    }
    /// Whether the facts at the exit of `procedure` are needed although it has callers in view.
    fn needs_exit_facts(&self, _procedure: &Procedure<'p>) -> bool {
        false
    }
    /// Receives each fact that holds before a step.
    fn observe(&mut self, _node: Node<'p>, _fact: Option<Self::Fact>) {}
    fn transfer(
        &mut self,
        context: Context,
        node: Node<'p>,
        event: Event<'p>,
        fact: Option<Self::Fact>,
    ) -> Vec<Self::Fact>;
    /// May merge a fact that arose in the procedure with others, at a `step` where paths join.
    fn join(&mut self, _context: Context, _step: usize, fact: Self::Fact) -> Self::Fact {
        fact
    }
    fn enter(&mut self, edge: CallEdge<'p>, fact: Self::Fact) -> Vec<Self::Fact>;
    fn leave(&mut self, edge: CallEdge<'p>, fact: Self::Fact) -> Vec<Self::Fact>;
    /// Whether `fact` holds after a call regardless of what the callee does.
    fn bypasses_calls(&self, _fact: Self::Fact) -> bool {
        false
    }
}

/// A procedure, with one fact at its entry.
type Activation<F> = (Context, Option<F>);

/// A fact that holds before a step, in one activation.
type PathEdge<F> = (Activation<F>, usize, Option<F>);

struct Solver<'a, 'p, P: Problem<'p>> {
    graph: &'a HostGraph<'p>,
    problem: &'a mut P,
    visited: FxHashSet<PathEdge<P::Fact>>,
    worklist: Vec<PathEdge<P::Fact>>,
    summaries: FxHashMap<Activation<P::Fact>, Summary<P::Fact>>,
}

struct Summary<F> {
    /// The calling activations, each with the step of the call.
    callers: Vec<(Activation<F>, usize)>,
    exit_facts: Vec<Option<F>>,
}

pub fn solve<'p, P: Problem<'p>>(graph: &HostGraph<'p>, problem: &mut P) {
    let (visited, worklist, summaries) = Default::default();
    let mut solver = Solver { graph, problem, visited, worklist, summaries };
    let procedures = || graph.procedures.iter().enumerate().filter(|(_, it)| !it.steps.is_empty());
    for (index, procedure) in procedures() {
        if procedure.is_root
            || procedure.has_unseen_callers
            || solver.problem.needs_exit_facts(procedure)
        {
            solver.solve_from(Context { procedure: index, variant: false });
        }
    }
    for (index, procedure) in procedures() {
        if solver.problem.is_variant_root(procedure) {
            solver.solve_from(Context { procedure: index, variant: true });
        }
    }
    // Cycles of calls that nothing else calls, and the callees of unreachable code.
    for (procedure, _) in procedures() {
        let is_visited =
            |variant| solver.summaries.contains_key(&(Context { procedure, variant }, None));
        if !is_visited(false) && !is_visited(true) {
            solver.solve_from(Context { procedure, variant: false });
        }
    }
}

impl<'p, P: Problem<'p>> Solver<'_, 'p, P> {
    fn solve_from(&mut self, context: Context) {
        let procedure = &self.graph.procedures[context.procedure];
        let facts = self.problem.get_initial_facts(procedure).into_iter().map(Some);
        let activations: Vec<_> = facts.chain([None]).map(|fact| (context, fact)).collect();
        for &activation in &activations {
            self.get_summary(activation);
        }
        while let Some((activation, step, fact)) = self.worklist.pop() {
            self.process(activation, step, fact);
        }
        for activation in activations {
            for fact in self.summaries[&activation].exit_facts.iter().flatten() {
                self.problem.finish(procedure, *fact);
            }
        }
    }

    fn get_summary(&mut self, activation: Activation<P::Fact>) -> &mut Summary<P::Fact> {
        self.add(activation, ENTRY, activation.1);
        self.summaries
            .entry(activation)
            .or_insert_with(|| Summary { callers: Vec::new(), exit_facts: Vec::new() })
    }

    fn add(&mut self, activation: Activation<P::Fact>, step: usize, fact: Option<P::Fact>) {
        if self.visited.insert((activation, step, fact)) {
            self.worklist.push((activation, step, fact));
        }
    }

    fn add_after(&mut self, activation: Activation<P::Fact>, step: usize, fact: Option<P::Fact>) {
        for &next in &self.graph.procedures[activation.0.procedure].steps[step].successors {
            self.add(activation, next, fact);
        }
    }

    fn return_to(
        &mut self,
        (caller, step): (Activation<P::Fact>, usize),
        callee: Context,
        fact: Option<P::Fact>,
    ) {
        let Some(fact) = fact else { return self.add_after(caller, step, None) };
        let node = self.graph.procedures[caller.0.procedure].steps[step].node;
        for fact in self.problem.leave(CallEdge { caller: caller.0, node, callee }, fact) {
            self.add_after(caller, step, Some(fact));
        }
    }

    fn process(&mut self, activation: Activation<P::Fact>, index: usize, fact: Option<P::Fact>) {
        let context = activation.0;
        let step = &self.graph.procedures[context.procedure].steps[index];
        self.problem.observe(step.node, fact);
        match &step.action {
            Action::None if index == EXIT => {
                let summary = self.get_summary(activation);
                summary.exit_facts.push(fact);
                for caller in summary.callers.clone() {
                    self.return_to(caller, context, fact);
                }
            }
            Action::None if activation.1.is_none() => {
                let fact = fact.map(|fact| self.problem.join(context, index, fact));
                self.add_after(activation, index, fact);
            }
            Action::None => self.add_after(activation, index, fact),
            &Action::Event(event) => {
                let facts =
                    self.problem.transfer(context, step.node, event, fact).into_iter().map(Some);
                for fact in facts.chain(fact.is_none().then_some(None)) {
                    self.add_after(activation, index, fact);
                }
            }
            Action::Call { targets, is_optional } => {
                if *is_optional || fact.is_none_or(|fact| self.problem.bypasses_calls(fact)) {
                    self.add_after(activation, index, fact);
                }
                for &procedure in targets {
                    let variant = self.problem.get_variant(context, step.node, procedure);
                    let edge = CallEdge {
                        caller: context,
                        node: step.node,
                        callee: Context { procedure, variant },
                    };
                    let facts = fact.map_or(vec![None], |fact| {
                        self.problem.enter(edge, fact).into_iter().map(Some).collect()
                    });
                    for fact in facts {
                        let summary = self.get_summary((edge.callee, fact));
                        summary.callers.push((activation, index));
                        for exit_fact in summary.exit_facts.clone() {
                            self.return_to((activation, index), edge.callee, exit_fact);
                        }
                    }
                }
            }
        }
    }
}
