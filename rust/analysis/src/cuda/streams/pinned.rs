//! Whether a pointer points to pinned host memory, on which `cudaMemset` blocks the host.

use crate::Answer;
use crate::cuda::error_use::is_library_function;
use cudaxform_facts::{Entity, Kind, Node, Program, Symbol, SymbolFlag, TypeKind};
use rustc_hash::FxHashMap;

#[rustfmt::skip]
const PINNED_ALLOCATORS: [&str; 8] = [
    "cudaHostAlloc", "cudaMallocHost", "cudaHostRegister", "cudaHostGetDevicePointer",
    "cuMemHostAlloc", "cuMemAllocHost_v2", "cuMemHostRegister_v2", "cuMemHostGetDevicePointer_v2",
];

fn calls_any(program: &Program, names: &[&str]) -> bool {
    let mut symbols = names.iter().flat_map(|name| program.symbols_named(name));
    symbols.any(|it| is_library_function(it, names) && it.references().next().is_some())
}

/// Whether the program may have memory that the host accesses while the device can.
pub fn has_mapped_memory(program: &Program) -> bool {
    struct HasMappedMemory(bool);
    let compute = || {
        calls_any(program, &PINNED_ALLOCATORS)
            || calls_any(program, &["cudaMallocManaged", "cuMemAllocManaged"])
            || program.nodes_of(Kind::Variable).any(|it| it.memory_space() == Some("managed"))
    };
    program.memoize_global(|| HasMappedMemory(compute())).0
}

pub struct PointerTracer<'p> {
    /// Code that is not traced may allocate pinned memory.
    may_allocate_pinned: bool,
    has_unseen_callers: bool,
    known: FxHashMap<Entity<'p>, Answer>,
}

impl<'p> PointerTracer<'p> {
    pub fn new(program: &'p Program, has_unseen_callers: bool) -> PointerTracer<'p> {
        let may_allocate_pinned = has_unseen_callers || calls_any(program, &PINNED_ALLOCATORS);
        PointerTracer { may_allocate_pinned, has_unseen_callers, known: FxHashMap::default() }
    }

    pub fn is_pinned(&mut self, pointer: Node<'p>) -> Answer {
        let node = pointer.ignore_parentheses_and_casts();
        match (node.kind(), node.entity(), node.operand(0)) {
            _ if node.is_null() => Answer::No,
            (Kind::Binary, _, Some(base)) if base.ty().shape() == TypeKind::Pointer => {
                self.is_pinned(base)
            }
            (Kind::Name | Kind::Member, Some(variable), _) => self.trace_variable(variable),
            (Kind::Call, Some(callee), _) if callee.any(SymbolFlag::System) => {
                Answer::unknown(node, "a library allocates this memory")
            }
            _ => self.give_up(node),
        }
    }

    fn give_up(&self, node: Node<'p>) -> Answer {
        Answer::from(self.may_allocate_pinned)
            .and(|| Answer::unknown(node, "the allocation was not found"))
    }

    fn trace_variable(&mut self, variable: Entity<'p>) -> Answer {
        if let Some(answer) = self.known.get(&variable) {
            return answer.clone();
        }
        // The variables of a cycle of copies must not be cached as `No` while it is being traced.
        let declaration = variable.declarations().next();
        self.known.insert(variable, declaration.map_or(Answer::No, |it| self.give_up(it)));
        let mentions =
            variable.symbols().flat_map(Symbol::mentions).filter(|it| it.is_most_instantiated());
        let answer = Answer::any(mentions.map(|mention| self.trace_mention(mention)));
        self.known.insert(variable, answer.clone());
        answer
    }

    fn trace_mention(&mut self, mention: Node<'p>) -> Answer {
        if let Some(function) = mention.owner().and_then(Node::entity) {
            if self.has_unseen_callers && function.any(SymbolFlag::External)
                || function.is_addressed()
            {
                return self.give_up(mention);
            }
            let calls = function
                .symbols()
                .flat_map(Symbol::mentions)
                .filter(|it| matches!(it.kind(), Kind::Call | Kind::Construct));
            let arguments = calls.filter_map(|call| call.arguments().nth(mention.index()));
            return Answer::any(arguments.map(|argument| self.is_pinned(argument)));
        }
        if let Some(value) = mention.assigned_value().or(mention.initializer()) {
            return self.is_pinned(value);
        }
        if mention.is_declaration()
            || mention.only_reads()
            || mention.parent().is_some_and(Node::is_write)
        {
            return Answer::No;
        }
        let call = mention
            .ancestors()
            .find(|it| !matches!(it.kind(), Kind::Unary | Kind::Cast | Kind::Paren));
        match call
            .and_then(Node::symbol)
            .filter(|it| it.is(SymbolFlag::System))
            .map(Symbol::qualified_name)
        {
            Some(name) if PINNED_ALLOCATORS.contains(&name) => Answer::Yes,
            Some(name) if name.starts_with("cudaMalloc") => Answer::No,
            _ => self.give_up(mention),
        }
    }
}
