//! Parses the text of a pattern with tree-sitter, inside a function that gives it a context.

use super::lower::Lowering;
use super::term::{Alternative, PatternError, Term};
use cudaxform_facts::lex;
use std::ops::Range;
use tree_sitter::{Node, Parser, Tree};

const MAX_PATTERN_BYTES: usize = 4096;

/// The text before and after a fragment that makes it a translation unit.
type Wrapper = [&'static str; 2];
const EXPRESSION: Wrapper = ["void f() { (\n", "\n); }"];
const STATEMENTS: Wrapper = ["void f() { ;\n", "\n}"];
const TYPE: Wrapper = ["using T =\n", "\n;"];

struct Fragment {
    tree: Tree,
    text: String,
    /// For each byte of `text`, the offset of the user's byte that it is, or is next to.
    origins: Vec<usize>,
}

impl Fragment {
    /// `semicolons` are the offsets in `source` at which to supply one.
    fn parse(source: &str, [prefix, suffix]: Wrapper, semicolons: &[usize]) -> Fragment {
        let (mut text, mut origins) = (prefix.to_owned(), vec![0; prefix.len()]);
        for (offset, character) in source.char_indices().chain([(source.len(), '\n')]) {
            text.extend(semicolons.contains(&offset).then_some(';'));
            text.push(character);
            origins.resize(text.len(), offset);
        }
        text += suffix;
        origins.resize(text.len() + 1, source.trim_end().len());
        let mut parser = Parser::new();
        parser.set_language(&tree_sitter_cuda::LANGUAGE.into()).expect("the versions are locked");
        let tree = parser.parse(&text, None).expect("the parser has a language and no timeout");
        Fragment { tree, text, origins }
    }

    fn get_span(&self, node: Node<'_>) -> Range<usize> {
        let start = self.origins[node.start_byte()];
        start..self.origins[node.end_byte()].max(start)
    }

    /// The statements of the wrapping function, unless the fragment has an error or closes it.
    fn get_statements(&self) -> Option<Vec<Node<'_>>> {
        let root = self.tree.root_node();
        let body = root.child(0)?.child_by_field_name("body")?;
        let is_statement =
            |node: &Node<'_>| !node.is_extra() && &self.text[node.byte_range()] != ";";
        (!root.has_error() && root.child_count() == 1)
            .then(|| body.named_children(&mut body.walk()).filter(is_statement).collect())
    }

    fn get_expression(&self) -> Option<Node<'_>> {
        let [statement] = self.get_statements()?[..] else { return None };
        statement.child(0).filter(|node| node.kind() == "parenthesized_expression")
    }

    fn lower(
        &self,
        node: Node<'_>,
        lower: impl FnOnce(&Lowering<'_>, Node<'_>) -> Result<Term, PatternError>,
    ) -> Result<Term, PatternError> {
        lower(&Lowering::new(&self.text), node).map_err(|error| {
            let span = self.origins[error.span.start]..self.origins[error.span.end];
            PatternError { span, ..error }
        })
    }

    fn describe_error(&self, source: &str, subject: &str) -> PatternError {
        let mut node = self.tree.root_node();
        while let Some(child) = node.children(&mut node.walk()).find(Node::has_error) {
            node = child;
        }
        let mut span = self.get_span(node);
        let cause = match source.get(span.clone()).map(str::trim) {
            _ if node.is_missing() && node.is_named() => "expected an operand".to_owned(),
            _ if node.is_missing() => format!("expected `{}`", node.kind()),
            Some(text) if !text.is_empty() && text != source.trim() => {
                format!("unexpected `{text}`")
            }
            _ => {
                span = 0..source.len();
                "it is incomplete".to_owned()
            }
        };
        span.start = span.start.min(source.floor_char_boundary(source.len().saturating_sub(1)));
        span.end = span.end.max(span.start + 1).min(source.len());
        let help = Some("write one C++ expression, or whole statements with their semicolons");
        PatternError { message: format!("the {subject} does not parse: {cause}"), help, span }
    }
}

/// Rejects text that is too long or whose brackets do not pair, which a parser reports less exactly.
fn check_brackets(source: &str, subject: &str) -> Result<(), PatternError> {
    let fail = |cause: String, span| {
        let message = format!("the {subject} does not parse: {cause}");
        Err(PatternError { message, help: None, span })
    };
    if source.len() > MAX_PATTERN_BYTES {
        return fail(format!("it is longer than {MAX_PATTERN_BYTES} bytes"), 0..0);
    }
    let mut open: Vec<Range<usize>> = Vec::new();
    for range in lex::lex(source.as_bytes()).lexemes.into_iter().map(lex::Lexeme::range) {
        let expected = match &source[range.clone()] {
            "(" | "[" | "{" => {
                open.push(range);
                continue;
            }
            ")" => "(",
            "]" => "[",
            "}" => "{",
            _ => continue,
        };
        if open.pop().is_none_or(|last| &source[last] != expected) {
            return fail(format!("unexpected `{}`", &source[range.clone()]), range);
        }
    }
    open.pop()
        .map_or(Ok(()), |last| fail(format!("`{}` is not closed", &source[last.clone()]), last))
}

/// The offsets after the metavariables that stand for statements, and after the last statement,
/// where a pattern may omit the semicolon.
fn find_omitted_semicolons(source: &str) -> Vec<usize> {
    let ranges: Vec<_> =
        lex::lex(source.as_bytes()).lexemes.into_iter().map(lex::Lexeme::range).collect();
    let get_word = |index: usize| ranges.get(index).map_or("", |range| &source[range.clone()]);
    let (mut offsets, mut in_block, mut starts_statement) = (Vec::new(), vec![true], true);
    let mut has_lambda_introducer = false;
    for (index, range) in ranges.iter().enumerate() {
        let (word, next) = (get_word(index), get_word(index + 1));
        let is_statement = starts_statement
            && word.starts_with('$')
            && (word.starts_with("$$$") && next != ";"
                || next.starts_with("$$$")
                || matches!(next, "}" | "else" | "if" | "for" | "while" | "do" | "return"));
        if is_statement || (next.is_empty() && !matches!(word, ";" | "}")) {
            offsets.push(range.end);
        }
        has_lambda_introducer |= word == "["
            && matches!(get_word(index.wrapping_sub(1)), "" | "(" | "," | "=" | "return");
        let opens_lambda = word == "{" && std::mem::take(&mut has_lambda_introducer);
        match word {
            "(" | "[" | "{" => in_block.push(word == "{" && (starts_statement || opens_lambda)),
            ")" | "]" | "}" => drop(in_block.pop()),
            _ => {}
        }
        starts_statement = in_block.last() == Some(&true)
            && (is_statement || matches!(word, ";" | "{" | "}" | ")" | "else" | "do"));
    }
    offsets
}

/// Returns the fragment, and whether it is an expression.
fn parse_code(source: &str, subject: &str) -> Result<(Fragment, bool), PatternError> {
    check_brackets(source, subject)?;
    let words = lex::words(source.as_bytes());
    // tree-sitter reads a keyword as a name where only a name can follow.
    let is_statement = words.contains(&&b";"[..]) && words.last() == Some(&&b";"[..])
        || words.first().is_some_and(|word| {
            matches!(*word, b"if" | b"for" | b"while" | b"do" | b"switch" | b"return" | b"{")
                || matches!(*word, b"break" | b"continue" | b"goto" | b"throw")
        });
    let semicolons = find_omitted_semicolons(source);
    // An expression has statements only in its lambdas.
    let in_lambdas =
        Vec::from_iter(semicolons.iter().copied().filter(|&at| source[at..].contains('}')));
    let expression = (!is_statement).then(|| Fragment::parse(source, EXPRESSION, &in_lambdas));
    let expression = match expression {
        Some(fragment) if fragment.get_expression().is_some() => return Ok((fragment, true)),
        other => other,
    };
    let statements = Fragment::parse(source, STATEMENTS, &semicolons);
    match statements.get_statements() {
        Some(_) => Ok((statements, false)),
        None => Err(expression.unwrap_or(statements).describe_error(source, subject)),
    }
}

pub fn parse_pattern(source: &str) -> Result<Alternative, PatternError> {
    let (fragment, is_expression) = parse_code(source, "pattern")?;
    let terms = match fragment.get_expression().filter(|_| is_expression) {
        Some(node) => vec![fragment.lower(node, |it, node| it.lower_expression(node))?],
        None => (fragment.get_statements().into_iter().flatten())
            .map(|node| fragment.lower(node, |it, node| it.lower_statement(node)))
            .collect::<Result<_, _>>()?,
    };
    if terms.iter().all(Term::is_list) {
        let message = "the pattern has no expression or statement to match".to_owned();
        return Err(PatternError { message, help: None, span: 0..source.len() });
    }
    Ok(Alternative { source: source.to_owned(), terms, is_expression })
}

pub fn parse_type(source: &str) -> Result<Term, PatternError> {
    check_brackets(source, "type")?;
    let fragment = Fragment::parse(source, TYPE, &[]);
    let root = fragment.tree.root_node();
    let ty = root.child(0).and_then(|alias| alias.child_by_field_name("type"));
    match ty.filter(|_| !root.has_error() && root.child_count() == 1) {
        Some(node) => fragment.lower(node, |it, node| Ok(it.lower_type([node]))),
        None => Err(PatternError { help: None, ..fragment.describe_error(source, "type") }),
    }
}

/// Checks a `fix`, unless it has template tags, whose output is not yet known.
pub fn check_fix_syntax(source: &str) -> Result<(), PatternError> {
    let is_template = ["{{", "{%", "{#"].iter().any(|tag| source.contains(tag));
    if is_template || source.trim().is_empty() {
        return Ok(());
    }
    parse_code(source, "fix").map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn format_term(term: &Term) -> String {
        let children: Vec<_> = term.children.iter().map(format_term).collect();
        match (term.text.as_str(), children.join(" ")) {
            (text, inner) if inner.is_empty() && !text.is_empty() => text.to_owned(),
            (text, inner) => format!("{text}[{inner}]"),
        }
    }

    #[test]
    fn patterns_are_read_as_their_position_requires() {
        let cases = [
            ("$x * $x", true, "*[x x]"),
            ("((-1.f)) /* c */ / ::a::f($$$xs)", true, "/[-[1.f] [::a::f [xs]]]"),
            ("$k<<<$g, 1>>>()", true, "[k [g 1] []]"),
            ("a$$b and not $c", true, "&&[a$b ![c]]"),
            ("f($p); $$$rest g($p)", false, "[f [p]] rest [g [p]]"),
            ("if ($c) { $a } else $b", false, "if[if ( c ) [a] else [b]]"),
            ("static float *$p = $v;", false, "static[=[float * $p [] [v]]]"),
        ];
        for (source, is_expression, expected) in cases {
            let pattern = parse_pattern(source).unwrap();
            let terms: Vec<_> = pattern.terms.iter().map(format_term).collect();
            assert_eq!((pattern.is_expression, &*terms.join(" ")), (is_expression, expected));
        }
    }

    #[test]
    fn errors_point_into_the_pattern() {
        for (source, expected) in [("f($x", "("), ("f($x]", "]"), ("1 + $$$xs", "$$$xs")] {
            assert_eq!(&source[parse_pattern(source).err().unwrap().span], expected);
        }
        let nested = "-(".repeat(500) + "1" + &")".repeat(500);
        for source in ["", "$x +", "$$$xs", "a b c", "é é é", "\"", "[] {}", &nested] {
            let span = parse_pattern(source).err().unwrap().span;
            assert!(source.get(span).is_some(), "{source}");
        }
    }
}
