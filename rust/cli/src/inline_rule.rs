//! A rule that is given on the command line: `-e PATTERN`, and the options that go with it.

use crate::report::printable;
use clap::Args;
use cudaxform_engine::Rules;
use miette::{Result, miette};
use toml::{Table, Value};

#[derive(Args, Clone)]
pub struct InlineRule {
    /// Match this C++ pattern instead of a rule file; repeat it for alternatives
    #[arg(short = 'e', long, value_name = "PATTERN", allow_hyphen_values = true)]
    #[arg(conflicts_with_all = ["rules", "with"])]
    pattern: Vec<String>,
    /// Replace each match of the pattern with this
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, requires = "pattern")]
    fix: Option<String>,
    /// Take only the matches of the pattern for which this is true
    #[arg(long = "where", value_name = "EXPRESSION", requires = "pattern")]
    condition: Option<String>,
    /// Require a metavariable of the pattern to have a type
    #[arg(long = "type", value_name = "NAME=TYPE", requires = "pattern")]
    types: Vec<String>,
    /// Let the fix have another type than the expression that it replaces
    #[arg(long, requires = "fix")]
    allow_retype: bool,
    /// Print how each pattern was parsed, to standard error
    #[arg(long)]
    debug_pattern: bool,
}

impl InlineRule {
    /// None if there is no `-e`.
    pub fn load(&self) -> Result<Option<Rules>> {
        let pattern = match &self.pattern[..] {
            [] => return Ok(None),
            [only] => Value::from(only.as_str()),
            several => Value::from(several.to_vec()),
        };
        let mut types = Table::new();
        for pair in &self.types {
            let (name, ty) = pair
                .split_once('=')
                .ok_or_else(|| miette!("--type takes NAME=TYPE, not `{pair}`"))?;
            let allowed = types.entry(name.trim()).or_insert(Value::Array(Vec::new()));
            allowed.as_array_mut().into_iter().for_each(|allowed| allowed.push(ty.into()));
        }
        let keys = [
            ("pattern", Some(pattern)),
            ("fix", self.fix.as_deref().map(Value::from)),
            ("where", self.condition.as_deref().map(Value::from)),
            ("types", (!types.is_empty()).then_some(types.into())),
            ("allow_retype", self.allow_retype.then_some(true.into())),
        ];
        // The empty lines keep the rest of the file out of an error's excerpt.
        let lines =
            keys.into_iter().filter_map(|(key, value)| Some(format!("\n{key} = {}\n", value?)));
        let text =
            format!("version = 1\n[[rule]]\nid = \"pattern\"\n{}", lines.collect::<String>());
        Ok(Some(Rules::parse("command line", &text)?))
    }

    pub fn print_patterns(&self, rules: &Rules) {
        for rule in rules.rules.iter().filter(|rule| self.debug_pattern && rule.has_pattern()) {
            eprint!("{}: {}", rule.id, printable(&rule.format_pattern()));
        }
    }
}
