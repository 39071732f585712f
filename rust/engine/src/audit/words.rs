//! The words that an audit looks for.

use crate::rules::{On, Rule};
use cudaxform_facts::{Program, Syntax, WordFinder};
use globset::GlobSet;
use rustc_hash::FxHashSet;

pub const CHEVRONS: &str = "<<<";

#[derive(Default)]
pub struct SoughtWords<'a> {
    pub literals: FxHashSet<&'a str>,
    globs: Vec<&'a GlobSet>,
}

impl<'a> SoughtWords<'a> {
    /// Adds the words that could be a match of `rule` where no fact explains them.
    pub fn add_rule(&mut self, rule: &'a Rule) {
        let table_words = rule.table_words.iter().map(String::as_str);
        match rule.on {
            _ if rule.has_pattern() => {
                let alternatives = rule.pattern.alternatives.iter();
                self.literals.extend(alternatives.filter_map(|each| each.get_keyword()));
            }
            On::Launch => {
                let functions = Syntax::FUNCTIONS.into_iter().map(|(name, _)| name);
                self.literals.extend(functions.chain([CHEVRONS]));
            }
            On::Kernel => self.literals.extend(["__global__"]),
            On::Variable if rule.name.is_none() && rule.has_op("hoist") => {
                self.literals.extend(["__constant__", "__managed__"]);
            }
            On::Include | On::File => {}
            // A token matches without a parse, but a parse tells better whose name it is.
            On::Token => self.literals.extend(table_words.filter(|_| rule.edits())),
            _ => {
                self.literals.extend(table_words);
                self.globs.extend(rule.name.as_ref().map(|names| &names.unqualified));
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.literals.is_empty() && self.globs.is_empty()
    }

    pub fn contains(&self, word: &str) -> bool {
        self.literals.contains(word) || self.globs.iter().any(|globs| globs.is_match(word))
    }

    /// By id of each of the program's texts, whether it is sought. None where a glob must decide.
    pub fn classify_texts(&self, program: &Program) -> Vec<Option<bool>> {
        let mut verdicts = vec![self.globs.is_empty().then_some(false); program.get_text_count()];
        let ids = self.literals.iter().filter_map(|word| program.text_id(word));
        ids.for_each(|id| verdicts[id as usize] = Some(true));
        verdicts
    }

    /// None if a glob could match any word, or if lexing costs less than building the finder.
    pub fn build_finder(&self) -> Option<WordFinder> {
        const MAX_LITERALS: usize = 1000;
        let words = self.literals.iter().filter(|word| **word != CHEVRONS);
        (self.globs.is_empty() && self.literals.len() <= MAX_LITERALS)
            .then(|| WordFinder::new(words))
    }

    /// Every offset in `text` at which a sought word may start, given the result of `build_finder`.
    pub fn find_offsets<'t>(
        &self,
        finder: &'t WordFinder,
        text: &'t [u8],
    ) -> impl Iterator<Item = usize> + use<'t> {
        let angles = memchr::memchr_iter(b'<', if self.contains(CHEVRONS) { text } else { &[] });
        let words = finder.find_words(text).map(|(_, offset)| offset);
        words.chain(angles.filter(|&at| may_open_launch(&text[at..])))
    }
}

/// A comment or a line continuation may separate the three angle brackets.
fn may_open_launch(text: &[u8]) -> bool {
    let mut bytes = text[1..].iter().filter(|byte| !byte.is_ascii_whitespace());
    match bytes.next() {
        Some(b'<') => matches!(bytes.next(), Some(b'<' | b'/' | b'\\')),
        next => matches!(next, Some(b'/' | b'\\')),
    }
}
