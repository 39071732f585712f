//! What CUDA's execution model implies: uniformity, waits between blocks, and stream order.

pub mod checks;
pub mod collective;
pub mod convergence;
mod error_use;
pub mod kernel;
pub mod lanes;
pub mod last_error;
pub(crate) mod memory;
mod slice;
pub mod space;
pub mod status;
pub mod streams;
pub mod uniformity;
pub mod wait;
