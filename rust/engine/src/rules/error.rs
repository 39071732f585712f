//! Errors that point into a rule file.

use miette::{Diagnostic, NamedSource, SourceSpan};
use std::ops::Range;
use std::sync::Arc;

/// More names than this are no help as a list.
const MOST_LISTED: usize = 80;
/// Longer lines and names are not quoted in full.
const LONGEST_QUOTE: usize = 1000;

#[derive(Debug, Diagnostic, thiserror::Error)]
#[error("{message}")]
pub struct RuleError {
    message: String,
    #[source_code]
    file: Option<Arc<NamedSource<String>>>,
    #[label]
    span: Option<SourceSpan>,
    #[help]
    help: Option<String>,
}

/// What is wrong, before it is tied to a file.
#[derive(Debug)]
pub struct Problem {
    pub message: String,
    pub help: Option<String>,
    pub span: Option<Range<usize>>,
}

impl Problem {
    pub fn new(message: impl Into<String>) -> Problem {
        Problem { message: message.into(), help: None, span: None }
    }

    pub fn unless_known<'k>(
        what: &str,
        word: &str,
        all: impl Iterator<Item = &'k str>,
    ) -> Result<(), Problem> {
        let all: Vec<_> = all.collect();
        if all.contains(&word) { Ok(()) } else { Err(Problem::unknown(what, word, all)) }
    }

    /// "unknown `what` `word`", with the nearest known word or else all of them.
    pub fn unknown<'a>(
        what: &str,
        word: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Problem {
        let known: Vec<_> = known.into_iter().collect();
        let word = shortened(word);
        let lowercase = word.to_lowercase();
        let likeness =
            |other: &&str| strsim::jaro_winkler(&lowercase, &shortened(other).to_lowercase());
        let nearest = known.iter().copied().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
        let problem = Problem::new(format!("unknown {what} `{word}`"));
        match nearest {
            Some(nearest) if likeness(&nearest) > 0.75 || known.len() > MOST_LISTED => {
                problem.help(format!("did you mean `{nearest}`?"))
            }
            Some(nearest) => {
                problem.help(format!("the nearest is `{nearest}`, of: {}", known.join(", ")))
            }
            None => problem,
        }
    }

    /// The values of at most `count` of `known` whose keys are most like `word`.
    pub fn find_nearest<'a>(
        word: &str,
        known: impl Iterator<Item = (&'a str, &'a str)>,
        count: usize,
    ) -> Vec<&'a str> {
        let mut scored: Vec<_> =
            known.map(|(key, value)| (strsim::jaro_winkler(word, key), value)).collect();
        scored.retain(|&(similarity, _)| similarity > 0.7);
        scored.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
        scored.dedup();
        scored.into_iter().take(count).map(|(_, value)| value).collect()
    }

    pub fn help(self, help: impl Into<String>) -> Problem {
        Problem { help: Some(help.into()), ..self }
    }

    pub fn at(self, span: Range<usize>) -> Problem {
        Problem { span: Some(span), ..self }
    }

    pub fn in_file(self, name: &str, text: &str) -> RuleError {
        let span = self.span.clone().unwrap_or_default();
        let span = text.floor_char_boundary(span.start)..text.ceil_char_boundary(span.end);
        let line = text[..span.start].matches('\n').count();
        // The marked lines are shown with one more on each side.
        let shown = text[span.clone()].matches('\n').count() + 3;
        let mut lines = text.lines().skip(line.saturating_sub(1)).take(shown);
        if shown > MOST_LISTED || lines.any(|line| line.len() > LONGEST_QUOTE) {
            let message = format!("{name}:{}: {}", line + 1, self.message);
            return Problem { message, span: None, ..self }.into();
        }
        let file = NamedSource::new(printable(name), printable(text));
        RuleError { file: Some(Arc::new(file)), ..self.at(span).into() }
    }
}

fn shortened(text: &str) -> &str {
    &text[..text.floor_char_boundary(LONGEST_QUOTE)]
}

/// A rule file must not be able to steer the terminal. Every byte keeps its place.
fn printable(text: &str) -> String {
    let mut printable = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() && !matches!(c, '\n' | '\t') {
            printable.extend(std::iter::repeat_n('?', c.len_utf8()));
        } else {
            printable.push(c);
        }
    }
    printable
}

impl From<Problem> for RuleError {
    fn from(Problem { message, help, span }: Problem) -> RuleError {
        RuleError {
            message: printable(shortened(&message)),
            help: help.as_deref().map(printable),
            span: span.map(SourceSpan::from),
            file: None,
        }
    }
}

impl From<toml::de::Error> for Problem {
    fn from(error: toml::de::Error) -> Problem {
        // Serde words these "unknown field `a`, expected one of `b`, `c`".
        let mut quoted = error.message().split('`').skip(1).step_by(2);
        let problem = match (error.message().split(" `").next(), quoted.next()) {
            (Some("unknown field"), Some(word)) => Problem::unknown("key", word, quoted),
            (Some("unknown variant"), Some(word)) => Problem::unknown("value", word, quoted),
            (Some("missing field"), Some("version")) => Problem::new("missing key `version`")
                .help("move `version = 1` to the top of the file"),
            (Some("invalid type: map, expected a sequence"), _) => {
                Problem::new("expected a list of tables")
                    .help("write `[[rule]]` with two brackets, and `edit = [{ ... }]`")
            }
            _ => Problem::new(error.message().replace("missing field", "missing key")),
        };
        Problem { span: error.span(), ..problem }
    }
}
