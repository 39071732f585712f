//! The progress bar of the parses.

use cudaxform_driver::Progress;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// None between batches of parses, when other text is printed.
#[derive(Default)]
pub struct TerminalProgress(Mutex<Option<ProgressBar>>);

impl TerminalProgress {
    fn lock_bar(&self) -> MutexGuard<'_, Option<ProgressBar>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Progress for TerminalProgress {
    fn add_jobs(&self, job_count: usize) {
        let create_bar = || {
            let style = ProgressStyle::with_template("parsing {bar:40} {pos}/{len}")
                .expect("the template is fixed");
            ProgressBar::new(0).with_style(style).with_finish(ProgressFinish::AndClear)
        };
        if job_count > 0 {
            self.lock_bar().get_or_insert_with(create_bar).inc_length(job_count as u64);
        }
    }

    fn finish_job(&self) {
        // The allocator would keep free memory for a second.
        mimalloc::collect(true);
        self.lock_bar().iter().for_each(|bar| bar.inc(1));
    }

    fn clear(&self) {
        *self.lock_bar() = None;
    }
}
