//! Light work that should be served at once, whatever else the runtime has to do.
//!
//! Both bystanders keep to a schedule and never wait for an answer before the next is due. So a stall
//! counts once for each tick that it delays, and cannot hide by thinning out the samples.

use super::{rt, spawn};
use rt::io::{AsyncReadExt, AsyncWriteExt};
use rt::net::{TcpListener, TcpStream};
use rt::sync::oneshot;
use rt::task::JoinHandle;
use std::io::{Read, Write};
use std::net::Shutdown;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

pub struct Bystander {
    stop: Arc<AtomicBool>,
    samples: JoinHandle<Vec<Duration>>,
}

impl Bystander {
    /// A task that wants to run every `period`. A sample is the lateness of one tick.
    pub async fn timer(period: Duration) -> Bystander {
        let (stop, (started, has_started)) = (Arc::new(AtomicBool::new(false)), oneshot::channel());
        let stopped = stop.clone();
        let samples = spawn(async move {
            let (mut due, mut samples) = (Instant::now() + period, Vec::new());
            started.send(()).unwrap();
            while samples.is_empty() || !stopped.load(Relaxed) {
                rt::time::sleep_until(due.into()).await;
                let now = Instant::now();
                while due <= now {
                    samples.push(now - due);
                    due += period;
                }
            }
            samples
        });
        has_started.await.unwrap();
        Bystander { stop, samples }
    }

    /// A plain thread that sends the time to an echoing task every `period`. A sample is one round trip.
    pub async fn echo(period: Duration) -> Bystander {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut requests = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        requests.set_nodelay(true).unwrap();
        let mut replies = requests.try_clone().unwrap();
        spawn(echo(listener.accept().await.unwrap().0));

        let (stop, start) = (Arc::new(AtomicBool::new(false)), Instant::now());
        let stopped = stop.clone();
        thread::spawn(move || {
            for tick in 1.. {
                requests.write_all(&(start.elapsed().as_nanos() as u64).to_ne_bytes()).unwrap();
                if stopped.load(Relaxed) {
                    break;
                }
                thread::sleep((period * tick).saturating_sub(start.elapsed()));
            }
            requests.shutdown(Shutdown::Write).unwrap();
        });
        let (report, reported) = oneshot::channel();
        thread::spawn(move || {
            let (mut sent, mut samples) = ([0; 8], Vec::new());
            while replies.read_exact(&mut sent).is_ok() {
                samples.push(start.elapsed() - Duration::from_nanos(u64::from_ne_bytes(sent)));
            }
            report.send(samples).unwrap();
        });
        Bystander { stop, samples: spawn(async { reported.await.unwrap() }) }
    }

    /// Schedules no more ticks.
    pub fn stop(&self) {
        self.stop.store(true, Relaxed);
    }

    /// Stops, and waits for the ticks that are under way. There is at least one sample.
    pub async fn samples(self) -> Vec<Duration> {
        self.stop();
        self.samples.await.unwrap()
    }
}

/// Sends back all that arrives, until the peer has no more.
pub async fn echo(mut peer: TcpStream) {
    peer.set_nodelay(true).unwrap();
    let mut buffer = vec![0; 4096];
    while let length @ 1.. = peer.read(&mut buffer).await.unwrap() {
        peer.write_all(&buffer[..length]).await.unwrap();
    }
}
