//! What `memctl` and `memd` share: messages, their framing, paths and redaction.

pub mod command;
pub mod frame;
pub mod home;
pub mod host;
pub mod input;
pub mod message;
pub mod platform;
pub mod redact;
pub mod spool;
