use super::rt::{self, time::*};
use std::future::{pending, ready};
use std::hint::black_box;

const HOUR: Duration = Duration::from_secs(3600);

operations! { count;
    "time/now": [] each => Instant::now();
    "time/elapsed": [let then = Instant::now();] each => then.elapsed();
    "time/sleep, dropped": [] each => sleep(HOUR);
    "time/sleep_until, past": [let then = Instant::now(); sleep(Duration::from_millis(3)).await;]
        each => sleep_until(then).await;
    "time/sleep, cancelled": [] each => rt::select! { biased; () = sleep(HOUR) => 0, () = ready(()) => 1 };
    "time/sleep, cancelled, contended": [] crowd() => rt::select! { biased; () = sleep(HOUR) => 0, () = ready(()) => 1 };
    "time/sleep, polled again": [let mut timer = Box::pin(sleep(HOUR));]
        each => rt::select! { biased; () = &mut timer => 0, () = ready(()) => 1 };
    "time/reset, later": [let (mut timer, mut at) = (Box::pin(sleep(HOUR)), Instant::now() + HOUR);] each => {
        at += Duration::from_millis(1);
        timer.as_mut().reset(at);
        rt::select! { biased; () = &mut timer => 0, () = ready(()) => 1 }
    };
    "time/reset, earlier": [let (mut timer, mut at) = (Box::pin(sleep(HOUR)), Instant::now() + 999 * HOUR);] each => {
        at -= Duration::from_millis(1);
        timer.as_mut().reset(at);
        rt::select! { biased; () = &mut timer => 0, () = ready(()) => 1 }
    };
    "time/is_elapsed, deadline": [let timer = sleep(HOUR);] each => (black_box(&timer).is_elapsed(), timer.deadline());
    "time/timeout, ready": [] each => timeout(HOUR, ready(1)).await;
    "time/timeout, yielding": [] each => timeout(HOUR, rt::task::yield_now()).await;
    "time/timeout_at, past": [let then = Instant::now(); sleep(Duration::from_millis(3)).await;]
        each => timeout_at(then, pending::<()>()).await;
    "time/interval, behind": [let mut ticks = interval_at(Instant::now() - Duration::from_secs(1), Duration::from_nanos(1));]
        each => ticks.tick().await;
    "time/interval, reset": [let mut ticks = interval(HOUR);] each => ticks.reset();
}
