use serde::{Deserialize, Serialize};

use super::{Link, Memory, Uid, named_enum};

named_enum!(Subject { Memory = "memory", Link = "link", Turn = "turn" });

named_enum!(Action {
    Add = "add",
    Update = "update",
    Remove = "remove",
    Forget = "forget",
    /// A turn is marked wrong, or the mark is taken back.
    Dispute = "dispute",
    Reinstate = "reinstate",
});

named_enum!(Actor { User = "user", Agent = "agent", Distiller = "distiller", Import = "import", Upkeep = "upkeep" });

/// One entry of the log. It holds no user text: that is in the version it points to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    /// Also the id of the version that it made.
    pub uid: Uid,
    pub device: Uid,
    pub sequence: i64,
    /// Hybrid clock: milliseconds, but always past every change seen before.
    pub clock: i64,
    /// By its device's own clock. A clock that was once far ahead stays in the hybrid one for good.
    pub time_ms: i64,
    pub subject: Subject,
    pub record: Uid,
    pub namespace: String,
    pub project: Option<Uid>,
    /// The version that it replaced.
    pub parent: Option<Uid>,
    /// One transaction.
    pub batch: Uid,
    /// The changes of one decision, such as a replacement, which users see and undo as one.
    pub step: Uid,
    pub action: Action,
    pub actor: Actor,
    pub reason: String,
}

/// A record as one change left it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Version {
    Memory(Box<Memory>),
    Link(Link),
}

impl Version {
    pub fn into_memory(self) -> Option<Memory> {
        match self {
            Self::Memory(memory) => Some(*memory),
            Self::Link(_) => None,
        }
    }
}

/// What is left of a forgotten record: enough to keep it out, and no text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tombstone {
    pub uid: Uid,
    pub fingerprint: Option<Uid>,
}
