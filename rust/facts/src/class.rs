//! What an object runs without any code naming it.

use crate::bridge::*;
use crate::{Entity, Node, Symbol, Type};
use indexmap::IndexSet;

impl<'p> Node<'p> {
    /// The members of this object's class, of its bases and of its fields' classes, as far as the
    /// project declares them.
    pub fn members_of_class(self) -> Vec<Node<'p>> {
        let program = self.program;
        let parses = program.parses_of(self.position().file);
        let classes_of = |ty: Type<'p>| -> Vec<Entity<'p>> {
            let Some(name) = ty.get_class_name() else { return Vec::new() };
            let own = program.symbols_named(name).filter(|symbol| {
                symbol.kind() == SymbolKind::Type && !symbol.is(SymbolFlag::System)
            });
            let is_seen = |class: &Entity<'p>| class.parses().iter().any(|at| parses.contains(at));
            own.map(Symbol::entity).filter(is_seen).collect()
        };
        let mut classes: IndexSet<_> = classes_of(self.ty()).into_iter().collect();
        let (mut members, mut next) = (Vec::new(), 0);
        while let Some(&class) = classes.get_index(next) {
            next += 1;
            for member in class.all_declarations().flat_map(Node::children) {
                match member.kind() {
                    Kind::TypeName => classes.extend(member.entity()),
                    Kind::Field => classes.extend(classes_of(member.ty())),
                    _ => {}
                }
                members.push(member);
            }
        }
        members
    }

    /// A member that runs when an object is made, copied, looped over or destroyed.
    pub(crate) fn runs_unnamed(self) -> bool {
        let Some(symbol) = self.symbol() else { return false };
        match self.kind() {
            Kind::Field => self.initializer().is_some(),
            Kind::Function => {
                let name = symbol.name();
                let constructs = symbol.is(SymbolFlag::Special)
                    && !name.starts_with("operator")
                    && self.parameters().len() <= 1;
                (constructs || matches!(name, "begin" | "end"))
                    && symbol.entity().execution_space().ends_with("device")
                    && symbol.entity().bodies().next().is_some()
            }
            _ => false,
        }
    }
}
