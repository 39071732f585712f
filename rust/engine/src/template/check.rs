//! Checks every name and field of a template, and writes it out again for minijinja to run.
//!
//! The second text differs where Jinja's meaning would be a trap: what is absent compares as
//! false, a fact compares as its name or text, and writing something absent into code fails.

use super::filters::{FILTERS, Gives, METHODS, TESTS};
use super::operators::{binary_symbol, compare_symbol};
use super::{Binding, Reads, Usage};
use crate::fields::{FactKind, Need, Ty};
use crate::rules::Problem;
use minijinja::machinery::ast::{CallArg, Expr, Filter, Stmt, UnaryOpKind};
use minijinja::machinery::{Span, parse, parse_expr};
use minijinja::syntax::SyntaxConfig;
use std::ops::Range;

const LONGEST_SOURCE: usize = 64 << 10;
const MAX_DEPTH: usize = 60;

type Checked = Result<(String, Ty), Problem>;

struct Checker<'a> {
    source: &'a str,
    usage: Usage,
    bindings: &'a [Binding],
    locals: Vec<(&'a str, Ty)>,
    reads: Reads,
    depth: usize,
    /// Bytes of named expressions read so far.
    expanded: usize,
}

pub fn check(source: &str, usage: Usage, bindings: &[Binding]) -> Result<(String, Reads), Problem> {
    if source.len() > LONGEST_SOURCE {
        return Err(Problem::new(format!(
            "a template may have {} KiB at most",
            LONGEST_SOURCE >> 10
        )));
    }
    let syntax_error = |error: minijinja::Error| Problem {
        span: error.range(),
        ..Problem::new(super::describe(&error))
    };
    let mut checker = Checker {
        source,
        usage,
        bindings,
        locals: Vec::new(),
        reads: Reads::default(),
        depth: 0,
        expanded: 0,
    };
    let text = match usage {
        Usage::Condition => {
            let condition = parse_expr(source).map_err(syntax_error)?;
            format!("{{% if {} %}}1{{% endif %}}", checker.expression(&condition)?.0)
        }
        Usage::Part => match checker.expression(&parse_expr(source).map_err(syntax_error)?)? {
            (text, Ty::Fact(_)) => format!("{{{{ {text} | _node }}}}"),
            _ => return Err(Problem::new("this part is not a piece of code")),
        },
        Usage::List => match checker.expression(&parse_expr(source).map_err(syntax_error)?)? {
            (text, Ty::List(&Ty::Fact(sort)))
                if !matches!(sort, FactKind::Extent | FactKind::SourceLocation) =>
            {
                checker.reads.listed = Some(sort);
                format!("{{% for _ in ({text} or []) %}}{{{{ _ | _node }}}} {{% endfor %}}")
            }
            (_, ty) => return Err(Problem::new(format!("this {ty} is no list of facts"))),
        },
        Usage::Message | Usage::Code => {
            let syntax = SyntaxConfig::builder().lstrip_blocks(true).trim_blocks(true).build();
            let template = syntax.and_then(|syntax| parse(source, "", syntax));
            checker.statement(&template.map_err(syntax_error)?)?
        }
    };
    Ok((text, checker.reads))
}

fn range(span: Span) -> Range<usize> {
    span.start_offset as usize..span.end_offset as usize
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

impl<'a> Checker<'a> {
    fn block(&mut self, body: &[Stmt<'a>]) -> Result<String, Problem> {
        body.iter().map(|statement| self.statement(statement)).collect()
    }

    fn statement(&mut self, statement: &Stmt<'a>) -> Result<String, Problem> {
        Ok(match statement {
            Stmt::Template(template) => self.block(&template.children)?,
            Stmt::EmitRaw(raw) => format!("{{{{ {} }}}}", quoted(raw.raw)),
            Stmt::EmitExpr(emit) => {
                let (text, _) = self.expression(&emit.expr)?;
                let written = self
                    .source
                    .get(range(emit.span()))
                    .unwrap_or("")
                    .trim_matches(['{', '}', '-', ' ']);
                match self.usage {
                    Usage::Code => format!("{{{{ {text} | _code({}) }}}}", quoted(written)),
                    _ => format!("{{{{ {text} | _shown }}}}"),
                }
            }
            Stmt::IfCond(branch) => {
                let condition = self.expression(&branch.expr)?.0;
                let (then, otherwise) =
                    (self.block(&branch.true_body)?, self.block(&branch.false_body)?);
                format!("{{% if {condition} %}}{then}{{% else %}}{otherwise}{{% endif %}}")
            }
            Stmt::ForLoop(each) => {
                let (items, ty) = self.expression(&each.iter)?;
                let outer = self.locals.len();
                let name = self.bind(&each.target, ty.element())?;
                self.locals.push(("loop", Ty::Any));
                let filter =
                    each.filter_expr.as_ref().map(|filter| self.expression(filter)).transpose()?;
                let filter = filter.map_or(String::new(), |(filter, _)| format!(" if {filter}"));
                let body = self.block(&each.body)?;
                self.locals.truncate(outer);
                let otherwise = self.block(&each.else_body)?;
                format!(
                    "{{% for {name} in ({items} or []){filter} %}}{body}{{% else %}}{otherwise}{{% endfor %}}"
                )
            }
            Stmt::Set(set) => {
                let (value, ty) = self.expression(&set.expr)?;
                format!("{{% set {} = {value} %}}", self.bind(&set.target, ty)?)
            }
            _ => return Err(Problem::new("templates have only `if`, `for` and `set` statements")),
        })
    }

    fn bind(&mut self, target: &Expr<'a>, ty: Ty) -> Result<&'a str, Problem> {
        let Expr::Var(name) = target else {
            return Err(Problem::new("expected one name").at(range(target.span())));
        };
        self.locals.push((name.id, ty));
        Ok(name.id)
    }

    fn expression(&mut self, expression: &Expr<'a>) -> Checked {
        self.depth += 1;
        let checked = if self.depth > MAX_DEPTH {
            Err(Problem::new("this nests too deeply"))
        } else {
            self.lower(expression).and_then(|(text, ty)| {
                (text.len() <= super::MAX_TEXT_BYTES)
                    .then_some((text, ty))
                    .ok_or_else(|| Problem::new("this nests too deeply"))
            })
        };
        self.depth -= 1;
        checked.map_err(|problem| Problem {
            span: problem.span.clone().or(Some(range(expression.span()))),
            ..problem
        })
    }

    fn check_list(&mut self, items: &[Expr<'a>]) -> Checked {
        let items =
            items.iter().map(|item| self.expression(item)).collect::<Result<Vec<_>, _>>()?;
        let ty = items.iter().map(|item| item.1).reduce(Ty::or).unwrap_or(Ty::Any);
        let texts: Vec<String> = items.into_iter().map(|item| item.0).collect();
        Ok((format!("([{}] | _bounded)", texts.join(", ")), ty.list()))
    }

    /// The expression, with a fact standing for its name or text.
    fn plain(&mut self, expression: &Expr<'a>) -> Checked {
        Ok(match self.expression(expression)? {
            (text, Ty::Fact(_)) => (format!("({text} | _plain)"), Ty::Text),
            (text, Ty::List(Ty::Fact(_))) => (format!("({text} | _plain)"), Ty::List(&Ty::Text)),
            other => other,
        })
    }

    fn lower(&mut self, expression: &Expr<'a>) -> Checked {
        Ok(match expression {
            Expr::Var(name) => self.variable(name.id)?,
            Expr::Const(constant) => match constant.value.as_str() {
                Some(text) => (quoted(text), Ty::Text),
                None => (constant.value.to_string(), Ty::Any),
            },
            Expr::GetAttr(access) => {
                let (object, ty) = self.expression(&access.expr)?;
                let end = access.span().end_offset as usize;
                let ty = self
                    .table_key(&access.expr, access.name)
                    .and_then(|()| self.field(ty, access.name));
                (
                    format!("{object}.{}", access.name),
                    ty.map_err(|p| p.at(end.saturating_sub(access.name.len())..end))?,
                )
            }
            Expr::GetItem(access) => {
                let ((object, ty), (index, _)) =
                    (self.expression(&access.expr)?, self.plain(&access.subscript_expr)?);
                if matches!(ty, Ty::Fact(_)) {
                    return Err(Problem::new("a fact's fields are written with a dot"));
                }
                (format!("{object}[{index}]"), ty.element())
            }
            Expr::Slice(slice) => {
                let (list, ty) = self.expression(&slice.expr)?;
                let mut bound = |bound: &Option<Expr<'a>>| {
                    bound
                        .as_ref()
                        .map_or(Ok(String::new()), |b| Ok::<_, Problem>(self.expression(b)?.0))
                };
                (
                    format!(
                        "{list}[{}:{}:{}]",
                        bound(&slice.start)?,
                        bound(&slice.stop)?,
                        bound(&slice.step)?
                    ),
                    ty,
                )
            }
            Expr::UnaryOp(unary) => match unary.op {
                UnaryOpKind::Not => {
                    (format!("(not {})", self.expression(&unary.expr)?.0), Ty::Bool)
                }
                UnaryOpKind::Neg => {
                    (format!("(0 | _apply('-', {}))", self.expression(&unary.expr)?.0), Ty::Number)
                }
            },
            Expr::BinOp(binary) => {
                self.binary(&binary.left, binary_symbol(&binary.op), &binary.right)?
            }
            Expr::Compare(chain) => {
                let lefts =
                    std::iter::once(&chain.expr).chain(chain.ops.iter().map(|link| &link.expr));
                let links = lefts.zip(&chain.ops).map(|(left, link)| {
                    Ok(self.binary(left, compare_symbol(&link.op), &link.expr)?.0)
                });
                (
                    format!("({})", links.collect::<Result<Vec<_>, Problem>>()?.join(" and ")),
                    Ty::Bool,
                )
            }
            Expr::IfExpr(choice) => {
                let (test, (then, ty)) =
                    (self.expression(&choice.test_expr)?.0, self.expression(&choice.true_expr)?);
                let otherwise = choice
                    .false_expr
                    .as_ref()
                    .map_or(Ok(("''".to_owned(), ty)), |e| self.expression(e))?;
                (format!("({then} if {test} else {})", otherwise.0), ty.or(otherwise.1))
            }
            Expr::Filter(filter) => self.filter(filter)?,
            Expr::Test(test) => {
                Problem::unless_known("test", test.name, TESTS.iter().copied())?;
                if let ("matching", [CallArg::Pos(Expr::Const(pattern))]) =
                    (test.name, &test.args[..])
                {
                    let pattern = pattern.value.as_str().unwrap_or_default();
                    super::regex::compile_regex(pattern).map_err(Problem::new)?;
                }
                (
                    format!(
                        "({} is {}({}))",
                        self.plain(&test.expr)?.0,
                        test.name,
                        self.arguments(&test.args)?
                    ),
                    Ty::Bool,
                )
            }
            Expr::Call(call) => match &call.expr {
                Expr::Var(function) if function.id == "range" => {
                    (format!("range({})", self.arguments(&call.args)?), Ty::List(&Ty::Number))
                }
                Expr::GetAttr(method) => {
                    let names = METHODS.iter().map(|(name, _)| *name);
                    Problem::unless_known("method", method.name, names)?;
                    let form = METHODS
                        .iter()
                        .find(|(name, _)| *name == method.name)
                        .map_or("", |(_, form)| form);
                    (
                        format!(
                            "({} {form}({}))",
                            self.plain(&method.expr)?.0,
                            self.arguments(&call.args)?
                        ),
                        Ty::Any,
                    )
                }
                _ => return Err(Problem::new("the only function is `range`")),
            },
            Expr::List(list) => self.check_list(&list.items)?,
            Expr::Tuple(tuple) => self.check_list(&tuple.items)?,
            Expr::Map(map) => {
                let pairs = map.keys.iter().zip(&map.values).map(|(key, value)| {
                    Ok(format!("{}: {}", self.plain(key)?.0, self.expression(value)?.0))
                });
                (
                    format!(
                        "({{ {} }} | _bounded)",
                        pairs.collect::<Result<Vec<_>, Problem>>()?.join(", ")
                    ),
                    Ty::Any,
                )
            }
        })
    }

    fn variable(&mut self, name: &str) -> Checked {
        if let Some((_, ty)) = self.locals.iter().rfind(|(local, _)| *local == name) {
            return Ok((name.to_owned(), *ty));
        }
        let bindings = self.bindings;
        let Some(binding) = bindings.iter().rfind(|binding| binding.name == name) else {
            let known = bindings.iter().map(|binding| binding.name.as_str());
            return Err(Problem::unknown(
                "name",
                name,
                known.chain(self.locals.iter().map(|(local, _)| *local)),
            ));
        };
        let Some(source) = &binding.expression else { return Ok((name.to_owned(), binding.ty)) };
        self.expanded += source.len();
        if self.expanded > LONGEST_SOURCE {
            return Err(Problem::new("the named expressions expand to too much, or to themselves"));
        }
        let parsed = parse_expr(source).map_err(|error| Problem::new(super::describe(&error)));
        // The place is the use, since the expression is right or wrong only for some kind of fact.
        parsed.and_then(|parsed| self.expression(&parsed)).map_err(|problem| {
            let is_named = problem.message.starts_with("in `");
            let message = if is_named {
                problem.message
            } else {
                format!("in `{name}`: {}", problem.message)
            };
            Problem { message, span: None, ..problem }
        })
    }

    fn table_key(&self, table: &Expr<'a>, key: &str) -> Result<(), Problem> {
        let Expr::Var(name) = table else { return Ok(()) };
        let table =
            self.bindings.iter().find(|binding| binding.name == name.id && binding.keys.is_some());
        table.map_or(Ok(()), |table| {
            Problem::unless_known(name.id.trim_end_matches('s'), key, table.keys())
        })
    }

    fn field(&mut self, owner: Ty, name: &str) -> Result<Ty, Problem> {
        let sort: FactKind = match owner {
            Ty::Fact(sort) => sort,
            Ty::Any => {
                self.reads.beyond_declaration |= FactKind::any_field_needs(name, Need::Code);
                self.reads.libraries |= FactKind::any_field_needs(name, Need::Libraries);
                return Ok(Ty::Any);
            }
            other => {
                return Err(Problem::new(format!(
                    "this is a {other}, which has no field `{name}`"
                )));
            }
        };
        let unknown = || {
            Problem::unknown(&format!("{sort} field"), name, sort.fields().map(|field| field.name))
        };
        let field = sort.field(name).ok_or_else(unknown)?;
        self.reads.beyond_declaration |= field.needs >= Need::Code;
        self.reads.libraries |= field.needs == Need::Libraries;
        Ok(field.ty)
    }

    fn binary(&mut self, left: &Expr<'a>, symbol: &str, right: &Expr<'a>) -> Checked {
        let keeps_facts = matches!(symbol, "and" | "or" | "~" | "+");
        let mut side = |side| if keeps_facts { self.expression(side) } else { self.plain(side) };
        let ((left, left_ty), (right, right_ty)) = (side(left)?, side(right)?);
        let numeric = matches!(symbol, "-" | "*" | "/" | "//" | "%" | "**");
        let ordered = matches!(symbol, "<" | "<=" | ">" | ">=" | "==" | "!=")
            && [left_ty, right_ty].contains(&Ty::Number);
        if (numeric || ordered) && [left_ty, right_ty].contains(&Ty::Text) {
            return Err(Problem::new(format!("`{symbol}` needs numbers here"))
                .help("an expression's number is its `.value`"));
        }
        Ok(match symbol {
            "and" | "or" => (format!("({left} {symbol} {right})"), left_ty.or(right_ty)),
            _ => {
                let ty = match symbol {
                    "~" => Ty::Text,
                    "+" => left_ty.or(right_ty),
                    _ if numeric => Ty::Number,
                    _ => Ty::Bool,
                };
                (format!("({left} | _apply('{symbol}', {right}))"), ty)
            }
        })
    }

    fn arguments(&mut self, arguments: &[CallArg<'a>]) -> Result<String, Problem> {
        let texts = arguments.iter().map(|argument| match argument {
            CallArg::Pos(value) => Ok(self.expression(value)?.0),
            CallArg::Kwarg(name, value) => Ok(format!("{name}={}", self.expression(value)?.0)),
            _ => Err(Problem::new("arguments cannot be spread")),
        });
        Ok(texts.collect::<Result<Vec<_>, _>>()?.join(", "))
    }

    fn filter(&mut self, filter: &Filter<'a>) -> Checked {
        Problem::unless_known("filter", filter.name, FILTERS.iter().map(|(name, _)| *name))?;
        let gives = FILTERS
            .iter()
            .find(|(name, _)| *name == filter.name)
            .map_or(Gives::Any, |(_, gives)| *gives);
        let Some(input) = &filter.expr else { return Err(Problem::new("a filter needs an input")) };
        let (input, ty) =
            if gives == Gives::EditedText { self.plain(input)? } else { self.expression(input)? };
        let attribute =
            filter.args.iter().enumerate().find_map(|(index, argument)| match argument {
                CallArg::Kwarg("attribute", Expr::Const(path)) => Some(path),
                CallArg::Pos(Expr::Const(path)) if index == 0 && filter.name.ends_with("attr") => {
                    Some(path)
                }
                _ => None,
            });
        let mut mapped = Ty::Any;
        if let Some(path) = attribute {
            let mut steps = path.value.as_str().unwrap_or("").split('.');
            let step = |ty: Ty, step: &str| {
                if step.parse::<usize>().is_ok() { Ok(ty.element()) } else { self.field(ty, step) }
            };
            mapped = steps
                .try_fold(ty.element(), step)
                .map_err(|problem| problem.at(range(path.span())))?;
        }
        let result = match gives {
            Gives::Text | Gives::EditedText => Ty::Text,
            Gives::Number => Ty::Number,
            Gives::Element => ty.element(),
            Gives::Same => ty,
            Gives::Flat => ty.element().element().list(),
            Gives::Mapped => mapped.list(),
            Gives::Any => Ty::Any,
        };
        let arguments = self.arguments(&filter.args)?;
        Ok((format!("({input} | _filter('{}', {arguments}))", filter.name), result))
    }
}
