//! Checks that each expression and statement keeps its parent.
//!
//! Regions must nest as the syntax tree does: a node that is written in a replacement or a splice
//! has no child outside it. Otherwise an operator has bound across the region's edge.

use super::comparison::{Comparison, Fault};
use super::tokens::{Provenance, TokenId};
use super::trees::{TreePair, get_own_token, identify_node};
use crate::change::RefusalReason;
use crate::source_map::{RegionId, RegionKind};
use cudaxform_facts::{Kind, Node, NodeFlag, Role};
use rustc_hash::FxHashSet;

fn is_code(node: Node<'_>) -> bool {
    node.is(NodeFlag::Expression) || node.role() == Role::Body
}

/// A default argument is instantiated only while a call omits it, so its tree may differ.
fn is_instance_default(node: Node<'_>) -> bool {
    node.is(NodeFlag::Instance) && node.ancestors().any(|outer| outer.kind() == Kind::Param)
}

/// A label is no parent: text that is inserted after it takes over its statement.
fn get_written_ancestors(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    node.ancestors().filter(|&outer| outer.kind() != Kind::Label && get_own_token(outer).is_some())
}

impl<'p> Comparison<'p> {
    pub fn check_nesting(&mut self, pair: &TreePair<'p>, faults: &mut Vec<Fault>) {
        let new_ids: FxHashSet<_> =
            pair.root.subtree().filter_map(|node| pair.get_id(node)).collect();
        for node in pair.root.subtree().filter(|&node| is_code(node) && !is_instance_default(node))
        {
            let Some(own) = pair.get_provenance(node) else { continue };
            let suspects = match self.is_parent_kept(pair, &new_ids, node, own) {
                Some(true) => self.find_split_region(pair, &new_ids, node, own),
                Some(false) => Some(self.find_changes_beside(pair, node)),
                None => (self.find_crossed_region(pair, node, own))
                    .or_else(|| self.find_split_region(pair, &new_ids, node, own)),
            };
            let Some((suspects, position)) = suspects.zip(self.locate(node.position())) else {
                continue;
            };
            let line = self.quote_line(node.position());
            let (reason, remedy) = match node.role() {
                Role::Body => (
                    "a statement would move into or out of a branch or loop",
                    "put braces around the rule's text",
                ),
                _ => (
                    "an operand would bind to another operator",
                    "put parentheses around the rule's text, or around what it splices",
                ),
            };
            let reason = format!("after the change, {reason}: `{line}`");
            faults.push(Fault { obstacle: RefusalReason::new(position, reason, remedy), suspects });
        }
    }

    /// Compares the nearest ancestors that both trees have. None if `node` is new or moved, or has
    /// a new parent, which the regions must then justify.
    fn is_parent_kept(
        &mut self,
        pair: &TreePair<'p>,
        new_ids: &FxHashSet<TokenId>,
        node: Node<'p>,
        own: Provenance,
    ) -> Option<bool> {
        pair.find_counterparts(node).next()?;
        let mut ancestors = get_written_ancestors(node).enumerate();
        let (distance, parent) =
            ancestors.find(|&(_, outer)| pair.find_counterparts(outer).next().is_some())?;
        let is_kept = pair.find_counterparts(node).any(|old| {
            let mut ids = get_written_ancestors(old)
                .filter_map(|outer| identify_node(&mut self.old_tokens, outer));
            ids.find(|id| new_ids.contains(id)) == pair.get_id(parent)
        });
        let is_moved = pair.get_provenance(parent)?.regions != own.regions
            && self.get_regions(own).iter().any(|&id| self.find_splice(id).is_some());
        match is_kept {
            true => (distance == 0).then_some(true),
            false => (!is_moved).then_some(false),
        }
    }

    fn find_splice(&self, id: RegionId) -> Option<RegionId> {
        let map = self.edits.source_map;
        map.get_enclosing(id).find(|&each| map.get_region(each).kind == RegionKind::Splice)
    }

    /// The innermost replacement or splice around each region of a token.
    fn get_enclosures(&self, provenance: Provenance) -> impl Iterator<Item = RegionId> {
        let map = self.edits.source_map;
        self.get_regions(provenance).iter().filter_map(move |&id| {
            map.get_enclosing(id).find(|&each| {
                matches!(map.get_region(each).kind, RegionKind::Replacement | RegionKind::Splice)
            })
        })
    }

    fn is_within(&self, provenance: Provenance, region: RegionId) -> bool {
        let mut regions = self.get_regions(provenance).iter();
        regions.any(|&id| self.edits.source_map.get_enclosing(id).any(|each| each == region))
    }

    /// The changes of a region that holds the parent of `node` and not `node`.
    fn find_crossed_region(
        &self,
        pair: &TreePair<'p>,
        node: Node<'p>,
        own: Provenance,
    ) -> Option<Vec<usize>> {
        let parent = get_written_ancestors(node).next().filter(|&outer| is_code(outer))?;
        let is_known =
            |node| pair.is_inserted(node) || pair.find_counterparts(node).next().is_some();
        // A callee may be replaced by a cast or a type, whose brackets then hold the arguments.
        let is_bracketed = match parent.kind() {
            Kind::Cast => {
                get_own_token(parent)? != parent.tokens()?.first || parent.anchor().text() != "("
            }
            kind => matches!(kind, Kind::Construct | Kind::Unevaluated),
        };
        // Template arguments may be appended to a spliced name.
        if is_bracketed || node.role() == Role::Other || !is_known(node) || !is_known(parent) {
            return None;
        }
        let mut enclosures = self.get_enclosures(pair.get_provenance(parent)?);
        let crossed = enclosures.find(|&region| !self.is_within(own, region))?;
        Some(self.edits.get_changes(&[crossed]))
    }

    /// The changes of a region that was one node and is now several: a statement of which a branch
    /// controls only the start, or a comma expression that has become a list.
    fn find_split_region(
        &mut self,
        pair: &TreePair<'p>,
        new_ids: &FxHashSet<TokenId>,
        node: Node<'p>,
        own: Provenance,
    ) -> Option<Vec<usize>> {
        let region = if matches!(node.kind(), Kind::If | Kind::Loop) {
            let next = node.next_sibling().filter(|next| next.role() == Role::Body)?;
            let [last, first] = [node.tokens()?.last, next.tokens()?.first]
                .map(|token| self.new_tokens.trace(token.span()));
            let map = self.edits.source_map;
            let regions = self.get_regions(last).iter().flat_map(|&id| map.get_enclosing(id));
            let mut replacements =
                regions.filter(|&id| map.get_region(id).kind == RegionKind::Replacement);
            replacements.find(|&id| self.is_within(first, id) && !self.is_within(own, id))?
        } else {
            let splice = self.get_regions(own).iter().find_map(|&id| self.find_splice(id))?;
            let is_comma = |outer: &Node<'p>| outer.kind() == Kind::Binary && outer.word() == ",";
            let comma = pair.find_counterparts(node).next()?.parent().filter(is_comma)?;
            let copied = self.edits.source_map.get_region(splice);
            let position = comma.name_token()?.spelling()?;
            let is_copied = copied.file == position.file && copied.range.contains(&position.offset);
            let id = identify_node(&mut self.old_tokens, comma)?;
            (is_copied && !new_ids.contains(&id)).then_some(splice)?
        };
        Some(self.edits.get_changes(&[region]))
    }

    /// The changes in the text of the former parent of `node`.
    fn find_changes_beside(&self, pair: &TreePair<'p>, node: Node<'p>) -> Vec<usize> {
        let parent = pair.find_counterparts(node).find_map(|old| get_written_ancestors(old).next());
        parent.map_or_else(Vec::new, |parent| self.edits.find_changes_in(parent))
    }
}
