//! Keeps comments with the items of a list that move or are copied.

use super::layout::copy_tokens;
use crate::change::Intent;
use crate::ops::OpContext;
use crate::text::Text;
use cudaxform_facts::{List, Position};
use std::ops::Range;

/// The ranges of the comments that belong to an item: before it on its line, between it and its
/// comma, and at the end of its line. Each is None where a comment could not be written, and empty where none is.
fn find_comments(list: &List<'_>, index: usize) -> Option<[Option<Range<usize>>; 3]> {
    let item = list.items.get(index)?;
    let [before, after] = [item.first.previous(), item.last.next()];
    let [before, first, last, after] = [before, item.first, item.last, after]
        .map(|it| it.invocation().get_spelling_ranges().pop());
    let (before, first, last, after) = (before?, first?, last?, after?);
    if !first.context.is_plain()
        || before.range.end > first.range.start
        || last.range.end > after.range.start
    {
        return None;
    }
    let source = list.open.program.source(first.file);
    let start = before.range.end.max(source.line_at(first.range.start).start);
    let gap = source.bytes.get(start..first.range.start)?.trim_ascii_start();
    let is_inline = gap.is_empty() || gap.starts_with(b"/*");
    let leading = is_inline.then(|| first.range.start - gap.len()..first.range.start);
    let line = source.line_at(last.range.end);
    let end = line.start + source.bytes[line.clone()].trim_ascii_end().len();
    let comments = &source.lexed().comments;
    let comment = comments.get(comments.partition_point(|it| it.start < last.range.end));
    let start = comment.filter(|it| it.start < end).map_or(end, |it| it.start);
    let start = source.bytes[..start].trim_ascii_end().len();
    let is_last_on_line =
        source.bytes.get(last.range.end..start)?.iter().all(|it| b",); \t{".contains(it))
            && comment.is_none_or(|it| it.start >= end || (it.end >= end && it.end <= line.end));
    let gap = last.range.end..after.range.start;
    let inner = line
        .contains(&gap.end)
        .then(|| gap.start..gap.start + source.bytes[gap].trim_ascii_end().len());
    Some([leading, inner, is_last_on_line.then_some(start..end)])
}

/// Moves the comments of each item with it, if every position can hold its new comment.
pub fn move_comments<'p>(
    work: &mut OpContext<'_, 'p>,
    list: &List<'p>,
    order: &[usize],
    offset: isize,
) {
    let file = list.open.position().file;
    let source = work.run.program.source(file);
    let moves = order.iter().enumerate().filter(|&(position, &index)| position != index);
    let find = |index: usize| find_comments(list, index.checked_add_signed(offset)?);
    let pairs: Option<Vec<_>> =
        moves.map(|(position, &index)| find(position).zip(find(index))).collect();
    let is_stacked = list.items.windows(2).all(|pair| {
        !source.line_at(pair[0].last.position().offset).contains(&pair[1].first.position().offset)
    });
    for side in 0..2 + usize::from(is_stacked) {
        let respellings = pairs.iter().flatten().map(|(target, moved)| {
            let comment = str::from_utf8(&source.bytes[moved[side].clone()?]).ok()?;
            Some((target[side].clone()?, comment))
        });
        for (range, comment) in respellings.collect::<Option<Vec<_>>>().into_iter().flatten() {
            if source.bytes[range.clone()] != *comment.as_bytes() {
                work.add_intent(Intent::Comment {
                    at: Position { file, offset: range.start },
                    length: range.len(),
                    text: comment.to_owned(),
                });
            }
        }
    }
}

/// The items of `list` but for the one at `removed`, with their comments.
pub fn copy_other_items<'p>(list: &List<'p>, removed: usize) -> Text<'p> {
    let source = list.open.program.source(list.open.position().file);
    let mut kept = (0..list.items.len()).filter(|&index| index != removed).peekable();
    let mut text = Text::default();
    while let Some(index) = kept.next() {
        let [leading, inner, trailing] =
            find_comments(list, index).unwrap_or_default().map(|range| {
                range
                    .and_then(|range| str::from_utf8(&source.bytes[range]).ok())
                    .unwrap_or_default()
            });
        let (comma, space) = if kept.peek().is_some() { (",", " ") } else { ("", "") };
        let end = if trailing.is_empty() { space } else { "\n    " };
        text = text
            .then(leading)
            .then(copy_tokens(list.items[index]))
            .then(format!("{inner}{comma}{trailing}{end}"));
    }
    text
}
