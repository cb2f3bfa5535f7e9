//! Room in a bounded channel, taken before there is a value to send.

use super::Sender;
use super::chan::{Chan, refused};
use super::error::{SendError, TrySendError};
use crate::sync::error::opaque_debug;
use std::iter::FusedIterator;

impl<T> Sender<T> {
    /// Waits for room for one value. Cancelling loses the place in the queue, and nothing else.
    #[inline]
    pub async fn reserve(&self) -> Result<Permit<'_, T>, SendError<()>> {
        self.chan.reserve(1).await?;
        Ok(Permit { chan: &self.chan })
    }

    /// Waits for room for `n` values. Fails at once if the channel could never hold that many.
    pub async fn reserve_many(&self, n: usize) -> Result<PermitIterator<'_, T>, SendError<()>> {
        if n > self.chan.capacity {
            return Err(SendError(()));
        }
        self.chan.reserve(n).await?;
        Ok(PermitIterator { chan: &self.chan, n })
    }

    /// [`reserve`](Self::reserve), with a permit that takes this sender along.
    pub async fn reserve_owned(self) -> Result<OwnedPermit<T>, SendError<()>> {
        self.chan.reserve(1).await?;
        Ok(OwnedPermit { sender: Some(self) })
    }

    /// Takes room for one value if there is any.
    #[inline]
    pub fn try_reserve(&self) -> Result<Permit<'_, T>, TrySendError<()>> {
        self.chan.try_reserve(1).map_err(|why| refused(why, ()))?;
        Ok(Permit { chan: &self.chan })
    }

    /// Takes room for `n` values if there is that much.
    pub fn try_reserve_many(&self, n: usize) -> Result<PermitIterator<'_, T>, TrySendError<()>> {
        if n > self.chan.capacity {
            return Err(TrySendError::Full(()));
        }
        self.chan.try_reserve(n).map_err(|why| refused(why, ()))?;
        Ok(PermitIterator { chan: &self.chan, n })
    }

    /// [`try_reserve`](Self::try_reserve), with a permit or an error that takes this sender along.
    pub fn try_reserve_owned(self) -> Result<OwnedPermit<T>, TrySendError<Self>> {
        match self.chan.try_reserve(1) {
            Ok(()) => Ok(OwnedPermit { sender: Some(self) }),
            Err(why) => Err(refused(why, self)),
        }
    }
}

/// Room for one value, which is given back if this is dropped.
pub struct Permit<'a, T> {
    chan: &'a Chan<T>,
}

impl<T> Permit<'_, T> {
    /// Sends `value`, even if the receiver has closed since the room was taken. If the receiver has
    /// been dropped, so is `value`.
    #[inline]
    pub fn send(self, value: T) {
        std::mem::ManuallyDrop::new(self).chan.send_reserved(value);
    }
}

impl<T> Drop for Permit<'_, T> {
    fn drop(&mut self) {
        self.chan.unreserve(1);
    }
}

/// Room for several values, as [`Permit`]s. Those not taken are given back when this is dropped.
pub struct PermitIterator<'a, T> {
    chan: &'a Chan<T>,
    n: usize,
}

impl<'a, T> Iterator for PermitIterator<'a, T> {
    type Item = Permit<'a, T>;

    fn next(&mut self) -> Option<Permit<'a, T>> {
        self.n = self.n.checked_sub(1)?;
        Some(Permit { chan: self.chan })
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.n, Some(self.n))
    }
}

impl<T> ExactSizeIterator for PermitIterator<'_, T> {}
impl<T> FusedIterator for PermitIterator<'_, T> {}

impl<T> Drop for PermitIterator<'_, T> {
    fn drop(&mut self) {
        if self.n > 0 {
            self.chan.unreserve(self.n);
        }
    }
}

/// A [`Permit`] that owns its [`Sender`].
pub struct OwnedPermit<T> {
    /// None once the room has been used or given back.
    sender: Option<Sender<T>>,
}

impl<T> OwnedPermit<T> {
    fn into_sender(mut self) -> Sender<T> {
        self.sender.take().expect("a permit has its sender until it is consumed")
    }

    /// Sends `value`, even if the receiver has closed since the room was taken, and returns the sender.
    pub fn send(self, value: T) -> Sender<T> {
        let sender = self.into_sender();
        sender.chan.send_reserved(value);
        sender
    }

    /// Gives the room back, and returns the sender.
    pub fn release(self) -> Sender<T> {
        let sender = self.into_sender();
        sender.chan.unreserve(1);
        sender
    }

    /// Whether both are for one channel.
    pub fn same_channel(&self, other: &Self) -> bool {
        other.sender.as_ref().is_some_and(|sender| self.same_channel_as_sender(sender))
    }

    /// Whether this is for the channel that `sender` sends to.
    pub fn same_channel_as_sender(&self, sender: &Sender<T>) -> bool {
        self.sender.as_ref().is_some_and(|own| own.same_channel(sender))
    }
}

impl<T> Drop for OwnedPermit<T> {
    fn drop(&mut self) {
        if let Some(sender) = &self.sender {
            sender.chan.unreserve(1);
        }
    }
}

opaque_debug!(Permit<'_, T>, PermitIterator<'_, T>, OwnedPermit<T>);
