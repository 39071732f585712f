//! One running clang that parses files to order.

use crate::interrupt::{self, SIGNAL_POLL_INTERVAL};
use crate::wire::{self, ParseRequest, ParseResponse};
use camino::Utf8Path;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

pub struct Clang {
    child: Child,
    socket: UnixStream,
    stderr: File,
}

pub enum WorkerFailure {
    /// With what it wrote to standard error.
    Ended(ExitStatus, String),
    TimedOut,
}

impl Clang {
    pub fn start(program: &Utf8Path, arguments: &[String]) -> io::Result<Clang> {
        let ((socket, theirs), stderr) = (UnixStream::pair()?, tempfile::tempfile()?);
        socket.set_read_timeout(Some(SIGNAL_POLL_INTERVAL))?;
        socket.set_write_timeout(Some(SIGNAL_POLL_INTERVAL))?;
        let child = Command::new(program)
            .args(arguments)
            // Large pages for clang's heap save a tenth of a parse.
            .env("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=0x400000")
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(stderr.try_clone()?)
            .process_group(0)
            .spawn()?;
        Ok(Clang { child, socket, stderr })
    }

    /// False behind a wrapper script, which may treat each command line in its own way.
    pub fn is(&self, program: &Utf8Path) -> bool {
        let running = std::fs::read_link(format!("/proc/{}/exe", self.child.id()));
        running.is_ok_and(|running| program.canonicalize().is_ok_and(|named| named == running))
    }

    /// Lets it begin to end, which takes some milliseconds.
    pub fn request_shutdown(&mut self) {
        let _ = self.child.kill();
    }

    pub fn ask(
        &mut self,
        order: &ParseRequest,
        timeout: Duration,
    ) -> io::Result<Result<ParseResponse, WorkerFailure>> {
        let mut line = Line { socket: &self.socket, start: Instant::now(), timeout };
        if let Ok(answer) =
            wire::send(&mut line, order).and_then(|()| wire::receive_response(&mut line))
        {
            return Ok(Ok(answer));
        }
        let left = timeout.saturating_sub(line.start.elapsed());
        let Some(status) = interrupt::wait(&mut self.child, left)? else {
            return Ok(Err(WorkerFailure::TimedOut));
        };
        let said = crate::child::contents(&self.stderr)?;
        Ok(Err(WorkerFailure::Ended(status, String::from_utf8_lossy(&said).into())))
    }
}

impl Drop for Clang {
    fn drop(&mut self) {
        let _ = interrupt::wait(&mut self.child, Duration::ZERO);
    }
}

/// A socket that gives up at a deadline or a signal.
struct Line<'a> {
    socket: &'a UnixStream,
    start: Instant,
    timeout: Duration,
}

impl Line<'_> {
    fn retry_until_timeout(
        &self,
        mut step: impl FnMut(&UnixStream) -> io::Result<usize>,
    ) -> io::Result<usize> {
        while self.start.elapsed() < self.timeout && interrupt::fail_if_signalled().is_ok() {
            match step(self.socket) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                done => return done,
            }
        }
        Err(io::ErrorKind::TimedOut.into())
    }
}

impl Read for Line<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.retry_until_timeout(|mut socket| socket.read(buffer))
    }
}

impl Write for Line<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.retry_until_timeout(|mut socket| socket.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
