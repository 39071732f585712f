//! Checks that no write changes an operand between two points at which a fix takes it to be the same.

use super::{OpContext, OpResult};
use crate::change::RefusalReason;
use crate::matches::quote_match;
use crate::pattern::{Capture, Match, WILDCARD, include_conversions, strip_transparent};
use crate::syntax::{find_partner, get_token, tokenize};
use crate::text::{Piece, Text};
use cudaxform_analysis::{is_private_variable, may_alias};
use cudaxform_facts::{Kind, Node, NodeFlag, Role, TypeKind};

impl<'p> OpContext<'_, 'p> {
    /// Two occurrences of a metavariable differ if a part of it is assigned between them.
    pub(super) fn check_repeated_operands(&self, found: &Match<'p>) -> OpResult {
        let nodes = || found.get_captured_nodes().filter(|(name, _)| *name != WILDCARD);
        let targets: Vec<_> = nodes().filter(|(_, node)| node.assigned_value().is_some()).collect();
        for (name, first) in nodes().filter(|_| !targets.is_empty()) {
            let mut later = nodes().filter(|(other, node)| *other == name && node.id > first.id);
            let is_changed_before = |second: Node<'p>| {
                let assignments = targets.iter().filter_map(|(_, it)| Some((*it, it.parent()?)));
                let mut between = assignments.filter(|(_, it)| {
                    (it.id > first.id || it.contains(first))
                        && it.id < second.id
                        && !it.contains(second)
                });
                between.any(|(target, _)| {
                    let mut parts = first.subtree().skip(1).map(Capture::Expression);
                    parts.any(|part| {
                        part.is_same_as(&Capture::Expression(target), &self.run.effects)
                    })
                })
            };
            if let Some((_, second)) = later.find(|(_, second)| is_changed_before(*second)) {
                let reason = format!(
                    "{} is not the same operand twice, since the match assigns a part of it",
                    quote_match(second)
                );
                return Err(RefusalReason::by_hand(second.position(), reason));
            }
        }
        Ok(())
    }

    /// A fix that evaluates a repeated operand less often relies on the code between its occurrences.
    pub(super) fn check_merged_operands(&self, found: &Match<'p>, text: &Text<'p>) -> OpResult {
        let nodes: Vec<_> = found.get_captured_nodes().collect();
        for (index, &(name, first)) in nodes.iter().enumerate() {
            let occurrences = || nodes.iter().filter(|it| it.0 == name).map(|it| it.1);
            let is_first = nodes[..index].iter().all(|it| it.0 != name);
            let is_list = matches!(found.get_capture(name), Some(Capture::List(_)));
            let copy_count =
                text.spliced().filter(|&it| occurrences().any(|own| own == it)).count();
            if !is_first || is_list || name == WILDCARD || copy_count >= occurrences().count() {
                continue;
            }
            let mut reads = occurrences().filter(|it| !get_read_parts(*it).is_empty());
            let changed = reads.find_map(|second| {
                let mut between = nodes.iter().filter(|it| it.0 != name).map(|it| it.1);
                let writer = between.find(|&code| {
                    (first.id..second.id).contains(&code.id)
                        && self.run.effects.may_interfere(code, second)
                })?;
                Some((writer, second))
            });
            if let Some((writer, second)) = changed {
                let [operand, writer] = [second, writer].map(quote_match);
                let reason = format!(
                    "{operand} is not the same operand twice, since {writer} may change it"
                );
                return Err(RefusalReason::by_hand(second.position(), reason));
            }
        }
        Ok(())
    }
}

/// Refuses `text` if it assigns one operand and later evaluates another that may read it.
pub(super) fn check_reads_after_writes(text: &Text<'_>) -> OpResult {
    for (index, piece) in text.0.iter().enumerate() {
        let &Piece::Code { node: target, .. } = piece else { continue };
        let [before, after] =
            [&text.0[..index], &text.0[index + 1..]].map(|it| Text(it.to_vec()).outline());
        let Some(path) = find_assigned_path(&before, &after) else { continue };
        if path.is_empty() && include_conversions(target).parent().is_some_and(Node::is_write) {
            continue;
        }
        let ends_statement =
            |piece: &Piece<'_>| matches!(piece, Piece::Literal(it) if it.contains(';'));
        let later = text.0[index..].iter().skip_while(|piece| !ends_statement(piece));
        let mut operands = later.filter_map(|piece| match piece {
            Piece::Code { node, .. } if node.role() == Role::Argument => Some(*node),
            _ => None,
        });
        let reads_target = |&operand: &Node<'_>| {
            get_read_parts(operand).iter().any(|&it| may_be_written(it, target, &path))
        };
        if let Some(operand) = operands.find(reads_target) {
            let [read, written] = [operand, target].map(quote_match);
            let reason = format!("{read} would be evaluated after the fix assigns {written}");
            let remedy = "put its value, or its address, in a variable first";
            return Err(RefusalReason::new(operand.position(), reason, remedy));
        }
    }
    Ok(())
}

/// If the operand between `before` and `after` is assigned or leads to what is: the tokens that lead
/// there, such as `.` and `x`.
fn find_assigned_path(before: &str, after: &str) -> Option<Vec<String>> {
    let (before, after) = (tokenize(before.as_bytes()), tokenize(after.as_bytes()));
    let is_step = |token: &[u8]| matches!(token, b"++" | b"--");
    let assigns = |token: &[u8]| {
        token.ends_with(b"=") && !matches!(token, b"==" | b"!=" | b"<=" | b">=") || is_step(token)
    };
    let mut length = 0;
    loop {
        length = match after.get(length).copied() {
            Some(b"." | b"->") => length + 2,
            Some(b"[") => find_partner(|at| get_token(&after, at), length)? + 1,
            _ => break,
        };
    }
    let is_dereferenced = before.last() == Some(&&b"*"[..]);
    let path =
        is_dereferenced.then_some(&b"*"[..]).into_iter().chain(after.iter().take(length).copied());
    (before.last().is_some_and(|it| is_step(it)) || after.get(length).is_some_and(|it| assigns(it)))
        .then(|| path.map(|token| String::from_utf8_lossy(token).into_owned()).collect())
}

/// Whether an assignment to what `path` reaches from `target` may change the lvalue `read`.
fn may_be_written<'p>(read: Node<'p>, target: Node<'p>, path: &[String]) -> bool {
    let target = strip_transparent(target);
    match path {
        [] => read.object().is_some_and(|it| may_alias(it, target)) || may_alias(read, target),
        [access, member, ..] if access == "." || access == "->" => {
            let is_whole = read.ty().shape() == TypeKind::Record;
            let whole =
                read.operand(0).filter(|_| read.kind() == Kind::Member && read.word() == member);
            whole
                .or(is_whole.then_some(read))
                .is_some_and(|it| access == "->" || may_alias(it, target))
        }
        _ => read.ty().is_same_as(target.ty().element()) && !is_private_variable(read),
    }
}

/// The lvalues that the original loads when it evaluates `operand`.
fn get_read_parts(operand: Node<'_>) -> Vec<Node<'_>> {
    let parts = include_conversions(operand).subtree();
    let is_copied = |part: &Node<'_>| {
        part.is(NodeFlag::LValue) && part.parent().is_some_and(|it| it.is(NodeFlag::Implicit))
    };
    parts
        .filter(|part| (part.is(NodeFlag::Loaded) || is_copied(part)) && !part.is_folded())
        .collect()
}
