//! What the launches of a kernel, and the runtime calls that configure it, have in common.

use crate::{Answer, builds};
use cudaxform_facts::{
    Entity, EntityId, Extent, Kind, Launch, Node, NodeId, Number, Symbol, SymbolFlag,
};
use std::sync::Arc;

pub const WARP_SIZE: i128 = 32;

/// The same for all kernels that share a pointer, and computed once for them.
pub struct LaunchSummary {
    first_kernel: EntityId,
    /// The most threads in a block. None if a block is not constant, or no launch is in view.
    pub largest_block: Option<i128>,
    /// Each launch has a constant grid of one block.
    pub has_single_block: bool,
    /// Each warp of each launch lies within one row of its block.
    pub has_whole_rows: bool,
    /// Each row of each launch is a whole number of warps.
    pub has_whole_warps: bool,
    /// The rows of some launch have a constant length that is no whole number of warps.
    pub has_partial_warp: bool,
}

impl LaunchSummary {
    pub fn get(kernel: Entity<'_>) -> Option<Arc<LaunchSummary>> {
        Some(kernel.program.memoize(kernel.get_signature_group_id()?, || {
            let launches = kernel.possible_launches();
            let for_all = |test: fn(Launch<'_>) -> bool| {
                !launches.is_empty() && launches.iter().copied().all(test)
            };
            let blocks: Option<Vec<_>> = launches.iter().map(|&it| get_size(it, 1)).collect();
            let first = kernel
                .get_signature_group()
                .and_then(|signature_group| signature_group.functions.first().copied());
            LaunchSummary {
                first_kernel: first.unwrap_or(kernel).id,
                largest_block: blocks.and_then(|sizes| sizes.into_iter().max()),
                has_single_block: for_all(|launch| get_size(launch, 0) == Some(1)),
                has_whole_warps: for_all(|launch| {
                    get_extent(launch, 1, 0).is_some_and(|x| x % WARP_SIZE == 0)
                }),
                has_partial_warp: launches
                    .iter()
                    .any(|&launch| get_extent(launch, 1, 0).is_some_and(|x| x % WARP_SIZE != 0)),
                has_whole_rows: for_all(|launch| {
                    let [x, y, z] = [0, 1, 2].map(|axis| get_fixed_extent(launch, 1, axis));
                    x.is_some_and(|x| x % WARP_SIZE == 0) || [y, z] == [Some(1); 2]
                }),
            }
        }))
    }

    pub fn is_first(&self, kernel: Entity<'_>) -> bool {
        self.first_kernel == kernel.id
    }
}

fn get_extent(launch: Launch<'_>, slot: usize, axis: usize) -> Option<i128> {
    match launch.slot(slot)?.extent(axis).value(axis)? {
        Number::Integer(extent) => Some(extent),
        Number::Float(_) => None,
    }
}

/// The constant extent of the grid or the block in `slot`, if no other build can change it.
pub fn get_fixed_extent(launch: Launch<'_>, slot: usize, axis: usize) -> Option<i128> {
    let mut extent = launch.slot(slot)?.extent(axis);
    while let Extent::Field(variable) = extent {
        extent =
            variable.ignore_parentheses_and_casts().get_initializer_if_unmodified()?.extent(axis);
    }
    let may_vary = matches!(extent, Extent::Written(it) if builds::has_unparsed_value(it));
    get_extent(launch, slot, axis).filter(|_| !may_vary)
}

fn get_size(launch: Launch<'_>, slot: usize) -> Option<i128> {
    (0..3).try_fold(1i128, |size, axis| size.checked_mul(get_fixed_extent(launch, slot, axis)?))
}

struct ClusterSettings(Vec<NodeId>);

/// Returns the calls of `cudaFuncSetAttribute` and its kin that may give `kernel` a cluster size.
pub fn find_cluster_settings(kernel: Entity<'_>) -> Vec<Node<'_>> {
    let program = kernel.program;
    let settings = program.memoize_global(|| {
        let setters = ["cudaFuncSetAttribute", "cuFuncSetAttribute", "cuKernelSetAttribute"];
        let symbols = setters.into_iter().flat_map(|name| program.symbols_named(name));
        let names = symbols.filter(|it| it.is(SymbolFlag::System)).flat_map(Symbol::references);
        let calls = names.filter_map(Node::parent).filter(|call| call.kind() == Kind::Call);
        ClusterSettings(
            calls.filter(|&it| sets_cluster_size(it) != Answer::No).map(|it| it.id).collect(),
        )
    });
    let may_name_kernel = |call: &Node<'_>| {
        let named: Vec<_> = call.arguments().flat_map(Node::named_functions).collect();
        named.iter().any(|function| function.entity().id == kernel.id)
            || named.is_empty() && kernel.is_addressed()
    };
    settings.0.iter().map(|&id| program.node(id)).filter(may_name_kernel).collect()
}

fn sets_cluster_size(call: Node<'_>) -> Answer {
    let mut names =
        call.arguments().filter_map(|argument| argument.ignore_parentheses_and_casts().symbol());
    match names.find(|name| {
        name.is(SymbolFlag::System) && name.name().to_lowercase().contains("attribute")
    }) {
        Some(attribute) => {
            attribute.name().to_lowercase().replace('_', "").contains("requiredcluster").into()
        }
        None => Answer::unknown(call, "the attribute is not an enumerator"),
    }
}
