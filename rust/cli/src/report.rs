//! What a run tells a person.

use anstyle::{AnsiColor, Style};
use camino::Utf8PathBuf;
use cudaxform_commands::TARGET_VARIABLE;
use cudaxform_driver::{Port, Session, VerificationResult};
use cudaxform_engine::{Finding, Outcome, Rules, Severity, SourceLocation, Unmatched};
use miette::Result;
use std::collections::{BTreeMap, BTreeSet};

const BOLD: Style = Style::new().bold();
const RED: Style = AnsiColor::Red.on_default().bold();
const YELLOW: Style = AnsiColor::Yellow.on_default().bold();
const CYAN: Style = AnsiColor::Cyan.on_default().bold();

pub struct Report<'a> {
    session: &'a Session<'a>,
    outcome: &'a Outcome,
    here: Utf8PathBuf,
}

fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Source text must not be able to steer the terminal.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "")
}

pub fn note(text: &str) {
    anstream::eprintln!("{BOLD}cudaxform:{BOLD:#} {}", printable(text));
}

pub fn unmatched_message(unmatched: &Unmatched) -> String {
    let default = || format!("`{}` matches nothing in this project", unmatched.key);
    unmatched.detail.as_deref().map_or_else(default, printable)
}

pub fn port_summary(Port { platform, toolkit, files }: &Port) -> String {
    let Some(toolkit) = toolkit else {
        return format!(
            "the result is not checked: it is for {platform}, which was not found; set {TARGET_VARIABLE} to its directory"
        );
    };
    let whole = files.values().filter(|error| error.is_none()).count();
    format!(
        "with {platform} at {toolkit}, the result parses in {whole} of {}",
        count(files.len(), "file")
    )
}

fn stdout_has_colour() -> bool {
    anstream::AutoStream::choice(&std::io::stdout()) != anstream::ColorChoice::Never
}

/// A patch as it is for a pipe, and in colour for a terminal.
pub fn coloured(patch: Vec<u8>) -> Vec<u8> {
    if !stdout_has_colour() {
        return patch;
    }
    let lines = String::from_utf8_lossy(&patch).into_owned();
    let lines = lines.lines().map(|line| {
        let style = match line.as_bytes() {
            [b'+', b'+', b'+', b' ', ..] | [b'-', b'-', b'-', b' ', ..] => BOLD,
            [b'+', ..] => AnsiColor::Green.on_default(),
            [b'-', ..] => AnsiColor::Red.on_default(),
            [b'@', ..] => AnsiColor::Cyan.on_default(),
            _ => Style::new(),
        };
        format!("{style}{}{style:#}\n", printable(line))
    });
    lines.collect::<String>().into_bytes()
}

impl<'a> Report<'a> {
    pub fn new(session: &'a Session<'a>, outcome: &'a Outcome) -> Report<'a> {
        Report { session, outcome, here: camino::absolute_utf8(".").unwrap_or_default() }
    }

    fn place(&self, place: &SourceLocation) -> String {
        printable(&format!(
            "{}:{}:{}",
            place.path.strip_prefix(&self.here).unwrap_or(&place.path),
            place.line,
            place.column
        ))
    }

    fn line(&self, place: &SourceLocation, (style, label): (Style, &str), text: &str) -> String {
        format!(
            "{BOLD}{}:{BOLD:#} {style}{label}:{style:#} {}\n",
            self.place(place),
            printable(text)
        )
    }

    fn finding(&self, finding: &Finding) -> String {
        let label = match finding.severity {
            Severity::Note => (CYAN, "note"),
            Severity::Warning => (YELLOW, "warning"),
            Severity::Error => (RED, "error"),
        };
        self.line(
            &finding.place,
            label,
            &format!("{} [cudaxform:{}]", finding.message, finding.rule),
        )
    }

    /// The findings of rules that only report, and the notes of ops, beside a patch or a write.
    pub fn remarks(&self, rules: &Rules) {
        let reporting: BTreeSet<_> =
            rules.rules.iter().filter(|rule| !rule.edits()).map(|rule| &rule.id).collect();
        let findings = self.outcome.findings.iter().filter(|it| {
            reporting.contains(&it.rule) || it.severity == Severity::Note && !it.changed
        });
        anstream::eprint!("{}", findings.map(|each| self.finding(each)).collect::<String>());
    }

    pub fn findings(&self) -> Result<()> {
        let text: String = self.outcome.findings.iter().map(|each| self.finding(each)).collect();
        let text = if stdout_has_colour() {
            text
        } else {
            anstream::adapter::strip_str(&text).to_string()
        };
        crate::output::print(text.as_bytes()).map(drop)
    }

    /// Refusals, files that did not parse, and parts of rules that match nothing.
    pub fn problems(&self) {
        let mut text = String::new();
        for (place, message) in self.session.errors().into_values().collect::<BTreeSet<_>>() {
            text += &self.line(&place, (YELLOW, "not parsed"), message);
        }
        for unmatched in &self.outcome.unmatched {
            text += &format!(
                "{YELLOW}warning:{YELLOW:#} {} [cudaxform:{}]\n",
                unmatched_message(unmatched),
                unmatched.rule
            );
        }
        for same in self
            .outcome
            .refusals
            .chunk_by(|a, b| (&a.place, &a.rule, &a.reason) == (&b.place, &b.rule, &b.reason))
        {
            let refusal = &same[0];
            text += &self.line(
                &refusal.place,
                (RED, "refused"),
                &format!("{} [cudaxform:{}]", refusal.reason, refusal.rule),
            );
            if refusal.matched != refusal.place {
                let more = if same.len() > 1 {
                    format!(" and {} more", same.len() - 1)
                } else {
                    String::new()
                };
                text += &format!(
                    "  {CYAN}for:{CYAN:#} the match at {}{more}\n",
                    self.place(&refusal.matched)
                );
            }
            text += &format!("  {CYAN}help:{CYAN:#} {}\n", printable(&refusal.remedy));
        }
        anstream::eprint!("{text}");
    }

    pub fn verdict(&self, verdict: &VerificationResult) {
        verdict.port.iter().for_each(|port| self.port(port));
        for rule in &verdict.non_idempotent_rules {
            anstream::eprintln!(
                "{YELLOW}warning:{YELLOW:#} a second run would change this rule's own output again [cudaxform:{rule}]"
            );
        }
    }

    fn port(&self, port: &Port) {
        let errors: BTreeSet<_> = port.files.values().flatten().collect();
        for (place, message, line) in errors {
            let label = format!("not yet {}", port.platform);
            let text = self.line(place, (YELLOW, &label), &format!("{message}\n    {line}"));
            anstream::eprint!("{text}");
        }
        note(&port_summary(port));
    }

    /// Lines such as `check-launches: 3 changed, 1 refused`, if more than one rule has any.
    fn by_rule(&self, fates: &[(&str, Vec<&str>)]) {
        let mut rules = BTreeMap::<&str, Vec<String>>::new();
        for (fate, ids) in fates {
            let mut counts = BTreeMap::<&str, usize>::new();
            ids.iter().for_each(|id| *counts.entry(id).or_default() += 1);
            for (id, number) in counts {
                rules.entry(id).or_default().push(format!("{number} {fate}"));
            }
        }
        for (id, counts) in rules.iter().filter(|_| rules.len() > 1) {
            anstream::eprintln!("  {id}: {}", counts.join(", "));
        }
    }

    /// `done` is what became of the changes: "changed", or "to change".
    pub fn summary(&self, done: &str) {
        let Outcome { findings, refusals, rewrites, .. } = self.outcome;
        let refused: BTreeSet<_> =
            refusals.iter().map(|refusal| (&refusal.matched, &refusal.rule)).collect();
        let rules_of = |changed: bool| -> Vec<&str> {
            let is_refused = |each: &Finding| refused.contains(&(&each.place, &each.rule));
            let findings = findings.iter().filter(|each| each.changed == changed);
            findings.filter(|each| changed || !is_refused(each)).map(|each| &*each.rule).collect()
        };
        let fates = [
            (done, rules_of(true)),
            ("reported", rules_of(false)),
            ("refused", refused.iter().map(|(_, rule)| rule.as_str()).collect()),
        ];
        let (changed, reported) = (fates[0].1.len(), fates[1].1.len());
        let built = self
            .session
            .jobs
            .iter()
            .zip(&self.session.program.parses)
            .filter(|(_, parse)| !parse.speculative);
        let read: BTreeSet<_> = built.map(|(job, _)| &job.compilation.file).collect();
        let reported = if reported > 0 { format!("{reported} reported, ") } else { String::new() };
        let (files, read) = (count(rewrites.len(), "file"), count(read.len(), "file"));
        self.note(&format!(
            "{reported}{changed} {done} in {files}, {} refused; {read} read, {} not parsed",
            refused.len(),
            self.session.errors().len()
        ));
        self.by_rule(&fates);
    }

    pub fn note(&self, text: &str) {
        note(text);
    }
}
