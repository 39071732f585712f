//! Predicts from the text which headers are worth precompiling. The plugin checks each prediction.

pub mod includes;
mod planner;
mod preamble;
pub mod preload;
pub mod system_headers;

pub use planner::{PchPlanner, PchPlans};
pub use preamble::{Preamble, Step};
