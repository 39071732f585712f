//! Defines the structure of `bundle-params`, or checks one that exists.

use super::layout::{copy_tokens, strip_default};
use super::sites::find_parameter;
use crate::change::{Intent, RefusalReason, When};
use crate::ops::{Declarator, OpContext};
use crate::text::Text;
use cudaxform_facts::{Entity, Kind, Node, NodeId, ParseId, Symbol, SymbolKind, Type, TypeKind};
use rustc_hash::FxHashMap;

/// The type of the field for a parameter of type `ty`, which may be written as an array.
pub fn spell_field_type(ty: Type<'_>) -> &str {
    if ty.is_number() { ty.without_qualifiers() } else { ty }.spelling()
}

fn declare_field(ty: Type<'_>, name: &str) -> String {
    let spelling = spell_field_type(ty);
    let has_declarator = ty.element().shape() == TypeKind::Array || ty.holds_function();
    match spelling.split_once(')').filter(|(start, _)| has_declarator && start.ends_with('*')) {
        Some((start, end)) => format!("{start}{name}){end}"),
        None => format!("{spelling} {name}").replace("* ", "*"),
    }
}

/// Why braces around the values of `parameters` would not store them in `class` as they are.
fn find_difference(
    class: Entity<'_>,
    names: &[String],
    parameters: &[Node<'_>],
) -> Option<&'static str> {
    let members: Vec<_> = class.declarations().flat_map(Node::children).collect();
    let fields: Vec<_> = members.iter().filter(|it| it.kind() == Kind::Field).collect();
    let is_equal = fields.len() == names.len()
        && (fields.iter().zip(names).zip(parameters))
            .all(|((field, name), it)| field.word() == name && field.ty().is_same_as(it.ty()));
    let precedes_colon = |node: Node<'_>| node.anchor().next().text() == ":";
    let is_constructor = |it: &Node<'_>| {
        it.kind() == Kind::Function
            && it.word() == class.symbol().name()
            && !it.parameters().is_empty()
    };
    Some(match () {
        _ if !is_equal => "other fields",
        _ if fields.iter().any(|&&it| precedes_colon(it)) => "bit-fields",
        _ if members.iter().any(is_constructor) => "a constructor that takes arguments",
        _ if class.declarations().any(precedes_colon) => "a base class",
        _ => return None,
    })
}

/// Defines the structure ahead of its first use in each unit, unless it exists. Returns its scope.
pub fn define_structure<'p>(
    work: &mut OpContext<'_, 'p>,
    name: &str,
    fields: &[Node<'p>],
) -> Result<&'p str, RefusalReason> {
    let (function, list) = work.function()?;
    let program = work.run.program;
    let names = &work.step.names;
    let is_visible = |it: &Symbol<'p>| it.kind() == SymbolKind::Type && function.meets(it.entity());
    if let Some(existing) = program.symbols_named(name).find(is_visible) {
        let Some(difference) = find_difference(existing.entity(), names, fields) else {
            return Ok(existing.scope());
        };
        let reason = format!("`{name}` already exists, with {difference}");
        return Err(RefusalReason::new(
            existing.position(),
            reason,
            "give the structure another name",
        ));
    }
    let mut text = Text::from(format!("struct {name} {{"));
    for (&field, name) in fields.iter().zip(names) {
        if field.ty().is_dependent() || field.has_attribute("grid_constant") {
            let cause = if field.ty().is_dependent() {
                "depends on a template parameter"
            } else {
                "is `__grid_constant__`"
            };
            return Err(RefusalReason::by_hand(
                field.position(),
                format!("`{name}` {cause}, so it cannot be a field"),
            ));
        }
        let tokens = strip_default(list.items[field.index()], field);
        let is_plain = tokens.last.text() != "]" && field.word() == name && !field.ty().is_number();
        let declaration =
            if is_plain { copy_tokens(tokens) } else { declare_field(field.ty(), name).into() };
        text = text.then("\n    ").then(declaration).then(";");
    }
    text = text.then("\n};");
    let field_types: Vec<_> = fields.iter().map(|it| it.ty().canonical()).collect();
    let field_types = field_types.join(", ");
    let roots = find_definition_sites(work, name);
    let get_parses = |root: Node<'p>| program.parses_of(root.position().file);
    let overlap = |a: &[ParseId], b: &[ParseId]| a.iter().any(|parse| b.contains(parse));
    let (own_parses, mut scope) = (function.parses(), None);
    for &root in roots.iter().filter(|&&root| overlap(get_parses(root), &own_parses)) {
        let own_scope = root.symbol().map_or("", Symbol::scope);
        let tokens =
            root.declaration_tokens().filter(|_| *scope.get_or_insert(own_scope) == own_scope);
        let tokens = tokens.ok_or_else(|| {
            RefusalReason::new(
                root.position(),
                format!("`{name}` would be defined in two namespaces"),
                "define the structure by hand",
            )
        })?;
        // Each change writes the same text, so that none depends on another that may be refused.
        let definitions = work.registry.structure_definitions.entry((name.to_owned(), root.id));
        let (types, text) = definitions.or_insert_with(|| (field_types.clone(), text.plain()));
        if *types != field_types {
            let reason = format!("another match gives the fields of `{name}` the types `{types}`");
            let remedy = "narrow the rule with `where`, or give each structure its own name";
            return Err(RefusalReason::new(work.node.position(), reason, remedy));
        }
        let is_repeated = (roots.iter())
            .any(|&it| it.site() != root.site() && overlap(get_parses(it), get_parses(root)));
        let guard = format!("CUDAXFORM_STRUCT_{name}");
        let text = match is_repeated {
            true => format!("#ifndef {guard}\n#define {guard}\n{text}\n#endif"),
            false => text.clone(),
        };
        work.add_intent(Intent::Lines { tokens, when: When::Before, text: text.into() });
    }
    Ok(scope.unwrap_or_default())
}

/// For each unit, the first root that names the structure `name` after the change.
fn find_definition_sites<'p>(work: &mut OpContext<'_, 'p>, name: &str) -> Vec<Node<'p>> {
    let (program, key) = (work.run.program, (work.change.rule, work.step_index));
    if !work.registry.structures.contains_key(&key) || work.step.each.is_some() {
        // By structure and parse, the root with its order in that parse.
        let mut first_roots = FxHashMap::<(String, ParseId), (usize, NodeId)>::default();
        let matches =
            if work.step.each.is_some() { vec![work.node] } else { work.matched.get_nodes() };
        for node in matches {
            let applies = find_parameter(node, &work.step.names[0]).is_some()
                && work.step_applies_to(node) == Ok(true);
            let text = applies.then(|| work.text_for("decl", node, Vec::new()).ok()).flatten();
            let Some(declarator) = text.and_then(|it| Declarator::parse(&it.plain()).ok()) else {
                continue;
            };
            let types = node
                .entity()
                .and_then(Entity::get_signature_group)
                .into_iter()
                .flat_map(|it| it.types);
            for site in node.entity().into_iter().flat_map(Entity::declarations).chain(types) {
                let root = site.root().as_written();
                for &parse in program.parses_of(root.position().file) {
                    let mut ranges = program.parses[parse].node_ranges.iter();
                    let Some(order) = ranges.position(|range| range.contains(&root.id)) else {
                        continue;
                    };
                    let name = declarator.get_class_name().unwrap_or_default().to_owned();
                    let first = first_roots.entry((name, parse)).or_insert((order, root.id));
                    *first = (order, root.id).min(*first);
                }
            }
        }
        let mut by_name = FxHashMap::<String, Vec<NodeId>>::default();
        for ((name, _), (_, root)) in first_roots {
            let roots = by_name.entry(name).or_default();
            if let Err(index) = roots.binary_search(&root) {
                roots.insert(index, root);
            }
        }
        work.registry.structures.insert(key, by_name);
    }
    work.registry.structures[&key]
        .get(name)
        .into_iter()
        .flatten()
        .map(|&id| program.node(id))
        .collect()
}
