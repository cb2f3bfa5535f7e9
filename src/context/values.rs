//! The values of a context: a list that it shares with its ancestors.

use std::any::Any;
use std::sync::Arc;

#[derive(Clone, Default)]
pub(super) struct Values(Option<Arc<Entry>>);

struct Entry {
    value: Box<dyn Any + Send + Sync>,
    older: Values,
}

// Values are only ever lent out, as `Sync` types can be across a panic.
impl std::panic::UnwindSafe for Values {}
impl std::panic::RefUnwindSafe for Values {}

impl Values {
    pub(super) fn with(&self, value: impl Any + Send + Sync) -> Values {
        Values(Some(Arc::new(Entry { value: Box::new(value), older: self.clone() })))
    }

    pub(super) fn get<T: Any>(&self) -> Option<&T> {
        std::iter::successors(self.0.as_deref(), |entry| entry.older.0.as_deref())
            .find_map(|entry| entry.value.downcast_ref())
    }
}

/// Without recursion, however long the list.
impl Drop for Values {
    fn drop(&mut self) {
        while let Some(mut entry) = self.0.take().and_then(Arc::into_inner) {
            self.0 = entry.older.0.take();
        }
    }
}
