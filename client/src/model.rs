//! `memctl model`. The table is built by a child of this command, not of the
//! daemon, so it has the user's terminal and proxy settings, and Ctrl-C stops it.

use std::process::Command;
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use clap::Subcommand;
use memd_proto::home::Home;
use serde_json::json;

use crate::{forward, start, terminal};

#[derive(Subcommand)]
pub enum Task {
    /// Turn an embedding model into a compact table of word vectors
    #[command(after_help = "Examples:
  memctl model install
  memctl model install ./my-model
  memctl model install nomic-embed-text --base-url http://127.0.0.1:11434/v1")]
    Install {
        /// A name on huggingface.co, or a folder [default: a multilingual model]
        #[arg(value_name = "NAME|DIR")]
        model: Option<String>,
        /// Ask this OpenAI-compatible endpoint for NAME instead; MEMD_EMBEDDINGS_KEY holds its key
        #[arg(long, value_name = "URL", requires = "model")]
        base_url: Option<String>,
    },
    /// Delete the table; recall goes by words alone
    Remove,
}

pub fn run(home: &Home, task: Task, json: bool) -> Result<()> {
    let table = home.folders()?.word_vectors();
    let is_install = matches!(task, Task::Install { .. });
    match task {
        Task::Install { model, base_url } => {
            let mut builder = Command::new(start::daemon_path()?);
            builder.arg("build-table").args(base_url.map(|url| format!("--base-url={url}")));
            let status =
                builder.arg("--").arg(&table).args(model).status().context("can't run memd")?;
            ensure!(status.success(), "no word vectors were installed");
        }
        Task::Remove => match fs::remove_file(&table) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            outcome => outcome.with_context(|| format!("can't delete {}", table.display()))?,
        },
    }
    forward::reload(home)?;
    terminal::print(&match (json, is_install) {
        (true, _) => format!("{}\n", json!({"installed": is_install, "path": table})),
        (false, true) => format!("Installed word vectors in {}\n", table.display()),
        (false, false) => "Removed the word vectors\n".into(),
    })
}
