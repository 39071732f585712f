//! Decides which text can be edited, and so where each request is made.

use super::Faults;
use super::draft::{Candidate, Draft, Form, Part, Request};
use crate::change::RefusalReason;
use crate::run::Run;
use cudaxform_facts::{Context, Position, Side};
use rustc_hash::{FxHashMap, FxHashSet};

type Readers = FxHashMap<(Position, Side), FxHashSet<Context>>;
/// The readings in which some request would make the same drafts.
type Offers<'r> = FxHashMap<&'r [Draft], (usize, FxHashSet<Context>)>;
/// Whether all readers of an edge make an offer; a macro may have thousands, and each asks.
type Verdicts = FxHashMap<((Position, Side), Option<usize>), bool>;

/// Why a candidate cannot be made, if it cannot: text in a macro's body or argument can be edited
/// only if every reading of it wants the same edit, and only in the files of the project.
fn check_editability(
    run: &Run<'_>,
    candidate: &Candidate,
    readers: &Readers,
    offers: &Offers<'_>,
    verdicts: &mut Verdicts,
) -> Option<RefusalReason> {
    for draft in &candidate.drafts {
        if let Some(why) = run.files.get_write_restriction(draft.file) {
            let at = Position { file: draft.file, offset: draft.range.start };
            let remedy = match why {
                crate::files::GENERATED => {
                    "change the file that it is generated from by hand, or narrow the rule"
                }
                _ => "widen `--root` or narrow `exclude`, or narrow the rule",
            };
            let reason = format!("this must change too, but its file {why}");
            return Some(RefusalReason::new(at, reason, remedy));
        }
    }
    let context = candidate.context?;
    let offered = offers.get(&candidate.drafts[..]);
    let mut agrees = |edge: &&(Position, Side)| {
        let all_offer = || {
            readers.get(edge).is_none_or(|all| offered.is_some_and(|(_, some)| all.is_subset(some)))
        };
        *verdicts.entry((**edge, offered.map(|(id, _)| *id))).or_insert_with(all_offer)
    };
    let &(at, _) = candidate.edges.iter().find(|edge| !agrees(edge))?;
    let source = run.program.source(at.file);
    let reason = match source.definition_at(at.offset).filter(|_| context.in_definition) {
        Some(definition) => format!(
            "the uses of the macro `{}` do not all need the same edit here",
            String::from_utf8_lossy(source.macro_name(definition))
        ),
        None => "a macro uses this argument in several ways, which do not all need the same edit"
            .to_owned(),
    };
    Some(RefusalReason::new(at, reason, "have the rule match every use, or split the macro"))
}

fn offers<'r>(candidates: impl Iterator<Item = &'r Candidate>) -> Offers<'r> {
    let mut offers = Offers::default();
    for (id, candidate) in candidates.enumerate() {
        if let Some(context) = candidate.context {
            offers.entry(&candidate.drafts).or_insert((id, FxHashSet::default())).1.insert(context);
        }
    }
    offers
}

/// For a request with no candidate: no contiguous text spells the code at `at`.
fn create_unspelled_refusal(run: &Run<'_>, at: Position) -> RefusalReason {
    let source = run.program.source(at.file);
    let reason = match source.definition_at(at.offset).map(|it| source.macro_name(it)) {
        Some(name) => {
            format!("the macro `{}` spells only a part of this code", String::from_utf8_lossy(name))
        }
        None => "a macro spells only a part of this code".to_owned(),
    };
    RefusalReason::new(at, reason, "write the code without the macro")
}

/// Where each chosen replacement starts whose text does not copy the token there.
fn find_replaced_starts(requests: &[Request], choice: &[usize]) -> FxHashSet<Position> {
    let chosen = requests.iter().zip(choice);
    let chosen =
        chosen.filter_map(|(request, &index)| request.candidates.iter().flatten().nth(index));
    let replacements = chosen.flat_map(|candidate| &candidate.drafts).filter(|draft| {
        let copies_start = |part: &Part| {
            matches!(part, Part::Copy { range, .. } if range.contains(&draft.range.start))
        };
        matches!(draft.form, Form::Replacement(_))
            && !draft.parts.is_empty()
            && !draft.parts.iter().any(copies_start)
    });
    replacements.map(|draft| Position { file: draft.file, offset: draft.range.start }).collect()
}

/// An insertion into the definition of a macro does not reach a use that another edit replaces.
fn check_use_remains(
    request: &Request,
    candidate: &Candidate,
    replaced: &FxHashSet<Position>,
) -> Option<RefusalReason> {
    let is_insertion = |draft: &&Draft| matches!(draft.form, Form::Insertion { .. });
    let at_uses = request.candidates.iter().flatten().filter(|it| it.context != candidate.context);
    let mut insertions = at_uses.flat_map(|it| &it.drafts).filter(is_insertion);
    let is_lost = candidate.context.is_some_and(|context| context.in_definition)
        && insertions
            .any(|it| replaced.contains(&Position { file: it.file, offset: it.range.start }));
    is_lost.then(|| RefusalReason::by_hand(request.at, "another edit replaces this use of a macro"))
}

/// Each request's first candidate to which nothing objects, with the changes that it is for.
pub fn choose(
    run: &Run<'_>,
    mut requests: Vec<Request>,
    faults: &mut Faults,
) -> Vec<(Draft, Vec<usize>)> {
    let shared = requests
        .iter()
        .flat_map(|request| request.candidates.iter().flatten())
        .filter(|candidate| candidate.context.is_some());
    let edges: FxHashSet<_> =
        shared.flat_map(|candidate| candidate.edges.iter().copied()).collect();
    let readers = if edges.is_empty() { Readers::default() } else { run.program.readers(&edges) };
    let mut choice = vec![0; requests.len()];
    let mut first_objection: Vec<Option<RefusalReason>> = vec![None; requests.len()];
    // First drop what could not be agreed even if all offered it, then what the others did not pick.
    let mut only_chosen = false;
    loop {
        let standing = requests.iter().zip(&choice).flat_map(|(request, &from)| {
            request.candidates.iter().flatten().skip(from).take(if only_chosen {
                1
            } else {
                usize::MAX
            })
        });
        let offers = offers(standing);
        let (mut verdicts, mut moved) = (Verdicts::default(), false);
        let replaced = find_replaced_starts(&requests, &choice);
        for (index, request) in requests.iter().enumerate() {
            if let Some(obstacle) =
                request.candidates.iter().flatten().nth(choice[index]).and_then(|candidate| {
                    check_editability(run, candidate, &readers, &offers, &mut verdicts)
                        .or_else(|| check_use_remains(request, candidate, &replaced))
                })
            {
                first_objection[index].get_or_insert(obstacle);
                choice[index] += 1;
                moved = true;
            }
        }
        if !moved && only_chosen {
            break;
        }
        only_chosen = !moved;
    }
    let mut drafts = Vec::new();
    for ((request, choice), objection) in requests.iter_mut().zip(choice).zip(first_objection) {
        match request.candidates.iter_mut().flatten().nth(choice) {
            Some(candidate) => drafts
                .extend(candidate.drafts.drain(..).map(|draft| (draft, request.owners.clone()))),
            None => {
                let refusal = objection
                    .or_else(|| {
                        request
                            .candidates
                            .drain(..)
                            .find_map(Result::err)
                            .map(|it| RefusalReason { at: request.at, ..it })
                    })
                    .unwrap_or_else(|| create_unspelled_refusal(run, request.at));
                faults.add(request.owners.iter().copied(), &refusal);
            }
        }
    }
    drafts
}
