use super::rt::{self, sync::*};
use std::hint::black_box;
use std::sync::Arc;

operations! { count;
    "mutex/lock": [let mutex = Mutex::new(0_u64);] each => *mutex.lock().await += 1;
    "mutex/try_lock": [let mutex = Mutex::new(0);] each => mutex.try_lock().is_ok();
    "mutex/try_lock, held": [let mutex = Mutex::new(0); let held = mutex.lock().await;] each => mutex.try_lock().is_ok();
    "mutex/lock_owned": [let mutex = Arc::new(Mutex::new(0_u64));] each => *mutex.clone().lock_owned().await += 1;
    "mutex/map": [let mutex = Mutex::new((0, 0));] each => *MutexGuard::map(mutex.lock().await, |pair| &mut pair.0);
    "mutex/lock, contended": [let mutex = Arc::new(Mutex::new(0_u64));] crowd(mutex) => *mutex.lock().await += 1;

    "rwlock/read": [let lock = RwLock::new(0);] each => *lock.read().await;
    "rwlock/write": [let lock = RwLock::new(0_u64);] each => *lock.write().await += 1;
    "rwlock/try_read, try_write": [let lock = RwLock::new(0);] each => (lock.try_write().is_ok(), lock.try_read().is_ok());
    "rwlock/read_owned": [let lock = Arc::new(RwLock::new(0));] each => *lock.clone().read_owned().await;
    "rwlock/downgrade": [let lock = RwLock::new(0);] each => *lock.write().await.downgrade();
    "rwlock/read, contended": [let lock = Arc::new(RwLock::new(0));] crowd(lock) => *lock.read().await;
    "rwlock/read and write, contended": [let lock = Arc::new(RwLock::new(0_u64));] crowd(lock) => {
        let seen = *lock.read().await;
        *lock.write().await = seen + 1;
    };

    "semaphore/acquire": [let permits = Semaphore::new(4);] each => permits.acquire().await.is_ok();
    "semaphore/acquire_many": [let permits = Semaphore::new(4);] each => permits.acquire_many(3).await.is_ok();
    "semaphore/acquire_owned": [let permits = Arc::new(Semaphore::new(4));] each => permits.clone().acquire_owned().await;
    "semaphore/try_acquire": [let permits = Semaphore::new(4);] each => permits.try_acquire().is_ok();
    "semaphore/try_acquire, none": [let permits = Semaphore::new(0);] each => permits.try_acquire().is_ok();
    "semaphore/add, forget": [let permits = Semaphore::new(0);] each => (permits.add_permits(1), permits.forget_permits(1));
    "semaphore/available_permits": [let permits = Semaphore::new(4);] each => black_box(&permits).available_permits();
    "semaphore/is_closed": [let permits = Semaphore::new(4);] each => black_box(&permits).is_closed();
    "semaphore/acquire, contended": [let permits = Arc::new(Semaphore::new(4));]
        crowd(permits) => permits.acquire().await.is_ok();

    "notify/notify_one, notified": [let notify = Notify::new();] each => (notify.notify_one(), notify.notified().await);
    "notify/notify_one, nobody": [let notify = Notify::new();] each => notify.notify_one();
    "notify/notify_waiters, nobody": [let notify = Notify::new();] each => notify.notify_waiters();
    "notify/notify_waiters": [let notify = Notify::new();] each => {
        let notified = notify.notified();
        notify.notify_waiters();
        notified.await
    };
    "notify/notified, cancelled": [let notify = Notify::new();]
        each => rt::select! { biased; () = notify.notified() => 0, () = async {} => 1 };
    "notify/notified, cancelled, contended": [let notify = Arc::new(Notify::new());]
        crowd(notify) => rt::select! { biased; () = notify.notified() => 0, () = async {} => 1 };

    "barrier/wait, alone": [let barrier = Barrier::new(1);] each => barrier.wait().await;
    "barrier/wait, contended": [let barrier = Arc::new(Barrier::new(crate::CROWD as usize));]
        crowd(barrier) => barrier.wait().await;

    "once/get_or_init, first": [] each => *OnceCell::new().get_or_init(async || 1).await;
    "once/get_or_init, set": [let cell = OnceCell::from(1);] each => *black_box(&cell).get_or_init(async || 1).await;
    "once/get": [let cell = OnceCell::from(1);] each => black_box(&cell).get().copied();
    "once/SetOnce": [] each => { let cell = SetOnce::new(); (cell.set(1), *cell.wait().await) };
}
