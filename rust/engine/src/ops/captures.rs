//! Checks that a fix evaluates what a pattern captured as often as the original did, and in order.

use super::jumps::find_statement_copies;
use super::stale_reads::check_reads_after_writes;
use super::{OpContext, OpResult};
use crate::change::RefusalReason;
use crate::difference::Difference;
use crate::matches::quote_match;
use crate::pattern::{Capture, Match, WILDCARD, include_conversions};
use crate::syntax::{self, Evaluation, Macros, OperandUse};
use crate::text::{Piece, Text};
use cudaxform_analysis::builds;
use cudaxform_facts::{Kind, Node, NodeFlag, Role, TypeKind};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;

/// One copy of captured code in the new text.
struct CopiedCode<'p> {
    node: Node<'p>,
    /// The index of its piece.
    index: usize,
    /// None for a statement.
    usage: Option<OperandUse>,
}

impl<'p> OpContext<'_, 'p> {
    pub(super) fn check_captures(&mut self, text: &Text<'p>) -> OpResult {
        if self.found.is_some() || self.rule.has_fix {
            let names = self.rule.pattern.new_names.iter().cloned().collect();
            self.declare_difference(Difference::GlobalNames(names));
            if !self.rule.pattern.allows_retype {
                self.declare_difference(Difference::SameConversions);
            }
        }
        let Some(found) = self.found else {
            let operands: Vec<_> = match self.node.kind() {
                _ if !self.node.is(NodeFlag::Expression) && self.node.kind() != Kind::MacroUse => {
                    Vec::new()
                }
                _ if text.spliced().any(|node| node == self.node) => vec![self.node],
                Kind::MacroUse => self
                    .node
                    .find_macro_arguments()
                    .iter()
                    .filter_map(|it| it.first().copied())
                    .collect(),
                _ if self.rule.on != crate::On::Expression && text.spliced().next().is_none() => {
                    Vec::new()
                }
                _ => self.node.children().filter(|child| child.is(NodeFlag::Expression)).collect(),
            };
            self.evaluate(text, operands);
            return Ok(());
        };
        found
            .expanded_leaves
            .iter()
            .try_for_each(|&leaf| self.require_same_in_every_build(leaf))?;
        self.check_macro_boundaries(found)?;
        self.check_constrained_types(found)?;
        super::jumps::check_jump_targets(self.node, found, text)?;
        let all_evaluations = self.classify_captures(found);
        // Of several occurrences, the surest counts.
        let evaluations: FxHashMap<_, _> = (all_evaluations.iter())
            .map(|(&node, all)| (node, all.first().copied().unwrap_or(Evaluation::Once)))
            .collect();
        let copies = collect_copies(found, text);
        let is_whole_copied = text
            .spliced()
            .any(|node| node == self.node || self.node.find_expansions().contains(&node));
        let removed =
            evaluations.iter().filter(|(_, it)| **it != Evaluation::Never).map(|(node, _)| *node);
        let mut removed: Vec<_> = removed.filter(|node| node.role() != Role::Body).collect();
        removed.sort_by_key(|node| node.id);
        removed.extend(is_whole_copied.then_some(self.node));
        self.evaluate_like(text, removed, |node| evaluations.get(&node).copied());
        for copy in &copies {
            let Some((usage, &old)) = copy.usage.zip(evaluations.get(&copy.node)) else { continue };
            let uses = copies.iter().filter(|it| it.node == copy.node).filter_map(|it| it.usage);
            let new: BTreeSet<_> = uses.map(|usage| usage.evaluation).collect();
            let is_kept = new.len() > 1 && all_evaluations[&copy.node] == new;
            if !is_kept && !self.is_assigned_in_both_branches(found, copy.node) {
                self.check_evaluation(copy.node, old, usage.evaluation)?;
            }
        }
        let has_counter =
            |node: &Node<'p>| node.text().is_some_and(|it| it.contains("__COUNTER__"));
        let is_repeated = |node: &Node<'p>| copies.iter().filter(|it| it.node == *node).count() > 1;
        if let Some(node) = copies.iter().map(|it| it.node).filter(is_repeated).find(has_counter) {
            let reason = "the fix would repeat `__COUNTER__`, and each copy has another value";
            return Err(RefusalReason::by_hand(node.position(), reason));
        }
        self.check_repeated_operands(found)?;
        self.check_merged_operands(found, text)?;
        check_reads_after_writes(text)?;
        self.check_statement_counts(found, text)?;
        self.check_macro_argument_counts(found, text)?;
        self.check_copy_order(&copies, &evaluations, text)
    }

    /// `leaf` comes from a macro, and matched a literal or a name that the fix relies on.
    fn require_same_in_every_build(&mut self, leaf: Node<'p>) -> OpResult {
        let mut variants = builds::find_variants(leaf);
        variants.unparsed.retain(|&at| !crate::audit::is_dead(self.run, at));
        self.registry.unread_branches.extend(&variants.unparsed);
        let never_defined = &self.run.rules.never_defined;
        let overridable =
            variants.overridable_macros.iter().find(|name| !never_defined.contains(name));
        let (reason, remedy) = match overridable.filter(|_| leaf.kind() == Kind::Literal) {
            Some(name) => (
                format!(
                    "the pattern matches the default of `{name}`, which a command line can override"
                ),
                format!("pass `--never-defined {name}`, or list the macro in `never_defined`"),
            ),
            None if leaf.kind() == Kind::Literal && !variants.unparsed.is_empty() => (
                format!(
                    "{} has another definition in a branch that could not be parsed",
                    quote_match(leaf)
                ),
                crate::audit::get_branch_remedy(leaf.program, variants.unparsed[0]),
            ),
            None => return Ok(()),
        };
        Err(RefusalReason::new(leaf.position(), reason, remedy))
    }

    /// How often the pattern evaluates each captured node, in each occurrence of its metavariable.
    fn classify_captures(&self, found: &Match<'p>) -> FxHashMap<Node<'p>, BTreeSet<Evaluation>> {
        let source = &self.rule.pattern.alternatives[found.alternative].source;
        let tokens = syntax::tokenize(source.as_bytes());
        let macros = Macros::new(self.run.program, self.node.position().file);
        let classify = |name: &str| {
            let is_occurrence = |&index: &usize| {
                str::from_utf8(tokens[index])
                    .is_ok_and(|it| it.starts_with('$') && it.trim_start_matches('$') == name)
            };
            let uses = (0..tokens.len())
                .filter(is_occurrence)
                .map(|it| syntax::analyze_operand(&tokens, it, macros));
            uses.map(|usage| usage.evaluation).collect::<BTreeSet<_>>()
        };
        let mut by_name = FxHashMap::default();
        let nodes = found.get_captured_nodes();
        nodes
            .map(|(name, node)| {
                (node, by_name.entry(name).or_insert_with(|| classify(name)).clone())
            })
            .collect()
    }

    /// The checks for an operand that the original does not evaluate exactly once.
    fn check_evaluation(&mut self, node: Node<'p>, old: Evaluation, new: Evaluation) -> OpResult {
        match (old, new) {
            (_, Evaluation::Never) => Ok(()),
            (Evaluation::Conditionally, Evaluation::Once) => {
                self.require_pure(node, "be evaluated under no condition")?;
                let is_guarded = self.node.kind() != Kind::MacroUse && node.subtree().any(may_trap);
                if is_guarded { Err(report_lost_guard(node)) } else { Ok(()) }
            }
            (Evaluation::InLoop, Evaluation::Once) | (Evaluation::Once, Evaluation::InLoop) => {
                self.require_pure(node, "be evaluated another number of times")?;
                // The address of an array depends only on its indices.
                let is_array = node.ty().shape() == TypeKind::Array && node.object().is_some();
                let mut parts =
                    node.subtree().filter(|&it| if is_array { is_loaded(it) } else { it == node });
                if !parts.any(|part| self.run.effects.may_interfere(self.node, part)) {
                    // A loop may run no iteration.
                    let is_guarded = old == Evaluation::InLoop
                        && self.is_in_loop_body(node)
                        && may_trap_when_loaded(node);
                    return if is_guarded { Err(report_lost_guard(node)) } else { Ok(()) };
                }
                let reason = format!(
                    "{} would move across the boundary of a loop that may change its value",
                    quote_match(node)
                );
                Err(RefusalReason::new(
                    node.position(),
                    reason,
                    "put its value in a variable first",
                ))
            }
            (Evaluation::Repeatedly, _) => {
                self.require_pure(node, "be evaluated another number of times")
            }
            _ => Ok(()),
        }
    }

    /// Whether the match is an `if`, and all that either branch does is to assign `operand`.
    fn is_assigned_in_both_branches(&self, found: &Match<'p>, operand: Node<'p>) -> bool {
        let name = found.get_captured_nodes().find(|it| it.1 == operand).map(|it| it.0);
        let is_assigned_by = |branch: Node<'p>| {
            let is_whole = |it: Node<'p>| {
                it == branch || it.parent() == Some(branch) && branch.children().count() == 1
            };
            let mut targets = found.get_captured_nodes().filter(|it| Some(it.0) == name);
            targets
                .any(|(_, it)| it.assigned_value().is_some() && it.parent().is_some_and(is_whole))
        };
        let branches = self.node.children_as(Role::Body);
        self.node.kind() == Kind::If && branches.filter(|&it| is_assigned_by(it)).count() == 2
    }

    fn is_in_loop_body(&self, node: Node<'p>) -> bool {
        let mut ancestors = node.ancestors().take_while(|outer| outer.id > self.node.id);
        ancestors.any(|it| {
            it.role() == Role::Body && it.parent().is_some_and(|it| it.kind() == Kind::Loop)
        })
    }

    fn check_statement_counts(&mut self, found: &Match<'p>, text: &Text<'p>) -> OpResult {
        for (name, capture) in &found.captures {
            let is_first =
                found.get_capture(name).is_some_and(|first| std::ptr::eq(first, capture));
            for item in capture.get_items().iter().filter(|_| is_first || *name == WILDCARD) {
                let &Capture::Statement(statement) = item else { continue };
                let outcome = match find_statement_copies(statement, text).count() {
                    0 => "be removed",
                    1 => continue,
                    _ => "be repeated",
                };
                let jumps =
                    statement.subtree().any(|it| matches!(it.kind(), Kind::Jump | Kind::Return));
                if jumps || !self.run.effects.is_pure(statement) {
                    let reason = format!(
                        "{} may have a side effect, and would {outcome}",
                        quote_match(statement)
                    );
                    let remedy = "use each statement metavariable once in the fix";
                    return Err(RefusalReason::new(statement.position(), reason, remedy));
                }
            }
        }
        Ok(())
    }

    /// An argument that this build does not expand as an expression is judged by its text.
    fn check_macro_argument_counts(&self, found: &Match<'p>, text: &Text<'p>) -> OpResult {
        let outline = text.outline();
        for item in found.captures.iter().flat_map(|(_, capture)| capture.get_items()) {
            let &Capture::MacroArgument(macro_use, index) = item else { continue };
            let argument = macro_use.get_macro_argument_text(index).unwrap_or_default();
            let tokens = syntax::tokenize(argument.as_bytes());
            if is_split_by_body(macro_use, index, &argument) {
                let reason = format!(
                    "the macro's body binds a part of `{argument}` to another operator, and the fix would not"
                );
                return Err(RefusalReason::by_hand(macro_use.position(), reason));
            }
            let may_write =
                tokens.iter().any(|token| matches!(*token, b"(" | b"=" | b"++" | b"--"));
            if may_write && outline.matches(&argument).count() != 1 {
                let reason = format!(
                    "`{argument}` may have a side effect, and would be repeated or removed"
                );
                return Err(RefusalReason::new(
                    macro_use.position(),
                    reason,
                    "put its value in a variable first",
                ));
            }
        }
        Ok(())
    }

    fn check_copy_order(
        &self,
        copies: &[CopiedCode<'p>],
        evaluations: &FxHashMap<Node<'p>, Evaluation>,
        text: &Text<'p>,
    ) -> OpResult {
        let is_conditional =
            |copy: &CopiedCode<'p>| evaluations.get(&copy.node) == Some(&Evaluation::Conditionally);
        let pairs = copies.iter().enumerate().flat_map(|(index, first)| {
            copies[index + 1..].iter().map(move |second| (first, second))
        });
        for (first, second) in pairs.filter(|(a, b)| a.node != b.node && a.index != b.index) {
            // The order of a macro's arguments is that of their text, and not of their expansion.
            let is_swapped = match self.node.kind() {
                Kind::MacroUse => second.node.position() < first.node.position(),
                // A pack is captured in the template, and the other operands in its instance.
                _ if first.node.root() != second.node.root() => {
                    second.node.anchor().id < first.node.anchor().id
                }
                _ => second.node.id < first.node.id && second.node.role() != Role::Callee,
            };
            let is_swapped = is_swapped && !(is_conditional(first) && is_conditional(second));
            let is_unsequenced = first.usage.zip(second.usage).is_some_and(|(a, b)| {
                let has_write =
                    || [first, second].iter().any(|it| it.node.subtree().any(Node::is_write));
                b.evaluation == Evaluation::Once
                    && (are_sequenced(first.node, second.node)
                        || (!(a.is_delimited && b.is_delimited) && has_write()))
                    && !Text(text.0[first.index..second.index].to_vec()).outline().contains(';')
            });
            let may_skip = |jumping: Node<'p>, other: Node<'p>| {
                let mut nodes = jumping.walk(|it| it.kind() != Kind::Function);
                nodes.any(|it| matches!(it.kind(), Kind::Jump | Kind::Return))
                    && !self.run.effects.is_pure(other)
            };
            if is_swapped
                && (may_skip(first.node, second.node) || may_skip(second.node, first.node))
            {
                let [one, other] = [first, second].map(|copy| quote_match(copy.node));
                let reason = format!(
                    "{one} and {other} would be exchanged, and one may jump past a side effect of the other"
                );
                return Err(RefusalReason::by_hand(first.node.position(), reason));
            }
            if (is_swapped || is_unsequenced)
                && self.run.effects.may_interfere(
                    include_conversions(first.node),
                    include_conversions(second.node),
                )
            {
                let [one, other] = [first, second].map(|copy| quote_match(copy.node));
                let reason = format!(
                    "{one} and {other} would be evaluated in another order, and a side effect of one may change the other"
                );
                return Err(RefusalReason::new(
                    first.node.position(),
                    reason,
                    "put their values in variables first",
                ));
            }
        }
        Ok(())
    }
}

/// Whether `argument` has an operator, and the macro puts another beside its parameter `index`.
fn is_split_by_body(macro_use: Node<'_>, index: usize, argument: &str) -> bool {
    let macros = Macros::new(macro_use.program, macro_use.position().file);
    let invocation = format!("{}({}_)", macro_use.word(), "_,".repeat(index));
    let tokens = syntax::tokenize(invocation.as_bytes());
    let is_type = argument.ends_with(['*', '&', '>']);
    !is_type
        && syntax::get_precedence(argument.as_bytes(), macros) < syntax::Precedence::Postfix
        && !syntax::analyze_operand(&tokens, tokens.len() - 2, macros).is_delimited
}

fn report_lost_guard(node: Node<'_>) -> RefusalReason {
    let reason =
        format!("{} would be evaluated without the condition that guards it", quote_match(node));
    RefusalReason::by_hand(node.position(), reason)
}

fn is_loaded(node: Node<'_>) -> bool {
    node.is(NodeFlag::Loaded) && node.ty().shape() != TypeKind::Array
}

/// Whether `operand` divides, calls or loads in a way that may be undefined. An address is not loaded.
fn may_trap_when_loaded(operand: Node<'_>) -> bool {
    let is_evaluated = |node: &Node<'_>| !node.is(NodeFlag::LValue) || is_loaded(*node);
    include_conversions(operand).subtree().filter(is_evaluated).any(may_trap)
}

/// Whether evaluating `node` itself is undefined for some values of its operands.
fn may_trap(node: Node<'_>) -> bool {
    let is_integer_division = matches!(node.word(), "/" | "%") && node.ty().bits() > 0;
    match node.kind() {
        Kind::Subscript | Kind::Operator => true,
        Kind::Unary => node.word() == "*",
        Kind::Member => node.anchor().previous().text() == "->",
        Kind::Call => {
            node.symbol().is_none_or(|it| !cudaxform_analysis::is_pure_name(it.qualified_name()))
        }
        Kind::Binary => is_integer_division && node.operand(1).and_then(Node::constant).is_none(),
        _ => false,
    }
}

/// Whether the language fixes the order in which the original evaluates the two.
fn are_sequenced<'p>(first: Node<'p>, second: Node<'p>) -> bool {
    first.ancestors().find(|outer| outer.contains(second)).is_some_and(|common| {
        matches!(common.kind(), Kind::Block | Kind::If | Kind::Conditional)
            || (common.kind() == Kind::Binary && matches!(common.word(), "," | "&&" | "||"))
    })
}

/// In the order of the new text.
fn collect_copies<'p>(found: &Match<'p>, text: &Text<'p>) -> Vec<CopiedCode<'p>> {
    let indices = (0..text.0.len()).filter(|&index| matches!(text.0[index], Piece::Code { .. }));
    let expressions = indices
        .zip(text.analyze_splices())
        .filter(|(_, (_, it))| it.evaluation != Evaluation::Never);
    let mut copies: Vec<_> = expressions
        .map(|(index, (node, usage))| CopiedCode { node, index, usage: Some(usage) })
        .collect();
    for item in found.captures.iter().flat_map(|(_, capture)| capture.get_items()) {
        if let &Capture::Statement(node) = item {
            copies.extend(find_statement_copies(node, text).map(|index| CopiedCode {
                node,
                index,
                usage: None,
            }));
        }
    }
    copies.sort_by_key(|copy| copy.index);
    copies
}
