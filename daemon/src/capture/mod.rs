//! Each host's payloads and transcripts, turned into turns.
//!
//! A hook call is journalled and answered at once. The writer picks it up from
//! the spool, by the same path as a call that found the daemon down.

mod adapter;
mod clean;
mod document;
mod event;
pub mod health;
mod hosts;
mod inbox;
mod item;
mod lines;
pub mod past;
pub mod pushed;
mod record;
mod sitting;
mod transcript;

use memd_proto::redact::Redacted;

pub use adapter::{Adapter, Answer};
pub use clean::{CONTEXT_TAG, is_internal_prompt};
pub use event::{Event, Phase};
pub use hosts::{ADAPTERS, adapter};
pub use inbox::{Inbox, Note};
pub use record::{Recorder, is_kept_out};

use crate::model::{Conversation, Uid};

pub fn conversation(namespace: &str, host: &str, name: &str) -> Conversation {
    let uid = Uid::derived(&["conversation", namespace, host, name]);
    Conversation { uid, namespace: namespace.into(), host: host.into(), name: Redacted::new(name) }
}
