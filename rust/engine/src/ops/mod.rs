//! The ops, which state what a match needs as intents.

mod append_parameter;
mod attribute;
mod call_through;
mod captures;
mod config;
mod context;
mod declarator;
mod definition;
mod evaluation;
mod fix;
mod fix_builds;
mod fix_names;
mod fix_text;
mod hoist;
mod insert;
mod jumps;
mod lane_mask;
mod localize;
mod matched;
mod move_to_stream;
mod names;
mod op;
mod overload;
mod pass_down;
mod pass_global;
mod pragma;
mod rename;
mod repeat;
mod replace;
mod retype;
mod scopes;
mod set_type;
mod signature;
mod stale_reads;
mod steps;
mod stream_argument;
mod stream_bridge;
mod table;
mod unread;

pub use declarator::Declarator;
pub use matched::Matched;
pub use table::OPS;

use context::{Job, OpResult};
pub use context::{OpContext, SharedEditRegistry};
pub use op::{Form, Key, Op};
