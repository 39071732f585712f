//! A parsed pattern.

use indexmap::IndexMap;
use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;

/// The name of the metavariable that binds nothing.
pub const WILDCARD: &str = "_";

#[derive(Debug)]
pub struct PatternError {
    pub message: String,
    pub help: Option<&'static str>,
    /// Bytes of the text that was parsed.
    pub span: Range<usize>,
}

/// Each variant's comment describes `text`, then `children`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TermKind {
    /// Its name.
    Metavariable,
    /// Its name. It stands for any number of arguments.
    ListMetavariable,
    StatementMetavariable,
    StatementListMetavariable,
    /// The name with its qualifier; a `TemplateArguments`, if written.
    Name,
    /// The name of a member or of a declared variable, or `$x`. It is compared by spelling.
    Identifier,
    /// A `Type` for each argument, whether that is a type or a value.
    TemplateArguments,
    /// Its tokens, separated by spaces.
    Type,
    Literal,
    /// The operator, with `?` and `[` for a conditional and a subscript; its operands.
    Operator,
    Postfix,
    /// `.` or `->`; the object, an `Identifier`, and a `TemplateArguments` if written.
    Member,
    /// The callee and an `Arguments`.
    Call,
    /// The callee, and an `Arguments` each for the configuration and the arguments.
    Launch,
    Arguments,
    /// `(` or a keyword such as `static_cast`; a `Type` and the operand.
    Cast,
    /// `sizeof` or `alignof`; the operand.
    Sizeof,
    /// A `Type` if written, and an `Arguments`.
    Braces,
    Block,
    /// Its specifiers, sorted and separated by spaces; a `Declarator` for each variable.
    Declaration,
    /// The token that starts the initialiser; a `Type`, an `Identifier`, and an `Arguments` each
    /// for the array bounds and the initialiser.
    Declarator,
    /// A construct that is compared token by token, such as a loop. Its first keyword; its parts.
    Syntax,
    Token,
    /// The statement that a `Syntax` controls.
    Body,
}

#[derive(Clone, Debug)]
pub struct Term {
    pub kind: TermKind,
    pub text: String,
    pub children: Vec<Term>,
}

impl Term {
    pub fn new(kind: TermKind, text: impl Into<String>, children: Vec<Term>) -> Term {
        Term { kind, text: text.into(), children }
    }

    /// This term and all below it, in pre-order.
    pub fn collect_subterms(&self) -> Vec<&Term> {
        std::iter::once(self).chain(self.children.iter().flat_map(Term::collect_subterms)).collect()
    }

    pub fn is_list(&self) -> bool {
        matches!(self.kind, TermKind::ListMetavariable | TermKind::StatementListMetavariable)
    }

    /// For a name, its last component.
    pub fn get_unqualified_name(&self) -> &str {
        self.text.rsplit("::").next().unwrap_or_default()
    }

    fn write_indented(&self, f: &mut fmt::Formatter<'_>, depth: usize) -> fmt::Result {
        let text = if self.text.is_empty() { String::new() } else { format!(" `{}`", self.text) };
        writeln!(f, "{:width$}{:?}{text}", "", self.kind, width = 2 * depth)?;
        self.children.iter().try_for_each(|child| child.write_indented(f, depth + 1))
    }
}

/// What a metavariable binds. Where its occurrences differ, the greatest applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum MetavariableKind {
    /// It occurs only as the operand of `sizeof`.
    ExpressionOrType,
    Expression,
    Statement,
    /// A type, a template argument or the name of a member.
    Text,
    Variable,
    ExpressionList,
    StatementList,
}

pub struct Alternative {
    pub source: String,
    /// One expression, or consecutive statements.
    pub terms: Vec<Term>,
    pub is_expression: bool,
}

impl Alternative {
    pub fn collect_subterms(&self) -> impl Iterator<Item = &Term> {
        self.terms.iter().flat_map(Term::collect_subterms)
    }

    /// Each occurrence of a metavariable, wildcards included.
    pub fn collect_metavariables(&self) -> Vec<(&str, MetavariableKind)> {
        fn visit<'t>(
            term: &'t Term,
            parent: TermKind,
            found: &mut Vec<(&'t str, MetavariableKind)>,
        ) {
            use MetavariableKind as Is;
            let words = term.text.split(' ').filter_map(get_metavariable_name);
            match (term.kind, parent) {
                (TermKind::Metavariable, TermKind::Sizeof) => {
                    found.push((&term.text, Is::ExpressionOrType))
                }
                (TermKind::Metavariable, _) => found.push((&term.text, Is::Expression)),
                (TermKind::ListMetavariable, _) => found.push((&term.text, Is::ExpressionList)),
                (TermKind::StatementMetavariable, _) => found.push((&term.text, Is::Statement)),
                (TermKind::StatementListMetavariable, _) => {
                    found.push((&term.text, Is::StatementList))
                }
                (TermKind::Identifier, TermKind::Declarator) => {
                    found.extend(words.map(|name| (name, Is::Variable)))
                }
                (TermKind::Identifier | TermKind::Type, _) => {
                    found.extend(words.map(|name| (name, Is::Text)))
                }
                _ => {}
            }
            term.children.iter().for_each(|child| visit(child, term.kind, found));
        }
        let mut found = Vec::new();
        self.terms.iter().for_each(|term| visit(term, TermKind::Block, &mut found));
        found
    }

    /// Whether the pattern itself declares a variable `name`.
    pub fn declares(&self, name: &str) -> bool {
        self.collect_subterms()
            .any(|term| term.kind == TermKind::Declarator && term.children[1].text == name)
    }

    /// The word that every match has and that a fact must explain, if there is one.
    pub fn get_keyword(&self) -> Option<&str> {
        let is_launch = self.collect_subterms().any(|term| term.kind == TermKind::Launch);
        let mut names = self.collect_names().map(|name| name.get_unqualified_name());
        // A built-in type, as in `float(x)`, has no fact.
        names.find(|name| !is_builtin_type_word(name)).or(is_launch.then_some("<<<"))
    }

    /// The names that refer to something outside the pattern.
    pub fn collect_names(&self) -> impl Iterator<Item = &Term> {
        self.collect_subterms()
            .filter(|term| term.kind == TermKind::Name && !self.declares(&term.text))
    }
}

pub fn is_builtin_type_word(word: &str) -> bool {
    matches!(word, "void" | "bool" | "char" | "short" | "int" | "long" | "float" | "double")
        || matches!(word, "signed" | "unsigned")
}

/// `x` for the word `$x`.
pub fn get_metavariable_name(word: &str) -> Option<&str> {
    word.strip_prefix('$').filter(|name| !name.is_empty() && !name.contains('$'))
}

/// A rule's `pattern`, with the keys that qualify it.
#[derive(Default)]
pub struct Pattern {
    pub alternatives: Vec<Alternative>,
    pub metavariables: IndexMap<String, MetavariableKind>,
    /// By metavariable, the types of which it must have one.
    pub types: IndexMap<String, Vec<Term>>,
    pub allows_retype: bool,
    /// The identifiers that the rule's new text spells out.
    pub new_names: BTreeSet<String>,
    /// Those of them that it calls, other than as a member.
    pub new_callees: BTreeSet<String>,
    /// If the rule replaces its whole match, the words of the template that does so.
    pub replacement_words: Option<BTreeSet<String>>,
}

impl Pattern {
    /// Whether the new text calls `name`, and the pattern does not.
    pub fn introduces_callee(&self, name: &str) -> bool {
        let mut names = self.alternatives.iter().flat_map(Alternative::collect_names);
        self.new_callees.contains(name) && names.all(|own| own.get_unqualified_name() != name)
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for alternative in &self.alternatives {
            let form = if alternative.is_expression { "expression" } else { "statements" };
            writeln!(f, "{form} `{}`", alternative.source.trim())?;
            alternative.terms.iter().try_for_each(|term| term.write_indented(f, 1))?;
        }
        self.metavariables.iter().try_for_each(|(name, kind)| writeln!(f, "${name}: {kind:?}"))
    }
}
