//! Replacing the match, or a part of it.

use super::{OpContext, OpResult, retype};
use crate::change::{Intent, Item, Rank, RefusalReason};
use crate::rules::On;
use crate::syntax::{self, Macros, Precedence, Predecessor};
use crate::text::{Piece, Text};
use cudaxform_facts::{
    Builtin, Kind, List, Node, NodeFlag, NodeId, Position, Role, Side, Tok, Tokens, TypeKind,
};

pub fn run<'p>(work: &mut OpContext<'_, 'p>) -> OpResult {
    let (matched, text) = (work.node, work.text("with")?);
    let is_whole = work.step.template("part").is_none() && work.step.each.is_none();
    let has_fix = work.rule.has_fix && matches!(work.rule.on, On::Launch | On::Call);
    if is_whole && (work.found.is_some() || work.rule.on.is_syntax() || has_fix) {
        return work.apply_fix(text);
    }
    let absent = || {
        RefusalReason::new(
            matched.position(),
            "the part to replace is not written here",
            "narrow the rule with `where`",
        )
    };
    let node = match work.step.template("part") {
        None => matched,
        Some(part) => {
            let id = work
                .run
                .render(work.rule, part, matched, &work.bound, false)?
                .parse()
                .ok()
                .map(NodeId::from_index);
            id.and_then(|id| work.run.program.try_node(id)).ok_or_else(absent)?
        }
    };
    if node.kind() == Kind::Token {
        match text.plain() {
            new if new.is_empty() => {
                work.add_intent(Intent::Delete { tokens: node.anchor().alone() })
            }
            new if node.text().as_ref() != Some(&new) => work.rename_token(node.anchor(), &new),
            _ => {}
        }
        return Ok(());
    }
    if work.step.part_is_type {
        return retype::replace_type(work, node, &text);
    }
    if node.kind() == Kind::Param && node.owner().is_some() {
        return retype::replace_parameter(work, node, &text);
    }
    if node.kind() == Kind::DefaultArgument {
        let list = node.parent().and_then(Node::list);
        let is_next = |list: &List<'p>| list.pack.is_none() && list.items.len() == node.index();
        let list = list.filter(is_next).ok_or_else(absent)?;
        work.evaluate(&text, []);
        work.add_intent(Intent::List { list, index: node.index(), item: Item::Set(text) });
        return Ok(());
    }
    let tokens = match node.kind() {
        Kind::TypeName | Kind::FieldInit => node.name_token().map(|name| name.alone()),
        _ if node.is_declaration() => node.declaration_tokens(),
        _ => node.tokens(),
    };
    let tokens = tokens.ok_or_else(absent)?;
    let is_statement = node.role() == Role::Body
        && node.parent().is_some_and(|parent| parent.kind() == Kind::Block)
        && tokens.get_spelling_ranges().last().is_none_or(|writing| {
            let start = Position { file: writing.file, offset: writing.range.start };
            syntax::classify_predecessor(node.program, start) == Predecessor::Terminator
        });
    if node == matched && !work.rule.from_pack {
        check_argument_conversions(node, &text)?;
    }
    if node == matched && work.step.flag && node.kind() == Kind::Call {
        node.arguments().try_for_each(|it| work.require_pure(it, "be evaluated twice"))?;
    } else if node == matched {
        // The call itself is what the rule means to replace; its operands must survive.
        let spliced_whole = text.spliced().any(|spliced| spliced == node);
        work.evaluate(
            &text,
            if spliced_whole {
                vec![node]
            } else {
                node.children().filter(|child| child.is(NodeFlag::Expression)).collect()
            },
        );
    } else {
        work.evaluate(&text, [node]);
    }
    if let Some(tokens) = get_variable_statement(node).filter(|_| text.is_empty()) {
        work.add_intent(Intent::Delete { tokens });
    } else if text.is_empty() && (is_statement || node.kind() == Kind::Include) {
        work.add_intent(Intent::Delete {
            tokens: node.statement_tokens().filter(|_| is_statement).unwrap_or(tokens),
        });
    } else if !text.is_written_as(tokens) && !is_wrapped_in(node, &text) {
        let (home, rank) = if node == matched {
            (node.get_primary_token(), Rank::Match)
        } else {
            (matched.get_primary_token(), Rank::Slot)
        };
        work.add_intent(replacement(node, tokens, text, home, rank));
    }
    Ok(())
}

impl<'p> OpContext<'_, 'p> {
    pub(super) fn replace_match(&mut self, text: Text<'p>) {
        if let Some(tokens) = self.node.tokens() {
            self.add_intent(replacement(
                self.node,
                tokens,
                text,
                self.node.get_primary_token(),
                Rank::Match,
            ));
        }
    }
}

/// Refuses if `text` makes an operand of an argument whose value `call` converts implicitly.
fn check_argument_conversions<'p>(call: Node<'p>, text: &Text<'p>) -> OpResult {
    let operands = text.0.iter().filter_map(|piece| match piece {
        Piece::Code { node, operand: true } => Some(node.converted()),
        _ => None,
    });
    let mut arguments =
        operands.filter(|it| it.role() == Role::Argument && it.parent() == Some(call));
    // These operators convert their operands to `bool` themselves.
    let is_logical =
        text.outline().replace("&&", "").replace("||", "").chars().all(|it| "_!() ".contains(it));
    let is_converted = |argument: &Node<'p>| {
        let (from, to) = (argument.ty(), argument.converted_type());
        from.is_number()
            && to.is_number()
            && !(to.is(Builtin::Bool) && is_logical)
            && (to.bits() < from.bits()
                || [from, to].iter().filter(|it| it.shape() == TypeKind::Floating).count() == 1)
    };
    arguments.find(is_converted).map_or(Ok(()), |argument| {
        let reason = format!(
            "the call converts this argument to `{}`, and the new text would not",
            argument.converted_type().spelling()
        );
        Err(RefusalReason::new(
            argument.position(),
            reason,
            "cast it with `static_cast` in the rule's text",
        ))
    })
}

/// The declaration of the variable `node` with its semicolon, if that declares nothing else.
fn get_variable_statement(node: Node<'_>) -> Option<Tokens<'_>> {
    let mut tokens = node.declaration_tokens().filter(|_| node.kind() == Kind::Variable)?;
    tokens.last = tokens.last.next();
    let is_in_block =
        |statement: Node<'_>| statement.parent().is_some_and(|it| it.kind() == Kind::Block);
    let statement = node.parent().filter(|parent| parent.kind() == Kind::DeclStatement);
    let is_alone = !Text::from(tokens.text()).has_outside_brackets(b",");
    (tokens.last.text() == ";" && is_alone && statement.is_none_or(is_in_block)).then_some(tokens)
}

/// Makes the expression `node` an argument between `before` and `after`.
pub fn wrap<'p>(work: &mut OpContext<'_, 'p>, node: Node<'p>, before: Text<'p>, after: &str) {
    if let Some(tokens) = node.tokens() {
        let text = before.then(Text::code(node, false)).then(after);
        let home = node.parent().unwrap_or(node).get_primary_token();
        work.add_intent(Intent::Replace { tokens, home, text, rank: Rank::Slot });
    }
}

fn replacement<'p>(
    node: Node<'p>,
    tokens: Tokens<'p>,
    text: Text<'p>,
    home: Tok<'p>,
    rank: Rank,
) -> Intent<'p> {
    let context = |token: Tok<'p>| token.all_edges(Side::Begin).first().map(|edge| edge.context);
    // Parentheses around a whole statement would not take a macro that is a statement itself.
    let parentheses = node.ancestors().take_while(|outer| {
        outer.kind() == Kind::Paren && context(outer.anchor()) == context(home)
    });
    let shield_commas =
        context(home).is_some_and(|it| it.in_argument()) && text.splits_macro_argument();
    let statement = parentheses
        .last()
        .filter(|outer| outer.role() == Role::Body && rank == Rank::Match && !shield_commas);
    let (node, tokens) = statement.zip(statement.and_then(Node::tokens)).unwrap_or((node, tokens));
    match block_place(node, &text) {
        Some(tokens) => Intent::Replace { tokens, home, text, rank },
        None => Intent::Replace { tokens, home, text: fit_to_context(text, node, rank), rank },
    }
}

/// Whether `text` only wraps the node, and that wrapping is already written around it.
fn is_wrapped_in(node: Node<'_>, text: &Text<'_>) -> bool {
    use cudaxform_facts::lex::words;
    let outline = Text(
        text.0
            .iter()
            .map(|piece| match piece {
                Piece::Code { node: spliced, .. } if *spliced == node => {
                    Piece::Literal("\0".into())
                }
                other => other.clone(),
            })
            .collect(),
    );
    let outline = outline.plain();
    let Some((before, after)) =
        outline.split_once('\0').filter(|(before, _)| before.trim_end().ends_with('('))
    else {
        return false;
    };
    let (before, after) = (words(before.as_bytes()), words(after.as_bytes()));
    node.tokens().into_iter().flat_map(|tokens| tokens.get_spelling_ranges()).any(|writing| {
        let source = node.program.source(writing.file);
        let (start, end) = (
            source.lexed().index_at(writing.range.start),
            source.lexed().index_at(writing.range.end),
        );
        let reads = |from: usize, requested: &[&[u8]]| {
            requested.iter().zip(from..).all(|(word, index)| source.word(index) == *word)
        };
        start.checked_sub(before.len()).is_some_and(|from| reads(from, &before))
            && reads(end, &after)
    })
}

fn is_block(text: &Text<'_>) -> bool {
    let outline = text.outline();
    outline.starts_with('{') && outline.ends_with('}') && outline.contains(';')
}

/// A block replaces a statement with its semicolon, if that is written in the same place.
fn block_place<'p>(node: Node<'p>, text: &Text<'p>) -> Option<Tokens<'p>> {
    let statement =
        node.statement_tokens().filter(|_| node.role() == Role::Body && is_block(text))?;
    let context = |tokens: Tokens<'p>| Some(tokens.get_spelling_ranges().first()?.context);
    (context(statement) == context(node.tokens()?)).then_some(statement)
}

/// The text, in parentheses or a block if it could not replace `node` without them.
pub fn fit_to_context<'p>(text: Text<'p>, node: Node<'p>, rank: Rank) -> Text<'p> {
    // An argument of a macro is written once for all of its expansions.
    let writings =
        node.tokens().filter(|all| rank == Rank::Match && !all.first.carriers().is_empty());
    let own = writings.and_then(|all| all.get_spelling_ranges().into_iter().next());
    let own = own.filter(|writing| writing.context.in_argument());
    let expansions = own.iter().flat_map(|it| node.program.find_expanded_nodes(it.file, &it.range));
    fit_to_expansions(text, node, expansions, rank)
}

/// The same for a text that replaces each of `expansions` too.
pub fn fit_to_expansions<'p>(
    mut text: Text<'p>,
    node: Node<'p>,
    expansions: impl IntoIterator<Item = Node<'p>>,
    rank: Rank,
) -> Text<'p> {
    if !node.is(NodeFlag::Expression) || crate::predictions::are_disabled() {
        return text;
    }
    if node.converted().role() == Role::Body {
        return fit_to_statement(text);
    }
    if is_block(&text) {
        return Text::from("[&] ").then(text).then("()");
    }
    let required = expansions
        .into_iter()
        .chain(node.find_nodes_at_same_location())
        .map(syntax::get_required_precedence)
        .fold(syntax::get_required_precedence(node), Ord::max);
    let required = match required {
        // The text for one argument may be several arguments.
        Precedence::Operator if rank == Rank::Slot && node.converted().role() != Role::Init => {
            Precedence::Comma
        }
        required => required,
    };
    let outline = text.outline();
    if outline == "_" && required > Precedence::Operator {
        for piece in &mut text.0 {
            if let Piece::Code { operand, .. } = piece {
                *operand = true;
            }
        }
    }
    let macros = Macros::new(node.program, node.position().file);
    let mut expressions = std::iter::once(node)
        .chain(node.ancestors())
        .take_while(|it| it.is(NodeFlag::Expression) && it.kind() != Kind::Paren);
    let ends_template_arguments = text.has_outside_brackets(b">")
        && !text.has_outside_brackets(b"<")
        && expressions.any(|it| it.role() == Role::Other);
    if ends_template_arguments || syntax::get_precedence(outline.as_bytes(), macros) < required {
        Text::from("(").then(text).then(")")
    } else {
        text
    }
}

pub fn strip_semicolon(mut text: Text<'_>) -> Text<'_> {
    if let Some(Piece::Literal(end)) = text.0.last_mut() {
        end.truncate(end.trim_end_matches(';').len());
    }
    text
}

/// One statement without its semicolon, since that of the replaced statement stays.
pub fn fit_to_statement(text: Text<'_>) -> Text<'_> {
    let text = strip_semicolon(text);
    let outline = text.outline();
    let [open, close] = syntax::get_statement_wrapper(&outline);
    if is_block(&text) {
        return Text::from(open).then(text).then(close);
    }
    // An `if` at any depth of the text could take the `else` of the surrounding code.
    let has_if = cudaxform_facts::lex::words(outline.as_bytes()).contains(&&b"if"[..]);
    if has_if || outline.ends_with('}') || text.has_outside_brackets(b";") {
        let end = if outline.ends_with("; }") || outline.ends_with("\n}") { " }" } else { "; }" };
        return Text::from(open).then("{ ").then(text).then(end).then(close);
    }
    text
}
