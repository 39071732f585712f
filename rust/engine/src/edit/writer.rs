//! Writes new text for one place, inside or outside a macro.

use super::layout;
use crate::change::RefusalReason;
use crate::template::quote;
use crate::text::{Piece, Text, needs_parentheses};
use cudaxform_facts::{
    Context, Edge, FileId, Fragment, Position, Program, Side, Source, SpellingRange, Tok, Tokens,
    lex,
};
use std::ops::Range;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    Bytes(Vec<u8>),
    /// Original text with the edits inside it, its later lines indented `dedent` bytes less.
    Copy {
        file: FileId,
        range: Range<usize>,
        dedent: usize,
        /// An operator is next to it, so it needs parentheses if those edits add an operator.
        is_operand: bool,
    },
}

/// Builds the parts of a draft for one place.
pub struct Writer<'p> {
    program: &'p Program,
    context: Context,
    at: Position,
    /// A line break and the indentation that follows it; None where text must stay on one line.
    newline: Option<Vec<u8>>,
    /// The parameters of the macro whose body this is, which would capture a word of the text.
    parameters: Vec<&'p [u8]>,
    parts: Vec<Part>,
    /// The first reason for which the text cannot be written here.
    refusal: Option<RefusalReason>,
    /// The text so far ends in a `//` comment or a directive, which would swallow more.
    open: bool,
}

impl<'p> Writer<'p> {
    /// New lines are indented like the line of `at`.
    pub fn new(program: &'p Program, context: Context, at: Position) -> Writer<'p> {
        let source = program.source(at.file);
        let newline = context
            .is_plain()
            .then(|| [source.line_break(at.offset), source.indentation(at.offset)].concat());
        let definition = source.definition_at(at.offset).filter(|_| context.in_definition);
        let parameters = definition.into_iter().flat_map(|each| source.macro_parameters(each));
        let parameters = parameters
            .map(|index| source.word(index))
            .filter(|word| lex::is_word_byte(word[0]))
            .collect();
        Writer {
            program,
            context,
            at,
            newline,
            parameters,
            parts: Vec::new(),
            refusal: None,
            open: false,
        }
    }

    /// Keeps text that needs no line of its own on the line where it starts.
    pub fn inline(mut self, texts: &[&Text<'p>]) -> Writer<'p> {
        let is_flat = |text: &&Text<'p>| !text.plain().contains(['#', '/']);
        self.newline = self.newline.filter(|_| !texts.iter().all(is_flat));
        self
    }

    fn refuse(&mut self, reason: String, remedy: &str) {
        self.refusal.get_or_insert_with(|| RefusalReason::new(self.at, reason, remedy));
    }

    fn check_capture(&mut self, text: &str) {
        let mut words =
            self.parameters.first().into_iter().flat_map(|_| lex::words(text.as_bytes()));
        let Some(word) = words.find(|word| self.parameters.contains(word)) else { return };
        let source = self.program.source(self.at.file);
        let name = source.definition_at(self.at.offset).map(|it| source.macro_name(it));
        let [name, word] = [name.unwrap_or_default(), word].map(String::from_utf8_lossy);
        let reason = format!(
            "the macro `{name}` has a parameter `{word}`, which would capture `{word}` in the new text"
        );
        self.refuse(reason, "rename the macro's parameter");
    }

    fn check_directive(&mut self, has_directive: bool) {
        if has_directive && self.newline.is_none() {
            let reason = "the new text has a directive, which cannot be written inside a macro";
            self.refuse(reason.to_owned(), "move this code out of the macro");
        }
    }

    fn refuse_default(mut self) -> Writer<'p> {
        let reason = "the new text needs a default argument that cannot be spelled here";
        self.refuse(reason.to_owned(), "pass that argument explicitly");
        self
    }

    pub fn indented(mut self, source: &Source, at: usize, indentation: &[u8]) -> Writer<'p> {
        self.newline = self.newline.map(|_| [source.line_break(at), indentation].concat());
        self
    }

    pub fn bytes(mut self, bytes: &[u8]) -> Writer<'p> {
        if !bytes.is_empty() && std::mem::take(&mut self.open) && !matches!(bytes[0], b'\r' | b'\n')
        {
            self = self.newline();
        }
        match self.parts.last_mut() {
            Some(Part::Bytes(last)) => last.extend(bytes),
            _ if bytes.is_empty() => {}
            _ => self.parts.push(Part::Bytes(bytes.to_vec())),
        }
        self
    }

    pub fn newline(self) -> Writer<'p> {
        let newline = self.newline.clone().unwrap_or_else(|| b" ".to_vec());
        self.bytes(&newline)
    }

    pub fn text(self, text: &Text<'p>) -> Writer<'p> {
        // A directive must start its line.
        let starts_line = text.outline().starts_with('#')
            && !matches!(self.parts.last(), Some(Part::Bytes(last)) if last.trim_ascii().is_empty() && last.contains(&b'\n'));
        let writer = text.0.iter().fold(
            if starts_line && !self.parts.is_empty() { self.newline() } else { self },
            |writer, piece| match piece {
                Piece::Literal(literal) => writer.literal(literal),
                Piece::Quoted { name, literal } => {
                    let made = writer.stringized(*name);
                    writer.bytes(made.as_ref().unwrap_or(literal).as_bytes())
                }
                Piece::Separator(_) => writer,
                Piece::Copy(tokens) => writer.copy(*tokens, true),
                &Piece::Written { file, ref range, is_operand, .. } => {
                    let mut writer = writer;
                    writer.parts.push(Part::Copy {
                        file,
                        range: range.clone(),
                        dedent: 0,
                        is_operand,
                    });
                    writer
                }
                Piece::Code { node, operand } => {
                    // What a macro's parameter stands for differs from use to use.
                    let unknown = *operand
                        && writer.context.in_definition
                        && node.role() != cudaxform_facts::Role::Callee
                        && node.tokens().is_some_and(|t| !t.first.carriers().is_empty());
                    let is_enclosed = needs_parentheses(*node, *operand) || unknown;
                    let [open, close]: [&[u8]; 2] =
                        if is_enclosed { [b"(", b")"] } else { [b"", b""] };
                    let writer = writer.bytes(open);
                    let default = || {
                        node.defaulted().and_then(|default| Text::default_argument(default, *node))
                    };
                    match (node.tokens(), node.defaulted()) {
                        (Some(tokens), _) if *operand && !is_enclosed => {
                            writer.copy_operand(tokens)
                        }
                        (Some(tokens), _) => writer.copy(tokens, false),
                        (None, None) => match node.text() {
                            Some(value) => writer.bytes(value.as_bytes()),
                            None => writer.refuse_default(),
                        },
                        (None, Some(_)) => match default() {
                            Some(text) => writer.text(&text),
                            None => writer.refuse_default(),
                        },
                    }
                    .bytes(close)
                }
            },
        );
        Writer {
            open: writer.newline.is_some() && layout::ends_open(text.outline().as_bytes()),
            ..writer
        }
    }

    /// `#kernel` or `"step_" #type`, if this macro's parameters give some of the name.
    fn stringized(&self, name: Tokens<'p>) -> Option<String> {
        let here = |token: Tok<'p>, side| {
            token.all_edges(side).into_iter().find(|edge| edge.context == self.context)
        };
        let (begin, end) = (here(name.first, Side::Begin)?.at, here(name.last, Side::End)?.at);
        let written = self.program.source(begin.file).bytes.get(begin.offset..end.offset)?;
        let mut words = lex::words(written);
        words.retain(|word| !matches!(*word, b"#" | b"\\"));
        let is_parameter = |word: &&[u8]| self.parameters.contains(word);
        let runs = words.chunk_by(|a, b| !is_parameter(a) && !is_parameter(b)).map(|run| {
            let text = String::from_utf8_lossy(&run.concat()).into_owned();
            if is_parameter(&run[0]) { format!("#{text}") } else { quote(&text) }
        });
        words.iter().any(is_parameter).then(|| runs.collect::<Vec<_>>().join(" "))
    }

    fn literal(mut self, literal: &str) -> Writer<'p> {
        if self.newline.is_none() {
            self.check_directive(layout::has_directive(literal.as_bytes()));
            self.check_capture(literal);
            return self.bytes(&layout::one_line(literal.as_bytes()));
        }
        let mut lines = literal.split('\n').map(|line| line.trim_end_matches('\r'));
        let writer = self.bytes(lines.next().unwrap_or("").as_bytes());
        lines.fold(writer, |writer, line| {
            // Rules indent by four spaces, and the file by its own step.
            let levels = (line.len() - line.trim_start_matches(' ').len()) / 4;
            let source = writer.program.source(writer.at.file);
            let indentation = if levels == 0 {
                Vec::new()
            } else {
                layout::indentation_step(source, writer.at.offset).repeat(levels)
            };
            writer.newline().bytes(&indentation).bytes(&line.as_bytes()[4 * levels..])
        })
    }

    fn copy_operand(self, tokens: Tokens<'p>) -> Writer<'p> {
        let count = self.parts.len();
        let mut writer = self.copy(tokens, false);
        if let [Part::Copy { is_operand, .. }] = &mut writer.parts[count..] {
            *is_operand = true;
        }
        writer
    }

    fn copy(mut self, tokens: Tokens<'p>, reindent: bool) -> Writer<'p> {
        let mut before: &[u8] = b"";
        for fragment in tokens.fragments(Some(self.context)) {
            let bytes = match &fragment {
                Fragment::Written(writing) => self.program.bytes(writing),
                Fragment::Token(token) => token.text().as_bytes(),
            };
            self = self.bytes(if Fragment::need_space(before, bytes) { b" " } else { b"" });
            before = bytes;
            self = match fragment {
                Fragment::Written(SpellingRange { file, range, .. }) => {
                    let source = self.program.source(file);
                    self.check_directive(source.lexed().has_directive(range.clone()));
                    let target = self.newline.as_ref().map_or(0, |newline| {
                        newline.iter().filter(|byte| matches!(byte, b' ' | b'\t')).count()
                    });
                    let dedent = if reindent && self.newline.is_some() {
                        source.indentation(range.start).len().saturating_sub(target)
                    } else {
                        0
                    };
                    self.parts.push(Part::Copy { file, range, dedent, is_operand: false });
                    self
                }
                Fragment::Token(token) => {
                    self.check_capture(token.text());
                    if self.context.in_definition && token.is_carried_into(self.context) {
                        let reason = format!(
                            "`{}` is a part of one use's argument, and cannot go into the macro's definition",
                            token.text()
                        );
                        self.refuse(reason, "change this by hand");
                    }
                    // The spelling is copied if there is one, so that a rename reaches it.
                    match token
                        .all_edges(Side::Begin)
                        .first()
                        .filter(|edge| token.spelling() == Some(edge.at))
                    {
                        Some(Edge { at, .. }) => self.parts.push(Part::Copy {
                            file: at.file,
                            range: at.offset..at.offset + token.span().len as usize,
                            dedent: 0,
                            is_operand: false,
                        }),
                        None => self = self.bytes(bytes),
                    }
                    self
                }
            };
        }
        self
    }

    /// `line_ends`: nothing else follows on the line.
    pub fn finish(mut self, line_ends: bool) -> Result<Vec<Part>, RefusalReason> {
        if self.open && !line_ends {
            self = self.newline();
        }
        self.refusal.map_or(Ok(self.parts), Err)
    }
}
