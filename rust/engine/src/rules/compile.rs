//! Turns a rule as written into one that can run, finding every mistake that shows without code.

use super::file::{Globs, Keys, RuleEntry};
pub use super::globs::glob_set;
use super::pattern::{RESERVED_NAMES, compile_pattern, expand_fix, locate_error, select_kind};
use super::rule::Surroundings;
use super::{Names, On, OpId, Problem, Rule, Step};
use crate::fields::{FactKind, Ty};
use crate::ops::{Declarator, Form, OPS, Op};
use crate::pattern::{Pattern, expand_condition, expand_template};
use crate::template::{Binding, Template, Templates, Usage};
use cudaxform_facts::lex::is_word_byte;
use minijinja::Value;
use minijinja::machinery::{Token, tokenize};
use minijinja::syntax::SyntaxConfig;
use std::ops::Range;
use toml::Spanned;

const MOST_TOKENS: usize = 5000;
const BARE: &str = "this key takes an expression, without `{{ }}` around it";

struct Compiler<'a> {
    file: &'a Surroundings<'a>,
    templates: &'a mut Templates,
    on: On,
    pattern: &'a Pattern,
    bindings: Vec<Binding>,
}

pub fn rule(
    mut entry: RuleEntry,
    file: &Surroundings<'_>,
    templates: &mut Templates,
) -> Result<Rule, Problem> {
    expand_fix(&mut entry, file.text)?;
    let pattern = compile_pattern(&entry, file.text)?;
    let on = select_kind(&entry, &pattern)?;
    let id = entry.id.get_ref();
    if id.is_empty() || !id.chars().all(|c| c.is_alphanumeric() || "-_./".contains(c)) {
        return Err(Problem::new("an id is made of letters, digits and `-_./`").at(entry.id.span()));
    }
    if on == On::Token && entry.name.is_none() && entry.table.is_none() {
        return Err(
            Problem::new("a rule on tokens needs a `name` or a `table`").at(entry.id.span())
        );
    }
    let mut bindings = vec![
        Binding::new(on.get_binding_name(), Ty::Fact(FactKind::of(on))),
        Binding::table("parameters", &file.parameters),
        Binding::table("tables", &file.tables),
    ];
    bindings.extend(file.expressions.iter().map(|(name, text)| Binding::expression(name, text)));
    if let Some(source) = &entry.pattern {
        bind_metavariables(&pattern, on, &mut bindings).map_err(|it| it.at(source.span()))?;
    }
    let table = entry.table.as_ref().map(|name| {
        bindings.push(Binding::new("entry", Ty::Text));
        let table = file.tables.get_attr(name.get_ref()).ok().filter(|table| !table.is_undefined());
        table.ok_or_else(|| {
            Problem::unknown("table", name.get_ref(), bindings[2].keys()).at(name.span())
        })
    });
    let table = table.transpose()?;
    let keys = table.iter().flat_map(Value::try_iter).flatten();
    let globs = entry.name.iter().flat_map(|globs| globs.get_ref().each()).map(str::to_owned);
    let all_keys = table.iter().flat_map(Value::try_iter).flatten().map(|key| key.to_string());
    let scopes = scopes(globs.chain(all_keys));
    let mut compiler = Compiler { file, templates, on, bindings, pattern: &pattern };
    let mut compile = |text: Option<Spanned<String>>, usage| {
        text.map(|text| compiler.template(text.get_ref(), text.span(), usage)).transpose()
    };
    let (condition, message) =
        (compile(entry.condition, Usage::Condition)?, compile(entry.message, Usage::Message)?);
    Ok(Rule {
        id: id.clone(),
        on,
        about: entry.about,
        severity: entry.severity,
        from_pack: file.is_pack,
        name: entry
            .name
            .map(|globs| names(globs.get_ref()).map_err(|p| p.at(globs.span())))
            .transpose()?,
        table_words: keys
            .filter_map(|key| Some(key.as_str()?.rsplit("::").next()?.to_owned()))
            .collect(),
        table,
        scopes,
        files: entry
            .files
            .map(|globs| glob_set(globs.get_ref().each(), true).map_err(|p| p.at(globs.span())))
            .transpose()?,
        common_to: file.common_to.clone(),
        condition,
        message,
        steps: entry.edits.iter().map(|edit| compiler.step(edit)).collect::<Result<_, _>>()?,
        has_fix: entry.fix.is_some(),
        pattern,
        settings: [file.parameters.clone(), file.tables.clone()],
    })
}

fn bind_metavariables(
    pattern: &Pattern,
    on: On,
    bindings: &mut Vec<Binding>,
) -> Result<(), Problem> {
    if matches!(on, On::Launch | On::Call | On::Macro) {
        bindings.push(Binding::new("expression", Ty::Fact(FactKind::Expression)));
    }
    for (name, &kind) in &pattern.metavariables {
        if RESERVED_NAMES.contains(&&**name) || bindings.iter().any(|it| it.get_name() == name) {
            return Err(Problem::new(format!(
                "the metavariable `${name}` has a name that templates already have"
            ))
            .help("give the metavariable another name"));
        }
        bindings.push(Binding::new(name, Ty::of_metavariable(kind)));
    }
    Ok(())
}

impl Globs {
    pub(super) fn each(&self) -> impl Iterator<Item = &str> + Clone {
        let globs = match self {
            Globs::One(glob) => std::slice::from_ref(glob),
            Globs::Many(globs) => globs,
        };
        globs.iter().map(String::as_str)
    }
}

fn names(globs: &Globs) -> Result<Names, Problem> {
    let globs = globs.each().map(|glob| glob.trim_start_matches("::"));
    let last_parts = globs.clone().filter_map(|glob| glob.rsplit("::").next());
    Ok(Names {
        qualified: glob_set(globs.clone(), false)?,
        unqualified: glob_set(last_parts.filter(|part| *part != "*"), false)?,
    })
}

fn scopes(names: impl Iterator<Item = String>) -> Option<rustc_hash::FxHashSet<String>> {
    let mut scopes = rustc_hash::FxHashSet::default();
    for name in names {
        let (scope, _) = name.trim_start_matches("::").rsplit_once("::")?;
        if scope.contains(['*', '?', '[', '{']) {
            return None;
        }
        scopes.extend(scope.split("::").map(str::to_owned));
    }
    Some(scopes)
}

/// Stops what minijinja's parser would not survive: a `}}` in a bare expression, and endless chains.
fn screen(source: &str, usage: Usage) -> Result<(), Problem> {
    let is_bare = matches!(usage, Usage::Condition | Usage::Part | Usage::List);
    let tokens = tokenize(source, is_bare, SyntaxConfig::default());
    for (count, (token, span)) in tokens.map_while(Result::ok).enumerate() {
        if is_bare && matches!(token, Token::VariableEnd) {
            let span = span.start_offset as usize..span.end_offset as usize;
            return Err(Problem::new("unexpected `}}`").help(BARE).at(span));
        }
        if count == MOST_TOKENS {
            return Err(Problem::new(format!("a template may have {MOST_TOKENS} tokens at most")));
        }
    }
    if is_bare && source.trim_start().starts_with("{{") {
        return Err(Problem::new("unexpected `{{`").help(BARE));
    }
    Ok(())
}

impl Compiler<'_> {
    fn template(
        &mut self,
        source: &str,
        span: Range<usize>,
        usage: Usage,
    ) -> Result<Template, Problem> {
        let source = &match usage {
            _ if self.pattern.alternatives.is_empty() => source.to_owned(),
            Usage::Code | Usage::Message => {
                expand_template(source, self.pattern, usage == Usage::Code)
                    .map_err(|error| locate_error(error, source, span.clone(), self.file.text))?
            }
            _ => expand_condition(source),
        };
        let added =
            screen(source, usage).and_then(|()| self.templates.add(source, usage, &self.bindings));
        added.map_err(|problem| {
            // A string with escapes is not in the file as it is in memory; then all of it is marked.
            let start = self.file.text.get(span.clone()).and_then(|written| written.find(source));
            let inner = start.map(|start| span.start + start).zip(problem.span.clone());
            problem.at(inner.map_or(span, |(start, inner)| start + inner.start..start + inner.end))
        })
    }

    fn op(&self, edit: &Spanned<Keys>, on: On) -> Result<&'static Op, Problem> {
        let names = || OPS.iter().map(|op| op.name);
        let Some((_, name)) = edit.get_ref().iter().find(|(key, _)| key.get_ref() == "op") else {
            let help = format!("one of: {}", names().collect::<Vec<_>>().join(", "));
            return Err(Problem::new("an edit needs an `op`").help(help).at(edit.span()));
        };
        let op = OPS.iter().find(|op| Some(op.name) == name.get_ref().as_str());
        let op = op.ok_or_else(|| {
            Problem::unknown("op", string(name).unwrap_or_default(), names()).at(name.span())
        })?;
        if !op.on.contains(&on) {
            let kinds: Vec<_> = op.on.iter().map(|on| on.word()).collect();
            let problem = Problem::new(format!("`{}` does not apply to a {}", op.name, on.word()));
            return Err(problem
                .help(format!("it applies to: {}", kinds.join(", ")))
                .at(name.span()));
        }
        Ok(op)
    }

    fn step(&mut self, edit: &Spanned<Keys>) -> Result<Step, Problem> {
        let each = edit.get_ref().iter().find(|(key, _)| key.get_ref() == "each");
        let each = each.map(|(_, list)| self.template(string(list)?, list.span(), Usage::List));
        let (each, outer) = (each.transpose()?, self.bindings.len());
        let listed = each.as_ref().and_then(|list| list.reads.listed);
        self.bindings.extend(listed.map(|sort| Binding::new(sort.word(), Ty::Fact(sort))));
        let op = self.op(edit, listed.map_or(self.on, FactKind::on))?;
        let mut step = Step {
            op: OpId {
                name: op.name,
                properties: op.properties,
                index: OPS.element_offset(op).expect("an entry of `OPS`"),
            },
            each,
            condition: None,
            templates: Vec::new(),
            at: None,
            names: Vec::new(),
            flag: false,
            part_is_type: false,
        };
        for (name, value) in edit.get_ref() {
            match (name.get_ref().as_str(), op.keys.iter().find(|key| key.name == name.get_ref())) {
                ("op" | "each", _) => {}
                ("where", _) => {
                    step.condition =
                        Some(self.template(string(value)?, value.span(), Usage::Condition)?)
                }
                (_, Some(key)) => self.key(&mut step, key.name, key.form, value)?,
                (word, None) => {
                    let known = op.keys.iter().map(|key| key.name).chain(["where", "each"]);
                    return Err(Problem::unknown("key", word, known).at(name.span()));
                }
            }
        }
        let is_given = |key: &str| edit.get_ref().iter().any(|(name, _)| name.get_ref() == key);
        let missing = op.keys.iter().find(|key| key.required && !is_given(key.name));
        if let Some(key) = missing {
            return Err(Problem::new(format!("`{}` needs the key `{}`", op.name, key.name))
                .help(key.about)
                .at(edit.span()));
        }
        if step.templates.is_empty() && step.names.is_empty() && !op.keys.is_empty() {
            let keys: Vec<_> = op.keys.iter().map(|key| key.name).collect();
            return Err(Problem::new(format!("`{}` needs one of: {}", op.name, keys.join(", ")))
                .at(edit.span()));
        }
        self.bindings.truncate(outer);
        let binds = op.binds.filter(|_| listed.is_none());
        self.bindings.extend(binds.map(|name| Binding::new(name, Ty::Text)));
        Ok(step)
    }

    fn key(
        &mut self,
        step: &mut Step,
        name: &'static str,
        form: Form,
        value: &Spanned<toml::Value>,
    ) -> Result<(), Problem> {
        let source = match (form, value.get_ref()) {
            (Form::Index, index) => {
                let index = index.as_integer().and_then(|index| usize::try_from(index).ok());
                step.at =
                    Some(index.ok_or_else(|| {
                        Problem::new("expected an index from 0").at(value.span())
                    })?);
                return Ok(());
            }
            (Form::Flag, flag) => {
                let problem = || Problem::new("expected `true` or `false`").at(value.span());
                step.flag = flag.as_bool().ok_or_else(problem)?;
                return Ok(());
            }
            (Form::Names, _) => {
                step.names = parse_names(value)?;
                return Ok(());
            }
            (_, toml::Value::Integer(number)) => &number.to_string(),
            _ => string(value)?,
        };
        let outer = self.bindings.len();
        let template = match form {
            Form::Part => {
                let listed = step.each.as_ref().and_then(|list| list.reads.listed);
                let owner = listed.map_or(self.on.get_binding_name(), FactKind::word);
                let path = source
                    .strip_prefix('$')
                    .map_or_else(|| format!("{owner}.{source}"), str::to_owned);
                step.part_is_type = path.ends_with(".type");
                self.template(
                    path.strip_suffix(".type").unwrap_or(&path),
                    value.span(),
                    Usage::Part,
                )
            }
            Form::CodeAtUse => {
                self.bindings.push(Binding::new("launch", Ty::Fact(FactKind::Launch)));
                self.bindings.push(Binding::new("call", Ty::Fact(FactKind::Call)));
                self.template(source, value.span(), Usage::Code)
            }
            Form::Declaration if !source.contains('{') => {
                let declarator = Declarator::parse(source);
                let declarator = declarator.map_err(|why| Problem::new(why).at(value.span()))?;
                if step.op.name == "bundle-params" && declarator.get_class_name().is_none() {
                    let message = "expected an unqualified class and a name, as in `Shape shape` or `const Shape &shape`";
                    return Err(Problem::new(message).at(value.span()));
                }
                self.template(source, value.span(), Usage::Code)
            }
            Form::Message => self.template(source, value.span(), Usage::Message),
            _ => self.template(source, value.span(), Usage::Code),
        };
        self.bindings.truncate(outer);
        step.templates.push((name, template?));
        Ok(())
    }
}

fn parse_names(value: &Spanned<toml::Value>) -> Result<Vec<String>, Problem> {
    let names: Vec<String> = value.get_ref().clone().try_into().unwrap_or_default();
    let is_identifier = |name: &String| !name.is_empty() && name.bytes().all(is_word_byte);
    if names.is_empty() || !names.iter().all(is_identifier) {
        let message = r#"expected an array of parameter names, such as `["width", "height"]`"#;
        return Err(Problem::new(message).at(value.span()));
    }
    match names.iter().enumerate().find(|&(index, name)| names[..index].contains(name)) {
        Some((_, name)) => Err(Problem::new(format!("`{name}` is listed twice")).at(value.span())),
        None => Ok(names),
    }
}

fn string(value: &Spanned<toml::Value>) -> Result<&str, Problem> {
    value.get_ref().as_str().ok_or_else(|| Problem::new("expected a string").at(value.span()))
}
