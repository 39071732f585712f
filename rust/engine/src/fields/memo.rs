//! The values of fields that have been asked for, since conditions and templates ask again.

use cudaxform_facts::NodeId;
use minijinja::Value;
use rustc_hash::FxHashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Lists of all that a function reaches grow with the square of a program, so past this many
/// values and items, all is forgotten.
const LARGEST: usize = 1 << 18;

/// A sort of fact, its node, and the field's name.
type Key = (u8, NodeId, &'static str);

#[derive(Default)]
pub struct Memo {
    known: Mutex<Known>,
    has_looked_far: AtomicBool,
}

#[derive(Default)]
struct Known {
    values: FxHashMap<Key, Value>,
    size: usize,
}

impl Memo {
    pub fn get(&self, key: Key, find: impl FnOnce() -> Value) -> Value {
        if let Some(value) = self.known().values.get(&key) {
            return value.clone();
        }
        let value = find();
        let mut known = self.known();
        if known.size > LARGEST {
            *known = Known::default();
        }
        known.size += 1 + value.as_object().and_then(|list| list.enumerator_len()).unwrap_or(0);
        known.values.insert(key, value.clone());
        value
    }

    /// Notes a field whose value any file of the project could alter.
    pub fn look_far(&self) {
        self.has_looked_far.store(true, Ordering::Relaxed);
    }

    pub fn has_looked_far(&self) -> bool {
        self.has_looked_far.load(Ordering::Relaxed)
    }

    pub fn clear(&self) {
        *self.known() = Known::default();
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
