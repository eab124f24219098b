//! Files as people save them.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

/// As UTF-8 without a byte-order mark.
pub fn decoded(file: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file)
}

pub fn read_text(file: &Path) -> io::Result<String> {
    io::read_to_string(decoded(File::open(file)?))
}
