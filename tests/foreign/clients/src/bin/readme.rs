gmp::park_blocking_calls!();

#[gmp::main]
fn main() {
    let url = std::env::args().nth(1).expect("the URL of a server of your own");
    let fetch = || ureq::get(&url).call()?.body_mut().read_to_string();
    let pages = gmp::scope(|s| {
        let calls: Vec<_> = (0..500).map(|_| s.go(fetch)).collect();
        calls.into_iter().flat_map(gmp::Wait::wait).count()
    });
    println!("{pages} pages, on {} threads", gmp::debug::stats().threads);
}
