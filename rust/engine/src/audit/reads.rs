//! What a rule read must hold in every build: text that could change it is parsed, or is an obstacle.

use super::scan::{self, UnresolvedToken};
use super::words::SoughtWords;
use crate::change::{Change, RefusalReason, Watch};
use crate::fields::Dependency;
use crate::outcome::ParseRequests;
use crate::rules::Rule;
use crate::run::Run;
use cudaxform_analysis::builds;
use cudaxform_analysis::cuda::last_error;
use cudaxform_facts::{Entity, Node, NodeFlag, Position, SymbolFlag};
use indexmap::IndexMap;
use rustc_hash::FxHashMap;

/// A dependency of a field that a rule read while it was tried on `node`.
pub struct FactRead<'p> {
    pub rule: usize,
    pub node: Node<'p>,
    /// None if the rule did not match.
    pub change: Option<usize>,
    pub dependency: Dependency,
}

/// The unparsed text that a dependency involves, and the names whose every spelling it needs.
#[derive(Default)]
struct Requirements<'p> {
    unparsed: Vec<Position>,
    /// Text that is requested too, and is no obstacle if it cannot be parsed.
    optional: Vec<Position>,
    watches: Vec<Watch<'p>>,
}

fn find_requirements<'p>(run: &Run<'p>, dependency: Dependency) -> Requirements<'p> {
    let program = run.program;
    let mut found = Requirements::default();
    match dependency {
        Dependency::Uses { declaration, .. } => {
            found.watches.extend(program.node(declaration).entity().map(Watch::entity));
        }
        Dependency::Definitions(code) => {
            let variants = builds::find_variants(program.node(code));
            let locals = variants.mutable_locals.iter().map(|&id| program.symbol(id).entity());
            found.watches = locals.map(Watch::entity).collect();
            found.unparsed = variants.unparsed;
        }
        Dependency::Body(function) => {
            found.unparsed = builds::find_variants(program.node(function)).unparsed
        }
        // A branch for a library that is not installed must not refuse every check of the project.
        Dependency::LastError => found.optional = last_error::find_unparsed_accesses(program),
        Dependency::Attributes(declaration) => {
            let declarations =
                program.node(declaration).entity().into_iter().flat_map(Entity::declarations);
            found.unparsed.extend(declarations.flat_map(builds::find_unparsed_attributes));
        }
    }
    found.unparsed.retain(|&at| !scan::is_dead(run, at));
    found
}

/// Adds obstacles to changes, and withdraws reports of an absence that is not certain. Returns
/// the obstacles of rules for which it is unknown whether they match.
pub fn check_reads<'p>(
    run: &Run<'p>,
    reads: &[FactRead<'p>],
    changes: &mut [Change<'p>],
    gaps: &mut ParseRequests,
) -> Vec<(usize, RefusalReason)> {
    // The packs that read bodies state their own obstacles for what was not parsed.
    let reads = reads.iter().filter(|read| {
        !(matches!(read.dependency, Dependency::Body(_)) && run.rules.rules[read.rule].from_pack)
    });
    let mut requirements = IndexMap::new();
    for read in reads.clone() {
        requirements
            .entry(read.dependency)
            .or_insert_with(|| find_requirements(run, read.dependency));
    }
    let obstacles = find_obstacles(run, &requirements, gaps);
    let mut undecided = Vec::new();
    for read in reads {
        let rule = &run.rules.rules[read.rule];
        let obstacle = obstacles.get(&read.dependency).cloned();
        let Some(obstacle) = obstacle.or_else(|| check_other_files(run, rule, read)) else {
            continue;
        };
        match (read.change, read.dependency) {
            (Some(change), _) if rule.edits() => changes[change].refuse(obstacle),
            (Some(change), Dependency::Uses { is_absence: true, .. }) => {
                changes[change].messages.clear()
            }
            (None, Dependency::Uses { .. }) if rule.edits() => {
                undecided.push((read.rule, obstacle))
            }
            _ => {}
        }
    }
    undecided
}

/// The first obstacle of each dependency. Requests a parse for all of them.
fn find_obstacles<'p>(
    run: &Run<'p>,
    requirements: &IndexMap<Dependency, Requirements<'p>>,
    gaps: &mut ParseRequests,
) -> FxHashMap<Dependency, RefusalReason> {
    let watches = requirements.values().flat_map(|each| &each.watches);
    let mut words = SoughtWords::default();
    words.literals.extend(watches.map(|watch| watch.name.as_str()));
    let unresolved_tokens = scan::find_unresolved_tokens(run, &words);
    let mut by_word = FxHashMap::<&str, Vec<&UnresolvedToken>>::default();
    unresolved_tokens
        .iter()
        .for_each(|unresolved| by_word.entry(&unresolved.word).or_default().push(unresolved));
    let mut obstacles = FxHashMap::default();
    for (&dependency, Requirements { unparsed, optional, watches }) in requirements {
        for watch in watches {
            let named = by_word.get(watch.name.as_str()).into_iter().flatten();
            for unresolved in named.filter(|unresolved| watch.covers(run.program, unresolved)) {
                gaps.unexplained.push(unresolved.at);
                obstacles.entry(dependency).or_insert_with(|| unresolved.obstacle(run));
            }
        }
        gaps.unexplained.extend(unparsed.iter().chain(optional));
        if let Some(&at) = unparsed.first() {
            let reason =
                "a fact that the rule reads depends on this branch, which could not be parsed";
            let remedy = super::branches::get_branch_remedy(run.program, at);
            obstacles.insert(dependency, RefusalReason::new(at, reason, remedy));
        }
    }
    obstacles
}

/// With one file in view, the uses of something that other files declare too are not all known.
fn check_other_files(run: &Run<'_>, rule: &Rule, read: &FactRead<'_>) -> Option<RefusalReason> {
    let Dependency::Uses { declaration, .. } = read.dependency else { return None };
    let entity = run.program.node(declaration).entity().filter(|_| run.scope.one_file)?;
    // Files that disagree about a signature or a name fail to link.
    let fails_to_link = rule.steps.iter().any(|step| {
        matches!(
            step.op.name,
            "add-param"
                | "remove-param"
                | "bundle-params"
                | "param-to-template"
                | "rename"
                | "pass-down"
        )
    });
    let main_file = *run.program.parses.first()?.files.first()?;
    let is_shared = entity.declarations().any(|node| node.position().file != main_file)
        || !entity.declarations().any(|node| node.is(NodeFlag::Definition));
    (entity.any(SymbolFlag::External) && is_shared && !fails_to_link).then(|| {
        let name = entity.symbol().name();
        let reason =
            format!("the rule reads the uses of `{name}`, and other files may have more of them");
        RefusalReason::new(
            read.node.position(),
            reason,
            "use the `cudaxform` command, which sees the whole project",
        )
    })
}
