//! What a match binds, and when two occurrences of a metavariable agree.

use super::literal::is_same_literal;
use cudaxform_analysis::{SideEffects, builds};
use cudaxform_facts::{Kind, Node, NodeFlag, Role, SymbolFlag, Tok, Tokens};

#[derive(Clone)]
pub enum Capture<'p> {
    Expression(Node<'p>),
    Statement(Node<'p>),
    /// The declaration of a variable.
    Variable(Node<'p>),
    /// A type, a template argument or a member's name. `tokens` are those that spell it, if any do.
    Text {
        canonical: String,
        tokens: Option<Tokens<'p>>,
    },
    /// The use of a macro, and the index of an argument that is not an expression in its expansion.
    MacroArgument(Node<'p>, usize),
    List(Vec<Capture<'p>>),
}

#[derive(Clone, Default)]
pub struct Match<'p> {
    /// The index of the alternative that matched.
    pub alternative: usize,
    /// One for each occurrence of a metavariable, wildcards included. Templates read the first.
    pub captures: Vec<(&'p str, Capture<'p>)>,
    /// The nodes from macros that matched a literal or a name of the pattern.
    pub expanded_leaves: Vec<Node<'p>>,
    /// The names that have template arguments or a base class's qualifier, and that matched without.
    pub abbreviated_names: Vec<Node<'p>>,
    /// For a pattern of statements, the last that it covers.
    pub last_statement: Option<Node<'p>>,
}

impl<'p> Capture<'p> {
    /// The items of a list, or else the capture itself.
    pub fn get_items(&self) -> &[Capture<'p>] {
        if let Capture::List(items) = self { items } else { std::slice::from_ref(self) }
    }

    /// The expression or the statement.
    pub fn get_node(&self) -> Option<Node<'p>> {
        match self {
            Capture::Expression(node) | Capture::Statement(node) => Some(*node),
            _ => None,
        }
    }

    pub fn is_same_as(&self, other: &Capture<'p>, effects: &SideEffects) -> bool {
        use Capture::*;
        match (self, other) {
            (Expression(first), Expression(second)) => {
                is_same_code(*first, *second)
                    && is_same_in_every_build(*first, *second)
                    && [first, second].iter().all(|it| effects.is_pure(include_conversions(**it)))
            }
            (Statement(first), Statement(second)) => {
                is_same_code(*first, *second) && is_same_in_every_build(*first, *second)
            }
            (Variable(variable), Expression(name)) | (Expression(name), Variable(variable)) => {
                let name = strip_transparent(*name);
                name.kind() == Kind::Name && name.symbol() == variable.symbol()
            }
            (Variable(first), Variable(second)) => first.word() == second.word(),
            (Text { canonical, tokens }, Text { canonical: other, tokens: other_tokens }) => {
                canonical == other
                    || tokens.zip(*other_tokens).is_some_and(|(a, b)| has_same_tokens(a, b))
            }
            (MacroArgument(first, index), MacroArgument(second, other)) => {
                first.get_macro_argument_text(*index) == second.get_macro_argument_text(*other)
            }
            (List(first), List(second)) => {
                first.len() == second.len()
                    && first.iter().zip(second).all(|(a, b)| a.is_same_as(b, effects))
            }
            _ => false,
        }
    }
}

impl<'p> Match<'p> {
    pub fn get_capture(&self, name: &str) -> Option<&Capture<'p>> {
        self.captures.iter().find(|(own, _)| *own == name).map(|(_, capture)| capture)
    }

    /// Every expression and statement that a metavariable covers, with its name.
    pub fn get_captured_nodes(&self) -> impl Iterator<Item = (&'p str, Node<'p>)> {
        self.captures.iter().flat_map(|(name, capture)| {
            capture.get_items().iter().filter_map(|item| Some((*name, item.get_node()?)))
        })
    }
}

/// The operand of a constructor or of a conversion operator that the compiler supplied.
fn get_converted_operand(node: Node<'_>) -> Option<Node<'_>> {
    if node.kind() == Kind::Call && node.symbol()?.name().starts_with("operator ") {
        let object = node.child(Role::Callee)?.operand(0)?;
        return (object.tokens() == node.tokens()).then_some(object);
    }
    Some(node.written()).filter(|&written| written != node)
}

pub fn strip_conversions(node: Node<'_>) -> Node<'_> {
    std::iter::successors(Some(node), |&node| get_converted_operand(node)).last().unwrap_or(node)
}

/// `node` with the parentheses and the implicit calls that convert it.
pub fn include_conversions(node: Node<'_>) -> Node<'_> {
    let layers = std::iter::successors(Some(node), |&inner| {
        let outers = inner.ancestors().take(2);
        outers.filter(|&outer| get_transparent_operand(outer) == Some(inner)).last()
    });
    layers.last().unwrap_or(node)
}

/// The expression directly inside parentheses or an implicit conversion.
pub fn get_transparent_operand(node: Node<'_>) -> Option<Node<'_>> {
    if node.kind() == Kind::Paren { node.operand(0) } else { get_converted_operand(node) }
}

pub fn strip_transparent(node: Node<'_>) -> Node<'_> {
    std::iter::successors(Some(node), |&node| get_transparent_operand(node)).last().unwrap_or(node)
}

/// Whether `node` applies a built-in operator whose operands may be swapped.
pub fn is_commutative(node: Node<'_>) -> bool {
    node.kind() == Kind::Binary
        && matches!(node.word(), "+" | "*" | "&" | "|" | "^" | "==" | "!=")
        && !node.ty().is_dependent()
}

/// The tokens of a literal. In an instance, a template parameter is a literal that spells its name.
pub fn spell_literal(node: Node<'_>) -> String {
    let tokens = node.tokens().into_iter().flat_map(Tokens::iter);
    tokens.map(Tok::text).collect::<Vec<_>>().join(" ")
}

fn has_same_tokens(first: Tokens<'_>, second: Tokens<'_>) -> bool {
    first.iter().map(Tok::text_id).eq(second.iter().map(Tok::text_id))
}

/// Two macros with one expansion in this build may differ in another.
fn is_same_in_every_build<'p>(first: Node<'p>, second: Node<'p>) -> bool {
    let is_uniform = |node: Node<'p>| {
        !node.tokens().is_some_and(|tokens| tokens.iter().any(Tok::in_macro))
            || builds::find_variants(node).is_uniform()
    };
    first.text() == second.text() || (is_uniform(first) && is_uniform(second))
}

fn is_same_code<'p>(first: Node<'p>, second: Node<'p>) -> bool {
    let (first, second) = (strip_transparent(first), strip_transparent(second));
    let is_spelled_alike =
        || first.tokens().zip(second.tokens()).is_none_or(|(a, b)| has_same_tokens(a, b));
    let is_same_node = (first.kind(), first.word(), first.symbol(), first.ty().canonical())
        == (second.kind(), second.word(), second.symbol(), second.ty().canonical())
        && match first.kind() {
            Kind::Literal => is_same_literal(&spell_literal(first), &spell_literal(second)),
            // `this` may be implicit.
            Kind::Other if first.children().next().is_none() && !first.ty().is_number() => true,
            // Their template arguments are not children.
            Kind::Name | Kind::Member => {
                let has_arguments =
                    |node: Node<'p>| node.tokens().map(|it| it.last) != node.name_token();
                // The symbol does not tell which class a qualifier such as `T::` selects.
                let depends_on_qualifier = first.kind() == Kind::Name
                    && (first.is(NodeFlag::Instance)
                        || first.symbol().is_none_or(|it| it.is(SymbolFlag::Member)));
                first.value_text() == second.value_text()
                    && (!(depends_on_qualifier || has_arguments(first) || has_arguments(second))
                        || is_spelled_alike())
            }
            Kind::Binary | Kind::Assign | Kind::Conditional | Kind::Subscript | Kind::Call => true,
            Kind::Construct | Kind::Operator | Kind::Block | Kind::If | Kind::Return => true,
            Kind::Cast => first.anchor().text() == second.anchor().text(),
            _ => is_spelled_alike(),
        };
    if !is_same_node {
        return false;
    }
    let [first_children, mut second_children] = [first, second]
        .map(|node| node.children().filter(|it| it.role() != Role::Other).collect::<Vec<_>>());
    let are_same = |others: &[Node<'p>]| {
        first_children.len() == others.len()
            && first_children.iter().zip(others).all(|(&a, &b)| is_same_code(a, b))
    };
    are_same(&second_children)
        || is_commutative(first) && {
            second_children.reverse();
            are_same(&second_children)
        }
}
