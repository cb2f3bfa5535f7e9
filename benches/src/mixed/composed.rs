//! Carries out a recipe.
//!
//! None can deadlock, even on one thread: no task holds two locks, a `std` lock is never held across an
//! `await`, and items flow through the channels in one direction.

use super::bystander::{Bystander, echo};
use super::{all, rt, spawn};
use crate::measure::{fault_in, peak_memory, percentile, usage, work};
use crate::search::{Figures, Group, Hold, Recipe, Shape, Step};
use rt::io::{AsyncReadExt, AsyncWriteExt};
use rt::net::{TcpListener, TcpStream};
use rt::sync::{Mutex, mpsc};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// How often each bystander ticks.
const TICK: Duration = Duration::from_millis(2);
/// A group's tasks share this many connections at most.
const CONNECTIONS: usize = 32;

pub async fn run(recipe: Recipe) -> Figures {
    let mut crews = Vec::new();
    for group in &recipe.groups {
        crews.push(Arc::new(Crew::new(group.clone()).await));
    }
    let (timer, socket) = (Bystander::timer(TICK).await, Bystander::echo(TICK).await);
    let (start, cpu_before) = (Instant::now(), usage().cpu_micros);
    let done = all(crews.len(), |index| crews[index].clone().run()).await;
    let (time, cpu) = (start.elapsed(), usage().cpu_micros - cpu_before);
    socket.stop();
    let (timer, socket) = (timer.samples().await, socket.samples().await);
    assert_eq!(done, recipe.groups.iter().map(|group| group.tasks * group.rounds).sum(), "rounds done");
    let [timer, socket] = [timer, socket].map(|samples| percentile(samples, 99) / 1e3);
    Figures([time.as_secs_f64() * 1e3, timer, socket, cpu / 1e3, peak_memory() / 1e6])
}

/// A group, and what its tasks share.
struct Crew {
    group: Group,
    std_lock: std::sync::Mutex<()>,
    async_lock: Mutex<()>,
    connections: Vec<Mutex<TcpStream>>,
}

impl Crew {
    async fn new(group: Group) -> Crew {
        let mut connections = Vec::new();
        if group.steps.iter().any(|step| matches!(step, Step::Echo(_))) {
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            for _ in 0..group.tasks.min(CONNECTIONS) {
                let connection = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
                connection.set_nodelay(true).unwrap();
                connections.push(Mutex::new(connection));
                spawn(echo(listener.accept().await.unwrap().0));
            }
        }
        Crew { group, std_lock: Default::default(), async_lock: Mutex::new(()), connections }
    }

    /// Returns the number of rounds that all its tasks did.
    async fn run(self: Arc<Self>) -> usize {
        let Group { shape, tasks, rounds, .. } = self.group;
        match shape {
            Shape::Loops => all(tasks, |task| self.clone().stage(task, rounds, None, None)).await,
            Shape::Fans => {
                let mut done = 0;
                for _ in 0..rounds {
                    done += all(tasks, |task| self.clone().stage(task, 1, None, None)).await;
                }
                done
            }
            Shape::Relays => {
                let (finish, mut finished) = mpsc::channel(tasks);
                (0..tasks).for_each(|task| self.clone().relay(task, 1, finish.clone()));
                let mut done = 0;
                for _ in 0..tasks {
                    done += finished.recv().await.unwrap();
                }
                done
            }
            Shape::Chain(capacity) => {
                let mut previous = None;
                let link = |task| {
                    let (output, next) = (task + 1 < tasks).then(|| mpsc::channel(capacity)).unzip();
                    self.clone().stage(task, rounds, std::mem::replace(&mut previous, next), output)
                };
                all(tasks, link).await
            }
            Shape::Funnel(capacity) => {
                let (output, mut outlet) = mpsc::channel(capacity);
                for task in 0..tasks {
                    spawn(self.clone().stage(task, rounds, None, Some(output.clone())));
                }
                drop(output);
                let mut done = 0;
                while outlet.recv().await.is_some() {
                    done += 1;
                }
                done
            }
        }
    }

    /// A task that does a round for each item, between the channels that it has.
    async fn stage(
        self: Arc<Self>,
        task: usize,
        rounds: usize,
        mut input: Option<mpsc::Receiver<()>>,
        output: Option<mpsc::Sender<()>>,
    ) -> usize {
        for _ in 0..rounds {
            if let Some(input) = &mut input {
                input.recv().await.unwrap();
            }
            self.round(task).await;
            if let Some(output) = &output {
                output.send(()).await.unwrap();
            }
        }
        rounds
    }

    /// Starts a task that does one round, and then starts its successor.
    fn relay(self: Arc<Self>, task: usize, round: usize, finish: mpsc::Sender<usize>) {
        spawn(async move {
            self.round(task).await;
            if round < self.group.rounds {
                self.relay(task, round + 1, finish);
            } else {
                finish.try_send(round).unwrap();
            }
        });
    }

    async fn round(&self, task: usize) {
        for &step in &self.group.steps {
            match step {
                Step::Inline(how) => hold(how),
                Step::Job(how) => rt::task::spawn_blocking(move || hold(how)).await.unwrap(),
                Step::StdLock(how) => self.std_lock.lock().map(|_held| hold(how)).unwrap(),
                Step::AsyncLock(how) => {
                    let _held = self.async_lock.lock().await;
                    hold(how);
                }
                Step::Sleep(time) => rt::time::sleep(time).await,
                Step::Yield => rt::task::yield_now().await,
                Step::Fault(bytes) => fault_in(bytes),
                Step::Echo(bytes) => {
                    let mut connection = self.connections[task % self.connections.len()].lock().await;
                    let mut message = vec![0; bytes];
                    connection.write_all(&message).await.unwrap();
                    connection.read_exact(&mut message).await.unwrap();
                }
            }
        }
    }
}

fn hold(how: Hold) {
    match how {
        Hold::Compute(time) => work(time),
        Hold::Block(time) => std::thread::sleep(time),
    }
}
