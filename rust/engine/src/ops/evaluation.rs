//! Checks that a change evaluates each operand as often as the original did, and in its order.

use super::{OpContext, OpResult};
use crate::change::RefusalReason;
use crate::pattern::include_conversions;
use crate::syntax::{Evaluation, OperandUse};
use crate::text::Text;
use cudaxform_analysis::{Answer, builds};
use cudaxform_facts::{Node, Role};
use rustc_hash::{FxHashMap, FxHashSet};

fn with_ancestors(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    std::iter::once(node).chain(node.ancestors())
}

impl<'p> OpContext<'_, 'p> {
    /// Notes that `text` will be evaluated instead of `removed`.
    pub(super) fn evaluate(
        &mut self,
        text: &Text<'p>,
        removed: impl IntoIterator<Item = Node<'p>>,
    ) {
        self.evaluate_like(text, removed, |_| None);
    }

    /// The same, where `get_original` tells how often the original evaluates an expression.
    pub(super) fn evaluate_like(
        &mut self,
        text: &Text<'p>,
        removed: impl IntoIterator<Item = Node<'p>>,
        get_original: impl Fn(Node<'p>) -> Option<Evaluation>,
    ) {
        for (node, mut usage) in text.analyze_splices() {
            self.operands.is_order_checked |= get_original(node).is_some();
            // A rule that puts its whole match under a condition or in a loop intends that.
            let is_intended = node == self.node || get_original(node) == Some(usage.evaluation);
            if is_intended && usage.evaluation <= Evaluation::InLoop {
                usage.evaluation = Evaluation::Once;
            }
            self.operands
                .copied
                .extend((usage.evaluation != Evaluation::Never).then_some((node, usage)));
        }
        let count = self.operands.removed.len();
        self.operands.removed.extend(removed);
        if self.operands.removed.len() > count && !text.is_empty() {
            self.operands.literals.push(text.outline());
        }
    }

    /// Whether `expression` has side effects in any build. Requests the parses that would tell.
    pub(super) fn has_side_effects(&mut self, expression: Node<'p>) -> Answer {
        self.run.effects.has_side_effects(expression).or(|| {
            let mut unparsed = builds::find_variants(expression).unparsed;
            unparsed.retain(|&at| !crate::audit::is_dead(self.run, at));
            self.registry.unread_branches.extend(&unparsed);
            unparsed.first().map_or(Answer::No, |&location| {
                let reason = "it depends on a branch that could not be parsed".to_owned();
                cudaxform_analysis::Unknown { location, reason }.into()
            })
        })
    }

    /// Refuses the change unless `expression` is pure. `consequence` follows "would".
    pub(super) fn require_pure(&mut self, expression: Node<'p>, consequence: &str) -> OpResult {
        let is_capture = self.found.is_some() || self.rule.has_fix;
        let evaluated = if is_capture { include_conversions(expression) } else { expression };
        let answer = self.has_side_effects(evaluated);
        let (text, remedy) =
            (|| expression.text().unwrap_or_default(), "put its value in a variable first");
        let (reason, remedy) = match answer {
            Answer::No => return Ok(()),
            Answer::Yes => (
                format!("`{}` has a side effect, and would {consequence}", text()),
                remedy.to_owned(),
            ),
            Answer::Unknown(unknown) => (
                format!(
                    "`{}` may have a side effect, and would {consequence}: {}",
                    text(),
                    unknown.reason
                ),
                format!("{remedy}, or list a function that has no side effect in `[assume] pure`"),
            ),
        };
        Err(RefusalReason::new(expression.position(), reason, remedy))
    }

    pub(super) fn check_operands(&mut self) -> OpResult {
        let operands = std::mem::take(&mut self.operands);
        let removed: FxHashSet<_> = operands.removed.iter().copied().collect();
        let mut copy_counts = FxHashMap::<Node<'p>, usize>::default();
        operands.copied.iter().for_each(|&(node, _)| *copy_counts.entry(node).or_default() += 1);
        for (index, &(node, usage)) in operands.copied.iter().enumerate() {
            let copy_count: usize =
                with_ancestors(node).filter_map(|it| copy_counts.get(&it)).sum();
            let stays = !with_ancestors(node).any(|outer| removed.contains(&outer));
            if copy_count + usize::from(stays) > 1 || usage.evaluation >= Evaluation::InLoop {
                self.require_pure(node, "be evaluated twice")?;
            } else if usage.evaluation == Evaluation::Conditionally {
                self.require_pure(node, "be evaluated only under a condition")?;
            }
            if !stays && !operands.is_order_checked {
                self.check_order((node, usage), &operands.copied[index + 1..])?;
            }
        }
        let partly_copied = copy_counts.keys().flat_map(|node| node.ancestors()).collect();
        let kept = KeptOperands { copy_counts, partly_copied, literals: &operands.literals };
        operands.removed.iter().try_for_each(|&node| self.check_removal(node, &kept))
    }

    /// `later` are the copies that follow that of `node` in the new text.
    fn check_order(
        &self,
        (node, usage): (Node<'p>, OperandUse),
        later: &[(Node<'p>, OperandUse)],
    ) -> OpResult {
        let parent = node.converted().parent();
        let siblings = later.iter().take_while(|(other, _)| other.converted().parent() == parent);
        for &(other, other_usage) in siblings.filter(|(other, _)| *other != node) {
            // A launch evaluates its callee after its configuration.
            let is_swapped = other.id < node.id && other.role() != Role::Callee;
            // Compilers order the operands of an operator differently from arguments.
            let is_unsequenced = !(usage.is_delimited && other_usage.is_delimited);
            if is_swapped || is_unsequenced {
                self.check_interference(node, other)?;
            }
        }
        Ok(())
    }

    /// Refuses if the order in which `first` and `second` are evaluated may matter.
    pub(super) fn check_interference(&self, first: Node<'p>, second: Node<'p>) -> OpResult {
        if !self.run.effects.may_interfere(first, second) {
            return Ok(());
        }
        let at = first.position();
        let [first, second] = [first, second].map(|it| it.text().unwrap_or_default());
        let reason = format!(
            "`{first}` and `{second}` would be evaluated in another order, and a side effect of one may change the other"
        );
        Err(RefusalReason::new(at, reason, "put their values in variables first"))
    }

    fn check_removal(&mut self, node: Node<'p>, kept: &KeptOperands<'_, 'p>) -> OpResult {
        let Some(text) = node.text() else { return Ok(()) };
        if with_ancestors(node.written()).any(|outer| kept.copy_counts.contains_key(&outer))
            || kept.literals.iter().any(|literal| literal.contains(&text))
        {
            return Ok(());
        }
        // A rule that takes an expression apart and keeps a part answers for the outer operation.
        if kept.partly_copied.contains(&node) {
            return node.children().try_for_each(|part| self.check_removal(part, kept));
        }
        self.require_pure(node, "no longer be evaluated")
    }
}

/// What the new text retains of the original expressions.
struct KeptOperands<'a, 'p> {
    copy_counts: FxHashMap<Node<'p>, usize>,
    /// The ancestors of the copied expressions.
    partly_copied: FxHashSet<Node<'p>>,
    literals: &'a [String],
}
