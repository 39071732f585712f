//! The op `set-argument`.

use super::arguments::{forwardable, spell_default};
use super::layout::Arguments;
use super::sites::find_parameter;
use crate::change::{Argument, Element, Intent, Item, Rank, RefusalReason};
use crate::ops::replace::fit_to_context;
use crate::ops::{Declarator, OpContext, OpResult};
use crate::text::Text;
use cudaxform_facts::{Forwarding, Launch, Node, Symbol, Syntax};

pub fn set_argument<'p>(work: &mut OpContext<'_, 'p>) -> OpResult {
    let (call, name, mut value) = (work.node, work.string("name")?, work.text("value")?);
    let launch = call.launch().filter(|_| work.rule.on == crate::rules::On::Launch);
    let callees = launch.map_or_else(|| call.callees(), |launch| Vec::from_iter(launch.kernel()));
    let refuse = |reason: String| {
        RefusalReason::new(call.position(), reason, "narrow the rule with `name` or `where`")
    };
    let Some(&callee) = callees.first() else {
        return Err(refuse(
            "the target of this call is not known, so its parameters have no names".into(),
        ));
    };
    let find_index = |callee: &Symbol<'p>| match callee.entity().primary() {
        Some(declaration) => find_parameter(declaration, &name),
        None => callee.get_parameter_names().iter().position(|own| *own == name),
    };
    let (function, names) = (callee.qualified_name(), callee.get_parameter_names());
    let index = find_index(&callee).ok_or_else(|| {
        refuse(format!("`{function}({})` has no parameter `{name}`", names.join(", ")))
    })?;
    if callees.iter().any(|other| find_index(other) != Some(index)) {
        return Err(refuse(format!(
            "the overloads of `{function}` have `{name}` at different indices"
        )));
    }
    if value.is_empty() {
        return Err(refuse("the rule's `value` is empty here".into()));
    }
    let spell_declarator = || {
        let parameter =
            callee.entity().primary().and_then(|it| it.parameters().get(index).copied());
        let ty = parameter.map(Node::ty).filter(|ty| !ty.is_dependent());
        let declarator =
            ty.and_then(|ty| Declarator::parse(&format!("{} {name}", ty.canonical())).ok());
        declarator.ok_or_else(|| {
            RefusalReason::by_hand(
                call.position(),
                format!("the type of `{name}` cannot be named here"),
            )
        })
    };
    let forwarding = match launch {
        None | Some(Launch { syntax: Syntax::Chevrons, .. }) => None,
        Some(Launch { syntax: Syntax::Configured, .. }) => {
            value = forwardable(value, &spell_declarator()?, false);
            Some(Forwarding { offset: 2, ..Forwarding::default() })
        }
        Some(launch) => {
            let argument = Argument { declarator: spell_declarator()?, value };
            return set_element(work, launch, (index, names.len()), &argument);
        }
    };
    let arguments = Arguments::new(call, forwarding, names.len())?;
    let (item_index, list) = (arguments.get_item_index(index)?, &arguments.list);
    if list.items.get(item_index).is_some_and(|&item| value.is_written_as(item)) {
        return Ok(());
    }
    for omitted in list.items.len()..item_index {
        let item = Item::Fill(spell_default(call, omitted + index - item_index)?);
        work.add_intent(Intent::List { list: list.clone(), index: omitted, item });
    }
    let old = arguments.get_node(index).filter(|_| !arguments.is_omitted(index));
    work.evaluate(&value, old);
    let value = old.map_or(value.clone(), |old| fit_to_context(value, old, Rank::Match));
    work.add_intent(Intent::List { list: list.clone(), index: item_index, item: Item::Set(value) });
    Ok(())
}

/// Points element `index` of each array of `count` arguments to a new variable.
fn set_element<'p>(
    work: &mut OpContext<'_, 'p>,
    launch: Launch<'p>,
    (index, count): (usize, usize),
    argument: &Argument<'p>,
) -> OpResult {
    for array in launch.arrays() {
        let element = array.array_initializer().and_then(|list| list.operand(index));
        let variable =
            element.and_then(|it| it.through_addresses().variable()?.declaration_near(array));
        let variable = variable
            .filter(|it| it.word().starts_with(&format!("{}_arg", argument.declarator.name)));
        let initializer = variable.and_then(Node::initializer).and_then(Node::tokens);
        if !initializer.is_some_and(|tokens| argument.value.is_written_as(tokens)) {
            work.evaluate(&argument.value, []);
            work.evaluate(&Text::default(), element);
            let elements =
                vec![(index, Element::Insert(argument.clone())), (index, Element::Remove)];
            work.add_intent(Intent::Array { launch, array, count, elements });
        }
    }
    Ok(())
}
