//! Libraries that are loaded after blocks were made.

use std::ffi::{CStr, CString, c_void};
use std::mem;
use std::process::Command;
use std::time::Duration;

use gmp_stackful::{Stack, retire_idle};
use tempfile::TempDir;

use crate::blocks::in_fork;
use crate::coroutine::{Coroutine, best};
use crate::support::{alone, cargo_target_setting};

/// Loads a library from `build_library`. Its function counts up from 1234 in a thread-local.
fn load_library(dir: &TempDir) -> extern "C" fn() -> i32 {
    let path = CString::new(format!("{}/next.so", dir.path().display())).unwrap();
    // SAFETY: the library is the one from `build_library`, and a failed `dlopen` leaves a message.
    unsafe {
        let library = libc::dlopen(path.as_ptr(), libc::RTLD_NOW);
        assert!(!library.is_null(), "{:?}", CStr::from_ptr(libc::dlerror()));
        mem::transmute::<*mut c_void, extern "C" fn() -> i32>(libc::dlsym(library, c"next".as_ptr()))
    }
}

fn build_library(model: &str) -> TempDir {
    let dir = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let source = "static __thread int value = 1234; int next(void) { return value++; }";
    std::fs::write(dir.path().join("next.c"), source).unwrap();
    let mut compiler = Command::new(cargo_target_setting("LINKER").unwrap_or("cc".into()));
    compiler.args(["-shared", "-fPIC", &format!("-ftls-model={model}"), "-o", "next.so", "next.c"]);
    assert!(compiler.current_dir(&dir).status().unwrap().success());
    dir
}

#[test]
fn a_library_loaded_later_has_its_thread_locals() {
    alone(|| {
        for model in ["initial-exec", "global-dynamic"] {
            let stacks = [(); 3].map(|()| Stack::new(best(1 << 20)).unwrap());
            let next = load_library(&build_library(model));
            for stack in stacks {
                Coroutine::on(stack, move |_| assert_eq!((next(), next()), (1234, 1235))).finish();
            }
            retire_idle(Duration::ZERO);
            Coroutine::new(move |_| assert_eq!(next(), 1234)).finish();
            retire_idle(Duration::ZERO);
        }
    });
}

#[test]
fn blocks_stay_linked_in_a_forked_child() {
    alone(|| {
        let library = build_library("initial-exec");
        let stack = Stack::new(best(1 << 20)).unwrap();
        in_fork(|| {
            let stacks = [stack, Stack::new(best(1 << 20)).unwrap()];
            let next = load_library(&library);
            stacks
                .into_iter()
                .for_each(|stack| Coroutine::on(stack, move |_| assert_eq!(next(), 1234)).finish());
            true
        });
    });
}
