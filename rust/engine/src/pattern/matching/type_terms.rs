//! Compares terms with types, and with the expressions that spell one.

use super::{Matcher, Solutions, extend_all, get_tokens_between, get_written_arguments};
use crate::pattern::capture::{Capture, Match};
use crate::pattern::term::{MetavariableKind, Term, TermKind, get_metavariable_name};
use crate::pattern::types::{format_type, match_tokens, match_words, spell_with_qualifiers};
use cudaxform_facts::{List, Node, NodeFlag, Tok, Tokens, TypeKind};

impl<'p> Matcher<'_, 'p> {
    pub(super) fn match_type_constraint(
        &self,
        term: &'p Term,
        item: &Capture<'p>,
        state: Match<'p>,
    ) -> Solutions<'p> {
        let node = match item {
            Capture::Expression(node) | Capture::Variable(node) => node,
            Capture::Text { canonical, .. } => {
                return self.match_type(term, canonical, None, state);
            }
            _ => return Vec::new(),
        };
        let ty = node.ty().without_reference();
        // Clang puts the `*` of a pointer to an array inside the element's type.
        let decayed = matches!(ty.shape(), TypeKind::Array | TypeKind::Pointer)
            .then(|| spell_with_qualifiers(ty.element()) + " *");
        let mut spellings = vec![ty.canonical().to_owned(), spell_with_qualifiers(ty)];
        spellings.extend(decayed);
        let spellings = spellings.into_iter().filter(|_| !ty.is_dependent());
        let mut attempts = spellings.map(|ty| self.match_type(term, &ty, None, state.clone()));
        attempts.find(|solutions| !solutions.is_empty()).unwrap_or_default()
    }

    /// `canonical` is the type as clang prints it, and `written` the tokens that spell it.
    pub(super) fn match_type(
        &self,
        term: &'p Term,
        canonical: &str,
        written: Option<Tokens<'p>>,
        state: Match<'p>,
    ) -> Solutions<'p> {
        let text = match term.kind {
            TermKind::Metavariable => &format!("${}", term.text),
            _ => &term.text,
        };
        let words = self.types.canonicalize(canonical, false);
        let Some(ranges) = match_words(&self.types.canonicalize(text, true), &words) else {
            return Vec::new();
        };
        let spellings = written.and_then(|tokens| match_tokens(text, tokens)).unwrap_or_default();
        let names = term.text.split(' ').filter_map(|word| {
            if term.kind == TermKind::Metavariable {
                Some(word)
            } else {
                get_metavariable_name(word)
            }
        });
        names.zip(ranges).enumerate().fold(vec![state], |solutions, (index, (name, range))| {
            let (canonical, tokens) = (format_type(&words[range]), spellings.get(index).copied());
            let capture = Capture::Text { canonical, tokens };
            extend_all(solutions, |state| self.bind(name, capture.clone(), state))
        })
    }

    /// For a type of which the facts hold only the tokens.
    pub(super) fn match_written_type(
        &self,
        term: &'p Term,
        written: Tokens<'p>,
        state: Match<'p>,
    ) -> Solutions<'p> {
        let canonical = self.types.canonicalize(&join_tokens(written), true).join(" ");
        self.match_type(term, &canonical, Some(written), state)
    }

    /// Without `term`, every instance matches.
    pub(super) fn match_template_arguments(
        &self,
        term: Option<&'p Term>,
        name: Node<'p>,
        mut state: Match<'p>,
    ) -> Solutions<'p> {
        let range = name.name_token().zip(name.tokens()).filter(|(name, all)| *name != all.last);
        let Some(Term { children: terms, .. }) = term else {
            state.abbreviated_names.extend(range.map(|_| name));
            return vec![state];
        };
        let written =
            range.map_or(Vec::new(), |(name, all)| List::of_types(name.next(), all.last).items);
        // The name of an instance has every argument, deduced or not, in canonical form.
        let instance = name.value_text().split_once(&format!("{}<", name.word()));
        let canonical =
            instance.and_then(|(_, rest)| rest.strip_suffix('>')).map(split_template_arguments);
        if terms.len() != written.len()
            && !(written.is_empty() && canonical.as_ref().is_some_and(|it| it.len() == terms.len()))
        {
            return Vec::new();
        }
        terms.iter().enumerate().fold(vec![state], |solutions, (index, term)| {
            let canonical = canonical.as_ref().and_then(|all| all.get(index));
            extend_all(solutions, |state| match (canonical, written.get(index).copied()) {
                (Some(canonical), tokens) => self.match_type(term, canonical, tokens, state),
                (None, Some(tokens)) => self.match_written_type(term, tokens, state),
                (None, None) => Vec::new(),
            })
        })
    }

    /// `T(a, b)`, `T{a, b}` or `{a, b}`.
    pub(super) fn match_construction(
        &self,
        ty: Option<&'p Term>,
        arguments: &'p Term,
        node: Node<'p>,
        state: Match<'p>,
    ) -> Solutions<'p> {
        let Some(tokens) = node.tokens() else { return Vec::new() };
        let open = tokens.last.partner().unwrap_or(tokens.first);
        let written = get_tokens_between(tokens.first.previous(), open);
        let is_cast = tokens.first.text() == "(" || tokens.first.text().ends_with("_cast");
        let is_type = |term: &Term| match term.kind {
            TermKind::Metavariable => {
                self.pattern.metavariables.get(&term.text) == Some(&MetavariableKind::Text)
            }
            kind => kind == TermKind::Type || (kind == TermKind::Name && term.children.is_empty()),
        };
        let solutions = match (ty, written) {
            (None, None) => vec![state],
            (Some(ty), Some(_)) if !is_cast && is_type(ty) => {
                self.match_type(ty, node.ty().canonical(), written, state)
            }
            _ => return Vec::new(),
        };
        let shares_brackets =
            |inner: &Node<'p>| inner.tokens().is_some_and(|it| it.last == tokens.last);
        let list = node.operand(0).filter(shares_brackets).unwrap_or(node);
        extend_all(solutions, |state| {
            self.match_list(&arguments.children, &get_written_arguments(list), state)
        })
    }

    pub(super) fn match_cast(
        &self,
        term: &'p Term,
        node: Node<'p>,
        state: Match<'p>,
    ) -> Solutions<'p> {
        let Some((tokens, operand)) = node.tokens().zip(node.operand(0)) else { return Vec::new() };
        // The call of a constructor or of a conversion operator spans the whole cast.
        let is_conversion =
            |it: &Node<'p>| it.tokens().is_some_and(|all| all.first == tokens.first);
        let mut layers = operand.subtree().filter(|it| it.is(NodeFlag::Expression));
        let operand = layers.find(|it| !is_conversion(it)).unwrap_or(operand);
        let written = match term.text == "(" {
            true => {
                tokens.first.partner().and_then(|close| get_tokens_between(tokens.first, close))
            }
            false => tokens.last.partner().and_then(|open| {
                get_tokens_between(tokens.first.next(), open.previous())
                    .filter(|_| open.previous().text() == ">")
            }),
        };
        let canonical = match (node.is(NodeFlag::LValue), node.is(NodeFlag::XValue)) {
            (true, _) => spell_with_qualifiers(node.ty()) + " &",
            (_, true) => spell_with_qualifiers(node.ty()) + " &&",
            _ if node.ty().element().shape() == TypeKind::Array
                && !term.children[0].text.contains('(') =>
            {
                spell_with_qualifiers(node.ty().element()) + " *"
            }
            _ => node.ty().canonical().to_owned(),
        };
        let solutions = self.match_type(&term.children[0], &canonical, written, state);
        extend_all(solutions, |state| self.match_expression(&term.children[1], operand, state))
    }

    pub(super) fn match_sizeof(
        &self,
        operand: &'p Term,
        node: Node<'p>,
        state: Match<'p>,
    ) -> Solutions<'p> {
        let Some(tokens) = node.tokens() else { return Vec::new() };
        let kind = self
            .pattern
            .metavariables
            .get(&operand.text)
            .filter(|_| operand.kind == TermKind::Metavariable);
        let is_whole = |inner: &Node<'p>| inner.tokens().is_some_and(|it| it.last == tokens.last);
        match (
            node.operand(0).filter(is_whole),
            get_tokens_between(tokens.first.next(), tokens.last),
        ) {
            (Some(_), _) if kind == Some(&MetavariableKind::Text) => Vec::new(),
            (Some(expression), _) => self.match_expression(operand, expression, state),
            (None, _) if kind == Some(&MetavariableKind::Expression) => Vec::new(),
            (None, Some(written))
                if matches!(
                    operand.kind,
                    TermKind::Type | TermKind::Name | TermKind::Metavariable
                ) =>
            {
                self.match_written_type(operand, written, state)
            }
            _ => Vec::new(),
        }
    }
}

fn split_template_arguments(text: &str) -> Vec<&str> {
    let mut depth = 0;
    let is_separator = |character: char| {
        depth += i32::from("<(".contains(character)) - i32::from(">)".contains(character));
        depth == 0 && character == ','
    };
    text.split(is_separator).collect()
}

fn join_tokens(tokens: Tokens<'_>) -> String {
    tokens.iter().map(Tok::text).collect::<Vec<_>>().join(" ")
}
