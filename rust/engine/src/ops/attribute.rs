//! Adding and removing attributes and qualifiers.

use super::{OpContext, OpResult};
use crate::change::{Intent, RefusalReason};
use cudaxform_analysis::builds;
use cudaxform_facts::{Attribute, Kind, Node, NodeId, Tok, Tokens, TypeKind, lex};

/// One occurrence of an attribute on a declaration.
struct Occurrence<'p> {
    /// What to delete with it: inside a list of attributes, a comma too.
    tokens: Tokens<'p>,
    has_same_arguments: bool,
}

/// Where `present` is or includes the attribute that `sought` names, in whichever syntax.
fn find_occurrence<'p>(present: &Attribute<'p>, sought: &str) -> Option<Occurrence<'p>> {
    let is_list = |text: &str| text.starts_with("__attribute") || text.starts_with("[[");
    let sought_words = lex::words(sought.as_bytes());
    let (name, range) = Attribute::split_items(&sought_words).into_iter().next()?;
    let get_arguments = |words: &[&[u8]]| -> Vec<u8> {
        words.iter().skip_while(|word| **word != b"(").copied().flatten().copied().collect()
    };
    if !Attribute::has_name(
        &present.text,
        &format!(
            "{}{}",
            if sought.starts_with(['_', '[']) { "__" } else { "" },
            str::from_utf8(name).ok()?
        ),
    ) {
        return None;
    }
    let written = lex::words(present.text.as_bytes());
    let (_, own) = Attribute::split_items(&written).into_iter().find(|(own, _)| *own == name)?;
    let has_same_arguments = get_arguments(&written[own]) == get_arguments(&sought_words[range]);
    let words: Vec<_> = present.tokens.iter().map(|token| token.text().as_bytes()).collect();
    let items = if is_list(&present.text) { Attribute::split_items(&words) } else { Vec::new() };
    let token_at = |index: usize| present.tokens.first.step(index as i32);
    let tokens = match items.iter().position(|(own, _)| *own == name).filter(|_| items.len() > 1) {
        None => present.tokens,
        Some(0) => token_at(items[0].1.start).through(token_at(items[0].1.end)),
        Some(index) => token_at(items[index].1.start - 1).through(token_at(items[index].1.end - 1)),
    };
    Some(Occurrence { tokens, has_same_arguments })
}

pub fn add(work: &mut OpContext<'_, '_>) -> OpResult {
    let text = work.text("attribute")?;
    let requested = text.plain();
    let name = Attribute::name_of(&requested);
    for declaration in work.redeclarations(work.node)?.into_iter().filter(|_| !text.is_empty()) {
        let at = declaration.position();
        work.require_parsed_attributes(declaration)?;
        let attributes = declaration.attributes();
        let is_pointer =
            matches!(declaration.ty().shape(), TypeKind::Pointer | TypeKind::Reference);
        // `float *const p` does not yet have the `const` that goes in front.
        let counts = |present: &&Attribute<'_>| {
            name != "const"
                || !is_pointer
                || declaration.ty().element().is_const() && present.text == "const"
        };
        match attributes
            .iter()
            .filter(counts)
            .find_map(|present| Some((present, find_occurrence(present, &requested)?)))
        {
            Some((_, occurrence)) if occurrence.has_same_arguments => continue,
            Some((present, _)) => {
                return Err(RefusalReason::new(
                    at,
                    format!("this already has `{}`", present.text),
                    "narrow the rule with `where`",
                ));
            }
            None => {}
        }
        let after_type = name.starts_with("__restrict")
            || (declaration.kind() == Kind::Function
                && requested.starts_with("__")
                && requested.contains('('));
        if declaration.kind() == Kind::Function {
            work.check_shared_specifiers(declaration)?;
        }
        let token = match (after_type, declaration.qualified_name_start()) {
            (true, Some(name)) => Some(name),
            (true, None) => declaration.type_tokens().map(|ty| ty.last.next()),
            (false, _) => {
                work.check_shared_specifiers(declaration)?;
                if name == "const" {
                    declaration.type_tokens().map(|ty| ty.first)
                } else {
                    declaration.first_specifier()
                }
            }
        };
        let misplaced = if name == "const" {
            is_pointer
                && (!declaration.ty().is_declarator()
                    || declaration.ty().element().has_component(|ty| ty.is_declarator()))
        } else {
            name.starts_with("__restrict") && !is_pointer
        };
        if misplaced
            || (declaration.kind() == Kind::Param
                && name.starts_with("__restrict")
                && declaration.anchor().next().text() == "[")
        {
            return Err(RefusalReason::new(
                at,
                format!(
                    "`{name}` has no clear place in the type `{}`",
                    declaration.ty().spelling()
                ),
                "narrow the rule with `where`",
            ));
        }
        let token = token.ok_or_else(|| {
            RefusalReason::by_hand(at, "this declaration has no place for an attribute")
        })?;
        work.add_intent(Intent::Prefix { token, text: text.clone() });
    }
    for parameter in find_instantiation_parameters(work.node, &requested) {
        if find_grid_constant(parameter).is_none() {
            work.add_intent(Intent::Prefix { token: parameter.first, text: text.clone() });
        }
    }
    Ok(())
}

pub fn remove(work: &mut OpContext<'_, '_>) -> OpResult {
    let requested = work.string("attribute")?;
    for declaration in work.redeclarations(work.node)? {
        work.require_parsed_attributes(declaration)?;
        let attributes = declaration.attributes();
        let takes_any_arguments = !requested.contains('(');
        for occurrence in
            attributes.iter().filter_map(|present| find_occurrence(present, &requested))
        {
            if takes_any_arguments || occurrence.has_same_arguments {
                work.check_shared_specifiers(declaration)?;
                work.add_intent(Intent::Delete { tokens: occurrence.tokens });
            }
        }
    }
    for tokens in find_instantiation_parameters(work.node, &requested)
        .into_iter()
        .filter_map(find_grid_constant)
    {
        work.add_intent(Intent::Delete { tokens });
    }
    Ok(())
}

/// `parameter` in each explicit instantiation, if nvcc requires those to repeat `attribute`.
fn find_instantiation_parameters<'p>(parameter: Node<'p>, attribute: &str) -> Vec<Tokens<'p>> {
    let function =
        parameter.owner().and_then(Node::entity).filter(|_| attribute == "__grid_constant__");
    let Some(function) = function else { return Vec::new() };
    let instantiations = parameter.program.explicit_instantiations(function.symbol().name());
    let own = instantiations.into_iter().filter(|each| each.templates.contains(&function));
    own.filter_map(|each| each.parameters.items.get(parameter.index()).copied()).collect()
}

fn find_grid_constant(parameter: Tokens<'_>) -> Option<Tokens<'_>> {
    let name = parameter
        .iter()
        .find(|token: &Tok<'_>| token.text().trim_matches('_') == "grid_constant")?;
    Some(name.step(-3).through(name.step(2)))
}

impl<'p> OpContext<'_, 'p> {
    /// Requests a parse of the branches that may give `declaration` other attributes.
    fn require_parsed_attributes(&mut self, declaration: Node<'p>) -> OpResult {
        let mut unparsed = builds::find_unparsed_attributes(declaration);
        unparsed.retain(|&at| !crate::audit::is_dead(self.run, at));
        self.registry.unread_branches.extend(&unparsed);
        unparsed.first().map_or(Ok(()), |&at| {
            let reason = format!(
                "this branch, which could not be parsed, is part of the declaration of `{}`",
                declaration.word()
            );
            Err(RefusalReason::new(
                at,
                reason,
                crate::audit::get_branch_remedy(declaration.program, at),
            ))
        })
    }

    /// Every declaration of what `node` declares, as written.
    pub(super) fn redeclarations(
        &mut self,
        node: Node<'p>,
    ) -> Result<Vec<Node<'p>>, RefusalReason> {
        let Some(function) = node.owner().and_then(Node::entity) else {
            let entity = node.entity().filter(|entity| {
                entity.declarations().nth(1).is_some()
                    && !entity.any(cudaxform_facts::SymbolFlag::Local)
            });
            self.change.watches.extend(entity.map(crate::change::Watch::entity));
            return Ok(entity.map_or(vec![node], |entity| entity.declarations().collect()));
        };
        // A parameter's type is part of every pointer to its function, and of its instantiations.
        let is_qualifier =
            self.step.op.name != "replace" && self.string("attribute")?.starts_with("__");
        let instantiated = self.run.program.explicit_instantiations(function.symbol().name());
        let pinned = instantiated
            .iter()
            .find(|each| each.templates.contains(&function))
            .map(|each| each.name.position());
        let pointer = function
            .get_signature_group()
            .and_then(|signature_group| signature_group.types.first().map(|ty| ty.position()));
        if let Some(at) = pinned.or(pointer).filter(|_| !is_qualifier) {
            return Err(RefusalReason::by_hand(
                at,
                format!("this repeats the parameter types of `{}`", function.symbol().name()),
            ));
        }
        self.change.watches.push(crate::change::Watch::entity(function));
        Ok(function
            .declarations()
            .filter_map(|declaration| declaration.parameters().get(node.index()).copied())
            .collect())
    }

    /// `int a, b;` has one set of specifiers for both.
    pub(super) fn check_shared_specifiers(&self, declaration: Node<'p>) -> OpResult {
        let start = |node: Node<'p>| node.tokens().map(|tokens| tokens.first);
        let near = |id: Option<NodeId>| self.run.program.try_node(id?);
        let siblings = declaration.parent().map(|parent| parent.children().collect::<Vec<_>>());
        let siblings = siblings.unwrap_or_else(|| {
            [
                near(declaration.id.checked_sub(1)).map(Node::root),
                near(Some(declaration.id + declaration.subtree().count() as u32)),
            ]
            .into_iter()
            .flatten()
            .collect()
        });
        let other = siblings.into_iter().find(|other| {
            *other != declaration
                && matches!(other.kind(), Kind::Variable | Kind::Function)
                && other.name_token() != declaration.name_token()
                && start(*other) == start(declaration)
                && (other.ty() != declaration.ty() || !self.matched.contains(other))
        });
        other.map_or(Ok(()), |other| {
            let reason = format!(
                "`{}` shares its declaration with `{}`, which does not change the same way",
                declaration.word(),
                other.word()
            );
            Err(RefusalReason::new(declaration.position(), reason, "declare them apart"))
        })
    }
}
