//! Barriers and warp-wide calls in which threads may meet from different paths.
//!
//! A call is safe if its participants cannot disagree on a branch around it, or if those that skip
//! it reach no call that it could meet. Any other call is split.

use super::collective::{Uniformity, get_participants, get_tile_size};
use super::uniformity::get_branch_uniformity;
use crate::calls::{find_calls, get_library_callee};
use crate::control_flow::syntax::{
    get_condition, get_evaluated_nodes, get_jump_target, get_keyword,
};
use cudaxform_facts::{Kind, Node, NodeId, Number, Program, Role, Symbol, SymbolKind};
use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxHashMap, FxHashSet};

/// The lanes that a warp-wide call names.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Mask<'p> {
    Constant(u32),
    /// A tile of this many lanes, or of a number that is not known.
    Tile(Option<u32>),
    Variable(Symbol<'p>),
    Expression(String),
}

/// What the calls that threads may meet in have in common.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Collective<'p> {
    Barrier,
    Warp(&'p str, Mask<'p>),
}

struct SplitCalls(FxHashSet<NodeId>);

/// Whether some participants may skip the call or assembly `node`, and reach one that it meets on
/// NVIDIA's GPUs: any barrier, or the same warp-wide call with the same mask.
pub fn is_split_across_branches(node: Node<'_>) -> bool {
    node.program.memoize_global(|| find_split_calls(node.program)).0.contains(&node.id)
}

fn classify_mask(mask: Node<'_>) -> Option<Mask<'_>> {
    let name = mask.ignore_parentheses_and_casts();
    let value = name.get_initializer_if_unmodified().unwrap_or(mask);
    match (mask.constant().or(value.constant()), mask.variable()) {
        (Some(Number::Integer(bits)), _) => Some(Mask::Constant(bits as u32)),
        (_, Some(variable)) => Some(Mask::Variable(variable)),
        _ if mask.tokens().is_none() => Some(Mask::Constant(u32::MAX)),
        _ if get_library_callee(name).is_some_and(|it| it.name() == "__activemask") => None,
        _ => mask.text().map(Mask::Expression),
    }
}

fn classify_call(call: Node<'_>) -> Option<Collective<'_>> {
    if call.kind() == Kind::Asm {
        return (get_participants(call)? == Uniformity::Block).then_some(Collective::Barrier);
    }
    let callee = get_library_callee(call)?;
    let (name, scope) = (callee.name(), callee.scope());
    match name {
        _ if name.starts_with("__syncthreads") || scope.starts_with("cub::Block") => {
            Some(Collective::Barrier)
        }
        _ if name == "__syncwarp" || name.starts_with("__") && name.ends_with("_sync") => {
            Some(Collective::Warp(name, classify_mask(call.arguments().next()?)?))
        }
        _ if scope.starts_with("cub::Warp") => Some(Collective::Warp(name, Mask::Tile(None))),
        _ if !scope.starts_with("cooperative_groups::") => None,
        _ => match get_participants(call)? {
            Uniformity::Block => Some(Collective::Barrier),
            _ => Some(Collective::Warp(name, Mask::Tile(get_tile_size(call)))),
        },
    }
}

fn find_split_calls(program: &Program) -> SplitCalls {
    let mut groups = IndexMap::<_, Vec<_>>::new();
    for call in program.nodes_of(Kind::Call).chain(program.nodes_of(Kind::Asm)) {
        if let Some(collective) = classify_call(call) {
            groups.entry(collective).or_default().push(call);
        }
    }
    let split = groups.into_iter().flat_map(|(collective, calls)| {
        let mut group = Group::new(collective, &calls);
        calls.into_iter().filter(move |&call| group.is_split(call))
    });
    SplitCalls(split.map(|call| call.id).collect())
}

/// Returns each node around `node` in its function, with the child of it that holds `node`.
fn list_enclosing_nodes(node: Node<'_>) -> impl Iterator<Item = (Node<'_>, Node<'_>)> {
    let ancestors = node.ancestors().take_while(|outer| outer.kind() != Kind::Function);
    ancestors.zip(std::iter::once(node).chain(node.ancestors()))
}

/// The calls that may meet each other.
struct Group<'p> {
    collective: Collective<'p>,
    /// Those calls and the calls that lead to them, sorted.
    sites: Vec<NodeId>,
    /// By function: each jump that only some participants take, with the branch that selects it.
    jumps: FxHashMap<Node<'p>, Vec<(Node<'p>, Node<'p>)>>,
    split_sites: FxHashMap<Node<'p>, bool>,
}

impl<'p> Group<'p> {
    fn new(collective: Collective<'p>, calls: &[Node<'p>]) -> Self {
        let (sites, jumps, split_sites) = Default::default();
        let mut group = Group { collective, sites, jumps, split_sites };
        group.sites = group.add_callers(calls.iter().copied()).iter().map(|it| it.id).collect();
        group.sites.sort_unstable();
        group
    }

    /// Returns `nodes` and the calls that lead to them. A local mask means nothing to a caller.
    fn add_callers(&self, nodes: impl IntoIterator<Item = Node<'p>>) -> IndexSet<Node<'p>> {
        let follows_callers = match &self.collective {
            Collective::Warp(_, Mask::Variable(mask)) => mask.kind() != SymbolKind::Variable,
            collective => !matches!(collective, Collective::Warp(_, Mask::Expression(_))),
        };
        let (mut sites, mut functions) = (IndexSet::from_iter(nodes), FxHashSet::default());
        let mut next = 0;
        while let Some(site) = sites.get_index(next).filter(|_| follows_callers) {
            next += 1;
            let function = site.enclosing_body().and_then(Node::entity);
            let function = function.filter(|&it| !it.is_kernel() && functions.insert(it));
            sites.extend(function.into_iter().flat_map(find_calls));
        }
        sites
    }

    fn is_split(&mut self, call: Node<'p>) -> bool {
        self.add_callers([call]).into_iter().any(|site| {
            if let Some(&known) = self.split_sites.get(&site) {
                return known;
            }
            let is_split = self.is_split_by_branch(site) || self.is_split_by_jump(site);
            *self.split_sites.entry(site).or_insert(is_split)
        })
    }

    /// Whether the participants may disagree on the condition of `branch`.
    fn diverges_at(&self, branch: Node<'p>) -> bool {
        match (&self.collective, get_branch_uniformity(branch)) {
            (Collective::Barrier, uniformity) => uniformity != Uniformity::Block,
            (Collective::Warp(_, Mask::Variable(mask)), _) if is_ballot_of(*mask, branch) => false,
            (_, uniformity) => uniformity == Uniformity::Divergent,
        }
    }

    /// Returns the branches around `node` that only some participants take, each with the arm of `node`.
    fn find_divergent_arms(&self, node: Node<'p>) -> impl Iterator<Item = (Node<'p>, Node<'p>)> {
        list_enclosing_nodes(node).filter(|&(outer, inner)| {
            let is_selected = get_condition(outer).is_some_and(|it| it.id < inner.id)
                || outer.kind() == Kind::Loop && inner.role() == Role::Body;
            is_selected && self.diverges_at(outer)
        })
    }

    fn find_sites_in(&self, code: Node<'p>) -> impl Iterator<Item = Node<'p>> {
        let later = &self.sites[self.sites.partition_point(|&id| id < code.id)..];
        later.iter().map(move |&id| code.program.node(id)).take_while(move |&it| code.contains(it))
    }

    fn has_site_in(&self, code: Node<'p>) -> bool {
        self.find_sites_in(code).next().is_some()
    }

    /// Whether a mask names the same lanes in each iteration of a loop, whichever of them run it.
    fn meets_next_iteration(&self) -> bool {
        matches!(
            self.collective,
            Collective::Barrier
                | Collective::Warp(_, Mask::Constant(u32::MAX) | Mask::Tile(Some(32)))
        )
    }

    /// Whether a site may run after `statement`, in its function or after that returns.
    fn has_site_after(&self, statement: Node<'p>) -> bool {
        let mut enclosing =
            self.add_callers([statement]).into_iter().flat_map(list_enclosing_nodes);
        enclosing.any(|(outer, inner)| match outer.kind() {
            Kind::Loop => {
                !outer.runs_once() && self.meets_next_iteration() && self.has_site_in(outer)
            }
            Kind::If | Kind::Conditional if get_condition(outer) != Some(inner) => false,
            _ => {
                let next =
                    inner.next_sibling().map(|it| self.sites.partition_point(|&id| id < it.id));
                next.and_then(|it| self.sites.get(it))
                    .is_some_and(|&id| outer.contains(outer.program.node(id)))
            }
        })
    }

    fn is_split_by_branch(&self, site: Node<'p>) -> bool {
        self.find_divergent_arms(site).any(|(branch, arm)| {
            let has_site_in_other_arm = match branch.kind() {
                Kind::Switch => {
                    let get_label = |node: Node<'p>| {
                        arm.children()
                            .filter(|it| it.kind() == Kind::Label && it.id < node.id)
                            .last()
                    };
                    self.find_sites_in(arm).any(|other| get_label(other) != get_label(site))
                }
                Kind::Loop => false,
                _ => branch
                    .children()
                    .skip_while(|&it| Some(it) != get_condition(branch))
                    .skip(1)
                    .any(|it| it != arm && self.has_site_in(it)),
            };
            has_site_in_other_arm || self.has_site_after(branch)
        })
    }

    fn is_split_by_jump(&mut self, site: Node<'p>) -> bool {
        let Some(function) = site.enclosing_body() else { return false };
        if !self.jumps.contains_key(&function) {
            let jumps = get_evaluated_nodes(function)
                .filter(|it| matches!(it.kind(), Kind::Return | Kind::Jump));
            let jumps =
                jumps.filter_map(|it| Some((it, self.find_divergent_arms(it).next()?.0))).collect();
            self.jumps.insert(function, jumps);
        }
        self.jumps[&function].iter().any(|&(jump, branch)| {
            let keyword = get_keyword(jump);
            let target =
                get_jump_target(jump).filter(|_| jump.kind() == Kind::Jump).unwrap_or(function);
            let scope = if keyword == "goto" { function } else { target };
            let is_repeated = |(outer, _): (Node<'p>, _)| {
                outer.kind() == Kind::Loop
                    && !outer.runs_once()
                    && outer.contains(site)
                    && scope.contains(outer)
            };
            let precedes = jump.id < site.id
                || keyword != "continue" && list_enclosing_nodes(jump).any(is_repeated);
            // A branch outside `scope` has selected `site` too, and one around `site` is its own.
            let skips_site = precedes
                && scope.contains(site)
                && scope.contains(branch)
                && !branch.contains(site);
            skips_site
                && (self.has_site_in(branch)
                    || match keyword {
                        "goto" => {
                            target.id < site.id
                                || target.id > site.id
                                    && (self.has_site_in(target) || self.has_site_after(target))
                        }
                        "continue" => self.meets_next_iteration() || self.has_site_after(target),
                        "break" => self.has_site_after(target),
                        _ => function.body().is_some_and(|body| self.has_site_after(body)),
                    })
        })
    }
}

/// Whether `mask` is a vote on the condition of `branch`, and so names no lane that skips its first arm.
fn is_ballot_of(mask: Symbol<'_>, branch: Node<'_>) -> bool {
    let vote = mask.declaration_near(branch).and_then(Node::initializer);
    let vote =
        vote.filter(|&it| get_library_callee(it).is_some_and(|it| it.name() == "__ballot_sync"));
    let predicate = vote.and_then(|it| it.arguments().nth(1)?.text());
    predicate.is_some() && predicate == get_condition(branch).and_then(Node::text)
}
