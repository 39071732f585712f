//! The op `bundle-params`.

use super::layout::{Arguments, Layout, Slot};
use super::structure::{define_structure, spell_field_type};
use crate::change::{Argument, Element, Intent, Rank, RefusalReason, Watch};
use crate::ops::{Declarator, OpContext, OpResult, pragma};
use crate::text::Text;
use cudaxform_facts::{Kind, Node, NodeFlag, Symbol, SymbolFlag, Tok, Type, TypeKind, Use};

struct Bundle<'p> {
    declarator: Declarator,
    class_name: String,
    /// The namespaces around the structure, with a trailing `::`.
    scope: &'p str,
    /// The parameters that become its fields, as the match declares them.
    fields: Vec<Node<'p>>,
}

pub fn bundle_parameters<'p>(work: &mut OpContext<'_, 'p>) -> OpResult {
    let (function, list) = work.function()?;
    let names = &work.step.names;
    let indices = work.find_parameters(names)?;
    let Some(&first) = indices.iter().min() else { return Ok(()) };
    let declarator = work.declarator()?;
    let class_name = declarator.get_class_name().map(str::to_owned).ok_or_else(|| {
        let reason = format!("`{}` is not an unqualified class", declarator.ty());
        RefusalReason::new(work.node.position(), reason, "correct the rule's `decl`")
    })?;
    if function.is_kernel() && declarator.mentions("&") {
        let reason = format!(
            "`{}` is a kernel, which cannot take a reference to a temporary of its caller",
            work.node.word()
        );
        return Err(RefusalReason::new(
            work.node.position(),
            reason,
            "remove the `&` from the rule's `decl`",
        ));
    }
    if function.any(SymbolFlag::ExternC) || function.any(SymbolFlag::Virtual) {
        work.check_unmangled_change(function, "its parameters")?;
    }
    let parameters = work.node.parameters();
    let fields = indices.iter().map(|&index| parameters[index]).collect();
    let mut bundle = Bundle { declarator, class_name, scope: "", fields };
    bundle.scope = define_structure(work, &bundle.class_name, &bundle.fields)?;
    let slots = (0..list.pack.unwrap_or(list.items.len())).map(|index| match index {
        _ if index == first => Slot::New,
        _ if indices.contains(&index) => Slot::Removed,
        _ => Slot::Parameter(index),
    });
    let layout = Layout::new(function, slots.collect());
    let sites = work.claim_sites(names, &indices)?;
    for (declaration, list) in &sites.declarations {
        let (parameters, new) = (declaration.parameters(), bundle.qualify(Some(*declaration)));
        let is_named = indices.iter().any(|&index| parameters[index].name_token().is_some());
        let text = if is_named { new.parameter() } else { new.spell_unnamed() };
        work.rearrange_parameters(&layout, (list, &parameters), &text.into());
        if declaration.is(NodeFlag::Definition) {
            work.check_parameter_name(*declaration, &new)?;
        }
        for (&index, name) in indices.iter().zip(names) {
            replace_references(work, parameters[index], &bundle.declarator.name, name)?;
        }
    }
    let instantiations = sites.instantiations.iter().map(|each| (None, &each.parameters));
    for (node, list) in instantiations.chain(sites.types.iter().map(|(it, list)| (Some(*it), list)))
    {
        let text = bundle.qualify(node).spell_unnamed();
        work.rearrange_parameters(&layout, (list, &[]), &text.into());
    }
    for usage in sites.uses {
        if let Err(obstacle) = bundle.bundle_arguments(work, usage, &layout, first) {
            work.change.refuse(obstacle);
        }
    }
    Ok(())
}

impl<'p> Bundle<'p> {
    /// The name of the structure, as it must be written at `user`.
    fn spell_class_name(&self, user: Option<Node<'p>>) -> String {
        let scope = user.and_then(|it| it.root().symbol()).map_or("", Symbol::scope);
        let prefix = if scope.starts_with(self.scope) { "" } else { self.scope };
        format!("{prefix}{}", self.class_name)
    }

    /// The new parameter, as it must be written at `user`.
    fn qualify(&self, user: Option<Node<'p>>) -> Declarator {
        self.declarator.substituted(&[(&self.class_name, &self.spell_class_name(user))])
    }

    fn bundle_arguments(
        &self,
        work: &mut OpContext<'_, 'p>,
        usage: Use<'p>,
        layout: &Layout,
        first: usize,
    ) -> OpResult {
        let (Use::Call { node, .. } | Use::Escape { node, .. } | Use::Array { array: node, .. }) =
            usage;
        let count = work.count_parameters(usage, node)?;
        let class_name = &*self.spell_class_name(Some(node));
        let enclose =
            |values: Vec<Text<'p>>| Text::from("{").then(Text::join(values, ", ")).then("}");
        if let Use::Array { launch, array } = usage {
            let values = self.fields.iter().map(|field| {
                let element = array
                    .array_initializer()?
                    .operand(field.index())?
                    .ignore_parentheses_and_casts();
                let object = element.operand(0).filter(|_| element.word() == "&")?;
                let is_exact = object.ty().is_same_as(field.ty());
                (is_exact && object.variable().is_some()).then(|| Text::code(object, false))
            });
            let value = values.collect::<Option<_>>().map(enclose).unwrap_or_default();
            let declarator = Declarator::parse(&format!("{class_name} {}", self.declarator.name));
            let declarator =
                declarator.map_err(|why| RefusalReason::by_hand(node.position(), why))?;
            let types = self.fields.iter().map(|it| (it.index(), it.ty().canonical().to_owned()));
            let mut elements = vec![(
                first,
                Element::InsertBundle(Argument { declarator, value }, types.collect()),
            )];
            elements.extend(self.fields.iter().map(|field| (field.index(), Element::Remove)));
            work.add_intent(Intent::Array { launch, array, count, elements });
        } else if let Use::Call { forwarded, .. } = usage {
            let arguments = Arguments::new(node, forwarded, count)?;
            let mut values = Vec::new();
            for field in &self.fields {
                let (index, ty) = (field.index(), field.ty());
                // Braces fix the order of their elements, and move them past the other arguments.
                for other in (first..index).map(|other| arguments.get_node(other)) {
                    work.check_independent(other, arguments.get_node(index))?;
                }
                let value = arguments.spell_argument(index)?;
                values.push(match arguments.get_node(index) {
                    Some(argument) if may_narrow(argument, ty.without_reference()) => {
                        let ty = spell_field_type(ty.without_reference());
                        Text::from(format!("static_cast<{ty}>(")).then(value).then(")")
                    }
                    _ => value,
                });
            }
            work.rearrange_arguments(
                layout,
                &arguments,
                &Text::from(class_name).then(enclose(values)),
            )?;
        }
        Ok(())
    }
}

/// Whether braces could reject the conversion of `argument` to `ty`, in any instance.
fn may_narrow(argument: Node<'_>, ty: Type<'_>) -> bool {
    let argument = argument.written().as_written();
    let own = argument.ty();
    let is_small = argument.kind() == Kind::Literal
        && own.bits() > 0
        && argument.value_text().parse::<i8>().is_ok();
    let is_promotion = own.bits() > 0 && own.bits() < ty.bits() && own.shape() == ty.shape();
    let is_dependent = argument.is(NodeFlag::Instance) && argument.kind() != Kind::Literal;
    ty.is_number()
        && !matches!(argument.kind(), Kind::DefaultArgument | Kind::InitList)
        && (is_dependent || !own.is_same_as(ty))
        && !is_promotion
        && !(is_small && ty.bits() != 1)
}

/// Replaces each use of `parameter` with `object.field`.
fn replace_references<'p>(
    work: &mut OpContext<'_, 'p>,
    parameter: Node<'p>,
    object: &str,
    field: &str,
) -> OpResult {
    let Some((symbol, function)) =
        parameter.symbol().zip(parameter.owner()).filter(|_| parameter.name_token().is_some())
    else {
        return Ok(());
    };
    if let Some(&at) = pragma::find_uses(symbol.entity())?.first() {
        return Err(RefusalReason::by_hand(
            at,
            format!("this pragma names the parameter `{}`", symbol.name()),
        ));
    }
    work.change.watches.push(Watch::within(symbol.name(), function));
    for name in symbol.mentions_in(function).filter(|node| node.kind() == Kind::Name) {
        let mut locals = name.locals_in_scope().into_iter();
        if let Some(local) = locals.find(|it| it.word() == object && it.owner() != Some(function)) {
            let reason = format!("this `{object}` would hide the new parameter");
            return Err(RefusalReason::new(
                local.position(),
                reason,
                "give one of them another name",
            ));
        }
        if parameter.ty().shape() == TypeKind::Reference && name.enclosing_body() != Some(function)
        {
            let reason = format!(
                "this lambda may copy `{}`, and would copy only a reference to it",
                symbol.name()
            );
            return Err(RefusalReason::by_hand(name.position(), reason));
        }
        if is_stringized(name.anchor()) {
            let reason = format!("this macro also makes a string of the name `{}`", symbol.name());
            return Err(RefusalReason::by_hand(name.position(), reason));
        }
        let (token, text) = (name.anchor(), format!("{object}.{field}").into());
        work.add_intent(Intent::Replace {
            tokens: token.alone(),
            home: token,
            text,
            rank: Rank::Match,
        });
    }
    Ok(())
}

/// Whether a macro of the project makes a string of just the argument `name`.
fn is_stringized(name: Tok<'_>) -> bool {
    let (program, string) = (name.program, format!("\"{}\"", name.text()));
    let mut parameters = name.carriers().into_iter().filter_map(|it| program.spelling(it.begin));
    parameters.any(|at| !program.source(at.file).system)
        && name.invocation().iter().any(|it| it.spelling().is_none() && it.text() == string)
}
