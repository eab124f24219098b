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
mod salvage;
pub mod sync;
pub mod team;
mod transcripts;
mod watch;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use memd_proto::command::Input;
use memd_proto::input::decoded;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use export::export;
pub use import::{Imported, Importer};
pub use restore::copy;
pub use salvage::salvage;

use crate::model::{Change, Conversation, Project, Tombstone, Turn, Uid, Version, taxonomy};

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

/// Makes a change from elsewhere, and its version, agree with each other and with this home.
fn localise(
    change: &mut Change,
    version: Option<&mut Version>,
    namespace: &str,
    project: impl Fn(Option<Uid>) -> Option<Uid>,
) {
    (change.namespace, change.project) = (namespace.into(), project(change.project));
    match version {
        Some(Version::Memory(it)) => {
            (it.uid, it.namespace, it.project) =
                (change.record, namespace.into(), project(it.project));
            it.category =
                taxonomy::category(it.kind(), &it.category).unwrap_or(taxonomy::GENERAL).into();
        }
        Some(Version::Link(it)) => {
            (it.uid, it.namespace, it.project) =
                (change.record, namespace.into(), project(it.project))
        }
        None => {}
    }
}

/// Under any of its names, however it was typed; null if it is not there.
fn field<'a>(object: &'a Value, names: &[&str]) -> &'a Value {
    let is_meant = |key: &str| names.iter().any(|name| key.trim().eq_ignore_ascii_case(name));
    let mut fields = object.as_object().into_iter().flatten();
    fields.find(|(key, _)| is_meant(key)).map_or(&Value::Null, |(_, value)| value)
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
    let mut bytes = Vec::new();
    let read = open(input)?.take(max_mib << 20).read_to_end(&mut bytes);
    let length = read.with_context(|| format!("can't read {}", name(input)))?;
    ensure!((length as u64) < max_mib << 20, "{} is over the limit of {max_mib} MiB", name(input));
    let text = str::from_utf8(&bytes).map_err(|error| {
        let line = bytes[..error.valid_up_to()].split(|&byte| byte == b'\n').count();
        anyhow!("{}, line {line}: this is not valid UTF-8; save the file as that", name(input))
    })?;
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

fn file(path: &Path) -> Input {
    Input { path: path.into(), bytes: None }
}

/// What a message calls the input.
fn name(input: &Input) -> String {
    if input.path.as_os_str() == "-" { "stdin".into() } else { input.path.display().to_string() }
}
