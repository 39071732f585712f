//! Runs the ops of a rule on one match, or on each fact of a list.

use super::context::{Job, OpContext, OpResult, SharedEditRegistry};
use super::matched::Matched;
use super::table::OPS;
use crate::change::{Change, RefusalReason};
use crate::difference::Difference;
use crate::matches::get_bindings;
use crate::pattern::Match;
use crate::rules::Property;
use crate::run::{Bound, Run};
use crate::template::Template;
use cudaxform_analysis::builds;
use cudaxform_facts::{Node, NodeFlag, NodeId};

impl<'w, 'p> OpContext<'w, 'p> {
    pub fn run(
        run: &'w Run<'p>,
        matched: &'w Matched<'p>,
        registry: &'w mut SharedEditRegistry,
        (index, change): (usize, &'w mut Change<'p>),
        (node, found): (Node<'p>, Option<&'w Match<'p>>),
    ) {
        let rule = &run.rules.rules[change.rule];
        let Some(step) = rule.steps.first() else { return };
        let (bound, operands) = (get_bindings(rule, node, found), Default::default());
        let mut work = OpContext {
            run,
            rule,
            step,
            step_index: 0,
            node,
            matched,
            registry,
            index,
            change,
            found,
            bound,
            finished: false,
            operands,
        };
        if node.kind() == cudaxform_facts::Kind::Token {
            // A rule on tokens matches text, whatever that means.
            work.declare_difference(Difference::Retype);
            work.declare_difference(Difference::rebind_within(node.word(), node));
        }
        if let Err(obstacle) = work.run_steps() {
            work.change.refuse(obstacle);
        }
    }

    fn run_steps(&mut self) -> OpResult {
        for (index, step) in self.rule.steps.iter().enumerate() {
            (self.step, self.step_index) = (step, index);
            match &step.each {
                _ if self.finished => {}
                Some(list) => self.run_on_each(list)?,
                None if self.step_applies()? => self.run_op()?,
                None => {}
            }
        }
        self.check_operands()
    }

    fn run_op(&mut self) -> OpResult {
        let intent_count = self.change.intents.len();
        (OPS[self.step.op.index].run)(self)?;
        // A port changes the inactive branches as text, and is verified with another toolkit.
        if self.change.intents.len() > intent_count
            && self.step.op.properties.contains(&Property::EditsCode)
            && self.run.rules.target.is_none()
        {
            self.request_other_builds(self.node);
        }
        Ok(())
    }

    /// Requests the parses in which the code around `node` differs. The edit is then planned
    /// and verified in those builds too.
    pub(super) fn request_other_builds(&mut self, node: Node<'p>) {
        let code = node.find_expansions().first().copied().unwrap_or(node);
        let function = code.enclosing_function().unwrap_or(code);
        let mut unparsed = Vec::new();
        if self.registry.requested_functions.insert(function.id) {
            unparsed = builds::find_unparsed_text(function);
        }
        if code.is(NodeFlag::Expression) {
            let visited = &mut self.registry.requested_declarations;
            unparsed.extend(builds::find_unparsed_declarations(code, visited));
        }
        self.registry.unread_branches.extend(unparsed);
    }

    fn step_applies(&self) -> Result<bool, RefusalReason> {
        self.step_applies_to(self.node)
    }

    /// `node` is the match or another of the same rule.
    pub(super) fn step_applies_to(&self, node: Node<'p>) -> Result<bool, RefusalReason> {
        let Some(condition) = &self.step.condition else { return Ok(true) };
        Ok(!self.run.render(self.rule, condition, node, &self.bound, false)?.is_empty())
    }

    fn run_on_each(&mut self, list: &Template) -> OpResult {
        let (matched, outer) = (self.node, self.bound.len());
        let Some(sort) = list.reads.listed else { return Ok(()) };
        let ids = self.run.render(self.rule, list, matched, &self.bound, false)?;
        let items = ids
            .split(' ')
            .filter_map(|id| self.run.program.try_node(NodeId::from_index(id.parse().ok()?)));
        for item in items {
            let own = crate::fields::FactKind::of(self.rule.on);
            let entry = self.rule.entry(matched).map(|entry| Bound::Text(entry.to_string()));
            self.bound.push((sort.word(), Bound::Fact(sort, item)));
            if sort.word() != self.rule.on.get_binding_name() {
                self.bound.push((self.rule.on.get_binding_name(), Bound::Fact(own, matched)));
            }
            self.bound.extend(entry.map(|entry| ("entry", entry)));
            self.node = item;
            let job = Job::Site(self.change.rule, self.step_index, item.site());
            // Each match says for itself why it is refused.
            let is_shared = self.step.op.name != "refuse";
            if self.step_applies()? && (!is_shared || self.owns(job)?) {
                self.run_op()?;
            }
            self.node = matched;
            self.bound.truncate(outer);
        }
        Ok(())
    }
}
