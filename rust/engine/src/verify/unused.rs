//! Finds the declarations that a change leaves without a use, which fails a build with `-Werror`.

use super::comparison::{Comparison, Fault};
use super::trees::identify_node;
use crate::change::RefusalReason;
use cudaxform_analysis::cuda::space::get_execution_space;
use cudaxform_facts::{Kind, Node, NodeFlag, Parse, Program, Symbol, SymbolFlag};
use rustc_hash::{FxHashMap, FxHashSet};

/// Whether compilers warn if nothing reads what `node` declares.
fn must_be_read(node: Node<'_>, symbol: Symbol<'_>) -> bool {
    let tokens = node.declaration_tokens().into_iter().flat_map(|tokens| tokens.iter());
    let is_exempt = tokens
        .take_while(|token| token.text() != "{")
        .any(|token| matches!(token.text(), "maybe_unused" | "unused" | "__unused__" | "inline"));
    let is_private = !symbol.is(SymbolFlag::External) && !symbol.is(SymbolFlag::Member);
    !is_exempt
        && match node.kind() {
            Kind::Param => node.owner().is_some_and(|function| function.is(NodeFlag::Definition)),
            // A constructor or a destructor may be the purpose of a variable.
            Kind::Variable => {
                is_private && !node.children().any(|it| it.is(NodeFlag::CallsConstructor))
            }
            _ => is_private && !symbol.is(SymbolFlag::Template),
        }
}

/// The declarations of `kinds` in `parse`, each with whether anything reads it.
fn list_declarations<'p>(
    program: &'p Program,
    parse: &'p Parse,
    kinds: &[Kind],
) -> Vec<(Node<'p>, bool)> {
    let nodes = || program.get_roots(parse).flat_map(Node::subtree);
    let reads = nodes().filter(|node| !node.is_declaration() && node.assigned_value().is_none());
    let read_symbols: FxHashSet<_> = reads.filter_map(Node::symbol).collect();
    let declarations =
        nodes().filter(|node| kinds.contains(&node.kind()) && !node.is(NodeFlag::Instance));
    declarations.filter_map(|node| Some((node, read_symbols.contains(&node.symbol()?)))).collect()
}

impl<'p> Comparison<'p> {
    pub fn find_unused_declarations(
        &mut self,
        old: &'p Parse,
        new: &'p Parse,
        kinds: &[Kind],
    ) -> Vec<Fault> {
        let read_before =
            list_declarations(self.original, old, kinds).into_iter().filter(|it| it.1);
        let read_before: FxHashMap<_, _> = read_before
            .filter_map(|(node, _)| Some((identify_node(&mut self.old_tokens, node)?, node)))
            .collect();
        let unread = list_declarations(self.result, new, kinds).into_iter().filter(|it| !it.1);
        let faults = unread.filter_map(|(node, _)| {
            let Some(id) = identify_node(&mut self.new_tokens, node) else {
                return self.check_new_declaration(node);
            };
            let original = *read_before.get(&id)?;
            let symbol = original.symbol().filter(|&symbol| must_be_read(original, symbol))?;
            let suspects = symbol.references().filter_map(|name| {
                let mut changes = name.ancestors().map(|outer| self.edits.find_changes_in(outer));
                changes.find(|changes| !changes.is_empty())
            });
            let reason = format!(
                "after the change, `{}` would be unused, and the compile command makes that warning an error",
                original.word()
            );
            let remedy = "mark it `[[maybe_unused]]`, and delete it after the change";
            let obstacle = RefusalReason::new(original.position(), reason, remedy);
            Some(Fault { obstacle, suspects: suspects.flatten().collect() })
        });
        faults.collect()
    }

    /// `node` is in new text, and nothing reads it.
    fn check_new_declaration(&mut self, node: Node<'p>) -> Option<Fault> {
        // Only the host compiler warns of parameters.
        let is_on_device =
            node.kind() == Kind::Param && matches!(get_execution_space(node), "global" | "device");
        node.symbol().filter(|&symbol| !is_on_device && must_be_read(node, symbol))?;
        let suspects = self.find_authors(node.name_token()?);
        let reason = format!(
            "the new `{}` would be unused, and the compile command makes that warning an error",
            node.word()
        );
        let remedy = "declare it `[[maybe_unused]]` in the rule";
        let obstacle = RefusalReason::new(self.locate(node.position())?, reason, remedy);
        Some(Fault { obstacle, suspects })
    }
}
