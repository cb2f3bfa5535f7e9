//! How to create a named pipe, and how to open one.

use std::ffi::{OsStr, c_void};
use std::io;
use std::os::windows::io::IntoRawHandle;
use std::ptr::null_mut;

use gmp_sys::pipe::{Client, Server};

use super::{NamedPipeClient, NamedPipeServer, PipeMode};

macro_rules! setters {
    ($($(#[$doc:meta])* $name:ident($value:ident: $Type:ty);)+) => {$(
        $(#[$doc])*
        pub fn $name(&mut self, $value: $Type) -> &mut Self {
            self.0.$name = $value;
            self
        }
    )+};
}

/// How to create an instance of a pipe.
#[derive(Clone, Debug, Default)]
pub struct ServerOptions(Server);

impl ServerOptions {
    /// A two-way pipe of bytes for local clients, with any number of instances and buffers of 64 KiB.
    pub fn new() -> ServerOptions {
        ServerOptions::default()
    }

    setters! {
        /// Lets data flow from the client to the server.
        access_inbound(allowed: bool);
        /// Lets data flow from the server to the client.
        access_outbound(allowed: bool);
        /// Fails with `PermissionDenied` if the pipe exists, which keeps another process from owning its name.
        first_pipe_instance(first: bool);
        /// Asks for the right to change the pipe's access control list (`WRITE_DAC`).
        write_dac(requested: bool);
        /// Asks for the right to change the pipe's owner (`WRITE_OWNER`).
        write_owner(requested: bool);
        /// Asks for the right to change the pipe's audit list (`ACCESS_SYSTEM_SECURITY`).
        access_system_security(requested: bool);
        /// Refuses clients on other machines.
        reject_remote_clients(reject: bool);
        /// Asks for a buffer of this many bytes for outgoing data.
        out_buffer_size(buffer: u32);
        /// Asks for a buffer of this many bytes for incoming data.
        in_buffer_size(buffer: u32);
    }

    /// Chooses between bytes and messages.
    pub fn pipe_mode(&mut self, pipe_mode: PipeMode) -> &mut Self {
        self.0.messages = pipe_mode == PipeMode::Message;
        self
    }

    /// Limits how many instances the pipe may have. Each of them must give the same number.
    ///
    /// # Panics
    ///
    /// If `instances` is above 254.
    #[track_caller]
    pub fn max_instances(&mut self, instances: usize) -> &mut Self {
        assert!(instances <= 254, "cannot specify more than 254 instances");
        self.0.max_instances = instances as u32;
        self
    }

    /// Creates an instance of the pipe `addr`, such as `\\.\pipe\name`.
    ///
    /// # Panics
    ///
    /// Outside a runtime, or in one without I/O.
    #[track_caller]
    pub fn create(&self, addr: impl AsRef<OsStr>) -> io::Result<NamedPipeServer> {
        // SAFETY: null is allowed.
        unsafe { self.create_with_security_attributes_raw(addr, null_mut()) }
    }

    /// Like [`create`](Self::create), with a security descriptor of your own.
    ///
    /// # Safety
    ///
    /// `attrs` is null, or points to valid `SECURITY_ATTRIBUTES`.
    #[track_caller]
    pub unsafe fn create_with_security_attributes_raw(
        &self,
        addr: impl AsRef<OsStr>,
        attrs: *mut c_void,
    ) -> io::Result<NamedPipeServer> {
        // SAFETY: the caller vouches for `attrs`, and the handle is new and overlapped.
        unsafe { NamedPipeServer::from_raw_handle(self.0.create(addr.as_ref(), attrs)?.into_raw_handle()) }
    }
}

/// How to open a pipe.
#[derive(Clone, Debug, Default)]
pub struct ClientOptions(Client);

impl ClientOptions {
    /// For reading and writing bytes. The server may learn who the client is, but not act as it.
    pub fn new() -> Self {
        ClientOptions::default()
    }

    setters! {
        /// Allows reading.
        read(allowed: bool);
        /// Allows writing.
        write(allowed: bool);
        /// How far the server may act as the client: `CreateFile`'s `SECURITY_*` flags.
        security_qos_flags(flags: u32);
    }

    /// Chooses between reading bytes and reading messages, which only a pipe of messages allows.
    pub fn pipe_mode(&mut self, pipe_mode: PipeMode) -> &mut Self {
        self.0.messages = pipe_mode == PipeMode::Message;
        self
    }

    /// Opens the pipe `addr`. It never waits: it fails with `NotFound` if there is no such pipe, and with
    /// the system's error 231, `ERROR_PIPE_BUSY`, while every instance has a client.
    ///
    /// # Panics
    ///
    /// Outside a runtime, or in one without I/O.
    #[track_caller]
    pub fn open(&self, addr: impl AsRef<OsStr>) -> io::Result<NamedPipeClient> {
        // SAFETY: null is allowed.
        unsafe { self.open_with_security_attributes_raw(addr, null_mut()) }
    }

    /// Like [`open`](Self::open), with security attributes of your own.
    ///
    /// # Safety
    ///
    /// `attrs` is null, or points to valid `SECURITY_ATTRIBUTES`.
    #[track_caller]
    pub unsafe fn open_with_security_attributes_raw(
        &self,
        addr: impl AsRef<OsStr>,
        attrs: *mut c_void,
    ) -> io::Result<NamedPipeClient> {
        // SAFETY: the caller vouches for `attrs`, and the handle is new and overlapped.
        unsafe { NamedPipeClient::from_raw_handle(self.0.open(addr.as_ref(), attrs)?.into_raw_handle()) }
    }
}
