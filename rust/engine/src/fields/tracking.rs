//! What the value of a field depends on that may be in text which no parse has read.

use super::Dependency;
use super::{Fact, FactKind, Field};
use cudaxform_analysis::builds;
use cudaxform_facts::{Kind, Node};
use minijinja::Value;

/// Fields that list or summarise the uses of a function, variable or parameter.
#[rustfmt::skip]
const USE_FIELDS: [&str; 10] = [
    "launches", "possible_launches", "launchers", "address_taken", "callers", "uses", "used",
    "modified", "read_only", "could_be_const",
];

/// Fields that list what the body of a function contains or reaches.
#[rustfmt::skip]
const BODY_FIELDS: [&str; 12] = [
    "calls", "variables", "callees", "globals", "builtins", "barriers", "library_functions",
    "assembly", "waits", "collective_calls", "divergent_calls", "launches_made",
];

impl Fact {
    /// Logs what `value` depends on. Returns it, or nothing if a command line could change it.
    pub(super) fn track_dependencies(&self, field: &Field, value: Value) -> Value {
        let Some(log) = &self.world.dependencies else { return value };
        let (node, name) = (self.node(), field.name);
        if name == "space" {
            let owner = if node.is_declaration() { Some(node) } else { node.enclosing_function() };
            log.extend(owner.map(|it| Dependency::Attributes(it.id)));
        }
        if matches!(name, "error_use" | "may_follow_error") {
            log.extend([Dependency::LastError]);
        }
        match self.sort {
            FactKind::Expression | FactKind::Extent
                if matches!(name, "value" | "size") && !value.is_undefined() =>
            {
                let code = if self.sort == FactKind::Extent { self.extent_node() } else { None };
                let code = code.unwrap_or(node);
                if self.is_overridable(code) {
                    return Value::UNDEFINED;
                }
                log.extend([Dependency::Definitions(code.id)]);
            }
            FactKind::Expression | FactKind::Extent
                if name == "has_side_effects" && !value.is_true() =>
            {
                log.extend([Dependency::Definitions(node.id)]);
            }
            FactKind::Loop if name == "trip_count" && !value.is_undefined() => {
                let head = || node.children_as(cudaxform_facts::Role::Operand);
                if head().any(|part| self.is_overridable(part)) {
                    return Value::UNDEFINED;
                }
                log.extend(head().map(|part| Dependency::Definitions(part.id)));
            }
            FactKind::Function | FactKind::Param | FactKind::Variable if node.is_declaration() => {
                if USE_FIELDS.contains(&name) {
                    let is_absence =
                        value.is_true() == matches!(name, "read_only" | "could_be_const");
                    log.extend([Dependency::Uses { declaration: node.id, is_absence }]);
                    // A callee may write through the parameter.
                    let function = node.owner().filter(|_| name == "read_only");
                    log.extend(function.map(|function| Dependency::Body(function.id)));
                } else if BODY_FIELDS.contains(&name) {
                    log.extend([Dependency::Body(node.id)]);
                } else if matches!(name, "attributes" | "optional_attributes") {
                    log.extend([Dependency::Attributes(node.id)]);
                } else if name == "canonical_type" {
                    let names = node.children().filter(|child| child.kind() == Kind::TypeName);
                    log.extend(names.map(|name| Dependency::Definitions(name.id)));
                }
            }
            _ => {}
        }
        value
    }

    fn is_overridable(&self, code: Node<'_>) -> bool {
        self.world.never_defined.as_ref().is_some_and(|never_defined| {
            let macros = builds::find_variants(code).overridable_macros;
            macros.iter().any(|name| !never_defined.contains(name))
        })
    }
}
