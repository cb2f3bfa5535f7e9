//! Shuts down with parked goroutines, in a program that cannot unwind.

#[allow(dead_code)]
#[path = "../../../goroutines/moving.rs"]
mod moving;
#[path = "../../../goroutines/shutdown.rs"]
mod shutdown;

fn main() {
    if cfg!(panic = "unwind") {
        panic!("build this with `--profile abort`");
    }
    shutdown::nothing_is_unwound_or_reused();
    shutdown::a_scoped_thread_keeps_its_borrows();
    println!("shutdown abandoned every goroutine intact");
}
