//! The variables whose fields configure a launch, and what is stored in them.

use crate::bridge::*;
use crate::index::Slot;
use crate::memo_table::MemoTable;
use crate::{Launch, Node, NodeId, Symbol, Syntax};
use std::ops::Range;
use std::sync::Arc;

impl<'p> Launch<'p> {
    /// Whether its stream is null or, as far as can be seen, not given.
    pub fn is_on_default_stream(self) -> bool {
        match (self.slot(3), self.syntax) {
            (_, Syntax::Graph) => false,
            (Some(stream), _) => stream.is_null(),
            (None, Syntax::Configured | Syntax::ConfiguredArray) => !self.may_be_given_stream(),
            (None, _) => true,
        }
    }

    /// Whether any code that may fill the configuration sets a stream in it.
    fn may_be_given_stream(self) -> bool {
        let own = self.record().filter(|&record| is_sealed(record, self.node));
        let fields = self.node.program.symbols_named("stream");
        let fields = fields.filter(|field| field.scope().contains("LaunchConfig"));
        fields.flat_map(Symbol::mentions).any(|field| {
            let value = field.assigned_value().or_else(|| field.child(Role::Init));
            let record = match field.kind() {
                Kind::FieldInit => field.ancestors().nth(1).and_then(Node::symbol),
                _ => field.operand(0).and_then(Node::variable),
            };
            let applies = match own {
                Some(_) => record == own,
                None => {
                    record == self.record() || !record.is_some_and(|other| is_kept(other, field))
                }
            };
            applies && value.is_some_and(|value| value.tokens().is_some() && !value.is_null())
        })
    }

    /// The variable whose fields configure the launch, if it is always the same one.
    pub fn record(self) -> Option<Symbol<'p>> {
        let mut records = self.records();
        records.pop().filter(|_| records.is_empty())
    }

    pub(crate) fn records(self) -> Vec<Symbol<'p>> {
        let address = match self.syntax {
            Syntax::Configured | Syntax::ConfiguredArray => self.argument(0),
            Syntax::Graph => self.node.arguments().last(),
            _ => None,
        };
        let (mut records, mut pending) = (Vec::new(), Vec::from_iter(address));
        while let Some(address) = pending.pop().map(Node::through_addresses) {
            match address.variable() {
                Some(record) => records.push(record),
                None if address.kind() == Kind::Conditional => {
                    pending.extend(address.children_as(Role::Operand).skip(1))
                }
                None => return Vec::new(),
            }
        }
        records
    }

    /// The one value that a field of the record is sure to have at this launch.
    pub(crate) fn field(self, name: &'static str) -> Option<Node<'p>> {
        let [value] = self.field_values(name)[..] else { return None };
        let block = value.statement()?.parent().filter(|block| block.kind() == Kind::Block)?;
        // A loop brings what follows the launch in front of it.
        let loops = self.node.ancestors().take_while(|&outer| outer != block);
        let repeated = loops.filter(|outer| outer.kind() == Kind::Loop).last();
        let until = repeated.map_or(self.node.id, Node::end);
        let may_change = |mention: Node<'p>| match mention.parent() {
            Some(member) if member.kind() == Kind::Member => member.word() == name,
            _ => mention.ancestors().take(4).all(|outer| outer.launch().is_none()),
        };
        let mut later = self.record()?.settings_among(name, value.id.min(until)..until);
        (block.contains(self.node) && !later.any(may_change)).then_some(value)
    }

    /// What the function stores in a field of the record on the way to this launch.
    pub fn field_values(self, name: &'static str) -> Vec<Node<'p>> {
        self.records().into_iter().flat_map(|record| self.stores(record, name)).collect()
    }

    /// The expressions that may give the array, among those that go with one value of `func`.
    pub(crate) fn arrays_with(self, function: Node<'p>) -> Vec<Node<'p>> {
        let records = self
            .records()
            .into_iter()
            .filter(|&record| self.stores(record, "func").contains(&function));
        records.flat_map(|record| self.stores(record, "kernelParams")).collect()
    }

    fn stores(self, record: Symbol<'p>, name: &'static str) -> Vec<Node<'p>> {
        let mut values = Vec::new();
        let earlier = self.node.root().id..self.node.id;
        for mention in record.settings_among(name, earlier).rev() {
            // A node of any kind has these fields in its member `kernel`, some in anonymous unions.
            let is_container = |outer: &Node<'p>| {
                outer.kind() == Kind::Member
                    && (outer.word() == "kernel"
                        || outer.symbol().is_some_and(|s| s.name().is_empty()))
            };
            let Some(parent) = mention.ancestors().find(|outer| !is_container(outer)) else {
                continue;
            };
            let stored = if mention.is_declaration() {
                let fields = mention.initializer().into_iter().flat_map(Node::children);
                let mut named =
                    fields.filter(|field| field.symbol().is_some_and(|s| s.name() == name));
                named
                    .next()
                    .and_then(|field| field.child(Role::Init))
                    .filter(|init| init.tokens().is_some())
            } else {
                parent.assigned_value().filter(|_| parent.word() == name)
            };
            values.extend(stored);
            // A store that is under no condition of its own hides all earlier ones.
            let block = stored.and_then(Node::statement).and_then(Node::parent);
            if block.is_some_and(|block| block.kind() == Kind::Block && block.contains(self.node)) {
                break;
            }
        }
        values
    }
}

impl<'p> Symbol<'p> {
    /// Its mentions inside `scope` that bear on one field: not those of other fields, and not
    /// those that only hand it to a launch, of which there may be any number.
    pub fn settings_in(
        self,
        field: &'static str,
        scope: Node<'p>,
    ) -> impl Iterator<Item = Node<'p>> {
        self.settings_among(field, scope.id..scope.end())
    }

    fn settings_among(
        self,
        field: &'static str,
        ids: Range<NodeId>,
    ) -> impl DoubleEndedIterator<Item = Node<'p>> {
        let bears = |mention: &Node<'p>| match mention.parent() {
            _ if mention.is_declaration() => true,
            Some(member) if member.kind() == Kind::Member => {
                [field, "kernel"].contains(&member.word())
            }
            _ => mention
                .ancestors()
                .take(3)
                .filter_map(Node::launch_syntax)
                .all(|syntax| syntax == Syntax::Graph),
        };
        let find = || self.mentions().filter(bears).map(|mention| mention.id).collect();
        let all: Arc<[NodeId]> = self
            .program
            .index
            .get_table(Slot::Settings, MemoTable::default)
            .get((self.id, field), find);
        let bound = |limit: NodeId| all.partition_point(|&id| id < limit);
        (bound(ids.start)..bound(ids.end)).map(move |index| self.program.node(all[index]))
    }
}

/// Whether a configuration is a local variable that only launches are given.
fn is_kept<'p>(record: Symbol<'p>, user: Node<'p>) -> bool {
    let mut mentions = record.settings_in("", user.root());
    let is_own = mentions.next().is_some_and(|declaration| {
        declaration.kind() == Kind::Variable && declaration.ty().shape() == TypeKind::Record
    });
    let is_read = |outer: Node<'p>| {
        outer.launch().is_some() || outer.symbol().is_some_and(|callee| callee.name() == "memset")
    };
    is_own
        && mentions.all(|mention| {
            mention.parent().is_some_and(|parent| parent.kind() == Kind::Member)
                || mention.ancestors().take(3).any(is_read)
        })
}

/// Whether it is also filled by nothing but its own function's stores.
fn is_sealed<'p>(record: Symbol<'p>, user: Node<'p>) -> bool {
    let initializer = record
        .declaration_near(user)
        .and_then(Node::initializer)
        .map(Node::ignore_parentheses_and_casts);
    is_kept(record, user)
        && initializer.is_none_or(|list| matches!(list.kind(), Kind::InitList | Kind::Construct))
}
