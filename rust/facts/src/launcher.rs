//! Functions that take any kernel, and treat each of their calls on its own.

use crate::bridge::*;
use crate::index::Slot;
use crate::memo_table::MemoTable;
use crate::route::{AddressFlowTracer, Forwarding, IDENTITIES};
use crate::{Entity, EntityId, Node, NodeId, Program, Symbol, Syntax, Tokens, Use};

/// Launchers that nest deeper than this are taken to call each other in a ring.
const MAX_DEPTH: u32 = 8;

/// What a function does with the address in one of its parameters, unless it keeps it, so that
/// all the addresses that it is given must change alike.
#[derive(Clone)]
pub(crate) struct Summary {
    pub handling: Handling,
    /// The parameter, and the other variables that see the address from there.
    pub bystanders: Vec<EntityId>,
}

#[derive(Clone, Copy)]
pub(crate) enum Handling {
    /// Nothing that depends on the kernel's parameters.
    Looks,
    /// It launches it with the arguments in its pack.
    Forwards(Forwarding),
    /// It launches it at the node `launch`, with the pointers in its parameter `array`.
    Launches { launch: NodeId, array: usize },
}

impl Summary {
    pub fn of(
        function: Entity<'_>,
        parameters: &[Node<'_>],
        index: usize,
        depth: u32,
    ) -> Option<Summary> {
        let summaries = function.program.index.get_table(Slot::Summaries, MemoTable::default);
        summaries.get((function.id, index), || summarize(parameters, parameters[index], depth))
    }
}

impl Entity<'_> {
    /// Whether it launches a kernel with the arguments in its pack, and converts none of them.
    pub fn forwards_without_conversion(self) -> bool {
        let parameters = self.primary().map(Node::parameters).unwrap_or_default();
        let mut summaries =
            (0..parameters.len()).filter_map(|index| Summary::of(self, &parameters, index, 0));
        summaries
            .any(|it| matches!(it.handling, Handling::Forwards(Forwarding { exact: true, .. })))
    }
}

struct HasExactLauncher(bool);

impl Program {
    pub fn has_launcher_without_conversion(&self) -> bool {
        let find = || {
            let packs = self.nodes_of(Kind::Param).filter(|it| it.is(NodeFlag::Pack));
            let mut functions = packs.filter_map(|pack| pack.enclosing_body()?.entity());
            HasExactLauncher(functions.any(Entity::forwards_without_conversion))
        };
        self.memoize_global(find).0
    }
}

/// Whether a declaration's type leaves the kernel's parameters open.
pub(crate) fn takes_any_kernel(declaration: Node<'_>) -> bool {
    let ty = declaration.ty();
    let mut lists = declaration.subtree().filter(|node| node.kind() == Kind::Parameters);
    let spelled_out = lists.any(|node| node.list().is_some_and(|list| list.pack.is_none()));
    !spelled_out && (!ty.holds_function() || ty.is_dependent())
}

fn summarize(parameters: &[Node<'_>], kernel: Node<'_>, depth: u32) -> Option<Summary> {
    if depth > MAX_DEPTH || !takes_any_kernel(kernel) {
        return None;
    }
    let mut route = AddressFlowTracer { depth: depth + 1, ..AddressFlowTracer::default() };
    for name in kernel.symbol()?.references().filter(|name| name.is_most_instantiated()) {
        route.follow(name);
    }
    if route.stored || (route.mixed && !route.uses.is_empty()) {
        return None;
    }
    let mut bystanders = route.bystanders;
    bystanders.push(kernel.entity()?.id);
    bystanders.sort_unstable();
    bystanders.dedup();
    let handling = match route.uses[..] {
        [] => Handling::Looks,
        _ => launches(parameters, &route.uses)
            .or_else(|| forwards(parameters, kernel, &route.uses).map(Handling::Forwards))?,
    };
    Some(Summary { handling, bystanders })
}

/// For a function that is given the array of arguments too, and does no more than launch with it.
fn launches<'p>(parameters: &[Node<'p>], uses: &[Use<'p>]) -> Option<Handling> {
    let arrays = uses.iter().map(|each| match *each {
        Use::Array { launch, array } => Some((launch, array.ignore_parentheses_and_casts())),
        _ => None,
    });
    let arrays: Vec<_> = arrays.collect::<Option<_>>()?;
    let (launch, given) = (arrays[0].0, arrays[0].1.variable()?);
    let array = parameters.iter().position(|parameter| parameter.symbol() == Some(given))?;
    let mut names = given.references().filter(|name| name.is_most_instantiated());
    let is_only_launched = names.all(|name| arrays.iter().any(|&(_, array)| array == name))
        && arrays.iter().all(|(_, array)| array.variable() == Some(given));
    let is_fixed = !parameters[..=array].iter().any(|parameter| parameter.is(NodeFlag::Pack));
    // A graph's node keeps the array for later.
    (is_only_launched && is_fixed && launch.syntax != Syntax::Graph)
        .then_some(Handling::Launches { launch: launch.node.id, array })
}

fn forwards<'p>(parameters: &[Node<'p>], kernel: Node<'p>, uses: &[Use<'p>]) -> Option<Forwarding> {
    let pack_index = parameters.iter().position(|parameter| parameter.is(NodeFlag::Pack))?;
    let pack = parameters[pack_index].symbol()?;
    let mut expansions = Vec::new();
    let mut all: Option<Forwarding> = None;
    for &each in uses {
        let (mut forwarding, expansion) = forwarding_of(each, pack, pack_index)?;
        // In `void (*kernel)(Args...), Args... args`, both must deduce the same types.
        forwarding.exact |= kernel.ty().holds_function();
        let all = all.get_or_insert(forwarding);
        if all.offset != forwarding.offset {
            return None;
        }
        all.exact |= forwarding.exact;
        all.supplied = all.supplied.max(forwarding.supplied);
        if !expansions.contains(&expansion) {
            expansions.push(expansion);
        }
    }
    let is_forwarded = |name: &Node<'_>| {
        expansions.iter().any(|expansion| expansion.contains(name.anchor().alone()))
    };
    let mut names = pack.references().filter(|name| !name.is(NodeFlag::Instance));
    let fits =
        |name| if is_forwarded(&name) { is_handed_on(name, 0) } else { is_unevaluated(name) };
    all.filter(|_| names.all(fits) && !measures_pack(parameters[pack_index], &expansions))
}

/// How one use in a launcher passes on the pack, and the text that expands it.
fn forwarding_of<'p>(
    each: Use<'p>,
    pack: Symbol<'p>,
    pack_index: usize,
) -> Option<(Forwarding, Tokens<'p>)> {
    let (list, inner) = match each {
        Use::Call { node, forwarded } => (node.list()?, forwarded.unwrap_or_default()),
        Use::Array { array, .. } => {
            (pointers_in(array)?.list()?, Forwarding { exact: true, ..Forwarding::default() })
        }
        Use::Escape { .. } => return None,
    };
    let at = list.pack?;
    // An array often ends in a null pointer, so that it is never empty.
    let is_padding = |item: &Tokens<'p>| {
        matches!(each, Use::Array { .. }) && item.iter().all(|token| token.text() != "&")
    };
    let expansion = list.items[at];
    if !list.items[at + 1..].iter().all(is_padding)
        || expansion.iter().all(|token| token.text() != pack.name())
    {
        return None;
    }
    let first = at as isize - inner.offset;
    let supplied = inner.supplied.max(first.max(0).unsigned_abs());
    Some((Forwarding { offset: pack_index as isize - first, supplied, ..inner }, expansion))
}

/// The braced list that fills an array, or the `std::array` or `std::vector` whose `data()` it is.
fn pointers_in(array: Node<'_>) -> Option<Node<'_>> {
    let method = array
        .ignore_parentheses_and_casts()
        .child(Role::Callee)
        .filter(|method| method.word() == "data");
    let Some(object) = method.and_then(|method| method.operand(0)) else {
        return array.array_initializer();
    };
    let container = object.variable()?;
    let [declaration, _] = container.mentions_in(object.root()).collect::<Vec<_>>()[..] else {
        return None;
    };
    let mut parts = declaration.as_written().initializer()?.subtree();
    parts.find(|part| part.kind() == Kind::Pack)?.parent().filter(|it| it.kind() == Kind::InitList)
}

/// Whether a value, or its address, comes out of the expansion or the `return` around it as it is.
fn is_handed_on(value: Node<'_>, depth: u32) -> bool {
    let Some(outer) = value.parent() else { return false };
    let keeps = match outer.kind() {
        Kind::Pack | Kind::Return => return true,
        Kind::Paren | Kind::Cast | Kind::Unevaluated => true,
        Kind::Unary => outer.word() == "&",
        Kind::Construct | Kind::Call if outer.arguments().count() > 1 => false,
        Kind::Construct => true,
        Kind::Call => {
            let passes = |callee: &Symbol<'_>| returns_argument(*callee, depth);
            value.role() == Role::Argument && outer.callees().iter().any(passes)
        }
        _ => false,
    };
    keeps && is_handed_on(outer, depth)
}

/// `std::forward` and its kin, or the general case of a function such as `unwrap`.
fn returns_argument(function: Symbol<'_>, depth: u32) -> bool {
    let returns = |declaration: Node<'_>| {
        let given = declaration.parameters().first().and_then(|parameter| parameter.symbol());
        let statement = declaration.body().and_then(|body| body.children().last());
        given.zip(statement).is_some_and(|(given, statement)| {
            statement.kind() == Kind::Return
                && given.mentions_in(statement).any(|name| is_handed_on(name, depth + 1))
        })
    };
    let is_generic = function.is(SymbolFlag::Template) && depth < MAX_DEPTH;
    IDENTITIES.contains(&function.name())
        || (is_generic && function.entity().primary().is_some_and(returns))
}

fn is_unevaluated(name: Node<'_>) -> bool {
    name.ancestors().any(|outer| outer.kind() == Kind::Unevaluated)
}

/// Whether the launcher reads the length or the sizes of its `pack`, which one more argument would
/// change. A `static_assert` may, and so may the type of the array that holds one of `expansions`.
fn measures_pack(pack: Node<'_>, expansions: &[Tokens<'_>]) -> bool {
    let Some(function) = pack.enclosing_body() else { return true };
    let is_pack_name = |word: &str| {
        let is_type_parameter = |child: Node<'_>| {
            child.symbol().is_some_and(|it| it.kind() == SymbolKind::TemplateParam)
                && child.word() == word
        };
        word == pack.word()
            || pack.tokens().is_some_and(|all| all.iter().any(|token| token.text() == word))
                && function.children().any(is_type_parameter)
    };
    let is_harmless = |query: Node<'_>| {
        let owner = query.ancestors().find(|outer| {
            matches!(outer.kind(), Kind::Variable | Kind::DeclStatement | Kind::Block)
        });
        owner.is_some_and(|owner| match owner.kind() {
            Kind::Variable => owner.initializer().is_some_and(|initializer| {
                let holds = |all: Tokens<'_>| expansions.iter().any(|&it| all.contains(it));
                !initializer.contains(query) && initializer.tokens().is_some_and(holds)
            }),
            _ => owner.tokens().is_some_and(|all| all.first.text() == "static_assert"),
        })
    };
    let queries = function.body().into_iter().flat_map(Node::subtree);
    queries.filter(|node| node.kind() == Kind::Unevaluated).any(|query| {
        let names_pack = |all: Tokens<'_>| all.iter().any(|token| is_pack_name(token.text()));
        let is_forwarded = |all: Tokens<'_>| expansions.iter().any(|it| it.contains(all));
        query.tokens().is_some_and(|all| names_pack(all) && !is_forwarded(all))
            && !is_harmless(query)
    })
}
