//! The halves of a stream socket. They need no lock: each direction has its own waker slot.

/// Defines the halves of `$Stream`. This is part of `stream_socket!`, and uses its imports.
macro_rules! halves {
    (@half $Half:ty, $Stream:ident($Mio:ty), $Addr:ty, $side:ident, $wait:ident) => {
        impl $Half {
            fn evented(&self) -> &Evented<$Mio> {
                &self.stream.io
            }

            socket::addresses!($Addr);
            socket::readiness!(ready, $wait);
        }

        impl AsRef<$Stream> for $Half {
            fn as_ref(&self) -> &$Stream {
                &self.stream
            }
        }

        stream::$side!($Half);
    };
    ($Stream:ident($Mio:ty), $Addr:ty) => {
        #[doc = concat!("The reading half of a borrowed stream, from [`", stringify!($Stream), "::split`].")]
        #[derive(Debug)]
        pub struct ReadHalf<'a> {
            stream: &'a $Stream,
        }

        #[doc = concat!("The writing half of a borrowed stream, from [`", stringify!($Stream), "::split`].")]
        #[derive(Debug)]
        pub struct WriteHalf<'a> {
            stream: &'a $Stream,
        }

        #[doc = concat!("The reading half of a stream, from [`", stringify!($Stream), "::into_split`].")]
        #[derive(Debug)]
        pub struct OwnedReadHalf {
            stream: std::sync::Arc<$Stream>,
        }

        #[doc = concat!("The writing half of a stream, from [`", stringify!($Stream), "::into_split`].")]
        ///
        /// Dropping it ends the output, so the peer reads the end of the stream.
        #[derive(Debug)]
        pub struct OwnedWriteHalf {
            stream: std::sync::Arc<$Stream>,
            shut_down_on_drop: bool,
        }

        /// The halves given to `reunite` came from different streams. Here they are again.
        #[derive(Debug)]
        pub struct ReuniteError(pub OwnedReadHalf, pub OwnedWriteHalf);

        impl $Stream {
            /// Borrows the two directions separately, to read and write at once within a task.
            pub fn split<'a>(&'a mut self) -> (ReadHalf<'a>, WriteHalf<'a>) {
                (ReadHalf { stream: self }, WriteHalf { stream: self })
            }

            /// Separates the two directions, so that each can go to a task of its own. This allocates.
            pub fn into_split(self) -> (OwnedReadHalf, OwnedWriteHalf) {
                let stream = std::sync::Arc::new(self);
                (OwnedReadHalf { stream: stream.clone() }, OwnedWriteHalf { stream, shut_down_on_drop: true })
            }
        }

        impl OwnedReadHalf {
            /// Puts the stream back together, if `other` came from the same one.
            pub fn reunite(self, other: OwnedWriteHalf) -> Result<$Stream, ReuniteError> {
                if !std::sync::Arc::ptr_eq(&self.stream, &other.stream) {
                    return Err(ReuniteError(self, other));
                }
                other.forget();
                Ok(std::sync::Arc::into_inner(self.stream).expect("a stream has only two halves"))
            }
        }

        impl OwnedWriteHalf {
            /// Puts the stream back together, if `other` came from the same one.
            pub fn reunite(self, other: OwnedReadHalf) -> Result<$Stream, ReuniteError> {
                other.reunite(self)
            }

            /// Drops this half and leaves the output open until the reading half is dropped too.
            pub fn forget(mut self) {
                self.shut_down_on_drop = false;
            }
        }

        impl Drop for OwnedWriteHalf {
            fn drop(&mut self) {
                if self.shut_down_on_drop {
                    let _ = stream::shut_down_writes(self.evented());
                }
            }
        }

        impl std::fmt::Display for ReuniteError {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("tried to reunite halves that are not from the same socket")
            }
        }

        impl std::error::Error for ReuniteError {}

        crate::net::split::halves!(@half ReadHalf<'_>, $Stream($Mio), $Addr, reader, readable);
        crate::net::split::halves!(@half WriteHalf<'_>, $Stream($Mio), $Addr, writer, writable);
        crate::net::split::halves!(@half OwnedReadHalf, $Stream($Mio), $Addr, reader, readable);
        crate::net::split::halves!(@half OwnedWriteHalf, $Stream($Mio), $Addr, writer, writable);
    };
}

pub(super) use halves;
