//! What new text does with an expression that is spliced into it.

use super::{Macros, find_partner, get_nesting, get_token, tokenize};

/// How often the expression is evaluated. In nested contexts the greater one applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Evaluation {
    Once,
    Conditionally,
    InLoop,
    /// A macro repeats its argument.
    Repeatedly,
    Never,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OperandUse {
    pub evaluation: Evaluation,
    /// No operator is next to it, in the text or in the body of a macro that receives it.
    pub is_delimited: bool,
}

/// Analyses the expression that the token at `index` stands for.
pub fn analyze_operand(tokens: &[&[u8]], index: usize, macros: Macros<'_>) -> OperandUse {
    let token_at = |at: usize| get_token(tokens, at);
    let mut result =
        OperandUse { evaluation: Evaluation::Once, is_delimited: is_delimited(tokens, index) };
    let (mut start, mut is_innermost) = (index, true);
    loop {
        let level = scan_level(tokens, start);
        result.evaluation = result.evaluation.max(level.evaluation);
        let Some(open) = level.open else { return result };
        let evaluation = match (token_at(open.wrapping_sub(1)), token_at(open)) {
            (b"sizeof" | b"decltype" | b"alignof" | b"noexcept" | b"__typeof__", b"(") => {
                Evaluation::Never
            }
            (b"assert", b"(") => Evaluation::Conditionally,
            (b"while", b"(") => Evaluation::InLoop,
            (b"for", b"(") if level.has_semicolon => Evaluation::InLoop,
            (b"do", b"{") => {
                let close = find_partner(token_at, open).unwrap_or(open);
                let runs_once = matches!(token_at(close + 3), b"0" | b"false");
                if runs_once { Evaluation::Once } else { Evaluation::InLoop }
            }
            (name, b"(") => {
                let inner = analyze_macro_argument(name, level.comma_count, macros);
                result.is_delimited &= inner.is_delimited || !is_innermost;
                inner.evaluation
            }
            _ => Evaluation::Once,
        };
        result.evaluation = result.evaluation.max(evaluation);
        (start, is_innermost) = (open, false);
    }
}

fn is_delimited(tokens: &[&[u8]], index: usize) -> bool {
    let starts = match tokens[..index] {
        [.., b"<<", b"<"] | [] => true,
        [.., last] => matches!(last, b"(" | b"[" | b"{" | b"}" | b"," | b";" | b"=" | b"return"),
    };
    let ends = match tokens[index + 1..] {
        [b">", b">", b">", ..] | [] => true,
        [next, ..] => matches!(next, b")" | b"]" | b"}" | b"," | b";"),
    };
    starts && ends
}

/// What precedes a token inside the innermost brackets around it.
struct Level {
    open: Option<usize>,
    evaluation: Evaluation,
    comma_count: usize,
    has_semicolon: bool,
}

fn scan_level(tokens: &[&[u8]], start: usize) -> Level {
    let mut level =
        Level { open: None, evaluation: Evaluation::Once, comma_count: 0, has_semicolon: false };
    let (mut in_expression, mut in_statement, mut index) = (true, true, start);
    while index > 0 {
        index -= 1;
        // A keyword governs what follows its head, and not the head itself.
        let is_governed = in_statement && index + 1 < start;
        let evaluation = match tokens[index] {
            b"&&" | b"||" | b"?" if in_expression => Evaluation::Conditionally,
            b"else" if in_statement => Evaluation::Conditionally,
            b"if" | b"switch" if is_governed => Evaluation::Conditionally,
            b"for" | b"while" if is_governed => Evaluation::InLoop,
            _ => Evaluation::Once,
        };
        level.evaluation = level.evaluation.max(evaluation);
        let token = tokens[index];
        in_statement &= !matches!(token, b";" | b"}");
        in_expression &= in_statement && !matches!(token, b"," | b"=");
        level.comma_count += usize::from(token == b",");
        level.has_semicolon |= token == b";";
        match get_nesting(token) {
            1 => return Level { open: Some(index), ..level },
            -1 => index = find_partner(|at| get_token(tokens, at), index).unwrap_or(0),
            _ => {}
        }
    }
    level
}

/// The worst that any definition of the macro `name` does with its argument `argument_index`.
fn analyze_macro_argument(name: &[u8], argument_index: usize, macros: Macros<'_>) -> OperandUse {
    let mut result = OperandUse { evaluation: Evaluation::Once, is_delimited: true };
    for (definition, inner) in macros.find_definitions(name) {
        let parameters = definition.get_parameters();
        let Some(parameter) = parameters.get(argument_index).or(parameters.last()) else {
            continue;
        };
        let body = tokenize(definition.get_body_text());
        let is_use =
            |&at: &usize| body[at] == *parameter && get_token(&body, at.wrapping_sub(1)) != b"#";
        let uses = (0..body.len()).filter(is_use).map(|at| analyze_operand(&body, at, inner));
        let uses: Vec<_> = uses.filter(|each| each.evaluation != Evaluation::Never).collect();
        result.is_delimited &= uses.iter().all(|each| each.is_delimited);
        result.evaluation = result.evaluation.max(match uses[..] {
            // Another build's definition may still evaluate it.
            [] => Evaluation::Conditionally,
            [only] => only.evaluation,
            _ => Evaluation::Repeatedly,
        });
    }
    result
}

#[cfg(test)]
mod tests {
    use super::Evaluation::*;
    use super::*;
    use cudaxform_facts::Program;

    fn analyze_marked(text: &str) -> OperandUse {
        let tokens = tokenize(text.as_bytes());
        let index = tokens.iter().position(|token| *token == b"X").unwrap();
        analyze_operand(&tokens, index, Macros::new(&Program::default(), Default::default()))
    }

    #[test]
    fn evaluation_follows_the_enclosing_constructs() {
        let cases = [
            (Once, &["X", "X && a", "f(a && b, X)", "if (X) f();", "if (a) f(); g(X);"][..]),
            (Once, &["do { f(X); } while (0)", "for (S s(X); s.next();)", "auto &&r = X;"]),
            (
                Conditionally,
                &["a && f(X)", "a ? b : X", "if (a) { b; f(X); }", "if (a) b; else X;"],
            ),
            (
                InLoop,
                &["while (X) f();", "for (;;) f(X);", "for (; i < X;)", "do { X; } while (a);"],
            ),
            (Never, &["sizeof(X)", "a ? k<decltype(f(X))> : b"]),
        ];
        for (expected, texts) in cases {
            texts
                .iter()
                .for_each(|text| assert_eq!(analyze_marked(text).evaluation, expected, "{text}"));
        }
    }

    #[test]
    fn only_separators_delimit_an_operand() {
        for text in ["X", "f(X, 1)", "a += X;", "k<<<X>>>()", "return X;"] {
            assert!(analyze_marked(text).is_delimited, "{text}");
        }
        for text in ["a<=X", "X>>1", "a<<X", "-X", "X.y", "(int)X", "a ? X : b"] {
            assert!(!analyze_marked(text).is_delimited, "{text}");
        }
    }
}
