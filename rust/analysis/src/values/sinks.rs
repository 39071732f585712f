//! Where the value of an expression goes when its type changes, and what would truncate it.

use super::arithmetic::{
    MATH_FUNCTIONS, find_deduced_arguments, find_outermost_carrier, find_outermost_of_type,
    get_carrying_operands, get_other_operand, get_typed_operands, has_modular_result,
    is_comparison, is_integer, is_modular,
};
use super::constraints::{has_wrapping_use, holds_hash};
use super::format::find_format_index;
use super::indices::{is_count_parameter, is_index, is_induction_value};
use super::plan::{Follow, Request};
use super::range::get_range;
use super::signs::may_have_wrapped;
use super::storage::{Storage, is_thrown};
use super::uses::classify_use;
use crate::Unknown;
use crate::calls::get_library_callee;
use cudaxform_facts::{Kind, Node, NodeFlag, Role, Symbol, SymbolFlag, Type, TypeKind, lex};

/// The library functions that have an overload or an instance for each integer type.
#[rustfmt::skip]
const WIDTH_INDEPENDENT_FUNCTIONS: [&str; 11] = [
    "c10::detail::torchCheckMsgImpl", "c10::str", "fmt::format", "fmt::print", "fmt::println",
    "std::basic_ostream::operator<<", "std::format", "std::operator<<", "std::print",
    "std::println", "std::to_string",
];

pub enum Sink<'p> {
    /// Its `auto` is deduced from the value.
    Deduced(Storage<'p>),
    /// It takes the value or counts up to it, and so needs the new type too.
    Follower(Storage<'p>),
    /// A parameter whose template argument is deduced from the value.
    Generic(Storage<'p>),
    /// The value is converted to a narrower type that cannot change.
    Truncation(Unknown),
}

impl<'p> Request<'_, 'p> {
    /// What depends on `node` getting the new type.
    pub(super) fn find_sinks(&self, node: Node<'p>) -> Vec<Sink<'p>> {
        let typed = find_outermost_of_type(node);
        let is_assigned = typed.parent().is_some_and(|it| it.kind() == Kind::Assign);
        let deduced = Storage::find_target(typed)
            .filter(|&it| !is_assigned && it.is_deduced() && self.has_old_type(node.ty(), it));
        let value = find_outermost_carrier(node);
        match deduced {
            Some(storage) => vec![Sink::Deduced(storage)],
            None if self.follow == Follow::Required || has_modular_result(value) => Vec::new(),
            None if self.follow == Follow::Indices && get_range(value).is_small() => Vec::new(),
            None => match self.find_bounded_operand(value) {
                Some(operand) => self.find_counters(operand),
                None => Vec::from_iter(self.find_receiver(node, value)),
            },
        }
    }

    /// The counter or thread index that `bound` is compared with, or an expression of one.
    pub(super) fn find_bounded_operand(&self, bound: Node<'p>) -> Option<Node<'p>> {
        let operand =
            get_other_operand(bound).filter(|_| bound.parent().is_some_and(is_comparison));
        operand.filter(|&it| {
            let is_counter = || Storage::of_expression(it).is_some_and(Storage::is_counter);
            self.is_narrow(it.ty())
                && is_induction_value(it)
                && (!get_range(it).is_small() || self.follow == Follow::Values && is_counter())
        })
    }

    fn find_counters(&self, node: Node<'p>) -> Vec<Sink<'p>> {
        match Storage::of_expression(node) {
            _ if !is_induction_value(node) => Vec::new(),
            Some(storage) if self.has_old_type(node.ty(), storage) && !holds_hash(storage) => {
                vec![Sink::Follower(storage)]
            }
            _ => (get_carrying_operands(node).into_iter())
                .filter(|&operand| !get_range(operand).is_small())
                .flat_map(|operand| self.find_counters(operand))
                .collect(),
        }
    }

    /// `value` is the outermost expression that carries `node`.
    fn find_receiver(&self, node: Node<'p>, value: Node<'p>) -> Option<Sink<'p>> {
        match Storage::find_target(value) {
            Some(Storage::Result(function)) if function.symbol().qualified_name() == "main" => None,
            Some(target) if self.has_old_type(node.ty(), target) => {
                // Unsigned arithmetic that is no index may be meant to wrap.
                let is_unsigned = target.get_value_type()?.shape() == TypeKind::Unsigned;
                let is_modular = self.follow == Follow::Indices
                    && is_unsigned
                    && !is_index(value)
                    && (has_wrapping_use(target, value) || may_have_wrapped(value));
                (!is_modular && !holds_hash(target)).then_some(Sink::Follower(target))
            }
            Some(target) if self.is_narrow(value.ty()) && is_deducible(value, target) => {
                Some(Sink::Generic(target))
            }
            _ if is_cast_on_path(node, value) || !self.is_truncated(value) => None,
            _ => {
                let (text, ty) = (value.text()?, get_stored_type(value));
                let receiver = match value.parent()?.callees().first() {
                    Some(callee) => format!("`{}` takes", callee.qualified_name()),
                    None if value.parent()?.as_written().ty().is_dependent() => {
                        "an instance of this template stores".to_owned()
                    }
                    None => "this stores".to_owned(),
                };
                let reason =
                    format!("{receiver} `{text}` as `{}`, which would truncate it", ty.spelling());
                Some(Sink::Truncation(Unknown::new(value, reason)))
            }
        }
    }

    /// Whether `value` is stored or passed as an integer that holds its old type, and not the new.
    fn is_truncated(&self, value: Node<'p>) -> bool {
        let ty = get_stored_type(value);
        self.is_narrow(ty)
            && ty.bits() >= value.ty().bits().min(32)
            && is_stored(value)
            && !accepts_new_width(value)
            && !get_range(value).is_small()
    }
}

/// Whether an explicit cast between `node` and its carrier `value` states that the value fits.
pub fn is_cast_on_path(node: Node<'_>, value: Node<'_>) -> bool {
    node.ancestors().take_while(|&outer| value.contains(outer)).any(|it| it.kind() == Kind::Cast)
}

/// Whether `value` is an initialiser, an assigned or returned value, or a typed argument.
pub fn is_stored(value: Node<'_>) -> bool {
    value.parent().is_some_and(|parent| match parent.kind() {
        Kind::Assign => {
            value.index() == 1
                && is_integer(parent.ty())
                && matches!(parent.word(), "=" | "+=" | "-=" | "*=")
        }
        Kind::InitList | Kind::Return => true,
        Kind::Effect => is_thrown(value),
        _ => {
            matches!(value.role(), Role::Init | Role::Argument | Role::Config)
                && find_format_index(value).is_none()
                && !get_typed_operands(parent).contains(&value)
        }
    })
}

/// Whether `value` is an element of a braced list, which rejects a narrowing conversion.
pub fn is_braced(value: Node<'_>) -> bool {
    let Some(parent) = value.parent() else { return false };
    let list =
        if parent.kind() == Kind::FieldInit { parent.parent().unwrap_or(parent) } else { parent };
    matches!(list.kind(), Kind::InitList | Kind::Construct)
        && !list.is(NodeFlag::Implicit)
        && list.tokens().is_some_and(|tokens| tokens.last.text() == "}")
}

/// The right operand of `+=` is not converted to the type of the left one.
fn get_stored_type(value: Node<'_>) -> Type<'_> {
    value.parent().filter(|it| it.kind() == Kind::Assign).map_or(value.converted_type(), Node::ty)
}

/// No device accepts a grid or a block that needs more than `unsigned`.
pub fn is_launch_dimension(value: Node<'_>) -> bool {
    let is_dim3 = |node: Node<'_>| node.ty().get_qualified_class_name() == "dim3";
    value.parent().is_some_and(|parent| match parent.kind() {
        Kind::Assign => (parent.operand(0).and_then(Node::symbol))
            .is_some_and(|field| field.scope() == "dim3::"),
        _ => is_dim3(parent) || value.role() == Role::Config,
    })
}

/// Whether `argument` can be wider than the parameter that it was passed to.
pub fn accepts_new_width(argument: Node<'_>) -> bool {
    // Thrust and CUB deduce the type of a count, unless the function has an `int` parameter.
    let deduces_count = |callee: Symbol<'_>| {
        is_count_parameter(callee, argument.index())
            && !lex::words(callee.signature().as_bytes()).contains(&&b"int"[..])
    };
    // `std::sqrt` and its kin are templates for integers.
    let is_integer_math = |callee: Symbol<'_>| {
        callee.is(SymbolFlag::Template)
            && MATH_FUNCTIONS.contains(&callee.name())
            && argument.parent().is_some_and(|it| {
                it.arguments().count() == 1 && it.ty().shape() == TypeKind::Floating
            })
    };
    is_launch_dimension(argument)
        || argument.parent().and_then(get_library_callee).is_some_and(|callee| {
            WIDTH_INDEPENDENT_FUNCTIONS.contains(&callee.qualified_name())
                || deduces_count(callee)
                || is_integer_math(callee)
        })
}

/// Whether `argument` decides the template argument that is the type of `parameter`.
fn is_deducible(argument: Node<'_>, parameter: Storage<'_>) -> bool {
    let deduced = argument.parent().zip(parameter.get_type());
    deduced.is_some_and(|(call, ty)| find_deduced_arguments(call, ty).contains(&argument))
        && is_integer(argument.ty())
        && !needs_old_instance(parameter)
}

/// Whether `parameter` has a dependent type, and another instance would not link or not be right.
pub fn needs_old_instance(parameter: Storage<'_>) -> bool {
    let function = parameter.get_entity();
    let is_instantiated_elsewhere = || {
        !function.program.explicit_instantiations(function.symbol().name()).is_empty()
            || function.declarations().any(|it| it.is(NodeFlag::Specialization))
    };
    let needs_old_type = |reference: Node<'_>| {
        find_format_index(find_outermost_of_type(reference)).is_some()
            || classify_use(reference).is_err()
            || reference.ancestors().take_while(|it| is_integer(it.ty())).any(is_modular)
    };
    parameter.get_type().is_some_and(Type::is_dependent)
        && (is_instantiated_elsewhere()
            || parameter.find_references().into_iter().any(needs_old_type))
}
