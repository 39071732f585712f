//! Recognises expressions for a thread's rank, its warp and the active lanes.

use crate::cuda::collective::get_group_name;
use crate::cuda::kernel::WARP_SIZE;
use cudaxform_facts::{Kind, Node, Number, Symbol, SymbolFlag};

pub fn integer(number: Number) -> Option<i128> {
    if let Number::Integer(integer) = number { Some(integer) } else { None }
}

/// Whether a lane mask comes from a vote of the running lanes, and so names no lane that exited.
pub fn names_active_lanes(mask: Node<'_>) -> bool {
    let mask = mask.ignore_parentheses_and_casts();
    let is_vote = |callee: Symbol<'_>| {
        callee.is(SymbolFlag::System)
            && matches!(callee.name(), "__activemask" | "__ballot_sync" | "__match_any_sync")
    };
    mask.symbol().is_some_and(is_vote)
        || mask.get_initializer_if_unmodified().is_some_and(names_active_lanes)
}

/// The thread's index in its block, or if `spans_blocks` in a row of such blocks.
pub fn is_rank(node: Node<'_>, spans_blocks: bool) -> bool {
    let is_rank = |part| is_rank(part, spans_blocks);
    let node = node.ignore_parentheses_and_casts();
    let names = |part: Node<'_>, word| part.subtree().any(|name| name.word() == word);
    let is_stride = |part: Node<'_>| {
        part.ignore_parentheses_and_casts().word() == "*" && names(part, "blockDim")
    };
    match (node.kind(), node.operand(0), node.operand(1)) {
        (Kind::Member, Some(object), _) => node.word() == "x" && object.word() == "threadIdx",
        (Kind::Binary, Some(a), Some(b)) if spans_blocks && node.word() == "+" => {
            (is_stride(a) && is_rank(b)) || (is_stride(b) && is_rank(a))
        }
        (Kind::Call, ..) => {
            names(node, "thread_rank") && get_group_name(node).ends_with("thread_block")
        }
        _ => node.get_initializer_if_unmodified().is_some_and(is_rank),
    }
}

/// `rank / 32`, `rank >> 5` or `rank < 64`.
pub fn numbers_warps(node: Node<'_>, spans_blocks: bool) -> Option<bool> {
    let (rank, by) = (node.operand(0)?, node.operand(1)?);
    let by = if by.ignore_parentheses_and_casts().word() == "warpSize" {
        WARP_SIZE
    } else {
        integer(by.constant()?)?
    };
    let is_whole = match node.word() {
        "/" | "<" | ">=" => by % WARP_SIZE == 0,
        "<=" | ">" => (by + 1) % WARP_SIZE == 0,
        ">>" => by >= 5,
        _ => false,
    };
    Some(is_whole && is_rank(rank, spans_blocks))
}
