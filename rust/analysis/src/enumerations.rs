//! Code that relies on the numeric values of an enumeration's enumerators.

use crate::control_flow::syntax::{get_condition, get_keyword};
use cudaxform_facts::{Builtin, Kind, Node, Number, Role, Symbol, SymbolFlag, SymbolKind, Type};

/// How many variables and parameters of integer type a value is followed through.
const MAX_COPY_DEPTH: usize = 2;

/// Which enumerators must keep their values for an expression to keep its meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NumericUse {
    /// The one whose value is 0.
    Zero,
    Any,
}

pub fn is_enumeration(ty: Type<'_>) -> bool {
    ty.get_qualified_class_name().is_empty() && !ty.get_qualified_name().is_empty()
}

/// Classifies an `expression` that makes an enumeration from a number, or uses one as a number.
pub fn classify_numeric_use(expression: Node<'_>) -> Option<NumericUse> {
    if !is_enumeration(expression.ty()) {
        // C converts an integer to an enumeration implicitly.
        return classify_number(expression).filter(|_| is_enumeration(expression.converted_type()));
    }
    let source = expression.operand(0);
    let created = match expression.kind() {
        Kind::InitList | Kind::Other if expression.children().all(is_type_name) => {
            Some(NumericUse::Zero)
        }
        Kind::Cast => source
            .filter(|source| source.ty().canonical() != expression.ty().canonical())
            .filter(|source| source.kind() != Kind::InitList && !names_library_enumerator(*source))
            .map(|source| classify_number(source).unwrap_or(NumericUse::Any)),
        _ => None,
    };
    // The outermost parentheses stand for the expression.
    let is_outermost = expression.parent().is_none_or(|parent| parent.kind() != Kind::Paren);
    created.or_else(|| classify_consumer(expression, MAX_COPY_DEPTH).filter(|_| is_outermost))
}

fn is_type_name(node: Node<'_>) -> bool {
    node.kind() == Kind::TypeName
}

fn names_library_enumerator(expression: Node<'_>) -> bool {
    let mut symbols = expression.subtree().filter_map(Node::symbol);
    symbols.any(|it| it.kind() == SymbolKind::Enumerator && it.is(SymbolFlag::System))
}

/// None unless `expression` is a constant that does not come from a library's enumerator.
fn classify_number(expression: Node<'_>) -> Option<NumericUse> {
    let core = expression.ignore_parentheses_and_casts();
    let definition = core.get_initializer_if_unmodified().unwrap_or(core);
    match expression.constant().filter(|_| !names_library_enumerator(definition))? {
        Number::Integer(0) => Some(NumericUse::Zero),
        _ => Some(NumericUse::Any),
    }
}

/// Classifies what the context of `value` does with it, through up to `depth` integer copies.
fn classify_consumer(value: Node<'_>, depth: usize) -> Option<NumericUse> {
    let parent = value.parent()?;
    if value.converted_type().is(Builtin::Bool) {
        return Some(NumericUse::Zero);
    }
    let other_operand = || parent.children_as(Role::Operand).find(|&operand| operand != value);
    match (parent.kind(), parent.word()) {
        (Kind::Paren, _) => classify_consumer(parent, depth),
        (Kind::Cast, _) if parent.ty().is(Builtin::Bool) => Some(NumericUse::Zero),
        (Kind::Cast, _) if is_integer(parent.ty()) => classify_consumer(parent, depth),
        (Kind::Unary, "!") | (Kind::Binary, "&&" | "||") => Some(NumericUse::Zero),
        (Kind::Binary, "==" | "!=") => classify_number(other_operand()?),
        (Kind::Binary, "<" | ">" | "<=" | ">=") => {
            classify_number(other_operand()?).or(Some(NumericUse::Any))
        }
        // Statuses are accumulated with `|`, and then compared with success.
        (Kind::Binary, "|") | (Kind::Assign, "|=") => Some(NumericUse::Zero),
        (Kind::Binary, "+" | "-" | "*" | "/" | "%" | "&" | "^" | "<<" | ">>")
        | (Kind::Subscript, _) => Some(NumericUse::Any),
        (Kind::Switch, _) if get_condition(parent) == Some(value) => {
            let nodes = parent.body()?.walk(|node| node.kind() != Kind::Switch);
            let cases = nodes.filter(|&it| it.kind() == Kind::Label && get_keyword(it) == "case");
            cases.filter_map(|case| classify_number(case.children().next()?)).max()
        }
        _ if get_condition(parent) == Some(value) => Some(NumericUse::Zero),
        _ if depth > 0 && is_integer(value.converted_type()) => {
            let uses = find_destination(value, parent)?.references();
            uses.filter_map(|each| classify_consumer(each, depth - 1)).max()
        }
        _ => None,
    }
}

fn is_integer(ty: Type<'_>) -> bool {
    ty.is_number() && !is_enumeration(ty)
}

/// Returns the variable or parameter that `parent` copies `value` to.
fn find_destination<'p>(value: Node<'p>, parent: Node<'p>) -> Option<Symbol<'p>> {
    match (parent.kind(), value.role()) {
        (Kind::Variable, Role::Init) => parent.symbol(),
        (Kind::Assign, _) => parent.operand(0).filter(|&target| target != value)?.variable(),
        (Kind::Call, Role::Argument) => {
            let definition = parent.callees().first()?.entity().bodies().next()?;
            definition.parameters().get(value.index())?.symbol()
        }
        _ => None,
    }
}
