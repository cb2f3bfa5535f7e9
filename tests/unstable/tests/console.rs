//! console-subscriber, unmodified, serves a client over a Unix socket.

use console_api::field::{Name, Value};
use console_api::instrument::{InstrumentRequest, instrument_client::InstrumentClient};
use console_api::tasks::{Stats, Task};
use gmp::Wait;
use std::collections::HashMap;
use std::time::Duration;
use tokio::runtime::Runtime;
use tokio::sync::oneshot;
use tokio::task;

tokio::assert_gmp!();

fn field(task: &Task, name: &str) -> Option<String> {
    match &task.fields.iter().find(|field| field.name == Some(Name::StrName(name.into())))?.value {
        Some(Value::DebugVal(text) | Value::StrVal(text)) => Some(text.clone()),
        _ => None,
    }
}

/// The kind, the polls, the wakes, the wakers alive, and whether it has ended.
fn summary(task: &Task, stats: &Stats) -> (String, u64, u64, u64, bool) {
    let (kind, polls) = (field(task, "kind").unwrap(), stats.poll_stats.as_ref().unwrap().polls);
    (kind, polls, stats.wakes, stats.waker_clones - stats.waker_drops, stats.dropped_at.is_some())
}

#[test]
fn a_client_sees_futures_goroutines_and_jobs() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("console");
    let layer = console_subscriber::ConsoleLayer::builder().server_addr(path.as_path());
    layer.publish_interval(Duration::from_millis(10)).init();

    let runtime = Runtime::new().unwrap();
    let ((_kept, parked), (sender, woken)) = (oneshot::channel::<()>(), oneshot::channel::<()>());
    let mut sender = Some(sender);
    let named = |name| task::Builder::new().name(name);
    named("yields").spawn_on(task::yield_now(), runtime.handle()).unwrap();
    named("job").spawn_blocking_on(|| (), runtime.handle()).unwrap();
    gmp::GoBuilder::new().name("parked").go_on(|| parked.wait(), runtime.handle()).unwrap();
    gmp::GoBuilder::new().name("woken").go_on(|| woken.wait(), runtime.handle()).unwrap();
    let expected = [
        ("yields", ("task".into(), 2, 1, 0, true)),
        ("job", ("blocking".into(), 1, 0, 0, true)),
        ("parked", ("goroutine".into(), 1, 0, 1, false)),
        ("woken", ("goroutine".into(), 2, 1, 0, true)),
    ];

    let (mut tasks, mut stats, mut seen) = (HashMap::new(), HashMap::new(), HashMap::new());
    let watch = async {
        let mut client = loop {
            match InstrumentClient::connect(format!("unix://{}", path.display())).await {
                Ok(client) => break client,
                Err(_) => tokio::time::sleep(Duration::from_millis(10)).await,
            }
        };
        let mut updates = client.watch_updates(InstrumentRequest {}).await.unwrap().into_inner();
        while !expected.iter().all(|(name, summary)| seen.get(*name) == Some(summary)) {
            let update = updates.message().await.unwrap().unwrap().task_update.unwrap();
            tasks.extend(update.new_tasks.into_iter().map(|task| (task.id.unwrap().id, task)));
            stats.extend(update.stats_update);
            for (id, task) in &tasks {
                seen.extend(field(task, "task.name").zip(stats.get(id).map(|stats| summary(task, stats))));
            }
            if seen.get("woken").is_some_and(|&(_, _, _, wakers, _)| wakers == 1) {
                sender.take().into_iter().for_each(|sender| sender.send(()).unwrap());
            }
        }
    };
    let outcome = runtime.block_on(async { tokio::time::timeout(Duration::from_secs(60), watch).await });
    assert!(outcome.is_ok(), "the client saw only {seen:?}");
    let job = tasks.values().find(|task| field(task, "task.name").as_deref() == Some("job")).unwrap();
    assert_eq!(job.location.as_ref().unwrap().file.as_deref(), Some(file!()));
    assert!(tasks.values().any(|task| field(task, "kind").as_deref() == Some("block_on")));
}
