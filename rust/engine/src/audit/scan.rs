//! Finds the spellings of some words that no fact explains.

use super::words::{CHEVRONS, SoughtWords};
use crate::run::Run;
use cudaxform_facts::lex::{Class, Directive};
use cudaxform_facts::{FileId, Kind, NodeFlag, Position, Program, Side, Source, Tok};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    /// No parse gave it to the parser.
    Unread,
    /// The same, in a directive that tests or undefines a macro.
    Tested,
    /// The parser got it, and kept no node for it.
    Unparsed,
    /// Its node names nothing until its template is instantiated.
    Dependent,
}

pub struct UnresolvedToken {
    pub word: String,
    pub at: Position,
    pub cause: Cause,
}

pub fn find_unresolved_tokens(run: &Run<'_>, words: &SoughtWords<'_>) -> Vec<UnresolvedToken> {
    if words.is_empty() {
        return Vec::new();
    }
    let program = run.program;
    let mut verdicts = FxHashMap::default();
    let mut sought = |word: &[u8]| match verdicts.get(word) {
        Some(&verdict) => verdict,
        None => *verdicts
            .entry(word.to_vec())
            .or_insert(str::from_utf8(word).is_ok_and(|word| words.contains(word))),
    };
    let mut by_text = words.classify_texts(program);
    let mut is_sought = |token: Tok<'_>| {
        *by_text[token.text_id() as usize].get_or_insert_with(|| words.contains(token.text()))
    };
    let tokens: Vec<_> = program.tokens().filter(|&token| is_sought(token)).collect();
    // A table by token spares each node a read of its token.
    let mut is_listed = vec![false; tokens.last().map_or(0, |token| token.id.index() + 1)];
    tokens.iter().for_each(|token| is_listed[token.id] = true);
    let mut unresolved_tokens = Vec::new();
    let mut explained = FxHashSet::default();
    for (node, name) in program
        .nodes()
        .filter_map(|node| Some((node, node.name_token()?)))
        .filter(|&(_, name)| is_listed.get(name.id.index()) == Some(&true))
    {
        // Clang reads `undeclared::launch(kernel);` as the declaration of a variable.
        if node.kind() == Kind::Variable
            && (name.previous().text(), name.next().text()) == ("(", ")")
        {
            continue;
        }
        explained.insert(name.span());
        let is_name = matches!(node.kind(), Kind::Name | Kind::Member | Kind::TypeName);
        if is_name
            && node.is(NodeFlag::InTemplateDefinition)
            && node.candidates().next().is_none()
            && node.is_most_instantiated()
        {
            unresolved_tokens.push(UnresolvedToken {
                word: name.text().to_owned(),
                at: name.position(),
                cause: Cause::Dependent,
            });
        }
    }
    let mut read = FxHashSet::default();
    for token in tokens {
        let at = token.spelling().unwrap_or(token.position());
        if read.insert(at) && token.in_macro() {
            unresolved_tokens.extend(find_skipped_aliases(token, at));
        }
        if !explained.contains(&token.span())
            && !program.source(at.file).system
            && !needs_no_node(token)
        {
            unresolved_tokens.push(UnresolvedToken {
                word: token.text().to_owned(),
                at,
                cause: Cause::Unparsed,
            });
        }
    }
    let mut made = None;
    let finder = words.build_finder();
    let may_have_unread = |&(file, source): &(FileId, &Source)| {
        let is_unread = |offset| !read.contains(&Position { file, offset });
        finder
            .as_ref()
            .is_none_or(|finder| words.find_offsets(finder, &source.bytes).any(is_unread))
    };
    for (file, source) in program.project_sources().filter(may_have_unread) {
        for (index, lexeme) in source.lexed().lexemes.iter().enumerate() {
            let word = match lexeme.class {
                Class::Word => source.word(index),
                Class::Mark if source.word(index) == b"<" && opens_launch(source, index) => {
                    CHEVRONS.as_bytes()
                }
                _ => continue,
            };
            let at = Position { file, offset: lexeme.start as usize };
            if sought(word) && !read.contains(&at) {
                let is_made = || {
                    made.get_or_insert_with(|| made_tokens(program))
                        .iter()
                        .any(|made| made.uses(at, word))
                };
                let cause = cause_of_unread(source, index, is_made);
                unresolved_tokens.extend(cause.map(|cause| UnresolvedToken {
                    word: String::from_utf8_lossy(word).into_owned(),
                    at,
                    cause,
                }));
            }
        }
    }
    unresolved_tokens.retain(|unresolved| {
        run.files.get_write_restriction(unresolved.at.file) != Some(crate::files::EXCLUDED)
            && !is_dead(run, unresolved.at)
    });
    unresolved_tokens
}

/// If `token`, which is spelled at `at`, ends the body of a macro: the skipped uses of that macro.
fn find_skipped_aliases(token: Tok<'_>, at: Position) -> impl Iterator<Item = UnresolvedToken> {
    let source = token.program.source(at.file);
    let next =
        source.bytes.get(at.offset + token.text().len()..).unwrap_or_default().trim_ascii_start();
    let is_last =
        |definition: &&Directive| definition.lexemes.end == source.lexed().index_at(at.offset) + 1;
    let definition = (!next.starts_with(b"("))
        .then(|| source.definition_at(at.offset))
        .flatten()
        .filter(is_last);
    let uses = definition.map(|it| token.program.find_skipped_spellings(source.macro_name(it)));
    let in_code = uses
        .into_iter()
        .flatten()
        .filter(move |at| token.program.source(at.file).lexed().directive_at(at.offset).is_none());
    in_code.map(move |&at| UnresolvedToken {
        word: token.text().to_owned(),
        at,
        cause: Cause::Unread,
    })
}

pub fn is_dead(run: &Run<'_>, at: Position) -> bool {
    let conditions = run.program.source(at.file).conditions_at(at.offset);
    conditions.iter().any(|condition| condition.is_dead(&run.rules.never_defined))
}

fn opens_launch(source: &Source, index: usize) -> bool {
    source.word(index + 1) == b"<"
        && source.word(index + 2) == b"<"
        && !matches!(source.word(index.wrapping_sub(1)), b"operator" | b"<")
}

/// Namespaces, attributes and explicit instantiations have no node with a name.
fn needs_no_node(token: Tok<'_>) -> bool {
    let instantiations = || token.program.explicit_instantiations(token.text());
    token.next().text() == "::"
        || matches!(token.previous().text(), "namespace" | "~")
        || token.step(-3).text() == "__attribute__"
        || instantiations().iter().any(|instantiation| instantiation.name == token)
        || token.program.is_instantiation_parameter(token)
}

/// None where a word is no use of anything: a macro's parameter, a piece of a pasted name, a pragma.
fn cause_of_unread(source: &Source, index: usize, is_made: impl FnOnce() -> bool) -> Option<Cause> {
    let offset = source.lexed().lexemes[index].start as usize;
    let Some(directive) = source.lexed().directive_at(offset) else {
        return (!is_made()).then_some(Cause::Unread);
    };
    match source.keyword(directive) {
        b"define" => {
            let is_parameter = source
                .macro_parameters(directive)
                .any(|parameter| source.word(parameter) == source.word(index));
            let is_pasted = index + 1 < directive.lexemes.end && source.word(index + 1) == b"#"
                || index > directive.lexemes.start + 2 && source.word(index - 1) == b"#";
            (index > directive.lexemes.start + 1 && !is_parameter && !is_pasted && !is_made())
                .then_some(Cause::Unread)
        }
        b"if" | b"ifdef" | b"ifndef" | b"elif" | b"undef" => Some(Cause::Tested),
        _ => None,
    }
}

/// A token made by pasting or stringising, and an invocation that made it.
struct Made<'p> {
    text: &'p str,
    from: Position,
    to: usize,
}

impl Made<'_> {
    fn uses(&self, at: Position, word: &[u8]) -> bool {
        at.file == self.from.file && (self.from.offset..self.to).contains(&at.offset) && {
            // A string of a whole expression, as `assert` makes, does not account for its names.
            let text = self.text.trim_matches('"').as_bytes();
            text == word
                || (!self.text.starts_with('"') && memchr::memmem::find(text, word).is_some())
        }
    }
}

fn made_tokens(program: &Program) -> Vec<Made<'_>> {
    let made = program.tokens().filter(|token| token.in_macro() && token.spelling().is_none());
    let invocations = made.flat_map(|token| {
        let edges = token.all_edges(Side::Begin).into_iter().zip(token.all_edges(Side::End));
        edges.map(move |(begin, end)| Made {
            text: token.text(),
            from: begin.at,
            to: end.at.offset,
        })
    });
    invocations.collect()
}
