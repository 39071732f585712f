//! Whether statements that a rule would add are there already.

use super::draft;
use super::writer::Writer;
use crate::change::When;
use crate::run::Run;
use crate::syntax::{self, Predecessor};
use crate::text::Text;
use cudaxform_facts::{Kind, Node, Position, SpellingRange, lex};

/// A block of its own that only configures a launch and makes it, and so stands for the launch.
pub fn configuring_block(node: Node<'_>) -> Option<Node<'_>> {
    let (record, statement) = (node.launch()?.record()?, node.statement()?);
    let block = statement.parent().filter(|_| statement.next_sibling().is_none())?;
    let declares = record.mentions_in(block).any(Node::is_declaration);
    let configures = |each| record.mentions_in(each).next().is_some();
    let is_bare =
        block.parent().is_some_and(|outer| matches!(outer.kind(), Kind::Block | Kind::Label));
    (is_bare && declares && block.children().all(configures)).then_some(block)
}

/// Whether `text` already stands beside a writing, with nothing between but `others`.
pub fn is_present<'p>(
    run: &Run<'p>,
    writing: &SpellingRange,
    when: When,
    text: &Text<'p>,
    others: &dyn Fn() -> Vec<Text<'p>>,
) -> bool {
    const WINDOW: usize = 2000;
    let source = run.program.source(writing.file);
    let spelled = |text: &Text<'p>| {
        let parts = Writer::new(
            run.program,
            writing.context,
            Position { file: writing.file, offset: writing.range.start },
        )
        .text(text)
        .finish(true);
        let bytes = parts.into_iter().flatten().flat_map(|part| match part {
            draft::Part::Bytes(bytes) => bytes,
            draft::Part::Copy { file, range, .. } => run.program.source(file).bytes[range].to_vec(),
        });
        bytes.collect::<Vec<u8>>()
    };
    let (forward, lexed) = (when == When::After, source.lexed());
    let mut from = if forward {
        lexed.index_at(writing.range.end)
    } else {
        let start = Position { file: writing.file, offset: writing.range.start };
        lexed.index_at(syntax::find_attached_start(run.program, start))
    };
    from += usize::from(forward && source.word(from) == b";");
    let reads = |skipped: usize, words: &[&[u8]]| {
        let start =
            if forward { Some(from + skipped) } else { from.checked_sub(skipped + words.len()) };
        start.is_some_and(|start| {
            words.iter().zip(start..).all(|(word, index)| source.word(index) == *word)
        })
    };
    let own = spelled(text);
    let words = lex::words(&own);
    if own.is_empty() {
        // The text cannot be written here at all.
        return false;
    }
    if words.is_empty() {
        // Text that is only a comment is there if a neighbouring line has it.
        let (start, end) = (
            source.line_at(source.line_at(writing.range.start).start.saturating_sub(2)).start,
            source.line_at(source.next_line(writing.range.end)).end,
        );
        let near = if forward {
            writing.range.end..end.max(writing.range.end)
        } else {
            start..writing.range.start
        };
        return memchr::memmem::find(&source.bytes[near], &own).is_some();
    }
    // Matching words may be the end of a longer statement, as in `if (x) flush();`.
    let is_whole = |skipped: usize| {
        forward || {
            let start = run.program.get_lexeme_position(writing.file, from - skipped - words.len());
            let directive = |offset| lexed.directive_at(offset).map(|each| each.bytes.start);
            words[0] == b"#"
                || (directive(start.offset) == directive(writing.range.start)
                    && syntax::classify_predecessor(run.program, start) != Predecessor::Prefix)
        }
    };
    let is_launch = |skipped: usize| reads(skipped, &[b"<", b"<", b"<"]);
    match (0..WINDOW)
        .take_while(|&skipped| !is_launch(skipped))
        .find(|&skipped| reads(skipped, &words) && is_whole(skipped))
    {
        None => false,
        Some(0) => true,
        Some(distance) => {
            let others: Vec<_> = others().iter().map(spelled).collect();
            let others: Vec<_> = others
                .iter()
                .map(|other| lex::words(other))
                .filter(|other| !other.is_empty())
                .collect();
            let steps = std::iter::successors(Some(0), |&skipped| {
                Some(skipped + others.iter().find(|other| reads(skipped, other))?.len())
            });
            steps.take_while(|&skipped| skipped <= distance).any(|skipped| skipped == distance)
        }
    }
}
