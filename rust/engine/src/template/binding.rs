//! What a template is for, the names that it may use, and what it reads.

use crate::fields::Ty;
use minijinja::Value;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Usage {
    Condition,
    Message,
    Code,
    /// An expression that names a piece of the match.
    Part,
    /// An expression that gives a list of facts.
    List,
}

/// A name that a template may use.
pub struct Binding {
    pub(super) name: String,
    pub(super) ty: Ty,
    /// For a table that is known at load time, its keys.
    pub(super) keys: Option<Vec<String>>,
    /// For a named expression, the text that it stands for.
    pub(super) expression: Option<String>,
}

impl Binding {
    pub fn new(name: &str, ty: Ty) -> Binding {
        Binding { name: name.to_owned(), ty, keys: None, expression: None }
    }

    pub fn expression(name: &str, expression: &str) -> Binding {
        Binding { expression: Some(expression.to_owned()), ..Binding::new(name, Ty::Any) }
    }

    pub fn table(name: &str, table: &Value) -> Binding {
        let keys = table.try_iter().into_iter().flatten().map(|key| key.to_string());
        Binding { keys: Some(keys.collect()), ..Binding::new(name, Ty::Any) }
    }

    pub fn get_name(&self) -> &str {
        &self.name
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.keys.iter().flatten().map(String::as_str)
    }
}

/// What a template's fields need.
#[derive(Clone, Copy, Default)]
pub struct Reads {
    pub libraries: bool,
    pub beyond_declaration: bool,
    /// For a list, the sort of its facts.
    pub listed: Option<crate::fields::FactKind>,
}
