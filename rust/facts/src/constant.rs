//! Values of expressions: what clang folded, and what follows through locals that never change.

use crate::bridge::*;
use crate::index::Slot;
use crate::{Node, Program, SymbolId};
use rustc_hash::FxHashSet;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Integer(i128),
    Float(f64),
}

/// One dimension of a grid or a block.
#[derive(Clone, Copy)]
pub enum Extent<'p> {
    Written(Node<'p>),
    /// Left out, and so 1.
    One,
    /// A field of this `dim3` expression.
    Field(Node<'p>),
}

impl Extent<'_> {
    pub fn value(self, axis: usize) -> Option<Number> {
        match self {
            Extent::Written(node) => node.constant(),
            Extent::One => Some(Number::Integer(1)),
            Extent::Field(node) => node
                .ignore_parentheses_and_casts()
                .get_initializer_if_unmodified()?
                .extent(axis)
                .value(axis),
        }
    }
}

impl<'p> Node<'p> {
    pub fn constant(self) -> Option<Number> {
        // The budget bounds chains of locals, each of which may use the one before twice.
        self.evaluate(&mut 1000)
    }

    /// Code for the constant value of this expression, with its converted type.
    pub fn spell_value(self) -> Option<String> {
        let ty = self.converted_type().without_reference();
        let literal = match self.constant()? {
            Number::Integer(0) if !ty.is_number() => return self.is_null().then(|| "0".to_owned()),
            _ if !ty.is_number() => return None,
            Number::Integer(integer) if integer > i64::MAX.into() => format!("{integer}u"),
            Number::Integer(integer) => integer.to_string(),
            Number::Float(float) if float.is_finite() => format!("{float:?}"),
            Number::Float(_) => return None,
        };
        Some(match ty.get_builtin() {
            Builtin::Int | Builtin::Double if literal.starts_with('-') => format!("({literal})"),
            Builtin::Int | Builtin::Double => literal,
            Builtin::UnsignedInt => literal + "u",
            Builtin::Float => literal + "f",
            Builtin::Bool => (literal != "0").to_string(),
            _ => format!("static_cast<{}>({literal})", ty.canonical()),
        })
    }

    /// Whether clang itself evaluated this expression to a number.
    pub fn is_folded(self) -> bool {
        self.is(NodeFlag::Expression) && self.ty().is_number() && !self.value_text().is_empty()
    }

    /// `do ... while (0)`.
    pub fn runs_once(self) -> bool {
        let is_do = self.kind() == Kind::Loop && self.anchor().text() == "do";
        is_do && self.operand(0).and_then(Node::constant) == Some(Number::Integer(0))
    }

    /// Dimension `axis` of a grid or a block, written as a `dim3` or as a number.
    pub fn extent(self, axis: usize) -> Extent<'p> {
        let node = self.written();
        let parts: Vec<_> = match node.kind() {
            _ if node.ty().is_number() => vec![node],
            Kind::Paren | Kind::Cast
                if node
                    .operand(0)
                    .is_some_and(|inner| inner.kind() != Kind::Name || inner.ty().is_number()) =>
            {
                return node.operand(0).map_or(Extent::Field(node), |inner| inner.extent(axis));
            }
            Kind::Construct | Kind::InitList => {
                let given = node.children().filter(|child| child.is(NodeFlag::Expression));
                given.filter(|child| child.tokens().is_some()).collect()
            }
            _ => return Extent::Field(node),
        };
        match parts[..] {
            [whole] if whole.ty().shape() == TypeKind::Record => whole.extent(axis),
            _ => parts.get(axis).map_or(Extent::One, |&part| Extent::Written(part)),
        }
    }

    fn evaluate(self, budget: &mut u32) -> Option<Number> {
        *budget = budget.checked_sub(1)?;
        let node = self.written();
        let text = node.value_text();
        if !text.is_empty() {
            return match node.ty().shape() {
                TypeKind::Floating => text.parse().ok().map(Number::Float),
                _ => text.parse().ok().map(Number::Integer),
            };
        }
        let mut operand = |index| node.operand(index)?.converted_value(budget);
        let value = match node.kind() {
            Kind::Paren | Kind::Cast => operand(0)?,
            Kind::Conditional => {
                let chosen = if operand(0)? == Number::Integer(0) { 2 } else { 1 };
                operand(chosen)?
            }
            Kind::Unary if node.word() == "-" => arithmetic(Number::Integer(0), "-", operand(0)?)?,
            Kind::Binary => arithmetic(operand(0)?, node.word(), operand(1)?)?,
            Kind::Name => node.get_initializer_if_unmodified()?.converted_value(budget)?,
            Kind::Member => {
                let axis = ["x", "y", "z"].iter().position(|&axis| axis == node.word())?;
                let object =
                    node.operand(0).filter(|object| object.ty().get_qualified_name() == "dim3")?;
                match object
                    .ignore_parentheses_and_casts()
                    .get_initializer_if_unmodified()?
                    .extent(axis)
                {
                    Extent::Written(part) => part.converted_value(budget)?,
                    extent => extent.value(axis)?,
                }
            }
            _ => return None,
        };
        convert(value, node.ty())
    }

    fn converted_value(self, budget: &mut u32) -> Option<Number> {
        convert(self.evaluate(budget)?, self.converted_type())
    }

    /// The initialiser of the variable that this names, if the variable keeps that value.
    pub fn get_initializer_if_unmodified(self) -> Option<Node<'p>> {
        let symbol = self
            .symbol()
            .filter(|s| self.kind() == Kind::Name && s.kind() == SymbolKind::Variable)?;
        let declaration = symbol.declaration_near(self).filter(|each| !each.contains(self))?;
        let changing = self.program.index.get_table(Slot::Changing, || changing(self.program));
        let local = symbol.is(SymbolFlag::Local) && !changing.contains(&symbol.id);
        let ty = declaration.ty();
        let lasts = (local || ty.is_const()) && ty.shape() != TypeKind::Reference;
        declaration.child(Role::Init).filter(|_| lasts)
    }

    /// Whether this use of an object only reads it.
    pub fn only_reads(self) -> bool {
        let parent = self.parent();
        if self.is(NodeFlag::Loaded) || self.converted_type().is_const() {
            return true;
        }
        parent.is_some_and(|parent| match parent.kind() {
            Kind::Paren | Kind::Member | Kind::Conditional => {
                parent.is(NodeFlag::LValue) && parent.only_reads()
            }
            Kind::Unevaluated => true,
            _ => false,
        })
    }
}

/// The variables that something may write after their initialisation.
fn changing(program: &Program) -> FxHashSet<SymbolId> {
    let uses = program.nodes_of(Kind::Name).filter(|name| !name.only_reads());
    let local = |name: &Node<'_>| name.symbol().is_some_and(|symbol| symbol.is(SymbolFlag::Local));
    uses.filter(local)
        .filter(|name| name.is_most_instantiated())
        .filter_map(|name| Some(name.symbol()?.id))
        .collect()
}

fn convert(value: Number, ty: crate::Type<'_>) -> Option<Number> {
    let (integer, float) = match value {
        Number::Integer(integer) => (integer, integer as f64),
        Number::Float(float) => (float as i128, float),
    };
    let unused = 128 - ty.bits().clamp(1, 64);
    Some(match ty.shape() {
        TypeKind::Floating if ty.is(Builtin::Float) => Number::Float((float as f32).into()),
        TypeKind::Floating => Number::Float(float),
        TypeKind::Unsigned if ty.bits() == 1 => Number::Integer((float != 0.0).into()),
        TypeKind::Unsigned => Number::Integer(((integer as u128) << unused >> unused) as i128),
        TypeKind::Signed => Number::Integer(integer << unused >> unused),
        TypeKind::Record => value,
        _ => return None,
    })
}

fn arithmetic(left: Number, operator: &str, right: Number) -> Option<Number> {
    let (Number::Integer(a), Number::Integer(b)) = (left, right) else { return None };
    let shift = || u32::try_from(b).ok().filter(|&by| by < 64);
    let result = match operator {
        "+" => a + b,
        "-" => a - b,
        "*" => a.wrapping_mul(b),
        "/" => a.checked_div(b)?,
        "%" => a.checked_rem(b)?,
        "<<" => a << shift()?,
        ">>" => a >> shift()?,
        "&" => a & b,
        "|" => a | b,
        "^" => a ^ b,
        "<" => (a < b).into(),
        "<=" => (a <= b).into(),
        ">" => (a > b).into(),
        ">=" => (a >= b).into(),
        "==" => (a == b).into(),
        "!=" => (a != b).into(),
        _ => return None,
    };
    Some(Number::Integer(result))
}
