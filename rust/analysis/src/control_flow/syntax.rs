//! The parts of control statements.

use cudaxform_facts::{Kind, Node, Position, Role, lex};

/// Returns the first token of a statement, such as `for` or `break`.
pub fn get_keyword(statement: Node<'_>) -> &str {
    statement.tokens().map_or("", |tokens| tokens.first.text())
}

/// Returns the directive, such as a `#pragma`, that directly precedes each statement around `node`,
/// as its position and its words.
pub fn find_enclosing_directives(node: Node<'_>) -> impl Iterator<Item = (Position, Vec<&[u8]>)> {
    node.ancestors().chain([node]).filter(|it| it.role() == Role::Body).filter_map(
        move |statement| {
            let start = statement.tokens()?.first.position();
            let source = node.program.source(start.file);
            let previous =
                source.lexed().lexemes[source.lexed().index_at(start.offset).checked_sub(1)?];
            let directive = source
                .lexed()
                .directive_at(start.offset)
                .or(source.lexed().directive_at(previous.start as usize))?;
            let position = Position { offset: directive.bytes.start, ..start };
            Some((position, lex::words(&source.bytes[directive.bytes.clone()])))
        },
    )
}

/// The children of a loop, by when they are evaluated.
#[derive(Default)]
pub struct LoopParts<'p> {
    /// Evaluated once.
    pub init: Vec<Node<'p>>,
    /// The declaration of a condition variable, if any, then the condition.
    pub condition: Vec<Node<'p>>,
    pub step: Option<Node<'p>>,
    pub is_range_based: bool,
}

pub fn get_loop_parts(statement: Node<'_>) -> LoopParts<'_> {
    let operands = statement.children_as(Role::Operand);
    if get_keyword(statement) != "for" {
        return LoopParts { condition: operands.collect(), ..LoopParts::default() };
    }
    let mut depth = 0;
    let header = statement.tokens().into_iter().flat_map(|tokens| tokens.iter()).skip(1);
    let header = header.map_while(|token| {
        depth += token.nesting();
        (depth > 0).then_some((token, depth))
    });
    let semicolons: Vec<_> = header
        .filter(|&(token, depth)| depth == 1 && token.text() == ";")
        .map(|(token, _)| token.id)
        .collect();
    let [first, second] = semicolons[..] else {
        return LoopParts {
            init: operands.collect(),
            is_range_based: true,
            ..LoopParts::default()
        };
    };
    let mut parts = LoopParts::default();
    for operand in operands {
        match operand.anchor().id {
            token if token > second => parts.step = Some(operand),
            token if token > first => parts.condition.push(operand),
            _ => parts.init.push(operand),
        }
    }
    parts
}

/// Returns the expression that selects the branch of an `if`, a `switch`, a loop, `?:`, `&&` or `||`.
pub fn get_condition(node: Node<'_>) -> Option<Node<'_>> {
    match node.kind() {
        Kind::Loop => get_loop_parts(node).condition.pop(),
        Kind::If | Kind::Switch => node.children_as(Role::Operand).last(),
        Kind::Conditional => node.operand(0),
        Kind::Binary if matches!(node.word(), "&&" | "||") => node.operand(0),
        _ => None,
    }
}

/// Returns the loop or `switch` of a `break` or `continue`, or the label of a `goto`.
pub fn get_jump_target(jump: Node<'_>) -> Option<Node<'_>> {
    let mut ancestors = jump.ancestors().take_while(|outer| outer.kind() != Kind::Function);
    match get_keyword(jump) {
        "break" => ancestors.find(|outer| matches!(outer.kind(), Kind::Loop | Kind::Switch)),
        "continue" => ancestors.find(|outer| outer.kind() == Kind::Loop),
        _ => jump.enclosing_body()?.subtree().find(|label| {
            label.kind() == Kind::Label && label.word() == jump.word() && !jump.word().is_empty()
        }),
    }
}

/// Whether the children of `node` are evaluated when `node` is.
pub fn evaluates_children(node: Node<'_>) -> bool {
    !matches!(
        node.kind(),
        Kind::Function | Kind::Declaration | Kind::Parameters | Kind::Unevaluated | Kind::Attribute
    )
}

/// Returns the nodes of the body of `function`, without those of its lambdas and local classes.
pub fn get_evaluated_nodes(function: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    function.walk(move |node| node == function || evaluates_children(node))
}
