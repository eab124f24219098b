//! The arguments of the commands that correct, erase and keep up the store.

use bincode::{Decode, Encode};
use clap::Args;

#[derive(Clone, Debug, Default, Args, Encode, Decode)]
#[command(group = clap::ArgGroup::new("what").required(true))]
pub struct Forget {
    /// Names or ids
    #[arg(group = "what", value_name = "ID")]
    pub ids: Vec<String>,
    /// A whole conversation, by the id that `show` gives or by its host's
    #[arg(group = "what", long, value_name = "ID")]
    pub conversation: Option<String>,
    /// All that belongs to a project, by name or folder
    #[arg(group = "what", long)]
    pub project: Option<String>,
    /// Every record, in any project, that holds all of these words
    #[arg(group = "what", long, value_name = "WORDS")]
    pub query: Option<String>,
    /// Only list what would be erased
    #[arg(long)]
    pub dry_run: bool,
    /// Don't ask
    #[arg(short, long)]
    pub yes: bool,
}

#[derive(Debug, Default, Args, Encode, Decode)]
pub struct Log {
    /// How many changes to show, up to 1000
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u32).range(..=1000))]
    pub limit: u32,
    /// Pass over this many
    #[arg(long, default_value_t = 0)]
    pub offset: u32,
    /// Show every project's changes
    #[arg(long)]
    pub all_projects: bool,
}

#[derive(Debug, Args, Encode, Decode)]
pub struct Undo {
    /// A change or batch from `memctl log`, or a record, for its last change [default: the last batch seen from here]
    pub id: Option<String>,
}

#[derive(Debug, Args, Encode, Decode)]
pub struct Review {
    /// Of a contradiction, `accept` keeps the memory named and `reject` calls it wrong
    #[arg(requires = "id")]
    pub decision: Option<Decision>,
    /// A memory's id, from the list
    pub id: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum, Encode, Decode)]
pub enum Decision {
    Accept,
    Reject,
}

#[derive(Debug, Args, Encode, Decode)]
pub struct Applying {
    /// Do it; without this nothing changes, and no LLM is asked
    #[arg(long)]
    pub apply: bool,
    /// The default
    #[arg(long, conflicts_with = "apply")]
    pub dry_run: bool,
}

#[derive(Debug, Args, Encode, Decode)]
pub struct Optimize {
    #[command(flatten)]
    pub applying: Applying,
    /// Merge similar memories, which is the default
    #[arg(long, overrides_with = "no_consolidate")]
    pub consolidate: bool,
    /// Merge nothing
    #[arg(long)]
    pub no_consolidate: bool,
    /// Age nothing
    #[arg(long)]
    pub no_age: bool,
}

#[derive(Clone, Copy, Debug, Args, Encode, Decode)]
pub struct Ageing {
    /// Days after it was last told of until an episode is cooling
    #[arg(long, default_value_t = Self::USUAL.days_to_cooling, value_name = "N")]
    pub days_to_cooling: u32,
    /// Likewise, until it is historic
    #[arg(long, default_value_t = Self::USUAL.days_to_historic, value_name = "N")]
    pub days_to_historic: u32,
}

impl Ageing {
    pub const USUAL: Self = Self { days_to_cooling: 30, days_to_historic: 90 };
}

#[derive(Debug, Args, Encode, Decode)]
pub struct Snapshots {
    /// Take one now, which is kept until you delete its file
    #[arg(long)]
    pub create: bool,
}

#[derive(Debug, Args, Encode, Decode)]
pub struct Restore {
    /// A name from `memctl snapshots`
    pub name: String,
}

#[derive(Debug, Args, Encode, Decode)]
pub struct Usage {
    /// How many days to show, today included
    #[arg(long, default_value_t = 14, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=36_500))]
    pub days: u32,
}
