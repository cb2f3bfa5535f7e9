//! Passes over bytes that std makes a word at a time, and that go faster in vector registers.

use std::string::FromUtf8Error;

pub(super) use gmp_sys::memory::find;

/// [`String::from_utf8`], quicker over the ASCII that the text starts with.
pub(super) fn into_string(bytes: Vec<u8>) -> Result<String, FromUtf8Error> {
    const BLOCK: usize = 128;
    let is_ascii = |block: &&[u8]| block.iter().fold(0, |bits, byte| bits | byte).is_ascii();
    let ascii = bytes.chunks_exact(BLOCK).take_while(is_ascii).count() * BLOCK;
    if std::str::from_utf8(&bytes[ascii..]).is_ok() {
        // SAFETY: ASCII followed by UTF-8 is UTF-8.
        Ok(unsafe { String::from_utf8_unchecked(bytes) })
    } else {
        String::from_utf8(bytes)
    }
}
