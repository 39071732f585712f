//! Checks that each name binds to the entity that it bound to.

use super::comparison::{Comparison, Fault, UnitContext};
use crate::change::RefusalReason;
use crate::source_map::RegionKind;
use cudaxform_facts::{Kind, Node, NodeFlag, Role, Symbol, SymbolFlag, SymbolKind, Tok};

/// Whether the symbol of `node` is the result of a look-up or of overload resolution. That of an
/// ordinary call is checked at its callee.
pub fn is_binding(node: Node<'_>) -> bool {
    match node.kind() {
        Kind::Launch | Kind::Include => false,
        kind => node.name_token().is_some() || kind == Kind::Construct,
    }
}

/// The call whose arguments select what `node` binds to.
pub fn get_call(node: Node<'_>) -> Node<'_> {
    let is_callee = |outer: &Node<'_>| outer.role() == Role::Callee;
    let parentheses = node.ancestors().take_while(|outer| outer.kind() == Kind::Paren);
    let callee = std::iter::once(node).chain(parentheses).find(is_callee);
    callee.and_then(Node::parent).unwrap_or(node)
}

fn describe_symbol(symbol: Symbol<'_>) -> String {
    let noun = match symbol.kind() {
        SymbolKind::Macro => "macro",
        SymbolKind::Function => "function",
        SymbolKind::Param => "parameter",
        SymbolKind::Field => "field",
        SymbolKind::Variable => "variable",
        SymbolKind::Type | SymbolKind::Alias => "type",
        _ => "declaration",
    };
    let owner = if symbol.is(SymbolFlag::System) { "the library" } else { "the" };
    let name = symbol.qualified_name();
    match symbol.signature() {
        "" => format!("{owner} {noun} `{name}`"),
        _ if symbol.is(SymbolFlag::Template) => format!("{owner} {noun} template `{name}`"),
        signature => format!("{owner} {noun} `{name}` of type `{signature}`"),
    }
}

impl<'p> Comparison<'p> {
    /// `counterparts` are the nodes of the original that have the own token of `new`.
    pub fn check_binding(
        &mut self,
        unit: &UnitContext<'p>,
        new: Node<'p>,
        counterparts: impl Iterator<Item = Node<'p>> + Clone,
    ) -> Option<Fault> {
        let mut counterparts = counterparts.filter(|&old| is_binding(old));
        let old = counterparts.clone().next()?;
        if counterparts.clone().any(|old| self.is_binding_kept(old, new))
            || counterparts.any(|old| self.is_rebind_intended(unit, old, new))
        {
            return None;
        }
        let (old_symbol, new_symbol) = (old.candidates().next()?, new.candidates().next()?);
        let mut location = String::new();
        if let Some(position) = self.locate(new_symbol.position()) {
            let source = self.original.source(position.file);
            let line = source.line_column(position.offset).0;
            location = format!(" at {}:{line}", source.path.file_name().unwrap_or_default());
        }
        let reason = format!(
            "after the change, `{}` would refer to {}{location} instead of {}",
            old_symbol.name(),
            describe_symbol(new_symbol),
            describe_symbol(old_symbol)
        );
        let remedy = "give one of the two another name, or narrow the rule";
        let suspects = self.find_rebind_suspects(old, new, [old_symbol, new_symbol]);
        Some(Fault { obstacle: RefusalReason::new(old.position(), reason, remedy), suspects })
    }

    /// The changes to the two declarations, or else to the name and its arguments, or else to the
    /// declarations of those.
    fn find_rebind_suspects(
        &mut self,
        old: Node<'p>,
        new: Node<'p>,
        [old_symbol, new_symbol]: [Symbol<'p>; 2],
    ) -> Vec<usize> {
        let mut suspects = Vec::new();
        if old_symbol.kind() == SymbolKind::Function || old.word() != new.word() {
            suspects = self.edits.find_changes_of(old_symbol);
        }
        let declares =
            |node: &Node<'p>| node.is_declaration() || node.kind() == Kind::MacroDefinition;
        for declaration in new_symbol.mentions().filter(declares) {
            let tokens = declaration.parameter_list().map(|list| list.open.through(list.close));
            for token in tokens.into_iter().flat_map(|all| all.iter()).chain([declaration.anchor()])
            {
                suspects.extend(self.find_authors(token));
            }
        }
        if suspects.is_empty() {
            suspects = self.find_authors(new.anchor());
            suspects.extend(self.edits.find_changes_in(get_call(old)));
        }
        if suspects.is_empty() {
            let symbols = get_call(old).subtree().filter_map(Node::symbol);
            suspects.extend(symbols.flat_map(|symbol| self.edits.find_changes_of(symbol)));
        }
        suspects
    }

    /// A dependent name keeps its binding if one of its candidates stays.
    fn is_binding_kept(&mut self, old: Node<'p>, new: Node<'p>) -> bool {
        if let Some((old, new)) = old.symbol().zip(new.symbol()) {
            return self.is_same_symbol(old, new);
        }
        old.candidates().next().is_none()
            || new.candidates().next().is_none()
            || old.candidates().any(|old| new.candidates().any(|new| self.is_same_symbol(old, new)))
    }

    pub fn is_same_symbol(&mut self, old: Symbol<'p>, new: Symbol<'p>) -> bool {
        let [is_old_system, is_new_system] = [old, new].map(|each| each.is(SymbolFlag::System));
        let is_macro = old.kind() == SymbolKind::Macro;
        if is_macro && [old, new].iter().any(|each| each.get_span().space == 0) {
            // Testing a macro that is not defined binds nothing; the branches tell the effect.
            return new.kind() == SymbolKind::Macro;
        }
        // New text may include or declare the entity ahead of its former first declaration.
        let is_redeclared = old.kind() == new.kind()
            && (old.qualified_name(), old.signature()) == (new.qualified_name(), new.signature())
            && if is_macro {
                is_old_system && is_new_system
            } else {
                !old.is(SymbolFlag::Local) && !new.is(SymbolFlag::Local)
            };
        if is_redeclared || is_old_system || is_new_system {
            return is_redeclared;
        }
        let declared = self.new_tokens.trace(new.get_span());
        if declared.id == self.old_tokens.trace(old.get_span()).id {
            return true;
        }
        // An edit that replaces or copies a declaration declares the same entity.
        let position = self.original.spelling(old.get_span()).unwrap_or_default();
        let spelling = self.result.spelling(new.get_span()).unwrap_or_default();
        let origin = self.new_tokens.get_origin(spelling);
        origin.region.map(|id| self.edits.source_map.get_region(id)).is_some_and(|region| {
            // A local `extern` declaration shares its symbol with those in other functions.
            let declarations = old.mentions().filter(|it| it.is_declaration()).map(Node::position);
            let mut positions = declarations.chain([position]);
            match origin.position {
                Some(copied) => positions.any(|at| at == copied),
                None => {
                    old.name() == new.name()
                        && positions
                            .any(|at| at.file == region.file && region.range.contains(&at.offset))
                }
            }
        })
    }

    fn is_rebind_intended(&mut self, unit: &UnitContext<'p>, old: Node<'p>, new: Node<'p>) -> bool {
        let (Some(old_symbol), Some(new_symbol)) =
            (old.candidates().next(), new.candidates().next())
        else {
            return true;
        };
        let mut positions = old.anchor().spelling().into_iter().chain([old.position()]);
        let declared_at = old_symbol.position();
        if positions.any(|position| self.edits.may_rebind(old.word(), position))
            || (unit.dropped_ranges.iter()).any(|(file, range)| {
                *file == declared_at.file && range.contains(&declared_at.offset)
            })
        {
            return true;
        }
        if old.word() != new.word() {
            // Only the use is renamed, which moves it to another entity. A local would capture it.
            let declaration = self.original.spelling(old_symbol.get_span()).unwrap_or_default();
            let mut edits = self.edits.find_regions(declaration..=declaration);
            return !edits.any(|edit| edit.kind == RegionKind::Rename)
                && (old_symbol.is(SymbolFlag::Local) || !new_symbol.is(SymbolFlag::Local));
        }
        let are_both = |flag| old_symbol.is(flag) && new_symbol.is(flag);
        if are_both(SymbolFlag::Member) && self.is_base_replaced(old_symbol) {
            return true;
        }
        let is_qualified = new.anchor().previous().text() == "::";
        let has_other_scope = match old.operand(0).zip(new.operand(0)) {
            Some((old_object, new_object)) if new.kind() == Kind::Member => {
                !self.has_same_type(old_object, new_object)
            }
            _ => {
                is_qualified
                    && unit.may_retype
                    && (are_both(SymbolFlag::Member) || self.has_edited_qualifier(new.anchor()))
            }
        };
        // A library's overloads, operators and constructors do one job for several types.
        let follows_types = are_both(SymbolFlag::System) || are_both(SymbolFlag::Special);
        has_other_scope
            || (follows_types && !self.has_same_operand_types(get_call(old), get_call(new)))
    }

    /// Whether a change replaces the class of `member` where it is a base class or has an alias.
    fn is_base_replaced(&self, member: Symbol<'p>) -> bool {
        let class_name = member.scope().rsplit("::").nth(1).unwrap_or_default();
        let mut mentions = self.original.symbols_named(class_name).flat_map(Symbol::mentions);
        mentions.any(|mention| {
            let class = mention.parent().filter(|outer| outer.kind() == Kind::Declaration);
            class.filter(|_| mention.kind() == Kind::TypeName).is_some_and(|class| {
                let mut edits = self.edits.find_regions(class.position()..=mention.position());
                edits.any(|edit| !edit.range.is_empty() && self.edits.is_retyping(edit))
            })
        })
    }

    fn has_edited_qualifier(&mut self, name: Tok<'p>) -> bool {
        let own = self.new_tokens.trace(name.span()).regions;
        let scopes = std::iter::successors(Some(name), |token| {
            (token.previous().text() == "::").then(|| token.step(-2))
        });
        scopes.skip(1).any(|scope| self.new_tokens.trace(scope.span()).regions != own)
    }

    pub fn has_same_type(&self, old: Node<'p>, new: Node<'p>) -> bool {
        self.edits.is_printed_alike(old.ty().canonical(), new.ty().canonical())
            && old.ty().is_const() == new.ty().is_const()
    }

    /// Also compares the type that a constructor makes, and explicit template arguments.
    fn has_same_operand_types(&self, old: Node<'p>, new: Node<'p>) -> bool {
        let get_operands = |call: Node<'p>| {
            // Of `operator()`, the callee is the object.
            let is_operand =
                |child: &Node<'p>| child.role() != Role::Callee || call.name_token().is_some();
            let operands = call.children().filter(is_operand);
            let written = operands.filter(|child| child.kind() != Kind::DefaultArgument);
            let made = (call.kind() == Kind::Construct).then_some(call);
            written.map(Node::written).chain(made).collect::<Vec<_>>()
        };
        let (old, new) = (get_operands(old), get_operands(new));
        old.len() == new.len()
            && old.into_iter().zip(new).all(|(old, new)| {
                self.has_same_type(old, new) && old.is(NodeFlag::LValue) == new.is(NodeFlag::LValue)
            })
    }
}
