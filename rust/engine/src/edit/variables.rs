//! Names for the variables that edits declare.

use cudaxform_facts::{Kind, Node, NodeId, Position, TokId};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Names {
    /// By the text that needs it, so that all expansions of a macro get the same one.
    given: FxHashMap<(Position, String), String>,
    /// By block and stem, the last number used.
    numbers: FxHashMap<(Option<TokId>, String), usize>,
    /// By block: it holds a label.
    labelled: FxHashMap<NodeId, bool>,
}

fn block_of(node: Node<'_>) -> Option<Node<'_>> {
    node.ancestors().find(|outer| outer.kind() == Kind::Block)
}

impl Names {
    /// A name that the program does not use, and that nothing else in the block of `user` gets.
    pub fn at(&mut self, stem: &str, user: Node<'_>) -> String {
        // An argument of a macro is written at each use; the list around it is written once.
        let token = match user.parent().filter(|_| !user.is_declaration()) {
            Some(outer) => outer.get_primary_token(),
            None => user.initializer().unwrap_or(user).get_primary_token(),
        };
        let place = token.spelling().unwrap_or(token.position());
        // A variable for a macro's argument may precede the macro, outside the blocks of its body.
        let is_written = |it: &Node<'_>| it.anchor().spelling() == Some(it.anchor().position());
        let mut blocks = user.ancestors().filter(|outer| outer.kind() == Kind::Block);
        let block = blocks
            .find(|it| is_written(it) || place != token.position())
            .map(|block| block.anchor().id);
        let number = self.numbers.entry((block, stem.to_owned())).or_default();
        let fresh = || loop {
            *number += 1;
            let name = if *number == 1 { stem.to_owned() } else { format!("{stem}{number}") };
            if user.program.text_id(&name).is_none() {
                return name;
            }
        };
        self.given.entry((place, stem.to_owned())).or_insert_with(fresh).clone()
    }

    /// Whether a `case` or a `goto` could jump past a declaration here, which C++ forbids.
    pub fn is_jumped_over(&mut self, user: Node<'_>) -> bool {
        block_of(user).is_some_and(|block| {
            let is_target = |node: Node<'_>| {
                node.kind() == Kind::Label
                    && (node.name_token().is_some() || node.parent() == Some(block))
            };
            let has_label = || block.subtree().any(is_target);
            *self.labelled.entry(block.id).or_insert_with(has_label)
        })
    }
}
