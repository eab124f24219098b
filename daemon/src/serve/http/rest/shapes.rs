//! memd's records under interest-memory's names.

use serde::Serialize;
use utoipa::ToSchema;

use crate::engine::{Found, Neighbour};
use crate::model::{
    Details, Evidence as Quote, Freshness as Level, Kind, Memory, Moment, Origin, Standing,
};
use crate::text::{clipped, one_line};

const TITLE_BYTES: usize = 120;
const FRESH_DAYS: u32 = memd_proto::command::Ageing::USUAL.days_to_historic;

#[derive(Serialize, ToSchema)]
pub struct Items<T> {
    pub items: Vec<T>,
}

#[derive(Serialize, ToSchema)]
pub struct Reliability {
    confidence: f32,
    evidence: Vec<Evidence>,
    /// supported, contested or unknown
    status: &'static str,
}

#[derive(Clone, Serialize, ToSchema)]
pub struct Evidence {
    /// session or manual
    kind: &'static str,
    /// The turn, which `search?id=` opens.
    source_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    url: Option<String>,
    turn_range: [u32; 2],
    captured_at: String,
    excerpt: String,
}

#[derive(Serialize, ToSchema)]
pub struct Freshness {
    level: &'static str,
    updated_at: String,
    ttl_days: u32,
}

#[derive(Serialize, ToSchema)]
pub struct Reference {
    pub id: String,
    pub title: String,
    pub kind: String,
    pub weight: f32,
}

impl Reliability {
    pub fn new(
        confidence: f32,
        origin: Origin,
        is_contested: bool,
        evidence: Vec<Evidence>,
    ) -> Self {
        let uncontested = if origin.is_users_word() { "supported" } else { "unknown" };
        Self { confidence, evidence, status: if is_contested { "contested" } else { uncontested } }
    }
}

impl Evidence {
    pub fn list(quotes: &[Quote], time: Moment) -> Vec<Self> {
        let of = |quote: &Quote| Self {
            kind: "session",
            source_id: quote.turn.to_string(),
            url: quote.urls.first().map(ToString::to_string),
            turn_range: [0, 0],
            captured_at: time.to_string(),
            excerpt: quote.quote.to_string(),
        };
        quotes.iter().map(of).collect()
    }
}

impl Freshness {
    pub fn new(time: Moment, now: Moment) -> Self {
        Self {
            level: Level::of(time, now).name(),
            updated_at: time.to_string(),
            ttl_days: FRESH_DAYS,
        }
    }
}

impl Reference {
    /// Those to memories; `None` if there is none.
    pub fn list(neighbours: &[Neighbour]) -> Option<Vec<Self>> {
        let of = |it: &Neighbour| {
            Some(Self {
                id: it.id?.to_string(),
                title: it.text.clone()?,
                kind: it.relation.clone(),
                weight: 1.0,
            })
        };
        Some(neighbours.iter().filter_map(of).collect::<Vec<_>>()).filter(|list| !list.is_empty())
    }
}

pub fn kind_name(kind: Kind) -> &'static str {
    match kind {
        Kind::Turn => "turn",
        Kind::Page | Kind::Summary => "wiki_page",
        _ => "interest_point",
    }
}

pub fn status_name(standing: Option<Standing>) -> &'static str {
    standing.filter(|&standing| standing != Standing::Current).map_or("active", Standing::name)
}

pub fn opening(text: &str) -> String {
    one_line(&clipped(text, TITLE_BYTES))
}

pub fn title(memory: &Memory) -> String {
    match &memory.details {
        Details::Page { title } | Details::Episode { title, .. } if !title.is_empty() => {
            opening(title)
        }
        _ => opening(&memory.text),
    }
}

pub fn title_of(found: &Found) -> String {
    found.name.clone().filter(|_| found.kind == Kind::Page).unwrap_or_else(|| opening(&found.text))
}
