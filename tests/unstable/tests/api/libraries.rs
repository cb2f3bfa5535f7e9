//! tokio-metrics and turmoil, unmodified.

use crate::builders;
use std::cell::RefCell;
use std::future::ready;
use std::rc::Rc;
use std::time::Duration;
use tokio::task::yield_now;
use turmoil::net::UdpSocket;

#[test]
fn tokio_metrics_reports_what_happened_in_each_interval() {
    for mut builder in builders() {
        let runtime = builder.enable_metrics_poll_time_histogram().build().unwrap();
        let mut intervals = tokio_metrics::RuntimeMonitor::new(runtime.handle()).intervals();
        for tasks in [7, 0, 30] {
            for task in Vec::from_iter((0..tasks).map(|_| runtime.spawn(yield_now()))) {
                runtime.block_on(task).unwrap();
            }
            let interval = intervals.next().unwrap();
            assert_eq!(interval.workers_count, runtime.metrics().num_workers());
            assert_eq!(interval.total_polls_count, 2 * tasks);
            assert_eq!(interval.poll_time_histogram.as_counts().iter().sum::<u64>(), 2 * tasks);
            assert_eq!(interval.num_remote_schedules + interval.total_local_schedule_count, 2 * tasks);
        }
    }
}

/// Three clients send to one server over links of random latency. Returns what it got, when, and what it chose.
fn simulate(seed: u64) -> Vec<(u8, Duration, bool)> {
    let log = Rc::new(RefCell::new(Vec::new()));
    let (mut sim, noted) =
        (turmoil::Builder::new().rng_seed(seed).enable_random_order().build(), log.clone());
    sim.client("server", async move {
        let (socket, mut byte) = (UdpSocket::bind(("0.0.0.0", 9)).await?, [0]);
        for _ in 0..30 {
            socket.recv_from(&mut byte).await?;
            let choice = tokio::select! { () = ready(()) => false, () = ready(()) => true };
            noted.borrow_mut().push((byte[0], turmoil::elapsed(), choice));
        }
        Ok(())
    });
    for client in 0..3 {
        sim.client(format!("client{client}"), async move {
            let socket = UdpSocket::bind(("0.0.0.0", 0)).await?;
            for message in 0..10 {
                tokio::time::sleep(Duration::from_millis(3)).await;
                socket.send_to(&[10 * client + message], ("server", 9)).await?;
            }
            Ok(())
        });
    }
    sim.run().unwrap();
    log.take()
}

#[test]
fn a_turmoil_simulation_repeats_from_its_seed() {
    let first = simulate(1);
    assert_eq!(first.len(), 30);
    assert_eq!(first, std::thread::spawn(|| simulate(1)).join().unwrap());
    assert_ne!(first, simulate(2));
}
