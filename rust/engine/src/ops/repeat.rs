//! Running a launch in a loop, with its operands evaluated once.

use super::{OpContext, OpResult};
use crate::change::{Intent, Rank, RefusalReason, When};
use crate::text::{Piece, Text};
use cudaxform_analysis::{Answer, SideEffects};
use cudaxform_facts::{Kind, Node, NodeFlag, Role, SymbolKind, TypeKind};

pub fn run<'p>(work: &mut OpContext<'_, 'p>) -> OpResult {
    let (node, mut head) = (work.node, work.text("head")?);
    let statement = crate::edit::statement_of(node, When::Before)?;
    work.evaluate(&head, []);
    let effects = &*work.run.effects;
    let arrays = node.launch().map(|launch| launch.arrays()).unwrap_or_default();
    let operands: Vec<_> = node
        .children()
        .filter(|part| part.role() != Role::Other && !arrays.contains(part))
        .filter(|part| part.written().tokens().is_some())
        .collect();
    if let Some(hidden) = node.arguments().find(|part| is_hidden(node, *part, effects)) {
        let reason = "a pack or a default gives this argument, which would be evaluated repeatedly";
        return Err(RefusalReason::new(
            hidden.position(),
            reason,
            "put its value in a variable first",
        ));
    }
    if let Some(element) = arrays.iter().find_map(|&array| find_device_visible_element(array)) {
        let reason =
            "each launch would read this argument again, and an earlier one may have written it";
        return Err(RefusalReason::new(
            element.position(),
            reason,
            "copy it to a local variable first",
        ));
    }
    // An operand with a side effect may change what any other gives.
    let has_effects = operands.iter().any(|&operand| work.has_side_effects(operand) != Answer::No);
    let (mut setup, mut names) = (Vec::new(), Vec::new());
    for operand in operands {
        let written = operand.written();
        let in_head = head.spliced().any(|spliced| spliced == written);
        let stays = match has_effects {
            true => is_fixed(node, operand, effects),
            false => in_head || effects.is_repeatable(operand),
        };
        let Some(tokens) = written.tokens().filter(|_| !stays) else { continue };
        let name = fresh_name(operand, &format!("{}_once", stem(operand)), &names);
        setup.push(
            Text::from(declaration(operand, &name, effects)?)
                .then(Text::code(written, false))
                .then(";"),
        );
        if in_head {
            let is_it = |piece: &&mut Piece<'p>| matches!(piece, Piece::Code { node, .. } if *node == written);
            head.0.iter_mut().filter(is_it).for_each(|piece| *piece = Piece::Literal(name.clone()));
        } else {
            let (home, text) = (node.get_primary_token(), name.as_str().into());
            work.add_intent(Intent::Replace { tokens, home, text, rank: Rank::Slot });
        }
        names.push(name);
    }
    let stands_alone =
        node.ancestors().take_while(|&outer| statement.contains(outer)).all(|outer| {
            matches!(outer.kind(), Kind::Paren | Kind::Cast)
                || (outer.kind() == Kind::Return && node.kind() == Kind::Launch)
        });
    let text = Text::join(setup.into_iter().chain([head]), "\n");
    if !stands_alone {
        return move_out(work, statement, text);
    }
    work.add_intent(Intent::Head { node, text, body: None });
    Ok(())
}

/// The loop goes before a statement that does more than launch, and leaves it the first error.
fn move_out<'p>(work: &mut OpContext<'_, 'p>, statement: Node<'p>, head: Text<'p>) -> OpResult {
    let (node, declares) = (work.node, statement.kind() == Kind::DeclStatement);
    let first = statement.children().next().filter(|_| declares);
    let tokens = node.tokens().filter(|_| first.is_none_or(|first| first.contains(node)));
    let tokens = tokens.ok_or_else(|| {
        let reason = "this is to run in a loop, and its statement declares something before it";
        RefusalReason::new(node.position(), reason, "give it a statement of its own")
    })?;
    let (launch, home) = (Text::code(node, false), node.get_primary_token());
    let (body, text) = if node.kind() == Kind::Launch {
        (launch.then(";"), "(void)0".into())
    } else {
        // A declaration gets no braces, so the name must be the only one in its block.
        let name = fresh_name(node, &format!("{}_status", first.map_or("launch", Node::word)), &[]);
        let result = format!("cudaError_t {name} = cudaSuccess;").into();
        work.add_statement(node, When::Before, result, true)?;
        let check = format!(";\nif ({name} != cudaSuccess) break;");
        (Text::from(format!("{name} = ")).then(launch).then(check), name.into())
    };
    work.add_intent(Intent::Replace { tokens, home, text, rank: Rank::Slot });
    work.add_intent(Intent::Head { node, text: head, body: Some(body) });
    Ok(())
}

/// An element of an array of arguments that points to memory which a kernel could write.
fn find_device_visible_element(array: Node<'_>) -> Option<Node<'_>> {
    array.array_initializer()?.children().find(|&element| {
        let value = element.through_addresses();
        let is_managed = |name: Node<'_>| name.symbol()?.declaration_near(name)?.memory_space();
        match value.object() {
            Some(name) => is_managed(name).is_some(),
            None => value.is(NodeFlag::LValue) && value.subtree().any(|it| it.kind() == Kind::Name),
        }
    })
}

fn is_hidden(call: Node<'_>, argument: Node<'_>, effects: &SideEffects) -> bool {
    match argument.defaulted().filter(|_| argument.kind() == Kind::DefaultArgument) {
        Some(default) => !effects.is_repeatable(default),
        None => is_in_pack(call, argument) && !effects.is_repeatable(argument),
    }
}

fn is_in_pack(call: Node<'_>, operand: Node<'_>) -> bool {
    let pack = call.list().and_then(|list| Some(list.items[list.pack?]));
    pack.zip(operand.written().tokens()).is_some_and(|(pack, own)| pack.contains(own))
}

/// An operand that no other can change, or that no variable can hold.
fn is_fixed(call: Node<'_>, operand: Node<'_>, effects: &SideEffects) -> bool {
    let core = operand.through_addresses();
    let is_constant = |part: Node<'_>| {
        part.symbol().is_none_or(|symbol| {
            !matches!(part.kind(), Kind::Name | Kind::Member | Kind::Call)
                || part.ty().is_const()
                || symbol.kind() == SymbolKind::Enumerator
        })
    };
    let names_function = core.candidates().any(|it| it.kind() == SymbolKind::Function);
    is_in_pack(call, operand)
        || (core.kind() == Kind::Name && operand.ignore_parentheses_and_casts().word() == "&")
        || (core.kind() == Kind::Name && names_function)
        || (effects.is_repeatable(operand) && operand.subtree().all(is_constant))
}

fn declaration(
    operand: Node<'_>,
    name: &str,
    effects: &SideEffects,
) -> Result<String, RefusalReason> {
    if let Some(temporary) = effects.find_owning_temporary(operand) {
        let reason = "this temporary would be gone before the loop that uses what it holds";
        return Err(RefusalReason::new(temporary.position(), reason, "put it in a variable first"));
    }
    // `auto` would copy the object that is converted, and a copy may own other memory.
    let converts = operand.symbol().is_some_and(|symbol| symbol.name().starts_with("operator "));
    let is_braced = operand.written().anchor().text() == "{";
    let keeps_type = operand.written() == operand && !converts && !is_braced;
    let ty = operand.converted_type().without_reference();
    Ok(match ty.shape() {
        _ if keeps_type || ty.is_dependent() => format!("const auto {name} = "),
        TypeKind::Pointer if ty.spelling().ends_with('*') => format!("{}{name} = ", ty.spelling()),
        _ => format!("{} {name} = ", ty.spelling()),
    })
}

/// What says most about an operand: `count` in `p->count++`, `size_x` in `size.x`.
fn stem(operand: Node<'_>) -> String {
    let parts = operand.written().subtree().filter(|part| {
        matches!(part.kind(), Kind::Name | Kind::Member)
            && part.symbol().is_some_and(|symbol| symbol.kind() != SymbolKind::Function)
    });
    let mut words = parts.map(|part| part.word().trim_matches('_')).filter(|word| !word.is_empty());
    match (words.next(), words.next()) {
        (Some(axis @ ("x" | "y" | "z" | "w")), Some(object)) => format!("{object}_{axis}"),
        (word, _) => word.unwrap_or("operand").to_owned(),
    }
}

/// A name that hides nothing in the function of `user`.
fn fresh_name(user: Node<'_>, stem: &str, taken: &[String]) -> String {
    let is_free = |name: &String| {
        let mut namesakes = user.program.symbols_named(name);
        !taken.contains(name) && !namesakes.any(|it| it.mentions_in(user.root()).next().is_some())
    };
    let numbered = (2..).map(|number| format!("{stem}{number}"));
    std::iter::once(stem.to_owned()).chain(numbered).find(is_free).unwrap_or_default()
}
