//! Composes all that is wanted of one comma-separated list.

use super::draft::{self, Attempt, Candidate, Draft, Form, Request};
use super::writer::Writer;
use super::{Faults, INSTANCES_DIFFER, OwnedIntent, Owner, add_once, layout};
use crate::change::{Intent, Item, Rank, RefusalReason};
use crate::run::Run;
use crate::text::Text;
use cudaxform_facts::{Edge, List, Position, Side, Tok, Tokens, lex};
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use std::collections::BTreeMap;

/// What is wanted at one index.
#[derive(Default)]
struct Slot<'p> {
    inserted: Vec<(Owner, Text<'p>)>,
    set: Vec<(Owner, Text<'p>)>,
    filled: Vec<(Owner, Text<'p>)>,
    removed: Vec<Owner>,
}

pub fn requests<'p>(
    run: &Run<'p>,
    requested: &[OwnedIntent<'p>],
    faults: &mut Faults,
) -> Vec<Request> {
    let mut lists =
        IndexMap::<Tok<'p>, (&List<'p>, BTreeMap<usize, Slot<'p>>), FxBuildHasher>::default();
    for (owner, intent) in requested {
        let Intent::List { list, index, item } = intent else { continue };
        let (_, slots) = lists.entry(list.open).or_insert_with(|| (list, BTreeMap::new()));
        let edits_elsewhere = slots.iter().any(|(other, slot)| {
            other != index
                && (slot.removed.contains(owner) || slot.inserted.iter().any(|(by, _)| by == owner))
        });
        let slot = slots.entry(*index).or_default();
        let added = match item.clone() {
            Item::Insert(_) | Item::Remove if edits_elsewhere => Err(INSTANCES_DIFFER),
            Item::Insert(text) => add_once(&mut slot.inserted, *owner, text),
            Item::Set(text) => add_once(&mut slot.set, *owner, text),
            Item::Fill(text) => add_once(&mut slot.filled, *owner, text),
            Item::Remove | Item::RemoveAmongOthers => {
                slot.removed.push(*owner);
                Ok(())
            }
        };
        if let Err(reason) = added {
            faults.add([owner.change], &RefusalReason::by_hand(list.open.position(), reason));
        }
        if slot.set.iter().any(|(_, text)| *text != slot.set[0].1) {
            let texts: Vec<_> =
                slot.set.iter().map(|(_, text)| format!("`{}`", text.plain())).collect();
            let reason = format!("rules want different text in one slot: {}", texts.join(" and "));
            faults.add(
                slot.set.iter().map(|(owner, _)| owner.change),
                &RefusalReason::new(
                    list.open.position(),
                    reason,
                    "narrow one of the rules with `where`",
                ),
            );
        }
    }
    lists.into_values().flat_map(|(list, slots)| compose(run, list, &slots)).collect()
}

fn compose<'p>(run: &Run<'p>, list: &List<'p>, slots: &BTreeMap<usize, Slot<'p>>) -> Vec<Request> {
    let count = list.items.len();
    let is_kept = |index: usize| slots.get(&index).is_none_or(|slot| slot.removed.is_empty());
    let next_kept = |from: usize| (from..count).find(|&index| is_kept(index));
    let mut requests = Vec::new();
    let mut request = |owners: Vec<usize>, candidates| {
        requests.push(Request { owners, at: list.close.position(), candidates })
    };
    let mut additions = BTreeMap::<Option<usize>, Vec<&(Owner, Text<'p>)>>::new();
    for (&index, slot) in slots {
        additions.entry(next_kept(index)).or_default().extend(&slot.inserted);
        let Some(item) = list.items.get(index) else {
            additions
                .entry(None)
                .or_default()
                .extend(slot.set.iter().chain(&slot.filled).take(usize::from(is_kept(index))));
            continue;
        };
        if !is_kept(index) {
            let tokens = match next_kept(index) {
                Some(_) => item.first.through(item.last.next()),
                None if index > 0 => item.first.previous().through(item.last),
                None => *item,
            };
            let mut candidates = match remove_only_variadic_argument(*item) {
                Some(candidate) if index + 1 == count => vec![Ok(candidate)],
                _ => draft::deletions(tokens, list.close),
            };
            // Between two items that stay, either comma can go, and a macro may hold only one.
            if index > 0 && index + 1 < count && is_kept(index - 1) && is_kept(index + 1) {
                let with_earlier_comma = item.first.previous().through(item.last);
                candidates.extend(draft::deletions(with_earlier_comma, list.close));
            }
            request(slot.removed.iter().map(|owner| owner.change).collect(), candidates);
        } else if let Some((_, text)) = slot.set.first() {
            request(
                slot.set.iter().map(|(owner, _)| owner.change).collect(),
                draft::replacements(*item, list.close, text, Rank::Slot),
            );
        }
    }
    for (before, added) in additions.into_iter().filter(|(_, added)| !added.is_empty()) {
        let late_setters =
            slots.range(count..).flat_map(|(_, slot)| &slot.set).filter(|_| before.is_none());
        let owners =
            added.iter().copied().chain(late_setters).map(|(owner, _)| owner.change).collect();
        let texts: Vec<_> = added.into_iter().map(|(_, text)| text.clone()).collect();
        request(
            owners,
            match (before, list.void()) {
                (Some(index), _) => prepend(list.items[index].first, &texts),
                (None, Some(void)) => draft::replacements(
                    void.alone(),
                    list.close,
                    &Text::join(texts, ", "),
                    Rank::Slot,
                ),
                (None, None) => append(run, list, next_kept(0).is_some(), &texts),
            },
        );
    }
    requests
}

/// Where a macro has a comma only if its `__VA_ARGS__` is not empty, the invocation loses `item`.
fn remove_only_variadic_argument(item: Tokens<'_>) -> Option<Candidate> {
    let (program, comma) = (item.first.program, item.first.previous().spelling()?);
    let source = program.source(comma.file);
    let index =
        source.definition_at(comma.offset).map(|_| source.lexed().index_at(comma.offset))?;
    (source.word(index + 1) == b"#" || source.word(index - 2) == b"__VA_OPT__").then_some(())?;
    let writing = item.get_spelling_ranges().into_iter().find(|it| it.context.in_argument())?;
    let source = program.source(writing.file);
    let previous = source.lexed().index_at(writing.range.start).checked_sub(1)?;
    let range = source.lexed().lexemes[previous].start as usize..writing.range.end;
    let form = Form::Replacement(Rank::Deletion);
    let draft = Draft { file: writing.file, range, parts: Vec::new(), form };
    (source.word(previous) == b",").then(|| Candidate::around(&writing, vec![draft]))
}

/// Each place for text between two tokens: where they are written side by side, then in the
/// macro argument that `item` came from.
fn gaps<'p>(left: Tok<'p>, right: Tok<'p>, item: Side) -> Vec<(Option<Edge>, Option<Edge>)> {
    let (ends, begins) = (left.edges(Side::End), right.edges(Side::Begin));
    let pairs = ends.iter().filter_map(|end| {
        Some((
            Some(*end),
            Some(
                *begins
                    .iter()
                    .find(|begin| begin.context == end.context && begin.at.file == end.at.file)?,
            ),
        ))
    });
    let mut gaps: Vec<_> = pairs.collect();
    let (token, edges) = if item == Side::End { (left, &ends) } else { (right, &begins) };
    let is_new = |edge: &&Edge| {
        gaps.iter().all(|(end, _)| end.is_none_or(|end| end.context != edge.context))
    };
    let in_arguments = edges
        .iter()
        .filter(|edge| edge.context.in_argument() && token.has_only_variadic_carriers())
        .filter(is_new);
    let in_arguments: Vec<_> = in_arguments
        .rev()
        .map(|&edge| if item == Side::End { (Some(edge), None) } else { (None, Some(edge)) })
        .collect();
    gaps.retain(|(end, _)| {
        end.is_some_and(|end| left.text() == "(" || draft::takes_commas(left, end.context))
    });
    gaps.extend(in_arguments);
    gaps
}

fn keys(end: Option<Edge>, begin: Option<Edge>) -> Vec<(Position, Side)> {
    [(end, Side::End), (begin, Side::Begin)]
        .into_iter()
        .filter_map(|(edge, side)| Some((edge?.at, side)))
        .collect()
}

/// Whether directives, or macros that expand to nothing here, stand between two edges.
fn is_obstructed(token: Tok<'_>, end: Option<Edge>, begin: Option<Edge>) -> bool {
    end.zip(begin).is_some_and(|(end, begin)| {
        let lexed = token.program.source(end.at.file).lexed();
        lexed.index_at(end.at.offset) != lexed.index_at(begin.at.offset)
    })
}

/// Returns a refusal if `token` is in a macro argument that a new comma would split.
fn check_comma(token: Tok<'_>) -> Option<Attempt> {
    let edge = *token.all_edges(Side::Begin).first()?;
    (!draft::takes_commas(token, edge.context)).then(|| Err(draft::create_comma_refusal(edge.at)))
}

fn prepend<'p>(item: Tok<'p>, texts: &[Text<'p>]) -> Vec<Attempt> {
    let candidates =
        gaps(item.previous(), item, Side::Begin).into_iter().filter_map(|(end, begin)| {
            let Edge { context, at } = if is_obstructed(item, end, begin) { end? } else { begin? };
            let text = Text::join(texts.iter().cloned(), ", ").then(", ");
            Some(Writer::new(item.program, context, at).text(&text).finish(false).map(|parts| {
                let draft = Draft::insertion(at, parts, Side::Begin, usize::MAX, true);
                Candidate::new(context, keys(end, begin), vec![draft])
            }))
        });
    candidates.chain(check_comma(item)).collect()
}

fn append<'p>(
    run: &Run<'p>,
    list: &List<'p>,
    follows_item: bool,
    texts: &[Text<'p>],
) -> Vec<Attempt> {
    let last = list.items.last().map_or(list.open, |item| item.last);
    let (program, close) = (run.program, last.next());
    let mut candidates = Vec::new();
    for (end, begin) in gaps(last, close, Side::End) {
        let obstructed = is_obstructed(last, end, begin);
        let Some(Edge { context, mut at }) = (if obstructed { begin } else { end }) else {
            continue;
        };
        let source = program.source(at.file);
        if obstructed && list.items.is_empty() && context.in_definition {
            continue;
        }
        let comments = layout::comments_in(
            source,
            at.offset..begin.map_or(at.offset, |begin| begin.at.offset),
        );
        at.offset = comments
            .iter()
            .take_while(|c| {
                source.bytes[c.start + 1] == b'*' && c.end <= source.line_at(at.offset).end
            })
            .last()
            .map_or(at.offset, |c| c.end);
        let starts = |item: &Tokens<'p>| {
            !item.first.in_macro() && layout::starts_line(source, item.first.position().offset)
        };
        let stacked = context.is_plain()
            && !run.scope.keep_lines
            && !obstructed
            && follows_item
            && list.items.len() > 2
            // Builds that see different items must agree on the new text.
            && !source.lexed().has_directive(list.open.position().offset.min(at.offset)..at.offset)
            && list.items[1..].iter().all(starts);
        let line = if stacked { list.items[list.items.len() - 1].first.position() } else { at };
        // A macro that expands to nothing may be the last word before the new text.
        let is_glued = !follows_item && lex::is_word_byte(source.bytes[at.offset - 1]);
        let mut writer =
            Writer::new(program, context, line).bytes(if is_glued { b" " } else { b"" });
        let mut drafts = Vec::new();
        let remark =
            layout::rest_of_line(source, at.offset).filter(|_| stacked && !comments.is_empty());
        if let Some(offset) = remark {
            drafts.push(Draft::insertion(
                at,
                vec![draft::Part::Bytes(b",".to_vec())],
                Side::End,
                0,
                true,
            ));
            at.offset = offset;
        }
        for (index, text) in texts.iter().enumerate() {
            writer = writer.bytes(if index > 0 || (follows_item && remark.is_none()) {
                b","
            } else {
                b""
            });
            writer = if stacked {
                writer.newline()
            } else {
                writer.bytes(if index > 0 || follows_item { b" " } else { b"" })
            }
            .text(text);
        }
        candidates.push(writer.finish(false).map(|parts| {
            drafts.push(Draft::insertion(
                at,
                parts,
                Side::End,
                usize::from(remark.is_some()),
                true,
            ));
            Candidate::new(context, keys(end, begin), drafts)
        }));
    }
    candidates.extend(into_empty_arguments(last, texts).into_iter().chain(check_comma(last)));
    candidates
}

/// Where a macro's `__VA_ARGS__` follows `last` and is empty, the invocation can gain arguments.
fn into_empty_arguments<'p>(last: Tok<'p>, texts: &[Text<'p>]) -> Option<Attempt> {
    let program = last.program;
    let before = |edge: &Edge| {
        let source = program.source(edge.at.file);
        (source, source.lexed().index_at(edge.at.offset - 1).wrapping_sub(1))
    };
    let forwards = |edge: &&Edge| {
        let (source, index) = before(edge);
        edge.context.in_definition && source.is_variadic_parameter(index)
    };
    let edges = last.next().all_edges(Side::End);
    let forwarding = edges.iter().take_while(forwards).count();
    let outer = edges.get(forwarding).filter(|_| forwarding > 0)?;
    let at = Position { offset: outer.at.offset - 1, ..outer.at };
    let (source, index) = before(outer);
    let comma = if matches!(source.word(index), b"," | b"(") { "" } else { ", " };
    let parts = Writer::new(program, outer.context, at)
        .text(&Text::from(comma).then(Text::join(texts.iter().cloned(), ", ")))
        .finish(false);
    Some(parts.map(|parts| {
        let draft = Draft::insertion(at, parts, Side::End, 0, true);
        Candidate::new(outer.context, vec![(outer.at, Side::End)], vec![draft])
    }))
}
