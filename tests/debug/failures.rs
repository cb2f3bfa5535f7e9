//! What a panic says, and the stacks of goroutines that are running.

use crate::{runtime, stderr_with};
use gmp::GoBuilder;

#[test]
fn a_panic_names_its_goroutine_and_where_that_was_started() {
    let stderr = stderr_with("", || {
        let runtime = runtime(1);
        let (line, parser) =
            (line!(), GoBuilder::new().name("parser").go_on(|| panic!("bad"), runtime.handle()));
        let id = runtime.block_on(parser.unwrap()).unwrap_err().id();
        eprintln!("expect: goroutine {id} 'parser', spawned at {}:{line}:", file!());
        assert!(runtime.block_on(runtime.spawn(async { panic!("in a future") })).is_err());
    });
    let expected = stderr.lines().find_map(|line| line.strip_prefix("expect: ")).unwrap();
    let named: Vec<_> = stderr.lines().filter(|line| line.starts_with("goroutine ")).collect();
    assert!(
        matches!(named[..], [line] if line.starts_with(expected) && line.contains(", panicked at ")),
        "{stderr}"
    );
    assert!(stderr.contains("\nbad\n") && stderr.contains("\nin a future\n"), "{stderr}");
}

#[cfg(all(target_os = "linux", target_env = "gnu", target_arch = "x86_64"))]
#[test]
fn a_dump_has_the_stacks_of_goroutines_that_compute_block_or_make_it() {
    use gmp::debug::dump;
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
    static OVER: AtomicBool = AtomicBool::new(false);

    #[inline(never)]
    fn computes() {
        while !OVER.load(Relaxed) {
            std::hint::spin_loop();
        }
    }
    #[inline(never)]
    fn blocks(until: std::sync::mpsc::Receiver<()>) {
        _ = std::hint::black_box(until.recv());
    }
    #[inline(never)]
    fn dumps() -> String {
        std::hint::black_box(dump().to_string())
    }
    stderr_with("", || {
        let (runtime, (_over, until)) = (runtime(2), std::sync::mpsc::channel());
        // A failure must not leave the runtime waiting for ever for its goroutines.
        let runtime = std::mem::ManuallyDrop::new(runtime);
        runtime.go(computes);
        runtime.go(|| blocks(until));
        crate::until(|| {
            let text = runtime.block_on(runtime.go(dumps)).unwrap();
            ["computes\n", "blocks\n", "dumps\n"].iter().all(|name| text.contains(name))
        });
        OVER.store(true, Relaxed);
    });
}
