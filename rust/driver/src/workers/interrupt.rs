//! Ctrl-C and its kin end the program at once, or as soon as that leaves nothing behind.

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::flag;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};
use wait_timeout::ChildExt;

/// How long a child may outlive a signal.
pub const SIGNAL_POLL_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Default)]
struct Signals {
    /// The signal that arrived, or 0.
    caught: Arc<AtomicUsize>,
    /// Whether there is no [`Delay`], in a form that a signal handler can read.
    ends_at_once: Arc<AtomicBool>,
    delays: Mutex<usize>,
}

static SIGNALS: LazyLock<Signals> = LazyLock::new(|| {
    let signals = Signals::default();
    for signal in [SIGHUP, SIGINT, SIGQUIT, SIGTERM].into_iter().filter(|&each| !is_ignored(each)) {
        flag::register_usize(signal, signals.caught.clone(), signal as usize)
            .and_then(|_| flag::register_conditional_default(signal, signals.ends_at_once.clone()))
            .expect("these signals can be caught");
    }
    signals
});

/// As under `nohup`.
fn is_ignored(signal: i32) -> bool {
    // SAFETY: with no new action, this only fills `action`, for which zeros are valid.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

/// While one exists, a signal waits. It ends the program when the last is dropped.
pub struct Delay(());

pub fn delay() -> Delay {
    let mut delays = SIGNALS.delays.lock().unwrap_or_else(PoisonError::into_inner);
    *delays += 1;
    SIGNALS.ends_at_once.store(false, SeqCst);
    Delay(())
}

impl Drop for Delay {
    fn drop(&mut self) {
        let mut delays = SIGNALS.delays.lock().unwrap_or_else(PoisonError::into_inner);
        *delays -= 1;
        if *delays == 0 {
            SIGNALS.ends_at_once.store(true, SeqCst);
            if let signal @ 1.. = SIGNALS.caught.load(SeqCst) {
                let _ = signal_hook::low_level::emulate_default_handler(signal as i32);
            }
        }
    }
}

pub fn fail_if_signalled() -> io::Result<()> {
    if SIGNALS.caught.load(SeqCst) == 0 { Ok(()) } else { Err(io::ErrorKind::Interrupted.into()) }
}

/// Runs a program to its end, as [`wait`] does.
pub fn supervise(command: &mut Command, timeout: Duration) -> io::Result<Option<ExitStatus>> {
    let _delay = delay();
    fail_if_signalled()?;
    wait(&mut command.process_group(0).spawn()?, timeout)
}

/// Waits for the leader of a process group; None if it took too long. Then, and after a signal,
/// it is killed along with all that it started.
pub fn wait(child: &mut Child, timeout: Duration) -> io::Result<Option<ExitStatus>> {
    let start = Instant::now();
    let mut status = child.try_wait()?;
    while status.is_none() && start.elapsed() < timeout && fail_if_signalled().is_ok() {
        status = child.wait_timeout(SIGNAL_POLL_INTERVAL)?;
    }
    if status.is_some() {
        return Ok(status);
    }
    let group = rustix::process::Pid::from_child(child);
    rustix::process::kill_process_group(group, rustix::process::Signal::KILL)?;
    child.wait()?;
    fail_if_signalled().map(|()| None)
}
