//! A memory or turn as every door shows it.

use std::collections::BTreeMap;
use std::ops::Not;

use anyhow::Result;
use serde::Serialize;

use crate::model::{Age, Details, Freshness, Kind, Memory, Moment, Origin, Role, Standing, Uid};
use crate::recall::index::Index;
use crate::recall::index::layout::{Passage, PassageId};
use crate::recall::{Hit, Signal, Weights};
use crate::store::{RowId, Store, StoredTurn};

/// A longer text is shown by its best passage.
const WHOLE_TURN_BYTES: usize = 500;
const WHOLE_MEMORY_BYTES: usize = 1500;
const MAX_PASSAGE_BYTES: usize = 2000;

#[derive(Clone, Debug, Serialize)]
pub struct Found {
    pub id: Uid,
    pub kind: Kind,
    pub text: String,
    pub score: f32,
    pub time: Moment,
    /// The id that an import gave it.
    #[serde(rename = "ref")]
    pub reference: Option<String>,
    pub origin: Origin,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub speaker: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub category: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub age: Option<Age>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub standing: Option<Standing>,
    /// When it stopped being true.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Moment>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confidence: Option<f32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub freshness: Option<Freshness>,
    #[serde(skip_serializing_if = "Not::not")]
    pub opinion: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub wrong: bool,
    /// A page or summary that retells something which has changed since.
    #[serde(skip_serializing_if = "Not::not")]
    pub outdated: bool,
    /// The memories with which it has an open contradiction.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub contradicts: Vec<Uid>,
    /// The files that it cites and the repository no longer has.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub missing_files: Vec<String>,
    /// Of a turn or a summary.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conversation: Option<Uid>,
    pub pinned: bool,
    /// The text is one passage of a longer one.
    pub excerpt: bool,
    /// The project's name, when hits come from several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// The namespace that shares it, if that is not the reader's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// The link that brought it along.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub via: Option<String>,
    /// Each signal's part of the score.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub explain: Option<BTreeMap<Signal, f32>>,
    #[serde(skip)]
    pub(super) namespace: String,
    #[serde(skip)]
    pub project_uid: Option<Uid>,
    #[serde(skip)]
    pub quoted_turns: Vec<Uid>,
    /// False where the index knows that it has none, which saves asking the store.
    #[serde(skip)]
    pub(super) may_have_links: bool,
}

impl Found {
    pub(super) fn of_memory(memory: &Memory) -> Self {
        Self {
            name: memory.name.as_deref().map(String::from),
            category: Some(memory.category.clone()),
            age: Some(memory.age),
            standing: Some(memory.standing),
            until: memory.until,
            confidence: Some(memory.confidence),
            opinion: memory.is_opinion,
            wrong: memory.is_wrong,
            outdated: memory.is_outdated,
            conversation: if let Details::Summary { conversation } = memory.details {
                Some(conversation)
            } else {
                None
            },
            may_have_links: true,
            namespace: memory.namespace.clone(),
            pinned: memory.pinned,
            branch: memory.branch.clone(),
            project_uid: memory.project,
            quoted_turns: memory.evidence.iter().map(|evidence| evidence.turn).collect(),
            ..Self::new(memory.uid, memory.kind(), memory.full_text(), memory.time, memory.origin)
        }
    }

    pub(super) fn of_turn(StoredTurn { turn, namespace, .. }: &StoredTurn) -> Self {
        let origin = if turn.role == Role::User { Origin::User } else { Origin::Assistant };
        Self {
            reference: turn.reference.as_deref().map(String::from),
            speaker: turn.speaker.as_deref().map(String::from),
            branch: turn.branch.clone(),
            project_uid: turn.project,
            namespace: namespace.clone(),
            wrong: turn.is_wrong,
            conversation: Some(turn.conversation),
            ..Self::new(turn.uid, Kind::Turn, turn.text.to_string(), turn.time, origin)
        }
    }

    /// `None` if it has been erased since the index was asked.
    pub(super) fn of_row(store: &Store, row: RowId, is_turn: bool) -> Result<Option<Self>> {
        Ok(if is_turn {
            store.turn(row)?.as_ref().map(Self::of_turn)
        } else {
            store.memory(row)?.as_ref().map(Self::of_memory)
        })
    }

    pub(super) fn of_uid(store: &Store, uid: Uid) -> Result<Option<Self>> {
        Ok(match store.memory_by_uid(uid)? {
            Some(memory) => Some(Self::of_memory(&memory)),
            None => store.turn_by_uid(uid)?.as_ref().map(Self::of_turn),
        })
    }

    pub(super) fn of_passage(store: &Store, index: &Index, id: PassageId) -> Result<Option<Self>> {
        let record = index.record(index.passages[id as usize].record);
        Ok(Self::of_row(store, record.row, record.is_turn())?.map(|found| Self {
            may_have_links: !record.is_turn() && !index.links.get(record.row).is_empty(),
            ..found.cut_to(&index.passages[id as usize])
        }))
    }

    pub(super) fn cut_to(mut self, passage: &Passage) -> Self {
        let whole_bytes =
            if self.kind == Kind::Turn { WHOLE_TURN_BYTES } else { WHOLE_MEMORY_BYTES };
        let (text, start) = (&self.text, passage.start as usize);
        let start = text.floor_char_boundary(if start < text.len() { start } else { 0 });
        let end = text.floor_char_boundary((passage.end as usize).min(start + MAX_PASSAGE_BYTES));
        if text.len() > whole_bytes && end - start < text.len() {
            let ellipsis = |is_cut: bool| if is_cut { "…" } else { "" };
            self.text =
                [ellipsis(start > 0), text[start..end].trim(), ellipsis(end < text.len())].concat();
            self.excerpt = true;
        }
        self
    }

    /// With the weights, the score is explained.
    pub(super) fn of_hit(
        store: &Store,
        index: &Index,
        hit: &Hit,
        weights: Option<&Weights>,
    ) -> Result<Option<Self>> {
        Ok(Self::of_passage(store, index, hit.passage)?.map(|found| found.scored(hit, weights)))
    }

    pub(super) fn scored(self, hit: &Hit, weights: Option<&Weights>) -> Self {
        let rounded = |number: f32| (number * 1000.0).round() / 1000.0;
        let explain = weights.map(|weights| {
            let parts = Signal::ALL
                .iter()
                .map(|&signal| (signal, rounded(hit.signal(signal) * weights.signals.get(signal))));
            parts.filter(|&(_, part)| part != 0.0).collect()
        });
        Self { score: rounded(hit.score), explain, ..self }
    }

    fn new(id: Uid, kind: Kind, text: String, time: Moment, origin: Origin) -> Self {
        Self {
            id,
            kind,
            text,
            score: 0.0,
            time,
            reference: None,
            origin,
            speaker: None,
            name: None,
            category: None,
            age: None,
            standing: None,
            until: None,
            confidence: None,
            freshness: None,
            opinion: false,
            wrong: false,
            outdated: false,
            contradicts: Vec::new(),
            missing_files: Vec::new(),
            conversation: None,
            may_have_links: false,
            namespace: String::new(),
            pinned: false,
            excerpt: false,
            project: None,
            branch: None,
            from: None,
            via: None,
            explain: None,
            project_uid: None,
            quoted_turns: Vec::new(),
        }
    }

    /// Its text, and the namespace that it comes from if that is another.
    pub fn signed_text(&self) -> String {
        self.from.as_ref().map_or_else(
            || self.text.clone(),
            |namespace| format!("{} [from: {namespace}]", self.text),
        )
    }

    /// A retired memory's standing, else its age.
    pub fn status(&self) -> &'static str {
        let retired = self.standing.filter(|&standing| standing != Standing::Current);
        retired.map_or(self.age.unwrap_or(Age::Active).name(), Standing::name)
    }

    /// Its date, who said it, and what else a reader needs to weigh it.
    pub fn labels(&self) -> Vec<String> {
        let who = match (&self.speaker, self.origin) {
            (Some(speaker), Origin::User) => speaker.clone(),
            (_, origin @ (Origin::Assistant | Origin::Pasted | Origin::Agent)) => {
                format!("{}, unconfirmed", origin.name())
            }
            (_, origin) => origin.name().into(),
        };
        let mut labels = vec![self.time.date().to_string(), who];
        labels.extend((self.kind != Kind::Turn).then(|| self.kind.name().into()));
        let marks = [
            (self.pinned, "pinned"),
            (self.opinion, "opinion"),
            (self.wrong, "wrong"),
            (self.outdated, "outdated"),
        ];
        labels.extend(marks.into_iter().filter(|&(is_set, _)| is_set).map(|(_, mark)| mark.into()));
        labels
            .extend(self.standing.filter(|&it| it != Standing::Current).map(|it| it.name().into()));
        labels.extend(self.until.map(|until| format!("until {}", until.date())));
        labels.extend(
            self.contradicts
                .iter()
                .map(|other| format!("in open contradiction with {}", other.short())),
        );
        labels.extend(
            self.missing_files.iter().map(|path| format!("possibly outdated: {path} is gone")),
        );
        labels.extend(self.age.filter(|&age| age != Age::Active).map(|age| age.name().into()));
        labels.extend(self.project.iter().map(|project| format!("project {project}")));
        labels.extend(self.branch.iter().map(|branch| format!("on branch {branch}")));
        labels.extend(self.via.clone());
        labels
    }
}
