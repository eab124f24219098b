//! Hermes.

use super::plugin;
use crate::capture::adapter::Adapter;

pub const ADAPTER: Adapter = Adapter {
    // Past 10,000 characters, the model gets only a preview.
    max_context_bytes: 9500,
    ..plugin::adapter("hermes")
};
