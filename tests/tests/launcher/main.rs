//! `cudaxform run`, with real compilers.

mod caches;
mod compiling;
mod headers;
mod setup;
