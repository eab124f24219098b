//! The branch's files. Each holds lines as an export does: a record's changes, a conversation's turns, or a project.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::exchange::Line;
use crate::model::{Uid, Version};
use crate::write::GAP;

pub const ABOUT: &str = "memd.json";
const FORMAT: u32 = 1;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shelf {
    Projects,
    Conversations,
    Records,
}

/// In the order in which they are taken in: what a file refers to comes before it.
const SHELVES: [(Shelf, &str); 3] = [
    (Shelf::Projects, "projects"),
    (Shelf::Conversations, "conversations"),
    (Shelf::Records, "records"),
];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct FileId(pub Shelf, pub Uid);

#[derive(PartialEq, Serialize, Deserialize)]
pub struct About {
    pub format: u32,
    /// The machine that consolidates, and when it last said so.
    pub consolidator: Uid,
    pub claimed_ms: i64,
}

impl About {
    pub fn new(consolidator: Uid, claimed_ms: i64) -> Self {
        Self { format: FORMAT, consolidator, claimed_ms }
    }

    pub fn parse(text: &str) -> Result<Option<Self>> {
        if text.is_empty() {
            return Ok(None);
        }
        let about: serde_json::Value = serde_json::from_str(text)
            .with_context(|| format!("the remote's {ABOUT} is damaged"))?;
        ensure!(
            about["format"] == FORMAT,
            "a newer memd has written to the remote: upgrade this one"
        );
        Ok(Some(serde_json::from_value(about)?))
    }
}

impl FileId {
    pub fn path(self) -> String {
        format!("{}/{}/{}.jsonl", SHELVES[self.0 as usize].1, &self.1.short()[..2], self.1)
    }

    pub fn of_path(path: &str) -> Option<Self> {
        let (shelf, _) = SHELVES.into_iter().find(|(_, folder)| path.starts_with(folder))?;
        let uid =
            Uid::try_from(path.rsplit_once('/')?.1.strip_suffix(".jsonl")?.to_owned()).ok()?;
        Some(Self(shelf, uid)).filter(|id| id.path() == path)
    }

    pub(in crate::exchange) fn parse(self, text: &str) -> Result<Vec<Line>> {
        let parse = |(line, number): (&str, u32)| {
            serde_json::from_str(line)
                .with_context(|| format!("the remote's {}, line {number}, is damaged", self.path()))
        };
        text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty()).map(parse).collect()
    }
}

/// One version as two machines have it, with no more than forgetting has left on either.
pub fn least(ours: Option<&Version>, theirs: Option<&Version>) -> Option<Version> {
    let mut version = ours.zip(theirs).map(|(ours, _)| ours.clone())?;
    if let (Version::Memory(memory), Some(Version::Memory(other))) = (&mut version, theirs) {
        memory.evidence.retain_mut(|quote| {
            let Some(other) = other.evidence.iter().find(|it| it.turn == quote.turn) else {
                return false;
            };
            quote.urls.retain(|url| other.urls.contains(url));
            if is_cut_further(&other.quote, &quote.quote) {
                quote.quote = other.quote.clone();
            }
            true
        });
    }
    Some(version)
}

pub fn is_cut_further(text: &str, than: &str) -> bool {
    let left = |text: &str| text.replace(GAP, "").len();
    text.contains(GAP) && left(text) < left(than)
}
