//! The use of a macro as it is written, and the nodes that it and its arguments expand to.

use crate::bridge::*;
use crate::{FileId, Node, NodeId, Position, Program, Side};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// Byte ranges in `file`.
pub struct Invocation {
    pub file: FileId,
    pub range: Range<usize>,
    pub arguments: Vec<Range<usize>>,
}

/// The expressions and statements that start in a macro, by each position at which they start.
struct ExpandedNodes(FxHashMap<Position, Vec<NodeId>>);

/// The uses of macros, by the position of their name.
struct MacroUses(FxHashMap<Position, NodeId>);

impl Program {
    /// The outermost live node of each expansion that exactly the bytes `range` of `file` produce.
    pub fn find_expanded_nodes(&self, file: FileId, range: &Range<usize>) -> Vec<Node<'_>> {
        let index = self.memoize_global(|| {
            let mut index = FxHashMap::<_, Vec<_>>::default();
            for node in
                self.nodes().filter(|it| it.is(NodeFlag::Expression) || it.role() == Role::Body)
            {
                let first = node.tokens().map(|tokens| tokens.first).filter(|it| it.in_macro());
                for edge in first.into_iter().flat_map(|token| token.edges(Side::Begin)) {
                    index.entry(edge.at).or_default().push(node.id);
                }
            }
            index.values_mut().for_each(Vec::dedup);
            ExpandedNodes(index)
        });
        let ids = index.0.get(&Position { file, offset: range.start }).into_iter().flatten();
        let is_written_there = |node: &Node<'_>| {
            let mut writings =
                node.tokens().into_iter().flat_map(|tokens| tokens.get_spelling_ranges());
            writings.any(|writing| writing.file == file && writing.range == *range)
        };
        let nodes = ids.map(|&id| self.node(id).written()).filter(is_written_there);
        let mut nodes: Vec<_> = nodes.filter(|node| node.is_most_instantiated()).collect();
        nodes.dedup_by(|inner, outer| outer.contains(*inner));
        nodes
    }
}

impl<'p> Node<'p> {
    /// For the use of a macro, its text. None where a directive only tests the name, and where a
    /// function-like macro takes its arguments from other text.
    pub fn get_invocation(self) -> Option<Invocation> {
        let Position { file, offset } =
            Some(self).filter(|it| it.kind() == Kind::MacroUse)?.position();
        let source = self.program.source(file);
        let (lexed, directive) = (source.lexed(), source.lexed().directive_at(offset));
        if directive.is_some_and(|directive| source.keyword(directive) != b"define") {
            return None;
        }
        let name = lexed.index_at(offset);
        let get_range = |first: usize, last: usize| {
            let start = lexed.lexemes[first].start as usize;
            start..start.max(lexed.lexemes[last].end as usize)
        };
        if !self.is(NodeFlag::TakesArguments) {
            return Some(Invocation { file, range: get_range(name, name), arguments: Vec::new() });
        }
        let end = directive.map_or(lexed.lexemes.len(), |directive| directive.lexemes.end);
        let (mut arguments, mut first, mut depth) = (Vec::new(), name + 2, 0);
        for index in (name + 1..end).take_while(|_| source.word(name + 1) == b"(") {
            let word = source.word(index);
            depth += i32::from(word == b"(") - i32::from(word == b")");
            if (depth == 1 && word == b",") || (depth == 0 && index > name + 2) {
                arguments.push(get_range(first, index - 1));
                first = index + 1;
            }
            if depth == 0 {
                return Some(Invocation { file, range: get_range(name, index), arguments });
            }
        }
        None
    }

    /// For the use of a macro, the expression or statement that each expansion is, if it is one.
    pub fn find_expansions(self) -> Vec<Node<'p>> {
        let invocation = self.get_invocation();
        invocation.map_or(Vec::new(), |it| self.program.find_expanded_nodes(it.file, &it.range))
    }

    /// For each argument of a macro's use, the expressions that it expands to.
    pub fn find_macro_arguments(self) -> Vec<Vec<Node<'p>>> {
        let Some(Invocation { file, arguments, .. }) = self.get_invocation() else {
            return Vec::new();
        };
        let find_expressions = |range| {
            let mut nodes = self.program.find_expanded_nodes(file, range);
            nodes.retain(|node| node.is(NodeFlag::Expression));
            nodes
        };
        arguments.iter().map(find_expressions).collect()
    }

    pub fn get_invocation_text(self) -> Option<String> {
        let range = self.get_invocation()?.range;
        Some(String::from_utf8_lossy(&self.source().bytes[range]).into_owned())
    }

    pub fn get_macro_argument_text(self, index: usize) -> Option<String> {
        let range = self.get_invocation()?.arguments.get(index)?.clone();
        Some(String::from_utf8_lossy(&self.source().bytes[range]).into_owned())
    }

    /// False for code from the body of a system header's macro.
    pub fn is_project_code(self) -> bool {
        let token = self.get_primary_token();
        !token.in_macro() || token.spelling().is_none_or(|at| !self.program.source(at.file).system)
    }

    /// The use of the macro `name` that expands to this node and to nothing else.
    pub fn find_macro_use(self, name: &str) -> Option<Node<'p>> {
        let (program, tokens) = (self.program, self.tokens().filter(|it| it.first.in_macro())?);
        let uses = program.memoize_global(|| {
            MacroUses(program.nodes_of(Kind::MacroUse).map(|it| (it.position(), it.id)).collect())
        });
        tokens.get_spelling_ranges().into_iter().find_map(|writing| {
            let start = Position { file: writing.file, offset: writing.range.start };
            let macro_use =
                Some(program.node(*uses.0.get(&start)?)).filter(|it| it.word() == name)?;
            (macro_use.get_invocation()?.range == writing.range).then_some(macro_use)
        })
    }
}
