//! One rule, checked and ready to run.

use super::file::{On, Severity};
use crate::template::Template;
use globset::GlobSet;
use minijinja::Value;
use std::collections::BTreeMap;

pub struct Rule {
    pub id: String,
    pub on: On,
    pub about: String,
    pub severity: Severity,
    /// A pack names more than any one project uses.
    pub(crate) from_pack: bool,
    /// It has no alternatives in a rule without a `pattern`.
    pub(crate) pattern: crate::pattern::Pattern,
    pub(crate) has_fix: bool,
    pub(crate) name: Option<Names>,
    pub(crate) table: Option<Value>,
    /// The last part of each of the table's keys.
    pub(crate) table_words: rustc_hash::FxHashSet<String>,
    /// The namespaces and classes in its names and keys; None if a match could be outside them.
    pub(crate) scopes: Option<rustc_hash::FxHashSet<String>>,
    pub(crate) files: Option<GlobSet>,
    pub(crate) common_to: Builds,
    pub(crate) condition: Option<Template>,
    pub(crate) message: Option<Template>,
    pub(crate) steps: Vec<Step>,
    /// The `parameters` and `tables` of its file.
    pub(crate) settings: [Value; 2],
}

/// The values of some macros in each of several builds.
pub(super) type Builds = std::sync::Arc<[BTreeMap<String, i64>]>;

pub(crate) struct Names {
    pub qualified: GlobSet,
    /// The last part of each glob, which is all that text without facts can be held against.
    pub unqualified: GlobSet,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Property {
    /// It looks no further than its match and the names that it changes.
    Local,
    /// It may change the parameters of the function that it matches.
    ChangesParameters,
    /// It may add, drop or move the arguments of a launch.
    MovesArguments,
    /// Its edit depends on the code around the match, which may differ between builds.
    EditsCode,
    /// One of its matches may compile only together with the others, though none relies on another.
    CouplesMatches,
}

/// Identifies an entry of the table of ops.
#[derive(Clone, Copy)]
pub(crate) struct OpId {
    pub name: &'static str,
    pub index: usize,
    pub properties: &'static [Property],
}

/// One entry of a rule's `edit`.
pub(crate) struct Step {
    pub op: OpId,
    /// The facts that the op works on in place of the match.
    pub each: Option<Template>,
    pub condition: Option<Template>,
    pub templates: Vec<(&'static str, Template)>,
    pub at: Option<usize>,
    /// The value of the op's key of the form `Names`.
    pub names: Vec<String>,
    /// The value of the op's key of the form `Flag`.
    pub flag: bool,
    /// A `part` of `replace` that ends in `type`, which is not an expression.
    pub part_is_type: bool,
}

impl Step {
    pub fn template(&self, key: &str) -> Option<&Template> {
        self.templates.iter().find(|(name, _)| *name == key).map(|(_, template)| template)
    }
}

impl Rule {
    pub fn edits(&self) -> bool {
        !self.steps.is_empty()
    }

    pub(crate) fn has_op(&self, name: &str) -> bool {
        self.steps.iter().any(|step| step.op.name == name)
    }

    pub(crate) fn has_op_with(&self, property: Property) -> bool {
        self.steps.iter().any(|step| step.op.properties.contains(&property))
    }

    pub(super) fn has_only_ops_with(&self, property: Property) -> bool {
        self.steps.iter().all(|step| step.op.properties.contains(&property))
    }

    pub fn has_pattern(&self) -> bool {
        !self.pattern.alternatives.is_empty()
    }

    /// How its pattern was parsed, as an indented tree.
    pub fn format_pattern(&self) -> String {
        self.pattern.to_string()
    }

    pub(super) fn templates(&self) -> impl Iterator<Item = &Template> {
        let steps = self.steps.iter().flat_map(|step| {
            step.templates.iter().map(|(_, t)| t).chain(&step.condition).chain(&step.each)
        });
        self.condition.iter().chain(&self.message).chain(steps)
    }

    /// Whether every file that sees a declaration comes to the same decision about it.
    pub(crate) fn needs_only_declarations(&self) -> bool {
        let signatures = self
            .steps
            .iter()
            .flat_map(|step| step.template("decl").into_iter().chain(&step.condition));
        self.files.is_none()
            && self.condition.iter().chain(signatures).all(|t| !t.reads.beyond_declaration)
    }
}

/// The file that a rule is in.
pub struct Surroundings<'a> {
    pub text: &'a str,
    pub is_pack: bool,
    pub parameters: Value,
    pub tables: Value,
    pub common_to: Builds,
    pub expressions: &'a BTreeMap<String, String>,
}
