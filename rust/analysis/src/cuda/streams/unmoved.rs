//! The work beside moved operations that stays where it is, and why.

use super::actions::Action;
use super::events::Event;
use super::graph::Step;
use super::handles::{binds_handle, get_handle_use};
use super::library::{
    get_callee_name, get_handle_library, get_runtime_name, is_default, queues_work,
};
use super::thrust::get_thrust_call;
use super::values::{is_default_stream, is_stream};
use crate::cuda::space::is_host_only;
use cudaxform_facts::{Kind, Node, Program, Symbol};
use indexmap::IndexMap;

/// Finds the messages for work that does not move.
pub(super) struct UnmovedWork<'p> {
    /// By library: a call that binds a handle. One of `cublasSetWorkspace` only if there is no other.
    binders: IndexMap<&'static str, Node<'p>>,
}

fn sets_stream(function: Symbol<'_>) -> bool {
    binds_handle(function) && function.name().contains("Stream")
}

impl<'p> UnmovedWork<'p> {
    pub fn new(program: &'p Program) -> Self {
        let calls = program.nodes_of(Kind::Call).filter_map(|it| Some((it.symbol()?, it)));
        let mut calls: Vec<_> = calls.filter(|&(callee, _)| binds_handle(callee)).collect();
        calls.sort_by_key(|&(callee, _)| sets_stream(callee));
        let binders =
            calls.into_iter().filter_map(|(it, call)| Some((get_handle_library(it)?, call)));
        UnmovedWork { binders: binders.collect() }
    }

    /// Returns why `step`, which does not move, may queue work on another stream than the moved work.
    pub fn explain(&self, step: &Step<'p>) -> Option<String> {
        if let Action::Call { .. } = step.action {
            let is_null_stream =
                |it: Node<'_>| is_stream(it.converted_type()) && is_default_stream(it);
            let message = || {
                format!(
                    "`{}` is passed the default stream, so its work stays there",
                    get_callee_name(step.node)
                )
            };
            return (step.node.kind() == Kind::Call && step.node.arguments().any(is_null_stream))
                .then(message);
        }
        let (node, &Action::Event(event)) = (step.node, &step.action) else { return None };
        let is_toolkit = |it| get_runtime_name(it).or(get_handle_library(it)).is_some();
        match event {
            Event::Work { stream, .. } if is_default(stream) && queues_work(node) => {
                Some(explain_default_work(node))
            }
            Event::BlockingWork if queues_work(node) => Some(explain_default_work(node)),
            Event::BlockingWork => Some(
                "this use of a Thrust container stays on the default stream, since it takes no execution policy".into(),
            ),
            Event::UnknownWork if get_handle_use(node).is_some() => self.explain_handle(node),
            Event::UnknownWork if get_thrust_call(node).is_some() && node.kind() == Kind::Call => {
                let name = get_callee_name(node);
                Some(format!("`{name}` keeps its stream, which is not known here; pass it `thrust::cuda::par.on(stream)`"))
            }
            Event::UnknownWork if node.launch().is_none() && node.symbol().is_some_and(is_toolkit) => {
                Some(explain_default_work(node))
            }
            _ => None,
        }
    }

    /// None if the function of `call` has itself set a stream.
    fn explain_handle(&self, call: Node<'p>) -> Option<String> {
        let setter = get_handle_use(call)?.setter;
        let library = get_handle_library(*call.callees().first()?)?;
        let names = [setter.to_owned(), format!("{setter}_v2")];
        let mut setters = names.iter().flat_map(|name| call.program.symbols_named(name));
        if setters.any(|it| it.mentions_in(call.root()).any(|it| it.id < call.id)) {
            return None;
        }
        let reason = match self.binders.get(library) {
            Some(binder) => {
                let (source, offset) = (binder.source(), binder.position().offset);
                let location =
                    format!("{}:{}", source.path.file_name()?, source.line_column(offset).0);
                match binder.symbol().is_some_and(sets_stream) {
                    true => format!("`{setter}` at {location} may have chosen it"),
                    false => {
                        format!("`{setter}` would discard the workspace that is set at {location}")
                    }
                }
            }
            None => "code that is not in view may have chosen it".to_owned(),
        };
        Some(format!(
            "`{}` stays on the stream of its handle, since {reason}",
            get_callee_name(call)
        ))
    }
}

fn explain_default_work(node: Node<'_>) -> String {
    let subject = match node.launch() {
        Some(_) => "this launch".to_owned(),
        None => format!("`{}`", get_callee_name(node)),
    };
    let is_special = node.enclosing_function().and_then(Node::symbol);
    let reason = match is_special.is_some_and(|it| it.is(cudaxform_facts::SymbolFlag::Special)) {
        _ if !is_host_only(node) => "device code may run it too",
        true => "a constructor, a destructor or an operator gains no parameter",
        false => "it cannot be given the stream here",
    };
    format!("{subject} stays on the default stream, since {reason}")
}
