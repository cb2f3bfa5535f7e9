//! Making and opening named pipes, for overlapped I/O.

use std::ffi::{OsStr, c_void};
use std::io;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::io::{AsRawHandle, BorrowedHandle, OwnedHandle};
use std::ptr::{null, null_mut};

use windows_sys::Win32::Foundation::{GENERIC_READ, GENERIC_WRITE};
use windows_sys::Win32::Storage::FileSystem::*;
use windows_sys::Win32::System::Pipes::*;
use windows_sys::Win32::System::SystemServices::ACCESS_SYSTEM_SECURITY;

use super::{check, owned};

/// The arguments of `CreateNamedPipeW`.
#[derive(Clone, Debug)]
pub struct Server {
    pub access_inbound: bool,
    pub access_outbound: bool,
    pub first_pipe_instance: bool,
    pub write_dac: bool,
    pub write_owner: bool,
    pub access_system_security: bool,
    pub reject_remote_clients: bool,
    pub messages: bool,
    pub max_instances: u32,
    pub out_buffer_size: u32,
    pub in_buffer_size: u32,
}

impl Default for Server {
    fn default() -> Server {
        Server {
            access_inbound: true,
            access_outbound: true,
            first_pipe_instance: false,
            write_dac: false,
            write_owner: false,
            access_system_security: false,
            reject_remote_clients: true,
            messages: false,
            max_instances: PIPE_UNLIMITED_INSTANCES,
            out_buffer_size: 64 << 10,
            in_buffer_size: 64 << 10,
        }
    }
}

impl Server {
    /// # Safety
    /// `security` is null, or points to valid `SECURITY_ATTRIBUTES`.
    pub unsafe fn create(&self, name: &OsStr, security: *mut c_void) -> io::Result<OwnedHandle> {
        let open_mode = FILE_FLAG_OVERLAPPED
            | when(self.access_inbound, PIPE_ACCESS_INBOUND)
            | when(self.access_outbound, PIPE_ACCESS_OUTBOUND)
            | when(self.first_pipe_instance, FILE_FLAG_FIRST_PIPE_INSTANCE)
            | when(self.write_dac, WRITE_DAC)
            | when(self.write_owner, WRITE_OWNER)
            | when(self.access_system_security, ACCESS_SYSTEM_SECURITY);
        let mode = when(self.messages, PIPE_TYPE_MESSAGE | PIPE_READMODE_MESSAGE)
            | when(self.reject_remote_clients, PIPE_REJECT_REMOTE_CLIENTS);
        let (name, max) = (wide(name)?, self.max_instances);
        let (output, input) = (self.out_buffer_size, self.in_buffer_size);
        // SAFETY: the name ends in a NUL, the caller vouches for `security`, and the handle is new.
        unsafe {
            owned(CreateNamedPipeW(name.as_ptr(), open_mode, mode, max, output, input, 0, security.cast()))
        }
    }
}

/// The arguments of `CreateFileW`.
#[derive(Clone, Debug)]
pub struct Client {
    pub read: bool,
    pub write: bool,
    pub messages: bool,
    pub security_qos_flags: u32,
}

impl Default for Client {
    fn default() -> Client {
        Client { read: true, write: true, messages: false, security_qos_flags: SECURITY_IDENTIFICATION }
    }
}

impl Client {
    /// # Safety
    /// `security` is null, or points to valid `SECURITY_ATTRIBUTES`.
    pub unsafe fn open(&self, name: &OsStr, security: *mut c_void) -> io::Result<OwnedHandle> {
        let (name, access) = (wide(name)?, when(self.read, GENERIC_READ) | when(self.write, GENERIC_WRITE));
        let flags = FILE_FLAG_OVERLAPPED | SECURITY_SQOS_PRESENT | self.security_qos_flags;
        // SAFETY: the name ends in a NUL, the caller vouches for `security`, and the handle is new.
        let pipe = unsafe {
            owned(CreateFileW(name.as_ptr(), access, 0, security.cast(), OPEN_EXISTING, flags, null_mut()))
        }?;
        if self.messages {
            let handle = pipe.as_raw_handle();
            // SAFETY: the handle is open, the mode is only read, and the other settings may be null.
            check(unsafe { SetNamedPipeHandleState(handle, &PIPE_READMODE_MESSAGE, null(), null()) })?;
        }
        Ok(pipe)
    }
}

/// What `GetNamedPipeInfo` tells.
#[derive(Default)]
pub struct Info {
    pub is_server: bool,
    pub messages: bool,
    pub max_instances: u32,
    pub out_buffer_size: u32,
    pub in_buffer_size: u32,
}

pub fn info(pipe: BorrowedHandle<'_>) -> io::Result<Info> {
    let (mut flags, mut info) = (0, Info::default());
    let Info { out_buffer_size: output, in_buffer_size: input, max_instances: max, .. } = &mut info;
    // SAFETY: the handle is open, and the call writes the four integers.
    check(unsafe { GetNamedPipeInfo(pipe.as_raw_handle(), &mut flags, output, input, max) })?;
    Ok(Info { is_server: flags & PIPE_SERVER_END != 0, messages: flags & PIPE_TYPE_MESSAGE != 0, ..info })
}

fn when(condition: bool, flags: u32) -> u32 {
    if condition { flags } else { 0 }
}

fn wide(name: &OsStr) -> io::Result<Vec<u16>> {
    if name.as_encoded_bytes().contains(&0) {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "a pipe's name cannot contain a NUL"));
    }
    Ok(name.encode_wide().chain([0]).collect())
}
