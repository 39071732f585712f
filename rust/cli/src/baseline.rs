//! `check --baseline`: the findings that a project has accepted, so that only new ones fail.

use camino::{Utf8Path, Utf8PathBuf};
use cudaxform_engine::{Outcome, SourceLocation};
use cudaxform_facts::Program;
use miette::{Result, bail, miette};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;

const VERSION: u32 = 1;
/// The `message` of a refusal, whose reason may hold line numbers.
const REFUSED: &str = "refused";

/// Identifies a finding without its line number.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
struct Entry {
    /// Relative to the root.
    file: Utf8PathBuf,
    rule: String,
    message: String,
    /// The line of the match, without white space.
    code: String,
}

#[derive(Serialize, Deserialize)]
pub struct Baseline {
    version: u32,
    findings: Vec<Entry>,
}

fn create_entry(
    program: &Program,
    root: &Utf8Path,
    location: &SourceLocation,
    rule: &str,
    message: &str,
) -> Entry {
    let source = program.file(&location.path).map(|file| program.source(file));
    let line = source.and_then(|source| source.bytes.get(source.line_at(location.offset)));
    Entry {
        file: location.path.strip_prefix(root).unwrap_or(&location.path).to_owned(),
        rule: rule.to_owned(),
        message: message.to_owned(),
        code: String::from_utf8_lossy(line.unwrap_or_default()).split_whitespace().collect(),
    }
}

impl Baseline {
    pub fn read(path: &Utf8Path) -> Result<Baseline> {
        let help = "write it with `cudaxform check --baseline FILE --update-baseline`";
        let bytes = std::fs::read(path)
            .map_err(|error| miette!(help = help, "cannot read the baseline {path}: {error}"))?;
        let baseline: Baseline = serde_json::from_slice(&bytes)
            .map_err(|error| miette!(help = help, "{path} is not a baseline: {error}"))?;
        if baseline.version != VERSION {
            bail!(help = "upgrade cudaxform", "the baseline {path} is not of version {VERSION}");
        }
        Ok(baseline)
    }

    pub fn from_outcome(program: &Program, root: &Utf8Path, outcome: &Outcome) -> Baseline {
        let findings = outcome.findings.iter().map(|it| (&it.place, &it.rule, it.message.as_str()));
        let refusals = outcome.refusals.iter().map(|it| (&it.matched, &it.rule, REFUSED));
        let mut findings: Vec<_> = (findings.chain(refusals))
            .map(|(location, rule, message)| create_entry(program, root, location, rule, message))
            .collect();
        findings.sort();
        Baseline { version: VERSION, findings }
    }

    pub fn write(&self, path: &Utf8Path) -> Result<()> {
        let text = serde_json::to_string_pretty(self).expect("a baseline is plain data") + "\n";
        std::fs::write(path, text)
            .map_err(|error| miette!("cannot write the baseline {path}: {error}"))
    }

    /// Removes one finding or refusal from `outcome` for each entry. Returns the number removed.
    pub fn suppress_findings(
        self,
        program: &Program,
        root: &Utf8Path,
        outcome: &mut Outcome,
    ) -> usize {
        let mut counts = HashMap::<_, usize>::new();
        self.findings.into_iter().for_each(|entry| *counts.entry(entry).or_default() += 1);
        let mut suppressed_count = 0;
        let mut is_new = |location: &SourceLocation, rule: &str, message: &str| {
            let count = counts.get_mut(&create_entry(program, root, location, rule, message));
            let Some(count) = count.filter(|count| **count > 0) else { return true };
            *count -= 1;
            suppressed_count += 1;
            false
        };
        outcome.findings.retain(|it| is_new(&it.place, &it.rule, &it.message));
        outcome.refusals.retain(|it| is_new(&it.matched, &it.rule, REFUSED));
        suppressed_count
    }
}
