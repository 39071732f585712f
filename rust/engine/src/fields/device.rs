//! Finds what the fields about a kernel's device code list.

use super::{Fact, FactKind};
use cudaxform_facts::{Kind, Launch, Node, NodeFlag, SymbolFlag, SymbolKind, Syntax, Use};
use minijinja::Value;
use rustc_hash::FxHashSet;

impl Fact {
    /// The nodes of one kind in the function and in all that it runs.
    pub(super) fn in_reach(
        &self,
        sort: FactKind,
        requested: fn(Node<'_>) -> bool,
    ) -> Option<Value> {
        let reach = self.node().entity()?.reach();
        Some(self.others(sort, reach.code().filter(|&node| requested(node))))
    }

    pub(super) fn library_functions(&self) -> Option<Value> {
        let (reach, mut seen) = (self.node().entity()?.reach(), FxHashSet::default());
        let firsts = reach.code().filter(|node| {
            node.symbol().is_some_and(|symbol| {
                symbol.kind() == SymbolKind::Function
                    && symbol.is(SymbolFlag::System)
                    && seen.insert(symbol)
            })
        });
        Some(self.others(FactKind::Function, firsts))
    }

    pub(super) fn launchers(&self) -> Option<Value> {
        let uses = self
            .node()
            .entity()?
            .get_signature_group()
            .map(|signature_group| signature_group.uses())
            .unwrap_or_default();
        let calls = uses.into_iter().filter_map(|each| match each {
            Use::Call { node, forwarded: Some(_) } if node.launch().is_none() => Some(node),
            Use::Array { launch, array } => {
                Some(launch.receiver_of(array)).filter(|&call| call != launch.node)
            }
            _ => None,
        });
        Some(self.others(FactKind::Call, calls))
    }

    /// The uses of `__func__` and its kin that mean this function, and not a lambda in it.
    pub(super) fn own_names(&self) -> Option<Value> {
        let bodies = self.node().entity()?.bodies();
        let nodes = bodies.flat_map(|body| body.walk(|node| node.kind() != Kind::Lambda));
        let names = nodes.filter(|node| {
            let is_name =
                |text| matches!(text, "__func__" | "__FUNCTION__" | "__PRETTY_FUNCTION__");
            node.kind() == Kind::Other
                && node
                    .tokens()
                    .is_some_and(|all| all.first == all.last && is_name(all.last.text()))
                && node.is_project_code()
        });
        Some(self.others(FactKind::Expression, names))
    }
}

/// A default argument counts at the calls that omit it, and not in its declaration.
pub fn reads_grid(node: Node<'_>) -> bool {
    let is_builtin = |name: Node<'_>| {
        name.kind() == Kind::Name
            && matches!(name.word(), "blockIdx" | "gridDim")
            && name.symbol().is_some_and(|symbol| symbol.is(SymbolFlag::System))
    };
    match node.kind() {
        Kind::DefaultArgument => node.defaulted().is_some_and(|it| it.subtree().any(is_builtin)),
        _ => is_builtin(node) && node.ancestors().all(|outer| outer.kind() != Kind::Param),
    }
}

/// Whether any instance of the function may change its copy of this parameter.
pub fn is_modified(parameter: Node<'_>) -> Option<bool> {
    let definition = parameter.owner()?;
    let twins = definition.find_nodes_at_same_location().flat_map(Node::parameters);
    let mut same =
        twins.filter(|twin| twin.word() == parameter.word() && twin.is_most_instantiated());
    let mut seen = FxHashSet::default();
    Some(same.any(|twin| {
        let symbol = twin.symbol().filter(|&symbol| seen.insert(symbol));
        let mentions = symbol.into_iter().flat_map(|symbol| symbol.references());
        let mut uses = mentions.filter(|name| name.is_most_instantiated());
        let is_mutable =
            |field: &Node<'_>| field.text().is_some_and(|it| it.starts_with("mutable"));
        uses.any(Node::may_change_object) || twin.members_of_class().iter().any(is_mutable)
    }))
}

pub fn is_configured(launch: Launch<'_>) -> bool {
    matches!(launch.syntax, Syntax::Configured | Syntax::ConfiguredArray)
}

/// False only if the configuration is a local one that is never given an attribute.
pub fn has_attributes(launch: Launch<'_>) -> bool {
    if !is_configured(launch) {
        return false;
    }
    let record = launch.record().filter(|record| record.is(SymbolFlag::Local));
    let is_none =
        |value: Node<'_>| matches!(value.text().as_deref(), Some("0" | "NULL" | "nullptr"));
    let is_harmless = |mention: Node<'_>| match mention.parent() {
        _ if mention.is_declaration() => {
            let mut given = mention.subtree().skip(1).filter(|part| part.tokens().is_some());
            mention.kind() == Kind::Variable
                && mention.ty().shape() == cudaxform_facts::TypeKind::Record
                && given.all(|part| match part.symbol().map(|symbol| symbol.name()) {
                    Some("numAttrs") => part.children().all(is_none),
                    _ => {
                        !part.is(NodeFlag::LValue) && part.kind() != Kind::Call
                            || !part.ty().has_component(|ty| {
                                ty.get_qualified_name().contains("LaunchConfig")
                            })
                    }
                })
        }
        Some(field) if field.kind() == Kind::Member => {
            field.word() != "numAttrs" || field.assigned_value().is_some_and(is_none)
        }
        _ => mention.ancestors().take(3).any(|outer| outer.launch().is_some()),
    };
    record.is_none_or(|record| !record.settings_in("numAttrs", launch.node.root()).all(is_harmless))
}
