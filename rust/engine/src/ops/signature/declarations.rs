//! Changing the declarations of a function.

use super::Parameter;
use super::generic::{adapted, template_parameters};
use super::sites::get_parameter_list;
use crate::change::{Intent, Item, RefusalReason, Watch};
use crate::ops::{Declarator, OpContext, OpResult};
use cudaxform_facts::{Entity, Kind, List, Node, Symbol, SymbolFlag, SymbolKind, Tok, Tokens};

impl<'p> OpContext<'_, 'p> {
    pub(in crate::ops) fn change_declarations(
        &mut self,
        function: Entity<'p>,
        parameter: &Parameter<'_>,
    ) -> OpResult {
        self.check_signature_change(function)?;
        if let Some(added) = parameter.added {
            self.reserve_name(function, &added.name)?;
        }
        self.check_has_argument_lists(function)?;
        let primary = function.primary().unwrap_or(self.node);
        for declaration in function.declarations() {
            let list = get_parameter_list(declaration)?;
            // An `#if` may give each build its own number of parameters.
            let parameter = parameter.among(list.items.len());
            let item = match parameter.added {
                None => Item::Remove,
                Some(declarator) => {
                    let own = template_parameters(declaration);
                    let new = adapted(declarator, primary, declaration.anchor(), &own)?;
                    Item::Insert(self.declare(declaration, &list, parameter.index, &new)?.into())
                }
            };
            self.add_intent(Intent::List { list, index: parameter.index, item });
        }
        for instantiation in self.find_instantiations(function, &Self::is_matched)? {
            let added = parameter.added.map(|new| adapted(new, primary, instantiation.name, &[]));
            let item = (added.transpose()?)
                .map_or(Item::Remove, |new| Item::Insert(new.spell_unnamed().into()));
            let (list, index) = (instantiation.parameters, parameter.index);
            self.add_intent(Intent::List { list, index, item });
        }
        Ok(())
    }

    /// Two ops must not give one function two parameters of one name.
    fn reserve_name(&mut self, function: Entity<'p>, name: &str) -> OpResult {
        let key = (function.id, name.to_owned());
        let Some(earlier) = self.registry.parameters.insert(key, self.index) else { return Ok(()) };
        self.change.relies_on.push(earlier);
        let reason =
            format!("`{}` would gain two parameters named `{name}`", function.symbol().name());
        Err(RefusalReason::new(
            self.node.position(),
            reason,
            "narrow one of the rules with `where`",
        ))
    }

    /// The text that a declaration gains. Drops the defaults that can no longer stand before it.
    fn declare(
        &mut self,
        declaration: Node<'p>,
        list: &List<'p>,
        index: usize,
        new: &Declarator,
    ) -> Result<String, RefusalReason> {
        let parameters = declaration.parameters();
        self.check_parameter_name(declaration, new)?;
        let function = declaration.entity().into_iter();
        let later_have_defaults = function
            .clone()
            .all(|f| (index..parameters.len()).all(|later| f.default_argument(later).is_some()));
        if new.default.is_empty() || !later_have_defaults {
            for (item, default) in list
                .items
                .iter()
                .zip(&parameters)
                .take(index)
                .filter_map(|(item, p)| Some((item, p.initializer()?.tokens()?)))
                .filter(|(item, default)| item.contains(*default))
            {
                let equals =
                    item.first.through(default.first).iter().rfind(|token| token.text() == "=");
                self.add_intent(Intent::Delete {
                    tokens: equals.unwrap_or(default.first).through(item.last),
                });
            }
            return Ok(align_name(declaration, list, new));
        }
        let text = align_name(declaration, list, new);
        Ok(if takes_default(declaration) { format!("{text} {}", new.default) } else { text })
    }

    /// Refuses if a parameter `new` of `declaration` would clash with a name there, or hide one.
    pub(super) fn check_parameter_name(
        &mut self,
        declaration: Node<'p>,
        new: &Declarator,
    ) -> OpResult {
        let namesakes = declaration.subtree().skip(1).filter(|node| node.word() == new.name);
        let mut namesakes = namesakes.filter(|node| !new.hides || node.is_declaration());
        if let Some(clash) = namesakes.find(|&node| meets_parameters(node, declaration)) {
            let fate = if clash.is_declaration() { "clash with" } else { "hide" };
            return Err(RefusalReason::new(
                clash.position(),
                format!("the new parameter would {fate} this `{}`", new.name),
                "give one of them another name",
            ));
        }
        if let Some(at) = crate::ops::rename::macro_named(declaration, &new.name) {
            return Err(RefusalReason::new(
                at,
                format!("`{}` is a macro", new.name),
                "give the parameter another name",
            ));
        }
        self.change.watches.push(Watch::within(&new.name, declaration));
        Ok(())
    }

    pub(super) fn change_type(&mut self, list: List<'p>, parameter: &Parameter<'_>) {
        let item =
            parameter.added.map_or(Item::Remove, |declarator| Item::Insert(declarator.ty().into()));
        self.add_intent(Intent::List { list, index: parameter.index, item });
    }
}

/// Whether a new default argument goes on `declaration`: it is the first in its translation unit,
/// and is not a definition that only the callers of another declaration use.
fn takes_default(declaration: Node<'_>) -> bool {
    let Some(symbol) = declaration.symbol() else { return false };
    let is_only_used_elsewhere = declaration.body().is_some()
        && symbol.references().next().is_none()
        && declaration.parameters().iter().all(|it| it.initializer().is_none())
        && !symbol.is(SymbolFlag::Member)
        && symbol.entity().declarations().any(|it| it.body().is_none());
    symbol.position() == declaration.position() && !is_only_used_elsewhere
}

/// Returns the parameter `new`, with its name in the column of the others if `list` aligns them.
fn align_name(declaration: Node<'_>, list: &List<'_>, new: &Declarator) -> String {
    let (text, source) = (new.parameter(), declaration.source());
    let get_column = |token: Tok<'_>| source.line_column(token.position().offset).1;
    let get_columns = |(item, parameter): (&Tokens<'_>, Node<'_>)| {
        let name = parameter.name_token().filter(|it| !it.in_macro() && !item.first.in_macro())?;
        let is_padded = source.bytes[..name.position().offset].ends_with(b"  ");
        Some((get_column(item.first), get_column(name), is_padded))
    };
    let columns: Option<Vec<_>> =
        list.items.iter().zip(declaration.parameters()).map(get_columns).collect();
    let width = columns.filter(|all| all.len() > 2 && all.iter().any(|it| it.2)).and_then(|all| {
        let (start, name, _) = all[0];
        name.checked_sub(start).filter(|_| all.iter().all(|it| (it.0, it.1) == (start, name)))
    });
    match (width, text.strip_suffix(&new.name)) {
        (Some(width), Some(ty)) if ty.ends_with(' ') => format!("{ty:width$}{}", new.name),
        _ => text,
    }
}

/// Whether a parameter of this node's name would hide what it means, or be declared beside it.
fn meets_parameters<'p>(node: Node<'p>, function: Node<'p>) -> bool {
    if matches!(node.anchor().previous().text(), "." | "->" | "::") {
        return false;
    }
    if node.is_declaration() {
        let scope = node.ancestors().find(|outer| {
            outer.kind() != Kind::DeclStatement
                && outer.kind() != Kind::Label
                && outer.kind() != Kind::Variable
        });
        return [Some(function), function.body(), function.parameter_node()].contains(&scope);
    }
    let is_inner = |symbol: Symbol<'p>| {
        symbol.is(SymbolFlag::Local) && symbol.mentions_in(function).any(Node::is_declaration)
    };
    node.kind() != Kind::FieldInit && !node.symbol().is_some_and(is_inner)
}

/// A call may deduce a template's argument from nothing but the parameter that is removed.
pub(super) fn check_deduction(function: Entity<'_>, index: usize) -> OpResult {
    let Some(declaration) = function.primary() else { return Ok(()) };
    let parameters = declaration.parameters();
    let named = parameters.get(index).into_iter().flat_map(|parameter| parameter.subtree());
    let mut lost = named.filter_map(Node::symbol).filter(|symbol| {
        let is_own = symbol.mentions_in(declaration).any(Node::is_declaration);
        let mut others = parameters.iter().filter(|other| other.index() != index);
        symbol.kind() == SymbolKind::TemplateParam
            && is_own
            && others.all(|&other| symbol.mentions_in(other).next().is_none())
    });
    let Some(lost) = lost.next() else { return Ok(()) };
    let mut names = function.symbols().flat_map(Symbol::references);
    names.find(|name| name.anchor().next().text() != "<").map_or(Ok(()), |name| {
        let reason = format!("this deduces `{}` from the parameter that is removed", lost.name());
        Err(RefusalReason::new(name.position(), reason, "write the template's arguments"))
    })
}
