//! Turning a launch into a call that takes the kernel's arguments through a pack.

mod arguments;
mod wrapper;

use super::{OpContext, OpResult};
use crate::change::{Intent, Item, RefusalReason};
use crate::rules::Property;
use crate::syntax::Evaluation;
use crate::text::{Piece, Text};
use cudaxform_facts::{Kind, List, Node, Role, Side, Tok, TypeKind};
use wrapper::LaunchWrapper;

/// The operands that are evaluated into variables before the call, with the names of those.
type Variables<'p> = Vec<(Node<'p>, String)>;

pub fn run<'p>(work: &mut OpContext<'_, 'p>) -> OpResult {
    let launch = work.node;
    let (Some(list), Kind::Launch) = (launch.list(), launch.kind()) else { return Ok(()) };
    let (mut setup, function, mut first) =
        (work.text("setup")?, work.text("function")?, work.text("first")?);
    let wrapper = LaunchWrapper::find(launch, &function.outline());
    if wrapper.contains(launch) {
        work.finished = true;
        return Ok(());
    }
    work.registry.unread_branches.extend(wrapper.find_unparsed_text(launch.program));
    work.registry.unread_branches.extend(arguments::find_unparsed_overloads(launch));
    check_value_parameters(launch)?;
    // The arguments would be copied into the macro, without the items that other rules add or drop.
    if list.open.carriers().len() > launch.get_primary_token().carriers().len()
        && work.run.rules.rules.iter().any(|rule| rule.has_op_with(Property::MovesArguments))
    {
        let reason = "a macro is given this whole list of arguments, which another rule may change";
        return Err(RefusalReason::new(
            list.open.position(),
            reason,
            "apply the rules one after the other",
        ));
    }
    let arguments: Vec<_> =
        if list.pack.is_some() { launch.as_written() } else { launch }.arguments().collect();
    let variables = choose_variables(work, &first, &arguments);
    for (operand, name) in &variables {
        let declaration =
            Text::from(format!("auto {name} = ")).then(Text::code(*operand, false)).then(";");
        setup = Text::join([setup, declaration].into_iter().filter(|it| !it.is_empty()), "\n");
        let is_operand = |piece: &&mut Piece<'p>| matches!(piece, Piece::Code { node, .. } if node.tokens() == operand.tokens());
        first
            .0
            .iter_mut()
            .filter(is_operand)
            .for_each(|piece| *piece = Piece::Literal(name.clone()));
    }
    let first =
        first.enclose_commas(|it| wrapper.is_macro() && it.converted().role() == Role::Config);
    check_temporaries(work, &setup)?;
    let held_arguments =
        variables.iter().map(|(operand, _)| *operand).filter(|it| it.role() == Role::Argument);
    let removed =
        launch.children().filter(|part| part.role() != Role::Argument).chain(held_arguments);
    work.evaluate(&setup.clone().then(first.clone()), removed);
    let is_exact = wrapper.forwards_without_conversion();
    if is_exact && work.has_op(&["set-type", "bundle-params"]) {
        let reason =
            "the launcher converts no argument, and another rule may change the kernel's types";
        return Err(RefusalReason::new(
            launch.position(),
            reason,
            "apply the rules one after the other",
        ));
    }
    if list.pack.is_some() {
        arguments::check_no_default_follows_pack(launch)?;
    } else if !launch.get_primary_token().in_macro() {
        arguments::check_same_argument_count(launch)?;
    }
    if is_exact && list.pack.is_some() {
        arguments::check_pack_is_unconverted(launch)?;
    }
    let replacements = arguments.iter().map(|&argument| {
        match variables.iter().find(|(operand, _)| operand.tokens() == argument.written().tokens())
        {
            Some((_, name)) => Ok(Some(name.as_str().into())),
            None => arguments::make_forwardable(argument, is_exact),
        }
    });
    let replacements = replacements.collect::<Result<Vec<_>, RefusalReason>>()?;
    let call =
        function.then(write_arguments(work, &list, first, arguments.into_iter().zip(replacements)));
    let whole = if setup.is_empty() {
        call
    } else {
        Text::from("{")
            .then(Text::from("\n").then(setup).then("\n").then(call).then(";").indented())
            .then("\n}")
    };
    work.replace_match(whole);
    Ok(())
}

impl OpContext<'_, '_> {
    /// Whether a rule may change the arguments of this launch. One on other kernels cannot.
    fn may_change_arguments(&self) -> bool {
        let kernel = self.node.launch().and_then(|launch| launch.kernel()?.entity().primary());
        self.run.rules.rules.iter().any(|rule| {
            let is_on_others = matches!(rule.on, crate::On::Kernel | crate::On::Function)
                && kernel.is_some_and(|kernel| !rule.takes_name(kernel));
            !is_on_others && rule.has_op_with(Property::MovesArguments)
        })
    }

    /// Whether any rule of this run uses one of the ops in `names`.
    pub(super) fn has_op(&self, names: &[&str]) -> bool {
        self.run.rules.rules.iter().any(|rule| names.iter().any(|name| rule.has_op(name)))
    }
}

/// The parenthesised list of the call. Each argument comes with its new text, if it needs one.
fn write_arguments<'p>(
    work: &mut OpContext<'_, 'p>,
    list: &List<'p>,
    first: Text<'p>,
    arguments: impl Iterator<Item = (Node<'p>, Option<Text<'p>>)>,
) -> Text<'p> {
    let get_context =
        |token: Tok<'p>| token.all_edges(Side::Begin).first().map(|edge| edge.context);
    if get_context(list.open) != get_context(work.node.get_primary_token()) {
        let texts = arguments.map(|(argument, text)| text.unwrap_or(Text::code(argument, false)));
        return Text::from("(")
            .then(Text::join(std::iter::once(first).chain(texts), ", "))
            .then(")");
    }
    // The list stays as it is written, with its comments and other rules' edits.
    for (index, (argument, text)) in arguments.enumerate() {
        let omitted = || (index >= list.items.len()).then(|| Text::code(argument, false));
        if let Some(text) = text.or_else(omitted) {
            work.add_intent(Intent::List { list: list.clone(), index, item: Item::Set(text) });
        }
    }
    // `##` would paste the comma to what another rule writes in front of `__VA_ARGS__`.
    let may_change =
        !list.items.is_empty() && (work.may_change_arguments() || work.has_op(&["repeat"]));
    work.add_intent(match get_optional_comma(list).filter(|_| !may_change) {
        Some(comma) => Intent::Suffix { token: list.open, text: first.then(comma) },
        None => Intent::List { list: list.clone(), index: 0, item: Item::Insert(first) },
    });
    Text(vec![Piece::Copy(list.open.through(list.close))])
}

/// For a list that is written `(__VA_ARGS__)`, a comma that vanishes if the macro gets no arguments.
fn get_optional_comma(list: &List<'_>) -> Option<&'static str> {
    let open = list.open.spelling()?;
    let source = list.open.program.source(open.file);
    let (index, definition) =
        (source.lexed().index_at(open.offset), source.definition_at(open.offset)?);
    let is_variadic = source.is_variadic_parameter(index + 1) && source.word(index + 2) == b")";
    // In strict modes GCC keeps the comma before `##` in a macro that has no named parameter.
    let has_named_parameter = source.macro_parameters(definition).any(|at| source.word(at) == b",");
    is_variadic.then_some(if has_named_parameter { ", ##" } else { " __VA_OPT__(,) " })
}

/// A launch passes the address for a reference parameter, and a forwarding function the object.
fn check_value_parameters(launch: Node<'_>) -> OpResult {
    let has_reference = match launch.launch().and_then(|it| it.kernel()?.entity().primary()) {
        Some(kernel) => kernel.parameters().iter().any(|it| it.ty().shape() == TypeKind::Reference),
        None => launch
            .child(Role::Callee)
            .is_some_and(|it| it.ty().has_component(|ty| ty.shape() == TypeKind::Reference)),
    };
    if has_reference {
        let reason =
            "the kernel has a reference parameter, for which a forwarded argument would be copied";
        return Err(RefusalReason::new(launch.position(), reason, "pass a pointer instead"));
    }
    Ok(())
}

fn choose_variables<'p>(
    work: &OpContext<'_, 'p>,
    first: &Text<'p>,
    arguments: &[Node<'p>],
) -> Variables<'p> {
    let mut operands: Vec<Node<'p>> = Vec::new();
    for (operand, usage) in first.analyze_splices() {
        let needs_variable = match usage.evaluation {
            // Before C++20 a lambda cannot be in `decltype`, and since then each has its own type.
            Evaluation::Never => operand.subtree().any(|node| node.kind() == Kind::Lambda),
            // Chevrons evaluate the configuration and the callee before the arguments, and a call in any order.
            _ => {
                let interferes =
                    |&argument: &Node<'p>| work.run.effects.may_interfere(operand, argument);
                matches!(operand.converted().role(), Role::Config | Role::Callee)
                    && operand.tokens().is_some()
                    && arguments.iter().any(interferes)
            }
        };
        // In a template, the splice is of the text as written and the argument of an instance.
        let own =
            arguments.iter().map(|it| it.written()).find(|it| it.tokens() == operand.tokens());
        let operand = own.unwrap_or(operand);
        if needs_variable && !operands.contains(&operand) {
            operands.push(operand);
        }
    }
    let names = (1..).map(|number| format!("launch_operand{number}"));
    let root = work.node.root();
    let is_free = |name: &String| {
        work.run.program.symbols_named(name).all(|it| it.mentions_in(root).next().is_none())
    };
    operands.into_iter().zip(names.filter(is_free)).collect()
}

/// A temporary in a statement of `setup` is destroyed before the call.
fn check_temporaries<'p>(work: &OpContext<'_, 'p>, setup: &Text<'p>) -> OpResult {
    let mut temporaries =
        setup.spliced().filter_map(|it| work.run.effects.find_owning_temporary(it.converted()));
    temporaries.next().map_or(Ok(()), |temporary| {
        let reason = "this temporary would be destroyed before the launch that uses its value";
        Err(RefusalReason::new(temporary.position(), reason, "put it in a variable first"))
    })
}
