//! Windows's side of a child. Its pipes cannot be polled, so they are read and written as files are.

use std::io;
use std::os::windows::io::AsHandle;
pub(super) use std::os::windows::io::OwnedHandle as Owned;

pub(super) use gmp_sys::process::ExitNotice;

pub(super) use crate::fs::{File as Receiver, File as Sender};
pub(super) use {open as receiver, open as sender, release as release_receiver, release as release_sender};

pub(super) fn open(pipe: Owned) -> io::Result<Receiver> {
    Ok(pipe.into())
}

/// A job may still be using the handle, so this is a duplicate.
pub(super) fn release(pipe: Receiver) -> io::Result<Owned> {
    pipe.as_handle().try_clone_to_owned()
}

// As on Unix. A `File` is not, for its async lock, which these only reach through `&mut`.
impl std::panic::RefUnwindSafe for super::ChildStdin {}
impl std::panic::RefUnwindSafe for super::ChildStdout {}
impl std::panic::RefUnwindSafe for super::ChildStderr {}
