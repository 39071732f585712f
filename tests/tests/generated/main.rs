//! Differential tests on generated programs, which are rewritten, built and run.
//!
//! `CUDAXFORM_SEED` and `CUDAXFORM_PROGRAMS` choose the programs of each test.

mod batch;
mod device_code;
mod launches;
mod trace;
mod types;
