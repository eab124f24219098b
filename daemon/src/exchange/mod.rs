//! Moving memory in and out, as JSON Lines and lists of facts.

pub mod agy;
mod conversations;
mod export;
pub mod facts;
mod import;
mod line_file;
mod restore;
mod transcripts;

use std::fs::File;
use std::io::{self, Read};

use anyhow::{Context, Result};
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

/// What a message calls the input.
fn name(input: &Input) -> String {
    if input.path.as_os_str() == "-" { "stdin".into() } else { input.path.display().to_string() }
}
