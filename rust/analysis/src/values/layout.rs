//! Code that relies on the size of a class or on the offsets of its fields.
//!
//! Each use of an object as bytes is a dependency, unless it is known to follow the class's size.

use super::arithmetic::{get_other_operand, is_comparison, strip_parentheses};
use super::storage::{Storage, find_array_parameters};
use crate::Unknown;
use crate::calls::get_library_callee;
use crate::cuda::memory::is_shared_memory;
use cudaxform_facts::{Kind, Node, NodeFlag, NodeId, Program, Role, SymbolKind, Type, TypeKind};
use rustc_hash::{FxHashMap, FxHashSet};

/// Name prefixes of the library functions that allocate, fill or copy a given number of bytes.
#[rustfmt::skip]
const SIZED_FUNCTION_PREFIXES: [&str; 14] = [
    "bsearch", "bzero", "cuMem", "cudaHostAlloc", "cudaHostRegister", "cudaMalloc", "cudaMem",
    "hipMalloc", "hipMem", "mem", "posix_memalign", "qsort", "realloc", "__builtin_mem",
];

/// Name prefixes of the library functions that use only the address of an object.
#[rustfmt::skip]
const ADDRESS_FUNCTION_PREFIXES: [&str; 8] = [
    "cudaFree", "cudaGetSymbolAddress", "cudaHostGetDevicePointer", "cudaHostUnregister",
    "cudaPointerGetAttributes", "free", "hipFree", "operator<<",
];

/// The most variables and parameters through which one size is followed.
const MAX_SIZE_STORAGES: usize = 16;

/// By qualified name of a class, a node that relies on its layout, and how.
struct LayoutDependencies(FxHashMap<String, (NodeId, &'static str)>);

fn is_address(ty: Type<'_>) -> bool {
    matches!(ty.shape(), TypeKind::Pointer | TypeKind::Array)
}

/// What `ty` points to or is an array of, at any depth.
fn get_element(ty: Type<'_>) -> Type<'_> {
    let ty = ty.without_reference();
    if is_address(ty) { get_element(ty.element()) } else { ty }
}

/// The classes whose layout that of `ty` may depend on, other than through fields.
fn get_classes(ty: Type<'_>) -> impl Iterator<Item = &str> {
    let components = get_element(ty).get_components().into_iter();
    components.map(Type::get_qualified_class_name).filter(|name| !name.is_empty())
}

/// Whether `node` is `sizeof` of `element`, or of an array of it.
fn is_size_of(node: Node<'_>, element: Type<'_>) -> bool {
    let has_type = |operand: Node<'_>| {
        let declared = operand.symbol().and_then(|it| it.declaration_near(operand)).map(Node::ty);
        operand.symbol().is_some_and(|it| it.qualified_name() == element.get_qualified_class_name())
            || [Some(operand.ty()), declared]
                .into_iter()
                .flatten()
                .any(|ty| ty.shape() != TypeKind::Pointer && get_element(ty).is_same_as(element))
    };
    let names_type = |node: Node<'_>| {
        let text = node.text().unwrap_or_default();
        let operand = text.trim_start_matches("sizeof").trim_matches(['(', ')', ' ']);
        let mut symbols = node.program.symbols_named(operand);
        let is_argument = symbols.any(|it| it.kind() == SymbolKind::TemplateParam)
            && node.instance().is_some_and(|it| it.contains(element.canonical()));
        is_argument || operand == element.spelling() || operand == element.canonical()
    };
    node.kind() == Kind::Unevaluated && (node.children().any(has_type) || names_type(node))
}

/// Whether `size` is a multiple of the size of `element`, or such a multiple plus other terms.
fn scales_with<'p>(size: Node<'p>, element: Type<'p>, visited: &mut Vec<Storage<'p>>) -> bool {
    let node = size.ignore_parentheses_and_casts();
    let mut operands = node.children_as(Role::Operand);
    match (node.kind(), node.word(), Storage::of_expression(node)) {
        (Kind::Binary, "*" | "+", _) => operands.any(|it| scales_with(it, element, visited)),
        (_, _, Some(storage)) if visited.len() < MAX_SIZE_STORAGES => {
            visited.push(storage);
            let values = storage.find_stored_values();
            !values.is_empty() && values.into_iter().all(|it| scales_with(it, element, visited))
        }
        _ => is_size_of(node, element),
    }
}

fn has_scaled_argument<'p>(call: Node<'p>, element: Type<'p>) -> bool {
    call.arguments().any(|it| it.ty().bits() > 0 && scales_with(it, element, &mut Vec::new()))
}

fn calls_any(call: Node<'_>, prefixes: &[&str]) -> bool {
    get_library_callee(call).is_some_and(|it| prefixes.iter().any(|p| it.name().starts_with(p)))
}

/// Whether each launch of the kernel around `node` computes its shared memory from `element`.
fn has_scaled_shared_memory<'p>(node: Node<'p>, element: Type<'p>) -> bool {
    let kernel = node.enclosing_function().and_then(Node::entity).filter(|it| it.is_kernel());
    kernel.is_some_and(|kernel| {
        let mut sizes = kernel.direct_launches().map(|launch| launch.slot(2));
        sizes.all(|it| it.is_some_and(|size| scales_with(size, element, &mut Vec::new())))
    })
}

/// Whether `cast` is one of a pair that adds a pitch to an address.
fn is_byte_addressing(cast: Node<'_>, operand: Node<'_>) -> bool {
    let is_inverse = |other: Node<'_>| {
        other.kind() == Kind::Cast
            && other
                .operand(0)
                .is_some_and(|it| get_element(it.ty()).is_same_as(get_element(cast.ty())))
            && get_element(other.ty()).is_same_as(get_element(operand.ty()))
    };
    let is_pitch = |sum: Node<'_>| {
        let is_variable = |it: Node<'_>| it.constant().is_none();
        sum.word() == "+"
            && sum.subtree().filter(|it| it.kind() == Kind::Literal).count() == 0
            && sum.children().all(is_variable)
    };
    let sums = cast.ancestors().find(|it| it.kind() != Kind::Paren);
    cast.ancestors().chain(operand.subtree()).any(is_inverse)
        && sums.into_iter().chain([strip_parentheses(operand)]).any(is_pitch)
}

/// Whether the bytes of `element` at `address` go to a use that follows its size.
fn is_sized_use<'p>(address: Node<'p>, element: Type<'p>) -> bool {
    let is_wrapper = |it: &Node<'_>| matches!(it.kind(), Kind::Paren | Kind::Cast);
    let argument = address.ancestors().take_while(is_wrapper).last().unwrap_or(address);
    let Some(user) = argument.parent() else { return true };
    // A multiple of the size of a field may span the fields after it.
    let is_field = find_field_owner(address).is_some();
    let is_multiple = |it: Node<'p>| {
        it.ty().bits() > 0 && scales_with(it, element, &mut Vec::new()) && !is_size_of(it, element)
    };
    if is_field
        && !is_address(address.operand(0).map_or(element, Node::ty))
        && user.arguments().any(is_multiple)
    {
        return false;
    }
    if argument.role() != Role::Argument {
        return user.kind() == Kind::Binary && matches!(user.word(), "==" | "!=")
            || !find_array_parameters(address).is_empty();
    }
    let is_unscaled_constant = |index: usize| {
        let argument = user.arguments().nth(index);
        argument
            .is_some_and(|it| it.constant().is_some() && !scales_with(it, element, &mut Vec::new()))
    };
    let name = get_library_callee(user).map_or("", |it| it.name());
    let has_fixed_pitch = name.contains("2D")
        && (is_unscaled_constant(1) || name.contains("cpy") && is_unscaled_constant(3));
    // Any other byte than 0 gives a field a value that depends on its width.
    let filler = user.arguments().nth(if name.contains("2D") { 2 } else { 1 });
    if has_fixed_pitch || name.contains("emset") && filler.is_none_or(|it| it.value_text() != "0") {
        return false;
    }
    // The other side of a copy must have the same layout.
    let has_same_layout = |other: Node<'p>| {
        let ty = other.ignore_parentheses_and_casts().ty();
        other.index() > 1 && !name.contains("2D")
            || other.is_null()
            || !is_address(ty) && ty.shape() != TypeKind::Record
            || get_element(ty).is_same_as(element)
            || is_field && element.is_number()
    };
    calls_any(user, &ADDRESS_FUNCTION_PREFIXES)
        || calls_any(user, &SIZED_FUNCTION_PREFIXES)
            && !calls_any(user, &["memcmp", "memchr", "__builtin_memcmp"])
            && has_scaled_argument(user, element)
            && (!name.contains("cpy") && !calls_any(user, &["memmove"])
                || user.arguments().take(3).all(has_same_layout))
}

/// Whether `source`, which is converted to an address of `element`, was sized for it.
fn is_sized_source<'p>(source: Node<'p>, element: Type<'p>) -> bool {
    let inner = source.ignore_parentheses_and_casts();
    let is_comparator = || {
        let function = inner.enclosing_function().and_then(Node::entity);
        let mut uses = function.into_iter().flat_map(|it| it.symbol().references()).peekable();
        uses.peek().is_some()
            && uses.all(|it| it.parent().is_some_and(|it| calls_any(it, &["qsort", "bsearch"])))
    };
    inner.is_null()
        || inner.kind() == Kind::Call && has_scaled_argument(inner, element)
        || is_shared_memory(inner) && has_scaled_shared_memory(inner, element)
        || is_comparator()
}

/// For the address of a field, the object that has the field.
fn find_field_owner(address: Node<'_>) -> Option<Node<'_>> {
    let field = strip_parentheses(address.operand(0)?);
    let is_field =
        address.kind() == Kind::Unary && address.word() == "&" && field.kind() == Kind::Member;
    // The address of a pointer is an output of an allocation.
    field.operand(0).filter(|_| is_field && field.ty().shape() != TypeKind::Pointer)
}

/// The types whose layout the expression `node` relies on.
fn find_reinterpreted_types(node: Node<'_>) -> Vec<Type<'_>> {
    let cast = node.parent().filter(|it| it.kind() == Kind::Cast && node.role() == Role::Operand);
    let (from, to) = (node.ty(), cast.map_or(node.converted_type(), Node::ty));
    let (source, target) = (get_element(from), get_element(to));
    let are_classes = [source, target].iter().all(|it| it.shape() == TypeKind::Record);
    let is_checked =
        cast.is_none_or(|it| matches!(it.anchor().text(), "static_cast" | "dynamic_cast"));
    let is_cast_away = is_address(from) && to.bits() > 1 || is_address(to) && !node.is_null();
    let is_reinterpreted = (is_cast_away || cast.is_some_and(|it| it.is(NodeFlag::LValue)))
        && !source.is_same_as(target)
        && !(are_classes && is_checked)
        && !cast.is_some_and(|cast| is_byte_addressing(cast, node));
    // The templates of the runtime take a symbol or a `T **` without a conversion.
    let is_sized_argument = node.role() == Role::Argument
        && node.parent().is_some_and(|it| calls_any(it, &SIZED_FUNCTION_PREFIXES))
        && node.kind() != Kind::Cast;
    let is_assembly_operand = node.parent().is_some_and(|it| it.kind() == Kind::Asm);
    let mut types = Vec::new();
    if from.is_dependent() || to.is_dependent() {
        return types;
    }
    if is_reinterpreted || is_sized_argument || is_assembly_operand {
        let owner = find_field_owner(node).map(Node::ty);
        if (source.shape() == TypeKind::Record || owner.is_some()) && !is_sized_use(node, source) {
            types.push(source);
            types.extend(owner);
        }
    }
    if is_reinterpreted && target.shape() == TypeKind::Record && !is_sized_source(node, target) {
        types.push(target);
    }
    // `(&point.x)[1]` reaches another field.
    let is_advanced = |pointer: Node<'_>| {
        let user = pointer.ancestors().find(|it| it.kind() != Kind::Paren);
        user.is_some_and(|it| {
            it.kind() == Kind::Subscript || matches!(it.word(), "+" | "-" | "++" | "+=")
        })
    };
    types.extend(find_field_owner(node).map(Node::ty).filter(|_| {
        let copies = Storage::find_target(node).into_iter().flat_map(Storage::find_references);
        copies.chain([node]).any(is_advanced)
    }));
    let is_compared = node.parent().is_some_and(is_comparison)
        && get_other_operand(node).is_some_and(|it| it.kind() == Kind::Literal);
    if node.kind() == Kind::Unevaluated && is_compared {
        types.extend(node.children().map(Node::ty));
    }
    if node.kind() == Kind::Effect
        && node.anchor().next().text() == "("
        && node.anchor().text() == "new"
    {
        types.push(from);
    }
    types
}

/// Whether no code uses `field`, and it looks as if it only takes up bytes.
fn is_padding(field: Node<'_>) -> bool {
    let name = field.word().to_lowercase();
    let is_bytes = field.ty().shape() == TypeKind::Array && field.ty().element().bits() == 8;
    (is_bytes || ["pad", "reserved", "unused", "dummy", "align"].iter().any(|it| name.contains(it)))
        && field.entity().is_some_and(|it| {
            Storage::Variable(it).find_references().iter().all(|it| it.kind() == Kind::FieldInit)
        })
}

fn find_layout_dependencies(program: &Program) -> LayoutDependencies {
    let mut pending = Vec::new();
    let mut add = |classes: &mut dyn Iterator<Item = &str>, user: Node<'_>, reason| {
        pending.extend(classes.map(|class| (class.to_owned(), (user.id, reason))));
    };
    for node in program.nodes().filter(|it| it.is(NodeFlag::Expression)) {
        let mut classes = find_reinterpreted_types(node).into_iter().flat_map(get_classes);
        add(&mut classes, node, "this uses the bytes of an object, and relies on the layout of");
    }
    for variable in program
        .nodes_of(Kind::Variable)
        .filter(|it| it.ty().shape() == TypeKind::Array && it.ty().get_array_length().is_none())
    {
        let element = get_element(variable.ty());
        if variable.memory_space() == Some("shared") && !has_scaled_shared_memory(variable, element)
        {
            add(
                &mut get_classes(element),
                variable,
                "a launch computes the size of this array without `sizeof`, and relies on the layout of",
            );
        }
    }
    for binding in program.nodes_of(Kind::Variable) {
        if let Some(whole) = binding.parent().filter(|it| it.kind() == Kind::Variable) {
            add(
                &mut get_classes(whole.ty()),
                binding,
                "this structured binding has the type of a field, and relies on the layout of",
            );
        }
    }
    let mut parts = FxHashMap::<_, FxHashSet<_>>::default();
    for field in program.nodes_of(Kind::Field) {
        let owner = field.symbol().map_or("", |it| it.scope().trim_end_matches(':'));
        if is_padding(field) {
            add(
                &mut [owner].into_iter(),
                field,
                "this field is padding, whose size relies on the layout of",
            );
        }
        if field.ty().shape() != TypeKind::Pointer {
            parts.entry(owner).or_default().extend(get_classes(field.ty()));
            if is_in_union(field) {
                add(
                    &mut get_classes(field.ty()),
                    field,
                    "this member of a union relies on the layout of",
                );
            }
        }
    }
    for base in program.nodes_of(Kind::TypeName) {
        let derived =
            base.parent().filter(|it| it.kind() == Kind::Declaration).and_then(Node::symbol);
        if let Some((derived, base)) = derived.zip(base.symbol()) {
            parts.entry(derived.qualified_name()).or_default().insert(base.qualified_name());
        }
    }
    let mut dependencies = FxHashMap::default();
    pending.reverse();
    while let Some((class, user)) = pending.pop() {
        if !class.is_empty() && !dependencies.contains_key(&class) {
            pending
                .extend(parts.get(&*class).into_iter().flatten().map(|&it| (it.to_owned(), user)));
            dependencies.insert(class, user);
        }
    }
    LayoutDependencies(dependencies)
}

fn is_in_union(field: Node<'_>) -> bool {
    let classes = field.ancestors().take_while(|it| it.kind() == Kind::Declaration);
    classes.filter_map(Node::tokens).any(|tokens| tokens.first.text() == "union")
}

/// For a field, code that relies on the size or the offsets of its class.
pub fn find_layout_dependency(storage: Storage<'_>) -> Option<Unknown> {
    let field = storage.get_declarations().into_iter().find(|it| it.kind() == Kind::Field)?;
    let (program, name) = (field.program, field.word());
    if is_in_union(field) {
        return Some(Unknown::new(
            field,
            format!("`{name}` shares its bytes with other members of a union"),
        ));
    }
    let dependencies = program.memoize_global(|| find_layout_dependencies(program));
    // An unnamed class has only the name of its alias.
    let objects = storage.find_references().into_iter().filter_map(|it| it.operand(0));
    let scope = field.symbol()?.scope().trim_end_matches(':');
    let mut classes =
        objects.map(|it| get_element(it.ty()).get_qualified_class_name()).chain([scope]);
    let (user, reason) = match classes.find_map(|class| dependencies.0.get(class)) {
        Some(&(user, reason)) => (program.node(user), reason),
        None => {
            let mut siblings = field.parent()?.children().filter(|it| it.kind() == Kind::Field);
            (
                siblings.find(|&it| is_padding(it))?,
                "this field is padding, whose size relies on the layout of",
            )
        }
    };
    Some(Unknown::new(user, format!("{reason} the class that has the field `{name}`")))
}
