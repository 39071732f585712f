//! The fields that every fact has.

use super::Ty::{Bool, List, Number, Text};
use super::{Fact, FactKind, Ty, fields};
use cudaxform_analysis::control_flow::syntax::get_loop_parts;
use cudaxform_facts::{Kind, Node, NodeFlag, Position, Role, Side, Tok};
use minijinja::Value;

const SPELLED: u8 = 1;
const EXPANDED: u8 = 2;

impl Fact {
    /// Where the node starts or ends: by default in a macro's argument but not in its body.
    fn position(&self, side: Side) -> Option<Position> {
        let node = self.node();
        let token: Tok<'_> = match side {
            Side::Begin => node.anchor(),
            Side::End => node.tokens()?.last,
        };
        let edges = token.all_edges(side);
        let edge = match self.part {
            SPELLED => edges.first(),
            EXPANDED => edges.last(),
            _ => edges.iter().find(|edge| !edge.context.in_definition),
        };
        Some(edge?.at)
    }

    fn file(&self) -> Option<&str> {
        let source = self.world.program.source(self.position(Side::Begin)?.file);
        Some(self.world.relative(&source.path).as_str())
    }

    fn line_column(&self, side: Side) -> Option<(usize, usize)> {
        let at = self.position(side)?;
        Some(self.world.program.source(at.file).line_column(at.offset))
    }

    fn place(&self, part: u8) -> Fact {
        Fact { sort: FactKind::SourceLocation, part, ..self.clone() }
    }
}

fn macros(node: Node<'_>) -> Vec<String> {
    let edges = node.get_primary_token().all_edges(Side::Begin);
    let bodies = edges.iter().filter(|edge| {
        edge.context.in_definition && edge.context.has_carriers_of(edges[0].context)
    });
    let names = bodies.filter_map(|edge| {
        let source = node.program.source(edge.at.file);
        Some(
            String::from_utf8_lossy(source.macro_name(source.definition_at(edge.at.offset)?))
                .into_owned(),
        )
    });
    names.collect()
}

/// The statement that runs next if this one does not jump, as far as that is plain to see.
pub fn next_statement(statement: Node<'_>) -> Option<Node<'_>> {
    let is_empty = |node: &Node<'_>| node.tokens().is_some_and(|tokens| tokens.first.text() == ";");
    if let Some(call) = statement_calling(statement) {
        return next_statement(call);
    }
    let parent = statement.parent().filter(|parent| parent.kind() != Kind::Function)?;
    let later = std::iter::successors(statement.next_sibling(), |node| node.next_sibling());
    let mut later =
        later.take_while(|_| parent.kind() == Kind::Block).filter(|node| !is_empty(node));
    match later.next() {
        Some(next) if next.kind() == Kind::Jump && next.tokens()?.first.text() == "break" => {
            let left =
                next.ancestors().find(|node| matches!(node.kind(), Kind::Loop | Kind::Switch))?;
            next_statement(left)
        }
        Some(next) => Some(next),
        None if parent.kind() == Kind::Loop && !parent.runs_once() && !parent.launches_parts() => {
            None
        }
        None => next_statement(parent).filter(|_| parent.role() == Role::Body),
    }
}

/// For the body of a lambda that is called where it stands, the statement that does so.
pub fn statement_calling(body: Node<'_>) -> Option<Node<'_>> {
    let lambda = body.parent().filter(|function| function.is_lambda())?.parent()?;
    let callee = lambda.ancestors().take_while(|outer| outer.kind() == Kind::Paren).last();
    let statement =
        lambda.statement().filter(|_| callee.unwrap_or(lambda).role() == Role::Callee)?;
    match statement.kind() {
        // As in PyTorch's `AT_DISPATCH_*`, where another such lambda returns the call.
        Kind::Return => statement_calling(statement.enclosing_body()?.body()?),
        _ => statement.is(NodeFlag::Expression).then_some(statement),
    }
}

pub fn get_parent(node: Node<'_>) -> Option<Node<'_>> {
    node.ancestors().find(|outer| outer.kind() != Kind::Paren && !outer.is(NodeFlag::Implicit))
}

fn is_in_loop(node: Node<'_>) -> bool {
    let mut loops = node.ancestors().take_while(|outer| outer.kind() != Kind::Function);
    loops.any(|outer| {
        outer.kind() == Kind::Loop
            && !outer.runs_once()
            && !get_loop_parts(outer).init.iter().any(|init| init.contains(node))
    })
}

fields! { COMMON:
    "text": Text, Code, "The text as written, with macros unexpanded where it can be." => |f| f.node().text()?;
    "file": Text, Code, "The file, relative to the root. For code from a macro's body, that of the invocation." => |f| f.file()?;
    "line": Number, Code, "The line on which it starts; for something named, that of the name." => |f| f.line_column(Side::Begin)?.0;
    "column": Number, Code, "The column, in bytes from 1." => |f| f.line_column(Side::Begin)?.1;
    "end_line": Number, Code, "The line on which it ends." => |f| f.line_column(Side::End)?.0;
    "end_column": Number, Code, "The column after its last byte." => |f| f.line_column(Side::End)?.1;
    "spelled": Ty::Fact(FactKind::SourceLocation), Code, "Where it is written, which may be in a macro's definition." => |f| f.place(SPELLED);
    "expanded": Ty::Fact(FactKind::SourceLocation), Code, "Where the outermost macro around it is invoked." => |f| f.place(EXPANDED);
    "in_macro": Bool, Code, "It comes from a macro's body or argument." => |f| f.node().get_primary_token().in_macro();
    "macros": List(&Text), Code, "The project's macros from whose bodies it comes, innermost first." => |f| macros(f.node());
    "shared_with_hip": Bool, Code, "A HIP build compiles it too: its file is read with one that includes HIP's headers or maps CUDA's names to HIP's, and no `#if` around it names either platform." => |f| super::hip::find_hip_aliases(f.node()).is_some();
    "handled_for_hip": Bool, Code, "It is in an `#if` branch that only one of CUDA and HIP compiles or in the directive that selects it, or the project defines its name for HIP." => |f| super::hip::is_handled_for_hip(f.node());
    "has_hip_shim": Bool, Code, "Its file is read with one that includes HIP's headers under a condition, or maps CUDA's names to HIP's." => |f| super::hip::has_hip_shim(f.node());
    "in_template": Bool, Declaration, "It is, or is in, a template." => |f| f.node().is(NodeFlag::InTemplateDefinition) || f.node().is(NodeFlag::Instance);
    "instances": List(&Text), Code, "The instances of that template, such as `run<float>`." => |f| Value::from_iter(f.node().instances());
    "function": Ty::Fact(FactKind::Function), Declaration, "The function that it is in, looking out of lambdas." => |f| f.other(FactKind::Function, f.node().enclosing_function()?);
    "statement": Ty::Fact(FactKind::Statement), Code, "The statement that it is in." => |f| f.other(FactKind::Statement, f.node().statement()?);
    "in_loop": Bool, Code, "A loop of its own function or lambda may run it more than once." => |f| is_in_loop(f.node());
    "parent": Ty::Fact(FactKind::Expression), Code, "The expression, statement or declaration directly around it, looking out of parentheses." => |f| f.other(FactKind::Expression, get_parent(f.node())?);
    "node_kind": Text, Code, "Its kind of syntax, such as `call`, `assign`, `cast`, `block`, `if`, `loop`, `return` or `variable`." => |f| format!("{:?}", f.node().kind()).to_lowercase();
}

fields! { PLACE:
    "file": Text, Code, "The file, relative to the root." => |f| f.file()?;
    "line": Number, Code, "The first line." => |f| f.line_column(Side::Begin)?.0;
    "column": Number, Code, "The first column." => |f| f.line_column(Side::Begin)?.1;
    "end_line": Number, Code, "The last line." => |f| f.line_column(Side::End)?.0;
    "end_column": Number, Code, "The column after the last byte." => |f| f.line_column(Side::End)?.1;
}
