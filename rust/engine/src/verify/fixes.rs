//! Checks that the new text of a fix keeps the type of what it replaces, and that no declaration
//! captures a global name in it.

use super::comparison::{Comparison, Fault};
use super::conversions::RETYPE_REMEDY;
use super::trees::TreePair;
use crate::change::RefusalReason;
use crate::difference::Difference;
use crate::pattern::has_global_declaration;
use crate::source_map::{RegionId, RegionKind};
use cudaxform_facts::{Kind, Node, NodeFlag, Role, SymbolFlag, SymbolKind, TypeKind};
use indexmap::IndexMap;

impl<'p> Comparison<'p> {
    pub fn check_fixes(
        &mut self,
        pair: &TreePair<'p>,
        old_roots: &[Node<'p>],
        faults: &mut Vec<Fault>,
    ) {
        if !self.edits.has_fixes {
            return;
        }
        // By replacement, the outermost expression of each of its expansions.
        let mut results = IndexMap::<RegionId, Vec<Node<'p>>>::new();
        for node in pair.root.subtree() {
            let Some(own) = pair.get_provenance(node) else { continue };
            let map = self.edits.source_map;
            let regions = self.get_regions(own).iter().flat_map(|&id| map.get_enclosing(id));
            for id in regions.filter(|&id| map.get_region(id).kind == RegionKind::Replacement) {
                let nodes = results.entry(id).or_default();
                if nodes.last().is_none_or(|outer| !outer.contains(node)) {
                    nodes.push(node);
                }
            }
            faults.extend(self.check_array_length(pair, node));
            faults.extend(self.check_undefined_member(pair, node));
            if pair.is_inserted(node) {
                faults.extend(self.check_capture(node));
            }
            faults.extend(self.check_lost_conversion(pair, node));
        }
        for (id, nodes) in results {
            faults.extend(self.check_type(id, &nodes, old_roots));
        }
    }

    fn check_type(
        &self,
        id: RegionId,
        results: &[Node<'p>],
        old_roots: &[Node<'p>],
    ) -> Option<Fault> {
        let changes = &self.edits.source_map.get_region(id).changes;
        let mut originals: Vec<_> = (self.edits.get_differences(changes))
            .filter_map(|it| {
                if let Difference::SameType { node } = it {
                    Some(self.original.node(*node))
                } else {
                    None
                }
            })
            .filter(|old| old_roots.contains(&old.root()))
            .collect();
        originals.sort_by_key(|old| old.id);
        originals.dedup();
        let describe = |old: Node<'p>, new: Node<'p>| {
            let (old_type, new_type) = (old.ty(), new.ty());
            if old_type.is_dependent() || new_type.is_dependent() || !new.is(NodeFlag::Expression) {
                None
            } else if !self.edits.is_printed_alike(old_type.canonical(), new_type.canonical()) {
                Some(format!(
                    "have type `{}` instead of `{}`",
                    new_type.canonical(),
                    old_type.canonical()
                ))
            } else if !old.is(NodeFlag::LValue) {
                let gains_alias = new.is(NodeFlag::LValue) && is_bound_to_reference(new);
                gains_alias
                    .then(|| "bind a reference to an lvalue instead of a temporary".to_owned())
            } else {
                let is_read = old.only_reads()
                    && !is_bound_to_reference(old)
                    && !(old.role() == Role::Init && !old.is(NodeFlag::Loaded));
                let loses_object = !new.is(NodeFlag::LValue) && !is_read;
                loses_object.then(|| "be a temporary instead of an lvalue".to_owned())
            }
        };
        // Where a copy or a macro multiplies the expansions, the two lists cannot be paired.
        let is_paired = originals.len() == results.len();
        let (old, difference) = results.iter().enumerate().find_map(|(index, &new)| {
            let candidates = if is_paired { &originals[index..=index] } else { &originals };
            let differences: Option<Vec<_>> =
                candidates.iter().map(|&old| Some((old, describe(old, new)?))).collect();
            differences?.into_iter().next()
        })?;
        let reason =
            format!("after the fix, `{}` would {difference}", old.text().unwrap_or_default());
        Some(Fault {
            obstacle: RefusalReason::new(old.position(), reason, RETYPE_REMEDY),
            suspects: changes.clone(),
        })
    }

    /// A `static const` member needs a definition once a reference binds to it.
    fn check_undefined_member(&mut self, pair: &TreePair<'p>, new: Node<'p>) -> Option<Fault> {
        let is_bound =
            new.role() == Role::Argument && new.is(NodeFlag::LValue) && !new.is(NodeFlag::Loaded);
        let member = new.symbol().filter(|it| is_bound && it.kind() == SymbolKind::Variable)?;
        let call = new.parent().filter(|&it| pair.is_inserted(it))?;
        let is_undefined = member.is(SymbolFlag::Member)
            && new.is_folded()
            && !member.is(SymbolFlag::System)
            && member.entity().definitions().next().is_none();
        let position = self.locate(new.position()).filter(|_| is_undefined)?;
        let reason = format!(
            "after the fix, a reference would bind to `{}`, which has no definition",
            new.word()
        );
        let obstacle = RefusalReason::new(position, reason, "declare it `static constexpr`");
        Some(Fault { obstacle, suspects: self.find_authors(call.get_primary_token()) })
    }

    /// Clang accepts an array of variable length, and nvcc does not in device code.
    fn check_array_length(&self, pair: &TreePair<'p>, new: Node<'p>) -> Option<Fault> {
        let has_no_length = new.kind() == Kind::Variable
            && new.ty().has_component(|ty| {
                ty.shape() == TypeKind::Array && ty.get_array_length().is_none()
            });
        let old = pair.find_counterparts(new).take_while(|_| has_no_length).find(|old| {
            old.ty().shape() == TypeKind::Array
                && !old.ty().has_component(|ty| {
                    ty.shape() == TypeKind::Array && ty.get_array_length().is_none()
                })
        })?;
        let symbols = old.subtree().filter_map(Node::symbol);
        let suspects = symbols.flat_map(|symbol| self.edits.find_changes_of(symbol)).collect();
        let reason =
            format!("after the fix, the length of `{}` would not be a constant", old.word());
        let obstacle = RefusalReason::new(
            old.position(),
            reason,
            "call only `constexpr` functions in the fix",
        );
        Some(Fault { obstacle, suspects })
    }

    fn check_capture(&mut self, name: Node<'p>) -> Option<Fault> {
        let is_unqualified = matches!(name.kind(), Kind::Name | Kind::Member | Kind::TypeName)
            && !matches!(name.anchor().previous().text(), "." | "->" | "::" | "template");
        let symbol = name.symbol().filter(|it| is_unqualified && !it.is(SymbolFlag::System))?;
        let declared = self.new_tokens.trace(symbol.get_span());
        if declared.id.is_none() || (!symbol.is(SymbolFlag::Local) && symbol.scope().is_empty()) {
            return None;
        }
        let mut suspects = self.find_authors(name.anchor());
        suspects.retain(|change| {
            let mut differences = self.edits.get_differences(std::slice::from_ref(change));
            differences.any(|it| matches!(it, Difference::GlobalNames(names) if names.iter().any(|own| own == name.word())))
        });
        let position = self.locate(name.position()).filter(|_| !suspects.is_empty())?;
        if !has_global_declaration(
            self.original,
            name.word(),
            position.file,
            name.role() == Role::Callee,
        ) {
            return None;
        }
        let captor = match symbol.is(SymbolFlag::Local) {
            true => "a local declaration".to_owned(),
            false => format!("`{}`", symbol.qualified_name()),
        };
        let reason = format!(
            "`{}` in the fix would refer to {captor} instead of the global one",
            name.word()
        );
        let remedy =
            format!("write `::{}` in the fix, or rename the other declaration", name.word());
        Some(Fault { obstacle: RefusalReason::new(position, reason, remedy), suspects })
    }
}

/// Whether a reference that outlives the full expression may refer to the lvalue `node`.
fn is_bound_to_reference(node: Node<'_>) -> bool {
    let Some(parent) = node.parent().filter(|_| !node.is(NodeFlag::Loaded)) else { return false };
    match parent.kind() {
        // The context loads any scalar that it returns by value.
        Kind::Return => {
            let returns_reference =
                |function: Node<'_>| function.converted_type().shape() == TypeKind::Reference;
            node.ty().is_number()
                || node.ty().shape() == TypeKind::Pointer
                || node.enclosing_body().is_some_and(returns_reference)
        }
        _ if node.role() == Role::Init => parent.ty().shape() == TypeKind::Reference,
        Kind::Paren | Kind::Conditional | Kind::Member | Kind::Cast | Kind::Call => {
            (parent.is(NodeFlag::LValue) || parent.is(NodeFlag::XValue))
                && is_bound_to_reference(parent)
        }
        _ => false,
    }
}
