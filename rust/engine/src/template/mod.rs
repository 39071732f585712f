//! Conditions and templates: Jinja, checked against the facts when the rules are loaded.

mod binding;
mod check;
mod filters;
mod limits;
mod operators;
mod regex;
mod select;

pub use binding::{Binding, Reads, Usage};
pub use filters::KEYWORDS;
pub use filters::{FILTERS, TESTS};
use limits::{Bounded, FUEL, MAX_TEXT_BYTES, describe, too_long};

pub use crate::text::quote;

use crate::rules::Problem;
use minijinja::{AutoEscape, Environment, UndefinedBehavior, Value};

pub struct Template {
    name: String,
    /// The text, if it is the same for every match.
    fixed: Option<String>,
    pub reads: Reads,
}

pub struct Templates {
    environment: Environment<'static>,
    count: usize,
}

impl Default for Templates {
    fn default() -> Templates {
        let mut environment = Environment::new();
        environment.set_undefined_behavior(UndefinedBehavior::Chainable);
        environment.set_auto_escape_callback(|_| AutoEscape::None);
        environment.set_debug(false);
        environment.set_fuel(Some(FUEL));
        filters::add(&mut environment);
        select::add(&mut environment);
        Templates { environment, count: 0 }
    }
}

impl Templates {
    pub fn add(
        &mut self,
        source: &str,
        usage: Usage,
        bindings: &[Binding],
    ) -> Result<Template, Problem> {
        let (checked, reads) = check::check(source, usage, bindings)?;
        self.count += 1;
        let name = self.count.to_string();
        let is_text = matches!(usage, Usage::Message | Usage::Code)
            && !["{{", "{%", "{#"].iter().any(|mark| source.contains(mark));
        if !is_text {
            self.environment
                .add_template_owned(name.clone(), checked)
                .map_err(|error| Problem::new(describe(&error)))?;
        }
        Ok(Template { name, fixed: is_text.then(|| source.to_owned()), reads })
    }

    pub fn render(
        &self,
        template: &Template,
        context: impl FnOnce() -> Value,
    ) -> Result<String, String> {
        if let Some(text) = &template.fixed {
            return Ok(text.clone());
        }
        let mut output = Bounded(Vec::new());
        let compiled =
            self.environment.get_template(&template.name).map_err(|error| describe(&error))?;
        compiled.render_captured_to(context(), &mut output).map_err(|error| describe(&error))?;
        String::from_utf8(output.0).map_err(|error| error.to_string())
    }
}
