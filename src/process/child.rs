//! A process that has been started.

use std::future::poll_fn;
use std::io;
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::process::{ExitStatus, Output};
use std::task::{Poll, ready};

use super::exit::Process;
use super::{ChildStderr, ChildStdin, ChildStdout};
use crate::io::{AsyncRead, ReadBuf};

/// A child process, from [`Command::spawn`](super::Command::spawn).
#[derive(Debug)]
pub struct Child {
    process: Process,
    /// Its standard input, if that was piped.
    pub stdin: Option<ChildStdin>,
    /// Its standard output, if that was piped.
    pub stdout: Option<ChildStdout>,
    /// Its standard error, if that was piped.
    pub stderr: Option<ChildStderr>,
}

impl Child {
    pub(super) fn new(mut std: std::process::Child, kill_on_drop: bool) -> io::Result<Child> {
        let (stdin, stdout, stderr) = (std.stdin.take(), std.stdout.take(), std.stderr.take());
        // Should a pipe be refused, the caller gets no handle to end the process with.
        let mut process = Process::new(std);
        process.kill_on_drop = true;
        let stdin = stdin.map(ChildStdin::from_std).transpose()?;
        let stdout = stdout.map(ChildStdout::from_std).transpose()?;
        let stderr = stderr.map(ChildStderr::from_std).transpose()?;
        process.kill_on_drop = kill_on_drop;
        Ok(Child { process, stdin, stdout, stderr })
    }

    /// The process id, until a wait has seen the child end: after that it may be another process's.
    pub fn id(&self) -> Option<u32> {
        self.process.running().map(std::process::Child::id)
    }

    /// The process's handle, until a wait has seen the child end.
    #[cfg(windows)]
    pub fn raw_handle(&self) -> Option<std::os::windows::io::RawHandle> {
        self.process.running().map(std::os::windows::io::AsRawHandle::as_raw_handle)
    }

    /// Kills the child, with `SIGKILL` or `TerminateProcess`, unless it is known to have ended.
    pub fn start_kill(&mut self) -> io::Result<()> {
        self.process.kill()
    }

    /// Kills the child, and waits for it to end.
    pub async fn kill(&mut self) -> io::Result<()> {
        self.start_kill()?;
        self.wait().await.map(drop)
    }

    /// Closes [`stdin`](Self::stdin), unless it has been taken, and waits for the child to end.
    ///
    /// It is safe to cancel, and gives the same answer when called again.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.stdin = None;
        poll_fn(|cx| self.process.poll_wait(cx)).await
    }

    /// How the child ended, if it has.
    pub fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        self.process.try_wait()
    }

    /// Like [`wait`](Self::wait), and reads the pipes that have not been taken to their ends meanwhile.
    pub async fn wait_with_output(mut self) -> io::Result<Output> {
        let (stdout, stderr) = (drain(self.stdout.take()), drain(self.stderr.take()));
        let (status, stdout, stderr) = crate::try_join!(self.wait(), stdout, stderr)?;
        Ok(Output { status, stdout, stderr })
    }
}

async fn drain(pipe: Option<impl AsyncRead + Unpin>) -> io::Result<Vec<u8>> {
    let Some(mut pipe) = pipe else { return Ok(Vec::new()) };
    let mut bytes = Vec::new();
    poll_fn(|cx| {
        let mut chunk = [MaybeUninit::uninit(); 16 << 10];
        loop {
            let mut chunk = ReadBuf::uninit(&mut chunk);
            ready!(Pin::new(&mut pipe).poll_read(cx, &mut chunk))?;
            if chunk.filled().is_empty() {
                return Poll::Ready(Ok(std::mem::take(&mut bytes)));
            }
            bytes.extend_from_slice(chunk.filled());
        }
    })
    .await
}
