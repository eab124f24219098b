//! The arguments of the commands that find records.

use bincode::{Decode, Encode};
use clap::Args;

pub const DEFAULT_LIMIT: u32 = 10;

#[derive(Debug, Default, Args, Encode, Decode)]
pub struct Search {
    /// Plain text: no word or sign is an operator
    #[arg(required = true)]
    pub query: Vec<String>,
    /// How many hits to show, up to 1000
    #[arg(long, default_value_t = DEFAULT_LIMIT, value_parser = clap::value_parser!(u32).range(..=1000))]
    pub limit: u32,
    /// Answer with what held at the end of this day, or at this time, replaced memories included
    #[arg(long, value_name = "DATE")]
    pub as_of: Option<String>,
    /// Show each signal's share of a score
    #[arg(long)]
    pub explain: bool,
    #[command(flatten)]
    pub filters: Filters,
}

#[derive(Debug, Default, Args, Encode, Decode)]
pub struct Prefetch {
    /// The prompt
    #[arg(required = true)]
    pub query: Vec<String>,
    /// At most this many tokens [default: the config's recall.budget_tokens]
    #[arg(long, value_name = "TOKENS")]
    pub budget: Option<u32>,
    /// Fill a full context of this many tokens
    #[arg(long, conflicts_with = "budget", value_parser = ["2k", "4k", "8k", "16k"])]
    pub level: Option<String>,
    /// Show each signal's share of a score
    #[arg(long)]
    pub explain: bool,
    #[command(flatten)]
    pub filters: Filters,
}

#[derive(Debug, Default, Args, Encode, Decode)]
pub struct List {
    /// Pass over this many
    #[arg(long, default_value_t = 0)]
    pub offset: u32,
    /// Show at most this many
    #[arg(long)]
    pub limit: Option<u32>,
    /// Only pinned memories
    #[arg(long)]
    pub pinned: bool,
    #[command(flatten)]
    pub filters: Filters,
}

#[derive(Debug, Default, Args, Encode, Decode)]
pub struct Filters {
    /// From this date (2026-05-08) or time on
    #[arg(long, value_name = "DATE")]
    pub after: Option<String>,
    /// Earlier than this date or time
    #[arg(long, value_name = "DATE")]
    pub before: Option<String>,
    /// From the last N days
    #[arg(long, value_name = "N", conflicts_with = "after")]
    pub days: Option<u32>,
    /// Only these kinds, separated by commas
    #[arg(long, value_delimiter = ',', ignore_case = true)]
    #[arg(value_parser = ["turn", "fact", "episode", "learning", "decision", "failure", "page", "summary"])]
    pub kind: Vec<String>,
    /// A memory's category or topic
    #[arg(long)]
    pub category: Option<String>,
    /// Look in this project, by name or folder, not the current one
    #[arg(long, conflicts_with = "all_projects")]
    pub project: Option<String>,
    /// Look in every project
    #[arg(long)]
    pub all_projects: bool,
}

#[derive(Debug, Args, Encode, Decode)]
pub struct Brief {
    /// Also recall what bears on this
    pub task: Vec<String>,
}
