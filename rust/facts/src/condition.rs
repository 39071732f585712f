//! Finds macro definitions under which a preprocessor condition holds.

use crate::Condition;
use crate::lex;
use std::collections::BTreeMap;

/// A macro's replacement text, or None to leave it undefined.
pub type Define = Option<String>;
pub type Solution = BTreeMap<String, Define>;

/// More ways to meet one condition than this are not tried.
const MOST_SOLUTIONS: usize = 4;

impl Condition {
    /// Some ways to meet it. The search is incomplete, so finding none proves nothing.
    pub fn solutions(&self, never_defined: &[String]) -> Vec<Solution> {
        self.solved_by(&Solver { never_defined, values: &BTreeMap::new(), is_proof: false })
    }

    /// Whether constants and `never_defined` prove that it cannot be met.
    pub fn is_dead(&self, never_defined: &[String]) -> bool {
        self.solved_by(&Solver { never_defined, values: &BTreeMap::new(), is_proof: true })
            .is_empty()
    }

    /// Whether it cannot be met while some macros have these values. One that only asks whether
    /// they are defined can: not every file includes the header that defines them.
    pub fn is_ruled_out_by(&self, values: &BTreeMap<String, i64>) -> bool {
        self.expression.contains(['<', '>', '='])
            && self.solved_by(&Solver { never_defined: &[], values, is_proof: true }).is_empty()
    }

    fn solved_by(&self, solver: &Solver<'_>) -> Vec<Solution> {
        let words = lex::words(self.expression.as_bytes());
        let mut operators: Vec<String> = Vec::new();
        for word in words.into_iter().map(String::from_utf8_lossy) {
            match operators.last_mut() {
                Some(last)
                    if ["&&", "||", "==", "!=", "<=", ">="]
                        .contains(&&*format!("{last}{word}")) =>
                {
                    *last += &word
                }
                _ => operators.push(word.into_owned()),
            }
        }
        let words: Vec<&str> = operators.iter().map(String::as_str).collect();
        if words.len() > 500 { vec![Solution::new()] } else { solver.solve(&words, self.holds) }
    }

    /// Ways to meet all of `conditions` at once.
    pub fn joint_solutions(conditions: &[Condition], never_defined: &[String]) -> Vec<Solution> {
        conditions
            .iter()
            .map(|each| each.solutions(never_defined))
            .fold(vec![Solution::new()], |a, b| both(&a, &b))
    }
}

struct Solver<'a> {
    never_defined: &'a [String],
    values: &'a BTreeMap<String, i64>,
    /// Solutions assign no macro and so never conflict: an empty result then is a proof.
    is_proof: bool,
}

impl Solver<'_> {
    fn solve(&self, words: &[&str], want: bool) -> Vec<Solution> {
        if outside_parentheses(words, &["?"]).is_some() {
            return vec![Solution::new()];
        }
        for (operator, needs_all) in [("||", !want), ("&&", want)] {
            if let Some(at) = outside_parentheses(words, &[operator]) {
                let (left, right) =
                    (self.solve(&words[..at], want), self.solve(&words[at + 1..], want));
                return if needs_all {
                    both(&left, &right)
                } else {
                    left.into_iter().chain(right).take(MOST_SOLUTIONS).collect()
                };
            }
        }
        if let Some(at) = outside_parentheses(words, &["==", "!=", "<", "<=", ">", ">="]) {
            return self.compare(
                unwrapped(&words[..at]),
                words[at],
                unwrapped(&words[at + 1..]),
                want,
            );
        }
        match *unwrapped(words) {
            ref inner if inner.len() < words.len() => self.solve(inner, want),
            ["!", ..] => self.solve(&words[1..], !want),
            ["defined", name] | ["defined", "(", name, ")"] => {
                self.define(name, want.then(|| "1".to_owned()))
            }
            [_] => self.compare(words, "!=", &["0"], want),
            _ => vec![Solution::new()],
        }
    }

    fn compare(&self, left: &[&str], operator: &str, right: &[&str], want: bool) -> Vec<Solution> {
        let holds = |a: i64, b: i64| {
            want == match operator {
                "==" => a == b,
                "!=" => a != b,
                "<" => a < b,
                "<=" => a <= b,
                ">" => a > b,
                _ => a >= b,
            }
        };
        let (name, other, flipped) = match (self.number(left), self.number(right), left, right) {
            (Some(a), Some(b), ..) => return holds(a, b).then(Solution::new).into_iter().collect(),
            (None, Some(number), [name, "/", divisor], _) if !self.is_proof => {
                let quotient =
                    (-1..=1).map(|step| number.saturating_add(step)).find(|&it| holds(it, number));
                let value = quotient
                    .zip(self.number(&[divisor]))
                    .map(|(a, b)| a.saturating_mul(b).to_string());
                return self.define(name, value);
            }
            (None, _, [name], other) => (name, other, false),
            (_, None, other, [name]) => (name, other, true),
            _ => return vec![Solution::new()],
        };
        if self.is_proof {
            return vec![Solution::new()];
        }
        let step = [0, 1, -1]
            .into_iter()
            .find(|&step| if flipped { holds(0, step) } else { holds(step, 0) });
        let value = match (self.number(other), step.unwrap_or(0)) {
            (Some(number), step) => number.saturating_add(step).to_string(),
            (None, 0) => other.join(" "),
            (None, step) => format!("(({}) + {step})", other.join(" ")),
        };
        let mut solutions = self.define(name, Some(value));
        // A macro that is not defined evaluates to 0.
        let zero_holds = |number| if flipped { holds(number, 0) } else { holds(0, number) };
        if self.number(other).is_some_and(zero_holds) {
            solutions.extend(self.define(name, None));
        }
        solutions
    }

    fn number(&self, words: &[&str]) -> Option<i64> {
        match words {
            ["true"] => Some(1),
            [word] if self.values.contains_key(*word) => Some(self.values[*word]),
            [word] if *word == "false" || self.never_defined.iter().any(|name| name == word) => {
                Some(0)
            }
            [word] => {
                let digits = word.trim_end_matches(['u', 'U', 'l', 'L']);
                digits
                    .strip_prefix("0x")
                    .map_or(digits.parse(), |hex| i64::from_str_radix(hex, 16))
                    .ok()
            }
            _ => None,
        }
    }

    fn define(&self, name: &str, value: Define) -> Vec<Solution> {
        let possible = match value {
            Some(_) => !self.never_defined.iter().any(|never| never == name),
            None => !self.values.contains_key(name),
        };
        let assignment = (!self.is_proof).then(|| (name.to_owned(), value));
        possible.then(|| Solution::from_iter(assignment)).into_iter().collect()
    }
}

/// Every way to meet one of `left` and one of `right`.
fn both(left: &[Solution], right: &[Solution]) -> Vec<Solution> {
    let pairs = left.iter().flat_map(|a| right.iter().map(move |b| (a, b)));
    let merged = pairs.filter_map(|(a, b)| {
        let mut merged = a.clone();
        for (name, value) in b {
            match (merged.get(name), value) {
                (Some(earlier), _) if earlier.is_some() != value.is_some() => return None,
                // `defined X` asks for any value, so a comparison's value stands.
                (Some(_), Some(any)) if any == "1" => {}
                _ => drop(merged.insert(name.clone(), value.clone())),
            }
        }
        Some(merged)
    });
    merged.take(MOST_SOLUTIONS).collect()
}

fn outside_parentheses(words: &[&str], operators: &[&str]) -> Option<usize> {
    let mut depth = 0;
    words.iter().position(|word| {
        depth += i32::from(*word == "(") - i32::from(*word == ")");
        depth == 0 && operators.contains(word)
    })
}

fn unwrapped<'a, 'w>(words: &'a [&'w str]) -> &'a [&'w str] {
    match words {
        ["(", inner @ .., ")"] if outside_parentheses(words, &[")"]) == Some(words.len() - 1) => {
            unwrapped(inner)
        }
        _ => words,
    }
}

/// `-DA=1 -UB`.
pub fn flags(solution: &Solution) -> String {
    let flags = solution.iter().map(|(name, value)| match value.as_deref() {
        None => format!("-U{name}"),
        Some("1") => format!("-D{name}"),
        Some(value) => format!("-D{name}={}", value.replace(' ', "")),
    });
    flags.collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_rules_out_only_branches_that_compare_it() {
        let values = BTreeMap::from([("V".to_owned(), 13)]);
        let cases = [
            ("V < 13", true, true),
            ("V >= 12", true, false),
            ("defined(V) && (V >= 13)", false, true),
            ("V < 13 || OTHER", true, false),
            ("defined V", false, false),
        ];
        for (expression, holds, expected) in cases {
            let condition = Condition { expression: expression.to_owned(), holds, branch: 0 };
            assert_eq!(condition.is_ruled_out_by(&values), expected, "{expression}");
        }
    }

    #[test]
    fn only_constants_prove_a_branch_dead() {
        let cases = [
            ("0", true),
            ("X && defined NEVER", true),
            ("NEVER > 2 || 1 == 2", true),
            ("!defined X && X + 1 == 1 && X < 3", false),
            ("0 && X ? 0 : 1", false),
            ("(A || B || C || D || E) && !A && !B && !C && !D", false),
        ];
        for (expression, expected) in cases {
            let condition = Condition { expression: expression.to_owned(), holds: true, branch: 0 };
            assert_eq!(condition.is_dead(&["NEVER".to_owned()]), expected, "{expression}");
        }
    }

    #[test]
    fn conditions_are_met_by_the_fewest_definitions() {
        let cases = [
            ("defined TRACE", true, vec!["-DTRACE"]),
            ("defined(A) && !defined(B)", true, vec!["-DA -UB"]),
            ("defined(A) && defined(B)", false, vec!["-UA", "-UB"]),
            ("defined(__CUDA_ARCH__) && (__CUDA_ARCH__ > 700)", true, vec!["-D__CUDA_ARCH__=701"]),
            ("900 <= ARCH", false, vec!["-DARCH=899", "-UARCH"]),
            ("ARCH / 100 == 12", true, vec!["-DARCH=1200"]),
            ("MODE == FAST", true, vec!["-DMODE=FAST"]),
            ("USE_X", false, vec!["-DUSE_X=0", "-UUSE_X"]),
            ("defined(FAST) || FAST", false, vec!["-UFAST"]),
            ("!defined LEVEL && LEVEL < 3", true, vec!["-ULEVEL"]),
            ("__has_include(<mpi.h>)", true, vec![""]),
            ("0", true, vec![]),
            ("1", false, vec![]),
            ("defined NEVER && X", true, vec![]),
            ("NEVER > 2 || X", true, vec!["-DX"]),
        ];
        for (expression, holds, expected) in cases {
            let condition = Condition { expression: expression.to_owned(), holds, branch: 0 };
            let found: Vec<_> =
                condition.solutions(&["NEVER".to_owned()]).iter().map(flags).collect();
            assert_eq!(found, expected, "{expression}");
        }
    }
}
