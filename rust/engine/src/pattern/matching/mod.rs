//! Compares a term with an expression. Each function returns every way in which the two match.

mod statements;
mod type_terms;

pub use statements::{get_attributed_statement, include_prefixes};

use super::capture::{
    Capture, Match, get_transparent_operand, is_commutative, spell_literal, strip_conversions,
    strip_transparent,
};
use super::literal::is_same_literal;
use super::resolve::Names;
use super::term::{Pattern, Term, TermKind, WILDCARD, get_metavariable_name};
use super::types::Canonicalizer;
use cudaxform_analysis::SideEffects;
use cudaxform_facts::{Kind, Node, NodeFlag, Role, Tok, Tokens};

/// Bounds the solutions that commutative operators and list metavariables multiply.
const MAX_SOLUTIONS: usize = 256;

pub type Solutions<'p> = Vec<Match<'p>>;

/// Continues each of `solutions` with `next`.
pub fn extend_all<'p, I: IntoIterator<Item = Match<'p>>>(
    solutions: impl IntoIterator<Item = Match<'p>>,
    next: impl FnMut(Match<'p>) -> I,
) -> Solutions<'p> {
    solutions.into_iter().flat_map(next).take(MAX_SOLUTIONS).collect()
}

pub struct Matcher<'m, 'p> {
    pub pattern: &'p Pattern,
    pub names: &'m Names<'p>,
    pub effects: &'m SideEffects,
    pub types: Canonicalizer<'p>,
}

/// The tokens after `open` and before `close`, unless there are none.
pub fn get_tokens_between<'p>(open: Tok<'p>, close: Tok<'p>) -> Option<Tokens<'p>> {
    (open.id + 1 < close.id).then(|| open.next().through(close.previous()))
}

/// The written arguments of a call or a constructor, or the elements of a list. A pack is one.
pub fn get_written_arguments(node: Node<'_>) -> Vec<Capture<'_>> {
    let has_pack = node.is(NodeFlag::Instance) && node.list().is_some_and(|it| it.pack.is_some());
    let node = if has_pack { node.as_written() } else { node };
    let children =
        node.children().filter(|child| matches!(child.role(), Role::Argument | Role::Operand));
    let values = children.filter_map(|child| match child.kind() {
        Kind::FieldInit => child.child(Role::Init),
        _ => Some(child),
    });
    values.filter(|value| value.tokens().is_some()).map(Capture::Expression).collect()
}

fn is_qualified(member: Node<'_>) -> bool {
    member.anchor().previous().text() == "::"
}

/// For a member access, its object, unless that is an implicit `this`.
fn get_written_object(member: Node<'_>) -> Option<Node<'_>> {
    let mut object = member.operand(0)?;
    // An anonymous union and an overloaded `->` are links that the source does not show.
    loop {
        object = match (object.kind(), object.word()) {
            (Kind::Operator, "->") => object.arguments().next()?,
            (Kind::Member, _) if object.symbol().is_some_and(|it| it.name().is_empty()) => {
                object.operand(0)?
            }
            _ => break,
        };
    }
    matches!(object.tokens()?.last.next().text(), "." | "->").then_some(object)
}

impl<'p> Matcher<'_, 'p> {
    /// Binds `name`, if its type and its earlier occurrences allow that.
    pub fn bind(&self, name: &'p str, capture: Capture<'p>, mut state: Match<'p>) -> Solutions<'p> {
        let earlier = state.get_capture(name).filter(|_| name != WILDCARD);
        if let Some(earlier) = earlier {
            let agrees = earlier.is_same_as(&capture, self.effects);
            // A use of a variable that the pattern declares is not an operand.
            let is_use = matches!(earlier, Capture::Variable(_));
            state.captures.extend((!is_use).then_some((name, capture)));
            return agrees.then_some(state).into_iter().collect();
        }
        state.captures.push((name, capture.clone()));
        let Some(allowed) = self.pattern.types.get(name) else { return vec![state] };
        capture.get_items().iter().fold(vec![state], |solutions, item| {
            extend_all(solutions, |state| {
                allowed
                    .iter()
                    .flat_map(move |ty| self.match_type_constraint(ty, item, state.clone()))
            })
        })
    }

    pub fn match_list(
        &self,
        terms: &'p [Term],
        items: &[Capture<'p>],
        state: Match<'p>,
    ) -> Solutions<'p> {
        let Some((first, rest)) = terms.split_first() else {
            return items.is_empty().then_some(state).into_iter().collect();
        };
        let required = rest.iter().filter(|term| !term.is_list()).count();
        let available = items.len().saturating_sub(required);
        let counts = match (first.is_list(), required < rest.len()) {
            (false, _) if available == 0 || (required == rest.len() && available > 1) => {
                return Vec::new();
            }
            (false, _) => 1..=1,
            (true, false) => available..=available,
            (true, true) => 0..=available,
        };
        let solutions = counts.flat_map(|count| {
            let heads = match first.is_list() {
                true => self.bind_list(first, &items[..count], state.clone()),
                false => self.match_item(first, &items[0], state.clone()),
            };
            extend_all(heads, move |state| self.match_list(rest, &items[count..], state))
        });
        solutions.take(MAX_SOLUTIONS).collect()
    }

    pub fn bind_list(
        &self,
        term: &'p Term,
        items: &[Capture<'p>],
        state: Match<'p>,
    ) -> Solutions<'p> {
        let items = items.iter().map(|item| match item {
            Capture::Expression(node) => Capture::Expression(strip_conversions(*node)),
            other => other.clone(),
        });
        self.bind(&term.text, Capture::List(items.collect()), state)
    }

    fn match_item(&self, term: &'p Term, item: &Capture<'p>, state: Match<'p>) -> Solutions<'p> {
        match *item {
            Capture::Expression(node) => self.match_expression(term, node, state),
            Capture::Statement(node) => self.match_statement(term, node, state),
            _ if term.kind == TermKind::Metavariable => self.bind(&term.text, item.clone(), state),
            Capture::MacroArgument(macro_use, index) => {
                let text = macro_use.get_macro_argument_text(index).unwrap_or_default();
                let is_same = matches!(term.kind, TermKind::Name | TermKind::Literal)
                    && is_same_literal(&term.text, &text);
                is_same.then_some(state).into_iter().collect()
            }
            _ => Vec::new(),
        }
    }

    pub fn match_expression(
        &self,
        term: &'p Term,
        node: Node<'p>,
        state: Match<'p>,
    ) -> Solutions<'p> {
        if term.kind == TermKind::Metavariable {
            return self.match_metavariable(term, node, state);
        }
        // A macro may supply the parentheses around an expression, so each layer is tried.
        let layers = std::iter::successors(Some(node), |&node| get_transparent_operand(node));
        let mut uses = layers.map(|layer| self.match_macro_expansion(term, layer, &state));
        uses.find(|solutions| !solutions.is_empty())
            .unwrap_or_else(|| self.match_operation(term, strip_transparent(node), state))
    }

    fn match_metavariable(
        &self,
        term: &'p Term,
        node: Node<'p>,
        state: Match<'p>,
    ) -> Solutions<'p> {
        let mut node = strip_conversions(node);
        // The parentheses of a macro's body stay, so that a copy names the macro.
        while let Some(inner) = get_transparent_operand(node).filter(|_| !node.anchor().in_macro())
        {
            node = strip_conversions(inner);
        }
        if node.kind() == Kind::Pack || !node.is(NodeFlag::Expression) || node.tokens().is_none() {
            return Vec::new();
        }
        let Some(arguments) = term.children.first() else {
            return self.bind(&term.text, Capture::Expression(node), state);
        };
        let Some((tokens, name)) = node.tokens().zip(node.name_token()) else { return Vec::new() };
        let tokens = tokens.first.through(name);
        let capture = Capture::Text { canonical: tokens.text(), tokens: Some(tokens) };
        let solutions = self.bind(&term.text, capture, state);
        extend_all(solutions, |state| self.match_template_arguments(Some(arguments), node, state))
    }

    /// The name of the macro that `term` uses, if it is one.
    pub fn get_macro_name(&self, term: &'p Term) -> Option<&'p str> {
        let name = if term.kind == TermKind::Call { &term.children[0] } else { term };
        let resolution = self.names.get(&*name.text).filter(|_| name.kind == TermKind::Name)?;
        let is_macro = match term.kind {
            TermKind::Call => resolution.is_function_macro,
            _ => resolution.is_object_macro,
        };
        is_macro.then(|| name.get_unqualified_name())
    }

    /// Matches if `node` is all that a use of the macro in `term` expands to.
    pub fn match_macro_expansion(
        &self,
        term: &'p Term,
        node: Node<'p>,
        state: &Match<'p>,
    ) -> Solutions<'p> {
        let found = self.get_macro_name(term).and_then(|name| node.find_macro_use(name));
        let Some(macro_use) = found else { return Vec::new() };
        let Some(arguments) = term.children.get(1) else { return vec![state.clone()] };
        let items =
            macro_use.find_macro_arguments().into_iter().enumerate().map(|(index, nodes)| {
                let own = nodes.into_iter().find(|&argument| node.contains(argument));
                own.map_or(Capture::MacroArgument(macro_use, index), Capture::Expression)
            });
        self.match_list(&arguments.children, &items.collect::<Vec<_>>(), state.clone())
    }

    fn match_operation(
        &self,
        term: &'p Term,
        node: Node<'p>,
        mut state: Match<'p>,
    ) -> Solutions<'p> {
        let (Some(tokens), children) = (node.tokens(), &term.children[..]) else {
            return Vec::new();
        };
        match (term.kind, node.kind()) {
            (TermKind::Literal, Kind::Literal)
                if is_same_literal(&term.text, &spell_literal(node)) =>
            {
                state.expanded_leaves.extend(tokens.first.in_macro().then_some(node));
                vec![state]
            }
            (TermKind::Name, Kind::Name | Kind::Member) if self.is_named(term, node, &state) => {
                let is_expanded = node.anchor().in_macro() && self.get_macro_name(term).is_none();
                state.expanded_leaves.extend(is_expanded.then_some(node));
                let has_qualifier =
                    node.kind() == Kind::Member && is_qualified(node) && !term.text.contains("::");
                state.abbreviated_names.extend(has_qualifier.then_some(node));
                self.match_template_arguments(children.first(), node, state)
            }
            (TermKind::Operator | TermKind::Postfix, _) => self.match_operator(term, node, state),
            (TermKind::Member, Kind::Member) => self.match_member(term, node, state),
            (TermKind::Call, Kind::Call) | (TermKind::Launch, Kind::Launch) => {
                self.match_call(term, node, state)
            }
            (TermKind::Call, Kind::Cast | Kind::Construct) if tokens.last.text() == ")" => {
                self.match_construction(Some(&children[0]), &children[1], node, state)
            }
            (TermKind::Braces, Kind::Cast | Kind::Construct | Kind::InitList)
                if tokens.last.text() == "}" =>
            {
                let (ty, items) = (children.iter().rev().nth(1), &children[children.len() - 1]);
                self.match_construction(ty, items, node, state)
            }
            (TermKind::Cast, Kind::Cast) if tokens.first.text() == term.text => {
                self.match_cast(term, node, state)
            }
            (TermKind::Sizeof, Kind::Unevaluated) if tokens.first.text() == term.text => {
                self.match_sizeof(&children[0], node, state)
            }
            (TermKind::Syntax, _) => self.match_syntax(term, node, state),
            _ => Vec::new(),
        }
    }

    fn is_named(&self, term: &Term, node: Node<'p>, state: &Match<'p>) -> bool {
        if self.pattern.alternatives[state.alternative].declares(&term.text) {
            return node.kind() == Kind::Name && node.word() == term.text;
        }
        let symbols = self.names.get(&*term.text).map_or(&[][..], |it| &it.symbols);
        node.candidates().any(|symbol| symbols.contains(&symbol))
            && (node.kind() == Kind::Name || get_written_object(node).is_none())
    }

    fn match_operator(&self, term: &'p Term, node: Node<'p>, state: Match<'p>) -> Solutions<'p> {
        let spelling = match (node.kind(), node.word()) {
            (Kind::Conditional, _) => "?",
            (Kind::Subscript, _) | (Kind::Operator, "]") => "[",
            (Kind::Unary | Kind::Binary | Kind::Assign | Kind::Operator, word) => word,
            _ => return Vec::new(),
        };
        let is_postfix = matches!(spelling, "++" | "--")
            && node.tokens().map(|it| it.first) != node.name_token();
        if spelling != term.text || is_postfix != (term.kind == TermKind::Postfix) {
            return Vec::new();
        }
        let operands =
            node.children().filter(|it| matches!(it.role(), Role::Operand | Role::Argument));
        // An overloaded postfix operator has a second operand that is not written.
        let count = if is_postfix { 1 } else { usize::MAX };
        let mut operands: Vec<_> = operands.take(count).map(Capture::Expression).collect();
        let mut solutions = self.match_list(&term.children, &operands, state.clone());
        if is_commutative(node) {
            operands.reverse();
            solutions.extend(self.match_list(&term.children, &operands, state));
        }
        solutions
    }

    fn match_member(&self, term: &'p Term, node: Node<'p>, mut state: Match<'p>) -> Solutions<'p> {
        state.abbreviated_names.extend(is_qualified(node).then_some(node));
        let has_operator = |object: &Node<'p>| {
            object.tokens().is_some_and(|it| it.last.next().text() == term.text)
        };
        let Some(object) = get_written_object(node).filter(has_operator) else { return Vec::new() };
        let tokens = node.name_token().map(Tok::alone);
        let capture = Capture::Text { canonical: node.word().to_owned(), tokens };
        let solutions = self.match_identifier(&term.children[1], node, capture, state);
        let solutions =
            extend_all(solutions, |state| self.match_expression(&term.children[0], object, state));
        extend_all(solutions, |state| {
            self.match_template_arguments(term.children.get(2), node, state)
        })
    }

    pub fn match_identifier(
        &self,
        term: &'p Term,
        node: Node<'p>,
        capture: Capture<'p>,
        state: Match<'p>,
    ) -> Solutions<'p> {
        match get_metavariable_name(&term.text) {
            Some(name) => self.bind(name, capture, state),
            None => {
                (term.text.replace("$$", "$") == node.word()).then_some(state).into_iter().collect()
            }
        }
    }

    fn match_call(&self, term: &'p Term, node: Node<'p>, state: Match<'p>) -> Solutions<'p> {
        let Some(callee) = node.child(Role::Callee) else { return Vec::new() };
        let mut solutions = self.match_expression(&term.children[0], callee, state);
        if let [_, configuration, _] = &term.children[..] {
            let Some(chevrons) = node.chevrons().filter(|it| it.pack.is_none()) else {
                return Vec::new();
            };
            let slots = node.children_as(Role::Config).take(chevrons.items.len());
            let slots: Vec<_> = slots.map(Capture::Expression).collect();
            solutions = extend_all(solutions, |state| {
                self.match_list(&configuration.children, &slots, state)
            });
        }
        let terms = &term.children[term.children.len() - 1].children;
        extend_all(solutions, |state| self.match_list(terms, &get_written_arguments(node), state))
    }
}
