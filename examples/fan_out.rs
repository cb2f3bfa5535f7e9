//! Asks three services at once, and keeps the answers that come before the deadline.

use gmp::context::{self, Context};
use gmp::time::{Duration, sleep};
use gmp::{Wait, chan};

/// Stands for a remote call that takes `millis`, and gives up when its context does.
fn search(ctx: &Context, service: &str, millis: u64) -> Result<String, context::Error> {
    ctx.run(sleep(Duration::from_millis(millis))).wait()?;
    Ok(format!("{service} results"))
}

#[gmp::main]
fn main() {
    let ctx = Context::new().with_timeout(Duration::from_secs(1));
    let (tx, rx) = chan::bounded(3);
    for (service, millis) in [("web", 10), ("image", 30), ("video", 60_000)] {
        let (ctx, tx) = (ctx.clone(), tx.clone());
        gmp::go(move || search(&ctx, service, millis).map(|answer| tx.blocking_send(answer)));
    }

    let mut answers = Vec::new();
    while answers.len() < 3 {
        chan::select! {
            Ok(answer) = rx.recv() => answers.push(answer),
            why = ctx.done() => {
                println!("gave up on the rest: {why}");
                break;
            }
        }
    }

    answers.sort();
    println!("{answers:?}");
    assert_eq!(answers, ["image results", "web results"]);
}
