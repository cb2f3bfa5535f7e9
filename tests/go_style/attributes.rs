//! `#[gmp::main]` and `#[gmp::test]`.

use crate::panic_message;
use crate::support;
use gmp::runtime::{Handle, RuntimeFlavor};
use std::error::Error;
use std::rc::Rc;

#[gmp::test]
async fn a_test_has_two_ps() {
    assert_eq!((Handle::current().runtime_flavor(), gmp::max_procs()), (RuntimeFlavor::MultiThread, 2));
}

#[gmp::test(worker_threads = 3, name = "three")]
fn options_reach_the_builder() {
    assert_eq!((gmp::max_procs(), Handle::current().name()), (3, Some("three")));
}

#[gmp::test(start_paused = true)]
fn a_goroutine_can_sleep_on_a_paused_clock() {
    assert_eq!(Handle::current().runtime_flavor(), RuntimeFlavor::CurrentThread);
    let start = gmp::time::Instant::now();
    gmp::Wait::wait(gmp::time::sleep(crate::HOUR));
    assert!(start.elapsed() >= crate::HOUR);
}

#[gmp::test(flavor = "local")]
async fn the_local_flavor_takes_local_tasks() {
    assert_eq!(*gmp::task::spawn_local(async { Rc::new(1) }).await.unwrap(), 1);
}

#[test]
fn a_plain_fn_keeps_its_arguments_result_and_panic() {
    #[gmp::main(worker_threads = 1)]
    fn parse(text: &'static str) -> Result<Rc<u8>, Box<dyn Error>> {
        #![allow(clippy::needless_return)]
        assert!(!text.is_empty(), "no text");
        return Ok(Rc::new(text.parse()?));
    }
    assert_eq!(*parse("7").unwrap(), 7);
    assert!(parse("x").is_err());
    assert_eq!(panic_message(|| parse("")), "no text");
}

#[gmp::test]
fn a_plain_fn_has_a_main_threads_stack() {
    let mut large = [1u8; 4 << 20];
    assert_eq!(std::hint::black_box(&mut large)[1 << 20], 1);
}

mod renamed {
    use ::gmp as other;
    #[allow(unused_imports)]
    use std as gmp;

    macro_rules! test_with {
        ($(#[$attribute:meta])* $vis:vis $name:ident, $procs:expr, $body:block) => {
            #[other::test(crate = "other", worker_threads = $procs)]
            $(#[$attribute])*
            $vis async fn $name() $body
        };
    }

    test_with!(#[should_panic = "ran on 1"] pub(crate) from_a_macro, 1, {
        other::pin! { let procs = async { other::max_procs() }; }
        let (procs,) = other::join!(async { other::select! { n = procs => n } });
        other::chan::select! { default => panic!("ran on {procs}") }
    });
}

#[test]
fn a_runtime_that_cannot_start_says_why() {
    #[gmp::main]
    fn start() {}

    let mut child = support::child(|| {
        let message = panic_message(start);
        assert!(message.starts_with("cannot start the runtime: "), "{message}");
        assert!(message.contains("GMP_MAXPROCS") && !message.contains("kind:"), "{message}");
    });
    support::finished(child.env("GMP_MAXPROCS", "abc").output());
}
