//! The fields that code inserted beside a launch needs: where it runs, and whether its grid is empty.

use super::{Fact, FactKind};
use crate::includes::{can_include_runtime, is_compiled_as_c, is_unconditional};
use cudaxform_analysis::builds;
use cudaxform_analysis::calls::ReachingNodes;
use cudaxform_analysis::control_flow::syntax::find_enclosing_directives;
use cudaxform_analysis::cuda::kernel::get_fixed_extent;
use cudaxform_analysis::cuda::last_error::{self, ErrorUse};
use cudaxform_analysis::cuda::streams::{is_transfer, queues_work};
use cudaxform_facts::{Kind, Node, NodeFlag, Number, Program, Symbol, SymbolFlag, TypeKind};

/// An exception may not leave an OpenMP region either.
pub fn is_in_noexcept(code: Node<'_>) -> bool {
    find_enclosing_directives(code)
        .any(|(_, words)| matches!(words[..], [_, b"pragma", b"omp", ..]))
        || code.enclosing_body().and_then(Node::symbol).is_some_and(|it| it.is(SymbolFlag::NoThrow))
}

pub fn describe_error_use(launch: Node<'_>) -> Option<&'static str> {
    let instances = launch.find_nodes_at_same_location().filter(|twin| twin.is_most_instantiated());
    let uses: Vec<_> = instances.map(last_error::classify_launch_error).collect();
    match uses.iter().flatten().max()? {
        ErrorUse::Handled => Some("handled"),
        _ if uses.contains(&Some(ErrorUse::Discarded)) => Some("discarded"),
        _ => uses.iter().all(Option::is_some).then_some("fatal"),
    }
}

/// Returns the constructors that `call` may run, if it is of a factory of the standard library.
fn find_constructors(call: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let is_factory = call.kind() == Kind::Call
        && call.symbol().is_some_and(|it| {
            ["std::make_shared", "std::make_unique"].contains(&it.qualified_name())
        });
    let types = is_factory.then(|| call.ty().get_components()).into_iter().flatten();
    let symbols = types
        .filter_map(|it| it.get_class_name())
        .flat_map(move |it| call.program.symbols_named(it));
    symbols.flat_map(|it| it.entity().bodies())
}

/// Whether the definition `function` launches or computes with a library, or has several calls that
/// lead to work and can include CUDA's headers.
pub fn directs_work(function: Node<'_>) -> bool {
    struct Work(ReachingNodes);
    let program = function.program;
    let nodes = [Kind::Call, Kind::Launch].into_iter().flat_map(|kind| program.nodes_of(kind));
    let work = program
        .memoize_global(|| Work(ReachingNodes::compute(nodes.filter(|&it| queues_work(it)))));
    let instances = function.find_nodes_at_same_location().filter_map(Node::body);
    !is_compiled_as_c(function)
        && instances.into_iter().any(|body| {
            let factories = body
                .subtree()
                .filter(|&it| find_constructors(it).any(|it| work.0.is_reached_by(it)));
            let calls: Vec<_> = work.0.find_in(body).chain(factories).collect();
            calls.iter().any(|&it| queues_work(it) && !is_transfer(it))
                || calls.len() > 1 && can_include_runtime(body)
        })
}

/// Whether `value` is positive for each count from 0 that it may be computed from, as
/// `(count - 1) / 256 + 1` is.
fn is_incremented_quotient(value: Node<'_>) -> bool {
    let sum = value.ignore_parentheses_and_casts();
    let sum = sum.get_initializer_if_unmodified().map_or(sum, Node::ignore_parentheses_and_casts);
    let is_at_least = |node: Option<Node<'_>>, minimum| matches!(node.and_then(Node::constant), Some(Number::Integer(it)) if it >= minimum);
    let quotient = sum.operand(0).map(Node::ignore_parentheses_and_casts);
    sum.word() == "+"
        && is_at_least(sum.operand(1), 1)
        && quotient.is_some_and(|it| it.word() == "/" && is_at_least(it.operand(1), 2))
}

/// Whether dimension `axis` of the grid or the block in `slot` is a positive constant in each instance and build.
fn is_positive(launch: Node<'_>, slot: usize, axis: usize) -> bool {
    launch.find_nodes_at_same_location().filter(|twin| twin.is_most_instantiated()).all(|twin| {
        twin.launch().is_some_and(|launch| {
            let is_quotient = |grid: Node<'_>| {
                axis == 0
                    && grid.written().ty().is_number()
                    && is_incremented_quotient(grid)
                    && builds::find_variants(grid).unparsed.is_empty()
            };
            matches!(get_fixed_extent(launch, slot, axis), Some(1..))
                || launch.slot(slot).is_some_and(is_quotient)
        })
    })
}

/// The comparison that holds if `dimension` converts to 0.
fn get_zero_test(dimension: Node<'_>) -> &'static str {
    if dimension.ty().shape() == TypeKind::Floating { "< 1" } else { "== 0" }
}

impl Fact {
    /// A launch with a constant grid is empty if its block is, as in `<<<1, count>>>`.
    fn get_tested_slot(&self) -> usize {
        let node = self.node();
        let block = node.launch().and_then(|it| it.slot(1));
        usize::from(
            node.kind() == Kind::Launch
                && !node.get_primary_token().in_macro()
                && node
                    .launch()
                    .and_then(|it| it.slot(0))
                    .is_some_and(|it| it.written().constant().is_some())
                && is_positive(node, 0, 0)
                && block.is_some_and(|it| self.is_repeatable(it)),
        )
    }

    /// Code that tests whether the launch's grid has no blocks. None if it always has some.
    pub(super) fn spell_empty_grid_test(&self) -> Option<String> {
        let (node, launch) = (self.node(), self.node().launch()?);
        let slot = self.get_tested_slot();
        let grid = launch.slot(slot).map(Node::written);
        // A macro's parameter may be a number in one use and a `dim3` in another.
        let own_depth = node.get_primary_token().carriers().len();
        let is_parameter = grid
            .and_then(Node::tokens)
            .is_some_and(|all| all.iter().any(|it| it.carriers().len() > own_depth));
        let axes: Vec<_> =
            (0..3).filter(|&axis| is_parameter || !is_positive(node, slot, axis)).collect();
        let test_fields = |prefix: String| {
            let tests =
                axes.iter().map(|&axis| format!("{prefix}.{} == 0", crate::text::AXES[axis]));
            Some(tests.collect::<Vec<_>>().join(" || ")).filter(|test| !test.is_empty())
        };
        if super::device::is_configured(launch) {
            return test_fields(self.spell_grid_value()?);
        }
        let grid = grid.filter(|_| !axes.is_empty())?;
        let ty = grid.as_written().ty();
        let is_dimensions = grid.ty().get_qualified_name() == "dim3" && !ty.is_dependent();
        if !is_parameter
            && grid.ty().is_number()
            && grid
                .find_nodes_at_same_location()
                .filter(|it| it.is_most_instantiated())
                .all(|it| it.ty().is_number())
        {
            return Some(format!("{} {}", self.print_expression(grid), get_zero_test(grid)));
        }
        if is_parameter && node.kind() == Kind::Launch || !is_dimensions {
            return test_fields(format!("dim3({})", self.print_expression(grid)));
        }
        let tests = axes.iter().map(|&axis| {
            let extent = Fact { sort: FactKind::Extent, part: axis as u8, ..self.expression(grid) };
            let operator = get_zero_test(extent.extent_node().unwrap_or(grid));
            format!("{} {operator}", minijinja::Value::from(extent))
        });
        Some(tests.collect::<Vec<_>>().join(" || "))
    }

    pub(super) fn spell_grid_value(&self) -> Option<String> {
        let (node, launch) = (self.node(), self.node().launch()?);
        if !super::device::is_configured(launch) {
            return Some(
                minijinja::Value::from(self.expression(launch.slot(self.get_tested_slot())?))
                    .to_string(),
            );
        }
        let pointer = node.arguments().next().filter(|&it| self.world.effects.is_pure(it))?;
        Some(match pointer.operand(0).filter(|_| pointer.word() == "&") {
            Some(object) => format!("{}.gridDim", self.print_expression(object)),
            None => format!("{}->gridDim", self.print_expression(pointer)),
        })
    }

    /// Whether the grid, evaluated again after the launch, gives the same value safely.
    pub(super) fn is_grid_repeatable(&self) -> Option<bool> {
        let launch = self.node().launch()?;
        Some(super::device::is_configured(launch) || self.is_repeatable(launch.slot(0)?))
    }

    fn is_repeatable(&self, grid: Node<'_>) -> bool {
        let (node, effects) = (self.node(), &self.world.effects);
        let names =
            || grid.subtree().filter(|it| it.kind() == Kind::Name).filter_map(Node::variable);
        let is_shared_with_kernel = |variable: Symbol<'_>| {
            let is_passed = node
                .arguments()
                .any(|it| it.variable() == Some(variable) && it.ty().shape() == TypeKind::Pointer);
            is_passed
                || variable.declaration_near(grid).is_some_and(|it| it.memory_space().is_some())
        };
        let is_written = |variable: Symbol<'_>| {
            variable.mentions_in(node).any(|it| {
                it.is(NodeFlag::Expression)
                    && it.accessed_part().parent().is_some_and(Node::is_write)
            })
        };
        effects.is_pure(grid) && !names().any(|it| is_shared_with_kernel(it) || is_written(it))
    }
}

/// Returns the header through which the program of `node` already uses NVTX's C interface.
pub fn find_nvtx_header(node: Node<'_>) -> Option<String> {
    struct NvtxIncludes(Vec<cudaxform_facts::NodeId>);
    let (program, file) = (node.program, node.position().file);
    // The project's header defines the functions away in some builds, and includes NVTX in the others.
    let mut stubs = program.find_macro_definitions(b"nvtxRangePushA");
    if let Some(stub) = stubs.find(|it| {
        it.file != file && !it.source.system && program.are_compiled_together(it.file, file)
    }) {
        let path = crate::scope::get_relative_path(&node.source().path, &stub.source.path);
        return (!stub.source.cuda).then(|| format!("\"{path}\""));
    }
    let is_nvtx =
        |it: Symbol<'_>| it.name().ends_with("nvToolsExt.h") && !it.qualified_name().is_empty();
    let includes = program.nodes_of(Kind::Include).filter(|it| it.symbol().is_some_and(is_nvtx));
    let includes = program.memoize_global(|| NvtxIncludes(includes.map(|it| it.id).collect()));
    let includes = || includes.0.iter().map(|&id| program.node(id));
    // The older header needs a library, which other programs and other builds may not link.
    let is_linked = |include: &Node<'_>| {
        let parses = [file, include.position().file].map(|it| program.parses_of(it).first());
        is_unconditional(program, include.position())
            && matches!(parses, [Some(&own), Some(&other)] if program.may_link(own, other))
    };
    // Two versions of the header cannot share a translation unit.
    let include = includes()
        .find(|it| program.are_compiled_together(it.position().file, file))
        .or_else(|| includes().find(is_linked))?;
    let name = include.symbol()?.name();
    let header =
        program.file(include.symbol()?.qualified_name().into()).map(|it| program.source(it));
    Some(match header.filter(|it| !it.system && !include.word().starts_with('<')) {
        Some(copy) => {
            format!("\"{}\"", crate::scope::get_relative_path(&node.source().path, &copy.path))
        }
        None => format!("<{name}>"),
    })
}

/// Whether the project names a `min` or a `max` after `::`.
pub fn uses_qualified_min_max(program: &Program) -> bool {
    struct UsesMinMax(bool);
    let names = ["min", "max"].into_iter().flat_map(|name| program.symbols_named(name));
    let mut references = names.flat_map(Symbol::references);
    program
        .memoize_global(|| UsesMinMax(references.any(|it| it.anchor().previous().text() == "::")))
        .0
}
