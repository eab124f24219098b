//! What went into the latest prompts. Only ids are kept, so nothing here outlives `forget` or was off the record.

use std::collections::{BTreeMap, VecDeque};

use anyhow::Result;
use memd_proto::message::Caller;
use xxhash_rust::xxh3::xxh3_64;

use super::{Engine, Found};
use crate::model::{Moment, Uid};
use crate::recall::Signal;
use crate::store::Store;
use crate::text::cues;

const KEPT: usize = 100;
const SHOWN: usize = 30;

#[derive(Default)]
pub struct Recent(VecDeque<Noted>);

#[derive(Clone)]
struct Noted {
    time: Moment,
    namespace: String,
    door: &'static str,
    /// Its conversation, and a hash of how it begins.
    prompt: Option<(Uid, u64)>,
    was_trivial: bool,
    items: Vec<Item>,
}

#[derive(Clone)]
struct Item {
    id: Uid,
    score: f32,
    explain: Option<BTreeMap<Signal, f32>>,
    via: Option<String>,
}

pub struct Injection {
    pub time: Moment,
    pub door: &'static str,
    /// How it begins, if it was stored.
    pub prompt: Option<String>,
    pub was_trivial: bool,
    pub found: Vec<Found>,
}

impl Engine {
    pub(super) fn note_injection(
        &self,
        namespace: &str,
        door: &'static str,
        prompt: Option<(Uid, &str)>,
        found: &[Found],
    ) {
        let item = |it: &Found| Item {
            id: it.id,
            score: it.score,
            explain: it.explain.clone(),
            via: it.via.clone(),
        };
        let noted = Noted {
            time: self.clock.now(),
            namespace: namespace.into(),
            door,
            prompt: prompt.map(|(conversation, text)| (conversation, opening_hash(text))),
            was_trivial: found.is_empty() && prompt.is_some_and(|(_, text)| cues::is_trivial(text)),
            items: found.iter().map(item).collect(),
        };
        let recent = &mut self.recent.lock().0;
        recent.truncate(KEPT - 1);
        recent.push_front(noted);
    }

    /// Latest first, since the daemon started.
    pub async fn recent_injections(&self, caller: &Caller) -> Result<Vec<Injection>> {
        self.settle().await;
        let is_ours = |noted: &&Noted| noted.namespace == caller.namespace;
        let noted: Vec<_> =
            self.recent.lock().0.iter().filter(is_ours).take(SHOWN).cloned().collect();
        self.read_apart(move |store| {
            noted.into_iter().map(|noted| described(store, noted)).collect()
        })
        .await
    }
}

fn described(store: &Store, noted: Noted) -> Result<Injection> {
    let mut found = Vec::new();
    for Item { id, score, explain, via } in noted.items {
        found.extend(Found::of_uid(store, id)?.map(|it| Found { score, explain, via, ..it }));
    }
    let mut prompt = None;
    if let Some((conversation, hash)) = noted.prompt {
        let prompts = store.prompts_after(conversation, i64::MIN, KEPT as u32)?;
        prompt = prompts.into_iter().find(|text| opening_hash(text) == hash);
    }
    Ok(Injection {
        time: noted.time,
        door: noted.door,
        prompt,
        was_trivial: noted.was_trivial,
        found,
    })
}

fn opening_hash(prompt: &str) -> u64 {
    let prompt = prompt.trim();
    xxh3_64(prompt[..prompt.floor_char_boundary(150)].trim_end().as_bytes())
}
