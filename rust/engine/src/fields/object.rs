//! A fact as an object of the template engine: reading a field, comparing and printing.

use super::locality::is_local;
use super::{Fact, FactKind, Memo, patterns};
use crate::splice::{Splice, format_argument_splice, format_token_splice};

use cudaxform_facts::{Extent, Kind};
use minijinja::Value;
use minijinja::value::{DynObject, Object, ObjectRepr};
use std::fmt;
use std::sync::Arc;

impl Fact {
    /// What the fact stands for when it is compared or printed.
    pub fn plain(&self) -> String {
        let key = match self.sort {
            FactKind::Function | FactKind::Param | FactKind::Variable | FactKind::Include => "name",
            FactKind::File => "file",
            FactKind::SourceLocation => {
                return format!("{}:{}", self.get("file"), self.get("line"));
            }
            _ => "text",
        };
        self.get(key).to_string()
    }

    pub(super) fn get(&self, name: &str) -> Value {
        if let Some(index) = self.get_macro_argument_index() {
            let text = self.node().get_macro_argument_text(index).filter(|_| name == "text");
            return text.map_or(Value::UNDEFINED, Value::from);
        }
        let Some(field) = self.sort.field(name) else { return Value::UNDEFINED };
        let memo = self.world.memo.iter().filter(|memo| !memo.has_looked_far());
        memo.filter(|_| !is_local(self.sort, field, self.node())).for_each(Memo::look_far);
        let find = || (field.get)(self).unwrap_or(Value::UNDEFINED);
        let value = match (&self.world.memo, self.sort) {
            // These are few, many matches lead to each, and their fields follow calls.
            (Some(memo), FactKind::Function | FactKind::Launch) => {
                memo.get((self.sort as u8, self.node, field.name), find)
            }
            _ => find(),
        };
        self.track_dependencies(field, value)
    }

    /// The marks that stand for it in new code.
    pub(super) fn format_splice(&self) -> Option<String> {
        if let Some(index) = self.get_macro_argument_index() {
            return Some(format_argument_splice(self.node(), index));
        }
        match (self.sort, self.part) {
            (FactKind::Loop, _) | (FactKind::Statement, patterns::AS_TOKENS) => {
                self.node().statement_tokens().map(format_token_splice)
            }
            (FactKind::Variable, patterns::AS_TOKENS) => {
                Some(format_token_splice(self.node().name_token()?.alone()))
            }
            _ => self.splice().map(|splice| splice.to_string()),
        }
    }

    pub(super) fn splice(&self) -> Option<Splice> {
        match self.sort {
            FactKind::Extent => match self.extent() {
                Extent::Written(node) => Some(Splice { node: node.written().id, axis: None }),
                Extent::Field(node) => Some(Splice { node: node.id, axis: Some(self.part) }),
                Extent::One => None,
            },
            FactKind::Expression | FactKind::Launch | FactKind::Call | FactKind::Reference => {
                let node = self.node();
                (node.tokens().is_some() || node.kind() == Kind::DefaultArgument)
                    .then_some(Splice { node: self.node, axis: None })
            }
            _ => None,
        }
    }
}

impl From<Fact> for Value {
    fn from(fact: Fact) -> Value {
        Value::from_object(fact)
    }
}

impl fmt::Debug for Fact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.plain())
    }
}

impl Object for Fact {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        Some(self.get(key.as_str()?))
    }

    fn is_true(self: &Arc<Self>) -> bool {
        true
    }

    fn custom_cmp(self: &Arc<Self>, other: &DynObject) -> Option<std::cmp::Ordering> {
        Some(self.plain().cmp(&other.downcast_ref::<Fact>()?.plain()))
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.world.splices.then(|| self.format_splice()).flatten() {
            Some(splice) => f.write_str(&splice),
            None => f.write_str(&self.plain()),
        }
    }
}
