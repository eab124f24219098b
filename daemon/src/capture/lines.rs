//! Reading a transcript's lines, in bounded memory.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufRead, Read};
use std::path::Path;

use memd_proto::spool::parse_host_json;
use serde::Deserialize;
use serde_json::Value;

/// A longer line is an attachment or a tool's output, and is passed over.
const MAX_LINE_BYTES: u64 = 24 << 20;

/// Opening a pipe would block.
pub fn open(path: &Path) -> io::Result<File> {
    if path.metadata()?.is_file() {
        File::open(path)
    } else {
        Err(io::ErrorKind::InvalidInput.into())
    }
}

/// A line's length, and its JSON if its `type` is wanted. `None` at the end, or at a line that is still being written.
pub fn next(
    reader: &mut impl BufRead,
    is_wanted: impl Fn(&str) -> bool,
) -> io::Result<Option<(u64, Option<Value>)>> {
    #[derive(Deserialize)]
    struct Head<'a> {
        #[serde(rename = "type", borrow, default)]
        kind: Cow<'a, str>,
    }

    let mut bytes = Vec::new();
    let length = reader.take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes)? as u64;
    let is_whole = bytes.ends_with(b"\n");
    if length == MAX_LINE_BYTES && !is_whole {
        return Ok(Some((length + reader.skip_until(b'\n')? as u64, None)));
    }
    // Most lines are the host's own business, and are not worth building in memory.
    let line = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    if serde_json::from_slice::<Head>(line).is_ok_and(|head| !is_wanted(&head.kind)) {
        return Ok(Some((length, None)));
    }
    Ok(match parse_host_json(line) {
        Ok(line) => Some((length, Some(line).filter(|line| is_wanted(kind(line))))),
        Err(_) => is_whole.then_some((length, None)),
    })
}

pub fn kind(line: &Value) -> &str {
    line["type"].as_str().unwrap_or_default()
}
