//! Naming the goroutine that panics, and remembering the panics that nobody has joined.

use gmp_executor::Sched;
use gmp_executor::inspect::running_goroutine;
use gmp_lock::Lock;
use std::any::Any;
use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::panic;
use std::sync::Once;

/// For each runtime that is watched, the reports of its goroutines' panics, all by id.
static UNJOINED: Lock<BTreeMap<NonZeroU64, BTreeMap<NonZeroU64, String>>> = Lock::new(BTreeMap::new());

/// The id of the goroutine whose code this is, and how a report calls it.
fn culprit() -> Option<(NonZeroU64, String)> {
    running_goroutine(|id, name, site| {
        let name = name.map(|name| format!(" '{name}'")).unwrap_or_default();
        (id, format!("goroutine {id}{name}, spawned at {site},"))
    })
}

/// Puts a line before what the program's panic hook prints. A hook that is set later replaces both.
pub(crate) fn name_goroutines() {
    static ONCE: Once = Once::new();
    // The hook cannot be changed during a panic.
    if std::thread::panicking() {
        return;
    }
    ONCE.call_once(|| {
        gmp_executor::on_goroutine_panic(|payload| _ = note(payload));
        let earlier = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if let Some(((_, who), place)) = culprit().zip(info.location()) {
                super::report(format_args!("\n{who} panicked at {place}"));
            }
            earlier(info);
        }));
    });
}

/// The running goroutine ends by this panic. Returns its id if that is remembered until it is [`joined`].
#[cold]
pub(crate) fn note(payload: &(dyn Any + Send)) -> Option<NonZeroU64> {
    let runtime = Sched::current()?.id();
    let (id, who) = UNJOINED.lock().contains_key(&runtime).then_some(()).and_then(|()| culprit())?;
    let message =
        payload.downcast_ref::<&str>().copied().or(payload.downcast_ref::<String>().map(String::as_str));
    let report = format!("{who} panicked: {}", message.unwrap_or("Box<dyn Any>"));
    UNJOINED.lock().get_mut(&runtime)?.insert(id, report);
    Some(id)
}

/// Someone has been told of that goroutine's panic.
#[cold]
pub(crate) fn joined(id: NonZeroU64) {
    UNJOINED.lock().values_mut().for_each(|reports| _ = reports.remove(&id));
}

/// Has the panics of one runtime remembered while it lives.
pub(super) struct Unjoined(NonZeroU64);

impl Unjoined {
    pub(super) fn watch(sched: &Sched) -> Unjoined {
        UNJOINED.lock().insert(sched.id(), BTreeMap::new());
        Unjoined(sched.id())
    }

    pub(super) fn reports(&self) -> Vec<String> {
        UNJOINED.lock()[&self.0].values().cloned().collect()
    }
}

impl Drop for Unjoined {
    fn drop(&mut self) {
        UNJOINED.lock().remove(&self.0);
    }
}
