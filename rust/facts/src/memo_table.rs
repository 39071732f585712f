//! Answers that take a search, kept for the next to ask.

use rustc_hash::FxHashMap;
use std::hash::Hash;
use std::sync::{Mutex, PoisonError};

pub(crate) struct MemoTable<V, K>(Mutex<FxHashMap<K, V>>);

impl<V, K> Default for MemoTable<V, K> {
    fn default() -> Self {
        MemoTable(Mutex::default())
    }
}

impl<V: Clone, K: Hash + Eq> MemoTable<V, K> {
    /// `find` may itself ask for other keys.
    pub fn get(&self, key: K, find: impl FnOnce() -> V) -> V {
        let known = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(value) = known().get(&key) {
            return value.clone();
        }
        let value = find();
        known().insert(key, value.clone());
        value
    }
}
