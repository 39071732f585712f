//! Which barriers and warp-wide calls some of a kernel's threads may not reach.
//!
//! Each value and each branch gets a [`Uniformity`]. A variable has one for its whole lifetime, and
//! code that is not understood is divergent.

mod frame;
mod ranks;
mod visitor;

use crate::control_flow::syntax::{get_condition, get_loop_parts};
use crate::cuda::collective::{Uniformity, get_participants};
use crate::cuda::kernel::LaunchSummary;
use cudaxform_facts::{Entity, Kind, Node, NodeId, Program, Site};
use rustc_hash::{FxHashMap, FxHashSet};
use visitor::Analysis;

struct DivergentCalls(Vec<NodeId>);

/// Returns the collective calls in `kernel` and its callees that some participants may not reach.
pub fn find_divergent_collective_calls(kernel: Entity<'_>) -> Vec<Node<'_>> {
    let calls = kernel.program.memoize(kernel.id, || DivergentCalls(analyze_kernel(kernel)));
    calls.0.iter().map(|&id| kernel.program.node(id)).collect()
}

/// The branches that some instance or call reaches.
struct DivergentBranches(FxHashMap<Site, Uniformity>);

/// Whether lanes of one warp that reach `branch` together may disagree on its condition, in any
/// instance or call.
pub fn is_divergent_branch(branch: Node<'_>) -> bool {
    get_branch_uniformity(branch) == Uniformity::Divergent
}

/// Returns the widest group of threads in which the condition of `branch` is always uniform.
pub fn get_branch_uniformity(branch: Node<'_>) -> Uniformity {
    let program = branch.program;
    let branches = program.memoize_global(|| find_divergent_branches(program));
    let is_branch = matches!(
        branch.kind(),
        Kind::If | Kind::Switch | Kind::Loop | Kind::Conditional | Kind::Binary
    );
    // Every instance may discard a branch, by an `if constexpr` around it.
    let is_discarded = || {
        let is_constexpr = |it: Node<'_>| {
            it.kind() == Kind::If
                && it.tokens().is_some_and(|all| all.first.next().text() == "constexpr")
        };
        let has_condition = get_condition(branch).is_some_and(|it| it.constant().is_none())
            || branch.kind() == Kind::Loop && get_loop_parts(branch).is_range_based;
        has_condition && !is_constexpr(branch) && branch.ancestors().any(is_constexpr)
    };
    match branches.0.get(&branch.site()) {
        Some(&level) if is_branch => level,
        None if is_branch && is_discarded() => Uniformity::Divergent,
        _ => Uniformity::Block,
    }
}

fn find_divergent_branches(program: &Program) -> DivergentBranches {
    let functions = program.nodes_of(Kind::Function).filter(|it| it.is_most_instantiated());
    let functions = functions.filter_map(|body| Some((body, body.body().and(body.entity())?)));
    let (kernels, others): (Vec<_>, Vec<_>) = functions.partition(|(_, it)| it.is_kernel());
    let unaligned = Analysis { may_have_partial_warps: true, ..Analysis::new(true) };
    let mut analyses = [Analysis::new(false), unaligned, Analysis::new(true)];
    for (body, kernel) in kernels {
        let index = LaunchSummary::get(kernel)
            .map_or(0, |it| usize::from(it.has_whole_rows) + usize::from(it.has_whole_warps));
        analyses[index].call(body, Uniformity::Block, Vec::new());
    }
    let visited: FxHashSet<_> =
        analyses.iter().flat_map(|it| it.known.keys()).map(|key| key.0).collect();
    for (body, function) in others {
        let may_run_on_device = body.is_lambda() || function.execution_space() != "host";
        if may_run_on_device && (!visited.contains(&body.id) || function.is_addressed()) {
            let arguments = vec![Uniformity::Divergent; body.parameters().len()];
            analyses[0].call(body, Uniformity::Divergent, arguments);
        }
    }
    let conditions = analyses.iter().flat_map(|analysis| &analysis.conditions);
    let mut branches = FxHashMap::default();
    for (&id, &level) in conditions {
        let known = branches.entry(program.node(id).site()).or_insert(level);
        *known = level.max(*known);
    }
    DivergentBranches(branches)
}

fn analyze_kernel(kernel: Entity<'_>) -> Vec<NodeId> {
    let launches = LaunchSummary::get(kernel);
    let mut analysis = Analysis {
        may_have_partial_warps: launches.as_ref().is_some_and(|it| it.has_partial_warp),
        ..Analysis::new(launches.is_some_and(|it| it.has_whole_rows))
    };
    let collective_calls =
        kernel.bodies().flat_map(|body| analysis.call(body, Uniformity::Block, Vec::new()).1);
    let skipped = collective_calls.filter(|&(id, control_uniformity)| {
        Some(control_uniformity) > get_participants(kernel.program.node(id))
    });
    skipped.map(|(id, _)| id).collect()
}
