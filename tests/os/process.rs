use std::io::ErrorKind;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::Duration;

use futures::FutureExt;
use gmp::io::{AsyncReadExt, AsyncWriteExt};
use gmp::process::{Child, Command};
use gmp::{Wait, time::timeout};

use crate::support::eventually;
use crate::{current_thread, one_p};

fn sh(script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script]);
    command
}

/// It lives until its input ends.
fn cat() -> Command {
    let mut command = Command::new("cat");
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    command
}

/// Whether this process has that child, running or as a zombie.
fn is_child(pid: u32) -> bool {
    let mut info = std::mem::MaybeUninit::uninit();
    let only_look = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
    // SAFETY: `info` has room for the answer.
    unsafe { libc::waitid(libc::P_PID, pid, info.as_mut_ptr(), only_look) == 0 }
}

#[gmp::test]
fn a_goroutine_feeds_a_pipeline() {
    let mut first = cat().spawn().unwrap();
    let link: Stdio = first.stdout.take().unwrap().try_into().unwrap();
    let second = Command::new("wc").arg("-c").stdin(link).stdout(Stdio::piped()).spawn().unwrap();
    first.stdin.as_mut().unwrap().write_all(&vec![b'x'; 1 << 20]).wait().unwrap();
    assert!(first.wait().wait().unwrap().success());
    assert_eq!(first.id(), None);
    assert_eq!(second.wait_with_output().wait().unwrap().stdout.trim_ascii(), b"1048576");
}

#[gmp::test]
async fn output_drains_both_pipes_at_once() {
    let script = "head -c 300000 /dev/zero >&2; head -c 200000 /dev/zero; exit 3";
    let output = sh(script).output().await.unwrap();
    assert_eq!((output.status.code(), output.stdout.len(), output.stderr.len()), (Some(3), 200_000, 300_000));
}

#[gmp::test]
async fn a_missing_program_is_not_found() {
    assert_eq!(Command::new("/no/such/program").status().await.unwrap_err().kind(), ErrorKind::NotFound);
}

#[gmp::test]
async fn a_wait_can_be_cancelled_and_repeated() {
    let mut child = cat().spawn().unwrap();
    let _open = child.stdin.take();
    assert!(timeout(Duration::from_millis(10), child.wait()).await.is_err());
    assert_eq!(child.try_wait().unwrap(), None);
    child.kill().await.unwrap();
    assert_eq!(child.wait().await.unwrap().signal(), Some(libc::SIGKILL));
}

/// With no runtime to watch a pidfd, this takes the `SIGCHLD` path on Linux too.
#[test]
fn waits_go_on_after_their_runtime_has_ended() {
    let start = async || {
        let mut child = cat().spawn().unwrap();
        let input = child.stdin.take();
        assert!(child.wait().now_or_never().is_none());
        (child, input)
    };
    let runtime = one_p();
    let (mut children, inputs): (Vec<Child>, Vec<_>) = (0..8).map(|_| runtime.block_on(start())).unzip();
    drop(runtime);
    let mut all = Box::pin(futures::future::try_join_all(children.iter_mut().map(Child::wait)));
    assert!(all.as_mut().now_or_never().is_none());
    drop(inputs);
    assert!(all.wait().unwrap().iter().all(|status| status.success()));
}

#[test]
fn a_dropped_child_runs_on_and_is_reaped_with_no_runtime() {
    let (pid, input) = current_thread().block_on(async {
        let mut child = cat().spawn().unwrap();
        let (pid, mut input, mut output) =
            (child.id(), child.stdin.take().unwrap(), child.stdout.take().unwrap());
        drop(child);
        input.write_u8(7).await.unwrap();
        assert_eq!(output.read_u8().await.unwrap(), 7);
        (pid.unwrap(), input)
    });
    assert!(is_child(pid));
    drop(input);
    eventually("the orphan is reaped", || !is_child(pid));
}

#[gmp::test]
async fn kill_on_drop_leaves_no_zombie() {
    let mut children: Vec<_> = (0..8).map(|_| cat().kill_on_drop(true).spawn().unwrap()).collect();
    let _open: Vec<_> = children.iter_mut().map(|child| child.stdin.take()).collect();
    let pids: Vec<_> = children.into_iter().map(|child| child.id().unwrap()).collect();
    eventually("all are reaped", || !pids.iter().copied().any(is_child));
}

#[cfg(target_os = "linux")]
#[test]
fn the_parent_death_signal_does_not_fire_when_idle_threads_retire() {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
    static RETIRED: AtomicUsize = AtomicUsize::new(0);

    let runtime = gmp::runtime::Builder::new_current_thread()
        .enable_all()
        .thread_keep_alive(Duration::from_millis(1))
        .on_thread_stop(|| _ = RETIRED.fetch_add(1, SeqCst))
        .build()
        .unwrap();
    let mut command = cat();
    // SAFETY: `prctl` is a bare system call.
    unsafe { command.pre_exec(|| Ok(_ = libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL))) };

    // Two jobs meet, so they have a thread each. The one that started no child goes idle last.
    let (started, child) = std::sync::mpsc::sync_channel(0);
    let parent = runtime.spawn_blocking(move || started.send(command.spawn().unwrap()).unwrap());
    let bystander = runtime.spawn_blocking(move || (child.recv().unwrap(), parent.wait().unwrap()));
    let (mut child, ()) = runtime.block_on(bystander).unwrap();
    eventually("a thread retires", || RETIRED.load(SeqCst) > 0);
    std::thread::sleep(Duration::from_millis(50));
    assert!(runtime.block_on(child.wait()).unwrap().success());
}
