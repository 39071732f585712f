//! Why an operation cannot move to a stream.

use super::library::{LibraryEffect, classify_call, get_callee_name};
use cudaxform_facts::{Node, Position, SymbolFlag};

#[derive(Clone)]
pub struct Obstacle {
    pub location: Position,
    pub reason: String,
    pub remedy: String,
}

impl Obstacle {
    pub(super) fn new(node: Node<'_>, reason: impl Into<String>, remedy: &str) -> Obstacle {
        Obstacle { location: node.position(), reason: reason.into(), remedy: remedy.to_owned() }
    }

    pub(super) fn by_hand(node: Node<'_>, reason: impl Into<String>) -> Obstacle {
        Obstacle::new(
            node,
            reason,
            "give the work a stream by hand, or skip it with `// cudaxform: ignore`",
        )
    }

    /// For a stream that the user can name.
    pub(super) fn unnamed_stream(node: Node<'_>, reason: String) -> Obstacle {
        Obstacle::new(
            node,
            reason,
            "set `entry` to this function and `stream` to the expression of its stream",
        )
    }

    /// `call` may change the current device, after which `stream` cannot be used.
    pub(super) fn device_change(call: Node<'_>, stream: &str) -> Obstacle {
        let is_known = |it: cudaxform_facts::Symbol<'_>| {
            it.is(SymbolFlag::System) && classify_call(call, it) != LibraryEffect::Unknown
        };
        if call.symbol().is_some_and(is_known) {
            let reason =
                format!("this call may change the device, and {stream} belongs to one device");
            return Obstacle::by_hand(call, reason);
        }
        let name = get_callee_name(call);
        let reason = format!(
            "`{name}` is not in view and may change the device, and {stream} belongs to one device"
        );
        let remedy = format!(
            "if it leaves the current device as it is, add it to `keeps_device`: `--with keeps_device='{name}'`"
        );
        Obstacle::new(call, reason, &remedy)
    }
}
