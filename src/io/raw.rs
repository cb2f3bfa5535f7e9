//! The traits through which a type shows what the system knows it by: on Unix a descriptor, and on Windows a
//! `socket` or a `handle`.

/// `impl_raw!(KIND: WHAT Type, |this| ...)`, where WHAT is one of:
///
/// - `borrow`, for `AsFd` and `AsRawFd`, given the way from `&self` to the owner;
/// - `from`, for `FromRawFd`, given the way from an `OwnedFd` to `Self`;
/// - `into`, for `IntoRawFd`, given the way from `self` to the owner.
macro_rules! impl_raw {
    ($kind:ident: $($what:tt)+) => {
        const _: () = {
            #[cfg(unix)]
            use std::os::fd::*;
            #[cfg(windows)]
            use std::os::windows::io::*;

            #[cfg(unix)]
            crate::io::raw::impl_raw!(@fd $($what)+);
            #[cfg(windows)]
            crate::io::raw::impl_raw!(@$kind $($what)+);
        };
    };
    (@fd $($what:tt)+) => { crate::io::raw::impl_raw!(
        RawFd [AsFd as_fd BorrowedFd AsRawFd as_raw_fd] [FromRawFd from_raw_fd OwnedFd]
        [IntoRawFd into_raw_fd] $($what)+
    ); };
    (@socket $($what:tt)+) => { crate::io::raw::impl_raw!(
        RawSocket [AsSocket as_socket BorrowedSocket AsRawSocket as_raw_socket]
        [FromRawSocket from_raw_socket OwnedSocket] [IntoRawSocket into_raw_socket] $($what)+
    ); };
    (@handle $($what:tt)+) => { crate::io::raw::impl_raw!(
        RawHandle [AsHandle as_handle BorrowedHandle AsRawHandle as_raw_handle]
        [FromRawHandle from_raw_handle OwnedHandle] [IntoRawHandle into_raw_handle] $($what)+
    ); };
    ($Raw:ident [$As:ident $borrow:ident $Borrowed:ident $AsRaw:ident $as_raw:ident] $from:tt $into:tt
        borrow $Type:ty, |$this:pat_param| $owner:expr) => {
        impl $As for $Type {
            #[track_caller]
            fn $borrow(&self) -> $Borrowed<'_> {
                let $this = self;
                $As::$borrow($owner)
            }
        }

        impl $AsRaw for $Type {
            #[track_caller]
            fn $as_raw(&self) -> $Raw {
                self.$borrow().$as_raw()
            }
        }
    };
    ($Raw:ident $borrow:tt [$From:ident $from:ident $Owned:ident] $into:tt
        from $Type:ty, |$owned:ident| $new:expr) => {
        impl $From for $Type {
            unsafe fn $from(raw: $Raw) -> Self {
                // SAFETY: the caller gives up one that is open.
                let $owned = unsafe { $Owned::$from(raw) };
                $new
            }
        }
    };
    ($Raw:ident $borrow:tt $from:tt [$Into:ident $into:ident] into $Type:ty, |$this:ident| $owner:expr) => {
        impl $Into for $Type {
            fn $into(self) -> $Raw {
                let $this = self;
                $owner.$into()
            }
        }
    };
}

pub(crate) use impl_raw;
