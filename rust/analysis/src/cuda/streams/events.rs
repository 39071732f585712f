//! What each node of host code does to streams.

use super::handles::{binds_handle, get_handle_use, has_unbound_handle};
use super::library::{
    LibraryEffect, OPTIONAL_LIBRARY_PREFIXES, classify_call, get_callee_name, get_copy_kind,
    get_handle_library, is_host_only, is_known_library, is_undefined,
};
use super::pools::find_awaited_pool;
use super::thrust::is_on_device;
use super::values::{get_initial_value, get_storage, holds_streams, is_stream};
use crate::calls::ReachingNodes;
use crate::cuda::error_use::is_named_as_check;
use crate::cuda::status::get_status_type;
use crate::{Answer, control_flow};
use cudaxform_facts::lex::is_word_byte;
use cudaxform_facts::{Entity, Kind, Node, NodeFlag, Program, Role, Symbol, SymbolFlag, Syntax};
use rustc_hash::FxHashSet;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Event<'p> {
    /// Queues work on `stream`, or on the default stream. `waits`: the host then waits for it.
    Work {
        stream: Option<Node<'p>>,
        waits: bool,
    },
    /// Work on the default stream that is complete on return. Earlier work may still be running.
    BlockingWork,
    /// May queue work on any stream.
    UnknownWork,
    /// Unknown work, if the project gives a library any function that queues work.
    Callback,
    WaitForDevice,
    /// Waits for each stream in this local array.
    WaitForPool(Entity<'p>),
    /// Waits for the last `cudaEventRecord` of an event.
    WaitForRecord,
    /// Declares a variable without a value.
    Declare(Entity<'p>),
    /// Stores `value` in a variable or a field. No `value`: a function writes through its address.
    Write {
        target: Entity<'p>,
        value: Option<Node<'p>>,
    },
    /// Creates an object whose class has this field.
    Construct(Entity<'p>),
    Destroy(Node<'p>),
    /// Gets a stream from a library.
    Acquire,
    SetDevice,
    /// Calls a function of which nothing is known, so it may change the device.
    OpaqueCall,
    BeginCapture,
    EndCapture,
    /// Lies on a path that only a build without an active `#if` branch takes.
    Bypass,
}

pub struct EventFinder {
    /// Other files of the project are not in view.
    pub is_partial: bool,
    /// The libraries for which any code calls `SetStream`.
    bound_libraries: FxHashSet<&'static str>,
    keeps_device: NameFilter,
}

/// Accepts the qualified names of some functions.
pub type NameFilter = Box<dyn Fn(&str) -> bool>;

/// For a call of a method in a template that nothing instantiates, returns the method's name.
pub fn get_unresolved_method(call: Node<'_>) -> Option<&str> {
    let callee = call.child(Role::Callee).filter(|it| it.kind() == Kind::Member)?;
    (call.is(NodeFlag::InTemplateDefinition) && callee.candidates().next().is_none())
        .then(|| callee.word())
}

/// Whether `node` has only names, `.` and `->`, as a field that one build lacks does.
fn is_access_path(node: Node<'_>) -> bool {
    let is_part = |text: &str| matches!(text, "." | "->") || text.bytes().all(is_word_byte);
    node.tokens().is_some_and(|tokens| tokens.iter().all(|it| is_part(it.text())))
}

impl EventFinder {
    pub fn new(program: &Program, is_partial: bool, keeps_device: NameFilter) -> EventFinder {
        let callees = program.nodes_of(Kind::Call).filter_map(Node::symbol);
        let setters = callees.filter(|&callee| binds_handle(callee));
        EventFinder {
            is_partial,
            keeps_device,
            bound_libraries: setters.filter_map(get_handle_library).collect(),
        }
    }

    /// Returns the events at the end of `node`, before any function of the project that it calls.
    pub fn find_events<'p>(&self, node: Node<'p>) -> Vec<Event<'p>> {
        let write =
            |target: Option<Entity<'p>>, value| target.map(|target| Event::Write { target, value });
        match node.kind() {
            Kind::Variable if holds_streams(node.ty()) => match get_initial_value(node) {
                Some(value) => Vec::from_iter(write(node.entity(), Some(value))),
                None => Vec::from_iter(node.entity().map(Event::Declare)),
            },
            // The variable of a range-based `for` reads each element.
            Kind::Variable
                if node.initializer().is_none()
                    && get_initial_value(node).is_some_and(is_on_device) =>
            {
                vec![Event::BlockingWork]
            }
            Kind::Assign => {
                Vec::from_iter(write(node.operand(0).and_then(get_storage), node.operand(1)))
            }
            Kind::FieldInit => {
                let value =
                    node.child(Role::Init).filter(|value| is_stream(value.converted_type()));
                Vec::from_iter(value.and_then(|value| write(node.entity(), Some(value))))
            }
            Kind::Call | Kind::Launch | Kind::Construct | Kind::Operator => {
                let is_output = |argument: &Node<'p>| {
                    !is_stream(argument.ty())
                        || argument.is(NodeFlag::LValue) && !argument.only_reads()
                };
                let outputs = node.arguments().filter(is_output).map(get_storage);
                let mut events: Vec<_> = outputs.filter_map(|target| write(target, None)).collect();
                events.extend(self.find_call_events(node));
                events
            }
            Kind::Loop => Vec::from_iter(find_awaited_pool(node).map(Event::WaitForPool)),
            Kind::Broken if !is_access_path(node) => vec![Event::UnknownWork],
            _ => Vec::new(),
        }
    }

    fn find_call_events<'p>(&self, call: Node<'p>) -> Vec<Event<'p>> {
        if let Some(launch) = call.launch() {
            let stream = launch.slot(3);
            return match stream {
                _ if launch.syntax == Syntax::Graph => Vec::new(),
                None if launch.syntax == Syntax::Chevrons || !launch.is_on_default_stream() => {
                    vec![Event::UnknownWork]
                }
                _ => vec![Event::Work { stream, waits: false }],
            };
        }
        let Some(&callee) = call.callees().first() else {
            // A loader, as for OpenGL, keeps its functions in pointers.
            let pointer = call.child(Role::Callee).and_then(Node::variable);
            let is_host_call =
                pointer.is_some_and(|it| it.is(SymbolFlag::System) && is_host_only(it));
            // The macros of an inactive branch may hide the header that declares the function.
            let mut namesakes =
                call.program.symbols_named(call.child(Role::Callee).map_or("", Node::word));
            let is_hidden_host_call = !call.is_built()
                && namesakes.any(|it| it.is(SymbolFlag::System) && is_host_only(it));
            let is_unknown = call.kind() == Kind::Call && !is_host_call && !is_hidden_host_call;
            return if is_unknown { self.find_unknown_events(call) } else { Vec::new() };
        };
        if !callee.is(SymbolFlag::System) {
            return if is_undefined(callee.entity()) {
                self.find_undefined_events(call, callee)
            } else {
                Vec::new()
            };
        }
        let event = match classify_call(call, callee) {
            LibraryEffect::None if is_stream(call.ty()) => Event::Acquire,
            LibraryEffect::None => return Vec::new(),
            LibraryEffect::Enqueue(stream) => {
                let is_blocking_read =
                    stream.is_none() && get_copy_kind(call) == Some("cudaMemcpyDeviceToHost");
                Event::Work { stream, waits: is_blocking_read }
            }
            LibraryEffect::Wait(stream) => Event::Work { stream, waits: true },
            LibraryEffect::BlockingWork => Event::BlockingWork,
            LibraryEffect::UseHandle => self.find_handle_event(call, callee),
            LibraryEffect::WaitForDevice => Event::WaitForDevice,
            LibraryEffect::WaitForEvent => Event::WaitForRecord,
            LibraryEffect::Destroy(stream) => Event::Destroy(stream),
            LibraryEffect::SetDevice => Event::SetDevice,
            LibraryEffect::BeginCapture => Event::BeginCapture,
            LibraryEffect::EndCapture => Event::EndCapture,
            LibraryEffect::Callback => Event::Callback,
            LibraryEffect::Unknown if is_known_library(callee) => Event::UnknownWork,
            LibraryEffect::Unknown => return self.find_unknown_events(call),
        };
        vec![event]
    }

    fn find_unknown_events<'p>(&self, call: Node<'p>) -> Vec<Event<'p>> {
        let name = get_callee_name(call);
        // The header of an optional library may be missing, which leaves only the name.
        let is_known = OPTIONAL_LIBRARY_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
            || !self.is_partial && call.arguments().any(|it| is_stream(it.ty()));
        let is_opaque =
            get_unresolved_method(call).is_none() && !is_known && !(self.keeps_device)(&name);
        [Event::UnknownWork].into_iter().chain(is_opaque.then_some(Event::OpaqueCall)).collect()
    }

    /// A function in another file of the project may use several devices. With C linkage it is a library's.
    fn find_undefined_events<'p>(&self, call: Node<'p>, callee: Symbol<'p>) -> Vec<Event<'p>> {
        if is_named_as_check(callee.name())
            && call.arguments().next().and_then(get_status_type).is_some()
        {
            return Vec::new();
        }
        let mut events = self.find_unknown_events(call);
        if self.is_partial && !callee.is(SymbolFlag::ExternC) && events.contains(&Event::OpaqueCall)
        {
            events.push(Event::SetDevice);
        }
        events.extend(is_stream(call.ty()).then_some(Event::Acquire));
        events
    }

    fn find_handle_event<'p>(&self, call: Node<'p>, callee: Symbol<'p>) -> Event<'p> {
        let is_bound =
            get_handle_library(callee).is_some_and(|it| self.bound_libraries.contains(it));
        // The stream of a caller's handle could not be put back.
        let is_bound = is_bound
            || get_handle_use(call)
                .is_some_and(|it| !it.has_getter() && it.get_owners(call.program).is_borrowed);
        if !is_bound && !self.is_partial || has_unbound_handle(call) {
            return Event::Work { stream: None, waits: false };
        }
        let stream = find_handle_stream(call);
        stream
            .map_or(Event::UnknownWork, |stream| Event::Work { stream: Some(stream), waits: false })
    }
}

/// Returns the stream of the one `SetStream` call that gives the handle of `call` its stream.
fn find_handle_stream(call: Node<'_>) -> Option<Node<'_>> {
    let (handle, function) = (call.arguments().next()?.variable()?, call.enclosing_body()?);
    let setter = find_only_setter(function)?;
    let mut uses =
        handle.mentions_in(function).filter(|it| !it.is_declaration() && it.id > setter.id);
    let stream = setter.arguments().nth(1)?;
    let is_fixed =
        stream.variable()?.mentions_in(function).all(|it| it.id < setter.id || it.only_reads());
    let is_current = setter.arguments().next()?.variable() == Some(handle)
        && uses.all(Node::only_reads)
        && control_flow::dominates(setter, call) == Answer::Yes;
    (is_fixed && is_current).then_some(stream)
}

/// Returns the call of `SetStream` in `function`, if neither it nor its callees make another.
fn find_only_setter(function: Node<'_>) -> Option<Node<'_>> {
    struct Setters(ReachingNodes);
    let is_setter = |call: &Node<'_>| {
        call.symbol().is_some_and(|it| binds_handle(it) && it.name().contains("SetStream"))
    };
    let calls = function.program.nodes_of(Kind::Call).filter(is_setter);
    let all = function.program.memoize_global(|| Setters(ReachingNodes::compute(calls)));
    let mut setters = all.0.find_in(function);
    setters.next().filter(|it| is_setter(it) && setters.next().is_none())
}
