//! Which files include a file between brackets, as in a function's body or in `extern "C"`.

use cudaxform_facts::{FileId, Kind, Position, Program};
use indexmap::IndexSet;
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// By file of the project: the position of each `#include` of it.
struct Includers(FxHashMap<FileId, Vec<Position>>);

fn get_includers(program: &Program) -> Arc<Includers> {
    program.memoize_global(|| {
        let mut includers = FxHashMap::<_, Vec<_>>::default();
        for include in program.nodes_of(Kind::Include) {
            let header = include.symbol().and_then(|it| program.file(it.qualified_name().into()));
            if let Some(header) = header.filter(|&it| !program.source(it).system) {
                includers.entry(header).or_default().push(include.position());
            }
        }
        Includers(includers)
    })
}

/// Whether a bracket of its own file is open at the directive that holds `position`.
fn is_between_brackets(program: &Program, position: Position) -> bool {
    /// By directive: its end, and the number of open brackets.
    struct Depths(Vec<(usize, i32)>);
    let depths = program.memoize(position.file, || {
        let directives = program.source(position.file).list_directive_contexts().into_iter();
        Depths(directives.map(|(it, depth, _)| (it.bytes.end, depth)).collect())
    });
    let index = depths.0.partition_point(|&(end, _)| end < position.offset);
    depths.0.get(index).is_some_and(|&(_, depth)| depth > 0)
}

/// Whether the directive at `position`, or an `#include` that leads to it, is between brackets.
pub fn is_read_between_brackets(program: &Program, position: Position) -> bool {
    let (includers, mut files) = (get_includers(program), IndexSet::new());
    let mut worklist = vec![position];
    while let Some(at) = worklist.pop() {
        if is_between_brackets(program, at) {
            return true;
        }
        worklist.extend(
            includers.0.get(&at.file).filter(|_| files.insert(at.file)).into_iter().flatten(),
        );
    }
    false
}

/// Returns `position` or, if its file is only included between brackets, the outermost `#include`
/// lines that lead to it. Definitions for code at `position` must precede those.
pub fn find_file_scope_users(program: &Program, position: Position) -> Vec<Position> {
    let includers = get_includers(program);
    let (mut positions, mut users, mut next) = (IndexSet::from([position]), Vec::new(), 0);
    while let Some(&at) = positions.get_index(next) {
        next += 1;
        match includers
            .0
            .get(&at.file)
            .filter(|all| all.iter().all(|&it| is_between_brackets(program, it)))
        {
            Some(all) => positions.extend(all),
            None => users.push(at),
        }
    }
    if users.is_empty() { vec![position] } else { users }
}
