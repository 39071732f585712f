//! Keeps continuation lines aligned with their opening parenthesis when an edit moves it, and
//! wraps a list that an edit takes past the file's column limit.

use super::layout;
use super::style::get_column_limit;
use crate::outcome::{Edit, Rewrite};
use crate::source_map::SourceMap;
use cudaxform_facts::{FileId, Position, Program, Source};

struct OpenParenthesis {
    /// None if the parenthesis is new text.
    old_column: Option<usize>,
    new_column: usize,
    /// A continuation line starts in the column after it.
    is_aligned: bool,
    /// Its first item is on its own line, and no `{` is open inside it.
    can_wrap: bool,
    /// It has a new line break, so its later lines are refilled.
    is_wrapped: bool,
}

/// Adds edits to each rewrite, and updates `source_map`.
pub fn realign(
    program: &Program,
    rewrites: &mut [(FileId, Rewrite)],
    source_map: &mut SourceMap,
    has_spare_core: bool,
) {
    let adjust = |(file, rewrite): &(FileId, Rewrite)| {
        let result = Source::new(rewrite.path.clone(), rewrite.result().into(), false);
        let (file, limit) = (*file, get_column_limit(program, *file));
        find_adjustments(program.source(file), &result, limit, |offset| {
            let origin = source_map.get_origin(Position { file, offset }).position?;
            (origin.file == file).then_some(origin.offset)
        })
    };
    let (first, second) = rewrites.split_at(if has_spare_core { rewrites.len() / 2 } else { 0 });
    let adjustments = std::thread::scope(|threads| {
        let first =
            (!first.is_empty()).then(|| threads.spawn(|| Vec::from_iter(first.iter().map(adjust))));
        let second = Vec::from_iter(second.iter().map(adjust));
        first
            .into_iter()
            .flat_map(|it| it.join().expect("alignment does not panic"))
            .chain(second)
            .collect::<Vec<_>>()
    });
    for ((file, rewrite), adjustments) in rewrites.iter_mut().zip(adjustments) {
        if !adjustments.is_empty() {
            rewrite.edits = compose_edits(std::mem::take(&mut rewrite.edits), adjustments);
            source_map.reformat(*file, rewrite.result());
        }
    }
}

/// Returns edits of the white space of `result`, in order. `get_origin` maps its offsets to `original`.
fn find_adjustments(
    original: &Source,
    result: &Source,
    limit: Option<usize>,
    get_origin: impl Fn(usize) -> Option<usize>,
) -> Vec<Edit> {
    let get_old_column = |offset| Some(original.line_column(get_origin(offset)?).1);
    let (mut stack, mut adjustments) = (Vec::<OpenParenthesis>::new(), Vec::new());
    // `shift` is how far the adjustments so far move the rest of the line.
    let (mut line, mut shift, mut line_limit) = (0..0, 0, None);
    for (index, lexeme) in result.lexed().lexemes.iter().enumerate() {
        let offset = lexeme.start as usize;
        let is_refilled = offset >= line.end
            && stack.last().is_some_and(|open| open.is_wrapped && open.can_wrap)
            && result.word(index - 1) == b","
            && result.lexed().lexemes[index - 1].end as usize == line.end
            && result.bytes[line.end..offset].trim_ascii().is_empty()
            && !matches!(result.word(index), b"#" | b")");
        let joined_width = line.len().saturating_add_signed(shift) + 1;
        let fits = || {
            let end = find_item_end(result, index - 1, result.line_at(offset).end);
            limit.is_some_and(|limit| joined_width + end.saturating_sub(offset) <= limit)
        };
        if is_refilled && fits() {
            adjustments.push(Edit { range: line.end..offset, text: b" ".to_vec() });
            line = result.line_at(offset);
            (shift, line_limit) = (joined_width as isize - (offset - line.start) as isize, limit);
        } else if offset >= line.end {
            (line, shift) = (result.line_at(offset), 0);
            let indentation = result.indentation(offset);
            let is_first = line.start + indentation.len() == offset && !stack.is_empty();
            let column = is_first.then(|| get_old_column(offset)).flatten();
            if let Some(expected) = column.and_then(|it| get_aligned_column(&mut stack, it)) {
                let distance = expected as isize - (indentation.len() + 1) as isize;
                let removed_count = distance.min(0).unsigned_abs();
                if distance != 0 && indentation.ends_with(&b" ".repeat(removed_count.max(1))) {
                    let text = b" ".repeat(distance.max(0).unsigned_abs());
                    adjustments.push(Edit { range: offset - removed_count..offset, text });
                    shift = distance;
                }
            }
            line_limit = limit.filter(|&limit| {
                line.len().saturating_add_signed(shift) > limit
                    && get_origin(offset).is_none_or(|old| original.line_at(old).len() <= limit)
                    && !indentation.contains(&b'\t')
                    && result.lexed().directive_at(offset).is_none()
            });
        }
        let get_column = |offset: usize| (offset - line.start + 1).saturating_add_signed(shift);
        match &result.bytes[lexeme.range()] {
            b"(" => stack.push(OpenParenthesis {
                old_column: get_old_column(offset),
                new_column: get_column(offset),
                is_aligned: false,
                is_wrapped: false,
                can_wrap: limit.is_some() && layout::rest_of_line(result, offset + 1).is_none(),
            }),
            b")" => drop(stack.pop()),
            b"{" => stack.last_mut().into_iter().for_each(|open| open.can_wrap = false),
            b"," if result.bytes[offset..].starts_with(b", ") => {
                let Some((limit, open)) = line_limit.zip(stack.last_mut().filter(|it| it.can_wrap))
                else {
                    continue;
                };
                let end = find_item_end(result, index, line.end);
                let width = end.saturating_sub(offset + 2);
                if width > 0 && get_column(end) > limit + 1 && open.new_column + width <= limit {
                    let text = [result.line_break(offset), &b" ".repeat(open.new_column)].concat();
                    adjustments.push(Edit { range: offset + 1..offset + 2, text });
                    open.is_wrapped = true;
                    shift = open.new_column as isize - (offset + 2 - line.start) as isize;
                }
            }
            _ => {}
        }
    }
    adjustments
}

/// Returns the end of the next comma of the same list after lexeme `comma`, or else of the last
/// lexeme before `line_end`.
fn find_item_end(source: &Source, comma: usize, line_end: usize) -> usize {
    let (mut depth, mut end) = (0, 0);
    for lexeme in
        source.lexed().lexemes[comma + 1..].iter().take_while(|it| it.end as usize <= line_end)
    {
        end = lexeme.end as usize;
        match &source.bytes[lexeme.range()] {
            b"(" => depth += 1,
            b")" => depth -= 1,
            b"," if depth <= 0 && !source.bytes[end..].starts_with(b" __LINE__") => break,
            _ => {}
        }
    }
    end
}

/// Returns the new column of a line that started at `column`, if a parenthesis determines it.
fn get_aligned_column(stack: &mut [OpenParenthesis], column: usize) -> Option<usize> {
    stack.iter_mut().rev().find_map(|open| {
        let distance = column.checked_sub(open.old_column?).filter(|&distance| distance > 0)?;
        open.is_aligned |= distance == 1;
        open.is_aligned.then_some(open.new_column + distance)
    })
}

/// Returns the edits of the original that equal `first` followed by `second`, whose ranges are in
/// the result of `first`. An edit of `second` that crosses the boundary of one of `first` is dropped.
fn compose_edits(first: Vec<Edit>, second: Vec<Edit>) -> Vec<Edit> {
    let mut second = second.into_iter().peekable();
    let (mut edits, mut growth) = (Vec::new(), 0);
    let move_back = |Edit { range, text }, growth: isize| Edit {
        range: range.start.saturating_add_signed(-growth)..range.end.saturating_add_signed(-growth),
        text,
    };
    for mut edit in first {
        let start = edit.range.start.saturating_add_signed(growth);
        let end = start + edit.text.len();
        while let Some(earlier) = second.next_if(|it| it.range.end <= start) {
            edits.push(move_back(earlier, growth));
        }
        growth += edit.text.len() as isize - edit.range.len() as isize;
        let inner =
            Vec::from_iter(std::iter::from_fn(|| second.next_if(|it| it.range.start < end)));
        for Edit { range, text } in inner.into_iter().rev() {
            if start <= range.start && range.end <= end {
                edit.text.splice(range.start - start..range.end - start, text);
            }
        }
        edits.push(edit);
    }
    edits.extend(second.map(|later| move_back(later, growth)));
    edits.dedup_by(|next, previous| {
        let is_adjacent = previous.range.end == next.range.start;
        if is_adjacent {
            previous.range.end = next.range.end;
            previous.text.append(&mut next.text);
        }
        is_adjacent
    });
    edits
}
