//! The fields of launches, calls, references and includes.

use super::Ty::{Bool, List, Text};
use super::common::next_statement;
use super::project_check::{
    select_call_check, select_retrying_check, select_runtime_check, select_statement_check,
};
use super::{Fact, FactKind, Ty, fields};
use crate::splice::{QUOTED_NAME, Splice};
use crate::text::Piece;
use cudaxform_analysis::calls::reaches_launch;
use cudaxform_analysis::cuda::checks::{ProjectChecks, Subject, get_wrapper};
use cudaxform_analysis::cuda::collective::{Uniformity, get_participants};
use cudaxform_analysis::cuda::last_error::{ErrorUse, starts_with_check};
use cudaxform_analysis::cuda::space::{get_execution_space, is_host_only};
use cudaxform_analysis::cuda::status;
use cudaxform_analysis::cuda::streams::{
    ThrustCall, get_handle_use, get_stream_argument, get_thrust_call, is_default_stream,
};
use cudaxform_facts::{
    Kind, Launch, Node, NodeFlag, Role, Symbol, SymbolFlag, SymbolKind, Syntax, Tok,
};
use minijinja::Value;

const EXPRESSION: Ty = Ty::Fact(FactKind::Expression);
const FUNCTION: Ty = Ty::Fact(FactKind::Function);

impl Fact {
    fn launch(&self) -> Option<Launch<'_>> {
        self.node().launch()
    }

    fn slot(&self, index: usize) -> Option<Fact> {
        Some(self.expression(self.launch()?.slot(index)?))
    }

    /// The node whose arguments are as written: a pack stays one argument.
    fn unexpanded(&self) -> Node<'_> {
        let node = self.node();
        if node.list().is_some_and(|list| list.pack.is_some()) { node.as_written() } else { node }
    }

    fn config(&self) -> Option<Value> {
        let launch = self.launch()?;
        let slots: Vec<_> = match launch.syntax {
            Syntax::Chevrons => launch
                .node
                .children_as(Role::Config)
                .take(launch.node.chevrons()?.items.len())
                .collect(),
            _ => (0..4)
                .filter_map(|slot| launch.slot(slot))
                .filter(|slot| slot.tokens().is_some())
                .collect(),
        };
        Some(self.expressions(slots))
    }

    fn quoted_name(&self) -> Option<String> {
        let plain = crate::text::Text(vec![Piece::quoted_name(self.launch()?)?]).plain();
        let splice = Splice { node: self.node, axis: Some(QUOTED_NAME) };
        Some(if self.world.splices { splice.to_string() } else { plain })
    }

    fn callee(&self) -> Option<Symbol<'_>> {
        self.node().callees().first().copied()
    }

    pub(super) fn declared_in(&self, symbol: Symbol<'_>) -> &str {
        self.world.relative(&self.world.program.source(symbol.position().file).path).as_str()
    }
}

fn statements_after(launch: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let later = std::iter::successors(launch.statement().and_then(next_statement), |&earlier| {
        next_statement(earlier)
    });
    later.take(16).take_while(|&statement| !reaches_launch(statement))
}

/// A check that only another set of macros enables or disables does not decide.
fn is_checked_in_every_build(launch: Node<'_>) -> bool {
    let twins = || launch.find_nodes_at_same_location().filter(|it| it.is_most_instantiated());
    let is_checked = |twin| starts_with_check(statements_after(twin));
    twins().all(is_checked)
        || twins().any(|it| it.is_built()) && twins().filter(|it| it.is_built()).all(is_checked)
}

fn template_arity(name: Tok<'_>) -> usize {
    if name.next().text() != "<" || name.step(2).angles() < 0 {
        return 0;
    }
    let (mut angles, mut brackets) = (1, 0);
    let inside = (2..).map(|by| name.step(by)).map_while(|token| {
        brackets += token.nesting();
        angles += if brackets == 0 { token.angles() } else { 0 };
        let goes_on = angles > 0 && brackets >= 0 && token.exists();
        goes_on.then(|| usize::from(angles == 1 && brackets == 0 && token.text() == ","))
    });
    1 + inside.sum::<usize>()
}

fn launch_bound(launch: Launch<'_>) -> Option<cudaxform_facts::Number> {
    let instance = launch.callee()?.through_addresses().instance_name();
    launch.kernel()?.entity().launch_bound(instance)
}

fn declared_later(launch: Launch<'_>) -> Option<bool> {
    let (declared, launched) = (launch.kernel()?.position(), launch.node.position());
    Some(declared.file == launched.file && declared.offset > launched.offset)
}

fields! { LAUNCH:
    "kernel": FUNCTION, Code, "The kernel that it names. Absent if it is indirect." => |f| f.named(FactKind::Function, f.launch()?.kernel()?)?;
    "indirect": Bool, Code, "It goes through a pointer or another expression." => |f| f.launch()?.kernel().is_none();
    "callee": EXPRESSION, Code, "What is launched, as written." => |f| f.expression(f.launch()?.callee()?);
    "exact_callee": Text, Code, "Code that names this very function without a call: with deduced template arguments, or cast among overloads." => |f| f.exact_callee()?;
    "quoted_name": Text, Code, "A string literal of the kernel's qualified name, or of the callee if it is indirect. In a macro that is given the name, it is made from the parameter, as `#kernel`." => |f| f.quoted_name()?;
    "args": List(&EXPRESSION), Code, "The kernel's arguments, defaulted ones too. A pack counts as one." => |f| f.expressions(f.unexpanded().launch()?.arguments());
    "config": List(&EXPRESSION), Code, "The configuration as written, packs included." => |f| f.config()?;
    "grid": EXPRESSION, Code, "The grid. Like the next three, absent where a pack or an unseen structure holds it." => |f| f.slot(0)?;
    "block": EXPRESSION, Code, "The block." => |f| f.slot(1)?;
    "shared": EXPRESSION, Code, "The bytes of dynamic shared memory." => |f| f.slot(2)?;
    "stream": EXPRESSION, Code, "The stream." => |f| f.slot(3)?;
    "on_default_stream": Bool, Code, "Its stream is a constant for the default stream, also in a variable, or as far as can be seen is not given. A configuration counts as having one if any code that may fill it sets one." => |f| f.launch()?.slot(3).map_or(f.launch()?.is_on_default_stream(), is_default_stream);
    "configuration": EXPRESSION, Code, "For `cudaLaunchKernelEx` and `cudaLaunchKernelExC`, the pointer to the configuration." => |f| f.expression(f.node().arguments().next().filter(|_| f.launch().is_some_and(super::device::is_configured))?);
    "has_attributes": Bool, Code, "That configuration may have attributes: it is no local variable, or `numAttrs` may be set." => |f| super::device::has_attributes(f.launch()?);
    "max_threads": Ty::Number, Code, "The first argument of the `__launch_bounds__` of the very instance that it launches." => |f| super::expressions::number(launch_bound(f.launch()?)?);
    "syntax": Text, Code, "`chevrons`, or the runtime function, such as `cudaLaunchKernel`." => |f| match f.launch()?.syntax {
        Syntax::Chevrons => "chevrons",
        _ => f.callee()?.name(),
    };
    "declared_after_call": Bool, Code, "The kernel is first declared further down the file, as a template allows." => |f| f.launch().and_then(declared_later).unwrap_or(false);
    "defined_in_unit": Bool, Code, "Each translation unit that has the launch also has the definition of its kernel." => |f| cudaxform_analysis::calls::is_defined_in_unit(f.launch()?)?;
    "later": List(&Ty::Fact(FactKind::Statement)), Code, "The statements that run next, up to the next launch and at most 16." => |f| f.others(FactKind::Statement, statements_after(f.node()));
    "space": Text, Code, "Where the launching code runs: `host`, `global`, `device` or `host-device`. A lambda may have its own." => |f| get_execution_space(f.node());
    "host_only": Bool, Code, "Only the host runs it: `space` is `host`, or it is under `#ifndef __CUDA_ARCH__`." => |f| is_host_only(f.node());
    "in_noexcept": Bool, Code, "Its function or lambda is `noexcept` or a destructor, or it is in an OpenMP region." => |f| super::launch_check::is_in_noexcept(f.node());
    "error_use": Text, Code, "What the next `cudaGetLastError` or `cudaPeekAtLastError` does with its error: `fatal` on every path, or on some path `discarded`, or `handled` if the program goes on, also in a caller. Absent if it may never be read." => |f| super::launch_check::describe_error_use(f.node())?;
    "is_checked": Bool, Code, "The next statement reaches a check of the last error. Statements that only synchronize or mark time may stand between." => |f| is_checked_in_every_build(f.node());
    "in_application": Bool, Code, "Each source that uses CUDA is compiled with `main`, or with a call of `exit` or `abort`." => |f| status::is_application(f.node().program);
    "checks_only_print": Bool, Code, "The project's most used check prints an error and continues." => |f| ProjectChecks::get(f.node().program).usage == ErrorUse::Reported;
    "uses_std_max": Bool, Code, "The project names a qualified `min` or `max`, which the macros of `<windows.h>` would break." => |f| super::launch_check::uses_qualified_min_max(f.node().program);
    "nvtx_header": Text, Code, "The header through which the program already uses NVTX, as an `#include` in this file would name it." => |f| super::launch_check::find_nvtx_header(f.node())?;
    "has_helper_header": Bool, Code, "The rules name a `helper_header`." => |f| f.world.has_helper_header;
    "precedes_handled_call": Bool, Code, "The next statement branches on the status of a runtime call, and the program goes on." => |f| status::precedes_handled_call(f.node());
    "may_follow_error": Bool, Code, "An earlier runtime call may have failed, and the program handles that without clearing the last error." => |f| cudaxform_analysis::cuda::last_error::may_follow_handled_error(f.node());
    "empty_grid_test": Text, Code, "Code for a condition that holds if the grid has no blocks or, where that is a constant, if the block has no threads. Absent if it always has some." => |f| f.spell_empty_grid_test()?;
    "grid_is_repeatable": Bool, Code, "The grid has no side effect, and neither the arguments nor the kernel can write what it reads." => |f| f.is_grid_repeatable()?;
    "grid_value": Text, Code, "Code for the grid or the block that this tests, also where a configuration holds it." => |f| f.spell_grid_value()?;
    "instance_name": Text, Code, "The kernel with all its template arguments, such as `step<float, 2>`. Absent unless it is a template." => |f| Some(f.launch()?.callee()?.through_addresses().instance_name()).filter(|name| !name.is_empty())?;
    "check_statement": Text, Code, "The statement, such as `CHECK_LAUNCH();`, that the project most often writes after a launch to check it." => |f| select_statement_check(f.node()).map(|it| it.check.name + &it.check.suffix)?;
    "check_name": Text, Code, "The macro or function with which the project most often checks a `cudaError_t`, if it can be used here." => |f| select_runtime_check(f.node())?.check.name;
    "check_suffix": Text, Code, "The arguments of that check after the status, such as `, __FILE__, __LINE__`." => |f| select_runtime_check(f.node())?.check.suffix;
    "check_header": Text, Code, "The header that this file lacks for `check_statement`, or else for `check_name`." => |f| select_statement_check(f.node()).or_else(|| select_runtime_check(f.node()))?.header?;
    "result_used": Bool, Code, "A runtime function's result is used." => |f| f.launch()?.syntax != Syntax::Chevrons && f.node().result_used();
}

fields! { CALL:
    "name": Text, Code, "The name of the function called. Absent for a call through a pointer." => |f| f.callee()?.name();
    "qualified_name": Text, Code, "With namespaces and classes." => |f| f.callee()?.qualified_name();
    "pasted": Bool, Code, "A macro makes the name of its callee with `##`." => |f| f.node().child(Role::Callee)?.name_token()?.spelling().is_none();
    "library_in_any_build": Bool, Code, "It calls a library's function, here or in the same instance of another build." => |f| f.node().find_nodes_at_same_location().any(|it| it.instance() == f.node().instance() && cudaxform_analysis::calls::get_library_callee(it).is_some());
    "target": FUNCTION, Code, "The function called." => |f| f.named(FactKind::Function, f.callee()?)?;
    "declared_in": Text, Code, "The file that first declares that function." => |f| f.declared_in(f.callee()?);
    "callee": EXPRESSION, Code, "What is called, as written." => |f| f.expression(f.node().child(Role::Callee)?);
    "object": EXPRESSION, Code, "The object of a method." => |f| f.expression(f.node().child(Role::Callee).filter(|callee| callee.kind() == Kind::Member)?.operand(0)?);
    "args": List(&EXPRESSION), Code, "The arguments, defaulted ones too. A pack counts as one." => |f| f.expressions(f.unexpanded().arguments());
    "type": Text, Code, "The type of the result." => |f| f.node().ty().spelling();
    "on_default_stream": Bool, Code, "It is a library's function that queues work on a stream or waits for one, and its argument for that is the default stream." => |f| get_stream_argument(f.node()).is_some_and(is_default_stream);
    "library_stream": Text, Code, "How it can be given a stream: `policy` for a Thrust algorithm that has none, `handle` for a call of cuBLAS or a similar library." => |f| match get_thrust_call(f.node()) {
        Some(ThrustCall::Movable { .. }) => "policy",
        _ => get_handle_use(f.node()).map(|_| "handle")?,
    };
    "waits_for": Text, Libraries, "`block` or `warp`, for a library function that those threads must call together." => |f| if get_participants(f.node())? == Uniformity::Block { "block" } else { "warp" };
    "split_across_branches": Bool, Code, "It is a barrier or a warp-wide call, and threads that it waits for may skip it and meet it in another." => |f| cudaxform_analysis::cuda::convergence::is_split_across_branches(f.node());
    "wrapper": Text, Code, "`CHECK`, if the statement is `CHECK(call);`." => |f| get_wrapper(f.node())?;
    "retrying_check_name": Text, Code, "Like `check_name`, if that is a macro which evaluates the call again after a failure." => |f| select_retrying_check(f.node()).filter(|it| matches!(it.check.subject, Subject::RetriedStatus(_)))?.check.name;
    "retrying_check_header": Text, Code, "The header that this file lacks for that macro." => |f| select_retrying_check(f.node())?.header?;
    "returns_status": Bool, Code, "Its result is a status code of the runtime, the driver or a CUDA library." => |f| status::get_status_type(f.node()).is_some();
    "space": Text, Code, "Where the calling code runs, as for a launch." => |f| get_execution_space(f.node());
    "in_noexcept": Bool, Code, "Its function or lambda is `noexcept` or a destructor, or it is in an OpenMP region." => |f| super::launch_check::is_in_noexcept(f.node());
    "host_only": Bool, Code, "Only the host runs it, as for a launch." => |f| is_host_only(f.node());
    "status_statement": EXPRESSION, Code, "The statement that discards its status: the call, or a `?:` that selects among calls like it. Absent in any other expression." => |f| f.expression(status::get_status_statement(f.node())?);
    "in_error_path": Bool, Code, "It is in a `catch`, or in the branch that a failed status code selects." => |f| status::is_in_error_path(f.node());
    "is_checked": Bool, Code, "The next statement checks the last error, as for a launch." => |f| is_checked_in_every_build(f.node());
    "in_teardown": Bool, Code, "A destructor, a deleter or an `atexit` handler may run it." => |f| status::is_in_teardown(f.node());
    "may_fail_normally": Bool, Code, "It fails in correct programs too, as `cudaDeviceEnablePeerAccess` does, or the program tests the pointer that it allocates or an output that had a value before." => |f| status::may_fail_normally(f.node());
    "returns_runtime_status": Bool, Code, "Its result is a `cudaError_t`." => |f| status::get_status_type(f.node()) == Some(status::RUNTIME_STATUS);
    "in_application": Bool, Code, "As for a launch." => |f| status::is_application(f.node().program);
    "checks_only_print": Bool, Code, "As for a launch." => |f| ProjectChecks::get(f.node().program).usage == ErrorUse::Reported;
    "error_use": Text, Code, "What the next `cudaGetLastError` does with its error, as for a launch." => |f| super::launch_check::describe_error_use(f.node())?;
    "check_name": Text, Code, "The macro or function with which the project most often checks a status of this type, if it can be used here." => |f| select_call_check(f.node())?.check.name;
    "check_suffix": Text, Code, "The arguments of that check after the status." => |f| select_call_check(f.node())?.check.suffix;
    "check_header": Text, Code, "The header that this file lacks for that check." => |f| select_call_check(f.node())?.header?;
    "result_used": Bool, Code, "Something uses the result; a cast to `void` counts." => |f| !status::is_discarded(f.node());
}

fields! { REFERENCE:
    "name": Text, Declaration, "The name alone." => |f| f.node().symbol()?.name();
    "qualified_name": Text, Declaration, "With namespaces and classes, such as `cudaDeviceProp::name`." => |f| f.node().symbol()?.qualified_name();
    "kind": Text, Declaration, "`type`, `enumerator`, `field` or `macro`." => |f| match f.node().symbol()?.kind() {
        SymbolKind::Enumerator => "enumerator",
        SymbolKind::Field => "field",
        SymbolKind::Macro => "macro",
        _ => "type",
    };
    "declared_in": Text, Declaration, "The file that first declares it." => |f| f.declared_in(f.node().symbol()?);
    "pasted": Bool, Code, "A macro makes its name with `##`." => |f| f.node().name_token()?.spelling().is_none();
    "library": Bool, Declaration, "A system header declares it." => |f| f.node().symbol()?.is(SymbolFlag::System);
    "type": Text, Code, "The type of a field or enumerator." => |f| Some(f.node()).filter(|node| node.is(NodeFlag::Expression))?.ty().spelling();
    "object": EXPRESSION, Code, "For a field, the expression before the `.` or `->`." => |f| f.expression(f.node().operand(0)?);
    "template_arity": Ty::Number, Code, "For a type, how many template arguments are written after it." => |f| template_arity(f.node().name_token()?);
    "expression": EXPRESSION, Code, "For a field or an enumerator, the whole of `object.field` or of the name." => |f| f.expression(Some(f.node()).filter(|node| node.is(NodeFlag::Expression))?);
    "assigned": Bool, Code, "The field is assigned, incremented or initialised here." => |f| f.node().kind() == Kind::FieldInit || f.node().parent().is_some_and(|parent| parent.is_write() && f.node().index() == 0);
}

fields! { INCLUDE:
    "name": Text, Declaration, "The header as written, without its quotes or brackets." => |f| f.node().symbol()?.name();
    "angled": Bool, Declaration, "It is written in angle brackets." => |f| f.node().word().starts_with('<');
    "path": Text, Declaration, "The file that it found." => |f| f.world.relative(Some(f.node().symbol()?.qualified_name()).filter(|path| !path.is_empty())?.into()).as_str();
}
