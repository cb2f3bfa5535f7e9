//! How to open a file, and which of its times to set.

use std::io;
#[cfg(unix)]
use std::os::unix::fs::OpenOptionsExt;
#[cfg(windows)]
use std::os::windows::fs::OpenOptionsExt;
use std::path::Path;
use std::time::SystemTime;

use super::{File, run};

/// How to open a [`File`]. The rules are those of [`std::fs::OpenOptions`].
#[derive(Clone, Debug)]
pub struct OpenOptions(std::fs::OpenOptions);

macro_rules! setters {
    ($($(#[$doc:meta])* $name:ident($value:ident: $Type:ty);)+) => {$(
        $(#[$doc])*
        pub fn $name(&mut self, $value: $Type) -> &mut OpenOptions {
            self.0.$name($value);
            self
        }
    )+};
}

impl OpenOptions {
    /// Every option is off.
    pub fn new() -> OpenOptions {
        OpenOptions(std::fs::OpenOptions::new())
    }

    setters! {
        /// Allows reading.
        read(read: bool);
        /// Allows writing.
        write(write: bool);
        /// Allows writing, always at the end.
        append(append: bool);
        /// Empties the file. It needs `write`.
        truncate(truncate: bool);
        /// Creates the file if it is missing. It needs `write` or `append`.
        create(create: bool);
        /// Creates the file, and fails if anything has that name, a dangling link included.
        create_new(create_new: bool);
    }

    #[cfg(unix)]
    setters! {
        /// The permissions of a new file, before the umask. The default is `0o666`.
        mode(mode: u32);
        /// Further flags for `open(2)`, in place of any given earlier.
        custom_flags(flags: i32);
    }

    #[cfg(windows)]
    setters! {
        /// `CreateFile`'s access rights, in place of those that `read`, `write` and `append` imply.
        access_mode(access: u32);
        /// What others may do with the file while it is open. The default is to read, write and delete it.
        share_mode(share: u32);
        /// `CreateFile`'s `FILE_FLAG_*` flags, in place of any given earlier.
        custom_flags(flags: u32);
        /// The `FILE_ATTRIBUTE_*` flags of a new file.
        attributes(attributes: u32);
        /// How far the server of a named pipe may act as this client: `CreateFile`'s `SECURITY_*` flags.
        security_qos_flags(flags: u32);
    }

    /// Opens `path` with these options.
    pub async fn open(&self, path: impl AsRef<Path>) -> io::Result<File> {
        let (options, path) = (self.0.clone(), path.as_ref().to_owned());
        run(move || options.open(path)).await.map(File::from_std)
    }
}

impl Default for OpenOptions {
    fn default() -> OpenOptions {
        OpenOptions::new()
    }
}

impl From<std::fs::OpenOptions> for OpenOptions {
    fn from(options: std::fs::OpenOptions) -> OpenOptions {
        OpenOptions(options)
    }
}

/// Timestamps for [`File::set_times`], which leaves alone those that are not set here.
#[derive(Clone, Debug, Default)]
#[must_use = "this changes no file until you pass it to `File::set_times`"]
pub struct FileTimes(pub(super) std::fs::FileTimes);

impl FileTimes {
    /// No timestamp is set.
    pub fn new() -> FileTimes {
        FileTimes::default()
    }

    /// Sets the time of the last access.
    pub fn set_accessed(self, t: SystemTime) -> FileTimes {
        FileTimes(self.0.set_accessed(t))
    }

    /// Sets the time of the last modification.
    pub fn set_modified(self, t: SystemTime) -> FileTimes {
        FileTimes(self.0.set_modified(t))
    }

    /// Sets the time of creation.
    #[cfg(any(windows, target_vendor = "apple"))]
    pub fn set_created(self, t: SystemTime) -> FileTimes {
        #[cfg(target_vendor = "apple")]
        use std::os::darwin::fs::FileTimesExt;
        #[cfg(windows)]
        use std::os::windows::fs::FileTimesExt;
        FileTimes(self.0.set_created(t))
    }
}
