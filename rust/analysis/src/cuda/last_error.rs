//! The runtime's last error, which every failed call sets and `cudaGetLastError` reads and clears.

use super::checks::{ProjectChecks, READERS, find_reads};
pub use super::error_use::ErrorUse;
use super::error_use::{
    FailurePath, Handling, classify_result, is_discarded, is_library_function, is_throw, is_try,
};
use super::status::{RUNTIME_STATUS, get_status_type, may_fail_normally};
use crate::calls::ReachingNodes;
use crate::control_flow::labels::{BOUNDARY, LabelProblem, Labels, propagate_labels};
use cudaxform_facts::{Kind, Node, NodeId, Position, Program, Role, Symbol, SymbolFlag};
use petgraph::Direction;
use rustc_hash::{FxHashMap, FxHashSet};

const DISCARDED: Labels = 2;
const FATAL: Labels = 4;
const THROWN: Labels = 8;
const HANDLED: Labels = 16;

/// Functions that only synchronize or mark time, and so may stand between a launch and its check.
#[rustfmt::skip]
const MARKERS: [&str; 9] = [
    "cudaDeviceSynchronize", "cudaThreadSynchronize", "cudaStreamSynchronize",
    "cudaStreamSynchronize_ptsz", "cudaEventRecord", "cudaEventRecord_ptsz", "cudaEventSynchronize",
    "nvtxRangePop", "cudaGetLastError",
];

fn find_runtime_calls(program: &Program) -> impl Iterator<Item = Node<'_>> {
    program.nodes_of(Kind::Call).filter(|&call| get_status_type(call) == Some(RUNTIME_STATUS))
}

/// Where the project's checks only print, an error that one of them prints counts as checked.
fn classify_in_project(call: Node<'_>) -> Handling<'_> {
    let (handling, convention) = (classify_result(call), ProjectChecks::get(call.program).usage);
    match handling.usage {
        ErrorUse::Reported if convention == ErrorUse::Reported => ErrorUse::Fatal.into(),
        _ => handling,
    }
}

/// Finds the reads of the last error that may be the next.
struct NextReads<'p>(FxHashMap<Node<'p>, Labels>);

impl<'p> LabelProblem<'p> for NextReads<'p> {
    const DIRECTION: Direction = Direction::Incoming;

    /// A new check before a `try` would throw past its handlers.
    fn cross_start(&self, node: Node<'p>, labels: Labels) -> Labels {
        if labels & THROWN != 0 && is_try(node) { labels | HANDLED } else { labels }
    }

    fn cross_end(&self, node: Node<'p>, labels: Labels) -> Labels {
        match self.0.get(&node) {
            Some(&DISCARDED) if !clears_error(node) => labels,
            read => read.copied().unwrap_or(labels),
        }
    }
}

fn clears_error(call: Node<'_>) -> bool {
    call.kind() == Kind::Call
        && call.symbol().is_some_and(|it| is_library_function(it, &["cudaGetLastError"]))
}

/// What the program does with the error of a launch or a runtime call, when it next reads the
/// last error. `Fatal` holds on every path. None if it may never read it.
pub fn classify_launch_error(launch: Node<'_>) -> Option<ErrorUse> {
    struct ReadLabels(FxHashMap<NodeId, Labels>);
    let program = launch.program;
    let all = program.memoize_global(|| {
        let convention = ProjectChecks::get(program).usage;
        let get_label = |read| match classify_in_project(read).usage {
            ErrorUse::Discarded => DISCARDED,
            ErrorUse::Fatal => FATAL,
            ErrorUse::Thrown if convention == ErrorUse::Thrown => THROWN,
            _ => HANDLED,
        };
        let problem = NextReads(find_reads(program).map(|it| (it, get_label(it))).collect());
        let nodes = program.launches().map(|it| it.node).chain(find_runtime_calls(program));
        let has_reads = !problem.0.is_empty();
        ReadLabels(propagate_labels(&problem, nodes.take_while(|_| has_reads)))
    });
    match *all.0.get(&launch.id)? {
        labels if labels & HANDLED != 0 => Some(ErrorUse::Handled),
        labels if labels & DISCARDED != 0 => Some(ErrorUse::Discarded),
        labels => (labels != 0 && labels & BOUNDARY == 0).then_some(ErrorUse::Fatal),
    }
}

/// The unparsed words that may read the last error, or handle the failure of a call that sets it.
pub fn find_unparsed_accesses(program: &Program) -> Vec<Position> {
    let reads = ReachingNodes::compute(find_reads(program));
    let is_reader = |word: &str| READERS.contains(&word);
    let mut positions = program.filter_skipped_words(|word| {
        let mut bodies = program.symbols_named(word).flat_map(|it| it.entity().bodies());
        let mut macros = program.find_macro_definitions(word.as_bytes());
        is_reader(word)
            || word == "cudaSuccess"
            || word.starts_with("cudaError")
            || bodies.any(|it| reads.is_reached_by(it))
            || macros.any(|it| it.get_body_words().flat_map(str::from_utf8).any(is_reader))
    });
    positions.retain(|&at| crate::builds::can_be_enabled(program, at));
    positions
}

/// Whether `statements` start with a check of the last error. Markers may precede it.
pub fn starts_with_check<'p>(mut statements: impl Iterator<Item = Node<'p>>) -> bool {
    struct Calls {
        checks: ReachingNodes,
        markers: ReachingNodes,
    }
    let verdict = statements.find_map(|statement| {
        let program = statement.program;
        let calls = program.memoize_global(|| {
            let is_used = |read: &Node<'_>| classify_result(*read).usage != ErrorUse::Discarded;
            let markers = MARKERS.iter().flat_map(|name| program.symbols_named(name));
            Calls {
                checks: ReachingNodes::compute(find_reads(program).filter(is_used)),
                markers: ReachingNodes::compute(markers.flat_map(Symbol::references)),
            }
        });
        // The definition of a lambda does not run it.
        let is_stored =
            |it: Node<'_>| it.kind() == Kind::Lambda && it.converted().role() == Role::Init;
        let mut checks = calls.checks.find_in(statement);
        let is_check = checks.any(|check| {
            !std::iter::once(check)
                .chain(check.ancestors())
                .take_while(|&it| it != statement)
                .any(is_stored)
        });
        (is_check || !calls.markers.is_reached_by(statement)).then_some(is_check)
    });
    verdict.unwrap_or(false)
}

/// Finds where the last error may be one that the program has survived.
#[derive(Default)]
struct StaleErrors<'p> {
    /// The error is set at the start of these branches and handlers.
    branches: FxHashSet<Node<'p>>,
    /// It may be set after these calls.
    calls: FxHashSet<Node<'p>>,
}

impl<'p> LabelProblem<'p> for StaleErrors<'p> {
    const DIRECTION: Direction = Direction::Outgoing;

    /// After a `throw`, the error is set again at the handlers.
    fn cross_start(&self, node: Node<'p>, labels: Labels) -> Labels {
        match labels {
            _ if is_throw(node) => 0,
            _ if self.branches.contains(&node) => labels | HANDLED,
            _ => labels,
        }
    }

    fn cross_end(&self, node: Node<'p>, labels: Labels) -> Labels {
        match labels {
            _ if self.calls.contains(&node) => labels | HANDLED,
            _ if clears_error(node) => 0,
            _ => labels,
        }
    }
}

impl<'p> StaleErrors<'p> {
    fn collect(program: &'p Program) -> StaleErrors<'p> {
        let (mut sources, mut is_thrown) = (StaleErrors::default(), false);
        for call in find_runtime_calls(program).filter(|&it| !clears_error(it)) {
            let is_library = call.callees().iter().any(|it| it.is(SymbolFlag::System));
            let name = call.symbol().map_or("", Symbol::qualified_name);
            // A query that is not ready sets no error.
            if is_library && name.contains("Query") {
                continue;
            }
            let Handling { usage, path } = classify_in_project(call);
            is_thrown |= usage == ErrorUse::Thrown;
            match (usage, path) {
                (ErrorUse::Fatal | ErrorUse::Thrown, _) | (_, FailurePath::Caller) => {}
                (ErrorUse::Discarded, _) if READERS.contains(&name) => {}
                (ErrorUse::Discarded, _) if is_library && !is_failure_expected(call) => {}
                (_, FailurePath::Branch(branch)) => sources.branches.extend([branch]),
                _ => sources.calls.extend((!is_cleared_next(call)).then_some(call)),
            }
        }
        let blocks = program.nodes_of(Kind::Other).filter(|&it| is_thrown && is_try(it));
        sources.branches.extend(blocks.flat_map(|it| it.children_as(Role::Body).skip(1)));
        sources
    }
}

/// A cast to `void` says that the program accepts a failure. That of clean-up is not expected.
fn is_failure_expected(call: Node<'_>) -> bool {
    let name = call.symbol().map_or("", Symbol::qualified_name);
    may_fail_normally(call)
        || !is_discarded(call) && !name.contains("Free") && !name.contains("Destroy")
}

/// Whether the statement of `call`, or an `if` after it, clears the last error.
fn is_cleared_next(call: Node<'_>) -> bool {
    let statement = call.statement();
    let next = statement.and_then(Node::next_sibling).filter(|it| it.kind() == Kind::If);
    let mut nodes = statement.into_iter().chain(next).flat_map(Node::subtree);
    nodes.any(|it| it.id > call.id && clears_error(it))
}

/// Whether `launch`, or another expansion or instance of its text, may run after a call whose
/// failure the program has survived and has not cleared.
pub fn may_follow_handled_error(launch: Node<'_>) -> bool {
    struct LaunchesAfterError(FxHashSet<Position>);
    let program = launch.program;
    let get_spelling = |it: Node<'_>| it.get_primary_token().spelling().unwrap_or(it.position());
    let spellings = program.memoize_global(|| {
        let problem = StaleErrors::collect(program);
        let has_sources = !problem.branches.is_empty() || !problem.calls.is_empty();
        let launches = || program.launches().map(|it| it.node).take_while(|_| has_sources);
        let nodes = launches().chain(find_reads(program)).chain(problem.calls.iter().copied());
        let nodes = nodes.chain(problem.branches.iter().copied()).take_while(|_| has_sources);
        let labels = propagate_labels(&problem, nodes);
        let is_stale = |it: &Node<'_>| labels.get(&it.id).is_some_and(|it| it & HANDLED != 0);
        LaunchesAfterError(launches().filter(is_stale).map(get_spelling).collect())
    });
    spellings.0.contains(&get_spelling(launch))
}
