//! Whether a new name would clash with another, hide it, or be hidden by it.

use super::OpResult;
use crate::change::RefusalReason;
use cudaxform_facts::{Entity, FileId, Kind, Node, Position, Symbol, SymbolFlag, SymbolKind};

pub fn collision(other: Node<'_>, to: &str) -> RefusalReason {
    RefusalReason::new(
        other.position(),
        format!("the new name would clash with, hide or be hidden by this `{to}`"),
        "choose another name",
    )
}

pub fn is_unqualified(name: Node<'_>) -> bool {
    !name.is_declaration()
        && name.kind() != Kind::FieldInit
        && !matches!(name.anchor().previous().text(), "." | "->" | "::")
}

pub fn check_capture_by_local(name: Node<'_>, to: &str) -> OpResult {
    if crate::predictions::are_disabled() {
        return Ok(());
    }
    let locals = name.program.symbols_named(to).filter(|symbol| symbol.is(SymbolFlag::Local));
    let mut near = locals.flat_map(|local| local.mentions_in(name.root()));
    near.find(|&local| local.is_declaration() && is_unqualified(name) && sees(name, local))
        .map_or(Ok(()), |local| Err(collision(local, to)))
}

/// Whether a local declaration is in scope at a node.
fn sees(node: Node<'_>, local: Node<'_>) -> bool {
    let holds_only = |outer: &Node<'_>| {
        matches!(
            outer.kind(),
            Kind::Label | Kind::DeclStatement | Kind::Parameters | Kind::Variable
        )
    };
    let scope = local.ancestors().find(|outer| !holds_only(outer));
    local.id < node.id && scope.is_some_and(|scope| scope.contains(node))
}

fn names_of(entity: Entity<'_>) -> impl Iterator<Item = Node<'_>> {
    let name = entity.symbol().name();
    entity.symbols().flat_map(Symbol::mentions).filter(move |node| node.word() == name)
}

pub fn check_collisions(entity: Entity<'_>, to: &str) -> OpResult {
    if crate::predictions::are_disabled() {
        return Ok(());
    }
    if let Some(at) = names_of(entity).next().and_then(|node| macro_named(node, to)) {
        return Err(RefusalReason::new(at, format!("`{to}` is a macro"), "choose another name"));
    }
    let mut others = entity
        .program
        .symbols_named(to)
        .filter(|other| !matches!(other.kind(), SymbolKind::Macro | SymbolKind::Header));
    others
        .find_map(|other| clash_between(entity, other))
        .map_or(Ok(()), |node| Err(collision(node, to)))
}

/// A mention of `other` that would be in the way if `entity` had its name.
pub fn clash_between<'p>(entity: Entity<'p>, other: Symbol<'p>) -> Option<Node<'p>> {
    if other.is(SymbolFlag::Local) {
        let hides = |local: &Node<'p>| {
            let mut names = entity.symbols().flat_map(|own| own.mentions_in(local.root()));
            names.any(|name| is_unqualified(name) && !name.word().is_empty() && sees(name, *local))
        };
        if let Some(local) = other.entity().declarations().find(hides) {
            return Some(local);
        }
    }
    if entity.any(SymbolFlag::Local) {
        return entity.declarations().find_map(|own| {
            other.mentions_in(own.root()).find(|&node| match node.is_declaration() {
                true => sees(node, own) || sees(own, node),
                false => is_unqualified(node) && sees(node, own),
            })
        });
    }
    other.mentions().next().filter(|_| !other.is(SymbolFlag::Local) && scopes_clash(entity, other))
}

/// Whether a `using namespace` opens the scope of a symbol.
fn is_opened(symbol: Symbol<'_>) -> bool {
    let innermost = symbol.scope().trim_end_matches(':').rsplit(':').next();
    let mut directives =
        symbol.program.symbols_named("<using-directive>").flat_map(Symbol::mentions);
    directives.any(|directive| Some(directive.word()) == innermost)
}

/// Whether two things outside functions would get in each other's way under one name.
fn scopes_clash<'p>(entity: Entity<'p>, other: Symbol<'p>) -> bool {
    let own = entity.symbol();
    let finds = |user: Symbol<'p>, seen: Symbol<'p>| {
        user.entity().symbols().flat_map(Symbol::mentions).filter(|&name| is_unqualified(name)).any(
            |name| {
                let around = name
                    .ancestors()
                    .filter(|node| node.is_declaration())
                    .find_map(|node| node.symbol().filter(|s| !s.is(SymbolFlag::Local)));
                // A `using namespace` can bring any function into an overload set.
                let overloads = [user, seen]
                    .iter()
                    .all(|s| s.kind() == SymbolKind::Function && !s.is(SymbolFlag::Member));
                let inside =
                    around.is_some_and(|around| around.qualified_name().starts_with(seen.scope()));
                (inside && seen.scope().len() > user.scope().len())
                    || is_opened(seen)
                    || (inside
                        && is_opened(user)
                        && !around.is_some_and(|around| {
                            around.qualified_name().starts_with(user.scope())
                        }))
                    || (overloads && (inside || !user.scope().is_empty()))
            },
        )
    };
    let linked = own.is(SymbolFlag::External)
        && other.is(SymbolFlag::External)
        && own.signature() == other.signature();
    if own.scope() == other.scope() {
        return linked || entity.meets(other.entity());
    }
    entity.meets(other.entity())
        && (finds(own, other)
            || finds(other, own)
            || inherits(own, other, 0)
            || inherits(other, own, 0))
}

/// Whether the class of `member` derives from the class of `inherited`.
pub fn inherits<'p>(member: Symbol<'p>, inherited: Symbol<'p>, depth: u32) -> bool {
    let class = match member.kind() {
        SymbolKind::Type if depth > 0 => member.entity().declarations().collect(),
        _ => member.entity().declarations().filter_map(Node::parent).collect::<Vec<_>>(),
    };
    let bases = class
        .into_iter()
        .flat_map(Node::children)
        .filter(|child| child.kind() == Kind::TypeName)
        .filter_map(Node::symbol);
    depth < 8
        && inherited.is(SymbolFlag::Member)
        && bases.into_iter().any(|base| {
            inherited.scope().strip_suffix("::") == Some(base.qualified_name())
                || inherits(base, inherited, depth + 1)
        })
}

/// Where a macro of this name is defined or used, among the files compiled with `node`.
pub fn macro_named(node: Node<'_>, name: &str) -> Option<Position> {
    let program = node.program;
    let symbols = program.symbols_named(name).filter(|symbol| {
        symbol.kind() == SymbolKind::Macro && symbol.position().file != FileId::NONE
    });
    let parses = program.parses_of(node.position().file);
    let mut places = symbols.flat_map(Symbol::mentions).map(Node::position);
    places.find(|at| program.parses_of(at.file).iter().any(|parse| parses.contains(parse)))
}
