//! The workloads for futures. They are written against tokio's API, under the name `rt`.

macro_rules! on {
    ($module:ident, $runtime:ident) => {
        #[path = "."]
        pub mod $module {
            use $runtime as rt;
            mod workloads;

            pub fn run(workload: String, size: usize, procs: usize) -> Option<f64> {
                let runtime =
                    rt::runtime::Builder::new_multi_thread().worker_threads(procs).enable_all().build();
                let runtime = runtime.expect("a runtime");
                let figure = runtime.block_on(runtime.spawn(workloads::run(workload, size, procs))).unwrap();
                runtime.shutdown_background();
                figure
            }
        }
    };
}

on!(on_gmp, gmp);
on!(on_tokio, tokio);

#[path = "."]
pub mod on_smol {
    #[path = "smol.rs"]
    mod rt;
    mod workloads;

    pub fn run(workload: String, size: usize, procs: usize) -> Option<f64> {
        rt::start_workers(procs);
        smol::block_on(rt::spawn(workloads::run(workload, size, procs))).unwrap()
    }
}
