//! What a call of a library does to streams. A function that is not known here may queue any work.

use super::classes::is_smart_pointer;
use super::pinned::has_mapped_memory;
use super::thrust::{ThrustCall, accesses_device_memory, classify_thrust_call};
use super::values::{get_object, is_default_stream, is_stream};
use crate::cuda::space::get_execution_space;
use crate::cuda::status::get_base_name;
use cudaxform_facts::{Entity, Kind, Node, NodeFlag, Role, Symbol, SymbolFlag, TypeKind};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LibraryEffect<'p> {
    None,
    /// Queues work on this stream, or on the default stream.
    Enqueue(Option<Node<'p>>),
    /// Blocks the host until this stream, or the default stream, is idle.
    Wait(Option<Node<'p>>),
    /// Does work on the default stream, and waits for it unless there is none to do.
    BlockingWork,
    WaitForDevice,
    WaitForEvent,
    /// Queues work on the stream of the handle that is its first argument.
    UseHandle,
    Destroy(Node<'p>),
    SetDevice,
    BeginCapture,
    EndCapture,
    /// May run a function of the project that was given to the library earlier.
    Callback,
    Unknown,
}

/// Prefixes of the libraries that work on the default stream until `SetStream` is called.
const HANDLE_LIBRARIES: [&str; 6] = ["cublas", "cudnn", "cufft", "curand", "cusolver", "cusparse"];
/// Parts of the names of their functions that only configure a handle or a descriptor.
const CONFIGURATION_WORDS: &[&str] = &[
    "cublasInit",
    "cublasShutdown",
    "cublasGetError",
    "cublasAlloc",
    "cublasFree",
    "cufftPlan",
    "Create",
    "Destroy",
    "String",
    "Name",
    "Descriptor",
    "Mode",
    "Attribute",
    "Version",
    "Stream",
    "Heuristic",
    "Workspace",
    "GeneratorSeed",
    "GeneratorOffset",
    "BufferInfo",
    "bufferSize",
    "SetMatType",
    "SetMatIndexBase",
    "SetMatDiagType",
];
/// Those that have such a word and queue work.
const WORKING_CONFIGURATION_FUNCTIONS: [&str; 3] = [
    "cudnnSetDropoutDescriptor",
    "cudnnRestoreDropoutDescriptor",
    "cusparseCreateIdentityPermutation",
];
/// Prefixes of the libraries that are known to restore the current device.
#[rustfmt::skip]
const KNOWN_PREFIXES: [&str; 13] = [
    "cu", "nv", "nccl", "npp", "thrust::", "rmm::", "at::", "c10::", "torch::", "pybind11::", "MPI_",
    "pthread_", "sem_",
];
/// Those of them that a build may lack, and whose prefix no other name has.
pub const OPTIONAL_LIBRARY_PREFIXES: [&str; 3] = ["nccl", "cudnn", "MPI_"];
/// Namespaces of other libraries that run on the host, unless a name has one of `DEVICE_WORDS`.
const HOST_NAMESPACES: [&str; 7] =
    ["Eigen::", "cv::", "fmt::", "glm::", "google::", "nlohmann::", "spdlog::"];
const DEVICE_WORDS: [&str; 3] = ["Gpu", "Tensor", "::cuda::"];
/// Namespaces and name prefixes of host code that never calls CUDA.
const HOST_ONLY_PREFIXES: [&str; 9] = [
    "std::",
    "cuda::std::",
    "__gnu_cxx::",
    "__builtin",
    "__cudaxform",
    "operator new",
    "operator delete",
    "nvtx",
    "nvml",
];
/// Parts of the paths of the headers of the C library, the compiler and OpenGL.
const HOST_ONLY_DIRECTORIES: [&str; 6] =
    ["/bits/", "/sys/", "/c++/", "/lib/clang/", "/crt/", "/GL/"];
#[rustfmt::skip]
const HOST_ONLY_HEADERS: [&str; 34] = [
    "assert.h", "ctype.h", "dirent.h", "errno.h", "fcntl.h", "getopt.h", "glob.h", "inttypes.h",
    "libgen.h", "locale.h", "malloc.h", "math.h", "omp.h", "signal.h", "stdio.h", "stdlib.h",
    "string.h", "strings.h", "time.h", "unistd.h", "wchar.h",
    "channel_descriptor.h", "cuComplex.h", "cuda_bf16.h", "cuda_bf16.hpp", "cuda_fp16.h",
    "cuda_fp16.hpp", "cuda_fp8.h", "cuda_fp8.hpp", "driver_functions.h", "driver_types.h",
    "helper_math.h", "vector_functions.h", "vector_types.h",
];

/// Returns the rest of the qualified name of `function`, if that is `prefix` and a capitalized word.
fn strip_library_prefix<'p>(function: Symbol<'p>, prefix: &str) -> Option<&'p str> {
    let rest = get_base_name(function).strip_prefix(prefix)?;
    (function.is(SymbolFlag::System) && rest.starts_with(char::is_uppercase)).then_some(rest)
}

/// Whether the project declares `function` and no parse defines it.
pub fn is_undefined(function: Entity<'_>) -> bool {
    !function.any(SymbolFlag::System)
        && function.declarations().next().is_some()
        && !function.all_declarations().any(|node| node.is(NodeFlag::Definition))
}

/// Returns `Memcpy` for `cudaMemcpy` and for `cuMemcpy`.
pub fn get_runtime_name(function: Symbol<'_>) -> Option<&str> {
    strip_library_prefix(function, "cuda").or(strip_library_prefix(function, "cu"))
}

pub fn get_handle_library(function: Symbol<'_>) -> Option<&'static str> {
    HANDLE_LIBRARIES.into_iter().find(|prefix| strip_library_prefix(function, prefix).is_some())
}

/// Returns the qualified name of the function that `call` names, or else the text of its callee.
pub fn get_callee_name(call: Node<'_>) -> String {
    let name = call.callees().first().map(|it| it.qualified_name().to_owned());
    name.or_else(|| call.child(Role::Callee)?.text()).unwrap_or_default()
}

/// Whether the library of `function` changes the current device only where [`classify_call`] says so.
pub fn is_known_library(function: Symbol<'_>) -> bool {
    KNOWN_PREFIXES.iter().any(|prefix| function.qualified_name().starts_with(prefix))
}

/// Whether `node` is a copy or a fill of the runtime or the driver.
pub fn is_transfer(node: Node<'_>) -> bool {
    node.callees().into_iter().filter_map(get_runtime_name).any(|it| it.starts_with("Mem"))
}

/// Whether `node` is a launch, a copy, a fill or a library's computation on the device.
pub fn queues_work(node: Node<'_>) -> bool {
    let is_work = |callee: Symbol<'_>| {
        let name = get_runtime_name(callee);
        name.is_none_or(|it| {
            ["Memcpy", "Memset", "GraphLaunch"].iter().any(|prefix| it.starts_with(prefix))
        }) && match classify_call(node, callee) {
            LibraryEffect::BlockingWork => !callee.is(SymbolFlag::Member),
            effect => matches!(effect, LibraryEffect::Enqueue(_) | LibraryEffect::UseHandle),
        }
    };
    node.launch().is_some()
        || node.callees().first().is_some_and(|&it| it.is(SymbolFlag::System) && is_work(it))
}

fn find_stream_arguments(call: Node<'_>) -> Vec<Node<'_>> {
    call.arguments().filter(|argument| is_stream(argument.converted_type())).collect()
}

/// For a library call that queues work on a stream or waits for one, returns that argument, if
/// another stream can take its place.
pub fn get_stream_argument(call: Node<'_>) -> Option<Node<'_>> {
    let callee = *call.callees().first().filter(|callee| callee.is(SymbolFlag::System))?;
    let (LibraryEffect::Enqueue(Some(stream)) | LibraryEffect::Wait(Some(stream))) =
        classify_call(call, callee)
    else {
        return None;
    };
    let is_toolkit =
        callee.qualified_name().starts_with("cu") || callee.qualified_name().starts_with("nccl");
    // A function that returns an object may keep the stream in it.
    let returns_object = matches!(call.ty().shape(), TypeKind::Record | TypeKind::Pointer);
    let is_replaceable = stream.parent() == Some(call)
        && (is_toolkit || stream.kind() == Kind::DefaultArgument && !returns_object)
        && call.launch().is_none()
        && !callee.name().contains("AttachMem");
    is_replaceable.then_some(stream)
}

pub fn classify_call<'p>(call: Node<'p>, callee: Symbol<'p>) -> LibraryEffect<'p> {
    let (name, qualified_name) = (callee.name(), callee.qualified_name());
    let streams = find_stream_arguments(call);
    if let Some(name) = get_runtime_name(callee) {
        return classify_runtime_call(name, callee, streams.first().copied());
    }
    if is_host_only(callee) {
        // A smart pointer may destroy its stream at any later time.
        let owner = get_object(call).unwrap_or(call).ty();
        if let Some(&stream) = streams.first().filter(|_| is_smart_pointer(owner)) {
            return LibraryEffect::Destroy(stream);
        }
        if accesses_device_memory(call, callee) {
            return LibraryEffect::BlockingWork;
        }
        let object = get_object(call)
            .or(call.child(Role::Callee).filter(|it| it.ty().shape() == TypeKind::Record));
        let is_callable = |node: Node<'_>| {
            node.ty().holds_function() || node.ignore_parentheses_and_casts().kind() == Kind::Lambda
        };
        let joins = ["thread", "future", "function", "condition_variable"]
            .iter()
            .any(|it| callee.scope().contains(it));
        let is_stream_output = callee.scope().contains("stream");
        let calls_back = joins
            || object.into_iter().chain(call.arguments()).any(is_callable) && !is_stream_output;
        return if calls_back { LibraryEffect::Callback } else { LibraryEffect::None };
    }
    if ["CUDAGuard", "DeviceGuard", "set_device", "setDevice", "SetDevice"]
        .iter()
        .any(|it| qualified_name.contains(it))
    {
        return LibraryEffect::SetDevice;
    }
    if qualified_name.starts_with("thrust::") {
        return match classify_thrust_call(call, callee) {
            ThrustCall::HostOnly => LibraryEffect::None,
            ThrustCall::Allocation if !has_mapped_memory(call.program) => LibraryEffect::None,
            ThrustCall::OnStream(stream) => LibraryEffect::Enqueue(Some(stream)),
            ThrustCall::Movable { is_blocking: false, .. } => LibraryEffect::Enqueue(None),
            ThrustCall::Movable { .. } | ThrustCall::Blocking | ThrustCall::Allocation => {
                LibraryEffect::BlockingWork
            }
            ThrustCall::Unknown => LibraryEffect::Unknown,
        };
    }
    let is_configuration = CONFIGURATION_WORDS.iter().any(|word| name.contains(word))
        && !WORKING_CONFIGURATION_FUNCTIONS.contains(&qualified_name)
        || name.starts_with("cusolverSp") && name.ends_with("Host");
    // CUB only computes the size of its temporary storage if it is given none.
    let is_size_query = qualified_name.starts_with("cub::")
        && callee.get_parameter_names().first() == Some(&"d_temp_storage")
        && call.arguments().next().is_some_and(Node::is_null);
    let is_trivial = call.kind() == Kind::Construct && !call.is(NodeFlag::CallsConstructor);
    // A getter of a stream, or of the handle in a wrapper.
    let returns_stream =
        is_stream(call.ty()) || call.ty().get_qualified_class_name().ends_with("Stream");
    match streams[..] {
        _ if returns_stream || is_size_query || is_trivial => LibraryEffect::None,
        _ if get_handle_library(callee).is_some() && is_configuration => LibraryEffect::None,
        [stream] if name.to_lowercase().contains("destroy") => LibraryEffect::Destroy(stream),
        [_] if name.to_lowercase().contains("capture") => LibraryEffect::BeginCapture,
        [stream] if call.kind() == Kind::Call && !name.to_lowercase().contains("stream") => {
            LibraryEffect::Enqueue(Some(stream))
        }
        [] if get_handle_library(callee).is_some() => LibraryEffect::UseHandle,
        // What device code can call too does not use the host's interface.
        [] if get_execution_space(call) != "host" => LibraryEffect::None,
        _ => LibraryEffect::Unknown,
    }
}

pub fn is_host_only(function: Symbol<'_>) -> bool {
    let name = function.qualified_name();
    let path = &function.program.source(function.position().file).path;
    HOST_ONLY_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || HOST_NAMESPACES.iter().any(|prefix| name.starts_with(prefix))
            && !DEVICE_WORDS.iter().any(|word| name.contains(word))
        || HOST_ONLY_DIRECTORIES.iter().any(|directory| path.as_str().contains(directory))
        || path.file_name().is_some_and(|name| HOST_ONLY_HEADERS.contains(&name))
}

/// Each function of the runtime and the driver that uses the default stream has a stream parameter,
/// or is a copy, a fill or a launch. The headers give those a `_ptds` or `_ptsz` form.
fn classify_runtime_call<'p>(
    name: &str,
    callee: Symbol<'p>,
    stream: Option<Node<'p>>,
) -> LibraryEffect<'p> {
    let starts_with_any =
        |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    let has_per_thread_form = callee.name().ends_with("_ptds") || callee.name().ends_with("_ptsz");
    match (name, stream) {
        ("DeviceSynchronize" | "ThreadSynchronize" | "CtxSynchronize", _) => {
            LibraryEffect::WaitForDevice
        }
        ("EventSynchronize", _) => LibraryEffect::WaitForEvent,
        (
            "SetDevice" | "DeviceReset" | "ThreadExit" | "CtxSetCurrent" | "CtxPushCurrent"
            | "CtxPopCurrent" | "CtxCreate",
            _,
        ) => LibraryEffect::SetDevice,
        ("StreamDestroy", Some(stream)) => LibraryEffect::Destroy(stream),
        ("StreamSynchronize", _) => LibraryEffect::Wait(stream),
        ("StreamEndCapture", _) => LibraryEffect::EndCapture,
        _ if name.starts_with("StreamBeginCapture") => LibraryEffect::BeginCapture,
        _ if starts_with_any(&[
            "StreamGet",
            "StreamSet",
            "StreamIs",
            "StreamCopy",
            "StreamUpdate",
        ]) =>
        {
            LibraryEffect::None
        }
        (_, Some(stream)) => LibraryEffect::Enqueue(Some(stream)),
        // A copy between devices is ordered with all work on both.
        _ if name.starts_with("Memcpy") && name.contains("Peer") => LibraryEffect::Unknown,
        _ if starts_with_any(&["Memcpy", "Memset"]) => LibraryEffect::Enqueue(None),
        _ if starts_with_any(&["Launch", "GraphInstantiateWithParams"])
            || has_per_thread_form && !name.starts_with("Get") =>
        {
            LibraryEffect::Unknown
        }
        _ => LibraryEffect::None,
    }
}

/// Whether `stream`, as in [`LibraryEffect::Enqueue`], is the default stream.
pub fn is_default(stream: Option<Node<'_>>) -> bool {
    stream.is_none_or(is_default_stream)
}

/// Returns the name of the `cudaMemcpyKind` argument of a copy, if it is constant.
pub fn get_copy_kind(call: Node<'_>) -> Option<&'static str> {
    const KINDS: [&str; 5] = [
        "cudaMemcpyHostToHost",
        "cudaMemcpyHostToDevice",
        "cudaMemcpyDeviceToHost",
        "cudaMemcpyDeviceToDevice",
        "cudaMemcpyDefault",
    ];
    let is_kind =
        |argument: &Node<'_>| argument.converted_type().get_qualified_name() == "cudaMemcpyKind";
    let kind = call.arguments().find(is_kind)?;
    match kind.constant() {
        Some(cudaxform_facts::Number::Integer(index)) => {
            KINDS.get(usize::try_from(index).ok()?).copied()
        }
        _ => KINDS.into_iter().find(|&name| name == kind.ignore_parentheses_and_casts().word()),
    }
}
