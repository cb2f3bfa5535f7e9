//! As much of the system's libcurl as a GET takes.

use std::ffi::{CString, c_int, c_long, c_void};

const WRITEDATA: c_int = 10_001;
const URL: c_int = 10_002;
const PROXY: c_int = 10_004;
const WRITEFUNCTION: c_int = 20_011;
const NOSIGNAL: c_int = 99;

#[link(name = "curl")]
unsafe extern "C" {
    fn curl_global_init(flags: c_long) -> c_int;
    fn curl_easy_init() -> *mut c_void;
    fn curl_easy_setopt(handle: *mut c_void, option: c_int, ...) -> c_int;
    fn curl_easy_perform(handle: *mut c_void) -> c_int;
    fn curl_easy_cleanup(handle: *mut c_void);
}

/// Keeps its connection from one request to the next.
pub struct Easy(*mut c_void);

impl Easy {
    pub fn new() -> Easy {
        static INIT: std::sync::Once = std::sync::Once::new();
        // SAFETY: the library is initialised first, and once.
        unsafe {
            INIT.call_once(|| assert_eq!(curl_global_init(3), 0));
            Easy(curl_easy_init())
        }
    }

    pub fn get(&mut self, url: &str) -> String {
        unsafe extern "C" fn collect(bytes: *const u8, _one: usize, len: usize, body: *mut Vec<u8>) -> usize {
            // SAFETY: libcurl passes that many bytes, and the pointer that it was given.
            unsafe { (*body).extend(std::slice::from_raw_parts(bytes, len)) };
            len
        }
        let (url, mut body) = (CString::new(url).unwrap(), Vec::<u8>::new());
        // SAFETY: each option gets its own type, and all outlive the transfer.
        unsafe {
            curl_easy_setopt(self.0, URL, url.as_ptr());
            curl_easy_setopt(self.0, PROXY, c"".as_ptr());
            curl_easy_setopt(self.0, NOSIGNAL, 1 as c_long);
            curl_easy_setopt(self.0, WRITEFUNCTION, collect as *const ());
            curl_easy_setopt(self.0, WRITEDATA, &raw mut body);
            assert_eq!(curl_easy_perform(self.0), 0, "libcurl's error code");
        }
        String::from_utf8(body).unwrap()
    }
}

impl Drop for Easy {
    fn drop(&mut self) {
        // SAFETY: it is not used again.
        unsafe { curl_easy_cleanup(self.0) }
    }
}
