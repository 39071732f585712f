//! Names for streams, such that two equal names at one point surely mean the same stream.

use super::pools::get_pool;
use super::values::{get_object, is_stream};
use cudaxform_facts::{Entity, Kind, Node, NodeFlag, SymbolFlag, SymbolKind, TypeKind};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Root<'p> {
    This,
    Variable(Entity<'p>),
    /// Some element of this array. It is the exception: two such paths may name different streams.
    Pool(Entity<'p>),
    /// The parameter that this function gains.
    Gained(Entity<'p>),
}

/// A variable, or a field of the object that a variable is or points to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct AccessPath<'p> {
    pub root: Root<'p>,
    pub field: Option<Entity<'p>>,
}

impl<'p> AccessPath<'p> {
    pub fn from_root(root: Root<'p>) -> AccessPath<'p> {
        AccessPath { root, field: None }
    }

    /// `declaration` is that of a variable, or of a field of `this`.
    pub fn from_declaration(declaration: Node<'p>) -> Option<AccessPath<'p>> {
        let variable = declaration.entity()?;
        if declaration.kind() == Kind::Field {
            return Some(AccessPath { root: Root::This, field: Some(variable) });
        }
        let original = declaration.initializer().filter(|_| is_unmodified(variable));
        let original =
            original.and_then(AccessPath::from_expression).filter(|path| path.is_unmodified());
        Some(original.unwrap_or(AccessPath::from_root(Root::Variable(variable))))
    }

    pub fn from_expression(expression: Node<'p>) -> Option<AccessPath<'p>> {
        let node = expression.ignore_parentheses_and_casts();
        match node.kind() {
            _ if !is_stream(node.ty()) => None,
            Kind::Name => AccessPath::from_declaration(node.symbol()?.declaration_near(node)?),
            Kind::Member => {
                Some(AccessPath { root: get_object_root(node.operand(0)?)?, field: node.entity() })
            }
            Kind::Subscript => get_pool(node).map(|it| AccessPath::from_root(Root::Pool(it))),
            // A getter that returns a field.
            Kind::Call => {
                let mut bodies = node.entity().filter(|it| !it.any(SymbolFlag::Virtual))?.bodies();
                let statement =
                    bodies.next().filter(|_| bodies.next().is_none())?.body()?.body()?;
                let field = statement
                    .operand(0)
                    .filter(|_| statement.kind() == Kind::Return)?
                    .ignore_parentheses_and_casts();
                let is_own = field.kind() == Kind::Member
                    && get_object_root(field.operand(0)?) == Some(Root::This);
                Some(AccessPath {
                    root: get_object_root(get_object(node).filter(|_| is_own)?)?,
                    field: field.entity(),
                })
            }
            _ => None,
        }
    }

    fn is_unmodified(self) -> bool {
        matches!(self, AccessPath { root: Root::Variable(variable), field: None } if is_unmodified(variable))
    }

    pub fn is_exact(self) -> bool {
        !matches!(self.root, Root::Pool(_))
    }

    /// Whether a write to `variable` may change what this path names.
    pub fn mentions(self, variable: Entity<'p>) -> bool {
        [Root::Variable(variable), Root::Pool(variable)].contains(&self.root)
            || self.field == Some(variable)
    }
}

struct IsUnmodified(bool);

fn is_unmodified(variable: Entity<'_>) -> bool {
    let is_unmodified = || {
        let mut references = variable.symbols().flat_map(|symbol| symbol.references());
        references.all(|name| name.only_reads() || !name.is_most_instantiated())
    };
    variable.program.memoize(variable.id, || IsUnmodified(is_unmodified())).0
}

/// Returns the root that names the same object wherever `expression` is in scope.
pub fn get_object_root(expression: Node<'_>) -> Option<Root<'_>> {
    let node = expression.through_addresses();
    if node.kind() == Kind::Other
        && node.is(NodeFlag::Expression)
        && node.children().next().is_none()
    {
        return (node.ty().shape() == TypeKind::Pointer).then_some(Root::This);
    }
    let symbol = node.symbol().filter(|it| {
        node.kind() == Kind::Name && matches!(it.kind(), SymbolKind::Variable | SymbolKind::Param)
    })?;
    let declaration = symbol.declaration_near(node)?;
    let is_in_loop = declaration.ancestors().any(|outer| outer.kind() == Kind::Loop);
    let is_fixed = declaration.ty().shape() != TypeKind::Pointer || is_unmodified(symbol.entity());
    (is_fixed && !is_in_loop).then_some(Root::Variable(symbol.entity()))
}
