//! Which work can move from the default stream to a stream of the program, and what keeps its order.
//!
//! `values` finds what each stream variable can hold, and `graph` reduces host code to the events
//! that concern streams. `solver` runs two dataflow problems on that graph: `validity` finds where
//! a variable holds a usable stream, and `order` finds the orderings that moving work would lose.
//! `supply` selects the stream for each operation, and `plan` combines the results.

mod actions;
mod batching;
mod boundaries;
mod classes;
mod events;
mod graph;
mod handle_updates;
mod handles;
mod hoisting;
mod identity;
mod library;
mod obstacle;
mod order;
mod owners;
mod pinned;
mod plan;
mod pools;
mod scope;
mod solver;
mod supply;
mod thrust;
mod unmoved;
mod validity;
mod values;

pub use boundaries::Boundary;
pub use events::NameFilter;
pub use handle_updates::HandleUpdate;
pub use handles::{HandleUse, get_handle_use};
pub use library::{get_copy_kind, get_stream_argument, is_transfer, queues_work};
pub use obstacle::Obstacle;
pub use plan::{Move, StreamPlan};
pub use scope::StreamScope;
pub use thrust::{ThrustCall, get_thrust_call};
pub use values::{is_default_stream, is_stream};
