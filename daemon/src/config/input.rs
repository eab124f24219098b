use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;

/// A file that a person saved, as UTF-8 without a byte-order mark.
pub fn decoded(file: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file)
}
