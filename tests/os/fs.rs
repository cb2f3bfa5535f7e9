use std::collections::BTreeSet;
use std::io::{ErrorKind, SeekFrom};
use std::path::Path;
use std::time::{Duration, Instant};

use futures::FutureExt;
use gmp::Wait;
use gmp::fs::{self, File};
use gmp::io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt};
use tempfile::tempdir;

use crate::{current_thread, one_p};

#[cfg(unix)]
fn fifo(dir: &Path) -> std::path::PathBuf {
    let path = dir.join("fifo");
    let name = std::ffi::CString::new(path.as_os_str().as_encoded_bytes()).unwrap();
    // SAFETY: the name ends in a zero.
    assert_eq!(unsafe { libc::mkfifo(name.as_ptr(), 0o600) }, 0);
    path
}

#[cfg(unix)]
#[test]
fn a_timeout_fires_around_a_call_that_blocks() {
    for runtime in [current_thread(), one_p()] {
        let dir = tempdir().unwrap();
        let path = fifo(dir.path());
        let task = runtime.spawn(async move {
            let mut read = Box::pin(fs::read(path.clone()));
            assert!(gmp::time::timeout(Duration::from_millis(20), &mut read).await.is_err());
            fs::write(path, "late").await.unwrap();
            read.await.unwrap()
        });
        assert_eq!(runtime.block_on(task).unwrap(), b"late");
    }
}

#[gmp::test]
fn read_gives_the_whole_file_at_any_size() {
    let dir = tempdir().unwrap();
    let path = dir.path().join("file");
    for size in [0, 1, 4095, 4096, 4097, 3 << 20] {
        let bytes: Vec<u8> = (0..=250).cycle().take(size).collect();
        fs::write(&path, &bytes).wait().unwrap();
        assert!(fs::read(&path).wait().unwrap() == bytes, "{size} bytes");
    }
    assert_eq!(fs::read_to_string(&path).wait().unwrap_err().kind(), ErrorKind::InvalidData);
    assert_eq!(
        fs::read(dir.path()).wait().unwrap_err().kind(),
        std::fs::read(dir.path()).unwrap_err().kind()
    );
    assert_eq!(fs::read(dir.path().join("none")).wait().unwrap_err().kind(), ErrorKind::NotFound);
}

#[cfg(target_os = "linux")]
#[gmp::test]
async fn read_does_not_believe_the_size_of_a_file_in_proc() {
    assert_eq!(fs::read("/proc/version").await.unwrap(), std::fs::read("/proc/version").unwrap());
}

/// A file of digits, of which the kernel has handed over eight and the user has seen two.
async fn read_ahead(path: &Path) -> File {
    fs::write(path, "0123456789").await.unwrap();
    loop {
        let mut file = File::options().read(true).write(true).open(path).await.unwrap();
        if gmp::task::coop::unconstrained(file.read(&mut [0; 8])).now_or_never().is_none() {
            assert_eq!(file.read_u16().await.unwrap().to_be_bytes(), *b"01");
            return file;
        }
    }
}

#[gmp::test]
async fn a_cancelled_read_moves_nothing() {
    let dir = tempdir().unwrap();
    let path = dir.path().join("file");
    let rest = async |mut file: File| {
        let mut rest = String::new();
        file.read_to_string(&mut rest).await.unwrap();
        rest
    };

    assert_eq!(rest(read_ahead(&path).await).await, "23456789");

    let mut file = read_ahead(&path).await;
    assert_eq!(file.seek(SeekFrom::Current(1)).await.unwrap(), 3);
    assert_eq!(rest(file).await, "3456789");

    let file = read_ahead(&path).await;
    file.set_len(4).await.unwrap();
    assert_eq!(rest(file).await, "23");

    let mut file = read_ahead(&path).await;
    file.write_all(b"ab").await.unwrap();
    assert_eq!(rest(file).await, "456789");
    assert_eq!(fs::read(&path).await.unwrap(), b"01ab456789");
}

#[gmp::test]
async fn a_failed_write_is_reported_with_its_cause() {
    let read_only = tempfile::NamedTempFile::new().unwrap();
    let cause = std::io::Write::write(&mut std::fs::File::open(&read_only).unwrap(), b"x")
        .unwrap_err()
        .raw_os_error();
    assert!(cause.is_some());
    let mut file = File::open(read_only.path()).await.unwrap();
    file.write_all(b"x").await.unwrap();
    file.metadata().await.unwrap();
    assert_eq!(file.flush().await.unwrap_err().raw_os_error(), cause);
    assert_eq!(file.write_all(b"x").await.unwrap_err().raw_os_error(), cause);
    assert_eq!(file.sync_all().await.unwrap_err().raw_os_error(), cause);
    assert_eq!(file.read(&mut [0]).await.unwrap(), 0);
}

#[test]
fn a_write_outlives_its_file_and_its_runtime() {
    for runtime in [current_thread(), one_p()] {
        let target = tempfile::NamedTempFile::new().unwrap();
        runtime.block_on(async { File::create(target.path()).await?.write_all(b"kept").await }).unwrap();
        drop(runtime);
        assert_eq!(std::fs::read(target.path()).unwrap(), b"kept");
    }
}

#[gmp::test]
fn read_dir_lists_each_entry_once_across_batches() {
    for count in [0, 64, 129] {
        let dir = tempdir().unwrap();
        let made: BTreeSet<_> = (0..count).map(|n| dir.path().join(n.to_string())).collect();
        #[cfg(unix)]
        made.iter().for_each(|path| fs::symlink("nowhere", path).wait().unwrap());
        #[cfg(windows)]
        made.iter().for_each(|path| fs::write(path, "").wait().unwrap());
        let (mut entries, mut seen) = (fs::read_dir(dir.path()).wait().unwrap(), BTreeSet::new());
        while let Some(entry) = entries.next_entry().wait().unwrap() {
            assert_eq!(entry.file_type().wait().unwrap().is_symlink(), cfg!(unix));
            assert!(seen.insert(entry.path()));
        }
        assert_eq!(seen, made);
        assert!(entries.next_entry().wait().unwrap().is_none());
    }
}

#[test]
fn the_next_call_gives_way_to_a_write_that_was_not_flushed() {
    // Large writes come to run on threads of their own, while the quick call after them stays on the P.
    for (size, keeps_file) in [(3, false), (3, true), (1 << 20, false), (1 << 20, true)] {
        let attempt = move || async move {
            let (target, bytes) = (tempfile::NamedTempFile::new().unwrap(), vec![1; size]);
            let (mut file, start) = (File::create(target.path()).await.unwrap(), Instant::now());
            file.write_all(&bytes).await.unwrap();
            let _kept = keeps_file.then_some(file);
            let len = fs::metadata(target.path()).await.unwrap().len();
            assert!(len == size as u64 || start.elapsed() >= Duration::from_millis(50), "{len} of {size}");
        };
        for runtime in [current_thread(), one_p()] {
            (0..50).for_each(|_| runtime.block_on(runtime.spawn(attempt())).unwrap());
        }
    }
}

#[cfg(unix)]
#[gmp::test]
async fn a_write_that_waits_for_the_next_call_does_not_hold_it_for_ever() {
    let dir = tempdir().unwrap();
    let (path, mut bytes) = (fifo(dir.path()), vec![0; 1 << 20]);
    let mut pipe = File::options().read(true).write(true).open(&path).await.unwrap();
    pipe.write_all(&vec![1; bytes.len()]).await.unwrap();
    File::open(&path).await.unwrap().read_exact(&mut bytes).await.unwrap();
    assert!(bytes.iter().all(|&byte| byte == 1));
}

#[gmp::test]
#[cfg(target_os = "linux")]
async fn no_flush_succeeds_while_bytes_are_unwritten() {
    async fn check(mut writer: impl gmp::io::AsyncWrite + Unpin) {
        writer.write_all(b"lost").await.unwrap();
        for _ in 0..3 {
            assert_eq!(writer.flush().await.unwrap_err().kind(), ErrorKind::StorageFull);
        }
        assert_eq!(writer.shutdown().await.unwrap_err().kind(), ErrorKind::StorageFull);
    }
    let full = async || File::create("/dev/full").await.unwrap();
    check(gmp::io::BufWriter::new(full().await)).await;
    check(gmp::io::BufStream::new(full().await)).await;
    let mut file = full().await;
    check(&mut file).await;
    file.rewind().await.unwrap();
    assert_eq!(file.sync_all().await.unwrap_err().kind(), ErrorKind::StorageFull);
    assert!(file.write(b"more").await.is_err() && file.flush().await.is_err());
}

#[cfg(unix)]
#[test]
fn bytes_that_failed_go_where_they_belong_once_there_is_room() {
    fn limit_files_to(rlim_cur: libc::rlim_t) {
        // SAFETY: these change only how this process fares when it writes past the limit.
        unsafe {
            libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
            assert_eq!(libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur, rlim_max: 1 << 20 }), 0);
        }
    }
    /// What a file holds if a write stops half-way, and `meanwhile` is done before the next.
    async fn outcome(meanwhile: impl AsyncFnOnce(&mut File)) -> String {
        let dir = tempdir().unwrap();
        let mut file = File::create_new(dir.path().join("file")).await.unwrap();
        limit_files_to(4);
        file.write_all(b"abcdefgh").await.unwrap();
        assert!(file.flush().await.is_err() && file.flush().await.is_err());
        meanwhile(&mut file).await;
        limit_files_to(1 << 20);
        file.write_all(b"XY").await.unwrap();
        file.flush().await.unwrap();
        fs::read_to_string(dir.path().join("file")).await.unwrap()
    }
    crate::support::alone(|| {
        one_p().block_on(async {
            assert_eq!(outcome(async |_| {}).await, "abcdefghXY");
            assert_eq!(outcome(async |file| _ = file.rewind().await.unwrap()).await, "XYcdefgh");
            let start_again = async |file: &mut File| {
                file.set_len(0).await.unwrap();
                file.rewind().await.unwrap();
            };
            assert_eq!(outcome(start_again).await, "XY");
        });
    });
}
