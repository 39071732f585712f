//! Compares terms with statements, declarations, and constructs that are matched token by token.

use super::{Matcher, Solutions, extend_all, get_tokens_between, get_written_arguments};
use crate::pattern::capture::{Capture, Match, strip_conversions};
use crate::pattern::term::{Term, TermKind, get_metavariable_name};
use crate::pattern::types::spell_with_qualifiers;
use cudaxform_facts::{Kind, Node, NodeFlag, Role, Tok, TypeKind};

fn is_empty_statement(node: Node<'_>) -> bool {
    node.tokens().is_some_and(|tokens| tokens.first.text() == ";")
}

/// For the node that holds a loop's pragmas or a statement's attributes, that statement.
pub fn get_attributed_statement(node: Node<'_>) -> Option<Node<'_>> {
    let is_try = node.tokens().is_some_and(|tokens| matches!(tokens.first.text(), "try" | "catch"));
    let is_wrapper = node.kind() == Kind::Other && !node.is(NodeFlag::Expression) && !is_try;
    node.body().filter(|_| is_wrapper)
}

fn get_statements(block: Node<'_>) -> Vec<Node<'_>> {
    let statements = block.children().filter(|&child| !is_empty_statement(child));
    statements.map(|child| get_attributed_statement(child).unwrap_or(child)).collect()
}

/// `statement` with the labels and attributes in front of it.
pub fn include_prefixes(statement: Node<'_>) -> Node<'_> {
    let is_prefix = |outer: &Node<'_>| {
        outer.kind() == Kind::Label || get_attributed_statement(*outer).is_some()
    };
    statement.ancestors().take_while(is_prefix).last().unwrap_or(statement)
}

/// The next statement of the same block, unless it has a label and so may be entered by a jump.
fn get_next_statement(statement: Node<'_>) -> Option<Node<'_>> {
    let outer = include_prefixes(statement);
    outer.parent().filter(|parent| parent.kind() == Kind::Block)?;
    let mut later = std::iter::successors(outer.next_sibling(), |node| node.next_sibling());
    let next = later.find(|&node| !is_empty_statement(node))?;
    (next.kind() != Kind::Label).then(|| get_attributed_statement(next).unwrap_or(next))
}

impl<'p> Matcher<'_, 'p> {
    pub fn match_statement(
        &self,
        term: &'p Term,
        node: Node<'p>,
        state: Match<'p>,
    ) -> Solutions<'p> {
        let node = get_attributed_statement(node).unwrap_or(node);
        if term.kind == TermKind::StatementMetavariable {
            return self.bind(&term.text, Capture::Statement(node), state);
        }
        let uses = self.match_macro_expansion(term, node, &state);
        let statements = match node.kind() {
            _ if !uses.is_empty() => return uses,
            Kind::Block => get_statements(node),
            _ if is_empty_statement(node) => Vec::new(),
            _ => vec![node],
        };
        match (term.kind, node.kind(), &statements[..]) {
            (TermKind::Block, ..) => {
                let items: Vec<_> = statements.into_iter().map(Capture::Statement).collect();
                self.match_list(&term.children, &items, state)
            }
            (_, Kind::Block, &[only]) => self.match_statement(term, only, state),
            (TermKind::Declaration, ..) => self.match_declaration(term, node, state),
            _ => self.match_expression(term, node, state),
        }
    }

    /// Matches `terms` with the statements from `next` on. A list covers as few as it can, except
    /// at the end, where it covers the rest of the block.
    pub fn match_sequence(
        &self,
        terms: &'p [Term],
        next: Option<Node<'p>>,
        state: Match<'p>,
    ) -> Solutions<'p> {
        let Some((first, rest)) = terms.split_first() else { return vec![state] };
        if !first.is_list() {
            let Some(statement) = next else { return Vec::new() };
            let state = Match { last_statement: Some(statement), ..state };
            let next = if rest.is_empty() { None } else { get_next_statement(statement) };
            let heads = self.match_statement(first, statement, state);
            return extend_all(heads, |state| self.match_sequence(rest, next, state));
        }
        let later: Vec<_> = std::iter::successors(next, |&node| get_next_statement(node)).collect();
        let counts = if rest.is_empty() { later.len() } else { 0 }..=later.len();
        let mut attempts = counts.map(|count| {
            let last_statement = later[..count].last().copied().or(state.last_statement);
            let tails = self.match_sequence(
                rest,
                later.get(count).copied(),
                Match { last_statement, ..state.clone() },
            );
            extend_all(tails, |state| {
                let items: Vec<_> =
                    later[..count].iter().copied().map(Capture::Statement).collect();
                self.bind_list(first, &items, state)
            })
        });
        attempts.find(|solutions| !solutions.is_empty()).unwrap_or_default()
    }

    pub fn match_syntax(&self, term: &'p Term, node: Node<'p>, state: Match<'p>) -> Solutions<'p> {
        let is_construct =
            matches!(node.kind(), Kind::Effect | Kind::Other) || !node.is(NodeFlag::Expression);
        let Some(tokens) = node.tokens().filter(|_| is_construct) else { return Vec::new() };
        let (mut solutions, mut cursor) = (vec![state], tokens.first);
        let mut bodies = node.children_as(Role::Body);
        for (index, part) in term.children.iter().enumerate() {
            let last = match part.kind {
                TermKind::Token => Some(cursor).filter(|token| token.text() == part.text),
                TermKind::Body => bodies.next().and_then(|body| {
                    solutions = extend_all(solutions.drain(..), |state| {
                        self.match_statement(&part.children[0], body, state)
                    });
                    Some(get_attributed_statement(body).unwrap_or(body).statement_tokens()?.last)
                }),
                TermKind::Type => {
                    let mut rest = cursor.through(tokens.last).iter();
                    let end = rest.find(|token| token.nesting() != 0).unwrap_or(tokens.last.next());
                    get_tokens_between(cursor.previous(), end).map(|written| {
                        solutions = extend_all(solutions.drain(..), |state| {
                            self.match_written_type(part, written, state)
                        });
                        written.last
                    })
                }
                _ => find_part(node, cursor).map(|(child, last)| {
                    let is_initializer = term.text == "for" && index == 2;
                    solutions =
                        extend_all(solutions.drain(..), |state| match (part.kind, child.kind()) {
                            (TermKind::Declaration, _) => {
                                self.match_declaration(part, child, state)
                            }
                            (TermKind::Metavariable, Kind::DeclStatement) if is_initializer => {
                                let tokens = cursor.through(last);
                                self.bind(
                                    &part.text,
                                    Capture::Text {
                                        canonical: tokens.text(),
                                        tokens: Some(tokens),
                                    },
                                    state,
                                )
                            }
                            _ => self.match_expression(part, child, state),
                        });
                    last
                }),
            };
            match last {
                Some(last) if !solutions.is_empty() => cursor = last.next(),
                _ => return Vec::new(),
            }
        }
        if cursor.id > tokens.last.id && bodies.next().is_none() { solutions } else { Vec::new() }
    }

    /// `node` is a declaration statement, or a variable outside any function.
    fn match_declaration(&self, term: &'p Term, node: Node<'p>, state: Match<'p>) -> Solutions<'p> {
        let variables: Vec<_> = match node.kind() {
            Kind::DeclStatement => node.children().collect(),
            _ => vec![node],
        };
        if variables.len() != term.children.len()
            || variables.iter().any(|variable| variable.kind() != Kind::Variable)
            || collect_specifiers(variables[0]) != term.text
        {
            return Vec::new();
        }
        let is_constexpr = term.text.split(' ').any(|word| word == "constexpr");
        term.children.iter().zip(variables).fold(vec![state], |solutions, (term, variable)| {
            extend_all(solutions, |state| {
                self.match_declarator(term, variable, is_constexpr, state)
            })
        })
    }

    fn match_declarator(
        &self,
        term: &'p Term,
        variable: Node<'p>,
        is_constexpr: bool,
        state: Match<'p>,
    ) -> Solutions<'p> {
        let ([ty, name, bounds, initializer], Some(name_token)) =
            (&term.children[..], variable.name_token())
        else {
            return Vec::new();
        };
        let mut solutions =
            self.match_identifier(name, variable, Capture::Variable(variable), state);
        let (mut cursor, mut element) = (name_token.next(), variable.ty());
        for bound in &bounds.children {
            let Some(close) = cursor
                .partner()
                .filter(|_| cursor.text() == "[" && element.shape() == TypeKind::Array)
            else {
                return Vec::new();
            };
            let size =
                find_part(variable, cursor.next()).map(|(size, _)| Capture::Expression(size));
            solutions = extend_all(solutions, |state| {
                self.match_list(&bound.children, size.as_slice(), state)
            });
            (cursor, element) = (close.next(), element.element());
        }
        let written = variable.type_tokens();
        let is_deduced = ty.text.split(' ').any(|word| word == "auto");
        let restricts = |text: &str| text.contains("__restrict");
        let drops_restrict = get_metavariable_name(&ty.text).is_none_or(|name| name.contains(' '))
            && written.is_some_and(|it| it.iter().any(|token| restricts(token.text())))
                != restricts(&ty.text);
        let start = if matches!(cursor.text(), ";" | ",") { "" } else { cursor.text() };
        if start != term.text || drops_restrict {
            return Vec::new();
        }
        let canonical = if is_constexpr {
            element.canonical().to_owned()
        } else {
            spell_with_qualifiers(element)
        };
        solutions = extend_all(solutions, |state| match written.filter(|_| is_deduced) {
            Some(written) => self.match_written_type(ty, written, state),
            None => self.match_type(ty, &canonical, written, state),
        });
        let items = match (start, variable.child(Role::Init)) {
            ("" | ":", _) | (_, None) => Vec::new(),
            ("=", Some(value)) => vec![Capture::Expression(strip_conversions(value))],
            (_, Some(list)) if list.tokens().map(|it| it.last) == cursor.partner() => {
                get_written_arguments(list)
            }
            (_, Some(value)) => vec![Capture::Expression(value)],
        };
        extend_all(solutions, |state| self.match_list(&initializer.children, &items, state))
    }
}

/// The largest expression or declaration inside `node` that starts at `first`, and its last token.
fn find_part<'p>(node: Node<'p>, first: Tok<'p>) -> Option<(Node<'p>, Tok<'p>)> {
    let mut inner = node.walk(|it| it == node || it.role() != Role::Body).skip(1);
    inner.find_map(|part| {
        let tokens = part.tokens().filter(|tokens| tokens.first == first)?;
        if part.kind() != Kind::DeclStatement {
            return part.is(NodeFlag::Expression).then_some((part, tokens.last));
        }
        let name = part.children().last()?.name_token()?;
        let last = if tokens.last.text() == ";" { tokens.last.previous() } else { tokens.last };
        Some((part, if name.next().text() == ":" { name } else { last }))
    })
}

/// The storage classes and attributes of `variable`, sorted and separated by spaces.
fn collect_specifiers(variable: Node<'_>) -> String {
    let mut specifiers: Vec<_> = variable.attributes().into_iter().map(|it| it.text).collect();
    specifiers
        .retain(|text| !matches!(&**text, "const" | "volatile" | "__restrict__" | "__restrict"));
    specifiers.sort_unstable();
    specifiers.join(" ")
}
