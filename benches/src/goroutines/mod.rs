//! The workloads for goroutines. Each runtime gives them a module `rt` with the same few names.

mod gmp_only;

macro_rules! on_gmp {
    ($module:ident, $go:item) => {
        #[path = "."]
        pub mod $module {
            mod workloads;

            mod rt {
                pub use crate::goroutines::gmp_rt::*;
                $go
            }

            pub fn run(workload: String, size: usize, procs: usize) -> Option<f64> {
                let runtime = gmp::runtime::Builder::new_multi_thread().worker_threads(procs).enable_all().build();
                let runtime = runtime.expect("a runtime");
                let figure = rt::join(runtime.go(move || {
                    workloads::run(&workload, size, procs).or_else(|| super::gmp_only::run(&workload, size))
                }));
                runtime.shutdown_background();
                figure
            }
        }
    };
}

#[path = "gmp.rs"]
mod gmp_rt;

on_gmp!(on_gmp, pub use gmp::go;);
on_gmp!(
    on_shared,
    pub fn go<T: Send + 'static>(f: impl FnOnce() -> T + Send + 'static) -> gmp::task::JoinHandle<T> {
        // SAFETY: the workloads that the catalog gives this entrant use gmp's tasks and channels, atomics
        // and the system's allocator, which is never inlined. None has a thread-local of its own.
        unsafe { gmp::GoBuilder::new().share_thread_locals() }.go(f).expect("a stack")
    }
);

#[path = "."]
pub mod on_may {
    #[path = "may.rs"]
    mod rt;
    mod workloads;

    pub fn run(workload: String, size: usize, procs: usize) -> Option<f64> {
        may::config().set_workers(procs);
        rt::join(rt::go(move || workloads::run(&workload, size, procs)))
    }
}
