//! Two cores cannot time what 64 would contend for, so this counts it. `../run` builds it so that every atomic write
//! in Rust code is counted by address. The C library's and the kernel's are not.
//!
//! A request is a connect, an echo and a close, with both ends in one runtime and the accept loop in `block_on`.

mod sysmon;
mod workloads;

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};

const REQUESTS: usize = 20_480;
/// A word is shared if this many threads write it, and once in `RARE` requests or more.
const THREADS: u32 = 8;
const RARE: u64 = 200;

#[derive(Clone, Copy)]
#[repr(C)]
struct Word {
    address: usize,
    site: usize,
    lock_site: usize,
    writes: u64,
    locks: u64,
    threads: u64,
}

unsafe extern "C" {
    static mut sharing_words: [Word; 1 << 22];
    safe static sharing_counts: AtomicI32;
}

/// The innermost place in either runtime's source.
fn place(site: usize) -> String {
    let mut places = Vec::new();
    backtrace::resolve(site as *mut c_void, |symbol| {
        let path = symbol.filename().map(|path| path.to_string_lossy().into_owned()).unwrap_or_default();
        let parts: Vec<_> = path.rsplit('/').take(3).collect();
        let is_plumbing = ["/library/", "shim", "/loom/", "lock_api", "/lock/", "critical"]
            .iter()
            .any(|part| path.contains(part));
        places.push((
            is_plumbing,
            format!(
                "{}:{}",
                parts.into_iter().rev().collect::<Vec<_>>().join("/"),
                symbol.lineno().unwrap_or(0)
            ),
        ));
    });
    places
        .iter()
        .find(|(is_plumbing, _)| !is_plumbing)
        .or(places.last())
        .map_or("?".into(), |(_, place)| place.clone())
}

/// Words that are written from one place, as the same field of each shard or P is.
#[derive(Default)]
struct Group {
    words: usize,
    writes: u64,
    locks: u64,
}

/// Counts while `load` runs. Nothing may write meanwhile but its runtime, which has ended when it returns.
fn report(name: &str, load: impl FnOnce(&dyn Fn(bool))) {
    load(&|on| sharing_counts.store(on.into(), SeqCst));
    // SAFETY: counting is off, and the threads that counted have ended.
    let table = unsafe { std::slice::from_raw_parts_mut((&raw mut sharing_words).cast::<Word>(), 1 << 22) };
    let is_shared =
        |word: &&Word| word.threads.count_ones() >= THREADS && word.writes * RARE >= REQUESTS as u64;
    let mut groups = BTreeMap::<String, Group>::new();
    for word in table.iter().filter(is_shared) {
        let group = groups.entry(place(if word.locks > 0 { word.lock_site } else { word.site })).or_default();
        *group = Group {
            words: group.words + 1,
            writes: group.writes + word.writes,
            locks: group.locks + word.locks,
        };
    }
    let each = |count: u64| count as f64 / REQUESTS as f64;
    let most = |of: fn(&Word) -> u64| each(table.iter().filter(is_shared).map(of).max().unwrap_or(0));
    let alone = |of: fn(&Group) -> u64| each(groups.values().filter(|group| group.words <= 2).map(of).sum());
    println!("\n{name}, for each request");
    println!(
        "  runtime-wide: {:.2} locks, {:.2} writes",
        alone(|group| group.locks),
        alone(|group| group.writes)
    );
    println!("  the busiest:  {:.2} locks, {:.2} writes", most(|word| word.locks), most(|word| word.writes));
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_by_key(|(_, group)| std::cmp::Reverse(group.writes / group.words as u64));
    for (place, Group { words, writes, locks }) in groups.into_iter().take(10) {
        println!("    {:6.2} locks {:6.2} writes, over {words:3} words  {place}", each(locks), each(writes));
    }
    table
        .iter_mut()
        .filter(|word| word.address != 0)
        .for_each(|word| *word = Word { address: 0, site: 0, lock_site: 0, writes: 0, locks: 0, threads: 0 });
}

fn main() {
    let procs = std::env::args().nth(1).map_or(64, |procs| procs.trim().parse().expect("PS is a number"));
    for clients in [512, 8] {
        let name = |runtime| format!("{runtime}, {procs} Ps, {clients} clients");
        report(&name("tokio"), |count| workloads::tokio::serve(procs, clients, count));
        report(&name("gmp, futures"), |count| workloads::gmp::serve(procs, clients, count));
        report(&name("gmp, goroutines"), |count| workloads::goroutines::serve(procs, clients, count));
    }
    sysmon::report(procs);
}
