//! The types that memd stores, and their rules. No I/O.

mod change;
mod link;
mod memory;
mod moment;
pub mod taxonomy;
mod turn;
mod uid;

pub use change::{Action, Actor, Change, Subject, Tombstone, Version};
pub use link::{Edge, End, Link};
pub use memory::{
    Age, Details, Evidence, Freshness, Kind, Memory, Origin, Proposal, Standing, page_name,
    summary_name,
};
pub use moment::{DAY_MS, Moment, day_number};
pub use turn::{Conversation, MAX_TEXT_BYTES, Role, ToolCall, Turn};
pub use uid::Uid;

/// A project's identity travels with exports; its aliases say how to recognise it.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Project {
    pub uid: Uid,
    pub name: String,
    /// `KIND:VALUE`, such as `remote:example.com/ada/api`.
    pub aliases: Vec<String>,
}

/// Defines an enum whose variants have one lower-case name in SQL, JSON and on screen.
#[macro_export]
macro_rules! named_enum {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $text:literal),+ $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        pub enum $name { $($(#[$variant_doc])* #[serde(rename = $text)] $variant),+ }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $text),+ }
            }

            #[allow(dead_code, reason = "some names are only written")]
            pub fn parse(name: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|known| known.name().eq_ignore_ascii_case(name.trim()))
            }
        }
    };
}
pub use named_enum;
