//! Work on several threads whose outcome does not depend on their timing.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;

/// Makes a result of each item on several threads, starting them in the order of `schedule`, and
/// takes the results in the items' order.
pub fn map_in_order<T: Sync, R: Send, E>(
    items: &[T],
    schedule: &[usize],
    threads: usize,
    make: &(impl Fn(&T) -> R + Sync),
    mut take: impl FnMut(&T, R) -> Result<(), E>,
) -> Result<(), E> {
    if threads <= 1 || items.len() <= 1 {
        return items.iter().try_for_each(|item| take(item, make(item)));
    }
    let next = AtomicUsize::new(0);
    std::thread::scope(|scope| {
        let (sender, receiver) = mpsc::sync_channel(threads);
        for _ in 0..threads.min(items.len()) {
            let (sender, next) = (sender.clone(), &next);
            scope.spawn(move || {
                let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
                indices
                    .map_while(|turn| schedule.get(turn).copied())
                    .try_for_each(|index| sender.send((index, make(&items[index]))))
                    .ok()
            });
        }
        drop(sender);
        let (mut early, mut due) = (BTreeMap::new(), 0);
        for (index, result) in receiver {
            early.insert(index, result);
            while let Some(result) = early.remove(&due) {
                take(&items[due], result)?;
                due += 1;
            }
        }
        Ok(())
    })
}
