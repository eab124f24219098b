//! A memory or turn as every door shows it.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use crate::model::{Age, Kind, Memory, Moment, Origin, Role, Turn, Uid};
use crate::recall::index::Index;
use crate::recall::index::layout::PassageId;
use crate::recall::{Hit, Signal, Weights};
use crate::store::{RowId, Store};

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
    pub pinned: bool,
    /// The text is one passage of a longer one.
    pub excerpt: bool,
    /// The project's name, when hits come from several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// The link that brought it along.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub via: Option<String>,
    /// Each signal's part of the score.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub explain: Option<BTreeMap<Signal, f32>>,
    #[serde(skip)]
    pub(super) project_uid: Option<Uid>,
    #[serde(skip)]
    pub(super) quoted_turns: Vec<Uid>,
}

impl Found {
    pub(super) fn of_memory(memory: &Memory) -> Self {
        Self {
            name: memory.name.as_deref().map(String::from),
            category: Some(memory.category.clone()),
            age: Some(memory.age),
            pinned: memory.pinned,
            branch: memory.branch.clone(),
            project_uid: memory.project,
            quoted_turns: memory.evidence.iter().map(|evidence| evidence.turn).collect(),
            ..Self::new(memory.uid, memory.kind(), memory.full_text(), memory.time, memory.origin)
        }
    }

    pub(super) fn of_turn(turn: &Turn) -> Self {
        let origin = if turn.role == Role::User { Origin::User } else { Origin::Assistant };
        Self {
            reference: turn.reference.as_deref().map(String::from),
            speaker: turn.speaker.as_deref().map(String::from),
            branch: turn.branch.clone(),
            project_uid: turn.project,
            ..Self::new(turn.uid, Kind::Turn, turn.text.to_string(), turn.time, origin)
        }
    }

    /// `None` if it has been erased since the index was asked.
    pub(super) fn of_row(store: &Store, row: RowId, is_turn: bool) -> Result<Option<Self>> {
        Ok(if is_turn {
            store.turn(row)?.map(|stored| Self::of_turn(&stored.turn))
        } else {
            store.memory(row)?.as_ref().map(Self::of_memory)
        })
    }

    pub(super) fn of_passage(store: &Store, index: &Index, id: PassageId) -> Result<Option<Self>> {
        let passage = &index.passages[id as usize];
        let record = index.record(passage.record);
        let whole_bytes = if record.is_turn() { WHOLE_TURN_BYTES } else { WHOLE_MEMORY_BYTES };
        Ok(Self::of_row(store, record.row, record.is_turn())?.map(|mut found| {
            let text = &found.text;
            let start = text.floor_char_boundary(if (passage.start as usize) < text.len() {
                passage.start as usize
            } else {
                0
            });
            let end =
                text.floor_char_boundary((passage.end as usize).min(start + MAX_PASSAGE_BYTES));
            if text.len() > whole_bytes && end - start < text.len() {
                let ellipsis = |is_cut: bool| if is_cut { "…" } else { "" };
                found.text =
                    [ellipsis(start > 0), text[start..end].trim(), ellipsis(end < text.len())]
                        .concat();
                found.excerpt = true;
            }
            found
        }))
    }

    /// With the weights, the score is explained.
    pub(super) fn of_hit(
        store: &Store,
        index: &Index,
        hit: &Hit,
        weights: Option<&Weights>,
    ) -> Result<Option<Self>> {
        let rounded = |number: f32| (number * 1000.0).round() / 1000.0;
        let explain = weights.map(|weights| {
            let parts = Signal::ALL
                .iter()
                .map(|&signal| (signal, rounded(hit.signal(signal) * weights.signals.get(signal))));
            parts.filter(|&(_, part)| part != 0.0).collect()
        });
        Ok(Self::of_passage(store, index, hit.passage)?.map(|found| Self {
            score: rounded(hit.score),
            explain,
            ..found
        }))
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
            pinned: false,
            excerpt: false,
            project: None,
            branch: None,
            via: None,
            explain: None,
            project_uid: None,
            quoted_turns: Vec::new(),
        }
    }

    /// Its date, who said it, and what else a reader needs to weigh it.
    pub fn labels(&self) -> Vec<String> {
        let who = match (&self.speaker, self.origin) {
            (Some(speaker), Origin::User) => speaker.clone(),
            (_, Origin::Assistant) => "assistant, unconfirmed".into(),
            (_, origin) => origin.name().into(),
        };
        let mut labels = vec![self.time.date().to_string(), who];
        labels.extend((self.kind != Kind::Turn).then(|| self.kind.name().into()));
        labels.extend(self.pinned.then(|| "pinned".into()));
        labels.extend(self.age.filter(|&age| age != Age::Active).map(|age| age.name().into()));
        labels.extend(self.project.iter().map(|project| format!("project {project}")));
        labels.extend(self.branch.iter().map(|branch| format!("on branch {branch}")));
        labels.extend(self.via.clone());
        labels
    }
}
