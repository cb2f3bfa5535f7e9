//! The standard streams, in a child process that has redirected them.

use std::io::{ErrorKind, Read, Write};
use std::time::Duration;

use gmp::io::{AsyncReadExt, AsyncWriteExt};
use gmp::runtime::{Builder, Runtime};
use gmp::time::timeout;

use crate::support::{Redirect, alone, promptly};

/// Runs `body` with standard output redirected.
fn with_stdout(redirect: impl FnOnce() -> Redirect, body: impl FnOnce()) {
    std::io::stdout().flush().unwrap();
    let _redirect = redirect();
    body();
}

#[test]
fn a_cancelled_read_of_stdin_loses_nothing() {
    alone(|| {
        let (reader, mut writer) = std::io::pipe().unwrap();
        let _redirect = Redirect::new(0, reader);
        Runtime::new().unwrap().block_on(async {
            let mut stdin = gmp::io::stdin();
            assert!(timeout(Duration::from_millis(20), stdin.read(&mut [0; 64])).await.is_err());
            writer.write_all(b"abc").unwrap();
            drop(writer);

            let mut rest = String::new();
            assert_eq!(promptly(stdin.read_u8()).await.unwrap(), b'a');
            promptly(stdin.read_to_string(&mut rest)).await.unwrap();
            assert_eq!(rest, "bc");
        });
    });
}

#[test]
fn stdout_keeps_large_and_small_writes_in_order() {
    alone(|| {
        let (mut reader, writer) = std::io::pipe().unwrap();
        let received = std::thread::spawn(move || {
            let mut text = String::new();
            reader.read_to_string(&mut text).map(|_| text)
        });
        let pieces = ["first\n".to_owned(), "large ".repeat(1 << 20), "no newline".to_owned()];
        with_stdout(
            || Redirect::new(1, writer),
            || {
                Runtime::new().unwrap().block_on(async {
                    let mut stdout = gmp::io::stdout();
                    for piece in &pieces {
                        stdout.write_all(piece.as_bytes()).await.unwrap();
                    }
                    stdout.flush().await.unwrap();
                });
            },
        );
        assert!(received.join().unwrap().unwrap() == pieces.concat());
    });
}

#[test]
fn the_error_of_a_write_to_stdout_reaches_the_next_call() {
    alone(|| {
        let (_, writer) = std::io::pipe().unwrap();
        with_stdout(
            || Redirect::new(1, writer),
            || {
                Runtime::new().unwrap().block_on(async {
                    let mut stdout = gmp::io::stdout();
                    stdout.write_all(b"nobody reads this\n").await.unwrap();
                    assert_eq!(stdout.flush().await.unwrap_err().kind(), ErrorKind::BrokenPipe);
                });
            },
        );
    });
}

#[test]
fn a_write_to_stdout_outlives_its_runtime() {
    alone(|| {
        let (reader, writer) = std::io::pipe().unwrap();
        with_stdout(
            || Redirect::new(1, writer),
            || {
                for mut builder in [Builder::new_multi_thread(), Builder::new_current_thread()] {
                    for _ in 0..50 {
                        let write = async { gmp::io::stdout().write_all(b"bye\n").await };
                        builder.build().unwrap().block_on(write).unwrap();
                    }
                }
            },
        );
        assert_eq!(std::io::read_to_string(reader).unwrap(), "bye\n".repeat(100));
    });
}

#[test]
#[cfg(target_os = "linux")]
fn no_flush_succeeds_until_the_bytes_that_failed_are_out() {
    async fn check(fd: i32, mut stream: impl gmp::io::AsyncWrite + Unpin, text: &str) {
        let full = Redirect::new(fd, std::fs::File::create("/dev/full").unwrap());
        stream.write_all(text.as_bytes()).await.unwrap();
        let refusals = [stream.flush().await, stream.flush().await, stream.shutdown().await];
        let (reader, writer) = std::io::pipe().unwrap();
        let piped = Redirect::new(fd, writer);
        let flushed = stream.flush().await;
        drop((piped, full));
        assert_eq!(
            refusals.map(|result| result.map_err(|error| error.kind())),
            [Err(ErrorKind::StorageFull); 3]
        );
        flushed.unwrap();
        assert_eq!(std::io::read_to_string(reader).unwrap(), text);
    }
    alone(|| {
        std::io::stdout().flush().unwrap();
        Runtime::new().unwrap().block_on(async {
            for text in ["a line\n", "no newline", "one\nand a half"] {
                check(libc::STDOUT_FILENO, gmp::io::stdout(), text).await;
                check(libc::STDERR_FILENO, gmp::io::stderr(), text).await;
                check(libc::STDOUT_FILENO, gmp::io::BufWriter::new(gmp::io::stdout()), text).await;
            }
        });
    });
}
