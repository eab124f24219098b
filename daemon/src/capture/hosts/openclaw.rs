//! openclaw.

use super::plugin;
use crate::capture::adapter::Adapter;

pub const ADAPTER: Adapter = Adapter {
    // What is put before a prompt lasts for that prompt's run.
    keeps_context: false,
    ..plugin::adapter("openclaw")
};
