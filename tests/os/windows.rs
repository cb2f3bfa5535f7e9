//! Processes, console events and files on Windows.

use std::io::{ErrorKind, Read, Write};
use std::process::Stdio;
use std::sync::{Arc, Mutex, mpsc};
use std::task::{Context, Wake, Waker};
use std::time::Duration;

use futures::FutureExt;
use gmp::io::{AsyncReadExt, AsyncWriteExt};
use gmp::process::{Child, Command};
use gmp::signal::windows::{ctrl_break, ctrl_c, ctrl_close};
use gmp::{Wait, time::timeout};

use crate::one_p;
use crate::support::{alone, child, outcome, raise};

/// A child that copies its input to its standard error, where libtest writes nothing. Call it first of all.
fn cat() -> Command {
    let mut command =
        Command::from(child(|| _ = std::io::copy(&mut std::io::stdin(), &mut std::io::stderr())));
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
    command
}

#[test]
fn a_goroutine_feeds_a_pipeline() {
    let mut cat = cat();
    let feed = move || {
        let mut first = cat.spawn().unwrap();
        let link: Stdio = first.stderr.take().unwrap().try_into().unwrap();
        let output = gmp::spawn(cat.stdin(link).spawn().unwrap().wait_with_output());
        drop(cat);
        first.stdin.as_mut().unwrap().write_all(&vec![b'x'; 1 << 20]).wait().unwrap();
        assert!(first.raw_handle().is_some() && first.wait().wait().unwrap().success());
        assert_eq!((first.id(), first.raw_handle()), (None, None));
        output.wait().unwrap().unwrap().stderr.len()
    };
    assert_eq!(one_p().go(feed).wait().unwrap(), 1 << 20);
}

#[gmp::test]
async fn output_has_both_pipes_and_the_code() {
    let output = Command::new("cmd").raw_arg("/c echo out& echo err>&2& exit 3").output().await.unwrap();
    assert_eq!(output.status.code(), Some(3));
    assert_eq!([output.stdout.trim_ascii(), output.stderr.trim_ascii()], [b"out", b"err"]);
    assert_eq!(Command::new("no-such-program").status().await.unwrap_err().kind(), ErrorKind::NotFound);
}

#[test]
fn a_wait_can_be_cancelled_and_goes_on_after_its_runtime() {
    let mut cat = cat();
    let (mut child, _open) = one_p().block_on(async {
        let mut child = cat.spawn().unwrap();
        let open = child.stdin.take();
        assert!(timeout(Duration::from_millis(10), child.wait()).await.is_err());
        (child, open)
    });
    assert_eq!(child.try_wait().unwrap(), None);
    child.kill().wait().unwrap();
    assert!(!child.wait().wait().unwrap().success());
}

#[test]
fn a_dropped_child_runs_on_unless_told_to_die() {
    let mut cat = cat();
    one_p().block_on(async {
        for kill in [false, true] {
            let mut child = cat.kill_on_drop(kill).spawn().unwrap();
            let (mut input, mut output) = (child.stdin.take().unwrap(), child.stderr.take().unwrap());
            drop(child);
            if !kill {
                input.write_u8(7).await.unwrap();
                assert_eq!(output.read_u8().await.unwrap(), 7);
                input.shutdown().await.unwrap();
            }
            assert_eq!(output.read(&mut [0]).await.unwrap(), 0);
        }
    });
}

/// The waker runs in the callback of the very wait that it ends.
#[test]
fn a_waker_may_drop_the_child_that_woke_it() {
    struct Owner(Mutex<Option<Child>>, mpsc::Sender<()>);
    impl Wake for Owner {
        fn wake(self: Arc<Self>) {
            *self.0.lock().unwrap() = None;
            self.1.send(()).unwrap();
        }
    }
    let (mut child, (done, is_done)) = (cat().spawn().unwrap(), mpsc::channel());
    let (input, owner) = (child.stdin.take(), Arc::new(Owner(Mutex::new(None), done)));
    let waker = Waker::from(owner.clone());
    assert!(Box::pin(child.wait()).poll_unpin(&mut Context::from_waker(&waker)).is_pending());
    *owner.0.lock().unwrap() = Some(child);
    drop(input);
    is_done.recv_timeout(Duration::from_secs(60)).unwrap();
}

#[test]
fn every_listener_hears_its_own_event() {
    alone(|| {
        let (mut first, mut second, mut other) =
            (ctrl_c().unwrap(), ctrl_c().unwrap(), ctrl_break().unwrap());
        for _ in 0..3 {
            raise(0);
            assert_eq!((first.recv().wait(), second.recv().wait()), (Some(()), Some(())));
        }
        assert_eq!(other.recv().now_or_never(), None);
        raise(1);
        assert_eq!((other.recv().wait(), first.recv().now_or_never()), (Some(()), None));
    });
}

#[test]
fn a_program_has_time_to_finish_when_its_console_closes() {
    alone(|| {
        let mut closing = ctrl_close().unwrap();
        raise(2);
        assert_eq!(closing.recv().wait(), Some(()));
        std::thread::sleep(Duration::from_millis(100));
    });
}

#[test]
fn an_event_with_no_listener_left_ends_the_process() {
    let output = outcome(|| {
        drop(ctrl_c().unwrap());
        eprint!("pressing");
        raise(0);
        std::thread::sleep(Duration::from_secs(60));
        eprint!(", and still here");
    });
    assert_eq!(output.stderr, b"pressing");
}

#[gmp::test]
async fn a_file_has_its_share_mode_and_gives_up_its_handle() {
    use std::os::windows::io::AsHandle;
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("file");
    let mut options = gmp::fs::File::options();
    let mut file = options.read(true).write(true).create(true).share_mode(0).open(&path).await.unwrap();
    assert!(gmp::fs::File::open(&path).await.is_err());
    std::fs::File::from(file.as_handle().try_clone_to_owned().unwrap()).write_all(b"one").unwrap();
    file.write_all(b" two").await.unwrap();
    drop(file.into_std().await);
    let mut text = String::new();
    std::fs::File::open(path).unwrap().read_to_string(&mut text).unwrap();
    assert_eq!(text, "one two");
}
