//! What else a rule matches, for an op whose edit is right only if those change too.

use cudaxform_analysis::values::Plan;
use cudaxform_facts::Node;
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::rc::Rc;

/// By step, new type, and whether that widens an integer.
type TypePlans<'p> = FxHashMap<(usize, String, bool), Vec<(usize, Rc<Plan<'p>>)>>;

pub struct Matched<'p> {
    /// The index of the change that each node is in.
    changes: FxHashMap<Node<'p>, usize>,
    counted_on: RefCell<Vec<usize>>,
    pub(super) type_plans: RefCell<TypePlans<'p>>,
}

impl<'p> Matched<'p> {
    pub fn new(changes: FxHashMap<Node<'p>, usize>) -> Matched<'p> {
        Matched { changes, counted_on: RefCell::default(), type_plans: RefCell::default() }
    }

    /// A yes ties the asker to that change, which may yet be refused.
    pub fn contains(&self, node: &Node<'p>) -> bool {
        let change = self.changes.get(node);
        self.counted_on.borrow_mut().extend(change);
        change.is_some()
    }

    /// Every matched node, in the order of the program. This ties the caller to no change.
    pub fn get_nodes(&self) -> Vec<Node<'p>> {
        let mut nodes: Vec<_> = self.changes.keys().copied().collect();
        nodes.sort_by_key(|node| node.id);
        nodes
    }

    /// The changes that were asked about since the last call.
    pub fn take_counted_on(&self) -> Vec<usize> {
        self.counted_on.take()
    }
}
