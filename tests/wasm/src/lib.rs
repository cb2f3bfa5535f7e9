//! Each function returns a number that `check.sh` knows.

use std::rc::Rc;
use std::sync::Arc;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::sync::{Mutex, mpsc, oneshot};
use tokio::task::{JoinSet, LocalSet};

#[tokio::main(flavor = "current_thread")]
async fn sum_through_channels() -> u32 {
    let (numbers, mut received) = mpsc::channel(2);
    let (total, mut senders) = (Arc::new(Mutex::new(0)), JoinSet::new());
    for number in 1..=1000 {
        let numbers = numbers.clone();
        senders.spawn(async move { numbers.send(number).await.unwrap() });
    }
    drop(numbers);
    let (done, is_done) = oneshot::channel();
    let own_total = total.clone();
    tokio::spawn(async move {
        while let Some(number) = received.recv().await {
            *own_total.lock().await += number;
            tokio::task::yield_now().await;
        }
        done.send(()).unwrap();
    });
    // Shutdown has this one to drop.
    let never = tokio::spawn(std::future::pending::<()>());
    tokio::select! {
        _ = never => unreachable!(),
        _ = async { tokio::join!(is_done, senders.join_all()) } => *total.lock().await,
    }
}

#[unsafe(no_mangle)]
extern "C" fn channels() -> u32 {
    sum_through_channels()
}

#[unsafe(no_mangle)]
extern "C" fn lines() -> u32 {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let count = LocalSet::new().block_on(&runtime, async {
        let ((mut writer, reader), text) = (tokio::io::duplex(4), Rc::new("one\ntwo\nthree\n"));
        tokio::task::spawn_local(async move { writer.write_all(text.as_bytes()).await.unwrap() });
        let (mut lines, mut count) = (BufReader::new(reader).lines(), 0);
        while lines.next_line().await.unwrap().is_some() {
            count += 1;
        }
        count
    });
    runtime.shutdown_background();
    count
}
