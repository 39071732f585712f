//! Compares types as sequences of words, with aliases resolved and specifiers in one order.

use super::resolve::look_up;
use super::term::{get_metavariable_name, is_builtin_type_word};
use crate::syntax::tokenize;
use cudaxform_facts::lex::is_word_byte;
use cudaxform_facts::{Node, Program, SymbolKind, Tok, Tokens, Type, TypeKind};
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::ops::Range;

/// For a project that does not spell them itself. The data model is LP64.
#[rustfmt::skip]
const STANDARD_ALIASES: [(&str, &str); 12] = [
    ("size_t", "unsigned long"), ("ptrdiff_t", "long"), ("uintptr_t", "unsigned long"),
    ("intptr_t", "long"), ("int8_t", "signed char"), ("uint8_t", "unsigned char"),
    ("int16_t", "short"), ("uint16_t", "unsigned short"), ("int32_t", "int"),
    ("uint32_t", "unsigned int"), ("int64_t", "long"), ("uint64_t", "unsigned long"),
];

pub fn split_words(text: &str) -> Vec<&str> {
    tokenize(text.as_bytes()).into_iter().flat_map(str::from_utf8).collect()
}

/// The canonical spelling of `ty`, with its top-level qualifiers.
pub fn spell_with_qualifiers(ty: Type<'_>) -> String {
    let is_qualified = |has: bool| has && ty.shape() != TypeKind::Reference;
    let qualifiers = [(ty.is_const(), " const"), (ty.is_volatile(), " volatile")];
    let qualifiers = qualifiers.into_iter().filter(|&(has, _)| is_qualified(has));
    qualifiers.fold(ty.canonical().to_owned(), |text, (_, qualifier)| text + qualifier)
}

pub struct Canonicalizer<'p> {
    program: &'p Program,
    cache: RefCell<FxHashMap<(String, bool), Vec<String>>>,
}

impl<'p> Canonicalizer<'p> {
    pub fn new(program: &'p Program) -> Canonicalizer<'p> {
        Canonicalizer { program, cache: RefCell::default() }
    }

    /// The words of the type `text`, with each qualifier after what it qualifies. `is_written`:
    /// its names are as a user wrote them, and not as clang prints a canonical type.
    pub fn canonicalize(&self, text: &str, is_written: bool) -> Vec<String> {
        let key = (text.to_owned(), is_written);
        if let Some(words) = self.cache.borrow().get(&key) {
            return words.clone();
        }
        let words = self.reorder(&split_words(text), is_written);
        self.cache.borrow_mut().insert(key, words.clone());
        words
    }

    fn reorder(&self, mut words: &[&str], is_written: bool) -> Vec<String> {
        let mut result = Vec::new();
        // For each open `<` and the outermost level, the qualifiers that await the end of a type.
        let mut qualifiers = vec![Vec::new()];
        let flush = |pending: Option<&mut Vec<String>>, result: &mut Vec<String>| {
            if let Some(pending) = pending {
                pending.sort();
                pending.dedup();
                result.append(pending);
            }
        };
        let is_name = |word: &str| word.bytes().next().is_some_and(is_word_byte);
        while let Some(&word) = words.first() {
            let mut length = 1;
            match word {
                "const" | "volatile" => {
                    qualifiers.last_mut().into_iter().for_each(|it| it.push(word.to_owned()))
                }
                "struct" | "class" | "enum" | "typename" | "__restrict" | "__restrict__" => {}
                _ if is_builtin_type_word(word) => {
                    length = words.iter().take_while(|word| is_builtin_type_word(word)).count();
                    result.extend(normalize_builtin(&words[..length]));
                }
                _ if word == "::" || is_name(word) => {
                    let continues = |pair: &&[&str]| match pair {
                        [_, "::"] => true,
                        [separator, next] => *separator == "::" && is_name(next),
                        _ => false,
                    };
                    length += words.windows(2).take_while(continues).count();
                    let name = words[..length].concat();
                    let is_template = words.get(length) == Some(&"<");
                    match is_written.then(|| self.resolve_type(&name, is_template)).flatten() {
                        Some(canonical) => result.extend(self.canonicalize(&canonical, false)),
                        None => result.push(name),
                    }
                }
                "<" => {
                    qualifiers.push(Vec::new());
                    result.push(word.to_owned());
                }
                _ => {
                    flush(qualifiers.last_mut(), &mut result);
                    qualifiers.truncate((qualifiers.len() - usize::from(word == ">")).max(1));
                    result.push(word.to_owned());
                }
            }
            words = &words[length..];
        }
        flush(qualifiers.last_mut(), &mut result);
        result
    }

    /// The canonical spelling of the type or template `name`, if it has the same in every file.
    fn resolve_type(&self, name: &str, is_template: bool) -> Option<String> {
        let symbols = look_up(self.program, name).unwrap_or_default();
        if let Some(class) = symbols.iter().find(|symbol| symbol.kind() == SymbolKind::Type) {
            return Some(class.qualified_name().to_owned());
        }
        let aliases = symbols.iter().filter(|symbol| symbol.kind() == SymbolKind::Alias);
        let declarations =
            aliases.clone().flat_map(|it| it.mentions()).filter(|it| it.is_declaration());
        let mut spellings: Vec<_> = declarations.map(Node::ty).map(spell_with_qualifiers).collect();
        spellings.dedup();
        let word = name.trim_start_matches("::").trim_start_matches("std::");
        match &spellings[..] {
            _ if is_template => None,
            [only] => Some(only.clone()),
            [] => (STANDARD_ALIASES.iter().find(|(alias, _)| *alias == word))
                .map(|(_, canonical)| canonical.to_string())
                .or_else(|| {
                    let ty = self.program.type_spelled(name).filter(|ty| !ty.is_dependent());
                    Some(ty?.canonical().to_owned())
                }),
            _ => None,
        }
    }
}

fn normalize_builtin(words: &[&str]) -> Vec<String> {
    let select = |names: &[&str]| -> Vec<String> {
        words.iter().filter(|word| names.contains(word)).map(|word| word.to_string()).collect()
    };
    let sign =
        select(if words.contains(&"char") { &["signed", "unsigned"] } else { &["unsigned"] });
    let (size, base) =
        (select(&["short", "long"]), select(&["void", "bool", "char", "float", "double"]));
    let default = (size.is_empty() && base.is_empty()).then(|| "int".to_owned());
    sign.into_iter().chain(size).chain(base).chain(default).collect()
}

/// Matches `words` against `pattern`. Returns the words that each of its metavariables covers.
pub fn match_words(
    pattern: &[impl AsRef<str>],
    words: &[impl AsRef<str>],
) -> Option<Vec<Range<usize>>> {
    fn match_from(pattern: &[&str], words: &[&str], start: usize) -> Option<Vec<Range<usize>>> {
        let Some((&first, rest)) = pattern.split_first() else {
            return (start == words.len()).then(Vec::new);
        };
        if get_metavariable_name(first).is_none() {
            return match_from(rest, words, start + 1).filter(|_| words.get(start) == Some(&first));
        }
        let mut depth = 0;
        for (index, &word) in words.iter().enumerate().skip(start) {
            depth += i32::from(matches!(word, "<" | "(")) - i32::from(matches!(word, ">" | ")"));
            if depth < 0 || (depth == 0 && word == ",") {
                break;
            }
            if let Some(mut ranges) =
                (depth == 0).then(|| match_from(rest, words, index + 1)).flatten()
            {
                ranges.insert(0, start..index + 1);
                return Some(ranges);
            }
        }
        None
    }
    let pattern: Vec<_> = pattern.iter().map(AsRef::as_ref).collect();
    match_from(&pattern, &words.iter().map(AsRef::as_ref).collect::<Vec<_>>(), 0)
}

/// The tokens of `written` that each metavariable of the type `pattern` covers, if the two have the
/// same form as they are spelled.
pub fn match_tokens<'p>(pattern: &str, written: Tokens<'p>) -> Option<Vec<Tokens<'p>>> {
    let words: Vec<_> = written.iter().map(Tok::text).collect();
    let get_token = |index: usize| written.first.step(index as i32);
    let ranges = match_words(&split_words(pattern), &words)?.into_iter();
    Some(ranges.map(|range| get_token(range.start).through(get_token(range.end - 1))).collect())
}

/// Canonical `words` as code, with the qualifiers of the base type in front.
pub fn format_type(words: &[String]) -> String {
    let base_end = words.iter().rposition(|word| word == ">").map_or(0, |index| index + 1);
    let end = (base_end..words.len())
        .find(|&index| words[index].starts_with(['*', '&']))
        .unwrap_or(words.len());
    let is_qualifier = |word: &&String| *word == "const" || *word == "volatile";
    let start = end - words[..end].iter().rev().take_while(is_qualifier).count();
    let text = [&words[start..end], &words[..start], &words[end..]].concat().join(" ");
    let tight = [(" < ", "<"), (" >", ">"), (" ,", ","), ("* *", "**"), (" [ ", "["), (" ]", "]")];
    tight.iter().fold(text, |text, (spaced, joined)| text.replace(spaced, joined))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_types_have_equal_words() {
        let program = Program::default();
        let canonicalizer = Canonicalizer::new(&program);
        let cases = [
            ("unsigned", "unsigned int"),
            ("long unsigned int", "unsigned long"),
            ("std::size_t const", "const unsigned long"),
            ("float const*__restrict__", "const float *"),
            ("struct a::b<uint8_t const*, 2> const&", "const a::b<unsigned char const *, 2> &"),
            ("char*const", "char * const"),
        ];
        for (written, expected) in cases {
            assert_eq!(format_type(&canonicalizer.canonicalize(written, true)), expected);
        }
    }

    #[test]
    fn a_metavariable_covers_one_balanced_type() {
        let match_type = |pattern, ty| match_words(&split_words(pattern), &split_words(ty));
        assert_eq!(match_type("p<$A, $B> *", "p<v<a, b>, c *> *"), Some(vec![2..8, 9..11]));
        assert_eq!(match_type("p<$A>", "p<a, b>"), None);
        assert_eq!(match_type("$T *", "float"), None);
    }
}
