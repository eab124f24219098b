//! The commands that the daemon carries out. One definition gives the command
//! line, its help and the wire format.

use std::convert::Infallible;
use std::path::PathBuf;
use std::str::FromStr;

use bincode::{Decode, Encode};
use clap::{Args, Subcommand};

#[derive(Debug, Subcommand, Encode, Decode)]
#[command(defer = true)]
pub enum Command {
    /// Remember facts
    #[command(after_help = "Examples:
  memctl add \"We deploy on Tuesdays\"
  memctl add --id db.port --fact \"Postgres listens on 5433\" --category infra")]
    Add(Add),
    /// Remember a storyline
    #[command(after_help = "Example:
  memctl add-episode --id trip.oslo --topic travel --title \"Oslo\" --narrative \"Booked for May.\"")]
    AddEpisode(AddEpisode),
    /// Remember a lesson
    #[command(after_help = "Example:
  memctl add-learning --id backups --insight \"Test a restore before trusting a backup\"")]
    AddLearning(AddLearning),
    /// Link two memories
    #[command(after_help = "Example:
  memctl link --source app.wiki --target host.nas --relation runs_on")]
    Link(Link),
    /// Remove links between two memories
    #[command(after_help = "Example:\n  memctl unlink --source app.wiki --target host.nas")]
    Unlink(Unlink),
    /// Find memories and turns, best first
    #[command(after_help = "Example:\n  memctl search --days 30 --limit 5 postgres port")]
    Search(Search),
    /// Print what would be injected for a prompt
    #[command(after_help = "Example:\n  memctl prefetch \"When do we deploy?\"")]
    Prefetch(Prefetch),
    /// List memories, newest first
    #[command(after_help = "Example:\n  memctl list --kind fact --all-projects")]
    List(List),
    /// Show one memory or turn, with its evidence and links
    #[command(after_help = "Example:\n  memctl show db.port")]
    Show(Id),
    /// Inject a memory into every conversation that can see it
    #[command(after_help = "Example:\n  memctl pin db.port")]
    Pin(Id),
    /// Inject a memory only when it fits the prompt
    #[command(after_help = "Example:\n  memctl unpin db.port")]
    Unpin(Id),
    /// Erase memories or turns for good
    #[command(after_help = "Example:\n  memctl forget db.port")]
    Forget(Forget),
    /// Keep what is said from now on off the record, in every agent
    #[command(after_help = "Example:\n  memctl pause")]
    Pause,
    /// Capture conversations again
    #[command(after_help = "Example:\n  memctl resume")]
    Resume,
    /// Read conversations or an export
    #[command(after_help = "Example:\n  memctl import chats.jsonl")]
    Import(Import),
    /// Write everything to stdout, as JSON Lines
    #[command(after_help = "Example:\n  memctl export > memory.jsonl")]
    Export,
    /// Distil what is pending now, and wait for it
    #[command(after_help = "Example:\n  memctl flush")]
    Flush,
    /// Show what is stored and what waits
    #[command(after_help = "Example:\n  memctl status --json")]
    Status,
    /// Stop the daemon, and wait until it has exited
    #[command(after_help = "Example:\n  memctl stop")]
    Stop,
    /// Make the daemon read its config and word vectors again
    #[command(after_help = "Example:\n  memctl reload")]
    Reload,
}

#[derive(Debug, Args, Encode, Decode)]
#[command(group = clap::ArgGroup::new("source").required(true).multiple(true))]
pub struct Add {
    /// One fact an argument
    #[arg(group = "source", value_name = "TEXT")]
    pub texts: Vec<String>,
    /// One fact a line or JSON item; - reads stdin
    #[arg(short, long, group = "source")]
    pub file: Option<Input>,
    /// A name for the fact; adding under it again updates the fact
    #[arg(long, requires = "fact")]
    pub id: Option<String>,
    /// The fact's text
    #[arg(long, group = "source", conflicts_with_all = ["texts", "file"], allow_hyphen_values = true)]
    pub fact: Option<String>,
    /// Such as infra, dev or health; `preferences` also pins
    #[arg(long)]
    pub category: Option<String>,
    #[command(flatten)]
    pub filing: Filing,
}

#[derive(Debug, Args, Encode, Decode)]
pub struct AddEpisode {
    /// A name for the episode; adding under it again updates the episode
    #[arg(long)]
    pub id: String,
    /// Such as travel, work or home
    #[arg(long)]
    pub topic: String,
    /// A few words that name it
    #[arg(long)]
    pub title: String,
    /// What happened
    #[arg(long, allow_hyphen_values = true)]
    pub narrative: String,
    /// When it happened
    #[arg(long, default_value = "", hide_default_value = true)]
    pub period: String,
    /// active, cooling, historic or resolved
    #[arg(long, default_value = "active")]
    pub status: String,
    /// Who and what took part
    #[arg(long, default_value = "", hide_default_value = true)]
    pub entities: String,
    /// What you think of it
    #[arg(long, default_value = "", hide_default_value = true)]
    pub stance: String,
    #[command(flatten)]
    pub filing: Filing,
}

#[derive(Debug, Args, Encode, Decode)]
pub struct AddLearning {
    /// A name for the learning; adding under it again updates the learning
    #[arg(long)]
    pub id: String,
    /// The lesson
    #[arg(long, allow_hyphen_values = true)]
    pub insight: String,
    /// Such as workflow, safety or automation
    #[arg(long)]
    pub category: Option<String>,
    /// Where it applies
    #[arg(long, default_value = "", hide_default_value = true)]
    pub context: String,
    #[command(flatten)]
    pub filing: Filing,
}

#[derive(Clone, Debug, Args, Encode, Decode)]
pub struct Filing {
    /// More words to find it by
    #[arg(long, default_value = "", hide_default_value = true)]
    pub keywords: String,
    /// Make it visible everywhere, not only in this repository
    #[arg(long)]
    pub global: bool,
    /// Store it even if it looks like a secret
    #[arg(long)]
    pub keep_secret: bool,
}

#[derive(Debug, Args, Encode, Decode)]
pub struct Ends {
    /// A memory's name or id, or a name that no memory has yet
    #[arg(long)]
    pub source: String,
    /// Likewise, the other end
    #[arg(long)]
    pub target: String,
}

#[derive(Debug, Args, Encode, Decode)]
pub struct Link {
    #[command(flatten)]
    pub ends: Ends,
    /// Such as runs_on, depends_on or part_of
    #[arg(long)]
    pub relation: String,
}

#[derive(Debug, Args, Encode, Decode)]
pub struct Unlink {
    #[command(flatten)]
    pub ends: Ends,
    /// Without it, every link between the two goes, in both directions
    #[arg(long)]
    pub relation: Option<String>,
}

pub const DEFAULT_LIMIT: u32 = 10;

#[derive(Debug, Default, Args, Encode, Decode)]
pub struct Search {
    /// Plain text: no word or sign is an operator
    #[arg(required = true)]
    pub query: Vec<String>,
    /// How many hits to show, up to 1000
    #[arg(long, default_value_t = DEFAULT_LIMIT, value_parser = clap::value_parser!(u32).range(..=1000))]
    pub limit: u32,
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

#[derive(Debug, Args, Encode, Decode)]
pub struct List {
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
pub struct Id {
    /// A name, KIND:NAME, or an id (its first 6 characters or more)
    pub id: String,
}

#[derive(Debug, Args, Encode, Decode)]
pub struct Forget {
    /// Names or ids
    #[arg(required = true, value_name = "ID")]
    pub ids: Vec<String>,
    /// Don't ask
    #[arg(short, long)]
    pub yes: bool,
}

#[derive(Debug, Args, Encode, Decode)]
pub struct Import {
    /// JSON Lines; - reads stdin
    #[arg(value_name = "PATH")]
    pub input: Input,
    /// Also hand the turns to the LLM
    #[arg(long, alias = "distill")]
    pub distil: bool,
}

/// A file for the daemon to read. The client sends the bytes along unless the file is large.
#[derive(Clone, Debug, Encode, Decode)]
pub struct Input {
    pub path: PathBuf,
    pub bytes: Option<Vec<u8>>,
}

impl FromStr for Input {
    type Err = Infallible;

    fn from_str(path: &str) -> Result<Self, Infallible> {
        Ok(Self { path: path.into(), bytes: None })
    }
}
