use memd_proto::redact::Redacted;
use serde::{Deserialize, Serialize};

use super::{Moment, Uid, named_enum};

/// The longest text of a turn or memory.
pub const MAX_TEXT_BYTES: usize = 4 << 20;

named_enum!(Role { User = "user", Assistant = "assistant" });

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Conversation {
    pub uid: Uid,
    pub namespace: String,
    /// The agent host, or `import`.
    pub host: String,
    /// The host's or the imported file's own id for it.
    pub name: Redacted,
}

/// One message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    pub uid: Uid,
    pub conversation: Uid,
    /// The id that an import gave it.
    #[serde(rename = "ref")]
    pub reference: Option<Redacted>,
    pub role: Role,
    pub speaker: Option<Redacted>,
    pub time: Moment,
    pub text: Redacted,
    pub machine: String,
    pub project: Option<Uid>,
    pub branch: Option<String>,
    /// What the assistant did between this turn and the next.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<ToolCall>,
    /// It only repeats what memd injected, so it is neither injected nor distilled.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_echo: bool,
    /// The user has called it wrong, so it is never injected.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_wrong: bool,
}

/// All that is kept of tool traffic.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    /// The host's id, which pairs a result with its call.
    pub id: String,
    pub tool: String,
    pub target: Redacted,
    /// `None` until the result is seen.
    pub succeeded: Option<bool>,
    pub error: Option<Redacted>,
}

impl Turn {
    /// Outside any project, with nothing but its text.
    pub fn new(uid: Uid, conversation: Uid, role: Role, time: Moment, text: Redacted) -> Self {
        Self {
            uid,
            conversation,
            reference: None,
            role,
            speaker: None,
            time,
            text,
            machine: String::new(),
            project: None,
            branch: None,
            tools: Vec::new(),
            is_echo: false,
            is_wrong: false,
        }
    }

    /// Recognises the turn by its words when it comes back under another id.
    pub fn fingerprint(&self) -> Uid {
        Uid::derived(&["turn text", &self.conversation.to_string(), self.role.name(), &self.text])
    }
}
