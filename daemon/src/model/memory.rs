use memd_proto::command::Ageing;
use memd_proto::redact::Redacted;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use super::{DAY_MS, Moment, Uid, named_enum};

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
    /// The memories that say something of their own.
    pub const STATEMENTS: &[Self] = Self::MEMORIES.split_at(5).0;

    pub fn plural(self) -> String {
        format!("{}s", self.name()).replace("rys", "ries")
    }

    /// It only retells other memories or a conversation, and can be written again.
    pub fn is_digest(self) -> bool {
        matches!(self, Self::Page | Self::Summary)
    }
}

named_enum!(
    /// Whose word a memory rests on.
    Origin {
        User = "user",
        Assistant = "assistant",
        /// An agent's tool call.
        Agent = "agent",
        /// An email, page or log that the user pasted.
        Pasted = "pasted",
        Repository = "repository",
        Import = "import",
    }
);

impl Origin {
    pub fn is_users_word(self) -> bool {
        matches!(self, Self::User | Self::Import)
    }
}

named_enum!(
    /// How long ago a memory was last said to be true.
    Freshness { Fresh = "fresh", Aging = "aging", Stale = "stale" }
);

impl Freshness {
    pub fn of(time: Moment, now: Moment) -> Self {
        match (now.ms - time.ms).max(0) / DAY_MS {
            days if days < Ageing::USUAL.days_to_cooling.into() => Self::Fresh,
            days if days < Ageing::USUAL.days_to_historic.into() => Self::Aging,
            _ => Self::Stale,
        }
    }
}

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
    /// When it was last said, and so known to be true.
    pub time: Moment,
    /// When it was first said, if that was earlier.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since: Option<Moment>,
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
    /// What it is about. A subject that recurs gets a page.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<Redacted>,
    /// The user's view, not a fact about the world.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_opinion: bool,
    /// It was archived because it never was true.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_wrong: bool,
    /// It is archived until the user decides.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proposal: Option<Proposal>,
    /// The memories that a page or a merge was written from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<Uid>,
    /// A page or summary that retells something which has changed since.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_outdated: bool,
    /// The LLM's reason for a merge or a retraction. The log itself holds no free text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rationale: Option<Redacted>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Proposal {
    /// That this memory takes the place of these.
    Replace(Vec<Uid>),
    /// An agent's wish that this memory be erased.
    Forget,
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
    /// The web addresses that stood with the quote.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub urls: Vec<Redacted>,
}

impl Details {
    /// With every field empty. `None` for a kind that only memd makes.
    pub fn blank(kind: Kind) -> Option<Self> {
        let none = Redacted::default;
        Some(match kind {
            Kind::Fact => Self::Fact,
            Kind::Episode => {
                Self::Episode { title: none(), period: none(), entities: none(), stance: none() }
            }
            Kind::Learning => Self::Learning { context: none() },
            Kind::Decision => Self::Decision { context: none(), consequences: none() },
            Kind::Failure => Self::Failure { cause: none(), resolution: none() },
            Kind::Page => Self::Page { title: none() },
            Kind::Turn | Kind::Summary => return None,
        })
    }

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
        let mut fields = self.all_fields();
        fields.retain(|(_, text)| !text.is_empty());
        fields
    }

    pub fn all_fields(&self) -> Vec<(&'static str, &Redacted)> {
        match self {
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
        }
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
            since: None,
            subject: None,
            is_opinion: false,
            is_wrong: false,
            proposal: None,
            sources: Vec::new(),
            is_outdated: false,
            rationale: None,
        }
    }

    pub fn kind(&self) -> Kind {
        self.details.kind()
    }

    pub fn says_the_same_as(&self, other: &Self) -> bool {
        self.text == other.text && self.details == other.details
    }

    /// It is a copy of a section of the team's notes.
    pub fn is_team_note(&self) -> bool {
        self.origin == Origin::Repository
    }

    pub fn is_current(&self) -> bool {
        self.standing == Standing::Current
    }

    pub fn first_said(&self) -> Moment {
        self.since.unwrap_or(self.time)
    }

    /// Whether that turn is all its evidence.
    pub fn rests_on(&self, turn: Uid) -> bool {
        !self.evidence.is_empty() && self.evidence.iter().all(|evidence| evidence.turn == turn)
    }

    /// The user wrote this very text. Nothing else is certain.
    pub fn is_by_hand(&self) -> bool {
        self.confidence == 1.0
    }

    /// Only the user's own word changes it.
    pub fn is_protected(&self) -> bool {
        self.pinned || super::taxonomy::is_protected(&self.category)
    }

    /// It is taken out of use, and nothing is said against what it rests on.
    pub fn is_set_aside(&self) -> bool {
        self.standing == Standing::Archived && !self.is_wrong && self.proposal.is_none()
    }

    pub fn archived(&self) -> Self {
        Self { standing: Standing::Archived, ..self.clone() }
    }

    /// Takes on the sources and dates of another memory that says the same.
    pub fn absorb(&mut self, other: &Self) {
        /// The first few show where it came from, the rest that it still holds.
        const MAX_EVIDENCE: usize = 20;
        for evidence in &other.evidence {
            if self.evidence.iter().all(|known| known.turn != evidence.turn) {
                self.evidence.push(evidence.clone());
            }
        }
        let excess = self.evidence.len().saturating_sub(MAX_EVIDENCE);
        if excess > 0 {
            self.evidence.drain(3..3 + excess);
        }
        let first = self.first_said().min(other.first_said());
        self.time = self.time.max(other.time);
        self.since = Some(first).filter(|&first| first < self.time);
        self.confidence = self.confidence.max(other.confidence);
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

pub fn summary_name(conversation: Uid) -> String {
    format!("conversation/{}", conversation.short())
}

/// The same for every spelling of a subject.
pub fn page_name(subject: &str) -> String {
    let subject = subject.nfc().collect::<String>().to_lowercase();
    let words = subject.split(|c: char| !c.is_alphanumeric() && !"+#".contains(c));
    let words: Vec<_> = words.filter(|word| !matches!(*word, "" | "the")).collect();
    format!("wiki/{}", words.join("-"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_page_has_one_name_however_its_accents_are_encoded() {
        assert_eq!(super::page_name("Zu\u{308}rich"), "wiki/zürich");
    }
}
