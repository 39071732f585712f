//! The `decl` of a new parameter.

use cudaxform_facts::lex::{self, Class};

const TYPE_WORDS: [&str; 14] = [
    "int",
    "long",
    "short",
    "char",
    "float",
    "double",
    "bool",
    "unsigned",
    "signed",
    "const",
    "void",
    "volatile",
    "auto",
    "__restrict__",
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Declarator {
    before: String,
    pub name: String,
    after: String,
    /// With its `=`; empty if there is none.
    pub default: String,
    /// It is meant to hide a global of its name.
    pub hides: bool,
}

impl Declarator {
    pub fn parse(text: &str) -> Result<Declarator, String> {
        let lexemes = lex::lex(text.as_bytes()).lexemes;
        let word = |index: usize| lexemes.get(index).map_or("", |lexeme| &text[lexeme.range()]);
        let (mut depth, mut name, mut end) = (0, None, text.len());
        for (index, lexeme) in lexemes.iter().enumerate() {
            match word(index) {
                "(" | "[" | "<" => depth += 1,
                ")" | "]" | ">" => depth -= 1,
                "=" if depth == 0 => {
                    end = lexeme.start as usize;
                    break;
                }
                "," | ";" if depth == 0 => {
                    return Err(format!("`{text}` must declare one parameter"));
                }
                _ if lexeme.class == Class::Word && index > 0 => {
                    let in_pointer =
                        index > 1 && word(index - 2) == "(" && matches!(word(index - 1), "*" | "&");
                    name = if in_pointer || depth == 0 { Some(index) } else { name };
                }
                _ => {}
            }
        }
        let is_name = |&index: &usize| {
            let typed =
                (0..index).any(|earlier| !matches!(word(earlier), "const" | "volatile" | "struct"));
            typed && !TYPE_WORDS.contains(&word(index)) && word(index - 1) != ":"
        };
        let name = lexemes[name
            .filter(is_name)
            .ok_or(format!("`{text}` needs a type and a name, as in `int tick`"))?]
        .range();
        let part = |text: &str| text.to_owned();
        Ok(Declarator {
            before: part(&text[..name.start]),
            name: part(&text[name.clone()]),
            after: part(text[name.end..end].trim_end()),
            default: part(&text[end..]),
            hides: false,
        })
    }

    /// The parameter under its own name, without its default.
    pub fn parameter(&self) -> String {
        format!("{}{}{}", self.before, self.name, self.after)
    }

    /// A variable of the parameter's type.
    pub fn variable(&self, name: &str) -> String {
        format!("{}{name}{}", self.before.replace("__grid_constant__ ", ""), self.after)
    }

    pub fn ty(&self) -> String {
        self.variable("").trim().to_owned()
    }

    /// The parameter without its name, as an explicit instantiation repeats it.
    pub fn spell_unnamed(&self) -> String {
        format!("{}{}", self.before, self.after).trim().to_owned()
    }

    /// For `TypeKind shape` or `const TypeKind &shape`, the unqualified name of the class.
    pub fn get_class_name(&self) -> Option<&str> {
        let mut words = lex::words(self.before.as_bytes());
        words.retain(|word| !matches!(*word, b"const" | b"&" | b"__grid_constant__"));
        let [name] = words[..] else { return None };
        let name = str::from_utf8(name).ok()?;
        (self.after.is_empty() && self.default.is_empty() && !TYPE_WORDS.contains(&name))
            .then_some(name)
    }

    pub fn is_array(&self) -> bool {
        self.after.trim_start().starts_with('[')
    }

    /// The parameter with some words of its type replaced.
    pub fn substituted(&self, substitutions: &[(&str, &str)]) -> Declarator {
        let replaced = |text: &str| {
            let mut result = text.to_owned();
            for lexeme in lex::lex(text.as_bytes()).lexemes.into_iter().rev() {
                if let Some((_, new)) =
                    substitutions.iter().find(|(old, _)| *old == &text[lexeme.range()])
                {
                    result.replace_range(lexeme.range(), new);
                }
            }
            result
        };
        Declarator { before: replaced(&self.before), after: replaced(&self.after), ..self.clone() }
    }

    /// Whether the type is written with keywords alone.
    pub fn is_built_in(&self) -> bool {
        let is_keyword =
            |word: &&[u8]| TYPE_WORDS.iter().any(|keyword| keyword.as_bytes() == *word);
        lex::words(self.ty().as_bytes()).iter().all(|word| is_keyword(word) || *word == b"*")
    }

    pub fn mentions(&self, word: &str) -> bool {
        lex::words(self.ty().as_bytes()).contains(&word.as_bytes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_name_is_found_in_any_declarator() {
        let cases = [
            ("int tick", "tick", "int", ""),
            (
                "const float *__restrict__ w = nullptr",
                "w",
                "const float *__restrict__",
                "= nullptr",
            ),
            ("std::array<int, N> cells", "cells", "std::array<int, N>", ""),
            ("void (*done)(int code)", "done", "void (*)(int code)", ""),
            ("float row[WIDTH]", "row", "float [WIDTH]", ""),
        ];
        for (text, name, ty, default) in cases {
            let parsed = Declarator::parse(text).unwrap();
            assert_eq!(
                (parsed.name.as_str(), parsed.ty().as_str(), parsed.default.as_str()),
                (name, ty, default)
            );
        }
    }

    #[test]
    fn a_type_alone_or_a_list_is_refused() {
        for text in
            ["", "int", "unsigned int", "const Tick", "std::size_t", "float *", "int a, int b"]
        {
            assert!(Declarator::parse(text).is_err(), "{text}");
        }
    }
}
