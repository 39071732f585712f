//! Queries on the call graph.

use cudaxform_facts::{Entity, Kind, Launch, Node, NodeId, Program, Symbol, SymbolFlag, Use};
use indexmap::{IndexMap, IndexSet};

/// Returns the calls, arrays of arguments and escapes of all that shares the signature of `function`.
pub fn find_uses(function: Entity<'_>) -> Vec<Use<'_>> {
    function.get_signature_group().map(|signature_group| signature_group.uses()).unwrap_or_default()
}

/// Returns the calls of `function`, by name or through a pointer.
pub fn find_calls(function: Entity<'_>) -> Vec<Node<'_>> {
    let calls = find_uses(function).into_iter().filter_map(|each| match each {
        Use::Call { node, .. } => Some(node),
        _ => None,
    });
    calls.collect()
}

/// Returns the library function that `node` calls.
pub fn get_library_callee(node: Node<'_>) -> Option<Symbol<'_>> {
    let is_call = matches!(node.kind(), Kind::Call | Kind::Operator);
    let callee = *is_call.then(|| node.callees())?.first()?;
    callee.is(SymbolFlag::System).then_some(callee)
}

/// Returns the name of the function that `node` calls, if it is one of C, C++ or CUDA itself.
pub fn get_standard_callee_name(node: Node<'_>) -> Option<&str> {
    let callee = get_library_callee(node)?;
    matches!(callee.scope(), "" | "std::" | "cuda::std::" | "thrust::").then(|| callee.name())
}

fn is_call(node: &Node<'_>) -> bool {
    matches!(node.kind(), Kind::Call | Kind::Construct | Kind::Operator)
}

/// Returns the calls that name `function`.
pub fn find_direct_calls(function: Entity<'_>) -> impl Iterator<Item = Node<'_>> {
    function.symbols().flat_map(Symbol::mentions).filter(is_call)
}

/// Returns the functions that `code` calls by name, directly or through others.
pub fn find_callees<'p>(code: impl Iterator<Item = Node<'p>>) -> IndexSet<Entity<'p>> {
    let get_callees =
        |code: Node<'p>| code.subtree().filter(is_call).flat_map(Node::callees).map(Symbol::entity);
    let (mut functions, mut next) = (code.flat_map(get_callees).collect::<IndexSet<_>>(), 0);
    while let Some(&function) = functions.get_index(next) {
        next += 1;
        functions.extend(function.bodies().flat_map(get_callees));
    }
    functions
}

/// Returns the function or lambda that `node` is or is in.
pub fn get_caller(node: Node<'_>) -> Option<Entity<'_>> {
    Some(node).filter(|it| it.kind() == Kind::Function).or(node.enclosing_body())?.entity()
}

/// Returns the local variables by the name of their class.
fn index_objects(program: &Program) -> IndexMap<&str, Vec<Node<'_>>> {
    let mut objects = IndexMap::<_, Vec<_>>::new();
    for variable in program.nodes_of(Kind::Variable).filter(|it| it.enclosing_body().is_some()) {
        if let Some(class) = variable.ty().get_class_name() {
            objects.entry(class).or_default().push(variable);
        }
    }
    objects
}

/// The part of the call graph from which some nodes are reached.
#[derive(Default)]
pub struct CallerGraph<'p> {
    pub functions: IndexSet<Entity<'p>>,
    /// By call: those of `functions` that it may run. The expression of a lambda counts as a call,
    /// and so does a scope that destroys an object.
    pub calls: IndexMap<Node<'p>, Vec<Entity<'p>>>,
}

impl<'p> CallerGraph<'p> {
    pub fn build(targets: impl Iterator<Item = Node<'p>>) -> CallerGraph<'p> {
        let mut variables = None;
        let functions = targets.filter_map(get_caller).collect();
        let (mut graph, mut next) = (CallerGraph { functions, calls: IndexMap::new() }, 0);
        while let Some(&function) = graph.functions.get_index(next) {
            next += 1;
            let indirect = if function.is_addressed() { find_calls(function) } else { Vec::new() };
            let lambdas = function.all_declarations().filter(|it| it.is_lambda());
            // A local object is destroyed at the end of its block, or by a `return`.
            let objects = function.symbol().name().strip_prefix('~').and_then(|class| {
                let all = variables.get_or_insert_with(|| index_objects(function.program));
                all.get(class.split('<').next()?)
            });
            let scopes = objects
                .into_iter()
                .flatten()
                .flat_map(|it: &Node<'p>| [it.ancestors().nth(1), it.enclosing_body()]);
            let calls = find_direct_calls(function).chain(indirect).chain(scopes.flatten());
            for call in calls.chain(lambdas.filter_map(Node::parent)) {
                graph.calls.entry(call).or_default().push(function);
                graph.functions.extend(get_caller(call));
            }
        }
        graph
    }
}

/// The sorted ids of some nodes, and of the calls that reach one of them.
pub struct ReachingNodes(Vec<NodeId>);

impl ReachingNodes {
    pub fn compute<'p>(targets: impl Iterator<Item = Node<'p>>) -> ReachingNodes {
        let targets: Vec<_> = targets.collect();
        let calls = CallerGraph::build(targets.iter().copied()).calls.into_keys();
        let mut ids: Vec<_> = calls.chain(targets).map(|node| node.id).collect();
        ids.sort_unstable();
        ids.dedup();
        ReachingNodes(ids)
    }

    /// Returns those that are part of `code`.
    pub fn find_in<'p>(&self, code: Node<'p>) -> impl Iterator<Item = Node<'p>> {
        let later = &self.0[self.0.partition_point(|&id| id < code.id)..];
        later.iter().map(move |&id| code.program.node(id)).take_while(move |&it| code.contains(it))
    }

    pub fn is_reached_by(&self, code: Node<'_>) -> bool {
        self.find_in(code).next().is_some()
    }
}

/// Whether `code` has a launch, itself or in a function that it reaches.
pub fn reaches_launch(code: Node<'_>) -> bool {
    struct Launches(ReachingNodes);
    let compute = |program: &Program| ReachingNodes::compute(program.launches().map(|it| it.node));
    let launches = code.program.memoize_global(|| Launches(compute(code.program)));
    launches.0.is_reached_by(code)
}

/// Whether each translation unit that has `launch` also defines its kernel. None if it is indirect.
pub fn is_defined_in_unit(launch: Launch<'_>) -> Option<bool> {
    let (kernel, program) = (launch.kernel()?.entity(), launch.node.program);
    let parses = program.parses_of(launch.node.position().file).iter();
    let mut units = parses.map(|&index| &program.parses[index]).filter(|parse| {
        !parse.speculative && parse.node_ranges.iter().any(|ids| ids.contains(&launch.node.id))
    });
    Some(units.all(|unit| kernel.definitions().any(|it| unit.files.contains(&it.position().file))))
}
