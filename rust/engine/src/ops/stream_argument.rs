//! Gives a library call its stream: as an argument, in an execution policy or through its handle.

use super::{OpContext, OpResult};
use crate::change::{Intent, Item, Rank, RefusalReason, When};
use crate::difference::Difference;
use crate::includes::is_compiled_as_c;
use crate::text::Text;
use cudaxform_analysis::control_flow::syntax::get_keyword;
use cudaxform_analysis::cuda::checks::get_checking_wrapper_of_any_build;
use cudaxform_analysis::cuda::streams::{
    HandleUpdate, HandleUse, Move, ThrustCall, get_copy_kind, get_handle_use, get_stream_argument,
    get_thrust_call,
};
use cudaxform_facts::{Kind, List, Node, Number, SymbolFlag, TypeKind};

const RESTORE_HELPER: &str = "\
#ifndef CUDAXFORM_RESTORE_STREAM
#define CUDAXFORM_RESTORE_STREAM
// Gives `handle` its earlier `stream`, and returns `status`.
template <class Status, class Setter, class Handle>
Status cudaxform_restore_stream(Status status, Setter set_stream, Handle &&handle, cudaStream_t stream) {
    set_stream(handle, stream);
    return status;
}
#endif";

/// By [`When`]: the new statements around an operation.
pub(super) type Statements<'p> = [Vec<Text<'p>>; 2];

/// Returns the statement `call;`, in the check that `model` has, if any.
pub(super) fn format_checked_call<'p>(model: Node<'p>, call: Text<'p>) -> Text<'p> {
    match get_checking_wrapper_of_any_build(model) {
        Some(check) => Text::from(format!("{check}(")).then(call).then(");"),
        None => call.then(";"),
    }
}

/// Returns the statements that declare a variable in `function`. A `goto` may not skip an initializer.
pub(super) fn format_declaration<'p>(
    function: Node<'p>,
    ty: &str,
    name: &str,
    value: Text<'p>,
) -> Text<'p> {
    let has_goto =
        function.subtree().any(|it| it.kind() == Kind::Jump && get_keyword(it) == "goto");
    let head =
        if has_goto { format!("{ty} {name};\n{name} = ") } else { format!("{ty} {name} = ") };
    Text::from(head).then(value).then(";")
}

fn format_variable_name(stem: &str, index: usize) -> String {
    if index == 0 { stem.to_owned() } else { format!("{stem}_{}", index + 1) }
}

/// Returns the default `end_bit` of a radix sort of CUB in terms of the type of its keys.
fn spell_end_bit(call: Node<'_>, index: usize, stream_index: usize) -> Option<Text<'_>> {
    let names =
        call.symbol().filter(|it| it.qualified_name().starts_with("cub::"))?.get_parameter_names();
    names.get(index).filter(|&&name| name == "end_bit" && index + 1 == stream_index)?;
    let keys = call.arguments().nth(2)?;
    let is_pointer = keys.ty().shape() == TypeKind::Pointer;
    let key = Text::code(keys.written(), true);
    Some(Text::from("sizeof(*").then(key).then(if is_pointer {
        ") * 8"
    } else {
        ".Current()) * 8"
    }))
}

impl<'p> OpContext<'_, 'p> {
    pub(super) fn set_call_stream(
        &mut self,
        planned: &Move<'p>,
        stream: &str,
        statements: &mut Statements<'p>,
    ) -> OpResult {
        if let Some(handle_use) = get_handle_use(self.node) {
            return self.set_handle_stream(handle_use, planned, stream, statements);
        }
        let list = self.node.list().filter(|list| list.pack.is_none()).ok_or_else(|| {
            RefusalReason::by_hand(self.node.position(), "the stream of this call may be in a pack")
        })?;
        match get_thrust_call(self.node) {
            Some(ThrustCall::Movable { policy, .. }) => {
                self.set_policy(list, policy, stream);
                Ok(())
            }
            _ => self.set_stream_argument(list, stream),
        }
    }

    fn set_handle_stream(
        &mut self,
        handle_use: HandleUse<'p>,
        planned: &Move<'p>,
        stream: &str,
        statements: &mut Statements<'p>,
    ) -> OpResult {
        let (call, HandleUse { setter, handle }) = (self.node, handle_use);
        let HandleUpdate { sets, restores, is_restored_inline, saved_index, held_index } =
            planned.handle_update;
        let mut handle_text = handle.map(|it| Text::code(it, false));
        if let Some((index, (handle, tokens))) =
            held_index.zip(handle.and_then(|it| Some((it, it.tokens()?))))
        {
            let name = format_variable_name("current_handle", index);
            let function = call.enclosing_body().unwrap_or(call);
            let declaration = format_declaration(
                function,
                &handle_use.get_type_name(),
                &name,
                Text::code(handle, false),
            );
            statements[When::Before as usize].push(declaration);
            handle_text = Some(name.as_str().into());
            let home = call.get_primary_token();
            self.add_intent(Intent::Replace { tokens, home, text: name.into(), rank: Rank::Slot });
        } else if handle.is_some_and(|handle| !self.run.effects.is_pure(handle)) {
            let reason =
                format!("the handle may have a side effect, which `{setter}` would repeat");
            let remedy = format!("call `{setter}(handle, {stream})` where the handle is obtained");
            return Err(RefusalReason::new(call.position(), reason, remedy));
        }
        let format_call = |function: &str, argument: &str| {
            let handle = handle_text.clone().map_or_else(Text::default, |it| it.then(", "));
            format_checked_call(
                call,
                Text::from(format!("{function}(")).then(handle).then(format!("{argument})")),
            )
        };
        let saved = saved_index.map(|index| format_variable_name("handle_stream", index));
        if sets {
            let getter = setter.replace("SetStream", "GetStream");
            let save = saved.iter().map(|name| {
                Text::from(format!("cudaStream_t {name};\n"))
                    .then(format_call(&getter, &format!("&{name}")))
            });
            statements[When::Before as usize].extend(save.chain([format_call(setter, stream)]));
        }
        let previous = saved.as_deref().unwrap_or("0");
        if restores && is_restored_inline {
            let Some((handle, tokens)) =
                handle_text.clone().zip(call.tokens()).filter(|_| !is_compiled_as_c(call))
            else {
                let reason = "this statement may return before the handle gets its stream back";
                return Err(RefusalReason::new(
                    call.position(),
                    reason,
                    "store the status, and test it in the next statement",
                ));
            };
            let text = Text::from("cudaxform_restore_stream(")
                .then(Text::code(call, false))
                .then(format!(", {setter}, "));
            let text = text.then(handle).then(format!(", {previous})"));
            self.add_intent(Intent::Replace {
                tokens,
                home: call.get_primary_token(),
                text,
                rank: Rank::Slot,
            });
            super::insert::add_helper(self, call, "", RESTORE_HELPER.to_owned());
        } else if restores {
            let text = format_call(setter, previous);
            statements[When::After as usize].push(text);
        }
        Ok(())
    }

    fn set_policy(&mut self, list: List<'p>, policy: Option<Node<'p>>, stream: &str) {
        let call = self.node;
        let default = Text::from("thrust::cuda::par");
        let is_device_policy = |it: Node<'_>| {
            it.word() == "device" && it.symbol().is_some_and(|it| it.is(SymbolFlag::System))
        };
        let text = match policy {
            Some(policy) if !is_device_policy(policy) => Text::code(policy, true),
            _ => default,
        };
        let text = text.then(format!(".on({stream})"));
        let item = if policy.is_some() { Item::Set(text) } else { Item::Insert(text) };
        self.add_intent(Intent::List { list, index: 0, item });
        self.declare_difference(Difference::Retype);
        for callee in call.callees() {
            self.declare_difference(Difference::rebind_within(callee.name(), call));
        }
        if policy.is_none() {
            let header = "<thrust/execution_policy.h>".to_owned();
            self.add_intent(Intent::Include { user: call.position(), header });
        }
    }

    /// A call that has no stream parameter gets one more argument, for its asynchronous form.
    fn set_stream_argument(&mut self, list: List<'p>, stream: &str) -> OpResult {
        let call = self.node;
        let index = get_stream_argument(call).map_or(call.arguments().count(), Node::index);
        let is_runtime =
            call.symbol().is_some_and(|callee| callee.qualified_name().starts_with("cudaMemcpy"));
        for (omitted, argument) in call.arguments().enumerate().take(index).skip(list.items.len()) {
            let kind = get_copy_kind(call)
                .filter(|_| argument.ty().get_qualified_name() == "cudaMemcpyKind");
            // The runtime's overloads do not differ in the type of an offset.
            let offset =
                (is_runtime && argument.constant() == Some(Number::Integer(0))).then_some("0");
            let text =
                kind.or(offset).map(Text::from).or_else(|| spell_end_bit(call, omitted, index));
            let text = text.map_or_else(|| super::signature::spell_default(call, omitted), Ok)?;
            self.add_intent(Intent::List {
                list: list.clone(),
                index: omitted,
                item: Item::Fill(text),
            });
        }
        self.add_intent(Intent::List { list, index, item: Item::Set(stream.into()) });
        Ok(())
    }
}
