//! Running out of descriptors, and being interrupted by signals.

use std::io::Write;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use std::{mem, ptr, thread};

use gmp::io::AsyncReadExt;
use gmp::net::{TcpListener, TcpStream, UdpSocket};
use gmp::runtime::{Builder, Runtime};

use crate::support::{alone, out_of_descriptors, promptly, set_descriptor_limit, tcp_pair};

#[test]
fn the_descriptor_limit_is_an_error_and_then_recovers() {
    alone(|| {
        Runtime::new().unwrap().block_on(async {
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            let addr = listener.local_addr().unwrap();
            // macOS drops the connection that it could not accept, so there are two.
            let mut clients = [(); 2].map(|()| std::net::TcpStream::connect(addr).unwrap());
            clients.iter_mut().for_each(|client| client.write_all(&[7]).unwrap());

            let attempts = async {
                [
                    promptly(listener.accept()).await.unwrap_err(),
                    TcpStream::connect(addr).await.unwrap_err(),
                    UdpSocket::bind("127.0.0.1:0").await.unwrap_err(),
                ]
            };
            let errors = out_of_descriptors(attempts).await;
            assert_eq!(errors.map(|error| error.raw_os_error()), [Some(libc::EMFILE); 3]);

            // No new event comes for the connection that was waiting.
            let (mut stream, _) = promptly(listener.accept()).await.unwrap();
            assert_eq!(promptly(stream.read_u8()).await.unwrap(), 7);
        });
    });
}

#[test]
fn a_runtime_that_lacks_descriptors_fails_and_leaks_none() {
    alone(|| {
        let open_all = || Vec::from_iter(std::iter::from_fn(|| std::fs::File::open("/dev/null").ok()));
        set_descriptor_limit(64);
        let mut held = open_all();
        let mut spare = 0;
        while let Err(error) = Builder::new_current_thread().enable_all().build() {
            assert_eq!(error.raw_os_error(), Some(libc::EMFILE), "{error}");
            assert_eq!(open_all().len(), spare);
            held.pop().unwrap();
            spare += 1;
        }
        assert_ne!(spare, 0);
    });
}

#[test]
fn signals_neither_end_a_wait_nor_lose_one() {
    static SIGNALS: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn count(_: libc::c_int) {
        SIGNALS.fetch_add(1, Relaxed);
    }

    alone(|| {
        // SAFETY: the handler only adds to an atomic, and zero is an empty mask and no SA_RESTART.
        let poller = unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            action.sa_sigaction = count as *const () as usize;
            assert_eq!(libc::sigaction(libc::SIGUSR1, &action, ptr::null_mut()), 0);
            libc::pthread_self() as usize
        };
        // This runtime polls on the thread that the signals are aimed at.
        Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            let (mut stream, mut peer) = tcp_pair().await;
            let pest = thread::spawn(move || {
                while SIGNALS.load(Relaxed) < 200 {
                    // SAFETY: that thread joins this one.
                    assert_eq!(unsafe { libc::pthread_kill(poller as libc::pthread_t, libc::SIGUSR1) }, 0);
                    thread::sleep(Duration::from_micros(500));
                }
                peer.write_all(&[7]).unwrap();
            });

            let start = Instant::now();
            gmp::time::sleep(Duration::from_millis(40)).await;
            assert!(start.elapsed() >= Duration::from_millis(40));
            assert_eq!(promptly(stream.read_u8()).await.unwrap(), 7);
            pest.join().unwrap();
        });
    });
}
