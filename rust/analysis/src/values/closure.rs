//! The storages that change their type with some seeds.

use super::arithmetic::{
    find_outermost_carrier, find_outermost_of_type, get_carrying_operands, get_other_operand,
    get_typed_operands, has_modular_result, include_parentheses, is_ordering,
};
use super::constraints::{holds_hash, holds_negative_values};
use super::layout::find_layout_dependency;
use super::pins::Pins;
use super::plan::{Component, ExpressionEdit, Follow, Plan, Request, Seed};
use super::range::get_range;
use super::signs::may_have_wrapped;
use super::sinks::{Sink, is_cast_on_path};
use super::storage::{Storage, find_array_elements, find_sibling_declarators};
use super::uses::{Usage, classify_use};
use crate::Unknown;
use crate::calls::{find_uses, get_library_callee};
use cudaxform_facts::{
    Builtin, Kind, Node, NodeFlag, Role, SymbolFlag, Type, TypeKind, UnionFind, Use,
};
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

pub struct Closure<'a, 'p> {
    pub request: &'a Request<'a, 'p>,
    /// For each member, whether its new type is signed. Its index identifies it in `groups`.
    pub members: IndexMap<Seed<'p>, bool, FxBuildHasher>,
    pub groups: UnionFind,
    pub obstacles: Vec<(usize, Unknown)>,
    pub wraps: Vec<(usize, Unknown)>,
    truncations: Vec<(usize, Unknown)>,
    pins: Pins<'a, 'p>,
    /// The parameters of templates that a new type reaches, each with a member that passes it.
    generic_parameters: FxHashMap<Storage<'p>, usize>,
}

impl<'a, 'p> Closure<'a, 'p> {
    pub fn compute(request: &'a Request<'a, 'p>) -> Self {
        let (members, groups, obstacles, wraps, truncations, generic_parameters) =
            Default::default();
        let pins = Pins::new(request);
        let mut closure = Closure {
            request,
            members,
            groups,
            obstacles,
            wraps,
            truncations,
            pins,
            generic_parameters,
        };
        for &seed in &request.seeds {
            let is_signed = match (seed, request.follow, seed.get_type()) {
                (Seed::Storage(_), Follow::Indices, Some(ty)) => ty.shape() == TypeKind::Signed,
                _ => request.new_type.is_signed(),
            };
            closure.members.insert(seed, is_signed);
        }
        let mut member = 0;
        while let Some((&seed, _)) = closure.members.get_index(member) {
            match seed {
                Seed::Storage(storage) => closure.visit_storage(member, storage),
                Seed::Expression(node) => closure.follow_forward(member, node),
            }
            member += 1;
        }
        closure
    }

    /// For a member, its index and whether its new type is signed.
    pub fn find_member(&self, storage: Storage<'p>) -> Option<(usize, bool)> {
        let (index, _, &is_signed) = self.members.get_full(&Seed::Storage(storage))?;
        Some((index, is_signed))
    }

    fn get_seed(&self, member: usize) -> Seed<'p> {
        *self.members.get_index(member).expect("the index of a member").0
    }

    pub fn join(&mut self, first: usize, second: usize) {
        self.groups.join(first as u32, second as u32);
    }

    fn add(&mut self, cause: usize, seed: Seed<'p>, is_signed: bool) {
        let entry = self.members.entry(seed);
        let index = entry.index();
        entry.or_insert(is_signed);
        self.join(cause, index);
    }

    fn add_alias(&mut self, cause: usize, storage: Storage<'p>) {
        if self.request.has_new_type(storage)
            || self.has_old_type(cause, storage)
            || self.find_member(storage).is_some()
        {
            return self.add(cause, Seed::Storage(storage), self.members[cause]);
        }
        let declaration =
            storage.get_declarations().into_iter().chain(storage.get_entity().primary()).next();
        let reason = "this shares a pointer or an object with a declaration that changes, and has another type";
        self.obstacles.extend(declaration.map(|it| (cause, Unknown::new(it, reason))));
    }

    /// `is_nonnegative`: its values are those of unsigned members, as far as the caller can tell.
    fn add_follower(&mut self, cause: usize, storage: Storage<'p>, is_nonnegative: bool) {
        let was_signed = storage.get_value_type().is_some_and(|it| it.shape() == TypeKind::Signed);
        let is_signed = match self.request.follow {
            Follow::Indices => was_signed,
            _ if self.request.new_type.is_signed() => true,
            _ => {
                self.request.is_widening
                    && was_signed
                    && (!is_nonnegative || holds_negative_values(storage))
            }
        };
        self.add(cause, Seed::Storage(storage), is_signed);
    }

    /// Whether `value`, which `storage` takes, is computed only from unsigned members, from
    /// `storage` and from what is not negative.
    fn has_unsigned_inputs(&self, value: Node<'p>, storage: Storage<'p>) -> bool {
        let operands = get_typed_operands(value);
        match Storage::of_expression(value) {
            Some(it) if it == storage || matches!(self.find_member(it), Some((_, false))) => true,
            _ if operands.is_empty() => get_range(value).low >= 0,
            _ => operands.into_iter().all(|it| self.has_unsigned_inputs(it, storage)),
        }
    }

    fn has_old_type(&self, cause: usize, storage: Storage<'p>) -> bool {
        self.get_seed(cause).get_type().is_some_and(|old| self.request.has_old_type(old, storage))
    }

    fn visit_storage(&mut self, member: usize, storage: Storage<'p>) {
        let ty = storage.get_type();
        let is_changed = ty.is_some() && !self.request.has_new_type(storage);
        if is_changed {
            self.obstacles.extend(find_layout_dependency(storage).map(|it| (member, it)));
            self.add_same_declarations(member, storage);
        }
        for reference in storage.find_references() {
            match classify_use(reference) {
                _ if !is_changed => {}
                Ok(Usage::Aliased(aliases)) => {
                    aliases.into_iter().for_each(|it| self.add_alias(member, it))
                }
                Ok(_) => {}
                Err(unknown) => self.obstacles.push((member, unknown)),
            }
            self.follow_forward(member, reference);
        }
        let is_alias = is_changed && storage.is_alias();
        for value in storage.find_stored_values() {
            let is_bound = is_alias
                && value.is(NodeFlag::LValue)
                && !value.is(NodeFlag::Loaded)
                && value.parent().is_some_and(|it| it.kind() != Kind::Assign);
            // C converts a `void *` without a cast, so the new type would raise no error.
            if is_changed && value.ty().element().is(Builtin::Void) && !value.is_null() {
                let reason = "this `void *` points to objects of the old type";
                self.obstacles.push((member, Unknown::new(value, reason)));
            }
            match is_bound {
                true => self.add_aliased_object(member, value),
                // The step of an index is not as large as the index.
                false
                    if self.request.follow == Follow::Indices
                        && value.parent().is_some_and(|it| it.is_write() && it.word() != "=") => {}
                false => self.follow_backward(member, value),
            }
        }
    }

    fn add_aliased_object(&mut self, member: usize, object: Node<'p>) {
        let is_generic = |it: &Storage<'p>| it.get_type().is_none_or(Type::is_dependent);
        match Storage::of_expression(object).filter(|it| !is_generic(it)) {
            Some(storage) => self.add_alias(member, storage),
            None => {
                let text = object.text().unwrap_or_default();
                let reason = format!(
                    "`{text}` is passed without a conversion, and its type cannot be changed"
                );
                self.obstacles.push((member, Unknown::new(object, reason)));
            }
        }
    }

    /// Adds the storages that share a pointer type, an array of arguments or a declaration.
    fn add_same_declarations(&mut self, member: usize, storage: Storage<'p>) {
        let sharers =
            || storage.get_entity().get_signature_group().into_iter().flat_map(|it| it.functions);
        match storage {
            Storage::Parameter(function, index) => {
                sharers()
                    .for_each(|other| self.add_alias(member, Storage::Parameter(other, index)));
                for usage in find_uses(function) {
                    let Use::Array { array, .. } = usage else { continue };
                    match find_array_elements(array, index) {
                        _ if !array.is_most_instantiated() => {}
                        Ok(addresses) => (addresses.into_iter().filter_map(|it| it.operand(0)))
                            .for_each(|object| self.add_aliased_object(member, object)),
                        Err(unknown) => self.obstacles.push((member, unknown)),
                    }
                }
            }
            Storage::Result(_) => {
                sharers().for_each(|other| self.add_alias(member, Storage::Result(other)))
            }
            Storage::Variable(_) => {
                for declaration in storage.get_declarations() {
                    // The head of a loop cannot be split into two declarations.
                    let statement =
                        declaration.parent().filter(|it| it.kind() == Kind::DeclStatement);
                    let is_in_head = statement.is_some_and(|it| it.role() != Role::Body);
                    for sibling in find_sibling_declarators(declaration) {
                        match Storage::of_declaration(sibling) {
                            Some(other) if is_in_head && sibling.ty() == declaration.ty() => {
                                self.add_alias(member, other)
                            }
                            other => other
                                .and_then(|it| self.find_member(it))
                                .into_iter()
                                .for_each(|(it, _)| self.join(member, it)),
                        }
                    }
                }
            }
        }
    }

    /// Adds what takes the value of `node`, and what it is compared with.
    fn follow_forward(&mut self, member: usize, node: Node<'p>) {
        let (request, value) = (self.request, find_outermost_carrier(node));
        let other = get_other_operand(value).filter(|_| value.parent().is_some_and(is_ordering));
        match request.follow {
            Follow::Required => {}
            Follow::Indices => other.into_iter().for_each(|it| self.follow_backward(member, it)),
            Follow::Values => {
                let operand = request.find_bounded_operand(value);
                if let Some(operand) = operand.filter(|&it| Storage::of_expression(it).is_none()) {
                    self.add(member, Seed::Expression(operand), self.members[member]);
                }
            }
        }
        // An `unsigned` term that holds a wrapped difference must wrap at the new width.
        let is_term =
            |it: Node<'_>| it.kind() == Kind::Paren || matches!(it.word(), "+" | "-" | "*");
        for term in value.walk(is_term).filter(|&it| it != node && !is_term(it)) {
            if request.is_narrow(term.ty()) && may_have_wrapped(term) {
                self.follow_backward(member, term);
            }
        }
        let target = Storage::find_target(value).filter(|&it| self.has_old_type(member, it));
        if let (Some(ty), Seed::Expression(_)) =
            (target.and_then(Storage::get_value_type), self.get_seed(member))
        {
            self.members[member] = ty.shape() == TypeKind::Signed;
        }
        for sink in request.find_sinks(node) {
            match sink {
                Sink::Deduced(storage) => {
                    let is_signed = match request.follow {
                        Follow::Indices => {
                            find_outermost_of_type(node).ty().shape() == TypeKind::Signed
                        }
                        _ => self.members[member],
                    };
                    self.add(member, Seed::Storage(storage), is_signed)
                }
                Sink::Follower(storage) => {
                    match self.pins.find(storage).filter(|_| self.find_member(storage).is_none()) {
                        None => {
                            let is_nonnegative = !request.new_type.is_signed()
                                && storage
                                    .find_stored_values()
                                    .into_iter()
                                    .all(|it| self.has_unsigned_inputs(it, storage));
                            self.add_follower(member, storage, is_nonnegative)
                        }
                        Some(_) if is_cast_on_path(node, value) => {}
                        Some(unknown) => self.truncations.push((member, unknown)),
                    }
                }
                Sink::Generic(parameter) => self.follow_into_template(member, parameter),
                Sink::Truncation(unknown) => self.truncations.push((member, unknown)),
            }
        }
    }

    fn follow_into_template(&mut self, member: usize, parameter: Storage<'p>) {
        if let Some(earlier) = self.generic_parameters.insert(parameter, member) {
            return self.join(member, earlier);
        }
        for reference in parameter.find_references() {
            if self.request.is_narrow(reference.ty()) {
                self.follow_forward(member, reference);
            }
        }
    }

    /// Adds what gives `node` its value. A source that keeps its type narrows nothing.
    fn follow_backward(&mut self, member: usize, node: Node<'p>) {
        let follow = self.request.follow;
        if follow == Follow::Required
            || node.is_folded()
            || (follow == Follow::Indices && get_range(node).is_small())
        {
            return;
        }
        let mut operands = get_carrying_operands(node);
        let is_variable = |it: &Node<'p>| !get_range(*it).is_small();
        // A product or a sum of sizes is computed in the new type, and the sizes stay as they are.
        let is_combination = (node.kind() == Kind::Binary
            || (node.kind() == Kind::Call && get_library_callee(node).is_none()))
            && (matches!(node.word(), "*" | "<<")
                || operands.iter().copied().filter(is_variable).count() > 1);
        if follow == Follow::Indices && is_combination {
            operands
                .into_iter()
                .filter(|&it| may_have_wrapped(it))
                .for_each(|it| self.follow_backward(member, it));
            return;
        }
        operands.retain(|_| !has_modular_result(node));
        operands.into_iter().for_each(|operand| self.follow_backward(member, operand));
        let is_field =
            |it: &Storage<'p>| matches!(it, Storage::Variable(it) if it.any(SymbolFlag::Member));
        let source =
            Storage::of_expression(node).filter(|it| follow == Follow::Values || !is_field(it));
        if let Some(source) = source.filter(|&it| self.has_old_type(member, it))
            && self.pins.find(source).is_none()
            && !holds_hash(source)
        {
            let is_copied = Storage::find_target(include_parentheses(node)).is_some();
            self.add_follower(member, source, is_copied && !self.members[member]);
        }
    }

    pub fn into_plan(mut self, edits: Vec<(usize, ExpressionEdit<'p>)>) -> Plan<'p> {
        let mut components: Vec<Component<'p>> =
            self.members.iter().map(|_| Component::default()).collect();
        let mut component_of = FxHashMap::default();
        for (member, (&seed, &is_signed)) in self.members.iter().enumerate() {
            let component = self.groups.find(member as u32) as usize;
            component_of.insert(seed, component);
            if let Seed::Storage(storage) = seed {
                let ty = self.request.new_type.get_spelling(is_signed).to_owned();
                components[component].storages.insert(storage, ty);
            }
        }
        for (member, edit) in edits {
            components[self.groups.find(member as u32) as usize].edits.push(edit);
        }
        for (member, obstacle) in self.obstacles {
            components[self.groups.find(member as u32) as usize].obstacles.push(obstacle);
        }
        for (member, wrap) in self.wraps {
            components[self.groups.find(member as u32) as usize].wraps.push(wrap);
        }
        for (member, truncation) in self.truncations {
            components[self.groups.find(member as u32) as usize].truncations.push(truncation);
        }
        Plan { components, component_of }
    }
}
