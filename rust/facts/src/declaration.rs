//! What is written around a declared name: specifiers, attributes, the type.
//!
//! These come from tokens, since Sema drops an attribute that it rejects.

use crate::bridge::*;
use crate::{List, Node, Side, Tok, Tokens};
use std::ops::Range;

/// An attribute or specifier, as the user wrote it.
pub struct Attribute<'p> {
    pub tokens: Tokens<'p>,
    pub text: String,
}

impl Attribute<'_> {
    /// `__launch_bounds__` for `__launch_bounds__(256)`.
    pub fn name_of(text: &str) -> &str {
        let text = text.trim();
        if text.starts_with("__attribute") {
            text
        } else {
            text.split('(').next().unwrap_or(text).trim()
        }
    }

    /// The attributes that `words` spell in any syntax: each one's name without underscores or
    /// namespace, and the indices of its words. `__attribute__((a, b(1)))` has two.
    pub fn split_items<'w>(words: &[&'w [u8]]) -> Vec<(&'w [u8], Range<usize>)> {
        let inside = match words {
            [b"__attribute__" | b"__attribute", b"(", b"(", .., b")", b")"] => 3..words.len() - 2,
            [b"[", b"[", .., b"]", b"]"] => 2..words.len() - 2,
            _ => 0..words.len(),
        };
        let (mut items, mut start, mut depth) = (Vec::new(), inside.start, 0);
        for index in inside.start..=inside.end {
            let word = if index == inside.end { b"," } else { words[index] };
            depth += i32::from(word == b"(") - i32::from(word == b")");
            if depth == 0 && word == b"," {
                let name = words[start..index].iter().take_while(|word| **word != b"(").last();
                let name = name.and_then(|name| str::from_utf8(name).ok());
                items.extend(name.map(|name| (name.trim_matches('_').as_bytes(), start..index)));
                start = index + 1;
            }
        }
        items
    }

    /// Whether `text` is or includes the attribute `name`, however either is spelled.
    pub fn has_name(text: &str, name: &str) -> bool {
        let is_keyword = |text: &str| !text.starts_with(['_', '[']);
        let words = crate::lex::words(text.as_bytes());
        let mut items = Attribute::split_items(&words).into_iter();
        is_keyword(text) == is_keyword(name)
            && items.any(|(own, _)| own == name.trim_matches('_').as_bytes())
    }
}

const STORAGE: [&str; 13] = [
    "static",
    "extern",
    "inline",
    "__inline",
    "__inline__",
    "constexpr",
    "consteval",
    "thread_local",
    "register",
    "virtual",
    "explicit",
    "friend",
    "__noinline__",
];
const QUALIFIERS: [&str; 4] = ["const", "volatile", "__restrict__", "__restrict"];

impl<'p> Tok<'p> {
    /// The attribute that starts with this token, with its arguments.
    fn attribute(self) -> Option<Tokens<'p>> {
        match (self.text(), self.next().text()) {
            ("__attribute__" | "__attribute" | "alignas", "(") => {
                Some(self.through(self.next().partner()?))
            }
            ("[", "[") => Some(self.through(self.partner()?)),
            _ => None,
        }
    }

    /// Skips back over the attributes and specifiers that clang leaves out of a declaration.
    pub fn with_leading_specifiers(self) -> Tok<'p> {
        let before = self.previous();
        let start = match before.text() {
            ")" => before.partner().map(Tok::previous).filter(|word| word.attribute().is_some()),
            "]" => before.partner().filter(|open| open.attribute().is_some()),
            word if STORAGE.contains(&word) || QUALIFIERS.contains(&word) => Some(before),
            word if word.starts_with('"') && before.previous().text() == "extern" => {
                Some(before.previous())
            }
            _ => None,
        };
        start.map_or(self, Tok::with_leading_specifiers)
    }
}

impl<'p> Node<'p> {
    /// A function's own parameter list, not that of a pointer that it returns.
    pub fn parameter_node(self) -> Option<Node<'p>> {
        let name = self.anchor().id;
        let lists = self.children().filter(|child| child.kind() == Kind::Parameters);
        lists.filter(|list| list.anchor().id > name).min_by_key(|list| list.anchor().id)
    }

    pub fn parameter_list(self) -> Option<List<'p>> {
        self.parameter_node()?.list()
    }

    pub fn parameters(self) -> Vec<Node<'p>> {
        self.parameter_node().into_iter().flat_map(Node::children).collect()
    }

    /// For a parameter, the declaration of the function that has it.
    pub fn owner(self) -> Option<Node<'p>> {
        let list = self.parent().filter(|_| self.kind() == Kind::Param)?;
        list.parent()
            .filter(|owner| owner.kind() == Kind::Function && owner.parameter_node() == Some(list))
    }

    pub fn body(self) -> Option<Node<'p>> {
        self.child(Role::Body)
    }

    /// The expression that initialises a variable, or a parameter's default.
    pub fn initializer(self) -> Option<Node<'p>> {
        self.child(Role::Init).map(Node::written).filter(|init| init.tokens().is_some())
    }

    /// All of a declaration, with the specifiers that it shares with others.
    pub fn declaration_tokens(self) -> Option<Tokens<'p>> {
        let tokens = self.tokens()?;
        Some(tokens.first.with_leading_specifiers().through(tokens.last))
    }

    /// The first token after any `template <...>` and `extern "C"`.
    pub fn first_specifier(self) -> Option<Tok<'p>> {
        let mut token = self.declaration_tokens()?.first;
        while token.text() == "template" {
            let (mut angles, mut depth) = (0, 0);
            let close = token.next().through(self.anchor()).iter().find(|token| {
                depth += token.nesting();
                angles += if depth == 0 { token.angles() } else { 0 };
                angles <= 0
            });
            token = close?.next();
        }
        Some(if token.next().text().starts_with('"') { token.step(2) } else { token })
    }

    /// The first token of the declared name with its qualifiers, as in `ns::Outer<T>::name`.
    pub fn qualified_name_start(self) -> Option<Tok<'p>> {
        let mut start = self.name_token()?;
        while start.previous().text() == "::" {
            let mut angles = 0;
            let before = self.tokens()?.first.through(start.step(-2));
            start = before.iter().rev().find(|token| {
                let outside = angles == 0 && token.angles() == 0;
                angles += token.angles();
                outside
            })?;
        }
        Some(start)
    }

    /// From the first specifier to the token before the name.
    fn head(self) -> Option<Tokens<'p>> {
        let last = match self.name_token() {
            Some(_) => self.qualified_name_start()?.previous(),
            None => {
                let tokens = self.tokens()?;
                let default = tokens.iter().find(|token| token.text() == "=");
                // Clang's range stops short of the qualifiers at the end of a type.
                let mut last = default.map_or(tokens.last, Tok::previous);
                while QUALIFIERS.contains(&last.next().text()) {
                    last = last.next();
                }
                last
            }
        };
        Some(self.first_specifier()?.through(last)).filter(|head| head.first.id <= head.last.id)
    }

    /// The type as written before the name, without storage class and leading attributes.
    pub fn type_tokens(self) -> Option<Tokens<'p>> {
        let Tokens { mut first, last } = self.head()?;
        loop {
            first = match first.attribute() {
                Some(attribute) => attribute.last.next(),
                None if STORAGE.contains(&first.text()) => first.next(),
                None => return (first.id <= last.id).then(|| first.through(last)),
            };
        }
    }

    /// Each attribute and specifier, before the name or right after the declarator.
    fn specifiers(self) -> Vec<Tokens<'p>> {
        let mut found = Vec::new();
        let Some(Tokens { first: mut token, last }) = self.head() else { return found };
        let mut angles = 0;
        while token.exists() && token.id <= last.id {
            angles += token.angles();
            let word = STORAGE.contains(&token.text()) || QUALIFIERS.contains(&token.text());
            let specifier = token.attribute().or((word && angles == 0).then(|| token.alone()));
            found.extend(specifier);
            token = specifier.map_or(token, |specifier| specifier.last).next();
        }
        token = self
            .parameter_node()
            .and_then(Node::tokens)
            .map_or(self.anchor(), |list| list.last)
            .next();
        loop {
            match (token.attribute(), (token.text() == "[").then(|| token.partner()).flatten()) {
                (Some(attribute), _) => {
                    found.push(attribute);
                    token = attribute.last.next();
                }
                (None, Some(close)) => token = close.next(),
                _ => return found,
            }
        }
    }

    pub fn attributes(self) -> Vec<Attribute<'p>> {
        let mut attributes: Vec<Attribute<'p>> = Vec::new();
        for mut tokens in self.specifiers() {
            if attributes.last().is_some_and(|earlier| earlier.tokens.contains(tokens)) {
                continue;
            }
            // One macro may give several, as `__forceinline__` does.
            let written = tokens.first.all_edges(Side::Begin).first().copied();
            let rest = std::iter::successors(Some(tokens.last.next()), |token| Some(token.next()));
            let same = |token: &Tok<'p>| {
                token.exists() && token.all_edges(Side::Begin).first().copied() == written
            };
            tokens.last = rest.take_while(same).last().unwrap_or(tokens.last);
            let innermost = tokens.get_spelling_ranges().into_iter().next();
            let text = innermost
                .map(|writing| String::from_utf8_lossy(self.program.bytes(&writing)).into_owned());
            attributes.push(Attribute { tokens, text: text.unwrap_or_else(|| tokens.text()) });
        }
        attributes
    }

    /// Whether `__attribute__((word))` is written on it, through whatever macro.
    pub fn has_attribute(self, word: &str) -> bool {
        let mut groups = self.specifiers().into_iter().filter(|group| group.first != group.last);
        groups.any(|group| {
            group.iter().any(|token| {
                token.text().trim_matches('_') == word
                    && matches!(token.previous().text(), "(" | ",")
            })
        })
    }

    pub fn is_extern(self) -> bool {
        self.specifiers().iter().any(|group| group.first.text() == "extern")
    }

    /// A variable's memory space as written.
    pub fn memory_space(self) -> Option<&'static str> {
        ["managed", "constant", "shared", "device"]
            .into_iter()
            .find(|space| self.has_attribute(space))
    }

    /// A statement with its semicolon and its leading attributes.
    pub fn statement_tokens(self) -> Option<Tokens<'p>> {
        let first = self.tokens()?.first;
        let first = if self.kind() == Kind::DeclStatement {
            first.with_leading_specifiers()
        } else {
            first
        };
        // A statement that starts with a pragma has no tokens of its own.
        let get_last_body = |outer: &Node<'p>| {
            let is_closed = outer.kind() == Kind::Block
                || outer.tokens().is_some_and(|tokens| tokens.first.text() == "do");
            outer.children_as(Role::Body).last().filter(|_| !is_closed)
        };
        let innermost = std::iter::successors(Some(self), get_last_body).last()?;
        let last = match innermost.tokens()?.last {
            last if last.text() == ";" || innermost.kind() == Kind::Block => last,
            last => Some(last.next()).filter(|token| token.text() == ";")?,
        };
        Some(first.through(last))
    }
}
