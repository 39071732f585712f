//! A node of the syntax tree.

use crate::Node;
use crate::bridge::*;
use crate::index::Slot;
use crate::{NodeId, Position, Symbol, SymbolId, Tok, TokId, Tokens, Type, TypeId};

pub(crate) const DECLARATIONS: [Kind; 5] =
    [Kind::Function, Kind::Param, Kind::Variable, Kind::Field, Kind::Declaration];

/// The same for a template's node and its instances', and for every parse of one text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Site(Span, Span);

impl<'p> Node<'p> {
    pub(crate) fn raw(self) -> &'p RawNode {
        &self.program.nodes[self.id]
    }

    pub fn kind(self) -> Kind {
        self.raw().kind
    }

    pub fn role(self) -> Role {
        self.raw().role
    }

    pub fn is(self, flag: NodeFlag) -> bool {
        self.raw().flags & flag.repr != 0
    }

    pub fn parent(self) -> Option<Node<'p>> {
        (self.raw().up != 0).then(|| self.program.node(self.id - self.raw().up))
    }

    pub fn ancestors(self) -> impl Iterator<Item = Node<'p>> {
        std::iter::successors(self.parent(), |node| node.parent())
    }

    pub fn root(self) -> Node<'p> {
        self.ancestors().last().unwrap_or(self)
    }

    /// The index after the last node of the subtree.
    pub(crate) fn end(self) -> NodeId {
        self.id + self.raw().size
    }

    pub fn contains(self, other: Node<'_>) -> bool {
        (self.id..self.end()).contains(&other.id)
    }

    /// This node and all below it.
    pub fn subtree(self) -> impl Iterator<Item = Node<'p>> {
        NodeId::iter_range(self.id..self.end()).map(move |id| self.program.node(id))
    }

    /// Like [`Node::subtree`], without what lies below the nodes that `enter` turns down.
    pub fn walk(self, enter: impl Fn(Node<'p>) -> bool) -> impl Iterator<Item = Node<'p>> {
        std::iter::successors(Some(self), move |&node| {
            let next = if enter(node) { node.id + 1 } else { node.end() };
            (next < self.end()).then(|| self.program.node(next))
        })
    }

    pub fn children(self) -> impl Iterator<Item = Node<'p>> {
        let first = (self.raw().size > 1).then(|| self.program.node(self.id + 1));
        std::iter::successors(first, |child| child.next_sibling())
    }

    pub fn next_sibling(self) -> Option<Node<'p>> {
        (self.end() < self.parent()?.end()).then(|| self.program.node(self.end()))
    }

    pub fn children_as(self, role: Role) -> impl Iterator<Item = Node<'p>> {
        self.children().filter(move |child| child.role() == role)
    }

    pub fn child(self, role: Role) -> Option<Node<'p>> {
        self.children_as(role).next()
    }

    pub fn operand(self, index: usize) -> Option<Node<'p>> {
        self.children_as(Role::Operand).nth(index)
    }

    /// Which of its parent's children of the same role this is.
    pub fn index(self) -> usize {
        let siblings = self.parent().into_iter().flat_map(|parent| parent.children_as(self.role()));
        siblings.take_while(|&sibling| sibling != self).count()
    }

    /// None for what the compiler supplied, such as a default argument.
    pub fn tokens(self) -> Option<Tokens<'p>> {
        let RawNode { mut first, last, kind, role, .. } = *self.raw();
        // Clang starts the initialiser of `dim3 grid(4)` at the variable's name.
        if role == Role::Init
            && self.parent().is_some_and(|owner| owner.raw().name == first && first != 0)
        {
            first += 1;
        }
        // It starts the default argument of `dim3 block = {1, 1}` at the `=`.
        first += u32::from(
            role == Role::Init && first != 0 && self.program.token(TokId(first)).text() == "=",
        );
        (first != 0 && first <= last && kind != Kind::DefaultArgument)
            .then(|| self.program.token(TokId(first)).through(self.program.token(TokId(last))))
    }

    pub fn name_token(self) -> Option<Tok<'p>> {
        (self.raw().name != 0).then(|| self.program.token(TokId(self.raw().name)))
    }

    /// The name or operator as written.
    pub fn word(self) -> &'p str {
        self.name_token().map_or("", Tok::text)
    }

    /// The token that messages about this node point at.
    pub fn anchor(self) -> Tok<'p> {
        let own = |node: Node<'p>| match node.name_token() {
            Some(name) if node.is_named() => Some(name),
            _ => node.tokens().map(|tokens| tokens.first),
        };
        own(self).or_else(|| self.ancestors().find_map(own)).unwrap_or(self.program.token(TokId(0)))
    }

    /// The token whose place decides whose text this is: a name, an operator or a closing bracket.
    pub fn get_primary_token(self) -> Tok<'p> {
        self.name_token().or_else(|| Some(self.tokens()?.last)).unwrap_or_else(|| self.anchor())
    }

    /// The text as it would be written outside any macro, also for a default argument.
    pub fn text(self) -> Option<String> {
        match self.kind() {
            Kind::DefaultArgument if self.role() == Role::Config => Some("0".to_owned()),
            Kind::DefaultArgument => {
                self.defaulted().map_or_else(|| self.spell_value(), Node::text)
            }
            _ if self.is_declaration() => Some(self.declaration_tokens()?.text()),
            _ => Some(self.tokens()?.text()),
        }
    }

    /// For a default argument, the expression in the declaration of one of the project's functions.
    pub fn defaulted(self) -> Option<Node<'p>> {
        let call = self.parent().filter(|_| self.role() == Role::Argument)?;
        call.visible_default(self.index())
    }

    /// No operator next to this expression can take part of it.
    pub fn binds_tightly(self) -> bool {
        match self.kind() {
            Kind::Unary | Kind::Operator => self.word() == "]" || self.word() == "[",
            Kind::Cast => self.tokens().is_some_and(|tokens| tokens.first.text() != "("),
            kind => !matches!(
                kind,
                Kind::Binary | Kind::Assign | Kind::Conditional | Kind::Effect | Kind::Broken
            ),
        }
    }

    /// For the use of a macro, the first expression or statement that it expands to.
    pub fn expansion(self) -> Option<Node<'p>> {
        let program = self.program;
        let first_nodes = program.index.get_table(Slot::Expansions, || {
            let mut first_nodes = rustc_hash::FxHashMap::default();
            for node in program.nodes() {
                let start = node.tokens().map(|tokens| tokens.first).filter(|t| t.in_macro());
                for edge in start.into_iter().flat_map(|token| token.all_edges(crate::Side::Begin))
                {
                    first_nodes.entry(edge.at).or_insert(node.id);
                }
            }
            first_nodes
        });
        first_nodes.get(&self.position()).map(|&id| program.node(id))
    }

    pub fn position(self) -> Position {
        self.anchor().position()
    }

    pub fn symbol(self) -> Option<Symbol<'p>> {
        (self.raw().symbol != 0).then(|| self.program.symbol(SymbolId(self.raw().symbol)))
    }

    /// The symbol, or each one that an unresolved name could mean.
    pub fn candidates(self) -> impl Iterator<Item = Symbol<'p>> {
        let candidates = self.children().filter(|child| child.kind() == Kind::Candidate);
        self.symbol().into_iter().chain(candidates.filter_map(Node::symbol))
    }

    pub fn ty(self) -> Type<'p> {
        Type { program: self.program, id: TypeId(self.raw().ty) }
    }

    /// An expression's type after implicit conversions; a function's return type.
    pub fn converted_type(self) -> Type<'p> {
        Type { program: self.program, id: TypeId(self.raw().converted) }
    }

    /// The value of a constant, or the name of an instance, as clang prints it.
    pub fn value_text(self) -> &'p str {
        self.program.text(self.raw().value)
    }

    /// `step<float, 2>`, if this node is in an instance.
    pub fn instance(self) -> Option<&'p str> {
        let around = std::iter::once(self).chain(self.ancestors());
        around
            .filter(|node| node.is_declaration())
            .map(Node::value_text)
            .find(|name| !name.is_empty())
    }

    /// The instances that its text is in, sorted.
    pub fn instances(self) -> Vec<&'p str> {
        let names: std::collections::BTreeSet<_> =
            self.find_nodes_at_same_location().filter_map(Node::instance).collect();
        names.into_iter().collect()
    }

    pub fn is_declaration(self) -> bool {
        DECLARATIONS.contains(&self.kind())
    }

    fn is_named(self) -> bool {
        self.is_declaration()
            || matches!(
                self.kind(),
                Kind::Name | Kind::Member | Kind::TypeName | Kind::Candidate | Kind::FieldInit
            )
    }

    pub fn site(self) -> Site {
        let span = |token: u32| self.program.tokens[token as usize].span;
        match *self.raw() {
            RawNode { name, .. } if name != 0 && self.is_named() => Site(span(name), span(name)),
            RawNode { first, last, .. } => Site(span(first), span(last)),
        }
    }

    /// The nodes of this kind that come from the same text, this one included.
    pub fn find_nodes_at_same_location(self) -> impl Iterator<Item = Node<'p>> {
        self.program.at_site(self.kind(), self.site())
    }

    /// The nodes of `kind` that have the same first and last token.
    pub fn find_at_same_site(self, kind: Kind) -> impl Iterator<Item = Node<'p>> {
        self.program.at_site(kind, self.site())
    }

    /// False for a node of a template whose instances say more about it.
    pub fn is_most_instantiated(self) -> bool {
        !self.is(NodeFlag::InTemplateDefinition)
            || self
                .find_nodes_at_same_location()
                .all(|twin| twin.is(NodeFlag::InTemplateDefinition))
    }

    /// For a node of an instance, the one in the template, whose packs are not yet expanded.
    pub fn as_written(self) -> Node<'p> {
        if !self.is(NodeFlag::Instance) {
            return self;
        }
        let same =
            |twin: &Node<'p>| !twin.is(NodeFlag::Instance) && twin.raw().last == self.raw().last;
        self.find_nodes_at_same_location().find(same).unwrap_or(self)
    }

    /// The expression that the user wrote, without a constructor that the compiler put around it.
    pub fn written(self) -> Node<'p> {
        match self.child(Role::Argument) {
            Some(inner) if self.is(NodeFlag::Implicit) && inner.tokens().is_some() => {
                inner.written()
            }
            _ => self,
        }
    }

    /// The expression inside parentheses, casts, copies and conversions.
    pub fn ignore_parentheses_and_casts(self) -> Node<'p> {
        let node = self.written();
        let inner = match node.kind() {
            Kind::Paren | Kind::Cast => node.operand(0),
            Kind::Construct => {
                let is_given =
                    |child: &Node<'p>| child.role() != Role::Other && child.tokens().is_some();
                let mut given = node.children().filter(is_given);
                given.next().filter(|_| given.next().is_none())
            }
            _ => None,
        };
        inner.map_or(node, Node::ignore_parentheses_and_casts)
    }

    /// The variable or parameter that an expression names.
    pub fn variable(self) -> Option<Symbol<'p>> {
        let core = self.ignore_parentheses_and_casts();
        let symbol = core.symbol().filter(|_| matches!(core.kind(), Kind::Name | Kind::Member))?;
        let first = core.tokens()?.first;
        let is_own =
            first == core.anchor() || (first.text() == "this" && first.step(2) == core.anchor());
        let own_field = symbol.kind() == SymbolKind::Field && is_own;
        (own_field || matches!(symbol.kind(), SymbolKind::Variable | SymbolKind::Param))
            .then_some(symbol)
    }

    /// The declaration of the function or lambda around this node.
    pub fn enclosing_body(self) -> Option<Node<'p>> {
        self.ancestors().find(|node| node.kind() == Kind::Function)
    }

    /// The declaration of the function around this node, looking out of lambdas.
    pub fn enclosing_function(self) -> Option<Node<'p>> {
        self.ancestors().find(|node| node.kind() == Kind::Function && !node.is_lambda())
    }

    pub fn is_lambda(self) -> bool {
        self.kind() == Kind::Function && self.word() == "["
    }

    /// The innermost statement that is or holds this node, within one function.
    pub fn statement(self) -> Option<Node<'p>> {
        let around = std::iter::once(self).chain(self.ancestors());
        around
            .take_while(|node| node.kind() != Kind::Function)
            .find(|node| node.role() == Role::Body)
    }
}
