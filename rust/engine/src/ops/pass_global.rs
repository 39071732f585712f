//! Passing a global variable to the device code that names it, as a parameter.

use super::localize::{home, surroundings};
use super::{Declarator, OpContext, OpResult};
use crate::change::{Intent, Rank, RefusalReason};
use crate::difference::Difference;
use crate::text::Text;
use cudaxform_analysis::calls::is_defined_in_unit;
use cudaxform_facts::{Condition, Entity, Kind, Node, Position, Symbol, SymbolFlag, lex};
use indexmap::IndexSet;

pub fn run(work: &mut OpContext<'_, '_>) -> OpResult {
    let Some(variable) = work.node.entity() else { return Ok(()) };
    let name = variable.symbol().name();
    if variable.any(SymbolFlag::Local) || variable.any(SymbolFlag::Member) {
        let reason = format!("`{name}` is not declared at namespace scope");
        return Err(RefusalReason::by_hand(work.node.position(), reason));
    }
    let parameter_name = &*get_parameter_name(variable);
    let declaration = format!("{} {parameter_name}", work.string("type")?);
    let mut parameter = Declarator::parse(&declaration).map_err(|why| {
        RefusalReason::new(work.node.position(), why, "correct the rule's `type`")
    })?;
    parameter.hides = parameter_name == name;
    if !work.owns(work.entity_job(variable))? {
        return Ok(());
    }
    work.prepare_to_change(variable)?;
    work.declare_difference(Difference::rebind_everywhere(name));
    let mut gaining = IndexSet::new();
    for reference in
        variable.symbols().flat_map(Symbol::references).filter(|it| it.is_most_instantiated())
    {
        if work.route_to_device_code(reference, parameter_name, &mut gaining)?
            && let Some(tokens) =
                reference.tokens().filter(|all| all.first != all.last || parameter_name != name)
        {
            let home = reference.anchor();
            work.add_intent(Intent::Replace {
                tokens,
                home,
                text: parameter_name.into(),
                rank: Rank::Match,
            });
        }
    }
    let is_shared = variable.declarations().any(Node::is_extern);
    let mut next = 0;
    while let Some(&function) = gaining.get_index(next) {
        next += 1;
        if work.claim_parameter(function, &parameter)? {
            work.append_parameter(function, &parameter, &mut |work, call| {
                if work.route_to_device_code(call, parameter_name, &mut gaining)? {
                    return Ok(Text::from(parameter_name));
                }
                if !is_shared && call.launch().and_then(is_defined_in_unit) == Some(false) {
                    let reason = format!(
                        "another translation unit defines this kernel, and has its own `{name}`"
                    );
                    return Err(RefusalReason::new(
                        call.position(),
                        reason,
                        "move the launch to that file",
                    ));
                }
                check_is_declared_at(variable, function, call)?;
                let value = work.text("value")?;
                check_not_hidden(&value, name, call).map(|()| value)
            })?;
        }
    }
    Ok(())
}

/// The name of the parameter for `variable`. It is the variable's own, unless device code may use
/// that name for something else.
fn get_parameter_name(variable: Entity<'_>) -> String {
    let symbol = variable.symbol();
    let is_namesake = |other: Symbol<'_>| {
        let function = || other.mentions().find_map(Node::enclosing_function)?.entity();
        match other.is(SymbolFlag::Local) {
            true => function().is_some_and(|it| it.execution_space() != "host"),
            false => other.qualified_name() != symbol.qualified_name(),
        }
    };
    match (variable.program.symbols_named(symbol.name()).any(is_namesake), symbol.scope()) {
        (false, _) => symbol.name().to_owned(),
        (true, "") => format!("global_{}", symbol.name()),
        (true, _) => symbol.qualified_name().replace("::", "_"),
    }
}

/// Refuses if some builds have `function` and its `call`, and lack `variable`.
fn check_is_declared_at(variable: Entity<'_>, function: Entity<'_>, call: Node<'_>) -> OpResult {
    let (program, name) = (call.program, variable.symbol().name());
    let get_conditions = |at: Position| program.source(at.file).conditions_at(at.offset);
    let users = function.declarations().chain([call]);
    let implied: Vec<_> = users.flat_map(|it| get_conditions(it.position())).collect();
    let at = variable.symbol().position();
    let source = program.source(at.file);
    let is_declared_otherwise = |condition: &Condition| {
        let lexemes = source.lexed().lexemes.iter();
        let names = lexemes.filter(|it| source.bytes[it.range()] == *name.as_bytes());
        let mut others = names.flat_map(|it| source.conditions_at(it.start as usize));
        others.any(|it| it.expression == condition.expression && it.holds != condition.holds)
    };
    let mut conditions = get_conditions(at).into_iter().skip(usize::from(source.guard().is_some()));
    let missing = conditions.find(|own| {
        !implied.iter().any(|it| it.expression == own.expression && it.holds == own.holds)
            && !is_declared_otherwise(own)
    });
    missing.map_or(Ok(()), |condition| {
        let reason = format!(
            "this must pass `{name}`, whose declaration depends on `#if {}`",
            condition.expression
        );
        Err(RefusalReason::new(call.position(), reason, "declare it in every build"))
    })
}

/// Refuses if a local variable at `call` would hide the global `name` in `value`.
fn check_not_hidden(value: &Text<'_>, name: &str, call: Node<'_>) -> OpResult {
    let text = format!("({})", value.plain());
    let is_unqualified = |pair: &[&[u8]]| pair[1] == name.as_bytes() && !pair[0].ends_with(b":");
    match call.locals_in_scope().into_iter().find(|local| local.word() == name) {
        Some(local) if lex::words(text.as_bytes()).windows(2).any(is_unqualified) => {
            Err(super::names::collision(local, name))
        }
        _ => Ok(()),
    }
}

impl<'p> OpContext<'_, 'p> {
    /// Whether `user` is in device code. If so, its function is added to `gaining`.
    fn route_to_device_code(
        &mut self,
        user: Node<'p>,
        name: &str,
        gaining: &mut IndexSet<Entity<'p>>,
    ) -> Result<bool, RefusalReason> {
        let refuse = |context: &str| {
            let reason = format!("`{name}` is needed in {context}, which cannot gain a parameter");
            Err(RefusalReason::by_hand(user.position(), reason))
        };
        let function = home(user).and_then(Node::entity);
        let Some(function) = function.filter(|it| it.execution_space() != "host") else {
            let is_device_lambda =
                |outer: Node<'_>| outer.is_lambda() && outer.has_attribute("__device__");
            return match surroundings(user).any(is_device_lambda) {
                true => refuse("a device lambda of a host function"),
                false => Ok(false),
            };
        };
        if function.any(SymbolFlag::Special) {
            return refuse("a constructor, destructor or operator");
        }
        for lambda in surroundings(user).filter(|outer| outer.kind() == Kind::Lambda) {
            self.capture(lambda, name);
        }
        gaining.insert(function);
        Ok(true)
    }
}
