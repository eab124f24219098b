//! Moving memory in and out: imports, exports, the mirror, sync, and the team's notes.

pub mod agent_cli;
pub mod agy;
mod conversations;
mod export;
pub mod facts;
mod foreign;
mod import;
mod interest;
mod line_file;
mod markdown;
pub mod mirror;
mod restore;
pub mod sync;
pub mod team;
mod transcripts;
mod watch;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use memd_proto::command::Input;
use serde::{Deserialize, Serialize};

pub use export::export;
pub use import::{Imported, Importer};
pub use restore::copy;

use crate::config::decoded;
use crate::model::{Change, Conversation, Project, Tombstone, Turn, Version};

const EXPORT_VERSION: u32 = 1;

/// A line of an export. Memories and links travel as their changes, so that history comes along.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
enum Line {
    MemdExport {
        version: u32,
    },
    Project(Project),
    Conversation(Conversation),
    Turn(Turn),
    Change {
        #[serde(flatten)]
        change: Change,
        version: Option<Version>,
    },
    Tombstone(Tombstone),
}

fn open(input: &Input) -> Result<impl Read> {
    let source: Box<dyn Read> = match &input.bytes {
        Some(bytes) => Box::new(io::Cursor::new(bytes)),
        None => Box::new(
            File::open(&input.path)
                .with_context(|| format!("can't read {}", input.path.display()))?,
        ),
    };
    Ok(decoded(source))
}

/// All of it, with plain line ends.
fn read_text(input: &Input, max_mib: u64) -> Result<String> {
    let text = io::read_to_string(open(input)?.take(max_mib << 20));
    let text = text.with_context(|| format!("can't read {}", name(input)))?;
    ensure!(
        (text.len() as u64) < max_mib << 20,
        "{} is over the limit of {max_mib} MiB",
        name(input)
    );
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

fn file(path: &Path) -> Input {
    Input { path: path.into(), bytes: None }
}

/// What a message calls the input.
fn name(input: &Input) -> String {
    if input.path.as_os_str() == "-" { "stdin".into() } else { input.path.display().to_string() }
}
