//! The macros and functions with which a project checks status codes.

use super::error_use::{
    EXIT_FUNCTIONS, ErrorUse, FailurePath, classify_result, is_library_function, is_named_as_check,
    is_output_function,
};
use super::status::{RUNTIME_STATUS, get_status_type};
use crate::calls::{find_callees, find_direct_calls, reaches_launch};
use cudaxform_facts::{
    Builtin, Kind, Node, Position, Program, Role, Side, Symbol, SymbolFlag, SymbolId, lex,
};
use indexmap::IndexMap;

pub(super) const READERS: [&str; 2] = ["cudaGetLastError", "cudaPeekAtLastError"];
/// In [`Check::suffix`], it stands for the name of the launched kernel.
pub const KERNEL_PLACEHOLDER: &str = "{kernel}";

/// Words in a macro that make it unsuitable for an arbitrary function or an arbitrary build.
const CONTEXT_WORDS: [&[u8]; 5] = [b"return", b"goto", b"break", b"continue", b"co_return"];

/// What a check is given.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Subject {
    /// A status of the type with this name.
    Status(&'static str),
    /// The same, for a macro that evaluates its argument again after a failure.
    RetriedStatus(&'static str),
    /// `cudaGetLastError()`, for such a macro.
    LastError,
    /// Nothing: it is a statement that reads the last error itself.
    None,
}

/// One way in which the project checks a status.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Check {
    pub name: String,
    /// The text after the checked call or, if it has no subject, after `name`.
    pub suffix: String,
    pub subject: Subject,
    /// For a function, the id of its entity's first symbol.
    pub function: Option<SymbolId>,
}

pub struct ProjectChecks {
    /// Each check with the positions of its uses, the most used first.
    pub checks: Vec<(Check, Vec<Position>)>,
    /// What most checks of the runtime do with an error. Unless that is `Fatal`, `checks` has no other.
    pub usage: ErrorUse,
}

/// Returns the calls that read the last error.
pub(super) fn find_reads(program: &Program) -> impl Iterator<Item = Node<'_>> {
    let symbols = READERS.iter().flat_map(|name| program.symbols_named(name));
    let readers = symbols.filter(|&it| is_library_function(it, &READERS));
    readers.flat_map(Symbol::mentions).filter(|it| it.kind() == Kind::Call)
}

fn acts_as_check(name: &str, call: Node<'_>) -> bool {
    let usage = classify_result(call).usage;
    matches!(usage, ErrorUse::Fatal | ErrorUse::Reported | ErrorUse::Thrown)
        || usage == ErrorUse::Handled
            && (is_named_as_check(name) || name.to_lowercase().contains("try"))
}

/// Returns `CHECK` for a call that is all there is to the statement `CHECK(call);`.
pub fn get_wrapper(call: Node<'_>) -> Option<String> {
    let writing = call.tokens()?.get_spelling_ranges().into_iter().next()?;
    let source = call.program.source(writing.file);
    let (first, next) =
        (source.lexed().index_at(writing.range.start), source.lexed().index_at(writing.range.end));
    let before = |distance: usize| source.word(first.wrapping_sub(distance));
    let is_statement = matches!(before(3), b";" | b"{" | b"}" | b")" | b":" | b"else")
        && source.word(next + 1) == b";";
    let is_keyword = matches!(before(2), b"if" | b"while" | b"return" | b"assert");
    (before(1) == b"(" && source.word(next) == b")" && is_statement && !is_keyword)
        .then(|| String::from_utf8_lossy(before(2)).into_owned())
}

/// Returns the wrapper of `call` if that tests its status.
pub fn get_checking_wrapper(call: Node<'_>) -> Option<String> {
    get_wrapper(call).filter(|name| acts_as_check(name, call))
}

/// The same in any build, since a check may be a plain call in some of them.
pub fn get_checking_wrapper_of_any_build(call: Node<'_>) -> Option<String> {
    get_checking_wrapper(call).or_else(|| {
        let writing = call.tokens()?.get_spelling_ranges().into_iter().next()?;
        let expansions = call.program.find_expanded_nodes(writing.file, &writing.range);
        expansions.into_iter().find_map(get_checking_wrapper)
    })
}

/// Returns the calls in the statement of `call` that the same macro argument expands to.
fn find_expansions(call: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let token = call.get_primary_token();
    let nodes = get_written_statement(call)
        .filter(|_| token.in_macro())
        .into_iter()
        .flat_map(Node::subtree);
    nodes.filter(move |it| {
        it.kind() == Kind::Call && it.get_primary_token().spelling() == token.spelling()
    })
}

/// Whether `call` is a later expansion of the argument of a check, as for its error message.
pub fn is_repeated_by_check(call: Node<'_>) -> bool {
    let first = find_expansions(call).next();
    first.filter(|&it| it != call).is_some_and(|first| {
        matches!(classify_result(first).path, FailurePath::Branch(branch) if branch.contains(call))
    })
}

/// Returns the statement that is written around `node`, looking out of macro expansions.
pub fn get_written_statement(node: Node<'_>) -> Option<Node<'_>> {
    std::iter::once(node).chain(node.ancestors()).find(|it| {
        it.role() == Role::Body && it.parent().is_some_and(|outer| !outer.anchor().in_macro())
    })
}

/// Returns the sibling after `statement`, past the `;` that follows a macro which is a block.
pub fn get_next_statement(statement: Node<'_>) -> Option<Node<'_>> {
    let mut later = std::iter::successors(statement.next_sibling(), |it| it.next_sibling());
    later.find(|it| it.tokens().is_none_or(|tokens| tokens.first.text() != ";"))
}

/// Whether every definition of the macro `name`, which `call` is in, can stand in any function.
fn is_context_free(call: Node<'_>, name: &str) -> bool {
    let definitions =
        call.program.find_macros_transitively([name.as_bytes()], call.position().file);
    let mut words = definitions.iter().flat_map(|it| it.get_body_words());
    let uses_caller_variable = get_written_statement(call).is_none_or(|statement| {
        let is_from_body = |it: &Node<'_>| it.anchor().carriers().is_empty();
        let names = statement.subtree().filter(|it| it.kind() == Kind::Name).filter(is_from_body);
        let mut locals = names.filter_map(Node::symbol).filter(|it| it.is(SymbolFlag::Local));
        locals.any(|local| !local.mentions_in(statement).any(Node::is_declaration))
    });
    !words.any(|word| CONTEXT_WORDS.contains(&word)) && !uses_caller_variable
}

/// Returns how often a definition of the macro `name` names a parameter outside `assert`, at least
/// and at most.
fn count_argument_uses(call: Node<'_>, name: &str) -> Option<(usize, usize)> {
    let definitions = call.program.find_visible_macros(name.as_bytes(), call.position().file);
    let counts = definitions.into_iter().flat_map(|definition| {
        let words: Vec<_> = definition.get_body_words().take_while(|it| *it != b"assert").collect();
        definition.get_parameters().into_iter().map(move |parameter| {
            let is_use = |&i: &usize| words[i] == parameter && (i == 0 || words[i - 1] != b"#");
            (0..words.len()).filter(is_use).count()
        })
    });
    counts.map(|count| (count, count)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
}

fn is_retried_only_after_failure(call: Node<'_>) -> bool {
    find_expansions(call).all(|it| it == call || is_repeated_by_check(it))
}

/// Returns the macro in `CHECK(call);`.
fn find_macro_check(call: Node<'_>, status_type: &'static str) -> Option<Check> {
    let name = get_checking_wrapper(call).filter(|_| call.get_primary_token().in_macro())?;
    let subject = match count_argument_uses(call, &name) {
        None | Some((1, 1)) => Subject::Status(status_type),
        Some((0, _)) => return None,
        _ if !is_retried_only_after_failure(call) => return None,
        _ if is_library_function(call.symbol()?, &READERS) => Subject::LastError,
        _ => Subject::RetriedStatus(status_type),
    };
    is_context_free(call, &name).then(|| Check {
        name,
        suffix: String::new(),
        subject,
        function: None,
    })
}

/// Returns the word in the source from which `node` is expanded, such as `__LINE__`.
fn get_spelled_word(node: Node<'_>) -> String {
    let edges = node.written().anchor().all_edges(Side::Begin);
    let mut words = edges.iter().map(|edge| {
        let source = node.program.source(edge.at.file);
        source.word(source.lexed().index_at(edge.at.offset))
    });
    let word = words.find(|word| word.starts_with(b"__"));
    word.map_or_else(|| "?".to_owned(), |word| String::from_utf8_lossy(word).into_owned())
}

/// Returns the function in `check(call, __FILE__, __LINE__);`, and false if a macro writes that.
fn find_function_check(call: Node<'_>, status_type: &'static str) -> Option<(Check, bool)> {
    let consumer = call
        .ancestors()
        .find(|it| it.kind() != Kind::Paren)
        .filter(|it| it.kind() == Kind::Call)?;
    let function =
        consumer.symbol().filter(|it| it.scope().is_empty() && !it.is(SymbolFlag::System))?;
    let arguments = consumer.arguments().skip(1).filter(|it| it.kind() != Kind::DefaultArgument);
    let suffix: String = arguments.map(|it| format!(", {}", get_spelled_word(it))).collect();
    let name = function.name().to_owned();
    let is_check = matches!(&suffix[..], "" | ", __FILE__, __LINE__" | ", __LINE__")
        && acts_as_check(&name, call)
        && (!consumer.result_used() || consumer.ty().is(Builtin::Void))
        && consumer.arguments().next().is_some_and(|it| it.contains(call));
    let check =
        Check { name, suffix, subject: Subject::Status(status_type), function: Some(function.id) };
    is_check.then(|| (check, !consumer.anchor().in_macro()))
}

/// Whether `statement` does nothing but read the last error, print it, exit or throw.
fn only_checks_last_error(statement: Node<'_>) -> bool {
    let mut callees = find_callees(std::iter::once(statement)).into_iter().map(|it| it.symbol());
    callees.all(|it| {
        is_library_function(it, &READERS)
            || is_library_function(it, &EXIT_FUNCTIONS)
            || is_output_function(it)
            || it.qualified_name().starts_with("std::")
            || !it.is(SymbolFlag::System)
    })
}

/// Returns the check in `CHECK_LAUNCH();`, `CHECK_LAUNCH;` or `CHECK_LAUNCH("message");`.
/// `launch` is the one that directly precedes `statement`.
fn find_statement_check(
    statement: Node<'_>,
    launch: Option<Node<'_>>,
) -> Option<(Check, Position)> {
    let first = statement.tokens()?.first;
    let start = first.all_edges(Side::Begin).last()?.at;
    let source = statement.program.source(start.file);
    let line = &source.bytes[start.offset..source.line_at(start.offset).end];
    let (name, suffix) = match lex::words(line)[..] {
        [name, b"(", b")", b";", ..] => (name, "();".to_owned()),
        [name, b";", ..] => (name, ";".to_owned()),
        [name, b"(", message @ [b'"', ..], b")", b";", ..] => {
            let kernel = launch?.launch()?.kernel()?.name();
            let message = match String::from_utf8_lossy(message).split_once(kernel) {
                Some((before, after)) => format!("{before}{KERNEL_PLACEHOLDER}{after}"),
                None => format!("\"{KERNEL_PLACEHOLDER}\""),
            };
            (name, format!("({message});"))
        }
        _ => return None,
    };
    let name = String::from_utf8_lossy(name).into_owned();
    let function = statement.symbol().filter(|it| !first.in_macro() && it.scope().is_empty());
    let is_reusable = match function {
        Some(_) => launch.is_some() || is_named_as_check(&name),
        None => first.in_macro() && is_context_free(statement, &name),
    };
    // A check that also synchronizes would serialize each launch.
    (is_reusable && !reaches_launch(statement) && only_checks_last_error(statement)).then(|| {
        (Check { name, suffix, subject: Subject::None, function: function.map(|it| it.id) }, start)
    })
}

/// Returns the statements that may stand for `read`: its own, and the calls of its function.
fn find_reading_statements(read: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let function = read.enclosing_body().filter(|&it| !reaches_launch(it)).and_then(Node::entity);
    let calls = function.into_iter().flat_map(find_direct_calls);
    std::iter::once(read).chain(calls).filter_map(get_written_statement)
}

/// The uses of one check.
#[derive(Default)]
struct Uses {
    positions: Vec<Position>,
    /// How many name the check themselves, and not through a macro.
    direct_count: usize,
    usage: Option<ErrorUse>,
}

impl ProjectChecks {
    pub fn get(program: &Program) -> std::sync::Arc<ProjectChecks> {
        program.memoize_global(|| ProjectChecks::collect(program))
    }

    fn collect(program: &Program) -> ProjectChecks {
        let mut checks = IndexMap::<Check, Uses>::new();
        let mut add_use = |check, position, is_direct, call| {
            let uses = checks.entry(check).or_default();
            uses.positions.push(position);
            uses.direct_count += usize::from(is_direct);
            uses.usage.get_or_insert_with(|| classify_result(call).usage);
        };
        let is_library_call =
            |it: &Node<'_>| it.symbol().is_some_and(|it| it.is(SymbolFlag::System));
        for call in program.nodes_of(Kind::Call).filter(is_library_call) {
            let Some(status_type) = get_status_type(call) else { continue };
            let macro_check = find_macro_check(call, status_type).map(|it| (it, true));
            for (check, is_direct) in
                macro_check.into_iter().chain(find_function_check(call, status_type))
            {
                add_use(check, call.position(), is_direct, call);
            }
        }
        let launches = program.launches().map(|it| it.node);
        let launches: IndexMap<_, _> = launches
            .filter_map(|it| Some((get_next_statement(get_written_statement(it)?)?, it)))
            .collect();
        for read in
            find_reads(program).filter(|&it| classify_result(it).usage != ErrorUse::Discarded)
        {
            for statement in find_reading_statements(read) {
                let found = find_statement_check(statement, launches.get(&statement).copied());
                found
                    .into_iter()
                    .for_each(|(check, position)| add_use(check, position, true, read));
            }
        }
        checks.sort_by_cached_key(|check, uses| {
            (std::cmp::Reverse((uses.direct_count, uses.positions.len())), check.name.clone())
        });
        let is_for_runtime = |check: &Check| !matches!(check.subject, Subject::Status(it) | Subject::RetriedStatus(it) if it != RUNTIME_STATUS);
        let most_used = checks.iter().find(|(check, _)| is_for_runtime(check));
        let usage = most_used.and_then(|(_, uses)| uses.usage).unwrap_or(ErrorUse::Fatal);
        let is_consistent = |(check, uses): &(Check, Uses)| {
            !is_for_runtime(check) || uses.usage == Some(usage) || usage == ErrorUse::Fatal
        };
        let checks = checks.into_iter().filter(is_consistent).map(|(check, mut uses)| {
            uses.positions.sort_unstable();
            (check, uses.positions)
        });
        ProjectChecks { checks: checks.collect(), usage }
    }
}
