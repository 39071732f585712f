//! Launches in a branch for an optional library that is not installed.

use crate::bridge::*;
use crate::{Node, Parse};

/// Whether clang gave up on a launch only for want of that library, and its text alone shows that
/// it gives the kernel that `name` names one argument for each parameter.
pub(super) fn is_plain_launch<'p>(name: Node<'p>, broken: Node<'p>) -> bool {
    let is_whole = || {
        let [kernel] = name.named_functions()[..] else { return None };
        let (list, written) = (broken.list()?, name.tokens()?);
        let is_launch = written.first == broken.tokens()?.first
            && written.last.next().text() == "<<<"
            && list.open.previous().text() == ">>>";
        Some(is_launch && list.pack.is_none() && list.items.len() == kernel.entity().arity()?)
    };
    let program = name.program;
    let parses = program.parses_of(name.position().file).iter();
    let (branches, built): (Vec<&Parse>, Vec<_>) =
        parses.map(|&parse| &program.parses[parse]).partition(|parse| parse.speculative);
    name.kind() == Kind::Name
        && is_whole() == Some(true)
        && built.iter().all(|parse| parse.errors.is_empty())
        && branches.iter().any(|parse| !parse.missing_headers.is_empty())
}
