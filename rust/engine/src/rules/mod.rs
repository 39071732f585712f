//! Rules, checked and ready to run.

mod budget;
mod compile;
mod error;
pub mod file;
mod globs;
mod load;
mod packs;
mod pattern;
mod platform;
mod relevance;
mod rule;
mod stand_in;
mod table;

pub use error::{Problem, RuleError};
pub use file::Settings;
pub use file::{On, Severity};
pub use packs::{PACKS, Pack};
pub use platform::Platform;
pub use stand_in::StandIn;

use crate::template::Templates;
use camino::Utf8PathBuf;
use file::{Parameter, Setting};
use globset::GlobSet;
pub use rule::Rule;
pub(crate) use rule::{Names, OpId, Property, Step};
use std::collections::BTreeMap;

#[derive(Default)]
pub struct Rules {
    pub rules: Vec<Rule>,
    /// What the top file says it is for.
    pub about: String,
    /// The top file's parameters.
    pub parameters: Vec<(String, Parameter)>,
    pub examples: Vec<Example>,
    /// The rule files that were read, built-in packs aside.
    pub files: Vec<Utf8PathBuf>,
    /// The paths by which those were named, which may pass through symlinks.
    pub named_paths: Vec<Utf8PathBuf>,
    /// What `files` and `exclude` are relative to; None for a built-in pack, which uses the root.
    pub(crate) directory: Option<Utf8PathBuf>,
    pub(crate) exclude: Vec<GlobSet>,
    pub never_defined: Vec<String>,
    /// The `helper_header` of the rule file.
    pub helper_header_path: Option<Utf8PathBuf>,
    /// Set by a front end that can create files. Without it, each source gets its own helpers.
    pub helper_header: Option<HelperHeader>,
    /// The qualified names of `[assume] pure`.
    pub(crate) assumed_pure: Vec<String>,
    /// What the result is for, if not the project's own toolkit.
    pub target: Option<Platform>,
    pub stand_ins: Vec<StandIn>,
    pub(crate) templates: Templates,
}

/// How much of each file must be parsed before the rules first run.
#[derive(Clone, Copy, PartialEq, Eq, serde::Serialize)]
pub enum ParseDepth {
    /// Device code matters only where the host's parse leaves a word of the rules unexplained.
    Host,
    /// For a port to another vendor, whose builds have none of the architectures. A header whose
    /// branches for them are self-contained is read for the device with only one of its includers.
    DeviceBranches,
    /// Also for each architecture that the text tells apart.
    Device,
    /// Also the function bodies in system headers, for rules that read what functions reach.
    Libraries,
}

pub struct HelperHeader {
    /// Absolute, and without symlinks.
    pub path: Utf8PathBuf,
    /// None if the file does not exist yet.
    pub text: Option<std::sync::Arc<[u8]>>,
}

/// A `[[rule.test]]`.
pub struct Example {
    pub rule: String,
    /// The rule file, as [`Rules::load`] takes it, and the test's line in it.
    pub file: Utf8PathBuf,
    pub line: usize,
    pub with: BTreeMap<String, Setting>,
    pub before: String,
    pub expect: Expectation,
}

pub struct Expectation {
    pub after: Option<String>,
    pub refusal: Option<String>,
    pub reports: Option<Vec<String>>,
}

impl Rules {
    /// Whether a run on a few files may do without the rest of the project.
    pub fn have_local_ops(&self) -> bool {
        self.rules
            .iter()
            .all(|rule| !rule.on.is_written() && rule.has_only_ops_with(Property::Local))
    }

    pub fn get_parse_depth(&self) -> ParseDepth {
        let changes_only_kernel_parameters = |rule: &Rule| {
            rule.on == file::On::Kernel
                && rule.edits()
                && rule.needs_only_declarations()
                && rule.has_only_ops_with(Property::ChangesParameters)
        };
        if self.rules.iter().flat_map(Rule::templates).any(|template| template.reads.libraries) {
            ParseDepth::Libraries
        } else if self.have_local_ops() && self.rules.iter().all(changes_only_kernel_parameters) {
            ParseDepth::Host
        } else if self.target == Some(Platform::Hip) && self.rules.iter().all(|it| it.from_pack) {
            ParseDepth::DeviceBranches
        } else {
            ParseDepth::Device
        }
    }

    /// Takes what `other` says about the project: its exclusions, dead branches and assumptions.
    pub fn with_settings_of(self, other: Rules) -> Rules {
        let Rules { directory, exclude, never_defined, assumed_pure, .. } = other;
        Rules { directory, exclude, never_defined, assumed_pure, ..self }
    }

    /// Drops `files` and `exclude`, for code that is in none of the project's files.
    pub fn apply_to_every_file(&mut self) {
        self.exclude.clear();
        self.rules.iter_mut().for_each(|rule| rule.files = None);
    }

    /// Keeps the rules that a glob of `only` matches (all, if it is empty) and none of `skip`.
    pub fn choose(&mut self, only: &[String], skip: &[String]) -> Result<(), RuleError> {
        for glob in only.iter().chain(skip) {
            let set = globs::glob_set([glob.as_str()], false)?;
            let ids = || self.rules.iter().map(|rule| rule.id.as_str());
            if !ids().any(|id| set.is_match(id)) {
                return Err(Problem::unknown("rule", glob, ids()).into());
            }
        }
        let [chosen, skipped] =
            [only, skip].map(|globs| globs::glob_set(globs.iter().map(String::as_str), false));
        let (chosen, skipped) = (chosen?, skipped?);
        let keep = |id: &str| (only.is_empty() || chosen.is_match(id)) && !skipped.is_match(id);
        self.rules.retain(|rule| keep(&rule.id));
        self.examples.retain(|example| keep(&example.rule));
        Ok(())
    }
}
