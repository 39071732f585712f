//! Reports each program that a process tree executes, with `ptrace`.
//!
//! Unlike wrappers on `PATH` or `LD_PRELOAD`, this sees absolute paths, static executables and
//! builds that clear their environment. Processes stop only to fork, execute or take a signal.

use libc::{c_int, pid_t};
use miette::{Context, IntoDiagnostic, Result, miette};
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};

/// Threads are traced too, since a process that an untraced thread forks is untraced.
const TRACE_OPTIONS: c_int = libc::PTRACE_O_TRACEEXEC
    | libc::PTRACE_O_TRACEFORK
    | libc::PTRACE_O_TRACEVFORK
    | libc::PTRACE_O_TRACECLONE;

/// Whether to go on tracing a process and the processes that it starts.
pub enum Children {
    Trace,
    Ignore,
}

/// Runs `command` until it exits. `on_exec` gets the id of each process that has just loaded a
/// program, and that stays stopped until it returns.
pub fn run_traced(
    command: Command,
    mut on_exec: impl FnMut(pid_t) -> Children,
) -> Result<ExitStatus> {
    let root = spawn_traced(command)?;
    forward_signals(root).into_diagnostic()?;
    loop {
        let (pid, status) =
            wait_for_any().into_diagnostic().wrap_err("cannot wait for the build")?;
        if !libc::WIFSTOPPED(status) {
            // The kernel detaches from the daemons that remain when this process exits.
            if pid == root {
                return Ok(ExitStatus::from_raw(status));
            }
            continue;
        }
        let signal = libc::WSTOPSIG(status);
        let (request, injected_signal) = match status >> 16 {
            0 => (libc::PTRACE_CONT, signal),
            libc::PTRACE_EVENT_EXEC => match on_exec(pid) {
                Children::Trace => (libc::PTRACE_CONT, 0),
                Children::Ignore => (libc::PTRACE_DETACH, 0),
            },
            // A job-control stop, which lasts until SIGCONT.
            libc::PTRACE_EVENT_STOP if signal != libc::SIGTRAP => (libc::PTRACE_LISTEN, 0),
            _ => (libc::PTRACE_CONT, 0),
        };
        // This fails only if the process was killed meanwhile, which the next wait reports.
        let _ = call_ptrace(request, pid, injected_signal);
    }
}

/// The child waits between fork and exec until it is traced. `spawn` blocks for that time.
fn spawn_traced(mut command: Command) -> Result<pid_t> {
    let (mut tracer_socket, mut child_socket) = UnixStream::pair().into_diagnostic()?;
    let wait_for_tracer = move || {
        child_socket.write_all(&std::process::id().to_ne_bytes())?;
        let mut is_traced = [0];
        child_socket.read_exact(&mut is_traced)?;
        if is_traced == [1] { Ok(()) } else { Err(io::Error::from_raw_os_error(libc::EPERM)) }
    };
    // SAFETY: the closure only calls getpid, send and recv, which are async-signal-safe.
    unsafe { command.pre_exec(wait_for_tracer) };
    let program = command.get_program().to_owned();
    let spawner = std::thread::spawn(move || command.spawn());

    let mut pid_bytes = [0; size_of::<pid_t>()];
    // If fork failed, there is no id to read, and `spawn` has the error.
    let attached = tracer_socket.read_exact(&mut pid_bytes).map_or(Ok(()), |()| {
        let seized =
            call_ptrace(libc::PTRACE_SEIZE, pid_t::from_ne_bytes(pid_bytes), TRACE_OPTIONS);
        tracer_socket.write_all(&[u8::from(seized.is_ok())]).and(seized)
    });
    let spawned = spawner.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    attached.map_err(|error| {
        miette!(
            help =
                "run outside a debugger, and allow ptrace (in a container, --cap-add=SYS_PTRACE)",
            "cannot trace the build: {error}"
        )
    })?;
    let child = spawned.map_err(|error| miette!("cannot run {}: {error}", program.display()))?;
    Ok(child.id().cast_signed())
}

/// Leaves it to the build to exit, so that the commands which it has run are still written.
fn forward_signals(root: pid_t) -> io::Result<()> {
    for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM] {
        let forward = move |info: &libc::siginfo_t| {
            // The terminal signals the whole process group itself.
            if info.si_code != libc::SI_KERNEL || signal == libc::SIGHUP {
                // SAFETY: kill takes no pointer.
                unsafe { libc::kill(root, signal) };
            }
        };
        // SAFETY: the handler only calls kill, which is async-signal-safe.
        unsafe { signal_hook_registry::register_sigaction(signal, forward) }?;
    }
    Ok(())
}

/// The id and wait status of the next traced thread or child that stops or exits.
fn wait_for_any() -> io::Result<(pid_t, c_int)> {
    let mut status = 0;
    // SAFETY: `status` outlives the call. Signal handlers restart it.
    let pid = unsafe { libc::waitpid(-1, &mut status, libc::__WALL) };
    if pid < 0 { Err(io::Error::last_os_error()) } else { Ok((pid, status)) }
}

fn call_ptrace(request: libc::c_uint, pid: pid_t, data: c_int) -> io::Result<()> {
    // SAFETY: the requests of this module read `data` as a number, and no memory.
    let result = unsafe { libc::ptrace(request, pid, 0_usize, data as usize) };
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
