//! Runs a test in a process of its own, because it crashes or looks at process-wide state.

use std::process::{Command, Output};
use std::{env, thread};

/// What the environment tells Cargo of this target. In a cross build, that names the emulator and the C compiler.
pub fn cargo_target_setting(name: &str) -> Option<String> {
    env::var(format!("CARGO_TARGET_{}_UNKNOWN_LINUX_GNU_{name}", env::consts::ARCH.to_uppercase())).ok()
}

/// In the child, runs `body` and exits. In the parent, returns what the child did.
pub fn child(body: impl FnOnce()) -> Output {
    child_with(&[], body)
}

fn child_with(environment: &[(&str, &str)], body: impl FnOnce()) -> Output {
    if env::var_os("GMP_TEST_CHILD").is_some() {
        // SAFETY: both only limit this process: no core file, and no hanging for ever.
        unsafe {
            libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
            libc::alarm(300);
        }
        body();
        println!("{FINISHED}");
        std::process::exit(0);
    }
    let runner = cargo_target_setting("RUNNER").unwrap_or_default();
    let mut words = runner.split_whitespace().map(Into::into).chain([env::current_exe().unwrap()]);
    Command::new(words.next().unwrap())
        .args(words)
        .args([thread::current().name().unwrap(), "--exact", "--nocapture"])
        .env("GMP_TEST_CHILD", "1")
        .envs(environment.iter().copied())
        .output()
        .unwrap()
}

const FINISHED: &str = "the child finished its test";

/// Runs `body` in a child, which must get to the end of it.
pub fn alone(body: impl FnOnce()) {
    alone_with(&[], body);
}

/// [`alone`], with these environment variables.
pub fn alone_with(environment: &[(&str, &str)], body: impl FnOnce()) {
    let output = child_with(environment, body);
    let finished = String::from_utf8_lossy(&output.stdout).contains(FINISHED);
    assert!(
        output.status.success() && finished,
        "{}\n{}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
}
