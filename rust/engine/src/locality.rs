//! What makes a run on a few files depend on the rest of the project.

use crate::change::Change;
use crate::fields::{has_record, is_defined_elsewhere};
use crate::outcome::ParseRequests;
use crate::rules::Rules;
use cudaxform_facts::{Entity, Kind, Node, NodeFlag, Program, SymbolFlag, SymbolKind};
use indexmap::IndexSet;

/// Notes what the matches themselves make depend on other files.
pub fn of_matches(
    program: &Program,
    rules: &Rules,
    changes: &[Change<'_>],
    gaps: &mut ParseRequests,
) {
    let edited = changes.iter().filter(|change| rules.rules[change.rule].edits());
    let subjects: IndexSet<_> = edited.filter_map(|change| subject(change.node)).collect();
    gaps.is_far_reaching |= subjects.iter().any(|subject| is_addressed_function(*subject))
        || changes
            .iter()
            .any(|change| is_defined_elsewhere(change.node) || has_record(change.node))
        || program.nodes_of(Kind::Variable).any(is_constant_from_elsewhere);
    gaps.subjects.extend(subjects.into_iter().map(|subject| {
        let files = subject.declarations().map(|node| node.position().file);
        (subject.symbol().name().to_owned(), files.collect())
    }));
}

/// What a match declares, or the function whose parameter it is, if other files can name that.
fn subject(node: Node<'_>) -> Option<Entity<'_>> {
    let declaration = Some(node.owner().unwrap_or(node)).filter(|node| node.is_declaration());
    declaration?.entity().filter(|entity| !entity.any(SymbolFlag::Local))
}

/// Its address may go to any file, also as a `void *` that no declaration ties to it.
fn is_addressed_function(entity: Entity<'_>) -> bool {
    entity.symbol().kind() == SymbolKind::Function && entity.is_addressed()
}

/// Its definition would give expressions a value.
fn is_constant_from_elsewhere(variable: Node<'_>) -> bool {
    !variable.is(NodeFlag::Definition)
        && variable.ty().is_const()
        && variable.initializer().is_none()
        && variable.entity().is_some_and(|constant| {
            constant.definitions().next().is_none()
                && constant.symbols().any(|symbol| symbol.references().next().is_some())
        })
}
