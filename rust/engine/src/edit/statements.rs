//! Composes the statements that are wanted around one statement.

use super::anchor::{get_spelling_ranges, home_of, statement_of};
use super::draft::{self, Attempt, Candidate, Draft, Form, Request};
use super::present::{configuring_block, is_present};
use super::style::Style;
use super::writer::Writer;
use super::{Faults, OwnedIntent, Owner, add_once, layout};
use crate::change::{Change, Intent, Rank, RefusalReason, When};
use crate::run::Run;
use crate::syntax::{self, Predecessor};
use crate::text::Text;
use cudaxform_facts::{
    Context, Kind, Node, Position, Role, Side, Source, SpellingRange, Tok, Tokens,
};
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

struct Group<'p> {
    statement: Node<'p>,
    node: Node<'p>,
    texts: [Vec<(Owner, Text<'p>)>; 2],
    scoped: bool,
    /// The heads of loops around the statement, inside what `texts` adds.
    heads: Vec<(Owner, Text<'p>)>,
    /// What fills a launch's array of arguments, which each turn of such a loop does again.
    refills: Vec<(Owner, Text<'p>)>,
    /// The body of that loop, if it is not the statement.
    body: Option<Text<'p>>,
    /// How many steps further in the loop puts the statement, and the lines that end the loop.
    depth: usize,
    closing: Text<'p>,
    /// The use of a macro that was matched. The statements go beside it, and not into the macro.
    beside: Option<Position>,
}

pub fn requests<'p>(
    run: &Run<'p>,
    changes: &[Change<'p>],
    requested: &[OwnedIntent<'p>],
    faults: &mut Faults,
) -> Vec<Request> {
    let mut groups = IndexMap::<Option<Tokens<'p>>, Group<'p>, FxBuildHasher>::default();
    for (owner, intent) in requested {
        let (node, when, text, scoped) = match intent {
            Intent::Statement { node, when, text, scoped } => (node, when, text, *scoped),
            Intent::Head { node, text, .. } => (node, &When::Before, text, false),
            _ => continue,
        };
        let added = statement_of(*node, *when).and_then(|statement| {
            let new = || Group {
                statement,
                node: *node,
                texts: Default::default(),
                scoped: false,
                heads: Vec::new(),
                refills: Vec::new(),
                body: None,
                depth: 0,
                closing: Text::default(),
                beside: None,
            };
            let group = groups.entry(statement.tokens()).or_insert_with(new);
            group.scoped |= scoped;
            let matched = changes[owner.change].node;
            group.beside =
                group.beside.or((matched.kind() == Kind::MacroUse).then(|| matched.position()));
            let is_array = || {
                let launch = node.converted().parent().and_then(Node::launch);
                launch.is_some_and(|launch| launch.arrays().contains(node))
            };
            let texts = match intent {
                Intent::Head { .. }
                    if !group.heads.is_empty() && group.node.site() != node.site() =>
                {
                    let reason =
                        "this is to run in a loop, and so is another part of its statement";
                    let remedy = "give it a statement of its own";
                    return Err(RefusalReason::new(node.position(), reason, remedy));
                }
                Intent::Head { body, .. } => {
                    (group.node, group.body) = (*node, body.clone());
                    &mut group.heads
                }
                _ if !group.heads.is_empty() && is_array() => &mut group.refills,
                _ => &mut group.texts[*when as usize],
            };
            // One op may add several statements, each for a use of its own.
            let owner =
                Owner { step: owner.step ^ node.get_primary_token().id.index() << 16, ..*owner };
            add_once(texts, owner, text.clone())
                .map_err(|reason| RefusalReason::by_hand(node.position(), reason))
        });
        if let Err(obstacle) = added {
            faults.add([owner.change], &obstacle);
        }
    }
    groups.into_values().filter_map(|group| group.request(run)).collect()
}

impl<'p> Group<'p> {
    fn request(mut self, run: &Run<'p>) -> Option<Request> {
        let mut writings = get_spelling_ranges(self.statement, home_of(self.node));
        if let Some(at) = self.beside {
            writings.retain(|(writing, _)| {
                writing.file == at.file && writing.range.contains(&at.offset)
            });
        }
        let around =
            configuring_block(self.node).and_then(Node::tokens).map(Tokens::get_spelling_ranges);
        // Code beside an unbraced body is not under the same control flow.
        let in_block = self.get_enclosing_block().is_some();
        for when in [When::Before, When::After].into_iter().filter(|_| in_block) {
            let all: Vec<_> =
                self.texts[when as usize].iter().map(|(_, text)| text.clone()).collect();
            let others =
                || run.insertions(self.node, when).into_iter().chain(all.iter().cloned()).collect();
            self.texts[when as usize].retain(|(_, text)| {
                let mut places = writings.iter().map(|(own, _)| own).chain(around.iter().flatten());
                !places.any(|writing| is_present(run, writing, when, text, &others))
            });
        }
        let all = self.texts.iter().flatten().chain(&self.heads).chain(&self.refills);
        let owners: Vec<_> = all.map(|(owner, _)| owner.change).collect();
        self.add_loops();
        let candidates =
            writings.iter().map(|(writing, whole)| self.candidate(run, writing, *whole));
        (!owners.is_empty()).then(|| Request {
            owners,
            at: self.node.position(),
            candidates: candidates.collect(),
        })
    }

    /// What a loop declares first goes in a block with it, so that the two are one statement.
    fn add_loops(&mut self) {
        let Some(&(owner, _)) = self.heads.first() else { return };
        let mut text = Text::join(self.heads.iter().map(|(_, head)| head.clone()), "\n");
        let (is_block, mut closing) = (text.declares(), Text::default());
        let inside = self.refills.iter().map(|(_, text)| text.clone()).chain(self.body.clone());
        let inside = Text::join(inside, "\n");
        if !inside.is_empty() {
            text = text.then(" {").then(Text::from("\n").then(inside).indented());
            closing = "\n}".into();
        }
        if is_block {
            text = Text::from("{\n").then(text).indented();
            closing = closing.indented().then("\n}");
        }
        if self.body.is_some() {
            text = text.then(closing);
        } else {
            (self.depth, self.closing) = (1 + usize::from(is_block), closing);
        }
        self.texts[When::Before as usize].push((owner, text));
    }

    fn unique(&self, when: When) -> Vec<&Text<'p>> {
        let texts = &self.texts[when as usize];
        let first = |&(index, (_, text)): &(usize, &(Owner, Text<'p>))| {
            !texts[..index].iter().any(|(_, earlier)| earlier == text)
        };
        texts.iter().enumerate().filter(first).map(|(_, (_, text))| text).collect()
    }

    /// The block that holds the statement, with only labels and a loop's pragmas between.
    fn get_enclosing_block(&self) -> Option<Node<'p>> {
        let is_loop_hint = |outer: Node<'p>| {
            self.statement.kind() == Kind::Loop
                && outer.kind() == Kind::Other
                && outer.role() == Role::Body
        };
        let mut ancestors = self.statement.ancestors();
        let parent = ancestors.find(|&outer| outer.kind() != Kind::Label && !is_loop_hint(outer));
        parent.filter(|outer| outer.kind() == Kind::Block)
    }

    /// Whether more statements here would leave the control flow that this one is under.
    fn needs_braces(&self, context: Context) -> bool {
        let labelled = self.statement.parent().is_some_and(|parent| parent.kind() == Kind::Label);
        let block = self.get_enclosing_block();
        let opens_here =
            |open: Tok<'p>| open.all_edges(Side::Begin).iter().any(|edge| edge.context == context);
        let in_block = block.is_some_and(|block| context.is_plain() || opens_here(block.anchor()));
        let declares = || self.texts.iter().flatten().any(|(_, text)| text.declares());
        let is_declaration = self.statement.kind() == Kind::DeclStatement;
        (!in_block && (block.is_none() || !is_declaration))
            || (!is_declaration && (self.scoped || (labelled && declares())))
    }

    fn candidate(&self, run: &Run<'p>, writing: &SpellingRange, whole: bool) -> Attempt {
        let SpellingRange { context, file, range } = writing.clone();
        let (program, source) = (run.program, run.program.source(file));
        let (before, mut after) = (self.unique(When::Before), self.unique(When::After));
        let (mut drafts, start) = (Vec::new(), Position { file, offset: range.start });
        let moved_return = Text::from("return;");
        if self.statement.kind() == Kind::Return && (!after.is_empty() || self.depth > 0) {
            drafts.push(without_return(source, writing).ok_or_else(|| {
                let reason = "a macro spells this `return`, which must follow the new statement";
                RefusalReason::new(start, reason, "write the `return` as a statement of its own")
            })?);
            after.push(&moved_return);
        }
        let first = self.statement.tokens().map_or(self.statement.anchor(), |it| it.first);
        if before.iter().chain(&after).any(|text| text.splits_macro_argument())
            && !draft::takes_commas(first, context)
        {
            return Err(draft::create_comma_refusal(start));
        }
        let attached = syntax::find_attached_start(program, start);
        let predecessor =
            || syntax::classify_predecessor(program, Position { file, offset: attached });
        let is_governed = self.statement.kind() != Kind::DeclStatement
            && predecessor() != Predecessor::Terminator;
        // Attached lines keep their layout, so new code gets a line of its own above them.
        let is_above =
            attached != range.start && context.is_plain() && layout::starts_line(source, attached);
        let opening_offset = if is_above { source.line_at(attached).start } else { attached };
        let braced = !whole || is_governed || self.needs_braces(context);
        let end = if braced { range.end } else { past_spare_semicolon(source, range.end) };
        let line_end = layout::rest_of_line(source, end).filter(|_| {
            whole
                && context.is_plain()
                && !run.scope.keep_lines
                && layout::starts_line(source, attached)
        });
        let writer = || Writer::new(program, context, start);
        let (mut opening, mut closing) = (writer(), writer());
        let insertion = |offset, parts, side| {
            Draft::insertion(Position { file, offset }, parts, side, range.len(), true)
        };
        if let Some(line_end) = line_end {
            let step = layout::indentation_step(source, range.start);
            let (indentation, newline) =
                (source.indentation(range.start), source.line_break(attached));
            opening = before.iter().fold(opening, |writer, text| match is_above {
                true => writer.bytes(indentation).text(text).bytes(newline),
                false => writer.text(text).newline(),
            });
            opening = opening.bytes(&step.repeat(self.depth));
            closing = closing.text(&self.closing);
            closing = after.iter().fold(closing, |writer, text| writer.newline().text(text));
            if braced {
                let is_body = self.get_enclosing_block().is_none()
                    && self.statement.parent().is_some_and(|parent| parent.kind() != Kind::Label);
                let head = is_body
                    .then(|| first.previous().partner().unwrap_or(first.previous()).position());
                let indentation = source.indentation(
                    head.filter(|head| head.file == file).map_or(range.start, |head| head.offset),
                );
                let head_end = get_head_end(source, attached)
                    .filter(|_| is_body && Style::get(program, file).attaches_control_braces);
                let (offset, brace) = match head_end {
                    Some(offset) => (offset, b" {".to_vec()),
                    None => (source.line_at(attached).start, [indentation, b"{", newline].concat()),
                };
                drafts.push(Draft::insertion(
                    Position { file, offset },
                    vec![draft::Part::Bytes(brace)],
                    Side::Begin,
                    range.len() + 1,
                    true,
                ));
                closing = closing.bytes(&[newline, indentation, b"}"].concat());
            }
            drafts.push(insertion(line_end, closing.finish(true)?, Side::End));
        } else {
            let added: String =
                before.iter().chain(&after).map(|text| text.outline() + " ").collect();
            let [head, tail] = if whole { ["", ""] } else { syntax::get_statement_wrapper(&added) };
            let [open, close] = if braced {
                [format!("{head}{{ "), format!(" }}{tail}")]
            } else {
                Default::default()
            };
            let semicolon = if whole { "" } else { ";" };
            (opening, closing) = (opening.inline(&before), closing.inline(&after));
            opening = opening.bytes(open.as_bytes());
            for (index, text) in before.iter().enumerate() {
                let is_directive = text.outline().starts_with('#');
                // After other new text, the writer starts a directive's line itself.
                let is_first = index == 0 && open.is_empty();
                opening =
                    if is_directive && is_first { opening.newline() } else { opening }.text(text);
                opening = if is_directive { opening } else { opening.bytes(b" ") };
            }
            if is_above && (braced || !before.is_empty()) {
                opening = opening.bytes(source.line_break(attached));
            }
            closing = after
                .iter()
                .fold(closing.bytes(semicolon.as_bytes()).text(&self.closing), |writer, text| {
                    writer.bytes(b" ").text(text)
                });
            drafts.push(insertion(end, closing.bytes(close.as_bytes()).finish(false)?, Side::End));
        }
        drafts.push(insertion(opening_offset, opening.finish(false)?, Side::Begin));
        drafts.retain(|draft| !draft.parts.is_empty() || !draft.range.is_empty());
        Ok(Candidate::around(writing, drafts))
    }
}

/// Returns the end of the `)`, `else` or `do` that directly precedes `offset`, outside directives.
fn get_head_end(source: &Source, offset: usize) -> Option<usize> {
    let index = source.lexed().index_at(offset).checked_sub(1)?;
    let lexeme = source.lexed().lexemes[index];
    let is_head = matches!(source.word(index), b")" | b"else" | b"do");
    (is_head && source.lexed().directive_at(lexeme.start as usize).is_none())
        .then_some(lexeme.end as usize)
}

/// Removes the keyword from a `return` statement, unless a macro spells it.
fn without_return(source: &Source, writing: &SpellingRange) -> Option<Draft> {
    let index = source.lexed().index_at(writing.range.start);
    let keyword = source.lexed().lexemes.get(index).filter(|_| source.word(index) == b"return")?;
    let end = keyword.end as usize;
    let range = writing.range.start..end + usize::from(source.bytes[end] == b' ');
    Some(Draft {
        file: writing.file,
        range,
        parts: Vec::new(),
        form: Form::Replacement(Rank::Slot),
    })
}

/// A macro that ends in its own semicolon is often given a second one.
fn past_spare_semicolon(source: &Source, end: usize) -> usize {
    end + usize::from(source.bytes.get(end) == Some(&b';'))
}
