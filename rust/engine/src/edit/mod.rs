//! From intents to edits. These stages know no rule and no op.
//!
//! Intents on one list or one statement are composed into a request. A request has a candidate for
//! each piece of text in which it could be made. One candidate is chosen, and the chosen drafts
//! are woven into each file.

mod alignment;
mod anchor;
mod arrays;
mod draft;
mod fold;
mod helper_header;
mod helpers;
mod layout;
mod line_numbers;
mod lines;
mod lists;
mod owner;
mod place;
mod platform_header;
mod present;
mod reread;
mod signatures;
mod statements;
mod style;
mod variables;
mod weave;
mod writer;

pub use anchor::{is_between_collapsed_loops, statement_of};

use crate::change::{Change, Intent};
use crate::outcome::Rewrite;
use crate::run::Run;
use crate::source_map::SourceMap;
use draft::Request;
use owner::{Faults, INSTANCES_DIFFER, OwnedIntent, Owner, add_once};

pub struct Written {
    pub rewrites: Vec<Rewrite>,
    pub source_map: SourceMap,
    /// By change: it has an edit among the rewrites.
    pub edited: Vec<bool>,
    /// By group of changes.
    pub refused: Vec<bool>,
}

/// Writes every group of changes that is whole. Refusing one may refuse another that needed its
/// agreement, so this repeats until nothing more is refused.
pub fn write<'p>(run: &Run<'p>, changes: &mut [Change<'p>], groups: &[usize]) -> Written {
    loop {
        let mut refused = vec![false; changes.len()];
        changes
            .iter()
            .zip(groups)
            .for_each(|(change, &group)| refused[group] |= !change.obstacles.is_empty());
        let standing = changes.iter().enumerate().filter(|&(index, _)| !refused[groups[index]]);
        let requested = standing.flat_map(|(change, each)| {
            each.intents
                .iter()
                .map(move |(step, intent)| (Owner { change, step: *step }, intent.clone()))
        });
        let mut faults = Faults::default();
        let requested: Vec<_> = requested.collect();
        let header = helpers::rewrite_header(run, &requested);
        let definitions = run.rules.helper_header.as_ref();
        let definitions =
            definitions.and_then(|it| platform_header::rewrite_header(it, &requested));
        let slots = reread::slots(&requested);
        let requests = lower(run, changes, requested, &mut faults);
        let mut edited = vec![false; changes.len()];
        let rule_of = |change: usize| run.rules.rules[changes[change].rule].id.as_str();
        let drafts = if faults.0.is_empty() {
            place::choose(run, requests, &mut faults)
        } else {
            Vec::new()
        };
        reread::check(&slots, &drafts, &mut faults);
        if faults.0.is_empty() {
            let (mut rewrites, source_map) =
                weave::merge_edits(run, drafts, &rule_of, &mut edited, &mut faults);
            if faults.0.is_empty() {
                let (definitions, owners) = definitions.unzip();
                owners.into_iter().flatten().for_each(|change| edited[change] = true);
                helpers::merge_header(&mut rewrites, definitions);
                helpers::merge_header(&mut rewrites, header);
                return Written { rewrites, source_map, edited, refused };
            }
        }
        faults.0.into_iter().for_each(|(change, obstacle)| changes[change].refuse(obstacle));
    }
}

fn lower<'p>(
    run: &Run<'p>,
    changes: &[Change<'p>],
    mut requested: Vec<OwnedIntent<'p>>,
    faults: &mut Faults,
) -> Vec<Request> {
    arrays::expand(run, &mut requested, faults);
    signatures::update_parameter_types(&mut requested);
    fold::slots_into_replacements(&mut requested);
    let mut requests = lists::requests(run, &requested, faults);
    requests.extend(statements::requests(run, changes, &requested, faults));
    requests.extend(helpers::requests(run, &requested));
    // All users of a header in one file share the `#include` that the first of them needs.
    let mut first_users = rustc_hash::FxHashMap::default();
    for (_, intent) in &requested {
        if let Intent::Include { user, header } = intent {
            let first = first_users.entry((user.file, header)).or_insert(*user);
            *first = (*first).min(*user);
        }
    }
    let mut opening_changes = rustc_hash::FxHashSet::default();
    for (owner, intent) in &requested {
        let (at, candidates) = match intent {
            Intent::Replace { tokens, home, text, rank } => {
                (tokens.first.position(), draft::replacements(*tokens, *home, text, *rank))
            }
            Intent::Respell { at, length, name } => {
                (*at, vec![Ok(draft::respell(*at, *length, name))])
            }
            Intent::Comment { at, length, text } => {
                (*at, vec![Ok(draft::replace_comment(*at, *length, text))])
            }
            Intent::Invocation { node, text } => {
                (node.position(), Vec::from_iter(draft::replace_invocation(*node, text)))
            }
            Intent::Delete { tokens } => {
                // A macro that gives just these tokens stays as it is, and its use goes.
                let mut candidates = draft::deletions(*tokens, tokens.first);
                candidates.sort_by_key(|it| it.as_ref().is_ok_and(|it| it.context.is_some()));
                (tokens.first.position(), candidates)
            }
            Intent::Suffix { token, text } => {
                (token.position(), Vec::from_iter(draft::suffix(*token, text)))
            }
            Intent::Prefix { token, text } => (token.position(), draft::prefixes(*token, text)),
            Intent::Inside { block, when, text } => {
                (block.position(), lines::inside(run, *block, *when, text))
            }
            Intent::Lines { tokens, when, text } => {
                // An `#endif` that is already there closes another conditional than a new `#if`.
                let plain = text.plain();
                let is_required = plain == "#endif" && opening_changes.contains(&owner.change);
                let attempts = lines::around(run, *tokens, *when, text, is_required);
                let is_added = attempts.iter().flatten().any(|it| !it.drafts.is_empty());
                opening_changes
                    .extend((is_added && plain.starts_with("#if")).then_some(owner.change));
                (tokens.first.position(), attempts)
            }
            Intent::Include { user, header } => {
                (*user, vec![Ok(lines::include(run, first_users[&(user.file, header)], header))])
            }
            Intent::List { .. }
            | Intent::Statement { .. }
            | Intent::Head { .. }
            | Intent::Array { .. }
            | Intent::Definition { .. }
            | Intent::Helper { .. } => continue,
        };
        requests.push(Request { owners: vec![owner.change], at, candidates });
    }
    requests
}
