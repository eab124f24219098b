//! The commands that the daemon carries out. One definition gives the command
//! line, its help and the wire format.

mod adding;
mod files;
mod finding;
mod tending;
mod web;

use std::convert::Infallible;
use std::path::PathBuf;
use std::str::FromStr;

use bincode::{Decode, Encode};
use clap::{Args, Subcommand};

pub use adding::*;
pub use files::*;
pub use finding::*;
pub use tending::*;
pub use web::*;

use crate::host::Switches;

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
    /// Print what a new conversation here opens with
    #[command(after_help = "Example:\n  memctl brief \"speed up the export\"")]
    Brief(Brief),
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
    #[command(
        after_help = "Examples:\n  memctl forget db.port\n  memctl forget --query \"Project Heron\""
    )]
    Forget(Forget),
    /// List the changes to memories, latest first
    #[command(after_help = "Example:\n  memctl log --limit 5")]
    Log(Log),
    /// Show what a memory rests on, and how it has changed
    #[command(after_help = "Example:\n  memctl why db.port")]
    Why(Id),
    /// Take back a change or a whole batch
    #[command(after_help = "Examples:\n  memctl undo\n  memctl undo 51c0e7a2d9")]
    Undo(Undo),
    /// Keep a memory or turn that is untrue from being injected; `undo` takes this back
    #[command(after_help = "Example:\n  memctl wrong db.port")]
    Wrong(Id),
    /// List the held changes and open contradictions, or decide one
    #[command(after_help = "Examples:\n  memctl review\n  memctl review accept 51c0e7a2d9")]
    Review(Review),
    /// Say what the nightly upkeep would do now, or do it
    #[command(alias = "compact", after_help = "Example:\n  memctl optimize --apply")]
    Optimize(Optimize),
    /// Upkeep's merging alone
    #[command(after_help = "Example:\n  memctl consolidate --apply")]
    Consolidate(Applying),
    /// Upkeep's ageing alone, at once
    #[command(after_help = "Example:\n  memctl age-episodes --days-to-cooling 14")]
    AgeEpisodes(Ageing),
    /// List the snapshots of the store, or take one
    #[command(after_help = "Example:\n  memctl snapshots --create")]
    Snapshots(Snapshots),
    /// Set the memories back to a snapshot's
    #[command(after_help = "Example:\n  memctl restore 2026-05-08-043000-upkeep")]
    Restore(Restore),
    /// Show the tokens spent on the LLM and injected, by day
    #[command(after_help = "Example:\n  memctl usage --days 7")]
    Usage(Usage),
    /// Keep what is said from now on off the record, in every agent
    #[command(after_help = "Example:\n  memctl pause")]
    Pause,
    /// Capture conversations again
    #[command(after_help = "Example:\n  memctl resume")]
    Resume,
    /// Read agents' transcripts, conversations, notes, another tool's memory or an export
    #[command(
        after_help = "Examples:\n  memctl import ~/.claude/projects\n  memctl import chats.jsonl"
    )]
    Import(Import),
    /// Bring in the AGY Memory Engine's store, queue and settings, leaving them as they are
    #[command(after_help = "Example:\n  memctl migrate --dry-run")]
    Migrate(Migrate),
    /// Store one exchange, and distil it now
    #[command(
        after_help = "Example:\n  memctl sync-turn --user \"The port is 81\" --assistant Noted"
    )]
    SyncTurn(SyncTurn),
    /// Write all of this namespace to stdout, as JSON Lines
    #[command(after_help = "Example:\n  memctl export > memory.jsonl")]
    Export,
    /// Distil what is pending now, and wait for it
    #[command(after_help = "Example:\n  memctl flush")]
    Flush,
    /// Keep each memory as a Markdown file that you can edit
    #[command(after_help = "Example:\n  memctl mirror ~/notes/memory")]
    Mirror(Mirror),
    /// Share memory between your machines, through a git remote
    #[command(
        after_help = "Examples:\n  memctl sync git@example.com:ada/memory.git\n  memctl sync"
    )]
    Sync(Sync),
    /// Write to the team's notes in this repository's ai-memory folder
    #[command(
        after_help = "Examples:\n  memctl note init\n  memctl note failure \"The build hangs\" --cause \"A stale lock\" --resolution \"Delete it\""
    )]
    Note(Note),
    /// Open the dashboard, and with it the REST API
    #[command(after_help = "Example:\n  memctl ui --port 8085")]
    Ui(Ui),
    /// Print a bearer token for HTTP
    #[command(
        after_help = "Examples:\n  memctl token\n  memctl token --name ada --namespace team --read-only"
    )]
    Token(Token),
    /// Give any OpenAI client a memory, by standing between it and its model
    #[command(after_help = "Example:\n  memctl proxy --openai-base-url http://127.0.0.1:11434/v1")]
    Proxy(Box<Proxy>),
    /// Show what is stored and what waits
    #[command(after_help = "Example:\n  memctl status --json")]
    Status,
    /// Check each link in the chain, and say how to mend what is broken
    #[command(after_help = "Example:\n  memctl doctor")]
    Doctor,
    /// Stop the daemon, and wait until it has exited
    #[command(after_help = "Example:\n  memctl stop")]
    Stop,
    /// Make the daemon read its config and word vectors again
    #[command(after_help = "Example:\n  memctl reload")]
    Reload,
}

#[derive(Debug, Args, Encode, Decode)]
pub struct Id {
    /// A name, KIND:NAME, or an id (its first 6 characters or more)
    pub id: String,
}

#[derive(Debug, Args, Encode, Decode)]
pub struct Import {
    /// A file, or a folder of them; - reads stdin
    #[arg(value_name = "PATH")]
    pub input: Input,
    /// Also hand the turns to the LLM
    #[arg(long, alias = "distill")]
    pub distil: bool,
}

#[derive(Debug, Default, Args, Encode, Decode)]
pub struct Migrate {
    /// AGY's store [default: AGY_MEMORY_DB, else ~/.gemini/memory.db]
    #[arg(long, value_name = "FILE")]
    pub db: Option<PathBuf>,
    /// Its queue [default: AGY_TURN_QUEUE_DB, else turn_queue.db beside the store]
    #[arg(long, value_name = "FILE")]
    pub queue: Option<PathBuf>,
    /// The .env in AGY's own folder; ~/.gemini/memory.env is read in any case
    #[arg(long, value_name = "FILE")]
    pub env: Option<PathBuf>,
    /// Only say what would come in
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(Debug, Args, Encode, Decode)]
pub struct SyncTurn {
    /// What the user said
    #[arg(long, allow_hyphen_values = true)]
    pub user: String,
    /// The reply
    #[arg(long, allow_hyphen_values = true)]
    pub assistant: String,
    /// Store nothing, and ask no LLM
    #[arg(long)]
    pub dry_run: bool,
    #[arg(skip = Switches::from_environment())]
    pub switches: Switches,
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
