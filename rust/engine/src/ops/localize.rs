//! Having the functions that a function calls read its own variable in place of a global one.

use super::signature::Parameter;
use super::{Declarator, Job, OpContext, OpResult, overload, unread};
use crate::change::{Intent, Item, RefusalReason, Watch, When};
use crate::difference::Difference;
use crate::text::Text;
use cudaxform_analysis::control_flow::syntax::get_loop_parts;
use cudaxform_analysis::scopes::{is_created_once, may_be_deferred};
use cudaxform_facts::{
    Entity, Kind, Node, NodeFlag, Reach, Role, SignatureGroup, SymbolFlag, SymbolKind, TypeKind,
    Use,
};
use indexmap::IndexSet;
use rustc_hash::FxHashSet;

/// One global, on the way from one function to the code that reads it.
struct Way<'p> {
    start: Entity<'p>,
    declarator: Declarator,
    reach: Reach<'p>,
    /// The functions that gain the parameter.
    gaining: IndexSet<Entity<'p>>,
    /// The definitions of `start` that need the variable.
    declaring: IndexSet<Node<'p>>,
}

pub fn run(work: &mut OpContext<'_, '_>) -> OpResult {
    let mut declarator = work.declarator()?;
    declarator.hides = true;
    let Some(start) = work.node.entity() else { return Ok(()) };
    let (gaining, declaring) = Default::default();
    let mut way = Way { start, declarator, reach: start.reach(), gaining, declaring };
    let name = way.declarator.name.clone();
    for &root in &way.reach.roots {
        work.change.watches.push(Watch::within(&name, root));
        work.declare_difference(Difference::rebind_within(&name, root));
    }
    work.registry.unread_branches.extend(unread::find_unread_code(work.run.program, &way.reach));
    let mut reads: Vec<_> = way.reach.code().collect();
    reads.retain(|&node| way.is_read(node) || way.is_left_to_default(node));
    way.check_unreached_reads()?;
    let is_redeclaration = |it: &Node<'_>| {
        it.kind() == Kind::Variable
            && it.word() == name
            && it.attributes().iter().any(|it| it.text == "extern")
    };
    if let Some(redeclaration) = way.reach.code().find(is_redeclaration) {
        let reason = format!("after this declaration, `{name}` would still mean the global");
        return Err(RefusalReason::new(redeclaration.position(), reason, "remove the declaration"));
    }
    for read in reads {
        work.lead_to(&mut way, read)?;
    }
    let mut next = 0;
    while let Some(&function) = way.gaining.get_index(next) {
        next += 1;
        work.give_parameter(&mut way, function)?;
    }
    let groups = way.gaining.iter().filter_map(|function| function.get_signature_group());
    let callees = groups.flat_map(|it| it.functions.clone()).flat_map(Entity::bodies);
    let starts = way.declaring.iter().flat_map(|it| it.find_nodes_at_same_location());
    callees.chain(starts).try_for_each(|function| way.check_hidden_names(function))?;
    let variable = Text::from(format!("const {} = ", way.declarator.parameter()));
    for definition in way.declaring {
        let value = work.text_for("value", definition, Vec::new())?;
        work.add_inside(definition, When::Before, variable.clone().then(value).then(";"))?;
    }
    Ok(())
}

/// What is written around a node, also around the instance of a generic lambda.
pub(super) fn surroundings(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    std::iter::successors(node.parent(), |outer| {
        outer.parent().or_else(|| outer.as_written().parent().filter(|_| outer.is_lambda()))
    })
}

pub(super) fn home(node: Node<'_>) -> Option<Node<'_>> {
    surroundings(node).find(|outer| outer.kind() == Kind::Function && !outer.is_lambda())
}

/// Whether the use `name` of a variable gives a reference or a pointer that may be returned or stored.
fn may_outlive_function(name: Node<'_>) -> bool {
    let part = name.accessed_part();
    let Some(user) = part.parent() else { return false };
    let is_array = part.ty().shape() == TypeKind::Array;
    let is_copy = user.kind() == Kind::Construct
        && user.symbol().is_some_and(|it| it.is(SymbolFlag::System))
        || user.ty().shape() == TypeKind::Record
            && user.ty().get_qualified_name() == part.ty().get_qualified_name()
            && user.kind() != Kind::Call;
    if part.is(NodeFlag::Loaded) && !is_array || user.kind() == Kind::Unevaluated || is_copy {
        return false;
    }
    let result = name.enclosing_body().map(|function| function.converted_type().shape());
    let is_stored =
        user.kind() == Kind::Unary && user.word() == "&" && user.role() != Role::Argument;
    is_stored
        || matches!(result, Some(TypeKind::Reference | TypeKind::Pointer))
        || result == Some(TypeKind::Record)
            && matches!(user.kind(), Kind::Construct | Kind::InitList)
}

/// A destructor, a default or copy constructor, or a method that a range-based `for` calls.
fn is_called_implicitly(member: Node<'_>) -> bool {
    member.symbol().is_some_and(|symbol| {
        let is_special = symbol.is(SymbolFlag::Special) && !symbol.name().starts_with("operator");
        is_special && member.parameters().len() <= 1 || matches!(symbol.name(), "begin" | "end")
    })
}

fn calls<'p>(signature_group: &SignatureGroup<'p>) -> Vec<Node<'p>> {
    let call = |each| if let Use::Call { node, .. } = each { Some(node) } else { None };
    signature_group.uses().into_iter().filter_map(call).collect()
}

impl<'p> Way<'p> {
    fn is_global(&self, node: Node<'p>) -> bool {
        node.kind() == Kind::Name
            && node.symbol().is_some_and(|symbol| {
                symbol.kind() == SymbolKind::Variable
                    && !symbol.is(SymbolFlag::Local)
                    && symbol.qualified_name() == self.declarator.name
            })
    }

    /// A default argument that is just the global is read by the calls that leave it out.
    fn is_read(&self, node: Node<'p>) -> bool {
        let is_default = || {
            let parameter = node.ancestors().find(|outer| outer.kind() == Kind::Param);
            parameter
                .and_then(Node::initializer)
                .is_some_and(|all| all.ignore_parentheses_and_casts() == node)
        };
        self.is_global(node) && !is_default()
    }

    fn is_left_to_default(&self, node: Node<'p>) -> bool {
        let default = node.defaulted().filter(|_| node.kind() == Kind::DefaultArgument);
        default.is_some_and(|default| self.is_global(default.ignore_parentheses_and_casts()))
    }

    /// Destructors, member initializers and the targets of pointers run without a call that names them.
    fn check_unreached_reads(&self) -> OpResult {
        let (program, name) = (self.start.program, &self.declarator.name);
        let reads_global = |code: Node<'p>| {
            let functions = code.functions_reached().into_iter().flat_map(Entity::bodies);
            functions.chain([code]).flat_map(Node::subtree).any(|node| self.is_global(node))
        };
        let refuse = |at: Node<'p>, reader: Node<'p>| {
            let reason = format!(
                "this may run `{}`, where `{name}` would still mean the global",
                reader.symbol().map_or(reader.word(), |it| it.name())
            );
            Err(RefusalReason::new(at.position(), reason, "pass the value in as an argument"))
        };
        let mut types = FxHashSet::default();
        for object in self
            .reach
            .code()
            .filter(|it| it.ty().shape() == TypeKind::Record && types.insert(it.ty().id))
        {
            let members =
                object.members_of_class().into_iter().flat_map(|member| match member.entity() {
                    Some(function) if is_called_implicitly(member) => function.bodies().collect(),
                    _ => Vec::from_iter((member.kind() == Kind::Field).then_some(member)),
                });
            let mut unreached = members.filter(|member| !self.reach.roots.contains(member));
            unreached
                .find(|&member| reads_global(member))
                .map_or(Ok(()), |it| refuse(object, it))?;
        }
        let Some(call) = self.reach.unfollowed().find(|call| call.callees().is_empty()) else {
            return Ok(());
        };
        let mut targets = program.nodes_of(Kind::Function).filter(|function| {
            !self.reach.roots.iter().any(|root| root.contains(*function))
                && function.entity().is_some_and(|it| !it.is_kernel() && it.is_addressed())
        });
        targets.find(|&function| reads_global(function)).map_or(Ok(()), |it| refuse(call, it))
    }

    /// The new variable of `function` would also hide a member, or a name in a namespace.
    fn check_hidden_names(&self, function: Node<'p>) -> OpResult {
        let name = &self.declarator.name;
        let is_hidden = |node: &Node<'p>| {
            matches!(node.kind(), Kind::Name | Kind::Member)
                && node.word() == name
                && super::names::is_unqualified(*node)
                && node
                    .symbol()
                    .is_some_and(|it| !it.is(SymbolFlag::Local) && it.qualified_name() != name)
        };
        function.subtree().find(is_hidden).map_or(Ok(()), |node| {
            let reason = format!("the new `{name}` would hide this one, which is not the global");
            Err(RefusalReason::new(
                node.position(),
                reason,
                "qualify it with its scope or with `this->`",
            ))
        })
    }

    /// A range-based `for` calls `begin` and `end` with no arguments.
    fn check_range_loops(&self, function: Entity<'p>) -> OpResult {
        let method = function.symbol().name();
        let is_range_method = matches!(method, "begin" | "end");
        let mut loops =
            self.reach.code().take_while(|_| is_range_method).filter(|it| it.kind() == Kind::Loop);
        let caller = loops.find(|&each| {
            let parts = get_loop_parts(each);
            let range = parts.init.last().filter(|_| parts.is_range_based);
            range.is_some_and(|it| {
                it.members_of_class().iter().any(|it| it.entity() == Some(function))
            })
        });
        caller.map_or(Ok(()), |caller| {
            let name = &self.declarator.name;
            let reason = format!(
                "this loop calls `{method}`, which needs `{name}`, and can pass it no argument"
            );
            Err(RefusalReason::new(
                caller.position(),
                reason,
                "pass the value to the constructor of the range",
            ))
        })
    }

    fn is_on_the_way(&self, node: Node<'p>) -> bool {
        let function = home(node).and_then(Node::entity);
        function.is_some_and(|function| {
            function == self.start
                || (!function.is_kernel() && self.reach.entities.contains(&function))
        })
    }
}

impl<'p> OpContext<'_, 'p> {
    /// Makes the name mean the first function's variable at `user`.
    fn lead_to(&mut self, way: &mut Way<'p>, user: Node<'p>) -> OpResult {
        let name = &way.declarator.name;
        let cannot = |place: &str| {
            let reason = format!("`{name}` is needed {place}, where no parameter can stand for it");
            RefusalReason::new(user.position(), reason, "pass its value in as an argument")
        };
        let function = home(user).ok_or_else(|| cannot("outside a function"))?;
        let mut around = surroundings(user).take_while(|&outer| outer != function);
        if around.any(|outer| matches!(outer.kind(), Kind::Param | Kind::Field)) {
            return Err(cannot("in a default value"));
        }
        if !way.is_on_the_way(user) {
            return Err(cannot("in a lambda that is made elsewhere"));
        }
        if function.symbol().is_some_and(|symbol| symbol.is(SymbolFlag::Special)) {
            return Err(cannot("in a constructor, destructor or operator"));
        }
        if user.kind() == Kind::Name && user.anchor().previous().text() == "::" {
            let reason = format!("`::{name}` would still mean the global");
            return Err(RefusalReason::new(user.position(), reason, "leave out the `::`"));
        }
        if way.is_global(user) && !user.ty().is_const() && user.may_change_object() {
            let reason = format!("this may write `{name}`, and would write a copy");
            return Err(RefusalReason::by_hand(user.position(), reason));
        }
        if way.is_global(user) && may_outlive_function(user) {
            let reason = format!(
                "the address of `{name}` may outlive this call, and would be that of a copy"
            );
            return Err(RefusalReason::by_hand(user.position(), reason));
        }
        let locals = user.locals_in_scope().into_iter();
        let outermost =
            function.body().into_iter().flat_map(Node::children).flat_map(Node::children);
        let mut near = locals.chain(outermost.filter(|node| node.kind() == Kind::Variable));
        if let Some(other) = near.find(|local| local.word() == name) {
            return Err(super::names::collision(other, name));
        }
        for lambda in surroundings(user).filter(|outer| outer.kind() == Kind::Lambda) {
            if is_created_once(lambda) {
                return Err(cannot("in a `static` lambda"));
            }
            self.capture(lambda, name);
        }
        if user.kind() == Kind::DefaultArgument {
            self.spell_argument(user, name)?;
        }
        match function.entity().filter(|&function| function != way.start) {
            Some(callee) => way.gaining.insert(callee),
            None => way.declaring.insert(function.as_written()),
        };
        Ok(())
    }

    /// Passes the name where a call leaves an argument to a default that is the global.
    fn spell_argument(&mut self, omitted: Node<'p>, name: &str) -> OpResult {
        let call = omitted.parent().unwrap_or(omitted);
        let list = call.list().filter(|list| list.pack.is_none()).ok_or_else(|| {
            RefusalReason::by_hand(call.position(), format!("this call gets `{name}` by default"))
        })?;
        if self.owns(Job::Site(self.change.rule, self.step_index, call.site()))? {
            self.spell_defaults(call, &list, 0, omitted.index())?;
            self.add_intent(Intent::List {
                list,
                index: omitted.index(),
                item: Item::Set(name.into()),
            });
        }
        Ok(())
    }

    pub(super) fn capture(&mut self, lambda: Node<'p>, name: &str) {
        let first = lambda.anchor().next();
        let is_default = matches!(first.next().text(), "]" | ",");
        match first.text() {
            "=" if is_default => {}
            "&" if is_default && !may_be_deferred(lambda) => {}
            "]" => self.add_intent(Intent::Prefix { token: first, text: "=".into() }),
            "&" if is_default => {
                self.add_intent(Intent::Suffix { token: first, text: format!(", {name}").into() })
            }
            _ => self.add_intent(Intent::Prefix { token: first, text: format!("{name},").into() }),
        }
    }

    fn give_parameter(&mut self, way: &mut Way<'p>, function: Entity<'p>) -> OpResult {
        let (Some(signature_group), Some(list)) =
            (function.get_signature_group(), function.primary().and_then(Node::parameter_list))
        else {
            return Ok(());
        };
        way.check_range_loops(function)?;
        let (own, others): (Vec<_>, Vec<_>) =
            calls(&signature_group).into_iter().partition(|&call| way.is_on_the_way(call));
        own.iter().try_for_each(|&call| self.lead_to(way, call))?;
        let name = way.declarator.name.clone();
        let space = |call: Node<'p>| Some(home(call)?.entity()?.execution_space());
        let in_host_code = others.iter().find(|&&call| {
            space(call).is_none_or(|space| space.starts_with("host"))
                && function.execution_space() == "host-device"
        });
        if let Some(call) = in_host_code.filter(|_| way.start.execution_space() != "host") {
            let reason =
                format!("`{}` needs `{name}`, and the host calls it too", function.symbol().name());
            return Err(RefusalReason::new(
                call.position(),
                reason,
                "pass the value in as an argument",
            ));
        }
        // With a default, the calls of other code stay as they are.
        // Definitions in different branches would get their defaults in different orders.
        let takes_default = signature_group.functions.len() == 1
            && signature_group.pointers.is_empty()
            && signature_group.types.is_empty()
            && list.pack.is_none()
            && !function.any(SymbolFlag::Virtual);
        let mut declarator = way.declarator.clone();
        if takes_default && !others.is_empty() {
            declarator.default = format!("= ::{name}");
        }
        let count = list.items.len();
        let parameter =
            Parameter { index: list.pack.unwrap_or(count), count, added: Some(&declarator) };
        let (rule, step) = (self.change.rule, self.step_index);
        let is_first = self.claim(Job::SignatureGroup(rule, step, signature_group.id), "")?;
        if is_first {
            self.check_circle(&signature_group, &|_, _| true)?;
            for &member in &signature_group.functions {
                self.check_c_linkage(member)?;
                overload::check(member, &parameter, &|other| {
                    signature_group.functions.contains(&other) || way.gaining.contains(&other)
                })?;
                self.change_declarations(member, &parameter)?;
            }
        }
        if !is_first && !takes_default {
            return Ok(());
        }
        let sites: FxHashSet<_> = own.iter().map(|call| call.site()).collect();
        self.change_uses(&signature_group, &parameter, &mut |work, call| {
            // The other uses of a macro must agree, and the name is right in all of them.
            let wants = !takes_default || sites.contains(&call.site()) || is_in_body(call);
            let is_due = wants && work.owns(Job::Site(rule, step, call.site()))?;
            Ok(if is_due { Text::from(name.as_str()) } else { Text::default() })
        })
    }
}

/// Whether the list of a call is written in a macro's body.
fn is_in_body(call: Node<'_>) -> bool {
    let close = call.child(Role::Callee).and(call.tokens()).map(|tokens| tokens.last);
    let edges =
        close.map(|close| close.all_edges(cudaxform_facts::Side::Begin)).unwrap_or_default();
    edges.first().is_some_and(|edge| edge.context.in_definition)
}
