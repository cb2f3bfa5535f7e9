use super::rt::{self, runtime::Handle, task::*};
use std::future::{pending, ready};
use std::hint::black_box;

rt::task_local!(static NUMBER: u64);

operations! { count;
    "task/spawn, await": [] each => spawn(async {}).await;
    "task/spawn, await, contended": [] crowd() => spawn(async {}).await;
    "task/spawn, detached": [] each => (drop(spawn(async {})), consume_budget().await);
    "task/spawn, abort": [] each => { let task = spawn(pending::<()>()); task.abort(); task.await.is_err() };
    "task/spawn_blocking": [] each => spawn_blocking(|| ()).await;
    "task/spawn_blocking, contended": [] crowd() => spawn_blocking(|| ()).await;
    "task/block_in_place": [] each => block_in_place(|| ());
    "task/yield_now": [] each => yield_now().await;
    "task/yield_now, contended": [] crowd() => yield_now().await;
    "task/consume_budget": [] each => consume_budget().await;
    "task/unconstrained": [] each => unconstrained(ready(1)).await;
    "task/id": [] each => id();
    "task/is_finished": [let task = spawn(async {});] each => black_box(&task).is_finished();
    "task/abort_handle": [let task = spawn(async {});] each => task.abort_handle();
    "task/JoinSet": [let mut set = JoinSet::new();] each => (set.spawn(async {}), set.join_next().await);
    "task/JoinSet, 64 at once": [let mut set = JoinSet::new();] each => {
        (0..64).for_each(|_| drop(set.spawn(async {})));
        while set.join_next().await.is_some() {}
    };
    "task/JoinSet, try_join_next": [let mut set = JoinSet::new(); set.spawn(pending::<()>());] each => set.try_join_next();
    "task/task_local, scope": [] each => NUMBER.scope(1, async { NUMBER.get() }).await;
    "task/task_local, unset": [] each => NUMBER.try_with(|number| *number);
    "task/Handle::current": [] each => Handle::current();
    "task/Handle::current, contended": [] crowd() => Handle::current();
    "task/enter": [let handle = Handle::current();] each => drop(handle.enter());
    "task/waker, clone": [] each => std::future::poll_fn(|cx| std::task::Poll::Ready(cx.waker().clone())).await;
    "task/select": [] each => rt::select! { a = ready(1) => a, b = ready(2) => b, c = pending() => c };
    "task/join": [] each => rt::join!(ready(black_box(1)), ready(2), ready(3));
    "task/try_join": [] each => rt::try_join!(ready(black_box(Ok::<_, ()>(1))), ready(Ok(2)));
}
