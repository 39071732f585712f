//! A rule file as it is written. The comments on fields become the JSON Schema's descriptions.

use super::table::Table;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use toml::Spanned;

pub type Tables = BTreeMap<String, Table>;
pub type Keys = IndexMap<Spanned<String>, Spanned<toml::Value>>;

/// Rules that report on and rewrite CUDA C++.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "cudaxform rule file")]
pub struct RuleFile {
    /// The version of this format.
    #[schemars(with = "u32", range(min = 1, max = 1))]
    pub version: Spanned<u32>,
    /// What the file is for; `cudaxform explain` prints it.
    #[serde(default)]
    pub about: String,
    /// Other rule files, by a path relative to this one or as `builtin:NAME`. Their rules come first.
    #[serde(default, rename = "use")]
    #[schemars(with = "Vec<Use>")]
    pub uses: Vec<Spanned<Use>>,
    /// Globs of files that are never matched, audited or written.
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    pub exclude: Vec<Spanned<String>>,
    /// Macros that no build defines. Branches that need them are dead code.
    #[serde(default)]
    pub never_defined: Vec<String>,
    /// The header, relative to this file, into which `apply` writes generated helpers.
    pub helper_header: Option<String>,
    /// What the tool cannot see in libraries, and may rely on.
    #[serde(default)]
    pub assume: Assumptions,
    /// The toolkit that the result needs, if the project's own will no longer do: `hip`, or such as
    /// `cuda-13`. A template on `parameters`, which may give nothing.
    #[schemars(with = "Option<String>")]
    pub target: Option<Spanned<String>>,
    /// Builds, each as values of macros. The rules here and in used files leave out every branch that one of
    /// them rules out, such as code that is already written for one version of a library.
    #[serde(default)]
    pub common_to: Vec<BTreeMap<String, i64>>,
    /// Declarations to read as part of a system header that lacks them.
    #[serde(default, rename = "stand_in")]
    pub stand_ins: Vec<StandInEntry>,
    /// What a user of this file can set with `with`. Templates read `parameters.NAME`.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Parameter>")]
    pub parameters: IndexMap<String, Parameter>,
    /// Tables from names to texts, for a rule's `table`. Templates read `tables.NAME`.
    #[serde(default)]
    pub tables: Tables,
    /// Expressions that this file's rules can use by name, each checked where it is used.
    #[serde(default)]
    pub expressions: BTreeMap<String, String>,
    #[serde(default, rename = "rule")]
    pub rules: Vec<RuleEntry>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Assumptions {
    /// Qualified names of functions that have no side effect, such as `lib::Shape::size`. The name
    /// of a class stands for its constructors and its destructor.
    #[serde(default)]
    pub pure: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
#[serde(expecting = "expected a path, \"builtin:NAME\", or { from = ..., with = { ... } }")]
pub enum Use {
    Plain(String),
    With {
        from: String,
        /// Values for the used file's parameters.
        #[serde(default)]
        with: BTreeMap<String, Setting>,
    },
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(untagged, expecting = "expected a string, an integer, a boolean or a list of strings")]
pub enum Setting {
    Flag(bool),
    Number(i64),
    Text(String),
    List(Vec<String>),
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Parameter {
    /// Without a default, the parameter must be given.
    pub default: Option<Setting>,
    #[serde(default)]
    pub about: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StandInEntry {
    /// The end of the header's path.
    pub header: String,
    /// Text in the header. The declarations go before its last occurrence.
    pub before: String,
    /// Text that a header has if it does not need them.
    pub unless: Option<String>,
    /// The declarations: a template on `parameters` and `tables`.
    #[schemars(with = "String")]
    pub text: Spanned<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RuleEntry {
    /// Names the rule in messages, in `ignore(...)` and on the command line.
    #[schemars(with = "String")]
    pub id: Spanned<String>,
    /// The kind of fact to match. A `pattern` implies it.
    pub on: Option<On>,
    /// The C++ to match, or a list of alternatives. `$x` stands for one expression, statement, type
    /// or name, and `$$$xs` for any number of arguments or statements.
    #[schemars(with = "Option<Alternatives>")]
    pub pattern: Option<Spanned<Alternatives>>,
    /// For a metavariable of the pattern, the type that it must have, or a list of types.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Alternatives>")]
    pub types: IndexMap<String, Spanned<Alternatives>>,
    /// The C++ that replaces the match: short for one `replace`. It must keep the match's type.
    #[schemars(with = "Option<String>")]
    pub fix: Option<Spanned<String>>,
    /// Lets the fix have another type than the expression that it replaces.
    #[serde(default)]
    pub allow_retype: bool,
    /// What the rule is for.
    #[serde(default)]
    pub about: String,
    /// Globs on the qualified name; for a launch, its kernel's.
    #[schemars(with = "Option<Globs>")]
    pub name: Option<Spanned<Globs>>,
    /// Matches only names that are keys of this table, and binds `entry` to the value.
    #[schemars(with = "Option<String>")]
    pub table: Option<Spanned<String>>,
    /// Globs on the match's file, relative to the top rule file. Edits may go to other files.
    #[schemars(with = "Option<Globs>")]
    pub files: Option<Spanned<Globs>>,
    /// An expression that must be true of the match.
    #[serde(rename = "where")]
    #[schemars(with = "Option<String>")]
    pub condition: Option<Spanned<String>>,
    /// A template for what `check` prints.
    #[schemars(with = "Option<String>")]
    pub message: Option<Spanned<String>>,
    #[serde(default)]
    pub severity: Severity,
    /// What to change. A rule with no edit only reports.
    #[serde(default, rename = "edit")]
    #[schemars(schema_with = "crate::reference::edits_schema")]
    pub edits: Vec<Spanned<Keys>>,
    /// Examples that `cudaxform test` runs.
    #[serde(default, rename = "test")]
    #[schemars(with = "Vec<TestEntry>")]
    pub tests: Vec<Spanned<TestEntry>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a glob or a list of globs")]
pub enum Globs {
    One(String),
    Many(Vec<String>),
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a string or a list of strings")]
pub enum Alternatives {
    One(String),
    Many(Vec<String>),
}

/// With none of `after`, `refusal` and `reports`, the code must be left as it is.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TestEntry {
    /// A CUDA source file.
    pub before: String,
    /// What it must become. Layout and comments do not count.
    pub after: Option<String>,
    /// Text that a refusal must contain.
    pub refusal: Option<String>,
    /// For each finding of the rule, in order, text that its message must contain.
    pub reports: Option<Vec<String>>,
    /// Values for the file's parameters.
    #[serde(default)]
    pub with: BTreeMap<String, Setting>,
}

/// The kind of fact to match. The match is bound to this word in `where` and in templates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum On {
    Kernel,
    Function,
    Param,
    Launch,
    Call,
    Variable,
    Reference,
    Include,
    Token,
    File,
    Expression,
    Statement,
    Loop,
    Macro,
    Value,
}

/// A finding of severity `note` does not make `check` fail.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Note,
    #[default]
    Warning,
    Error,
}

impl On {
    pub const ALL: [On; 15] = [
        On::Kernel,
        On::Function,
        On::Param,
        On::Launch,
        On::Call,
        On::Variable,
        On::Reference,
        On::Include,
        On::Token,
        On::File,
        On::Expression,
        On::Statement,
        On::Loop,
        On::Macro,
        On::Value,
    ];

    /// It is found in the text as written, and not by a parse.
    pub fn is_written(self) -> bool {
        matches!(self, On::Token | On::File)
    }

    /// It is a kind of expression, statement or macro use. These are too many to export.
    pub fn is_syntax(self) -> bool {
        matches!(self, On::Expression | On::Statement | On::Loop | On::Macro | On::Value)
    }

    /// The name under which templates see the match. Jinja reserves `loop`.
    pub fn get_binding_name(self) -> &'static str {
        match self {
            On::Loop => "statement",
            On::Value => "expression",
            _ => self.word(),
        }
    }

    pub fn word(self) -> &'static str {
        [
            "kernel",
            "function",
            "param",
            "launch",
            "call",
            "variable",
            "reference",
            "include",
            "token",
            "file",
            "expression",
            "statement",
            "loop",
            "macro",
            "value",
        ][self as usize]
    }
}

pub type Settings = BTreeMap<String, Setting>;
