//! Replaces the type in a declaration and in all that repeats it, and keeps its qualifiers.

use super::new_type::{is_qualifier, is_spelled_as};
use crate::change::{Intent, Rank, RefusalReason};
use crate::ops::{OpContext, OpResult};
use crate::text::{Piece, Text};
use cudaxform_analysis::values::{Component, Storage, find_sibling_declarators};
use cudaxform_facts::{Kind, Node, Role, Tok, Tokens, TypeKind, lex};

/// Whether `token` belongs to a declarator, or is a specifier other than the type.
fn is_outside_type(token: Tok<'_>) -> bool {
    is_qualifier(token.text().as_bytes())
        || matches!(
            token.text(),
            "&" | "&&" | "mutable" | "static" | "constexpr" | "inline" | "extern"
        )
}

/// `tokens` without the qualifiers, attributes and reference marks around the type.
fn trim_type(Tokens { mut first, mut last }: Tokens<'_>) -> Tokens<'_> {
    let is_attribute = |token: Tok<'_>| token.text().starts_with("__attribute");
    while first.id < last.id {
        let attribute =
            last.partner().map(Tok::previous).filter(|&it| last.text() == ")" && is_attribute(it));
        match (first.next().partner().filter(|_| is_attribute(first)), attribute) {
            (Some(close), _) => first = close.next(),
            (_, Some(attribute)) => last = attribute.previous(),
            _ if is_outside_type(first) => first = first.next(),
            _ if is_outside_type(last) => last = last.previous(),
            _ => break,
        }
    }
    first.through(last)
}

/// The specifiers that the declarators `siblings` share.
fn get_shared_specifiers<'p>(siblings: &[Node<'p>]) -> Option<Tokens<'p>> {
    let tokens = siblings[0].declaration_tokens()?;
    let mut depth = 0;
    let declarator = tokens.first.through(siblings[0].name_token()?).iter().find(|&token| {
        let is_declarator =
            matches!(token.text(), "*" | "&" | "&&") || token == siblings[0].anchor();
        depth += token.nesting() + token.angles();
        depth == 0 && is_declarator
    });
    Some(tokens.first.through(declarator?.previous()))
}

impl<'p> OpContext<'_, 'p> {
    /// Edits the pointer types and explicit instantiations that repeat a parameter or a result.
    pub(super) fn retype_signature(&mut self, storage: Storage<'p>, spelling: &str) -> OpResult {
        let function = storage.get_entity();
        if !storage.is_deduced() {
            self.check_signature_change(function)?;
            self.check_indexed_nodes(function)?;
        }
        let minimum = if let Storage::Parameter(_, index) = storage { index + 1 } else { 0 };
        // The plan has every function of the signature group, so the first of them edits its types.
        let signature_group =
            function.get_signature_group().filter(|it| it.functions.first() == Some(&function));
        let sites = signature_group.map(|it| self.find_circle_sites(&it, minimum, &|_, _| true));
        let types = sites.transpose()?.unwrap_or_default().types;
        let instantiations = self.find_instantiations(function, &|_, _| false)?;
        let Storage::Parameter(_, index) = storage else {
            let positions = types.iter().map(|(node, _)| node.position());
            return positions
                .chain(instantiations.iter().map(|it| it.name.position()))
                .next()
                .map_or(Ok(()), |at| {
                    Err(RefusalReason::by_hand(
                        at,
                        format!("this repeats the result type of `{}`", function.symbol().name()),
                    ))
                });
        };
        for (node, list) in types {
            let parameter = node.children().nth(index).filter(|it| !it.ty().is_dependent());
            if let Some(parameter) = parameter {
                self.replace_declared_type(parameter, spelling)?;
            } else if list.pack.is_none() {
                return Err(RefusalReason::by_hand(
                    node.position(),
                    "a template gives this pointer type its parameter",
                ));
            }
        }
        for instantiation in instantiations {
            let Some(&item) = instantiation.parameters.items.get(index) else { continue };
            let is_keyword = matches!(
                item.last.text(),
                "int" | "long" | "short" | "char" | "double" | "unsigned"
            );
            let is_named = !is_keyword
                && lex::is_word_byte(item.last.text().as_bytes()[0])
                && !is_outside_type(item.last)
                && self.run.program.is_instantiation_parameter(item.last);
            let last = if is_named { item.last.previous() } else { item.last };
            self.replace_type_tokens(item.first.through(last), last.next(), spelling);
        }
        Ok(())
    }

    /// Splits `int a, b` where its declarators get different types from `component`.
    pub(super) fn retype_declaration(
        &mut self,
        declaration: Node<'p>,
        spelling: &str,
        component: &Component<'p>,
    ) -> OpResult {
        let siblings = find_sibling_declarators(declaration);
        if siblings.len() < 2 || declaration.kind() == Kind::Param {
            return self.replace_declared_type(declaration, spelling);
        }
        let get_new_type = |node: Node<'p>| component.storages.get(&Storage::of_declaration(node)?);
        let is_uniform =
            siblings.iter().all(|&it| get_new_type(it).is_some_and(|it| it == spelling));
        let statement = declaration.parent().filter(|it| it.kind() == Kind::DeclStatement);
        let is_splittable = statement.is_none_or(|it| {
            it.role() == Role::Body
                && it.parent().is_some_and(|it| matches!(it.kind(), Kind::Block | Kind::Label))
        });
        let specifiers = get_shared_specifiers(&siblings).filter(|all| {
            let is_scalar =
                !matches!(declaration.ty().shape(), TypeKind::Pointer | TypeKind::Array);
            is_scalar && (is_uniform || is_splittable) && all.iter().all(|it| it.text() != "{")
        });
        let specifiers = specifiers.ok_or_else(|| {
            let reason = format!(
                "`{}` shares its declaration with a name that does not change the same way",
                declaration.word()
            );
            RefusalReason::new(declaration.position(), reason, "declare them apart")
        })?;
        let old = trim_type(specifiers);
        if declaration == siblings[0] {
            self.replace_type_tokens(old, declaration.anchor(), spelling);
        }
        for pair in siblings.windows(2).filter(|pair| pair.contains(&declaration)) {
            let (Some(previous), new) = (pair[0].tokens(), get_new_type(pair[1])) else { continue };
            if get_new_type(pair[0]) == new {
                continue;
            }
            let spell = |first: Tok<'p>, last: Tok<'p>| {
                (first.id <= last.id).then(|| first.through(last).text())
            };
            let ty = new.cloned().unwrap_or_else(|| old.text());
            let words = [
                spell(specifiers.first, old.first.previous()),
                Some(ty),
                spell(old.last.next(), specifiers.last),
            ];
            let comma = std::iter::successors(Some(previous.last.next()), |it| Some(it.next()))
                .find(|it| matches!(it.text(), "," | ""));
            let comma = comma.unwrap_or(previous.last);
            let (end, next) = (comma.position(), comma.next().position());
            let source = self.run.program.source(end.file);
            let is_on_one_line = source.line_at(end.offset).contains(&next.offset);
            let text = words.into_iter().flatten().collect::<Vec<_>>().join(" ");
            if is_on_one_line {
                let space = if end.offset + 1 == next.offset { " " } else { "" };
                let text = format!("; {text}{space}").into();
                self.add_intent(Intent::Replace {
                    tokens: comma.alone(),
                    home: comma,
                    text,
                    rank: Rank::Name,
                });
            } else {
                self.add_intent(Intent::Replace {
                    tokens: comma.alone(),
                    home: comma,
                    text: ";".into(),
                    rank: Rank::Name,
                });
                self.add_intent(Intent::Prefix {
                    token: comma.next(),
                    text: Text(vec![Piece::Literal(text)]),
                });
            }
        }
        Ok(())
    }

    fn replace_declared_type(&mut self, declaration: Node<'p>, spelling: &str) -> OpResult {
        let refuse = |reason: &str| RefusalReason::by_hand(declaration.position(), reason);
        let tokens = declaration.type_tokens().ok_or_else(|| refuse("no type is written here"))?;
        let is_open = tokens.iter().map(Tok::nesting).sum::<i32>() != 0;
        if is_open
            || tokens.last.text() == "]"
            || declaration.name_token().is_some_and(|it| it.next().text() == "[")
        {
            return Err(refuse("this type is written on both sides of the name"));
        }
        // The `const` of an alias is lost with the alias.
        let specifiers = declaration.declaration_tokens().unwrap_or(tokens);
        let is_written = specifiers.iter().any(|it| matches!(it.text(), "const" | "constexpr"));
        let prefix = if declaration.ty().is_const() && !is_written { "const " } else { "" };
        let home = declaration.name_token().unwrap_or(tokens.last.next());
        self.replace_type_tokens(tokens, home, &format!("{prefix}{spelling}"));
        Ok(())
    }

    /// `home` is the token after the type.
    fn replace_type_tokens(&mut self, tokens: Tokens<'p>, home: Tok<'p>, spelling: &str) {
        let old = trim_type(tokens);
        if is_spelled_as(&old.text(), spelling) {
            return;
        }
        let has_leading_const = tokens.first.id < old.first.id && tokens.first.text() == "const";
        let spelling =
            spelling.strip_prefix("const ").filter(|_| has_leading_const).unwrap_or(spelling);
        // In `float const *`, the qualifier is inside the replaced tokens.
        let pointee = old.iter().take_while(|it| !matches!(it.text(), "*" | "<")).map(Tok::text);
        let inner = pointee.filter(|it| is_qualifier(it.as_bytes()) && !spelling.starts_with(it));
        let mut text = inner.chain([spelling]).collect::<Vec<_>>().join(" ");
        let is_glued = old.last.position().offset + 1 == old.last.next().position().offset;
        if old.last.text() == "*" && !is_glued {
            text = text.replace(" *", "*");
        } else if old.last.text() == "*" && !text.ends_with('*') {
            text.push(' ');
        }
        self.add_intent(Intent::Replace {
            tokens: old,
            home,
            text: text.into(),
            rank: Rank::Match,
        });
    }
}
