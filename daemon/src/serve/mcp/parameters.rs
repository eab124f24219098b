//! What each tool takes. The first eight are the AGY Memory Engine's.

use rmcp::schemars::{self, JsonSchema};
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
pub struct Search {
    /// Plain words or a question, in any language
    pub query: String,
    /// Hits of each kind; 5 unless given, 25 at most
    pub limit: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
pub struct List {
    /// The `next_offset` of the page before
    pub offset: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Fact {
    /// Short and dotted, such as db.port. The same id again updates the fact
    pub id: String,
    /// One statement that stands alone
    pub fact: String,
    /// Such as infra, dev, work, contacts, health or finance
    pub category: Option<String>,
    /// Other words to find it by
    pub keywords: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Episode {
    pub id: String,
    /// Such as work, dev, home, travel or health
    pub topic: String,
    pub title: String,
    /// The storyline, in three to five sentences
    pub narrative: String,
    pub period: Option<String>,
    /// active (unless given), cooling, historic or resolved
    pub status: Option<String>,
    /// Who and what took part
    pub entities: Option<String>,
    /// What the user thinks of it
    pub stance: Option<String>,
    pub keywords: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Learning {
    pub id: String,
    /// Such as workflow, architecture, safety or security
    pub category: String,
    /// A lesson that transfers to similar cases
    pub insight: String,
    /// Where it applies
    pub context: Option<String>,
    pub keywords: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Link {
    pub source_id: String,
    pub target_id: String,
    /// Such as runs_on, depends_on, part_of or uses
    pub relation: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct Migrate {
    /// Only report; true unless given
    pub dry_run: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Optimize {
    /// True unless given
    pub apply_changes: Option<bool>,
    /// Also merge similar memories, which may ask the LLM
    pub consolidate: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Open {
    /// From a search, a link, or the recalled context
    pub id: String,
    /// The `next_offset` of the part before, for a long text
    pub offset: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Log {
    /// 10 unless given, 50 at most
    pub limit: Option<u32>,
    pub offset: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Forget {
    pub id: String,
}
