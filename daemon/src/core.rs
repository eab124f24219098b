//! The daemon's lower half, which is all that a query runs. It is a crate of its own so that it can be
//! built for speed, and the rest for size. Each module uses only those listed before it.

pub mod platform;

pub mod model;

pub mod config;

pub mod project;

pub mod text;

pub mod store;

pub mod recall;
