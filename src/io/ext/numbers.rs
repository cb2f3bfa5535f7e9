//! Reading and writing numbers of fixed width.

use std::io;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use super::Advance;
use super::read::poll_exact;
use super::write::{poll_all, progress};
use crate::io::{AsyncRead, AsyncWrite};

/// Calls `$method!` with the names, the type and the byte order of each pair of methods. `true` is big-endian.
macro_rules! for_each_number {
    ($method:ident) => {
        $method!(read_u8, write_u8, u8, true, to_be_bytes, "one");
        $method!(read_i8, write_i8, i8, true, to_be_bytes, "one");
        for_each_number! { $method:
            u16 read_u16 write_u16 read_u16_le write_u16_le,
            i16 read_i16 write_i16 read_i16_le write_i16_le,
            u32 read_u32 write_u32 read_u32_le write_u32_le,
            i32 read_i32 write_i32 read_i32_le write_i32_le,
            u64 read_u64 write_u64 read_u64_le write_u64_le,
            i64 read_i64 write_i64 read_i64_le write_i64_le,
            u128 read_u128 write_u128 read_u128_le write_u128_le,
            i128 read_i128 write_i128 read_i128_le write_i128_le,
            f32 read_f32 write_f32 read_f32_le write_f32_le,
            f64 read_f64 write_f64 read_f64_le write_f64_le
        }
    };
    ($method:ident: $($T:ident $read:ident $write:ident $read_le:ident $write_le:ident),*) => {$(
        $method!($read, $write, $T, true, to_be_bytes, "a big-endian");
        $method!($read_le, $write_le, $T, false, to_le_bytes, "a little-endian");
    )*};
}
pub(super) use for_each_number;

/// A number of `N` bytes.
pub trait Number<const N: usize>: Unpin {
    fn decode(bytes: [u8; N], big_endian: bool) -> Self;
}

macro_rules! numbers {
    ($($T:ident)*) => {$(
        impl Number<{ size_of::<$T>() }> for $T {
            #[inline]
            fn decode(bytes: [u8; size_of::<$T>()], big_endian: bool) -> $T {
                if big_endian { $T::from_be_bytes(bytes) } else { $T::from_le_bytes(bytes) }
            }
        }
    )*};
}
numbers!(u8 i8 u16 i16 u32 i32 u64 i64 u128 i128 f32 f64);

#[derive(Debug)]
pub struct ReadNumber<'a, R: ?Sized, T, const N: usize, const BIG_ENDIAN: bool> {
    pub(super) reader: &'a mut R,
    pub(super) bytes: [u8; N],
    pub(super) filled: usize,
    pub(super) number: PhantomData<T>,
}

impl<R: AsyncRead + Unpin + ?Sized, T: Number<N>, const N: usize, const BIG_ENDIAN: bool> Advance
    for ReadNumber<'_, R, T, N, BIG_ENDIAN>
{
    type Output = T;

    #[inline]
    fn advance(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<T>> {
        let eof = || io::ErrorKind::UnexpectedEof.into();
        ready!(poll_exact(Pin::new(self.reader), cx, &mut self.bytes, &mut self.filled, eof))?;
        Poll::Ready(Ok(T::decode(self.bytes, BIG_ENDIAN)))
    }
}

#[derive(Debug)]
pub struct WriteNumber<'a, W: ?Sized, const N: usize> {
    pub(super) writer: &'a mut W,
    pub(super) bytes: [u8; N],
    pub(super) written: usize,
}

impl<W: AsyncWrite + Unpin + ?Sized, const N: usize> Advance for WriteNumber<'_, W, N> {
    type Output = ();

    #[inline(always)]
    fn advance(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let mut writer = Pin::new(&mut *self.writer);
        // A byte is never written in part.
        if N == 1 {
            return progress(|| writer.as_mut().poll_write(cx, &self.bytes)).map_ok(drop);
        }
        poll_all(writer, cx, &self.bytes, &mut self.written)
    }
}
