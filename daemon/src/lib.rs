//! The daemon. Each module uses only those listed before it; `docs/architecture.md` is the map.

pub use memd_core::{config, model, recall, store, text};
use memd_core::{platform, project};

mod write;

pub mod llm;

mod capture;

mod distil;

mod exchange;

mod upkeep;

pub mod engine;

mod serve;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::{env, io};

use anyhow::Result;
use clap::{Parser, Subcommand};
use llm::table::{self, Teacher};

/// The daemon of memd, long-term memory for AI agents. It runs in the foreground; `memctl` starts it when needed.
#[derive(Parser)]
#[command(name = "memd", version)]
struct Arguments {
    /// Log to a bounded file, not to stderr
    #[arg(long)]
    detached: bool,
    /// For tests: read the time from this file, as milliseconds since 1970
    #[arg(long, hide = true)]
    clock: Option<PathBuf>,
    #[command(subcommand)]
    task: Option<Task>,
}

#[derive(Subcommand)]
enum Task {
    /// The child process of `memctl model install`
    #[command(hide = true)]
    BuildTable {
        destination: PathBuf,
        model: Option<String>,
        #[arg(long)]
        base_url: Option<String>,
    },
}

pub fn main() -> ExitCode {
    // Every file and folder that we make is private.
    rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o077));
    match run(Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            let _ = writeln!(io::stderr(), "memd: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: Arguments) -> Result<()> {
    let Some(Task::BuildTable { destination, model, base_url }) = arguments.task else {
        return serve::run(config::Clock::new(arguments.clock), arguments.detached);
    };
    let model = model.unwrap_or_else(|| table::DEFAULT_MODEL.into());
    let teacher = match base_url {
        Some(base_url) => {
            Teacher::Endpoint { base_url, model, api_key: env::var("MEMD_EMBEDDINGS_KEY").ok() }
        }
        None if model.starts_with(['.', '/']) || PathBuf::from(&model).is_dir() => {
            Teacher::Folder(model.into())
        }
        None => Teacher::Hub(model),
    };
    table::install(&teacher, &destination)
}
