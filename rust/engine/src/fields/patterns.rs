//! The fields of loops and of macro uses, and the values of a pattern's captures.

use super::Ty::{List, Number, Text};
use super::{Fact, FactKind, RenderContext, Ty, fields};
use crate::pattern::{Capture, MetavariableKind};
use crate::splice::format_token_splice;
use crate::syntax::find_attached_start;
use cudaxform_analysis::control_flow::syntax::{get_keyword, get_loop_parts};
use cudaxform_analysis::control_flow::{get_loop_variable, get_trip_count};
use cudaxform_facts::{Node, Side, SymbolFlag};
use minijinja::Value;
use std::sync::Arc;

const EXPRESSION: Ty = Ty::Fact(FactKind::Expression);
const STATEMENT: Ty = Ty::Fact(FactKind::Statement);

/// The `part` of a statement or a variable that is spliced as its tokens: the statement with its
/// semicolon, the variable as its name.
pub const AS_TOKENS: u8 = 1;

impl Ty {
    pub fn of_metavariable(kind: MetavariableKind) -> Ty {
        match kind {
            MetavariableKind::ExpressionOrType => Ty::Any,
            MetavariableKind::Expression => EXPRESSION,
            MetavariableKind::Statement => STATEMENT,
            MetavariableKind::Text => Text,
            MetavariableKind::Variable => Ty::Fact(FactKind::Variable),
            MetavariableKind::ExpressionList => List(&EXPRESSION),
            MetavariableKind::StatementList => List(&STATEMENT),
        }
    }
}

impl RenderContext {
    pub fn convert_capture(self: &Arc<RenderContext>, capture: &Capture<'_>) -> Value {
        let make_fact = |sort, node, part| Fact { part, ..self.fact(sort, node) }.into();
        match *capture {
            Capture::Expression(node) => make_fact(FactKind::Expression, node, 0),
            Capture::Statement(node) => make_fact(FactKind::Statement, node, AS_TOKENS),
            Capture::Variable(node) => make_fact(FactKind::Variable, node, AS_TOKENS),
            Capture::Text { tokens: Some(tokens), .. } if self.splices => {
                format_token_splice(tokens).into()
            }
            Capture::Text { ref canonical, .. } => canonical.into(),
            Capture::MacroArgument(node, index) => match u8::try_from(index + 1) {
                Ok(part) => make_fact(FactKind::Expression, node, part),
                Err(_) => Value::UNDEFINED,
            },
            Capture::List(ref items) => {
                items.iter().map(|item| self.convert_capture(item)).collect()
            }
        }
    }
}

impl Fact {
    /// If this is a macro's argument that has no node, and so only a text, its index.
    pub(super) fn get_macro_argument_index(&self) -> Option<usize> {
        usize::from(self.part).checked_sub(1).filter(|_| self.sort == FactKind::Expression)
    }

    fn get_macro_arguments(&self) -> Value {
        let arguments = self.node().find_macro_arguments().into_iter().enumerate();
        let captures = arguments.map(|(index, nodes)| {
            nodes
                .first()
                .map_or(Capture::MacroArgument(self.node(), index), |&it| Capture::Expression(it))
        });
        self.world.convert_capture(&Capture::List(captures.collect()))
    }

    /// A node that the use of a macro expands to, or that one of its arguments does.
    fn find_expanded_node(&self) -> Option<Node<'_>> {
        let arguments = self.node().find_macro_arguments().into_iter().flatten();
        self.node()
            .find_expansions()
            .into_iter()
            .chain(arguments)
            .chain(self.node().expansion())
            .next()
    }
}

/// The text of each pragma in front of the loop `statement`, at each level of macro expansion.
fn collect_pragmas(statement: Node<'_>) -> Vec<String> {
    let edges = statement.anchor().edges(Side::Begin).into_iter();
    let prefixes = edges.map(|edge| {
        let start = find_attached_start(statement.program, edge.at);
        String::from_utf8_lossy(
            &statement.program.source(edge.at.file).bytes[start..edge.at.offset],
        )
    });
    let prefix = prefixes.collect::<Vec<_>>().join("\n");
    let lines = prefix.lines().filter_map(|line| {
        let code = line.split("//").next()?.split("/*").next()?.trim_matches([' ', '\t', '\\']);
        match code.strip_prefix('#') {
            Some(directive) => directive.trim_start().strip_prefix("pragma"),
            None if code.starts_with("_Pragma") => code.split('"').nth(1),
            None => Some(code),
        }
    });
    lines.map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned).collect()
}

fields! { LOOP:
    "kind": Text, Code, "`for`, `range-for`, `while` or `do`." => |f| if get_loop_parts(f.node()).is_range_based { "range-for" } else { get_keyword(f.node()) };
    "variable": Ty::Fact(FactKind::Variable), Code, "The variable that the head of a `for` declares or assigns first." => |f| f.named(FactKind::Variable, get_loop_variable(f.node())?.0)?;
    "init": EXPRESSION, Code, "The initial value of that variable." => |f| f.expression(get_loop_variable(f.node()).filter(|_| !get_loop_parts(f.node()).is_range_based)?.1?);
    "condition": EXPRESSION, Code, "The condition." => |f| f.expression(get_loop_parts(f.node()).condition.pop()?);
    "step": EXPRESSION, Code, "The expression that a `for` evaluates after each iteration." => |f| f.expression(get_loop_parts(f.node()).step?);
    "body": STATEMENT, Code, "The statement that it repeats." => |f| f.world.convert_capture(&Capture::Statement(f.node().body()?));
    "trip_count": Number, Code, "How often the body runs. Absent unless the head makes that a constant, and the body neither changes the variable nor leaves the loop." => |f| get_trip_count(f.node())?;
    "pragmas": List(&Text), Code, "The pragmas in front of it, such as `unroll 4`; for one from a macro, the macro's use." => |f| collect_pragmas(f.node());
}

fields! { MACRO:
    "name": Text, Declaration, "The macro's name." => |f| f.node().word();
    "args": List(&EXPRESSION), Code, "The arguments as written. One that is not an expression in the expansion has only a `text`." => |f| f.get_macro_arguments();
    "text": Text, Code, "The name and the arguments, as written." => |f| f.node().get_invocation_text()?;
    "expression": EXPRESSION, Code, "What it expands to, if that is one expression or statement." => |f| f.expression(*f.node().find_expansions().first()?);
    "declared_in": Text, Declaration, "The file that defines the macro." => |f| f.declared_in(f.node().symbol()?);
    "defining_macro_kind": Text, Code, "`object-like` or `function-like`, if this use is written in the definition of another macro." => |f| super::expressions::get_macro_kind(f.node(), f.node().position())?;
    "library": Ty::Bool, Declaration, "A system header defines it." => |f| f.node().symbol()?.is(SymbolFlag::System);
    "function": Ty::Fact(FactKind::Function), Declaration, "The function that its expansion is in." => |f| f.other(FactKind::Function, f.find_expanded_node()?.enclosing_function()?);
    "statement": STATEMENT, Code, "The statement that its expansion is in." => |f| f.other(FactKind::Statement, f.find_expanded_node()?.statement()?);
}
