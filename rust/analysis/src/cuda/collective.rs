//! Library calls and assembly in which several threads take part.

use cudaxform_facts::{Kind, Node, Role, Symbol, SymbolFlag};
use cudaxform_facts::{Type, TypeArgument};

const GROUPS: &str = "cooperative_groups::";
/// Name prefixes of the group functions that do not synchronize.
const QUERIES: [&str; 8] =
    ["this_", "tiled_partition", "size", "num_", "thread_", "meta_", "group_", "dim_"];

/// The widest group of threads in which a value is uniform, or that takes part in a call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Uniformity {
    #[default]
    Block,
    Warp,
    Divergent,
}

pub(crate) fn is_cooperative_groups(symbol: Symbol<'_>) -> bool {
    symbol.is(SymbolFlag::System) && symbol.qualified_name().starts_with(GROUPS)
}

fn get_group_type(node: Node<'_>) -> Option<Type<'_>> {
    let method = node.child(Role::Callee).filter(|callee| callee.kind() == Kind::Member);
    let group = method.and_then(|method| method.operand(0)).or(node.arguments().next());
    group.map(|group| group.ignore_parentheses_and_casts().ty())
}

/// For a call of cooperative groups, the qualified name of the group's class.
pub(crate) fn get_group_name(node: Node<'_>) -> &str {
    get_group_type(node).map_or(node.symbol().map_or("", Symbol::scope), Type::get_qualified_name)
}

/// For a call on a tile of cooperative groups, its number of threads.
pub(crate) fn get_tile_size(node: Node<'_>) -> Option<u32> {
    match get_group_type(node)?.get_arguments().next()? {
        TypeArgument::Constant { value, .. } => value.try_into().ok(),
        TypeArgument::Type(_) => None,
    }
}

/// Returns the threads that must all reach this call or assembly, if it synchronizes any.
pub fn get_participants<'p>(node: Node<'p>) -> Option<Uniformity> {
    if node.kind() == Kind::Asm {
        let text = node.tokens()?.text();
        let has = |marks: &[&str]| marks.iter().any(|mark| text.contains(mark));
        return match has(&["shfl.sync", "vote.sync", "redux.sync", "match.a", "bar.warp"]) {
            true => Some(Uniformity::Warp),
            false => has(&["bar.sync", "bar.red", "barrier.sync", "barrier.red", ".cta.sync"])
                .then_some(Uniformity::Block),
        };
    }
    let is_library = |callee: &Symbol<'p>| callee.is(SymbolFlag::System);
    let callees = (node.kind() == Kind::Call).then(|| node.callees())?;
    let callee = callees.first().copied().filter(is_library)?;
    if is_cooperative_groups(callee) {
        let (name, group) = (callee.name(), get_group_name(node));
        let is_query = QUERIES.iter().any(|query| name.starts_with(query));
        let is_narrow = get_tile_size(node).is_some_and(|size| size <= 32);
        let is_of_active = name.contains("coalesced") || group.contains("coalesced");
        let waits = !is_query && group.starts_with(GROUPS) && !is_of_active;
        return waits.then_some(if is_narrow { Uniformity::Warp } else { Uniformity::Block });
    }
    let reach = callee.entity().reach();
    let names = reach.entities.iter().map(|reached| reached.symbol().name());
    let waits = names.filter_map(|name| match name {
        _ if name.starts_with("__syncthreads") || name == "__barrier_sync" => {
            Some(Uniformity::Block)
        }
        "__syncwarp" => Some(Uniformity::Warp),
        _ => (name.starts_with("__") && name.ends_with("_sync")).then_some(Uniformity::Warp),
    });
    let shuffles = reach.assembly.iter().any(|text| text.contains("shfl.sync"));
    waits.min().or(shuffles.then_some(Uniformity::Warp))
}
