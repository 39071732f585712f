//! A fact, its sorts, and the declaration of a field.

use super::{DependencyLog, Memo};
use crate::rules::On;
use camino::{Utf8Path, Utf8PathBuf};
use cudaxform_analysis::SideEffects;
use cudaxform_facts::{Extent, Node, NodeId, Program};
use minijinja::Value;
use std::fmt;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FactKind {
    Function,
    Param,
    Launch,
    Call,
    Variable,
    Reference,
    Include,
    Token,
    File,
    Expression,
    /// One dimension of a grid or block.
    Extent,
    Statement,
    Loop,
    Macro,
    SourceLocation,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ty {
    Text,
    Number,
    Bool,
    Fact(FactKind),
    List(&'static Ty),
    Any,
}

/// How much of a program a field's value depends on.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    /// Any declaration gives the same value.
    Declaration,
    Code,
    /// The bodies of functions in system headers too.
    Libraries,
}

pub struct Field {
    pub name: &'static str,
    pub ty: Ty,
    pub needs: Need,
    pub about: &'static str,
    /// None where the field is absent.
    pub(super) get: fn(&Fact) -> Option<Value>,
}

/// Declares a table of fields, one `name: type, need, "about" => |fact| value;` each.
macro_rules! fields {
    ($table:ident: $($name:literal: $ty:expr, $needs:ident, $about:literal => |$fact:ident| $get:expr;)*) => {
        pub const $table: &[$crate::fields::Field] = &[$($crate::fields::Field {
            name: $name,
            ty: $ty,
            needs: $crate::fields::Need::$needs,
            about: $about,
            get: |$fact| Some(minijinja::Value::from($get)),
        }),*];
    };
}
pub(super) use fields;

/// A program, and how its facts print.
pub struct RenderContext {
    pub program: Arc<Program>,
    pub root: Utf8PathBuf,
    /// Expressions print as marks, which become splices of code, and not as their text.
    pub splices: bool,
    pub has_helper_header: bool,
    /// Its values point back here, so whoever sets this must empty it.
    pub memo: Option<Memo>,
    pub effects: Arc<SideEffects>,
    pub dependencies: Option<Arc<DependencyLog>>,
    /// Set for rules that edit, whose constants must hold in every build that these macros allow.
    pub never_defined: Option<Vec<String>>,
}

#[derive(Clone)]
pub struct Fact {
    pub(super) world: Arc<RenderContext>,
    pub(super) sort: FactKind,
    pub node: NodeId,
    /// The axis of an extent, or which place of the node.
    pub(super) part: u8,
}

impl FactKind {
    pub const ALL: [FactKind; 15] = [
        FactKind::Function,
        FactKind::Param,
        FactKind::Launch,
        FactKind::Call,
        FactKind::Variable,
        FactKind::Reference,
        FactKind::Include,
        FactKind::Token,
        FactKind::File,
        FactKind::Expression,
        FactKind::Extent,
        FactKind::Statement,
        FactKind::Loop,
        FactKind::Macro,
        FactKind::SourceLocation,
    ];

    pub fn of(on: On) -> FactKind {
        match on {
            On::Kernel => FactKind::Function,
            On::Value => FactKind::Expression,
            _ => *FactKind::ALL
                .iter()
                .find(|sort| sort.word() == on.word())
                .expect("each kind has a sort"),
        }
    }

    /// The name under which templates see a fact of this sort.
    pub fn word(self) -> &'static str {
        #[rustfmt::skip]
        const WORDS: [&str; FactKind::ALL.len()] = [
            "function", "param", "launch", "call", "variable", "reference", "include", "token",
            "file", "expression", "extent", "statement", "loop", "macro", "place",
        ];
        WORDS[self as usize]
    }

    /// The kind of match whose ops apply to a fact of this sort.
    pub fn on(self) -> On {
        let own = On::ALL.into_iter().find(|on| on.word() == self.word() && !on.is_syntax());
        own.unwrap_or(On::Reference)
    }
}

impl fmt::Display for FactKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.word())
    }
}

impl Ty {
    pub fn element(self) -> Ty {
        if let Ty::List(element) = self { *element } else { Ty::Any }
    }

    pub fn list(self) -> Ty {
        // Only rule loading makes these, a few for each template.
        Ty::List(Box::leak(Box::new(self)))
    }

    /// The type of a value that is one of two.
    pub fn or(self, other: Ty) -> Ty {
        if self == other { self } else { Ty::Any }
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Ty::Text => f.write_str("text"),
            Ty::Number => f.write_str("number"),
            Ty::Bool => f.write_str("boolean"),
            Ty::Fact(sort) => sort.fmt(f),
            Ty::List(element) => write!(f, "list of {element}"),
            Ty::Any => f.write_str("value"),
        }
    }
}

impl RenderContext {
    pub fn fact(self: &Arc<RenderContext>, sort: FactKind, node: Node<'_>) -> Fact {
        Fact { world: Arc::clone(self), sort, node: node.id, part: 0 }
    }

    pub fn relative<'a>(&self, path: &'a Utf8Path) -> &'a Utf8Path {
        path.strip_prefix(&self.root).unwrap_or(path)
    }
}

impl Fact {
    pub(super) fn node(&self) -> Node<'_> {
        self.world.program.node(self.node)
    }

    pub(super) fn other(&self, sort: FactKind, node: Node<'_>) -> Fact {
        self.world.fact(sort, node)
    }

    pub(super) fn others<'p>(
        &self,
        sort: FactKind,
        nodes: impl IntoIterator<Item = Node<'p>>,
    ) -> Value {
        nodes.into_iter().map(|node| Value::from(self.other(sort, node))).collect()
    }

    pub(super) fn expression(&self, node: Node<'_>) -> Fact {
        self.other(FactKind::Expression, node.written())
    }

    pub(super) fn expressions<'p>(&self, nodes: impl IntoIterator<Item = Node<'p>>) -> Value {
        self.others(FactKind::Expression, nodes.into_iter().map(Node::written))
    }

    /// The function or variable that `user` names, at its declaration if the project has one.
    pub(super) fn named(
        &self,
        sort: FactKind,
        symbol: cudaxform_facts::Symbol<'_>,
    ) -> Option<Fact> {
        let node = match sort {
            FactKind::Function => symbol.entity().primary(),
            _ => symbol.declaration_near(self.node()),
        };
        Some(self.other(sort, node.or_else(|| symbol.mentions().next())?))
    }

    pub(super) fn extent(&self) -> Extent<'_> {
        self.node().extent(self.part.into())
    }
}
