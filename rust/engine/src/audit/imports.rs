//! With one file in view: launches through an address that another file supplies.

use crate::change::RefusalReason;
use crate::rules::{On, Property, Rule};
use crate::run::Run;
use cudaxform_facts::{Kind, Node, SymbolFlag};

/// The linker compares neither the type of a variable nor that of a result. So the other file
/// could change the kernel's parameters while this one launches it with the old arguments.
pub fn find_imported_launch(run: &Run<'_>, rule: &Rule) -> Option<RefusalReason> {
    let changes_parameters = matches!(rule.on, On::Kernel | On::Function | On::Param)
        && rule.has_op_with(Property::ChangesParameters);
    if !(run.scope.one_file && changes_parameters) {
        return None;
    }
    let mut launches = run.program.launches().filter(|launch| launch.kernel().is_none());
    let name = launches.find_map(|launch| find_import(launch.callee()?))?;
    let reason = format!(
        "`{}` supplies a kernel from another file, where the rule could change its parameters",
        name.word()
    );
    Some(RefusalReason::new(
        name.position(),
        reason,
        "use the `cudaxform` command, which sees the whole project",
    ))
}

/// A name in `callee`, or in the initialiser of a local that it reads, which no file in view defines.
fn find_import(callee: Node<'_>) -> Option<Node<'_>> {
    callee.subtree().filter(|node| node.kind() == Kind::Name).find_map(|name| {
        let entity = name.entity().filter(|_| {
            name.ty().holds_function() || name == callee.ignore_parentheses_and_casts()
        })?;
        let is_import = entity.any(SymbolFlag::External)
            && !entity.any(SymbolFlag::System)
            && !entity.is_kernel()
            && entity.definitions().next().is_none();
        if is_import { Some(name) } else { find_import(name.get_initializer_if_unmodified()?) }
    })
}
