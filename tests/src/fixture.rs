//! Fixtures: rules, sources and what must become of them, in one file.
//!
//! A TOML head is followed by files, each under a `-- name --` line. In a file, `«old→new»` is text
//! that must change, and `⟦words⟧` marks a line at which a refusal with those words must point.
//! With `CUDAXFORM_BLESS` set, the marks are rewritten to say what happened.

use crate::{CommandOutput, Project};
use camino::{Utf8Path, Utf8PathBuf};
use serde::Deserialize;
use similar::{Algorithm, DiffTag};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Head {
    /// The files that have a compile command; by default every `.cu` and `.cpp`.
    built: Option<Vec<String>>,
    /// The result is also compiled by nvcc.
    #[serde(default)]
    nvcc: bool,
    /// The plugin must write the same bytes. Only for fixtures with one unit and no refusal.
    #[serde(default)]
    plugin: bool,
    /// The sources are meant to have errors.
    #[serde(default)]
    invalid: bool,
    /// A second run may rightly change more.
    #[serde(default)]
    non_idempotent: bool,
    /// An older clang refuses some of this, so the fixture is passed over there.
    #[serde(default)]
    oldest_clang: u32,
}

pub(crate) struct File {
    name: String,
    pub before: String,
    pub after: String,
    /// Each with its line.
    pub refusals: Vec<(usize, String)>,
}

/// By file and line, the reasons that were given.
type Refusals = BTreeMap<(String, usize), BTreeSet<String>>;

pub struct Fixture {
    path: Utf8PathBuf,
    head_text: String,
    head: Head,
    files: Vec<File>,
}

impl File {
    pub fn parse(name: &str, marked: &str) -> File {
        let (mut before, mut after, mut refusals) = (String::new(), String::new(), Vec::new());
        let mut rest = marked;
        while let Some(start) = rest.find(['«', '⟦']) {
            before += &rest[..start];
            after += &rest[..start];
            if let Some(mark) = rest[start..].strip_prefix('«') {
                let (old, new);
                (old, rest) = mark.split_once('→').expect("« has a →");
                (new, rest) = rest.split_once('»').expect("« has a »");
                before += old;
                after += new;
            } else {
                let words;
                (words, rest) = rest[start + '⟦'.len_utf8()..].split_once('⟧').expect("⟦ has a ⟧");
                refusals.push((before.matches('\n').count() + 1, words.to_owned()));
            }
        }
        File { name: name.to_owned(), before: before + rest, after: after + rest, refusals }
    }

    /// The text with marks that turn it into `after`.
    fn marked(&self, after: &str, refusals: &Refusals) -> String {
        let (old, new) = (words(&self.before), words(after));
        let (mut marked, mut line) = (String::new(), 1);
        let mut push_old = |marked: &mut String, words: &[&str]| {
            for &word in words {
                if word == "\n" {
                    let reasons = refusals.get(&(self.name.clone(), line)).into_iter().flatten();
                    marked.extend(reasons.map(|reason| format!("⟦{reason}⟧")));
                    line += 1;
                }
                *marked += word;
            }
        };
        for step in similar::capture_diff_slices(Algorithm::Myers, &old, &new) {
            let changed = step.tag() != DiffTag::Equal;
            marked.extend(changed.then_some('«'));
            push_old(&mut marked, &old[step.old_range()]);
            marked.extend(changed.then(|| format!("→{}»", new[step.new_range()].concat())));
        }
        marked
    }
}

/// Names and numbers whole, and every other character alone.
fn words(text: &str) -> Vec<&str> {
    let is_mark = |c: char| !c.is_alphanumeric() && c != '_';
    let pieces = text.split_inclusive(is_mark).flat_map(|piece| {
        let (word, mark) = piece.split_at(piece.find(is_mark).unwrap_or(piece.len()));
        [word, mark]
    });
    pieces.filter(|piece| !piece.is_empty()).collect()
}

/// The refusals that a run of the command printed.
pub fn refusals(ran: &CommandOutput) -> Refusals {
    let mut found = Refusals::new();
    for (place, reason) in
        ran.get_output_text().lines().filter_map(|line| line.split_once(": refused: "))
    {
        let mut parts = place.split(':');
        let (file, line) = (parts.next().unwrap(), parts.next().unwrap().parse().unwrap());
        let reason = reason.split(" [cudaxform:").next().unwrap();
        found.entry((file.to_owned(), line)).or_default().insert(reason.to_owned());
    }
    found
}

impl Fixture {
    pub fn read(path: &Utf8Path) -> Fixture {
        let mut sections = vec![("", String::new())];
        let text = std::fs::read_to_string(path).unwrap();
        for line in text.split_inclusive('\n') {
            match line.strip_prefix("-- ").and_then(|line| line.strip_suffix(" --\n")) {
                Some(name) => sections.push((name, String::new())),
                None => sections.last_mut().unwrap().1 += line,
            }
        }
        let (_, head_text) = sections.remove(0);
        Fixture {
            path: path.to_owned(),
            head: toml::from_str(&head_text).unwrap(),
            head_text,
            files: sections.iter().map(|(name, text)| File::parse(name, text)).collect(),
        }
    }

    fn units(&self) -> Vec<&str> {
        let is_built = |name: &&str| match &self.head.built {
            Some(built) => built.iter().any(|unit| unit == name),
            None => name.ends_with(".cu") || name.ends_with(".cpp"),
        };
        self.files.iter().map(|file| file.name.as_str()).filter(is_built).collect()
    }

    fn project(&self) -> Project {
        let project = Project::with(&[]);
        self.files.iter().for_each(|file| project.write(&file.name, &file.before));
        project.database(&self.units(), &[]);
        project
    }

    pub fn check(&self) {
        let project = self.project();
        let version = project.run(crate::clang(), &["-dumpversion"]).assert_exit_code(0).stdout;
        if version.split('.').next().unwrap().parse::<u32>().unwrap() < self.head.oldest_clang {
            return;
        }
        // The command writes nothing unless the result parses.
        let ran = project.cudaxform(&["apply", "--partial"]);
        let refused = refusals(&ran);
        if ran.code != Some(i32::from(!refused.is_empty()))
            || ran.get_output_text().contains("nothing was w")
        {
            panic!("{}{}", ran.get_output_text(), project.cudaxform(&["diff"]).stdout);
        }
        assert!(
            self.head.invalid || ran.get_output_text().contains(" 0 not parsed"),
            "{}",
            ran.get_output_text()
        );
        if std::env::var_os("CUDAXFORM_BLESS").is_some() {
            self.bless(&project, &refused);
        } else {
            self.compare(&project, refused);
        }
        if !self.head.non_idempotent {
            let again = project.cudaxform(&["diff"]);
            assert!(again.stdout.is_empty(), "a second run changes more:\n{}", again.stdout);
            let (first, second) = (ran.get_output_text(), again.get_output_text());
            let count = |said: &str| said.matches(": refused: ").count();
            assert!(count(&second) <= count(&first), "a second run refuses more:\n{second}");
        }
        let compiles = self.head.nvcc && std::env::var_os("CUDAXFORM_TEST_SKIP_NVCC").is_none();
        for unit in self.units().into_iter().filter(|_| compiles) {
            project.nvcc(&["-rdc=true", "-w", "-c", unit]).assert_exit_code(0);
        }
        if self.head.plugin {
            self.compare_plugin(&project);
        }
    }

    fn compare(&self, project: &Project, mut refused: Refusals) {
        for file in &self.files {
            let actual = project.read(&file.name);
            let diff = similar::TextDiff::from_lines(&file.after, &actual);
            assert!(actual == file.after, "{} differs:\n{}", file.name, diff.unified_diff());
            for (line, words) in &file.refusals {
                let reasons = refused.entry((file.name.clone(), *line)).or_default();
                let reason = reasons.iter().find(|reason| reason.contains(words)).cloned();
                let reason = reason.unwrap_or_else(|| {
                    panic!("{}:{line} is not refused with `{words}`: {reasons:?}", file.name)
                });
                reasons.remove(&reason);
            }
        }
        refused.retain(|_, reasons| !reasons.is_empty());
        assert!(refused.is_empty(), "also refused: {refused:#?}");
    }

    /// Clang's own CUDA mode builds another tree than the command's reading of nvcc's dialect.
    fn compare_plugin(&self, applied: &Project) {
        let project = self.project();
        let arguments = ["--cuda-host-only", "-fsyntax-only", "-w", self.units()[0]];
        project.plugin(&["mode=emit", "out=out"], &arguments).assert_exit_code(0);
        for file in &self.files {
            let expected = applied.read(&file.name);
            if expected != file.before {
                let actual = project.read(&format!("out/{}", file.name));
                let diff = similar::TextDiff::from_lines(&expected, &actual);
                assert!(actual == expected, "the plugin differs:\n{}", diff.unified_diff());
            }
        }
    }

    fn bless(&self, project: &Project, refused: &Refusals) {
        let mut text = self.head_text.clone();
        for file in &self.files {
            text += &format!("-- {} --\n", file.name);
            text += &file.marked(&project.read(&file.name), refused);
        }
        std::fs::write(&self.path, text).unwrap();
    }
}
