//! The conditional directives of a file.

use crate::Source;
use crate::lex::Directive;

/// One thing that must hold for a piece of text to be compiled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Condition {
    /// As after `#if`; `#ifdef X` reads `defined X`.
    pub expression: String,
    /// False for the condition of an earlier branch of the same `#if`.
    pub holds: bool,
    /// Where the directive that opens the text's own branch starts.
    pub branch: usize,
}

impl Source {
    /// The conditions of the branches around a byte, outermost first.
    pub fn conditions_at(&self, offset: usize) -> Vec<Condition> {
        let mut groups: Vec<Vec<&Directive>> = Vec::new();
        for directive in self.lexed().directives.iter().take_while(|each| each.bytes.end < offset) {
            match self.keyword(directive) {
                b"if" | b"ifdef" | b"ifndef" => groups.push(vec![directive]),
                b"elif" | b"elifdef" | b"elifndef" | b"else" => {
                    groups.last_mut().into_iter().for_each(|group| group.push(directive));
                }
                b"endif" => drop(groups.pop()),
                _ => {}
            }
        }
        let conditions = groups.iter().flat_map(|group| {
            let branch = group[group.len() - 1].bytes.start;
            group.iter().filter_map(move |directive| {
                let holds = directive.bytes.start == branch;
                Some(Condition { expression: self.expression(directive)?, holds, branch })
            })
        });
        conditions.collect()
    }

    /// The directives, from `#if` to `#endif`, of the conditional that has one at `offset`.
    pub fn find_conditional(&self, offset: usize) -> Vec<&Directive> {
        let mut groups: Vec<Vec<&Directive>> = Vec::new();
        for directive in &self.lexed().directives {
            match self.keyword(directive) {
                [b'i', b'f', ..] => groups.push(vec![directive]),
                [b'e', b'l', ..] => groups.last_mut().into_iter().for_each(|it| it.push(directive)),
                b"endif" => {
                    let mut group = groups.pop().unwrap_or_default();
                    group.push(directive);
                    if group.iter().any(|each| each.bytes.start == offset) {
                        return group;
                    }
                }
                _ => {}
            }
        }
        Vec::new()
    }

    /// The macro of the `#ifndef` and `#define` that keep the whole file from being read twice.
    pub fn guard(&self) -> Option<&[u8]> {
        let lexed = self.lexed();
        let [test, define, .., end] = &lexed.directives[..] else { return None };
        let name = self.macro_name(define);
        let [outer] = &self.conditions_at(end.bytes.start)[..] else { return None };
        let tested = outer.expression.replace([' ', '(', ')'], "");
        let is_guard = test.lexemes.start == 0
            && end.lexemes.end == lexed.lexemes.len()
            && outer.branch == test.bytes.start
            && self.keyword(define) == b"define"
            && tested.strip_prefix("!defined").is_some_and(|tested| tested.as_bytes() == name);
        is_guard.then_some(name)
    }

    fn expression(&self, directive: &Directive) -> Option<String> {
        let mut text = match self.keyword(directive) {
            b"else" => return None,
            b"ifdef" | b"elifdef" => "defined".to_owned(),
            b"ifndef" | b"elifndef" => "!defined".to_owned(),
            _ => String::new(),
        };
        let lexemes = &self.lexed().lexemes;
        for index in directive.lexemes.clone().skip(2) {
            if !text.is_empty() && lexemes[index - 1].end != lexemes[index].start {
                text.push(' ');
            }
            text += &String::from_utf8_lossy(self.word(index));
        }
        Some(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_later_branch_needs_the_earlier_ones_false() {
        let text = "#ifndef A\n#if X\n#endif\n#ifdef B\n#elif C >= 2 // why\n@\n#endif\n#endif\n";
        let source = Source::new("a.cu".into(), text.as_bytes().into(), false);
        let found = source.conditions_at(text.find('@').unwrap());
        let found: Vec<_> =
            found.iter().map(|each| (each.expression.as_str(), each.holds)).collect();
        assert_eq!(found, [("!defined A", true), ("defined B", false), ("C >= 2", true)]);
    }
}
