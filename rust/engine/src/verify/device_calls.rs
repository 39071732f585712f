//! Finds the calls that new text makes to a function of the other execution space.
//!
//! Files of nvcc are parsed as plain C++, so clang does not report these.

use super::comparison::{Comparison, Fault, get_start};
use super::trees::get_own_token;
use crate::change::RefusalReason;
use crate::source_map::RegionKind;
use cudaxform_analysis::calls::{find_direct_calls, get_caller};
use cudaxform_analysis::cuda::space::get_execution_space;
use cudaxform_facts::{
    FileId, Kind, Node, NodeFlag, Parse, Role, Side, Symbol, SymbolFlag, SymbolKind, Tok,
};
use indexmap::IndexSet;

/// nvcc allows these in device code, though they are only `constexpr`.
const UTILITIES: [&str; 3] = ["std::forward", "std::initializer_list::", "std::move"];

/// nvcc has device code for the functions of these headers, which say nothing of that. Of their
/// templates, which promote integer and mixed arguments, it has only `pow`.
const MATH_HEADERS: [&str; 2] = ["cmath", "std_abs.h"];

/// A new call whose callee is not known to exist where the caller runs.
pub struct DeviceCall {
    /// Whether it is the device, and not the host, that may lack the callee.
    pub is_on_device: bool,
    /// The qualified name and the signature of a library's function, whose execution space takes
    /// another parse to tell. None for a function of the project.
    pub library_callee: Option<(String, String)>,
    pub(super) fault: Fault,
}

/// `is_constexpr_relaxed` stands for nvcc's `--expt-relaxed-constexpr`.
pub fn is_device_callable(function: Symbol<'_>, is_constexpr_relaxed: bool) -> bool {
    let is_utility = UTILITIES.iter().any(|name| function.qualified_name().starts_with(name));
    function.is(SymbolFlag::DeviceCallable)
        || (is_in_math_header(function) && !is_promoting_template(function))
        || (function.is(SymbolFlag::Constexpr) && (is_constexpr_relaxed || is_utility))
}

fn is_in_math_header(function: Symbol<'_>) -> bool {
    let header = function.program.source(function.position().file);
    header.system && header.path.file_name().is_some_and(|name| MATH_HEADERS.contains(&name))
}

fn is_promoting_template(function: Symbol<'_>) -> bool {
    function.is(SymbolFlag::Template) && function.name() != "pow" && is_in_math_header(function)
}

/// Whether the compiler needs the value of `call`, and so emits no call.
fn is_constant_expression(call: Node<'_>) -> bool {
    let is_required = |outer: Node<'_>| match outer.kind() {
        Kind::Variable => outer.attributes().iter().any(|it| it.text == "constexpr"),
        Kind::If => outer.anchor().next().text() == "constexpr",
        Kind::Label | Kind::Declaration => true,
        _ => false,
    };
    let context = call.ancestors().find(|outer| !outer.is(NodeFlag::Expression));
    !call.value_text().is_empty() && context.is_some_and(is_required)
}

/// Whether host code, and whether device code, calls the function around `node`.
fn find_calling_sides(node: Node<'_>) -> (bool, bool) {
    let (mut functions, mut next) = (IndexSet::<_>::from_iter(get_caller(node)), 0);
    let (mut on_host, mut on_device) = (false, false);
    while let Some(&function) = functions.get_index(next) {
        next += 1;
        for call in find_direct_calls(function).filter(|it| it.is_most_instantiated()) {
            match get_execution_space(call.as_written()) {
                "host" => on_host = true,
                "host-device" => functions.extend(get_caller(call)),
                _ => on_device = true,
            }
        }
    }
    (on_host, on_device)
}

/// For each side that evaluates `call`, whether it is the device.
fn list_calling_sides(call: Node<'_>, is_device_parse: bool) -> Vec<bool> {
    let mut expressions = std::iter::once(call).chain(call.ancestors());
    let is_unevaluated = |node: Node<'_>| {
        node.kind() == Kind::Unevaluated
            || (node.is(NodeFlag::Expression) && node.role() == Role::Other)
    };
    let written = call.as_written();
    if expressions.any(is_unevaluated)
        || is_constant_expression(call)
        || written.enclosing_body().is_none()
    {
        return Vec::new();
    }
    // A macro that is defined for the host alone may pass the call on as its argument.
    let edges = call.anchor().all_edges(Side::Begin).into_iter().map(|edge| edge.at);
    let positions = edges.chain(call.anchor().spelling()).chain([call.position()]);
    let mut conditions =
        positions.flat_map(|at| call.program.source(at.file).conditions_at(at.offset));
    let is_for_host =
        !is_device_parse && conditions.any(|it| it.expression.contains("__CUDA_ARCH__"));
    let is_template = call.is(NodeFlag::InTemplateDefinition);
    let (on_host, on_device) = match get_execution_space(written) {
        "host" => (!is_template, false),
        // A template's instance may be used by one side alone.
        "host-device" if is_template => (false, false),
        "host-device" if call.is(NodeFlag::Instance) => find_calling_sides(written),
        "host-device" => (true, true),
        _ => (false, true),
    };
    let sides = [(true, on_device && !is_for_host), (false, on_host && !is_device_parse)];
    sides.into_iter().filter_map(|(is_device, calls)| calls.then_some(is_device)).collect()
}

/// Whether `node` names a variable in host memory, and needs more than the value of a constant.
fn reads_host_memory(node: Node<'_>) -> bool {
    let variable =
        node.symbol().filter(|it| node.kind() == Kind::Name && it.kind() == SymbolKind::Variable);
    let is_bound =
        node.role() == Role::Argument && node.ty().is_number() && !node.is(NodeFlag::Loaded);
    variable.is_some_and(|variable| {
        !variable.is(SymbolFlag::Local)
            && !variable.is(SymbolFlag::System)
            && (is_bound || !node.ty().is_const())
            && variable.entity().declarations().all(|it| it.memory_space().is_none())
    })
}

/// False where the name or the header of a library's function shows that the host has it.
fn may_be_device_only(function: Symbol<'_>) -> bool {
    let (name, header) = (function.name(), &function.program.source(function.position().file).path);
    let is_host_api =
        ["cu", "nv"].iter().any(|it| name.starts_with(it)) && !name.starts_with("curand");
    name.starts_with("__")
        || !(is_host_api
            || header.starts_with("/usr/include") && !header.as_str().contains("/crt/"))
}

impl<'p> Comparison<'p> {
    /// `root` is a tree of the result, in the unit whose first parse is `old`.
    pub fn find_device_calls(
        &mut self,
        old: &Parse,
        root: Node<'p>,
        is_device_parse: bool,
        is_constexpr_relaxed: bool,
    ) -> Vec<DeviceCall> {
        let mut calls = Vec::new();
        for call in root
            .subtree()
            .filter(|node| matches!(node.kind(), Kind::Call | Kind::Operator | Kind::Construct))
        {
            let Some(callee) = call.symbol().filter(|symbol| symbol.kind() == SymbolKind::Function)
            else {
                continue;
            };
            // Without a file, it is a built-in function that the dialect declares.
            if callee.position().file == FileId::NONE {
                continue;
            }
            let name = call.child(Role::Callee).unwrap_or(call);
            let mut suspects =
                self.find_callee_authors(get_own_token(name).unwrap_or(name.anchor()));
            // A new type of an argument may have selected this overload.
            if is_promoting_template(callee) {
                let declarations =
                    call.subtree().filter_map(|it| it.symbol()?.declaration_near(it));
                let variables = declarations.filter(|it| it.kind() != Kind::Function);
                let tokens =
                    variables.chain([call]).filter_map(Node::tokens).flat_map(|all| all.iter());
                suspects.extend(tokens.flat_map(|token| self.find_callee_authors(token)));
            }
            if suspects.is_empty() {
                continue;
            }
            let (name, is_library) = (callee.qualified_name(), callee.is(SymbolFlag::System));
            let space = || callee.entity().execution_space();
            for is_on_device in list_calling_sides(call, is_device_parse) {
                let may_be_missing = match is_on_device {
                    true => {
                        !is_device_callable(callee, is_constexpr_relaxed)
                            && (is_library || space() == "host")
                    }
                    false if is_library => may_be_device_only(callee),
                    false => space() == "device",
                };
                if !may_be_missing {
                    continue;
                }
                let [own, other] =
                    if is_on_device { ["device", "host"] } else { ["host", "device"] };
                let caller = call.as_written().enclosing_function().map_or("", Node::word);
                let reason = format!(
                    "the new text calls the {other} function `{name}` from the {own} code of `{caller}`"
                );
                let remedy = format!(
                    "call a `__{own}__` function, or narrow the rule to {other} code with `where`"
                );
                let position = self.locate(call.position()).unwrap_or(get_start(old));
                calls.push(DeviceCall {
                    is_on_device,
                    library_callee: is_library
                        .then(|| (name.to_owned(), callee.signature().to_owned())),
                    fault: Fault {
                        obstacle: RefusalReason::new(position, reason, remedy),
                        suspects: suspects.clone(),
                    },
                });
            }
        }
        let variables = root.subtree().filter(|&node| {
            reads_host_memory(node) && list_calling_sides(node, is_device_parse).contains(&true)
        });
        for name in variables {
            // A call that binds a reference to a constant is new, even if the name is not.
            let call = name
                .parent()
                .and_then(|parent| parent.child(Role::Callee))
                .filter(|_| name.ty().is_const());
            let anchors = call.into_iter().chain([name]).map(Node::anchor);
            let suspects: Vec<_> = anchors.flat_map(|it| self.find_callee_authors(it)).collect();
            let reason =
                format!("the new text needs the host variable `{}` in device code", name.word());
            let position = self.locate(name.position()).unwrap_or(get_start(old));
            let obstacle = RefusalReason::new(
                position,
                reason,
                "pass its value, as in `+name` for a constant",
            );
            let fault = (!suspects.is_empty()).then_some(Fault { obstacle, suspects });
            calls.extend(fault.map(|fault| DeviceCall {
                is_on_device: true,
                library_callee: None,
                fault,
            }));
        }
        calls
    }

    /// The changes that wrote the name of a callee. Renaming a function makes no new call.
    fn find_callee_authors(&mut self, name: Tok<'p>) -> Vec<usize> {
        let provenance = self.new_tokens.trace(name.span());
        let regions = self.get_regions(provenance).iter();
        let regions = regions.map(|&id| self.edits.source_map.get_region(id)).filter(|region| {
            match region.kind {
                RegionKind::Rename => self.edits.is_retyping(region),
                RegionKind::Splice => false,
                _ => provenance.id.is_none(),
            }
        });
        regions.flat_map(|region| region.changes.iter().copied()).collect()
    }
}
