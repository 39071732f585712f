//! Which fields look no further than a match. Whatever is not listed here looks further.

use super::{FactKind, Field, Need};
use cudaxform_facts::{Kind, Node, NodeFlag, Syntax};

#[rustfmt::skip]
const PLACES: [&str; 11] = [
    "text", "file", "line", "column", "end_line", "end_column", "spelled", "expanded",
    "in_macro", "macros", "name",
];

/// Of launches, calls, references, expressions and statements.
#[rustfmt::skip]
const LOCAL_FIELDS: [&str; 43] = [
    "statement", "kernel", "indirect", "callee", "args", "config", "grid", "block", "shared",
    "stream", "on_default_stream", "configuration", "has_attributes", "syntax", "later",
    "result_used", "qualified_name", "target", "object", "type", "template_arity", "expression",
    "assigned", "canonical_type", "converted_type", "variable", "value", "written",
    "parenthesized", "category", "converted_to_prvalue", "is_null", "operator", "operands",
    "parent", "passed_to", "x", "y", "z", "size", "next", "previous", "calls",
];

pub fn is_local(sort: FactKind, field: &Field, node: Node<'_>) -> bool {
    let is_place = PLACES.contains(&field.name);
    match sort {
        _ if field.needs == Need::Declaration => true,
        FactKind::Function | FactKind::Param | FactKind::Variable => {
            is_place && !is_defined_elsewhere(node)
        }
        _ if has_record(node) => is_place,
        _ => is_place || LOCAL_FIELDS.contains(&field.name),
    }
}

/// Whether this is a launch with a configuration, which code in any file may fill.
pub fn has_record(node: Node<'_>) -> bool {
    node.launch().is_some_and(|launch| !matches!(launch.syntax, Syntax::Chevrons | Syntax::Array))
}

/// Whether a declaration stands for a definition that the files in view do not have.
pub fn is_defined_elsewhere(node: Node<'_>) -> bool {
    let declaration = node.owner().unwrap_or(node);
    matches!(declaration.kind(), Kind::Function | Kind::Variable)
        && !declaration.is(NodeFlag::Definition)
}
