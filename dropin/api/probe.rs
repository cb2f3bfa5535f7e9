// The start of the program that probe.py writes.
#![allow(deprecated)]

use std::marker::PhantomData;

fn any<T>() -> T {
    unreachable!("the calls are compiled, and never made")
}

struct Returned<T>(PhantomData<T>);

fn returned<T>(_: impl FnOnce() -> T) -> Returned<T> {
    Returned(PhantomData)
}

/// An inherent method is chosen over a trait's wherever its bounds hold, so the trait's is the "no".
macro_rules! questions {
    ($($name:ident: $bound:path),*) => {
        trait Otherwise {
            $(fn $name(&self, _: &str) {})*
            fn output(&self, _: &str) {}
        }

        impl<T> Otherwise for Returned<T> {}

        $(impl<T: $bound> Returned<T> {
            fn $name(&self, path: &str) {
                println!("{path}(): {}", stringify!($bound).rsplit(':').next().unwrap().trim());
            }
        })*

        macro_rules! describe {
            ($path:literal, $call:expr) => {
                let returned = returned(|| $call);
                $(returned.$name($path);)*
                returned.output($path);
            };
        }
    };
}

questions!(
    send: Send,
    sync: Sync,
    unpin: Unpin,
    debug: std::fmt::Debug,
    unwind_safe: std::panic::UnwindSafe,
    ref_unwind_safe: std::panic::RefUnwindSafe
);

impl<T: Future> Returned<T> {
    fn output(&self, path: &str) {
        println!("{path}(): Future = {}", std::any::type_name::<T::Output>());
    }
}
