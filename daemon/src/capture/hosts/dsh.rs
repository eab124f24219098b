//! DeepSeek Harness.

use super::plugin;
use crate::capture::adapter::Adapter;

pub const ADAPTER: Adapter = plugin::adapter("dsh");
