//! gmp beside tokio in one program.

use gmp::Wait;
use tokio::sync::{Mutex, mpsc, oneshot, watch};

/// Unpatched, these are real tokio's types, and no tokio runtime is running.
#[gmp::test]
fn tokio_sync_works_between_goroutines_and_futures() {
    let (numbers, mut received) = mpsc::channel(1);
    let (start, started) = watch::channel(false);
    let (report, reported) = oneshot::channel();
    let turns = std::sync::Arc::new(Mutex::new(0));
    for _ in 0..4 {
        let (numbers, mut started, turns) = (numbers.clone(), started.clone(), turns.clone());
        gmp::go(move || {
            started.wait_for(|&started| started).wait().unwrap();
            for n in 1..=100 {
                let mut turns = turns.lock().wait();
                numbers.send(n).wait().unwrap();
                *turns += 1;
            }
        });
    }
    drop(numbers);
    gmp::spawn(async move {
        let mut sum = 0;
        loop {
            tokio::select! {
                Some(n) = received.recv() => sum += n,
                else => break,
            }
        }
        report.send(sum).unwrap();
    });
    start.send(true).unwrap();
    assert_eq!(reported.wait().unwrap(), 4 * 5050);
    assert_eq!(*turns.blocking_lock(), 400);
}

#[cfg(not(feature = "patched"))]
#[gmp::test]
async fn unpatched_tokio_finds_no_runtime_on_gmp() {
    assert!(tokio::runtime::Handle::try_current().is_err());
    let sleeper = gmp::spawn(async { tokio::time::sleep(std::time::Duration::ZERO).await });
    assert!(sleeper.await.unwrap_err().is_panic());
}

#[cfg(feature = "patched")]
#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn goroutines_and_tokio_tasks_share_one_runtime() {
    let runtime = || tokio::runtime::Handle::current().id();
    let goroutine: tokio::task::JoinHandle<_> = gmp::go(move || {
        let db = sqlx::PgPool::connect(&std::env::var("DATABASE_URL").unwrap()).wait().unwrap();
        let sum = sqlx::query_scalar!("SELECT 40 + 2").fetch_one(&db).wait().unwrap();
        (sum, runtime(), tokio::spawn(async move { runtime() }).wait().unwrap())
    });
    assert_eq!(goroutine.await.unwrap(), (Some(42), runtime(), runtime()));
}

/// On tokio this never ends: the only worker is inside the first request.
#[cfg(feature = "patched")]
#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_blocked_handler_does_not_stop_the_one_that_frees_it() {
    let both = std::sync::Arc::new(std::sync::Barrier::new(2));
    let meet = axum::routing::get(async move || both.wait().is_leader().to_string());
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, axum::Router::new().route("/", meet)).into_future());

    notes::use_ring();
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let get = async || client.get(&url).send().await.unwrap().text().await.unwrap();
    let (first, second) = tokio::join!(get(), get());
    assert_ne!(first, second, "one of the two leads");
}
