use std::process::Command;
use std::time::Duration;
use std::{env, net, thread};

use gmp::net::{TcpListener, TcpStream};

/// Runs `body` in a process of its own, where it may change limits and signal handlers.
pub fn in_child_process(body: impl FnOnce()) {
    const MARK: &str = "GMP_TEST_IS_CHILD";
    const DONE: &str = "the child's body ran to its end";
    if env::var_os(MARK).is_some() {
        body();
        return println!("{DONE}");
    }

    // Under an emulator, the child needs it too.
    let prefix = format!("CARGO_TARGET_{}_", env::consts::ARCH.to_uppercase());
    let runner = env::vars().find(|(name, _)| name.starts_with(&prefix) && name.ends_with("_RUNNER"));
    let mut words: Vec<_> =
        runner.iter().flat_map(|(_, line)| line.split_whitespace()).map(Into::into).collect();
    words.push(env::current_exe().unwrap());

    let test = thread::current().name().expect("libtest names a thread after its test").to_owned();
    let mut command = Command::new(&words[0]);
    let output =
        command.args(&words[1..]).args(["--exact", &test, "--nocapture"]).env(MARK, "1").output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && text.contains(DONE), "{}\n{text}", output.status);
}

pub fn set_descriptor_limit(soft: libc::rlim_t) {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` outlives the call.
    assert_eq!(unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) }, 0);
    assert!(
        soft <= limit.rlim_max,
        "this test needs {soft} descriptors; the hard limit is {}",
        limit.rlim_max
    );
    limit.rlim_cur = soft;
    // SAFETY: `limit` outlives the call.
    assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &limit) }, 0);
}

/// Lowers the descriptor limit, and holds every descriptor that is left.
pub fn exhaust_descriptors() -> Vec<std::fs::File> {
    set_descriptor_limit(64);
    std::iter::from_fn(|| std::fs::File::open("/dev/null").ok()).collect()
}

/// Turns a hang into a failure.
pub async fn promptly<T>(future: impl Future<Output = T>) -> T {
    gmp::time::timeout(Duration::from_secs(30), future).await.expect("a wake-up was lost")
}

/// An accepted stream and its blocking peer.
pub async fn tcp_pair() -> (TcpStream, net::TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let peer = net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    peer.set_nodelay(true).unwrap();
    (listener.accept().await.unwrap().0, peer)
}
