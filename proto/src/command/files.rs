//! The arguments of the commands that keep memory in plain files.

use std::env;
use std::path::PathBuf;

use bincode::{Decode, Encode};
use clap::{Args, Subcommand};

#[derive(Debug, Args, Encode, Decode)]
pub struct Mirror {
    /// An empty folder. Without one, the mirror is brought up to date
    #[arg(value_name = "DIR")]
    pub folder: Option<PathBuf>,
    /// Keep no git history of it
    #[arg(long, requires = "folder")]
    pub no_git: bool,
    /// Delete its git history, and with it any text that you have forgotten
    #[arg(long, conflicts_with = "folder")]
    pub purge: bool,
    /// Stop mirroring; the files stay
    #[arg(long, conflicts_with_all = ["folder", "purge"])]
    pub off: bool,
}

#[derive(Debug, Default, Args, Encode, Decode)]
pub struct Sync {
    /// A git remote, which is remembered. Without one, this syncs now
    pub remote: Option<String>,
    /// Also sync on a timer; 0 turns that off [default: 15]
    #[arg(long, value_name = "MINUTES")]
    pub every: Option<u32>,
    /// Send the conversations too; `--turns=false` stops that
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub turns: Option<bool>,
    /// Make this the machine that consolidates
    #[arg(long)]
    pub consolidate_here: bool,
    /// Replace the remote's history by the present state, without any text that you have forgotten
    #[arg(long)]
    pub purge: bool,
    /// Only say what would travel
    #[arg(long)]
    pub dry_run: bool,
    /// Don't ask
    #[arg(short, long)]
    pub yes: bool,
    /// Stop syncing; what has travelled stays
    #[arg(long, conflicts_with_all = ["remote", "purge", "dry_run"])]
    pub off: bool,
    /// What git needs to log in, which the daemon does not inherit.
    #[arg(skip = ssh_variables())]
    pub variables: Vec<(String, String)>,
}

#[derive(Debug, Args, Encode, Decode)]
pub struct Note {
    #[command(subcommand)]
    pub task: NoteTask,
    /// Who signs it [default: MEMD_AGENT, else the agent that runs this, else USER]
    #[arg(long, global = true, value_name = "NAME")]
    pub agent: Option<String>,
    #[arg(skip = usual_signer())]
    pub usual_signer: String,
}

#[derive(Debug, Subcommand, Encode, Decode)]
pub enum NoteTask {
    /// Lay out the repository's ai-memory folder
    Init,
    /// Add to today's log
    Daily {
        /// The work, its outcome, and any problems
        #[arg(required = true)]
        text: Vec<String>,
    },
    /// Record a decision
    Decision {
        /// What was chosen
        #[arg(required = true)]
        choice: Vec<String>,
        /// Why it came up
        #[arg(long, default_value = "", hide_default_value = true)]
        context: String,
        /// What follows from it
        #[arg(long, default_value = "", hide_default_value = true)]
        consequences: String,
    },
    /// Record a failure
    Failure {
        /// What was seen
        #[arg(required = true)]
        symptom: Vec<String>,
        /// Why it happened
        #[arg(long, default_value = "", hide_default_value = true)]
        cause: String,
        /// What mended it
        #[arg(long, default_value = "", hide_default_value = true)]
        resolution: String,
    },
    /// Move the daily logs that are over a month old to archive/
    Archive,
}

fn ssh_variables() -> Vec<(String, String)> {
    let read = |name: &str| Some((name.to_owned(), env::var(name).ok()?));
    ["SSH_AUTH_SOCK", "GIT_SSH_COMMAND"].into_iter().filter_map(read).collect()
}

fn usual_signer() -> String {
    let signs = [
        ("CLAUDECODE", "claude-code"),
        ("CODEX_THREAD_ID", "codex"),
        ("GEMINI_CLI", "gemini"),
        ("OPENCODE", "opencode"),
    ];
    let agent = signs
        .into_iter()
        .find(|(variable, _)| env::var_os(variable).is_some())
        .map(|(_, name)| name.into());
    env::var("MEMD_AGENT").ok().or(agent).or(env::var("USER").ok()).unwrap_or("user".into())
}
