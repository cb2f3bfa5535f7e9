//! Describing a process, and starting it.

use std::ffi::OsStr;
use std::io;
#[cfg(unix)]
use std::os::unix::process::CommandExt;
#[cfg(windows)]
use std::os::windows::process::CommandExt;
use std::path::Path;
use std::process::{Command as StdCommand, ExitStatus, Output, Stdio};

use super::Child;
use crate::runtime::context;

/// How to start a process. The settings and their defaults are those of [`std::process::Command`].
#[derive(Debug)]
pub struct Command {
    std: StdCommand,
    kill_on_drop: bool,
}

macro_rules! setters {
    ($($(#[$doc:meta])* $name:ident[$($generics:tt)*]($($arg:ident: $Type:ty),*);)+) => {$(
        $(#[$doc])*
        pub fn $name<$($generics)*>(&mut self, $($arg: $Type),*) -> &mut Command {
            self.std.$name($($arg),*);
            self
        }
    )+};
}

impl Command {
    /// Runs `program`, which is looked up in `PATH` unless it has a slash.
    pub fn new<S: AsRef<OsStr>>(program: S) -> Command {
        StdCommand::new(program).into()
    }

    /// The settings so far, but for [`kill_on_drop`](Self::kill_on_drop).
    pub fn as_std(&self) -> &StdCommand {
        &self.std
    }

    /// The same, to change.
    pub fn as_std_mut(&mut self) -> &mut StdCommand {
        &mut self.std
    }

    /// The same, to keep.
    pub fn into_std(self) -> StdCommand {
        self.std
    }

    setters! {
        /// Adds an argument. No shell sees it.
        arg[S: AsRef<OsStr>](arg: S);
        /// Adds several arguments.
        args[I: IntoIterator<Item = S>, S: AsRef<OsStr>](args: I);
        /// Sets the name that the program sees itself called by.
        #[cfg(unix)]
        arg0[S: AsRef<OsStr>](arg: S);
        /// Sets an environment variable.
        env[K: AsRef<OsStr>, V: AsRef<OsStr>](key: K, val: V);
        /// Sets several environment variables.
        envs[I: IntoIterator<Item = (K, V)>, K: AsRef<OsStr>, V: AsRef<OsStr>](vars: I);
        /// Withholds an environment variable.
        env_remove[K: AsRef<OsStr>](key: K);
        /// Withholds every environment variable that is not set after this.
        env_clear[]();
        /// Sets the working directory.
        current_dir[P: AsRef<Path>](dir: P);
        /// Sets where standard input comes from.
        stdin[T: Into<Stdio>](cfg: T);
        /// Sets where standard output goes.
        stdout[T: Into<Stdio>](cfg: T);
        /// Sets where standard error goes.
        stderr[T: Into<Stdio>](cfg: T);
        /// Sets the user to run as.
        #[cfg(unix)]
        uid[](id: u32);
        /// Sets the group to run as.
        #[cfg(unix)]
        gid[](id: u32);
        /// Puts the child in this process group, or with 0 in a new one of its own.
        #[cfg(unix)]
        process_group[](pgroup: i32);
        /// Adds text to the command line as it is, without quotes or escapes, as `cmd.exe /c` needs.
        #[cfg(windows)]
        raw_arg[S: AsRef<OsStr>](text_to_append_as_is: S);
        /// Sets the flags for `CreateProcess`.
        #[cfg(windows)]
        creation_flags[](flags: u32);
    }

    /// Runs `f` in the child, between `fork` and `exec`. Its error fails the spawn.
    ///
    /// # Safety
    /// That of [`CommandExt::pre_exec`]: `f` may do only what is async-signal-safe.
    #[cfg(unix)]
    pub unsafe fn pre_exec<F>(&mut self, f: F) -> &mut Command
    where
        F: FnMut() -> io::Result<()> + Send + Sync + 'static,
    {
        // SAFETY: the caller's promise.
        unsafe { self.std.pre_exec(f) };
        self
    }

    /// Kills the child if its [`Child`] is dropped before it has ended. Off by default.
    pub fn kill_on_drop(&mut self, kill_on_drop: bool) -> &mut Command {
        self.kill_on_drop = kill_on_drop;
        self
    }

    /// Whether [`kill_on_drop`](Self::kill_on_drop) is set.
    pub fn get_kill_on_drop(&self) -> bool {
        self.kill_on_drop
    }

    /// Starts the process.
    ///
    /// The thread that starts it does not retire before the child is reaped, so `PR_SET_PDEATHSIG` does not fire early.
    ///
    /// # Panics
    /// On Unix, outside a runtime with I/O enabled.
    #[track_caller]
    pub fn spawn(&mut self) -> io::Result<Child> {
        self.start(std::process::Command::spawn)
    }

    /// Like [`Command::spawn`], but `with` starts the process. It needs `--cfg tokio_unstable`.
    #[cfg(tokio_unstable)]
    #[track_caller]
    pub fn spawn_with(
        &mut self,
        with: impl FnOnce(&mut std::process::Command) -> io::Result<std::process::Child>,
    ) -> io::Result<Child> {
        self.start(with)
    }

    #[track_caller]
    fn start(
        &mut self,
        with: impl FnOnce(&mut std::process::Command) -> io::Result<std::process::Child>,
    ) -> io::Result<Child> {
        if cfg!(unix) {
            context::require_io();
        }
        Child::new(crate::blocking(|| with(&mut self.std))?, self.kill_on_drop)
    }

    /// Starts the process at once, and returns a future for how it ends. Any pipes to it are closed.
    #[must_use = "futures do nothing unless you `.await` or `.wait()` them"]
    #[track_caller]
    pub fn status(&mut self) -> impl Future<Output = io::Result<ExitStatus>> + use<> {
        let started = self.spawn();
        async {
            let mut child = started?;
            (child.stdout, child.stderr) = (None, None);
            child.wait().await
        }
    }

    /// Starts the process at once, and returns a future for how it ends and all that it prints.
    ///
    /// Standard output and error are piped, whatever was set. Standard input is inherited unless it was set.
    #[must_use = "futures do nothing unless you `.await` or `.wait()` them"]
    #[track_caller]
    pub fn output(&mut self) -> impl Future<Output = io::Result<Output>> + use<> {
        let started = self.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        async { started?.wait_with_output().await }
    }
}

impl From<StdCommand> for Command {
    fn from(std: StdCommand) -> Command {
        Command { std, kill_on_drop: false }
    }
}
