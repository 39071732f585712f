//! The waits and events that keep work in order after it has moved to another stream.

use super::insert::add_helper;
use super::stream_argument::{Statements, format_checked_call};
use super::{Job, OpContext, OpResult};
use crate::change::{Intent, Rank, RefusalReason, When};
use crate::fields::{is_in_noexcept, select_wait_check};
use crate::includes::sees_runtime;
use crate::text::Text;
use cudaxform_analysis::Answer;
use cudaxform_analysis::control_flow::syntax::get_evaluated_nodes;
use cudaxform_analysis::cuda::checks::{Check, get_checking_wrapper_of_any_build};
use cudaxform_analysis::cuda::last_error::{ErrorUse, classify_launch_error};
use cudaxform_analysis::cuda::space::get_execution_space;
use cudaxform_analysis::cuda::status::{RUNTIME_STATUS, get_status_type, is_in_teardown};
use cudaxform_analysis::cuda::streams::{Boundary, Move, StreamPlan};
use cudaxform_analysis::cuda::wait::waits_for_other_block;
use cudaxform_facts::{Kind, Node, Program};

/// The helpers are valid C and C++.
const SYNCHRONIZE_HELPER: &str = "\
#ifndef CUDAXFORM_SYNCHRONIZE
#define CUDAXFORM_SYNCHRONIZE
// Waits for `stream`. Returns `status` if that is an error, and otherwise the result of the wait.
static inline cudaError_t cudaxform_synchronize(cudaError_t status, cudaStream_t stream) {
    const cudaError_t result = cudaStreamSynchronize(stream);
    return status != cudaSuccess ? status : result;
}
#endif";
const EVENT_HELPER: &str = "\
#ifndef CUDAXFORM_ORDER_STREAMS
#define CUDAXFORM_ORDER_STREAMS
// Makes later work on `second` wait for the work that is now on `first`.
static inline void cudaxform_order_streams(cudaStream_t first, cudaStream_t second) {
    cudaEvent_t event;
    if (cudaEventCreateWithFlags(&event, cudaEventDisableTiming) != cudaSuccess) {
        cudaStreamSynchronize(first);
        return;
    }
    cudaEventRecord(event, first);
    cudaStreamWaitEvent(second, event, 0);
    cudaEventDestroy(event);
}
#endif";

/// A bridge is a statement, so it cannot come between two calls in one expression.
fn check_statement(other_call: Option<Node<'_>>) -> OpResult {
    let reason =
        "this call may queue work, in the same statement as work that would move to another stream";
    other_call.map_or(Ok(()), |call| {
        Err(RefusalReason::new(call.position(), reason, "give it a statement of its own"))
    })
}

/// Whether device code has a loop that the host may have to end, by a write after the launch.
fn has_device_wait(program: &Program) -> bool {
    struct HasDeviceWait(bool);
    let loops = program.nodes_of(Kind::Loop).filter(|it| it.is_most_instantiated());
    let mut loops = loops.filter(|&it| !get_execution_space(it).starts_with("host"));
    program
        .memoize_global(|| HasDeviceWait(loops.any(|it| waits_for_other_block(it) != Answer::No)))
        .0
}

impl<'p> OpContext<'_, 'p> {
    pub(super) fn keep_order(
        &mut self,
        planned: &Move<'p>,
        stream: &str,
        statements: &mut Statements<'p>,
    ) -> OpResult {
        let (node, bridge) = (self.node, self.string("bridge")?);
        // A kernel that polls memory may wait for the host, which must then not wait for it.
        let needs_bridge = planned.earlier_work.or(planned.later_work).is_some();
        let uses_events = bridge == "event" || needs_bridge && has_device_wait(node.program);
        if !matches!(bridge.as_str(), "" | "synchronize" | "event" | "refuse") {
            let reason = format!("`bridge` is `{bridge}`");
            return Err(RefusalReason::new(
                node.position(),
                reason,
                "set it to `synchronize`, `event` or `refuse`",
            ));
        }
        if let Some(other) =
            planned.earlier_work.or(planned.later_work).filter(|_| bridge == "refuse")
        {
            let reason =
                format!("the default stream orders this with work that would move to `{stream}`");
            let remedy = "put both on one stream, or set `bridge` to `event`";
            return Err(RefusalReason::new(other.position(), reason, remedy));
        }
        if planned.earlier_work.is_some() {
            check_statement(planned.earlier_call)?;
            let bridge = self.format_bridge(node, ("0", stream), uses_events);
            match planned.bridge_anchor {
                Some(anchor) => self.add_statement(anchor, When::Before, bridge, false)?,
                None => statements[When::Before as usize].insert(0, bridge),
            }
        }
        if let Some(anchor) =
            planned.bridge_anchor.filter(|_| !planned.blocks_host && planned.later_work.is_some())
        {
            let bridge = self.format_bridge(node, (stream, "0"), uses_events);
            return self.add_statement(anchor, When::After, bridge, false);
        }
        let must_wait = planned.blocks_host || planned.later_work.is_some() && !uses_events;
        let returns_status = get_status_type(node) == Some(RUNTIME_STATUS);
        if must_wait && returns_status && get_checking_wrapper_of_any_build(node).is_some() {
            let wait = format!("cudaStreamSynchronize({stream})").into();
            statements[When::After as usize].push(format_checked_call(node, wait));
            return Ok(());
        }
        match node.tokens().filter(|_| must_wait && returns_status && node.result_used()) {
            Some(tokens) => {
                let text = Text::from("cudaxform_synchronize(")
                    .then(Text::code(node, false))
                    .then(format!(", {stream})"));
                self.add_intent(Intent::Replace {
                    tokens,
                    home: node.get_primary_token(),
                    text,
                    rank: Rank::Slot,
                });
                add_helper(self, node, "", SYNCHRONIZE_HELPER.to_owned());
                Ok(())
            }
            None if must_wait || planned.later_work.is_some() => {
                check_statement(planned.later_call)?;
                statements[When::After as usize].push(self.format_bridge(
                    node,
                    (stream, "0"),
                    !must_wait,
                ));
                Ok(())
            }
            None => Ok(()),
        }
    }

    fn format_bridge(
        &mut self,
        node: Node<'p>,
        (first, second): (&str, &str),
        uses_events: bool,
    ) -> Text<'p> {
        let text = if uses_events {
            add_helper(self, node, "", EVENT_HELPER.to_owned());
            format!("cudaxform_order_streams({first}, {second});")
        } else {
            format_wait(node, first)
        };
        text.into()
    }

    pub(super) fn add_boundary_bridges(
        &mut self,
        boundary: &Boundary<'p>,
        stream: &str,
    ) -> OpResult {
        let bridge = self.string("bridge")?;
        if bridge == "refuse" {
            let reason = format!(
                "the callers of this function would not order this with their work on `{stream}`"
            );
            return Err(RefusalReason::new(
                boundary.node.position(),
                reason,
                "put it on that stream, or set `bridge` to `event`",
            ));
        }
        let uses_events = bridge == "event" || has_device_wait(boundary.node.program);
        let sides = [
            (boundary.is_first, When::Before, (stream, "0")),
            (boundary.is_last, When::After, ("0", stream)),
        ];
        for (_, when, streams) in sides.into_iter().filter(|(is_needed, ..)| *is_needed) {
            let text = self.format_bridge(boundary.node, streams, uses_events);
            self.add_statement(boundary.node, when, text, false)?;
        }
        Ok(())
    }

    pub(super) fn add_constructor_waits(&mut self, plan: &StreamPlan<'p>) -> OpResult {
        for constructor in plan.get_waiting_constructors() {
            if let Some(exit) =
                get_evaluated_nodes(constructor).find(|it| it.kind() == Kind::Return)
            {
                let reason = "this constructor may return with work on the default stream, which the entry would not wait for";
                return Err(RefusalReason::new(
                    exit.position(),
                    reason,
                    "call `cudaStreamSynchronize(0)` before it returns",
                ));
            }
            if self.claim(Job::ConstructorWait(constructor.id), "")? {
                let wait = format_wait(constructor.body().unwrap_or(constructor), "0");
                self.add_inside(constructor, When::After, wait.into())?;
                let user = constructor.position();
                if !sees_runtime(constructor.program, user) {
                    self.add_intent(Intent::Include {
                        user,
                        header: "<cuda_runtime.h>".to_owned(),
                    });
                }
            }
        }
        Ok(())
    }
}

/// Returns a wait for `stream` in the project's check, unless the program ignores or handles the
/// errors of `node`.
fn format_wait(node: Node<'_>, stream: &str) -> String {
    let is_ignored =
        get_status_type(node).is_some() && get_checking_wrapper_of_any_build(node).is_none();
    let is_tolerated = classify_launch_error(node).is_some_and(|it| it != ErrorUse::Fatal);
    let may_fail = !(is_ignored || is_tolerated || is_in_noexcept(node) || is_in_teardown(node));
    match select_wait_check(node).filter(|it| may_fail && it.header.is_none()).map(|it| it.check) {
        Some(Check { name, suffix, .. }) => {
            format!("{name}(cudaStreamSynchronize({stream}){suffix});")
        }
        None => format!("cudaStreamSynchronize({stream});"),
    }
}
