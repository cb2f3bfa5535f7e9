//! Several kinds of work at once: the `mixed` workloads, and those that `search` composes.
//!
//! They are written against tokio's API, under the name `rt`, and start their tasks with `spawn`.

mod pool;

macro_rules! on {
    ($module:ident, $runtime:ident, $spawn:item) => {
        #[path = "."]
        pub mod $module {
            use $runtime as rt;
            mod bystander;
            mod composed;
            mod workloads;

            $spawn

            fn with_runtime<T>(procs: usize, run: impl FnOnce(&rt::runtime::Runtime) -> T) -> T {
                let runtime = rt::runtime::Builder::new_multi_thread().worker_threads(procs).enable_all().build();
                let runtime = runtime.expect("a runtime");
                let outcome = run(&runtime);
                runtime.shutdown_background();
                outcome
            }

            /// Starts `count` tasks, and waits for them all.
            async fn all<F>(count: usize, task: impl FnMut(usize) -> F) -> usize
            where
                F: Future<Output = usize> + Send + 'static,
            {
                let mut sum = 0;
                for handle in (0..count).map(task).map(spawn).collect::<Vec<_>>() {
                    sum += handle.await.unwrap();
                }
                sum
            }

            pub fn run(workload: &str, tasks: usize, procs: usize) -> Option<f64> {
                let workload = workload.to_owned();
                with_runtime(procs, |runtime| {
                    runtime.block_on(async { spawn(workloads::run(workload, tasks)).await.unwrap() })
                })
            }

            pub fn follow(recipe: crate::search::Recipe, procs: usize) -> crate::search::Figures {
                with_runtime(procs, |runtime| runtime.block_on(async { spawn(composed::run(recipe)).await.unwrap() }))
            }
        }
    };
}

on!(on_gmp, gmp, use gmp::spawn;);
on!(on_tokio, tokio, use tokio::spawn;);
on!(
    on_goroutines,
    gmp,
    /// The goroutine parks wherever the task would be pending.
    fn spawn<F: Future<Output: Send> + Send + 'static>(task: F) -> rt::task::JoinHandle<F::Output> {
        gmp::go(move || gmp::Wait::wait(task))
    }
);
