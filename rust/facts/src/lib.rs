//! What clang saw in a program, independent of any rule.
//!
//! The shim fills a [`Unit`] for each parse. A [`Program`] merges units, keeping what they share
//! once, and answers questions about the code through small handles such as [`Node`].

mod branch;
mod bridge;
mod class;
mod condition;
mod constant;
mod declaration;
mod effect;
mod entity;
mod filled;
mod flow;
mod handle;
mod image;
mod index;
mod instantiation;
mod invocation;
mod launch;
mod launcher;
pub mod lex;
mod linking;
mod list;
mod lookup;
mod meaning;
mod memo_table;
mod merge;
mod namesakes;
mod node;
mod origin;
mod preprocessor;
mod program;
mod reach;
mod record;
mod repeat;
mod route;
mod scope;
mod sets;
mod signature_group;
mod source;
mod symbol;
mod types;
mod writes;
mod written;

pub use branch::Condition;
pub use bridge::*;
pub use condition::{Define, Solution, flags};
pub use constant::{Extent, Number};
pub use declaration::Attribute;
pub use handle::{Entity, Node, Symbol, Tok, Type};
pub use instantiation::ExplicitInstantiation;
pub use invocation::Invocation;
pub use launch::{Launch, SLOTS, Syntax};
pub use list::List;
pub use meaning::Owner;
pub use node::Site;
pub use origin::{Context, Edge, Fragment, Side, SpellingRange, Tokens};
pub use preprocessor::MacroDefinition;
pub use program::{Parse, Program, SuppressedError};
pub use reach::Reach;
pub use route::{Forwarding, Use};
pub use sets::UnionFind;
pub use signature_group::SignatureGroup;
pub use source::{Position, Source};

pub use types::TypeArgument;
