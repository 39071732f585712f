//! Arguments that a forwarding reference would not bind as a direct launch does.

use crate::change::RefusalReason;
use crate::fields::{apply_trait, is_overloaded};
use crate::text::Text;
use cudaxform_analysis::builds;
use cudaxform_facts::{
    Kind, Node, NodeFlag, Number, Position, Role, Symbol, SymbolFlag, SymbolKind, Type, TypeKind,
};

/// Other code for `argument`, if it needs any. `is_exact`: the callee converts nothing.
pub fn make_forwardable(
    argument: Node<'_>,
    is_exact: bool,
) -> Result<Option<Text<'_>>, RefusalReason> {
    let written = argument.written();
    let shown =
        written.defaulted().filter(|_| written.kind() == Kind::DefaultArgument).unwrap_or(written);
    let target = argument.converted_type();
    let is_null = is_null_constant(shown, written.converted_type());
    // Another build may define the macro as a pointer, so that is cast and not replaced.
    let is_exact = is_exact || is_null && !builds::find_variants(shown).is_uniform();
    if is_null && !is_exact {
        return Ok(Some("nullptr".into()));
    }
    let is_generic = |function: Symbol<'_>| {
        function.kind() == SymbolKind::Function
            && (function.is(SymbolFlag::Template) || is_overloaded(function))
    };
    let name = shown.through_addresses();
    let is_unresolved = name.kind() == Kind::Name && name.candidates().any(is_generic);
    let is_braced = shown.anchor().text() == "{";
    let code = Text::code(written, false);
    let parameter = get_parameter(argument);
    let needs_conversion = || {
        written.find_nodes_at_same_location().map(Node::converted).any(is_converted)
            || parameter.is_some_and(|it| is_converted_in_other_build(written, it))
    };
    if !(is_unresolved || is_braced || is_exact && needs_conversion()) {
        // A cast to its own type reads the value, whatever the instance.
        let needs_read =
            written.find_nodes_at_same_location().any(is_unaddressable) || is_unaddressable(shown);
        let own_type = || match target.is_number() && !argument.is(NodeFlag::Instance) {
            true => Text::from(spell_type(target)),
            false => apply_trait_to_code(&["decay"], code.clone()),
        };
        return Ok(needs_read.then(|| {
            Text::from("static_cast<").then(own_type()).then(">(").then(code.clone()).then(")")
        }));
    }
    // The type of a converted argument has lost the alias that the parameter is declared with.
    let aliased = parameter.filter(|&it| is_converted_in_other_build(written, it));
    let macro_type = parameter.and_then(spell_varying_macro_type);
    let ty = macro_type.unwrap_or(spell_type(aliased.map_or(target, Node::ty)));
    let varies_by_instance = argument.is(NodeFlag::Instance)
        && parameter.is_some_and(|it| it.ty().is_dependent())
        && argument.parent().is_some_and(|call| {
            call.as_written().subtree().any(|part| {
                part.ty().is_dependent() && part.kind() != Kind::Call && part.role() != Role::Callee
            })
        });
    let mut instances =
        written.find_nodes_at_same_location().filter(|it| it.is(NodeFlag::Instance));
    if varies_by_instance && instances.all(gains_const_only) {
        let element = apply_trait_to_code(&["decay", "remove_pointer"], code.clone());
        return Ok(Some(
            Text::from("static_cast<").then(element).then(" const *>(").then(code).then(")"),
        ));
    }
    if target.is_dependent() || varies_by_instance || ty == "void" {
        let reason = "this argument gets its type from the call, and that type is not known here";
        return Err(RefusalReason::by_hand(argument.position(), reason));
    }
    Ok(Some(
        if is_braced && target.shape() == TypeKind::Pointer && shown.children().next().is_none() {
            format!("static_cast<{ty}>(nullptr)").into()
        } else if is_braced {
            Text::from(ty).then(code)
        } else {
            Text::from(format!("static_cast<{ty}>(")).then(code).then(")")
        },
    ))
}

/// Applies each trait in turn to the type of `code`.
fn apply_trait_to_code<'p>(names: &[&str], code: Text<'p>) -> Text<'p> {
    let wrapper = names.iter().fold("decltype(\0)".to_owned(), |ty, name| apply_trait(name, &ty));
    let (before, after) = wrapper.split_once('\0').unwrap_or_default();
    Text::from(before).then(code).then(after)
}

/// The declaration, as written, of the parameter that receives `argument`.
fn get_parameter(argument: Node<'_>) -> Option<Node<'_>> {
    let callee = *argument.parent()?.callees().first()?;
    let entity = callee.entity();
    // Each build has its own declarations.
    let own = entity
        .declarations()
        .find(|it| it.symbol() == Some(callee) && !callee.is(SymbolFlag::Template));
    own.or(entity.primary())?.parameters().get(argument.index()).copied()
}

/// The type of `parameter` as it is written, if that has a macro which builds define differently.
fn spell_varying_macro_type(parameter: Node<'_>) -> Option<&str> {
    let tokens = parameter.type_tokens().filter(|all| all.iter().any(|it| it.in_macro()))?;
    let is_whole = tokens.last == parameter.tokens()?.last
        || Some(tokens.last.next()) == parameter.tokens().map(|it| it.last);
    let writing = tokens.get_spelling_ranges().pop().filter(|_| is_whole)?;
    let varies = !parameter.ty().is_dependent() && !builds::find_variants(parameter).is_uniform();
    str::from_utf8(parameter.program.bytes(&writing)).ok().filter(|_| varies)
}

fn gains_const_only(argument: Node<'_>) -> bool {
    let [from, to] = [argument.written().ty(), argument.converted().converted_type()];
    matches!(from.shape(), TypeKind::Pointer | TypeKind::Array)
        && to.shape() == TypeKind::Pointer
        && to.element().is_const()
        && from.element().canonical() == to.element().canonical()
}

/// Two spellings of one type may be two types where an `#if` selects another alias.
fn is_converted_in_other_build(argument: Node<'_>, parameter: Node<'_>) -> bool {
    let varies = |code| !builds::find_variants(code).is_uniform();
    // A macro's literal has a type that is spelled nowhere.
    let has_macro_literal = || {
        let mut literals = argument.subtree().filter(|it| it.kind() == Kind::Literal);
        argument.ty().is_number() && literals.any(|it| it.anchor().in_macro() && varies(it))
    };
    !parameter.ty().is_dependent()
        && (has_macro_literal()
            || spell_varying_macro_type(parameter).is_some() && argument.ty().is_number()
            || spell_type(argument.ty()) != spell_type(parameter.ty())
                && (varies(argument) || varies(parameter)))
}

/// No cast can give each element of a pack the type of its own parameter.
pub fn check_pack_is_unconverted(launch: Node<'_>) -> Result<(), RefusalReason> {
    let pack = launch.as_written().list().and_then(|list| Some(list.items[list.pack?]));
    let is_in_pack = |argument: &Node<'_>| {
        pack.zip(argument.written().tokens()).is_some_and(|(pack, own)| pack.contains(own))
    };
    let mut elements =
        launch.find_nodes_at_same_location().flat_map(Node::arguments).filter(is_in_pack);
    elements.find(|&element| is_converted(element)).map_or(Ok(()), |element| {
        let reason = format!(
            "the launch converts an element of this pack to `{}`, and the launcher would not",
            element.converted_type().spelling()
        );
        Err(RefusalReason::new(
            element.position(),
            reason,
            "pass arguments of the kernel's own types",
        ))
    })
}

/// Which defaults follow a pack depends on its length, so they cannot be spelled out.
pub fn check_no_default_follows_pack(launch: Node<'_>) -> Result<(), RefusalReason> {
    let mut arguments = launch.find_nodes_at_same_location().flat_map(Node::arguments);
    if arguments.any(|argument| argument.written().kind() == Kind::DefaultArgument) {
        let reason = "a default argument follows this pack, and a forwarding call has no defaults";
        return Err(RefusalReason::new(launch.position(), reason, "pass that argument explicitly"));
    }
    Ok(())
}

/// A default argument that only some builds have cannot be spelled out.
pub fn check_same_argument_count(launch: Node<'_>) -> Result<(), RefusalReason> {
    let mut twins = launch.find_nodes_at_same_location().filter(|it| it.is_most_instantiated());
    if twins.any(|twin| twin.arguments().count() != launch.arguments().count()) {
        let reason = "the kernel has a default argument in only some builds, and a forwarding call has no defaults";
        return Err(RefusalReason::new(launch.position(), reason, "pass that argument explicitly"));
    }
    Ok(())
}

/// The skipped spellings of the functions that `launch` names. Any of them may be an overload.
pub fn find_unparsed_overloads(launch: Node<'_>) -> impl Iterator<Item = Position> {
    let (program, file) = (launch.program, launch.position().file);
    let names = launch
        .children()
        .map(Node::through_addresses)
        .filter(|it| it.kind() == Kind::Name)
        .filter_map(Node::symbol);
    let functions =
        names.filter(|it| it.kind() == SymbolKind::Function && !it.is(SymbolFlag::System));
    let spellings =
        functions.flat_map(move |it| program.find_skipped_spellings(it.name().as_bytes()));
    spellings.copied().filter(move |at| program.are_compiled_together(file, at.file))
}

fn is_converted(argument: Node<'_>) -> bool {
    let [from, to] = [argument.written().ty(), argument.converted_type()].map(Type::canonical);
    !argument.ty().is_dependent() && from != to
}

fn spell_type(ty: Type<'_>) -> &str {
    if ty.is_const() && ty.shape() != TypeKind::Pointer {
        ty.without_qualifiers().spelling()
    } else {
        ty.spelling()
    }
}

/// An integer literal that is a null pointer only as long as it is a literal.
fn is_null_constant(expression: Node<'_>, target: Type<'_>) -> bool {
    let literal = expression.ignore_parentheses_and_casts();
    let is_zero =
        literal.constant() == Some(Number::Integer(0)) || literal.anchor().text() == "__null";
    literal.kind() == Kind::Literal
        && is_zero
        && expression.kind() != Kind::Cast
        && (target.shape() == TypeKind::Pointer
            || (literal.anchor().text() == "__null" && !target.is_number()))
}

/// Whether a launch can read this lvalue though a reference cannot bind to it.
fn is_unaddressable(expression: Node<'_>) -> bool {
    let is_constant_without_address = |variable: Symbol<'_>| {
        let declaration = variable.declaration_near(expression);
        let is_undefined_member = variable.is(SymbolFlag::Member)
            && !declaration.is_some_and(|it| it.is(NodeFlag::Definition));
        // A lambda reads a constant of the function around it without a capture.
        let is_uncaptured = variable.is(SymbolFlag::Local)
            && !variable.is(SymbolFlag::StaticStorage)
            && declaration.is_some_and(|it| it.enclosing_body() != expression.enclosing_body());
        variable.kind() == SymbolKind::Variable
            && expression.is_folded()
            && (is_undefined_member || is_uncaptured)
    };
    match expression.kind() {
        _ if !expression.is(NodeFlag::LValue) || expression.ty().shape() == TypeKind::Array => {
            false
        }
        Kind::Paren | Kind::Conditional => {
            expression.children_as(Role::Operand).any(is_unaddressable)
        }
        _ => {
            expression.is(NodeFlag::Unaddressable)
                || expression.symbol().is_some_and(is_constant_without_address)
        }
    }
}
