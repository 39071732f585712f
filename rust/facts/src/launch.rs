//! Kernel launches, with chevrons or through the runtime.

use crate::bridge::*;
use crate::index::Slot;
use crate::{Entity, EntityId, Node, NodeId, Number, Program, Symbol};
use rustc_hash::FxHashMap;

pub const SLOTS: [&str; 4] = ["grid", "block", "shared", "stream"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    Chevrons,
    /// `cudaLaunchKernel(kernel, grid, block, array, shared, stream)`.
    Array,
    /// `cudaLaunchKernelEx(&config, kernel, arguments...)`.
    Configured,
    /// `cudaLaunchKernelExC(&config, kernel, array)`.
    ConfiguredArray,
    /// A call whose last argument points to the parameters of a graph's kernel node.
    Graph,
}

impl Syntax {
    pub const FUNCTIONS: [(&str, Syntax); 10] = [
        ("cudaLaunchKernel", Syntax::Array),
        ("cudaLaunchCooperativeKernel", Syntax::Array),
        ("cudaLaunchKernelEx", Syntax::Configured),
        ("cudaLaunchKernelExC", Syntax::ConfiguredArray),
        ("cudaGraphAddKernelNode", Syntax::Graph),
        ("cudaGraphKernelNodeSetParams", Syntax::Graph),
        ("cudaGraphExecKernelNodeSetParams", Syntax::Graph),
        ("cudaGraphAddNode", Syntax::Graph),
        ("cudaGraphNodeSetParams", Syntax::Graph),
        ("cudaGraphExecNodeSetParams", Syntax::Graph),
    ];
}

/// `LaunchKernel` for `cudaLaunchKernel`, and for what other vendors' runtimes call that.
pub(crate) fn runtime_name(function: &str) -> Option<&str> {
    let rest = ["cuda", "hip", "musa"].iter().find_map(|vendor| function.strip_prefix(vendor))?;
    Some(rest.strip_suffix("_ptsz").unwrap_or(rest))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Launch<'p> {
    pub node: Node<'p>,
    pub syntax: Syntax,
}

impl<'p> Node<'p> {
    /// How it launches, if it does. Only a graph's node may turn out to be of another kind.
    pub(crate) fn launch_syntax(self) -> Option<Syntax> {
        match self.kind() {
            Kind::Launch => Some(Syntax::Chevrons),
            Kind::Call => {
                let callee =
                    self.symbol().or_else(|| self.child(Role::Callee)?.candidates().next())?;
                let name = runtime_name(callee.name())?;
                let known = Syntax::FUNCTIONS
                    .iter()
                    .find(|(function, _)| runtime_name(function) == Some(name));
                Some(known.filter(|_| callee.is(SymbolFlag::System))?.1)
            }
            _ => None,
        }
    }

    pub fn launch(self) -> Option<Launch<'p>> {
        let syntax = self.launch_syntax()?;
        let launch = Launch { node: self, syntax };
        // The functions for any kind of node launch only if they are given a kernel.
        let takes_any_node = syntax == Syntax::Graph
            && self
                .arguments()
                .last()?
                .ty()
                .has_component(|ty| ty.get_qualified_name().ends_with("GraphNodeParams"));
        (!takes_any_node || !launch.field_values("func").is_empty()).then_some(launch)
    }
}

impl<'p> Launch<'p> {
    pub(crate) fn argument(self, index: usize) -> Option<Node<'p>> {
        self.node.arguments().nth(index)
    }

    /// The expression that says what is launched.
    pub fn callee(self) -> Option<Node<'p>> {
        match self.syntax {
            Syntax::Chevrons => self.node.child(Role::Callee),
            Syntax::Array => self.argument(0),
            Syntax::Configured | Syntax::ConfiguredArray => self.argument(1),
            Syntax::Graph => self.field("func"),
        }
    }

    /// The kernel, if the launch names one.
    pub fn kernel(self) -> Option<Symbol<'p>> {
        let named = match self.syntax {
            Syntax::Chevrons => self.node.callees(),
            _ => self.callee()?.named_functions(),
        };
        named.first().copied()
    }

    /// The expression in one of [`SLOTS`]. None where that is unknown or set elsewhere.
    pub fn slot(self, index: usize) -> Option<Node<'p>> {
        match self.syntax {
            Syntax::Chevrons => {
                let from = self.node.name_token()?;
                let mut written = from.through(self.node.tokens()?.last).iter();
                let known = written.all(|token| token.text() != "...")
                    || self.node.chevrons()?.pack.is_none_or(|pack| index < pack);
                self.node.children_as(Role::Config).nth(index).filter(|_| known)
            }
            Syntax::Array => self.argument([1, 2, 4, 5][index]),
            _ => self.field(self.field_name(index)?),
        }
    }

    /// The field of [`Launch::record`] that holds one of [`SLOTS`].
    pub fn field_name(self, slot: usize) -> Option<&'static str> {
        match self.syntax {
            Syntax::Graph => ["gridDim", "blockDim", "sharedMemBytes"].get(slot).copied(),
            _ => ["gridDim", "blockDim", "dynamicSmemBytes", "stream"].get(slot).copied(),
        }
    }

    /// The kernel's arguments, as far as they can be seen.
    pub fn arguments(self) -> Vec<Node<'p>> {
        match self.syntax {
            Syntax::Chevrons => self.node.arguments().collect(),
            Syntax::Configured => self.node.arguments().skip(2).collect(),
            _ => {
                let elements = self.arrays().pop().and_then(Node::array_initializer);
                elements.into_iter().flat_map(Node::children).map(Node::through_addresses).collect()
            }
        }
    }

    /// The expressions that may give the array of pointers to the arguments.
    pub fn arrays(self) -> Vec<Node<'p>> {
        match self.syntax {
            Syntax::Chevrons | Syntax::Configured => Vec::new(),
            Syntax::Array => self.argument(3).into_iter().collect(),
            Syntax::ConfiguredArray => self.argument(2).into_iter().collect(),
            Syntax::Graph => self.field_values("kernelParams"),
        }
    }

    /// What is given the array where it is written: this launch, or the call of a launcher.
    pub fn receiver_of(self, array: Node<'p>) -> Node<'p> {
        let call = array.parent().filter(|_| array.role() == Role::Argument);
        call.filter(|call| call.kind() == Kind::Call).unwrap_or(self.node)
    }

    /// A graph node that is given new arguments for a kernel that is named elsewhere.
    pub fn has_unknown_kernel(self) -> bool {
        self.syntax == Syntax::Graph
            && self.field_values("func").is_empty()
            && !self.arrays().is_empty()
    }

    /// How many arguments an array holds, where a braced list of nothing but arguments says so.
    pub fn length_of(array: Node<'_>) -> Option<usize> {
        let literal = array.array_initializer()?;
        let padded = literal
            .children()
            .any(|element| element.ignore_parentheses_and_casts().kind() == Kind::Literal);
        let count = literal.children().count();
        let has_pack = literal.children().any(|element| element.kind() == Kind::Pack);
        // A bound larger than the list leaves room for elements that are set later.
        let is_full = array
            .ignore_parentheses_and_casts()
            .ty()
            .get_array_length()
            .is_none_or(|length| length == count as u64);
        (!padded && !has_pack && is_full).then_some(count)
    }
}

impl<'p> Node<'p> {
    /// The launches that are given the address of a variable, in this node's function.
    pub fn launches_given(self, record: Symbol<'p>) -> impl Iterator<Item = Launch<'p>> {
        let mentions = record.mentions_in(self.root());
        let calls = mentions.filter_map(|mention| {
            mention
                .ancestors()
                .find(|outer| outer.kind() == Kind::Call || outer.role() == Role::Body)
        });
        calls.filter_map(Node::launch)
    }

    /// `0`, `NULL` or `nullptr` under any casts, or an omitted slot.
    pub fn is_null(self) -> bool {
        let node = self.ignore_parentheses_and_casts();
        match node.kind() {
            Kind::DefaultArgument => {
                let is_zero = node.constant() == Some(Number::Integer(0));
                node.role() == Role::Config || (node.ty().shape() == TypeKind::Pointer && is_zero)
            }
            Kind::Literal => matches!(node.anchor().text(), "0" | "__null" | "nullptr"),
            _ => false,
        }
    }

    /// For the left side of `=`, the right side.
    pub fn assigned_value(self) -> Option<Node<'p>> {
        let assignment = self.parent().filter(|parent| parent.word() == "=")?;
        self.next_sibling().filter(|_| matches!(assignment.kind(), Kind::Assign | Kind::Operator))
    }

    /// The braced list of the array that this expression names or is.
    pub fn array_initializer(self) -> Option<Node<'p>> {
        let list = match self.variable() {
            Some(array) => array
                .declaration_near(self)
                .filter(|d| d.ty().shape() == TypeKind::Array)?
                .initializer()?,
            None => self.ignore_parentheses_and_casts(),
        };
        (list.kind() == Kind::InitList).then_some(list)
    }
}

impl Program {
    pub fn launches(&self) -> impl Iterator<Item = Launch<'_>> {
        let callees = Syntax::FUNCTIONS.iter().flat_map(|(name, _)| {
            self.symbols_named(name)
                .chain(self.symbols_named(&format!("{name}_ptsz")).collect::<Vec<_>>())
        });
        let mut calls: Vec<_> =
            callees.flat_map(Symbol::references).filter_map(Node::parent).collect();
        calls.sort_by_key(|call| call.id);
        calls.dedup();
        self.nodes_of(Kind::Launch).chain(calls).filter_map(Node::launch)
    }
}

impl<'p> Entity<'p> {
    /// The launches that name this kernel, in every instance and every parse.
    pub fn direct_launches(self) -> impl Iterator<Item = Launch<'p>> {
        let program = self.program;
        let table = program.index.get_table(Slot::Launches, || {
            let mut table = FxHashMap::<EntityId, Vec<NodeId>>::default();
            for launch in program.launches().filter(|launch| launch.node.is_most_instantiated()) {
                if let Some(kernel) = launch.kernel() {
                    table.entry(kernel.entity().id).or_default().push(launch.node.id);
                }
            }
            table
        });
        table.get(&self.id).into_iter().flatten().filter_map(|&id| program.node(id).launch())
    }
}
