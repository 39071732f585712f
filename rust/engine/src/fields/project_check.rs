//! Selects the project's own status check for new code at a node.

use crate::includes::{find_visible_files, is_unconditional};
use cudaxform_analysis::cuda::checks::{Check, KERNEL_PLACEHOLDER, ProjectChecks, Subject};
use cudaxform_analysis::cuda::status::{RUNTIME_STATUS, get_status_type};
use cudaxform_facts::{
    Condition, FileId, Kind, MacroDefinition, Node, NodeFlag, Position, Program, Side, SymbolFlag,
};

pub struct Selection {
    pub check: Check,
    /// The header to include, relative to the node's file, if the check is not yet declared there.
    pub header: Option<String>,
}

/// Returns the declarations of `check` that hold in every build, and that the code at `uses` sees.
fn find_declarations(program: &Program, check: &Check, uses: &[Position]) -> Vec<Position> {
    if let Some(function) = check.function {
        let declarations = program.symbol(function).entity().declarations().map(Node::position);
        return declarations.filter(|&it| is_unconditional(program, it)).collect();
    }
    let all: Vec<_> = program.find_macro_definitions(check.name.as_bytes()).collect();
    let definitions = all.iter().filter(|it| {
        let get_conditions =
            |it: &MacroDefinition<'_>| it.source.conditions_at(it.get_position().offset);
        let own = get_conditions(it);
        let is_complement = |other: Vec<Condition>| {
            other.len() == own.len()
                && other
                    .last()
                    .zip(own.last())
                    .is_some_and(|(a, b)| a.expression == b.expression && a.holds != b.holds)
        };
        let has_alternative =
            all.iter().filter(|other| other.file == it.file).map(get_conditions).any(is_complement);
        (has_alternative || it.is_default() || is_unconditional(program, it.get_position()))
            && uses.iter().any(|user| program.are_compiled_together(it.file, user.file))
    });
    definitions.map(|it| it.get_position()).collect()
}

/// Whether `uses` has one in the file of `position`, with no directive that could declare the
/// check or make that use conditional between the two.
fn has_use_in_scope(
    program: &Program,
    uses: &[Position],
    position: Position,
    is_macro: bool,
) -> bool {
    let index = uses.partition_point(|it| *it < position);
    // A function may be declared anywhere before a later use.
    let neighbors = [index.checked_sub(1), is_macro.then_some(index)];
    let source = program.source(position.file);
    neighbors
        .into_iter()
        .filter_map(|index| uses.get(index?))
        .filter(|it| it.file == position.file)
        .any(|user| {
            let range = user.offset.min(position.offset)..user.offset.max(position.offset);
            !source.lexed().has_directive(range)
        })
}

/// Whether one more translation unit can include `header` without a duplicate definition.
fn is_includable(program: &Program, header: FileId) -> bool {
    struct IsIncludable(bool);
    let compute = || {
        let source = program.source(header);
        let has_guard = source.guard().is_some()
            || source.lexed().directives.iter().any(|it| source.macro_name(it) == b"once");
        let nodes =
            [Kind::Function, Kind::Variable].into_iter().flat_map(|it| program.nodes_of(it));
        let mut definitions =
            nodes.filter(|it| it.is(NodeFlag::Definition) && it.position().file == header);
        let is_unique = |node: Node<'_>| {
            node.symbol().is_some_and(|it| {
                it.is(SymbolFlag::External)
                    && !it.is(SymbolFlag::Template)
                    && !it.is(SymbolFlag::Member)
            }) && !["inline", "__inline__", "__forceinline__", "constexpr"]
                .iter()
                .any(|it| node.has_attribute(it))
        };
        IsIncludable(has_guard && !definitions.any(is_unique))
    };
    program.memoize(header, compute).0
}

/// Whether a use of `check` with its semicolon is one statement, which may precede an `else`.
fn is_single_statement(program: &Program, check: &Check) -> bool {
    check.function.is_some()
        || program.find_macro_definitions(check.name.as_bytes()).all(|definition| {
            let words: Vec<_> = definition.get_body_words().filter(|word| *word != b"\\").collect();
            match words[..] {
                [b"do", .., last] => last == b")",
                _ => !words.iter().any(|word| matches!(*word, b";" | b"if")),
            }
        })
}

/// Returns the most used check of one of `subjects` that `node` can name, or else one whose header
/// it can include.
fn select_check(node: Node<'_>, subjects: &[Subject]) -> Option<Selection> {
    let program = node.program;
    // New code for a macro's body is expanded where the macro is used.
    let position =
        node.get_primary_token().all_edges(Side::Begin).first().map_or(node.position(), |it| it.at);
    let checks = ProjectChecks::get(program);
    let candidates =
        (0_u32..).zip(&checks.checks).filter(|(_, (check, _))| subjects.contains(&check.subject));
    let visible_files = std::cell::LazyCell::new(|| find_visible_files(program, position));
    let is_visible = |at: &Position| match at.file == position.file {
        true => at.offset < position.offset,
        false => visible_files.contains(&at.file),
    };
    // A launch gets braces with its check, and a call that is wrapped does not.
    let is_unbraced = node.launch().is_none()
        && node.parent().is_some_and(|it| matches!(it.kind(), Kind::If | Kind::Loop));
    let mut includable = None;
    for (index, (check, uses)) in candidates {
        let mut macros = program.find_macro_definitions(check.name.as_bytes());
        let is_hidden = check.function.is_some() && macros.any(|it| is_visible(&it.get_position()));
        // A check must not be added to its own definition.
        let is_recursive = node.enclosing_function().is_some_and(|it| it.word() == check.name);
        // A local variable of a macro would capture that name in the call.
        let is_captured = node.launch().is_none()
            && node.kind() == Kind::Call
            && program.find_macro_definitions(check.name.as_bytes()).any(|definition| {
                let mut names =
                    node.subtree().filter_map(Node::variable).map(|it| it.name().as_bytes());
                names.any(|name| {
                    !definition.get_parameters().contains(&name)
                        && definition.get_body_words().any(|it| it == name)
                })
            });
        if is_hidden
            || is_captured
            || is_recursive
            || is_unbraced && !is_single_statement(program, check)
        {
            continue;
        }
        struct Declarations(Vec<Position>);
        let declarations =
            &program.memoize(index, || Declarations(find_declarations(program, check, uses))).0;
        if declarations.iter().any(is_visible)
            || has_use_in_scope(program, uses, position, check.function.is_none())
        {
            return Some(Selection { check: check.clone(), header: None });
        }
        let path = &program.source(position.file).path;
        let is_in_same_program = |header: FileId| {
            let is_sibling =
                |user: &Position| program.source(user.file).path.parent() == path.parent();
            program.are_compiled_together(header, position.file) || uses.iter().any(is_sibling)
        };
        let mut headers = declarations.iter().map(|it| it.file).filter(|&it| it != position.file);
        let is_c = path.extension() == Some("c");
        let header =
            headers.find(|&it| !is_c && is_includable(program, it) && is_in_same_program(it));
        let header =
            header.map(|it| crate::scope::get_relative_path(path, &program.source(it).path));
        includable = includable
            .or(header.map(|it| Selection { check: check.clone(), header: Some(it.into()) }));
    }
    includable
}

/// Returns the statement that checks the launch `node`.
pub fn select_statement_check(node: Node<'_>) -> Option<Selection> {
    let mut selection = select_check(node, &[Subject::None])?;
    let kernel = node.launch()?.kernel().filter(|_| !node.get_primary_token().in_macro());
    let name = kernel.map_or("kernel", |it| it.name());
    selection.check.suffix = selection.check.suffix.replace(KERNEL_PLACEHOLDER, name);
    Some(selection)
}

/// Returns the check for the last error after `node`.
pub fn select_runtime_check(node: Node<'_>) -> Option<Selection> {
    select_check(node, &[Subject::Status(RUNTIME_STATUS), Subject::LastError])
}

/// Returns the check for the status of `call`.
pub fn select_call_check(call: Node<'_>) -> Option<Selection> {
    select_check(call, &[Subject::Status(get_status_type(call)?)])
}

/// The same, among the macros that repeat `call` after a failure too.
pub fn select_retrying_check(call: Node<'_>) -> Option<Selection> {
    let status_type = get_status_type(call)?;
    select_check(call, &[Subject::Status(status_type), Subject::RetriedStatus(status_type)])
}

/// Returns the check for a new wait at `node`. Repeating a failed wait has no effect.
pub fn select_wait_check(node: Node<'_>) -> Option<Selection> {
    let retried = Subject::RetriedStatus(RUNTIME_STATUS);
    select_check(node, &[Subject::Status(RUNTIME_STATUS), retried, Subject::LastError])
}
