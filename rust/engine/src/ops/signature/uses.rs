//! Changing the pointer types, calls and launches that share a function's signature.

use super::Parameter;
use super::arguments::{
    count_at, forwardable, is_default_argument, is_uniform, place_in, spell_default,
};
use super::generic::template_parameters;
use crate::change::{Argument, Element, Intent, Item, RefusalReason, Region, Watch};
use crate::ops::{Declarator, OpContext, OpResult, overload};
use crate::text::Text;
use cudaxform_analysis::builds::find_unparsed_text;
use cudaxform_facts::{
    Entity, Forwarding, Kind, Launch, List, Node, Role, Side, SignatureGroup, SymbolFlag, Use,
};

/// Gives the argument for a call or launch.
pub type Values<'v, 'w, 'p> =
    dyn FnMut(&mut OpContext<'w, 'p>, Node<'p>) -> Result<Text<'p>, RefusalReason> + 'v;

impl<'w, 'p> OpContext<'w, 'p> {
    pub(in crate::ops) fn check_circle(
        &mut self,
        signature_group: &SignatureGroup<'p>,
        changes: &dyn Fn(&Self, Entity<'p>) -> bool,
    ) -> OpResult {
        self.registry.has_pointers |=
            !signature_group.pointers.is_empty() || !signature_group.types.is_empty();
        if let Some(&other) =
            signature_group.functions.iter().find(|&&function| !changes(self, function))
        {
            let at = signature_group.references_to(other).next().unwrap_or(self.node).position();
            let reason = format!(
                "`{}` does not change, and shares a pointer or a call with `{}`, which does",
                other.symbol().qualified_name(),
                self.node.word()
            );
            return Err(RefusalReason::new(
                at,
                reason,
                "have the rule match both, or give them pointers and calls of their own",
            ));
        }
        signature_group.functions.iter().copied().try_for_each(crate::ops::pragma::check_calls)?;
        for &holder in signature_group.pointers.iter().chain(&signature_group.accessors) {
            self.check_exported_holder(holder)?;
            if holder.any(SymbolFlag::Member) {
                self.check_library_uses(holder)?;
            }
        }
        let named =
            signature_group.pointers.iter().filter(|pointer| !pointer.symbol().name().is_empty());
        self.change.watches.extend(named.map(|&pointer| Watch::entity(pointer)));
        self.request_indirect_users(signature_group);
        Ok(())
    }

    /// Requests the code that may reach the functions without a name that is watched: through a
    /// function that takes or returns their address, an initializer, or a macro that calls them.
    fn request_indirect_users(&mut self, signature_group: &SignatureGroup<'p>) {
        let holders = || signature_group.pointers.iter().flat_map(|it| it.declarations());
        let receivers = holders().filter_map(|holder| holder.owner()?.entity());
        let functions = receivers.chain(signature_group.accessors.iter().copied());
        let declarations = functions.flat_map(Entity::declarations).filter(|it| !it.is_lambda());
        let names = declarations.map(|it| (it.word().to_owned(), it.position().file));
        self.registry.related_names.extend(names);
        let variables = holders().filter(|holder| holder.kind() == Kind::Variable);
        self.registry.unread_branches.extend(variables.flat_map(find_unparsed_text));
        let references = Vec::from_iter(
            signature_group.functions.iter().flat_map(|&it| signature_group.references_to(it)),
        )
        .into_iter();
        let instances = references.clone().filter_map(|name| {
            let argument =
                std::iter::once(name).chain(name.parent()).find(|it| it.role() == Role::Other)?;
            argument.parent().filter(|it| it.kind() == Kind::Name)?.entity()
        });
        for template in instances.flat_map(Entity::declarations) {
            self.registry.unread_branches.extend(find_unparsed_text(template));
            self.registry
                .related_names
                .insert((template.word().to_owned(), template.position().file));
        }
        let calls =
            references.filter_map(|name| name.parent()?.tokens()).filter(|it| it.last.in_macro());
        for edge in calls.flat_map(|call| call.last.all_edges(Side::Begin)) {
            let source = self.run.program.source(edge.at.file);
            let name = source.definition_at(edge.at.offset).map(|it| source.macro_name(it));
            let name = name.map(|name| (String::from_utf8_lossy(name).into_owned(), edge.at.file));
            self.registry.related_names.extend(name);
        }
    }

    pub(in crate::ops) fn change_uses(
        &mut self,
        signature_group: &SignatureGroup<'p>,
        parameter: &Parameter<'_>,
        values: &mut Values<'_, 'w, 'p>,
    ) -> OpResult {
        let is_uniform = is_uniform(signature_group, parameter.count);
        for &node in &signature_group.types {
            let Some(list) = node.list().filter(|list| list.pack.is_none()) else { continue };
            let own = parameter.among(list.items.len());
            let fits = own.index < own.count + usize::from(own.added.is_some());
            if !fits || (is_uniform && own.count != parameter.count) {
                return Err(report_mismatched_type(node));
            }
            self.check_shared_type(signature_group, node)?;
            parameter.added.map_or(Ok(()), |added| self.check_generic(added, node))?;
            self.change_type(list, &own);
        }
        let has_twin = signature_group.functions.iter().any(|&function| {
            overload::has_twin(function, parameter, &|other| self.is_matched(other))
        });
        for each in signature_group.uses() {
            let count = if is_uniform { Some(parameter.count) } else { count_at(each) };
            let changed = match (each, count.map(|count| parameter.among(count))) {
                (Use::Escape { node, why }, _) => Err(escape(node, why)),
                (Use::Array { launch, array }, Some(own)) => {
                    self.change_array(launch, array, &own, values)
                }
                (Use::Call { node, forwarded }, Some(mut own)) => {
                    // A parameter in front of a pack is not the last, even where the pack is empty.
                    own.count += usize::from(own.is_appended() && !parameter.is_appended());
                    self.change_call(node, forwarded, has_twin, &own, values)
                }
                (Use::Array { array: node, .. } | Use::Call { node, .. }, None) => {
                    Err(RefusalReason::new(
                        node.position(),
                        "the number of these arguments depends on which kernel is launched",
                        "fill the array with a braced list just before the launch",
                    ))
                }
            };
            if let Err(obstacle) = changed {
                self.change.refuse(obstacle);
            }
        }
        Ok(())
    }

    fn change_array(
        &mut self,
        launch: Launch<'p>,
        array: Node<'p>,
        parameter: &Parameter<'_>,
        values: &mut Values<'_, 'w, 'p>,
    ) -> OpResult {
        let Parameter { index, count, .. } = *parameter;
        self.watch_route(launch.receiver_of(array), true);
        let mut element = Element::Remove;
        if let Some(declarator) = parameter.added {
            self.check_nameable(declarator, array)?;
            let value = values(self, launch.receiver_of(array))?;
            self.evaluate(&value, []);
            element = Element::Insert(Argument { declarator: declarator.clone(), value });
        } else {
            let element = array.array_initializer().and_then(|list| list.operand(index));
            self.evaluate(&Text::default(), element);
        }
        self.add_intent(Intent::Array { launch, array, count, elements: vec![(index, element)] });
        Ok(())
    }

    /// `has_twin`: an overload differs only in the type of the new parameter.
    fn change_call(
        &mut self,
        call: Node<'p>,
        forwarded: Option<Forwarding>,
        has_twin: bool,
        parameter: &Parameter<'_>,
        values: &mut Values<'_, 'w, 'p>,
    ) -> OpResult {
        let cannot = |reason: &str| RefusalReason::by_hand(call.position(), reason);
        let list = call.list().ok_or_else(|| cannot("this call has no list of arguments"))?;
        let Forwarding { offset, supplied, exact } = forwarded.unwrap_or_default();
        if parameter.index < supplied {
            return Err(cannot("the launcher itself supplies the arguments at this place"));
        }
        let [requested, count] =
            [parameter.index, parameter.count].map(|n| n.saturating_add_signed(offset));
        let place = place_in(call, &list, requested, count, parameter.added.is_some())?;
        self.watch_route(call, forwarded.is_some());
        let Some(declarator) = parameter.added else {
            if call.kind() == Kind::Broken {
                return Err(cannot(
                    "this launch needs a header that was not found, so the argument's side effects are unknown",
                ));
            }
            self.evaluate(&Text::default(), call.arguments().nth(requested));
            self.add_intent(Intent::List { list, index: place, item: Item::Remove });
            return Ok(());
        };
        let mut value = values(self, call)?;
        let is_default = parameter.is_appended()
            && forwarded.is_none()
            && !has_twin
            && is_default_argument(call, declarator, &value);
        if value.is_empty() || is_default {
            return Ok(());
        }
        self.spell_defaults(call, &list, requested.saturating_sub(place), place)?;
        self.evaluate(&value, []);
        // Another rule may turn this launch, or the one in its launcher, into a forwarding call.
        let is_lowered =
            (call.kind() == Kind::Launch || forwarded.is_some()) && self.has_op(&["call-through"]);
        // A stream variable has the parameter's own type.
        let has_twin = has_twin && self.step.op.name != "move-to-stream";
        if forwarded.is_some() || has_twin || is_lowered {
            self.check_nameable(declarator, call)?;
            let exact = exact || is_lowered && call.program.has_launcher_without_conversion();
            value = forwardable(value, declarator, exact || has_twin);
        }
        self.add_intent(Intent::List { list, index: place, item: Item::Insert(value) });
        Ok(())
    }

    /// Writes out the omitted arguments before `place`, of which a pack has moved each by `shift`.
    pub(in crate::ops) fn spell_defaults(
        &mut self,
        call: Node<'p>,
        list: &List<'p>,
        shift: usize,
        place: usize,
    ) -> OpResult {
        for index in list.items.len()..place {
            let item = Item::Fill(spell_default(call, index + shift)?);
            self.add_intent(Intent::List { list: list.clone(), index, item });
        }
        Ok(())
    }

    /// Uses of the launcher or macros that carry a call may hide in text without facts too.
    pub(super) fn watch_route(&mut self, call: Node<'p>, forwarded: bool) {
        let launchers =
            call.callees().into_iter().filter(|callee| forwarded && !callee.is(SymbolFlag::System));
        self.change.watches.extend(launchers.map(|launcher| Watch::entity(launcher.entity())));
        let edges = call
            .tokens()
            .map(|tokens| tokens.last)
            .filter(|close| close.in_macro())
            .map(|close| close.all_edges(Side::End));
        let edges = edges.unwrap_or_default();
        for edge in edges.iter().filter(|edge| {
            edge.context.in_definition && edge.context.has_carriers_of(edges[0].context)
        }) {
            let source = self.run.program.source(edge.at.file);
            let names = source.definition_at(edge.at.offset).map(|definition| {
                String::from_utf8_lossy(source.macro_name(definition)).into_owned()
            });
            self.change
                .watches
                .extend(names.map(|name| Watch { name, region: Region::With(edge.at.file) }));
        }
    }

    /// Outside the function, the parameters of its template mean nothing, or something else.
    fn check_generic(&self, declarator: &Declarator, user: Node<'p>) -> OpResult {
        let generic =
            template_parameters(self.node).into_iter().find(|name| declarator.mentions(name));
        generic.map_or(Ok(()), |name| {
            let reason = format!(
                "the new parameter's type must be written here, where `{name}` is not known"
            );
            Err(RefusalReason::by_hand(user.position(), reason))
        })
    }

    /// A variable or a cast of the parameter's type is about to be written at a use.
    fn check_nameable(&self, declarator: &Declarator, user: Node<'p>) -> OpResult {
        self.check_generic(declarator, user)?;
        if declarator.is_array() {
            return Err(RefusalReason::by_hand(
                user.position(),
                format!(
                    "this use needs a value of exactly the type `{}`, which cannot be named here",
                    declarator.ty()
                ),
            ));
        }
        Ok(())
    }
}

pub(super) fn report_mismatched_type(parameters: Node<'_>) -> RefusalReason {
    let reason = "the function's address is cast to a type with other parameters";
    RefusalReason::by_hand(parameters.position(), reason)
}

pub(super) fn escape(node: Node<'_>, why: &str) -> RefusalReason {
    let reason = format!("`{}` {why}", node.through_addresses().text().unwrap_or_default());
    let is_broken = |node: Node<'_>| node.ancestors().any(|outer| outer.kind() == Kind::Broken);
    let (program, at) = (node.program, node.position());
    let line = program.source(at.file).line_at(at.offset);
    let parses = program.parses_of(at.file).iter().map(|&parse| &program.parses[parse]);
    let mut errors = parses.filter(|parse| !parse.speculative).flat_map(|parse| &parse.errors);
    if is_broken(node)
        && !errors.any(|(error, _)| error.file == at.file && line.contains(&error.offset))
    {
        return crate::audit::create_branch_obstacle(node, &reason);
    }
    RefusalReason::by_hand(node.position(), reason)
}
