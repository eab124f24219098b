use memd_proto::redact::Redacted;
use serde::{Deserialize, Serialize};

use super::{Moment, Uid, named_enum};

named_enum!(Kind {
    Turn = "turn",
    Fact = "fact",
    Episode = "episode",
    Learning = "learning",
    Decision = "decision",
    Failure = "failure",
    Page = "page",
    Summary = "summary",
});

impl Kind {
    /// All but turns.
    pub const MEMORIES: &[Self] = Self::ALL.split_at(1).1;
}

named_enum!(
    /// Whose word a memory rests on.
    Origin {
        User = "user",
        Assistant = "assistant",
        /// An agent's tool call.
        Agent = "agent",
        Repository = "repository",
        Import = "import",
    }
);

named_enum!(Age { Active = "active", Cooling = "cooling", Historic = "historic", Resolved = "resolved" });

named_enum!(Standing { Current = "current", Superseded = "superseded", Archived = "archived" });

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Memory {
    pub uid: Uid,
    pub namespace: String,
    /// `None` is global.
    pub project: Option<Uid>,
    /// Unique among the current memories of its namespace, kind and project.
    pub name: Option<Redacted>,
    #[serde(flatten)]
    pub details: Details,
    pub category: String,
    pub text: Redacted,
    pub keywords: Redacted,
    pub pinned: bool,
    pub origin: Origin,
    pub confidence: f32,
    /// When it was said, and so when it was known to be true.
    pub time: Moment,
    /// When it stopped being true.
    pub until: Option<Moment>,
    pub age: Age,
    pub standing: Standing,
    pub successor: Option<Uid>,
    pub evidence: Vec<Evidence>,
    pub machine: String,
    pub branch: Option<String>,
    /// The user chose to keep a secret in it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub keeps_secret: bool,
}

/// What a kind has beside the text, which is its fact, narrative, insight, choice, symptom or body.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Details {
    Fact,
    Episode { title: Redacted, period: Redacted, entities: Redacted, stance: Redacted },
    Learning { context: Redacted },
    Decision { context: Redacted, consequences: Redacted },
    Failure { cause: Redacted, resolution: Redacted },
    Page { title: Redacted },
    Summary { conversation: Uid },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    pub turn: Uid,
    pub quote: Redacted,
}

impl Details {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Fact => Kind::Fact,
            Self::Episode { .. } => Kind::Episode,
            Self::Learning { .. } => Kind::Learning,
            Self::Decision { .. } => Kind::Decision,
            Self::Failure { .. } => Kind::Failure,
            Self::Page { .. } => Kind::Page,
            Self::Summary { .. } => Kind::Summary,
        }
    }

    /// The labelled fields that are not empty.
    pub fn fields(&self) -> Vec<(&'static str, &Redacted)> {
        let mut fields = match self {
            Self::Fact | Self::Summary { .. } => vec![],
            Self::Episode { title, period, entities, stance } => {
                vec![
                    ("title", title),
                    ("period", period),
                    ("entities", entities),
                    ("stance", stance),
                ]
            }
            Self::Learning { context } => vec![("context", context)],
            Self::Decision { context, consequences } => {
                vec![("context", context), ("consequences", consequences)]
            }
            Self::Failure { cause, resolution } => {
                vec![("cause", cause), ("resolution", resolution)]
            }
            Self::Page { title } => vec![("title", title)],
        };
        fields.retain(|(_, text)| !text.is_empty());
        fields
    }
}

impl Memory {
    /// A current, global memory with nothing but its text.
    pub fn new(
        namespace: &str,
        details: Details,
        text: Redacted,
        origin: Origin,
        time: Moment,
    ) -> Self {
        Self {
            uid: Uid::random(),
            namespace: namespace.into(),
            project: None,
            name: None,
            details,
            category: super::taxonomy::GENERAL.into(),
            text,
            keywords: Redacted::default(),
            pinned: false,
            origin,
            confidence: 1.0,
            time,
            until: None,
            age: Age::Active,
            standing: Standing::Current,
            successor: None,
            evidence: Vec::new(),
            machine: String::new(),
            branch: None,
            keeps_secret: false,
        }
    }

    pub fn kind(&self) -> Kind {
        self.details.kind()
    }

    /// The text with its kind's fields, as a reader is shown it.
    pub fn full_text(&self) -> String {
        let fields =
            self.details.fields().into_iter().map(|(label, text)| format!(" [{label}: {text}]"));
        fields.fold(self.text.to_string(), |whole, field| whole + &field)
    }

    /// Every text that it can be found by.
    pub fn searchable_texts(&self) -> impl Iterator<Item = &Redacted> {
        let fields = self.details.fields().into_iter().map(|(_, text)| text);
        [&self.text].into_iter().chain(fields).chain([&self.keywords]).chain(&self.name)
    }

    /// The same for the same statement, whatever its letter case, spacing and full stop.
    pub fn fingerprint(&self) -> Uid {
        let words: Vec<_> = self.text.trim_end_matches(['.', '!']).split_whitespace().collect();
        Uid::derived(&["memory text", &self.namespace, &words.join(" ").to_lowercase()])
    }

    /// What people call it: its name, else its short id.
    pub fn label(&self) -> String {
        self.name.as_ref().map_or_else(|| self.uid.short(), Redacted::to_string)
    }
}
