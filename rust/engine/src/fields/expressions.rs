//! The fields of expressions and statements.

use super::Ty::{Bool, List, Number, Text};
use super::common::{get_parent, next_statement, statement_calling};
use super::{Fact, FactKind, Ty, fields};
use cudaxform_analysis::cuda::space::get_execution_space;
use cudaxform_analysis::cuda::streams;
use cudaxform_analysis::cuda::wait::waits_for_other_thread;
use cudaxform_analysis::enumerations::{NumericUse, classify_numeric_use};
use cudaxform_analysis::{Answer, values};
use cudaxform_facts::{Extent, Kind, Node, NodeFlag, Role};
use minijinja::Value;

const AN_EXPRESSION: Ty = Ty::Fact(FactKind::Expression);
const AN_EXTENT: Ty = Ty::Fact(FactKind::Extent);

pub fn number(number: cudaxform_facts::Number) -> Value {
    match number {
        cudaxform_facts::Number::Integer(integer) => {
            i64::try_from(integer).map_or(integer.into(), Value::from)
        }
        cudaxform_facts::Number::Float(float) => float.into(),
    }
}

impl Fact {
    fn axis(&self, axis: u8) -> Fact {
        Fact { sort: FactKind::Extent, part: axis, ..self.clone() }
    }

    pub(super) fn extent_node(&self) -> Option<Node<'_>> {
        if let Extent::Written(node) = self.extent() { Some(node.written()) } else { None }
    }
}

/// The product of a grid's or block's dimensions.
fn size(node: Node<'_>) -> Option<i64> {
    (0..3).try_fold(1i64, |size, axis| {
        size.checked_mul(number(node.extent(axis).value(axis)?).as_i64()?)
    })
}

/// Whether the type is `dim3`, or the value becomes one.
pub fn is_dimensions(node: Node<'_>) -> bool {
    let slot = node.converted();
    slot.converted_type().get_qualified_name() == "dim3"
        || (slot.role() == Role::Config && slot.index() < 2)
}

fn previous_statement(statement: Node<'_>) -> Option<Node<'_>> {
    let around = statement.ancestors().find(|outer| outer.kind() != Kind::Block);
    if let Some(parts) = around.filter(|outer| outer.launches_parts()) {
        return previous_statement(parts);
    }
    let block = statement.parent().filter(|parent| parent.kind() == Kind::Block)?;
    if let Some(call) = statement_calling(block).filter(|_| statement.next_sibling().is_none()) {
        return previous_statement(call);
    }
    let is_nested = statement.next_sibling().is_none()
        && block.parent().is_some_and(|outer| outer.kind() == Kind::Block || outer.runs_once());
    if is_nested {
        return previous_statement(
            block.parent().filter(|outer| outer.runs_once()).unwrap_or(block),
        );
    }
    let last_before = statement.program.node(statement.id - 1);
    std::iter::once(last_before)
        .chain(last_before.ancestors())
        .find(|node| node.parent() == Some(block))
}

/// The kind of the macro whose definition holds `position`, in the program of `node`.
pub(super) fn get_macro_kind(
    node: Node<'_>,
    position: cudaxform_facts::Position,
) -> Option<&'static str> {
    let source = node.program.source(position.file);
    let parameters = source.macro_parameters(source.definition_at(position.offset)?);
    Some(if parameters.start == 0 { "object-like" } else { "function-like" })
}

fn is_converted(node: Node<'_>) -> bool {
    let constructed = node.parent().is_some_and(|parent| parent.is(NodeFlag::Implicit));
    let is_result_of = |parent: &Node<'_>| {
        parent.kind() == Kind::Paren || (parent.kind() == Kind::Conditional && node.index() > 0)
    };
    node.is(NodeFlag::Loaded)
        || node.parent().filter(is_result_of).is_some_and(is_converted)
        || (constructed && (node.is(NodeFlag::LValue) || node.is(NodeFlag::XValue)))
}

fields! { EXPRESSION:
    "type": Text, Code, "Its own type, before any conversion." => |f| f.node().ty().spelling();
    "canonical_type": Text, Code, "That type with aliases resolved." => |f| f.node().ty().canonical();
    "converted_type": Text, Code, "The type that its place converts it to." => |f| f.node().converted().converted_type().spelling();
    "variable": Ty::Fact(FactKind::Variable), Code, "The variable or parameter that it names, through copies, conversions, casts, parentheses and macros." => |f| f.named(FactKind::Variable, f.node().variable()?)?;
    "value": Number, Code, "Its value if constant, also through locals that never change." => |f| number(f.node().constant()?);
    "written": Bool, Code, "False where the compiler supplied it." => |f| f.node().tokens().is_some();
    "parenthesized": Bool, Code, "It is written in parentheses." => |f| f.node().kind() == Kind::Paren;
    "category": Text, Code, "`lvalue`, `xvalue` or `prvalue`." => |f| match f.node() {
        node if node.is(NodeFlag::LValue) => "lvalue",
        node if node.is(NodeFlag::XValue) => "xvalue",
        _ => "prvalue",
    };
    "converted_to_prvalue": Bool, Code, "It is an lvalue or xvalue that is read or copied." => |f| is_converted(f.node());
    "languages": Ty::List(&Text), Code, "Which of `c`, `c++` and `cuda` its file is read as." => |f| minijinja::Value::from_iter(super::written::list_languages(f.node()));
    "space": Text, Code, "Where it runs, as for a launch." => |f| get_execution_space(f.node());
    "only_read": Bool, Code, "It is an object that is read, copied or bound to a `const` reference here, and no more." => |f| f.node().only_reads();
    "filled_by": Ty::Fact(FactKind::Call), Code, "The call in the same function that was last given this object's address, or this pointer, on every path to here. Absent unless the call's arguments would mean and give the same here, and nothing else may have written the object." => |f| f.other(FactKind::Call, f.node().filled_by()?);
    "has_side_effects": Bool, Code, "Evaluating it changes something, or is not proved not to." => |f| !f.world.effects.is_pure(f.node());
    "is_null": Bool, Code, "It is `0`, `NULL` or `nullptr`, under any casts, or an omitted slot." => |f| f.node().is_null();
    "is_default_stream": Bool, Code, "It is converted to a stream, and is a constant for the default stream, also in a variable." => |f| streams::is_stream(f.node().converted_type()) && streams::is_default_stream(f.node());
    "is_index": Bool, Code, "It is an integer whose magnitude reaches an offset from a pointer, a conversion to 64 bits, or the bound of such a value, also through variables and calls." => |f| values::is_index(f.node());
    "may_overflow": Bool, Code, "It is a binary operation or an assignment on 32-bit integers that is not proved to fit in an `int`, and is not part of a hash." => |f| values::may_overflow(f.node());
    "is_reduced_index": Bool, Code, "It is `unsigned`, is not proved to fit in an `int`, and reaches an index only through a `%`, as a hash does." => |f| values::is_reduced_index(f.node());
    "float_exponent": Number, Code, "In every instance, it is part of a computation in `double` on literals, `float`s and integers, whose result is only converted to `float` or compared with one, and `float` changes only its rounding: the decimal exponent, at most 30, up to which inputs cannot overflow it." => |f| match values::find_needed_precision(f.node())? { values::Precision::Single(exponent) => usize::from(exponent.0), values::Precision::Double(_) => None? };
    "double_reason": Text, Code, "Why such a computation could have another result in `float`, beyond its rounding." => |f| match values::find_needed_precision(f.node())? { values::Precision::Double(reason) => reason, values::Precision::Single(_) => None? };
    "rounded_operator": Text, Code, "For a comparison of a `float` with a `double` constant, the operator that keeps every result when the constant is rounded, if that is another one." => |f| values::find_rounded_comparison(f.node())?;
    "defining_macro_kind": Text, Code, "`object-like` or `function-like`, if it is written in the definition of a macro." => |f| get_macro_kind(f.node(), f.node().get_primary_token().spelling()?)?;
    "numeric_use": Text, Code, "It makes an enumeration from a number, or uses one as a number, also through integer variables: `zero` if only the enumerator that is 0 matters, else `any`." => |f| match classify_numeric_use(f.node())? {
        NumericUse::Zero => "zero",
        NumericUse::Any => "any",
    };
    "type_varies": Bool, Code, "Its text has another type in another instance or build, or in the template as written." => |f| f.node().find_nodes_at_same_location().any(|twin| twin.ty().canonical() != f.node().ty().canonical());
    "is_literal": Bool, Code, "It is a literal." => |f| f.node().kind() == Kind::Literal;
    "operator": Text, Code, "Its outermost operator, such as `+`." => |f| Some(f.node()).filter(|node| matches!(node.kind(), Kind::Unary | Kind::Binary | Kind::Assign | Kind::Operator))?.word();
    "operands": List(&AN_EXPRESSION), Code, "The expressions directly inside it." => |f| f.expressions(f.node().children().filter(|child| matches!(child.role(), Role::Operand | Role::Argument)));
    "argument_index": Number, Code, "Its index among the arguments of a call, from 0." => |f| Some(f.node().converted()).filter(|node| node.role() == Role::Argument)?.index();
    "passed_to": Ty::Fact(FactKind::Call), Code, "The call of which it is an argument." => |f| f.other(FactKind::Call, get_parent(f.node()).filter(|call| call.kind() == Kind::Call && !call.child(Role::Callee).is_some_and(|callee| callee.contains(f.node())))?);
    "x": AN_EXTENT, Code, "The first dimension of a grid or block, written as a `dim3` or as a number." => |f| f.axis(0);
    "y": AN_EXTENT, Code, "The second." => |f| f.axis(1);
    "z": AN_EXTENT, Code, "The third." => |f| f.axis(2);
    "size": Number, Code, "The product of the three, if they are constant." => |f| size(Some(f.node()).filter(|&node| is_dimensions(node))?)?;
}

fields! { EXTENT:
    "text": Text, Code, "`n` for `dim3(n, m)`, `grid.x` for `grid`, `1` if left out." => |f| match f.extent() {
        Extent::Written(node) => node.text()?,
        Extent::One => "1".to_owned(),
        Extent::Field(node) if node.binds_tightly() => format!("{}.{}", node.text()?, crate::text::AXES[usize::from(f.part)]),
        Extent::Field(node) => format!("({}).{}", node.text()?, crate::text::AXES[usize::from(f.part)]),
    };
    "value": Number, Code, "Its value if constant." => |f| number(f.extent().value(f.part.into())?);
    "written": Bool, Code, "It is not left out." => |f| !matches!(f.extent(), Extent::One);
    "variable": Ty::Fact(FactKind::Variable), Code, "The variable that it names." => |f| f.named(FactKind::Variable, f.extent_node()?.variable()?)?;
    "type": Text, Code, "Its type." => |f| f.extent_node().map_or("unsigned int", |node| node.ty().spelling());
    "has_side_effects": Bool, Code, "Evaluating it changes something, or is not proved not to." => |f| match f.extent() {
        Extent::Written(node) | Extent::Field(node) => !f.world.effects.is_pure(node),
        Extent::One => false,
    };
}

fields! { STATEMENT:
    "space": Text, Code, "Where it runs, as for a launch." => |f| get_execution_space(f.node());
    "next": Ty::Fact(FactKind::Statement), Code, "The statement that runs next, looking out of blocks, branches and `break`." => |f| f.other(FactKind::Statement, next_statement(f.node())?);
    "previous": Ty::Fact(FactKind::Statement), Code, "The statement before it in its block or, for a block's last statement, before that block." => |f| f.other(FactKind::Statement, previous_statement(f.node())?);
    "calls": List(&Ty::Fact(FactKind::Call)), Code, "The calls in it, those from macros too." => |f| f.others(FactKind::Call, f.node().subtree().filter(|node| node.kind() == Kind::Call));
    "launches": List(&Ty::Fact(FactKind::Launch)), Code, "The launches in it and in the functions that it calls." => |f| f.others(FactKind::Launch, f.node().launches_reached());
    "split_across_branches": Bool, Code, "It is a barrier in inline assembly, and is split as a call may be." => |f| cudaxform_analysis::cuda::convergence::is_split_across_branches(f.node());
    "may_spin": Bool, Code, "It is a loop or a `goto` in device code that may not end until another thread writes to memory." => |f| get_execution_space(f.node()) != "host" && waits_for_other_thread(f.node()) != Answer::No;
    "reaches": List(&Text), Code, "The qualified names of the functions that it calls, directly or through the project's own." => |f| f.node().functions_reached().iter().map(|function| function.symbol().qualified_name()).collect::<Value>();
}
