//! Computes the uniformity of each value and branch in a function, for each way that it is called.

use super::frame::{CollectiveCalls, Frame, raise};
use super::ranks::{names_active_lanes, numbers_warps};
use crate::control_flow::syntax::{get_condition, get_loop_parts};
use crate::cuda::collective::{
    Uniformity, get_group_name, get_participants, get_tile_size, is_cooperative_groups,
};
use crate::cuda::kernel::WARP_SIZE;
use cudaxform_facts::{
    Entity, Kind, Node, NodeFlag, NodeId, Number, Role, SymbolFlag, SymbolId, SymbolKind, TypeKind,
};
use rustc_hash::FxHashMap;

/// Library functions whose result is uniform in a warp.
const WARP_WIDE: [&str; 7] =
    ["__all_sync", "__any_sync", "__ballot_sync", "all", "any", "ballot", "reduce"];
/// Name prefixes of the library functions whose result does not follow from their arguments.
const DIVERGENT_FUNCTION_PREFIXES: [&str; 6] =
    ["atomic", "clock", "curand", "malloc", "__activemask", "__nv"];

/// A write through a reference leaves the reference as it is. A local that it is bound to has escaped.
fn is_reference(name: Node<'_>) -> bool {
    let declaration = name.symbol().and_then(|symbol| symbol.declaration_near(name));
    declaration.is_some_and(|declaration| declaration.ty().shape() == TypeKind::Reference)
}

#[derive(Default)]
pub struct Analysis {
    /// Each warp lies within one row of its block.
    pub has_whole_rows: bool,
    /// A block may end within a warp, so the warps of a grid do not start at multiples of 32.
    pub may_have_partial_warps: bool,
    /// By body, object and arguments: the result, and the collective calls.
    pub known: FxHashMap<(NodeId, Uniformity, Vec<Uniformity>), (Uniformity, CollectiveCalls)>,
    /// By local variable and tree: whether it has a memory space.
    pub shared: FxHashMap<(SymbolId, NodeId), bool>,
    /// By branch: the least uniformity that its condition has in any call.
    pub conditions: FxHashMap<NodeId, Uniformity>,
}

impl Analysis {
    pub fn new(has_whole_rows: bool) -> Analysis {
        Analysis { has_whole_rows, ..Analysis::default() }
    }

    pub fn call(
        &mut self,
        function: Node<'_>,
        object: Uniformity,
        arguments: Vec<Uniformity>,
    ) -> (Uniformity, CollectiveCalls) {
        let key = (function.id, object, arguments);
        if let Some(known) = self.known.get(&key) {
            return known.clone();
        }
        // What a recursive call finds, its caller finds too.
        self.known.insert(key.clone(), (Uniformity::Divergent, CollectiveCalls::new()));
        let mut frame = Frame { changed: true, object, ..Frame::default() };
        for (index, parameter) in function.parameters().into_iter().enumerate() {
            frame.raise(parameter.symbol(), key.2.get(index).copied().unwrap_or_default());
        }
        while let Some(body) = function.body().filter(|_| std::mem::take(&mut frame.changed)) {
            frame.returned = frame.jumps.get(&body.id).copied().unwrap_or_default();
            self.visit(body, Uniformity::Block, &mut frame);
        }
        self.known.insert(key, (frame.result, frame.collective_calls.clone()));
        (frame.result, frame.collective_calls)
    }

    /// Returns the widest group of threads in which `node` is uniform.
    fn visit(
        &mut self,
        node: Node<'_>,
        control_uniformity: Uniformity,
        frame: &mut Frame,
    ) -> Uniformity {
        let control_uniformity = control_uniformity.max(frame.returned);
        let implicit = self.visit_implicit_code(node, frame);
        self.visit_written_code(node, control_uniformity, frame).max(implicit)
    }

    /// The member initializers and destructors of an object that `node` creates.
    fn visit_implicit_code(&mut self, node: Node<'_>, frame: &mut Frame) -> Uniformity {
        let creates_object = matches!(node.kind(), Kind::Construct | Kind::InitList)
            || node.kind() == Kind::Call && !node.is(NodeFlag::LValue);
        let mut value = Uniformity::Block;
        if !creates_object || node.ty().shape() != TypeKind::Record {
            return value;
        }
        let may_diverge = |part: Node<'_>| {
            matches!(part.kind(), Kind::Call | Kind::Operator) || part.word() == "threadIdx"
        };
        for member in node.members_of_class() {
            if member.child(Role::Init).is_some_and(|init| init.subtree().any(may_diverge)) {
                value = Uniformity::Divergent;
            }
            let destructor = member.entity().filter(|it| it.symbol().name().starts_with('~'));
            for body in destructor.into_iter().flat_map(Entity::bodies) {
                // Each exit of the scope has its own call of the destructor.
                for id in self.call(body, Uniformity::Divergent, Vec::new()).1.into_keys() {
                    frame.add_collective_call(id, Uniformity::Divergent);
                }
            }
        }
        value
    }

    fn visit_written_code(
        &mut self,
        node: Node<'_>,
        control_uniformity: Uniformity,
        frame: &mut Frame,
    ) -> Uniformity {
        match node.kind() {
            Kind::Unevaluated | Kind::TypeName | Kind::Declaration => Uniformity::Block,
            Kind::If | Kind::Switch | Kind::Loop | Kind::Conditional => {
                self.branch(node, control_uniformity, frame)
            }
            Kind::Binary if matches!(node.word(), "&&" | "||") => {
                self.branch(node, control_uniformity, frame)
            }
            Kind::Return | Kind::Jump => {
                let value = self.children(node, control_uniformity, frame);
                jump(node, control_uniformity, frame);
                frame.result = frame.result.max(value);
                Uniformity::Block
            }
            Kind::Name => self.name(node, frame),
            Kind::DefaultArgument if let Some(default) = node.defaulted() => {
                self.visit(default, control_uniformity, frame)
            }
            Kind::Lambda => {
                let names = node.subtree().filter(|name| name.kind() == Kind::Name);
                names.filter(|name| name.may_change_object()).for_each(|name| {
                    frame.raise(name.symbol(), Uniformity::Divergent);
                });
                Uniformity::Divergent
            }
            Kind::Call | Kind::Operator | Kind::Construct => {
                self.invoke(node, control_uniformity, frame)
            }
            kind => {
                let value = self.children(node, control_uniformity, frame);
                let written = node.operand(0).filter(|_| node.is_write()).and_then(Node::object);
                let written = written.filter(|&name| !is_reference(name));
                match kind {
                    // The names of a structured binding are its children.
                    Kind::Variable => (node.children().filter(|it| it.kind() == Kind::Variable))
                        .chain([node])
                        .for_each(|it| frame.raise(it.symbol(), value)),
                    Kind::Asm if get_participants(node).is_some() => {
                        frame.add_collective_call(node.id, control_uniformity)
                    }
                    _ => {
                        let control = written.map(|name| frame.get_write_control(name));
                        let control = control.unwrap_or_default().min(control_uniformity);
                        frame.raise(written.and_then(Node::symbol), value.max(control));
                    }
                }
                let of = node.operand(0).map_or("", Node::word);
                let is_this = || node.children().next().is_none() && node.is(NodeFlag::Expression);
                match kind {
                    _ if node.constant().is_some() => Uniformity::Block,
                    Kind::Member
                        if of == "threadIdx" && node.word() != "x" && self.has_whole_rows =>
                    {
                        Uniformity::Warp
                    }
                    Kind::Binary
                        if self.has_whole_rows
                            && numbers_warps(node, !self.may_have_partial_warps) == Some(true) =>
                    {
                        Uniformity::Warp
                    }
                    Kind::Other if is_this() => frame.object,
                    _ if node.ty().is_volatile() => Uniformity::Divergent,
                    _ => value,
                }
            }
        }
    }

    fn children(
        &mut self,
        node: Node<'_>,
        control_uniformity: Uniformity,
        frame: &mut Frame,
    ) -> Uniformity {
        node.children()
            .map(|child| self.visit(child, control_uniformity, frame))
            .max()
            .unwrap_or_default()
    }

    fn branch(
        &mut self,
        node: Node<'_>,
        control_uniformity: Uniformity,
        frame: &mut Frame,
    ) -> Uniformity {
        let mut inside =
            control_uniformity.max(frame.jumps.get(&node.id).copied().unwrap_or_default());
        let condition = get_condition(node);
        let mut value = Uniformity::Block;
        for child in node.children() {
            let starts = child.kind() == Kind::DeclStatement && child.role() == Role::Operand;
            let own = self.visit(child, if starts { control_uniformity } else { inside }, frame);
            value = value.max(own);
            // A range-based loop has no condition, and runs as often as its range decides.
            let is_range = condition.is_none()
                && child.role() == Role::Operand
                && get_loop_parts(node).is_range_based;
            // The iterators of the project's classes are not followed.
            let has_iterators = is_range && !child.members_of_class().is_empty();
            let own = if has_iterators { Uniformity::Divergent } else { own };
            if Some(child) == condition || is_range {
                raise(&mut frame.conditions, node.id, own);
                raise(&mut self.conditions, node.id, own);
                inside = inside.max(own);
                frame.changed |= node.kind() == Kind::Loop && raise(&mut frame.jumps, node.id, own);
            }
        }
        value
    }

    fn name(&mut self, name: Node<'_>, frame: &mut Frame) -> Uniformity {
        let Some(symbol) = name.symbol() else { return Uniformity::Divergent };
        if symbol.is(SymbolFlag::System) {
            return if symbol.name() == "threadIdx" {
                Uniformity::Divergent
            } else {
                Uniformity::Block
            };
        }
        let has_space = || symbol.declaration_near(name).and_then(Node::memory_space).is_some();
        let mut is_shared =
            || *self.shared.entry((symbol.id, name.root().id)).or_insert_with(has_space);
        let is_own = matches!(symbol.kind(), SymbolKind::Variable | SymbolKind::Param)
            && symbol.is(SymbolFlag::Local)
            && !symbol.is(SymbolFlag::StaticStorage);
        if !is_own || name.constant().is_some() || is_shared() {
            return Uniformity::Block;
        }
        // Once its address is handed out, anything may be stored in it.
        let whole = name.accessed_part();
        let is_target = whole.index() == 0
            && whole.role() == Role::Operand
            && whole.parent().is_some_and(Node::is_write);
        let escapes = name.may_change_object() && !is_target;
        // Cooperative groups take what they only read by forwarding reference.
        let is_lent = whole.parent().and_then(Node::symbol).is_some_and(is_cooperative_groups);
        if escapes
            && !is_lent
            && !is_reference(name)
            && !name.ty().without_reference().get_qualified_name().starts_with("cooperative_groups")
        {
            frame.raise(Some(symbol), Uniformity::Divergent);
        }
        frame.variables.get(&symbol.id).copied().unwrap_or(Uniformity::Divergent)
    }

    fn invoke(
        &mut self,
        call: Node<'_>,
        control_uniformity: Uniformity,
        frame: &mut Frame,
    ) -> Uniformity {
        let parts: Vec<_> = call
            .children()
            .map(|part| (part.role(), self.visit(part, control_uniformity, frame)))
            .collect();
        let all = parts.iter().map(|part| part.1).max().unwrap_or_default();
        let mut given: Vec<_> =
            parts.iter().filter(|part| part.0 == Role::Argument).map(|part| part.1).collect();
        let Some(&callee) = call.callees().first() else { return Uniformity::Divergent };
        if !callee.is(SymbolFlag::System) {
            if call.kind() == Kind::Operator && callee.is(SymbolFlag::Member) {
                given.fill(all);
            }
            let mut result = if call.kind() == Kind::Construct { all } else { Uniformity::Block };
            let method = parts.iter().find(|part| part.0 == Role::Callee);
            let object = method.map_or(Uniformity::Divergent, |part| part.1);
            let instance = call.child(Role::Callee).map_or("", Node::instance_name);
            let is_meant = |body: &Node<'_>| {
                instance.is_empty() || [instance, ""].contains(&body.instance_name())
            };
            for body in callee.entity().bodies().filter(is_meant) {
                let (value, collective_calls) = self.call(body, object, given.clone());
                collective_calls.into_iter().for_each(|(id, own)| {
                    frame.add_collective_call(id, own.max(control_uniformity))
                });
                result = result.max(value);
            }
            // An implicit default constructor evaluates the initialisers of fields.
            let builds = call.kind() == Kind::Construct
                && (callee.entity().primary().is_some() || given.is_empty());
            return if builds { Uniformity::Divergent } else { result };
        }
        let (name, waits) = (callee.name(), get_participants(call));
        let mask = call.arguments().next().filter(|_| name.starts_with("__"));
        if waits.is_some()
            && !(waits == Some(Uniformity::Warp) && mask.is_some_and(names_active_lanes))
        {
            frame.add_collective_call(call.id, control_uniformity);
        }
        let is_of_warp = !is_cooperative_groups(callee) || get_tile_size(call) == Some(32);
        let lane_index = if name == "__shfl_sync" { 2 } else { 1 };
        // With a smaller width, each segment of the warp reads another lane.
        let has_full_width = call.arguments().nth(lane_index + 1).is_none_or(|width| {
            width.kind() == Kind::DefaultArgument
                || width.ignore_parentheses_and_casts().word() == "warpSize"
                || width.constant() == Some(Number::Integer(WARP_SIZE))
        });
        let broadcasts = matches!(name, "__shfl_sync" | "__shfl" | "shfl")
            && has_full_width
            && given.iter().skip(lane_index).all(|at| *at < Uniformity::Divergent);
        match name {
            _ if name.starts_with("__syncthreads") => Uniformity::Block,
            "__any" | "__all" | "__ballot" => Uniformity::Warp,
            _ if name.starts_with("__shfl") && !broadcasts => Uniformity::Divergent,
            _ if is_of_warp && (broadcasts || waits.is_some() && WARP_WIDE.contains(&name)) => {
                Uniformity::Warp
            }
            "meta_group_rank" if is_of_warp => Uniformity::Warp,
            "size" | "num_threads" | "meta_group_size" | "group_dim" | "dim_threads"
                if is_cooperative_groups(callee) && !get_group_name(call).contains("coalesced") =>
            {
                Uniformity::Block
            }
            _ if is_cooperative_groups(callee) || waits.is_some() => Uniformity::Divergent,
            _ if DIVERGENT_FUNCTION_PREFIXES.iter().any(|start| name.starts_with(start)) => {
                Uniformity::Divergent
            }
            _ => {
                let reach = callee.entity().reach();
                let reads_lane = reach.assembly.iter().any(|text| text.contains("%lane"));
                let differs = reads_lane || reach.builtins().contains(&"threadIdx");
                if differs { Uniformity::Divergent } else { all }
            }
        }
    }
}

/// A divergent jump makes the rest of the statement that it leaves divergent.
fn jump(node: Node<'_>, control_uniformity: Uniformity, frame: &mut Frame) {
    let word = node.tokens().map_or("", |tokens| tokens.first.text());
    let around = node.ancestors().take_while(|outer| outer.kind() != Kind::Function);
    let mut left = around.filter(|outer| match word {
        "break" => matches!(outer.kind(), Kind::Loop | Kind::Switch),
        "goto" => outer.parent().is_some_and(|owner| owner.kind() == Kind::Function),
        _ => outer.kind() == Kind::Loop,
    });
    if node.kind() == Kind::Return {
        frame.returned = frame.returned.max(control_uniformity);
        frame.result = frame.result.max(control_uniformity);
        left.for_each(|outer| {
            frame.changed |= raise(&mut frame.jumps, outer.id, control_uniformity)
        });
    } else if let Some(outer) = left.next() {
        frame.changed |= raise(&mut frame.jumps, outer.id, control_uniformity);
    }
}
