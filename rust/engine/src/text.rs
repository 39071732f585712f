//! New code: literal text, and pieces of the original that are copied into it.

use crate::syntax::{self, Macros, OperandUse, Precedence};
use cudaxform_facts::lex::{self, Class};
use cudaxform_facts::{FileId, Kind, Launch, Node, NodeFlag, Program, Role, SymbolFlag, Tokens};

pub const AXES: [&str; 3] = ["x", "y", "z"];

#[derive(Clone)]
pub enum Piece<'p> {
    Literal(String),
    /// An expression. `operand`: an operator stands next to it.
    Code {
        node: Node<'p>,
        operand: bool,
    },
    /// Text that is no expression.
    Copy(Tokens<'p>),
    /// No text. It stands around each item of a list that repeats this declaration's parameter types.
    Separator(Node<'p>),
    /// Bytes of a file, with the edits inside them. `is_operand`: an operator stands next to them.
    Written {
        file: FileId,
        range: std::ops::Range<usize>,
        text: String,
        is_operand: bool,
    },
    /// A string literal of a name. A macro that is given the name makes it from its parameter.
    Quoted {
        name: Tokens<'p>,
        literal: String,
    },
}

impl<'p> Piece<'p> {
    pub fn written(
        program: &Program,
        file: FileId,
        range: std::ops::Range<usize>,
        is_operand: bool,
    ) -> Piece<'p> {
        let text = String::from_utf8_lossy(&program.source(file).bytes[range.clone()]).into_owned();
        Piece::Written { file, range, text, is_operand }
    }

    /// The name of a launch's kernel, or else the expression that it goes through.
    pub fn quoted_name(launch: Launch<'p>) -> Option<Piece<'p>> {
        let callee = launch.callee()?;
        let (name, text) = match launch.kernel() {
            Some(kernel) => {
                (callee.through_addresses().name_token()?.alone(), kernel.qualified_name().into())
            }
            None => (callee.tokens()?, callee.text()?),
        };
        Some(Piece::Quoted { name, literal: quote(&text) })
    }
}

impl PartialEq for Piece<'_> {
    /// Instances of a template splice different nodes of the same text.
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Piece::Literal(a), Piece::Literal(b)) => a == b,
            (Piece::Code { node: a, .. }, Piece::Code { node: b, .. }) => {
                a.tokens() == b.tokens() && (a.tokens().is_some() || a.text() == b.text())
            }
            (Piece::Copy(a), Piece::Copy(b)) => a == b,
            (Piece::Written { text: a, .. }, Piece::Written { text: b, .. }) => a == b,
            (Piece::Separator(_), Piece::Separator(_)) => true,
            (Piece::Quoted { literal: a, .. }, Piece::Quoted { literal: b, .. }) => a == b,
            _ => false,
        }
    }
}

#[derive(Clone, Default, PartialEq)]
pub struct Text<'p>(pub Vec<Piece<'p>>);

impl<'p, S: Into<String>> From<S> for Text<'p> {
    fn from(literal: S) -> Text<'p> {
        Text(vec![Piece::Literal(literal.into())])
    }
}

impl<'p> Text<'p> {
    /// Each spliced expression, and what the text around it does with it.
    pub fn analyze_splices(&self) -> Vec<(Node<'p>, OperandUse)> {
        const PLACEHOLDER: &str = "__cudaxform_splice";
        let Some(first) = self.spliced().next() else { return Vec::new() };
        let macros = Macros::new(first.program, first.position().file);
        let text = self.shown(|_, _| format!(" {PLACEHOLDER} "));
        let tokens = syntax::tokenize(text.as_bytes());
        let mut indices =
            (0..tokens.len()).filter(|&index| tokens[index] == PLACEHOLDER.as_bytes());
        // The tokens lack a splice that is inside a comment or a string literal.
        let quoted = OperandUse { evaluation: syntax::Evaluation::Never, is_delimited: true };
        let mut offsets = text.match_indices(PLACEHOLDER).map(|(offset, _)| offset);
        let lexed = lex::lex(text.as_bytes());
        let uses = self.spliced().map(|node| {
            let offset = offsets.next().unwrap_or_default();
            let lexeme = lexed.lexemes.get(lexed.index_at(offset));
            let is_token = lexeme.is_some_and(|lexeme| lexeme.start as usize == offset);
            let index = is_token.then(|| indices.next()).flatten();
            (node, index.map_or(quoted, |index| syntax::analyze_operand(&tokens, index, macros)))
        });
        uses.collect()
    }

    pub fn code(node: Node<'p>, operand: bool) -> Text<'p> {
        Text(vec![Piece::Code { node: node.written(), operand }])
    }

    pub fn then(mut self, more: impl Into<Text<'p>>) -> Text<'p> {
        self.0.extend(more.into().0);
        self
    }

    /// The text with each line after the first one step further in.
    pub fn indented(mut self) -> Text<'p> {
        for piece in &mut self.0 {
            if let Piece::Literal(literal) = piece {
                *literal = literal.replace('\n', "\n    ");
            }
        }
        self
    }

    pub fn join(texts: impl IntoIterator<Item = Text<'p>>, separator: &str) -> Text<'p> {
        texts.into_iter().reduce(|all, next| all.then(separator).then(next)).unwrap_or_default()
    }

    pub fn spliced(&self) -> impl Iterator<Item = Node<'p>> {
        self.0.iter().filter_map(|piece| {
            if let Piece::Code { node, .. } = piece { Some(*node) } else { None }
        })
    }

    /// The text with each splice as `show` has it.
    fn shown(&self, show: impl Fn(Node<'p>, bool) -> String) -> String {
        let pieces = self.0.iter().map(|piece| match piece {
            Piece::Literal(literal) | Piece::Quoted { literal, .. } => literal.clone(),
            Piece::Code { node, operand } => show(*node, *operand),
            Piece::Copy(tokens) => tokens.text(),
            Piece::Written { text, .. } => text.clone(),
            Piece::Separator(_) => String::new(),
        });
        pieces.collect()
    }

    /// The text as it would be outside any macro.
    pub fn plain(&self) -> String {
        self.shown(|node, operand| parenthesized(node, needs_parentheses(node, operand)))
    }

    /// The literal text, with a name standing for each splice.
    pub fn outline(&self) -> String {
        self.shown(|_, _| "_".to_owned())
    }

    pub fn is_empty(&self) -> bool {
        self.outline().trim().is_empty()
    }

    /// Whether `tokens` are already written this way, layout aside.
    pub fn is_written_as(&self, tokens: Tokens<'p>) -> bool {
        // In a macro's body, what a parameter stands for is always put in parentheses.
        let in_macro = self.shown(|node, operand| {
            let is_carried = node.tokens().is_some_and(|all| !all.first.carriers().is_empty());
            parenthesized(node, needs_parentheses(node, operand) || (operand && is_carried))
        });
        let program = tokens.first.program;
        [self.plain(), in_macro].iter().any(|form| {
            let requested = lex::words(form.as_bytes());
            tokens
                .get_spelling_ranges()
                .iter()
                .any(|writing| lex::words(program.bytes(writing)) == requested)
                || lex::words(tokens.text().as_bytes()) == requested
        })
    }

    /// Whether any of `marks` stands outside all brackets.
    pub fn has_outside_brackets(&self, marks: &[u8]) -> bool {
        let outline = self.outline().replace("->", ".").replace("::", ".");
        let mut depth = 0;
        lex::words(outline.as_bytes()).into_iter().any(|word| {
            depth += i32::from(matches!(word, b"(" | b"[" | b"{"))
                - i32::from(matches!(word, b")" | b"]" | b"}"));
            depth == 0 && word.len() == 1 && marks.contains(&word[0])
        })
    }

    /// Whether it would be several arguments of a macro, where only parentheses shield a comma.
    pub fn splits_macro_argument(&self) -> bool {
        let mut depth = 0;
        lex::words(self.outline().as_bytes()).into_iter().any(|word| {
            depth += i32::from(word == b"(") - i32::from(word == b")");
            depth == 0 && word == b","
        })
    }

    /// Puts parentheses around each `is_argument` splice that a macro would split, such as `dim3{4, 2}`.
    pub fn enclose_commas(self, is_argument: impl Fn(Node<'p>) -> bool) -> Text<'p> {
        let splits = |node: Node<'p>| {
            node.text().is_some_and(|text| {
                !text.starts_with('{') && Text::from(text).splits_macro_argument()
            })
        };
        let pieces = self.0.into_iter().flat_map(|piece| match piece {
            Piece::Code { node, .. }
                if is_argument(node) && node.kind() != Kind::Pack && splits(node) =>
            {
                vec![Piece::Literal("(".into()), piece, Piece::Literal(")".into())]
            }
            _ => vec![piece],
        });
        Text(pieces.collect())
    }

    /// Whether one of its statements declares a variable.
    pub fn declares(&self) -> bool {
        const NOT_TYPES: [&str; 11] = [
            "return",
            "else",
            "do",
            "throw",
            "delete",
            "goto",
            "case",
            "new",
            "if",
            "asm",
            "co_return",
        ];
        let outline = self.outline().replace("::", "_");
        let (bytes, lexemes) = (outline.as_bytes(), lex::lex(outline.as_bytes()).lexemes);
        let word =
            |index: usize| lexemes.get(index).map_or(&[][..], |lexeme| &bytes[lexeme.range()]);
        let mut depth = 0;
        (0..lexemes.len()).any(|index| {
            let starts = depth == 0 && (index == 0 || matches!(word(index - 1), b";" | b"}"));
            depth += i32::from(matches!(word(index), b"(" | b"{"))
                - i32::from(matches!(word(index), b")" | b"}"));
            let is_type = lexemes[index].class == Class::Word
                && !NOT_TYPES.iter().any(|no| no.as_bytes() == word(index));
            let declarator = lexemes.get(index + 1).is_some_and(|next| next.class == Class::Word)
                || (matches!(word(index + 1), b"*" | b"&" | b"<")
                    && !matches!(word(index + 2), b"<" | b"="));
            starts && is_type && declarator
        })
    }

    /// A default argument, written so that it means at `user` what it means where it is declared.
    pub fn default_argument(default: Node<'p>, user: Node<'p>) -> Option<Text<'p>> {
        let tokens = default.tokens()?;

        let scope = user
            .enclosing_function()
            .and_then(Node::symbol)
            .map_or("", |function| function.scope());
        let mut text = Text::default();
        let mut rest = tokens.first;
        for name in
            default.subtree().filter(|node| matches!(node.kind(), Kind::Name | Kind::TypeName))
        {
            let (symbol, mut token) = (name.symbol()?, name.name_token()?);
            if symbol.kind() == cudaxform_facts::SymbolKind::TemplateParam
                || symbol.is(SymbolFlag::Local)
            {
                return None;
            }
            while token.previous().text() == "::" && token != tokens.first {
                token = token.step(-2);
            }
            let same_name = || {
                user.program
                    .symbols_named(token.text())
                    .filter(|other| other.entity() != symbol.entity())
            };
            let hidden = same_name().any(|other| match other.is(SymbolFlag::Local) {
                true => other.mentions_in(user.root()).next().is_some(),
                false => !other.scope().is_empty() && scope.starts_with(other.scope()),
            });
            if token.id >= rest.id && (hidden || !scope.starts_with(symbol.scope())) {
                text.0.extend((token != rest).then(|| Piece::Copy(rest.through(token.previous()))));
                let space = if token == tokens.first { "" } else { " " };
                text = text.then(format!(
                    "{space}{}{}",
                    if hidden { "::" } else { "" },
                    symbol.scope()
                ));
                rest = name.name_token()?;
            }
        }
        text.0.push(Piece::Copy(rest.through(tokens.last)));
        Some(text)
    }
}

fn parenthesized(node: Node<'_>, requested: bool) -> String {
    let text = node.text().unwrap_or_default();
    if requested { format!("({text})") } else { text }
}

pub fn needs_parentheses(node: Node<'_>, operand: bool) -> bool {
    if crate::predictions::are_disabled() {
        return false;
    }
    let shown =
        if node.kind() == Kind::DefaultArgument { node.defaulted().unwrap_or(node) } else { node };
    // The tree shows one build's expansion of a macro, and has no kind for some operators.
    let is_loose_text = || {
        let is_opaque = matches!(shown.kind(), Kind::Other | Kind::Unevaluated)
            || shown.tokens().is_some_and(|all| all.first.in_macro() || all.last.in_macro());
        let macros = Macros::new(node.program, shown.position().file);
        let text = shown.text().filter(|_| is_opaque).unwrap_or_default();
        shown.is(NodeFlag::Expression)
            && syntax::get_precedence(text.as_bytes(), macros) < Precedence::Postfix
    };
    (operand && (!shown.binds_tightly() || (node.kind() != Kind::Launch && is_loose_text())))
        || (shown.word() == "," && node.role() != Role::Body)
}

/// A C string literal.
pub fn quote(text: &str) -> String {
    let mut literal = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => literal.extend(['\\', c]),
            // A second question mark could start a trigraph.
            '?' if literal.ends_with('?') => literal += "\\?",
            _ if c.is_ascii_control() => literal += &format!("\\{:03o}", c as u8),
            _ => literal.push(c),
        }
    }
    literal + "\""
}
