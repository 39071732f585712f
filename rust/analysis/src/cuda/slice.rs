//! The backward slice of an expression within a loop: the code in the loop that its value depends on.

use crate::control_flow::syntax::get_condition;
use cudaxform_facts::{
    Entity, Kind, Node, NodeFlag, Role, Symbol, SymbolFlag, SymbolKind, TypeKind,
};
use indexmap::IndexSet;
use rustc_hash::FxHashSet;

#[derive(Default)]
pub struct Slice<'p> {
    /// Expressions and declarations in the loop, and the definitions of the functions that they call.
    roots: IndexSet<Node<'p>>,
}

impl<'p> Slice<'p> {
    pub fn compute(region: Node<'p>, seeds: impl IntoIterator<Item = Node<'p>>) -> Slice<'p> {
        let mut slice = Slice { roots: seeds.into_iter().collect() };
        let (mut visited, mut next, mut reads_nonlocal) = (FxHashSet::default(), 0, false);
        while let Some(&root) = slice.roots.get_index(next) {
            next += 1;
            let mut symbols: Vec<_> = root.subtree().filter_map(Node::symbol).collect();
            symbols.reverse();
            while let Some(symbol) = symbols.pop() {
                if symbol.is(SymbolFlag::System) || !visited.insert(symbol) {
                    continue;
                }
                if symbol.kind() == SymbolKind::Function {
                    slice.roots.extend(symbol.entity().bodies());
                    continue;
                }
                for write in find_writes(symbol, region) {
                    slice.roots.insert(get_full_expression(write));
                    slice.roots.extend(get_controlling_conditions(write, region));
                }
                reads_nonlocal |= matches!(symbol.kind(), SymbolKind::Variable | SymbolKind::Field)
                    && !symbol.is(SymbolFlag::Local);
                if symbol.is(SymbolFlag::Local) {
                    let mentions = || symbol.mentions_in(region.root());
                    reads_nonlocal |=
                        mentions().any(|it| it.enclosing_body() != region.enclosing_body());
                    symbols.extend(mentions().filter_map(find_alias));
                }
            }
            // A callee can write a global, a field or a capture without the loop naming it.
            if next == slice.roots.len() && reads_nonlocal {
                let writes_sliced_variable = |body: &Node<'p>| {
                    body.subtree().any(|node| {
                        node.symbol().is_some_and(|symbol| visited.contains(&symbol))
                            && is_write(node)
                    })
                };
                let bodies = region.functions_reached().into_iter().flat_map(Entity::bodies);
                slice.roots.extend(bodies.filter(writes_sliced_variable));
            }
        }
        slice
    }

    pub fn get_nodes(&self) -> impl Iterator<Item = Node<'p>> {
        self.roots.iter().flat_map(|root| root.subtree())
    }
}

/// Returns the mentions of `variable` in `region` that initialise it, or may write to or through it.
pub fn find_writes<'p>(variable: Symbol<'p>, region: Node<'p>) -> impl Iterator<Item = Node<'p>> {
    variable.mentions_in(region).filter(|&node| node.kind() == Kind::Variable || is_write(node))
}

/// The other variable of `T &a = b` or `T *a = &b`, if `mention` is one of the two.
fn find_alias(mention: Node<'_>) -> Option<Symbol<'_>> {
    let mut outer = std::iter::once(mention).chain(mention.ancestors());
    let declaration = outer.find(|it| !it.is(NodeFlag::Expression))?;
    let value = declaration.initializer()?.ignore_parentheses_and_casts();
    let target = match declaration.ty().shape() {
        TypeKind::Reference => value,
        TypeKind::Pointer if value.kind() == Kind::Unary && value.word() == "&" => {
            value.operand(0)?
        }
        _ => return None,
    };
    let target = target.object()?;
    if mention == declaration {
        target.symbol()
    } else {
        declaration.symbol().filter(|_| target == mention)
    }
}

fn is_write(mention: Node<'_>) -> bool {
    let is_base = |node: &Node<'_>| node.role() == Role::Operand && node.index() == 0;
    let accesses =
        std::iter::successors(Some(mention), |node| node.parent().filter(|_| is_base(node)));
    let is_variable = mention.symbol().is_some_and(|symbol| symbol.kind() != SymbolKind::Function);
    matches!(mention.kind(), Kind::Name | Kind::Member)
        && is_variable
        && mention.is(NodeFlag::LValue)
        && !is_reinterpreted_read(mention)
        && (mention.may_change_object() || accesses.skip(1).any(Node::is_write))
}

/// `*(T *)&variable`, where the result is only read.
fn is_reinterpreted_read(mention: Node<'_>) -> bool {
    let mut operators =
        mention.ancestors().filter(|it| !matches!(it.kind(), Kind::Cast | Kind::Paren));
    let is_unary = |node: Node<'_>, operator| node.kind() == Kind::Unary && node.word() == operator;
    operators.next().is_some_and(|it| is_unary(it, "&"))
        && operators.next().is_some_and(|it| is_unary(it, "*") && it.only_reads())
}

fn get_full_expression(node: Node<'_>) -> Node<'_> {
    let is_operation = |outer: &Node<'_>| {
        outer.is(NodeFlag::Expression) || matches!(outer.kind(), Kind::Asm | Kind::Variable)
    };
    node.ancestors().take_while(is_operation).last().unwrap_or(node)
}

/// Returns the conditions in `region`, and of `region`, that decide whether `node` is evaluated.
pub fn get_controlling_conditions<'p>(
    node: Node<'p>,
    region: Node<'p>,
) -> impl Iterator<Item = Node<'p>> {
    node.ancestors().take_while(move |&outer| region.contains(outer)).filter_map(get_condition)
}
