//! The functions of the project's classes that the compiler or a library calls without the
//! project naming them.

use super::thrust::is_on_device;
use super::values::is_stream;
use cudaxform_facts::{Entity, FileId, Kind, Node, SymbolFlag, SymbolKind, Type, TypeId, TypeKind};
use indexmap::IndexSet;
use rustc_hash::FxHashMap;
use std::rc::Rc;

const SMART_POINTERS: [&str; 2] = ["shared_ptr", "unique_ptr"];

pub fn is_destructor(function: Node<'_>) -> bool {
    function.kind() == Kind::Function
        && function.symbol().is_some_and(|it| it.name().starts_with('~'))
}

pub fn is_smart_pointer(ty: Type<'_>) -> bool {
    ty.get_qualified_class_name().starts_with("std::")
        && ty.get_class_name().is_some_and(|it| SMART_POINTERS.contains(&it))
}

/// The members of the classes that a type is composed of: by fields, bases and template arguments.
/// Each function is the index of a procedure.
#[derive(Default)]
pub struct ClassMembers<'p> {
    pub constructors: Vec<usize>,
    /// With the deleters that a smart pointer may have.
    pub destructors: Vec<usize>,
    pub assignments: Vec<usize>,
    /// The other operators, the conversions, `begin` and `end`.
    pub operators: Vec<usize>,
    pub initializers: Vec<Node<'p>>,
    pub stream_fields: Vec<Entity<'p>>,
    pub has_device_container: bool,
}

pub struct ClassIndex<'p> {
    bodies: IndexSet<Node<'p>>,
    /// The procedures that are given to any smart pointer.
    deleters: Vec<usize>,
    /// By type and file.
    known: FxHashMap<(TypeId, FileId), Rc<ClassMembers<'p>>>,
}

impl<'p> ClassIndex<'p> {
    pub fn new(bodies: IndexSet<Node<'p>>) -> ClassIndex<'p> {
        let mut index = ClassIndex { bodies, deleters: Vec::new(), known: FxHashMap::default() };
        let Some(program) = index.bodies.first().map(|it| it.program) else { return index };
        let calls = [Kind::Construct, Kind::Call].into_iter().flat_map(|it| program.nodes_of(it));
        let takes_deleter = |call: &Node<'p>| {
            call.kind() == Kind::Construct && is_smart_pointer(call.ty())
                || call.symbol().is_some_and(|it| it.is(SymbolFlag::System) && it.name() == "reset")
        };
        let mut deleters = IndexSet::<usize>::new();
        for deleter in calls.filter(takes_deleter).filter_map(|it| it.arguments().nth(1)) {
            let value = deleter.get_initializer_if_unmodified().unwrap_or(deleter);
            let named = value
                .subtree()
                .filter_map(Node::symbol)
                .filter(|it| it.kind() == SymbolKind::Function);
            deleters.extend(named.flat_map(|it| index.find_procedures(it.entity())));
            deleters.extend(&index.collect_members(deleter.ty(), deleter).operators);
        }
        index.deleters = deleters.into_iter().collect();
        index
    }

    fn find_procedures(&self, function: Entity<'p>) -> Vec<usize> {
        function.all_declarations().filter_map(|it| self.bodies.get_index_of(&it)).collect()
    }

    /// Only the classes that are declared together with `user` count.
    pub fn get_members(&mut self, ty: Type<'p>, user: Node<'p>) -> Rc<ClassMembers<'p>> {
        if ty.is_number() || ty.element().is_number() {
            return Rc::default();
        }
        let key = (ty.id, user.position().file);
        if !self.known.contains_key(&key) {
            self.known.insert(key, Rc::new(self.collect_members(ty, user)));
        }
        Rc::clone(&self.known[&key])
    }

    fn collect_members(&self, ty: Type<'p>, user: Node<'p>) -> ClassMembers<'p> {
        let (program, mut members) = (user.program, ClassMembers::default());
        let parses = program.parses_of(user.position().file);
        let find_classes = |ty: Type<'p>| {
            let names = ty.get_components().into_iter().filter_map(Type::get_class_name);
            let symbols = names.flat_map(|name| program.symbols_named(name));
            let own =
                symbols.filter(|it| it.kind() == SymbolKind::Type && !it.is(SymbolFlag::System));
            own.map(|it| it.entity()).filter(|it| it.parses().iter().any(|it| parses.contains(it)))
        };
        let (mut classes, mut next) = (find_classes(ty).collect::<IndexSet<_>>(), 0);
        let mut has_smart_pointer = ty.has_component(is_smart_pointer);
        while let Some(&class) = classes.get_index(next) {
            next += 1;
            for member in class.all_declarations().flat_map(Node::children) {
                match member.kind() {
                    Kind::TypeName => classes.extend(member.entity()),
                    Kind::Field => {
                        members.initializers.extend(member.initializer());
                        members
                            .stream_fields
                            .extend(member.entity().filter(|_| is_stream(member.ty())));
                        if matches!(member.ty().shape(), TypeKind::Record | TypeKind::Array) {
                            classes.extend(find_classes(member.ty()));
                            has_smart_pointer |= member.ty().has_component(is_smart_pointer);
                            members.has_device_container |= is_on_device(member);
                        }
                    }
                    Kind::Function => self.add_method(member, &mut members),
                    _ => {}
                }
            }
        }
        if has_smart_pointer {
            // The type of a `unique_ptr` names its deleter.
            let calls = members.operators.iter().filter(|&&it| {
                self.bodies[it].symbol().is_some_and(|it| it.name() == "operator()")
            });
            members.destructors.extend(calls.chain(&self.deleters));
        }
        for list in [
            &mut members.constructors,
            &mut members.destructors,
            &mut members.assignments,
            &mut members.operators,
        ] {
            list.sort_unstable();
            list.dedup();
        }
        members
    }

    fn add_method(&self, declaration: Node<'p>, members: &mut ClassMembers<'p>) {
        let Some(method) = declaration.symbol() else { return };
        let list = match method.name() {
            "operator=" => &mut members.assignments,
            "begin" | "end" => &mut members.operators,
            _ if !method.is(SymbolFlag::Special) => return,
            name if name.starts_with("operator") => &mut members.operators,
            name if name.starts_with('~') => &mut members.destructors,
            _ => &mut members.constructors,
        };
        list.extend(self.find_procedures(method.entity()));
    }
}
