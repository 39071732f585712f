//! Which facts a rule is tried on.

use crate::fields::{get_match_key, token_key};
use crate::rules::{On, Rule};
use cudaxform_analysis::enumerations::is_enumeration;
use cudaxform_facts::{Entity, Kind, Node, NodeFlag, Program, Role, Symbol, SymbolKind};
use indexmap::{IndexMap, IndexSet};
use minijinja::Value;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::cell::OnceCell;
use std::collections::BTreeSet;

/// The nodes of one kind of fact, with a copy for each instance and each different parse.
pub fn candidates(program: &Program, on: On) -> Vec<Node<'_>> {
    let of = |kind| {
        program.nodes_of(kind).filter(|node| node.is_project_code() && node.is_most_instantiated())
    };
    match on {
        On::Kernel => {
            functions(program).filter(|f| f.is_kernel()).flat_map(representatives).collect()
        }
        On::Function => functions(program).flat_map(representatives).collect(),
        On::Param => {
            candidates(program, On::Function).into_iter().flat_map(Node::parameters).collect()
        }
        On::Launch => program
            .launches()
            .map(|launch| launch.node)
            .filter(|node| node.is_most_instantiated())
            .collect(),
        On::Call => of(Kind::Call)
            .filter(|call| {
                call.tokens()
                    .is_some_and(|tokens| tokens.last.text() == ")" && tokens.last.span().len > 0)
                    // An implicit call of a conversion operator has only the tokens of its object.
                    && call.child(Role::Callee).is_none_or(|callee| {
                        callee.tokens().map(|it| it.last) != call.tokens().map(|it| it.last)
                    })
            })
            .collect(),
        On::Variable => of(Kind::Variable).filter(|node| node.name_token().is_some()).collect(),
        On::Include => of(Kind::Include).collect(),
        On::Token => program.nodes_of(Kind::Token).collect(),
        On::File => program.nodes_of(Kind::File).collect(),
        On::Expression | On::Statement => {
            let is_of_kind = |node: &Node<'_>| match on {
                On::Expression => node.is(NodeFlag::Expression) && !node.is(NodeFlag::Implicit),
                _ => {
                    node.role() == Role::Body
                        && node.parent().is_some_and(|it| it.kind() != Kind::Function)
                }
            };
            let nodes = program.nodes().filter(is_of_kind).filter(|node| node.tokens().is_some());
            nodes.filter(|node| node.is_project_code() && node.is_most_instantiated()).collect()
        }
        On::Value => {
            let nodes = program.nodes().filter(|&node| {
                node.is(NodeFlag::Expression)
                    && !node.is(NodeFlag::Implicit)
                    && get_value_type_name(node).is_some()
            });
            let written = nodes.filter(|node| node.tokens().is_some() && node.is_project_code());
            // An edit must also suit the instances that have another type.
            let twins: IndexSet<_, FxBuildHasher> =
                written.flat_map(Node::find_nodes_at_same_location).collect();
            twins.into_iter().filter(|node| node.is_most_instantiated()).collect()
        }
        On::Loop => of(Kind::Loop).filter(|node| !node.runs_once()).collect(),
        On::Macro => of(Kind::MacroUse).filter(|node| node.get_invocation().is_some()).collect(),
        On::Reference => {
            let names = [Kind::TypeName, Kind::Name, Kind::Member, Kind::FieldInit, Kind::MacroUse];
            let refers = |node: &Node<'_>| {
                use SymbolKind as Is;
                node.symbol().is_some_and(|symbol| {
                    matches!(
                        symbol.kind(),
                        Is::Type | Is::Alias | Is::Enumerator | Is::Field | Is::Macro
                    ) && symbol.name() == node.word()
                })
            };
            let nodes = names.into_iter().flat_map(|kind| program.nodes_of(kind));
            let in_using = |node: &Node<'_>| node.parent().is_some_and(Node::is_declaration);
            let nodes = nodes.chain(program.nodes_of(Kind::Candidate).filter(in_using));
            nodes
                .filter(refers)
                .filter(|node| node.is_project_code() && node.is_most_instantiated())
                .collect()
        }
    }
}

/// The enumeration that `expression` has or is converted to, the class that it lists in braces, or
/// the class of the first operand of an overloaded operator.
fn get_value_type_name(expression: Node<'_>) -> Option<&str> {
    let ty = match expression.kind() {
        Kind::InitList => expression.ty(),
        Kind::Operator => expression.children().find(|it| it.role() != Role::Callee)?.ty(),
        _ => [expression.ty(), expression.converted_type()]
            .into_iter()
            .find(|&it| is_enumeration(it))?,
    };
    Some(ty.get_qualified_name()).filter(|name| !name.is_empty())
}

fn functions(program: &Program) -> impl Iterator<Item = Entity<'_>> {
    let declared = program
        .nodes_of(Kind::Function)
        .filter(|node| !node.is_lambda() && !node.is(NodeFlag::Instance));
    declared.filter_map(Node::entity).collect::<IndexSet<_, FxBuildHasher>>().into_iter()
}

/// Each definition, or else one declaration.
fn representatives(function: Entity<'_>) -> Vec<Node<'_>> {
    let mut nodes = Vec::new();
    for symbol in function.symbols() {
        let own = symbol
            .mentions()
            .filter(|node| node.kind() == Kind::Function && !node.is(NodeFlag::Instance));
        let stands_alone = |node: &Node<'_>| {
            node.is(NodeFlag::Definition)
                || symbol.is(cudaxform_facts::SymbolFlag::Virtual)
                    && node.anchor().position() == symbol.position()
                    && !symbol.mentions().any(|other| other.is(NodeFlag::Definition))
        };
        nodes.extend(own.filter(|node| !node.is(NodeFlag::Specialization)).filter(stands_alone));
    }
    if nodes.is_empty() { function.primary().into_iter().collect() } else { nodes }
}

/// Groups the nodes that come from the same text.
pub fn sites(nodes: Vec<Node<'_>>) -> Vec<Vec<Node<'_>>> {
    let mut sites = IndexMap::<_, Vec<_>, FxBuildHasher>::default();
    nodes.into_iter().for_each(|node| sites.entry(node.site()).or_default().push(node));
    // The order in which clang makes instances depends on what was precompiled.
    sites.values_mut().for_each(|twins| twins.sort_by_cached_key(|twin| twin.instance()));
    sites.into_values().collect()
}

/// The symbol that `name` and `table` are held against.
pub fn subject(node: Node<'_>, on: On) -> Option<Symbol<'_>> {
    match on {
        On::Launch => node.launch()?.kernel(),
        On::Call => node.callees().first().copied(),
        _ => node.symbol(),
    }
}

/// The text that `name` and `table` are held against.
fn get_key(node: Node<'_>, on: On) -> Option<&str> {
    match on {
        On::Token => Some(token_key(node)),
        On::Value => get_value_type_name(node),
        On::Include => subject(node, on).map(Symbol::name),
        _ => subject(node, on).map(get_match_key),
    }
}

impl Rule {
    /// Whether `name` or `table` has this word as the last part of a name.
    pub(crate) fn lists(&self, word: &str) -> bool {
        self.table_words.contains(word)
            || self.name.as_ref().is_some_and(|names| names.unqualified.is_match(word))
    }

    pub(crate) fn entry(&self, node: Node<'_>) -> Option<Value> {
        self.table.as_ref()?;
        self.get_entry(get_key(node, self.on)?)
    }

    fn get_entry(&self, key: &str) -> Option<Value> {
        self.table.as_ref()?.get_attr(key).ok().filter(|entry| !entry.is_undefined())
    }

    /// For a `name` that matches none of `nodes`, returns a message with one that lacks only a scope.
    pub(crate) fn suggest_name<'p>(&self, nodes: impl Iterator<Item = Node<'p>>) -> Option<String> {
        let globs = &self.name.as_ref()?.unqualified;
        let names = nodes.filter_map(|node| get_key(node, self.on));
        let name =
            names.filter(|it| it.rsplit("::").next().is_some_and(|it| globs.is_match(it))).min()?;
        Some(format!("`name` matches nothing in this project; did you mean `{name}`?"))
    }

    pub(crate) fn takes_name(&self, node: Node<'_>) -> bool {
        !self.has_names() || get_key(node, self.on).is_some_and(|key| self.takes_key(key))
    }

    fn has_names(&self) -> bool {
        self.name.is_some() || self.table.is_some()
    }

    fn takes_key(&self, key: &str) -> bool {
        self.name.as_ref().is_none_or(|names| names.qualified.is_match(key))
            && (self.table.is_none() || self.get_entry(key).is_some())
    }
}

/// Sites, indexed by key so that each rule tests a name once, however often it occurs.
pub struct SiteIndex<'p> {
    pub sites: Vec<Vec<Node<'p>>>,
    by_key: OnceCell<FxHashMap<&'p str, Vec<usize>>>,
}

impl<'p> SiteIndex<'p> {
    pub fn new(nodes: Vec<Node<'p>>) -> Self {
        SiteIndex { sites: sites(nodes), by_key: OnceCell::new() }
    }

    /// Returns the sites that `name` and `table` accept, in order. All rules must share one `on`.
    pub fn select(&self, rule: &Rule) -> Vec<&Vec<Node<'p>>> {
        if !rule.has_names() {
            return self.sites.iter().collect();
        }
        let by_key = self.by_key.get_or_init(|| {
            let mut by_key = FxHashMap::<_, Vec<_>>::default();
            for (index, twins) in self.sites.iter().enumerate() {
                for key in twins.iter().filter_map(|&twin| get_key(twin, rule.on)) {
                    by_key.entry(key).or_default().push(index);
                }
            }
            by_key
        });
        let accepted = by_key.iter().filter(|(key, _)| rule.takes_key(key));
        let indices: BTreeSet<_> = accepted.flat_map(|(_, indices)| indices).collect();
        indices.into_iter().map(|&index| &self.sites[index]).collect()
    }
}
