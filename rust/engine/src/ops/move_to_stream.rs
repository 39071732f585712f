//! Moving a launch or a library call from the default stream, without losing its order.

use super::pass_down::{Request, Supplier};
use super::stream_argument::{Statements, format_declaration};
use super::{Declarator, Job, OpContext, OpResult};
use crate::change::{Intent, RefusalReason, When};
use crate::includes::{is_compiled_as_c, sees_runtime};
use crate::run::{Bound, Run};
use crate::text::Text;
use cudaxform_analysis::builds;
use cudaxform_analysis::calls::{CallerGraph, ReachingNodes, find_callees};
use cudaxform_analysis::cuda::status::is_null_test_operand;
use cudaxform_analysis::cuda::streams::{Obstacle, StreamPlan, StreamScope};
use cudaxform_facts::{Entity, Kind, Node, Position, SymbolFlag, lex};
use globset::{Glob, GlobMatcher};
use indexmap::IndexSet;
use rustc_hash::FxHashSet;

pub const NAME: &str = "move-to-stream";

/// What follows `cuda` or `cu` in the names that make an inactive branch matter for the order.
#[rustfmt::skip]
const WORK_PREFIXES: [&str; 15] =
    ["Mem", "MallocHost", "MallocManaged", "Host", "Graph", "Stream", "Event", "Launch", "SetDevice", "blas", "dnn", "fft", "rand", "solver", "sparse"];
/// For a file that may be compiled without CUDA's headers. C11 and C++ allow the repetition.
const STREAM_TYPEDEF: &str =
    "typedef struct CUstream_st *cudaStream_t; // As in <cuda_runtime_api.h>.";

/// Returns the host functions whose qualified names match the comma-separated globs of `entry`.
fn find_entries<'p>(work: &mut OpContext<'_, 'p>) -> Result<IndexSet<Entity<'p>>, RefusalReason> {
    let (globs, position) = (parse_globs(work, "entry")?, work.node.position());
    if globs.is_empty() {
        return match work.string("stream")?.is_empty() {
            true => Ok(IndexSet::new()),
            false => Err(RefusalReason::new(
                position,
                "`stream` is set and `entry` is not",
                "set `entry` to the functions that can name the stream",
            )),
        };
    }
    let definitions = work.run.program.nodes_of(Kind::Function).filter(|it| !it.is_lambda());
    let functions: IndexSet<_> = (definitions.filter_map(Node::entity))
        .filter(|it| {
            it.execution_space().starts_with("host")
                && !it.any(SymbolFlag::Special)
                && !it.any(SymbolFlag::System)
        })
        .collect();
    let mut entries = IndexSet::new();
    for matcher in globs {
        let glob = matcher.glob();
        let matches: Vec<_> =
            functions.iter().filter(|it| matcher.is_match(it.symbol().qualified_name())).collect();
        // Another file may have the entry.
        if matches.is_empty() && !work.run.scope.one_file {
            let similar =
                functions.iter().map(|it| it.symbol()).find(|it| matcher.is_match(it.name()));
            let remedy = similar.map_or("set it to the qualified name of a function that is not a constructor or an operator".to_owned(), |it| format!("did you mean `{}`?", it.qualified_name()));
            return Err(RefusalReason::new(
                position,
                format!("the `entry` `{glob}` matches no host function"),
                remedy,
            ));
        }
        entries.extend(matches);
    }
    Ok(entries)
}

/// Plans for the matches of all rules that have this op, since their order depends on each other.
fn create_plan<'p>(
    run: &Run<'p>,
    scope: StreamScope<'p>,
    keeps_device: Vec<GlobMatcher>,
) -> StreamPlan<'p> {
    let rules =
        run.rules.rules.iter().filter(|it| it.steps.iter().any(|step| step.op.name == NAME));
    let selected = rules.flat_map(|rule| run.find_matches(rule)).collect();
    let keeps_device = Box::new(move |name: &str| keeps_device.iter().any(|it| it.is_match(name)));
    StreamPlan::compute(
        run.program,
        &selected,
        scope,
        run.scope.one_file,
        keeps_device,
        &run.effects,
    )
}

fn create_obstacle(Obstacle { location, reason, remedy }: Obstacle) -> RefusalReason {
    RefusalReason::new(location, reason, remedy)
}

/// Returns the matchers of the comma-separated globs in the value of `key`.
fn parse_globs(
    work: &mut OpContext<'_, '_>,
    key: &'static str,
) -> Result<Vec<GlobMatcher>, RefusalReason> {
    let (value, position) = (work.string(key)?, work.node.position());
    let globs = value.split(',').map(str::trim).filter(|it| !it.is_empty()).map(|text| {
        let invalid = |_| {
            RefusalReason::new(
                position,
                format!("`{text}` is not a valid glob"),
                format!("correct `{key}`"),
            )
        };
        Ok(Glob::new(text).map_err(invalid)?.compile_matcher())
    });
    globs.collect()
}

/// Returns a `@param` line for the stream `name`, if the comment above `declaration` has others.
fn document_parameter<'p>(declaration: Node<'p>, name: &str) -> Option<Intent<'p>> {
    let first = declaration.declaration_tokens()?.first.position();
    let source = declaration.program.source(first.file);
    let end = source.line_at(first.offset).start;
    let previous = source.lexed().index_at(end).checked_sub(1);
    let start = previous.map_or(0, |it| source.lexed().lexemes[it].end as usize);
    let comment = str::from_utf8(source.bytes.get(start..end)?).ok()?;
    let tag = start + comment.rfind("@param").or(comment.rfind("\\param"))?;
    let line = source.line_at(tag);
    let prefix = str::from_utf8(source.bytes.get(line.start..tag + "@param".len())?).ok()?;
    let is_own_line = !prefix.contains("/*") && !source.bytes[line].ends_with(b"*/");
    // The text of the last parameter may go on for several lines.
    let mut lines =
        std::iter::successors(Some(source.next_line(tag)), |&it| Some(source.next_line(it)));
    let offset = lines.find(|&it| {
        let text = source.bytes[source.line_at(it)].iter().find(|it| !b" \t*/!".contains(it));
        it >= end || matches!(text, None | Some(b'@' | b'\\'))
    })?;
    let line_break = String::from_utf8_lossy(source.line_break(tag));
    let text = format!("{prefix} {name} CUDA stream on which the work runs.{line_break}");
    let is_in_comment = offset < end || prefix.trim_start().starts_with("//");
    (is_own_line && is_in_comment && !comment.contains(&format!("param {name} ")))
        .then_some(Intent::Comment { at: Position { offset, ..first }, length: 0, text })
}

/// Whether a template that nothing instantiates may call `function`.
fn has_unresolved_use(function: Entity<'_>) -> bool {
    struct UnresolvedNames(FxHashSet<String>);
    let program = function.program;
    let names = program.memoize_global(|| {
        let members = program
            .nodes_of(Kind::Member)
            .filter(|it| it.candidates().next().is_none() && it.is_most_instantiated());
        UnresolvedNames(members.map(|it| it.word().to_owned()).collect())
    });
    names.0.contains(function.symbol().name())
}

/// Refuses if `statement` tests a pointer that `expression`, which is evaluated before it, dereferences.
fn check_null_tests(statement: Node<'_>, expression: &str) -> OpResult {
    let words = lex::words(expression.as_bytes());
    let is_dereferenced =
        |name: &str| words.windows(2).any(|it| it[0] == name.as_bytes() && it[1].starts_with(b"-"));
    let mut names = statement.subtree().filter(|it| matches!(it.kind(), Kind::Name | Kind::Member));
    names.find(|&it| is_dereferenced(it.word()) && is_null_test_operand(it)).map_or(
        Ok(()),
        |name| {
            let reason =
                format!("`{expression}` would be evaluated before this test of `{}`", name.word());
            Err(RefusalReason::new(
                name.position(),
                reason,
                "return early if it is null, before any work",
            ))
        },
    )
}

impl<'p> Supplier<'p> for StreamPlan<'p> {
    fn find_variable(&self, user: Node<'p>) -> Result<Option<Node<'p>>, RefusalReason> {
        self.get_variable(user).map_err(create_obstacle)
    }

    fn can_supply(&self, _: &mut OpContext<'_, 'p>, function: Entity<'p>) -> bool {
        self.can_receive(function)
    }

    fn get_default(&self, call: Node<'p>) -> String {
        if is_compiled_as_c(call) { "0" } else { "nullptr" }.to_owned()
    }

    fn get_parameter_default(&self, function: Entity<'p>) -> Option<&'static str> {
        let symbol = function.symbol();
        let mut namesakes = function.program.symbols_named(symbol.name());
        let is_overloaded =
            namesakes.any(|it| it.entity() != function && it.scope() == symbol.scope());
        let has_defaults = function
            .arity()
            .is_some_and(|count| count > 0 && function.default_argument(count - 1).is_some());
        let is_useful = self.get_scope().is_entry(function)
            || (has_defaults
                || has_unresolved_use(function)
                || self.has_caller_without_stream(function))
                && !is_overloaded
                && !function.any(SymbolFlag::Virtual);
        let is_c =
            function.any(SymbolFlag::ExternC) || function.declarations().any(is_compiled_as_c);
        let has_pack =
            function.declarations().filter_map(Node::parameter_list).any(|it| it.pack.is_some());
        (is_useful && !is_c && !has_pack).then_some("nullptr")
    }

    /// An expression with a call is evaluated once, into a variable.
    fn get_own_value(
        &self,
        work: &mut OpContext<'_, 'p>,
        function: Entity<'p>,
        name: &str,
    ) -> Result<Option<String>, RefusalReason> {
        let Some(expression) = self.get_scope().get_stream_expression(function) else {
            return Ok(None);
        };
        if !expression.contains('(') {
            return Ok(Some(expression.to_owned()));
        }
        if work.claim(Job::InFunction("stream variable".to_owned(), function.id), "")? {
            for definition in function.definitions() {
                let text = format_declaration(definition, "cudaStream_t", name, expression.into());
                let user = self.find_first_user(definition);
                // In an `#if` branch, the declaration would not serve the code after it.
                let count_conditions =
                    |it: Node<'_>| it.source().conditions_at(it.position().offset).len();
                let user = user.filter(|&it| count_conditions(it) == count_conditions(definition));
                check_null_tests(user.unwrap_or(definition), expression)?;
                match user {
                    Some(statement) => work.add_statement(statement, When::Before, text, false)?,
                    None => work.add_inside(definition, When::Before, text)?,
                }
            }
        }
        Ok(Some(name.to_owned()))
    }

    /// Only a CUDA source includes the runtime's header by itself.
    fn prepare_declaration(&self, work: &mut OpContext<'_, 'p>, declaration: Node<'p>, name: &str) {
        document_parameter(declaration, name).into_iter().for_each(|it| work.add_intent(it));
        let user = declaration.position();
        let headers = crate::includes::find_visible_files(declaration.program, user);
        // A header that declares a function of the same signature gains the type too.
        let group = declaration.entity().and_then(Entity::get_signature_group);
        let mut declarations = group
            .iter()
            .flat_map(|it| it.functions.iter().copied())
            .chain(self.get_receiving_entries())
            .flat_map(|it| it.declarations());
        if !sees_runtime(declaration.program, user)
            && !declarations.any(|it| headers.contains(&it.position().file))
        {
            work.add_intent(Intent::Helper { user, text: STREAM_TYPEDEF.to_owned() });
        }
    }
}

pub fn run<'p>(work: &mut OpContext<'_, 'p>) -> OpResult {
    let (run, node) = (work.run, work.node);
    if run.stream_plan.get().is_none() {
        let (entries, stream) = (find_entries(work), work.string("stream")?);
        let keeps_device = parse_globs(work, "keeps_device")?;
        let is_in_view =
            entries.as_ref().is_ok_and(|it| !it.is_empty()) || work.string("entry")?.is_empty();
        let scope =
            entries.clone().ok().filter(|_| is_in_view).map(|it| StreamScope::new(it, stream));
        let plan =
            run.stream_plan.get_or_init(|| scope.map(|it| create_plan(run, it, keeps_device)));
        let unmoved = plan
            .iter()
            .flat_map(|it| &it.unmoved_work)
            .filter(|(node, _)| run.files.take(work.rule, *node));
        work.registry.notes.extend(
            unmoved.map(|(node, message)| (work.change.rule, node.position(), message.clone())),
        );
        entries?;
    }
    let plan = run.stream_plan.get().and_then(Option::as_ref);
    let planned = plan.map(|plan| plan.get_move(node)).transpose().map_err(create_obstacle)?;
    let Some((plan, planned)) = plan.zip(planned.flatten()) else {
        work.finished = true;
        return Ok(());
    };
    work.claim(Job::StreamGroup(planned.group), "")?;
    work.request_inactive_branches(plan);
    let declarator = Declarator::parse(&format!("cudaStream_t {}", work.string("name")?))
        .map_err(|why| RefusalReason::new(node.position(), why, "correct the rule's `name`"))?;
    let Some(stream) = work.provide(node, &Request { declarator, supplier: plan })? else {
        return Err(RefusalReason::by_hand(
            node.position(),
            "no function around this can be passed a stream",
        ));
    };
    work.add_constructor_waits(plan)?;
    if work.claim(Job::Group(format!("stream boundaries {}", planned.group)), "")? {
        for boundary in plan.boundaries.iter().filter(|it| it.group == planned.group) {
            let function = boundary.node.enclosing_function().and_then(Node::entity);
            let expression = function.and_then(|it| plan.get_scope().get_stream_expression(it));
            let variable = plan.get_variable(boundary.stream_user).map_err(create_obstacle)?;
            let name = variable.map(Node::word).or(expression).map(str::to_owned);
            let name = name.map_or_else(|| work.string("name"), Ok)?;
            work.add_boundary_bridges(boundary, &name)?;
        }
    }
    let mut statements = Statements::default();
    if node.launch().is_none() {
        work.set_call_stream(&planned, &stream, &mut statements)?;
    }
    work.keep_order(&planned, &stream, &mut statements)?;
    for (when, texts) in [When::Before, When::After].into_iter().zip(statements) {
        if !texts.is_empty() {
            work.add_statement(node, when, Text::join(texts, "\n"), false)?;
        }
    }
    work.bound.push(("passed", Bound::Text(stream)));
    Ok(())
}

impl<'p> OpContext<'_, 'p> {
    /// Work in an inactive `#if` branch is ordered too, so those that name any are parsed.
    fn request_inactive_branches(&mut self, plan: &StreamPlan<'p>) {
        if std::mem::replace(&mut self.registry.has_requested_stream_branches, true) {
            return;
        }
        let program = self.run.program;
        let work = ReachingNodes::compute(
            program.nodes_of(Kind::Call).chain(program.nodes_of(Kind::Launch)).filter(|node| {
                node.launch().is_some()
                    || node.callees().iter().any(|it| {
                        it.is(SymbolFlag::System) && it.qualified_name().starts_with("cu")
                    })
            }),
        );
        let may_queue_work = |word: &str| {
            let rest = word.strip_prefix("cuda").or(word.strip_prefix("cu"));
            let mut bodies = program.symbols_named(word).flat_map(|it| it.entity().bodies());
            rest.is_some_and(|rest| WORK_PREFIXES.iter().any(|it| rest.starts_with(it)))
                || word == "thrust"
                || bodies.any(|it| work.is_reached_by(it))
        };
        self.registry.unread_branches.extend(program.filter_skipped_words(may_queue_work));
        // A library that only such a branch calls may queue work too.
        let callers = CallerGraph::build(plan.get_moved_operations()).functions;
        let callees = find_callees(callers.iter().flat_map(|it| it.bodies()));
        let functions = callers.union(&callees).filter(|it| it.execution_space() == "host");
        let bodies = functions.flat_map(|it| it.definitions());
        self.registry.unread_branches.extend(bodies.flat_map(builds::find_unparsed_text));
    }
}
